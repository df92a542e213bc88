"""Whether a transcript is what was said, as a whole and word by word."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from inversion.recognition.evidence import PAUSE, Evidence, sound_column
from inversion.recognition.following import is_other_speech
from inversion.recognition.pronouncing import SPOKEN_NOISE, Term
from inversion.recognition.word_graph import Segment

_WRONG_TRANSCRIPT = 0.5  # a misfit
_WRONG_WORD = 0.5
_TELLING_LOSS = 60.0  # of log probability; a word that loses less is too short or too unclear to doubt
# If so many words fit, and make up this share of the text or the speech, the two belong together in part.
_CONVINCING_WORDS, _CONVINCING_SHARE = 40, 0.2
_QUOTED_WORDS = 6


class Doubt(NamedTuple):
    """Frames that someone should listen to."""

    first: int
    end: int
    reason: str


class Fit(NamedTuple):
    """The judgement of a path."""

    misfit: float  # what the transcript's phones lose against the likeliest, as a share of what random ones would
    is_wrong: bool
    doubts: list[Doubt]  # in order, and without overlaps


def judge_fit(segments: Sequence[Segment], evidence: Evidence, terms: Sequence[Term]) -> Fit:
    """Poor audio lowers every phone's score, so losses are compared with chance. A word that was not heard has 1."""
    columns = np.repeat([sound_column(one.label) for one in segments], [one.end - one.first for one in segments])
    losses = -evidence[np.arange(len(evidence)), columns]
    chance = -evidence[:, sound_column(PAUSE) + 1 : sound_column(SPOKEN_NOISE)].mean(axis=1)
    misfits, lengths, doubts = np.ones(len(terms)), np.zeros(len(terms)), []
    runs = [list(run) for _, run in groupby(segments, lambda segment: segment.term)]
    places = [run[0].term for run in runs]
    for index, run in enumerate(runs):
        frames, place = slice(run[0].first, run[-1].end), places[index]
        if place < 0:
            last = places[index - 1] if index else -1
            following = places[index + 1] if index + 1 < len(runs) else len(terms)
            doubts += _gap_doubts(run, terms[last + 1 : following])
            continue
        loss = float(losses[frames].sum())
        misfits[place] = loss / max(float(chance[frames].sum()), 1e-6)
        if misfits[place] > _WRONG_WORD and loss > _TELLING_LOSS:
            doubts.append(Doubt(frames.start, frames.stop, f"fits badly: {_quoted([terms[place]])}"))
        lengths[place] = frames.stop - frames.start
    phones = [sum(len(word.variants[0]) for word in term[0]) for term in terms]
    misfit = float(np.average(misfits.clip(0, 1), weights=phones))
    fits = misfits < _WRONG_WORD / 2
    share_of_speech = lengths[fits].sum() / max(np.count_nonzero(columns != sound_column(PAUSE)), 1)
    is_convincing = fits.sum() >= _CONVINCING_WORDS and max(fits.mean(), share_of_speech) >= _CONVINCING_SHARE
    return Fit(misfit, misfit > _WRONG_TRANSCRIPT and not is_convincing, doubts)


def merge_doubts(doubts: list[Doubt]) -> list[Doubt]:
    """In order, and with those that overlap made one, as a tier needs them."""
    merged: list[Doubt] = []
    for doubt in sorted(doubts):
        if merged and doubt.first < merged[-1].end:
            first, end, reason = merged.pop()
            reasons = reason if doubt.reason in reason else f"{reason}; {doubt.reason}"
            doubt = Doubt(first, max(end, doubt.end), reasons)
        merged.append(doubt)
    return merged


def _gap_doubts(gap: list[Segment], unheard: Sequence[Term]) -> list[Doubt]:
    other_speech = list(filter(is_other_speech, gap))
    if unheard:
        marked = other_speech or gap
        return [Doubt(marked[0].first, marked[-1].end, f"not heard: {_quoted(unheard)}")]
    return [Doubt(other_speech[0].first, other_speech[-1].end, "not in the transcript")] if other_speech else []


def _quoted(terms: Sequence[Term]) -> str:
    words = " ".join(word.text for term in terms[:_QUOTED_WORDS] for word in term[0])
    return words if len(terms) <= _QUOTED_WORDS else f"{words} and {len(terms) - _QUOTED_WORDS} more words"

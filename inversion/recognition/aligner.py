"""The words and phones of a recording, from a model's phone head and any transcript."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from inversion.audio.decoding import Sound
from inversion.audio.running import run_flags
from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.utterance import Interval, Labels
from inversion.corpora.labels.tiers import PHONE, WORD
from inversion.features.front_ends import Features
from inversion.inference.model import Analysis, Audio, Model
from inversion.networks.heads import PHONE_HEAD
from inversion.recognition.boundaries import place_boundaries, spread_through
from inversion.recognition.doubt_tier import DOUBT, doubt_warnings
from inversion.recognition.doubts import Doubt, judge_fit, merge_doubts
from inversion.recognition.evidence import PAUSE, Evidence, rule_out_speech, weigh_nothing, weigh_sounds
from inversion.recognition.following import FORCED, USUAL, follow_transcript, recognise_phones
from inversion.recognition.pronouncing import Pronouncer, Term
from inversion.recognition.spelling import Phones
from inversion.recognition.static import find_static, muted
from inversion.recognition.word_graph import Segment

_RECOGNISED = "phones recognised without a transcript"
_FORCED = "forced: the transcript does not match"
_STATIC = "lost in static: times are guessed"
_MOST_WORDS_A_SECOND = 12
_DAMAGED = 0.03  # with this share of static, the rest is too little, or too suspect, to judge a transcript by
_SHORTEST_PAUSE = 5  # frames


class TranscriptMismatch(InversionError):
    """The speech is not what the transcript says."""


@dataclass(frozen=True)
class Alignment:
    """Model-labelled tiers: "word" and "phone", in which a pause is blank, and "doubt" if there is any."""

    tiers: Labels
    seconds: float
    warnings: tuple[str, ...] = ()
    guessed: tuple[str, ...] = ()  # the words whose phones come from their spelling
    misfit: float | None = None  # 0 if the likeliest phones are the transcript's, 1 for unrelated words; None without
    is_mismatch: bool = False  # and yet it was forced


class _Hearing(NamedTuple):
    """What the model makes of a recording."""

    features: Features
    evidence: Evidence
    seconds: float
    static: list[slice]


class Aligner:
    """A `model` that names no phones leaves the work to `default`. `dictionary` is from `parse_dictionary`.

    >>> Aligner().align("talk.wav", "My team won 3 games.").tiers["word"]
    """

    def __init__(self, model: Model | None = None, dictionary: Mapping[str, Sequence[Phones]] | None = None) -> None:
        self.model = model if model and PHONE_HEAD in model.heads else Model.load("default")
        self._pronouncer = Pronouncer(dictionary)

    def align(
        self, audio: Audio, transcript: str | None = None, rate: float | None = None, *, force: bool = False
    ) -> Alignment:
        """Align a file, or samples at `rate` Hz. Without a transcript, phones are recognised.

        A wrong transcript raises `TranscriptMismatch`. With `force`, every word is placed, however badly it fits.
        """
        hearing = self._hear(audio if isinstance(audio, Sound) else Sound(audio, rate))
        evidence, has_speech = hearing.evidence, hearing.features.speech.any()
        if transcript is None:
            segments = recognise_phones(evidence) if has_speech else [Segment(0, len(evidence), PAUSE)]
            return Alignment(_tiers(segments, [Doubt(0, len(evidence), _RECOGNISED)], hearing), hearing.seconds)

        terms = self._terms(transcript, hearing.seconds)
        static_frames = sum(stretch.stop - stretch.start for stretch in hearing.static)
        force = force or static_frames > _DAMAGED * len(evidence)
        if not (has_speech or force):
            raise TranscriptMismatch("no speech was found for its transcript")
        segments = follow_transcript(evidence, terms, USUAL)
        fit = judge_fit(segments, evidence, terms)
        if fit.is_wrong and not force:
            raise TranscriptMismatch(f"its transcript does not match the speech (misfit {fit.misfit:.2f})")
        doubts = fit.doubts
        if force:
            segments = follow_transcript(evidence, terms, FORCED)
            doubts = [Doubt(0, len(evidence), _FORCED)] if fit.is_wrong else judge_fit(segments, evidence, terms).doubts
        doubts = merge_doubts([*(Doubt(run.start, run.stop, _STATIC) for run in hearing.static), *doubts])
        tiers = _tiers(segments, doubts, hearing)
        guessed = dict.fromkeys(one.word.text for one in segments if one.word and one.word.is_guessed)
        misfit = round(fit.misfit, 3)
        return Alignment(tiers, hearing.seconds, doubt_warnings(tiers), tuple(guessed), misfit, fit.is_wrong)

    def _hear(self, sound: Sound) -> _Hearing:
        lengths = []

        def measured_blocks() -> Iterator[np.ndarray]:
            for block in sound.blocks():
                lengths.append(len(block))
                yield block

        features = self.model.front_end(measured_blocks())
        if static := find_static(features.log_bands):  # beside it, the speech would seem too quiet to be speech
            features = self.model.front_end(muted(sound.blocks(), static))
        evidence = weigh_sounds(self.model.phone_posteriors(Analysis(features)))
        hop = self.model.front_end.hop
        passages = [slice(first, first + len(rows) * hop) for rows, first in features.passages]
        rule_out_speech(evidence, ~run_flags(passages, len(evidence)))  # the network has not read these frames
        for stretch in static:
            weigh_nothing(evidence[stretch])
        if (own_frames := sound.own_frames()) is not None:
            rule_out_speech(evidence, ~own_frames)
        return _Hearing(features, evidence, sum(lengths) / SAMPLE_RATE, static)

    def _terms(self, transcript: str, seconds: float) -> list[Term]:
        most = round(_MOST_WORDS_A_SECOND * (seconds + 1))
        terms = list(islice(self._pronouncer.terms(transcript), most + 1))
        if not terms:
            raise TranscriptMismatch("its transcript has no words")
        if len(terms) > most:
            raise TranscriptMismatch(f"its transcript has more words than anyone could say in {seconds:.1f} s")
        return terms


def _without_short_pauses(segments: list[Segment]) -> list[Segment]:
    """Such a gap is a closure or a glottal onset, and so belongs to what follows."""
    kept: list[Segment] = []
    for segment in segments:
        if len(kept) > 1 and kept[-1].label == PAUSE and kept[-1].end - kept[-1].first < _SHORTEST_PAUSE:
            segment = segment._replace(first=kept.pop().first)
        kept.append(segment)
    return kept


def _tiers(segments: list[Segment], doubts: list[Doubt], hearing: _Hearing) -> Labels:
    segments = spread_through(_without_short_pauses(segments), hearing.static)
    boundaries = place_boundaries(segments, hearing.evidence, hearing.features.log_bands)
    times = [0.0, *(boundaries / FRAME_RATE).round(4).tolist(), hearing.seconds]
    phones = [Interval(start, end, segment.label) for start, end, segment in zip(times, times[1:], segments)]
    words = []
    for _, run in groupby(zip(segments, phones), lambda pair: pair[0].word and (pair[0].term, pair[0].place)):
        own_segments, own_phones = zip(*run)
        word = own_segments[0].word
        words.append(Interval(own_phones[0].start, own_phones[-1].end, word.text if word else ""))
    if not doubts:
        return {WORD: words, PHONE: phones}
    frames = [*(segment.first for segment in segments), segments[-1].end]
    spans = np.interp([(doubt.first, doubt.end) for doubt in doubts], frames, times).tolist()
    marks = [Interval(start, end, doubt.reason) for (start, end), doubt in zip(spans, doubts)]
    return {WORD: words, PHONE: phones, DOUBT: marks}

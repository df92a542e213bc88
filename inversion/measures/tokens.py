"""Tokens: labelled intervals with their context, and the values that channels take in them."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from inversion.core.phones import UNKNOWN, is_between_phones, is_pause, to_arpabet
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.measures.classes import PAUSE

STATISTICS = ("mid", "mean", "min", "max")
_TOUCHING = 0.005  # seconds; tokens that are further apart have a pause between them


class Token(NamedTuple):
    """One interval of a tier that is no pause. Times are in seconds."""

    start: float
    end: float
    label: str  # as the user wrote it
    sound: str = ""  # in ARPAbet, without stress; empty where the label is no known phone
    stress: str = ""
    word: Interval | None = None


def word_at(words: Sequence[Interval], time: float) -> Interval | None:
    """The interval of a word tier that holds this time."""
    begun = bisect_right(words, time, key=lambda word: word.start)
    return words[begun - 1] if begun and time < words[begun - 1].end else None


def phone_tokens(phones: Sequence[Interval], words: Sequence[Interval] = ()) -> list[Token]:
    """A token for each phone. A stop whose closure and release have a label each, as in TIMIT, is one token."""
    spoken = [phone for phone in phones if not is_between_phones(phone.text)]
    tokens, used = [], 0
    for sound in to_arpabet(spoken):
        parts = 1 if (spoken[used].start, spoken[used].end) == (sound.start, sound.end) else 2
        label = " ".join(phone.text for phone in spoken[used : used + parts])
        used += parts
        symbol = "" if sound.text == UNKNOWN else sound.text.rstrip("012")
        stress = sound.text[len(symbol) :] if symbol else ""
        tokens.append(Token(sound.start, sound.end, label, symbol, stress, word_at(words, sound.midpoint)))
    return tokens


def word_tokens(words: Sequence[Interval]) -> list[Token]:
    """A token for each word."""
    return [Token(word.start, word.end, word.text, word=word) for word in words if not is_pause(word.text)]


def touches(first: Token | Interval, second: Token | Interval) -> bool:
    """Whether the second follows the first with no pause."""
    return second.start - first.end < _TOUCHING


def neighbours(tokens: Sequence[Token], index: int, gap: str = PAUSE) -> tuple[Token, Token]:
    """The tokens before and after one. Across a gap, and at either end, the neighbour is called `gap`."""
    token = tokens[index]
    pause = Token(token.start, token.end, gap, gap)
    has_previous = index > 0 and touches(tokens[index - 1], token)
    has_following = index + 1 < len(tokens) and touches(token, tokens[index + 1])
    return tokens[index - 1] if has_previous else pause, tokens[index + 1] if has_following else pause


def position_in_word(token: Token) -> str:
    """Initial, medial, final or whole; empty where the token is in no word."""
    if token.word is None:
        return ""
    is_first, is_last = token.start - token.word.start < _TOUCHING, token.word.end - token.end < _TOUCHING
    if is_first:
        return "whole" if is_last else "initial"
    return "final" if is_last else "medial"


def frames_within(start: float, end: float, rate: float) -> slice:
    """The frames from `start` up to, but not at, `end`."""
    # Rounded, so that a boundary on a frame does not slip to the next.
    return slice(*(math.ceil(round(seconds * rate, 6)) for seconds in (start, end)))


def interval_statistics(
    tracks: Tracks, intervals: Sequence[Token | Interval]
) -> Float[np.ndarray, "intervals channels statistics"]:
    """Each channel's `STATISTICS`: its value at the midpoint, and its mean, least and greatest value."""
    middles = tracks.at(np.array([(interval.start + interval.end) / 2 for interval in intervals]))
    statistics = np.repeat(middles[:, :, None], len(STATISTICS), axis=2)  # as for one that is shorter than a frame
    is_known = np.isfinite(tracks.values)
    zeroed = np.where(is_known, tracks.values, 0)
    for row, interval in zip(statistics, intervals):
        frames = frames_within(interval.start, interval.end, tracks.rate)
        if len(inside := tracks.values[frames]):
            with np.errstate(invalid="ignore"):  # pitch is unknown throughout a voiceless sound
                row[:, 1] = zeroed[frames].sum(axis=0) / is_known[frames].sum(axis=0)
            row[:, 2], row[:, 3] = np.fmin.reduce(inside), np.fmax.reduce(inside)
    return statistics


def values_at(tracks: Tracks, times: Float[np.ndarray, "tokens points"]) -> Float[np.ndarray, "tokens points channels"]:
    """Interpolated; NaN outside the recording, but for the part of a frame by which labels may outlast it."""
    last = tracks.times[-1]
    held = np.where((times > last) & (times <= last + 1 / tracks.rate), last, times)
    return tracks.at(held.ravel()).reshape(*times.shape, len(tracks.channels))

"""The columns of a study's tables, from one speaker's part of one recording."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, TextIO

import numpy as np
from jaxtyping import Float

from inversion.core.estimate import Estimate
from inversion.core.tracks import Tracks
from inversion.measures.classes import CONSTRICTORS, HEIGHTS, MANNERS, PAUSE, PLACES, is_consonant
from inversion.measures.gestures import TiedGesture, Timing, relative_timing, tie_gestures
from inversion.measures.landmarks import Landmarks, gesture_channels
from inversion.measures.tokens import (
    STATISTICS,
    Token,
    interval_statistics,
    neighbours,
    position_in_word,
    touches,
    values_at,
)
from inversion.reporting.tables import cell_text

Columns = dict[str, Any]  # each is an array of numbers, or a list of text or of truth values

TOKEN_DESCRIPTORS = (
    *("token", "word", "phone", "previous", "following", "arpabet", "stress", "manner", "place", "height"),
    *("previous_arpabet", "previous_manner", "following_arpabet", "following_manner"),
    *("position", "previous_word", "following_word"),
)
_GESTURE_MEASURES = (
    *(f"{landmark}_s" for landmark in Landmarks._fields),
    *("duration_s", "closing_s", "plateau_s", "opening_s", "extreme"),
    *("amplitude", "peak_velocity", "stiffness", "release_amplitude", "release_peak_velocity", "release_stiffness"),
)
_TIMING_MEASURES = tuple(f"{name}_s" if name.endswith("lag") else name for name in Timing._fields)
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_ROWS = 4096  # written at once, to bound memory


@dataclass(frozen=True)
class TokenSet:
    """One speaker's tokens in one recording."""

    prefix: str  # of each token's name
    estimate: Estimate
    tracks: Tracks  # the channels to tabulate
    tokens: Sequence[Token]
    conditions: Mapping[str, Sequence[str]]  # the user's own columns, with a cell for each token
    centre: Float[np.ndarray, " channels"]  # the speaker's mean
    spread: Float[np.ndarray, " channels"]  # and standard deviation
    is_complete: bool = True  # False for a tier of chosen intervals, in which a gap need be no pause

    def token_table(self) -> Columns:
        """A row for each token."""
        starts, ends = self._edges
        columns = self._described | {"start_s": starts, "end_s": ends, "duration_s": ends - starts}
        statistics = interval_statistics(self.tracks, self.tokens).transpose(2, 0, 1)
        normalised = self._normalised(statistics)
        for column, name in enumerate(self.tracks.names):
            columns |= {f"{name}_{kind}": values[:, column] for kind, values in zip(STATISTICS, statistics)}
        for column, name in enumerate(self.tracks.names):
            columns |= {f"{name}_{kind}_z": values[:, column] for kind, values in zip(STATISTICS, normalised)}
        return columns

    def trajectory_table(self, points: int) -> Columns:
        """A row for each of `points` equally spaced times in each token."""
        starts, ends = self._edges
        shares = np.linspace(0, 1, points)
        times = starts[:, None] + (ends - starts)[:, None] * shares
        values = values_at(self.tracks, times).reshape(times.size, -1)
        owners = np.repeat(np.arange(len(starts)), points)
        columns = self._described_at(owners.tolist()) | {"duration_s": (ends - starts)[owners]}
        time = np.tile(shares, len(starts))
        columns |= {"time": time, "time_s": times.ravel(), "start_event": (time == 0).tolist()}
        columns |= dict(zip(self.tracks.names, values.T))
        return columns | {f"{name}_z": own for name, own in zip(self.tracks.names, self._normalised(values).T)}

    def gesture_table(self) -> Columns:
        """A row for each gesture and each phone that calls for it; or else for the phone in which it lies."""
        rows = [
            (name, number, gesture, token)
            for name, gestures in self._gestures.items()
            for number, gesture in enumerate(gestures, 1)
            for token in gesture.callers or (gesture.host,)
            if token is not None
        ]
        measures = np.array([_gesture_measures(gesture) for _, _, gesture, _ in rows])
        tokens = [token for *_, token in rows]
        starts, ends = self._edges
        columns = self._described_at(tokens) | {
            "start_s": starts[tokens],
            "end_s": ends[tokens],
            "gesture": [f"{self.prefix}{name}:{number}" for name, number, _, _ in rows],
            "channel": [name for name, *_ in rows],
            "expected": [bool(gesture.callers) for _, _, gesture, _ in rows],
            "shared": [len(gesture.callers) > 1 for _, _, gesture, _ in rows],
            "clear": [gesture.is_clear for _, _, gesture, _ in rows],
        }
        return columns | dict(zip(_GESTURE_MEASURES, measures.reshape(-1, len(_GESTURE_MEASURES)).T))

    def cluster_table(self) -> Columns:
        """A row for each pair of consonants with nothing between them."""
        firsts = [
            index
            for index, (first, second) in enumerate(pairwise(self.tokens))
            if is_consonant(first.sound) and is_consonant(second.sound) and touches(first, second)
        ]
        pairs = [(self.tokens[index], self.tokens[index + 1]) for index in firsts]
        timings = [self._cluster_timing(index) for index in firsts]
        columns = self._described_at(firsts) | {
            "cluster": [f"{first.sound} {second.sound}" for first, second in pairs],
            "within_word": [first.word == second.word if first.word else "" for first, second in pairs],
            "start_s": np.array([first.start for first, _ in pairs]),
            "end_s": np.array([second.end for _, second in pairs]),
            "first_channel": [CONSTRICTORS.get(first.sound, "") for first, _ in pairs],
            "second_channel": [CONSTRICTORS.get(second.sound, "") for _, second in pairs],
            "status": [status for status, _ in timings],
        }
        measures = np.array([timing for _, timing in timings]).reshape(-1, len(_TIMING_MEASURES))
        return columns | dict(zip(_TIMING_MEASURES, measures.T))

    def _cluster_timing(self, index: int) -> tuple[str, Sequence[float]]:
        unknown = [math.nan] * len(_TIMING_MEASURES)
        channels = [CONSTRICTORS.get(token.sound) for token in self.tokens[index : index + 2]]
        if channels[0] and channels[0] == channels[1]:
            return "one articulator", unknown
        first, second = (self._constrictions.get(token) for token in (index, index + 1))
        if first is None or second is None:
            return "no gesture", unknown
        status = "clear" if first.is_clear and second.is_clear else "faint"
        return status, relative_timing(first.excursion.landmarks, second.excursion.landmarks)

    @cached_property
    def _gestures(self) -> dict[str, list[TiedGesture]]:
        return {name: tie_gestures(self.estimate, name, self.tokens) for name in gesture_channels(self.estimate)}

    @cached_property
    def _constrictions(self) -> dict[int, TiedGesture]:
        """Each consonant's oral gesture, by the token's index."""
        return {
            token: gesture
            for name, gestures in self._gestures.items()
            for gesture in gestures
            for token in gesture.callers
            if CONSTRICTORS.get(self.tokens[token].sound) == name
        }

    @cached_property
    def _edges(self) -> Float[np.ndarray, "2 tokens"]:
        return np.array([(token.start, token.end) for token in self.tokens]).T

    @cached_property
    def _described(self) -> Columns:
        return dict(zip(TOKEN_DESCRIPTORS, zip(*self._descriptions()))) | dict(self.conditions)

    def _descriptions(self) -> Iterator[tuple[str, ...]]:
        words = list(dict.fromkeys(token.word for token in self.tokens if token.word))
        texts = ["", *(word.text for word in words), ""]
        words_beside = {word: (before, after) for word, before, after in zip(words, texts, texts[2:])}
        for index, token in enumerate(self.tokens):
            previous, following = neighbours(self.tokens, index, PAUSE if self.is_complete else "")
            in_sentence = (position_in_word(token), *words_beside[token.word]) if token.word else ()
            yield (
                f"{self.prefix}{index + 1}",
                token.word.text if token.word else "",
                *(token.label, previous.label, following.label, token.sound, token.stress),
                *(classes.get(token.sound, "") for classes in (MANNERS, PLACES, HEIGHTS)),
                *(previous.sound, MANNERS.get(previous.sound, ""), following.sound, MANNERS.get(following.sound, "")),
                *(in_sentence if in_sentence and self.is_complete else ("", "", "")),
            )

    def _described_at(self, tokens: Sequence[int]) -> Columns:
        return {name: [cells[token] for token in tokens] for name, cells in self._described.items()}

    def _normalised(self, values: Float[np.ndarray, "... channels"]) -> Float[np.ndarray, "... channels"]:
        return (values - self.centre) / np.where(self.spread > 0, self.spread, np.nan)


def _gesture_measures(gesture: TiedGesture) -> list[float]:
    times, closing, opening, extreme = gesture.excursion
    phases = [times.target - times.onset, times.release - times.target, times.offset - times.release]
    return [
        *times,
        times.offset - times.onset,
        *phases,
        extreme,
        *closing,
        closing.stiffness,
        *opening,
        opening.stiffness,
    ]


def write_columns(file: TextIO, columns: Columns) -> None:
    """Add rows to a tab-separated table, after the header if they are its first. A lone text fills its column."""
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    if file.tell() == 0:
        writer.writerow(map(cell_text, columns))
    count = max(len(column) for column in columns.values() if not isinstance(column, str))
    for first in range(0, count, _ROWS):
        rows = slice(first, min(first + _ROWS, count))
        writer.writerows(zip(*(_cells(name, column, rows) for name, column in columns.items())))


def _cells(name: str, column: Any, rows: slice) -> list[str]:
    if isinstance(column, str):
        return [_text_cell(column)] * (rows.stop - rows.start)
    if not isinstance(column, np.ndarray):
        return list(map(_text_cell, column[rows]))
    pattern = "%.4f" if name.endswith("_s") else "%.5g"
    return [pattern % value if math.isfinite(value) else "" for value in column[rows].tolist()]


@lru_cache(4096)
def _text_cell(value: str | bool) -> str:
    """Truth values as R spells them. A user's negative number is no formula."""
    if isinstance(value, bool):
        return str(value).upper()
    return value if _NUMBER.fullmatch(value) else cell_text(value)

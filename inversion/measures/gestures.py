"""Gestures tied to the phones that they make, and their timing within a cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inversion.core.clock import FRAME_RATE
from inversion.core.estimate import Estimate
from inversion.measures.classes import CALLERS
from inversion.measures.landmarks import Excursion, Landmarks, Peaks, find_turning_points, measure_excursions
from inversion.measures.tokens import Token, touches

_SLACK = 0.03  # seconds by which a maximum may lie outside its phone
_SILENT_SLACK = 0.12  # beside a pause, where a closure makes no sound and so has no label


class TiedGesture(NamedTuple):
    """One gesture of one channel. Tokens are given by their index."""

    excursion: Excursion
    callers: tuple[int, ...]  # the tokens that call for it; several share one, as in /nd/
    host: int | None  # the token in which its maximum lies
    is_clear: bool  # False where it is so small that only a phone's label vouches for it


class Timing(NamedTuple):
    """Of a second gesture after a first. Each lag is in seconds, and is positive where the second is later."""

    onset_lag: float
    target_lag: float
    maximum_lag: float
    plateau_lag: float  # from the first's release to the second's target
    overlap: float  # the time in which both are under way, over the time in which either is


def tie_gestures(estimate: Estimate, name: str, tokens: Sequence[Token] = ()) -> list[TiedGesture]:
    """One channel's gestures, in order of time. Without tokens, they are those of `find_landmarks`.

    A phone that calls for a gesture of this channel gets at most one: the most prominent peak at it, however faint.
    """
    peaks = find_turning_points(estimate, name)
    times = peaks.frames / FRAME_RATE
    calling = CALLERS.get(name, frozenset())
    callers: dict[int, list[int]] = {peak: [] for peak in np.flatnonzero(peaks.prominence >= 1).tolist()}
    for index, token in enumerate(tokens):
        if token.sound in calling and (peak := _own_peak(peaks, times, tokens, index)) is not None:
            callers.setdefault(peak, []).append(index)
    chosen = sorted(callers)
    excursions = measure_excursions(estimate, name, peaks.frames[chosen].tolist())
    hosts = np.searchsorted([token.start for token in tokens], times[chosen], "right") - 1
    return [
        TiedGesture(
            excursion,
            tuple(callers[peak]),
            host if host >= 0 and times[peak] < tokens[host].end else None,
            bool(peaks.prominence[peak] >= 1),
        )
        for peak, excursion, host in zip(chosen, excursions, hosts.tolist())
    ]


def _own_peak(peaks: Peaks, times: np.ndarray, tokens: Sequence[Token], index: int) -> int | None:
    """A clear peak before a faint one; of each kind, one inside the phone before one beside it."""
    token = tokens[index]
    early = _SLACK if index > 0 and touches(tokens[index - 1], token) else _SILENT_SLACK
    late = _SLACK if index + 1 < len(tokens) and touches(token, tokens[index + 1]) else _SILENT_SLACK

    def merit(peak: int) -> tuple[bool, bool, float]:
        return peaks.prominence[peak] >= 1, token.start <= times[peak] <= token.end, peaks.prominence[peak]

    first, last = np.searchsorted(times, [token.start - early, token.end + late])
    return max(range(first, last), key=merit, default=None)


def relative_timing(first: Landmarks, second: Landmarks) -> Timing:
    """The lags and overlap of two gestures."""
    both = min(first.offset, second.offset) - max(first.onset, second.onset)
    either = max(first.offset, second.offset) - min(first.onset, second.onset)
    return Timing(
        onset_lag=second.onset - first.onset,
        target_lag=second.target - first.target,
        maximum_lag=second.maximum_constriction - first.maximum_constriction,
        plateau_lag=second.target - first.release,
        overlap=max(both, 0) / either,
    )

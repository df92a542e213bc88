"""Gesture landmarks, from where a channel's speed crosses 20% of its peak on the way into and out of a constriction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.signal import find_peaks

from inversion.core.channels import TRACT_VARIABLES, Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.estimate import Estimate
from inversion.corpora.sensors import UPPER_LIP, sensor_of

THRESHOLD = 0.2
_CLEAR, _FAINT = 0.1, 0.02  # a gesture's prominence, as a share of the channel's range over the speech
_REACH = 50  # frames from the maximum within which a gesture starts and ends
_PLACES = ("TTCL", "TBCL")  # these say where a constriction is, not how narrow
_DISTANCES = ("LA", "TTCD", "TBCD")
_PORTS = tuple(channel for channel in TRACT_VARIABLES if channel.name in ("VEL", "GLO"))  # each is open above 0
_OPEN = 0.1  # half of a nasal's target


class Landmarks(NamedTuple):
    """One gesture's times, in seconds."""

    onset: float
    peak_velocity: float
    target: float
    maximum_constriction: float
    release: float
    release_peak_velocity: float
    offset: float


class Motion(NamedTuple):
    """Into a constriction or out of it, in the channel's unit and seconds."""

    amplitude: float  # between the two turning points
    peak_speed: float

    @property
    def stiffness(self) -> float:
        """Per second."""
        return self.peak_speed / self.amplitude


class Excursion(NamedTuple):
    """A channel's way into one constriction and out again."""

    landmarks: Landmarks
    closing: Motion
    opening: Motion
    extreme: float  # the channel's value at the maximum constriction


class Peaks(NamedTuple):
    """The turning points of a channel that may be gestures."""

    frames: Int[np.ndarray, " peaks"]
    prominence: Float[np.ndarray, " peaks"]  # 1 or more where a peak is a gesture on its own evidence


def gesture_channels(estimate: Estimate) -> list[str]:
    """All of a model's channels but the constriction locations."""
    return [name for name in estimate.names if name not in _PLACES]


def find_landmarks(estimate: Estimate, name: str, threshold: float = THRESHOLD) -> list[Landmarks]:
    """The gestures of one channel that peak during speech and stand out from the estimate's own uncertainty."""
    peaks = find_turning_points(estimate, name)
    excursions = measure_excursions(estimate, name, peaks.frames[peaks.prominence >= 1].tolist(), threshold)
    return [excursion.landmarks for excursion in excursions]


def find_turning_points(estimate: Estimate, name: str) -> Peaks:
    """The clear gestures of one channel, and the faint peaks that are gestures if a phone calls for one there."""
    column, speech = estimate.names.index(name), estimate.speech
    values = constriction(estimate, name)
    if not speech.any() or len(values) < 3:
        return Peaks(np.zeros(0, int), np.zeros(0))
    extent = np.ptp(np.percentile(values[speech], [1, 99]))
    clear = max(_CLEAR * extent, _own_deviation(estimate, column), 1e-9)
    frames, found = find_peaks(values, prominence=max(_FAINT * extent, 1e-9), wlen=4 * _REACH + 1)
    may_be_clear = speech[frames]
    if estimate.channels[column] in _PORTS:
        may_be_clear &= values[frames] > _OPEN
    prominence = found["prominences"] / clear
    return Peaks(frames, np.where(may_be_clear, prominence, np.minimum(prominence, 0.99)))


def measure_excursions(
    estimate: Estimate, name: str, peaks: Sequence[int], threshold: float = THRESHOLD
) -> list[Excursion]:
    """One for each of these turning points, which are frames in rising order."""
    values, direction = constriction(estimate, name), _direction(estimate.channels[estimate.names.index(name)])
    velocity = np.diff(values)  # velocity[i] lies at frame i + 0.5
    bounds = [0, *peaks, len(values) - 1]
    excursions = []
    for before, peak, after in zip(bounds, peaks, bounds[2:]):
        first, last = max(before, peak - _REACH), min(after, peak + _REACH)
        first += int(values[first:peak].argmin())
        last = peak + 1 + int(values[peak + 1 : last + 1].argmin())
        closing_frames, closing = _movement(velocity, first, peak, threshold)
        opening_frames, opening = _movement(-velocity, peak, last, threshold)
        top = min(max(peak + _vertex(*values[peak - 1 : peak + 2]), closing_frames[-1]), opening_frames[0])
        landmarks = Landmarks(*(float(frame / FRAME_RATE) for frame in (*closing_frames, top, *opening_frames)))
        excursions.append(Excursion(landmarks, closing, opening, float(direction * values[peak])))
    return excursions


def constriction(estimate: Estimate, name: str) -> Float[np.ndarray, " frames"]:
    """A channel with the sign that makes its gestures peaks."""
    column = estimate.names.index(name)
    return _direction(estimate.channels[column]) * estimate.smoothed[:, column].astype(float)


def _direction(channel: Channel) -> int:
    """1 where a gesture raises the channel; -1 where it narrows a distance, or lowers the upper lip."""
    is_upper_lips_height = sensor_of(channel) == UPPER_LIP and not channel.name.endswith("x")
    return -1 if channel.name in _DISTANCES or is_upper_lips_height else 1


def _own_deviation(estimate: Estimate, column: int) -> float:
    """The usual error in speech, without the part that is the same in every frame and so makes no peak."""
    constant = 0.0 if estimate.target_deviation is None else estimate.target_deviation[column]
    variance = np.median(estimate.deviation[estimate.speech, column]) ** 2 - constant**2
    return float(np.sqrt(max(variance, 0)))


def _movement(
    velocity: Float[np.ndarray, " frames"], first: int, last: int, threshold: float
) -> tuple[tuple[float, float, float], Motion]:
    """In frames: where the velocity between two turning points rises through the threshold, peaks, and falls."""
    part = np.concatenate([[0], velocity[first:last], [0]])
    frames = np.concatenate([[first], np.arange(first, last) + 0.5, [last]])
    fastest = int(np.argmax(part))
    level = threshold * part[fastest]
    if level <= 0:  # a flat top that outlasts the reach
        return (first, first, last), Motion(np.nan, np.nan)
    slow = np.flatnonzero(part < level)
    rise, fall = slow[slow < fastest][-1], slow[slow > fastest][0]
    start = np.interp(level, part[[rise, rise + 1]], frames[[rise, rise + 1]])
    end = np.interp(level, part[[fall, fall - 1]], frames[[fall, fall - 1]])
    peak = frames[fastest] + _vertex(*part[fastest - 1 : fastest + 2])
    return (start, min(max(peak, start), end), end), Motion(float(part.sum()), float(part[fastest] * FRAME_RATE))


def _vertex(before: float, top: float, after: float) -> float:
    """How far from the middle sample a parabola through these three peaks."""
    return 0.5 * (after - before) / max(2 * top - before - after, 1e-12)

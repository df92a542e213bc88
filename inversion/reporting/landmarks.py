"""Gesture landmarks, from where a channel's speed crosses 20% of its peak on the way into and out of a constriction."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from praatio import textgrid
from scipy.signal import find_peaks

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.estimate import Estimate
from inversion.corpora.sensors import UPPER_LIP, sensor_of
from inversion.reporting.scene import Scene

THRESHOLD = 0.2
_PROMINENCE = 0.2  # of a gesture, as a share of the channel's range over the speech
_REACH = 50  # frames from the maximum within which a gesture starts and ends
_PLACES = ("TTCL", "TBCL")  # these say where a constriction is, not how narrow
_DISTANCES = ("LA", "TTCD", "TBCD")
_APART = 1e-5  # seconds; Praat keeps only one of two points at the same time


class Landmarks(NamedTuple):
    """One gesture's times, in seconds."""

    onset: float
    peak_velocity: float
    target: float
    maximum_constriction: float
    release: float
    release_peak_velocity: float
    offset: float


def find_landmarks(estimate: Estimate, name: str, threshold: float = THRESHOLD) -> list[Landmarks]:
    """The gestures of one channel that peak during speech and stand out from the estimate's own uncertainty."""
    column, speech = estimate.names.index(name), estimate.speech
    values = _direction(estimate.channels[column]) * estimate.smoothed[:, column].astype(float)
    if not speech.any() or len(values) < 3:
        return []
    least = max(_PROMINENCE * np.ptp(values[speech]), 2 * np.median(estimate.deviation[speech, column]))
    peaks = find_peaks(values, prominence=least, wlen=4 * _REACH + 1)[0].tolist()
    velocity, bounds = np.diff(values), [0, *peaks, len(values) - 1]  # velocity[i] lies at frame i + 0.5
    gestures = []
    for before, peak, after in zip(bounds, peaks, bounds[2:]):
        first, last = max(before, peak - _REACH), min(after, peak + _REACH)
        first += int(values[first : peak + 1].argmin())
        last = peak + int(values[peak : last + 1].argmin())
        if speech[peak] and first < peak < last:
            closing = _movement(velocity, first, peak, threshold)
            opening = _movement(-velocity, peak, last, threshold)
            top = np.clip(peak + _vertex(*values[peak - 1 : peak + 2]), closing[-1], opening[0])
            gestures.append(Landmarks(*(float(frame / FRAME_RATE) for frame in (*closing, top, *opening))))
    return gestures


def _direction(channel: Channel) -> int:
    """1 where a gesture raises the channel; -1 where it narrows a distance, or lowers the upper lip."""
    is_upper_lips_height = sensor_of(channel) == UPPER_LIP and not channel.name.endswith("x")
    return -1 if channel.name in _DISTANCES or is_upper_lips_height else 1


def _movement(
    velocity: Float[np.ndarray, " frames"], first: int, last: int, threshold: float
) -> tuple[float, float, float]:
    """In frames: where the velocity between two turning points rises through the threshold, peaks, and falls."""
    part = np.concatenate([[0], velocity[first:last], [0]])
    frames = np.concatenate([[first], np.arange(first, last) + 0.5, [last]])
    fastest = int(np.argmax(part))
    level = threshold * part[fastest]
    slow = np.flatnonzero(part < level)
    rise, fall = slow[slow < fastest][-1], slow[slow > fastest][0]
    start = np.interp(level, part[[rise, rise + 1]], frames[[rise, rise + 1]])
    end = np.interp(level, part[[fall, fall - 1]], frames[[fall, fall - 1]])
    peak = frames[fastest] + _vertex(*part[fastest - 1 : fastest + 2])
    return start, np.clip(peak, start, end), end


def _vertex(before: float, top: float, after: float) -> float:
    """How far from the middle sample a parabola through these three peaks."""
    return 0.5 * (after - before) / max(2 * top - before - after, 1e-12)


def landmark_textgrid(scene: Scene) -> textgrid.Textgrid:
    """For each channel but the constriction locations, a tier of gestures (onset to offset) and one of landmarks."""
    grid, end = textgrid.Textgrid(0, scene.duration), scene.duration
    for name in (name for name in scene.estimate.names if name not in _PLACES):
        times = _set_apart(np.ravel(find_landmarks(scene.estimate, name)))
        gestures = times.reshape(-1, len(Landmarks._fields)).tolist()
        spans = [(gesture[0], gesture[-1], f"{name} {number}") for number, gesture in enumerate(gestures, 1)]
        points = [(time, label.replace("_", " ")) for own in gestures for time, label in zip(own, Landmarks._fields)]
        grid.addTier(textgrid.IntervalTier(f"{name} gestures", spans, 0, end))
        grid.addTier(textgrid.PointTier(f"{name} landmarks", points, 0, end))
    return grid


def _set_apart(times: Float[np.ndarray, " points"]) -> Float[np.ndarray, " points"]:
    """Each time delayed, where needed, to at least `_APART` after the one before."""
    steps = _APART * np.arange(len(times))
    return (np.maximum.accumulate(times - steps) + steps).round(6)

"""A recording's gestures, tied to its labels, and as a TextGrid."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from praatio import textgrid

from inversion.corpora.labels.tiers import PHONE, words_of
from inversion.measures.gestures import tie_gestures
from inversion.measures.landmarks import Landmarks, find_landmarks, gesture_channels
from inversion.measures.tokens import phone_tokens
from inversion.reporting.phones import own_tiers
from inversion.reporting.scene import Scene

_APART = 1e-5  # seconds; Praat keeps only one of two points at the same time


class LabelledLandmarks(NamedTuple):
    """One gesture, with the labels of the phones that call for it."""

    landmarks: Landmarks
    phones: str = ""


def scene_landmarks(scene: Scene, name: str) -> list[LabelledLandmarks]:
    """The gestures of one channel of the first estimate."""
    tokens = sorted(
        (
            token
            for tier in own_tiers(scene, PHONE)
            for token in phone_tokens(scene.labels[tier], words_of(scene.labels, tier))
        ),
        key=lambda token: token.start,
    )
    if not tokens:
        return [LabelledLandmarks(landmarks) for landmarks in find_landmarks(scene.estimate, name)]
    return [
        LabelledLandmarks(gesture.excursion.landmarks, " ".join(tokens[index].label for index in gesture.callers))
        for gesture in tie_gestures(scene.estimate, name, tokens)
    ]


def landmark_textgrid(scene: Scene) -> textgrid.Textgrid:
    """For each channel but the constriction locations, a tier of gestures (onset to offset) and one of landmarks."""
    grid, end = textgrid.Textgrid(0, scene.duration), scene.duration
    for name in gesture_channels(scene.estimate):
        found = scene_landmarks(scene, name)
        times = _set_apart(np.ravel([gesture.landmarks for gesture in found]))
        gestures = times.reshape(-1, len(Landmarks._fields)).tolist()
        titles = [f"{name} {number} {gesture.phones}".strip() for number, gesture in enumerate(found, 1)]
        spans = [(gesture[0], gesture[-1], title) for gesture, title in zip(gestures, titles)]
        points = [(time, label.replace("_", " ")) for own in gestures for time, label in zip(own, Landmarks._fields)]
        grid.addTier(textgrid.IntervalTier(f"{name} gestures", spans, 0, end))
        grid.addTier(textgrid.PointTier(f"{name} landmarks", points, 0, end))
    return grid


def _set_apart(times: Float[np.ndarray, " points"]) -> Float[np.ndarray, " points"]:
    """Each time delayed, where needed, to at least `_APART` after the one before."""
    steps = _APART * np.arange(len(times))
    return (np.maximum.accumulate(times - steps) + steps).round(6)

"""Putting an estimate beside a measurement that has another origin."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inversion.core.channels import Channel
from inversion.core.estimate import Estimate
from inversion.core.tracks import Tracks
from inversion.core.utterance import ORIGIN_DESCRIPTIONS
from inversion.reporting.scene import Scene

_POSITION_UNITS = ("mm", "deg")
_ANOTHER_ORIGIN = 0.5  # an offset of more than this many of the truth's standard deviations


def with_truths_origin(scene: Scene, channels: Sequence[Channel]) -> tuple[Scene, dict[str, list[float]]]:
    """A scene whose estimates have the mean of its measurements, and for each channel that moved, each one's shift.

    Sensors sit where they were glued, so an offset from them is no error. One from a model's targets is, and is kept.
    """
    if scene.truth is None or scene.targets != ORIGIN_DESCRIPTIONS["measured"]:
        return scene, {}
    names = [channel.name for channel in channels if channel.unit in _POSITION_UNITS]
    estimates, shifts = dict(scene.estimates), defaultdict(list)
    for model, estimate in scene.estimates.items():
        added = np.array([_offset(estimate, scene.truth, name) if name in names else 0 for name in estimate.names])
        estimates[model] = replace(estimate, smoothed=estimate.smoothed + added, raw=estimate.raw + added)
        for name, shift in zip(estimate.names, added.tolist()):
            shifts[name].append(shift)
    moved = {name: own for name, own in shifts.items() if any(own)}
    return replace(scene, source=scene.audio, estimates=estimates), moved


def _offset(estimate: Estimate, truth: Tracks, name: str) -> float:
    measured = truth.at(estimate.times, [name])[:, 0]
    known = np.isfinite(measured)
    compared = known & estimate.speech if (known & estimate.speech).any() else known
    if not compared.any():
        return 0.0
    offset = float(np.mean(measured[compared] - estimate[name][compared]))
    return offset if abs(offset) > _ANOTHER_ORIGIN * measured[compared].std() else 0.0

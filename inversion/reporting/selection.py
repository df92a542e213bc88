"""Which channels a figure shows: the tract variables by default, and a model's extras where they are asked for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inversion.core.channels import SENSOR_NAMES, TV_NAMES, Channel
from inversion.core.estimate import Estimate
from inversion.core.tracks import Tracks
from inversion.core.utterance import ORIGIN_DESCRIPTIONS
from inversion.reporting.scene import Scene

_PITCH = "f0_hz"
_MODELLED = (ORIGIN_DESCRIPTIONS["synthetic"], ORIGIN_DESCRIPTIONS["model-derived"])


def select_channels(scene: Scene, names: Sequence[str] = ()) -> tuple[Scene, list[Channel]]:
    """The channels to draw, and a scene whose estimates have any extras among them as channels of their own.

    Without `names`, an extra is drawn where the truth has it, but a model mouth's sensors are left out.
    """
    truth = scene.truth.names if scene.truth else ()
    is_a_model_mouth = scene.targets in _MODELLED and set(TV_NAMES) <= set(truth)
    hidden = SENSOR_NAMES if is_a_model_mouth else ()
    # With `names`, all extras are offered, so that the message for a mistyped one lists them.
    wanted = None if names else [name for name in truth if name not in hidden]
    estimates = {model: _with_extras(estimate, wanted) for model, estimate in scene.estimates.items()}
    if any(estimates[model] is not estimate for model, estimate in scene.estimates.items()):
        scene = replace(scene, source=scene.audio, estimates=estimates, truth=_truth_in_the_extras_units(scene))
    channels = scene.channels(names)
    if not names and not scene.estimates:
        channels = [channel for channel in channels if channel.name not in hidden]
    return scene, channels


def _truth_in_the_extras_units(scene: Scene) -> Tracks | None:
    """A table's column such as f0_hz states no unit but the one in its name."""
    if scene.truth is None:
        return None
    all_extras = (estimate.extras for estimate in scene.estimates.values() if estimate.extras)
    defined = {Channel(channel.name): channel for extras in all_extras for channel in extras.channels}
    return replace(scene.truth, channels=tuple(defined.get(channel, channel) for channel in scene.truth.channels))


def _with_extras(estimate: Estimate, wanted: Sequence[str] | None) -> Estimate:
    """With the `wanted` extras, or all, after its channels. They have no raw value and no interval."""
    available = estimate.extras.channels if estimate.extras else ()
    added = tuple(channel for channel in available if wanted is None or channel.name in wanted)
    if not added:
        return estimate
    columns = {channel.name: estimate[channel.name] for channel in added}
    if _PITCH in columns:
        columns[_PITCH] = np.where(columns[_PITCH] > 0, columns[_PITCH], np.nan)  # unvoiced frames are gaps
    values = np.column_stack(list(columns.values()))
    absent = np.full_like(values, np.nan)
    return replace(
        estimate,
        channels=estimate.channels + added,
        raw=np.hstack([estimate.raw, absent]),
        smoothed=np.hstack([estimate.smoothed, values]),
        deviation=np.hstack([estimate.deviation, absent]),
        extras=None,
    )

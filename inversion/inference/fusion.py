"""Combining an acoustic estimate with measurements of some of its channels."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.tracks import Tracks
from inversion.inference.uncertainty import PERIOD
from inversion.smoothing import Posterior, smooth_tracks

_ERROR_HERTZ = 3.0  # most of an acoustic estimate's error lies below this


def fuse_measurement(estimate: Estimate, measured: Tracks, deviation: float | Mapping[str, float]) -> Estimate:
    """`measured` is in the estimate's units, with errors of `deviation`. Its channels take the measurement's origin,
    since a real mouth's differs from the model's."""
    _check_channels(estimate, measured)
    given = deviation if isinstance(deviation, Mapping) else dict.fromkeys(measured.names, deviation)
    if lacking := [name for name in measured.names if not given.get(name, 0) > 0]:
        raise InversionError(f"the measured channel {lacking[0]} needs a standard deviation above 0")
    values = measured.at(estimate.times, estimate.names)
    if np.isnan(values).all():
        raise InversionError("the measured tracks have no value within the audio's duration")
    # Interpolating a slower measurement to our frames must not count each sample several times.
    repeats = max(1, FRAME_RATE / measured.rate)
    deviations = np.array([given.get(name, 1) * repeats**0.5 for name in estimate.names], np.float32)
    shift = np.ma.masked_invalid(values - estimate.raw).mean(axis=0).filled(0).astype(np.float32)
    fused = fuse(Posterior(estimate.smoothed + shift, estimate.deviation), values, deviations)
    return replace(estimate, raw=estimate.raw + shift, smoothed=fused.mean, deviation=fused.deviation)


def _check_channels(estimate: Estimate, measured: Tracks) -> None:
    ours = {channel.name: channel for channel in estimate.channels}
    for theirs in measured.channels:
        if theirs.name not in ours:
            raise InversionError(f"the measured channel {theirs.name} is not one of the model's: {', '.join(ours)}")
        if theirs.unit and theirs.unit != ours[theirs.name].unit:
            raise InversionError(
                f"the measured channel is {theirs.label}, but the model's is {ours[theirs.name].label}"
            )


def fuse(
    acoustic: Posterior,
    measured: Float[np.ndarray, "frames channels"],
    measured_deviation: Float[np.ndarray, " channels"],
) -> Posterior:
    """A smoothed estimate, given noisy measurements with NaN for gaps.

    The estimate errs slowly and a measurement from frame to frame, so the smoother tracks the estimate's error, in
    units of its deviation. Observing 0 at every frame, with these noise levels, gives that error a variance of 1.
    """
    cutoff = 2 * np.pi * _ERROR_HERTZ
    prior_precision = PERIOD * cutoff / 8**0.5
    drift = np.full(measured.shape[1], 8**0.5 * cutoff**3)
    measured_error = np.nan_to_num((measured - acoustic.mean) / acoustic.deviation)
    precision = np.where(np.isnan(measured), 0, (acoustic.deviation / measured_deviation) ** 2)
    variance = 1 / (prior_precision + precision)
    [error] = smooth_tracks([variance * precision * measured_error], [variance], drift, PERIOD)
    remaining_share = np.where(precision.any(axis=0), np.minimum(error.deviation, 1), 1)
    return Posterior(acoustic.mean + acoustic.deviation * error.mean, acoustic.deviation * remaining_share)

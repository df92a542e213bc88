"""From a column of time stamps to evenly spaced tracks."""

import numpy as np
from jaxtyping import Float, Int

from inversion.core.channels import Channel
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks

_MAX_JITTER = 0.35  # of a sample period: enough for stamps rounded to the millisecond
_LONGEST_STRIDE = 1e9  # samples; so that an absurd stamp is refused, and does not overflow


def clocked_tracks(
    channels: tuple[Channel, ...],
    times: Float[np.ndarray, " rows"],
    values: Float[np.ndarray, "rows channels"],
    source: object,
) -> Tracks:
    """Rows stamped in seconds, on their own even clock. Rows that were left out become masked samples."""
    if len(times) < 2:
        raise InversionError(f"{source}: {len(times)} rows of data; at least 2 are needed")
    if not np.isfinite(times).all():
        raise InversionError(f"{source}: data row {np.argmin(np.isfinite(times)) + 1} has no time")
    steps = np.diff(times)
    if (steps <= 0).any():
        row = np.argmax(steps <= 0)
        raise InversionError(
            f"{source}: time must rise from row to row, but {times[row + 1]:g} s follows {times[row]:g} s; "
            "remove repeated rows, sort by time, or save more decimals"
        )
    usual_step, slots = _usual_step(times), sample_slots(times)
    period, origin = np.polyfit(slots, times - times[0], 1)
    jitter = np.abs(times - times[0] - origin - slots * period) / period
    if jitter.max() > _MAX_JITTER or not np.diff(slots).all() or slots[-1] > 20 * len(times):
        row = np.argmax(np.abs(steps - usual_step))
        raise InversionError(
            f"{source}: the rows are not evenly spaced: {times[row + 1]:g} s follows {times[row]:g} s, where the "
            f"usual step is {usual_step:.4g} s; resample to a fixed rate"
        )
    filled = np.full((slots[-1] + 1, len(channels)), np.nan, np.float32)
    filled[slots] = np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan)
    return Tracks(channels, filled, round(float(1 / period), 6), float(times[0]))


def sample_slots(times: Float[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """The sample that each row becomes, where rows may have been left out."""
    strides = np.rint(np.diff(times) / _usual_step(times)).clip(0, _LONGEST_STRIDE)
    return np.concatenate([[0], np.cumsum(strides)]).astype(int)


def _usual_step(times: Float[np.ndarray, " rows"]) -> float:
    steps = np.diff(times)
    return steps[steps < 1.75 * np.percentile(steps, 50, method="lower")].mean()

"""Running filters and runs of frames, along the last axis."""

import numpy as np
from jaxtyping import Bool, Float, Shaped
from scipy import ndimage


def running_max(
    values: Shaped[np.ndarray, "... frames"], past: int, future: int = 0
) -> Shaped[np.ndarray, "... frames"]:
    """The greatest of each value, the `past` before it and the `future` after it, as far as they exist."""
    width = past + 1 + future
    return ndimage.maximum_filter1d(values, width, mode="nearest", origin=past - width // 2)


def running_min(
    values: Shaped[np.ndarray, "... frames"], past: int, future: int = 0
) -> Shaped[np.ndarray, "... frames"]:
    """The least, likewise."""
    width = past + 1 + future
    return ndimage.minimum_filter1d(values, width, mode="nearest", origin=past - width // 2)


def running_sum(
    values: Shaped[np.ndarray, "... frames"], past: int, future: int = 0
) -> Float[np.ndarray, "... frames"]:
    """The sum, likewise."""
    width = past + 1 + future
    return width * ndimage.uniform_filter1d(values, width, output=float, mode="constant", origin=past - width // 2)


def true_runs(flags: Bool[np.ndarray, " frames"], bridged: int = 0) -> list[slice]:
    """The stretches that are true. Those with `bridged` frames or fewer between them are one."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    starts, stops = changes[::2], changes[1::2]
    joined = np.flatnonzero(starts[1:] - stops[:-1] <= bridged)
    return list(map(slice, np.delete(starts, joined + 1).tolist(), np.delete(stops, joined).tolist()))


def run_flags(runs: list[slice], frames: int) -> Bool[np.ndarray, " frames"]:
    """True within the runs."""
    flags = np.zeros(frames, bool)
    for run in runs:
        flags[run] = True
    return flags

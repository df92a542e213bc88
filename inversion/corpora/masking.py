"""Which measured samples to trust, and the bridging of short gaps."""

from enum import IntEnum
from itertools import pairwise

import numpy as np

MAX_GAP = 0.05  # seconds
MAX_EXCURSION = 40.0  # mm from a sensor's median position; real tongues stay within 30
MAX_SPEED = 800.0  # mm/s; real tongue tips peak near 600
JUMP_ALLOWANCE = 3.0  # mm on top of that, for measurement noise
BRIEF = 0.25  # seconds


class Fate(IntEnum):
    """A sample's fate. A variable takes the highest status among the sensors that it uses."""

    MEASURED = 0
    BRIDGED = 1
    MISSING = 2
    WILD = 3


def runs(flags: np.ndarray) -> np.ndarray:
    """Rows of (start, stop) for each stretch of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def presence(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), Fate.MEASURED, Fate.MISSING).astype(np.uint8)


def distances(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    offsets = points - centre
    return np.sqrt(np.einsum("td,td->t", offsets, offsets, dtype=float))


def mistracked(points: np.ndarray, centre: np.ndarray, rate: float) -> np.ndarray:
    """Flag the samples of one sensor, (samples, axes) in mm, that no articulator could have produced."""
    excursions = distances(points, centre)
    wild = excursions > MAX_EXCURSION
    usable = np.flatnonzero(excursions <= MAX_EXCURSION)
    reach = JUMP_ALLOWANCE + MAX_SPEED * np.diff(usable) / rate
    jumps = np.flatnonzero(distances(points[usable[1:]], points[usable[:-1]]) > reach) + 1
    stretches = np.split(usable, jumps)
    for pair in pairwise(stretches):
        # One side of a jump is wrong: the brief one, or else the one further from home.
        suspect = min(pair, key=len)
        if len(suspect) > BRIEF * rate:
            suspect = max(pair, key=lambda stretch: excursions[stretch].mean())
        wild[suspect] = True
    return wild


def mask_and_bridge(values: np.ndarray, wild: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Columns that stand or fall together, with bad samples as NaN and short gaps filled; and each row's status."""
    status = presence(values).max(axis=1)
    status[wild] = Fate.WILD
    good = status == Fate.MEASURED
    for start, stop in runs(~good):
        if start > 0 and stop < len(values) and (stop - start) / rate <= MAX_GAP + 1e-9:
            status[start:stop] = Fate.BRIDGED
    cleaned = np.where(good[:, None], values, np.float32(np.nan))
    if len(bridged := np.flatnonzero(status == Fate.BRIDGED)):
        for column in cleaned.T:
            column[bridged] = np.interp(bridged, np.flatnonzero(good), column[good])
    return cleaned, status

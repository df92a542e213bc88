"""Which measured samples to trust, and the bridging of short gaps."""

from enum import IntEnum
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

Columns = Float[np.ndarray, "samples columns"]
SampleFlags = Bool[np.ndarray, " samples"]

MAX_GAP = 0.05  # seconds
MAX_EXCURSION = 40.0  # mm from a sensor's median position; real tongues stay within 30
MAX_SPEED = 800.0  # mm/s; real tongue tips peak near 600
JUMP_ALLOWANCE = 3.0  # mm on top of that, for measurement noise
BRIEF = 0.25  # seconds
_ABSURD = 1e20  # NDI writes -3.697314E28
_CODE_SIZES = (999, 999.9, 999.99, 1000, 9999, 9999.9, 9999.99, 32767, 32768, 99999, 999999, 1e6)
# With either sign, and as they are after a column in cm or m has been brought to mm.
_CODES = np.outer([-99, *_CODE_SIZES, *np.negative(_CODE_SIZES)], [1, 10, 1000]).astype(np.float32)


class Fate(IntEnum):
    """A sample's fate. A variable takes the highest among the sensors that it uses."""

    MEASURED = 0
    BRIDGED = 1
    MISSING = 2
    WILD = 3


def runs(flags: SampleFlags) -> Int[np.ndarray, "runs 2"]:
    """Rows of (start, stop) for each stretch of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def presence(values: Columns) -> UInt8[np.ndarray, "samples columns"]:
    """Each value's `Fate`, judged only by whether it is a number."""
    return np.where(np.isfinite(values), Fate.MEASURED, Fate.MISSING).astype(np.uint8)


def without_codes(values: Columns) -> Columns:
    """One sensor or channel, with NaN for the numbers that programs write in place of a measurement.

    They go first, because a median is no guide where most samples are such codes.
    """
    values = np.where(np.abs(values) < _ABSURD, values, np.nan)
    if values.shape[1] > 1:
        values[(values == 0).all(axis=1)] = np.nan  # an unplugged sensor, or padding
    for column in values.T:
        coded = np.abs(column) >= np.abs(_CODES).min()
        coded[coded] = np.isin(column[coded].astype(np.float32), _CODES)
        ordinary = column[~coded & np.isfinite(column)]
        if coded.any() and len(ordinary):
            # A formant may really be 999 Hz. A code lies far from the channel's other values.
            low, high = np.percentile(ordinary, [1, 99])
            coded &= (column < low - (high - low)) | (column > high + (high - low))
        column[coded] = np.nan
    return values


def distances(points: Columns, centre: Float[np.ndarray, "*samples columns"]) -> Float[np.ndarray, " samples"]:
    """From each point to `centre`, which is one point or one for each."""
    squares = np.square(points - centre, dtype=float)
    return np.sqrt(squares.sum(axis=1))


def mistracked(points: Columns, centre: Float[np.ndarray, " columns"], rate: float) -> SampleFlags:
    """Flag the samples of one sensor, in mm, that no articulator could have produced."""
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


def mask_and_bridge(values: Columns, wild: SampleFlags, rate: float) -> tuple[Columns, UInt8[np.ndarray, " samples"]]:
    """Columns that stand or fall together, with bad samples as NaN and short gaps filled; and each row's fate."""
    fates = presence(values).max(axis=1)
    fates[wild] = Fate.WILD
    good = fates == Fate.MEASURED
    for start, stop in runs(~good):
        if start > 0 and stop < len(values) and (stop - start) / rate <= MAX_GAP + 1e-9:
            fates[start:stop] = Fate.BRIDGED
    cleaned = np.where(good[:, None], values, np.float32(np.nan))
    if len(bridged := np.flatnonzero(fates == Fate.BRIDGED)):
        for column in cleaned.T:
            column[bridged] = np.interp(bridged, np.flatnonzero(good), column[good])
    return cleaned, fates

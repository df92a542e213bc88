"""Mean trajectories, with bands from resampling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import stdtrit

BAND_COVERAGE = 0.95
_RESAMPLES, _AT_ONCE = 1000, 50


class Average(NamedTuple):
    """The band is NaN where fewer than two groups have a value."""

    mean: Float[np.ndarray, "points channels"]
    low: Float[np.ndarray, "points channels"]
    high: Float[np.ndarray, "points channels"]


def average_trajectory(curves: Float[np.ndarray, "tokens points channels"], groups: Sequence[str]) -> Average:
    """The mean of each group's mean, so that every speaker counts once, and its 95% band. NaN values are left out.

    Whole groups are resampled. Percentiles of a few groups' resamples make too narrow a band, so this one is Student's
    t times their standard deviation.
    """
    names, members = np.unique(np.array(groups), return_inverse=True)
    flat = curves.reshape(len(curves), -1)
    sums, counts = np.zeros((2, len(names), flat.shape[1]))
    np.add.at(sums, members, np.nan_to_num(flat))
    np.add.at(counts, members, np.isfinite(flat))
    is_present = counts > 0
    group_means = sums / np.maximum(counts, 1)
    present = is_present.sum(axis=0)
    random, chances = np.random.default_rng(0), np.full(len(names), 1 / len(names))
    draws = (random.multinomial(len(names), chances, _AT_ONCE) for _ in range(_RESAMPLES // _AT_ONCE))
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = group_means.sum(axis=0) / present
        resampled = np.concatenate([(some @ group_means) / (some @ is_present.astype(float)) for some in draws])
        variance = np.nansum((resampled - mean) ** 2, axis=0) / np.isfinite(resampled).sum(axis=0)
        error = np.sqrt(variance * present / (present - 1))  # resampling understates it by this factor
        half_width = np.where(present > 1, error * stdtrit(present - 1, (1 + BAND_COVERAGE) / 2), np.nan)
    return Average(*(values.reshape(curves.shape[1:]) for values in (mean, mean - half_width, mean + half_width)))

"""Coupled planning oscillators (Nam, Goldstein and Saltzman 2009)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import factorized

Coupling = tuple[int, int, float]  # two oscillators, and the degrees by which the second should lag the first


def settle(count: int, couplings: Sequence[Coupling]) -> Float[np.ndarray, " count"]:
    """The lags, in degrees after the earliest, at which a connected set of oscillators phase-locks.

    Each pair is pulled together by the sine of its phase error, so locking means that the pulls cancel at every
    oscillator. Quasi-Newton steps on the graph's Laplacian reach that state without integrating the transient.
    """
    return _settle(count, tuple(couplings)).copy()


@lru_cache(64)  # single words have only a few shapes
def _settle(count: int, couplings: tuple[Coupling, ...]) -> Float[np.ndarray, " count"]:
    if not couplings:
        return np.zeros(count)
    first, second, lags = (np.array(column) for column in zip(*couplings))
    lags = np.radians(lags)
    rows, columns = np.r_[first, second, first, second, 0], np.r_[first, second, second, first, 0]
    # The last entry pins oscillator 0, since only differences matter.
    entries = np.r_[np.ones(2 * len(lags)), -np.ones(2 * len(lags)), 1]
    solve = factorized(sparse.csc_array((entries, (rows, columns)), shape=(count, count)))
    phases, pull = np.zeros(count), lags  # the first step is linear, so that lags add up beyond a cycle
    for _ in range(100):
        step = solve(np.bincount(second, pull, count) - np.bincount(first, pull, count))
        phases += step
        if np.abs(step).max() < 1e-5:
            break
        pull = np.sin(lags - (phases[second] - phases[first]))
    return np.degrees(phases - phases.min())

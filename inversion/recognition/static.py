"""Loud static, as a damaged file or a broken link leaves, in which no speech can be heard."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from inversion.audio.activity import loudness
from inversion.audio.level import DECIBEL
from inversion.audio.running import running_sum, true_runs
from inversion.core.clock import HOP
from inversion.features.spectral import mel_filters

_BAND_GROUPS = 8
_FLAT = 3.5  # dB, the most that the groups of bands deviate; a fricative has more
_LOUD = -6.0  # dB relative to the speech level, which static itself raises
_OVER_BACKGROUND = 20.0  # dB; speech in steady noise can still be heard
_SHORTEST, _BRIDGED = 8, 10  # frames
_MARGIN = 2


def find_static(log_bands: Float[np.ndarray, "frames bands"]) -> list[slice]:
    """The stretches of white noise that is as loud as anything in the recording."""
    decibels = loudness(log_bands)
    sounding = decibels[decibels > decibels.min() + 0.01]  # not digital silence
    background = np.percentile(sounding, 5) if len(sounding) else np.inf
    loud = np.flatnonzero(decibels > max(_LOUD, background + _OVER_BACKGROUND))
    densities = np.exp(log_bands[loud]) / mel_filters().sum(axis=0)
    groups = densities.reshape(len(loud), _BAND_GROUPS, log_bands.shape[1] // _BAND_GROUPS).mean(axis=2)
    is_static = np.zeros(len(log_bands), bool)
    is_static[loud] = np.log(groups).std(axis=1) / DECIBEL < _FLAT
    is_dense = running_sum(is_static, 2, 2) > 3.5
    runs = [run for run in true_runs(is_dense, _BRIDGED) if np.count_nonzero(is_dense[run]) >= _SHORTEST]
    return [slice(max(run.start - _MARGIN, 0), min(run.stop + _MARGIN, len(log_bands))) for run in runs]


def muted(blocks: Iterable[np.ndarray], stretches: Sequence[slice]) -> Iterator[np.ndarray]:
    """The audio with zeros in these frames."""
    edges, first = np.ravel([(stretch.start * HOP, stretch.stop * HOP) for stretch in stretches]), 0
    for block in blocks:
        edges_passed = np.searchsorted(edges, first + np.arange(len(block)), side="right")
        yield np.where(edges_passed % 2, np.float32(0), block)
        first += len(block)

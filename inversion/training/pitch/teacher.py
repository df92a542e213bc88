"""A slow pitch tracker for clean speech: normalised cross-correlation, and the best path through it."""

import jax
import jax.numpy as jnp
import numpy as np
import soxr
from jaxtyping import Array, Float, Int
from scipy import ndimage, signal

from inversion.core.clock import FRAME_RATE
from inversion.features.periodicity import LOW_RATE

_RATE = 2 * LOW_RATE
_HOP = _RATE // FRAME_RATE
_LAGS = np.unique(np.round(np.geomspace(_RATE / 650, _RATE / 50, 110)).astype(int))
_BANDS_HZ = ((60, 400), (250, 1500))  # a voice is periodic in both; hum and ringing are in one
_SHORTEST_WINDOW = 0.006  # seconds; at least a period is compared
_UNVOICED = 0.38  # the correlation that an unvoiced frame is worth, at the level of the loud frames
_LEVEL_COST = 0.009  # what it gains for each decibel below that level
_QUIET_DB, _QUIET_COST = -30, 0.03  # and what it gains besides, below this one
_OCTAVE_COST, _JUMP_COST, _SWITCH_COST = 0.03, 1.2, 0.3
_PIECE = 512  # frames are padded to a multiple of this, so that few shapes are compiled


def label_pitch(low: Float[np.ndarray, " samples"]) -> Float[np.ndarray, " frames"]:
    """Hertz at each frame of clean speech at `LOW_RATE`, and 0 where it is unvoiced."""
    audio = soxr.resample(low, LOW_RATE, _RATE)
    bands = [signal.butter(2, edges, "bandpass", fs=_RATE, output="sos") for edges in _BANDS_HZ]
    correlations, powers = zip(*(_correlations(signal.sosfiltfilt(band, audio)) for band in bands))
    correlation, power = np.mean(correlations, axis=0), np.sum(powers, axis=0)
    decibels = 10 * np.log10(power / np.percentile(power, 97))
    quietness = np.maximum(_QUIET_DB - decibels, 0)
    unvoiced = _UNVOICED - _LEVEL_COST * decibels + _QUIET_COST * quietness
    is_peak = correlation >= ndimage.maximum_filter1d(correlation, 3, axis=1)
    is_peak[:, [0, -1]] = False
    before, after = np.roll(correlation, 1, axis=1), np.roll(correlation, -1, axis=1)
    offset = np.where(is_peak, (after - before) / (2 * (2 * correlation - before - after) + 1e-9), 0)
    heights = correlation + offset * (after - before) / 4
    voiced = np.where(is_peak, heights - _OCTAVE_COST * np.log2(_LAGS / 40), -1)
    scores = np.pad(np.column_stack([voiced, unvoiced]), ((0, -len(power) % _PIECE), (0, 0)))
    path = np.asarray(_best_path(scores, _transition_costs()))[: len(power)]
    state = np.minimum(path, len(_LAGS) - 1)
    lags = np.interp(state + offset[np.arange(len(path)), state], np.arange(len(_LAGS)), _LAGS)
    return np.where(path < len(_LAGS), _RATE / lags, 0)


def _correlations(
    audio: Float[np.ndarray, " samples"],
) -> tuple[Float[np.ndarray, "frames lags"], Float[np.ndarray, " frames"]]:
    """Each lag compares two stretches that lie evenly about the frame's centre. Also the power there."""
    margin = 2 * _LAGS[-1]
    centres = margin + np.arange(len(audio) // _HOP + 1) * _HOP
    audio = np.pad(audio, margin)
    energy = np.cumsum(audio**2)
    columns = []
    for lag in _LAGS:
        window = max(lag, int(_SHORTEST_WINDOW * _RATE))
        starts = centres - (window + lag) // 2
        products = np.cumsum(audio[:-lag] * audio[lag:])
        early, late = (energy[starts + shift + window] - energy[starts + shift] for shift in (0, lag))
        columns.append((products[starts + window] - products[starts]) / (np.sqrt(early * late) + 1e-12))
    return np.stack(columns, axis=1), energy[centres + _HOP] - energy[centres - _HOP] + 1e-12


def _transition_costs() -> Float[np.ndarray, "states states"]:
    octaves = np.log2(_LAGS)
    costs = np.pad(_JUMP_COST * np.abs(octaves[:, None] - octaves), (0, 1), constant_values=_SWITCH_COST)
    costs[-1, -1] = 0
    return costs


@jax.jit
def _best_path(scores: Float[Array, "frames states"], costs: Float[Array, "states states"]) -> Int[Array, " frames"]:
    def forward(best: Array, score: Array) -> tuple[Array, Array]:
        best = (best[:, None] - costs).max(axis=0) + score
        return best - best.max(), best

    def backward(following: Array, best: Array) -> tuple[Array, Array]:
        state = jnp.argmax(best - costs[following])
        return state, state

    _, totals = jax.lax.scan(forward, jnp.zeros(len(costs)), scores)
    return jax.lax.scan(backward, jnp.array(len(costs) - 1), totals, reverse=True)[1]

"""The level of speech, against which all features are measured."""

from collections.abc import Sequence

import numpy as np

FLOOR = 1e-7  # of a band's power, relative to the speech level
_SILENT_LEVEL = 1e-12
_GATE = 0.1  # frames below this share of the peak amplitude are background
_CLICK_FRAMES = 4


def speech_level(bands: np.ndarray) -> float:
    """The power of a typical loud frame. Neither a click nor any length of silence changes it."""
    amplitude = _amplitude(bands)
    sustained = np.minimum.reduce([np.roll(amplitude, shift) for shift in range(_CLICK_FRAMES + 1)]).max()
    loud = amplitude[(amplitude > _GATE * sustained) & (amplitude <= 3 * sustained)]
    return float(_level(np.sum(loud**2), loud.sum()))


def running_level(bands: np.ndarray, state: Sequence[float] = (0, 0, 0)) -> tuple[np.ndarray, Sequence[float]]:
    """The like for the frames so far, and the state from which a later call carries on."""
    amplitude = _amplitude(bands)
    peak = np.maximum(np.maximum.accumulate(amplitude), state[2])
    loud = amplitude * (amplitude > _GATE * peak)
    squares, total = state[0] + np.cumsum(loud**2), state[1] + np.cumsum(loud)
    return _level(squares, total), (squares[-1], total[-1], peak[-1])


def _amplitude(bands: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("tb->t", bands), dtype=float)


def _level(squares: np.ndarray, total: np.ndarray) -> np.ndarray:
    return np.maximum((squares / (total + 1e-30)) ** 2, _SILENT_LEVEL)


def log_relative(power: np.ndarray, level: np.ndarray | float) -> np.ndarray:
    return np.log(power * np.asarray(1 / level, np.float32)[..., None] + np.float32(FLOOR))


BANDS = 40

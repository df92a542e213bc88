"""The level of speech, against which all features are measured."""

import numpy as np
from jaxtyping import Bool, Float

from inversion.audio.running import running_max, running_min, running_sum

BANDS = 40
FLOOR = 1e-7  # of a band's power, relative to the speech level
DECIBEL = float(np.log(10) / 10)  # as the natural logarithm of a ratio of powers
_SILENT_LEVEL = 1e-12
_GATE = 0.1  # frames below this share of the peak amplitude are background
_CLICK_FRAMES = 4
_REACH = 190  # frames on each side of a local level, so that a sound 2 s away is outside it
_CAUSAL_REACH = 250  # frames behind it; with a network's own memory, a stream recovers in 3 s
_SIDE_OVERLAP = 15  # frames
_LEAST_SPEECH = (80, 120)  # frames; a window with less may hold no more than a weak last syllable
# Each pair is a ramp, from where the wider measure is fully trusted to where it is not at all.
_STEADY_DECIBELS = (4, 6)
_CAUSAL_STEADY_DECIBELS = (2.5, 4)
_SAME_SPEAKER_DECIBELS = (6, 10)
_SHORT_FRAMES = (1600, 2000)
CAUSAL_SHORT_FRAMES = (500, 700)


def passage_level(
    power: Float[np.ndarray, " frames"], active: Bool[np.ndarray, " frames"]
) -> Float[np.ndarray, " frames"]:
    """The power of a typical loud frame: one figure for a short, steady passage, and otherwise a local one."""
    amplitude = np.sqrt(power, dtype=float)
    sustained = running_min(amplitude, _CLICK_FRAMES // 2, _CLICK_FRAMES // 2).max()
    loud = amplitude[(amplitude > _GATE * sustained) & (amplitude <= 3 * sustained)]
    whole = _typical_power(np.sum(loud**2), loud.sum())
    if len(power) <= _REACH:
        return np.full(len(power), whole)
    # A click is no louder than what surrounds it.
    amplitude = np.minimum(amplitude, 3 * running_max(running_min(amplitude, 2, 2), 10, 10))
    around = _local_level(amplitude, _REACH, _REACH)
    local = around
    for past, future in (_REACH, _SIDE_OVERLAP), (_SIDE_OVERLAP, _REACH):
        # Beside a louder speaker or a bang, the side that faces away from it gives the level.
        side = _local_level(amplitude, past, future)
        is_quieter = 1 - _trust(_decibels_above(around, side), _SAME_SPEAKER_DECIBELS)
        has_speech = 1 - _trust(running_sum(active, past, future), _LEAST_SPEECH)
        local = np.minimum(local, _blend(side, around, is_quieter * has_speech))
    steady = _trust(np.abs(_decibels_above(whole, local)), _STEADY_DECIBELS)
    little_speech = _trust(running_sum(active, _REACH, _REACH), _LEAST_SPEECH)
    return _blend(whole, local, np.maximum(steady, little_speech) * _trust(len(power), _SHORT_FRAMES))


def causal_level(power: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    """The like from each frame's past: all of it while that is short and steady, and otherwise the last of it."""
    amplitude = np.sqrt(power, dtype=float)
    loud = amplitude * (amplitude > _GATE * np.maximum.accumulate(amplitude))
    whole = _typical_power(np.cumsum(loud**2), np.cumsum(loud))
    if len(power) <= _CAUSAL_REACH:
        return whole
    age, local = np.arange(len(power)), _local_level(amplitude, _CAUSAL_REACH, 0)
    change = np.abs(_decibels_above(whole, local)) * (age >= _CAUSAL_REACH)
    steady = _trust(np.maximum.accumulate(change), _CAUSAL_STEADY_DECIBELS)
    return _blend(whole, local, steady * _trust(age, CAUSAL_SHORT_FRAMES))


def recent_level(power: Float[np.ndarray, " frames"], past: int) -> Float[np.ndarray, " frames"]:
    """The level of each frame and the `past` before it, whether they are speech or not."""
    return _local_level(np.sqrt(power, dtype=float), past, 0)


def log_relative(
    power: Float[np.ndarray, "frames bands"], level: Float[np.ndarray, " frames"] | float
) -> Float[np.ndarray, "frames bands"]:
    """Natural logarithms of power as a share of the level, which never fall below that of `FLOOR`."""
    relative = power * np.asarray(1 / level, np.float32)[..., None]
    relative += np.float32(FLOOR)
    return np.log(relative, out=relative)


def _local_level(amplitude: Float[np.ndarray, " frames"], past: int, future: int) -> Float[np.ndarray, " frames"]:
    return _typical_power(running_sum(amplitude**2, past, future), running_sum(amplitude, past, future))


def _typical_power(squares: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The square of the mean amplitude, in which each frame counts as much as its own amplitude."""
    return np.maximum((squares / np.maximum(total, _SILENT_LEVEL**0.5)) ** 2, _SILENT_LEVEL)


def _decibels_above(level: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.log(level / other) / DECIBEL


def _trust(values: np.ndarray | int, ramp: tuple[float, float]) -> np.ndarray:
    return np.asarray(np.interp(values, ramp, (1, 0)))


def _blend(level: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
    """`share` of the way from `other` to `level`, in decibels."""
    return other * np.exp(share * np.log(level / other))

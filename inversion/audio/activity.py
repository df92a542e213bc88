"""Where there is speech, and how clear it is, from log mel bands relative to the speech level."""

import numpy as np

from inversion.audio.level import BANDS, FLOOR
from inversion.core.clock import FRAME_RATE

NOISE_MEMORY = 100  # frames over which the quietest one stands for the noise
_CUE_DECIBELS = 20  # one unit of a cue
_DECIBEL = np.log(10) / 10
_PADDING_POWER = 0.5 * BANDS * FLOOR  # at most, relative to the speech level
_DIGITAL_SILENCE = np.log(_PADDING_POWER + BANDS * FLOOR) / _DECIBEL
_PAUSE = 15  # frames; a shorter quiet stretch is a stop consonant
_BACKGROUND_RISE = 0.05  # dB a frame, at most
_EDGE = 3  # frames of weak speech on each side of what is loud enough to be sure of


def loudness(log_bands: np.ndarray) -> np.ndarray:
    """Decibels relative to the speech level."""
    return np.log(np.einsum("tb->t", np.exp(log_bands))) / _DECIBEL


def sounding_span(bands: np.ndarray, level: float) -> slice:
    """The frames that are left without a second or more of silence at either end."""
    power = np.einsum("tb->t", bands) / level
    if np.count_nonzero(power > _PADDING_POWER) < _PAUSE:
        return slice(0, None)
    return slice(_padding(power), len(power) - _padding(power[::-1]))


def _padding(power: np.ndarray) -> int:
    """Leading frames to drop. Each silence ends where its own level does, so padding takes no background with it."""
    cut = 0
    while (loudest := power[cut : cut + FRAME_RATE].max()) <= _PADDING_POWER:
        cut += int(np.argmax(power[cut:] > min(2 * loudest, _PADDING_POWER)))
    return cut + 1 if cut else 0  # the first louder frame only touches the sound with its window's edge


def speech_frames(log_bands: np.ndarray) -> np.ndarray:
    """True where a frame stands out from the background, and in the closures between such frames."""
    decibels = loudness(log_bands)
    sounding = decibels[decibels > _DIGITAL_SILENCE]
    if not len(sounding):
        return np.zeros(len(decibels), bool)
    background, peak = np.percentile(sounding, [5, 99.5])
    # A tightly cut word has no background, so the threshold has a ceiling; steady noise has no peak above it.
    loud = (decibels > np.clip(background + 8, -35, -3)) & (peak > background + 5)
    padded = np.pad(loud, 2 * _PAUSE)
    grown = _trailing(padded, _PAUSE + 2 * _EDGE, np.maximum)
    return _trailing(grown, _PAUSE, np.minimum)[3 * _PAUSE + _EDGE - 1 :][: len(loud)]


def clarity_cues(log_bands: np.ndarray) -> np.ndarray:
    """(frames, 3) from the present and past only: loudness, the typical band's level, and its recent floor."""
    typical = np.einsum("tb->t", log_bands) / (BANDS * _DECIBEL)
    return (
        np.stack([loudness(log_bands), typical, _trailing(typical, NOISE_MEMORY, np.minimum)], axis=1) / _CUE_DECIBELS
    )


class SpeechTracker:
    """`speech_frames` for a stream, which cannot wait to see whether a gap is a closure."""

    def __init__(self) -> None:
        self._background, self._since_loud = np.inf, _PAUSE

    def hears_speech(self, log_bands: np.ndarray, level: float) -> bool:
        """For the next frame, (1, bands), which is relative to the running speech `level`."""
        decibels = loudness(log_bands)[0]
        absolute = decibels + np.log(level) / _DECIBEL
        self._background = min(self._background + _BACKGROUND_RISE, absolute)
        self._since_loud = 0 if decibels > -35 and absolute > self._background + 8 else self._since_loud + 1
        return self._since_loud < _PAUSE


def _trailing(values: np.ndarray, width: int, extreme: np.ufunc) -> np.ndarray:
    """The extreme of each value and the `width` - 1 before it, by doubling."""
    result, covered = values.copy(), 1
    while covered < width:
        step = min(covered, width - covered)
        result[step:] = extreme(result[step:], result[:-step])
        covered += step
    return result

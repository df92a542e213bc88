"""Telling speech from other sound, by the reconstruction error of a linear autoassociative net."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inversion.audio.level import BANDS
from inversion.features.front_ends import Features

_BOTTLENECK = 24
_OFFSETS = np.array([-2, 0, 2])
_FLOOR = -11.5  # 50 dB down: a missing band or a very quiet room is nothing new
_MOST_FRAMES = 2000
_MARGIN = 5  # times the error of the worst validation utterances; a high voice alone can reach 4


@dataclass(frozen=True)
class Autoassociator:
    """Its best weights are known in closed form: the principal components of the speech that it is fitted on."""

    mean: np.ndarray
    basis: np.ndarray
    limit: np.ndarray

    @classmethod
    def fit(cls, utterances: Sequence[Features]) -> "Autoassociator":
        """From the speech frames of each utterance."""
        patches = [_patches(features.log_bands, features.speech) for features in utterances]
        pooled = np.concatenate(patches)
        mean = pooled.mean(axis=0)
        basis = np.linalg.eigh((pooled - mean).T @ (pooled - mean))[1][:, -_BOTTLENECK:]
        unlimited = cls(mean, basis, np.zeros(1))
        return cls(mean, basis, _MARGIN * np.percentile([unlimited._error(part) for part in patches], [95]))

    def is_novel(self, log_bands: np.ndarray, speech: np.ndarray) -> bool:
        """Whether the frames that pass for speech are unlike those that it was fitted on."""
        patches = _patches(log_bands, speech)
        return self._error(patches) > self.limit[0] or _is_tone_or_hiss(patches[:, BANDS : 2 * BANDS])

    def _error(self, patches: np.ndarray) -> float:
        centred = patches - self.mean
        return float(np.median(np.square(centred - centred @ self.basis @ self.basis.T).mean(axis=1)))


def _is_tone_or_hiss(log_bands: np.ndarray) -> bool:
    """Both are simple enough to be reconstructed well. Speech fills many bands, and is mostly voiced."""
    power = np.exp(log_bands)
    filled = np.median((log_bands > _FLOOR).sum(axis=1))
    return bool(filled < BANDS / 4 or np.quantile(power[:, : BANDS // 2].sum(axis=1) / power.sum(axis=1), 0.8) < 0.5)


def _patches(log_bands: np.ndarray, speech: np.ndarray) -> np.ndarray:
    frames = np.flatnonzero(speech | ~speech.any())
    frames = frames[:: len(frames) // _MOST_FRAMES + 1]
    patches = log_bands[np.clip(frames[:, None] + _OFFSETS, 0, len(log_bands) - 1)]
    return np.maximum(patches, _FLOOR).reshape(len(frames), -1)

"""Audio to the rows that a network reads. A new kind of feature is a `FrontEnd` and a line in `FRONT_ENDS`."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from flax import nnx

from inversion.audio.activity import loudness, sounding_span
from inversion.audio.level import log_relative, running_level, speech_level
from inversion.core.clock import FRAME_RATE, HOP
from inversion.core.errors import InversionError
from inversion.core.settings import Settings
from inversion.features import spectral
from inversion.features.adapters import LayerMix, LearnedCepstra


class Features(NamedTuple):
    values: np.ndarray  # (rows, width); row i is centred on frame first + i * FrontEnd.hop
    log_bands: np.ndarray  # (frames, bands), relative to the speech level
    first: int = 0  # padding of digital silence gets no rows: beside it, a recording's own background seems a sound
    clipped: bool = False


class FrontEnd:
    """Log mel bands; the other front ends build on them."""

    defaults: ClassVar[dict[str, Any]] = {}
    hop = 1  # frames per row

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def adapter(self) -> nnx.Module | None:
        """A trainable first stage, applied to each row."""
        return None

    def __call__(self, blocks: Iterable[np.ndarray], reusable: bool = False) -> Features:
        """`reusable` says that the same audio is likely to come again, so slow features are worth keeping."""
        bands = spectral.analyse(blocks)
        log_bands = log_relative(bands, level := self._level(bands))
        span = slice(0, None) if self.settings.normalise == "causal" else sounding_span(bands, float(level))
        return Features(self.from_bands(log_bands[span]), log_bands, span.start)

    def from_bands(self, log_bands: np.ndarray) -> np.ndarray:
        if self.settings.normalise != "mean":
            return log_bands
        # Weighted to the speech, so that the amount of silence does not matter.
        weights = np.clip(loudness(log_bands) / 10 + 2.5, 1e-9, 1)
        return log_bands - (np.einsum("t,tb->b", weights, log_bands) / weights.sum()).astype(np.float32)

    def _level(self, bands: np.ndarray) -> np.ndarray | float:
        return running_level(bands)[0] if self.settings.normalise == "causal" else speech_level(bands)


class Cepstra(FrontEnd):
    def from_bands(self, log_bands: np.ndarray) -> np.ndarray:
        return super().from_bands(log_bands) @ spectral.cosine_transform(self.settings.coefficients)


class Learned(FrontEnd):
    """Power spectra, for a filterbank and transform that are trained with the network."""

    def adapter(self) -> nnx.Module:
        return LearnedCepstra(self.settings.coefficients)

    def __call__(self, blocks: Iterable[np.ndarray], reusable: bool = False) -> Features:
        power = spectral.analyse(blocks, spectral.frame_power)
        bands = power @ spectral.mel_filters()
        level = self._level(bands)
        return Features(power / np.asarray(level, np.float32)[..., None], log_relative(bands, level))


class Pretrained(FrontEnd):
    """Hidden layers of a wav2vec 2.0 encoder, at its own 50 rows a second."""

    defaults: ClassVar[dict[str, Any]] = {
        "window": 1,
        "spacing": 1,
        "stride": 1,
        "augment": 0,
        "dropout": 0.2,
        "mixup": 0.25,
    }
    hop = 2

    def adapter(self) -> nnx.Module:
        return LayerMix(len(self.settings.layers))

    def __call__(self, blocks: Iterable[np.ndarray], reusable: bool = False) -> Features:
        from inversion.features.encoders.cache import encode

        audio = np.concatenate(list(blocks))
        spectra = super().__call__([audio])
        times = np.arange(0, len(spectra.values), self.hop) / FRAME_RATE
        sounding = audio[spectra.first * HOP :][: len(spectra.values) * HOP]
        return spectra._replace(values=encode(self.settings.encoder, self.settings.layers, sounding, times, reusable))


FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "mfcc": Cepstra,
    "logmel": FrontEnd,
    "learned": Learned,
    "wav2vec2": Pretrained,
}


def front_end_class(name: str) -> type[FrontEnd]:
    if name not in FRONT_ENDS:
        raise InversionError(f"unknown features {name!r}; choose from {', '.join(FRONT_ENDS)}")
    return FRONT_ENDS[name]

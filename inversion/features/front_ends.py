"""Audio to the rows that a network reads. A new kind of feature is a `FrontEnd` and a line in `FRONT_ENDS`."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from flax import nnx
from jaxtyping import Bool, Float

from inversion.audio.activity import loudness
from inversion.audio.level import log_relative
from inversion.audio.passages import Listening, listen
from inversion.core.clock import FRAME_RATE, HOP
from inversion.core.errors import InversionError
from inversion.core.settings import FeatureSettings
from inversion.features import spectral
from inversion.features.adapters import LayerMix, LearnedCepstra


class Passage(NamedTuple):
    """A stretch of a recording that the network reads on its own."""

    rows: Float[np.ndarray, "rows width"]  # row i is centred on frame first + i * FrontEnd.hop
    first: int = 0


class Features(NamedTuple):
    """What a front end makes of one recording."""

    passages: list[Passage]  # at least one, in order; a frame outside them all takes the nearest one's estimate
    log_bands: Float[np.ndarray, "frames bands"]  # relative to the speech level
    speech: Bool[np.ndarray, " frames"]


class FrontEnd:
    """Log mel bands; the other front ends build on them."""

    defaults: ClassVar[dict[str, Any]] = {}  # settings that suit these features, whatever the network
    streams: ClassVar[bool] = True  # whether `from_bands` alone makes the rows, as a stream needs
    hop = 1  # frames per row

    def __init__(self, settings: FeatureSettings) -> None:
        self.settings = settings

    def adapter(self) -> nnx.Module | None:
        """A trainable first stage, applied to each row."""
        return None

    def __call__(self, blocks: Iterable[np.ndarray], reusable: bool = False) -> Features:
        """`reusable` says that the same audio is likely to come again, so slow features are worth keeping."""
        bands = spectral.analyse(blocks)
        heard = self._listen(bands)
        log_bands = log_relative(bands, heard.level)
        passages = [Passage(self.from_bands(log_bands[span]), span.start) for span in heard.spans]
        return Features(passages, log_bands, heard.speech)

    def from_bands(self, log_bands: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, "frames width"]:
        """A passage's rows."""
        if self.settings.normalise != "mean":
            return log_bands
        # Weighted to the speech, so that the amount of silence does not matter.
        weights = np.clip(loudness(log_bands) / 10 + 2.5, 1e-9, 1)
        return log_bands - np.average(log_bands, axis=0, weights=weights).astype(np.float32)

    def _listen(self, bands: Float[np.ndarray, "frames bands"]) -> Listening:
        return listen(bands, causal=self.settings.normalise == "causal")


class Cepstra(FrontEnd):
    """Mel-frequency cepstral coefficients."""

    def from_bands(self, log_bands: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, "frames width"]:
        return spectral.cepstra(super().from_bands(log_bands), self.settings.coefficients)


class Learned(FrontEnd):
    """Power spectra, for a filterbank and transform that are trained with the network."""

    streams = False

    def adapter(self) -> nnx.Module:
        return LearnedCepstra(self.settings.coefficients)

    def __call__(self, blocks: Iterable[np.ndarray], reusable: bool = False) -> Features:
        power = spectral.analyse(blocks, spectral.frame_power)
        bands = power @ spectral.mel_filters()
        heard = self._listen(bands)
        power /= heard.level[:, None].astype(np.float32)
        passages = [Passage(power[span], span.start) for span in heard.spans]
        return Features(passages, log_relative(bands, heard.level), heard.speech)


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
    streams = False
    hop = 2

    def adapter(self) -> nnx.Module:
        return LayerMix(len(self.settings.layers))

    def __call__(self, blocks: Iterable[np.ndarray], reusable: bool = False) -> Features:
        from inversion.features.encoders.cache import encode

        audio = np.concatenate(list(blocks))
        spectra = super().__call__([audio])

        def encoded(passage: Passage) -> Passage:
            frames = len(passage.rows)
            times = np.arange(0, frames, self.hop) / FRAME_RATE
            samples = _without_padding(audio, passage.first * HOP, (passage.first + frames) * HOP)
            return Passage(encode(self.settings.encoder, self.settings.layers, samples, times, reusable), passage.first)

        return spectra._replace(passages=[encoded(passage) for passage in spectra.passages])


def _without_padding(audio: Float[np.ndarray, " samples"], first: int, end: int) -> Float[np.ndarray, " kept"]:
    """A passage's samples. Where it meets zeros, it ends exactly there: an encoder's grid must not depend on them."""
    reach = 2 * HOP
    if end - first < 2 * reach:
        return audio[first:end]
    if first >= reach and not audio[first - reach : first - HOP].any():
        first += int(np.argmax(audio[first - HOP : first + reach] != 0)) - HOP
    if end + reach <= len(audio) and not audio[end + HOP : end + reach].any():
        end -= int(np.argmax(audio[end - reach : end + HOP][::-1] != 0)) - HOP
    return audio[first:end]


FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "mfcc": Cepstra,
    "logmel": FrontEnd,
    "learned": Learned,
    "wav2vec2": Pretrained,
}


def make_front_end(settings: FeatureSettings) -> FrontEnd:
    """The front end that the settings name."""
    if settings.features not in FRONT_ENDS:
        raise InversionError(f"unknown features {settings.features!r}; choose from {', '.join(FRONT_ENDS)}")
    return FRONT_ENDS[settings.features](settings)

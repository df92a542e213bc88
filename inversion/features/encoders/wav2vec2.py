"""Hidden states of a pretrained wav2vec 2.0 model, without PyTorch."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx

from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.features.encoders.checkpoint import EncoderCheckpoint
from inversion.features.encoders.layers import FeatureExtractor, GroupNorm, PositionEmbedding, TransformerLayer

_PIECE = 1024  # the most frames that are encoded as one utterance
_CONTEXT = 96  # frames computed, then dropped, on each side of a cut in long audio


class _CallSizes(NamedTuple):
    """Frames in one compiled call. They change the speed, and not the features."""

    run: int  # of the convolutions
    buckets: tuple[int, ...]  # of the transformer; each is compiled when it is first needed


# A CPU pays for padding, and for activations that leave its cache. A GPU pays for each call and each compilation.
_CPU_SIZES = _CallSizes(32, (32, 64, 96, 128, 160, 192, 224, 256, 320, 384, 512, 640, 768, _PIECE))
_ACCELERATOR_SIZES = _CallSizes(256, (256, 512, _PIECE))


def prefers_bfloat16() -> bool:
    """On processors that multiply in bfloat16, unless JAX has been told which precision to use."""
    return jax.default_matmul_precision.value is None and jax.default_backend() == "cpu" and _has_bfloat16()


@cache
def _has_bfloat16() -> bool:
    description = Path("/proc/cpuinfo")
    return description.exists() and "avx512_bf16" in description.read_text()


class Encoder(nnx.Module):
    """Turns 16 kHz audio into the chosen layers' features. One encoder may serve several threads at once.

    Frame i covers `window` samples from sample `i * hop`. In the published models these are 400 and 320, so there
    are 50 frames a second and frame i is centred on 0.0125 + 0.02 i seconds; `frame_times` gives these times.

    `fingerprint` identifies the weights in use. `cache_key` also changes with the precision and the choice of layers.

    >>> encoder = Encoder.load("facebook/wav2vec2-base-960h", layers=[2, 3, 4])
    >>> encoder.encode(np.zeros(16_000)).shape
    (49, 3, 768)
    """

    def __init__(self, checkpoint: EncoderCheckpoint, layers: Sequence[int]) -> None:
        config = checkpoint.config
        if not len(layers) or any(layer not in range(config.num_hidden_layers + 1) for layer in layers):
            raise InversionError(f"choose one or more layers from 0 to {config.num_hidden_layers}, not {list(layers)}")
        self.layers = tuple(int(layer) for layer in layers)
        self.width = config.hidden_size
        self.hop = math.prod(config.conv_stride)
        self.window = 1 + sum(
            (taps - 1) * math.prod(config.conv_stride[:i]) for i, taps in enumerate(config.conv_kernel)
        )
        self._sizes = _CPU_SIZES if jax.default_backend() == "cpu" else _ACCELERATOR_SIZES
        self.standardises = config.do_normalize
        self.group_norm = GroupNorm(checkpoint) if config.feat_extract_norm == "group" else None
        self.extract = FeatureExtractor(checkpoint)
        self.embed = PositionEmbedding(checkpoint)
        self.transformer = nnx.List(TransformerLayer(checkpoint, index) for index in range(max(self.layers)))
        self.fingerprint = checkpoint.checked_fingerprint(max(self.layers))
        choices = (self.fingerprint, self.layers, checkpoint.bfloat16, _PIECE, _CONTEXT)
        self.cache_key = hashlib.sha256(repr(choices).encode()).hexdigest()[:32]

    @classmethod
    def load(cls, checkpoint: PathLike, layers: Sequence[int], bfloat16: bool = False) -> "Encoder":
        """From a folder, or else a Hugging Face model, which is downloaded the first time.

        Layer n is `hidden_states[n]` in `transformers`: 0 is the transformer's input. Higher layers are not read.
        The norm that follows the last layer of a stable-layer-norm model is not applied.
        `bfloat16` rounds the factors of the large products, which is faster where `prefers_bfloat16()`.
        """
        return cls(EncoderCheckpoint(checkpoint, bfloat16), layers)

    def frame_count(self, samples: int) -> int:
        """Audio shorter than one window is padded to give one frame."""
        return max(samples - self.window, 0) // self.hop + 1

    def frame_times(self, frames: int) -> np.ndarray:
        """The centres of the first `frames` frames, in seconds."""
        return (np.arange(frames) * self.hop + self.window / 2) / SAMPLE_RATE

    def encode(self, audio: np.ndarray) -> np.ndarray:
        """Float32 features of shape (frames, layers, width) for mono audio at `SAMPLE_RATE`.

        Up to 1,024 frames (20 s), this is what `transformers` gives, its waveform normalisation included. Longer
        audio is cut into overlapping pieces of that size, each normalised and encoded as an utterance of its own.
        """
        features = np.empty((self.frame_count(np.size(audio)), len(self.layers), self.width), np.float32)
        done = 0
        for piece in self.encode_pieces(audio):
            features[done : done + len(piece)] = piece
            done += len(piece)
        return features

    def encode_pieces(self, audio: np.ndarray) -> Iterator[np.ndarray]:
        """`encode` in consecutive pieces. An hour's features take 0.55 GB a layer, so reduce them as they come."""
        audio = np.asarray(audio)
        if audio.ndim != 1 or not audio.size or audio.dtype.kind != "f":
            raise InversionError(f"expected mono audio as floats, not {audio.dtype} of shape {audio.shape}")
        frames, done = self.frame_count(len(audio)), 0
        while done < frames:
            first = max(min(done - _CONTEXT, frames - _PIECE), 0)
            is_last = first + _PIECE >= frames
            samples = audio[first * self.hop :][: None if is_last else self._span(_PIECE)]
            end = frames if is_last else first + _PIECE - _CONTEXT
            yield self._encode_whole(samples)[done - first : end - first]
            done = end

    def _span(self, frames: int) -> int:
        return (frames - 1) * self.hop + self.window

    def _encode_whole(self, audio: np.ndarray) -> np.ndarray:
        if not np.isfinite(audio).all():
            raise InversionError("the audio contains NaN or infinite samples")
        if self.standardises:
            audio = (audio - audio.mean(dtype=float)) / np.sqrt(audio.var(dtype=float) + 1e-7)
        audio = np.pad(audio.astype(np.float32), (0, max(self.window - len(audio), 0)))
        frames = self.frame_count(len(audio))
        bucket = next(size for size in self._sizes.buckets if size >= frames)
        states = [self.embed(np.pad(self._extract_frames(audio, frames), ((0, bucket - frames), (0, 0))))]
        for layer in self.transformer:
            states.append(layer(states[-1], frames))
        return np.stack([np.asarray(states[layer])[:frames] for layer in self.layers], axis=1)

    def _extract_frames(self, audio: np.ndarray, frames: int) -> np.ndarray:
        scale_and_shift = self.group_norm.scale_and_shift(audio) if self.group_norm else None
        audio = np.pad(audio, (0, self._sizes.run * self.hop))
        runs = [audio[first * self.hop :][: self._span(self._sizes.run)] for first in range(0, frames, self._sizes.run)]
        return np.concatenate([self.extract(run, scale_and_shift) for run in runs])[:frames]

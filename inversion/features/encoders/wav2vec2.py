"""Hidden states of a pretrained wav2vec 2.0 model, without PyTorch."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float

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
    return description.exists() and "avx512_bf16" in description.read_text(encoding="utf-8")


class Encoder(nnx.Module):
    """Turns 16 kHz audio into the chosen layers' features. One encoder may serve several threads at once.

    Frame i covers `window` samples from sample `i * hop`. In the published models these are 400 and 320, so there
    are 50 frames a second and frame i is centred on 0.0125 + 0.02 i seconds.

    `fingerprint` identifies the weights in use. `cache_key` also changes with the precision and the choice of layers.

    >>> encoder = Encoder.load("facebook/wav2vec2-base-960h", layers=[2, 3, 4])
    >>> np.concatenate(list(encoder.encode_pieces(np.zeros(16_000)))).shape
    (49, 3, 768)
    """

    def __init__(self, checkpoint: EncoderCheckpoint, layers: Sequence[int]) -> None:
        config = checkpoint.config
        if not len(layers) or any(layer not in range(config.num_hidden_layers + 1) for layer in layers):
            raise InversionError(f"choose one or more layers from 0 to {config.num_hidden_layers}, not {list(layers)}")
        self.layers = tuple(int(layer) for layer in layers)
        self.hop = self.window = 1
        for taps, stride in zip(config.conv_kernel, config.conv_stride):
            self.window += (taps - 1) * self.hop
            self.hop *= stride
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

    def encode_pieces(self, audio: Float[np.ndarray, " samples"]) -> Iterator[Float[np.ndarray, "frames layers width"]]:
        """Float32 features of mono audio at 16 kHz, in consecutive pieces, to be reduced as they come.

        Up to 1,024 frames (20 s), this is what `transformers` gives, its waveform normalisation included. Longer
        audio is cut into overlapping pieces of that size, each normalised and encoded as an utterance of its own.
        """
        audio = np.asarray(audio)
        if audio.ndim != 1 or not audio.size or audio.dtype.kind != "f":
            raise InversionError(f"expected mono audio as floats, not {audio.dtype} of shape {audio.shape}")
        frames = self._frame_count(len(audio))
        last_start = max(frames - _PIECE, 0)
        done = 0
        while done < frames:
            start = min(max(done - _CONTEXT, 0), last_start)
            samples = audio[start * self.hop :]
            end = frames
            if start < last_start:
                samples = samples[: self._sample_count(_PIECE)]
                end = start + _PIECE - _CONTEXT
            yield self._encode_whole(samples)[done - start : end - start]
            done = end

    def _frame_count(self, samples: int) -> int:
        """Audio shorter than one window is padded to give one frame."""
        return max(samples - self.window, 0) // self.hop + 1

    def _sample_count(self, frames: int) -> int:
        return (frames - 1) * self.hop + self.window

    def _encode_whole(self, audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "frames layers width"]:
        if not np.isfinite(audio).all():
            raise InversionError("the audio contains NaN or infinite samples")
        if self.standardises:
            audio = (audio - audio.mean(dtype=float)) / np.sqrt(audio.var(dtype=float) + 1e-7)
        shortfall = max(self.window - len(audio), 0)
        extracted = self._extract_frames(np.pad(audio.astype(np.float32), (0, shortfall)))
        frames = len(extracted)
        bucket = next(size for size in self._sizes.buckets if size >= frames)
        padded = np.pad(extracted, ((0, bucket - frames), (0, 0)))
        states = [self.embed(padded)]
        for layer in self.transformer:
            states.append(layer(states[-1], frames))
        return np.stack([np.asarray(states[layer])[:frames] for layer in self.layers], axis=1)

    def _extract_frames(self, audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "frames width"]:
        """In runs of one size. In one call, 4 s of audio take 1.2 times the encoder's CPU time in bfloat16."""
        frames, run_frames = self._frame_count(len(audio)), self._sizes.run
        scale_and_shift = self.group_norm.scale_and_shift(audio) if self.group_norm else None
        padded = np.pad(audio, (0, run_frames * self.hop))
        run_samples = self._sample_count(run_frames)
        starts = range(0, frames * self.hop, run_frames * self.hop)
        runs = [self.extract(padded[start : start + run_samples], scale_and_shift) for start in starts]
        return np.concatenate(runs)[:frames]

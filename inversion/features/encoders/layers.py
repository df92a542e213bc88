"""The parts of wav2vec 2.0 (Baevski et al., 2020), for inference on one utterance."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from inversion.features.encoders.checkpoint import EncoderCheckpoint
from inversion.features.encoders.convolution import GroupedConvolution, StridedConvolution, matmul, parameter

Frames = Float[Array, "frames width"]
_CONV_EPSILON = 1e-5  # the convolutions' norms ignore the configured value


def gelu(x: Frames) -> Frames:
    """Exact. With `jax.nn.gelu`, which goes through erfc, the encoder takes 1.2 times the CPU time; 1.4 in bfloat16."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


class Linear(nnx.Module):
    """An affine map of each frame."""

    def __init__(self, checkpoint: EncoderCheckpoint, name: str, inputs: int, outputs: int) -> None:
        self.kernel = parameter(checkpoint.kernel(f"{name}.weight", outputs, inputs).T)
        self.bias = parameter(checkpoint.tensor(f"{name}.bias", outputs))

    def __call__(self, x: Float[Array, "frames inputs"]) -> Float[Array, "frames outputs"]:
        return matmul(x, self.kernel[...]) + self.bias[...]


class LayerNorm(nnx.Module):
    """Normalises each frame over its channels."""

    def __init__(self, checkpoint: EncoderCheckpoint, name: str, width: int, epsilon: float | None = None) -> None:
        self.scale = parameter(checkpoint.tensor(f"{name}.weight", width))
        self.bias = parameter(checkpoint.tensor(f"{name}.bias", width))
        self.epsilon = epsilon or checkpoint.config.layer_norm_eps

    def __call__(self, x: Frames) -> Frames:
        centred = x - x.mean(-1, keepdims=True)
        variance = jnp.square(centred).mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + self.epsilon) * self.scale[...] + self.bias[...]


class ConvolutionLayer(nnx.Module):
    """One of the strided convolutions that turn samples into frames."""

    def __init__(self, checkpoint: EncoderCheckpoint, index: int) -> None:
        config, name = checkpoint.config, f"feature_extractor.conv_layers.{index}"
        inputs = config.conv_dim[index - 1] if index else 1
        outputs = config.conv_dim[index]
        taps, stride = config.conv_kernel[index], config.conv_stride[index]
        # The first layer subtracts nearly equal samples, so it is never rounded.
        read = checkpoint.kernel if index else checkpoint.tensor
        kernel = read(f"{name}.conv.weight", outputs, inputs, taps)
        self.convolve = StridedConvolution(kernel, stride)
        self.bias = parameter(checkpoint.tensor(f"{name}.conv.bias", outputs)) if config.conv_bias else None
        per_frame = config.feat_extract_norm == "layer"
        self.norm = LayerNorm(checkpoint, f"{name}.layer_norm", outputs, _CONV_EPSILON) if per_frame else None

    def __call__(self, x: Float[Array, "steps inputs"]) -> Float[Array, "windows outputs"]:
        """Up to, and not including, the activation."""
        x = self.convolve(x)
        if self.bias is not None:
            x = x + self.bias[...]
        return x if self.norm is None else self.norm(x)


class GroupNorm:
    """Normalises each channel of the first convolution over a whole utterance.

    That convolution is linear, so the statistics of its output follow from those of its few input taps. They are
    known before it runs, which lets the convolutions work through the audio in pieces.
    """

    def __init__(self, checkpoint: EncoderCheckpoint) -> None:
        config, name = checkpoint.config, "feature_extractor.conv_layers.0"
        width, self._taps, self._stride = config.conv_dim[0], config.conv_kernel[0], config.conv_stride[0]
        self._kernel = checkpoint.tensor(f"{name}.conv.weight", width, 1, self._taps)[:, 0]
        self._offset = checkpoint.tensor(f"{name}.conv.bias", width) if config.conv_bias else 0
        self._scale = checkpoint.tensor(f"{name}.layer_norm.weight", width)
        self._bias = checkpoint.tensor(f"{name}.layer_norm.bias", width)

    def scale_and_shift(self, audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "2 channels"]:
        """The factor and the offset that normalise the first convolution's output for this utterance."""
        windows = np.lib.stride_tricks.sliding_window_view(audio, self._taps)[:: self._stride]
        taps = windows.T.astype(float, order="C")
        tap_mean = taps.mean(axis=1)
        taps -= tap_mean[:, None]
        # einsum leaves BLAS's threads asleep; once woken, they spin on the cores that the encoder needs.
        tap_covariance = np.einsum("it,jt->ij", taps, taps) / len(windows)
        output_mean = (self._kernel * tap_mean).sum(axis=1) + self._offset
        output_variance = np.einsum("ci,ij,cj->c", self._kernel, tap_covariance, self._kernel)
        scale = self._scale / np.sqrt(output_variance + _CONV_EPSILON)
        shift = self._bias - scale * output_mean
        return np.array([scale, shift], np.float32)


class FeatureExtractor(nnx.Module):
    """Samples to frames of the transformer's width. Each frame depends on its own window of samples alone."""

    def __init__(self, checkpoint: EncoderCheckpoint) -> None:
        config = checkpoint.config
        self.layers = nnx.List(ConvolutionLayer(checkpoint, index) for index in range(len(config.conv_dim)))
        self.norm = LayerNorm(checkpoint, "feature_projection.layer_norm", config.conv_dim[-1])
        self.project = Linear(checkpoint, "feature_projection.projection", config.conv_dim[-1], config.hidden_size)

    @jax.jit
    def __call__(self, samples: Float[Array, " samples"], scale_and_shift: Float[Array, "2 channels"] | None) -> Frames:
        first, *others = self.layers
        x = first(samples[:, None])
        if scale_and_shift is not None:
            scale, shift = scale_and_shift
            x = x * scale + shift
        for layer in others:
            x = layer(gelu(x))
        return self.project(self.norm(gelu(x)))


class PositionEmbedding(nnx.Module):
    """Adds a long convolution of the frames, which is all that tells the transformer their order."""

    def __init__(self, checkpoint: EncoderCheckpoint) -> None:
        config, name = checkpoint.config, "encoder.pos_conv_embed.conv"
        width, taps = config.hidden_size, config.num_conv_pos_embeddings
        direction = checkpoint.tensor(f"{name}.weight_v", width, width // config.num_conv_pos_embedding_groups, taps)
        lengths = np.sqrt(np.square(direction).sum(axis=(0, 1), dtype=float)).astype(np.float32)
        gains = checkpoint.tensor(f"{name}.weight_g", 1, 1, taps)
        self.convolve = GroupedConvolution(direction * (gains / lengths))
        self.bias = parameter(checkpoint.tensor(f"{name}.bias", width))
        self.norm = None if config.do_stable_layer_norm else LayerNorm(checkpoint, "encoder.layer_norm", width)

    @jax.jit
    def __call__(self, x: Frames) -> Frames:
        """Any padding in `x` must be zero."""
        x = x + gelu(self.convolve(x) + self.bias[...])
        return x if self.norm is None else self.norm(x)


class TransformerLayer(nnx.Module):
    """Self-attention, then a feed-forward network, each with a skip connection and a norm."""

    def __init__(self, checkpoint: EncoderCheckpoint, index: int) -> None:
        config, name = checkpoint.config, f"encoder.layers.{index}"
        width, inner = config.hidden_size, config.intermediate_size
        self.heads, self.norm_first = config.num_attention_heads, config.do_stable_layer_norm
        self.query, self.key, self.value, self.output = (
            Linear(checkpoint, f"{name}.attention.{role}_proj", width, width) for role in ("q", "k", "v", "out")
        )
        self.expand = Linear(checkpoint, f"{name}.feed_forward.intermediate_dense", width, inner)
        self.contract = Linear(checkpoint, f"{name}.feed_forward.output_dense", inner, width)
        self.attention_norm = LayerNorm(checkpoint, f"{name}.layer_norm", width)
        self.feedforward_norm = LayerNorm(checkpoint, f"{name}.final_layer_norm", width)

    @jax.jit
    def __call__(self, x: Frames, frames: int) -> Frames:
        """Rows of `x` from `frames` on are padding, and have no effect on the others."""
        if self.norm_first:
            x = x + self._attend(self.attention_norm(x), frames)
            return x + self._feedforward(self.feedforward_norm(x))
        x = self.attention_norm(x + self._attend(x, frames))
        return self.feedforward_norm(x + self._feedforward(x))

    def _attend(self, x: Frames, frames: int) -> Frames:
        query = self._split_heads(self.query(x))
        key = self._split_heads(self.key(x))
        value = self._split_heads(self.value(x))
        head_width = query.shape[-1]
        scores = matmul(query * head_width**-0.5, key.mT)
        padding_mask = jnp.where(jnp.arange(len(x)) < frames, 0, -jnp.inf)
        weights = jax.nn.softmax(scores + padding_mask)
        joined_heads = matmul(weights, value).swapaxes(0, 1).reshape(x.shape)
        return self.output(joined_heads)

    def _split_heads(self, x: Frames) -> Float[Array, "heads frames head_width"]:
        return x.reshape(len(x), self.heads, -1).swapaxes(0, 1)

    def _feedforward(self, x: Frames) -> Frames:
        return self.contract(gelu(self.expand(x)))

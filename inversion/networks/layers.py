"""The layers that architectures share."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Bool, Float, Int, Shaped

from inversion.features.windows import OUTSIDE_ROW


def initial_weight(random: np.random.Generator, *shape: int, gain: float = 1.0) -> nnx.Param:
    """From NumPy, since JAX would compile its generator for each shape. The last axis is the output's."""
    fan_in = np.prod(shape[:-1])
    return nnx.Param(random.standard_normal(shape, np.float32) * np.float32(gain / np.sqrt(fan_in)))


class Dense(nnx.Module):
    """An affine map of the last axis."""

    # While training measures the curvature, this is shown the layer's inputs and outputs, and returns the outputs.
    observer: Callable[[jax.Array, jax.Array], jax.Array] | None = None

    def __init__(self, inputs: int, outputs: int, random: np.random.Generator, gain: float = 1.0) -> None:
        self.weight = initial_weight(random, inputs, outputs, gain=gain)
        self.bias = nnx.Param(np.zeros(outputs, np.float32))

    def __call__(self, x: Float[jax.Array, "*shape inputs"]) -> Float[jax.Array, "*shape outputs"]:
        inputs = x.reshape(-1, x.shape[-1])
        outputs = inputs @ self.weight[...] + self.bias[...]
        if self.observer:
            outputs = self.observer(inputs, outputs)
        return outputs.reshape(*x.shape[:-1], -1)


class Dropout(NamedTuple):
    """One mask for all steps of a row (Gal and Ghahramani 2016), which also makes the random numbers cheap."""

    rate: float = 0.0
    key: jax.Array | None = None

    def __call__(self, x: Float[jax.Array, "steps rows width"], site: int) -> Float[jax.Array, "steps rows width"]:
        """Each `site` in a network gets a mask of its own."""
        if self.key is None or not self.rate:
            return x
        kept = jax.random.bernoulli(jax.random.fold_in(self.key, site), 1 - self.rate, x.shape[1:])
        return x * (kept / (1 - self.rate))


NO_DROPOUT = Dropout()


def unit_rms(x: Float[jax.Array, "*shape width"]) -> Float[jax.Array, "*shape width"]:
    """Scaled to a root mean square of 1 along the last axis."""
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-5)


def delayed(x: Shaped[jax.Array, "steps ..."], steps: int, fill: int = 0) -> Shaped[jax.Array, "steps ..."]:
    """`x` from `steps` earlier, or later if negative."""
    padding = [(steps, -steps, 0)] + [(0, 0, 0)] * (x.ndim - 1)
    return jax.lax.pad(x, np.asarray(fill, x.dtype), padding)


def continues(utterance: Int[jax.Array, "steps rows"], steps: int) -> Bool[jax.Array, "steps rows 1"]:
    """Whether the step that many earlier is in the same utterance."""
    return (delayed(utterance, steps, fill=OUTSIDE_ROW) == utterance)[..., None]

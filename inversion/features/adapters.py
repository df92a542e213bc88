"""The trainable parts of front ends. Each maps (..., stored width) to (..., features)."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from inversion.audio.level import FLOOR
from inversion.features import spectral


class LearnedCepstra(nnx.Module):
    """A filterbank and a linear transform that start as the mel filters and the DCT."""

    def __init__(self, coefficients: int) -> None:
        # Logarithms keep the filters positive, and make a step change a weight in proportion to its size.
        self.log_filters = nnx.Param(np.log(spectral.mel_filters() + np.float32(1e-9)))
        self.transform = nnx.Param(spectral.cosine_transform(coefficients))

    def __call__(self, power: Float[Array, "... bins"]) -> Float[Array, "... coefficients"]:
        bands = power @ jnp.exp(self.log_filters[...])
        return jnp.log(bands + FLOOR) @ self.transform[...]


class LayerMix(nnx.Module):
    """A weighted mean of an encoder's layers, which lie side by side in the input."""

    def __init__(self, layers: int) -> None:
        self.logits = nnx.Param(np.zeros(layers, np.float32))

    def __call__(self, stacked: Float[Array, "... layers*width"]) -> Float[Array, "... width"]:
        weights = jax.nn.softmax(self.logits[...])
        layers = jnp.split(stacked.astype(jnp.float32), len(weights), axis=-1)
        return jnp.asarray(sum(weight * layer for weight, layer in zip(weights, layers)))

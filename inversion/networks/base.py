"""The interface that every architecture has, and the layers that they share."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from inversion.core.settings import Settings

# For the networks that see a long context. A few minutes of measurements have few texts, and are easily learnt by
# heart; a model's own targets move faster, and have no noise to be shielded from.
SEQUENCE_DEFAULTS: dict[str, Any] = {
    "features": "logmel",
    "coefficients": 30,
    "spacing": 1,
    "stride": 3,
    "optimizer": "adam",
    "batch": 16,
    "row_steps": 64,
    "dropout": 0.1,
    "weight_decay": 0.1,
    "mixup": 0.5,
    "correlation": 1.0,
    "augment": 6,
    "augment_strength": 0.15,
}
SEQUENCE_MODEL_TARGET_DEFAULTS: dict[str, Any] = {
    "window": 5,
    "stride": 1,
    "optimizer": "muon",
    "steps": 1500,
    "learning_rate": 0.01,
    "weight_decay": 0.2,
    "dropout": 0.02,
    "mixup": 0.0,
    "correlation": 0.0,
    "augment_strength": 0.05,
    "ensemble": 1,
}


class Network(nnx.Module):
    """Maps rows of flattened context windows to standardised channels."""

    defaults: ClassVar[dict[str, Any]] = {}  # departures from `Settings`
    model_target_defaults: ClassVar[dict[str, Any]] = {}  # further ones, when no target was measured
    # The axis that runs over the channels, per weight, for carrying a net over to other channels.
    channel_axes: ClassVar[dict[str, int]] = {"output.weight": 1, "output.bias": 0}
    starts_from_data: ClassVar[bool] = False  # whether it has a `prepare`
    recurrent: ClassVar[bool] = False  # then it is only fast with many rows side by side
    context: tuple[int, int] = (0, 0)  # steps before and after an output that it depends on

    def __init__(self, inputs: int, outputs: int, settings: Settings, random: np.random.Generator) -> None:
        raise NotImplementedError

    def __call__(self, windows: jax.Array, utterance: jax.Array, key: jax.Array | None = None) -> jax.Array:
        """(steps, rows, inputs) to (steps, rows, outputs). Nothing may pass between steps whose `utterance`
        differs. A `key` turns dropout on."""
        raise NotImplementedError

    def prepare(self, windows: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> None:
        """Initialise from a sample of the training data."""


def initial_weight(random: np.random.Generator, *shape: int, gain: float = 1.0) -> nnx.Param:
    """From NumPy, since JAX would compile its generator for each shape. The last axis is the output's."""
    return nnx.Param(random.standard_normal(shape, np.float32) * np.float32(gain / np.sqrt(np.prod(shape[:-1]))))


class Dense(nnx.Module):
    def __init__(self, inputs: int, outputs: int, random: np.random.Generator, gain: float = 1.0) -> None:
        self.weight = initial_weight(random, inputs, outputs, gain=gain)
        self.bias = nnx.Param(np.zeros(outputs, np.float32))

    def __call__(self, x: jax.Array) -> jax.Array:
        flat = x.reshape(-1, x.shape[-1]) @ self.weight[...] + self.bias[...]
        return flat.reshape(*x.shape[:-1], -1)


def dropout(x: jax.Array, rate: float, key: jax.Array | None, site: int) -> jax.Array:
    """One mask for all steps of a row (Gal and Ghahramani 2016), which also makes the random numbers cheap."""
    if key is None or not rate:
        return x
    return x * (jax.random.bernoulli(jax.random.fold_in(key, site), 1 - rate, x.shape[1:]) / (1 - rate))


def normalise(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-5)


def delayed(x: jax.Array, steps: int, fill: int = 0) -> jax.Array:
    """`x` from `steps` earlier along the first axis, or later if negative."""
    return jax.lax.pad(x, np.asarray(fill, x.dtype), [(steps, -steps, 0)] + [(0, 0, 0)] * (x.ndim - 1))


def continues(utterance: jax.Array, steps: int) -> jax.Array:
    """(steps, rows, 1): whether the step that many earlier is in the same utterance."""
    return (delayed(utterance, steps, fill=-1) == utterance)[..., None]

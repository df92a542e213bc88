"""`bigru`: stacked bidirectional gated recurrent units (Cho et al. 2014)."""

from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from inversion.core.errors import InversionError
from inversion.core.settings import Settings
from inversion.networks.base import (
    SEQUENCE_DEFAULTS,
    SEQUENCE_MODEL_TARGET_DEFAULTS,
    Dense,
    Network,
    continues,
    dropout,
    initial_weight,
    normalise,
)


class Gru(nnx.Module):
    """One direction. Gates are in the order reset, update, candidate; reset applies after the recurrent product."""

    def __init__(self, inputs: int, width: int, backwards: bool, random: np.random.Generator) -> None:
        self.input = Dense(inputs, 3 * width, random, gain=0.6)
        self.recurrent = initial_weight(random, width, 3 * width, gain=0.6)
        self.backwards = backwards

    def __call__(self, x: jax.Array, utterance: jax.Array) -> jax.Array:
        keep = continues(utterance, -1 if self.backwards else 1).astype(x.dtype)
        return _recur(self.backwards, self.recurrent[...], self.input(x), keep)


class BidirectionalGru(Network):
    defaults: ClassVar[dict[str, Any]] = SEQUENCE_DEFAULTS | {"hidden": (96, 96), "steps": 500, "ensemble": 4}
    model_target_defaults = SEQUENCE_MODEL_TARGET_DEFAULTS
    recurrent = True
    context = (128, 128)  # where an utterance too long for one row is cut

    def __init__(self, inputs: int, outputs: int, settings: Settings, random: np.random.Generator) -> None:
        if not settings.hidden:
            raise InversionError("bigru needs at least one hidden layer")
        sizes = [settings.hidden[0], *(2 * width for width in settings.hidden)]
        self.input = Dense(inputs, sizes[0], random)
        self.forward = nnx.List(Gru(size, width, False, random) for size, width in zip(sizes, settings.hidden))
        self.backward = nnx.List(Gru(size, width, True, random) for size, width in zip(sizes, settings.hidden))
        self.output = Dense(sizes[-1], outputs, random, gain=0.5)
        self.dropout = settings.dropout

    def __call__(self, windows: jax.Array, utterance: jax.Array, key: jax.Array | None = None) -> jax.Array:
        x = normalise(jax.nn.relu(self.input(dropout(windows, self.dropout, key, 0))))
        for site, (forward, backward) in enumerate(zip(self.forward, self.backward), 1):
            x = dropout(x, self.dropout, key, site)
            x = jnp.concatenate([forward(x, utterance), backward(x, utterance)], axis=-1)
        return self.output(dropout(x, self.dropout, key, len(self.forward) + 1))


def _forward(backwards: bool, weight: jax.Array, drive: jax.Array, keep: jax.Array) -> tuple[jax.Array, Any]:
    width = len(weight)

    def step(state: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
        previous = state * inputs[1]
        (gates_in, candidate_in), (gates, recalled) = (
            jnp.split(x, [2 * width], 1) for x in (inputs[0], previous @ weight)
        )
        gates = 0.5 + 0.5 * jnp.tanh(0.5 * (gates_in + gates))  # a sigmoid; XLA's tanh is much faster on a CPU
        candidate = jnp.tanh(candidate_in + gates[:, :width] * recalled)
        state = candidate + gates[:, width:] * (previous - candidate)
        return state, (state, previous, gates, candidate, recalled)

    start = jnp.zeros((drive.shape[1], width), drive.dtype)
    _, (states, *steps) = jax.lax.scan(step, start, (drive, keep), reverse=backwards)
    return states, (weight, keep, *steps)


def _backward(backwards: bool, saved: Any, state_gradient: jax.Array) -> tuple[Any, ...]:
    """Only the errors go back through time. The weight's gradient is then one large product, outside the loop."""
    weight, *steps = saved
    width, transposed, earlier = len(weight), weight.T, steps[1]

    def step(carried: jax.Array, inputs: Any) -> tuple[jax.Array, Any]:
        direct, keep, previous, gates, candidate, recalled = inputs
        error, reset, update = direct + carried, gates[:, :width], gates[:, width:]
        by_candidate = error * (1 - update) * (1 - candidate**2)
        by_gates = jnp.concatenate([by_candidate * recalled, error * (previous - candidate)], 1) * gates * (1 - gates)
        by_product = jnp.concatenate([by_gates, by_candidate * reset], 1)
        return (by_product @ transposed + error * update) * keep, (by_product, by_candidate)

    start = jnp.zeros_like(earlier[0])
    _, (by_product, by_candidate) = jax.lax.scan(step, start, (state_gradient, *steps), reverse=not backwards)
    weight_gradient = earlier.reshape(-1, width).T @ by_product.reshape(-1, 3 * width)
    return weight_gradient, by_product.at[..., 2 * width :].set(by_candidate), None


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(backwards: bool, weight: jax.Array, drive: jax.Array, keep: jax.Array) -> jax.Array:
    return _forward(backwards, weight, drive, keep)[0]


_recur.defvjp(_forward, _backward)

"""`ar`: a perceptron whose own delayed outputs are fed back, trained closed-loop by dynamic backpropagation."""

from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from inversion.core.errors import InversionError
from inversion.core.settings import Settings
from inversion.networks.base import Dense, Network, continues, dropout, initial_weight

# Makes feedback dear under weight decay. At 1, the loop learns the training words by heart instead of listening.
FEEDBACK_GAIN = 0.1


class Autoregressive(Network):
    """The last hidden layer is a tanh, so outputs are bounded however long the loop runs."""

    defaults: ClassVar[dict[str, Any]] = {
        "spacing": 3,
        "weight_decay": 0.18,
        "steps": 600,
        "batch": 16,
        "row_steps": 64,
    }
    channel_axes: ClassVar[dict[str, int]] = {**Network.channel_axes, "feedback": 1}
    recurrent = True
    context = (100, 0)  # the loop has forgotten how it started by then

    def __init__(self, inputs: int, outputs: int, settings: Settings, random: np.random.Generator) -> None:
        if not settings.hidden:
            raise InversionError("ar needs at least one hidden layer")
        self.input = Dense(inputs, settings.hidden[0], random, gain=0.5)
        self.feedback = initial_weight(random, settings.delays, outputs, settings.hidden[0], gain=0.5)
        self.hidden = nnx.List(Dense(a, b, random, gain=0.5) for a, b in pairwise(settings.hidden))
        self.output = Dense(settings.hidden[-1], outputs, random, gain=0.5)
        self.dropout = settings.dropout

    def __call__(self, windows: jax.Array, utterance: jax.Array, key: jax.Array | None = None) -> jax.Array:
        layers, feedback = [*self.hidden, self.output], FEEDBACK_GAIN * self.feedback[...]
        weights = [feedback.reshape(-1, feedback.shape[-1]), *(layer.weight[...] for layer in layers)]
        drive = self.input(dropout(windows, self.dropout, key, 0))
        keep = continues(utterance, 1).astype(drive.dtype)
        return _closed_loop(weights, [layer.bias[...] for layer in layers], drive, keep)


class _Saved(NamedTuple):
    weights: list[jax.Array]
    keep: jax.Array
    layer_inputs: list[jax.Array]


def _forward(
    weights: list[jax.Array], biases: list[jax.Array], drive: jax.Array, keep: jax.Array
) -> tuple[jax.Array, _Saved]:
    def step(history: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
        layer_inputs = [history * inputs[1]]
        total = inputs[0] + layer_inputs[0] @ weights[0]
        for weight, bias in zip(weights[1:], biases):
            layer_inputs.append(jnp.tanh(total))
            total = layer_inputs[-1] @ weight + bias
        return jnp.concatenate([total, layer_inputs[0][:, : -total.shape[1]]], axis=1), (total, layer_inputs)

    start = jnp.zeros((drive.shape[1], len(weights[0])), drive.dtype)
    _, (outputs, layer_inputs) = jax.lax.scan(step, start, (drive, keep))
    return outputs, _Saved(weights, keep, layer_inputs)


def _backward(saved: _Saved, output_gradient: jax.Array) -> tuple[Any, ...]:
    """Only the errors go back through time. Each weight's gradient is then one large product, outside the loop."""
    transposed, channels = [weight.T for weight in saved.weights], output_gradient.shape[-1]

    def step(history: jax.Array, inputs: Any) -> tuple[jax.Array, list[jax.Array]]:
        direct, keep, activations = inputs
        errors = [direct + history[:, :channels]]
        for weight, activation in zip(transposed[:0:-1], activations[::-1]):
            errors.insert(0, (errors[0] @ weight) * (1 - activation**2))
        older = jnp.pad(history[:, channels:], ((0, 0), (0, channels)))
        return (errors[0] @ transposed[0] + older) * keep, errors

    start = jnp.zeros_like(saved.layer_inputs[0][0])
    _, errors = jax.lax.scan(step, start, (output_gradient, saved.keep, saved.layer_inputs[1:]), reverse=True)
    weights = [x.reshape(-1, x.shape[-1]).T @ e.reshape(-1, e.shape[-1]) for x, e in zip(saved.layer_inputs, errors)]
    return weights, [error.sum(axis=(0, 1)) for error in errors[1:]], errors[0], None


@jax.custom_vjp
def _closed_loop(weights: list[jax.Array], biases: list[jax.Array], drive: jax.Array, keep: jax.Array) -> jax.Array:
    return _forward(weights, biases, drive, keep)[0]


_closed_loop.defvjp(_forward, _backward)

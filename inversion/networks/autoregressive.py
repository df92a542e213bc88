"""`ar`: a perceptron whose own delayed outputs are fed back, trained closed-loop by dynamic backpropagation."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from inversion.core.errors import InversionError
from inversion.core.settings import NetworkSettings
from inversion.networks.base import HeadOutputs, Network, Utterances, Windows
from inversion.networks.heads import CHANNEL_HEAD, LinearHeads
from inversion.networks.layers import NO_DROPOUT, Dense, Dropout, continues, delayed, initial_weight

# Makes feedback dear under weight decay. At 1, the loop learns the training words by heart instead of listening.
FEEDBACK_GAIN = 0.1

_Drive = Float[jax.Array, "steps rows width"]  # the sound's part of the first layer's input
_Keep = Float[jax.Array, "steps rows 1"]  # 0 where an utterance starts, and the history is forgotten
_Outputs = Float[jax.Array, "steps rows channels"]


class Autoregressive(Network):
    """The last hidden layer is a tanh, so outputs are bounded however long the loop runs."""

    defaults: ClassVar[dict[str, Any]] = {
        "spacing": 3,
        "weight_decay": 0.18,
        "steps": 600,
        "batch": 16,
        "row_steps": 64,
    }
    scg_defaults: ClassVar[dict[str, Any]] = {"batch": 24, "row_steps": 32}
    channel_axes: ClassVar[dict[str, int]] = {**Network.channel_axes, "feedback": 1}
    takes_more_heads = False
    recurrent = True
    context = (100, 0)  # the loop has forgotten how it started by then

    def __init__(
        self, inputs: int, heads: Mapping[str, int], settings: NetworkSettings, random: np.random.Generator
    ) -> None:
        if not settings.hidden:
            raise InversionError("ar needs at least one hidden layer")
        self.input = Dense(inputs, settings.hidden[0], random, gain=0.5)
        self.feedback = initial_weight(random, settings.delays, heads[CHANNEL_HEAD], settings.hidden[0], gain=0.5)
        self.hidden = nnx.List(Dense(below, above, random, gain=0.5) for below, above in pairwise(settings.hidden))
        self.heads = LinearHeads(settings.hidden[-1], heads, random, gain=0.5)

    def __call__(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        layers = [*self.hidden, self.heads[CHANNEL_HEAD]]
        feedback = FEEDBACK_GAIN * self.feedback[...]
        weights = [feedback.reshape(-1, feedback.shape[-1]), *(layer.weight[...] for layer in layers)]
        biases = [layer.bias[...] for layer in layers]
        drive = self.input(dropout(windows, 0))
        keep = continues(utterance, 1).astype(drive.dtype)
        return {CHANNEL_HEAD: _closed_loop(weights, biases, drive, keep)}

    def open_loop(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        outputs = jax.lax.stop_gradient(self(windows, utterance, dropout)[CHANNEL_HEAD])
        total = self.input(dropout(windows, 0))
        for delay, weight in enumerate(FEEDBACK_GAIN * self.feedback[...], 1):
            total += jnp.where(continues(utterance, delay), delayed(outputs, delay), 0) @ weight
        for layer in self.hidden:
            total = layer(jnp.tanh(total))
        return self.heads(jnp.tanh(total))


class _LoopTrace(NamedTuple):
    weights: list[jax.Array]
    keep: _Keep
    layer_inputs: list[jax.Array]  # the history of outputs, then each hidden layer's activation


def _loop_forward(
    weights: list[jax.Array], biases: list[jax.Array], drive: _Drive, keep: _Keep
) -> tuple[_Outputs, _LoopTrace]:
    def step(history: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
        drive, keep = inputs
        history = history * keep
        layer_inputs = [history]
        total = drive + history @ weights[0]
        for weight, bias in zip(weights[1:], biases):
            activation = jnp.tanh(total)
            layer_inputs.append(activation)
            total = activation @ weight + bias
        older = history[:, : -total.shape[1]]
        return jnp.concatenate([total, older], axis=1), (total, layer_inputs)

    no_history = jnp.zeros((drive.shape[1], len(weights[0])), drive.dtype)
    _, (outputs, layer_inputs) = jax.lax.scan(step, no_history, (drive, keep))
    return outputs, _LoopTrace(weights, keep, layer_inputs)


def _loop_backward(trace: _LoopTrace, output_gradient: _Outputs) -> tuple[Any, ...]:
    """Only the errors go back through time. Each weight's gradient is then one large product, outside the loop."""
    to_history, *to_activations = [weight.T for weight in trace.weights]
    histories, *all_activations = trace.layer_inputs
    channels = output_gradient.shape[-1]

    def step(history_error: jax.Array, inputs: Any) -> tuple[jax.Array, list[jax.Array]]:
        direct_error, keep, activations = inputs
        errors = [direct_error + history_error[:, :channels]]  # of each layer's total
        for transposed, activation in zip(reversed(to_activations), reversed(activations)):
            errors.insert(0, (errors[0] @ transposed) * (1 - activation**2))
        older_error = jnp.pad(history_error[:, channels:], ((0, 0), (0, channels)))
        return (errors[0] @ to_history + older_error) * keep, errors

    no_error = jnp.zeros_like(histories[0])
    _, errors = jax.lax.scan(step, no_error, (output_gradient, trace.keep, all_activations), reverse=True)
    weight_gradients = [
        layer_input.reshape(-1, layer_input.shape[-1]).T @ error.reshape(-1, error.shape[-1])
        for layer_input, error in zip(trace.layer_inputs, errors)
    ]
    bias_gradients = [error.sum(axis=(0, 1)) for error in errors[1:]]
    return weight_gradients, bias_gradients, errors[0], None


@jax.custom_vjp
def _closed_loop(weights: list[jax.Array], biases: list[jax.Array], drive: _Drive, keep: _Keep) -> _Outputs:
    return _loop_forward(weights, biases, drive, keep)[0]


_closed_loop.defvjp(_loop_forward, _loop_backward)

"""`bigru`: stacked bidirectional gated recurrent units (Cho et al. 2014)."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from inversion.core.errors import InversionError
from inversion.core.settings import NetworkSettings
from inversion.networks.base import (
    SEQUENCE_DEFAULTS,
    SEQUENCE_MODEL_TARGET_DEFAULTS,
    HeadOutputs,
    Network,
    Utterances,
    Windows,
)
from inversion.networks.heads import LinearHeads
from inversion.networks.layers import NO_DROPOUT, Dense, Dropout, continues, initial_weight, unit_rms

_States = Float[jax.Array, "steps rows width"]


class Gru(nnx.Module):
    """One direction. Gates are in the order reset, update, candidate; reset applies after the recurrent product."""

    def __init__(self, inputs: int, width: int, backwards: bool, random: np.random.Generator) -> None:
        self.input = Dense(inputs, 3 * width, random, gain=0.6)
        self.recurrent = initial_weight(random, width, 3 * width, gain=0.6)
        self.backwards = backwards

    def __call__(self, x: Windows, utterance: Utterances) -> _States:
        keep = continues(utterance, -1 if self.backwards else 1).astype(x.dtype)
        return _recur(self.backwards, self.recurrent[...], self.input(x), keep)


class BidirectionalGru(Network):
    """A rectified projection, then a pair of directions for each hidden width."""

    defaults: ClassVar[dict[str, Any]] = SEQUENCE_DEFAULTS | {"hidden": (96, 96), "steps": 500, "ensemble": 4}
    model_target_defaults = SEQUENCE_MODEL_TARGET_DEFAULTS
    recurrent = True
    context = (128, 128)  # where an utterance too long for one row is cut

    def __init__(
        self, inputs: int, heads: Mapping[str, int], settings: NetworkSettings, random: np.random.Generator
    ) -> None:
        if not settings.hidden:
            raise InversionError("bigru needs at least one hidden layer")
        sizes = [settings.hidden[0], *(2 * width for width in settings.hidden)]
        self.input = Dense(inputs, sizes[0], random)
        self.forward = nnx.List(Gru(size, width, False, random) for size, width in zip(sizes, settings.hidden))
        self.backward = nnx.List(Gru(size, width, True, random) for size, width in zip(sizes, settings.hidden))
        self.heads = LinearHeads(sizes[-1], heads, random, gain=0.5)

    def __call__(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        x = unit_rms(jax.nn.relu(self.input(dropout(windows, 0))))
        for site, (forward, backward) in enumerate(zip(self.forward, self.backward), 1):
            x = dropout(x, site)
            x = jnp.concatenate([forward(x, utterance), backward(x, utterance)], axis=-1)
        return self.heads(dropout(x, len(self.forward) + 1))


class _GruTrace(NamedTuple):
    previous: jax.Array
    gates: jax.Array  # reset, then update
    candidate: jax.Array
    recalled: jax.Array  # the previous state's part of the candidate, before the reset gate


def _gru_forward(backwards: bool, weight: jax.Array, drive: jax.Array, keep: jax.Array) -> tuple[_States, Any]:
    width = len(weight)

    def step(state: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
        drive, keep = inputs
        previous = state * keep
        gate_drive, candidate_drive = jnp.split(drive, [2 * width], axis=1)
        gate_recall, recalled = jnp.split(previous @ weight, [2 * width], axis=1)
        gates = 0.5 + 0.5 * jnp.tanh(0.5 * (gate_drive + gate_recall))  # a sigmoid; XLA's tanh is much faster on a CPU
        reset, update = gates[:, :width], gates[:, width:]
        candidate = jnp.tanh(candidate_drive + reset * recalled)
        state = candidate + update * (previous - candidate)
        return state, (state, _GruTrace(previous, gates, candidate, recalled))

    at_rest = jnp.zeros((drive.shape[1], width), drive.dtype)
    _, (states, trace) = jax.lax.scan(step, at_rest, (drive, keep), reverse=backwards)
    return states, (weight, keep, trace)


def _gru_backward(backwards: bool, saved: Any, state_gradient: _States) -> tuple[Any, ...]:
    """Only the errors go back through time. The weight's gradient is then one large product, outside the loop."""
    weight, keep, trace = saved
    width, transposed = len(weight), weight.T

    def step(carried_error: jax.Array, inputs: Any) -> tuple[jax.Array, Any]:
        direct_error, keep, (previous, gates, candidate, recalled) = inputs
        reset, update = gates[:, :width], gates[:, width:]
        error = direct_error + carried_error
        candidate_error = error * (1 - update) * (1 - candidate**2)
        reset_error = candidate_error * recalled
        update_error = error * (previous - candidate)
        gate_error = jnp.concatenate([reset_error, update_error], axis=1) * gates * (1 - gates)
        product_error = jnp.concatenate([gate_error, candidate_error * reset], axis=1)
        previous_error = product_error @ transposed + error * update
        return previous_error * keep, (product_error, candidate_error)

    no_error = jnp.zeros_like(trace.previous[0])
    _, (product_error, candidate_error) = jax.lax.scan(
        step, no_error, (state_gradient, keep, trace), reverse=not backwards
    )
    weight_gradient = trace.previous.reshape(-1, width).T @ product_error.reshape(-1, 3 * width)
    drive_gradient = product_error.at[..., 2 * width :].set(candidate_error)
    return weight_gradient, drive_gradient, None


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(backwards: bool, weight: jax.Array, drive: jax.Array, keep: jax.Array) -> _States:
    return _gru_forward(backwards, weight, drive, keep)[0]


_recur.defvjp(_gru_forward, _gru_backward)

"""The loss of each of a network's heads, summed over a batch of rows. A new head is a function and a line here."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Bool, Float, Int

from inversion.core.settings import TrainingSettings
from inversion.networks.heads import CHANNEL_HEAD, PHONE_HEAD
from inversion.training.phones import UNLABELLED

_HeadOutput = Float[jax.Array, "steps rows outputs"]


class Truth(NamedTuple):
    """What a batch of rows should give."""

    channels: Float[jax.Array, "steps rows channels"]
    phones: Int[jax.Array, "steps rows"]
    valid: Bool[jax.Array, "steps rows channels"]  # the channels' values that are scored


def channel_loss(outputs: _HeadOutput, truth: Truth, settings: TrainingSettings) -> Float[jax.Array, ""]:
    """The squared error, plus `correlation` times (1 - the correlation within its row) for each value."""
    outputs = jnp.where(truth.valid, outputs, 0)
    targets = jnp.where(truth.valid, truth.channels, 0)
    squared_error = jnp.sum((outputs - targets) ** 2)
    if not settings.correlation:
        return squared_error
    count = truth.valid.sum(axis=0)

    def centred(values: jax.Array) -> jax.Array:
        return jnp.where(truth.valid, values - values.sum(axis=0) / jnp.maximum(count, 1), 0)

    def energy(values: jax.Array) -> jax.Array:
        # The floor keeps a nearly still row from counting as much as a moving one.
        return (values**2).sum(axis=0) + 0.01 * count + 1e-6

    outputs, targets = centred(outputs), centred(targets)
    correlation = (outputs * targets).sum(axis=0) * jax.lax.rsqrt(energy(outputs) * energy(targets))
    return squared_error + settings.correlation * jnp.sum(count * (1 - correlation))


def phone_loss(logits: _HeadOutput, truth: Truth, settings: TrainingSettings) -> Float[jax.Array, ""]:
    """The cross-entropy of each labelled step, which counts as often as the step has valid channels."""
    surprise = optax.softmax_cross_entropy_with_integer_labels(logits, truth.phones.astype(int).clip(0))
    weight = jnp.where(truth.phones == UNLABELLED, 0, truth.valid.sum(axis=-1))
    return settings.phone_loss * jnp.sum(weight * surprise)


HEAD_LOSSES: dict[str, Callable[[_HeadOutput, Truth, TrainingSettings], jax.Array]] = {
    CHANNEL_HEAD: channel_loss,
    PHONE_HEAD: phone_loss,
}

"""Kalman filter and Rauch-Tung-Striebel smoother for a position and a velocity per track.

The velocity is a random walk whose variance grows by `drift` a second; each observation is the position plus
noise of `variance`. Time is the first axis, and any further axes are independent tracks. An infinite variance
marks a missing observation, so trailing ones pad a short track without changing it. Covariances do not depend on
the observations, so tracks that broadcast against one column of variances share them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

# Wide for standardised tracks, yet narrow enough for float32.
PRIOR_POSITION_VARIANCE, PRIOR_VELOCITY_VARIANCE = 100.0, 1e4
_SHORTEST_BATCH_STEPS, _BATCH_STEPS = 128, 4096  # of one utterance, and of all those side by side


class Belief(NamedTuple):
    """A Gaussian over position and velocity."""

    position: jax.Array
    velocity: jax.Array
    position_variance: jax.Array
    covariance: jax.Array
    velocity_variance: jax.Array


class Posterior(NamedTuple):
    """The smoothed positions."""

    mean: Float[np.ndarray, "steps ..."]
    deviation: Float[np.ndarray, "steps ..."]


def predict(now: Belief, drift: ArrayLike, period: ArrayLike) -> Belief:
    """The belief `period` seconds later, before anything more is observed."""
    spread = period * (2 * now.covariance + period * now.velocity_variance)
    return Belief(
        position=now.position + period * now.velocity,
        velocity=now.velocity,
        position_variance=now.position_variance + spread + drift * period**3 / 3,
        covariance=now.covariance + period * now.velocity_variance + drift * period**2 / 2,
        velocity_variance=now.velocity_variance + drift * period,
    )


def update(expected: Belief, observation: jax.Array, variance: jax.Array) -> Belief:
    """The belief once the position has been observed with this error variance, which may be infinite."""
    innovation_precision = 1 / (expected.position_variance + variance)
    weighted_innovation = (observation - expected.position) * innovation_precision
    remaining_share = 1 / (1 + expected.position_variance / variance)
    return Belief(
        position=expected.position + expected.position_variance * weighted_innovation,
        velocity=expected.velocity + expected.covariance * weighted_innovation,
        position_variance=expected.position_variance * remaining_share,
        covariance=expected.covariance * remaining_share,
        velocity_variance=expected.velocity_variance - expected.covariance**2 * innovation_precision,
    )


def revise(now: Belief, later: Belief, drift: ArrayLike, period: ArrayLike) -> Belief:
    """One Rauch-Tung-Striebel step: the filtered belief `now`, given the smoothed one for the next step."""
    expected = predict(now, drift, period)
    change = Belief(*(seen - foreseen for seen, foreseen in zip(later, expected)))
    inverse_determinant = 1 / (expected.position_variance * expected.velocity_variance - expected.covariance**2)

    def gain(with_position: jax.Array, with_velocity: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A row of the gain: covariances with the next step's state, over that state's covariance."""
        by_position = with_position * expected.velocity_variance - with_velocity * expected.covariance
        by_velocity = with_velocity * expected.position_variance - with_position * expected.covariance
        return by_position * inverse_determinant, by_velocity * inverse_determinant

    def mean_change(row: tuple[jax.Array, jax.Array]) -> jax.Array:
        return row[0] * change.position + row[1] * change.velocity

    def covariance_change(left: tuple[jax.Array, jax.Array], right: tuple[jax.Array, jax.Array]) -> jax.Array:
        return (
            left[0] * right[0] * change.position_variance
            + (left[0] * right[1] + left[1] * right[0]) * change.covariance
            + left[1] * right[1] * change.velocity_variance
        )

    position_gain = gain(now.position_variance + period * now.covariance, now.covariance)
    velocity_gain = gain(now.covariance + period * now.velocity_variance, now.velocity_variance)
    return Belief(
        position=now.position + mean_change(position_gain),
        velocity=now.velocity + mean_change(velocity_gain),
        position_variance=now.position_variance + covariance_change(position_gain, position_gain),
        covariance=now.covariance + covariance_change(position_gain, velocity_gain),
        velocity_variance=now.velocity_variance + covariance_change(velocity_gain, velocity_gain),
    )


@jax.jit
def _filter_and_smooth(
    observations: jax.Array, variance: jax.Array, drift: jax.Array, period: float
) -> tuple[jax.Array, jax.Array]:
    def forwards(expected: Belief, observed: tuple[jax.Array, jax.Array]) -> tuple[Belief, Belief]:
        filtered = update(expected, *observed)
        return predict(filtered, drift, period), filtered

    def backwards(later: Belief, filtered: Belief) -> tuple[Belief, Belief]:
        smoothed = revise(filtered, later, drift, period)
        return smoothed, smoothed

    shared = jnp.zeros(jnp.broadcast_shapes(variance.shape[1:], drift.shape))
    mean = jnp.zeros(jnp.broadcast_shapes(observations.shape[1:], shared.shape))
    prior = Belief(mean, mean, shared + PRIOR_POSITION_VARIANCE, shared, shared + PRIOR_VELOCITY_VARIANCE)
    beyond_the_end, filtered = jax.lax.scan(forwards, prior, (observations, variance))
    _, smoothed = jax.lax.scan(backwards, beyond_the_end, filtered, reverse=True)
    return smoothed.position, jnp.sqrt(jnp.maximum(smoothed.position_variance, 0))


# XLA compiles a scan over scalars into one tight loop, so up to this many tracks are faster in turn than together.
# Without it, a stream takes over half as long again, and inverting an hour a third.
_FEW_TRACKS = 32


@jax.jit
def _smooth_in_turn(
    observations: jax.Array, variance: jax.Array, drift: jax.Array, period: float
) -> tuple[jax.Array, jax.Array]:
    shape, steps = observations.shape, len(observations)
    tracks = (
        observations.reshape(steps, -1).T,
        jnp.broadcast_to(variance, shape).reshape(steps, -1).T,
        jnp.broadcast_to(drift, shape[1:]).ravel(),
    )
    mean, deviation = jax.lax.map(lambda track: _filter_and_smooth(*track, period), tracks)
    return mean.T.reshape(shape), deviation.T.reshape(shape)


def smooth(
    observations: Float[np.ndarray, "steps ..."], variance: ArrayLike, drift: ArrayLike, period: float
) -> Posterior:
    """Posterior means and standard deviations of standardised tracks, with NaN for gaps.

    `variance` broadcasts against `observations`, and `drift` against one step of them. Steps are `period` s apart.
    """
    one_per_step = (len(observations),) + (1,) * (observations.ndim - 1)
    variance = np.asarray(variance, np.float32)
    variance = np.broadcast_to(variance, np.broadcast_shapes(variance.shape, one_per_step))
    if (missing := np.isnan(observations)).any():
        observations, variance = np.where(missing, 0, observations), np.where(missing, np.inf, variance)
    run = _smooth_in_turn if observations.size <= _FEW_TRACKS * len(observations) else _filter_and_smooth
    mean, deviation = run(observations, variance, np.asarray(drift, np.float32), period)
    return Posterior(np.asarray(mean), np.broadcast_to(deviation, mean.shape))


def smooth_tracks(
    observations: Sequence[Float[np.ndarray, "_ channels"]],
    variances: Sequence[Float[np.ndarray, "_ channels"]],
    drift: Float[np.ndarray, " channels"],
    period: float,
) -> list[Posterior]:
    """`smooth` for utterances of unequal lengths, in batches of a few fixed shapes."""
    by_padded_length: dict[int, list[int]] = {}
    for index, track in enumerate(observations):
        power_of_two = 1 << (len(track) - 1).bit_length()
        by_padded_length.setdefault(max(_SHORTEST_BATCH_STEPS, power_of_two), []).append(index)
    results = {}
    for steps, members in by_padded_length.items():
        lanes = 1 if len(observations) == 1 else max(1, _BATCH_STEPS // steps)
        for first in range(0, len(members), lanes):
            lengths = {index: len(observations[index]) for index in members[first : first + lanes]}
            values = np.zeros((steps, lanes, len(drift)), np.float32)
            noise = np.full_like(values, np.inf)
            for lane, (index, length) in enumerate(lengths.items()):
                values[:length, lane], noise[:length, lane] = observations[index], variances[index]
            mean, deviation = smooth(values, noise, drift, period)
            for lane, (index, length) in enumerate(lengths.items()):
                results[index] = Posterior(mean[:length, lane], deviation[:length, lane])
    return [results[index] for index in range(len(observations))]

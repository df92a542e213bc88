"""Scaled conjugate gradient in whitened coordinates, with each step on a fresh subset of the data.

A step is Moller's: a conjugate direction, the curvature along it from one more gradient, a scale in place of a line
search, and a comparison that accepts the step and revises the scale. The gradient comes from several chunks of the
data; the curvature and the comparison are single numbers, for which the last of those chunks is enough.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.sharding import PartitionSpec
from jaxtyping import Float

from inversion.networks.mapper import Mapper
from inversion.training import devices, scg, whitening
from inversion.training.dataset import Dataset
from inversion.training.objective import Objective, Weights, on_each_device, sum_over_devices
from inversion.training.whitening import Factors

_CHUNKS = (2, 16)  # in the first subsets, and in the largest
_STEPS_PER_CHUNK = 250  # subsets grow, since the gradient fades and its noise does not
_RENEWAL_STEPS = (6, 50)  # between measurements of the factors: at first, and once the weights change slowly
_FACTOR_MEMORY = 0.6
_CURVATURE_MEMORY = 0.9
# The best step for a subset overshoots the best step for all the data, and more so as the subset's noise comes to
# outweigh the slope. So the scale has a floor, which rises to this many times the usual curvature.
_CAUTION, _CAUTION_STEPS = 2.0, 300
_CONJUGACY = (0.5, 0.9)  # the bounds of beta: some of the last direction is always worth keeping, to average noise
_AVERAGED = 0.1  # the share of the steps so far that the running average reaches back over

_Vector = Float[jax.Array, " weights"]


class SubsetState(NamedTuple):
    """Between two steps."""

    iterate: _Vector
    direction: _Vector
    bent: _Vector  # the Hessian times the direction
    usual_curvature: jax.Array
    scale: jax.Array  # Moller's lambda
    factors: Factors
    inverse: Factors
    renewal: jax.Array  # the step at which the factors are next measured


class _Sample(NamedTuple):
    """The penalised loss on some chunks, and its gradient."""

    loss: jax.Array
    gradient: _Vector


def initial_state(objective: Objective, weights: Weights) -> SubsetState:
    """The first step measures the factors, and goes down the whitened gradient."""
    vector = np.concatenate([np.ravel(np.asarray(array)) for array in jax.tree.leaves(weights)])
    factors = whitening.zero_factors(objective.mapper(weights), weights)
    still, zero = np.zeros_like(vector), np.float32(0)
    return SubsetState._make(devices.replicate((vector, still, still, zero, zero, factors, factors, np.int32(0))))


def take_steps(
    objective: Objective, average: Weights, state: SubsetState, data: Dataset, first: int, last: int, seed: int
) -> tuple[Weights, SubsetState, jax.Array]:
    """The running average of the iterates, the state, and the mean loss of the steps from `first` up to `last`."""

    def on_device(average: Weights, data: Dataset, state: SubsetState, first: int, last: int, seed: int) -> tuple:
        stepper = _Stepper(objective, average, data, seed)

        def step(number: jax.Array, carry: tuple[_Vector, SubsetState, jax.Array]) -> tuple:
            mean, state, total_loss = carry
            state = jax.lax.cond(number >= state.renewal, stepper.renew, lambda state, _: state, state, number)
            state, loss = stepper.step(state, number)
            return mean + (state.iterate - mean) / (1 + _AVERAGED * number), state, total_loss + loss

        start = ravel_pytree(average)[0], state, jnp.zeros(())
        mean, state, total_loss = jax.lax.fori_loop(first, last, step, start)
        return stepper.unravel(mean), state, total_loss / (last - first)

    with jax.default_matmul_precision("highest"):  # the curvature is a small difference, on a GPU too
        return on_each_device(on_device, *[PartitionSpec()] * 4)(average, data, state, first, last, seed)


class _Stepper:
    """One device's view of the problem, with the weights as one vector."""

    def __init__(self, objective: Objective, weights: Weights, data: Dataset, seed: int) -> None:
        self.objective, self.data, self.seed = objective, data, seed
        self.unravel = ravel_pytree(weights)[1]
        self.stiffness = objective.stiffness_vector(weights)
        # Compiled functions are traced once, however often they are called.
        self.summed_loss = jax.jit(lambda vector, rows: self._loss(objective.mapper(self.unravel(vector)), rows))
        self.summed_gradient = jax.jit(jax.value_and_grad(self.summed_loss, has_aux=True))

    def _loss(self, mapper: Mapper, rows: jax.Array, open_loop: bool = False) -> tuple[jax.Array, jax.Array]:
        return self.objective.rows_loss(mapper, self.data, rows, self.objective.batch_row, open_loop=open_loop)

    def _rows(self, number: jax.Array, place: jax.Array | int) -> jax.Array:
        """A chunk of this step's subset. It follows from the step's number, so a resumed run sees the same."""
        assert self.data.dealt is not None
        row, count = self.objective.batch_row, len(self.data.dealt)
        mixed = _scrambled(_scrambled(jnp.uint32(self.seed)) + number.astype(jnp.uint32))
        chunk = (mixed % count + jnp.uint32(place)) % count
        shift = jnp.asarray(row)[(mixed >> 16) % len(row)]  # so that long rows are not always cut at the same frames
        return self.data.rows_from(self.data.dealt[chunk] - shift)

    def _penalised(self, vector: _Vector, loss: jax.Array, count: jax.Array) -> jax.Array:
        return loss / jnp.maximum(count, 1) + jnp.vdot(self.stiffness * vector, vector) / 2

    def _sample(self, vector: _Vector, sums: tuple[tuple[jax.Array, jax.Array], _Vector]) -> _Sample:
        (loss, count), gradient = sums
        return _Sample(self._penalised(vector, loss, count), gradient / jnp.maximum(count, 1) + self.stiffness * vector)

    def renew(self, state: SubsetState, number: jax.Array) -> SubsetState:
        """Blend a new measurement into the factors."""
        rows = self._rows(number, _CHUNKS[1])
        measured = whitening.measure_factors(
            self.objective.mapper,
            lambda mapper: self._loss(mapper, rows, open_loop=True)[0],
            self.unravel(state.iterate),
            state.factors,
            sum_over_devices,
        )
        memory = jnp.where(number > 0, _FACTOR_MEMORY, 0)
        factors = jax.tree.map(lambda old, new: new + memory * (old - new), state.factors, measured)
        inverse = whitening.invert_factors(factors, self.objective.stiffness)
        return state._replace(factors=factors, inverse=inverse, renewal=number + jnp.clip(number // 3, *_RENEWAL_STEPS))

    def _survey(self, vector: _Vector, number: jax.Array) -> tuple[_Sample, _Sample]:
        """On this step's whole subset, and on its last chunk."""
        assert self.data.dealt is not None
        chunks = jnp.minimum(_CHUNKS[0] + number // _STEPS_PER_CHUNK, min(_CHUNKS[1], len(self.data.dealt)))

        def add_chunk(done: jax.Array, sums: tuple) -> tuple:
            latest = self.summed_gradient(vector, self._rows(number, chunks - 1 - done))
            return jax.tree.map(jnp.add, sums[0], latest), latest

        nothing = (jnp.zeros(()), jnp.zeros(())), jnp.zeros_like(vector)
        whole, latest = sum_over_devices(jax.lax.fori_loop(0, chunks, add_chunk, (nothing, nothing)))
        return self._sample(vector, whole), self._sample(vector, latest)

    def step(self, state: SubsetState, number: jax.Array) -> tuple[SubsetState, jax.Array]:
        """The next state, and the subset's loss before the step."""
        vector, rows = state.iterate, self._rows(number, 0)
        subset, chunk = self._survey(vector, number)
        whitened = ravel_pytree(whitening.whiten(state.inverse, self.unravel(subset.gradient)))[0]
        steepness = jnp.vdot(whitened, subset.gradient) + scg.TINY  # the unit of length, squared

        # Hestenes and Stiefel's beta needs no difference between two subsets' gradients, which would be all noise.
        beta = jnp.vdot(whitened, state.bent) / jnp.vdot(state.direction, state.bent)
        conjugate = jnp.clip(jnp.nan_to_num(beta), *_CONJUGACY) * state.direction - whitened
        direction = jnp.where(jnp.vdot(conjugate, subset.gradient) < 0, conjugate, -whitened)
        slope = -jnp.vdot(direction, subset.gradient)

        sigma = scg.probe_length(vector) / (jnp.linalg.norm(direction) + scg.TINY)
        probe = vector + sigma * direction
        nearby = self._sample(probe, sum_over_devices(self.summed_gradient(probe, rows)))
        bent = (nearby.gradient - chunk.gradient) / sigma
        curvature = jnp.nan_to_num(jnp.vdot(direction, bent) / steepness, posinf=0, neginf=0)
        memory = jnp.where(number > 0, _CURVATURE_MEMORY, 0)
        usual_curvature = memory * state.usual_curvature + (1 - memory) * jnp.abs(curvature)
        floor = _CAUTION * jnp.minimum(number / _CAUTION_STEPS, 1) * usual_curvature
        scale = scg.definite_scale(curvature, jnp.maximum(state.scale, floor))
        size = slope / ((curvature + scale) * steepness)

        trial = vector + size * direction
        trial_loss = self._penalised(trial, *sum_over_devices(self.summed_loss(trial, rows)))
        # The chunk's loss is tilted to have the subset's slope, which is what the step was made for.
        tilt = size * jnp.vdot(direction, subset.gradient - chunk.gradient)
        comparison = 2 * (chunk.loss - trial_loss - tilt) / (size * slope)
        comparison = jnp.where(jnp.isfinite(comparison), comparison, scg.FAILED)
        state = state._replace(
            iterate=jnp.where(comparison >= 0, trial, vector),
            direction=direction,
            bent=bent,
            usual_curvature=usual_curvature,
            scale=scg.revised_scale(curvature, scale, comparison),
        )
        return state, subset.loss


def _scrambled(number: jax.Array) -> jax.Array:
    """MurmurHash3's last stage. JAX's own generator would take longer to compile than all the steps take to run."""
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        number = (number ^ (number >> shift)) * jnp.uint32(multiplier)
    return number ^ (number >> 16)

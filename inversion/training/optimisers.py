"""SCG, Adam and Muon behind one interface: a state, and a compiled call that advances it by some steps."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from inversion.training import subset_scg
from inversion.training.dataset import Dataset
from inversion.training.objective import Objective, Weights
from inversion.training.scg import Solver, Status, scg
from inversion.training.subsets import deal_rows

_PATIENCE = 80
# A validation set of a text or two is noisy, so weights from later in a schedule are kept unless clearly worse.
_SLACK = 1.1
_AVERAGED = 0.15  # the share of the steps so far that the running average reaches back over
_ADAM_SIZE = 0.2  # the root mean square of a typical Adam step, per unit of learning rate
_ADAM_B2 = 0.99


class Advance(NamedTuple):
    """Where some steps have led."""

    weights: Weights
    state: Any
    loss: jax.Array
    stopped: jax.Array  # further steps would change nothing


class Pace(NamedTuple):
    """How the loop watches an optimiser."""

    round_steps: int  # between validations
    patience: float  # steps without a better validation loss, after which it stops
    slack: float  # later weights are kept unless their validation loss is this many times an earlier one


class Optimiser(ABC):
    """`advance` is traced and compiled."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.training = objective, objective.settings.training

    def arrange(self, data: Dataset) -> Dataset:
        """The training data, as the other methods want it."""
        return data

    @abstractmethod
    def pace(self, data: Dataset) -> Pace:
        """For this training data."""

    @abstractmethod
    def init(self, weights: Weights, data: Dataset) -> Any:
        """The state before the first step."""

    @abstractmethod
    def advance(self, weights: Weights, state: Any, data: Dataset, first: int, last: int, seed: int) -> Advance:
        """Take the steps numbered from `first` up to `last`."""


class SubsetScg(Optimiser):
    """Whitened, and on fresh subsets. The weights that it offers are a running average of its iterates."""

    def arrange(self, data: Dataset) -> Dataset:
        return deal_rows(data, self.objective.settings)

    def pace(self, data: Dataset) -> Pace:
        steps = self.training.steps
        return Pace(int(np.clip(steps // 40, 10, 500)), max(_PATIENCE, steps // 3), slack=1.0)

    def init(self, weights: Weights, data: Dataset) -> Any:
        return subset_scg.initial_state(self.objective, weights)

    def advance(self, weights: Weights, state: Any, data: Dataset, first: int, last: int, seed: int) -> Advance:
        average, state, loss = subset_scg.take_steps(self.objective, weights, state, data, first, last, seed)
        return Advance(average, state, loss, jnp.array(False))


class FullBatchScg(Optimiser):
    """As published, on the weights as one vector, with weight decay as a penalty in the loss."""

    def pace(self, data: Dataset) -> Pace:
        return Pace(int(np.clip(2e7 // float(data.scored), 1, 10)), _PATIENCE, slack=1.0)

    def _solver(self, weights: Weights, data: Dataset) -> Solver:
        unravel = ravel_pytree(weights)[1]
        stiffness = self.objective.stiffness_vector(weights)

        def penalised(vector: jax.Array) -> tuple[jax.Array, jax.Array]:
            loss, gradient = self.objective.loss_and_gradient(unravel(vector), data)
            pull = stiffness * vector
            return loss + jnp.sum(pull * vector) / 2, ravel_pytree(gradient)[0] + pull

        return scg(penalised)

    def init(self, weights: Weights, data: Dataset) -> Any:
        return jax.jit(lambda at, data: self._solver(at, data).init(ravel_pytree(at)[0]))(weights, data)

    def advance(self, weights: Weights, state: Any, data: Dataset, first: int, last: int, seed: int) -> Advance:
        solver = self._solver(weights, data)
        vector, unravel = ravel_pytree(weights)
        vector, state = jax.lax.fori_loop(first, last, lambda _, carry: solver.step(*carry), (vector, state))
        return Advance(unravel(vector), state, state.value, state.status != Status.RUNNING)


class MinibatchAdam(Optimiser):
    """With decoupled weight decay, a clipped gradient, and a rate that warms up and then falls along a cosine.

    The weights that it offers are a running average of its iterates, so that an early stop costs no annealing.
    """

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        training = self.training
        rate = optax.warmup_cosine_decay_schedule(0, training.learning_rate, training.steps // 20, training.steps + 1)
        self.transformation = optax.chain(
            optax.clip_by_global_norm(1.0),
            self._descent(rate),
            optax.add_decayed_weights(lambda step: -rate(step) * training.weight_decay, objective.decays),
        )

    def _descent(self, rate: optax.Schedule) -> optax.GradientTransformation:
        return optax.adam(rate, b2=_ADAM_B2)

    def pace(self, data: Dataset) -> Pace:
        return Pace(int(np.clip(self.training.steps // 20, 1, 2000)), math.inf, _SLACK)  # a schedule runs to its end

    def init(self, weights: Weights, data: Dataset) -> Any:
        return jax.jit(lambda start: (start, self.transformation.init(start)))(weights)

    def advance(self, weights: Weights, state: Any, data: Dataset, first: int, last: int, seed: int) -> Advance:
        def step(number: jax.Array, carry: tuple[Weights, Any, jax.Array]) -> tuple[Weights, Any, jax.Array]:
            average, (iterate, moments), total_loss = carry
            # Drawn from the step's number, so a resumed run sees the same batches.
            key = jax.random.fold_in(jax.random.key(seed), number)
            loss, gradient = self.objective.batch_loss_and_gradient(iterate, data, key)
            updates, moments = self.transformation.update(gradient, moments, iterate)
            iterate = optax.apply_updates(iterate, updates)
            average = optax.incremental_update(iterate, average, 1 / (1 + _AVERAGED * number))
            return average, (iterate, moments), total_loss + loss

        weights, state, total_loss = jax.lax.fori_loop(first, last, step, (weights, state, jnp.zeros(())))
        return Advance(weights, state, total_loss / (last - first), jnp.array(False))


class MinibatchMuon(MinibatchAdam):
    """Each hidden matrix moves along its orthogonalised momentum (Jordan et al. 2024), and the rest as in Adam.

    Its steps are scaled to the size of Adam's (Liu et al. 2025), so that one learning rate suits both.
    """

    def _descent(self, rate: optax.Schedule) -> optax.GradientTransformation:
        matrix = optax.contrib.MuonDimensionNumbers()
        axes = {name: matrix if hidden else None for name, hidden in self.objective.is_hidden_matrix.items()}
        return optax.contrib.muon(rate, adam_b2=_ADAM_B2, muon_weight_dimension_numbers=axes, consistent_rms=_ADAM_SIZE)


OPTIMISERS: dict[str, type[Optimiser]] = {
    "scg": SubsetScg,
    "plain-scg": FullBatchScg,
    "adam": MinibatchAdam,
    "muon": MinibatchMuon,
}

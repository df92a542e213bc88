"""SCG, Adam and Muon behind one interface: a state, and a compiled call that advances it by some steps."""

from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax

from inversion.training.objective import Dataset, Objective, flatten
from inversion.training.scg import Solver, Status, scg

_SCG_DECAY = 1e-3  # the penalty per unit of weight_decay, so that one value suits all optimisers
_AVERAGED = 0.15  # the share of the steps so far that the running average reaches back over

_ADAM_SIZE = 0.2  # the root mean square of a typical Adam step, per unit of learning rate


class Advance(NamedTuple):
    weights: jax.Array
    state: Any
    loss: jax.Array
    stopped: jax.Array  # further steps would change nothing


class Optimiser(Protocol):
    def __init__(self, objective: Objective) -> None: ...
    def init(self, weights: jax.Array, data: Dataset) -> Any: ...
    def advance(self, weights: jax.Array, state: Any, data: Dataset, first: int, last: int, seed: int) -> Advance: ...


class FullBatchScg:
    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def _solver(self, data: Dataset) -> Solver:
        def penalised(weights: jax.Array) -> tuple[jax.Array, jax.Array]:
            loss, gradient = self.objective.loss_and_gradient(weights, data)
            pull = _SCG_DECAY * self.objective.settings.weight_decay * self.objective.decayed * weights
            return loss + jnp.sum(pull * weights) / 2, gradient + pull

        return scg(penalised)

    def init(self, weights: jax.Array, data: Dataset) -> Any:
        return self._solver(data).init(weights)

    def advance(self, weights: jax.Array, state: Any, data: Dataset, first: int, last: int, seed: int) -> Advance:
        solver = self._solver(data)
        weights, state = jax.lax.fori_loop(first, last, lambda _, carry: solver.step(*carry), (weights, state))
        return Advance(weights, state, state.value, state.status != Status.RUNNING)


class MinibatchAdam:
    """With decoupled weight decay, a clipped gradient, and a rate that warms up and then falls along a cosine.

    The weights that it offers are a running average of its iterates, so that an early stop costs no annealing.
    """

    def __init__(self, objective: Objective) -> None:
        settings = objective.settings
        self.objective = objective
        self.rate = optax.warmup_cosine_decay_schedule(
            0, settings.learning_rate, settings.steps // 20, settings.steps + 1
        )
        self.direction = optax.chain(optax.clip_by_global_norm(1.0), self._scaling())

    def _scaling(self) -> optax.GradientTransformation:
        return optax.scale_by_adam(b2=0.99)

    def init(self, weights: jax.Array, data: Dataset) -> Any:
        return weights, self.direction.init(weights)

    def advance(self, weights: jax.Array, state: Any, data: Dataset, first: int, last: int, seed: int) -> Advance:
        decay = self.objective.settings.weight_decay * self.objective.decayed

        def step(number: jax.Array, carry: tuple[jax.Array, Any, jax.Array]) -> tuple[jax.Array, Any, jax.Array]:
            average, (weights, moments), total = carry
            # Drawn from the step's number, so a resumed run sees the same batches.
            key = jax.random.fold_in(jax.random.key(seed), number)
            loss, gradient = self.objective.batch_loss_and_gradient(weights, data, key)
            direction, moments = self.direction.update(gradient, moments)
            weights -= self.rate(number) * (direction + decay * weights)
            return average + (weights - average) / (1 + _AVERAGED * number), (weights, moments), total + loss

        weights, state, total = jax.lax.fori_loop(first, last, step, (weights, state, jnp.zeros(())))
        return Advance(weights, state, total / (last - first), jnp.array(False))


class MinibatchMuon(MinibatchAdam):
    """Each hidden matrix moves along its orthogonalised momentum (Jordan et al. 2024), and the rest as in Adam.

    Its steps are scaled to the size of Adam's (Liu et al. 2025), so that one learning rate suits both.
    """

    def _scaling(self) -> optax.GradientTransformation:
        hidden, split = self.objective.is_hidden_matrix, self.objective.unflatten
        axes = partial(jax.tree.map, lambda _: optax.contrib.MuonDimensionNumbers())
        both = optax.partition(
            {True: optax.contrib.scale_by_muon(weight_dimension_numbers=axes), False: super()._scaling()}, hidden
        )

        def update(gradient: Any, state: Any, _: Any = None) -> tuple[jax.Array, Any]:
            steps, state = both.update(split(gradient), state)
            sized = [s * (_ADAM_SIZE * max(s.shape) ** 0.5) if is_hidden else s for s, is_hidden in zip(steps, hidden)]
            return flatten(sized), state

        return optax.GradientTransformation(lambda weights: both.init(split(weights)), update)


OPTIMISERS: dict[str, type[Optimiser]] = {"scg": FullBatchScg, "adam": MinibatchAdam, "muon": MinibatchMuon}

"""Scaled conjugate gradient: Moller (1993), Neural Networks 6, 525-533.

    solver = scg(jax.value_and_grad(loss))
    state = solver.init(params)
    for _ in range(100):
        params, state = jax.jit(solver.step)(params, state)

or `params, state = minimise(loss, params)`. Parameters are any pytree of floats.

Departures from the paper, none of which changes the steps on a well-behaved problem: the curvature is kept per
unit length and without the scale, so the paper's second scale is not needed; a step whose loss is not finite
counts as failed; and a direction that no longer leads downhill restarts the search.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from optax import tree

Params = Any
_SCALE_RANGE = (1e-15, 1e15)
TINY = 1e-30  # keeps a division by a vanishing gradient finite
FAILED = -10.0  # the comparison of a step whose loss is not finite


class Status(IntEnum):
    """Why the search has stopped, if it has."""

    RUNNING = 0
    CONVERGED = 1  # the gradient's norm is within the tolerance
    STALLED = 2  # no step, however short, lowers the loss at this precision
    NOT_FINITE = 3  # the loss or its gradient is not finite at the start


class ScgState(NamedTuple):
    """All that the next step needs, besides the parameters."""

    value: jax.Array
    gradient: Params
    direction: Params
    curvature: jax.Array  # p'Hp / p'p along the direction p
    scale: jax.Array  # the paper's lambda
    success: jax.Array  # whether the last step was taken, so that the curvature is out of date
    since_restart: jax.Array
    iteration: jax.Array
    status: jax.Array


class Solver(NamedTuple):
    """The state at some parameters, and one step from them."""

    init: Callable[[Params], ScgState]
    step: Callable[[Params, ScgState], tuple[Params, ScgState]]


def probe_length(params: Params) -> jax.Array:
    """The paper's sigma, made large enough to survive rounding in the parameters."""
    norm = tree.norm(params)
    return jnp.sqrt(jnp.finfo(norm.dtype).eps) * (1 + norm) / 4


def definite_scale(curvature: jax.Array, scale: jax.Array) -> jax.Array:
    """Where the scaled Hessian is not positive definite, the scale is raised until it is."""
    return jnp.where(curvature + scale <= 0, -2 * curvature, scale)


def revised_scale(curvature: jax.Array, scale: jax.Array, comparison: jax.Array) -> jax.Array:
    """Lower after a step that the quadratic model foretold well, and higher after one that it did not."""
    raised = scale + (curvature + scale) * (1 - jnp.maximum(comparison, -1e3))
    revised = jnp.where(comparison >= 0.75, scale / 4, jnp.where(comparison < 0.25, raised, scale))
    return jnp.clip(revised, *_SCALE_RANGE)


def scg(
    value_and_grad: Callable[[Params], tuple[jax.Array, Params]],
    curvature: Literal["finite", "exact"] = "finite",
    initial_scale: float = 1e-6,
    tolerance: float = 0.0,
) -> Solver:
    """`curvature` is the paper's finite difference of gradients, or their exact directional derivative, which costs
    more and converges no faster on our networks."""
    if curvature not in ("finite", "exact"):
        raise ValueError(f"curvature must be 'finite' or 'exact', not {curvature!r}")

    def status_at(gradient: Params, scale: jax.Array) -> jax.Array:
        stalled = jnp.where(scale >= _SCALE_RANGE[1], Status.STALLED, Status.RUNNING)
        return jnp.where(tree.norm(gradient) <= tolerance, Status.CONVERGED, stalled).astype(jnp.int32)

    def init(params: Params) -> ScgState:
        value, gradient = value_and_grad(params)
        scale, zero = jnp.asarray(initial_scale, value.dtype), jnp.zeros((), jnp.int32)
        finite = jnp.isfinite(value + tree.norm(gradient))
        status = jnp.where(finite, status_at(gradient, scale), jnp.int32(Status.NOT_FINITE))
        return ScgState(value, gradient, tree.scale(-1, gradient), scale, scale, jnp.array(True), zero, zero, status)

    def measure_curvature(params: Params, state: ScgState) -> jax.Array:
        unit = tree.scale(1 / tree.norm(state.direction), state.direction)
        if curvature == "exact":
            return tree.vdot(unit, jax.jvp(lambda at: value_and_grad(at)[1], (params,), (unit,))[1])
        sigma = probe_length(params)
        _, nearby = value_and_grad(tree.add_scale(params, sigma, unit))
        return tree.vdot(unit, tree.sub(nearby, state.gradient)) / sigma

    def advance(params: Params, state: ScgState) -> tuple[Params, ScgState]:
        bend = jax.lax.cond(state.success, measure_curvature, lambda _, state: state.curvature, params, state)
        bend = jnp.where(jnp.isfinite(bend), bend, 0)
        scale = definite_scale(bend, state.scale)
        slope = -tree.vdot(state.direction, state.gradient)
        size = slope / ((bend + scale) * tree.norm(state.direction, squared=True))
        trial = tree.add_scale(params, size, state.direction)
        value, gradient = value_and_grad(trial)

        # The comparison parameter: the fall in the loss, over the fall that the quadratic model promised.
        comparison = 2 * (state.value - value) / (size * slope)
        finite = jnp.isfinite(comparison + tree.norm(gradient))
        comparison = jnp.where(finite, comparison, FAILED)
        success = comparison >= 0
        scale = revised_scale(bend, scale, comparison)

        beta = tree.vdot(gradient, tree.sub(gradient, state.gradient)) / slope
        conjugate = tree.add_scale(tree.scale(-1, gradient), beta, state.direction)
        restart = (state.since_restart + 1 >= tree.size(params)) | ~(tree.vdot(conjugate, gradient) < 0)
        moved = state._replace(
            value=value,
            gradient=gradient,
            direction=tree.where(restart, tree.scale(-1, gradient), conjugate),
            since_restart=jnp.where(restart, 0, state.since_restart + 1),
        )
        params, state = tree.where(success, (trial, moved), (params, state))
        status = status_at(state.gradient, scale)
        return params, state._replace(
            curvature=bend, scale=scale, success=success, iteration=state.iteration + 1, status=status
        )

    def step(params: Params, state: ScgState) -> tuple[Params, ScgState]:
        with jax.default_matmul_precision("highest"):  # the comparison needs every digit, on a GPU too
            return jax.lax.cond(state.status == Status.RUNNING, advance, lambda *same: same, params, state)

    return Solver(jax.default_matmul_precision("highest")(init), step)


@partial(jax.jit, static_argnames=("loss", "curvature"))
def minimise(
    loss: Callable[[Params], jax.Array],
    params: Params,
    iterations: int = 1000,
    tolerance: float = 1e-6,
    curvature: Literal["finite", "exact"] = "finite",
) -> tuple[Params, ScgState]:
    """Run until `state.status` says why it stopped; it is still RUNNING if the iterations ran out."""
    solver = scg(jax.value_and_grad(loss), curvature, tolerance=tolerance)

    def unfinished(carry: tuple[Params, ScgState]) -> jax.Array:
        return (carry[1].status == Status.RUNNING) & (carry[1].iteration < iterations)

    return jax.lax.while_loop(unfinished, lambda carry: solver.step(*carry), (params, solver.init(params)))

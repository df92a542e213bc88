"""Task dynamics (Saltzman and Munhall 1989): gestural scores to articulator movement."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.core.channels import TRACT_VARIABLES
from inversion.core.tracks import Tracks
from inversion.synthesis.articulators import JAW, REST, RETURN_HZ, TO_PHYSICAL, task_variables
from inversion.synthesis.frame import STEP_RATE
from inversion.synthesis.score import Controls, Score, blend

_LANES = 16  # scores integrated side by side
_BLOCK = 32  # steps per compiled call, so that no length needs its own compilation
_JAW_RANGE = (1.26, 1.30)

State = tuple[jax.Array, jax.Array]  # articulator positions and velocities


class Movement(NamedTuple):
    """A simulated score."""

    articulators: Float[np.ndarray, "steps 10"]  # model units
    variables: Float[np.ndarray, "steps 8"]  # mm and degrees

    @property
    def tracks(self) -> Tracks:
        return Tracks(TRACT_VARIABLES, self.variables, STEP_RATE)


def simulate(scores: Sequence[Score], jaw_limit: bool = True) -> list[Movement]:
    """Integrate each score from rest. TADA builds from before 2010 have no `jaw_limit`."""
    lanes = 1 if len(scores) == 1 else _LANES
    by_length = sorted(range(len(scores)), key=lambda index: scores[index].steps)
    movements: dict[int, Movement] = {}
    for first in range(0, len(scores), lanes):
        group = by_length[first : first + lanes]
        movements.update(zip(group, _simulate_group([scores[index] for index in group], lanes, jaw_limit)))
    return [movements[index] for index in range(len(scores))]


def _simulate_group(scores: list[Score], lanes: int, jaw_limit: bool) -> list[Movement]:
    steps = math.ceil(max(scores[-1].steps, 1) / _BLOCK) * _BLOCK
    blended = [blend(score) for score in scores]
    controls = Controls(*(np.zeros((steps, lanes, part.shape[1]), np.float32) for part in blended[0]))
    controls.weight[:] = 1
    for lane, parts in enumerate(blended):
        for padded, part in zip(controls, parts):
            padded[: len(part), lane] = part
    rest = np.tile(REST.astype(np.float32), (lanes, 1))
    state, blocks = (rest, np.zeros_like(rest)), []
    for first in range(0, steps, _BLOCK):
        state, block = _integrate(state, Controls(*(part[first : first + _BLOCK] for part in controls)), jaw_limit)
        blocks.append(block)
    articulators, variables = (np.concatenate(parts) for parts in zip(*blocks))
    return [Movement(articulators[: s.steps, lane], variables[: s.steps, lane]) for lane, s in enumerate(scores)]


@partial(jax.jit, static_argnames="jaw_limit")
def _integrate(state: State, controls: Controls, jaw_limit: bool) -> tuple[State, tuple[jax.Array, jax.Array]]:
    def step(state: State, controls: Controls) -> tuple[State, jax.Array]:
        position, velocity = state
        acceleration = jax.vmap(partial(_acceleration, jaw_limit=jaw_limit))(position, velocity, controls)
        moved = position + velocity / STEP_RATE + acceleration / (2 * STEP_RATE**2)
        return (moved, velocity + acceleration / STEP_RATE), position

    # A GPU's default reduced-precision products would show in the trajectories.
    with jax.default_matmul_precision("highest"):
        state, positions = jax.lax.scan(step, state, controls)
    return state, (positions, task_variables(positions) * TO_PHYSICAL)


def _acceleration(
    position: Float[jax.Array, "10"], velocity: Float[jax.Array, "10"], controls: Controls, jaw_limit: bool
) -> Float[jax.Array, "10"]:
    def moving(at: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.jvp(task_variables, (at,), (velocity,))

    (value, rate), (_, curvature) = jax.jvp(moving, (position,), (velocity,))
    target = controls.pull + (1 - controls.share) * task_variables(jnp.asarray(REST, position.dtype))
    demanded = -controls.damping * rate - controls.stiffness * (value - target)

    omega = 2 * np.pi * RETURN_HZ
    friction = -2 * omega * velocity
    active = controls.share > 0
    jacobian = jax.jacfwd(task_variables)(position) * active[:, None]
    mobility = jacobian.T / controls.weight[:, None]
    # The weighted pseudo-inverse meets the demand; friction acts only where it cannot disturb that.
    residual = jnp.where(active, demanded - curvature - jacobian @ friction, 0)
    acceleration = mobility @ jnp.linalg.solve(jacobian @ mobility + jnp.diag(1.0 - active), residual)
    acceleration += friction - (1 - controls.gate) * omega**2 * (position - REST)
    return acceleration.at[JAW].add(_jaw_restraint(position[JAW], velocity[JAW])) if jaw_limit else acceleration


def _jaw_restraint(angle: jax.Array, velocity: jax.Array) -> jax.Array:
    excess = angle - jnp.clip(angle, *_JAW_RANGE)
    stiffness = 5000 * jnp.exp(excess)
    return jnp.where(excess == 0, -angle, -stiffness * excess - 2 * jnp.sqrt(stiffness) * velocity)

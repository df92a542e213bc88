"""A gestural score, and the blending of its gestures into one set of controls per time step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from inversion.core.channels import TV_NAMES
from inversion.core.utterance import Interval
from inversion.synthesis.articulators import ARTICULATORS, DEPENDS, TO_PHYSICAL
from inversion.synthesis.frame import STEP_RATE


class Gesture(NamedTuple):
    """A damped spring that pulls one tract variable to `target` (mm, degrees or unitless) while it is active."""

    variable: str
    target: float
    hertz: float
    weights: tuple[float, ...]  # per articulator; heavier moves less
    alpha: float = 1.0  # strength in blending; 0 adds to overlapping gestures instead
    beta: float = 1.0
    damping: float = 1.0
    start: float = 0.0  # seconds
    end: float = 0.0
    rise: float = 0.0  # seconds of half-cosine ramp inside each end
    fall: float = 0.0


@dataclass(frozen=True)
class Score:
    """Timed gestures, with any word and phone labels."""

    gestures: Sequence[Gesture]
    duration: float
    labels: Mapping[str, Sequence[Interval]] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return round(self.duration * STEP_RATE)

    def gesture_tiers(self) -> dict[str, list[Interval]]:
        """The activation intervals as label tiers, each labelled with its target."""
        tiers: dict[str, list[Interval]] = {}
        for gesture in self.gestures:
            interval = Interval(round(gesture.start, 4), round(gesture.end, 4), f"{gesture.target:.3g}")
            tiers.setdefault(f"gesture {gesture.variable}", []).append(interval)
        return tiers


class Controls(NamedTuple):
    """The blended gestures at each step, in model units, per tract variable or per articulator."""

    stiffness: Float[np.ndarray, "... 8"]
    damping: Float[np.ndarray, "... 8"]
    pull: Float[np.ndarray, "... 8"]  # the shares' weighted sum of targets
    share: Float[np.ndarray, "... 8"]  # the shares' sum; the rest position makes up the difference from 1
    gate: Float[np.ndarray, "... 10"]
    weight: Float[np.ndarray, "... 10"]


def articulator_weights(**weights: float) -> tuple[float, ...]:
    """Weights given by name, in the order of `ARTICULATORS`."""
    return tuple(float(weights.get(name, 0.0)) for name in ARTICULATORS)


def blend(score: Score) -> Controls:
    """Share each tract variable among the gestures that are active on it, by their blending strengths."""
    gestures, steps, variables = score.gestures, score.steps, len(TV_NAMES)
    numbers = [(g.target, g.hertz, g.alpha, g.beta, g.damping, g.start, g.end, g.rise, g.fall) for g in gestures]
    table = np.array(numbers, float).reshape(-1, 9)
    gesture, step, activation = _activations(table[:, 5:] * STEP_RATE, steps)
    target, hertz, alpha, beta, ratio = table[gesture, :5].T
    variable = np.array([TV_NAMES.index(g.variable) for g in gestures], int)[gesture]
    cell = step * variables + variable

    def per_variable(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, steps * variables).reshape(steps, variables).astype(float)

    def of_others(values: np.ndarray) -> np.ndarray:
        return per_variable(values).ravel()[cell] - values

    share = activation / (1 + beta * of_others(alpha * activation))
    averaged = activation / (1 + of_others(activation))
    # Overlapping glottal gestures add their targets, but not their stiffness.
    spring_share = np.where(variable == TV_NAMES.index("GLO"), averaged, share)
    omega = 2 * np.pi * hertz

    total = per_variable(activation)
    control = np.minimum(total, 1)
    gate = np.minimum(total @ DEPENDS, 1)
    weights = np.array([g.weights for g in gestures], float).reshape(-1, len(ARTICULATORS))[gesture]
    weighted = weights * DEPENDS[variable] * (averaged * control.ravel()[cell])[:, None]
    summed = np.stack([np.bincount(step, column, steps) for column in weighted.T], axis=1)
    return Controls(
        stiffness=per_variable(spring_share * omega**2),
        damping=per_variable(spring_share * 2 * ratio * omega),
        pull=per_variable(share * target) / TO_PHYSICAL,
        share=per_variable(share),
        gate=gate,
        weight=(summed + 1 - gate) / (control @ DEPENDS + 1 - gate),
    )


def _activations(
    timing: Float[np.ndarray, "gestures 4"], steps: int
) -> tuple[Int[np.ndarray, " active"], Int[np.ndarray, " active"], Float[np.ndarray, " active"]]:
    """Gesture number, step and activation for every step on which a gesture is active."""
    start, end, rise, fall = np.rint(timing).astype(int).T
    first = np.clip(start, 0, steps)
    counts = np.maximum(np.minimum(end, steps) - first, 0)
    gesture = np.repeat(np.arange(len(counts)), counts)
    step = np.arange(counts.sum()) + (first - np.cumsum(counts) + counts)[gesture]
    rising = np.where(rise[gesture] > 0, (step - start[gesture]) / np.maximum(rise, 1)[gesture], 1)
    falling = (end[gesture] - step) / np.maximum(fall, 1)[gesture]
    return gesture, step, (1 - np.cos(np.pi * np.minimum(np.minimum(rising, falling), 1))) / 2

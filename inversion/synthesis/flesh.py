"""The articulator model of natural speech: a jaw that carries the lips and the tongue, and six sensors on them.

Each part takes the smoothest path that stays near its targets, each weighted by how firmly its phone holds it. A part
that nothing holds rides on those that carry it, and is already on its way to the next phone.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import solveh_banded

from inversion.core.channels import VIRTUAL_SENSORS
from inversion.synthesis.allophones import Hold
from inversion.synthesis.postures import PARTS, POSTURES

Trajectory = Float[np.ndarray, " steps"]


class Motion(NamedTuple):
    """How one part moves. Times are in seconds."""

    inertia: float  # resists acceleration: about the time that it takes to turn round under a vowel's hold
    drag: float  # resists speed, likewise
    lead: float  # by which it is ahead of the sound
    carriers: Mapping[str, float] = {}  # how far it goes with each millimetre of an earlier part


MOTIONS = {
    "jaw": Motion(0.022, 0.008, 0.005),
    "lips": Motion(0.016, 0.006, 0.009, {"jaw": -1.1}),
    "pout": Motion(0.02, 0.01, 0.011),
    "tuck": Motion(0.016, 0.008, 0.008),
    "front": Motion(0.024, 0.01, 0.005, {"jaw": 0.5}),
    "body": Motion(0.021, 0.008, 0.007, {"jaw": 0.8}),
    "dorsum": Motion(0.019, 0.008, 0.007, {"jaw": 0.4}),
    "reach": Motion(0.021, 0.012, 0.006, {"front": 0.9}),
    "tip": Motion(0.016, 0.01, 0.006, {"jaw": -0.8, "front": -0.3, "body": -0.2}),
    "velum": Motion(0.014, 0.01, 0.01),
    "glottis": Motion(0.008, 0.008, 0.0),
}
_BRIEF_SECONDS = 0.06  # a shorter hold is firmer in proportion, so that a quick stop still closes
_EDGE_SECONDS = 0.025  # a hold tightens and slackens over this time
_LOOSEST = 1e-3  # keeps the equations well conditioned

# Mean places in mm from the edge of the upper teeth, between those of two X-ray Microbeam speakers.
SENSOR_ORIGINS = {"UL": (14, 14), "LL": (10, -15), "JAW": (-1, -7.5), "TT": (-15, 2), "TB": (-32, 9), "TD": (-49, 10)}
_USUAL_LIP_GAP = 6.0
# These put the lips' protrusion and the places of the consonants and vowels near TADA's values.
_USUAL_PROTRUSION = 9.6
_USUAL_TIP_PLACE, _TIP_DEGREES_PER_MM = 65.5, 2.9
_USUAL_BODY_PLACE, _BODY_DEGREES_PER_MM = 122.0, 5.0
_BODY_ROOF = 7.5  # the height at which the back of the tongue touches
_DORSUM_STOP = 7.0  # its sensor is a little ahead of the contact, and stops lower
_BODY_SHARE = 0.9  # the roof is higher above the tongue's middle


def move(holds: Sequence[Hold], times: Trajectory) -> dict[str, Trajectory]:
    """The path of each of `PARTS` at evenly spaced `times`, which the holds cover."""
    starts, ends = np.array([(hold.start, hold.end) for hold in holds]).T
    targets = np.array([hold.posture.targets for hold in holds])
    lengths = np.maximum(ends - starts, 0.01)
    firmness = np.array([hold.posture.firmness for hold in holds]) * np.maximum(_BRIEF_SECONDS / lengths, 1)[:, None]
    edges = np.minimum(lengths / 2, _EDGE_SECONDS)
    neutral = dict(zip(PARTS, POSTURES["AX"].targets))
    paths: dict[str, Trajectory] = {}
    for column, part in enumerate(PARTS):
        motion = MOTIONS[part]
        heard = times + motion.lead
        current = np.maximum(np.searchsorted(starts, heard, side="right") - 1, 0)
        inside = np.minimum(heard - starts[current], ends[current] - heard) / edges[current]
        grip = np.sin(np.pi / 2 * np.clip(inside, 0, 1)) ** 2
        carried = sum(share * (paths[carrier] - neutral[carrier]) for carrier, share in motion.carriers.items())
        weights = firmness[current, column] * grip + _LOOSEST
        paths[part] = carried + _smoothest(targets[current, column] - carried, weights, motion, times[1] - times[0])
    return paths


def _smoothest(targets: Trajectory, weights: Trajectory, motion: Motion, step: float) -> Trajectory:
    """Minimise the sum of weights (x - targets)² + (drag x')² + (inertia² x'')²."""
    bands = np.zeros((3, len(targets)))  # the diagonal of the normal equations, and the two below it
    bands[0] = weights
    for stencil, cost in (((-1, 1), (motion.drag / step) ** 2), ((1, -2, 1), (motion.inertia / step) ** 4)):
        places = len(targets) - len(stencil) + 1
        for first, left in enumerate(stencil):
            for band, right in enumerate(stencil[first:]):
                bands[band, first : first + places] += cost * left * right
    return solveh_banded(bands, weights * targets, lower=True, check_finite=False)


def constrictions(paths: Mapping[str, Trajectory]) -> Float[np.ndarray, "steps 8"]:
    """The eight tract variables. A tongue gap is taken upwards, and a location follows how far back the part is."""
    lips = _lip_shifts(paths)
    highest = _soft_maximum(_BODY_SHARE * paths["body"], paths["dorsum"], softness=2)
    return np.column_stack(
        [
            paths["lips"],
            _USUAL_PROTRUSION + (lips["UL"][0] + lips["LL"][0]) / 2,
            paths["tip"],
            _USUAL_TIP_PLACE - _TIP_DEGREES_PER_MM * paths["reach"],
            _BODY_ROOF - highest,
            _USUAL_BODY_PLACE - _BODY_DEGREES_PER_MM * _tongue_front(paths),
            paths["velum"],
            paths["glottis"],
        ]
    )


def sensor_positions(paths: Mapping[str, Trajectory]) -> Float[np.ndarray, "steps 12"]:
    """x and y of each of `VIRTUAL_SENSORS`. Gaps overshoot, but the flesh stops at the roof."""
    jaw, reach, front = paths["jaw"], paths["reach"], _tongue_front(paths)
    roof_over_tip = 5.3 - 0.45 * reach
    shifts = _lip_shifts(paths) | {
        "JAW": (0.25 * jaw + 0.15 * paths["pout"] + 0.03 * reach, jaw),
        "TT": (reach, roof_over_tip - _pressed(paths["tip"])),
        "TB": (0.85 * front + 0.15 * reach, paths["body"]),
        "TD": (1.05 * front - 0.1 * reach, _DORSUM_STOP - _pressed(_DORSUM_STOP - paths["dorsum"])),
    }
    return np.hstack([np.column_stack(shifts[name]) + SENSOR_ORIGINS[name] for name in VIRTUAL_SENSORS])


def _tongue_front(paths: Mapping[str, Trajectory]) -> Trajectory:
    return 0.85 * paths["front"] + 0.15 * paths["reach"]


def _lip_shifts(paths: Mapping[str, Trajectory]) -> dict[str, tuple[Trajectory, Trajectory]]:
    jaw, pout, tuck = paths["jaw"], paths["pout"], paths["tuck"]
    parting = paths["lips"] - _USUAL_LIP_GAP
    own_parting = parting + jaw  # what the jaw does not account for
    pressing = _soft_maximum(-parting - 1, 0, softness=1.5)  # the upper lip comes down only to meet the lower
    upper_y = 0.12 * own_parting - 0.2 * pressing + 0.1 * jaw + 0.1 * pout + 1.1 * tuck
    return {
        "UL": (0.8 * pout - 0.07 * parting - 0.08 * pressing, upper_y),
        "LL": (0.7 * pout - 0.2 * own_parting + 0.44 * jaw - 1.5 * tuck, upper_y - parting),
    }


def _pressed(gap: Trajectory) -> Trajectory:
    """Soft tissue yields a little, and then no more."""
    return _soft_maximum(gap, -0.3)


def _soft_maximum(one: Trajectory, other: Trajectory | float, softness: float = 1) -> Trajectory:
    return softness * np.logaddexp(one / softness, other / softness)

"""The mouth of natural speech in TADA's geometry, on which the tube and the drawing are built."""

import numpy as np
from jaxtyping import Float

from inversion.synthesis.flesh import SENSOR_ORIGINS, Trajectory
from inversion.synthesis.frame import BODY_RADIUS_MM, WALL_RADIUS_MM

_USUAL_BITE_GAP = 5.5
# Millimetres by which the tongue moves for each millimetre of its gap, and (the last) each degree of its location.
_TIP_SLANT, _TIP_DROP, _BODY_DROP, _BODY_RETREAT = 0.75, 1.8, 1.35, 0.25
_PALATAL_DEGREES = 90
_FRICATIVE_GAP, _UNROUNDED, _GROOVE_MM = 1.5, 8.5, 4.0
BESIDE_TEETH_MM = 4.0  # air also passes round the sides of the front teeth


def radial_variables(variables: Float[np.ndarray, "steps 8"]) -> Float[np.ndarray, "steps 8"]:
    """The same tongue, with its gaps measured along rays from the wall's centre. A closure stays a closure."""
    tip_gap, tip_place, body_gap, body_place = variables.T[2:6]
    tip_x = WALL_RADIUS_MM * np.cos(np.radians(tip_place)) + _TIP_SLANT * np.maximum(tip_gap, 0)
    tip_y = WALL_RADIUS_MM * np.sin(np.radians(tip_place)) - _TIP_DROP * tip_gap
    freedom = WALL_RADIUS_MM - BODY_RADIUS_MM  # how far the body's centre can go before the tongue touches
    body_x = np.clip(_BODY_RETREAT * (_PALATAL_DEGREES - body_place), -0.8 * freedom, 0.8 * freedom)
    body_y = np.sqrt(freedom**2 - body_x**2) - _BODY_DROP * body_gap
    radial = variables.copy()
    radial[:, 2] = WALL_RADIUS_MM - np.hypot(tip_x, tip_y)
    radial[:, 3] = np.degrees(np.arctan2(tip_y, tip_x))
    radial[:, 4] = freedom - np.hypot(body_x, body_y)
    radial[:, 5] = 90 + np.degrees(np.arctan2(-body_x, body_y))
    return radial


def sounding_variables(variables: Float[np.ndarray, "steps 8"]) -> Float[np.ndarray, "steps 8"]:
    """For the tube, which sees only the midline. In a sibilant the lips flare, not round, and the tongue is grooved."""
    sounding = radial_variables(variables)
    sibilance = np.clip(2 - variables[:, 2] / _FRICATIVE_GAP, 0, 1)
    sounding[:, 0] *= 1 + sibilance
    sounding[:, 1] -= sibilance * np.maximum(variables[:, 1] - _UNROUNDED, 0)
    sounding[:, 4] += sibilance * np.clip(sounding[:, 4], 0, _GROOVE_MM)
    return sounding


def bite_gap(jaw_y: Trajectory) -> Trajectory:
    """Millimetres between the teeth, from the height of the jaw's sensor."""
    return np.maximum(_USUAL_BITE_GAP + SENSOR_ORIGINS["JAW"][1] - jaw_y, 0)

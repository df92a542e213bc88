"""The articulators of task dynamics: ten coordinates, and the tract variables that they produce.

Geometry and values are those of Haskins Laboratories' TADA. Lengths are in decimetres and angles in radians,
because the gestures' articulator weights are only meaningful in those units.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.core.channels import TRACT_VARIABLES
from inversion.synthesis.frame import BODY_RADIUS_MM, WALL_RADIUS_MM

# Lip protrusion, jaw angle, upper and lower lip height, tongue body length and angle, tip length and angle,
# nasal port, glottal width.
ARTICULATORS = ("LX", "JA", "UY", "LY", "CL", "CA", "TL", "TA", "NA", "GW")
JAW = ARTICULATORS.index("JA")
REST = np.array([0.09107, np.pi / 2 - 0.28, -0.00982, 0.00982, 0.76429, -0.21, 0.3125, 0, 0, 0])
RETURN_HZ = np.array([10.0, 2, 2, 2, 2, 2, 2, 2, 5, 20])

_BODY, _TIP = "JA CL CA", "JA CL CA TL TA"
_MOVED_BY = {"LA": "JA UY LY", "LP": "LX", "TTCD": _TIP, "TTCL": _TIP, "TBCD": _BODY, "TBCL": _BODY}
_MOVED_BY |= {"VEL": "NA", "GLO": "GW"}
DEPENDS = np.array([[name in _MOVED_BY[tv.name].split() for name in ARTICULATORS] for tv in TRACT_VARIABLES], float)
TO_PHYSICAL = np.array([{"mm": 100.0, "deg": 180 / np.pi, "": 1.0}[tv.unit] for tv in TRACT_VARIABLES])

_WALL_CENTRE = (0.73393, -0.45625)  # from the jaw hinge


def teeth_gap(jaw: Any) -> Any:
    """Between the upper and lower teeth, at jaw angles in a JAX or NumPy array."""
    return 1.12857 * jaw.__array_namespace__().cos(jaw) - 1.14375 * np.cos(1.382)


def task_variables(articulators: Float[jax.Array, "... 10"]) -> Float[jax.Array, "... 8"]:
    """The tract variables of a posture, in model units."""
    lx, ja, uy, ly, cl, ca, tl, ta, na, gw = jnp.moveaxis(articulators, -1, 0)
    wall, radius = WALL_RADIUS_MM / 100, BODY_RADIUS_MM / 100
    body_x = cl * jnp.sin(ja + ca) - _WALL_CENTRE[0]
    body_y = -cl * jnp.cos(ja + ca) - _WALL_CENTRE[1]
    root, blade = ja + 0.55 * np.pi, ja + ta + 4.48 * (cl - 0.84821)
    tip_x = body_x + radius * jnp.sin(root) + tl * jnp.sin(blade)
    tip_y = body_y - radius * jnp.cos(root) - tl * jnp.cos(blade)
    return jnp.stack(
        [
            teeth_gap(ja) + uy - ly,
            lx,
            wall - jnp.sqrt(tip_x**2 + tip_y**2),
            _angle(tip_x, tip_y),
            wall - radius - jnp.sqrt(body_x**2 + body_y**2),
            _angle(body_x, body_y),
            na,
            gw,
        ],
        axis=-1,
    )


def _angle(x: jax.Array, y: jax.Array) -> jax.Array:
    # The branch cut points down, where the tongue never goes; TADA's arccos folds at 0 and 180 degrees.
    return np.pi / 2 + jnp.arctan2(-x, y)

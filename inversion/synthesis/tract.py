"""The shape of the airway: from the articulators' positions to an area function, in mm and mm²."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.synthesis.articulators import REST
from inversion.synthesis.frame import BODY_RADIUS_MM, WALL_RADIUS_MM

LOWER_SECTIONS = 14  # stacked in the pharynx, below the wall's centre
BEND_SECTIONS = 22  # fanned around that centre, from the pharynx to the teeth
TEETH_SECTIONS = 1
VELUM_SECTION = 18  # the nasal branch leaves here
SECTIONS = LOWER_SECTIONS + BEND_SECTIONS + TEETH_SECTIONS
SECTION_MM = 4.3
CLOSED_AREA = 0.02
_LARYNX_SECTIONS = 4
_HYOID_DEPTH = 32.0
_GROOVE_MM = 5.0  # the width of a nearly closed airway


class Shape(NamedTuple):
    """What turns a midsagittal outline into a tube. The defaults were fitted by least squares, so that the default
    speaker's vowels have the formants of TADA's own output (AA, AE) and of Peterson and Barney's men."""

    # Area beside the groove at a cross distance of 10 mm, at evenly spaced places from the hyoid to the teeth.
    areas: tuple[float, ...] = (104, 30.7, 90.2, 44.2, 53.2, 32.8, 84.8, 379)
    exponents: tuple[float, ...] = (1.46, 2.73, 2.43)  # of area against distance, likewise
    angles: tuple[float, ...] = (180, 142, 110, 74.2, 38.1)  # of the bend's sections, likewise
    larynx_area: float = 135
    blade_bulge: float = 0.784  # below 1, the blade drops away behind the tip sooner
    floor_distance: float = 23.1  # from the wall to the floor of the mouth, in front of the tongue
    lip_width: float = 44
    rounded_lip_width: float = 16.1
    lip_length: float = 2.85
    rounded_lip_length: float = 5.97


class Tube(NamedTuple):
    """The airway in each frame."""

    areas: Float[jax.Array, "frames sections"]  # from the glottis to the teeth
    lip_area: Float[jax.Array, " frames"]
    lip_length: Float[jax.Array, " frames"]


def _spread(knots: tuple[float, ...], count: int) -> jax.Array:
    return jnp.interp(jnp.linspace(0, 1, count), jnp.linspace(0, 1, len(knots)), jnp.asarray(knots, float))


def bend_distances(
    variables: Float[jax.Array, "frames 8"], angles: Float[jax.Array, " rays"], shape: Shape
) -> Float[jax.Array, "frames rays"]:
    """From the wall to the tongue, along rays from the wall's centre at `angles` degrees."""
    tip_gap, tip_place, body_gap, body_place = (variables[:, [column]] for column in range(2, 6))

    def to_body(angle: jax.Array) -> jax.Array:
        centre, turn = WALL_RADIUS_MM - BODY_RADIUS_MM - body_gap, jnp.radians(angle - body_place)
        chord = jnp.sqrt(jnp.maximum(BODY_RADIUS_MM**2 - (centre * jnp.sin(turn)) ** 2, 0))
        return WALL_RADIUS_MM - centre * jnp.cos(turn) - chord

    # The tip is as broad as a section, so that a closure cannot slip between two of them.
    behind = jnp.maximum(angles - tip_place - 4, 0)
    ahead = jnp.maximum(tip_place - angles - 4, 0)
    joint = jnp.maximum(tip_place + 35, 85)
    along = behind / (joint - tip_place)
    blade = tip_gap + (to_body(joint) - tip_gap) * jnp.minimum(along, 1) ** shape.blade_bulge
    blade += 30 * jnp.maximum(along - 1, 0)
    # Behind the alveolar ridge, the raised tip uncovers a cavity beneath it.
    opening = 0.2 + 1.5 * jax.nn.sigmoid((tip_place - 62) / 1.5)
    underside = jnp.minimum(tip_gap + opening * ahead, jnp.maximum(tip_gap, shape.floor_distance))
    return jnp.minimum(to_body(angles), jnp.where(ahead > 0, underside, blade))


def pharynx_distances(variables: Any, depths: Any) -> Any:
    """From the rear wall to the tongue root, at `depths` below the wall's centre."""
    xp: Any = variables.__array_namespace__()  # NumPy for drawings, which then need no compiling
    centre, place = WALL_RADIUS_MM - BODY_RADIUS_MM - variables[:, [4]], xp.radians(variables[:, [5]])
    x, y = centre * xp.cos(place), centre * xp.sin(place)
    # The root leaves the body for the hyoid, which follows the body part of the way.
    leave = xp.maximum(12 - y, 0)
    height = xp.minimum(y + xp.minimum(depths, leave), BODY_RADIUS_MM)
    body = WALL_RADIUS_MM + x - xp.sqrt(BODY_RADIUS_MM**2 - height**2)
    hyoid = 19 + 0.7 * x
    return body + (hyoid - body) * xp.clip((depths - leave) / (_HYOID_DEPTH - leave), 0, 1)


def tube(variables: Float[jax.Array, "frames 8"], teeth_gap: Float[jax.Array, " frames"], shape: Shape) -> Tube:
    """The area function, from tract variables in physical units and the gap between the teeth."""
    depths = SECTION_MM * (np.arange(LOWER_SECTIONS - _LARYNX_SECTIONS)[::-1] + 0.5)
    distances = jnp.concatenate(
        [
            pharynx_distances(variables, jnp.asarray(depths)),
            bend_distances(variables, _spread(shape.angles, BEND_SECTIONS), shape),
            jnp.repeat(teeth_gap[:, None] + 2, TEETH_SECTIONS, axis=1),
        ],
        axis=1,
    )
    count = distances.shape[1]
    relative = jnp.maximum(distances, 1e-3) / 10
    areas = _GROOVE_MM * 10 * relative + _spread(shape.areas, count) * relative ** _spread(shape.exponents, count)
    areas = jnp.concatenate([jnp.full((len(areas), _LARYNX_SECTIONS), shape.larynx_area), areas], axis=1)

    aperture, rounding = jnp.maximum(variables[:, 0], 0), (variables[:, 1] - 100 * REST[0]) / 3
    widest = shape.lip_width * (shape.rounded_lip_width / shape.lip_width) ** rounding
    lip_area = np.pi / 4 * aperture * widest * jnp.tanh(6 * aperture / widest)
    lip_length = shape.lip_length * (shape.rounded_lip_length / shape.lip_length) ** rounding
    return Tube(jnp.maximum(areas, CLOSED_AREA), jnp.maximum(lip_area, CLOSED_AREA), lip_length)


def narrowest(airway: Tube) -> tuple[Float[jax.Array, " frames"], Float[jax.Array, "frames sections+1"]]:
    """The least area in front of the velum, and each section's share of the pressure drop, with the lips last."""
    areas = jnp.concatenate([airway.areas, airway.lip_area[:, None]], axis=1)
    narrowness = jnp.where(np.arange(SECTIONS + 1) >= VELUM_SECTION, areas**-4, 0)
    return areas[:, VELUM_SECTION:].min(axis=1), narrowness / narrowness.sum(axis=1, keepdims=True)


def glottal_area(glottis: Float[jax.Array, " frames"]) -> Float[jax.Array, " frames"]:
    """From GLO, as TADA gives it to HLsyn."""
    return jnp.clip(4 + jnp.sign(glottis) * (10 * glottis) ** 2, 0, 40)


def port_area(velum: Float[jax.Array, " frames"]) -> Float[jax.Array, " frames"]:
    """Of the way to the nose, from VEL."""
    return jnp.maximum(400 * velum, CLOSED_AREA)

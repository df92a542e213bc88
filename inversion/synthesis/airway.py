"""The airway of natural speech: from where the articulators are to an area function, by a map fitted to real speech.

A small network gives the open airway's shape. The lips, tip and body then each narrow it by their own gap, so that
their closures are closures whatever the network has learned.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.core.tracks import Tracks
from inversion.synthesis.tract import CLOSED_AREA, SECTIONS, Tube

Physics = Mapping[str, Any]  # the fitted constants that all speakers share; `training.voice.start` lists them

# What shapes the airway, with a usual value and spread for each. TUCK is how far the lower lip is behind the upper.
_MOUTH = {"LA": (6, 5), "LP": (9.6, 1.5), "TTCD": (5, 5), "TTCL": (65, 12), "TBCD": (6, 4), "TBCL": (122, 18)}
_MOUTH |= {"JAW_y": (-7.5, 2.5), "TB_y": (9, 3.5), "TD_y": (10, 3.5), "TUCK": (4, 1.2)}
ARTICULATION = (*_MOUTH, "VEL", "GLO")
MOUTH_COUNT = len(_MOUTH)
_USUAL, _SPREAD = np.array(list(_MOUTH.values()), np.float32).T
GAP_COLUMNS = np.array([ARTICULATION.index(name) for name in ("LA", "TTCD", "TBCD")])
_PLACES = np.array([ARTICULATION.index(name) for name in ("TTCL", "TBCL")])
_CLARITY = {"LP": 0.25, "TBCL": 0.25, "TB_y": 0.2}
AREA_KNOTS, BUILD_KNOTS, STYLES = 19, 8, 4
# Air may pass beside or along the lips, tip and body until their gap is this far below 0.
_MOST_GROOVE_MM = np.array([0.3, 0.3, 1.2], np.float32)
_FIRMEST_MM = -1.0
_CONTACT_MM = 0.2  # over which flesh goes from just open to shut
_SEALED_MM = 0.02


class Details(NamedTuple):
    """The network's outputs beside the areas. Each is 0 for a plain tract; triples are the lips, tip and body."""

    widths: Float[jax.Array, "frames 3"]
    grooves: Float[jax.Array, "frames 3"]
    places: Float[jax.Array, "frames 2"]
    bluntness: Float[jax.Array, "frames 2"]
    lip_length: Float[jax.Array, "frames 1"]
    jet: Float[jax.Array, "frames 3"]  # how squarely it strikes an obstacle, how far downstream, and how sharp that is


_DETAIL_SIZES = (3, 3, 2, 2, 1, 3)
NETWORK_OUTPUTS = AREA_KNOTS + sum(_DETAIL_SIZES)


def articulation(tracks: Tracks) -> Float[np.ndarray, "steps 12"]:
    """`ARTICULATION`, from the tract variables and sensors of the articulator model."""
    return np.column_stack(
        [tracks["UL_x"] - tracks["LL_x"] if name == "TUCK" else tracks[name] for name in ARTICULATION]
    )


def clearer(moves: Float[np.ndarray, "steps 12"]) -> Float[np.ndarray, "steps 12"]:
    """A fit to running speech draws every vowel towards the mean. This moves them apart again."""
    gains = np.array([_CLARITY.get(name, 0) for name in _MOUTH])
    return moves + np.pad(gains * (moves[:, :MOUTH_COUNT] - _USUAL), ((0, 0), (0, len(ARTICULATION) - MOUTH_COUNT)))


def standard_mouth(moves: Float[Any, "frames 12"]) -> Float[jax.Array, "frames 10"]:
    """The network's inputs. Pressing a closure harder does not change the airway."""
    least = np.where(np.isin(np.arange(MOUTH_COUNT), GAP_COLUMNS), _FIRMEST_MM, -np.inf).astype(np.float32)
    return (jnp.maximum(moves[:, :MOUTH_COUNT], least) - _USUAL) / _SPREAD


def ramps(knots: int, positions: Float[np.ndarray, " points"]) -> Float[np.ndarray, "knots points"]:
    """Interpolates evenly spaced knots to `positions`, which run from 0 to 1."""
    distances = np.abs(np.clip(positions, 0, 1) * (knots - 1) - np.arange(knots)[:, None])
    return np.maximum(1 - distances, 0).astype(np.float32)


def departures(
    physics: Physics, mouth: Float[jax.Array, "frames 10"], style: Float[jax.Array, "frames styles"]
) -> Float[jax.Array, "frames outputs"]:
    """How the airway differs from its linear sketch. `style` is a speaker's way of making each posture."""
    first = jnp.tanh(mouth @ physics["first"] + style @ physics["style"] + physics["first_bias"])
    second = jnp.tanh(first @ physics["second"] + physics["second_bias"])
    return second @ physics["last"] + physics["last_bias"]


def shape_airway(
    physics: Physics,
    moves: Float[jax.Array, "frames 12"],
    build: Float[jax.Array, "frames knots"],
    style: Float[jax.Array, "frames styles"],
) -> tuple[Tube, Details]:
    """`build` is the logarithm of how much wider than usual the speaker is, from the glottis to the teeth."""
    mouth, along = standard_mouth(moves), np.linspace(0, 1, SECTIONS)
    outputs = departures(physics, mouth, style)
    details = Details(*jnp.split(outputs[:, AREA_KNOTS:], np.cumsum(_DETAIL_SIZES)[:-1], axis=1))
    knots = physics["sketch_bias"] + mouth @ physics["sketch"] + outputs[:, :AREA_KNOTS]
    open_areas = jnp.exp(knots @ ramps(AREA_KNOTS, along) + build @ ramps(BUILD_KNOTS, along)) + 15

    grooves = _MOST_GROOVE_MM * jax.nn.sigmoid(details.grooves)
    gaps = _CONTACT_MM * jax.nn.softplus((moves[:, GAP_COLUMNS] + grooves) / _CONTACT_MM) + 1e-4
    widths = jnp.exp(details.widths) * np.array([14, 18, 24], np.float32)
    openings = widths * gaps ** physics["gap_powers"] * jnp.tanh(gaps / _SEALED_MM)
    unbounded = np.array([31, 24.3], np.float32) - 1.7 * mouth[:, _PLACES] + 2 * jnp.tanh(details.places)
    places = jnp.minimum(unbounded, SECTIONS - 1)
    # A constriction is a section long at its narrowest, so that a closure cannot slip between two of them.
    beside = jnp.maximum(jnp.abs(np.arange(SECTIONS, dtype=np.float32) - places[..., None]) - 0.5, 0)
    flare = np.array([40, 12], np.float32) * jnp.exp(-details.bluntness)
    constricted = openings[:, 1:, None] + flare[..., None] * beside**2
    areas = 1 / (1 / open_areas + (1 / constricted).sum(axis=1))
    lip_length = 4 * jnp.exp(details.lip_length[:, 0] + 0.2 * mouth[:, ARTICULATION.index("LP")])
    return Tube(areas + CLOSED_AREA, openings[:, 0] + CLOSED_AREA, lip_length), details

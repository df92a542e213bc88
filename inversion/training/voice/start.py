"""Where the fit starts: the constants of the voice of task dynamics, and a linear sketch of its tube."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.synthesis.airway import (
    AREA_KNOTS,
    ARTICULATION,
    MOUTH_COUNT,
    NETWORK_OUTPUTS,
    STYLES,
    ramps,
    standard_mouth,
)
from inversion.synthesis.fitted_sound import CURVE_KNOTS
from inversion.synthesis.radial import bite_gap, radial_variables
from inversion.synthesis.resonance import Lining
from inversion.synthesis.tract import SECTIONS, Shape, tube

_HIDDEN = 48
# Each is fitted as a multiple of its first value, within the factor that follows it.
BOUNDED = {
    "gap_powers": ([1.1, 1, 1], 1.3),  # of a constriction's area against its gap: lips, tip and body
    "wall_hertz": (190, 1.4),
    "wall_damping": (65, 2),  # Hz
    "wall_gain": (1, 4),
    "wall_cutoff": (250, 2),  # Hz
    "nose_heat": (300, 3),
    "nose_areas": (Lining().nose_areas, 5),
    "port": (800, 4),  # mm² for each unit of VEL
    "port_threshold": (0.01, 5),
    "spread": (1, 1.6),  # of the glottis, against TADA's
    "widest_voiced": (11, 1.6),  # mm² of glottis
    "voicing_edge": (1.5, 1.5),  # mm²
    "driving_power": (1.5, 1.7),  # of the voice's strength against the pressure across the glottis
    "open_softening": (0.3, 6),
    "weak_softening": (0.3, 6),
    "glottal_loss": (0.8, 1.5),
    "leak": (1, 2.5),  # mm²
    "filling": (0.2, 2.5),  # s mm²
    "jet_area": (4, 3),  # mm², below which a jet weakens
    "jet_power": (1, 1.4),
    "jet_loss": (1, 1.6),
}


def first_constants(moves: Float[np.ndarray, "frames 12"], random: np.random.Generator) -> dict[str, np.ndarray]:
    """All that the speakers share. The bounded constants are 0 here; `moves` are a sample of the articulation."""
    along = np.linspace(0, 1, CURVE_KNOTS)
    constants = {
        "first": random.normal(0, 0.7 / np.sqrt(MOUTH_COUNT), (MOUTH_COUNT, _HIDDEN)),
        "style": random.normal(0, 0.5, (STYLES, _HIDDEN)),
        "first_bias": random.normal(0, 0.5, _HIDDEN),
        "second": random.normal(0, 1 / np.sqrt(_HIDDEN), (_HIDDEN, _HIDDEN)),
        "second_bias": np.zeros(_HIDDEN),
        "last": np.zeros((_HIDDEN, NETWORK_OUTPUTS)),
        "last_bias": np.zeros(NETWORK_OUTPUTS),
        "voice_curve": 0.9 - 3.5 * along,
        "breath_curve": -1 - 2 * along,
        "hiss_curve": np.full(CURVE_KNOTS, -0.5),
        "bandwidth": np.zeros(CURVE_KNOTS),
        "sinuses": np.zeros(CURVE_KNOTS),
        "delays": np.zeros(len(ARTICULATION)),
        **{name: np.zeros_like(first, float) for name, (first, _) in BOUNDED.items()},
        **_sketch(moves),
    }
    return {name: value.astype(np.float32) for name, value in constants.items()}


def _sketch(moves: Float[np.ndarray, "frames 12"]) -> dict[str, np.ndarray]:
    """The least-squares line from the mouth to the log areas of TADA's geometry, with its closures opened."""
    variables = radial_variables(moves[:, :8])
    teeth_gap = bite_gap(moves[:, ARTICULATION.index("JAW_y")]) + 8
    areas = np.asarray(tube(jnp.asarray(variables), jnp.asarray(teeth_gap), Shape()).areas)
    knots = np.log(areas + 40) @ np.linalg.pinv(ramps(AREA_KNOTS, np.linspace(0, 1, SECTIONS)))
    mouth = np.column_stack([standard_mouth(moves), np.ones(len(moves))])
    line = np.linalg.solve(mouth.T @ mouth + 0.02 * len(moves) * np.diag([1] * MOUTH_COUNT + [0]), mouth.T @ knots)
    return {"sketch": line[:-1], "sketch_bias": line[-1]}

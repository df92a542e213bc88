"""The voice of task dynamics: a tube cut from TADA's geometry, with sources whose constants were set, not fitted."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float

from inversion.synthesis.resonance import Boundaries, Medium, flow_resistance, glottal_conductance, medium, transfer
from inversion.synthesis.sound import BIN_HERTZ, Drive, Excitation, frame_spectra, oral_pressures, render
from inversion.synthesis.speakers import Phonation, Speaker
from inversion.synthesis.tract import SECTIONS, Shape, Tube, glottal_area, narrowest, port_area, tube

_WALL_LEAK = 1.5  # mm²: the yielding walls take up this much flow, which keeps a closed tract voiced for a while
_FILLING = 0.2  # s mm²
# How well a jet turns into sound, by where it forms: best where it strikes the teeth, worst at the lips.
_EFFICIENCY = np.interp(np.arange(SECTIONS + 1), [28, 30, 32, 33, 34, 36, 37], [0.5, 1.6, 3, 1.6, 0.03, 0.03, 0.2])


def render_tada(
    drives: Sequence[Drive], speaker: Speaker, random: np.random.Generator
) -> list[Float[np.ndarray, " samples"]]:
    """The controls are the eight tract variables in TADA's geometry, and then the gap between the teeth in mm."""
    air = medium(BIN_HERTZ, speaker.pharynx_scale, speaker.mouth_scale, speaker.nose_scale)
    return render(drives, _tada_spectra, (_as_arrays(speaker.shape), _as_arrays(speaker.voice), air), random)


def _as_arrays(settings: Shape | Phonation) -> Shape | Phonation:
    return type(settings)._make(np.asarray(value, np.float32) for value in settings)


def _tada_spectra(
    oral_pressure: jax.Array, drive: Drive, excitation: Excitation, constants: tuple[Shape, Phonation, Medium]
) -> tuple[jax.Array, Complex[jax.Array, "frames bins"]]:
    shape, voice, air = constants
    controls, lungs = jnp.asarray(drive.controls[1:]), jnp.asarray(drive.lungs[1:])
    airway = tube(controls[:, :8], controls[:, 8], shape)
    glottis, port = glottal_area(controls[:, 7]), port_area(controls[:, 6])
    oral_pressure, across_glottis, boundaries = _airflow(oral_pressure, airway, glottis, port, lungs)
    through_tract, from_constriction = transfer(airway, boundaries, air)

    # The folds vibrate while they are near each other and enough pressure drives them.
    adduction = jax.nn.sigmoid((11 - glottis) / 1.8) * jnp.minimum(glottis / 3, 1)
    voicing = (adduction * jnp.maximum(across_glottis - 0.12, 0))[:, None]
    breath = (0.0016 * voice.breathiness * glottis * across_glottis)[:, None]
    frequency = jnp.asarray(BIN_HERTZ, jnp.float32)
    tilt = frequency / voice.tilt_hertz * (jnp.maximum(glottis, 4) / 4)[:, None]
    softening = jax.lax.complex(voicing / (1 + tilt**2), -voicing * tilt / (1 + tilt**2))
    # The sources are differentiated already, which is what radiation does to the flow at the lips.
    pulses = frame_spectra(_glottal_pulses(excitation.cycle, voice.open_quotient))
    glottal = pulses * softening + frame_spectra(excitation.noise[0]) * (breath * (frequency / (frequency + 600)))
    hiss = frame_spectra(excitation.noise[1]) * (voice.frication * frequency**2 / (frequency**2 + 3000**2))
    # Oral pressure also shakes the neck and cheeks, which is all that is heard of a voiced closure.
    through_walls = (0.25 / (1 + 1j * BIN_HERTZ / 250) ** 3).astype(np.complex64)
    return oral_pressure, 0.3 * (glottal * (through_tract + through_walls) + hiss * from_constriction)


def _airflow(
    oral_pressure: jax.Array,
    airway: Tube,
    glottis: Float[jax.Array, " steps"],
    port: Float[jax.Array, " steps"],
    lungs: Float[jax.Array, " steps"],
) -> tuple[jax.Array, jax.Array, Boundaries]:
    constriction, share = narrowest(airway)
    oral_pressure, oral = oral_pressures(oral_pressure, lungs, glottis, constriction + port + _WALL_LEAK, _FILLING)
    across_glottis = jnp.maximum(lungs - oral, 0)
    jet = 0.22 * oral * jnp.sqrt(jnp.minimum(constriction, 30)) * jnp.minimum(constriction / 2, 1)
    strength = share * _EFFICIENCY * jet[:, None]
    # A jet makes its noise two sections downstream, or at the lips.
    turbulence = jnp.pad(strength[:, :-2], ((0, 0), (2, 0))).at[:, -1].add(strength[:, -2:].sum(axis=1))
    boundaries = Boundaries(
        glottal_area=glottis,
        glottal_conductance=glottal_conductance(glottis, across_glottis),
        port_area=port,
        resistance=share * flow_resistance(constriction, oral)[:, None],
        turbulence=turbulence,
    )
    return oral_pressure, across_glottis, boundaries


def _glottal_pulses(
    cycle: Float[jax.Array, "steps samples+1"], open_quotient: float
) -> Float[jax.Array, "steps samples"]:
    """The change per sample of a flow that rises slowly and shuts abruptly (Klatt and Klatt 1990)."""
    opened = jnp.minimum(cycle / open_quotient, 1)
    return jnp.diff(27 / 4 * opened**2 * (1 - opened), axis=1)

"""Plane-wave acoustics of the branched, lossy tube (the chain matrices of Sondhi and Schroeter 1987).

Wall and heat losses do not depend on a section's area, so the matrix of a run of equal sections is a polynomial
in the round-trip factor of one. The chain is multiplied out on those few coefficients, and one matrix product then
evaluates it at every frequency. Impedances are in units of (air's characteristic impedance) / cm².
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float

from inversion.synthesis.tract import SECTION_MM, SECTIONS, VELUM_SECTION, Tube

SOUND_SPEED = 350_000.0  # mm/s, in warm, moist air
_JET_MACH = 0.107  # of air driven by the full lung pressure, 8 cm of water
_NOSE_MM, _PORT_MM, _GLOTTIS_MM = 105.0, 12.0, 4.0


class Medium(NamedTuple):
    """Everything per frequency that stays fixed while one speaker talks."""

    wavenumber: Float[np.ndarray, " frequencies"]  # per mm
    impedance_scale: Complex[np.ndarray, " frequencies"]  # the yielding walls' effect on characteristic impedance
    pharynx_powers: Complex[np.ndarray, "powers frequencies"]  # powers of the round-trip factor
    mouth_powers: Complex[np.ndarray, "powers frequencies"]
    pharynx_passage: Complex[np.ndarray, " frequencies"]  # the one-way factors that the polynomials leave out
    mouth_passage: Complex[np.ndarray, " frequencies"]
    nose_impedance: Complex[np.ndarray, " frequencies"]
    nose_gain: Complex[np.ndarray, " frequencies"]  # flow at the nostrils per flow through the port


class Boundaries(NamedTuple):
    """Per frame: what the airflow adds to the tube."""

    glottal_area: Float[jax.Array, " frames"]  # mm²
    glottal_conductance: Float[jax.Array, " frames"]
    port_area: Float[jax.Array, " frames"]  # mm²
    resistance: Float[jax.Array, "frames sections+1"]  # in series, the lips last
    turbulence: Float[jax.Array, "frames sections+1"]  # strength of the pressure source at each section's inlet


class Lining(NamedTuple):
    """What the tube and the nose are made of."""

    wall_hertz: Any = 190.0  # the resonance of a closed tract, whose walls yield
    wall_damping_hertz: Any = 65.0
    extra_bandwidth: Any = 0.0  # Hz, at each frequency: the losses that plane waves leave out
    nose_heat: Any = 72.0  # its loss to the walls, where the mouth's is 4
    nose_areas: Any = (1.6, 2.4, 3.4, 4.2, 4.2, 3.4, 2.4, 1.7, 1.3, 1.0)  # cm², from the port to the nostrils


_PLAIN_LINING = Lining()


def medium(
    hertz: Float[np.ndarray, " frequencies"],
    pharynx_scale: Any,
    mouth_scale: Any,
    nose_scale: Any,
    lining: Lining = _PLAIN_LINING,
    xp: Any = np,
) -> Medium:
    """For a speaker whose pharynx, mouth and nose are these multiples of the default's lengths.

    With `jax.numpy` as `xp`, it can be differentiated.
    """
    s = 2j * np.pi * np.maximum(hertz, 10)
    wall_resonance, wall_damping = 2 * np.pi * lining.wall_hertz, 2 * np.pi * lining.wall_damping_hertz
    wall = s * wall_resonance**2 / ((s + wall_damping) * s + (30 * np.pi) ** 2)

    def line(heat: Any) -> tuple[Any, Any]:
        series, shunt = s + xp.sqrt(heat * s), s + wall + xp.sqrt(heat * s)
        scale = xp.sqrt(series / shunt)
        return (scale * shunt + np.pi * lining.extra_bandwidth) / SOUND_SPEED, scale

    propagation, scale = line(4)
    nose_propagation, nose_line = line(lining.nose_heat)
    wavenumber = 2 * np.pi * hertz / SOUND_SPEED
    angle = nose_propagation * nose_scale * _NOSE_MM / len(lining.nose_areas)
    cosh, sinh = xp.cosh(angle), xp.sinh(angle)
    pressure, flow = radiation(wavenumber, 100 * lining.nose_areas[-1]), xp.ones_like(cosh)
    for area in lining.nose_areas[::-1]:
        impedance = nose_line / area
        pressure, flow = cosh * pressure + sinh * flow * impedance, cosh * flow + sinh * pressure / impedance
    runs = ((pharynx_scale, VELUM_SECTION), (mouth_scale, SECTIONS - VELUM_SECTION))
    powers = [xp.exp(-2 * SECTION_MM * size * xp.outer(np.arange(count + 1), propagation)) for size, count in runs]
    passages = [xp.exp(-SECTION_MM * size * count * propagation) for size, count in runs]
    spectra = (scale, *powers, *passages, pressure / flow, 1 / flow)
    return Medium(wavenumber.astype(np.float32), *(spectrum.astype(np.complex64) for spectrum in spectra))


def glottal_conductance(
    area: Float[jax.Array, " frames"], pressure: Float[jax.Array, " frames"]
) -> Float[jax.Array, " frames"]:
    """Of a glottis of `area` mm², with this share of the lungs' full pressure across it."""
    return area / (100 * _JET_MACH * jnp.sqrt(pressure + 0.05)) / 3


def flow_resistance(
    area: Float[jax.Array, " frames"], pressure: Float[jax.Array, " frames"]
) -> Float[jax.Array, " frames"]:
    """Of a constriction: its jet's share, and viscosity's."""
    return 100 * _JET_MACH * jnp.sqrt(pressure) / area + 2 / area**2


def radiation(wavenumber: Any, area: Any) -> Any:
    """A piston in a baffle, as a resistance in parallel with a mass."""
    resistance, reactance = 128 / (9 * np.pi**2), wavenumber * (area / np.pi) ** 0.5 * 8 / (3 * np.pi)
    share = 100 / area * resistance * reactance / (resistance**2 + reactance**2)
    return share * reactance + 1j * share * resistance


def transfer(
    tube: Tube, boundaries: Boundaries, air: Medium
) -> tuple[Complex[jax.Array, "frames frequencies"], Complex[jax.Array, "frames frequencies"]]:
    """Flow out of the lips and nose: per glottal flow, and per turbulent pressure."""
    impedance = 100 / tube.areas
    parts = (impedance, boundaries.resistance[:, :-1], boundaries.turbulence[:, :-1])
    back = _evaluate(_chain(*(part[:, :VELUM_SECTION] for part in parts)), air.pharynx_powers)
    front = _evaluate(_chain(*(part[:, VELUM_SECTION:] for part in parts)), air.mouth_powers)

    # A solution that satisfies the glottal end is carried to the velum, joined by the nose, and carried on to the
    # lips. By reciprocity, its flow at any place gives the response to a pressure source there.
    k, per_scale = air.wavenumber, 1 / air.impedance_scale
    conductance = boundaries.glottal_conductance[:, None]
    lag = conductance * k * _GLOTTIS_MM * 100 / jnp.maximum(boundaries.glottal_area[:, None], 0.1)
    glottis = jax.lax.complex(conductance / (1 + lag**2), -conductance * lag / (1 + lag**2)) * air.impedance_scale
    pressure, flow = (back[row, 0] + back[row, 1] * glottis for row in (0, 1))
    nose = (air.nose_impedance + (0.01 + 1j * k * _PORT_MM) * (100 / boundaries.port_area[:, None])) * per_scale
    joined = pressure * nose, flow * nose + pressure

    lip_area = tube.lip_area[:, None]
    lip_mass = 1j * (k * tube.lip_length[:, None] * 100 / lip_area)
    lips = (radiation(k, lip_area) + lip_mass + boundaries.resistance[:, -1:]) * per_scale
    load = [front[0, column] + lips * front[1, column] for column in (0, 1)]
    determinant = load[0] * joined[0] + load[1] * joined[1]
    inverse = determinant.conj() * (1 / (determinant.real**2 + determinant.imag**2))

    voice = air.pharynx_passage * (air.mouth_passage * nose + load[1] * air.nose_gain)
    sources = [front[2, column] + boundaries.turbulence[:, -1:] * front[1, column] for column in (0, 1)]
    noise = (sources[0] * joined[0] + sources[1] * joined[1]) * per_scale
    return voice * inverse, noise * inverse


def _chain(
    impedance: Float[jax.Array, "frames sections"],
    resistance: Float[jax.Array, "frames sections"],
    turbulence: Float[jax.Array, "frames sections"],
) -> Float[jax.Array, "3 2 frames sections+1"]:
    """Coefficients of the chain matrix, and below it the sum of flows at the sources."""
    frames, sections = impedance.shape

    def section(state: Any, values: Any) -> tuple[Any, None]:
        (pressure, flow, sources), (impedance, resistance, turbulence) = state, values
        pressure += resistance * flow
        outgoing = (pressure + impedance * flow) / 2
        returning = jnp.pad((pressure - impedance * flow)[:, :-1] / 2, ((0, 0), (1, 0), (0, 0)))
        return (outgoing + returning, (outgoing - returning) / impedance, sources + turbulence * flow), None

    zero = jnp.zeros((2, sections + 1, frames))
    identity = zero.at[0, 0].set(1), zero.at[1, 0].set(1), zero
    state, _ = jax.lax.scan(section, identity, (impedance.T, resistance.T, turbulence.T))
    return jnp.stack(state).swapaxes(-1, -2)


def _evaluate(coefficients: jax.Array, powers: np.ndarray) -> jax.Array:
    real, imaginary = (jnp.matmul(coefficients, part, precision="highest") for part in (powers.real, powers.imag))
    return jax.lax.complex(real, imaginary)

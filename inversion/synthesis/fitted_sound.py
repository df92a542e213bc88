"""The voice of natural speech: airflow through the fitted airway, the sources that it drives, and their filtering.

Fitting and speaking share all of it but the last function, which turns the filters into sound.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float

from inversion.core.clock import SAMPLE_RATE
from inversion.synthesis.airway import ARTICULATION, BUILD_KNOTS, STYLES, Physics, ramps, shape_airway
from inversion.synthesis.resonance import (
    Boundaries,
    Lining,
    Medium,
    flow_resistance,
    glottal_conductance,
    medium,
    transfer,
)
from inversion.synthesis.sound import BIN_HERTZ, Drive, Excitation, frame_spectra, oral_pressures, render
from inversion.synthesis.tract import CLOSED_AREA, SECTIONS, Tube, glottal_area, narrowest

CURVE_KNOTS, OWN_CURVE_KNOTS = 20, 10  # of a spectrum that all speakers share, and of one speaker's
_LOUDNESS = 0.025  # brings speech to about 35 dB below full scale
_ROOM_TONE = 0.001
_RUMBLE_HERTZ = 250  # below it, the fit takes the thump of breath on a microphone for aspiration
_PULSE_REACH = 8  # samples


class Manner(NamedTuple):
    """How a speaker departs from the usual, in natural logarithms. It may also drift from step to step."""

    voice: Any
    brightness: Any  # of the voice, for each factor of e in frequency
    breath: Any
    hiss: Any
    sharpness: Any  # of the hiss, likewise
    leak: Any  # how long a closed tract stays voiced
    port: Any
    spread: Any  # of the glottis


HABITS = BUILD_KNOTS + STYLES + len(Manner._fields)


class Traits(NamedTuple):
    """One speaker. All zeros is a usual one."""

    lengths: Float[Any, "... 3"]  # logarithms of the scales of pharynx, mouth and nose
    timbre: Float[Any, "... knots"]  # of the voice source's spectrum
    habits: Float[Any, "... habits"]  # the airway's build and style, and then the manner


class Colours(NamedTuple):
    """What stays fixed while one speaker talks, at each frequency."""

    air: Medium
    height: Float[Any, " frequencies"]  # the logarithm of frequency, from about 1 kHz
    voice: Complex[Any, " frequencies"]
    breath: Complex[Any, " frequencies"]
    hiss: Complex[Any, " frequencies"]
    walls: Complex[Any, " frequencies"]  # what the neck and cheeks let through


class Flow(NamedTuple):
    """The tube in each frame, and the strength and slope of each source."""

    airway: Tube
    boundaries: Boundaries
    voice: Float[jax.Array, " frames"]
    brightness: Float[jax.Array, " frames"]
    breath: Float[jax.Array, " frames"]
    sharpness: Float[jax.Array, " frames"]
    enclosure: Float[jax.Array, " frames"]  # 1 when the sound has no way out but through the walls


def mel_position(hertz: Float[np.ndarray, " frequencies"]) -> Float[np.ndarray, " frequencies"]:
    """From 0 at 0 Hz to 1 at half the sample rate."""
    return np.log1p(hertz / 700) / np.log1p(SAMPLE_RATE / 2 / 700)


def colours(physics: Physics, traits: Traits, hertz: Float[np.ndarray, " frequencies"], xp: Any = np) -> Colours:
    """The spectra have no phase yet. With `jax.numpy` as `xp`, they can be differentiated."""
    shared, own = (ramps(knots, mel_position(hertz)) for knots in (CURVE_KNOTS, OWN_CURVE_KNOTS))
    # Without a limit, a fit would blur each formant over all the places that it takes in real speech.
    most_bandwidth = 5 + 9 * (hertz / 1000) ** 2
    extra_bandwidth = most_bandwidth / (1 + xp.exp(-physics["bandwidth"] @ shared))
    lining = Lining(
        physics["wall_hertz"], physics["wall_damping"], extra_bandwidth, physics["nose_heat"], physics["nose_areas"]
    )
    pharynx, mouth, nose = xp.exp(traits.lengths)
    air = medium(hertz, pharynx, mouth, nose, lining, xp)
    return Colours(
        air=air._replace(nose_gain=air.nose_gain * xp.exp(physics["sinuses"] @ shared)),
        height=np.log((hertz + 300) / 1300).astype(np.float32),
        voice=xp.exp(physics["voice_curve"] @ shared + traits.timbre @ own),
        breath=xp.exp(physics["breath_curve"] @ shared),
        hiss=xp.exp(physics["hiss_curve"] @ shared),
        walls=physics["wall_gain"] / (1 + 1j * hertz / physics["wall_cutoff"]) ** 3,
    )


def airflow(
    physics: Physics,
    oral_pressure: jax.Array,
    moves: Float[jax.Array, "frames 12"],
    habits: Float[jax.Array, "frames habits"],
    lungs: Float[jax.Array, " frames"],
) -> tuple[jax.Array, Flow]:
    """Takes the pressure in the mouth before these steps, and also returns that after them."""
    build, style, rest = jnp.split(habits, [BUILD_KNOTS, BUILD_KNOTS + STYLES], axis=1)
    manner = Manner(*rest.T)
    airway, details = shape_airway(physics, moves, build, style)
    velum, spread = moves[:, ARTICULATION.index("VEL")], moves[:, ARTICULATION.index("GLO")]
    glottis = glottal_area(spread * physics["spread"] * jnp.exp(manner.spread)) + CLOSED_AREA
    lowered = 0.015 * jax.nn.softplus((velum - physics["port_threshold"]) / 0.015)
    port = physics["port"] * jnp.exp(manner.port) * lowered + CLOSED_AREA
    constriction, share = narrowest(airway)
    outlets = constriction + port + physics["leak"] * jnp.exp(manner.leak)
    oral_pressure, oral = oral_pressures(oral_pressure, lungs, glottis, outlets, physics["filling"])
    oral, across_glottis = oral + 1e-6, jnp.maximum(lungs - oral, 0) + 1e-6

    # The folds vibrate while they are near each other and enough pressure drives them.
    adduction = jax.nn.sigmoid((physics["widest_voiced"] - glottis) / physics["voicing_edge"])
    driving = across_glottis ** physics["driving_power"] * jax.nn.sigmoid((across_glottis - 0.1) / 0.03)
    voice = adduction * jnp.minimum(glottis / 3, 1) * driving * jnp.exp(manner.voice)
    # They meet less sharply when they are apart, or weakly driven.
    slackness = physics["open_softening"] * jnp.tanh((glottis - 4) / 8) + physics["weak_softening"] * (
        1 - across_glottis
    )

    obstacle, distance, sharpness = 3 * jnp.tanh(details.jet.T / 3)
    opening = constriction / (constriction + physics["jet_area"])
    jet = oral ** physics["jet_power"] * opening * jnp.exp(obstacle + manner.hiss)
    boundaries = Boundaries(
        glottal_area=glottis,
        glottal_conductance=physics["glottal_loss"] * glottal_conductance(glottis, across_glottis),
        port_area=port,
        resistance=share * (physics["jet_loss"] * flow_resistance(constriction, oral))[:, None],
        turbulence=_downstream(share * jet[:, None], 2 + distance / 2),
    )
    breath = glottis / 20 * across_glottis * jnp.exp(manner.breath)
    brightness, enclosure = manner.brightness - slackness, 1 / (1 + outlets / 40)
    flow = Flow(airway, boundaries, voice, brightness, breath, sharpness / 2 + manner.sharpness, enclosure)
    return oral_pressure, flow


def _downstream(
    jets: Float[jax.Array, "frames sections+1"], distance: Float[jax.Array, " frames"]
) -> Float[jax.Array, "frames sections+1"]:
    """A jet makes its noise `distance` sections further on, or at the lips."""
    places = np.arange(SECTIONS + 1)
    noise = jnp.zeros_like(jets)
    for sections in range(1, 5):
        onward = np.eye(SECTIONS + 1, dtype=np.float32)[np.minimum(places + sections, SECTIONS)]
        noise += jnp.maximum(1 - jnp.abs(jnp.maximum(distance, 1) - sections), 0)[:, None] * (jets @ onward)
    return noise


def source_filters(
    flow: Flow, colour: Colours
) -> tuple[Complex[jax.Array, "frames frequencies"], Complex[jax.Array, "frames frequencies"]]:
    """What is heard of a flat train of pulses, and of white noise."""
    through_tract, from_constriction = transfer(flow.airway, flow.boundaries, colour.air)
    pulses = flow.voice[:, None] * jnp.exp(flow.brightness[:, None] * colour.height) * colour.voice
    breath = flow.breath[:, None] * colour.breath
    hiss = jnp.exp(flow.sharpness[:, None] * colour.height) * colour.hiss
    through_walls = flow.enclosure[:, None] * colour.walls
    return pulses * (through_tract + through_walls), breath * through_tract + hiss * from_constriction


def render_fitted(
    drives: Sequence[Drive], physics: Physics, traits: Traits, random: np.random.Generator
) -> list[Float[np.ndarray, " samples"]]:
    """The controls are `ARTICULATION`, and then the habits."""
    colour = colours(physics, traits, BIN_HERTZ)
    above_rumble = (BIN_HERTZ**2 + 1000) / (BIN_HERTZ**2 + _RUMBLE_HERTZ**2)
    colour = colour._replace(voice=_minimum_phase(colour.voice), breath=_minimum_phase(colour.breath * above_rumble))
    return render(drives, _fitted_spectra, (dict(physics), colour), random)


def _minimum_phase(magnitudes: Float[np.ndarray, " bins"]) -> Complex[np.ndarray, " bins"]:
    """The causal filter with this response, by way of its cepstrum."""
    cepstrum = np.fft.irfft(np.log(magnitudes))
    half = len(cepstrum) // 2
    cepstrum[1:half] *= 2
    cepstrum[half + 1 :] = 0
    return np.exp(np.fft.rfft(cepstrum))


def _fitted_spectra(
    oral_pressure: jax.Array, drive: Drive, excitation: Excitation, constants: tuple[Physics, Colours]
) -> tuple[jax.Array, Complex[jax.Array, "frames bins"]]:
    physics, colour = constants
    moves, habits = jnp.split(drive.controls[1:], [len(ARTICULATION)], axis=1)
    oral_pressure, flow = airflow(physics, oral_pressure, moves, habits, jnp.asarray(drive.lungs[1:]))
    voiced, noisy = source_filters(flow, colour)
    # Both sources have unit power, at any pitch.
    period = SAMPLE_RATE / drive.pitch[:, None]
    from_pulse = (excitation.cycle[:, :-1] - 0.5) * period
    taper = jnp.maximum(1 - (from_pulse / _PULSE_REACH) ** 2, 0) ** 2
    pulses = (jnp.sinc(from_pulse) * taper - 1 / period) * jnp.sqrt(period)
    noise = np.sqrt(12, dtype=np.float32) * excitation.noise[0]
    return oral_pressure, _LOUDNESS * (frame_spectra(pulses) * voiced + frame_spectra(noise) * (noisy + _ROOM_TONE))

"""Articulator movement to sound: airflow, the voice and noise sources that it drives, and the tube's filtering."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.core.clock import SAMPLE_RATE
from inversion.synthesis.frame import STEP_RATE
from inversion.synthesis.resonance import Boundaries, Medium, medium, transfer
from inversion.synthesis.speakers import Phonation, Speaker
from inversion.synthesis.tract import SECTIONS, VELUM_SECTION, Shape, Tube, glottal_area, port_area, tube

_STEP = SAMPLE_RATE // STEP_RATE
_FFT = 512
_LEAD = 16  # room before each window for the slightly non-causal loss terms
_SPAN = math.ceil(_FFT / _STEP)  # steps that one frame's response reaches
_BLOCK = 128  # steps per compiled call
_HERTZ = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)
_JET_MACH = 0.107  # of air driven by the full lung pressure, 8 cm of water
_WALL_LEAK = 1.5  # mm²: the yielding walls take up this much flow, which keeps a closed tract voiced for a while
_FILLING = 0.2  # s mm²: oral pressure settles in this time divided by the open area
# How well a jet turns into sound, by where it forms: best where it strikes the teeth, worst at the lips.
_EFFICIENCY = np.interp(np.arange(SECTIONS + 1), [28, 30, 32, 33, 34, 36, 37], [0.5, 1.6, 3, 1.6, 0.03, 0.03, 0.2])


class Delivery(NamedTuple):
    """What the mouth and lungs do in one utterance."""

    variables: Float[np.ndarray, "steps 8"]  # in TADA's geometry
    teeth_gap: Float[np.ndarray, " steps"]  # mm
    breaths: Sequence[tuple[float, float]]  # when the lungs push


class _Drive(NamedTuple):
    """What the speaker does at each step."""

    variables: Float[np.ndarray, "steps 8"]
    teeth_gap: Float[np.ndarray, " steps"]
    lungs: Float[np.ndarray, " steps"]  # pressure, as a share of the full one
    pitch: Float[np.ndarray, " steps"]


def render(
    deliveries: Sequence[Delivery], speaker: Speaker, random: np.random.Generator
) -> list[Float[np.ndarray, " samples"]]:
    """One waveform per delivery, with sample 80 n at step n."""
    drives = [_drive(delivery, speaker, random) for delivery in deliveries]
    starts = np.cumsum([0] + [len(drive.lungs) for drive in drives])
    steps = math.ceil(starts[-1] / _BLOCK) * _BLOCK
    # End to end on one tape, cut into equal blocks, so that nothing depends on an utterance's length.
    order = np.minimum(np.arange(steps + 1), starts[-1] - 1)
    tape = _Drive(*(np.concatenate(parts).astype(np.float32)[order] for parts in zip(*drives)))
    cycles = np.cumsum(tape.pitch, dtype=float) / STEP_RATE
    phase = ((cycles - tape.pitch / STEP_RATE) % 1).astype(np.float32)
    noise = random.random((2, steps + 1, _STEP), np.float32)
    air = medium(_HERTZ, speaker.pharynx_scale, speaker.mouth_scale, speaker.nose_scale)
    shape, voice, air = jax.device_put((_as_arrays(speaker.shape), _as_arrays(speaker.voice), air))

    oral_pressure, blocks = jnp.zeros(()), []
    for first in range(0, steps, _BLOCK):
        span = slice(first, first + _BLOCK + 1)
        drive = _Drive(*(part[span] for part in tape))
        oral_pressure, block = _render_block(oral_pressure, drive, phase[span], noise[:, span], shape, voice, air)
        blocks.append(block)
    wave = np.zeros((steps + _SPAN) * _STEP, np.float32)
    for number, block in enumerate(blocks):
        wave[number * _BLOCK * _STEP :][: block.size] += np.asarray(block)
    return [wave[_LEAD + start * _STEP :][: len(d.variables) * _STEP] for start, d in zip(starts, deliveries)]


def _as_arrays(settings: Shape | Phonation) -> Shape | Phonation:
    return type(settings)._make(np.asarray(value, np.float32) for value in settings)


def _drive(delivery: Delivery, speaker: Speaker, random: np.random.Generator) -> _Drive:
    """Each utterance is followed by a few silent steps, in which its ringing dies away."""
    spoken = len(delivery.variables)
    times = np.arange(spoken + _SPAN) / STEP_RATE
    held = np.minimum(np.arange(len(times)), spoken - 1)
    lungs = np.zeros(len(times))
    for start, end in delivery.breaths:
        lungs += np.clip((times - start + 0.01) / 0.025, 0, 1) * np.clip((end - times) / 0.06, 0, 1)
    return _Drive(
        delivery.variables[held], delivery.teeth_gap[held], np.minimum(lungs, 1), speaker.pitch_contour(times, random)
    )


@jax.jit
def _render_block(
    oral_pressure: jax.Array,
    drive: _Drive,
    phase: Float[jax.Array, " steps"],
    noise: Float[jax.Array, "2 steps samples"],
    shape: Shape,
    voice: Phonation,
    air: Medium,
) -> tuple[jax.Array, jax.Array]:
    """Inputs run one step past the block. Frame n is a window over steps n and n + 1, shaped by the tube between."""
    variables, lungs = jnp.asarray(drive.variables[1:]), drive.lungs[1:]
    airway = tube(variables, jnp.asarray(drive.teeth_gap[1:]), shape)
    glottis, port = glottal_area(variables[:, 7]), port_area(variables[:, 6])
    oral_pressure, across_glottis, boundaries = _airflow(oral_pressure, airway, glottis, port, jnp.asarray(lungs))
    through_tract, from_constriction = transfer(airway, boundaries, air)

    pulses = _glottal_pulses(phase, jnp.asarray(drive.pitch), voice.open_quotient)
    noise = noise - 0.5
    window = np.hanning(2 * _STEP + 1)[:-1].astype(np.float32)

    def spectra(signal: jax.Array) -> jax.Array:
        frames = jnp.concatenate([signal[:-1], signal[1:]], axis=1) * window
        return jnp.fft.rfft(jnp.pad(frames, ((0, 0), (_LEAD, _FFT - _LEAD - 2 * _STEP))))

    # The folds vibrate while they are near each other and enough pressure drives them.
    adduction = jax.nn.sigmoid((11 - glottis) / 1.8) * jnp.minimum(glottis / 3, 1)
    voicing = (adduction * jnp.maximum(across_glottis - 0.12, 0))[:, None]
    breath = (0.0016 * voice.breathiness * glottis * across_glottis)[:, None]
    frequency = jnp.asarray(_HERTZ, jnp.float32)
    tilt = frequency / voice.tilt_hertz * (jnp.maximum(glottis, 4) / 4)[:, None]
    softening = jax.lax.complex(voicing / (1 + tilt**2), -voicing * tilt / (1 + tilt**2))
    # The sources are differentiated already, which is what radiation does to the flow at the lips.
    glottal = spectra(pulses) * softening + spectra(noise[0]) * (breath * (frequency / (frequency + 600)))
    hiss = spectra(noise[1]) * (voice.frication * frequency**2 / (frequency**2 + 3000**2))
    # Oral pressure also shakes the neck and cheeks, which is all that is heard of a voiced closure.
    through_walls = 0.25 / (1 + 1j * _HERTZ / 250) ** 3
    frames = jnp.fft.irfft(glottal * (through_tract + through_walls.astype(np.complex64)) + hiss * from_constriction)

    pieces = jnp.pad(frames, ((0, 0), (0, _SPAN * _STEP - _FFT))).reshape(_BLOCK, _SPAN, _STEP)
    overlapped = sum(jnp.pad(pieces[:, lag], ((lag, _SPAN - lag), (0, 0))) for lag in range(_SPAN))
    return oral_pressure, 0.3 * jnp.ravel(overlapped)


def _airflow(
    oral_pressure: jax.Array,
    airway: Tube,
    glottis: Float[jax.Array, " steps"],
    port: Float[jax.Array, " steps"],
    lungs: Float[jax.Array, " steps"],
) -> tuple[jax.Array, jax.Array, Boundaries]:
    """Lung pressure divides between the glottis and the outlets, as between orifices in series. The oral share
    lags, so a release finds it still high: that is the burst."""
    areas = jnp.concatenate([airway.areas, airway.lip_area[:, None]], axis=1)
    narrowness = jnp.where(np.arange(SECTIONS + 1) >= VELUM_SECTION, areas**-4, 0)
    share = narrowness / narrowness.sum(axis=1, keepdims=True)
    constriction = areas[:, VELUM_SECTION:].min(axis=1)
    outlets = constriction + port + _WALL_LEAK
    settled = lungs * glottis**2 / (glottis**2 + outlets**2)
    memory = jnp.exp(-(glottis + outlets) / (_FILLING * STEP_RATE))

    def relax(pressure: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        after = step[0] + step[1] * (pressure - step[0])
        return after, (pressure + after) / 2

    oral_pressure, oral = jax.lax.scan(relax, oral_pressure, (settled, memory))
    across_glottis = jnp.maximum(lungs - oral, 0)
    jet = 0.22 * oral * jnp.sqrt(jnp.minimum(constriction, 30)) * jnp.minimum(constriction / 2, 1)
    strength = share * _EFFICIENCY * jet[:, None]
    # A jet makes its noise two sections downstream, or at the lips.
    turbulence = jnp.pad(strength[:, :-2], ((0, 0), (2, 0))).at[:, -1].add(strength[:, -2:].sum(axis=1))
    boundaries = Boundaries(
        glottal_area=glottis,
        glottal_conductance=glottis / (100 * _JET_MACH * jnp.sqrt(across_glottis + 0.05)) / 3,
        port_area=port,
        resistance=share * (100 * _JET_MACH * jnp.sqrt(oral) / constriction + 2 / constriction**2)[:, None],
        turbulence=turbulence,
    )
    return oral_pressure, across_glottis, boundaries


def _glottal_pulses(
    phase: Float[jax.Array, " steps"], pitch: Float[jax.Array, " steps"], open_quotient: float
) -> Float[jax.Array, "steps samples"]:
    """The change per sample of a flow that rises slowly and shuts abruptly (Klatt and Klatt 1990)."""
    cycle = (phase[:, None] + pitch[:, None] * np.arange(_STEP + 1, dtype=np.float32) / SAMPLE_RATE) % 1
    opened = jnp.minimum(cycle / open_quotient, 1)
    return jnp.diff(27 / 4 * opened**2 * (1 - opened), axis=1)

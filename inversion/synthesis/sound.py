"""From a spectrum at each step to a waveform, and the airflow that both of our voices share."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float

from inversion.core.clock import SAMPLE_RATE
from inversion.synthesis.frame import STEP_RATE

STEP_SAMPLES = SAMPLE_RATE // STEP_RATE
_FFT = 512
_LEAD = 16  # room before each window for the slightly non-causal loss terms
TAIL_STEPS = math.ceil(_FFT / STEP_SAMPLES)  # steps that one frame's response reaches
_BLOCK = 128  # steps per compiled call
BIN_HERTZ = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)


class Drive(NamedTuple):
    """What the speaker does at each step."""

    controls: Float[np.ndarray, "steps controls"]  # whatever the voice needs to know of the mouth
    lungs: Float[np.ndarray, " steps"]  # pressure, as a share of the full one
    pitch: Float[np.ndarray, " steps"]  # Hz


class Excitation(NamedTuple):
    """The raw material of a block's sound. It runs one step past the block, as does the block's `Drive`."""

    cycle: Float[jax.Array, "steps samples+1"]  # the glottal phase, from 0 to 1
    noise: Float[jax.Array, "2 steps samples"]  # white, from -0.5 to 0.5


# From the oral pressure before a block, and the speaker's constants, to the pressure after it and its frames' spectra.
# Frame n is a window over steps n and n + 1, shaped by the tube between.
Sounder = Callable[[jax.Array, Drive, Excitation, Any], tuple[jax.Array, Complex[jax.Array, "frames bins"]]]


def with_tail(steps: Float[np.ndarray, "steps ..."]) -> Float[np.ndarray, "more ..."]:
    """Hold the last step for a few more, in which an utterance's ringing dies away."""
    return steps[np.minimum(np.arange(len(steps) + TAIL_STEPS), len(steps) - 1)]


def lung_pressure(
    breaths: Sequence[tuple[float, float]], times: Float[np.ndarray, " steps"]
) -> Float[np.ndarray, " steps"]:
    """Rises at the start of each breath, and has fallen by its end."""
    lungs = np.zeros(len(times))
    for start, end in breaths:
        lungs += np.clip((times - start + 0.01) / 0.025, 0, 1) * np.clip((end - times) / 0.06, 0, 1)
    return np.minimum(lungs, 1)


def render(
    drives: Sequence[Drive], sounder: Sounder, constants: Any, random: np.random.Generator
) -> list[Float[np.ndarray, " samples"]]:
    """One waveform for each drive, less its tail, with sample 80 n at step n."""
    starts = np.cumsum([0] + [len(drive.lungs) for drive in drives])
    steps = math.ceil(starts[-1] / _BLOCK) * _BLOCK
    # End to end on one tape, cut into equal blocks, so that nothing depends on an utterance's length.
    order = np.minimum(np.arange(steps + 1), starts[-1] - 1)
    tape = Drive(*(np.concatenate(parts).astype(np.float32)[order] for parts in zip(*drives)))
    cycles = np.cumsum(tape.pitch, dtype=float) / STEP_RATE
    phase = ((cycles - tape.pitch / STEP_RATE) % 1).astype(np.float32)
    noise = random.random((2, steps + 1, STEP_SAMPLES), np.float32)
    constants = jax.device_put(constants)

    oral_pressure, blocks = jnp.zeros(()), []
    for first in range(0, steps, _BLOCK):
        span = slice(first, first + _BLOCK + 1)
        drive = Drive(*(part[span] for part in tape))
        oral_pressure, block = _render_block(sounder, oral_pressure, drive, phase[span], noise[:, span], constants)
        blocks.append(block)
    wave = np.zeros((steps + TAIL_STEPS) * STEP_SAMPLES, np.float32)
    for number, block in enumerate(blocks):
        wave[number * _BLOCK * STEP_SAMPLES :][: block.size] += np.asarray(block)
    lengths = np.diff(starts) - TAIL_STEPS
    return [wave[_LEAD + start * STEP_SAMPLES :][: length * STEP_SAMPLES] for start, length in zip(starts, lengths)]


@partial(jax.jit, static_argnums=0)
def _render_block(
    sounder: Sounder,
    oral_pressure: jax.Array,
    drive: Drive,
    phase: Float[jax.Array, " steps"],
    noise: Float[jax.Array, "2 steps samples"],
    constants: Any,
) -> tuple[jax.Array, jax.Array]:
    samples = np.arange(STEP_SAMPLES + 1, dtype=np.float32)
    cycle = (phase[:, None] + drive.pitch[:, None] * samples / SAMPLE_RATE) % 1
    oral_pressure, spectra = sounder(oral_pressure, drive, Excitation(cycle, noise - 0.5), constants)
    frames = jnp.pad(jnp.fft.irfft(spectra), ((0, 0), (0, TAIL_STEPS * STEP_SAMPLES - _FFT)))
    pieces = frames.reshape(_BLOCK, TAIL_STEPS, STEP_SAMPLES)
    overlapped = sum(jnp.pad(pieces[:, lag], ((lag, TAIL_STEPS - lag), (0, 0))) for lag in range(TAIL_STEPS))
    return oral_pressure, jnp.ravel(overlapped)


def frame_spectra(signal: Float[jax.Array, "steps samples"]) -> Complex[jax.Array, "frames bins"]:
    """Of a source, under windows that add up to 1."""
    window = np.hanning(2 * STEP_SAMPLES + 1)[:-1].astype(np.float32)
    frames = jnp.concatenate([signal[:-1], signal[1:]], axis=1) * window
    return jnp.fft.rfft(jnp.pad(frames, ((0, 0), (_LEAD, _FFT - _LEAD - 2 * STEP_SAMPLES))))


def oral_pressures(
    before: jax.Array,
    lungs: Float[jax.Array, " steps"],
    glottis: Float[jax.Array, " steps"],
    outlets: Float[jax.Array, " steps"],
    filling: float | jax.Array,
) -> tuple[jax.Array, Float[jax.Array, " steps"]]:
    """The pressure in the mouth after the last step, and during each.

    Lung pressure divides between the glottis and the outlets (both in mm²), as between orifices in series. The oral
    share settles in `filling` seconds divided by the open area, so a release finds it still high: that is the burst.
    """
    settled = lungs * glottis**2 / (glottis**2 + outlets**2)
    memory = jnp.exp(-(glottis + outlets) / (filling * STEP_RATE))

    def relax(pressure: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        after = step[0] + step[1] * (pressure - step[0])
        return after, (pressure + after) / 2

    return jax.lax.scan(relax, before, (settled, memory))

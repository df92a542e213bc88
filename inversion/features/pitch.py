"""Pitch, voicing and loudness of audio that arrives in blocks."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
from jaxtyping import Array, Float

from inversion.core.clock import HOP, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.features import periodicity
from inversion.features.framing import Framer, FrameRun, cut_frames
from inversion.features.periodicity import CUE_REACH, LONG_WINDOW, LOW_HOP, LOW_RATE, NETWORK_REACH, PitchWeights

PITCH_WEIGHTS = Path(__file__).parents[1] / "models" / "pitch" / "network.safetensors"
PITCH_FORMAT_VERSION = 1
QUIETEST_DB = -120.0
_REACH = CUE_REACH + NETWORK_REACH + 2  # hops on each side that bear on a frame, with `_blend`'s and the filter's
_SHORT_RUN, _LONG_RUN = 512, 2048  # frames; only these two shapes are compiled
_FILTER_REACH = 48  # samples
_LOUDNESS_HOPS = 4  # 40 ms holds two periods of the deepest voice
_HARMONICS = 5  # that refine the pitch


class PitchTrack(NamedTuple):
    """A value for each frame; frame i is centred on i / 100 s."""

    f0_hz: Float[np.ndarray, " frames"]  # 0 where `voicing` is under 0.5
    voicing: Float[np.ndarray, " frames"]  # the probability that the vocal folds vibrate
    loudness_db: Float[np.ndarray, " frames"]  # mean power re full scale, without DC: a full-scale sine reads -3


class PitchTracker:
    """A tap on 16 kHz mono audio: `push` each block, then `finish`. The blocks' sizes do not change the result.

    A frame depends on the 1.3 s to each side of it, and on nothing else.
    """

    def __init__(self) -> None:
        self._framer = Framer(2 * _REACH * HOP, _LONG_RUN)
        self._runs: list[tuple[Array, int]] = []

    def push(self, block: Float[np.ndarray, " samples"]) -> None:
        """Take the next samples, which lie between -1 and 1."""
        for run in self._framer.push(block):
            self._start(run)

    def finish(self) -> PitchTrack:
        """Every frame of the audio that was pushed."""
        for run in self._framer.finish():
            self._start(run)
        parts = [np.asarray(values)[:, :frames] for values, frames in self._runs]
        return PitchTrack(*np.concatenate([np.zeros((3, 0), np.float32), *parts], axis=1))

    def _start(self, run: FrameRun) -> None:
        if self._runs:  # one run is computed while the next is decoded; more would only pile up audio
            self._runs[-1][0].block_until_ready()
        frames = _SHORT_RUN if run.frames <= _SHORT_RUN else _LONG_RUN
        missing = (frames - 1 + 2 * _REACH) * HOP - len(run.samples)
        samples = np.pad(run.samples, (0, missing)) if missing else run.samples
        self._runs.append((_track_run(read_pitch_weights(PITCH_WEIGHTS), samples), run.frames))


def track_pitch(audio: Float[np.ndarray, " samples"]) -> PitchTrack:
    """Pitch, voicing and loudness of 16 kHz mono audio that is in memory."""
    tracker = PitchTracker()
    tracker.push(audio)
    return tracker.finish()


@cache
def read_pitch_weights(path: Path) -> PitchWeights:
    """The network in a file that `workflows.pitch.train_pitch_tracker` wrote."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            version = int((file.metadata() or {})["format_version"])
            arrays = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise InversionError(f"{path}: not a pitch network, or a damaged one ({error})") from None
    if version > PITCH_FORMAT_VERSION:
        raise InversionError(f"{path}: pitch network format {version} needs a newer inversion")
    return jax.device_put(arrays)


@jax.jit
def _track_run(weights: PitchWeights, samples: Float[Array, " samples"]) -> Float[Array, "3 frames"]:
    cues, magnitudes = periodicity.pitch_cues(_decimate(samples))
    pitch_logits, voicing_logit = periodicity.pitch_logits(weights, cues)
    voicing = jax.nn.sigmoid(_blend(voicing_logit))
    f0_hz = _likeliest_pitch(_blend(pitch_logits))
    for _ in range(2):  # the second pass leaves the result to the spectrum, wherever in a step the first began
        f0_hz = _fit_harmonics(f0_hz, magnitudes[NETWORK_REACH + 1 : -NETWORK_REACH - 1])
    margin = _REACH - _LOUDNESS_HOPS // 2
    loudness_db = _hann_loudness(samples.reshape(-1, HOP)[margin:-margin])
    return jnp.stack([jnp.where(voicing >= 0.5, f0_hz, 0), voicing, loudness_db])


def _decimate(samples: Float[Array, " samples"]) -> Float[Array, " low"]:
    """All but the first and last hop, at `LOW_RATE`."""
    margin = HOP - _FILTER_REACH
    around = cut_frames(samples[margin:-margin], HOP + 2 * _FILTER_REACH)
    return jnp.matmul(around, _low_pass(), precision="highest").ravel()


def _low_pass() -> Float[np.ndarray, "samples low_hop"]:
    """A windowed sinc for each output. It is half down at 2 kHz, so that nothing folds back below 1.75 kHz."""
    factor = SAMPLE_RATE // LOW_RATE
    offsets = np.arange(-_FILTER_REACH, _FILTER_REACH + 1)
    taps = np.sinc(offsets / factor) * np.kaiser(len(offsets), 4.5)
    column = np.pad(taps / taps.sum(), (0, HOP - 1))
    return np.stack([np.roll(column, factor * output) for output in range(LOW_HOP)], axis=1).astype(np.float32)


def _blend(logits: Float[Array, "frames ..."]) -> Float[Array, "inner ..."]:
    """Smoothing that leans 2.5 ms on the past: a laryngograph finds voicing to start and end that much later."""
    return 0.3 * logits[:-2] + 0.65 * logits[1:-1] + 0.05 * logits[2:]


def _likeliest_pitch(logits: Float[Array, "frames steps"]) -> Float[Array, " frames"]:
    """Hertz, from the mean of the best step and its neighbours."""
    is_best = logits == logits.max(axis=1, keepdims=True)  # several times faster than argmax
    best = (is_best * np.arange(periodicity.PITCH_STEPS, dtype=np.float32)).max(axis=1, keepdims=True).astype(int)
    steps = jnp.clip(best + np.arange(-1, 2), 0, periodicity.PITCH_STEPS - 1)
    shares = jax.nn.softmax(jnp.take_along_axis(logits, steps, axis=1))
    return periodicity.LOWEST_HZ * jnp.exp2((shares * steps).sum(axis=1) / periodicity.STEPS_PER_OCTAVE)


def _fit_harmonics(
    rough_hz: Float[Array, " frames"], magnitudes: Float[Array, "frames bins"]
) -> Float[Array, " frames"]:
    """The least-squares fundamental of the spectral peaks that lie where `rough_hz` expects its harmonics."""
    bin_hz = LOW_RATE / LONG_WINDOW
    numbers = np.arange(1, _HARMONICS + 1)
    expected = rough_hz[:, None] * numbers / bin_hz
    nearest = jnp.clip(jnp.rint(expected).astype(int), 1, magnitudes.shape[1] - 2)
    below, middle, above = (jnp.take_along_axis(magnitudes, nearest + side, axis=1) for side in (-1, 0, 1))
    total = below + 2 * middle + above + 1e-20
    peaks = nearest + 2 * (above - below) / total  # exact for a steady sine under a Hann window
    power = jnp.square(total / total.max(axis=1, keepdims=True)) * (expected < magnitudes.shape[1] - 1)
    return bin_hz * (power * numbers * peaks).sum(axis=1) / ((power * numbers**2).sum(axis=1) + 1e-20)


def _hann_loudness(hops: Float[Array, "hops hop"]) -> Float[Array, " frames"]:
    """The variance under a Hann window that starts at each hop."""
    taper = np.hanning(_LOUDNESS_HOPS * HOP + 1)[:-1]
    parts = (taper / taper.sum()).astype(np.float32).reshape(_LOUDNESS_HOPS, HOP)
    frames = len(hops) - _LOUDNESS_HOPS + 1
    # Each hop is taken about its own mean, since a DC offset would otherwise drown quiet sound in rounding error.
    hop_means = hops.mean(axis=1, keepdims=True)
    deviations = hops - hop_means
    sums, squares = (jnp.matmul(values, parts.T, precision="highest") for values in (deviations, deviations**2))
    mean = mean_square = jnp.zeros(frames)
    for part, share in enumerate(parts.sum(axis=1)):
        rows = slice(part, part + frames)
        shift = hop_means[rows, 0] - hop_means[:frames, 0]
        mean += sums[rows, part] + share * shift
        mean_square += squares[rows, part] + 2 * shift * sums[rows, part] + share * shift**2
    return 10 * jnp.log10(jnp.maximum(mean_square - mean**2, 10 ** (QUIETEST_DB / 10)))

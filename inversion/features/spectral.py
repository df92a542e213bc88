"""Short-time spectra, mel bands and cepstra."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from inversion.audio.level import BANDS, log_relative
from inversion.core.clock import SAMPLE_RATE
from inversion.core.parallel import ordered_map
from inversion.features.framing import Framer, FrameRun, cut_frames

WINDOW = 400  # 25 ms
BINS = WINDOW // 2 + 1
_RUN_FRAMES = 512  # in one compiled call
_SHORT_RUNS = 6  # threads only pay for longer audio than this


@cache
def mel_filters() -> Float[np.ndarray, "bins bands"]:
    """Triangles of height 1, evenly spaced on the HTK mel scale from 50 Hz to 7.6 kHz."""
    low, high = np.log1p(np.array([50, 7600]) / 700)
    edges = 700 * np.expm1(np.linspace(low, high, BANDS + 2))
    hertz = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.stack(triangles, axis=1).astype(np.float32)


@cache
def cosine_transform(coefficients: int) -> Float[np.ndarray, "bands coefficients"]:
    """The orthonormal DCT-II."""
    basis = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(coefficients)))
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


@jax.jit
def frame_power(samples: Float[jax.Array, " samples"]) -> Float[jax.Array, "frames bins"]:
    """The power spectra of a `FrameRun`'s Hann windows."""
    hann = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
    spectrum = jnp.fft.rfft(cut_frames(samples, WINDOW) * hann)
    without_offset = np.arange(BINS) > 1  # a DC offset reaches only the first two bins of a Hann window
    return (spectrum.real**2 + spectrum.imag**2) * without_offset


@jax.jit
def frame_bands(samples: Float[jax.Array, " samples"]) -> Float[jax.Array, "frames bands"]:
    """The power in each mel band of a `FrameRun`'s windows."""
    return jnp.matmul(frame_power(samples), mel_filters(), precision="highest")


def analyse(
    blocks: Iterable[np.ndarray], transform: Callable[[np.ndarray], ArrayLike] = frame_bands
) -> Float[np.ndarray, "frames width"]:
    """`transform` for every frame of 16 kHz audio that comes in pieces."""

    def frame_runs() -> Iterator[FrameRun]:
        framer = Framer(WINDOW, _RUN_FRAMES)
        for block in blocks:
            yield from framer.push(block)
        yield from framer.finish()

    def transformed(run: FrameRun) -> np.ndarray:
        return np.asarray(transform(run.samples))[: run.frames]

    pending = frame_runs()
    results = [transformed(run) for run in islice(pending, _SHORT_RUNS)]
    if len(results) == _SHORT_RUNS:
        results += ordered_map(transformed, pending)
    return np.concatenate(results)


def cepstra(
    log_bands: Float[np.ndarray, "frames bands"], coefficients: int
) -> Float[np.ndarray, "frames coefficients"]:
    """The cosine transform of log mel bands."""
    return log_bands @ cosine_transform(coefficients)


def mfcc(audio: Float[np.ndarray, " samples"], coefficients: int = 13) -> Float[np.ndarray, "frames coefficients"]:
    """The `mfcc` front end's features for 16 kHz audio, but at its recorded level."""

    def run_cepstra(samples: np.ndarray) -> np.ndarray:
        return cepstra(log_relative(np.asarray(frame_bands(samples)), 1.0), coefficients)

    return analyse([audio], run_cepstra)

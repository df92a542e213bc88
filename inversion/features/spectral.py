"""Short-time spectra, mel bands and cepstra, on frames centred every 10 ms from time 0."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np

from inversion.audio.level import BANDS, FLOOR
from inversion.core.clock import HOP, SAMPLE_RATE
from inversion.core.parallel import ordered_map

WINDOW = 400  # 25 ms
BINS = WINDOW // 2 + 1
_BLOCK, _BLOCK_STEP = 512, 128  # frames per compiled call; the last call takes a multiple of the second
_SHORT_BLOCKS = 6
_HOPS = -(-WINDOW // HOP)  # that one window touches


@cache
def mel_filters() -> np.ndarray:
    """(BINS, BANDS) triangles of height 1, evenly spaced on the HTK mel scale from 50 Hz to 7.6 kHz."""
    low, high = np.log1p(np.array([50, 7600]) / 700)
    edges = 700 * np.expm1(np.linspace(low, high, BANDS + 2))
    hertz = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)
    return np.stack([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)], axis=1).astype(np.float32)


@cache
def cosine_transform(coefficients: int) -> np.ndarray:
    """(BANDS, coefficients): the orthonormal DCT-II."""
    basis = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(coefficients)))
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


@jax.jit
def frame_power(samples: jax.Array) -> jax.Array:
    """Power spectra of Hann windows starting every HOP samples; `samples` has `span(frames)` of them."""
    hops = samples.reshape(-1, HOP)
    count = len(hops) - _HOPS + 1
    frames = jnp.concatenate([hops[i : i + count] for i in range(_HOPS)], axis=1)[:, :WINDOW]
    spectrum = jnp.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1].astype(np.float32))
    # A DC offset reaches only the first two bins of a Hann window.
    return (spectrum.real**2 + spectrum.imag**2) * (np.arange(BINS) > 1)


@jax.jit
def frame_bands(samples: jax.Array) -> jax.Array:
    return jnp.matmul(frame_power(samples), mel_filters(), precision="highest")


def span(frames: int) -> int:
    return (frames + _HOPS - 1) * HOP


def analyse(blocks: Iterable[np.ndarray], transform: Callable[[np.ndarray], jax.Array] = frame_bands) -> np.ndarray:
    """`transform` for every frame of audio that comes in pieces. The first and last samples are held beyond it."""

    def run(block: tuple[np.ndarray, int]) -> np.ndarray:
        return np.asarray(transform(block[0]))[: block[1]]

    pending = _frame_blocks(blocks)
    results = [*map(run, islice(pending, _SHORT_BLOCKS))]
    if len(results) == _SHORT_BLOCKS:  # threads only pay for long audio
        results += ordered_map(run, pending)
    return np.concatenate(results)


def _frame_blocks(blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, int]]:
    pending = np.zeros(0, np.float32)
    for block in blocks:
        pending = pending if len(pending) else np.repeat(block[:1], WINDOW // 2)
        for first in range(0, len(block), piece := _BLOCK * HOP):  # so that long audio is not copied whole
            pending = np.concatenate([pending, block[first : first + piece]], dtype=np.float32)
            if len(pending) >= span(_BLOCK):
                yield pending[: span(_BLOCK)], _BLOCK
                pending = pending[piece:]
    remaining = (len(pending) - WINDOW // 2) // HOP + 1
    pending = np.concatenate([pending, np.full(span(_BLOCK_STEP), pending[-1])])
    for first in range(0, remaining, _BLOCK):
        frames = min(_BLOCK, remaining - first)
        yield pending[first * HOP :][: span(-(-frames // _BLOCK_STEP) * _BLOCK_STEP)], frames


@partial(jax.jit, static_argnames="coefficients")
def _frame_cepstra(samples: jax.Array, coefficients: int) -> jax.Array:
    return jnp.matmul(jnp.log(frame_bands(samples) + FLOOR), cosine_transform(coefficients), precision="highest")


def mfcc(audio: np.ndarray, coefficients: int = 13) -> np.ndarray:
    """(frames, coefficients) for 16 kHz audio, at its recorded level."""
    return analyse([audio], partial(_frame_cepstra, coefficients=coefficients))

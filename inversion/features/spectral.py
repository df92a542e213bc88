"""Short-time spectra, mel bands and cepstra, on frames centred every 10 ms from time 0."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np

from inversion.features.audio import HOP, SAMPLE_RATE
from inversion.parallel import ordered_map

WINDOW = 400  # 25 ms
BINS = WINDOW // 2 + 1
BANDS = 40
FLOOR = 1e-7  # of a band's power, relative to the speech level
_SILENT_LEVEL = 1e-12
_GATE = 0.1  # frames below this share of the peak amplitude are background
_CLICK_FRAMES = 4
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


def speech_level(bands: np.ndarray) -> float:
    """The power of a typical loud frame. Neither a click nor any length of silence changes it."""
    amplitude = _amplitude(bands)
    sustained = np.minimum.reduce([np.roll(amplitude, shift) for shift in range(_CLICK_FRAMES + 1)]).max()
    loud = amplitude[(amplitude > _GATE * sustained) & (amplitude <= 3 * sustained)]
    return float(_level(np.sum(loud**2), loud.sum()))


def running_level(bands: np.ndarray, state: Sequence[float] = (0, 0, 0)) -> tuple[np.ndarray, Sequence[float]]:
    """The like for the frames so far, and the state from which a later call carries on."""
    amplitude = _amplitude(bands)
    peak = np.maximum(np.maximum.accumulate(amplitude), state[2])
    loud = amplitude * (amplitude > _GATE * peak)
    squares, total = state[0] + np.cumsum(loud**2), state[1] + np.cumsum(loud)
    return _level(squares, total), (squares[-1], total[-1], peak[-1])


def _amplitude(bands: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("tb->t", bands), dtype=float)


def _level(squares: np.ndarray, total: np.ndarray) -> np.ndarray:
    return np.maximum((squares / (total + 1e-30)) ** 2, _SILENT_LEVEL)


def log_relative(power: np.ndarray, level: np.ndarray | float) -> np.ndarray:
    return np.log(power * np.asarray(1 / level, np.float32)[..., None] + np.float32(FLOOR))


@partial(jax.jit, static_argnames="coefficients")
def _frame_cepstra(samples: jax.Array, coefficients: int) -> jax.Array:
    return jnp.matmul(jnp.log(frame_bands(samples) + FLOOR), cosine_transform(coefficients), precision="highest")


def mfcc(audio: np.ndarray, coefficients: int = 13) -> np.ndarray:
    """(frames, coefficients) for 16 kHz audio, at its recorded level."""
    return analyse([audio], partial(_frame_cepstra, coefficients=coefficients))

"""Cutting audio into frames that are centred every 10 ms from time 0, whether it comes from a file or live."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.core.arithmetic import ceil_divide, round_up
from inversion.core.clock import HOP

_LAST_RUN_STEP = 128  # the last run is padded to a multiple of this many frames, so that few shapes are compiled


class FrameRun(NamedTuple):
    """The samples under consecutive windows. Any windows after the first `frames` are padding."""

    samples: Float[np.ndarray, " samples"]
    frames: int


class Framer:
    """Takes audio in pieces of any size, and gives runs of `run_frames` windows of `window` samples.

    The first and last samples are held beyond the ends.
    """

    def __init__(self, window: int, run_frames: int) -> None:
        self._window, self._run_frames = window, run_frames
        self._pending = np.zeros(0, np.float32)  # from the start of the next window

    def push(self, samples: Float[np.ndarray, " samples"]) -> Iterator[FrameRun]:
        """The runs that these samples complete."""
        if not len(self._pending):
            self._pending = np.repeat(samples[:1], self._window // 2)
        needed, step = self._span(self._run_frames), self._run_frames * HOP
        for first in range(0, len(samples), step):  # a step at a time, so that long audio is not copied whole
            self._pending = np.concatenate([self._pending, samples[first : first + step]], dtype=np.float32)
            if len(self._pending) >= needed:
                run, self._pending = FrameRun(self._pending[:needed], self._run_frames), self._pending[step:]
                yield run

    def finish(self) -> Iterator[FrameRun]:
        """The frames whose centres lie in the audio, but whose runs were not complete."""
        if not len(self._pending):
            return
        remaining = (len(self._pending) - self._window // 2) // HOP + 1
        held = np.full(self._span(_LAST_RUN_STEP), self._pending[-1])
        samples = np.concatenate([self._pending, held])
        for first in range(0, remaining, self._run_frames):
            frames = min(self._run_frames, remaining - first)
            padded_frames = min(round_up(frames, _LAST_RUN_STEP), self._run_frames)
            yield FrameRun(samples[first * HOP :][: self._span(padded_frames)], frames)

    def _span(self, frames: int) -> int:
        return (frames - 1) * HOP + self._window


def cut_frames(samples: Float[jax.Array, " samples"], window: int, hop: int = HOP) -> Float[jax.Array, "frames window"]:
    """A run's windows. Slices of whole hops are much faster than a gather."""
    hops = jnp.pad(samples, (0, -len(samples) % hop)).reshape(-1, hop)
    frames = (len(samples) - window) // hop + 1
    shifted = [hops[shift : shift + frames] for shift in range(ceil_divide(window, hop))]
    return jnp.concatenate(shifted, axis=1)[:, :window]

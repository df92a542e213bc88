"""Resampling with a delay of 2 ms at most. soxr's stream works in blocks, which holds samples back for 20 ms."""

import numpy as np

from inversion.core.clock import SAMPLE_RATE

_ZERO_CROSSINGS = 16  # on each side of the windowed sinc


class LiveResampler:
    """Each output sample depends only on its own neighbourhood, so block sizes cannot change it."""

    def __init__(self, rate: float) -> None:
        self._step = rate / SAMPLE_RATE
        self._cutoff = 0.96 * min(1, 1 / self._step)
        self._reach = int(_ZERO_CROSSINGS * max(1, self._step))
        self._samples = np.zeros(self._reach, np.float32)
        self._oldest, self._made = -self._reach, 0  # the input number of _samples[0], and outputs so far

    def push(self, samples: np.ndarray) -> np.ndarray:
        self._samples = np.concatenate([self._samples, samples])
        known = self._oldest + len(self._samples) - self._reach
        positions = np.arange(self._made, known / self._step + 1) * self._step
        positions = positions[positions < known]
        parts = [self._interpolate(part) for part in np.split(positions, range(4096, len(positions), 4096))]
        self._made += len(positions)
        spent = int(self._made * self._step) - self._reach - self._oldest
        self._samples, self._oldest = self._samples[spent:], self._oldest + spent
        return np.concatenate(parts, dtype=np.float32)

    def finish(self) -> np.ndarray:
        return self.push(np.repeat(self._samples[-1:], self._reach))

    def _interpolate(self, positions: np.ndarray) -> np.ndarray:
        taps = positions.astype(int)[:, None] + np.arange(1 - self._reach, self._reach + 1)
        distance = taps - positions[:, None]
        weights = np.sinc(self._cutoff * distance) * np.cos(np.pi / 2 * distance / self._reach) ** 2
        return (weights * self._samples[taps - self._oldest]).sum(axis=1) / weights.sum(axis=1)

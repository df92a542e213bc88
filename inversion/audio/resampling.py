"""Any sample rate to `SAMPLE_RATE`, with soxr's filter, for recordings and for live audio."""

import math
from fractions import Fraction

import numpy as np
import soxr
from jaxtyping import Float

from inversion.core.clock import HOP, SAMPLE_RATE

Samples = Float[np.ndarray, " samples"]
_HISTORY = 2 * HOP  # output samples that the filter may reach back
_LOOKAHEAD = 0.006  # seconds; the filter's taps beyond this are below a thousandth of its peak
_FIRST_HOP = 40  # a frame's window of 25 ms ends this many samples after a multiple of `HOP`


class Resampler:
    """For a recording that comes in pieces. The rate may change between them."""

    def __init__(self) -> None:
        self._rate: float = SAMPLE_RATE
        self._stream: soxr.ResampleStream | None = None

    def push(self, samples: Samples, rate: float) -> Samples:
        """Take float32 samples, and return those that are ready."""
        if rate != self._rate:
            tail = self.finish()
            self._rate = rate
            self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)
            return np.concatenate([tail, self.push(samples, rate)])
        return self._stream.resample_chunk(np.ascontiguousarray(samples)) if self._stream else samples

    def finish(self) -> Samples:
        """The samples that were held back."""
        nothing = np.zeros(0, np.float32)
        return self._stream.resample_chunk(nothing, last=True) if self._stream else nothing


class LiveResampler:
    """soxr's stream holds samples back for up to 115 ms, so this runs it afresh on the audio around each hop.

    Hops end where frames do, and their windows do not depend on the sizes of the blocks. `delay` is the seconds of
    input that the end of a frame waits for.
    """

    def __init__(self, rate: float) -> None:
        self._step = (Fraction(rate) / SAMPLE_RATE).limit_denominator(SAMPLE_RATE)  # input samples per output sample
        self._stream = soxr.ResampleStream(self._step.numerator, self._step.denominator, 1)
        self._samples = np.zeros(0, np.float32)
        self._oldest, self._made = 0, 0  # the input number of _samples[0], and outputs so far
        self._lookahead = int(_LOOKAHEAD * rate)
        self.delay = (self._lookahead + 1) / rate

    def push(self, samples: Samples) -> Samples:
        """Take samples, and return the hops that they complete."""
        self._samples = np.concatenate([self._samples, samples], dtype=np.float32)
        hops = [np.zeros(0, np.float32)]
        while True:
            end = self._made + HOP if self._made else _FIRST_HOP
            needed = math.ceil(end * self._step) + self._lookahead - self._oldest
            if needed > len(self._samples):
                return np.concatenate(hops)
            hops.append(self._resample(needed)[: end - self._made])
            self._advance(end)

    def finish(self) -> Samples:
        """The samples that were still waiting for more audio."""
        return self._resample(len(self._samples))

    def _resample(self, length: int) -> Samples:
        """The outputs not yet made, from this many of the kept samples."""
        self._stream.clear()
        window = self._stream.resample_chunk(self._samples[:length], last=True)
        return window[self._made - int(self._oldest / self._step) :]

    def _advance(self, made: int) -> None:
        # A window has to start at an instant when both rates have a sample.
        periods = max(0, made - _HISTORY) // self._step.denominator
        oldest = periods * self._step.numerator
        self._samples, self._oldest, self._made = self._samples[oldest - self._oldest :], oldest, made

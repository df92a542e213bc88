"""Inversion of audio as it arrives, with a causal network and fixed-lag smoothing."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inversion import smoothing
from inversion.audio.activity import NOISE_MEMORY, SpeechTracker, clarity_cues
from inversion.audio.decoding import as_float, check_rate
from inversion.audio.level import log_relative, running_level
from inversion.audio.resampling import LiveResampler
from inversion.core.clock import FRAME_RATE, HOP, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.features import spectral
from inversion.features.windows import Tape, gather, window_offsets
from inversion.inference.model import Model
from inversion.inference.uncertainty import PERIOD

_LATENCY_BUDGET = 0.1


class Frames(NamedTuple):
    """Consecutive 10 ms frames; `values` and `deviation` are (frames, channels), in physical units."""

    times: np.ndarray
    values: np.ndarray
    deviation: np.ndarray
    speech: np.ndarray


class Stream:
    """>>> stream = Stream()
    >>> for block in microphone:
    ...     frames = stream.push(block)
    >>> frames = stream.finish()

    Work is done a frame at a time, whatever the size of the blocks, so the output cannot depend on it.
    """

    def __init__(self, model: Model | None = None, rate: float = SAMPLE_RATE, lag: int | None = None) -> None:
        """`lag` is the frames that the smoother waits; by default, as many as keep `latency` within 100 ms."""
        self.model = model = model or Model.load("streaming")
        settings = model.settings
        if settings.lookahead_ms is None:
            raise InversionError("streaming needs a causal model: train one with --network tdnn --lookahead-ms 60")
        check_rate(rate, "the stream")
        self._resampler = None if rate == SAMPLE_RATE else LiveResampler(rate)
        self._offsets = window_offsets(settings)
        past, future = model.ensemble.context
        self._row = np.arange(-past, future + 1, dtype=np.int32)[:, None] * settings.stride
        self._ahead = int(self._row.max() + self._offsets.max())
        unsmoothed = spectral.WINDOW / 2 / SAMPLE_RATE + (self._ahead + settings.stride - 1) / FRAME_RATE
        self._lag = max(0, int((_LATENCY_BUDGET - unsmoothed) * FRAME_RATE)) if lag is None else lag
        # Seconds from a frame's centre to the last sample that it waits for.
        self.latency = unsmoothed + self._lag / FRAME_RATE

        self._samples = np.zeros(0, np.float32)
        self._level_state: Sequence[float] = (0, 0, 0)
        self._log_bands = np.zeros((0, spectral.BANDS), np.float32)  # the latest frames
        self._memory = max(NOISE_MEMORY, int(-self._row.min() - self._offsets.min())) + self._ahead + 20
        self._analysed = self._observed = self._emitted = 0  # frames through each stage
        self._at_step = self._output = np.zeros((1, len(model.channels)), np.float32)
        self._belief = smoothing.prior(self._output, self._output, model.noise.drift)
        self._filtered = smoothing.Belief(*(jnp.tile(part, (self._lag + 1, 1)) for part in self._belief))
        self._tracker = SpeechTracker()
        self._speech: deque[bool] = deque()
        self._ready: list[tuple[np.ndarray, np.ndarray, bool]] = []
        self._finished = False

    def push(self, samples: np.ndarray) -> Frames:
        """Take mono samples, float or integer PCM, and return the frames that they complete."""
        samples = as_float(np.asarray(samples))
        if self._finished or samples.ndim != 1 or not np.isfinite(samples).all():
            raise InversionError("a stream takes one channel of finite samples, until it is finished")
        self._analyse(self._resampler.push(samples) if self._resampler else samples)
        return self._collect()

    def finish(self) -> Frames:
        """The frames that were still waiting for more audio."""
        if self._resampler and not self._finished:
            self._analyse(self._resampler.finish())
        if len(self._samples) and not self._finished:
            self._analyse(np.full(spectral.WINDOW // 2, self._samples[-1]))
            self._finished = True
            self._run_network()
            waiting = self._observed - self._emitted - len(self._ready)
            position, variance = map(np.asarray, _smooth(self._filtered, self.model.noise.drift, PERIOD))
            self._ready += [(position[i], variance[i], self._speech.popleft()) for i in range(-waiting, 0)]
        self._finished = True
        return self._collect()

    def _analyse(self, samples: np.ndarray) -> None:
        lead = self._samples if len(self._samples) else np.repeat(samples[:1], spectral.WINDOW // 2)
        self._samples = np.concatenate([lead, samples])
        while len(self._samples) >= spectral.WINDOW:
            frame = np.resize(self._samples[: spectral.WINDOW], spectral.span(1))
            bands, self._samples = np.asarray(spectral.frame_bands(frame)), self._samples[HOP:]
            level, self._level_state = running_level(bands, self._level_state)
            self._log_bands = np.concatenate([self._log_bands[-self._memory :], log_relative(bands, level)])
            self._speech.append(self._tracker.hears_speech(self._log_bands[-1:], level[0]))
            self._analysed += 1
            self._run_network()

    def _run_network(self) -> None:
        stride, kept = self.model.settings.stride, len(self._log_bands)
        while True:
            frame = -(-self._observed // stride) * stride  # of the next network step
            if self._observed >= self._analysed or not (self._finished or frame + self._ahead < self._analysed):
                return
            oldest, output = self._analysed - kept, self._at_step
            if frame < self._analysed:
                features = self.model.front_end.from_bands(self._log_bands)
                tape = Tape(features, np.zeros(kept, np.int32), np.full(kept, kept - 1))
                windows, utterance = gather(tape, frame + self._row - oldest, self._offsets)
                inside = (frame + self._row >= 0) & (frame + self._row < self._analysed)
                output = self.model.ensemble.rows(windows, np.where(inside, utterance, -2))[
                    self.model.ensemble.context[0]
                ]
            cues = clarity_cues(self._log_bands)
            for number in range(self._observed, min(frame + 1, self._analysed)):
                between = output + (self._at_step - output) * np.float32((frame - number) / stride)
                self._observe(between, cues[[number - oldest] * 2])
            self._at_step = output

    def _observe(self, output: np.ndarray, cues: np.ndarray) -> None:
        recent = np.concatenate([self._output if self._observed else output, output])
        variance, self._output = self.model.noise.variance(recent, cues)[1:], output
        step = _fixed_lag_step(self._belief, self._filtered, output, variance, self.model.noise.drift)
        self._belief, self._filtered, lagged = step
        self._observed += 1
        if self._observed > self._lag:
            self._ready.append((np.asarray(lagged[0]), np.asarray(lagged[1]), self._speech.popleft()))

    def _collect(self) -> Frames:
        ready, self._ready, scaling = self._ready, [], self.model.scaling
        position, variance = (np.reshape([row[i] for row in ready], (-1, len(scaling.mean))) for i in (0, 1))
        times = (self._emitted + np.arange(len(ready))) / FRAME_RATE
        self._emitted += len(ready)
        speech = np.array([row[2] for row in ready], bool)
        return Frames(times, scaling.mean + scaling.deviation * position, scaling.deviation * np.sqrt(variance), speech)


_smooth = jax.jit(smoothing.smooth_backwards)


@jax.jit
def _fixed_lag_step(
    expected: smoothing.Belief, recent: smoothing.Belief, output: jax.Array, variance: jax.Array, drift: jax.Array
) -> tuple[smoothing.Belief, smoothing.Belief, tuple[jax.Array, jax.Array]]:
    expected, latest = smoothing.kalman_filter(expected, output, variance, drift, PERIOD)
    recent = smoothing.Belief(*(jnp.concatenate([old[1:], new]) for old, new in zip(recent, latest)))
    position, position_variance = smoothing.smooth_backwards(recent, drift, PERIOD)
    return expected, recent, (position[0], position_variance[0])

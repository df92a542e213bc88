"""Inversion of audio as it arrives. A stream runs a file's stages on its recent past, and holds back the newest frames
until they have enough look-ahead."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from inversion.audio.activity import NOISE_MEMORY, clarity_cues
from inversion.audio.decoding import as_float, check_rate
from inversion.audio.level import BANDS, log_relative
from inversion.audio.passages import CAUSAL_MEMORY, listen
from inversion.audio.resampling import LiveResampler
from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.features import spectral
from inversion.features.framing import Framer, FrameRun
from inversion.features.front_ends import Features, Passage
from inversion.features.windows import window_offsets
from inversion.inference.model import Model
from inversion.smoothing import Posterior

_LATENCY_BUDGET = 0.1
_SMOOTHER_MEMORY = 100  # frames, after which the smoother has forgotten where it started


class Frames(NamedTuple):
    """Consecutive 10 ms frames, in physical units."""

    times: Float[np.ndarray, " frames"]
    values: Float[np.ndarray, "frames channels"]
    deviation: Float[np.ndarray, "frames channels"]
    speech: Bool[np.ndarray, " frames"]


class _RecentFrames:
    """The last `kept` rows of an endless series, addressed by their numbers in the whole of it."""

    def __init__(self, kept: int, width: int) -> None:
        self._kept = kept
        self._rows: np.ndarray = np.zeros((0, width), np.float32)
        self.end = 0

    @property
    def start(self) -> int:
        return self.end - len(self._rows)

    def extend(self, rows: np.ndarray) -> None:
        self._rows = np.concatenate([self._rows, rows])[-self._kept :]
        self.end += len(rows)

    def since(self, first: int) -> np.ndarray:
        return self._rows[first - self.start :]


class Stream:
    """Inverts audio as it arrives, with a causal model.

    >>> stream = Stream()
    >>> for block in microphone:
    ...     frames = stream.push(block)
    >>> frames = stream.finish()

    Work is done at fixed frames, whatever the size of the blocks, so the output cannot depend on it.
    """

    def __init__(self, model: Model | None = None, rate: float = SAMPLE_RATE, lag: int | None = None) -> None:
        """`lag` is the frames that the smoother waits; by default, as many as keep `latency` within 100 ms."""
        self.model = model = model or Model.load("streaming")
        architecture = model.settings.architecture
        if architecture.lookahead_ms is None:
            raise InversionError("streaming needs a causal model: train one with --network tdnn --lookahead-ms 60")
        check_rate(rate, "the stream")
        self._resampler = None if rate == SAMPLE_RATE else LiveResampler(rate)
        self._framer = Framer(spectral.WINDOW, run_frames=1)

        # Frames before and after a network step that its output depends on.
        past_steps, future_steps = model.ensemble.context
        half_window = int(window_offsets(architecture).max())
        self._stride = architecture.stride
        self._past = past_steps * self._stride + half_window
        self._ahead = future_steps * self._stride + half_window
        framing = spectral.WINDOW / 2 / SAMPLE_RATE + (self._resampler.delay if self._resampler else 0)
        if self._stride == 1 and lag is None and framing + (self._ahead + 1) / FRAME_RATE <= _LATENCY_BUDGET:
            self._stride = 2  # half the work; the frame that waits gives the smoother its look-ahead instead
        unsmoothed = framing + (self._ahead + self._stride - 1) / FRAME_RATE
        self._lag = max(0, int((_LATENCY_BUDGET - unsmoothed) * FRAME_RATE)) if lag is None else lag
        # Seconds from a frame's centre to the last sample that it waits for.
        self.latency = unsmoothed + self._lag / FRAME_RATE

        waiting = self._ahead + 3 * self._stride
        self._bands = _RecentFrames(max(CAUSAL_MEMORY, self._past) + self._lag + waiting, BANDS)
        self._log_bands = _RecentFrames(max(self._past, NOISE_MEMORY) + waiting, BANDS)
        self._speech: Bool[np.ndarray, " frames"] = np.zeros(0, bool)  # for the frames in `_bands`
        self._outputs = _RecentFrames(_SMOOTHER_MEMORY + self._lag + waiting, len(model.scaling.mean))
        self._cues = _RecentFrames(_SMOOTHER_MEMORY + self._lag + waiting, 3)
        self._passage_start = self._next_step = self._emitted = 0
        self._finished = False

    def push(self, samples: ArrayLike) -> Frames:
        """Take mono samples, float or integer PCM, and return the frames that they complete."""
        samples = as_float(np.asarray(samples))
        if self._finished or samples.ndim != 1 or not np.isfinite(samples).all():
            raise InversionError("a stream takes one channel of finite samples, until it is finished")
        resampled = self._resampler.push(samples) if self._resampler else samples
        return self._joined(self._follow(self._framer.push(resampled)))

    def finish(self) -> Frames:
        """The frames that were still waiting for more audio."""
        if self._finished:
            return self._joined([])
        self._finished = True
        ready = self._follow(self._framer.push(self._resampler.finish())) if self._resampler else []
        ready += self._follow(self._framer.finish())
        if self._bands.end:
            self._listen()
            self._run_network(self._bands.end, self._bands.end)
        return self._joined(ready + self._emit(self._outputs.end))

    def _follow(self, runs: Iterable[FrameRun]) -> list[Frames]:
        ready = []
        for run in runs:
            self._bands.extend(np.asarray(spectral.frame_bands(run.samples)))
            if not self._step_is_due():
                continue
            self._listen()
            while self._step_is_due():
                self._run_network(self._next_step + 1, self._bands.end)
                self._next_step += self._stride
            ready += self._emit(self._outputs.end - self._lag)
        return ready

    def _step_is_due(self) -> bool:
        return self._next_step + self._ahead < self._bands.end

    def _listen(self) -> None:
        """Find the level of the new frames and the speech in all, and close a passage that has ended."""
        oldest = self._bands.start
        bands = self._bands.since(oldest)
        heard = listen(bands, causal=True, ended=self._finished)
        new = slice(self._log_bands.end - oldest, None)
        self._log_bands.extend(log_relative(bands[new], heard.level[new]))
        self._speech = heard.speech
        latest = heard.spans[-1].start
        if latest and latest >= new.start:
            self._run_network(oldest + latest, oldest + latest)
            self._passage_start = self._next_step = oldest + latest

    def _run_network(self, end: int, known_end: int) -> None:
        """Add the outputs of the frames up to `end`, from the current passage's frames up to `known_end`."""
        first_new, front_end = self._outputs.end, self.model.front_end
        if end <= first_new:
            return
        first = max(self._passage_start, first_new - self._stride - self._past)
        first -= (first - self._passage_start) % self._stride
        log_bands = self._log_bands.since(first)[: known_end - first]
        features = Features([Passage(front_end.from_bands(log_bands))], log_bands, self._speech_in(first, known_end))
        [outputs] = self.model.ensemble.on_frames([features], front_end.hop)
        self._outputs.extend(outputs[first_new - first : end - first])
        oldest = self._log_bands.start
        self._cues.extend(clarity_cues(self._log_bands.since(oldest))[first_new - oldest : end - oldest])

    def _emit(self, end: int) -> list[Frames]:
        """Smooth all that is known, and give the frames up to `end`."""
        first, oldest = self._emitted, self._outputs.start
        if end <= first:
            return []
        outputs = self._outputs.since(oldest)
        [(mean, deviation)] = self.model.noise.posteriors([outputs], [self._cues.since(oldest)])
        new = slice(first - oldest, end - oldest)
        speech = self._speech_in(first, end)
        estimate = self.model.to_estimate(outputs[new], Posterior(mean[new], deviation[new]), speech)
        self._emitted = end
        return [Frames(np.arange(first, end) / FRAME_RATE, estimate.smoothed, estimate.deviation, speech)]

    def _speech_in(self, first: int, end: int) -> Bool[np.ndarray, " frames"]:
        return self._speech[first - self._bands.start : end - self._bands.start]

    def _joined(self, ready: list[Frames]) -> Frames:
        no_values = np.zeros((0, len(self.model.channels)), np.float32)
        nothing = Frames(np.zeros(0), no_values, no_values, np.zeros(0, bool))
        return Frames(*map(np.concatenate, zip(nothing, *ready)))

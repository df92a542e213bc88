"""One recording with all that can be shown or exported of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from inversion.audio.decoding import Sound
from inversion.core.channels import Channel, merge_channels
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.tracks import Tracks
from inversion.core.utterance import ORIGIN_DESCRIPTIONS, Interval, Utterance


@dataclass(frozen=True)
class Scene:
    """>>> Scene("talk", "talk.wav", {"default": model.invert("talk.wav")}, read_textgrid("talk.TextGrid"))"""

    title: str
    source: str | Path | Sound | np.ndarray  # an audio file, a channel of one, or samples at 16 kHz
    estimates: Mapping[str, Estimate] = field(default_factory=dict)  # by the model's name
    labels: Mapping[str, Sequence[Interval]] = field(default_factory=dict)
    truth: Tracks | None = None
    targets: str = ORIGIN_DESCRIPTIONS["measured"]  # where the truth comes from

    @classmethod
    def of(cls, utterance: Utterance, estimates: Mapping[str, Estimate] | None = None, title: str = "") -> "Scene":
        """For an utterance of a corpus, whose own tracks are the truth."""
        targets = ORIGIN_DESCRIPTIONS[utterance.origin]
        title = title or utterance.name
        return cls(title, utterance.audio, estimates or {}, utterance.labels, utterance.tracks, targets)

    @cached_property
    def audio(self) -> np.ndarray:
        """The samples at 16 kHz, read when first needed."""
        if isinstance(self.source, np.ndarray):
            return self.source
        return (self.source if isinstance(self.source, Sound) else Sound(self.source)).samples()

    @property
    def duration(self) -> float:
        """In seconds."""
        return len(self.audio) / SAMPLE_RATE

    @property
    def estimate(self) -> Estimate:
        """The first model's."""
        return next(iter(self.estimates.values()))

    @property
    def tracks(self) -> Tracks:
        """The first model's estimate, or without one, the truth."""
        if self.estimates:
            return self.estimate.tracks
        if self.truth is None:
            raise InversionError(f"{self.title}: has neither an estimate nor measured tracks to show")
        return self.truth

    def channels(self, names: Sequence[str] = ()) -> list[Channel]:
        """Those named, or all that some model estimates. One axis never mixes two definitions of a name."""
        found = [*self.tracks.channels, *(c for estimate in self.estimates.values() for c in estimate.channels)]
        known = {channel.name: channel for channel in found}
        if unknown := [name for name in names if name not in known]:
            raise InversionError(f"{self.title}: has no channel {unknown[0]!r}; choose from {', '.join(known)}")
        try:
            truth = self.truth.channels if self.truth else ()
            merge_channels(channel for channel in (*found, *truth) if channel.name in (names or known))
        except InversionError as error:
            raise InversionError(f"{self.title}: {error}") from None
        return [known[name] for name in names or known]

    def span(self, start: float = 0.0, end: float | None = None) -> tuple[float, float]:
        """A time range, cut to the recording."""
        last = self.duration if end is None else min(end, self.duration)
        if not (0 <= start < last):
            asked = f"{start:g} s to " + ("the end" if end is None else f"{end:g} s")
            raise InversionError(f"{self.title}: there is nothing from {asked}; it lasts {self.duration:.2f} s")
        return start, last

    def excerpt(self, seconds: float) -> tuple[float, float]:
        """A range of at most this length, from just before the first speech."""
        first = int(np.argmax(self.estimate.speech))
        start = max(0.0, min(self.estimate.times[first] - 0.2, self.duration - seconds))
        return self.span(start, start + seconds)

"""The one record type that every corpus reader and the synthesiser produce."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from inversion.core.tracks import Tracks

# Where an utterance's tracks come from. Every score and plot states it.
Origin = Literal["synthetic", "model-derived", "measured"]
ORIGIN_DESCRIPTIONS: dict[str, str] = {
    "synthetic": "synthetic speech",
    "model-derived": "model-derived targets",
    "measured": "real measurements",
}


class Interval(NamedTuple):
    """A labelled stretch of a recording, in seconds."""

    start: float
    end: float
    text: str

    @property
    def midpoint(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True)
class Utterance:
    """A recording with its articulation, and its labels where it has any."""

    name: str  # unique in its corpus, such as "JW11/tp105"
    speaker: str
    audio: np.ndarray  # mono float32 at features.audio.SAMPLE_RATE
    tracks: Tracks
    origin: Origin
    text: str = ""  # what was said, or the prompt's identifier; splits keep equal texts together
    labels: Mapping[str, Sequence[Interval]] = field(default_factory=dict)  # "word", "phone", "gesture LA", ...
    split: str = ""  # "train" or "test" where the corpus has a standard split


Labels = dict[str, list[Interval]]

"""What a model makes of one recording."""

from dataclasses import dataclass

import numpy as np

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE, frame_times
from inversion.core.tracks import Tracks

COVERAGE = 0.9
INTERVAL_DEVIATIONS = 1.6449  # half-width of an interval with that coverage


@dataclass(frozen=True)
class Estimate:
    """Arrays are (frames, channels) in physical units; frame i is centred on i / 100 seconds."""

    channels: tuple[Channel, ...]
    raw: np.ndarray  # the network's output
    smoothed: np.ndarray
    deviation: np.ndarray  # the smoother's posterior standard deviation
    speech: np.ndarray  # (frames,) False where there is no speech, and the values mean little
    warnings: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def times(self) -> np.ndarray:
        return frame_times(len(self.smoothed))

    @property
    def tracks(self) -> Tracks:
        return Tracks(self.channels, self.smoothed, FRAME_RATE)

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper edge of the 90% interval."""
        half_width = np.float32(INTERVAL_DEVIATIONS) * self.deviation
        return self.smoothed - half_width, self.smoothed + half_width

    def __getitem__(self, name: str) -> np.ndarray:
        return self.tracks[name]

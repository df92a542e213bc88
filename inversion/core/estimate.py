"""What a model makes of one recording."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE, frame_times
from inversion.core.tracks import Tracks

COVERAGE = 0.9
INTERVAL_DEVIATIONS = 1.6449  # half-width of an interval with that coverage


@dataclass(frozen=True)
class Estimate:
    """Values are in physical units, and frame i is centred on i / 100 seconds."""

    channels: tuple[Channel, ...]
    raw: Float[np.ndarray, "frames channels"]  # the network's output
    smoothed: Float[np.ndarray, "frames channels"]
    deviation: Float[np.ndarray, "frames channels"]  # the standard deviation of its error
    speech: Bool[np.ndarray, " frames"]  # False where there is no speech, and the values mean little
    warnings: tuple[str, ...] = ()
    extras: Tracks | None = None  # a shipped model's pitch, voicing, loudness and sensor coordinates
    snr_db: float | None = None  # the recording's signal-to-noise ratio, where it can be told
    # The part of `deviation` that is the same in every frame: how far real mouths depart from the targets.
    target_deviation: Float[np.ndarray, " channels"] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def times(self) -> Float[np.ndarray, " frames"]:
        """Each frame's centre, in seconds."""
        return frame_times(len(self.smoothed))

    @property
    def tracks(self) -> Tracks:
        """The smoothed channels."""
        return Tracks(self.channels, self.smoothed, FRAME_RATE)

    @property
    def interval(self) -> tuple[Float[np.ndarray, "frames channels"], Float[np.ndarray, "frames channels"]]:
        """The lower and upper edge of the 90% interval."""
        half_width = np.float32(INTERVAL_DEVIATIONS) * self.deviation
        return self.smoothed - half_width, self.smoothed + half_width

    def speech_variance(self) -> Float[np.ndarray, " channels"]:
        """The mean variance of each channel's error, in speech if there is any."""
        return np.mean((self.deviation[self.speech] if self.speech.any() else self.deviation) ** 2, axis=0)

    def __getitem__(self, name: str) -> Float[np.ndarray, " frames"]:
        """A smoothed channel, or one of the extras."""
        if self.extras and name in self.extras.names:
            return self.extras[name]
        return self.tracks[name]

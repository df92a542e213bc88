"""Named trajectories, sampled at an even rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from inversion.core.channels import Channel


@dataclass(frozen=True)
class Tracks:
    """Named trajectories on their own clock: sample i lies at `start + i / rate` seconds of the audio."""

    channels: tuple[Channel, ...]
    values: Float[np.ndarray, "samples channels"]  # NaN is the validity mask
    rate: float
    start: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        """Of the channels, in the order of the columns."""
        return tuple(channel.name for channel in self.channels)

    @property
    def times(self) -> Float[np.ndarray, " samples"]:
        """Of each sample, in seconds."""
        return self.start + np.arange(len(self.values)) / self.rate

    def __getitem__(self, name: str) -> Float[np.ndarray, " samples"]:
        columns = {known: column for column, known in enumerate(self.names)}
        return self.values[:, columns[name]]

    def at(
        self, times: Float[np.ndarray, " times"], names: Sequence[str] | None = None
    ) -> Float[np.ndarray, "times names"]:
        """Interpolate to `times`. NaN beside a masked sample, outside the tracks, and for an absent channel."""
        names = self.names if names is None else names
        # Rounded, so that a time on a sample does not pick up its masked neighbour.
        position = np.round((times - self.start) * self.rate, 6)
        samples = np.arange(len(self.values))
        result = np.full((len(times), len(names)), np.nan, np.float32)
        for column, name in enumerate(names):
            if name in self.names and len(samples):
                result[:, column] = np.interp(position, samples, self[name], left=np.nan, right=np.nan)
        return result

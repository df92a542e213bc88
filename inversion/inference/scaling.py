"""Between a network's standardised outputs and physical units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

_Values = Float[np.ndarray, "frames channels"]


@dataclass(frozen=True)
class Scaling:
    """Physical value = mean + deviation * network output, plus the speaker's offset if training saw the speaker."""

    mean: Float[np.ndarray, " channels"]
    deviation: Float[np.ndarray, " channels"]
    offsets: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def to_physical(self, standardised: _Values, speaker: str = "") -> _Values:
        """Network outputs in the channels' units."""
        return self._origin(speaker) + self.deviation * standardised

    def standardise(self, physical: _Values, speaker: str = "") -> _Values:
        """The inverse of `to_physical`."""
        return (physical - self._origin(speaker)) / self.deviation

    def _origin(self, speaker: str) -> Float[np.ndarray, " channels"]:
        return self.mean + np.asarray(self.offsets.get(speaker, 0), np.float32)

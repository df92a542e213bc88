"""Whether audio was clipped."""

import numpy as np

_AT_PEAK, _NEAR_PEAK = 0.995, 0.95  # shares of the peak
_FEWEST_CLIPPED = 20  # samples


class ClipMeter:
    """Samples pile up at the peak of clipped audio, at any gain; in other audio they thin out towards it."""

    def __init__(self) -> None:
        self._peak = 0.0
        self._blocks: list[tuple[float, int, int]] = []  # each one's peak, and its samples at and near that

    def watch(self, block: np.ndarray) -> None:
        """Take the next samples of one channel."""
        size = np.abs(block)
        peak = float(size.max(initial=0))
        self._peak = max(self._peak, peak)
        if peak > _AT_PEAK * self._peak:
            at_peak, near_peak = (int(np.count_nonzero(size > share * peak)) for share in (_AT_PEAK, _NEAR_PEAK))
            self._blocks.append((peak, at_peak, near_peak))

    @property
    def clipped(self) -> bool:
        loudest = [block for block in self._blocks if block[0] > _AT_PEAK * self._peak]
        at_peak, near_peak = sum(block[1] for block in loudest), sum(block[2] for block in loudest)
        return at_peak > max(_FEWEST_CLIPPED, near_peak / 2)

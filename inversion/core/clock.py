"""The rates of samples and frames, which all layers share."""

import numpy as np

SAMPLE_RATE = 16_000
FRAME_RATE = 100  # frame i is centred on i / FRAME_RATE seconds
HOP = SAMPLE_RATE // FRAME_RATE


def frame_count(samples: int) -> int:
    """The frames whose centres lie in this many samples."""
    return samples // HOP + 1


def frame_times(frames: int) -> np.ndarray:
    """The centres of the first frames, in seconds."""
    return np.arange(frames) / FRAME_RATE

"""How channels move together: the eigenvalues of their channel-delay correlation matrix.

Espy-Wilson, Lammert, Seneviratne and Quatieri (Interspeech 2019) apply such correlation structure to tract variables.
"""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

DELAYS = 15
DELAY_FRAMES = 7
FEWEST_FRAMES = 500  # with fewer, the spectrum shows the length of the speech and little else
_CHUNK = 8192  # frames at once, to bound memory


def eigenspectrum(frames: Float[np.ndarray, "frames channels"]) -> Float[np.ndarray, " eigenvalues"]:
    """The eigenvalues of the correlations among `DELAYS` delayed copies of each channel, largest first.

    Their mean is 1. They are NaN for too few frames, and where a channel never moves.
    """
    size = DELAYS * frames.shape[1]
    if len(frames) < FEWEST_FRAMES or not np.ptp(frames, axis=0).all():
        return np.full(size, np.nan)
    centred = frames - frames.mean(axis=0, dtype=float)
    delayed = sliding_window_view(centred, (DELAYS - 1) * DELAY_FRAMES + 1, axis=0)[:, :, ::DELAY_FRAMES]
    products = np.zeros((size, size))
    for first in range(0, len(delayed), _CHUNK):
        chunk = delayed[first : first + _CHUNK].reshape(-1, size)
        products += chunk.T @ chunk
    mean = delayed.mean(axis=0).ravel()
    covariance = products / len(delayed) - np.outer(mean, mean)
    deviation = np.sqrt(np.maximum(np.diag(covariance), 1e-30))
    correlation = covariance / np.outer(deviation, deviation)
    return np.maximum(np.linalg.eigvalsh(correlation)[::-1], 0)


def effective_rank(eigenvalues: Float[np.ndarray, " eigenvalues"]) -> float:
    """How many equal eigenvalues would have the same entropy. Simpler, more tightly coupled movement has fewer."""
    shares = np.maximum(eigenvalues / eigenvalues.sum(), 1e-30)
    return float(np.exp(-np.sum(shares * np.log(shares))))

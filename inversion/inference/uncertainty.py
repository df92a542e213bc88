"""How far to trust a network: its error variance per frame, and the smoother's noise levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from inversion.core.clock import FRAME_RATE
from inversion.core.parallel import ordered_map
from inversion.smoothing import Posterior, smooth_tracks

PERIOD = 1 / FRAME_RATE
_PAUSE_SPREAD = 1.5  # of an articulator in a pause, which holds breaths and swallows, over its spread in speech
_PIECE, _OVERLAP = 8192, 400  # frames; the smoother forgets within a second or two
_LOG_RANGE = 3.0  # the variance stays within this many e-folds of its usual value

Outputs = Float[np.ndarray, "frames channels"]
Cues = Float[np.ndarray, "frames cues"]  # from `clarity_cues`


@dataclass(frozen=True)
class NoiseModel:
    """In standardised units. The log variance of each channel is linear in `variance_regressors`."""

    weights: Float[np.ndarray, "regressors channels"]
    usual: Float[np.ndarray, " channels"]  # the log variance's mean
    drift: Float[np.ndarray, " channels"]
    # How far real mouths depart from model-derived targets, which no fit to those targets can show; else 0.
    target_deviation: Float[np.ndarray, " channels"]

    def variance(self, outputs: Outputs, cues: Cues) -> Outputs:
        """The variance of each output's error."""
        departure = variance_regressors(outputs, cues) @ self.weights
        return np.exp(self.usual + np.clip(departure, -_LOG_RANGE, _LOG_RANGE))

    def posteriors(self, outputs: Sequence[Outputs], cues: Sequence[Cues]) -> list[Posterior]:
        """Each utterance's outputs, smoothed."""
        short = [number for number, frames in enumerate(outputs) if len(frames) <= _PIECE]
        variances = [self.variance(outputs[number], cues[number]) for number in short]
        done = dict(zip(short, smooth_tracks([outputs[number] for number in short], variances, self.drift, PERIOD)))
        return [done.get(number) or self._in_pieces(outputs[number], cues[number]) for number in range(len(outputs))]

    def _in_pieces(self, outputs: Outputs, cues: Cues) -> Posterior:
        """The same within rounding, on all cores, in little memory, and with one compiled shape for any length."""
        whole = Posterior(np.empty_like(outputs), np.empty_like(outputs))
        kept = _PIECE - 2 * _OVERLAP

        def smooth_piece(first: int) -> None:
            start = min(max(first - _OVERLAP, 0), len(outputs) - _PIECE)
            [piece] = self.posteriors([outputs[start : start + _PIECE]], [cues[start : start + _PIECE]])
            for target, values in zip(whole, piece):
                target[first : first + kept] = values[first - start :][:kept]

        list(ordered_map(smooth_piece, range(0, len(outputs), kept)))
        return whole

    def total_deviation(self, posterior: Posterior, speech: Bool[np.ndarray, " frames"]) -> Outputs:
        """Against a real mouth. What that does in a pause, no model-derived target can say."""
        variance = posterior.deviation**2 + self.target_deviation**2
        unknown = (self.target_deviation > 0) * np.float32(_PAUSE_SPREAD**2)
        pauses = ~speech
        variance[pauses] += unknown * (1 + posterior.mean[pauses] ** 2)
        return np.sqrt(variance)

    def widened(self, factors: Float[np.ndarray, " channels"]) -> "NoiseModel":
        """With each posterior variance multiplied. Both noise levels are scaled, so the means stay where they were."""
        usual, drift = self.usual + np.log(factors), self.drift * factors
        return replace(self, usual=usual.astype(np.float32), drift=drift.astype(np.float32))


def variance_regressors(outputs: Outputs, cues: Cues) -> Float[np.ndarray, "frames regressors"]:
    """A constant, where the mouth is thought to be, how fast it moves, and how clear the sound is."""
    speed = np.abs(np.diff(outputs, axis=0, prepend=outputs[:1]))
    bounded = np.clip(outputs, -3, 3)
    parts = [np.ones((len(outputs), 1), np.float32), bounded, np.abs(bounded), 3 * np.sqrt(speed), cues]
    return np.concatenate(parts, axis=1, dtype=np.float32)

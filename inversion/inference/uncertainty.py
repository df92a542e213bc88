"""How far to trust a network: its error variance per frame, and the smoother's noise levels.

All of it is fitted on validation data, because errors on training data are too small.
"""

from dataclasses import dataclass

import numpy as np

from inversion.core.clock import FRAME_RATE
from inversion.core.estimate import COVERAGE, INTERVAL_DEVIATIONS
from inversion.smoothing import smooth_tracks

PERIOD = 1 / FRAME_RATE
_CUTOFFS_HERTZ = np.array([2, 3, 4.5, 6.5, 9, 13, 18, 26, 40, 80])  # tried for each channel
_RIDGE = 0.05
_LOG_RANGE = 3.0  # the variance stays within this many e-folds of its usual value
_PIECE_FRAMES = 500  # errors are alike throughout an utterance, or this much of a long one
_ERROR_HERTZ = 3.0  # most of an acoustic estimate's error lies below this


@dataclass(frozen=True)
class NoiseModel:
    """In standardised units. The log variance of each channel is linear in `_regressors`."""

    weights: np.ndarray  # (regressors, channels)
    usual: np.ndarray  # the log variance's mean
    drift: np.ndarray

    def variance(self, outputs: np.ndarray, cues: np.ndarray) -> np.ndarray:
        departure = np.einsum("tr,rc->tc", _regressors(outputs, cues), self.weights)
        return np.exp(self.usual + np.clip(departure, -_LOG_RANGE, _LOG_RANGE))

    def smooth(self, outputs: list[np.ndarray], variances: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        return smooth_tracks(outputs, variances, self.drift, PERIOD)


def fuse(
    estimate: np.ndarray, deviation: np.ndarray, measured: np.ndarray, measured_deviation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of a smoothed estimate (frames, channels), given noisy measurements with NaN for gaps.

    The estimate errs slowly and a measurement from frame to frame, so the smoother tracks the estimate's error, in
    units of its deviation. Observing 0 at every frame, with these noise levels, gives that error a variance of 1.
    """
    cutoff = 2 * np.pi * _ERROR_HERTZ
    prior_precision, drift = PERIOD * cutoff / 8**0.5, np.full(estimate.shape[1], 8**0.5 * cutoff**3)
    precision = np.where(np.isnan(measured), 0, (deviation / measured_deviation) ** 2)
    variance = 1 / (prior_precision + precision)
    observed = variance * precision * np.nan_to_num((measured - estimate) / deviation)
    [(error, remaining)] = smooth_tracks([observed], [variance], drift, PERIOD)
    return estimate + deviation * error, deviation * np.where(precision.any(axis=0), np.minimum(remaining, 1), 1)


def fit_noise(outputs: list[np.ndarray], cues: list[np.ndarray], targets: list[np.ndarray], clean: int) -> NoiseModel:
    """The first `clean` utterances set the smoother and the intervals; noisy copies after them only show the
    variance how errors grow with noise. Targets are NaN where masked."""
    regressors = np.concatenate([_regressors(*pair) for pair in zip(outputs, cues)])
    squares = np.concatenate([(output - target) ** 2 for output, target in zip(outputs, targets)])
    weights, usual = (np.stack(part, axis=-1) for part in zip(*(_fit_variance(regressors, s) for s in squares.T)))
    outputs, truth = outputs[:clean], np.concatenate(targets[:clean])
    variances = [NoiseModel(weights, usual, usual).variance(*pair) for pair in zip(outputs, cues)]

    def smoothed(drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, deviations = zip(*smooth_tracks(outputs, variances, drift, PERIOD))
        return np.concatenate(means) - truth, np.concatenate(deviations)

    # A smoother with constant noise halves the amplitude at the angular frequency (drift / (variance period))^1/4.
    drifts = np.outer((2 * np.pi * _CUTOFFS_HERTZ) ** 4 * PERIOD, np.exp(usual))
    errors = np.log([np.nansum(smoothed(drift)[0] ** 2, axis=0) + 1e-12 for drift in drifts])
    # A small validation set flatters heavy smoothing, so the channels lean on each other, and each takes the
    # lightest smoothing that has most of the gain.
    gains = (errors[-1] - errors) + (errors[-1] - errors).mean(axis=1, keepdims=True)
    best = len(drifts) - 1 - np.argmax(gains[::-1] >= 0.8 * gains.max(axis=0), axis=0)
    drift = drifts[best, np.arange(len(best))]
    # Network errors are correlated in time, so the posterior is too narrow. Scaling both noise levels widens it
    # and leaves its mean where it was.
    errors, deviations = smoothed(drift)
    ratios = [column[~np.isnan(column)] for column in (np.abs(errors) / deviations).T]
    widening = np.array([np.quantile(r, COVERAGE) / INTERVAL_DEVIATIONS if len(r) else 1 for r in ratios]) ** 2
    # As in any prediction interval, a fit to few pieces makes new errors look smaller than they are.
    pieces = sum(-(-len(output) // _PIECE_FRAMES) for output in outputs)
    widening = np.maximum(widening * (1 + 1 / pieces), 1e-3)
    return NoiseModel(weights, (usual + np.log(widening)).astype(np.float32), (drift * widening).astype(np.float32))


def _regressors(outputs: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """Where the mouth is thought to be, how fast it moves, and how clear the sound is."""
    speed = np.abs(np.diff(outputs, axis=0, prepend=outputs[:1]))
    bounded = np.clip(outputs, -3, 3)
    parts = [np.ones((len(outputs), 1)), bounded, np.abs(bounded), 3 * np.sqrt(speed), cues]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _fit_variance(regressors: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.float32]:
    """Gaussian maximum likelihood with a ridge, by Fisher scoring."""
    valid = ~np.isnan(squares)
    if not valid.any():
        return np.zeros(regressors.shape[1], np.float32), np.float32(0)
    x, squares = regressors[valid].astype(float), squares[valid] + 1e-8
    centre = x.mean(axis=0)
    x[:, 1:] -= centre[1:]
    ridge = _RIDGE * (np.arange(x.shape[1]) > 0)
    information = x.T @ x / len(x) + np.diag(ridge)
    weights = np.zeros(x.shape[1])
    weights[0] = np.log(squares.mean())
    for _ in range(20):
        ratio = np.minimum(squares * np.exp(-x @ weights), 30)  # capped, so that one wild frame cannot steer it
        weights += 0.6 * np.linalg.solve(information, x.T @ (ratio - 1) / len(x) - ridge * weights)
    usual, weights[0] = weights[0], -centre[1:] @ weights[1:]
    return weights.astype(np.float32), np.float32(usual)

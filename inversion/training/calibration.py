"""Fitting a model's error variance, smoother and novelty limit on validation data, where its errors are honest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from inversion.audio.activity import clarity_cues
from inversion.audio.augmentation import add_noise
from inversion.core.arithmetic import ceil_divide
from inversion.core.clock import frame_times
from inversion.core.estimate import COVERAGE, INTERVAL_DEVIATIONS
from inversion.core.parallel import ordered_map
from inversion.features.front_ends import Features, FrontEnd
from inversion.inference.novelty import Autoassociator
from inversion.inference.scaling import Scaling
from inversion.inference.uncertainty import PERIOD, Cues, NoiseModel, Outputs, variance_regressors
from inversion.networks.ensemble import Ensemble
from inversion.smoothing import Posterior, smooth_tracks
from inversion.training.data import Example

_MOST_SECONDS = 900  # far more than these few numbers need
_NOISE_DECIBELS = (0, 10, 20)
_CUTOFFS_HERTZ = np.array([2, 3, 4.5, 6.5, 9, 13, 18, 26, 40, 80])  # tried for each channel
_RIDGE = 0.05
_PIECE_FRAMES = 500  # errors are alike throughout an utterance, or this much of a long one


def calibrate_model(
    ensemble: Ensemble, front_end: FrontEnd, scaling: Scaling, names: Sequence[str], validation: Sequence[Example]
) -> tuple[NoiseModel, Autoassociator]:
    """The parts that complete trained networks into a model."""
    seconds = sum(example.entry.duration for example in validation)
    clean = validation[:: int(seconds // _MOST_SECONDS) + 1]
    examples = [*clean, *clean[::2]]  # the second lot gets noise

    def prepare(number: int) -> tuple[Features, Outputs]:
        utterance = examples[number].read()
        audio, is_clean = utterance.audio, number < len(clean)
        if not is_clean:
            audio = add_noise(audio, np.random.default_rng(number), _NOISE_DECIBELS[number % len(_NOISE_DECIBELS)])
        features = front_end([audio], reusable=is_clean)
        truth = utterance.tracks.at(frame_times(len(features.log_bands)), names)
        return features, scaling.standardise(truth, examples[number].mouth)

    recordings, targets = zip(*ordered_map(prepare, range(len(examples))))
    cues = [clarity_cues(features.log_bands) for features in recordings]
    noise = fit_noise(ensemble.on_frames(recordings, front_end.hop), cues, targets, len(clean))
    return noise, Autoassociator.fit(recordings[: len(clean)])


def fit_noise(outputs: Sequence[Outputs], cues: Sequence[Cues], targets: Sequence[Outputs], clean: int) -> NoiseModel:
    """The first `clean` utterances set the smoother and the intervals; noisy copies after them only show the
    variance how errors grow with noise. Targets are NaN where masked."""
    regressors = np.concatenate([variance_regressors(*utterance) for utterance in zip(outputs, cues)])
    squared_errors = (np.concatenate(outputs) - np.concatenate(targets)) ** 2
    channel_weights, channel_usual = zip(*(_fit_variance(regressors, squares) for squares in squared_errors.T))
    weights, usual = np.stack(channel_weights, axis=1), np.array(channel_usual)

    outputs, truth = outputs[:clean], np.concatenate(targets[:clean])
    without_drift = NoiseModel(weights, usual, np.zeros_like(usual), np.zeros_like(usual))
    variances = [without_drift.variance(*utterance) for utterance in zip(outputs, cues)]

    def smoothed(drift: np.ndarray) -> Posterior:
        return Posterior(*map(np.concatenate, zip(*smooth_tracks(outputs, variances, drift, PERIOD))))

    # A smoother with constant noise halves the amplitude at the angular frequency (drift / (variance period))^1/4.
    drifts = np.outer((2 * np.pi * _CUTOFFS_HERTZ) ** 4 * PERIOD, np.exp(usual))
    log_errors = np.log([np.nansum((smoothed(drift).mean - truth) ** 2, axis=0) + 1e-12 for drift in drifts])
    drift = drifts[_lightest_smoothing(log_errors), np.arange(len(usual))]
    pieces = sum(ceil_divide(len(output), _PIECE_FRAMES) for output in outputs)
    return replace(without_drift, drift=drift).widened(_widening(smoothed(drift), truth, pieces))


def _lightest_smoothing(log_errors: Float[np.ndarray, "cutoffs channels"]) -> np.ndarray:
    """A small validation set flatters heavy smoothing, so the channels lean on each other, and each takes the
    highest cut-off that has most of the gain."""
    own_gains = log_errors[-1] - log_errors
    gains = own_gains + own_gains.mean(axis=1, keepdims=True)
    enough = gains >= 0.8 * gains.max(axis=0)
    return len(gains) - 1 - np.argmax(enough[::-1], axis=0)


def _widening(posterior: Posterior, truth: Outputs, pieces: int) -> Float[np.ndarray, " channels"]:
    """Network errors are correlated in time, so the posterior is too narrow, by this factor in variance."""
    factors = []
    for ratios in (np.abs(posterior.mean - truth) / posterior.deviation).T:
        known = ratios[~np.isnan(ratios)]
        factors.append((np.quantile(known, COVERAGE) / INTERVAL_DEVIATIONS) ** 2 if len(known) else 1)
    # As in any prediction interval, a fit to few pieces makes new errors look smaller than they are.
    return np.maximum(np.array(factors) * (1 + 1 / pieces), 1e-3)


def _fit_variance(
    regressors: Float[np.ndarray, "frames regressors"], squares: Float[np.ndarray, " frames"]
) -> tuple[Float[np.ndarray, " regressors"], np.float32]:
    """Gaussian maximum likelihood with a ridge, by Fisher scoring: the weights, and the mean log variance."""
    valid = ~np.isnan(squares)
    if not valid.any():
        return np.zeros(regressors.shape[1], np.float32), np.float32(0)
    centred, squares = regressors[valid].astype(float), squares[valid] + 1e-8
    centre = centred.mean(axis=0)
    centred[:, 1:] -= centre[1:]
    ridge = _RIDGE * (np.arange(centred.shape[1]) > 0)
    information = centred.T @ centred / len(centred) + np.diag(ridge)
    weights = np.zeros(centred.shape[1])
    weights[0] = np.log(squares.mean())
    for _ in range(20):
        ratio = np.minimum(squares * np.exp(-centred @ weights), 30)  # capped, so that one wild frame cannot steer it
        gradient = centred.T @ (ratio - 1) / len(centred) - ridge * weights
        weights += 0.6 * np.linalg.solve(information, gradient)
    usual = weights[0]
    weights[0] = -centre[1:] @ weights[1:]
    return weights.astype(np.float32), np.float32(usual)

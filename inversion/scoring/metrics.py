"""RMSE and PPMC from per-utterance moments, which makes pooling and resampling cheap. NaN means undefined."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 1000
_CONSTANT = 1e-5  # a deviation below this share of the mean is rounding in float32


class Moments(NamedTuple):
    """Arrays of (utterances, channels). Sums of squares and products are about each utterance's own means."""

    frames: np.ndarray
    estimate_mean: np.ndarray
    truth_mean: np.ndarray
    estimate_squares: np.ndarray
    truth_squares: np.ndarray
    products: np.ndarray

    def select(self, rows: np.ndarray) -> "Moments":
        return Moments(*(part[rows] for part in self))


def moments(estimate: np.ndarray, truth: np.ndarray) -> Moments:
    """Of one utterance (frames, channels), over the frames where neither is NaN."""
    valid = ~(np.isnan(estimate) | np.isnan(truth))
    count = valid.sum(axis=0).astype(float)
    x, y = (np.where(valid, part, 0).astype(float) for part in (estimate, truth))
    means = [part.sum(axis=0) / np.maximum(count, 1) for part in (x, y)]
    x, y = (x - means[0]) * valid, (y - means[1]) * valid
    sums = [np.einsum("tc,tc->c", a, b) for a, b in ((x, x), (y, y), (x, y))]
    return Moments(*(part[None] for part in (count, *means, *sums)))


def stack(parts: Sequence[Moments]) -> Moments:
    """The rows of several sets of moments, in one."""
    return Moments(*(np.concatenate(column) for column in zip(*parts)))


def pool(m: Moments, weights: np.ndarray) -> Moments:
    """One row for each row of `weights`, which says how often each utterance counts in it."""
    count = weights @ m.frames
    # About the overall means first, so that the subtraction below loses no digits.
    centres = [(m.frames * mean).sum(axis=0) / np.maximum(m.frames.sum(axis=0), 1) for mean in m[1:3]]
    x, y = m.estimate_mean - centres[0], m.truth_mean - centres[1]
    mx, my = (weights @ (m.frames * part) / np.maximum(count, 1) for part in (x, y))
    pairs = ((m.estimate_squares, x * x, mx * mx), (m.truth_squares, y * y, my * my), (m.products, x * y, mx * my))
    sums = [weights @ (within + m.frames * between) - count * overall for within, between, overall in pairs]
    return Moments(count, mx + centres[0], my + centres[1], *sums)


def rmse(m: Moments) -> np.ndarray:
    """The root mean squared error of each row and channel."""
    squares = m.estimate_squares + m.truth_squares - 2 * m.products + m.frames * (m.estimate_mean - m.truth_mean) ** 2
    return np.sqrt(_ratio(np.maximum(squares, 0), m.frames))


def ppmc(m: Moments) -> np.ndarray:
    """Pearson's correlation of each row and channel; NaN where either side is constant."""
    moving = _moves(m.estimate_squares, m.estimate_mean, m.frames) & _moves(m.truth_squares, m.truth_mean, m.frames)
    return np.clip(_ratio(m.products, np.sqrt(np.where(moving, m.estimate_squares * m.truth_squares, 0))), -1, 1)


def centre_speakers(m: Moments, speakers: np.ndarray) -> Moments:
    """Give every speaker the same means, so that differences between mouths neither raise nor lower a correlation."""
    groups = np.unique(speakers, return_inverse=True)[1]
    own, everyone = pool(m, _members(groups)), pool(m, np.ones((1, len(groups))))
    return m._replace(
        estimate_mean=m.estimate_mean - own.estimate_mean[groups] + everyone.estimate_mean,
        truth_mean=m.truth_mean - own.truth_mean[groups] + everyone.truth_mean,
    )


def calibrate(m: Moments, speakers: np.ndarray, texts: np.ndarray) -> Moments:
    """Apply to each half of a speaker's texts the gain and offset that best fit the other half.

    A speaker with one text has no other half, and drops out.
    """
    groups, halves = np.unique(speakers, return_inverse=True)[1], np.zeros(len(speakers), int)
    for group in range(groups.max() + 1):
        halves[groups == group] = np.unique(texts[groups == group], return_inverse=True)[1] % 2
    other = pool(m, _members(2 * groups + halves, 2 * groups.max() + 2)).select(2 * groups + 1 - halves)
    moving = _moves(other.estimate_squares, other.estimate_mean, other.frames)
    gain = np.nan_to_num(_ratio(other.products, other.estimate_squares * moving))
    mean = other.truth_mean + gain * (m.estimate_mean - other.estimate_mean)
    fitted = m._replace(estimate_mean=mean, estimate_squares=gain**2 * m.estimate_squares, products=gain * m.products)
    return Moments(*(part * (other.frames > 0) for part in fitted))


class Scores(NamedTuple):
    """Arrays of (weightings, channels)."""

    rmse: np.ndarray
    ppmc: np.ndarray
    ppmc_per_utterance: np.ndarray
    rmse_calibrated: np.ndarray


def score(m: Moments, speakers: np.ndarray, texts: np.ndarray, weights: np.ndarray) -> Scores:
    """Every score for each row of `weights`, which says how often each utterance counts."""
    each = ppmc(m)
    return Scores(
        rmse(pool(m, weights)),
        ppmc(pool(centre_speakers(m, speakers), weights)),
        _ratio(weights @ np.nan_to_num(each), weights @ ~np.isnan(each)),
        rmse(pool(calibrate(m, speakers, texts), weights)),
    )


def resampling_weights(speakers: np.ndarray, texts: np.ndarray) -> tuple[np.ndarray, str]:
    """Bootstrap weights, and their unit. Utterances of one speaker, or else of one text, are drawn together, since
    they are not independent."""
    unit, keys = ("speaker", speakers) if len(set(speakers)) >= 5 else ("text", texts)
    groups = np.unique(keys, return_inverse=True)[1]
    count = groups.max() + 1
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)[:, groups] * 1.0, unit


def interval(resampled: np.ndarray) -> np.ndarray:
    """(2, ...): the central 95% of the defined values along the first axis."""
    defined = ~np.isnan(resampled).all(axis=0)
    return np.where(defined, np.nanquantile(np.where(defined, resampled, 0), [0.025, 0.975], axis=0), np.nan)


def mean_defined(values: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def _members(groups: np.ndarray, count: int | None = None) -> np.ndarray:
    return (np.arange(count or groups.max() + 1)[:, None] == groups).astype(float)


def _moves(squares: np.ndarray, mean: np.ndarray, count: np.ndarray) -> np.ndarray:
    return squares > count * (_CONSTANT * mean) ** 2 + 1e-20


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), np.nan)

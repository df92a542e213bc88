import numpy as np
import pytest

from inversion import smoothing
from inversion.inference.fusion import fuse
from inversion.inference.uncertainty import NoiseModel
from inversion.training.calibration import fit_noise


def dense_posterior(observations, variance, drift, period):
    """Condition the joint Gaussian of all positions, whose covariance has a closed form."""
    t = np.arange(len(observations)) * period
    early, late = np.minimum.outer(t, t), np.maximum.outer(t, t)
    prior = smoothing.PRIOR_POSITION_VARIANCE + smoothing.PRIOR_VELOCITY_VARIANCE * early * late
    prior += drift * early**2 * (3 * late - early) / 6
    seen = ~np.isnan(observations)
    gain = np.linalg.solve(prior[seen][:, seen] + np.diag(variance[seen]), prior[seen]).T
    return gain @ observations[seen], np.sqrt(np.diag(prior - gain @ prior[seen]))


@pytest.mark.parametrize("seed", range(4))
def test_every_frame_matches_a_dense_solve_with_gaps_and_unequal_lengths(seed):
    random = np.random.default_rng(seed)
    drift = 10 ** random.uniform(1, 4, 3)
    tracks = [random.standard_normal((length, 3)) for length in (1, 2, 37, 150)]
    variances = [random.uniform(0.01, 0.5, track.shape) for track in tracks]
    tracks[2][:3, 0] = tracks[2][-2:, 1] = tracks[3][40:70, 2] = np.nan
    for track, variance, (mean, deviation) in zip(
        tracks, variances, smoothing.smooth_tracks(tracks, variances, drift, 0.01)
    ):
        for c in range(3):
            expected = dense_posterior(track[:, c], variance[:, c], drift[c], 0.01)
            np.testing.assert_allclose(mean[:, c], expected[0], atol=1e-3)
            np.testing.assert_allclose(deviation[:, c], expected[1], rtol=5e-3)


def test_tracks_that_share_their_noise_share_their_gains():
    tracks = np.random.default_rng(0).standard_normal((50, 4))
    mean, deviation = smoothing.smooth(tracks, 0.2, 500, 0.01)
    expected = dense_posterior(tracks[:, 3], np.full(50, 0.2), 500, 0.01)
    np.testing.assert_allclose([mean[:, 3], deviation[:, 3]], expected, atol=1e-3)


def test_fitted_noise_finds_the_variance_and_covers_new_data():
    random = np.random.default_rng(0)

    def sample():
        truth = np.sin(np.arange(200)[:, None] / 8 + random.uniform(0, 6, 2))
        cues = np.repeat(random.standard_normal((10, 3)), 20, axis=0)
        return (truth + 0.2 * np.exp(cues[:, :1] / 2) * random.standard_normal((200, 2))).astype("f"), cues, truth

    noise = fit_noise(*map(list, zip(*(sample() for _ in range(20)))), clean=20)
    outputs, cues, truths = zip(*(sample() for _ in range(20)))
    predicted = np.log(noise.variance(np.concatenate(outputs), np.concatenate(cues))[:, 0])
    assert np.corrcoef(predicted, np.concatenate(cues)[:, 0])[0, 1] > 0.9
    smoothed = noise.posteriors(outputs, cues)
    errors, deviations = np.array(smoothed)[:, 0] - truths, np.array(smoothed)[:, 1]
    assert np.mean(np.abs(errors) < 1.6449 * deviations) == pytest.approx(0.9, abs=0.03)
    assert errors.std() < 0.5 * (np.array(outputs) - truths).std()


def test_fusion_equals_a_dense_solve_with_slowly_varying_errors():
    random = np.random.default_rng(0)
    estimate, deviation = random.standard_normal((300, 2)), random.uniform(0.5, 1, (300, 2))
    measured = estimate + random.standard_normal((300, 2))
    measured[120:180, 0] = measured[:, 1] = np.nan
    mean, spread = fuse(smoothing.Posterior(estimate, deviation), measured, np.array([0.7, 1]))
    # White noise through a second-order Butterworth filter at 3 Hz has this covariance.
    lag, seen = 2 * np.pi * 3 / 2**0.5 * 0.01 * np.abs(np.subtract.outer(*[range(300)] * 2)), ~np.isnan(measured[:, 0])
    prior = np.exp(-lag) * (np.cos(lag) + np.sin(lag)) * np.outer(deviation[:, 0], deviation[:, 0])
    gain = np.linalg.solve(prior[seen][:, seen] + 0.49 * np.eye(seen.sum()), prior[seen]).T
    expected = estimate[:, 0] + gain @ (measured - estimate)[seen, 0], np.sqrt(np.diag(prior - gain @ prior[seen]))
    np.testing.assert_allclose([mean[30:-30, 0], spread[30:-30, 0]], np.array(expected)[:, 30:-30], atol=0.005)
    np.testing.assert_array_equal([mean[:, 1], spread[:, 1]], [estimate[:, 1], deviation[:, 1]])


def test_intervals_fitted_on_few_utterances_still_cover_new_ones():
    random, covered, cues = np.random.default_rng(0), [], np.zeros((24, 100, 3))
    for _ in range(30):
        truths = np.sin(np.arange(100)[:, None] / 8 + random.uniform(0, 6, (24, 1, 2)))
        offsets, wander = random.normal(0, 0.1, (2, 24, 1, 2))
        outputs = (truths + offsets + 2 * wander * np.sin(np.arange(100)[:, None] / 5)).astype("f")
        noise = fit_noise(list(outputs[:8]), list(cues[:8]), list(truths[:8]), clean=8)
        smoothed = np.array(noise.posteriors(outputs, cues))[8:]
        covered.append(np.mean(np.abs(smoothed[:, 0] - truths[8:]) < 1.6449 * smoothed[:, 1]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_a_long_recording_in_pieces_equals_one_pass():
    random = np.random.default_rng(0)
    outputs, cues = random.standard_normal((20_000, 2), np.float32), random.standard_normal((20_000, 3), np.float32)
    slowest_drift = np.full(2, (2 * np.pi * 2) ** 4 * 0.01 * np.exp(-2), np.float32)
    noise = NoiseModel(random.normal(0, 0.5, (10, 2)).astype("f"), np.full(2, -2, "f"), slowest_drift, np.zeros(2))
    whole = smoothing.smooth(outputs, noise.variance(outputs, cues), noise.drift, 0.01)
    np.testing.assert_allclose(noise.posteriors([outputs], [cues])[0], whole, atol=1e-4)

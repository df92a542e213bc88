import numpy as np
import pytest
from scipy import fft, signal

import inversion
from inversion.audio.augmentation import alter
from inversion.core.clock import frame_count
from inversion.core.settings import FeatureSettings
from inversion.features import spectral
from inversion.features.front_ends import FRONT_ENDS
from inversion.features.windows import cover, gather_windows, lay_tape


@pytest.fixture(scope="module")
def speech():
    return inversion.synthesize("she had a dark suit", tada=True).audio * 5


@pytest.mark.parametrize("coefficients", [13, 20])
def test_mfcc_equals_one_built_from_scipy(speech, coefficients):
    transform = signal.ShortTimeFFT(signal.get_window("hann", 400), 160, 16000)
    power = transform.spectrogram(speech.astype(float), p0=0, p1=frame_count(len(speech)), padding="edge")
    power[:2] = 0
    edges = 700 * (10 ** (np.linspace(*2595 * np.log10(1 + np.array([50, 7600]) / 700), 42) / 2595) - 1)
    slopes = (transform.f - edges[:, None]) / np.r_[np.diff(edges), 1][:, None]
    filters = np.maximum(0, np.minimum(slopes[:-2], 1 - slopes[1:-1]))
    expected = fft.dct(np.log(filters @ power + 1e-7), norm="ortho", axis=0)[:coefficients].T
    np.testing.assert_allclose(spectral.mfcc(speech, coefficients), expected, atol=5e-3)


def test_frames_are_centred_and_blocks_change_nothing():
    random = np.random.default_rng(0)
    for length in (1, 159, 160, 401, 20_480, 82_239, 82_240, 200_000):
        audio = random.standard_normal(length, np.float32)
        whole = spectral.analyse([audio])
        assert len(whole) == frame_count(length)
        pieces = np.split(audio, np.sort(random.integers(0, length, 5)))
        np.testing.assert_allclose(spectral.analyse(pieces), whole, rtol=1e-4, atol=1e-8)
    assert spectral.analyse([np.eye(1, 8000, 3200)[0]]).sum(axis=1).argmax() == 20


@pytest.mark.parametrize("normalise", ["level", "mean"])
def test_gain_offset_and_silence_leave_features_alone(speech, normalise):
    front_end = FRONT_ENDS["logmel"](FeatureSettings(normalise=normalise))
    [altered], [plain] = front_end([np.pad(speech, 8000) / 30 + 0.01]).passages, front_end([speech]).passages
    np.testing.assert_allclose(altered.rows[56 - altered.first :][:100], plain.rows[6:106], atol=0.02)


def test_learned_features_start_as_mfcc(speech, full_precision):
    learned, fixed = (FRONT_ENDS[name](FeatureSettings()) for name in ("learned", "mfcc"))
    np.testing.assert_allclose(
        learned.adapter()(learned([speech]).passages[0].rows), fixed([speech]).passages[0].rows, atol=0.02
    )


def test_windows_never_cross_utterances():
    tape = lay_tape([np.full((length, 1), length) for length in (3, 1, 6)], stride=2)
    windows, _ = gather_windows(tape, np.arange(12), np.arange(-8, 9, 2))
    assert [set(window.ravel()) for window in windows] == [{3}] * 4 + [{1}] * 2 + [{6}] * 6


@pytest.mark.parametrize("context", [(0, 0), (7, 0), (5, 9)])
def test_rows_cover_every_step_once_with_its_context(context):
    lengths = np.random.default_rng(1).integers(1, 90, 50)
    first, end = np.repeat(np.cumsum(lengths) - lengths, lengths), np.repeat(np.cumsum(lengths), lengths)
    rows = cover(lengths, 32, context)
    assert np.concatenate([np.arange(*row[1:]) for row in rows]).tolist() == list(range(lengths.sum()))
    for start, begin, stop in rows:
        assert start <= max(begin - context[0], first[begin]) and start + 32 >= min(stop + context[1], end[stop - 1])


def test_altered_audio_keeps_its_clock():
    click = np.eye(1, 16000, 8000, dtype=np.float32)[0]
    for seed in range(8):
        audio, speed, _ = alter(click, np.random.default_rng(seed))
        assert np.abs(audio).argmax() * speed == pytest.approx(8000, abs=3)

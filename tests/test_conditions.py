"""The signal-to-noise ratio and the echo, in mixtures and rooms whose truth is known."""

import numpy as np
import pytest
from scipy import signal

from inversion.audio.conditions import Conditions, measure_conditions
from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.settings import FeatureSettings
from inversion.features.front_ends import FrontEnd
from inversion.features.pitch import track_pitch


def conditions(audio):
    log_bands = FrontEnd(FeatureSettings())([audio.astype(np.float32)]).log_bands
    return measure_conditions(log_bands, track_pitch(audio).f0_hz > 0)


def buzz(f0_hz):
    return signal.sawtooth(2 * np.pi * np.cumsum(f0_hz) / SAMPLE_RATE)


def talk(seconds=4, seed=0):
    """Syllables of unit power, with gaps as short as a stop consonant's and no pauses."""
    random = np.random.default_rng(seed)
    times = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    voice = buzz(random.uniform(100, 200) * 2 ** (0.2 * np.sin(random.uniform(4, 7) * times)))
    openness = np.clip(4 * np.sin(random.uniform(20, 27) * times + random.uniform(0, 6)) + 2, 0, 1)
    audio = signal.sosfilt(signal.butter(2, (200, 2500), "bandpass", fs=SAMPLE_RATE, output="sos"), voice * openness)
    return audio / audio.std()


def with_noise(audio, decibels, kind="white"):
    noise = np.random.default_rng(1).standard_normal(len(audio))
    if kind == "rumble":
        noise = signal.sosfilt(signal.butter(2, (120, 600), "bandpass", fs=SAMPLE_RATE, output="sos"), noise)
    if kind == "babble":
        noise = sum(np.resize(talk(seed=seed), len(audio)) for seed in range(1, 11))
    return audio + noise / noise.std() * 10 ** (-decibels / 20)


def in_room(audio, seconds, direct_db):
    length = int(seconds * SAMPLE_RATE)
    response = np.random.default_rng(2).standard_normal(length) * np.geomspace(1, 1e-3, length)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(audio, response)[: len(audio)]


@pytest.mark.parametrize("decibels", [40, 30, 20, 5, 0, -5])
@pytest.mark.parametrize(("kind", "pause"), [("white", 0), ("white", 1), ("white", 8), ("rumble", 1), ("babble", 1)])
def test_finds_the_ratio_of_a_mixture(decibels, kind, pause):
    found = conditions(with_noise(np.pad(talk(), pause * SAMPLE_RATE), decibels, kind))
    drowned = kind != "white" and decibels < 0  # louder noise in the voice's own band allows only a rough figure
    if drowned and kind == "rumble":  # it masks every strong harmonic, so no speech is heard at all
        assert found.snr_db is None or found.warnings
        return
    assert found.snr_db == pytest.approx(decibels, abs=6 if drowned else 3)
    assert ["noisy" in warning for warning in found.warnings] == ([True] if decibels < 10 else [])


def test_gain_and_digital_silence_change_nothing():
    audio = with_noise(np.pad(talk(), SAMPLE_RATE // 2), 25)
    assert conditions(1e-3 * np.pad(audio, 5 * SAMPLE_RATE)) == pytest.approx(conditions(audio), abs=0.5)


def test_a_noisy_half_counts():
    half = np.tile(np.pad(talk(), SAMPLE_RATE // 2), 6)
    assert conditions(np.concatenate([with_noise(half, 40), with_noise(half, 3)])).snr_db == pytest.approx(6, abs=1.5)


def test_says_nothing_where_there_is_nothing_to_tell():
    noise = np.random.default_rng(0).standard_normal(3 * SAMPLE_RATE)
    held_vowel = buzz(np.full(len(noise), 130)) * np.linspace(1, 0.5, len(noise))
    for audio in (0 * noise, noise, noise[:1], talk()[:1600], held_vowel):
        assert conditions(audio) == Conditions(None, None)


@pytest.mark.parametrize(
    ("seconds", "direct_db", "unsafe"), [(0.15, 0, False), (0.3, 12, False), (0.6, -3, True), (1.5, 0, True)]
)
def test_warns_of_long_strong_echoes(seconds, direct_db, unsafe):
    audio = with_noise(in_room(np.pad(talk(), SAMPLE_RATE), seconds, direct_db), 35)
    assert ["echo" in warning for warning in conditions(audio).warnings] == ([True] if unsafe else [])


def test_real_speech_is_safe_until_it_is_spoilt(real_data):
    for path in sorted(real_data.glob("xrmb-clips/*/*.wav"))[::40]:
        audio = read_audio(path)
        assert not conditions(audio).warnings
        assert conditions(with_noise(audio / audio.std(), 0)).snr_db == pytest.approx(0, abs=3)

import numpy as np
import pytest

import inversion
from inversion.core.channels import TV_NAMES
from inversion.inference.model_file import SHIPPED


@pytest.fixture(scope="module")
def model():
    return inversion.load()


def test_the_models_are_small_and_know_no_real_measurement():
    paths = list(SHIPPED.glob("*.safetensors"))
    assert len(paths) == 3 and all(path.stat().st_size < 5e6 for path in paths)
    for model in map(inversion.load, paths):
        assert model.names == TV_NAMES and "measured" not in model.provenance["origins"]


def test_sounds_that_are_not_clean_speech_are_flagged(model):
    times, speech = np.arange(48000) / 16000, inversion.synthesize("a fine day for a walk", tada=True).audio
    phase, beats = 2 * np.pi * times * 440 * 2 ** (times * 3 // 1 / 4), np.exp(-12 * (times % (1 / 3)))
    hiss = np.random.default_rng(0).normal(0, 0.1, 48000)
    cases = [
        ("clipped", np.clip(speech, -speech.max() / 4, speech.max() / 4)),
        ("unlike", np.sin(phase) * beats),
        ("unlike", sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6)) * beats),
        ("unlike", hiss * beats),
        ("no speech", hiss),
    ]
    for expected, audio in cases:
        assert expected in " ".join(model.invert(audio, 16000).warnings)


def test_phone_contrasts_on_the_development_speaker(model, real_data, tmp_path):
    inversion.import_corpus("labelled", real_data / "xrmb-clips/JW18", tmp_path / "clips.h5")
    contrasts = inversion.evaluate("default", tmp_path / "clips.h5").contrasts
    assert contrasts["oral_mean"] >= 0.96 and contrasts["VEL"] >= 0.97

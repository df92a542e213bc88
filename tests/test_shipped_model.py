import numpy as np
import pytest
import soundfile
import soxr

import inversion
from inversion.audio.decoding import read_audio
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


@pytest.mark.parametrize(
    ("clips", "allowed"),
    [
        ("xrmb-clips/JW18/tp011-03800ms", ()),
        ("xrmb-clips/JW18/*", ()),
        ("stem-e2va/train/DPM/DPMNE03", ()),
        ("stem-e2va/train/*/*", ("the audio is clipped",)),  # as some of it truly is
    ],
)
def test_level_offset_format_and_silence_do_not_matter_in_real_speech(model, real_data, tmp_path, clips, allowed):
    paths = sorted(real_data.glob(f"{clips}.wav"))
    assert paths
    for path in paths[::15]:
        audio = read_audio(path)
        assert_invariant(model, audio, tmp_path, allowed if np.abs(audio).max() > 0.99 else ())


@pytest.mark.parametrize(("margin", "background"), [(0, 0), (4000, 0), (4000, 1e-4)])
def test_level_offset_format_and_silence_do_not_matter_in_synthetic_speech(model, tmp_path, margin, background):
    audio = np.pad(inversion.synthesize("my father keeps his good shoes in the van", speaker=3).audio, margin)
    hiss = np.random.default_rng(0).normal(0, background * np.abs(audio).max(), len(audio))
    assert_invariant(model, audio + hiss, tmp_path)


def test_starting_one_frame_later_only_moves_the_estimate(model):
    audio = np.pad(inversion.synthesize("my father keeps his good shoes in the van", speaker=3).audio, 8000)
    whole, later = (model.invert(audio[first:], 16000) for first in (0, 160))
    change = (later.smoothed - whole.smoothed[1:])[later.speech]
    assert (np.abs(change) < 0.05 * whole.smoothed.std(axis=0)).all()


def assert_invariant(model, audio, tmp_path, allowed=()):
    audio = 0.7 * audio / np.abs(audio).max()
    original, wide = model.invert(audio, 16000), soxr.resample(audio, 16000, 44100)
    dither = np.random.default_rng(0).normal(0, 2**-16, 160_160)
    variants = {
        "quiet.wav": (audio * 10**-1.5, 16000, 0),
        "offset.wav": (audio + 0.1, 16000, 0),
        "stereo.flac": (np.c_[wide, wide], 44100, 0),
        "padded.wav": (np.pad(audio, 160_000), 16000, 1000),
        "dithered.wav": (np.r_[dither, audio, dither], 16000, 1001),
    }
    for name, (samples, rate, lead) in variants.items():
        soundfile.write(tmp_path / name, samples, rate, "PCM_16")
        changed = model.invert(tmp_path / name).smoothed[lead:]
        speech = np.flatnonzero(original.speech[: len(changed)])
        for column in range(8):
            assert np.corrcoef(original.smoothed[speech, column], changed[speech, column])[0, 1] >= 0.98, (name, column)
    assert set(original.warnings) <= set(allowed)


def test_sounds_that_are_not_clean_speech_are_flagged(model):
    times, speech = np.arange(48000) / 16000, inversion.synthesize("a fine day for a walk").audio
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

"""Targets from a teacher or from transcripts, and training in hard conditions."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

import inversion
from inversion.audio.adversity import Adversity, adverse_copy
from inversion.core.channels import TV_NAMES
from inversion.corpora.labels.files import read_labels
from inversion.workflows.takes import find_takes


@pytest.fixture(scope="module")
def recordings(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    with inversion.Corpus(small_corpus) as corpus:
        for number, utterance in enumerate(corpus):
            path = folder / f"person{number % 2}/visit{number % 3}/{utterance.text}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, utterance.audio, 16000, "FLOAT")
    (folder / "person0/broken.wav").write_text("not audio")
    return folder


def test_a_student_follows_its_teacher_and_knows_the_teachers_error(cli, small_run, recordings, tmp_path):
    status, printed = cli("label", recordings, "--model", small_run, "--out", tmp_path / "taught.h5")
    assert status == 0 and "broken.wav" in printed and "speakers: 2, utterances: 60" in printed
    teacher = inversion.load(small_run)
    with inversion.Corpus(tmp_path / "taught.h5") as corpus:
        first = corpus[0]
    assert first.origin == "model-derived" and first.speaker == "person0"
    np.testing.assert_allclose(
        first.tracks.values, teacher.invert(recordings / f"{first.name}.wav").smoothed, atol=1e-3
    )

    student = inversion.train(tmp_path / "taught.h5", tmp_path / "student", hidden=(32,), steps=60)
    audio = np.pad(inversion.synthesize("some tea and more fish", tada=True).audio, 8000)
    ours, theirs = student.invert(audio, 16000), teacher.invert(audio, 16000)
    speech = theirs.speech
    assert np.mean([np.corrcoef(ours[name][speech], theirs[name][speech])[0, 1] for name in TV_NAMES]) > 0.85
    assert (ours.speech_variance() > 0.7 * theirs.speech_variance()).all()
    # In a pause, the interval spans the usual range of the channel, wherever the estimate rests.
    low, high = (edge[:20] for edge in ours.interval)
    mean, spread = student.scaling.mean, 1.6449 * student.scaling.deviation
    assert (low < mean - spread).all() and (high > mean + spread).all()
    assert "already exists" in cli("label", recordings, "--model", small_run, "--out", tmp_path / "taught.h5")[1]


def test_transcripts_are_aligned_and_move_the_model_mouth(cli, real_data, tmp_path):
    clip = sorted(real_data.glob("xrmb-clips/JW18/tp011*.wav"))[0]
    truth = read_labels(clip.with_suffix(".TextGrid"))
    words = [word for word in truth["word"] if word.text not in ("", "sp")]
    for name, text in {"good": " ".join(word.text for word in words) + ".", "odd": "zzxqy", "none": None}.items():
        (tmp_path / f"{name}.wav").write_bytes(clip.read_bytes())
        if text:
            (tmp_path / f"{name}.txt").write_text(text)
    status, printed = cli("label", tmp_path, "--transcripts", "--out", tmp_path / "aligned.h5")
    assert status == 0 and "'zzxqy' is not in" in printed and "none.wav: it has no transcript" in printed
    [said] = inversion.Corpus(tmp_path / "aligned.h5")
    found = [word for word in said.labels["word"] if word.text != "sp"]
    assert np.median([abs(ours.start - theirs.start) for ours, theirs in zip(found, words, strict=True)]) < 0.03
    assert said.tracks.names[:8] == TV_NAMES and len(said.tracks.names) == 20


def test_published_layouts_give_speakers_and_transcripts(tmp_path):
    files = {
        "libri/19/198/19-198-0001.flac": "",
        "libri/19/198/19-198.trans.txt": "19-198-0001 THIS LITTLE WORK\n",
        "kaldi/WAVE/a b.WAV": "",
        "kaldi/train/wav.scp": "u1\tWAVE/a b.WAV\n",
        "kaldi/train/utt2spk": "u1 anna\n",
        "kaldi/train/text": "u1\tWE CALL IT BEAR\n",
        "kaldi/piped/wav.scp": "u1 sox a.sph -t wav - |\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    takes = find_takes([tmp_path / "kaldi/train", tmp_path / "lib*"], transcripts=True)
    assert [(take.path.name, take.speaker, take.transcript) for take in takes] == [
        ("a b.WAV", "anna", "WE CALL IT BEAR"),
        ("19-198-0001.flac", "19", "THIS LITTLE WORK"),
    ]
    with pytest.raises(inversion.InversionError, match="no command is run"):
        find_takes([tmp_path / "kaldi/piped"])


def test_adverse_copies_keep_their_clock():
    clicks = np.zeros(48000, np.float32)
    clicks[4000::8000] = 1
    hum = np.sin(np.arange(9000, dtype=np.float32) / 7)
    for seed in range(60):
        (audio, speed, _), origin, span = adverse_copy(
            clicks, np.random.default_rng(seed), 1, Adversity(1, [hum], [hum])
        )
        loudest = origin + np.abs(audio).argmax() * speed / 16000
        assert span[0] <= loudest <= span[1] and loudest % 0.5 == pytest.approx(0.25, abs=3e-4), seed


def test_training_in_noise_helps_in_noise(small_corpus, tmp_path):
    hiss = np.random.default_rng(0).normal(0, 0.1, 32000)
    soundfile.write(tmp_path / "hiss.wav", hiss, 16000)
    settings = {"hidden": (32,), "optimizer": "adam", "steps": 400, "augment": 6, "augment_strength": 0.05}
    plain = inversion.train(small_corpus, tmp_path / "plain", **settings)
    hardened = inversion.train(
        small_corpus, tmp_path / "hard", adverse_share=0.8, noise=[tmp_path / "*.wav"], **settings
    )
    said = inversion.synthesize("some tea and more fish", tada=True)
    noisy = replace(said, audio=said.audio + np.resize(hiss, len(said.audio)) * said.audio.std() / 0.2)

    def error(model):
        estimate = model.invert(noisy.audio, 16000)
        return np.nanmean(((estimate.smoothed - said.tracks.at(estimate.times)) / plain.scaling.deviation) ** 2)

    assert error(hardened) < 0.8 * error(plain)
    with pytest.raises(inversion.InversionError, match="--adverse-share"):
        inversion.train(small_corpus, tmp_path / "none", noise=[tmp_path / "hiss.wav"])

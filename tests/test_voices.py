import json
import shutil
import subprocess
import sys
from difflib import SequenceMatcher
from types import SimpleNamespace

import numpy as np
import pocketsphinx
import pytest
import soundfile
from praatio import textgrid

from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.recognition.sphinx import SphinxAligner, SphinxMismatch, _without_r
from inversion.synthesis import speech_engines
from inversion.synthesis.sentences import random_sentences
from inversion.workflows.voices import VOICES, speak_sentences


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def aligner():
    return SphinxAligner()


def test_sentences_are_seeded_dictionary_words_that_cover_every_phone():
    sentences = random_sentences(200, seed=1)
    assert sentences[:3] == random_sentences(3, seed=1) != random_sentences(3, seed=2)
    assert {len(sentence.split()) for sentence in sentences} == set(range(5, 13))
    words = " ".join(sentences).split()
    assert all(word.isalpha() and word.islower() for word in words)
    assert 0.02 < words.count("the") / len(words) < 0.08
    dictionary = pocketsphinx.Decoder(lm=None, loglevel="FATAL")
    assert len({phone for word in words for phone in dictionary.lookup_word(word).split()}) == 39


@needs("flite")
def test_boundaries_agree_with_the_synthesisers_own(aligner, tmp_path):
    errors = []
    for sentence in random_sentences(5, seed=0):
        command = ["flite", "-voice", "slt", "-psdur", "-t", sentence, "-o", tmp_path / "speech.wav"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        names, ends = zip(*(item.upper().split(":") for item in printed.split()))
        phones = aligner.align(read_audio(tmp_path / "speech.wav"), sentence)["phone"]
        for true, found, size in SequenceMatcher(None, names, [phone.text for phone in phones]).get_matching_blocks():
            errors += [phones[found + step].end - float(ends[true + step]) for step in range(size - 1)]
    assert len(errors) > 80
    assert abs(np.median(errors)) < 0.005
    assert np.median(np.abs(errors)) < 0.012


def test_text_that_cannot_be_aligned_is_refused(aligner):
    with pytest.raises(SphinxMismatch):
        aligner.align(np.zeros(100), "many more words than could ever fit in there")
    with pytest.raises(InversionError, match="'zzxq' is not in"):
        aligner.align(np.zeros(SAMPLE_RATE), "the zzxq")
    with pytest.raises(InversionError, match="no text"):
        aligner.align(np.zeros(SAMPLE_RATE), " ")


@pytest.mark.parametrize(
    ("american", "english"),
    [("K AA R T", "K AA T"), ("HH IY R", "HH IY AH"), ("B EH T ER", "B EH T AH"), ("ER AW N D", "AH R AW N D")],
)
def test_r_stays_only_before_a_vowel(american, english):
    assert _without_r(american) == english


@needs("flite")
def test_a_run_writes_labelled_speech_and_resumes(tmp_path):
    voices, steps = ["flite-kal", "flite-slt"], []
    paths = speak_sentences(tmp_path, 2, voices, progress=lambda stage, *step: steps.append(step))
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]
    texts = set()
    for path in paths:
        grid = textgrid.openTextgrid(str(path.with_suffix(".TextGrid")), includeEmptyIntervals=True)
        assert soundfile.info(path).samplerate == SAMPLE_RATE
        for tier in ("phone", "word"):
            starts, ends, labels = zip(*grid.getTier(tier).entries)
            assert starts == (0, *ends[:-1]) and ends[-1] == pytest.approx(soundfile.info(path).duration)
            assert labels[-1] == "sp" and all(labels)
        texts.add(labels)
    assert len(texts) == 4

    lost = [paths[-1], paths[-1].with_suffix(".TextGrid")]
    contents, kept = [path.read_bytes() for path in lost], paths[0].stat().st_mtime_ns
    paths[-1].unlink()
    assert speak_sentences(tmp_path, 2, voices) == paths
    assert [path.read_bytes() for path in lost] == contents
    assert paths[0].stat().st_mtime_ns == kept
    with pytest.raises(InversionError, match="cannot be written"):
        speak_sentences(paths[0], 1, ["flite-kal"])


@pytest.mark.parametrize("name", ["flite-rms", "festival-ked", "festival-slt"])
def test_stretch_slows_the_speech(name):
    try:
        engine = VOICES[name].engine(VOICES[name].name)
    except InversionError as error:
        pytest.skip(str(error))
    fast, slow = (len(engine.speak("many happy days.", stretch, np.random.default_rng(0))) for stretch in (0.9, 1.35))
    assert slow / fast == pytest.approx(1.5, abs=0.2)


@needs("espeak-ng")
def test_piper_is_fed_its_own_phoneme_numbers(tmp_path, monkeypatch):
    symbols = "_^$ ,?mit"
    config = {"audio": {"sample_rate": 22_050}, "espeak": {"voice": "en"}}
    config["phoneme_id_map"] = {symbol: [number] for number, symbol in enumerate(symbols)}
    (tmp_path / "voice.json").write_text(json.dumps(config))
    fed = {}
    session = SimpleNamespace(run=lambda _, inputs: fed.update(inputs) or [np.zeros((1, 1, 22_050), np.float32)])
    monkeypatch.setattr(speech_engines, "_onnx_session", lambda *_: session)
    monkeypatch.setattr(speech_engines, "download", lambda *_: tmp_path / "voice.json")
    audio = speech_engines.Piper("en_US-john-medium").speak("me, tea?", 1.25, np.random.default_rng(0))
    assert len(audio) == SAMPLE_RATE
    assert "".join(symbols[number] for number in fed["input"][0]) == "_".join("^mi, ti?$")
    assert fed["scales"][1] == 1.25


@needs("espeak-ng")
def test_kokoro_blends_two_voice_files_at_the_sentences_length(tmp_path, monkeypatch):
    symbols = "$ ,?mit"
    (tmp_path / "tokens.json").write_text(json.dumps({"model": {"vocab": {s: n for n, s in enumerate(symbols)}}}))
    for number in (0, 1):
        np.repeat(np.arange(510, dtype="<f4") + number, 256).tofile(tmp_path / f"{number}.bin")
    fed = []
    session = SimpleNamespace(run=lambda _, inputs: fed.append(inputs) or [np.zeros((1, 24_000), np.float32)])
    monkeypatch.setattr(speech_engines, "_onnx_session", lambda *_: session)
    monkeypatch.setattr(speech_engines, "download", lambda *_: tmp_path / "tokens.json")
    engine, random = speech_engines.Kokoro(str(tmp_path)), np.random.default_rng(0)
    assert {len(engine.speak("me, tea?", 1.25, random)) for _ in range(10)} == {SAMPLE_RATE}
    assert "".join(symbols[number] for number in fed[0]["input_ids"][0]) == "$mi, ti?$"
    assert fed[0]["speed"] == pytest.approx(0.8)
    styles = {float(inputs["style"][0, 0]) for inputs in fed}
    assert len(styles) > 3 and all(7 <= style <= 8 for style in styles)

    (tmp_path / "notes.bin").write_bytes(b"something else")
    with pytest.raises(InversionError, match=r"notes\.bin: not a voice file"):
        speech_engines.Kokoro(str(tmp_path))
    with pytest.raises(InversionError, match="give --styles"):
        speak_sentences(tmp_path, 1, ["kokoro"])


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    with pytest.raises(InversionError, match="unknown voice 'nobody'"):
        speak_sentences(tmp_path, 1, ["nobody"])
    with pytest.raises(InversionError, match="must be positive"):
        speak_sentences(tmp_path, 0)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InversionError, match="flite is missing"):
        speak_sentences(tmp_path, 1, ["flite-slt"])
    monkeypatch.setattr(shutil, "which", lambda program: program)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InversionError, match=r"inversion\[voices\]"):
        speak_sentences(tmp_path, 1, ["piper-john"])

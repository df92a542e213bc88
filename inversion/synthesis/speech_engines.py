"""Text-to-speech engines behind one interface. Programs run as subprocesses, so their licences stay their own."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from inversion.audio.decoding import conform_audio, read_audio
from inversion.core.downloads import download, import_extra
from inversion.core.errors import InversionError
from inversion.core.files import read_text

_TIMEOUT = 120  # seconds for one sentence
_KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
_KOKORO_STYLE = (510, 256)  # a vector for each length of sentence


class Engine(Protocol):
    def speak(self, text: str, stretch: float, generator: np.random.Generator) -> np.ndarray:
        """Audio at `SAMPLE_RATE`, `stretch` times as long as usual; `generator` varies the delivery."""


class Flite:
    def __init__(self, voice: str) -> None:
        # Flite would fall back on its default voice without a word.
        if voice not in _run(["flite", "-lv"]).split():
            raise InversionError(f"this build of flite has no voice {voice!r}")
        self._voice = voice

    def speak(self, text: str, stretch: float, generator: np.random.Generator) -> np.ndarray:
        settings = ["--setf", f"duration_stretch={stretch}", "--setf", f"f0_shift={generator.uniform(0.85, 1.25)}"]
        return _record(["flite", "-voice", self._voice, *settings, "-t", text])


class Festival:
    def __init__(self, voice: str) -> None:
        if voice not in _run(["festival", "--pipe"], "(print (voice.list))").strip("()\n").split():
            raise InversionError(f"festival has no voice {voice!r}; install its festvox package")
        self._voice = voice

    def speak(self, text: str, stretch: float, generator: np.random.Generator) -> np.ndarray:
        if self._voice.endswith("_hts"):
            options = f'(list "-r" {1 / stretch}) (list "-fm" {generator.uniform(-2, 4)})'  # speed; semitones
            settings = f"(set! hts_engine_params (append hts_engine_params (list {options})))"
        else:
            settings = f"(Parameter.set 'Duration_Stretch {stretch})"
        return _record(["text2wave", "-eval", f"(begin (voice_{self._voice}) {settings})"], text)


class Piper:
    """A single-speaker voice of rhasspy/piper-voices, named like "en_US-john-medium"."""

    def __init__(self, voice: str) -> None:
        _require("espeak-ng")
        locale, speaker, quality = voice.split("-")
        name = f"{locale[:2]}/{locale}/{speaker}/{quality}/{voice}.onnx"
        self._session = _onnx_session("rhasspy/piper-voices", name)
        self._config = json.loads(read_text(download("rhasspy/piper-voices", f"{name}.json", "voices")))

    def speak(self, text: str, stretch: float, generator: np.random.Generator) -> np.ndarray:
        ids = self._config["phoneme_id_map"]
        phonemes = [symbol for symbol in _phonemes(text, self._config["espeak"]["voice"]) if symbol in ids]
        tokens = [token for symbol in "_".join(["^", *phonemes, "$"]) for token in ids[symbol]]
        sound_noise, duration_noise = generator.uniform(0.4, 0.8), generator.uniform(0.3, 0.9)
        inputs = {
            "input": np.array([tokens], np.int64),
            "input_lengths": np.array([len(tokens)], np.int64),
            "scales": np.array([sound_noise, stretch, duration_noise], np.float32),
        }
        return conform_audio(self._session.run(None, inputs)[0].ravel(), self._config["audio"]["sample_rate"])


class Kokoro:
    """Kokoro-82M, with a new speaker for each sentence: a blend of two of the voice files in the folder `styles`."""

    def __init__(self, styles: str) -> None:
        _require("espeak-ng")
        paths = sorted(Path(styles).glob("*.bin")) if styles else []
        if not paths:
            raise InversionError(
                f"{styles or 'kokoro'}: no voice files; give --styles, a folder of Kokoro's .bin files"
            )
        if odd := [path for path in paths if path.stat().st_size != 4 * np.prod(_KOKORO_STYLE)]:
            raise InversionError(f"{odd[0]}: not a voice file of Kokoro 1.0")
        self._styles = [np.fromfile(path, "<f4").reshape(_KOKORO_STYLE) for path in paths]
        self._session = _onnx_session(_KOKORO, "onnx/model.onnx")
        self._ids = json.loads(read_text(download(_KOKORO, "tokenizer.json", "voices")))["model"]["vocab"]

    def speak(self, text: str, stretch: float, generator: np.random.Generator) -> np.ndarray:
        tokens = [self._ids[symbol] for symbol in _phonemes(text, "en-us") if symbol in self._ids]
        first, second = (self._styles[index][len(tokens)] for index in generator.integers(len(self._styles), size=2))
        inputs = {
            "input_ids": np.array([[0, *tokens, 0]], np.int64),
            "style": (first + generator.uniform(0, 0.35) * (second - first))[None],
            "speed": np.array([1 / stretch], np.float32),
        }
        return conform_audio(self._session.run(None, inputs)[0].ravel(), 24_000)


def _onnx_session(repository: str, name: str) -> Any:
    onnxruntime = import_extra("onnxruntime", "voices")
    path = download(repository, name, "voices")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # sentences are too short to share out well
    onnxruntime.set_seed(0)
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        raise InversionError(f"{path}: not a usable ONNX model: {error}") from None


def _phonemes(text: str, accent: str) -> str:
    """IPA with the text's commas and final mark; espeak-ng drops these and prints a line for each clause."""
    clauses = _run(["espeak-ng", "-q", "--ipa", "-v", accent], text).strip().splitlines()
    return ", ".join(clause.strip() for clause in clauses) + text[-1]


def _record(command: Sequence[str], text: str = "") -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        _run([*command, "-o", str(path)], text)
        return read_audio(path)


def _require(program: str) -> None:
    if not shutil.which(program):
        raise InversionError(f"the program {program} is missing; install it with the system's package manager")


def _run(command: Sequence[str], text: str = "") -> str:
    _require(command[0])
    try:
        result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", timeout=_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise InversionError(f"{command[0]} gave no answer in {_TIMEOUT} s") from None
    if result.returncode:
        raise InversionError(f"{command[0]} failed with status {result.returncode}: {result.stderr.strip()}")
    return result.stdout

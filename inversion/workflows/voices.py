"""Labelled training speech from openly licensed text-to-speech voices."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
import numpy as np
import soundfile
from praatio import textgrid

from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, atomic
from inversion.core.progress import Progress, silent
from inversion.core.utterance import Interval
from inversion.recognition.sphinx import SphinxAligner, SphinxMismatch
from inversion.synthesis.sentences import random_sentences
from inversion.synthesis.speech_engines import Engine, Festival, Flite, Kokoro, Piper

_STRETCH = (0.85, 1.35)
_PAUSE_CHANCE, _QUESTION_CHANCE = 0.3, 0.15
_PEAK = 0.7
_LONGEST_PAUSE = 0.7


class Voice(NamedTuple):
    engine: Callable[[str], Engine]
    name: str  # as its engine knows it
    licence: str
    rhotic: bool = True


VOICES = {
    "piper-ljspeech": Voice(Piper, "en_US-ljspeech-medium", "public domain"),
    "piper-john": Voice(Piper, "en_US-john-medium", "public domain"),
    "piper-cori": Voice(Piper, "en_GB-cori-high", "public domain", rhotic=False),
    "flite-slt": Voice(Flite, "slt", "CMU, BSD-like"),
    "flite-rms": Voice(Flite, "rms", "CMU, BSD-like"),
    "flite-awb": Voice(Flite, "awb", "CMU, BSD-like"),
    "flite-kal": Voice(Flite, "kal16", "CMU, BSD-like"),
    "festival-ked": Voice(Festival, "ked_diphone", "University of Edinburgh, BSD-like"),
    "festival-slt": Voice(Festival, "cmu_us_slt_arctic_hts", "Nagoya Institute of Technology and CMU, BSD-like"),
    "kokoro": Voice(Kokoro, "", "Apache 2.0"),  # its engine is given the folder of styles
}
DEFAULT_VOICES = tuple(voice for voice in VOICES if VOICES[voice].name)


def speak_sentences(
    folder: PathLike,
    count: int,
    voices: Sequence[str] = DEFAULT_VOICES,
    seed: int = 0,
    progress: Progress = silent,
    styles: PathLike = "",
) -> list[Path]:
    """Have each voice say `count` sentences of its own, as `folder/VOICE/NAME.wav` and `NAME.TextGrid`.

    Returns the audio files. The few sentences that cannot be aligned are left out. Voices take turns, so a run that
    is stopped is balanced; calling again keeps what is there and adds the rest. The seed fixes texts and settings;
    the noise inside a Piper voice also depends on how many sentences it has said since the call began.
    """
    if unknown := [voice for voice in voices if voice not in VOICES]:
        raise InversionError(f"unknown voice {unknown[0]!r}; choose from {', '.join(VOICES)}")
    if count < 1 or seed < 0:
        raise InversionError(f"the number of sentences must be positive and the seed not negative: {count}, {seed}")
    seeds = {voice: zlib.crc32(f"{voice} {seed}".encode()) for voice in voices}
    sentences = {voice: random_sentences(count, seeds[voice]) for voice in voices}
    engines = {voice: VOICES[voice].engine(VOICES[voice].name or str(styles)) for voice in voices}
    aligners = {rhotic: SphinxAligner(rhotic) for rhotic in {VOICES[voice].rhotic for voice in voices}}
    turns = [(index, voice) for index in range(count) for voice in voices]
    paths = []
    for done, (index, voice) in enumerate(turns, 1):
        path = Path(folder, voice, f"{seed}-{index:05d}.wav")
        if not path.exists():
            generator = np.random.default_rng([seeds[voice], index])
            _record(path, sentences[voice][index], engines[voice], aligners[VOICES[voice].rhotic], generator)
        if path.exists():
            paths.append(path)
        progress("speaking", done, len(turns))
    return paths


def _record(path: Path, sentence: str, engine: Engine, aligner: SphinxAligner, generator: np.random.Generator) -> None:
    stretch = float(np.exp(generator.uniform(*np.log(_STRETCH))))
    audio = engine.speak(_punctuate(sentence, generator), stretch, generator)
    try:
        audio, tiers = add_pauses(audio, aligner.align(audio, sentence), generator)
    except SphinxMismatch:
        return
    try:
        # Two runs' takes of a sentence differ, so one run's labels must not end up beside the other's audio.
        with filelock.FileLock(path.with_name(".lock")):
            if not path.exists():
                _write_labels(path.with_suffix(".TextGrid"), tiers)
                _write_audio(path, audio)  # last, so that wherever audio exists its labels do too
    except OSError as error:
        raise InversionError(f"{path.parent}: cannot be written: {error.strerror}") from None


def add_pauses(
    audio: np.ndarray, tiers: Mapping[str, list[Interval]], generator: np.random.Generator
) -> tuple[np.ndarray, dict[str, list[Interval]]]:
    """Engines start and stop at once, but a network has to learn what a long pause sounds like."""
    before, after = (generator.uniform(0, _LONGEST_PAUSE**0.5, 2) ** 2 * SAMPLE_RATE).astype(int) + 1
    shift, padded = before / SAMPLE_RATE, np.pad(audio, (before, after))

    def moved(intervals: list[Interval]) -> list[Interval]:
        inner = [Interval(start + shift, end + shift, text) for start, end, text in intervals]
        return [Interval(0, inner[0].start, "sp"), *inner, Interval(inner[-1].end, len(padded) / SAMPLE_RATE, "sp")]

    return padded, {name: moved(intervals) for name, intervals in tiers.items()}


def _write_audio(path: Path, audio: np.ndarray) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        soundfile.write(file, audio * (_PEAK / np.abs(audio).max()), SAMPLE_RATE, "PCM_16", format="WAV")


def _punctuate(sentence: str, generator: np.random.Generator) -> str:
    words = sentence.split()
    if generator.random() < _PAUSE_CHANCE:
        words[generator.integers(1, len(words) - 2)] += ","
    return " ".join(words) + ("?" if generator.random() < _QUESTION_CHANCE else ".")


def _write_labels(path: Path, tiers: Mapping[str, list[Interval]]) -> None:
    grid = textgrid.Textgrid()
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals))
    with atomic(path) as scratch:
        grid.save(str(scratch), format="long_textgrid", includeBlankSpaces=False)

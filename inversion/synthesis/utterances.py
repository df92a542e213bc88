"""Synthetic utterances and corpora."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.core.utterance import Utterance
from inversion.synthesis.dynamics import Movement, simulate
from inversion.synthesis.lexicon import Syllable, Word, pronounce
from inversion.synthesis.score import Score
from inversion.synthesis.score_files import read_score
from inversion.synthesis.sound import render
from inversion.synthesis.speakers import Speaker, make_speaker
from inversion.synthesis.timing import plan

MAX_WORDS = 500  # in one utterance
_TEST_SHARE = 0.25


@dataclass(frozen=True)
class Prompt:
    """Something to say: words to be timed, or a score that already is."""

    name: str
    text: str
    content: Sequence[Word] | Score
    split: str = ""


def default_words() -> list[str]:
    return resources.files(__package__).joinpath("words.txt").read_text(encoding="utf-8").split()


def read_prompts(path: PathLike) -> list[Prompt]:
    """One word or sentence a line. Blank lines and lines that start with # are skipped."""
    lines = {number: line.strip() for number, line in enumerate(read_text(Path(path)).splitlines(), 1)}
    spoken = {n: line for n, line in lines.items() if not line.startswith("#") and any(map(str.isalnum, line))}
    if not spoken:
        raise InversionError(f"{path}: there are no words in it")
    return make_prompts(list(spoken.values()), [f"{path}, line {number}" for number in spoken])


def score_prompts(source: PathLike) -> list[Prompt]:
    """From a TADA score, or all those in a folder."""
    source = Path(source)
    paths = sorted(source.glob("*.[gG]")) if source.is_dir() else [source]
    if not paths:
        raise InversionError(f"{source}: holds no .G score")
    return [Prompt(path.stem, path.stem.removeprefix("TV"), read_score(path)) for path in paths]


def make_prompts(texts: Sequence[str], places: Sequence[str] | None = None) -> list[Prompt]:
    """Pronounce the texts and hold a quarter out for testing. Texts that sound the same stay together."""
    pronounced, problems = [], []
    for number, text in enumerate(texts):
        try:
            pronounced.append(pronounce(text))
            if len(pronounced[-1]) > MAX_WORDS:
                raise InversionError(f"more than {MAX_WORDS} words in one utterance; put each sentence on its own line")
        except InversionError as error:
            problems.append(f"{places[number]}: {error}" if places else str(error))
    if problems:
        raise InversionError("\n".join(problems[:10]) + (f"\n... and {len(problems) - 10} more" * (len(problems) > 10)))
    sounds = [
        hashlib.sha256(" ".join(" ".join((*s.onset, s.vowel, *s.coda)) for w in words for s in w.syllables).encode())
        for words in pronounced
    ]
    distinct = sorted({sound.digest() for sound in sounds})
    test = set(distinct[: round(len(distinct) * _TEST_SHARE)])
    prompts = []
    for number, (words, sound) in enumerate(zip(pronounced, sounds)):
        text = " ".join(word.text for word in words).lower()
        name = f"{number:04d}-{'-'.join(text.split())[:30]}"
        prompts.append(Prompt(name, text, words, "test" if sound.digest() in test else "train"))
    return prompts


def speak(prompts: Sequence[Prompt], speaker: Speaker, seed: int | Sequence[int] = 0) -> list[Utterance]:
    return [utterance for utterance, _ in speak_with_movement(prompts, speaker, seed)]


def speak_with_movement(
    prompts: Sequence[Prompt], speaker: Speaker, seed: int | Sequence[int] = 0
) -> list[tuple[Utterance, Movement]]:
    random = np.random.default_rng(seed)

    def stretch(syllable: Syllable) -> float:
        if not speaker.rhythm:
            return 1.0
        return (0.6 if syllable.vowel == "AX" else 0.85) * float(np.exp(speaker.rhythm * random.uniform(-1.7, 1.7)))

    timed = [p.content if isinstance(p.content, Score) else plan(p.content, speaker.rate, stretch) for p in prompts]
    scores = [speaker.personalise(score, random) for score in timed]
    movements = simulate(scores)
    spoken = []
    for prompt, score, movement, audio in zip(prompts, scores, movements, render(scores, movements, speaker, random)):
        if not (np.isfinite(movement.variables).all() and np.isfinite(audio).all()):
            raise InversionError(f"{prompt.name}: the articulators cannot reach its targets, and the movement diverged")
        labels = {**score.labels, **score.gesture_tiers()}
        name = f"{speaker.name}/{prompt.name}"
        utterance = Utterance(
            name, speaker.name, audio, movement.tracks, "synthetic", prompt.text, labels, prompt.split
        )
        spoken.append((utterance, movement))
    return spoken


def synthesize(text: str, speaker: int = 0, seed: int = 0) -> Utterance:
    """Say a word, a sentence or `{ARPAbet}`; the result has the audio, the tract variables and labels."""
    return speak(make_prompts([text]), make_speaker(speaker, seed), seed)[0]

"""Synthetic utterances and corpora."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np

from inversion.core.channels import TV_NAMES
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.core.utterance import Utterance
from inversion.synthesis.allophones import holds
from inversion.synthesis.anchoring import held_tracks
from inversion.synthesis.articulators import JAW, teeth_gap
from inversion.synthesis.dynamics import simulate
from inversion.synthesis.fitted_file import SpeechFit, read_fit
from inversion.synthesis.fitted_sound import render_fitted
from inversion.synthesis.frame import STEP_RATE
from inversion.synthesis.lexicon import Syllable, Word, pronounce
from inversion.synthesis.natural import Performance, TimedPhones, draw_voice, perform
from inversion.synthesis.prosody import breath_groups
from inversion.synthesis.radial import BESIDE_TEETH_MM, bite_gap, sounding_variables
from inversion.synthesis.score import Score
from inversion.synthesis.score_files import read_score
from inversion.synthesis.sound import Drive, lung_pressure, with_tail
from inversion.synthesis.speakers import Speaker, make_speaker
from inversion.synthesis.tada_sound import render_tada
from inversion.synthesis.timing import plan

MAX_WORDS = 500  # in one utterance
_TEST_SHARE = 0.25
_FIRST_BREATH = 0.045  # seconds into a score, when a first consonant has had time to close


@dataclass(frozen=True)
class Prompt:
    """Something to say: words to be timed, or a score or phones that already are."""

    name: str
    text: str
    content: Sequence[Word] | Score | TimedPhones
    split: str = ""


def default_words() -> list[str]:
    """Our 420 words."""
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


def speak(
    prompts: Sequence[Prompt],
    speaker: Speaker,
    seed: int | Sequence[int] = 0,
    tada: bool = False,
    fit: SpeechFit | None = None,
) -> list[Utterance]:
    """The speaker says each prompt, in the voice that was fitted to real speech: `fit`, or else the shipped one.

    Scores go through TADA's task dynamics and its plainer voice instead, and with `tada` so do words; timed phones
    then have that voice too.
    """
    random = np.random.default_rng(seed)
    contents = dict(enumerate(prompt.content for prompt in prompts))
    natural = {number: content for number, content in contents.items() if not isinstance(content, Score) and not tada}
    dynamic = {number: content for number, content in contents.items() if number not in natural}
    said: dict[int, tuple[Performance, np.ndarray]] = {}
    if dynamic:
        simulated = _simulated([c for c in dynamic.values() if not isinstance(c, TimedPhones)], speaker, random)
        performances = [
            _imitated(c, speaker, random) if isinstance(c, TimedPhones) else next(simulated) for c in dynamic.values()
        ]
        sounds = render_tada([performance.drive for performance in performances], speaker, random)
        said |= dict(zip(dynamic, zip(performances, sounds)))
    if natural:
        fit = fit or read_fit()
        voice = draw_voice(fit, speaker)
        performances = [perform(content, speaker, voice, fit.cue_weights, random) for content in natural.values()]
        sounds = render_fitted([performance.drive for performance in performances], *voice, random)
        said |= dict(zip(natural, zip(performances, sounds)))
    return [_utterance(prompt, speaker, *said[number]) for number, prompt in enumerate(prompts)]


def _utterance(prompt: Prompt, speaker: Speaker, performance: Performance, audio: np.ndarray) -> Utterance:
    tracks, labels, _ = performance
    if not (np.isfinite(tracks.values).all() and np.isfinite(audio).all()):
        raise InversionError(f"{prompt.name}: the articulators cannot reach its targets, and the movement diverged")
    name = f"{speaker.name}/{prompt.name}"
    return Utterance(name, speaker.name, audio, tracks, "synthetic", prompt.text, labels, prompt.split)


def _simulated(
    contents: Sequence[Sequence[Word] | Score], speaker: Speaker, random: np.random.Generator
) -> Iterator[Performance]:
    def stretch(syllable: Syllable) -> float:
        if not speaker.rhythm:
            return 1.0
        return (0.6 if syllable.vowel == "AX" else 0.85) * float(np.exp(speaker.rhythm * random.uniform(-1.7, 1.7)))

    timed = [content if isinstance(content, Score) else plan(content, speaker.rate, stretch) for content in contents]
    scores = [speaker.personalise(score, random) for score in timed]
    for score, movement in zip(scores, simulate(scores)):
        gap = 100 * teeth_gap(movement.articulators[:, JAW])
        drive = _tada_drive(movement.variables, gap, [(_FIRST_BREATH, score.duration)], speaker, random)
        labels = {name: list(tier) for name, tier in {**score.labels, **score.gesture_tiers()}.items()}
        yield Performance(movement.tracks, labels, drive)


def _imitated(speech: TimedPhones, speaker: Speaker, random: np.random.Generator) -> Performance:
    tracks = held_tracks(speaker.personalise_holds(holds(speech.phones), random), speech.duration)
    variables = sounding_variables(tracks.values[:, : len(TV_NAMES)])
    gap = bite_gap(tracks["JAW_y"]) + BESIDE_TEETH_MM
    drive = _tada_drive(variables, gap, breath_groups(speech.phones), speaker, random)
    return Performance(tracks, {"phone": list(speech.phones)}, drive)


def _tada_drive(
    variables: np.ndarray,
    gap: np.ndarray,
    breaths: Sequence[tuple[float, float]],
    speaker: Speaker,
    random: np.random.Generator,
) -> Drive:
    controls = with_tail(np.column_stack([variables, gap]))
    times = np.arange(len(controls)) / STEP_RATE
    return Drive(controls, lung_pressure(breaths, times), speaker.pitch_contour(times, random))


def synthesize(text: str, speaker: int = 0, seed: int = 0, tada: bool = False) -> Utterance:
    """Say a word, a sentence or `{ARPAbet}`; the result has the audio, the tract variables and labels.

    The voice is the one fitted to real speech, unless `tada` asks for task dynamics.
    """
    return speak(make_prompts([text]), make_speaker(speaker, seed), seed, tada)[0]

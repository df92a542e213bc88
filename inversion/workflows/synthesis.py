"""Corpora of synthetic speech."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.parallel import ordered_map
from inversion.core.phones import UNKNOWN, to_arpabet
from inversion.core.progress import Progress, silent
from inversion.core.utterance import Utterance
from inversion.corpora.store import Corpus, write_corpus
from inversion.synthesis.anchoring import spoken_phones
from inversion.synthesis.fitted_file import SHIPPED_FIT, read_fit
from inversion.synthesis.natural import TimedPhones
from inversion.synthesis.sentences import random_sentences
from inversion.synthesis.speakers import make_speaker
from inversion.synthesis.utterances import Prompt, default_words, make_prompts, speak

_BATCH = 64  # utterances simulated together
_COMMA_CHANCE = 0.12
_STRING_WORDS = 8


def sentence_prompts(count: int, seed: int) -> list[Prompt]:
    """Random sentences, with commas here and there so that words are also heard beside pauses."""
    return _with_commas([sentence.split() for sentence in random_sentences(count, seed)], np.random.default_rng(seed))


def word_string_prompts(count: int) -> list[Prompt]:
    """Our 420 words in random strings, so that they run together as speech does. The last tenth has the test words."""
    random, words, prompts = np.random.default_rng(0), make_prompts(default_words()), []
    for split, strings in (("train", count - count // 10), ("test", count // 10)):
        own = [word.text for word in words if word.split == split]
        drawn = np.concatenate([random.permutation(own) for _ in range(strings * _STRING_WORDS // len(own) + 1)])
        texts = drawn[: strings * _STRING_WORDS].reshape(strings, _STRING_WORDS).tolist()
        prompts += [replace(prompt, split=split) for prompt in _with_commas(texts, random)]
    return prompts


def _with_commas(texts: Sequence[Sequence[str]], random: np.random.Generator) -> list[Prompt]:
    return make_prompts([" ".join(f"{w}," if random.random() < _COMMA_CHANCE else w for w in text) for text in texts])


def imitation_prompts(path: PathLike) -> list[Prompt]:
    """A labelled corpus's phones, to be said again with its natural timing. Unknown labels become pauses."""
    prompts = []
    with Corpus(path) as corpus:
        for entry in sorted(corpus.entries, key=lambda entry: entry.audio_digest):  # which mixes the speakers
            tier = to_arpabet(corpus.read(entry).labels.get("phone", ()))
            phones = spoken_phones([phone for phone in tier if phone.text != UNKNOWN])
            if not phones:
                raise InversionError(f"{path}: {entry.name}: it has no phone labels")
            prompts.append(Prompt(entry.name.replace("/", "-"), entry.text, TimedPhones(phones, entry.duration)))
    return prompts


def synthesize_corpus(
    out: PathLike,
    prompts: Sequence[Prompt] | None = None,
    speakers: int = 1,
    seed: int = 0,
    per_speaker: int | None = None,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
    progress: Progress = silent,
    tada: bool = False,
    fit: PathLike = SHIPPED_FIT,
) -> int:
    """Write a corpus in which each speaker says every prompt, or the next `per_speaker` of them.

    `shard` = (i, n) makes only the i-th of n parts, which together are the whole corpus. `tada` has words said by task
    dynamics, and `fit` names a file from `fit_synthesiser` to use in place of the shipped one.
    """
    prompts = make_prompts(default_words()) if prompts is None else prompts
    speech_fit = read_fit(Path(fit))
    count = min(per_speaker or len(prompts), len(prompts))
    jobs = [(number, first) for number in range(speakers) for first in range(0, count, _BATCH)][shard[0] :: shard[1]]

    def run(job: tuple[int, int]) -> list[Utterance]:
        number, first = job
        batch = [prompts[(number * count + i) % len(prompts)] for i in range(first, min(first + _BATCH, count))]
        return speak(batch, make_speaker(number, seed), [seed, number, first], tada, speech_fit)

    def utterances() -> Iterator[Utterance]:
        for done, batch in enumerate(ordered_map(run, jobs), 1):
            yield from batch
            progress("Synthesising", done, len(jobs))

    return write_corpus(out, utterances(), {"source": "synthesize", "seed": seed}, overwrite)

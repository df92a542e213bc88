"""Corpora of synthetic speech."""

from collections.abc import Iterator, Sequence

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.parallel import ordered_map
from inversion.core.phones import UNKNOWN, to_arpabet
from inversion.core.progress import Progress, silent
from inversion.core.utterance import Utterance
from inversion.corpora.store import Corpus, write_corpus
from inversion.synthesis.anchoring import spoken_phones
from inversion.synthesis.speakers import make_speaker
from inversion.synthesis.utterances import (
    Prompt,
    TimedPhones,
    default_words,
    make_prompts,
    speak,
)

_BATCH = 64  # utterances simulated together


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
) -> int:
    """Write a corpus in which each speaker says every prompt, or the next `per_speaker` of them.

    `shard` = (i, n) makes only the i-th of n parts, which together are the whole corpus.
    """
    prompts = make_prompts(default_words()) if prompts is None else prompts
    count = min(per_speaker or len(prompts), len(prompts))
    jobs = [(number, first) for number in range(speakers) for first in range(0, count, _BATCH)][shard[0] :: shard[1]]

    def run(job: tuple[int, int]) -> list[Utterance]:
        number, first = job
        batch = [prompts[(number * count + i) % len(prompts)] for i in range(first, min(first + _BATCH, count))]
        return speak(batch, make_speaker(number, seed), [seed, number, first])

    def utterances() -> Iterator[Utterance]:
        for done, batch in enumerate(ordered_map(run, jobs), 1):
            yield from batch
            progress("Synthesising", done, len(jobs))

    return write_corpus(out, utterances(), {"source": "synthesize", "seed": seed}, overwrite)

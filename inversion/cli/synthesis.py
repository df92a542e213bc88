"""`inversion synthesize` and `inversion say`."""

from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite, Shard, parse_shard, progress_bars
from inversion.core.errors import InversionError

Seed = Annotated[int, typer.Option(min=0, help="Fixes the speakers and every other random choice.")]


def synthesize(
    out: Annotated[Path, typer.Option(help="The corpus file to write.")],
    words: Annotated[
        Path | None, typer.Option(help="A word, sentence or {ARPAbet} on each line. Default: our 420 words.")
    ] = None,
    sentences: Annotated[int, typer.Option(min=0, max=10**6, help="Say this many random sentences instead.")] = 0,
    scores: Annotated[Path | None, typer.Option(help="Say a TADA .G score, or a folder of them, instead.")] = None,
    imitate: Annotated[
        Path | None, typer.Option(help="Say a labelled corpus's phones with its timing instead.")
    ] = None,
    speakers: Annotated[int, typer.Option(min=1, max=10**5)] = 1,
    per_speaker: Annotated[int | None, typer.Option(min=1, help="Texts that each speaker says. Default: all.")] = None,
    seed: Seed = 0,
    shard: Shard = "1/1",
    overwrite: Overwrite = False,
) -> None:
    """Make a corpus of synthetic speech with its tract variables."""
    from inversion.synthesis.sentences import random_sentences
    from inversion.synthesis.utterances import make_prompts, read_prompts, score_prompts
    from inversion.workflows.synthesis import imitation_prompts, synthesize_corpus

    if sum(map(bool, (words, sentences, scores, imitate))) > 1:
        raise InversionError("choose one of --words, --sentences, --scores and --imitate")
    prompts = read_prompts(words) if words else score_prompts(scores) if scores else None
    if imitate:
        prompts = imitation_prompts(imitate)
    if sentences:
        prompts = make_prompts(random_sentences(sentences, seed))
    with progress_bars() as progress:
        count = synthesize_corpus(out, prompts, speakers, seed, per_speaker, parse_shard(shard), overwrite, progress)
    print(f"Wrote {out}: {count} utterances of synthetic speech")


def say(
    text: Annotated[str, typer.Argument(help="A word, sentence or {ARPAbet}.")],
    out: Annotated[Path, typer.Option(help="The WAV file to write.")],
    speaker: Annotated[int, typer.Option(min=0, help="0 is the default speaker.")] = 0,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Synthesise one utterance, to listen to or to invert."""
    import soundfile

    from inversion.core.clock import SAMPLE_RATE
    from inversion.core.files import atomic, refuse_existing
    from inversion.synthesis.utterances import synthesize

    refuse_existing(out, overwrite)
    audio = synthesize(text, speaker, seed).audio
    with atomic(out) as scratch:
        soundfile.write(scratch, 0.7 * audio / abs(audio).max(), SAMPLE_RATE, format="WAV")

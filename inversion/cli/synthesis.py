"""`inversion synthesize`, `inversion say` and `inversion fit-synthesiser`."""

from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite, Shard, parse_shard, progress_bars
from inversion.core.errors import InversionError

Seed = Annotated[int, typer.Option(min=0, help="Fixes the speakers and every other random choice.")]
Tada = Annotated[bool, typer.Option("--tada", help="Say words by TADA's task dynamics, in its machine-like voice.")]
Fit = Annotated[Path | None, typer.Option(help="A file from fit-synthesiser. Default: the shipped one.")]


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
    tada: Tada = False,
    fit: Fit = None,
    shard: Shard = "1/1",
    overwrite: Overwrite = False,
) -> None:
    """Make a corpus of synthetic speech with its tract variables."""
    from inversion.synthesis.fitted_file import SHIPPED_FIT
    from inversion.synthesis.utterances import read_prompts, score_prompts
    from inversion.workflows.synthesis import imitation_prompts, sentence_prompts, synthesize_corpus

    if sum(map(bool, (words, sentences, scores, imitate))) > 1:
        raise InversionError("choose one of --words, --sentences, --scores and --imitate")
    prompts = read_prompts(words) if words else score_prompts(scores) if scores else None
    if imitate:
        prompts = imitation_prompts(imitate)
    if sentences:
        prompts = sentence_prompts(sentences, seed)
    with progress_bars() as progress:
        count = synthesize_corpus(
            out, prompts, speakers, seed, per_speaker, parse_shard(shard), overwrite, progress, tada, fit or SHIPPED_FIT
        )
    print(f"Wrote {out}: {count} utterances of synthetic speech")


def say(
    text: Annotated[str, typer.Argument(help="A word, sentence or {ARPAbet}.")],
    out: Annotated[Path, typer.Option(help="The WAV file to write.")],
    speaker: Annotated[int, typer.Option(min=0, help="0 is the default speaker.")] = 0,
    seed: Seed = 0,
    tada: Tada = False,
    fit: Fit = None,
    overwrite: Overwrite = False,
) -> None:
    """Synthesise one utterance, to listen to or to invert."""
    import soundfile

    from inversion.core.clock import SAMPLE_RATE
    from inversion.core.files import atomic, refuse_existing
    from inversion.synthesis.fitted_file import SHIPPED_FIT, read_fit
    from inversion.synthesis.speakers import make_speaker
    from inversion.synthesis.utterances import make_prompts, speak

    refuse_existing(out, overwrite)
    audio = speak(make_prompts([text]), make_speaker(speaker, seed), seed, tada, read_fit(fit or SHIPPED_FIT))[0].audio
    with atomic(out) as scratch:
        soundfile.write(scratch, 0.7 * audio / abs(audio).max(), SAMPLE_RATE, format="WAV")


def fit_synthesiser(
    corpora: Annotated[
        list[Path],
        typer.Argument(help="Adults' speech, from label --transcripts or import labelled.", show_default=False),
    ],
    out: Annotated[Path, typer.Option(help="The file to write, for --fit.", show_default=False)],
    children: Annotated[list[Path] | None, typer.Option(help="Such a corpus of children. Repeatable.")] = None,
    steps: Annotated[int, typer.Option(min=1, max=10**6, help="Of gradient descent.")] = 2500,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit the synthesiser's tract, sources, speakers and prosody to real speech."""
    from inversion.workflows import voice_fitting

    with progress_bars() as progress:
        fit = voice_fitting.fit_synthesiser(corpora, out, steps, children or (), seed, overwrite, progress)
    print(f"Wrote {out}, from {len(fit.kinds)} speakers. To hear it: inversion say hello --fit {out} --out hello.wav")

"""`inversion align`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite, Shard, complain, parse_shard, progress_bars

DictionaryFile = Annotated[
    Path | None, typer.Option(help="Your own pronunciations for aligning: a word and its phones on each line.")
]


def align(
    audio: Annotated[
        list[Path], typer.Argument(help="Audio files, folders of them, or Kaldi data folders.", show_default=False)
    ],
    out: Annotated[Path, typer.Option(help="The folder for the TextGrids.", show_default=False)],
    transcripts: Annotated[
        Path | None, typer.Option(help="A .txt or .lab, or a folder of them. Default: beside each recording.")
    ] = None,
    dictionary: DictionaryFile = None,
    model: Annotated[str, typer.Option(help="A run or shipped model. If it names no phones, default.")] = "default",
    channel: Annotated[
        int | None, typer.Option(min=1, help="The channel to align, from 1. Default: the one that fits the words.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Place every word, however badly it fits.")] = False,
    shard: Shard = "1/1",
    overwrite: Overwrite = False,
) -> None:
    """Find the times of an English transcript's words and phones: NAME.TextGrid for each recording."""
    from inversion.reporting.tables import counted
    from inversion.workflows.aligning import align_files, guess_warnings

    with progress_bars() as progress:
        outcome = align_files(
            audio,
            out,
            model,
            transcripts=transcripts,
            dictionary=dictionary,
            channel=channel,
            force=force,
            shard=parse_shard(shard),
            overwrite=overwrite,
            progress=progress,
        )
    warnings = list(outcome.passed_over)
    for done in outcome.done:
        warnings += [f"{done.audio}: {warning}" for warning in done.warnings]
        if not done.has_transcript:
            warnings.append(f"{done.audio}: it has no transcript, so its phones were recognised, and many are wrong")
    warnings += guess_warnings(list(dict.fromkeys(word for done in outcome.done for word in done.guessed)))
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    for failure in outcome.failures:
        complain(failure)
    seconds = sum(done.seconds for done in outcome.done)
    failed = f"; errors: {len(outcome.failures)}" if outcome.failures else ""
    print(f"Aligned into {out}: {counted(len(outcome.done), 'recording')} ({seconds:.1f} s), model-labelled{failed}")
    raise typer.Exit(1 if outcome.failures else 0)

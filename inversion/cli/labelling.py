"""`inversion label`."""

from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite, progress_bars
from inversion.core.errors import InversionError

_SHOWN_SKIPS = 10


def label(
    audio: Annotated[
        list[Path], typer.Argument(help="Audio files, folders of speakers, or Kaldi data folders.", show_default=False)
    ],
    out: Annotated[Path, typer.Option(help="The corpus file to write.", show_default=False)],
    model: Annotated[str | None, typer.Option(help="The teacher: a run or a shipped model. Default: wav2vec2.")] = None,
    transcripts: Annotated[
        bool, typer.Option("--transcripts", help="Align English transcripts instead, and move the articulator model.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Make a training corpus from any speech, with a teacher model's estimates as its targets."""
    from inversion.workflows.labelling import label_recordings

    if transcripts and model:
        raise InversionError("choose one of --model and --transcripts")
    with progress_bars() as progress:
        account = label_recordings(audio, out, None if transcripts else model or "wav2vec2", overwrite, progress)
    if account.skipped:
        print("Skipped:", *account.skipped[:_SHOWN_SKIPS], sep="\n  ")
    if len(account.skipped) > _SHOWN_SKIPS:
        print(f"  and {len(account.skipped) - _SHOWN_SKIPS} more; the corpus file's notes list them all")
    print(
        f"Wrote {out}: model-derived targets; speakers: {len(account.speakers)}, "
        f"utterances: {account.utterances} ({account.seconds / 60:.1f} min), skipped: {len(account.skipped)}"
    )

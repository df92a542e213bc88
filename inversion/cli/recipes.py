"""`inversion run` and `inversion voices`."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import progress_bars
from inversion.core.errors import InversionError


def run(
    recipe: Annotated[Path, typer.Argument(help="A TOML file, such as datasets/xrmb.toml.")],
    out: Annotated[Path, typer.Option(help="The folder for all that the recipe makes.")],
    source: Annotated[Path | None, typer.Argument(help="The corpus's folder, if the recipe needs one.")] = None,
) -> None:
    """Run a recipe's commands in order. Run it again to go on after a stop."""
    from inversion.workflows.recipe_record import RecipeRecord

    record = RecipeRecord(recipe, out, source)
    record.require_unchanged()
    for index, step in enumerate(record.steps):
        heading = f"\n[{index + 1}/{len(record.steps)}] inversion {shlex.join(step.arguments)}"
        failed = False
        if step.is_done():
            print(f"{heading} (done)", flush=True)
        else:
            print(heading, flush=True)
            # A process each, so that one step's memory is free before the next.
            failed = subprocess.run([sys.executable, "-m", "inversion", *step.arguments]).returncode != 0
        if not failed or step.is_done():
            record.note(index)
        if failed:
            raise InversionError(f"{recipe}: step {index + 1} failed; run the recipe again to go on from there")


def voices(
    out: Annotated[Path, typer.Option(help="A folder for `inversion import labelled`. What it has is kept.")],
    sentences: Annotated[int, typer.Option(min=1, help="For each voice.")] = 300,
    voice: Annotated[list[str] | None, typer.Option(help="Repeatable. Default: all but kokoro.")] = None,
    styles: Annotated[Path | None, typer.Option(help="For --voice kokoro: the folder of its voice files.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Have open text-to-speech voices say random sentences, and align the phones."""
    from inversion.workflows.voices import DEFAULT_VOICES, speak_sentences

    with progress_bars() as progress:
        paths = speak_sentences(out, sentences, voice or DEFAULT_VOICES, seed, progress, styles or "")
    print(f"{out}: {len(paths)} sentences of synthetic speech, with model-labelled phones")

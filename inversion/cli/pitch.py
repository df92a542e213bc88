"""`inversion train-pitch`, which only the recipe for the shipped models needs."""

from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite


def train_pitch(
    speech: Annotated[list[Path], typer.Argument(help="Collections of clean speech; each counts equally.")],
    noise: Annotated[list[Path], typer.Option(help="Recordings without voices, a folder or a pattern. Repeatable.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    steps: Annotated[int, typer.Option(min=1)] = 16_000,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild the weights of the shipped pitch tracker."""
    from inversion.workflows.pitch import train_pitch_tracker
    from inversion.workflows.takes import find_takes

    def recordings(inputs: list[Path]) -> list[Path]:
        return [take.path for take in find_takes(inputs)]

    train_pitch_tracker([recordings([one]) for one in speech], recordings(noise), out, steps, overwrite=overwrite)
    print(f"Wrote {out}")

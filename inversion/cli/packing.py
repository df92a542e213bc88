"""`inversion pack`."""

from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite, named_numbers
from inversion.core.errors import InversionError


def pack(
    run: Annotated[Path, typer.Argument(help="A finished run.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    target_deviation: Annotated[
        str,
        typer.Option(
            help="How far real mouths depart from model-derived targets, in each channel's standard deviations; "
            "the intervals then include it. A number for all, then exceptions: 1,LA=0.7."
        ),
    ] = "",
    overwrite: Overwrite = False,
) -> None:
    """Write a run's model as one small file to share, with 16-bit weights."""
    from dataclasses import replace

    import numpy as np

    from inversion.core.files import refuse_existing
    from inversion.inference.model import Model

    refuse_existing(out, overwrite)
    model = Model.load(run)
    if target_deviation:
        names = model.with_all_channels().names
        given = _deviations(target_deviation, names)
        deviations = [given.get(name, given.get("", old)) for name, old in zip(names, model.noise.target_deviation)]
        model = replace(model, noise=replace(model.noise, target_deviation=np.array(deviations, np.float32)))
    model.save(out, half_precision=True)
    print(f"Wrote {out}: {out.stat().st_size / 1e6:.1f} MB")


def _deviations(text: str, names: tuple[str, ...]) -> dict[str, float]:
    """By channel; the one without a name is under ""."""
    try:
        given = named_numbers(text)
    except ValueError:
        raise InversionError(f"--target-deviation must be such as 1,LA=0.7, not {text!r}") from None
    if unknown := [name for name in given if name and name not in names]:
        raise InversionError(f"--target-deviation names {unknown[0]}, which is not one of {', '.join(names)}")
    if not all(0 <= value <= 100 for value in given.values()):
        raise InversionError(f"--target-deviation takes numbers from 0 to 100, not {text!r}")
    return given

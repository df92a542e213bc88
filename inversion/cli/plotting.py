"""`inversion plot`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite
from inversion.core.errors import InversionError


def plot(
    sources: Annotated[
        list[Path],
        typer.Argument(
            help="A recording or a corpus; runs, for learning curves; or a metrics.json.", show_default=False
        ),
    ],
    out: Annotated[Path, typer.Option(help="A .png, .svg or .pdf; a .gif shows the moving mouth.", show_default=False)],
    model: Annotated[list[str] | None, typer.Option(help="A run or model. Repeat to overlay several.")] = None,
    utterance: Annotated[str, typer.Option(help="The name or text of a corpus's utterance. Default: the first.")] = "",
    labels: Annotated[Path | None, typer.Option(help="A TextGrid. Default: the one beside the recording.")] = None,
    truth: Annotated[Path | None, typer.Option(help="A table of measured channels to draw with the estimate.")] = None,
    channels: Annotated[str, typer.Option(help="Such as LA,TTCD. Default: all.")] = "",
    start: Annotated[float, typer.Option(min=0, help="In seconds.")] = 0.0,
    end: Annotated[float | None, typer.Option(min=0, help="In seconds.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Also draw the unsmoothed output.")] = False,
    gestures: Annotated[bool, typer.Option("--gestures", help="Draw the utterance's gestural score.")] = False,
    width: Annotated[float, typer.Option(min=2.5, max=40, help="In inches; a journal's column is about 3.4.")] = 7.0,
    page_seconds: Annotated[float, typer.Option(min=0.1, help="A longer recording is split into pages.")] = 5.0,
    speed: Annotated[float, typer.Option(min=0.02, max=4, help="Of a GIF; 0.25 is slow motion.")] = 1.0,
    overwrite: Overwrite = False,
) -> None:
    """Draw trajectories, a gestural score, a moving mouth, learning curves or scores."""
    from inversion.workflows.plotting import PlotOptions, plot

    if math.isnan(width + page_seconds + speed):
        raise InversionError("--width, --page-seconds and --speed must be numbers")
    options = PlotOptions(
        models=model or (),
        utterance=utterance,
        labels=labels,
        truth=truth,
        channels=[name.strip() for name in channels.split(",") if name.strip()],
        start=start,
        end=end,
        raw=raw,
        gestures=gestures,
        width=width,
        page_seconds=page_seconds,
        speed=speed,
        overwrite=overwrite,
    )
    first, *others = plot(sources, out, options)
    print(f"Wrote {first}" + (f" to {others[-1]}" if others else ""))

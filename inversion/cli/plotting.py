"""`inversion plot`."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite
from inversion.core.errors import InversionError


def plot(
    sources: Annotated[
        list[Path],
        typer.Argument(
            help="A recording or a corpus; a folder of results, with --by; runs; or a metrics.json.", show_default=False
        ),
    ],
    out: Annotated[Path, typer.Option(help="A .png, .svg or .pdf; a .gif shows the moving mouth.", show_default=False)],
    model: Annotated[list[str] | None, typer.Option(help="A run or model. Repeat to overlay several.")] = None,
    utterance: Annotated[str, typer.Option(help="The name or text of a corpus's utterance. Default: the first.")] = "",
    labels: Annotated[
        Path | None, typer.Option(help="A TextGrid, .phn or .lab. Default: the one beside the recording.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(help="A table of measured channels to draw with the estimate.")] = None,
    channels: Annotated[str, typer.Option(help="Such as LA,TTCD. Default: all.")] = "",
    start: Annotated[float, typer.Option(min=0, help="In seconds.")] = 0.0,
    end: Annotated[float | None, typer.Option(min=0, help="In seconds.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Also draw the unsmoothed output.")] = False,
    gestures: Annotated[bool, typer.Option("--gestures", help="Draw the utterance's gestural score.")] = False,
    landmarks: Annotated[bool, typer.Option("--landmarks", help="Mark the landmarks of each gesture.")] = False,
    by: Annotated[str, typer.Option(help="A column of tokens.tsv, or several: a mean line for each value.")] = "",
    where: Annotated[
        list[str] | None,
        typer.Option(help="Only such tokens: manner=vowel, arpabet=S,T or stress!=0. Repeat for more."),
    ] = None,
    align: Annotated[str, typer.Option(help="start, middle or end of each token. Default: normalised time.")] = "",
    window: Annotated[float, typer.Option(min=0.01, max=2, help="Seconds on each side, with --align.")] = 0.15,
    normalise: Annotated[bool, typer.Option("--normalise", help="With --by, draw each speaker's z-scores.")] = False,
    width: Annotated[float, typer.Option(min=2.5, max=40, help="In inches; a journal's column is about 3.4.")] = 7.0,
    page_seconds: Annotated[float, typer.Option(min=0.1, help="A longer recording is split into pages.")] = 5.0,
    speed: Annotated[float, typer.Option(min=0.02, max=4, help="Of a GIF; 0.25 is slow motion.")] = 1.0,
    overwrite: Overwrite = False,
) -> None:
    """Draw trajectories, their means by condition, a gestural score, a moving mouth, learning curves or scores."""
    from inversion.workflows.plotting import PlotOptions, plot

    if math.isnan(width + page_seconds + speed + window):
        raise InversionError("--width, --page-seconds, --speed and --window must be numbers")
    options = PlotOptions(
        models=model or (),
        utterance=utterance,
        labels=labels,
        truth=truth,
        channels=comma_separated(channels),
        start=start,
        end=end,
        raw=raw,
        gestures=gestures,
        width=width,
        page_seconds=page_seconds,
        speed=speed,
        overwrite=overwrite,
        landmarks=landmarks,
        by=comma_separated(by),
        where=where or (),
        align=align,
        window=window,
        normalise=normalise,
    )
    first, *others = plot(sources, out, options, lambda message: print(f"warning: {message}", file=sys.stderr))
    print(f"Wrote {first}" + (f" to {others[-1]}" if others else ""))


def comma_separated(text: str) -> list[str]:
    """The names in an option such as LA,TTCD."""
    return [name.strip() for name in text.split(",") if name.strip()]

"""`inversion invert`."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite, Shard, complain, parse_shard, progress_bars
from inversion.cli.evaluating import ImageFormat
from inversion.core.errors import InversionError


def invert(
    audio: Annotated[list[Path], typer.Argument(help="Audio files, or folders of them.", show_default=False)],
    out: Annotated[Path, typer.Option(help="The folder for the results.", show_default=False)],
    model: Annotated[str, typer.Option(help="A run's folder, a model file, or a shipped model's name.")] = "default",
    channel: Annotated[
        int | None, typer.Option(min=1, help="The channel to invert, from 1. Default: each speaker's.")
    ] = None,
    format: Annotated[
        list[str] | None, typer.Option(help="csv (the default), hdf5, mat, praat, landmarks or gif. Repeat for more.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Add the unsmoothed output to the CSV and the figure.")] = False,
    speaker: Annotated[str, typer.Option(help="A speaker from the model's training, whose origin to use.")] = "",
    measured: Annotated[
        Path | None, typer.Option(help="A table of measured channels to fuse with the estimate, or a folder of them.")
    ] = None,
    measured_deviation: Annotated[
        str, typer.Option(help="The measurement's standard deviation: one number, or such as LA=0.5,TTCD=1.")
    ] = "0.5",
    labels: Annotated[
        Path | None, typer.Option(help="A TextGrid, or a folder of them. Default: the one beside each recording.")
    ] = None,
    tier: Annotated[str, typer.Option(help="The tier whose intervals are the rows of phones.tsv.")] = "phone",
    plot: Annotated[bool, typer.Option("--plot", help="Also draw each recording.")] = False,
    image_format: ImageFormat = "png",
    report: Annotated[bool, typer.Option("--report", help="Also write report.html, with audio.")] = False,
    shard: Shard = "1/1",
    overwrite: Overwrite = False,
) -> None:
    """Estimate tract variables from speech: NAME.csv for each recording."""
    from inversion.batch import Options, invert_files
    from inversion.reporting.tables import counted

    options = Options(
        formats=[name.strip().lower() for names in format or ["csv"] for name in names.split(",")],
        raw=raw,
        speaker=speaker,
        measured=measured,
        measured_deviation=_parse_deviation(measured_deviation),
        labels=labels,
        tier=tier,
        plot=plot,
        image_format=image_format,
        report=report,
        shard=parse_shard(shard),
        overwrite=overwrite,
        channel=channel,
    )
    with progress_bars() as progress:
        outcome = invert_files(audio, out, model, options, progress)
    for message in outcome.passed_over:
        print(f"warning: {message}", file=sys.stderr)
    for done in outcome.done:
        source, warnings = done.source, list(done.warnings)
        is_first_talker = done.name == source.name
        if is_first_talker and source.name != source.relative.parent / source.relative.stem:
            warnings.append(f"shares its name with another file, and became {source.name}")
        subject = source.path if is_first_talker else f"{source.path}, channel {done.channel}"
        for warning in warnings:
            print(f"warning: {subject}: {warning}", file=sys.stderr)
    for failure in outcome.failures:
        complain(failure)
    seconds = {done.source.path: done.seconds for done in outcome.done}
    failed = f"; errors: {len(outcome.failures)}" if outcome.failures else ""
    print(f"Inverted into {out}: {counted(len(seconds), 'recording')} ({sum(seconds.values()):.1f} s){failed}")
    for path in outcome.summaries:
        print(f"Wrote {path}")
    raise typer.Exit(1 if outcome.failures else 0)


def _parse_deviation(text: str) -> float | dict[str, float]:
    try:
        given = {name.strip(): float(value) for name, _, value in (part.rpartition("=") for part in text.split(","))}
        if all(0 < value < math.inf for value in given.values()) and ("" not in given or "," not in text):
            return given.get("", given)
    except ValueError:
        pass
    raise InversionError(f"--measured-deviation must be a number above 0, or such as LA=0.5,TTCD=1, not {text!r}")

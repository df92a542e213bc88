"""`inversion invert` and `inversion tables`."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.aligning import DictionaryFile
from inversion.cli.display import Overwrite, Shard, complain, named_numbers, parse_shard, progress_bars
from inversion.cli.evaluating import ImageFormat, PageAudio
from inversion.cli.plotting import comma_separated
from inversion.core.errors import InversionError

MetadataFiles = Annotated[
    list[Path] | None,
    typer.Option(help="A CSV of conditions by file, speaker or word, for a study's tables. Repeat for more."),
]
SpeakerPattern = Annotated[str, typer.Option(help='Where a path names the speaker, such as "{speaker}_*".')]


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
        Path | None, typer.Option(help="A TextGrid, .phn or .lab, or a folder of them. Default: beside each recording.")
    ] = None,
    tier: Annotated[str, typer.Option(help="The tables' rows: phone, word, or a tier's own name.")] = "phone",
    dictionary: DictionaryFile = None,
    tables: Annotated[
        bool, typer.Option("--tables", help="Also write tables of tokens, trajectories, gestures and summaries.")
    ] = False,
    metadata: MetadataFiles = None,
    names: SpeakerPattern = "",
    plot: Annotated[bool, typer.Option("--plot", help="Also draw each recording.")] = False,
    image_format: ImageFormat = "png",
    report: Annotated[bool, typer.Option("--report", help="Also write report.html, with audio.")] = False,
    audio_in_report: PageAudio = True,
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
        audio=audio_in_report,
        shard=parse_shard(shard),
        overwrite=overwrite,
        channel=channel,
        dictionary=dictionary,
        tables=tables,
        metadata=metadata or (),
        names=names,
    )
    with progress_bars() as progress:
        outcome = invert_files(audio, out, model, options, progress)
    for message in (*outcome.passed_over, *outcome.notes):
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
    _print_tables(outcome.summaries, outcome.speakers)
    raise typer.Exit(1 if outcome.failures else 0)


def tables(
    results: Annotated[Path, typer.Argument(help="A folder that `invert` wrote.", show_default=False)],
    metadata: MetadataFiles = None,
    names: SpeakerPattern = "",
    channels: Annotated[str, typer.Option(help="Such as LA,TT_y. Default: the model's, jaw, pitch, loudness.")] = "",
    points: Annotated[int, typer.Option(min=2, max=201, help="Times in each token's trajectory.")] = 11,
    overwrite: Overwrite = False,
) -> None:
    """Make a study's tables from results: tokens, trajectories, gestures, clusters and summaries."""
    from inversion.workflows.study import tabulate

    with progress_bars() as progress:
        done = tabulate(
            results,
            metadata or (),
            names=names,
            channels=comma_separated(channels),
            points=points,
            overwrite=overwrite,
            progress=progress,
        )
    for warning in done.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    for failure in done.failures:
        complain(failure)
    _print_tables(done.tables, done.speakers)
    raise typer.Exit(1 if done.failures else 0)


def _print_tables(paths: list[Path], speakers: list[str]) -> None:
    from inversion.reporting.tables import counted

    if speakers:
        print(f"Found {counted(len(speakers), 'speaker')}: {', '.join(speakers[:8])}{', ...' if speakers[8:] else ''}")
    for path in paths:
        print(f"Wrote {path}")


def _parse_deviation(text: str) -> float | dict[str, float]:
    try:
        given = named_numbers(text)
        if all(0 < value < math.inf for value in given.values()) and ("" not in given or "," not in text):
            return given.get("", given)
    except ValueError:
        pass
    raise InversionError(f"--measured-deviation must be a number above 0, or such as LA=0.5,TTCD=1, not {text!r}")

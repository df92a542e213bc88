"""`inversion evaluate` and `inversion compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inversion.cli.display import Overwrite, progress_bars, show_table

if TYPE_CHECKING:
    from inversion.scoring.evaluation import Evaluation

ImageFormat = Annotated[Literal["png", "svg", "pdf"], typer.Option(help="The figures' file type.")]
PageAudio = Annotated[bool, typer.Option("--audio/--no-audio", help="Whether the page holds the recordings' sound.")]


def evaluate(
    run: Annotated[str, typer.Argument(help="A run's folder, a model file, or `default`.", show_default=False)],
    out: Annotated[Path, typer.Option(help="The folder for scores, figures and the report.", show_default=False)],
    corpus: Annotated[Path | None, typer.Argument(help="Default: the run's own test split.")] = None,
    image_format: ImageFormat = "png",
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    audio: PageAudio = True,
    examples: Annotated[int, typer.Option(min=1, help="Utterances that the report can open, best to worst.")] = 9,
    overwrite: Overwrite = False,
) -> None:
    """Score a model against a corpus: RMSE and PPMC, figures and a report."""
    from inversion.core.files import refuse_existing
    from inversion.reporting.results import METRICS_FILE, write_evaluation
    from inversion.workflows.evaluation import evaluate

    refuse_existing(out / METRICS_FILE, overwrite)
    with progress_bars() as progress:
        evaluation = evaluate(run, corpus, progress)
    show_scores(evaluation)
    written = write_evaluation(evaluation, out, overwrite, image_format, report, audio, examples)
    print(f"\nWrote {out}: {', '.join(path.name for path in written)}")


def show_scores(evaluation: "Evaluation") -> None:
    """Print the tables of scores, and the notes that go with them."""
    from inversion.reporting.scores import score_tables

    for table in score_tables(evaluation, evaluation.metrics()):
        show_table(*table)
    print("", *evaluation.notes, sep="\n")


def compare(
    runs: Annotated[list[str], typer.Argument(help="Two or more runs; the first is the baseline.", show_default=False)],
    corpus: Annotated[Path | None, typer.Option(help="Default: the utterances that all the runs hold out.")] = None,
    out: Annotated[Path | None, typer.Option(help="Also write the table to this .md, .csv or .tex file.")] = None,
    format: Annotated[
        Literal["markdown", "csv", "latex"] | None, typer.Option(help="Print, or with --out write, this format.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score several runs on the same utterances, with paired intervals of their differences."""
    from inversion.core.files import refuse_existing
    from inversion.reporting import comparisons
    from inversion.workflows.evaluation import compare

    kind = format or (comparisons.format_of(out) if out else None)
    if out:
        refuse_existing(out, overwrite)
    with progress_bars() as progress:
        comparison = compare(runs, corpus, progress)
    if kind and not out:
        print(comparisons.RENDERERS[kind](comparison), end="")
        print(*comparison.notes, sep="\n", file=sys.stderr)
        return
    show_table(*comparisons.comparison_table(comparison))
    print("", *comparison.notes, sep="\n")
    if out:
        comparisons.write_comparison(comparison, out, overwrite, kind)
        print(f"\nWrote {out}")

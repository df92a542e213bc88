"""A comparison of runs as one table."""

from collections.abc import Callable, Iterator
from pathlib import Path

from inversion.core.channels import Channel
from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.reporting.outputs import text_writer, write_together
from inversion.reporting.scores import SCORE_TITLES
from inversion.reporting.tables import Cell, Table, counted, delimited, number
from inversion.scoring.comparison import Comparison


def comparison_table(comparison: Comparison) -> Table:
    """For reading. Where a model has not met the mouths, all RMSEs are the calibrated ones, and say so."""
    baseline, first = comparison.baseline, next(iter(comparison.evaluations))
    has_new_mouths = any(evaluation.has_new_mouths for evaluation in comparison.evaluations.values())
    error = "rmse_calibrated" if has_new_mouths else "rmse"
    rows = []
    for channel, name, place in _places(comparison):
        row = [channel.label if name == first else "", name]
        for score in (error, "ppmc"):
            value, difference, *interval = _figures(comparison, score, place)
            if not _is_meaningful(comparison, score, place):
                row += ["", ""]
            elif name == first:
                row += [number(value), ""]
            else:
                row += [number(value), number(difference, interval, signed=True)]
        rows.append(row)
    title = (
        f"Smoothed scores on {counted(len(baseline.entries), 'utterance')}, against {baseline.targets}. "
        f"Differences are from {first}, with paired 95% intervals from resampling {comparison.bootstrap_unit}s"
    )
    return Table(title, ["channel", "run", SCORE_TITLES[error], "difference", "PPMC", "difference"], rows)


def comparison_csv(comparison: Comparison) -> str:
    """For a program: a row for each channel, run and score."""
    rows: list[list[Cell]] = [["channel", "unit", "run", "score", "value", "difference", "low", "high", "targets"]]
    targets = comparison.baseline.targets
    for channel, name, place in _places(comparison):
        for score in comparison.scores:
            if _is_meaningful(comparison, score, place):
                rows.append([channel.name, channel.unit, name, score, *_figures(comparison, score, place), targets])
    return delimited(rows)


def _markdown(comparison: Comparison) -> str:
    return comparison_table(comparison).markdown(comparison.notes)


def _latex(comparison: Comparison) -> str:
    return comparison_table(comparison).latex(comparison.notes)


RENDERERS: dict[str, Callable[[Comparison], str]] = {"markdown": _markdown, "csv": comparison_csv, "latex": _latex}
_SUFFIXES = {".md": "markdown", ".csv": "csv", ".tex": "latex"}


def format_of(path: PathLike) -> str:
    """The key of `RENDERERS` that a file's name asks for."""
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise InversionError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
    return _SUFFIXES[suffix]


def write_comparison(
    comparison: Comparison, path: PathLike, overwrite: bool = False, format: str | None = None
) -> None:
    """Write the table in `format`, or else in that of the file's suffix."""
    render = RENDERERS[format or format_of(path)]
    write_together({Path(path): text_writer(render(comparison))}, overwrite)


def _places(comparison: Comparison) -> Iterator[tuple[Channel, str, tuple[int, int]]]:
    for column, channel in enumerate((*comparison.baseline.channels, Channel("mean"))):
        for row, name in enumerate(comparison.evaluations):
            yield channel, name, (row, column)


def _figures(comparison: Comparison, score: str, place: tuple[int, int]) -> list[float]:
    """The score, its difference from the first run's, and that difference's interval."""
    values = comparison.scores[score]
    run, channel = place
    difference = values[run, channel] - values[0, channel]
    return [values[run, channel], difference, *comparison.intervals[score][:, run, channel]]


def _is_meaningful(comparison: Comparison, score: str, place: tuple[int, int]) -> bool:
    """A mean of errors in millimetres and degrees is not."""
    units = [channel.unit for channel in comparison.baseline.channels]
    is_a_mean = place[1] == len(units)
    return not is_a_mean or score.startswith("ppmc") or len(set(units)) == 1

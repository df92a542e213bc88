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
    error = "rmse_calibrated" if any(e.has_new_mouths for e in comparison.evaluations.values()) else "rmse"
    rows = []
    for channel, name, place in _places(comparison):
        rows.append([channel.label if name == first else "", name])
        for score in (error, "ppmc"):
            value, difference, *interval = _figures(comparison, score, place)
            shown = _is_meaningful(comparison, score, place)
            rows[-1] += [number(value) * shown, number(difference, interval, signed=True) * (shown and name != first)]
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
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise InversionError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
    return _SUFFIXES[suffix]


def write_comparison(
    comparison: Comparison, path: PathLike, overwrite: bool = False, format: str | None = None
) -> None:
    write_together({Path(path): text_writer(RENDERERS[format or format_of(path)](comparison))}, overwrite)


def _places(comparison: Comparison) -> Iterator[tuple[Channel, str, tuple[int, int]]]:
    for column, channel in enumerate((*comparison.baseline.channels, Channel("mean"))):
        for row, name in enumerate(comparison.evaluations):
            yield channel, name, (row, column)


def _figures(comparison: Comparison, score: str, place: tuple[int, int]) -> list[float]:
    """The score, its difference from the first run's, and that difference's interval."""
    values = comparison.scores[score]
    return [values[place], values[place] - values[0, place[1]], *comparison.intervals[score][:, *place]]


def _is_meaningful(comparison: Comparison, score: str, place: tuple[int, int]) -> bool:
    """A mean of errors in millimetres and degrees is not."""
    units = [channel.unit for channel in comparison.baseline.channels]
    return place[1] < len(units) or score.startswith("ppmc") or len(set(units)) == 1

"""The tokens of a study, sorted into conditions and read from their results: what `inversion plot --by` draws."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
from jaxtyping import Float

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.measures.summaries import named_tracks
from inversion.measures.tokens import values_at
from inversion.reporting.condition_figures import Condition, Contrast
from inversion.reporting.tables import cell_text, tab_separated_rows
from inversion.workflows.stored import find_results
from inversion.workflows.study_files import SPEAKERS, TABLE_VERSION, TOKENS, VERSION_COLUMN, table_path

BOUNDARIES = {"start": 0.0, "middle": 0.5, "end": 1.0}
_POINTS = 21
_MOST_CONDITIONS = 8  # as many as there are colours, and manners
_NUMERIC_CLASSES = 3
_BLANKS = ("", "NA")
_CRITERION = re.compile(r"(.+?)(!=|==?)(.*)", re.S)


class _Rows:
    """A table of a study, as text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header, *self.rows = tab_separated_rows(path) or [[]]
        if any(len(row) != len(self.header) for row in self.rows):
            raise InversionError(f"{path}: its rows do not fit its header; in R, write it with row.names = FALSE")
        if VERSION_COLUMN in self.header and set(self.cells(VERSION_COLUMN)) - {TABLE_VERSION}:
            raise InversionError(f"{path}: was written by a later version; upgrade this one")

    def cells(self, name: str) -> list[str]:
        if name not in self.header:
            like = ", ".join(get_close_matches(name, self.header, cutoff=0))
            raise InversionError(f"{self.path}: has no column {name!r}; the nearest are {like}")
        column = self.header.index(name)
        return [row[column] for row in self.rows]

    def numbers(self, name: str) -> Float[np.ndarray, " rows"]:
        try:
            return np.array(["nan" if cell in _BLANKS else cell for cell in self.cells(name)], float)
        except ValueError:
            raise InversionError(f"{self.path}: column {name} is not all numbers with a decimal point") from None


def load_contrast(
    source: PathLike,
    by: Sequence[str],
    where: Sequence[str] = (),
    channels: Sequence[str] = (),
    align: str = "",
    window: float = 0.15,
    normalise: bool = False,
) -> Contrast:
    """From a folder of results with its tokens.tsv, or from a table like it in that folder.

    Tokens that meet each of `where`, such as "manner=vowel" or "stress!=0", are sorted by the columns `by`. Time is
    normalised, or runs for `window` seconds on each side of the boundary `align`. `normalise` gives z-scores.
    """
    if align not in ("", *BOUNDARIES):
        raise InversionError(f"--align must be one of {', '.join(BOUNDARIES)}, not {align!r}")
    path = table_path(Path(source), TOKENS) if Path(source).is_dir() else Path(source)
    if Path(source).is_dir() and not path.exists():
        raise InversionError(
            f"{source}: has no {path.name}; `inversion tables {source}` makes it from labelled results"
        )
    tokens = _Rows(path)
    orders = dict(_select(tokens, criterion) for criterion in where)
    members = _conditions(tokens, by, orders)
    starts, ends = tokens.numbers("start_s")[:, None], tokens.numbers("end_s")[:, None]
    if align:
        reach = max(1, round(window * FRAME_RATE))
        axis = np.arange(-reach, reach + 1) / FRAME_RATE
        times = starts + BOUNDARIES[align] * (ends - starts) + axis
    else:
        axis = np.linspace(0, 1, _POINTS)
        times = starts + axis * (ends - starts)
    shown, curves = _read_curves(tokens, times, channels)
    speakers = tokens.cells("speaker")
    if normalise:
        curves = _z_scores(curves, speakers, shown, table_path(path.parent, SPEAKERS))
        shown = tuple(replace(channel, unit="z") for channel in shown)
    conditions = [Condition(name, curves[rows], [speakers[row] for row in rows]) for name, rows in members.items()]
    return Contrast(", ".join(by), conditions, shown, axis, align, " and ".join(where))


def _select(tokens: _Rows, criterion: str) -> tuple[str, list[str]]:
    """Keep the rows that meet it. Returns its column and values, whose order the lines will have."""
    match = _CRITERION.fullmatch(criterion)
    if not match:
        raise InversionError(f"--where {criterion!r}: give COLUMN=VALUE, COLUMN=A,B or COLUMN!=VALUE")
    name, is_wanted = match[1].strip(), match[2] != "!="
    cells = [cell.removeprefix("'") if cell_text(cell[1:]) == cell else cell for cell in tokens.cells(name)]
    present = set(cells)
    values = [match[3]] if match[3] in present else [value.strip() for value in match[3].split(",")]
    # Case tells some phones apart, so it is ignored only for a value that is not there as typed.
    values = [
        spelling
        for value in values
        for spelling in ([value] if value in present else _in_any_case(value, present, is_wanted, tokens.path, name))
    ]
    tokens.rows = [row for row, cell in zip(tokens.rows, cells) if (cell in values) == is_wanted]
    if not tokens.rows:
        raise InversionError(f"{tokens.path}: no token is left by --where {criterion}")
    return name, values


def _in_any_case(value: str, present: set[str], is_wanted: bool, path: Path, column: str) -> list[str]:
    spellings = sorted(cell for cell in present if cell.casefold() == value.casefold())
    if is_wanted and not spellings:
        like = ", ".join(get_close_matches(value, present, 5, cutoff=0))
        raise InversionError(f"{path}: no chosen token has {column} {value!r}; the nearest are {like}")
    return spellings


def _conditions(tokens: _Rows, by: Sequence[str], orders: dict[str, list[str]]) -> dict[str, list[int]]:
    """The rows of each. Tokens with an empty cell in one of these columns are dropped."""
    for name in by:
        tokens.rows = [row for row, cell in zip(tokens.rows, tokens.cells(name)) if cell not in _BLANKS]
        if not tokens.rows:
            raise InversionError(f"{tokens.path}: column {name} is empty for all of these tokens")
    members: dict[tuple[tuple[float, str], ...], list[int]] = defaultdict(list)
    for row, levels in enumerate(zip(*(_levels(tokens, name, orders.get(name, [])) for name in by))):
        members[levels].append(row)
    conditions = {", ".join(name for _, name in levels): members[levels] for levels in sorted(members)}
    if len(conditions) > _MOST_CONDITIONS:
        examples = ",".join(list(dict.fromkeys(tokens.cells(by[0])))[:2])
        raise InversionError(
            f"{tokens.path}: --by {','.join(by)} gives {len(conditions)} lines, and {_MOST_CONDITIONS} can be told "
            f"apart; choose some, as with --where {by[0]}={examples}"
        )
    return conditions


def _levels(tokens: _Rows, name: str, order: list[str]) -> list[tuple[float, str]]:
    """Each token's level, after its rank. A number with many values is cut into thirds."""
    cells = tokens.cells(name)
    if set(cells) <= set(order):
        return [(order.index(cell), cell) for cell in cells]
    try:
        numbers = tokens.numbers(name)
    except InversionError:
        return [(0, cell) for cell in cells]
    if len(set(cells)) <= _MOST_CONDITIONS or name in ("speaker", "file"):
        return list(zip(numbers.tolist(), cells))
    cuts = np.quantile(numbers, np.arange(1, _NUMERIC_CLASSES) / _NUMERIC_CLASSES)
    classes = np.searchsorted(cuts, numbers)
    spans = {one: f"{numbers[classes == one].min():.4g} to {numbers[classes == one].max():.4g}" for one in set(classes)}
    return [(one, spans[one]) for one in classes]


def _read_curves(
    tokens: _Rows, times: Float[np.ndarray, "tokens points"], names: Sequence[str]
) -> tuple[tuple[Channel, ...], Float[np.ndarray, "tokens points channels"]]:
    results = {cell_text(result.name): result for result in find_results(tokens.path.parent)}
    some = next(iter(results.values()))
    if "model" in tokens.header and set(tokens.cells("model")) != {some.model}:
        raise InversionError(f"{tokens.path}: is of another model than the results beside it; make the tables again")
    names = list(dict.fromkeys(names)) or [channel.name for channel in some.channels]
    rows_by_file = defaultdict(list)
    for row, file in enumerate(tokens.cells("file")):
        rows_by_file[file].append(row)
    curves = np.empty((*times.shape, len(names)), np.float32)
    for file, rows in rows_by_file.items():
        if file not in results:
            raise InversionError(f"{tokens.path}: names {file}, whose result is not in that folder")
        tracks = named_tracks(results[file].estimate(), names)
        curves[rows] = values_at(tracks, times[rows])
    return tracks.channels, curves


def _z_scores(
    curves: Float[np.ndarray, "tokens points channels"], speakers: Sequence[str], shown: Sequence[Channel], path: Path
) -> Float[np.ndarray, "tokens points channels"]:
    table = _Rows(path)
    rows = {speaker: row for row, speaker in enumerate(table.cells("speaker"))}
    lacking = [channel.name for channel in shown if f"{channel.name}_sd" not in table.header]
    lacking += [speaker for speaker in speakers if speaker not in rows]
    if lacking:
        raise InversionError(f"{path}: has no mean for {lacking[0]}; make the tables again, with all the --channels")
    centre, spread = (
        np.column_stack([table.numbers(f"{channel.name}_{kind}") for channel in shown])[[rows[one] for one in speakers]]
        for kind in ("mean", "sd")
    )
    return (curves - centre[:, None]) / np.where(spread > 0, spread, np.nan)[:, None]

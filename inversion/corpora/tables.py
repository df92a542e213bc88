"""Tables of numbers as programs, people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float

from inversion.core.channels import TRACT_VARIABLES, TV_NAMES, Channel, coordinate_channel
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.core.tracks import Tracks
from inversion.corpora.clocks import clocked_tracks

_DELIMITERS = "\t;,| "
_HEADER_SEARCH_LINES = 50
_BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none", "--undefined--"}
_ROW_COUNTERS = {"", "index", "frame", "sample", "unnamed: 0"}
_TIME_NAMES = {"time", "times", "t", "timestamp"}
_SECONDS = (
    dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0)
    | dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e-3)
    | dict.fromkeys(["us", "µs", "μs", "microseconds"], 1e-6)
)
_STANDARD_UNITS = {
    "mm": ("mm", 1.0),
    "cm": ("mm", 10.0),
    "m": ("mm", 1000.0),
    "rad": ("deg", 180 / np.pi),
    **dict.fromkeys(["um", "µm", "μm"], ("mm", 0.001)),
    **dict.fromkeys(["deg", "degrees", "°"], ("deg", 1.0)),
}
_BRACKETED_UNIT = re.compile(r"(.*?)\s*[(\[]\s*(.*?)\s*[)\]]")
_SUFFIXED_UNIT = re.compile(rf"(.+?)[_ /.-]+({'|'.join([*_SECONDS, *_STANDARD_UNITS])})", re.I)
_COORDINATE = re.compile(r"(.+?)[_ .-]([xyz])|(UL|LL|JAW|T[TBDMR1-4])([xyz])", re.I)


@dataclass(frozen=True)
class TextTable:
    """The cells under a header, column by column."""

    path: Path
    header: list[str]
    columns: list[Sequence[str]]
    line_numbers: list[int]

    def numbers(self, column: int) -> Float[np.ndarray, " rows"]:
        """A column as floats; blank cells are NaN."""
        cells = self.columns[column]
        try:
            return np.array(cells, float)
        except ValueError:
            values = [_number(cell) for cell in cells]
        if None in values:
            raise InversionError(f"{self._place(column, values.index(None))} is not a number")
        with_comma = next((row for row, cell in enumerate(cells) if "," in cell), None)
        if with_comma is not None and self._has_decimal_points:
            raise InversionError(
                f"{self._place(column, with_comma)} has a comma, but other numbers have a point; "
                "use one decimal mark and no thousands separator"
            )
        return np.array(values, float)

    def column_named(self, *names: str) -> Sequence[str] | None:
        """The cells under the first of these headings that the table has, in either case."""
        headings = [heading.lower() for heading in self.header]
        return next((self.columns[headings.index(name)] for name in names if name in headings), None)

    def is_text(self, column: int) -> bool:
        """Whether a column has words and no numbers."""
        filled = (cell for cell in self.columns[column] if cell.strip().lower() not in _BLANKS)
        first = next(filled, None)
        # A leading digit means a number in a form we do not read, which must be reported.
        return first is not None and all(
            _number(cell) is None and not re.match(r"\W*\d", cell) for cell in (first, *filled)
        )

    @cached_property
    def _has_decimal_points(self) -> bool:
        return any("." in cell and _number(cell) is not None for cells in self.columns for cell in cells)

    def _place(self, column: int, row: int) -> str:
        return (
            f"{self.path}: line {self.line_numbers[row]}, column {self.header[column]}: {self.columns[column][row]!r}"
        )


def read_tracks(path: PathLike) -> Tracks:
    """A table with a time column and named channels, as written: nothing is masked but empty cells."""
    return parse_tracks(Path(path), read_text(Path(path)).splitlines())


def parse_tracks(path: Path, lines: list[str]) -> Tracks:
    """`read_tracks` for the lines of a file. Columns of text and row counters are not channels."""
    table = _find_table(path, lines, _is_time, "time column (time_s or time_ms)")
    clock, *other_clocks = (column for column, heading in enumerate(table.header) if _is_time(heading))
    found: dict[str, tuple[Channel, np.ndarray]] = {}
    for column, heading in enumerate(table.header):
        if column in (clock, *other_clocks) or heading.lower() in _ROW_COUNTERS or table.is_text(column):
            continue
        channel, scale = _channel(heading)
        if channel.name in found:
            raise InversionError(f"{path}: two columns are named {channel.name}")
        found[channel.name] = channel, scale * table.numbers(column)
    if not found:
        raise InversionError(f"{path}: there is no column of numbers beside the time")
    names = [name for name in TV_NAMES if name in found] + [name for name in found if name not in TV_NAMES]
    channels, values = zip(*(found[name] for name in names))
    return clocked_tracks(channels, _seconds(table, clock), np.stack(values, axis=1), path)


def read_table(path: Path, is_key: Callable[[str], bool], key_description: str) -> TextTable:
    """The rows under the first line that has a heading for which `is_key` holds."""
    return _find_table(path, read_text(path).splitlines(), is_key, key_description)


def read_wide_rows(path: Path, least_columns: int) -> Float[np.ndarray, "rows columns"]:
    """A table of numbers alone, from its first line that has so many of them. Any header is passed over."""
    lines = read_text(path).splitlines()
    for start, delimiter, cells in _header_candidates(lines):
        if sum(bool(cell) and _number(cell) is not None for cell in cells) >= least_columns:
            width = max(column for column, cell in enumerate(cells, 1) if cell)
            table = table_under(path, lines, start, delimiter, [str(column + 1) for column in range(width)])
            return np.column_stack([table.numbers(column) for column in range(width)])
    raise InversionError(f"{path}: found no line of {least_columns} or more numbers")


def _find_table(path: Path, lines: list[str], is_key: Callable[[str], bool], key_description: str) -> TextTable:
    for start, delimiter, header in _header_candidates(lines):
        if sum(map(bool, header)) > 1 and any(map(is_key, header)):
            return table_under(path, lines, start + 1, delimiter, header)
    raise InversionError(f"{path}: found no header line that names a {key_description} and at least one more")


def read_numbers(path: Path, columns: int) -> Float[np.ndarray, "rows columns"]:
    """Rows of `columns` numbers with white space between them and no header."""
    lines = read_text(path).strip("\x1a").splitlines()  # DOS ends its files with Ctrl-Z
    return parse_numbers(lines, columns, path)


def parse_numbers(lines: Sequence[str], columns: int, source: object) -> Float[np.ndarray, "rows columns"]:
    """`read_numbers` for lines of text; `source` is what messages call them."""
    if not any(line.strip() for line in lines):
        raise InversionError(f"{source}: there are no rows of data")
    try:
        rows = np.loadtxt(lines, ndmin=2, comments=None)
        if rows.shape[1] == columns:
            return rows
    except ValueError:
        pass
    for number, line in enumerate(lines, 1):
        cells = line.split()
        if cells and (len(cells) != columns or not all(re.fullmatch(r"[-+.\deE]+|(?i:nan)", cell) for cell in cells)):
            raise InversionError(f"{source}: line {number} is not {columns} numbers: {line.strip()[:40]!r}")
    raise InversionError(f"{source}: not rows of {columns} numbers")


def _header_candidates(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each early line, split by the first delimiter that it holds. Spaces come last: title lines have them too."""
    for delimiters in (_DELIMITERS[:-1], _DELIMITERS[-1]):
        for index, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
            delimiter = next((mark for mark in _DELIMITERS if mark in line.strip()), None)
            if delimiter and delimiter in delimiters:
                yield index, delimiter, [cell.strip() for cell in split_row(line.lstrip("# "), delimiter)]


def split_row(line: str, delimiter: str) -> list[str]:
    """A line's cells, without their quotes."""
    try:
        return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell of over 128 kB, which is in no table
        return [line]


def table_under(path: Path, lines: list[str], start: int, delimiter: str, header: list[str]) -> TextTable:
    """The rows from line index `start` on, without empty ones, comments or a row of units."""
    width = max(column for column, heading in enumerate(header, 1) if heading)
    rows, line_numbers = [], []
    for number, line in enumerate(lines[start:], start + 1):
        if not line.strip(f'{delimiter} \t"\x1a') or line.startswith("# "):
            continue
        cells = split_row(line, delimiter)
        if len(cells) < width or "".join(cells[width:]).strip():
            raise InversionError(f"{path}: line {number} has {len(cells)} cells, but the header names {width}")
        rows.append(cells[:width])
        line_numbers.append(number)
    if rows and _is_units_row(rows[0]):
        units = (cell.strip(" ()[]-") for cell in rows.pop(0))
        header = [f"{_name_and_unit(heading)[0]} ({unit})" if unit else heading for heading, unit in zip(header, units)]
        del line_numbers[0]
    if not rows:
        raise InversionError(f"{path}: there are no rows under the header")
    return TextTable(path, header[:width], list(zip(*rows)), line_numbers)


def _is_units_row(cells: list[str]) -> bool:
    has_time_unit = any(cell.strip(" ()[]").lower() in _SECONDS for cell in cells)
    return has_time_unit and not any(re.match(r"\W*\d", cell) for cell in cells)


def _number(cell: str) -> float | None:
    cell = cell.strip().lower()
    if cell in _BLANKS:
        return np.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _name_and_unit(heading: str) -> tuple[str, str]:
    match = _BRACKETED_UNIT.fullmatch(heading) or _SUFFIXED_UNIT.fullmatch(heading)
    return (match[1], match[2]) if match and match[1] else (heading, "")


def _time_unit(heading: str) -> str | None:
    """The unit that a time column's heading gives, "" if it gives none; None for any other column."""
    name, unit = _name_and_unit(heading.lower())
    if name in _SECONDS and len(name) > 1:
        return name
    if name.startswith("time") and name[4:] in _SECONDS and name not in _TIME_NAMES:
        return name[4:]
    return unit if name in _TIME_NAMES else None


def _is_time(heading: str) -> bool:
    return _time_unit(heading) is not None


def _seconds(table: TextTable, column: int) -> Float[np.ndarray, " rows"]:
    heading, stamps = table.header[column], table.numbers(column)
    unit = _time_unit(heading)
    if unit and unit not in _SECONDS:
        raise InversionError(f"{table.path}: column {heading} is in {unit!r}; give the time in s or ms")
    if len(stamps) < 2 or not np.isfinite(stamps).all():
        return stamps
    step = float(np.median(np.diff(stamps)))
    # Articulators are sampled at 10 Hz or more, which settles the unit, except that steps of 1 may count frames.
    scale = _SECONDS[unit] if unit else 1e-3 if step > 1.5 else 1.0
    if step * scale > 0.11:
        raise InversionError(
            f"{table.path}: column {heading} rises in steps of {step:g}, which as {unit or 'a time'} is unclear or "
            "slower than 10 rows a second; name it time_s or time_ms to match its values"
        )
    return stamps * scale


def _channel(heading: str) -> tuple[Channel, float]:
    """The channel that a heading names, and the factor that brings its values to that channel's unit."""
    name, given = _name_and_unit(heading)
    unit, scale = _STANDARD_UNITS.get(given.lower(), (given, 1.0))
    if name.upper() in TV_NAMES:
        known = TRACT_VARIABLES[TV_NAMES.index(name.upper())]
        return (known if unit in ("", known.unit) else Channel(known.name, unit)), scale
    if (match := _COORDINATE.fullmatch(name)) and unit in ("", "mm"):
        return coordinate_channel((match[1] or match[3]).upper(), (match[2] or match[4]).lower()), scale
    return (Channel(name, given) if _BRACKETED_UNIT.fullmatch(heading) else Channel(heading)), 1.0

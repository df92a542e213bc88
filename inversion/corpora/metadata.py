"""A user's tables of conditions, with a row for each recording, speaker or word."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from inversion.audio.containers import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.corpora.companions import name_key

FILE, SPEAKER, WORD = "file", "speaker", "word"
_KEY_HEADINGS = {  # in order of preference
    FILE: ("file", "filename", "filepath", "path", "recording", "audio", "audiofile", "soundfile", "wav"),
    SPEAKER: ("speaker", "speakerid", "participant", "participantid", "subject", "subjectid", "talker", "patientid"),
    WORD: ("word",),
}
_DELIMITERS = "\t;,|"
_HEADER_SEARCH_ROWS = 50
_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".ods", ".numbers")
_FILE_SUFFIXES = (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES, ".textgrid")
_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NULL")
_PLAIN = re.compile(r"[-+]?\d+([.,]\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., ']\d{3})+([.,]\d+)?")  # or, as in 1,234, three decimals


class MetadataRow(NamedTuple):
    """What one line says, and of what."""

    line: int
    folders: tuple[str, ...]  # of its file, as keys
    speaker: str
    conditions: tuple[str, ...]


class Metadata:
    """One table. Its `key` is `FILE` if it has such a column; else `WORD`, or `SPEAKER`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        header, rows = _read_cells(self.path)
        keys = _key_columns(header)
        self.key = next(key for key in (FILE, WORD, SPEAKER) if key in keys)
        if self.key == FILE:
            keys.pop(WORD, None)  # such as the word that the recording is about
        others = [column for column, heading in enumerate(header) if heading and column not in keys.values()]
        self.columns = [header[column] for column in others]
        conditions = [self._plain_numbers(header[column], column, rows) for column in others]
        self._rows: dict[str, list[MetadataRow]] = defaultdict(list)
        self._used_lines: set[int] = set()
        for index, (line, cells) in enumerate(rows):
            key = cells[keys[self.key]]
            if not key:
                raise InversionError(f"{path}: line {line} names no {self.key}; fill in each row's {self.key}")
            *folders, name = _file_keys(key) if self.key == FILE else [match_key(key)]
            speaker = cells[keys[SPEAKER]] if SPEAKER in keys else ""
            own_conditions = tuple(column[index] for column in conditions)
            self._rows[name].append(MetadataRow(line, tuple(folders), speaker, own_conditions))

    def for_file(self, name: str, speaker: str, is_shared: bool) -> MetadataRow | None:
        """`name` is the recording's, with its folders. Where its last part `is_shared`, the speaker must agree too."""
        *folders, last = _file_keys(name)
        rows = [row for row in self._rows.get(last, ()) if _end_alike(row.folders, folders)]
        rows = [row for row in rows if row.folders] or rows
        if len(rows) > 1 or (is_shared and not any(row.folders for row in rows)):
            rows = _of_speaker(rows, speaker) or (rows if not is_shared else [])
        return self._only(rows, name)

    def for_speaker(self, speaker: str) -> MetadataRow | None:
        """In a table with a row for each speaker."""
        return self._only(self._rows.get(match_key(speaker), []), speaker)

    def for_word(self, word: str, speaker: str) -> MetadataRow | None:
        """In a table with a row for each word, or for each speaker's word."""
        return self._only(_of_speaker(self._rows.get(match_key(word), []), speaker), word)

    def unused_lines(self) -> list[int]:
        """The lines that no one has asked for."""
        return sorted({row.line for rows in self._rows.values() for row in rows} - self._used_lines)

    def _only(self, rows: Sequence[MetadataRow], subject: str) -> MetadataRow | None:
        for row in rows[1:]:
            if (match_key(row.speaker), row.conditions) != (match_key(rows[0].speaker), rows[0].conditions):
                remedy = "give the file's folder too" if self.key == FILE else "add a column file"
                raise InversionError(
                    f"{self.path}: lines {rows[0].line} and {row.line} differ, and both are for {subject}; "
                    f"remove one, or {remedy}"
                )
        self._used_lines.update(row.line for row in rows)
        return rows[0] if rows else None

    def _plain_numbers(self, heading: str, column: int, rows: Sequence[tuple[int, list[str]]]) -> list[str]:
        """A column's cells. In a column of numbers, the decimal mark becomes a point, which R expects."""
        cells = [row[column] for _, row in rows]
        signed = [cell.replace("\N{MINUS SIGN}", "-") for cell in cells]
        filled = [cell for cell in signed if cell not in _BLANKS]
        if not all(_PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell) for cell in filled):
            return cells
        with_comma = [cell for cell in filled if "," in cell]
        unclear = [cell for cell in filled if not _PLAIN.fullmatch(cell)]
        if all(map(_GROUPED.fullmatch, with_comma)) or "." in "".join(filled):
            unclear += with_comma
        if unclear:
            raise InversionError(
                f"{self.path}: line {rows[signed.index(unclear[0])][0]}, column {heading}: a mark in "
                f"{unclear[0]!r} may be for decimals or thousands; use a decimal point and no separator"
            )
        return ["" if cell in _BLANKS else cell.replace(",", ".") for cell in signed]


def match_key(name: str) -> str:
    """Equal for two spellings of one name. Spreadsheets turn 007 into 7."""
    key = name_key(name.strip())
    return key.lstrip("0") or "0" if key.isdecimal() else key


def _file_keys(name: str) -> list[str]:
    path = PurePosixPath(name.replace("\\", "/"))
    last = path.stem if path.suffix.lower() in _FILE_SUFFIXES else path.name
    return [match_key(part) for part in (*path.parent.parts, last)]


def _end_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    return all(one == other for one, other in zip(reversed(first), reversed(second)))


def _of_speaker(rows: Sequence[MetadataRow], speaker: str) -> list[MetadataRow]:
    """That speaker's rows, or else those that name no one."""
    own = [row for row in rows if row.speaker and match_key(row.speaker) == match_key(speaker)]
    return own or [row for row in rows if not row.speaker]


def _key_columns(header: Sequence[str]) -> dict[str, int]:
    headings = [re.sub(r"[\W_]", "", heading.lower()) for heading in header]
    found = {key: [headings.index(name) for name in names if name in headings] for key, names in _KEY_HEADINGS.items()}
    return {key: columns[0] for key, columns in found.items() if columns}


def _read_cells(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and each row under it with its line. Unlike a table of numbers, a cell may hold several lines."""
    if path.suffix.lower() in _WORKBOOKS:
        raise InversionError(f"{path}: a workbook is not read; save the sheet as CSV (UTF-8)")
    text = read_text(path).rstrip("\x1a")
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        lines = ((reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader)
        try:
            for _, header in islice(lines, _HEADER_SEARCH_ROWS):
                if sum(map(bool, header)) > 1 and _key_columns(header):
                    return header, _checked_rows(path, header, [(line, cells) for line, cells in lines if any(cells)])
        except csv.Error as error:
            raise InversionError(f"{path}: line {reader.line_num}: {error}") from None
    raise InversionError(f"{path}: found no header line with a column file, speaker or word, and at least one more")


def _checked_rows(path: Path, header: list[str], rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    named = [heading.lower() for heading in header if heading]
    if repeated := next((heading for heading in named if named.count(heading) > 1), None):
        raise InversionError(f"{path}: two columns are named {repeated}")
    rows = [(line, cells) for line, cells in rows if cells != header and not cells[0].startswith("# ")]
    if not rows:
        raise InversionError(f"{path}: there are no rows under the header")
    width = max(column for column, heading in enumerate(header, 1) if heading)
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InversionError(f"{path}: line {line} has {len(cells)} cells, but the header names {width}")
    return rows

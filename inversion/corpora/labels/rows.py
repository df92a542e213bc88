"""Label files with a row for each phone: TIMIT's .phn and .wrd, and the .lab of HTK, MOCHA-TIMIT and Festival."""

import re
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.files import read_text
from inversion.core.utterance import Interval, Labels
from inversion.corpora.labels.tiers import PHONE, WORD

_TIMIT_RATE = 16000  # samples a second
_USUAL_RATES = (1000, 8000, 10000, 11025, 16000, 20000, 22050, 24000, 32000, 44100, 48000, 96000)
_RATE_TOLERANCE = 0.02
_HTK_RATE = 10_000_000  # HTK counts in units of 100 ns
_LONGEST_PHONE, _SHORTEST_PHONE = 10, 0.005  # seconds; limits on the median, by which a .lab's unit is known
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_SCORE = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?|\d+\.\d+(e[-+]?\d+)?", re.IGNORECASE)
_HTK_STATE = re.compile(r"s\d+|.+\[\d+\]")
_IN_CONTEXT = re.compile(r"(?:[^-+]+-)?(?P<phone>[^-+]+)\+.+|[^-+]+-(?P<last>[^-+]+)")  # as in k-ae+t


class _Row(NamedTuple):
    start: float
    end: float
    names: list[str]


def timit_tiers(paths: Mapping[str, Path], seconds: float | None = None) -> Labels:
    """A tier from each .phn or .wrd: rows of first sample, last sample and label.

    The samples are at TIMIT's rate, unless they fill the recording's `seconds` at another.
    """
    tiers = {name: _timed_rows(_lines(path), path) for name, path in paths.items()}
    for name, rows in tiers.items():
        if not rows:
            raise InversionError(f"{paths[name]}: not rows of two sample numbers and a label")
    all_rows = [row for rows in tiers.values() for row in rows]
    in_samples = all(row.start.is_integer() and row.end.is_integer() for row in all_rows)
    rate = (_rate_that_fills(all_rows, seconds) or _TIMIT_RATE) if in_samples else 1
    return {name: _one_after_another(rows, rate) for name, rows in tiers.items()}


def _rate_that_fills(rows: list[_Row], seconds: float | None) -> int | None:
    if not seconds:
        return None
    implied = max(row.end for row in rows) / seconds
    return next((rate for rate in _USUAL_RATES if abs(implied / rate - 1) < _RATE_TOLERANCE), None)


def _one_after_another(rows: list[_Row], rate: int) -> list[Interval]:
    intervals: list[Interval] = []
    for row in rows:
        # Two words share a sound in "gas station". It goes to the first.
        start = max(row.start / rate, intervals[-1].end) if intervals else row.start / rate
        intervals.append(Interval(start, max(start, row.end / rate), " ".join(row.names)))
    return intervals


def lab_tiers(path: Path, seconds: float | None = None) -> Labels:
    """The phones of a .lab, and any words beside them. A mere transcript, as aligners take, has no tiers."""
    lines = _lines(path)
    header_end = next((number for number, fields in lines.items() if fields == ["#"]), None)
    if header_end is not None:
        return {PHONE: _end_times({number: fields for number, fields in lines.items() if number > header_end}, path)}
    # HTK lists further alternatives after ///, and a full stop ends an entry of a master label file.
    last = next((number for number, fields in lines.items() if fields in (["///"], ["."])), None)
    lines = {number: fields for number, fields in lines.items() if last is None or number < last}
    if _is_transcript(list(lines.values())):
        return {}
    rows = _timed_rows(lines, path)
    return _levels(rows, _units_per_second(rows, seconds, path))


def _lines(path: Path) -> dict[int, list[str]]:
    """The fields of each line that has any, by the line's number."""
    lines = read_text(path).removesuffix("\x1a").split("\n")  # DOS ends its files with Ctrl-Z
    return {number: fields for number, line in enumerate(lines, 1) if (fields := line.split())}


def _is_timed(fields: list[str]) -> bool:
    return len(fields) >= 2 and all(_NUMBER.fullmatch(field) for field in fields[:2])


def _is_transcript(lines: list[list[str]]) -> bool:
    timed = [fields for fields in lines if _is_timed(fields)]
    if len(timed) == 1:  # perhaps spoken numbers, as in "10 20 people came"
        first, second, *names = timed[0]
        return first.isdigit() and second.isdigit() and (len(names) != 1 or int(first) > 0 or int(second) < 1000)
    return not timed


def _time(field: str) -> float:
    return float(field.replace(",", "."))


def _timed_rows(lines: dict[int, list[str]], path: Path) -> list[_Row]:
    rows: list[_Row] = []
    for number, fields in lines.items():
        if _is_timed(fields):
            rows.append(_Row(_time(fields[0]), _time(fields[1]), fields[2:]))
            if rows[-1].end < rows[-1].start:
                raise InversionError(f"{path}: line {number} ends before it starts")
        elif not fields[0].startswith("#") and (rows or _NUMBER.match(fields[0])):  # else a comment or a heading
            raise InversionError(f"{path}: line {number} is not a start, an end and a label")
    return sorted(rows, key=lambda row: row.start)


def _units_per_second(rows: list[_Row], seconds: float | None, path: Path) -> int:
    typical = statistics.median(row.end - row.start for row in rows)
    if typical <= _LONGEST_PHONE:
        return 1
    if typical >= _SHORTEST_PHONE * _HTK_RATE:
        return _HTK_RATE
    if rate := _rate_that_fills(rows, seconds):
        return rate
    raise InversionError(
        f"{path}: its times are neither seconds nor HTK's units of 100 ns; if they are samples at 16 kHz, name it .phn"
    )


def _levels(rows: list[_Row], rate: int) -> Labels:
    """HTK's levels: a name after the first, such as a word, lasts until the next in its column."""
    names = [[name for name in row.names if not _SCORE.fullmatch(name)] or [""] for row in rows]
    has_states = len(names[0]) > 1 and all(_HTK_STATE.fullmatch(own[0]) for own in names)
    tiers: Labels = {}
    for level, kind in enumerate((PHONE, WORD), start=1 if has_states else 0):
        intervals: list[Interval] = []
        for row, own in zip(rows, names):
            if level < len(own):
                intervals.append(Interval(row.start / rate, row.end / rate, _unquoted(own[level])))
            elif intervals and own[0].lower() not in ("sp", "sil"):
                intervals[-1] = intervals[-1]._replace(end=row.end / rate)
        if intervals:
            tiers[kind] = intervals
    return tiers | {PHONE: _without_context(tiers[PHONE])}


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name


def _without_context(phones: list[Interval]) -> list[Interval]:
    """The middle of each triphone. A hyphen alone is no sign of those: TIMIT has ax-h."""
    if not any("+" in phone.text for phone in phones):
        return phones
    matches = (_IN_CONTEXT.fullmatch(phone.text) for phone in phones)
    return [phone._replace(text=m["phone"] or m["last"]) if m else phone for phone, m in zip(phones, matches)]


def _end_times(lines: dict[int, list[str]], path: Path) -> list[Interval]:
    """Rows of end time, colour and label, as ESPS, Festival and mngu0 write them."""
    intervals: list[Interval] = []
    for number, fields in lines.items():
        if not _is_timed(fields):
            raise InversionError(f"{path}: line {number} is not an end, a colour and a label")
        start, end = intervals[-1].end if intervals else 0.0, _time(fields[0])
        if end < start:
            raise InversionError(f"{path}: line {number} ends before it starts")
        intervals.append(Interval(start, end, fields[2] if len(fields) > 2 else ""))
    if not intervals:
        raise InversionError(f"{path}: holds no phones")
    return intervals

"""Small tables as CSV, Markdown and LaTeX. Whatever a cell holds stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.files import read_text

Cell = str | float | None
UNDEFINED = "undefined"
# A spreadsheet would compute these. SAMPA's schwas, such as @ and @U, are left alone.
_FORMULA = re.compile(r"\s*(?:[-+=].|@.*[(|!])", re.S)
_MARKDOWN = re.compile(r"[\\`*_<>|&$~]|\](?=[(\[])")
_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, these two would be read as part of the line break before
    "*": "{*}",
}


class Table(NamedTuple):
    """Text under a title, for the terminal, a page or a paper."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self, notes: Sequence[str] = ()) -> str:
        """The title, a pipe table, and a paragraph for each note."""

        def escape(text: str) -> str:
            return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))

        rows = [map(escape, self.header), ["---"] * len(self.header), *(map(escape, row) for row in self.rows)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join([escape(self.title), table, *map(escape, notes)]) + "\n"

    def latex(self, notes: Sequence[str] = ()) -> str:
        """A `table` environment that needs no package. The notes become comments."""

        def escape(text: str) -> str:
            return " ".join(text.split()).translate(str.maketrans(_LATEX))

        header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (self.header, *self.rows))
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{escape(self.title)}}}"]
        body = [rf"\begin{{tabular}}{{{'l' * len(self.header)}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
        remarks = [f"% {escape(note)}" for note in notes]
        return "\n".join([*remarks, *opening, *body, r"\end{tabular}", r"\end{table}", ""])


def delimited(rows: Iterable[Sequence[Cell]], delimiter: str = ",") -> str:
    """Numbers get six significant digits; None and NaN are empty cells."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(map(cell_text, row) for row in rows)
    return text.getvalue()


def tab_separated_rows(path: Path) -> list[list[str]]:
    """The rows of a table of ours, which a spreadsheet may have saved again."""
    try:
        return [row for row in csv.reader(io.StringIO(read_text(path)), delimiter="\t") if any(row)]
    except csv.Error as error:
        raise InversionError(f"{path}: not a tab-separated table ({error})") from None


def cell_text(value: Cell) -> str:
    """A cell as `delimited` writes it. Text that a spreadsheet would compute gets a leading apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if value is None or math.isnan(value) else f"{value:.6g}"


def counted(count: int, noun: str) -> str:
    """Such as "1 utterance" and "2 utterances"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def number(value: float | None, interval: Sequence[float] | None = None, signed: bool = False) -> str:
    """A score for reading, such as `0.912 [0.901, 0.923]`."""
    if value is None or math.isnan(value):
        return UNDEFINED
    text = f"{value:+.3f}" if signed else f"{value:.3f}"
    if interval is None or math.isnan(interval[0]):
        return text
    return f"{text} [{number(interval[0], signed=signed)}, {number(interval[1], signed=signed)}]"

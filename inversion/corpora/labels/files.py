"""Label files of any kind, as tiers."""

from pathlib import Path

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.files import read_text
from inversion.core.utterance import Interval, Labels
from inversion.corpora.labels.textgrids import read_textgrid

LABEL_SUFFIXES = (".textgrid", ".lab")  # in lower case, and in order of preference


def read_labels(path: Path) -> Labels:
    """A TextGrid; or rows of start, end and phone (MOCHA-TIMIT); or, after a line '#', of end, colour and phone."""
    if path.suffix.lower() == ".textgrid":
        return read_textgrid(path)
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    try:
        if ["#"] in rows:
            rows = rows[rows.index(["#"]) + 1 :]
            rows = [[before[0], row[0], row[2]] for before, row in zip([["0"], *rows], rows)]
        phones = [Interval(float(row[0]), float(row[1]), row[2]) for row in rows]
    except (ValueError, IndexError):
        raise InversionError(f"{path}: not rows of two numbers and a phone") from None
    if not phones:
        raise InversionError(f"{path}: holds no phones")
    if not all(0 <= phone.start <= phone.end < np.inf for phone in phones):
        raise InversionError(f"{path}: a phone ends before it starts")
    return {"phone": phones}

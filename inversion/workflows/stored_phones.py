"""Labels recovered from a folder's phone table, for results whose label files are not at hand."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import read_text
from inversion.core.utterance import Interval, Labels
from inversion.corpora.labels.tiers import MAX_OVERLAP, PHONE, WORD, tier_kind, tier_speaker
from inversion.reporting.tables import cell_text


def labels_in_phone_tables(paths: Iterable[Path]) -> dict[str, Labels]:
    """By each result's name. A word that is said twice with no pause becomes one. What cannot be read is left out."""
    found: dict[str, Labels] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        with suppress(InversionError, csv.Error):
            for row in csv.DictReader(io.StringIO(read_text(path)), delimiter="\t", restval=""):
                with suppress(KeyError, ValueError):
                    _add_row(found[_unguarded(row["file"])], row)
    return {name: dict(tiers) for name, tiers in found.items()}


def _add_row(tiers: Labels, row: dict[str, str]) -> None:
    start, end, word = float(row["start_s"]), float(row["end_s"]), _unguarded(row["word"])
    if not math.isfinite(start + end):
        return
    tier = _unguarded(row.get("tier", PHONE))  # 0.2.0 did not name it
    tiers[tier].append(Interval(start, end, _unguarded(row["phone"])))
    if word and tier_kind(tier) != WORD:
        speaker = tier_speaker(tier)
        words = tiers[f"{speaker} - words" if speaker else WORD]
        if words and words[-1].text == word and abs(start - words[-1].end) <= MAX_OVERLAP:
            start = words.pop().start
        words.append(Interval(start, end, word))


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from computing it."""
    return cell[1:] if cell.startswith("'") and cell_text(cell[1:]) == cell else cell

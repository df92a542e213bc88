"""Praat TextGrids, long or short, as tiers of intervals."""

import json
import re
from pathlib import Path

from praatio.utilities import constants, errors, textgrid_io

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.utterance import Interval

MAX_OVERLAP = 0.001  # seconds; aligners leave overlaps of rounding size
_STANDARD_TIERS = {
    "word": {"word", "words", "ort", "ort-mau"},
    "phone": {"phone", "phones", "phoneme", "phonemes", "segment", "segments"},
}
_TIME = re.compile(r"^(\s*(?:xmin|xmax|number) ?= ?)(-[\d.]+(?:e[-+]?\d+)?|[\d.]+e[-+]?\d+)", re.M | re.I)
_TIER_COUNT = re.compile(r"<exists>\s+(?:size ?= ?)?(\d+)")
_ENTRY_COUNT = re.compile(r'Tier"\s+(?:name ?= ?)?".*"\s+(?:(?:xm.. ?= ?)?[-+.\deE]+\s+){2}(?:\w+: ?size ?= ?)?(\d+)\s')


def read_textgrid(path: PathLike) -> dict[str, list[Interval]]:
    """The interval tiers, blank intervals included. Word and phone tiers are named "word" and "phone"."""
    path = Path(path)
    tiers = [tier for tier in _parse(path) if tier["class"] == constants.INTERVAL_TIER]
    names = _standard_names([tier["name"] for tier in tiers])
    return {name: _intervals(tier, path) for name, tier in zip(names, tiers)}


def _parse(path: Path) -> list[dict]:
    try:
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))  # Praat saves UTF-8 or UTF-16
    except UnicodeDecodeError:
        raise InversionError(f"{path}: not UTF-8 or UTF-16 text; in Praat, save it as a text file") from None
    except OSError as error:
        raise InversionError(f"{path}: {error.strerror}") from None
    if "ooTextFile" not in text[:200]:
        raise InversionError(f"{path}: not a TextGrid in Praat's text format")
    text = "\n".join(text.strip().splitlines()) + "\n"
    # praatio refuses exponents and drops minus signs. No audio lies before 0.
    text = _TIME.sub(lambda match: f"{match[1]}{max(0.0, float(match[2])):.12f}", text)
    try:
        # Not openTextgrid, which refuses any overlap.
        tiers = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
    except (errors.PraatioException, ValueError, IndexError):
        raise InversionError(f"{path}: a damaged or truncated TextGrid; check that Praat opens it") from None
    promised = [int(count) for count in _TIER_COUNT.findall(text)[:1] + _ENTRY_COUNT.findall(text)]
    if promised != [len(tiers), *(len(tier["entries"]) for tier in tiers)]:
        raise InversionError(f"{path}: a damaged or truncated TextGrid: its tiers are not of the sizes it states")
    return tiers


def _standard_names(names: list[str]) -> list[str]:
    """Two tiers that could both be the words (or phones) keep their own names: neither is picked unasked."""
    renamed = list(names)
    for standard, spellings in _STANDARD_TIERS.items():
        # Aligners prefix the speaker: "anna - phones".
        found = [index for index, name in enumerate(names) if name.split(" - ")[-1].strip().lower() in spellings]
        if len(found) == 1:
            renamed[found[0]] = standard
    return [
        f"{name} {renamed[: index + 1].count(name)}" if renamed.count(name) > 1 else name
        for index, name in enumerate(renamed)
    ]


def _intervals(tier: dict, path: Path) -> list[Interval]:
    intervals: list[Interval] = []
    for number, entry in enumerate(tier["entries"], 1):
        place = f"{path}: interval {number} of tier {tier['name']!r}"
        try:
            start, end = max(0.0, float(entry[0])), max(0.0, float(entry[1]))
        except ValueError:
            raise InversionError(f"{place} has a time that is not a number") from None
        previous_end = intervals[-1].end if intervals else 0.0
        if end < start - MAX_OVERLAP:
            raise InversionError(f"{place} ends at {end:g} s, before it starts at {start:g} s")
        if start < previous_end - MAX_OVERLAP:
            raise InversionError(f"{place} starts at {start:g} s, before the one before it ends at {previous_end:g} s")
        start = max(start, previous_end)
        if end > start:
            intervals.append(Interval(start, end, entry[2]))
    return intervals

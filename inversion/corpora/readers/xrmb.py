"""The Wisconsin X-ray Microbeam database, in its native layout or as Haskins' `.mat` conversion."""

import re
from pathlib import Path

import numpy as np
from jaxtyping import Float

from inversion.core.errors import InversionError
from inversion.corpora import matlab
from inversion.corpora.clocks import clocked_tracks
from inversion.corpora.discovery import Item, Listing, file_near
from inversion.corpora.geometry import Traces
from inversion.corpora.readers import mview
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.sensors import midsagittal_channels
from inversion.corpora.tables import read_numbers
from inversion.corpora.wall import Points, as_points

PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
MISSING = 1_000_000
TEST_SPEAKERS = frozenset({"JW18", "JW31", "JW33", "JW39", "JW61"})
_RECORD = re.compile(r"(?:(?P<speaker>JW\d+)_)?(?P<name>(?P<task>t[pa]\d+)(?:_\d+)?)", re.I)
_TRACE_FILES = r"(.+_)?(pal|pha|phar)\.(dat|mat)"
_SPEAKER = re.compile(r"JW\d+", re.I)


def find(listing: Listing) -> list[Item]:
    """One item for each record, from its .txy file where there is one."""
    native = [_identified(item) for item in listing.items([".txy"])]
    known = {(item.speaker, item.name) for item in native}
    converted = []
    for item in map(_identified, listing.items([".mat"], needs_audio=False)):
        if (item.speaker, item.name) in known:
            listing.quality.skip(item.path, "the same record was read from its .txy file")
        else:
            converted.append(item)
    return native + converted


def read(item: Item) -> Recording:
    """The eight pellets in mm."""
    if item.path.suffix.lower() == ".mat":
        return mview.read(item)
    rows = read_numbers(item.path, 1 + 2 * len(PELLETS))
    millimetres = np.where(np.abs(rows[:, 1:]) < MISSING, rows[:, 1:] / 1000, np.nan)
    tracks = clocked_tracks(midsagittal_channels(PELLETS), rows[:, 0] / 1e6, millimetres, item.path)
    return Recording(item, tracks).add_labels()


def traces(item: Item) -> Traces:
    """The speaker's palate and pharyngeal wall."""
    found: list[Points | None] = []
    for native, converted in (("pal", "pal"), ("pha", "phar")):
        if path := file_near(item, [f"{native}.dat", f"{item.speaker}_{native}.dat"]):
            found.append(_trace(read_numbers(path, 2) / 1000, path))
        else:
            found.append(_converted_trace(item, converted))
    return Traces(*found)


def _identified(item: Item) -> Item:
    if match := _RECORD.fullmatch(item.name):
        item.speaker = match["speaker"] or item.speaker
        item.name, item.text = match["name"].lower(), match["task"].lower()
    if _SPEAKER.fullmatch(item.speaker):
        item.name_speaker(item.speaker.upper())
        item.split = "test" if item.speaker in TEST_SPEAKERS else "train"
    return item


def _converted_trace(item: Item, name: str) -> Points | None:
    """A variable, or a field of the first struct, in the record's own file or in a file named for it."""
    path = file_near(item, [f"{name}.mat", f"{item.speaker}_{name}.mat"]) or item.path
    if path.suffix.lower() != ".mat":
        return None
    variables = matlab.read_variables(path)
    for holder in [variables, *(first for value in variables.values() for first in matlab.structs(value)[:1])]:
        for key, value in holder.items():
            if key.lower() == name and np.size(value):
                return _trace(matlab.numbers(value, key, path), path)
    return None


def _trace(rows: Float[np.ndarray, "points 2"], path: Path) -> Points:
    if rows.ndim != 2 or rows.shape[1] != 2 or len(rows) < 2 or not np.isfinite(rows).all():
        raise InversionError(f"{path}: a trace must be two or more rows of x and y")
    return as_points(rows)


READER = Reader(find, read, ".txy or .mat pellet file", traces=traces, trace_files=_TRACE_FILES)

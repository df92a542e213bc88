"""What a reader provides, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.core.utterance import Labels, Origin
from inversion.corpora.discovery import Item, Listing, file_near
from inversion.corpora.geometry import Traces
from inversion.corpora.labels.files import read_labels
from inversion.corpora.tables import read_table

PALATE_TABLES = r"(.+_)?palate\.csv"


@dataclass
class Recording:
    """One item as its files hold it: sensors are coordinates in mm, and nothing is masked but what they flag."""

    item: Item
    tracks: Tracks
    audio: np.ndarray | None = None  # None: in `item.audio`, and read only when it is written
    labels: Labels = field(default_factory=dict)
    text: str = ""
    warnings: list[str] = field(default_factory=list)

    def add_labels(self) -> "Recording":
        """From the item's label file, if any. The signals are worth keeping even when that file is bad."""
        if self.item.labels:
            try:
                self.labels |= read_labels(self.item.labels)
            except InversionError as error:
                self.warnings.append(f"kept without labels: {error}")
        return self


def palate_table(item: Item) -> Traces:
    """From `palate.csv`: columns x and y (or z) in mm, and a speaker column if it serves several."""
    path = file_near(item, [f"{item.speaker}_palate.csv", "palate.csv"])
    if not path:
        return Traces()
    table = read_table(path, lambda heading: heading.lower() == "x", "column x")
    header = [heading.lower() for heading in table.header]
    if ("y" in header) == ("z" in header):
        raise InversionError(f"{path}: a palate needs column x and exactly one of y and z")
    points = table.numbers(header.index("x")) + 1j * table.numbers(header.index("y" if "y" in header else "z"))
    wanted = np.isfinite(points)
    if "speaker" in header:
        wanted &= [name.strip().lower() == item.speaker.lower() for name in table.columns[header.index("speaker")]]
    if not wanted.any():
        raise InversionError(f"{path}: has no points for speaker {item.speaker}")
    return Traces(points[wanted])


@dataclass(frozen=True)
class Reader:
    find: Callable[[Listing], list[Item]]
    read: Callable[[Item], Recording]
    looks_for: str  # for messages: the file that makes a recording
    origin: Origin = "measured"
    traces: Callable[[Item], Traces] = palate_table  # the speaker's, given one of their items
    trace_files: str = PALATE_TABLES  # the names of the files that `traces` reads
    keeps_coordinates: bool = False  # by default, in place of tract variables

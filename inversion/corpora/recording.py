"""What a reader provides, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from inversion.audio.decoding import Sound
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval, Labels, Origin
from inversion.corpora.discovery import Item, Listing, file_near
from inversion.corpora.geometry import Traces
from inversion.corpora.labels.files import read_labels
from inversion.corpora.labels.spans import check_span
from inversion.corpora.tables import read_table

PALATE_TABLES = r"(.+_)?palate\.csv"


@dataclass
class Recording:
    """One item as its files hold it: sensors are coordinates in mm, and nothing is masked but what they flag."""

    item: Item
    tracks: Tracks
    audio: Float[np.ndarray, " samples"] | None = None  # None: in `item.audio`, and read only when it is written
    labels: Labels = field(default_factory=dict)
    text: str = ""  # used if there are no words
    warnings: list[str] = field(default_factory=list)
    audio_channel: int | None = None  # the one that was taken, where there were several
    head_corrected: bool = False  # by the file's own account
    # Quaternions of the sensors with six degrees of freedom.
    orientations: dict[str, Float[np.ndarray, "samples 4"]] = field(default_factory=dict)
    # The sentences at which to cut it, each labelled with its text.
    sentences: list[Interval] = field(default_factory=list)

    def add_audio(self, sound: Sound) -> "Recording":
        """Read the samples, and note the channel that they came from and anything amiss."""
        self.audio = sound.samples()
        self.warnings += sound.warnings
        self.audio_channel = sound.channel if len(sound.contents) > 1 else None
        return self

    def check_labels(self, seconds: float) -> None:
        """Drop labels that are out of step with audio of this length."""
        tiers = {name: tier for name, tier in self.labels.items() if not name.startswith("gesture ")}
        try:
            self.warnings += check_span(tiers, seconds, self.item.labels or self.item.path)
        except InversionError as error:
            self.labels = {name: tier for name, tier in self.labels.items() if name not in tiers}
            self.warnings.append(f"kept without labels: {error}")

    def add_labels(self) -> "Recording":
        """From the item's label file, if any. The signals are worth keeping even when that file is bad."""
        if self.item.labels:
            try:
                self.labels |= read_labels(self.item.labels)
            except InversionError as error:
                self.warnings.append(f"kept without labels: {error}")
        return self


def read_sound(item: Item) -> Sound:
    """The item's audio file, at the channel that the user chose or else the first with speech."""
    if not item.audio:
        raise InversionError(f"{item.path}: it holds no audio, and no audio file has its name")
    return Sound(item.audio, channel=item.options.channel)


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
    if speakers := table.column_named("speaker"):
        wanted &= [name.strip().lower() == item.speaker.lower() for name in speakers]
    if not wanted.any():
        raise InversionError(f"{path}: has no points for speaker {item.speaker}")
    return Traces(points[wanted])


@dataclass(frozen=True)
class Reader:
    """A corpus format: how to find its recordings, and how to read one."""

    find: Callable[[Listing], list[Item]]
    read: Callable[[Item], Recording]
    looks_for: str  # for messages: the file that makes a recording
    origin: Origin = "measured"
    traces: Callable[[Item], Traces] = palate_table  # the speaker's, given one of their items
    trace_files: str = PALATE_TABLES  # the names of the files that `traces` reads
    keeps_coordinates: bool = False  # by default, in place of tract variables
    holds_words: bool = False  # whether reading a recording may tell its text
    device_suffixes: tuple[str, ...] = ()  # of an articulograph's own files, whose sensors are numbered and 3-D
    usual_axes: str = ""  # the device's forward and upward axes, if it has a custom

    @property
    def is_device(self) -> bool:
        """Whether the files come straight from an articulograph."""
        return bool(self.device_suffixes)

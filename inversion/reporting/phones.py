"""A tidy table of an estimate: one row for each labelled phone."""

import csv
import io
import math
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from inversion.core.errors import InversionError
from inversion.core.files import read_text, refuse_existing, write_text
from inversion.core.phones import is_between_phones, is_pause
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.corpora.labels.spans import share_heard
from inversion.corpora.labels.tiers import PHONE, select_tiers, speakers_tiers, tier_kind, tier_speaker, words_of
from inversion.reporting.scene import Scene
from inversion.reporting.tables import Cell, cell_text, delimited

_SUMMARIES = ("mid", "mean", "min", "max")
_MARKS = ("tier", "model")  # the last columns
_HEARD = 0.5  # the share of a speaker's phones that must be speech in a result, for it to be theirs


def phone_header(channels: Sequence[str]) -> list[str]:
    """The names of the columns of `phone_rows`."""
    measures = (f"{name}_{summary}" for name in channels for summary in _SUMMARIES)
    return ["file", "word", "phone", "previous", "following", "start_s", "end_s", "duration_s", *measures]


def phone_rows(scene: Scene, tier: str = PHONE) -> list[list[Cell]]:
    """Each channel at the phone's midpoint, and its mean, least and greatest value. Silence gets no row."""
    phones, words, tracks = scene.labels[tier], words_of(scene.labels, tier), scene.tracks
    is_silent = is_between_phones if tier_kind(tier) == PHONE else is_pause
    middles = tracks.at(np.array([phone.midpoint for phone in phones]))
    rows: list[list[Cell]] = []
    for index, phone in enumerate(phones):
        if is_silent(phone.text):
            continue
        previous = phones[index - 1].text if index > 0 else ""
        following = phones[index + 1].text if index + 1 < len(phones) else ""
        labels = [" ".join(text.split()) for text in (_word_at(words, phone.midpoint), phone.text, previous, following)]
        times = [f"{seconds:.4f}" for seconds in (phone.start, phone.end, phone.end - phone.start)]
        rows.append([scene.title, *labels, *times, *_measures(tracks, phone, middles[index])])
    return rows


def _word_at(words: Sequence[Interval], time: float) -> str:
    begun = bisect_right(words, time, key=lambda word: word.start)
    return words[begun - 1].text if begun and time < words[begun - 1].end else ""


def _measures(tracks: Tracks, phone: Interval, middle: Float[np.ndarray, " channels"]) -> list[float]:
    # Rounded, so that a boundary on a frame does not slip to the next.
    first, last = (math.ceil(round(seconds * tracks.rate, 6)) for seconds in (phone.start, phone.end))
    inside = tracks.values[first:last]
    if not len(inside):  # shorter than a frame
        inside = middle[None]
    by_channel = np.stack([middle, inside.mean(axis=0), inside.min(axis=0), inside.max(axis=0)], axis=1)
    return by_channel.ravel().tolist()


def _is_anothers(scene: Scene, tier: str) -> bool:
    """Where each speaker has a microphone, and so a result, one's labels must not be measured in the other's."""
    speakers = speakers_tiers(scene.labels, PHONE)
    if len(speakers) < 2 or tier_speaker(tier) not in speakers:
        return False
    heard = {speaker: share_heard(scene.labels[name], scene.estimate.speech) for speaker, name in speakers.items()}
    return heard[tier_speaker(tier)] < _HEARD * max(heard.values())


class PhoneTable:
    """The tab-separated table of a folder of results. It holds one `model`'s rows, for one kind of `tier`."""

    def __init__(self, channels: Sequence[str], tier: str = PHONE, model: str = "") -> None:
        self._header = [*phone_header(channels), *_MARKS]
        self._tier, self._model = tier, model
        self._titles: set[str] = set()
        self.lines: list[str] = []

    def add(self, scene: Scene) -> None:
        """Take a recording's rows, if it has labels. They replace any that the table on disk has for it."""
        self._titles.add(cell_text(scene.title))
        for tier in select_tiers(scene.labels, self._tier):
            if not _is_anothers(scene, tier):
                self.lines += [delimited([[*row, tier, self._model]], "\t") for row in phone_rows(scene, tier)]

    def write(self, path: Path, overwrite: bool = False) -> None:
        """Keep an earlier table's rows for other recordings. With another model's or tier's, it needs `overwrite`."""
        header, *earlier = _stored_rows(path) or [[]]
        kept = [row for row in earlier if row[0] not in self._titles]
        if header[: len(phone_header([]))] != phone_header([]):
            refuse_existing(path, overwrite)
            kept = []
        elif difference := self._difference(header, kept):
            if not overwrite:
                raise InversionError(
                    f"{path}: has the rows of {difference}, which are not mixed with these; "
                    "choose another --out, or pass --overwrite to replace the table"
                )
            kept = []
        unchanged = io.StringIO()  # not through `delimited`, which would guard a negative number as a formula
        csv.writer(unchanged, delimiter="\t", lineterminator="\n").writerows(kept)
        write_text(path, delimited([self._header], "\t") + unchanged.getvalue() + "".join(self.lines))

    def _difference(self, header: list[str], rows: list[list[str]]) -> str:
        """What made an earlier table's rows, where it is not what makes ours."""
        if header != [cell_text(name) for name in self._header]:
            return "a model with other channels" if tuple(header[-2:]) == _MARKS else "a model that it does not name"
        for *_, tier, model in (row for row in rows if len(row) > 1):
            if model != cell_text(self._model):
                return f"the model {model}"
            if tier_kind(tier) != tier_kind(cell_text(self._tier)):
                return f"the tier {tier!r}"
        return ""


def _stored_rows(path: Path) -> list[list[str]]:
    """No rows for a file that is absent, or is no table."""
    try:
        return [row for row in csv.reader(io.StringIO(read_text(path)), delimiter="\t") if any(row)]
    except (InversionError, csv.Error):
        return []

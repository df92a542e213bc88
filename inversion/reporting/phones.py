"""A tidy table of an estimate: one row for each labelled phone."""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from inversion.core.clock import FRAME_RATE
from inversion.core.files import read_text, refuse_existing, write_text
from inversion.core.phones import is_pause
from inversion.reporting.scene import Scene
from inversion.reporting.tables import Cell, delimited

_SUMMARIES = ("mid", "mean", "min", "max")


def phone_header(channels: Sequence[str]) -> list[str]:
    measures = (f"{name}_{summary}" for name in channels for summary in _SUMMARIES)
    return ["file", "word", "phone", "previous", "following", "start_s", "end_s", "duration_s", *measures]


def phone_rows(scene: Scene, tier: str = "phone") -> list[list[Cell]]:
    """Each channel at the phone's midpoint, and its mean, least and greatest value. Silence gets no row."""
    phones, words, tracks = scene.labels[tier], scene.labels.get("word", ()), scene.tracks
    midpoints = np.array([(phone.start + phone.end) / 2 for phone in phones])
    neighbours = ["", *(phone.text for phone in phones), ""]
    word_starts = [word.start for word in words]
    rows: list[list[Cell]] = []
    for index, ((start, end, text), time, middle) in enumerate(zip(phones, midpoints, tracks.at(midpoints))):
        if is_pause(text):
            continue
        inside = tracks.values[slice(*np.ceil(np.round(np.array([start, end]) * FRAME_RATE, 6)).astype(int))]
        inside = inside if len(inside) else middle[None]  # shorter than a frame
        word = words[bisect_right(word_starts, time) - 1] if words else None
        measures = np.stack([middle, inside.mean(axis=0), inside.min(axis=0), inside.max(axis=0)], axis=1)
        names = [word.text if word and word.start <= time < word.end else "", text, *neighbours[index : index + 3 : 2]]
        times = [f"{seconds:.4f}" for seconds in (start, end, end - start)]
        rows.append([scene.title, *(" ".join(name.split()) for name in names), *times, *measures.ravel().tolist()])
    return rows


class PhoneTable:
    """Tab-separated. Writing it keeps the rows that an earlier table there has for other recordings."""

    def __init__(self, channels: Sequence[str], tier: str = "phone", model: str = "") -> None:
        self._header, self._tier = delimited([[*phone_header(channels), "tier", "model"]], "\t"), tier
        self._model = model
        self.lines: list[str] = []

    def add(self, scene: Scene) -> None:
        if self._tier in scene.labels:
            rows = [[*row, self._tier, self._model] for row in phone_rows(scene, self._tier)]
            self.lines += delimited(rows, "\t").splitlines(keepends=True)

    def write(self, path: Path, overwrite: bool = False) -> None:
        header, *earlier = (path.is_file() and read_text(path).splitlines(keepends=True)) or [""]
        if header != self._header:
            refuse_existing(path, overwrite)
            earlier = []
        redone = {line.partition("\t")[0] for line in self.lines}
        kept = [line for line in earlier if line.partition("\t")[0] not in redone]
        write_text(path, "".join([self._header, *kept, *self.lines]))

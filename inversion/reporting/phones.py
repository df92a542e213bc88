"""A tidy table of an estimate: one row for each labelled phone."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import refuse_existing, write_text
from inversion.core.phones import is_between_phones, is_pause
from inversion.corpora.labels.spans import share_heard
from inversion.corpora.labels.tiers import PHONE, select_tiers, speakers_tiers, tier_kind, tier_speaker, words_of
from inversion.measures.tokens import STATISTICS, interval_statistics, word_at
from inversion.reporting.scene import Scene
from inversion.reporting.tables import Cell, cell_text, delimited, tab_separated_rows

_LEADING = ("file", "word", "phone", "previous", "following", "start_s", "end_s", "duration_s")
_MARKS = ("tier", "model")  # the last columns
_HEARD = 0.5  # the share of a speaker's phones that must be speech in a result, for it to be theirs


def phone_header(channels: Sequence[str]) -> list[str]:
    """The names of the columns of `phone_rows`."""
    return [*_LEADING, *(f"{name}_{statistic}" for name in channels for statistic in STATISTICS), "word_start_s"]


def phone_rows(scene: Scene, tier: str = PHONE) -> list[list[Cell]]:
    """Each channel at the phone's midpoint, and its mean, least and greatest value. Silence gets no row."""
    phones, words = scene.labels[tier], words_of(scene.labels, tier)
    is_silent = is_between_phones if tier_kind(tier) == PHONE else is_pause
    statistics = interval_statistics(scene.tracks, phones)
    rows: list[list[Cell]] = []
    for index, phone in enumerate(phones):
        if is_silent(phone.text):
            continue
        previous = phones[index - 1].text if index > 0 else ""
        following = phones[index + 1].text if index + 1 < len(phones) else ""
        word = word_at(words, phone.midpoint)
        labels = [" ".join(text.split()) for text in (word.text if word else "", phone.text, previous, following)]
        times = [f"{seconds:.4f}" for seconds in (phone.start, phone.end, phone.end - phone.start)]
        word_start = f"{word.start:.4f}" if word else ""
        rows.append([scene.title, *labels, *times, *statistics[index].ravel().tolist(), word_start])
    return rows


def own_tiers(scene: Scene, wanted: str) -> list[str]:
    """The tiers that `wanted` selects, but for those of a speaker who has another microphone, and so another result."""
    speakers = speakers_tiers(scene.labels, PHONE)
    if len(speakers) < 2:
        return select_tiers(scene.labels, wanted)
    heard = {speaker: share_heard(scene.labels[name], scene.estimate.speech) for speaker, name in speakers.items()}
    unheard = [speaker for speaker, share in heard.items() if share < _HEARD * max(heard.values())]
    return [tier for tier in select_tiers(scene.labels, wanted) if tier_speaker(tier) not in unheard]


def is_phone_table(header: Sequence[str]) -> bool:
    """Whether a table with these columns is one that `invert` wrote."""
    return tuple(header[: len(_LEADING)]) == _LEADING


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
        for tier in own_tiers(scene, self._tier):
            self.lines += [delimited([[*row, tier, self._model]], "\t") for row in phone_rows(scene, tier)]

    def write(self, path: Path, overwrite: bool = False) -> None:
        """Keep an earlier table's rows for other recordings. With another model's or tier's, it needs `overwrite`."""
        header, *earlier = _stored_rows(path) or [[]]
        kept = [row for row in earlier if row[0] not in self._titles]
        if not is_phone_table(header):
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
        return tab_separated_rows(path)
    except InversionError:
        return []

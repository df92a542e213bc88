"""The account of an import: what was kept, masked or skipped, and why."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from inversion.corpora.masking import Fate


class Remark(NamedTuple):
    subject: str  # a file or a speaker
    cause: str


@dataclass
class SpeakerQuality:
    utterances: int = 0
    seconds: float = 0.0
    samples: int = 0
    counts: dict[str, np.ndarray] = field(default_factory=dict)  # per channel, its samples of each `Fate`


@dataclass
class Quality:
    speakers: dict[str, SpeakerQuality] = field(default_factory=dict)
    skipped: list[Remark] = field(default_factory=list)  # recordings that are not in the corpus
    warnings: list[Remark] = field(default_factory=list)  # about those that are
    other_files: list[str] = field(default_factory=list)  # not part of any recording

    def skip(self, subject: object, cause: object) -> None:
        self.skipped.append(_remark(subject, cause))

    def warn(self, subject: object, cause: object) -> None:
        self.warnings.append(_remark(subject, cause))

    def keep(self, speaker: str, seconds: float, names: tuple[str, ...], status: np.ndarray) -> None:
        totals = self.speakers.setdefault(speaker, SpeakerQuality())
        totals.utterances += 1
        totals.seconds += seconds
        totals.samples += len(status)
        for name, column in zip(names, status.T):
            totals.counts[name] = totals.counts.get(name, 0) + np.bincount(column, minlength=len(Fate))

    @property
    def utterances(self) -> int:
        return sum(totals.utterances for totals in self.speakers.values())

    @property
    def seconds(self) -> float:
        return sum(totals.seconds for totals in self.speakers.values())

    def table(self) -> list[dict[str, Any]]:
        """Sample counts per speaker and channel. A channel that a recording lacks counts as missing."""
        channels = dict.fromkeys(name for totals in self.speakers.values() for name in totals.counts)
        rows = []
        for speaker, totals in self.speakers.items():
            for channel in channels:
                counts = totals.counts.get(channel, np.zeros(len(Fate), int)).copy()
                counts[Fate.MISSING] += totals.samples - counts.sum()
                rows.append(
                    {"speaker": speaker, "utterances": totals.utterances, "seconds": round(totals.seconds, 2)}
                    | {"channel": channel, "samples": totals.samples}
                    | {status.name.lower(): int(counts[status]) for status in Fate}
                )
        return rows

    def as_notes(self) -> dict[str, Any]:
        return {
            "table": self.table(),
            "skipped": [remark._asdict() for remark in self.skipped],
            "warnings": [remark._asdict() for remark in self.warnings],
            "other_files": self.other_files,
        }


def summarise(remarks: list[Remark], examples: int = 3) -> list[str]:
    """One line per cause, naming its first few subjects."""
    subjects: dict[str, list[str]] = {}
    for remark in remarks:
        subjects.setdefault(remark.cause, []).append(remark.subject)
    return [
        ", ".join(names[:examples]) + (f" and {len(names) - examples} more" * (len(names) > examples)) + f": {cause}"
        for cause, names in subjects.items()
    ]


def _remark(subject: object, cause: object) -> Remark:
    return Remark(str(subject), str(cause).removeprefix(f"{subject}: "))

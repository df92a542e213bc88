"""The account of an import: what was kept, masked or skipped, and why."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, UInt8

from inversion.core.clock import SAMPLE_RATE
from inversion.core.utterance import Utterance
from inversion.corpora.masking import Fate


class Remark(NamedTuple):
    """Why something was skipped, or what was amiss with it."""

    subject: str  # a file or a speaker
    cause: str


@dataclass
class SpeakerQuality:
    """The totals of one speaker's utterances."""

    utterances: int = 0
    seconds: float = 0.0
    samples: int = 0
    counts: dict[str, Int[np.ndarray, " fates"]] = field(default_factory=dict)  # per channel
    texts: dict[str, str] = field(default_factory=dict)  # of each utterance, by its name


@dataclass
class Quality:
    """What an import kept, inferred and skipped."""

    speakers: dict[str, SpeakerQuality] = field(default_factory=dict)
    skipped: list[Remark] = field(default_factory=list)  # recordings that are not in the corpus
    warnings: list[Remark] = field(default_factory=list)  # about those that are
    other_files: list[str] = field(default_factory=list)  # not part of any recording
    speaker_sources: Counter[str] = field(default_factory=Counter)  # utterances by what told their speaker
    text_sources: Counter[str] = field(default_factory=Counter)
    audio_channels: dict[str, int] = field(default_factory=dict)  # the one taken from each file that has several

    def skip(self, subject: object, cause: object) -> None:
        """Note a recording that is left out."""
        self.skipped.append(_remark(subject, cause))

    def warn(self, subject: object, cause: object) -> None:
        """Note something amiss with a recording or a speaker that is kept."""
        self.warnings.append(_remark(subject, cause))

    def keep(self, utterance: Utterance, fates: UInt8[np.ndarray, "samples channels"]) -> None:
        """Count an utterance that is written."""
        totals = self.speakers.setdefault(utterance.speaker, SpeakerQuality())
        totals.utterances += 1
        totals.seconds += len(utterance.audio) / SAMPLE_RATE
        totals.samples += len(fates)
        totals.texts[utterance.name] = utterance.text
        for name, column in zip(utterance.tracks.names, fates.T):
            totals.counts[name] = totals.counts.get(name, 0) + np.bincount(column, minlength=len(Fate))

    @property
    def utterances(self) -> int:
        """How many were kept."""
        return sum(totals.utterances for totals in self.speakers.values())

    @property
    def seconds(self) -> float:
        """Of the audio that was kept."""
        return sum(totals.seconds for totals in self.speakers.values())

    @property
    def texts(self) -> dict[str, list[str]]:
        """The names of the utterances of each text."""
        found: dict[str, list[str]] = {}
        for totals in self.speakers.values():
            for name, text in totals.texts.items():
                found.setdefault(text, []).append(name)
        return found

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
                    | {fate.name.lower(): int(counts[fate]) for fate in Fate}
                )
        return rows

    def as_notes(self) -> dict[str, Any]:
        """For the corpus file, whose index has each utterance's speaker and text."""
        return {
            "table": self.table(),
            "skipped": [remark._asdict() for remark in self.skipped],
            "warnings": [remark._asdict() for remark in self.warnings],
            "other_files": self.other_files,
            "speakers_from": dict(self.speaker_sources),
            "texts_from": dict(self.text_sources),
            "audio_channels": self.audio_channels,
        }


def lines_by_cause(remarks: list[Remark], examples: int = 3) -> list[str]:
    """One line per cause, naming its first few subjects."""
    subjects: dict[str, list[str]] = {}
    for remark in remarks:
        subjects.setdefault(remark.cause, []).append(remark.subject)
    lines = []
    for cause, names in subjects.items():
        more = f" and {len(names) - examples} more" if len(names) > examples else ""
        lines.append(f"{', '.join(names[:examples])}{more}: {cause}")
    return lines


def _remark(subject: object, cause: object) -> Remark:
    return Remark(str(subject), str(cause).removeprefix(f"{subject}: "))

"""Reading back what `invert` wrote: each result's estimate, and the labels in the phone tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import INTERVAL_DEVIATIONS, Estimate
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.corpora.labels.tiers import PHONE, tier_kind
from inversion.reporting.outputs import suffixed
from inversion.reporting.phones import is_phone_table
from inversion.reporting.sidecars import FORMAT_VERSION, SIDECAR, Sidecar
from inversion.reporting.tables import cell_text, tab_separated_rows


@dataclass(frozen=True)
class StoredResult:
    """NAME.csv, with its sidecar."""

    name: str  # relative to the folder, without a suffix
    sidecar: Sidecar

    @property
    def model(self) -> str:
        """As the tables name it: the start of its file's SHA-256."""
        model = self.sidecar.content["model"]
        return f"sha256:{model['sha256'][:8]}" if "sha256" in model else model["name"]

    @property
    def channels(self) -> tuple[Channel, ...]:
        """The model's own."""
        return tuple(Channel(**channel) for channel in self.sidecar.content["channels"])

    @property
    def extras(self) -> tuple[Channel, ...]:
        """Such as pitch and sensors."""
        return tuple(Channel(**channel) for channel in self.sidecar.content.get("extras", ()))

    def estimate(self) -> Estimate:
        """To the CSV's precision. The smoothed values stand in for the raw ones."""
        path, content = suffixed(self.sidecar.stem, ".csv"), self.sidecar.content
        if content["format_version"] > FORMAT_VERSION:
            raise InversionError(f"{path}: was written by a later version; upgrade this one")
        if not path.is_file() or not self.sidecar.vouches_for(path):
            raise InversionError(f"{path}: is missing or has been edited; invert its recording again, as CSV")
        frames = np.loadtxt(path, np.float32, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")
        count, extras = len(self.channels), self.extras
        smoothed, edges, speech, rest = np.split(frames[:, 1:], [count, 3 * count, 3 * count + 1], axis=1)
        deviation = (edges[:, 1::2] - edges[:, ::2]) / (2 * INTERVAL_DEVIATIONS)
        target_deviation = content.get("target_deviation")
        return Estimate(
            self.channels,
            smoothed,
            smoothed,
            deviation,
            speech[:, 0] > 0,
            tuple(content["warnings"]),
            Tracks(extras, rest[:, -len(extras) :], FRAME_RATE) if extras else None,
            content.get("snr_db"),
            None if target_deviation is None else np.array(target_deviation),
        )


class StoredTier(NamedTuple):
    """The rows that one tier of one recording has in a phone table."""

    intervals: list[Interval]
    words: list[Interval]


def find_results(folder: Path) -> list[StoredResult]:
    """All the results in or under a folder, which must be of one model."""
    stems = (path.with_suffix("") for path in sorted(folder.rglob(f"*{SIDECAR}")))
    sidecars = (Sidecar.read(stem) for stem in stems if not stem.name.startswith(".partial-"))
    results = [StoredResult(one.stem.relative_to(folder).as_posix(), one) for one in sidecars if one.content]
    if not results:
        raise InversionError(f"{folder}: holds no results of `inversion invert`")
    for result in results:
        if (result.model, result.channels) != (results[0].model, results[0].channels):
            raise InversionError(
                f"{folder}: {results[0].name} and {result.name} are from different models, which are never mixed; "
                "give each model a folder of its own"
            )
    return results


def read_stored_tiers(folder: Path, results: Sequence[StoredResult]) -> dict[str, dict[str, StoredTier]]:
    """By result and tier, from phones.tsv and those of any shards. Of two tables with one result, the later counts."""
    names = {cell_text(result.name): result.name for result in results}
    tables = [*folder.glob("phones.tsv"), *folder.glob("phones-*of*.tsv")]
    found: dict[str, dict[str, StoredTier]] = {}
    for table in sorted(tables, key=lambda path: path.stat().st_mtime_ns):
        own: dict[str, dict[str, StoredTier]] = defaultdict(lambda: defaultdict(lambda: StoredTier([], [])))
        for row, interval, word_start in _phone_rows(table):
            if row["file"] in names:
                _add_row(own[names[row["file"]]][row.get("tier", PHONE)], interval, row["word"], word_start)
        found |= own
    if len(kinds := {tier_kind(tier) for tiers in found.values() for tier in tiers}) > 1:
        raise InversionError(f"{folder}: its phone tables have the tiers {sorted(kinds)}, which are never mixed")
    return found


def _phone_rows(table: Path) -> Iterator[tuple[dict[str, str], Interval, float | None]]:
    header, *rows = tab_separated_rows(table) or [[]]
    if not is_phone_table(header):
        return
    for line, cells in enumerate(rows, 2):
        row = dict(zip(header, cells))
        try:
            word_start = float(row["word_start_s"]) if row.get("word_start_s") else None
            yield row, Interval(float(row["start_s"]), float(row["end_s"]), row["phone"]), word_start
        except (KeyError, ValueError):
            raise InversionError(f"{table}: line {line} is not as `inversion invert` wrote it") from None


def _add_row(tier: StoredTier, interval: Interval, word: str, word_start: float | None) -> None:
    """A table of 0.2.0's does not say where words start, so there a word lasts until the next one differs."""
    tier.intervals.append(interval)
    if tier.words and tier.words[-1].text == word and word_start in (None, tier.words[-1].start):
        tier.words[-1] = tier.words[-1]._replace(end=interval.end)
    elif word:
        tier.words.append(Interval(interval.start if word_start is None else word_start, interval.end, word))

"""From a folder of results to tables for a study: what `inversion tables` and `invert --tables` do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from inversion.audio.running import run_flags, running_max
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, atomic
from inversion.core.progress import Progress, silent
from inversion.corpora.labels.tiers import PHONE, WORD, tier_kind, tier_speaker
from inversion.corpora.metadata import Metadata
from inversion.corpora.stated_names import NamePattern
from inversion.measures.summaries import LOUDNESS, PITCH, Speech, named_tracks, summarise
from inversion.measures.tokens import Token, frames_within, phone_tokens, word_tokens
from inversion.reporting.study_tables import Columns, TokenSet, write_columns
from inversion.workflows.contributions import Contribution, find_contributions, word_conditions
from inversion.workflows.results import remove
from inversion.workflows.stored import find_results, read_stored_tiers
from inversion.workflows.study_files import (
    SPEAKERS,
    TABLE_VERSION,
    TOKENS,
    VERSION_COLUMN,
    existing_tables,
    protect_tables,
    table_path,
)

POINTS = 11
_USUAL_EXTRAS = ("JAW_y", PITCH, LOUDNESS)
_LABEL_SLACK = 15  # frames beyond a speaker's labels in which a sound may still be theirs
_USERS = "\0"  # marks a column of the metadata until its name is settled


@dataclass
class Tabulated:
    """What `tabulate` did."""

    tables: list[Path] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # results that could not be read, and are in no table


def tabulate(
    folder: PathLike,
    metadata: Sequence[PathLike] = (),
    *,
    names: str = "",
    channels: Sequence[str] = (),
    points: int = POINTS,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Tabulated:
    """Write tokens.tsv, trajectories.tsv, gestures.tsv, clusters.tsv, recordings.tsv and speakers.tsv.

    `folder` holds results of `invert`, and gets the tables; the first four need labels. `metadata` are tables of
    conditions, and `names` is a pattern such as "{speaker}_*". Each trajectory has `points` times.
    """
    folder = Path(folder)
    if points < 2:
        raise InversionError(f"a trajectory needs at least 2 points, not {points}")
    users_tables = check_request(folder, metadata, names, overwrite)
    results = find_results(folder)
    tiers = read_stored_tiers(folder, results)
    contributions, warnings = find_contributions(folder, results, tiers, users_tables, names)
    extras = [channel.name for channel in results[0].extras]
    usual = [channel.name for channel in results[0].channels] + [name for name in _USUAL_EXTRAS if name in extras]
    study = _Study(contributions, users_tables, list(dict.fromkeys(channels or usual)), points)
    study.outcome.warnings += warnings
    study.write(folder, progress)
    return study.outcome


def check_request(folder: Path, metadata: Sequence[PathLike], names: str, overwrite: bool) -> list[Metadata]:
    """Refuse what can be refused before anything is inverted, and return the user's tables."""
    if names and "{speaker}" not in NamePattern(names).fields:
        raise InversionError(f"--names {names!r} has no {{speaker}}")
    protect_tables(folder, overwrite)
    tables = [Metadata(path) for path in metadata]
    owners: dict[str, Metadata] = {}
    for table in tables:
        for column in table.columns:
            if owners.setdefault(column, table) is not table:
                raise InversionError(f"{table.path}: has a column {column}, as {owners[column].path} has; rename one")
    return tables


class _Study:
    def __init__(
        self, contributions: list[Contribution], metadata: list[Metadata], channels: list[str], points: int
    ) -> None:
        self.contributions, self.metadata, self.channels, self.points = contributions, metadata, channels, points
        self.conditions = [column for table in metadata for column in table.columns]
        self.recordings_conditions = [column for table in metadata if table.key != WORD for column in table.columns]
        self.results = {one.result.name: one.result for one in contributions}
        self.outcome = Tabulated()

    def write(self, folder: Path, progress: Progress) -> None:
        """A speaker at a time, so that memory does not grow with the study."""
        by_speaker: dict[str, list[Contribution]] = defaultdict(list)
        for one in self.contributions:
            by_speaker[one.speaker].append(one)
        marks = {"model": self.contributions[0].result.model, VERSION_COLUMN: TABLE_VERSION}
        files: dict[Path, TextIO] = {}
        with ExitStack() as renames, ExitStack() as open_files:
            for done, speaker in enumerate(sorted(by_speaker), 1):
                for name, columns in self._speakers_rows(speaker, by_speaker[speaker]):
                    path = table_path(folder, name)
                    if path not in files:
                        scratch = renames.enter_context(atomic(path))
                        files[path] = open_files.enter_context(scratch.open("w", encoding="utf-8", newline=""))
                    write_columns(files[path], _with_users_names(columns | marks))
                progress("Tabulating", done, len(by_speaker))
        self.outcome.tables = list(files)
        for path in existing_tables(folder):
            if files and path not in files:
                remove(path)
        self._warn_of_gaps()

    def _warn_of_gaps(self) -> None:
        unlabelled = [one.result.name for one in self.contributions if one.tier is None]
        if 0 < len(unlabelled) < len(self.contributions):
            count = f"{len(unlabelled)} of {len(self.contributions)}"
            self.outcome.warnings.append(f"{count} results have no labels and so no tokens, such as {unlabelled[0]}")
        for table in self.metadata:
            if lines := table.unused_lines():
                self.outcome.warnings.append(
                    f"{table.path}: {len(lines)} of its rows, such as line {lines[0]}, match no {table.key}"
                )

    def _speakers_rows(self, speaker: str, contributions: list[Contribution]) -> Iterator[tuple[str, Columns]]:
        """Pieces of each table."""
        loaded = []
        for one in contributions:
            try:
                tokens = _tokens(one)
                loaded.append((one, tokens, self._speech(one, tokens)))
            except InversionError as error:
                self.outcome.failures.append(str(error))
        if not loaded:
            return
        self.outcome.speakers.append(speaker)
        named_tracks(loaded[0][2].estimate, self.channels)  # refuses an unknown channel
        overall = summarise([speech for *_, speech in loaded], self.channels)
        centre, spread = (np.array([overall[f"{name}_{kind}"] for name in self.channels]) for kind in ("mean", "sd"))
        for one, tokens, speech in loaded:
            if tokens:
                is_complete = tier_kind(one.tier_name) in (PHONE, WORD)
                prefix = ":".join(filter(None, [one.result.name, tier_speaker(one.tier_name)])) + ":"
                tracks, conditions = named_tracks(speech.estimate, self.channels), self._token_conditions(one, tokens)
                yield from self._token_rows(
                    one, TokenSet(prefix, speech.estimate, tracks, tokens, conditions, centre, spread, is_complete)
                )
            described = {"file": one.result.name, "speaker": speaker} | self._shared_conditions([one])
            duration = {"duration_s": (len(speech.estimate.speech) - 1) / FRAME_RATE}
            summary = _as_columns(duration | summarise([speech], self.channels))
            yield "recordings", described | summary | {"warnings": "; ".join(speech.estimate.warnings)}
        described = {"speaker": speaker} | self._shared_conditions([one for one, *_ in loaded])
        yield SPEAKERS, described | _as_columns({"recordings": len(loaded)} | overall)

    def _token_rows(self, one: Contribution, tokens: TokenSet) -> Iterator[tuple[str, Columns]]:
        tables = {TOKENS: tokens.token_table(), "trajectories": tokens.trajectory_table(self.points)}
        if tier_kind(one.tier_name) != WORD:
            tables |= {"gestures": tokens.gesture_table(), "clusters": tokens.cluster_table()}
        for name, columns in tables.items():
            yield name, {"file": one.result.name, "speaker": one.speaker} | columns | {"tier": one.tier_name}

    def _token_conditions(self, one: Contribution, tokens: Sequence[Token]) -> dict[str, list[str]]:
        words = [token.word.text if token.word else "" for token in tokens]
        by_word = {word: one.conditions | word_conditions(self.metadata, word, one.speaker) for word in set(words)}
        return {_USERS + name: [by_word[word].get(name, "") for word in words] for name in self.conditions}

    def _shared_conditions(self, contributions: Sequence[Contribution]) -> dict[str, str]:
        """A condition in which they differ is left empty."""
        cells = {name: {one.conditions.get(name, "") for one in contributions} for name in self.recordings_conditions}
        return {_USERS + name: own.pop() if len(own) == 1 else "" for name, own in cells.items()}

    def _speech(self, one: Contribution, tokens: Sequence[Token]) -> Speech:
        estimate, kind = one.result.estimate(), tier_kind(one.tier_name)
        others = np.zeros_like(estimate.speech)
        if tier_speaker(one.tier_name) and kind in (PHONE, WORD):  # the recording has other speakers too
            own = run_flags([frames_within(token.start, token.end, FRAME_RATE) for token in tokens], len(others))
            others = estimate.speech & ~running_max(own, _LABEL_SLACK, _LABEL_SLACK)
            estimate = replace(estimate, speech=estimate.speech & own)
        for channel in one.result.sidecar.content.get("audio_channels", ()):
            name = Path(one.result.name).with_name(channel["result"]).as_posix() if channel["result"] else ""
            if name != one.result.name and name in self.results:
                heard = self.results[name].estimate().speech[: len(others)]
                others[: len(heard)] |= heard
        return Speech(estimate, tokens if kind == PHONE else (), others)


def _tokens(one: Contribution) -> list[Token]:
    if one.tier is None:
        return []
    if tier_kind(one.tier_name) == WORD:
        return word_tokens(one.tier.intervals)
    return phone_tokens(one.tier.intervals, one.tier.words)


def _as_columns(measures: dict[str, float]) -> Columns:
    return {name: np.array([value], float) for name, value in measures.items()}


def _with_users_names(columns: Columns) -> Columns:
    """A condition that has the name of a column of ours gets the prefix `my_`."""
    named = {}
    for key, column in columns.items():
        name = key.removeprefix(_USERS)
        while key.startswith(_USERS) and (name in columns or name in named):
            name = f"my_{name}"
        named[name] = column
    return named

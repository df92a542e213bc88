"""Who speaks in each result of a study, and under which of the user's conditions."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from inversion.core.errors import InversionError
from inversion.corpora.folders import speaker_folders, speaker_name
from inversion.corpora.labels.tiers import tier_speaker
from inversion.corpora.metadata import FILE, SPEAKER, WORD, Metadata, MetadataRow, match_key
from inversion.corpora.prompts import speakers_in_names
from inversion.corpora.stated_names import NamePattern
from inversion.workflows.stored import StoredResult, StoredTier


@dataclass
class Contribution:
    """One speaker's part of one result."""

    result: StoredResult
    speaker: str
    tier_name: str = ""
    tier: StoredTier | None = None
    conditions: dict[str, str] = field(default_factory=dict)  # by the user's heading


def find_contributions(
    folder: Path,
    results: Sequence[StoredResult],
    tiers: Mapping[str, Mapping[str, StoredTier]],
    metadata: Sequence[Metadata],
    pattern: str = "",
) -> tuple[list[Contribution], list[str]]:
    """One for each result, or for each speaker's tier in it; and warnings of those that the metadata leaves out."""
    unclear: InversionError | None = None
    try:
        speakers = _speakers_by_pattern(results, pattern) if pattern else _speakers_by_path(folder, results)
    except InversionError as error:  # the metadata may yet name them
        speakers, unclear = [""] * len(results), error
    contributions = [
        Contribution(result, _own_speaker(result, name, speaker), name, tier)
        for result, speaker in zip(results, speakers)
        for name, tier in tiers.get(result.name, {}).items() or [("", None)]
    ]
    warnings = []
    for table in (table for table in metadata if table.key == FILE):
        warnings += _apply(table, contributions, _rows_by_file(table, contributions))
    if unclear and not all(one.speaker for one in contributions):
        raise InversionError(f"{unclear}; or give --metadata with the columns file and speaker")
    spellings: dict[str, str] = {}
    for one in contributions:
        one.speaker = spellings.setdefault(one.speaker.casefold(), one.speaker)
    for table in (table for table in metadata if table.key == SPEAKER):
        warnings += _apply(table, contributions, [table.for_speaker(one.speaker) for one in contributions])
    return contributions, warnings


def word_conditions(metadata: Sequence[Metadata], word: str, speaker: str) -> dict[str, str]:
    """From the tables that have a row for each word."""
    rows = ((table, table.for_word(word, speaker)) for table in metadata if table.key == WORD)
    return {name: cell for table, row in rows if row for name, cell in zip(table.columns, row.conditions)}


def _audio_path(result: StoredResult) -> PurePosixPath:
    return PurePosixPath(result.sidecar.content["audio"].replace("\\", "/"))


def _source_folder(result: StoredResult) -> str:
    return result.sidecar.content.get("speaker_folder") or _audio_path(result).parent.name


def _speakers_by_pattern(results: Sequence[StoredResult], pattern: str) -> list[str]:
    names = NamePattern(pattern)
    return [names.read(Path("/", _audio_path(result).with_suffix("")))[0] for result in results]


def _speakers_by_path(folder: Path, results: Sequence[StoredResult]) -> list[str]:
    """As an import finds them: from the folders, or else from codes such as P01 in the names of one folder's files."""
    root = Path(os.path.abspath(folder))
    homes = speaker_folders([root / f"{result.name}.csv" for result in results], root)
    speakers = [
        speaker_name(home if root in home.parents else Path(_source_folder(result)))
        for result, home in zip(results, homes)
    ]
    if len(set(speakers)) == 1:
        in_names = speakers_in_names([_audio_path(result).stem for result in results], speakers[0]) or []
        if len(set(in_names)) > 1:
            return in_names
    return speakers


def _own_speaker(result: StoredResult, tier: str, by_path: str) -> str:
    """A tier may name its speaker. A tier's number or a second channel says only that it is someone else."""
    if named := tier_speaker(tier):
        return f"{result.name} {named}" if named.isdecimal() else named
    talkers = [one["channel"] for one in result.sidecar.content.get("audio_channels", ()) if one["result"]]
    is_first_talker = len(talkers) < 2 or result.sidecar.content["channel"] == talkers[0]
    return by_path if is_first_talker else result.name


def _rows_by_file(table: Metadata, contributions: Sequence[Contribution]) -> list[MetadataRow | None]:
    def last_part(one: Contribution) -> str:
        return match_key(one.result.name.rpartition("/")[2])

    uses = Counter(map(last_part, contributions))
    rows = []
    for one in contributions:
        has_folder = "/" in one.result.name
        name = one.result.name if has_folder else str(_audio_path(one.result).parent / one.result.name)
        rows.append(table.for_file(name, one.speaker, uses[last_part(one)] > 1))
    return rows


def _apply(table: Metadata, contributions: Sequence[Contribution], rows: Sequence[MetadataRow | None]) -> list[str]:
    unlisted: dict[str, None] = {}
    for one, row in zip(contributions, rows):
        if row is None:
            unlisted[one.result.name if table.key == FILE else one.speaker] = None
            continue
        one.conditions |= zip(table.columns, row.conditions)
        if table.key == FILE and row.speaker and not tier_speaker(one.tier_name):
            one.speaker = row.speaker
    examples = ", ".join(list(unlisted)[:3]) + (f" and {len(unlisted) - 3} more" if len(unlisted) > 3 else "")
    if not any(rows):
        raise InversionError(f"{table.path}: no row is for any {table.key} of these results, which are {examples}")
    return [f"{table.path} has no row for the {table.key} {examples}; those cells are empty"] if unlisted else []

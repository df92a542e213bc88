"""A folder that `invert` wrote, read back for the viewer. It may be someone else's, so nothing in it is trusted.

Outside the folder, only a recording that a result names is read, as audio, with the label file beside it.
"""

import filecmp
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from inversion.audio.containers import AUDIO_SUFFIXES, has_media_signature
from inversion.audio.media import MAX_HOURS, MediaFile
from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.utterance import Interval, Labels
from inversion.corpora.companions import Companions
from inversion.corpora.labels.files import LABEL_SUFFIXES, tiers_as_written
from inversion.corpora.labels.spans import check_span
from inversion.corpora.labels.tiers import WORD, standard_tiers, tier_kind, tier_speaker
from inversion.reporting.outputs import suffixed
from inversion.reporting.sidecars import FORMAT_VERSION, SIDECAR, Sidecar
from inversion.reporting.tables import Table, cell_text
from inversion.reporting.viewer.frames import FrameColumns, edited_csv_columns, hdf5_columns, unchanged_csv_columns
from inversion.reporting.viewer.recordings import PITCH_COLUMN, ViewedRecording, fusion_note
from inversion.reporting.viewer.sounds import ChunkedSound, channel_blocks


@dataclass(frozen=True)
class _Description:
    """What a sidecar says, with each value in the type that it should have."""

    audio: str
    channel: int | None
    frames: int
    model: str
    channels: list[Channel]
    extras: list[Channel]
    fused: list[str]
    warnings: list[str]
    table_bytes: int | None  # None if no CSV was written, so that one of that name is the user's own

    @property
    def seconds(self) -> float:
        return (self.frames - 1) / FRAME_RATE


class ViewedFolder:
    """`recordings` is where the audio now lies, if it has moved. Without `audio`, no sound is read."""

    def __init__(
        self, folder: Path, recordings: Path | None = None, resynthesis: Path | None = None, audio: bool = True
    ) -> None:
        for given in (folder, recordings, resynthesis):
            if given and not given.is_dir():
                raise InversionError(f"{given}: not a folder")
        self.audio = audio
        self._folder, self._recordings, self._resynthesis = folder.resolve(), recordings, resynthesis
        self._label_files = Companions(None, LABEL_SUFFIXES, 1)
        self.names = sorted(self._result_names(), key=_counting_order)
        if not self.names:
            raise InversionError(
                f"{folder}: holds no NAME.json with a NAME.csv or NAME.h5, as `inversion invert` writes"
            )

    def forget(self) -> None:
        """Drop what has been kept of the files' content, which may have changed."""
        self._label_files = Companions(None, LABEL_SUFFIXES, 1)
        vars(self).pop("_phone_table_labels", None)

    def table(self) -> Table:
        """Each result's name, length and warnings."""
        rows = []
        for name in self.names:
            try:
                description = self._describe(name)
                rows.append([name, f"{description.seconds:.2f}", "; ".join(description.warnings)])
            except InversionError as error:
                rows.append([name, "", str(error)])
        return Table("Recordings", ("recording", "seconds", "warnings"), rows)

    def open(self, row: int) -> ViewedRecording:
        """The result with this place in `names`."""
        name = self.names[row]
        description = self._describe(name)
        columns = self._columns(name, description)
        channels = [channel for channel in description.channels + description.extras if channel.name in columns.names]
        if not (channels and columns.frames):
            raise InversionError(f"{self._folder / name}: has no values of the channels that its {SIDECAR} lists")
        notes = [fusion_note(description.model, description.fused), *description.warnings]
        sounds = []
        if self.audio:
            recording = self._find_recording(name, description)
            sounds = self._sounds(name, description, recording)
            if not recording:
                notes.append(f"The audio, {description.audio}, was not found; --recordings names its new folder.")
        drawn = [*(channel.name for channel in description.channels), PITCH_COLUMN]
        return ViewedRecording(channels, drawn, columns, partial(self.labels, row), sounds, notes, description.fused)

    def labels(self, row: int) -> tuple[Labels, Sequence[str]]:
        """From NAME.TextGrid in the folder, the file beside the recording, or the phone table; and any notes."""
        name = self.names[row]
        notes: list[str] = []
        try:
            description = self._describe(name)
            for path in self._label_paths(name, description):
                tiers = tiers_as_written(path, description.seconds)
                check_span(tiers, description.seconds, path)
                if tiers:
                    return standard_tiers(tiers), notes
        except InversionError as error:
            notes.append(f"Its label file was not used: {error}")
        return self._phone_table_labels.get(name, {}), notes

    def _result_names(self) -> Iterator[str]:
        """By the files' names alone, as reading thousands of them would take seconds."""
        for parent, folders, files in os.walk(self._folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(self._folder).parts)
            present = set(files)
            stems = (name.removesuffix(SIDECAR) for name in files if name.endswith(SIDECAR))
            for stem in stems:
                if {f"{stem}.csv", f"{stem}.h5"} & present and not stem.startswith(("._", ".partial-")):
                    yield prefix + stem

    def _own_file(self, name: str) -> Path | None:
        """A plain file in the folder. A link that leads out of it is refused."""
        path = self._folder / name
        if not os.path.isfile(path):
            return None
        if path.is_symlink() and not path.resolve().is_relative_to(self._folder):
            raise InversionError(f"{path}: is a link to a file outside the folder, which is not read")
        return path

    def _describe(self, name: str) -> _Description:
        stem = self._folder / name
        content = Sidecar.read(stem).content if self._own_file(name + SIDECAR) else {}
        try:
            if content["format_version"] > FORMAT_VERSION:
                raise InversionError(f"{stem}{SIDECAR}: was written by a later version; upgrade inversion")
            description = _Description(
                audio=str(content["audio"]),
                channel=int(content["channel"]) if "channel" in content else None,
                frames=int(content["frames"]),
                model=str(content["model"]["name"]),
                channels=list(map(_stored_channel, content["channels"])),
                extras=list(map(_stored_channel, content.get("extras", ()))),
                fused=list(map(str, (content.get("measured") or {}).get("channels", ()))),
                warnings=list(map(str, content["warnings"])),
                table_bytes=content["files"].get(f"{stem.name}.csv"),
            )
            if 0 <= description.seconds <= MAX_HOURS * 3600:
                return description
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            pass
        raise InversionError(f"{stem}{SIDECAR}: damaged, or not the description of an estimate")

    def _columns(self, name: str, description: _Description) -> FrameColumns:
        try:
            if description.table_bytes and (table := self._own_file(f"{name}.csv")):
                if table.stat().st_size == description.table_bytes:
                    return unchanged_csv_columns(table)
                return edited_csv_columns(table, description.frames)
            return hdf5_columns(self._own_file(f"{name}.h5") or self._folder / f"{name}.h5")
        except OSError as error:
            raise InversionError(f"{error.filename}: {error.strerror}") from None
        except ValueError:
            raise InversionError(f"{self._folder / name}.csv: damaged: its first line is not a header") from None

    def _find_recording(self, name: str, description: _Description) -> Path | None:
        places = self._places_of_recording(name, description.audio.replace("\\", "/"))
        return next(filter(_is_recording, places), None)

    def _places_of_recording(self, name: str, stated: str) -> Iterator[Path]:
        """Where the user says, where the result says, and where it would be if both folders had moved together."""
        path, depth = Path(stated), name.count("/")
        parts = [part for part in path.parts if part not in (path.anchor, "..")]
        # The shortest ending keeps the sub-folders of the result's name, which tell speakers' namesakes apart.
        endings = [Path(*parts[first:]) for first in range(max(len(parts) - depth, 1))]
        if self._recordings:
            yield from (self._recordings / ending for ending in endings)
        if not path.is_absolute():
            # It starts from where `invert` was run. The folder's own NAME.wav may be a resynthesis.
            starts = [*self._folder.parents, Path.cwd(), self._folder]
            own = self._folder / f"{name}.wav"
            yield from (start / path for start in starts if start != self._folder or start / path != own)
        elif not stated.startswith("//"):  # on Windows, merely looking there would contact another computer
            yield path
        yield from (self._folder.parent / ending for ending in endings)

    def _sounds(self, name: str, description: _Description, recording: Path | None) -> list[ChunkedSound]:
        sounds = []
        if recording:
            blocks = channel_blocks(recording, description.channel)
            sounds.append(ChunkedSound("recording", recording, blocks, description.seconds))
        other = suffixed(self._resynthesis / name, ".wav") if self._resynthesis else self._folder / f"{name}.wav"
        if _is_recording(other) and not (recording and filecmp.cmp(recording, other, shallow=False)):
            # Results may have been written beside their audio, so on its own this file could be either.
            title = "resynthesis" if recording or self._resynthesis else other.name
            sounds.append(ChunkedSound(title, other, channel_blocks(other, 1), description.seconds))
        return sounds

    def _label_paths(self, name: str, description: _Description) -> Iterator[Path]:
        if own := self._own_file(f"{name}.TextGrid"):
            yield own
        recording = self._find_recording(name, description)
        beside = self._label_files.find(recording) if recording else None
        if beside and beside.is_file():
            if beside.parent.resolve().is_relative_to(self._folder):  # here a link could be the sender's
                for path in (beside, beside.with_suffix(".wrd"), beside.with_suffix(".WRD")):
                    self._own_file(str(path.absolute()))
            yield beside

    @cached_property
    def _phone_table_labels(self) -> dict[str, Labels]:
        """For results whose label files are not at hand. Empty if the tables cannot be read."""
        from inversion.workflows.stored import StoredResult, read_stored_tiers

        results = [StoredResult(name, Sidecar(self._folder / name)) for name in self.names]
        try:
            if not all(self._own_file(path.name) for path in self._folder.glob("phones*.tsv")):
                return {}
            stored = read_stored_tiers(self._folder, results)
        except InversionError:
            return {}
        found: dict[str, Labels] = {name: {} for name in stored}
        for name, tiers in stored.items():
            for tier, (intervals, words) in tiers.items():
                if words and tier_kind(tier) != WORD:
                    found[name][f"{tier_speaker(tier)} - words" if tier_speaker(tier) else WORD] = _unguarded(words)
                found[name][tier] = _unguarded(intervals)
        return found


def _unguarded(intervals: Sequence[Interval]) -> list[Interval]:
    """Without the apostrophes that keep a spreadsheet from computing a label."""
    return [Interval(start, end, text[1:] if cell_text(text[1:]) == text else text) for start, end, text in intervals]


def _stored_channel(stored: dict) -> Channel:
    return Channel(*(str(stored[key]) for key in ("name", "unit", "convention", "definition")))


def _is_recording(path: Path) -> bool:
    """Whether it begins as audio does, or else has such a name and some of it can be decoded."""
    if not os.path.isfile(path):
        return False
    try:
        return has_media_signature(path) or (path.suffix.lower() in AUDIO_SUFFIXES and any(MediaFile(path).pieces()))
    except InversionError:
        return False


def _counting_order(name: str) -> str:
    """So that take2 comes before take10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())

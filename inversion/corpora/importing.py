"""Any supported corpus to one corpus file, with an account of its quality."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from inversion.audio.decoding import read_audio
from inversion.core.channels import Channel, merge_channels
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, refuse_existing
from inversion.core.phones import is_pause
from inversion.core.progress import Progress, silent
from inversion.core.utterance import Utterance
from inversion.corpora.conversion import convert_speaker, declare_convention
from inversion.corpora.discovery import Item, assign_folder_splits, list_source, plain_words, prompt_of
from inversion.corpora.geometry import Convention, Traces
from inversion.corpora.masking import presence
from inversion.corpora.quality import Quality, summarise
from inversion.corpora.readers import READERS
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.speakers import CheckedTracks, mask_speaker
from inversion.corpora.store import write_corpus

ChannelKind = Literal["tvs", "coordinates"]
DURATION_TOLERANCE = 0.05  # seconds by which audio and tracks may differ without a remark
MAX_MISMATCH = 0.2  # of the longer; more than this suggests a wrong rate or a wrong pairing


def import_corpus(
    format: str,
    source: PathLike,
    out: PathLike,
    *,
    channels: ChannelKind | None = None,
    convention: Convention = "tada",
    max_mismatch: float = MAX_MISMATCH,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Quality:
    """Write the recordings under `source` (a file, a speaker's folder or a corpus root) to the corpus file `out`.

    `channels` says whether sensors become tract variables or stay coordinates; None is the format's default.
    A bad recording is skipped. The returned account names it, and is stored as `Corpus.notes["quality"]`.
    """
    source, out = Path(source), Path(out)
    _require_choice("format", format, READERS)
    _require_choice("convention", convention, get_args(Convention))
    _require_choice("channels", channels or "tvs", get_args(ChannelKind))
    reader = READERS[format]
    if reader.origin != "measured" and (channels == "coordinates" or convention != "tada"):
        raise InversionError(f"the {format} format has no sensors, and gives only tract variables in TADA's convention")
    if source.is_file() and out.exists() and out.samefile(source):
        raise InversionError(f"{out}: is the source; choose another name for the corpus")
    refuse_existing(out, overwrite)
    quality = Quality()
    items = find_items(reader, source, quality)
    convert = channels == "tvs" if channels else not reader.keeps_coordinates
    job = _Import(reader, quality, convert, convention, max_mismatch, progress, len(items))
    notes: dict[str, Any] = {"imported_from": format}

    def utterances() -> Iterator[Utterance]:
        yield from job.utterances(items)
        if not quality.utterances:
            raise _nothing_usable(reader, source, quality)
        notes["quality"] = quality.as_notes()

    write_corpus(out, utterances(), notes, overwrite)
    return quality


def find_items(reader: Reader, source: Path, quality: Quality) -> list[Item]:
    """The recordings under `source`, each with a name of its own. No file is opened."""
    listing = list_source(source, quality)
    listing.set_aside(reader.trace_files)
    items = reader.find(listing)
    listing.report_unclaimed(reader.looks_for)
    assign_folder_splits(items, source)
    uses = Counter((item.speaker, item.name) for item in items)
    for item in items:
        if uses[item.speaker, item.name] > 1:
            item.name = "-".join(item.path.relative_to(source if source.is_dir() else source.parent).parts)
    return items


@dataclass
class _Import:
    reader: Reader
    quality: Quality
    convert: bool
    convention: Convention
    max_mismatch: float
    progress: Progress
    total: int
    done: int = 0
    # Definitions so far, so that a file or speaker that contradicts them is skipped and stops nothing.
    channels_read: tuple[Channel, ...] = ()
    channels_made: tuple[Channel, ...] = ()

    def utterances(self, items: Sequence[Item]) -> Iterator[Utterance]:
        speakers: dict[str, list[Item]] = {}
        for item in items:
            speakers.setdefault(item.speaker, []).append(item)
        for speaker in speakers.values():
            for recording, checked in self._checked(self._read(speaker)):
                try:
                    yield self._utterance(recording, checked)
                except InversionError as error:
                    self.quality.skip(recording.item.path, error)

    def _read(self, items: Iterable[Item]) -> Iterator[Recording]:
        for item in items:
            try:
                recording = self.reader.read(item)
                self.channels_read = merge_channels(self.channels_read + recording.tracks.channels)
                yield recording
            except InversionError as error:
                self.quality.skip(item.path, error)
            self.done += 1
            self.progress("importing", self.done, self.total)

    def _checked(self, stream: Iterator[Recording]) -> Iterable[tuple[Recording, CheckedTracks]]:
        """One speaker's recordings with their final tracks."""
        if self.reader.origin != "measured":
            return ((one, CheckedTracks(one.tracks, presence(one.tracks.values))) for one in stream)
        if not (recordings := list(stream)):
            return []
        try:
            speaker = mask_speaker([recording.tracks for recording in recordings])
            speaker, warnings = declare_convention(speaker, self.convention)
            if self.convert:
                speaker, more_warnings = convert_speaker(speaker, self._traces(recordings[0].item), self.convention)
                warnings += more_warnings
            self.channels_made = merge_channels(self.channels_made + speaker.channels)
        except InversionError as error:
            for recording in recordings:
                self.quality.skip(recording.item.path, error)
            return []
        for warning in warnings:
            self.quality.warn(recordings[0].item.speaker, warning)
        return zip(recordings, speaker.split())

    def _traces(self, item: Item) -> Traces:
        try:
            return self.reader.traces(item)
        except InversionError as error:
            self.quality.warn(item.speaker, f"the traces of the wall were not used: {error}")
            return Traces()

    def _utterance(self, recording: Recording, checked: CheckedTracks) -> Utterance:
        item, tracks = recording.item, checked.tracks
        if not np.isfinite(tracks.values).any():
            raise InversionError("every sample of every channel is missing or wild")
        audio = recording.audio
        if audio is None:
            if not item.audio:
                raise InversionError("it holds no audio, and no audio file has its name")
            audio = read_audio(item.audio)
        if not audio.any():
            raise InversionError("its audio is digital silence")
        duration = len(audio) / SAMPLE_RATE
        for warning in recording.warnings + self._timing_warnings(recording, duration):
            self.quality.warn(item.path, warning)
        self.quality.keep(item.speaker, duration, tracks.names, checked.fates)
        words = [word.text for word in recording.labels.get("word", []) if not is_pause(word.text)]
        return Utterance(
            name=f"{item.speaker}/{item.name}",
            speaker=item.speaker,
            audio=audio,
            tracks=tracks,
            origin=self.reader.origin,
            text=item.text or plain_words(words) or recording.text or prompt_of(item),
            labels=recording.labels,
            split=item.split,
        )

    def _timing_warnings(self, recording: Recording, duration: float) -> list[str]:
        """Tracks keep their own clock, so a disagreement is reported and nothing is stretched."""
        tracks, warnings = recording.tracks, []
        end = tracks.start + len(tracks.values) / tracks.rate
        mismatch = max(abs(tracks.start), abs(end - duration))
        if mismatch > DURATION_TOLERANCE + 1 / tracks.rate:
            facts = f"the tracks run from {tracks.start:.2f} to {end:.2f} s, but the audio lasts {duration:.2f} s"
            if mismatch > self.max_mismatch * max(duration, end - tracks.start):
                raise InversionError(f"{facts}; check rates and pairing, or raise --max-mismatch to keep it")
            warnings.append(f"{facts}; kept, with both clocks unchanged")
        last_label = max((tier[-1].end for tier in recording.labels.values() if tier), default=0.0)
        if last_label > duration + DURATION_TOLERANCE:
            warnings.append(f"the labels end at {last_label:.2f} s, but the audio lasts {duration:.2f} s")
        return warnings


def _require_choice(option: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InversionError(f"unknown {option} {value!r}; choose from {', '.join(choices)}")


def _nothing_usable(reader: Reader, source: Path, quality: Quality) -> InversionError:
    causes = summarise(quality.skipped)
    if not causes:
        return InversionError(f"{source}: found no {reader.looks_for}")
    if len(quality.skipped) == 1:
        return InversionError(causes[0])
    shown = causes[:10] + [f"and {len(causes) - 10} more causes"] * (len(causes) > 10)
    return InversionError("\n  ".join([f"{source}: no recording could be imported", *shown]))

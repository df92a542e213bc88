"""Any supported corpus to one corpus file, with an account of its quality."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from inversion.core.channels import Channel, merge_channels
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, refuse_existing
from inversion.core.progress import Progress, silent
from inversion.core.utterance import Utterance
from inversion.corpora.conversion import convert_speaker, declare_convention
from inversion.corpora.discovery import Item, Listing, assign_folder_splits, list_source
from inversion.corpora.geometry import Traces
from inversion.corpora.identities import TextFinder, assign_speakers
from inversion.corpora.masking import presence
from inversion.corpora.options import ChannelKind, Convention, ImportOptions
from inversion.corpora.placement import Placement, stated_axes
from inversion.corpora.quality import Quality, lines_by_cause
from inversion.corpora.readers import READERS
from inversion.corpora.recording import Reader, Recording, read_sound
from inversion.corpora.sensor_maps import SENSOR_TABLES, parse_sensor_map
from inversion.corpora.sensors import CONSTRICTING_SENSORS, sensor_of
from inversion.corpora.sentences import cut_sentences
from inversion.corpora.speakers import CheckedTracks, mask_speaker
from inversion.corpora.store import write_corpus

DURATION_TOLERANCE = 0.05  # seconds by which audio and tracks may differ without a remark
_SHOWN_CAUSES = 10


def import_corpus(
    format: str,
    source: PathLike,
    out: PathLike,
    *,
    channels: ChannelKind | None = None,
    convention: Convention = ImportOptions.convention,
    max_mismatch: float = ImportOptions.max_mismatch,
    channel: int | None = None,
    names: str = "",
    texts: PathLike | None = None,
    sensors: PathLike = "",
    reference: str = "",
    bite_plane: PathLike = "",
    bite_sensors: str = "",
    axes: str = "",
    rate: float | None = None,
    scale: float | None = None,
    min_likelihood: float = ImportOptions.min_likelihood,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Quality:
    """Write the recordings under `source` (a file, a speaker's folder or a corpus root) to the corpus file `out`.

    A bad recording is skipped. The returned account names it, and is stored as `Corpus.notes["quality"]`.

    Args:
        channels: Whether sensors become tract variables or stay coordinates; None is the format's default.
        convention: Whose definitions the tract variables follow.
        max_mismatch: The fraction by which audio and tracks may differ in length.
        channel: The audio channel, counted from 1; None is the first with speech.
        names: Where paths hold the speaker and the text, such as "{speaker}/*/{text}_rep*".
        texts: A table with the columns file and text.
        sensors: Which channel is which sensor, such as "TT=7,UL=8", or a table of name and channel.
        reference: The sensors that are fixed to the head, such as "1,2,3".
        bite_plane: The recording with a bite plate: a file, or its name in each speaker's folder.
        bite_sensors: The plate's front sensor, then its one or two rear ones.
        axes: The files' forward and upward axes, such as "x,z".
        rate: Frames a second, for files that do not state it.
        scale: Millimetres a pixel, for DeepLabCut's tables.
        min_likelihood: DeepLabCut's points below this are masked.
    """
    source, out = Path(source), Path(out)
    options = ImportOptions(
        channels=channels,
        convention=convention,
        max_mismatch=max_mismatch,
        channel=channel,
        names=names,
        texts=texts,
        sensors=sensors,
        reference=reference,
        bite_plane=bite_plane,
        bite_sensors=bite_sensors,
        axes=axes,
        rate=rate,
        scale=scale,
        min_likelihood=min_likelihood,
    )
    _check_options(format, options)
    if source.is_file() and out.exists() and out.samefile(source):
        raise InversionError(f"{out}: is the source; choose another name for the corpus")
    refuse_existing(out, overwrite)
    reader, quality = READERS[format], Quality()
    listing = list_source(source, quality, options)
    items = _find_items(reader, listing)
    job = _Import(reader, listing, TextFinder(items, listing, reader), progress, len(items))
    _separate_namesakes(items, listing.root)
    listing.report_unclaimed(reader.looks_for)
    notes: dict[str, Any] = {"imported_from": format}

    def utterances() -> Iterator[Utterance]:
        yield from job.utterances(items)
        if not quality.utterances:
            raise _nothing_usable(reader, source, quality)
        notes["quality"] = quality.as_notes()

    write_corpus(out, utterances(), notes, overwrite)
    return quality


def _check_options(format: str, options: ImportOptions) -> None:
    """Before any recording is read."""
    _require_choice("format", format, READERS)
    _require_choice("convention", options.convention, get_args(Convention))
    _require_choice("channels", options.channels or "tvs", get_args(ChannelKind))
    reader = READERS[format]
    about_sensors = options.channels == "coordinates" or options.convention != "tada" or options.sensors
    if reader.origin != "measured" and about_sensors:
        raise InversionError(f"the {format} format has no sensors, and gives only tract variables in TADA's convention")
    if not (reader.is_device or format == "folder") and (options.moves_sensors or options.rate):
        raise InversionError("--reference, --bite-plane, --axes and --rate are for the formats ag501, ndi and folder")
    if options.scale and format != "folder":
        raise InversionError("--scale is for DeepLabCut's tables, which `import folder` reads")
    if options.sensors:
        parse_sensor_map(options.sensors)
    if options.axes:
        stated_axes(options.axes)


def _find_items(reader: Reader, listing: Listing) -> list[Item]:
    """The recordings, each with its speaker."""
    options = listing.options
    listing.set_aside(f"{reader.trace_files}|{SENSOR_TABLES}")
    listing.set_aside_files(path for path in (options.texts, options.sensors) if path)
    if options.bite_plane:
        listing.set_aside_bite_planes(reader.device_suffixes or (".csv", ".tsv"))
    items = reader.find(listing)
    for item in items:
        item.options = options
    assign_speakers(items, listing)
    assign_folder_splits(items, listing.source)
    return items


def _separate_namesakes(items: Sequence[Item], root: Path) -> None:
    """Name by its whole path a recording whose speaker has another of the same name."""
    uses = Counter((item.speaker, item.name) for item in items)
    for item in items:
        if uses[item.speaker, item.name] > 1:
            item.name = "-".join(item.path.relative_to(root).parts)


@dataclass
class _Import:
    reader: Reader
    listing: Listing
    texts: TextFinder
    progress: Progress
    total: int
    done: int = 0
    # Definitions so far, so that a file or speaker that contradicts them is skipped and stops nothing.
    channels_read: tuple[Channel, ...] = ()
    channels_made: tuple[Channel, ...] = ()

    def __post_init__(self) -> None:
        self.quality, self.options = self.listing.quality, self.listing.options

    def utterances(self, items: Sequence[Item]) -> Iterator[Utterance]:
        speakers: dict[str, list[Item]] = {}
        for item in items:
            speakers.setdefault(item.speaker, []).append(item)
        for speaker, own in speakers.items():
            placement = Placement(self.listing, self.reader, speaker)
            for recording, checked in self._checked(self._read(own, placement), placement):
                text = self.texts.text(recording)  # a question about texts stops the whole import
                try:
                    yield from self._utterances(recording, checked, *text)
                except InversionError as error:
                    self.quality.skip(recording.item.path, error)
                recording.audio = None  # or a speaker's audio would pile up

    def _read(self, items: Iterable[Item], placement: Placement) -> Iterator[Recording]:
        for item in items:
            try:
                recording = self.reader.read(item)
                if self.reader.origin == "measured":
                    recording = placement.place(recording)
                self.channels_read = merge_channels(self.channels_read + recording.tracks.channels)
                yield recording
            except InversionError as error:
                self.quality.skip(item.path, error)
            self.done += 1
            self.progress("importing", self.done, self.total)

    def _checked(self, stream: Iterator[Recording], placement: Placement) -> Iterable[tuple[Recording, CheckedTracks]]:
        """One speaker's recordings with their final tracks."""
        if self.reader.origin != "measured":
            return ((one, CheckedTracks(one.tracks, presence(one.tracks.values))) for one in stream)
        if not (recordings := list(stream)):
            return []
        convention, convert = self.options.convention, self._converts(recordings)
        try:
            recordings = placement.orient(recordings, convert)
            speaker = mask_speaker([recording.tracks for recording in recordings])
            speaker, warnings = declare_convention(speaker, convention)
            if convert:
                speaker, more_warnings = convert_speaker(speaker, self._traces(recordings[0].item), convention)
                warnings += more_warnings
            self.channels_made = merge_channels(self.channels_made + speaker.channels)
        except InversionError as error:
            for recording in recordings:
                self.quality.skip(recording.item.path, error)
            return []
        for warning in warnings:
            self.quality.warn(recordings[0].item.speaker, warning)
        return zip(recordings, speaker.split())

    def _converts(self, recordings: Sequence[Recording]) -> bool:
        """Whether this speaker's sensors become tract variables. A device's do once they have names."""
        if self.options.channels:
            return self.options.channels == "tvs"
        if self.reader.is_device:
            sensors = {sensor_of(channel) for recording in recordings for channel in recording.tracks.channels}
            return any(sensors.issuperset(needed) for needed in CONSTRICTING_SENSORS)
        return not self.reader.keeps_coordinates

    def _traces(self, item: Item) -> Traces:
        try:
            return self.reader.traces(item)
        except InversionError as error:
            self.quality.warn(item.speaker, f"the traces of the wall were not used: {error}")
            return Traces()

    def _utterances(
        self, recording: Recording, checked: CheckedTracks, text: str, text_source: str
    ) -> Iterator[Utterance]:
        """The recording whole, or each of its sentences."""
        item, tracks = recording.item, checked.tracks
        if not np.isfinite(tracks.values).any():
            raise InversionError("every sample of every channel is missing or wild")
        if recording.audio is None:
            recording.add_audio(read_sound(item))
        audio = recording.audio
        if audio is None or not audio.any():
            raise InversionError("its audio is digital silence")
        duration = len(audio) / SAMPLE_RATE
        recording.warnings += self._timing_warnings(recording, duration)
        # The labelled format has checked its own, and a sentence may go on in the next file.
        if self.reader.origin != "model-derived" and not recording.sentences:
            recording.check_labels(duration)
        for warning in recording.warnings:
            self.quality.warn(item.path, warning)
        if recording.audio_channel:
            self.quality.audio_channels[str(item.audio or item.path)] = recording.audio_channel
        name, origin = f"{item.speaker}/{item.name}", self.reader.origin
        whole = Utterance(name, item.speaker, audio, tracks, origin, text, recording.labels, item.split)
        parts = cut_sentences(whole, recording.sentences) if recording.sentences else [(whole, slice(None))]
        for utterance, rows in parts:
            self.quality.keep(utterance, checked.fates[rows])
            self.quality.speaker_sources[item.speaker_source] += 1
            self.quality.text_sources[text_source] += 1
            yield utterance

    def _timing_warnings(self, recording: Recording, duration: float) -> list[str]:
        """Tracks keep their own clock, so a disagreement is reported and nothing is stretched."""
        tracks, warnings = recording.tracks, []
        end = tracks.start + len(tracks.values) / tracks.rate
        mismatch = max(abs(tracks.start), abs(end - duration))
        if mismatch > DURATION_TOLERANCE + 1 / tracks.rate:
            facts = f"the tracks run from {tracks.start:.2f} to {end:.2f} s, but the audio lasts {duration:.2f} s"
            if mismatch > self.options.max_mismatch * max(duration, end - tracks.start):
                raise InversionError(f"{facts}; check rates and pairing, or raise --max-mismatch to keep it")
            warnings.append(f"{facts}; kept, with both clocks unchanged")
        return warnings


def _require_choice(option: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InversionError(f"unknown {option} {value!r}; choose from {', '.join(choices)}")


def _nothing_usable(reader: Reader, source: Path, quality: Quality) -> InversionError:
    if not reader.is_device and any(name.lower().endswith(".pos") for name in quality.other_files):
        return InversionError(f"{source}: has no usable {reader.looks_for}; for .pos files, use `import ag501`")
    causes = lines_by_cause(quality.skipped)
    if not causes:
        return InversionError(f"{source}: found no {reader.looks_for}")
    if len(quality.skipped) == 1:
        return InversionError(causes[0])
    shown = causes[:_SHOWN_CAUSES]
    if len(causes) > _SHOWN_CAUSES:
        shown.append(f"and {len(causes) - _SHOWN_CAUSES} more causes")
    return InversionError("\n  ".join([f"{source}: no recording could be imported", *shown]))

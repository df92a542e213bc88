"""The HDF5 corpus file; docs/formats.md describes its layout."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from inversion.core.channels import Channel, merge_channels
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, atomic, refuse_existing
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval, Origin, Utterance

FORMAT = "inversion corpus"
FORMAT_VERSION = 1
_FULL_SCALE = 32767
_DIGEST_ROWS = 1 << 16


@dataclass(frozen=True)
class Entry:
    """One row of the index: all that is known of an utterance without reading its signals."""

    name: str
    speaker: str
    text: str
    origin: Origin
    split: str
    audio_digest: str
    audio_gain: float
    audio_offset: int
    audio_samples: int
    track_offset: int
    track_samples: int
    track_rate: float
    track_start: float

    @property
    def duration(self) -> float:
        """In seconds."""
        return self.audio_samples / SAMPLE_RATE


class Corpus:
    """A corpus file, read one utterance at a time: `with Corpus(path) as corpus: corpus[0]`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise InversionError(f"{path}: no such corpus file; `inversion import` or `inversion synthesize` makes one")
        try:
            self._file = h5py.File(self.path, "r", locking=False)
            attributes = self._file.attrs
            if attributes.get("format") != FORMAT:
                raise InversionError(f"{path}: an HDF5 file, but not a corpus made by inversion")
            if attributes["format_version"] > FORMAT_VERSION:
                raise InversionError(f"{path}: corpus format {attributes['format_version']} needs a newer inversion")
            self.channels = tuple(Channel(**channel) for channel in json.loads(attributes["channels"]))
            self.notes: dict[str, Any] = json.loads(self._file["notes"][()])
            columns = [_read_column(self._file["index"][name]) for name in Entry.__annotations__]
            self._audio, self._tracks, self._labels = (self._file[name] for name in ("audio", "tracks", "labels"))
        except (OSError, KeyError, ValueError) as error:
            raise InversionError(f"{path}: not a corpus file, or a damaged one ({error})") from None
        self.entries = [Entry(*row) for row in zip(*columns)]
        self._rows = {entry.name: row for row, entry in enumerate(self.entries)}

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def fingerprint(self) -> str:
        """The same for the same utterances, wherever the file lies."""
        return hashlib.sha256(repr([(e.name, e.audio_digest) for e in self.entries]).encode()).hexdigest()[:16]

    def targets_digest(self) -> str:
        """Changes with the channels, their values and timing, or the labels, which `fingerprint` ignores."""
        digest = hashlib.sha256(repr((self.channels, self.entries)).encode())
        try:
            for first in range(0, len(self._tracks), _DIGEST_ROWS):
                digest.update(self._tracks[first : first + _DIGEST_ROWS].tobytes())
            digest.update(b"".join(self._labels[()]))
        except OSError as error:
            raise InversionError(f"{self.path}: the corpus is damaged ({error})") from None
        return digest.hexdigest()

    def __getitem__(self, index: int) -> Utterance:
        return self.read(self.entries[index])

    def read(self, entry: Entry) -> Utterance:
        """The signals and labels of one of `entries`."""
        try:
            samples = self._audio[entry.audio_offset : entry.audio_offset + entry.audio_samples]
            values = self._tracks[entry.track_offset : entry.track_offset + entry.track_samples]
            tiers = json.loads(self._labels[self._rows[entry.name]])
        except (OSError, ValueError) as error:
            raise InversionError(f"{self.path}: utterance {entry.name} is damaged ({error})") from None
        return Utterance(
            name=entry.name,
            speaker=entry.speaker,
            audio=samples * np.float32(entry.audio_gain),
            tracks=Tracks(self.channels, values, entry.track_rate, entry.track_start),
            origin=entry.origin,
            text=entry.text,
            labels={tier: [Interval(*row) for row in rows] for tier, rows in tiers.items()},
            split=entry.split,
        )

    def __iter__(self) -> Iterator[Utterance]:
        return map(self.read, self.entries)

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def write_corpus(
    path: PathLike, utterances: Iterable[Utterance], notes: dict[str, Any] | None = None, overwrite: bool = False
) -> int:
    """Write utterances as they come, and return their number. `notes` is stored last, so they may add to it."""
    path = Path(path)
    refuse_existing(path, overwrite)
    with atomic(path) as scratch, _PatientFile(scratch) as disk, h5py.File(disk, "w") as file:
        audio = file.create_dataset("audio", (0,), "i2", maxshape=(None,), chunks=(1 << 15,), fletcher32=True)
        tracks = file.create_dataset(
            "tracks", (0, 0), "f4", maxshape=(None, None), chunks=(1024, 8), fillvalue=np.nan, fletcher32=True
        )
        channels: tuple[Channel, ...] = ()
        entries: dict[str, Entry] = {}
        labels = []
        for utterance in utterances:
            if utterance.name in entries:
                raise InversionError(f"{path}: two utterances are named {utterance.name}")
            channels = merge_channels(channels + utterance.tracks.channels)
            entries[utterance.name] = _append(utterance, audio, tracks, [channel.name for channel in channels])
            labels.append(json.dumps(dict(utterance.labels), default=float))
            disk.raise_failure()
        if not entries:
            raise InversionError(f"{path}: not written, because there is no usable utterance")
        for name, kind in Entry.__annotations__.items():
            column = [getattr(entry, name) for entry in entries.values()]
            file.create_dataset(f"index/{name}", data=column, dtype=kind if kind in (int, float) else _TEXT)
        file.create_dataset("labels", data=labels, dtype=_TEXT)
        file["notes"] = json.dumps(notes or {})
        file.attrs.update(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            sample_rate=SAMPLE_RATE,
            channels=json.dumps([asdict(channel) for channel in channels]),
        )
    return len(entries)


_TEXT = h5py.string_dtype()


class _PatientFile(io.FileIO):
    """Keeps a failure to write, such as a full disk, from HDF5, which can crash when it closes a file after one."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._failure: OSError | None = None

    def write(self, content: Any) -> int:
        whole = rest = memoryview(content).cast("B")
        try:
            while len(rest) and not self._failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return size or 0

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def __exit__(self, *exception: object) -> None:
        self.close()
        self.raise_failure()


def _read_column(dataset: h5py.Dataset) -> list[Any]:
    return (dataset.asstr() if dataset.dtype == object else dataset)[()].tolist()


def _append(utterance: Utterance, audio: h5py.Dataset, tracks: h5py.Dataset, names: list[str]) -> Entry:
    if not np.isfinite(utterance.audio).all():
        raise InversionError(f"{utterance.name}: the audio contains NaN or infinite samples")
    # Scaled to its own peak, so that quiet recordings keep all 16 bits.
    gain = float(np.abs(utterance.audio).max(initial=0.0)) / _FULL_SCALE or 1.0
    samples = np.rint(utterance.audio / gain).astype(np.int16)
    source = utterance.tracks
    values = np.full((len(source.values), len(names)), np.nan, np.float32)
    values[:, [names.index(name) for name in source.names]] = source.values
    entry = Entry(
        name=utterance.name,
        speaker=utterance.speaker,
        text=utterance.text,
        origin=utterance.origin,
        split=utterance.split,
        audio_digest=hashlib.sha256(samples.tobytes()).hexdigest()[:16],
        audio_gain=gain,
        audio_offset=len(audio),
        audio_samples=len(samples),
        track_offset=len(tracks),
        track_samples=len(values),
        track_rate=source.rate,
        track_start=source.start,
    )
    audio.resize((len(audio) + len(samples),))
    audio[entry.audio_offset :] = samples
    tracks.resize((len(tracks) + len(values), len(names)))
    tracks[entry.track_offset :] = np.where(np.isfinite(values), values, np.nan)
    return entry

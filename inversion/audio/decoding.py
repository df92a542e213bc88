"""One channel of a recording of any format, rate and depth, brought to 16 kHz."""

import copy
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from numpy.typing import ArrayLike

from inversion.audio.clipping import ClipMeter
from inversion.audio.media import BLOCK, MediaFile, Piece
from inversion.audio.resampling import Resampler, Samples
from inversion.audio.talkers import NOT_SPEECH, SPEECH, SpectrumLog, Talkers, find_talkers
from inversion.core.clock import SAMPLE_RATE, frame_count
from inversion.core.errors import InversionError
from inversion.core.files import PathLike

_RATES = range(4_000, 768_001)
_MOST_CHANNELS = 64  # in an array; one with more is taken to be transposed
_KEPT_SAMPLES = 3_700 * SAMPLE_RATE  # from comparing channels, so that up to an hour need not be decoded again

CLIPPED = "the audio is clipped"


class Sound:
    """One talker's channel of a file, or of an array of (samples,) or (samples, channels) at `rate` Hz.

    `channel` is counted from 1, through all the audio tracks of a file; by default it is the first with speech.
    Channels are never mixed. `name` is what messages call an array.

    >>> for sound in Sound("interview.wav").talkers():
    ...     estimate = model.invert(sound)
    """

    def __init__(
        self, audio: PathLike | ArrayLike, rate: float | None = None, *, channel: int | None = None, name: str = "audio"
    ) -> None:
        if isinstance(audio, str | os.PathLike):
            self._channels = _Channels(MediaFile(Path(audio)), str(Path(audio)))
        elif rate is None:
            raise InversionError("an array of samples needs its rate: model.invert(samples, rate)")
        else:
            self._channels = _Channels(_SampleArray(audio, rate, name), name)
        self._asked = channel
        self._talker: int | None = None  # which of them this is, once `talkers` has given each a `Sound`

    def __str__(self) -> str:
        return self._channels.name

    @property
    def channel(self) -> int:
        """The channel that is read."""
        talkers = self._channels.talkers
        if self._asked is None:
            return talkers.channels[self._talker or 0]
        if not 1 <= self._asked <= len(talkers.contents):
            count = len(talkers.contents)
            raise InversionError(f"{self._channels.name}: has no channel {self._asked}; it has {count}, counted from 1")
        return self._asked

    @property
    def contents(self) -> tuple[str, ...]:
        """What each channel holds, in words. The only channel of a recording is taken to be speech."""
        return self._channels.talkers.contents

    def talkers(self) -> list["Sound"]:
        """A `Sound` for each talker who has a channel to themselves; or this one, if its channel was chosen."""
        if self._asked is not None or self._talker is not None:
            return [self]
        sounds = [copy.copy(self) for _ in self._channels.talkers.channels]
        for talker, sound in enumerate(sounds):
            sound._talker = talker
        return sounds

    def blocks(self) -> Iterator[Samples]:
        """Float32 at `SAMPLE_RATE`, in consecutive pieces, so that a long file is never in memory whole."""
        return self._channels.blocks(self.channel)

    def samples(self) -> Samples:
        """All of `blocks` in one array."""
        return np.concatenate(list(self.blocks()))

    def own_frames(self) -> Bool[np.ndarray, " frames"] | None:
        """False at the 10 ms frames that hold only a voice from another channel; None if there is no such voice."""
        return self._channels.talkers.own_frames(self.channel, frame_count(self._channels.lengths[self.channel]))

    @property
    def losses(self) -> tuple[str, ...]:
        """The `warnings` that say that some of the audio is missing."""
        return tuple(dict.fromkeys(self._channels.source.losses))

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was amiss, once `blocks` has been read to its end."""
        found = [*self.losses, *self._channels.source.remarks]
        if self._channels.meters[self.channel].clipped:
            found.append(CLIPPED)
        if self._asked is None and not self._talker:
            found += self._choice_warnings()
        return tuple(dict.fromkeys(found))

    def _choice_warnings(self) -> Iterator[str]:
        """What sound the choice of a channel has left out."""
        used, *other_talkers = self._channels.talkers.channels
        not_speech = [number for number, content in enumerate(self.contents, 1) if content == NOT_SPEECH]
        if other_talkers and self._talker is None:
            yield f"channel {used} was used, and not the other speech, on {_listed(other_talkers)}"
        if not_speech and SPEECH in self.contents:
            yield f"channel {used} was used; there is something other than speech on {_listed(not_speech)}"
        elif not_speech:
            yield f"no channel is clearly speech, and channel {used} was used"


def read_audio(path: PathLike, channel: int | None = None) -> Samples:
    """A file's first channel with speech, as float32 at `SAMPLE_RATE`. Unlike `Sound`, it refuses a damaged file."""
    sound = Sound(path, channel=channel)
    samples = sound.samples()
    if sound.losses:
        raise InversionError(f"{path}: {sound.losses[0]}")
    return samples


def conform_audio(samples: ArrayLike, rate: float, source: str = "audio") -> Samples:
    """An array of (samples,) or (samples, channels), float or integer PCM, as `read_audio` would return it."""
    return Sound(samples, rate, name=source).samples()


def as_float(samples: np.ndarray) -> np.ndarray:
    """Float32, with integer PCM scaled to between -1 and 1."""
    floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind in "iu":
        floats *= 2.0 ** (1 - np.iinfo(samples.dtype).bits)
    return floats - 1 if samples.dtype.kind == "u" else floats


def check_rate(rate: float, source: str) -> None:
    """Refuse a sample rate that no recording of speech has."""
    if not _RATES.start <= rate < _RATES.stop:
        raise InversionError(f"{source}: a sample rate of {rate} Hz is outside {_RATES.start} to {_RATES.stop - 1} Hz")


def _listed(channels: list[int]) -> str:
    return f"channel {channels[0]}" if len(channels) == 1 else f"channels {', '.join(map(str, channels))}"


class _SampleArray:
    """An array, read as a `MediaFile` is."""

    def __init__(self, audio: ArrayLike, rate: float, name: str) -> None:
        try:
            samples = np.asarray(audio)
        except ValueError:
            raise InversionError(f"{name}: the rows of samples differ in length") from None
        if samples.dtype.kind not in "iuf":
            raise InversionError(f"{name}: expected a path, or samples that are real numbers, not {samples.dtype}")
        if samples.ndim not in (1, 2) or (samples.ndim == 2 and samples.shape[1] > max(_MOST_CHANNELS, len(samples))):
            raise InversionError(f"{name}: expected shape (samples,) or (samples, channels), not {samples.shape}")
        if samples.dtype == np.int64:  # Python's integers, whose type says nothing about their full scale
            samples = samples / 2**15
        self._samples, self._rate = np.atleast_2d(samples.T), rate
        self.tracks = 1
        self.losses: list[str] = []
        self.remarks: list[str] = []

    def pieces(self, track: int = 0) -> Iterator[Piece]:
        for first in range(0, self._samples.shape[1], BLOCK):
            yield Piece(self._samples[:, first : first + BLOCK], self._rate)


class _Place(NamedTuple):
    """Of a channel; both are counted from 0."""

    track: int
    row: int


class _Channels:
    """All the channels of a recording, which its `Sound`s share. They are counted from 1."""

    def __init__(self, source: MediaFile | _SampleArray, name: str) -> None:
        self.source, self.name = source, name
        self.meters: dict[int, ClipMeter] = {}
        self.lengths: dict[int, int] = {}
        self._places: dict[int, _Place] = {}
        self._not_finite: set[int] = set()
        self._waiting: Iterator[Samples] | None = None  # channel 1's blocks, which need not be decoded again

    @cached_property
    def talkers(self) -> Talkers:
        logs: list[SpectrumLog] = []
        track = 0
        while track < self.source.tracks:
            pieces = self.source.pieces(track)
            first = next((piece for piece in pieces if piece.samples.size), None)
            if first is not None:
                numbers = range(len(logs) + 1, len(logs) + 1 + len(first.samples))
                self._places |= {number: _Place(track, row) for row, number in enumerate(numbers)}
                blocks = self._conform(chain([first], pieces), numbers)
                if self.source.tracks == len(numbers) == 1:  # the usual case, which needs no look ahead
                    self._waiting = (block for (block,) in blocks)
                    return Talkers()
                logs += self._survey(blocks, numbers)
            track += 1
        if not logs:
            raise InversionError(f"{self.name}: there are no audio samples")
        return find_talkers([log.spectra() for log in logs])

    def blocks(self, number: int) -> Iterator[Samples]:
        waiting, self._waiting = self._waiting, None
        if waiting is None or number != 1:
            waiting = (block for (block,) in self._conform(self.source.pieces(self._places[number].track), [number]))
        for block in waiting:
            if number in self._not_finite:
                raise InversionError(f"{self.name}: the audio contains NaN or infinite samples")
            yield block

    def _survey(self, blocks: Iterator[list[Samples]], numbers: range) -> list[SpectrumLog]:
        """The spectra of one track's channels. Channel 1, the likeliest to be used, is kept if there is room."""
        logs = [SpectrumLog() for _ in numbers]
        kept = bytearray()  # in one piece, which goes back to the system when it has been read
        for rows in blocks:
            for log, row in zip(logs, rows):
                log.add(row)
            if numbers.start == 1 and self.lengths[1] <= _KEPT_SAMPLES:
                kept += rows[0].tobytes()
        if numbers.start == 1 and self.lengths[1] <= _KEPT_SAMPLES:
            samples = np.frombuffer(kept, np.float32)
            self._waiting = (samples[first : first + BLOCK] for first in range(0, len(samples), BLOCK))
        return logs

    def _conform(self, pieces: Iterator[Piece], numbers: range | list[int]) -> Iterator[list[Samples]]:
        """Blocks at `SAMPLE_RATE`, one for each of these channels of a track."""
        resamplers = {number: Resampler() for number in numbers}
        self.meters |= {number: ClipMeter() for number in numbers}
        self.lengths |= dict.fromkeys(numbers, 0)
        for piece in pieces:
            check_rate(piece.rate, self.name)
            blocks = [self._count(n, resamplers[n].push(self._row(piece, n), piece.rate)) for n in numbers]
            if len(blocks[0]):
                yield blocks
        blocks = [self._count(number, resamplers[number].finish()) for number in numbers]
        if len(blocks[0]):
            yield blocks
        if not self.lengths[numbers[0]]:
            raise InversionError(f"{self.name}: there are no audio samples")

    def _row(self, piece: Piece, number: int) -> Samples:
        """A channel's samples, checked. Where a track turns to mono, each of its channels goes on with that."""
        place, rows = self._places[number], len(piece.samples)
        if self._places.get(number - place.row + rows - 1) != _Place(place.track, rows - 1):
            self.source.remarks.append(f"it changes to {rows} channels part-way, and the added ones were not read")
        if place.row >= rows > 1:
            return np.zeros(piece.samples.shape[1], np.float32)
        samples = as_float(piece.samples[min(place.row, rows - 1)])
        if piece.samples.dtype.kind == "f" and not np.isfinite(samples).all():
            self._not_finite.add(number)  # a fault only in a channel that is used: a sensor's may well have gaps
            samples = np.nan_to_num(samples, posinf=0, neginf=0)
        self.meters[number].watch(samples)
        return samples

    def _count(self, number: int, block: Samples) -> Samples:
        self.lengths[number] += len(block)
        return block

"""The audio tracks of a media file, decoded by FFmpeg's libraries and kept on the file's own clock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer
from jaxtyping import Num

from inversion.audio.containers import Part, PartReader, find_parts
from inversion.core.errors import InversionError

MAX_HOURS = 12
BLOCK = 1 << 18  # samples of a channel in one piece
_ONLY_THIS_FILE = {"protocol_whitelist": "none"}  # so a playlist can open neither other files nor the network
_NO_PROBING = {"probesize": "32"}  # probing costs ten times as much as decoding a short WAV file
_UNTIMED_FORMATS = ("mp3", "aac", "wav", "aiff", "nistsphere", "shn")  # FFmpeg makes up their time stamps
_DELAYING_CODECS = ("mp3", "aac", "aac_latm", "wmav1", "wmav2", "wmapro")  # by more than a frame
# FFmpeg takes the old telephone codings G.721, G.723 and NMS for these, and gives noise.
_MISREAD = (("wav", "adpcm_g726"), ("au", "adpcm_g726le"), ("wav", "amr_nb"))
_USUAL_MP3_DELAY = 576 + 529  # samples: LAME's, and every decoder's
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")  # between joined MP3 files, they reach the decoder
_SLACK = 0.1  # seconds by which time stamps and stated lengths may be out when nothing is lost
_FLAC_SLACK = 0.001  # its frames are numbered exactly
_LONGEST_DROPOUT = 10  # seconds; in a broadcast stream, a longer jump is a restart of its clock


class Piece(NamedTuple):
    """Consecutive samples, as floats or integer PCM."""

    samples: Num[np.ndarray, "channels samples"]
    rate: float


class MediaFile:
    """`losses` and `remarks` say what was amiss in the tracks that have been read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tracks = 1  # known once reading has begun
        self.losses: list[str] = []
        self.remarks: list[str] = []

    def pieces(self, track: int = 0) -> Iterator[Piece]:
        """The samples of one audio track, counted from 0. The rate and the channels may change between pieces."""
        seconds = 0.0
        with self._open() as file:
            for part in find_parts(file):
                with _open_part(file, part) as container:
                    if not container.streams.audio:
                        raise InversionError(f"{self.path}: has no audio track")
                    self.tracks = max(self.tracks, len(container.streams.audio))
                    if track >= len(container.streams.audio):
                        continue
                    decoder = _TrackDecoder(self, container, track, part, seconds)
                    yield from decoder.pieces()
                    seconds = decoder.seconds

    def is_silent_film(self) -> bool:
        """True if it can be read, and has no audio track."""
        try:
            with self._open() as file, _open_part(file, find_parts(file)[0]) as container:
                return not container.streams.audio
        except InversionError:
            return False

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            if not self.path.is_file():
                raise InversionError(f"{self.path}: no such file")
            if not self.path.stat().st_size:
                raise InversionError(f"{self.path}: the file is empty")
            with self.path.open("rb") as file:
                yield file
        except av.FFmpegError as error:
            raise InversionError(f"{self.path}: not audio, or damaged: {error.strerror}") from None
        except OSError as error:
            raise InversionError(f"{self.path}: {error.strerror}") from None


def _open_part(file: BinaryIO, part: Part) -> InputContainer:
    options = _ONLY_THIS_FILE | _NO_PROBING if part.format else _ONLY_THIS_FILE
    if part.format == "wav":
        # Large packets decode faster, but FFmpeg searches the first one for other codings.
        options = options | {"max_size": "4096" if part.stop - part.start < 1 << 20 else "32768"}
    return av.open(PartReader(file, part), "r", part.format, container_options=options)


class _TrackDecoder:
    """One track of one part. Whatever cannot be decoded becomes silence, so that the rest keeps its times."""

    def __init__(self, media: MediaFile, container: InputContainer, track: int, part: Part, seconds: float) -> None:
        self._media, self._container, self._part = media, container, part
        self._stream = container.streams.audio[track]
        codec = self._stream.codec_context and self._stream.codec_context.codec.canonical_name
        if not codec or (part.format, codec) in _MISREAD:
            raise InversionError(f"{media.path}: its audio is in a coding that cannot be decoded; save it as PCM")
        self._codec = codec
        self._decode: Callable[[av.Packet], list[av.AudioFrame]] = self._stream.decode
        if part.swapped and self._codec.endswith("le"):
            swapped = cast(av.AudioCodecContext, av.CodecContext.create(self._codec.removesuffix("le") + "be", "r"))
            swapped.sample_rate, swapped.layout = (
                self._stream.codec_context.sample_rate,
                self._stream.codec_context.layout,
            )
            self._decode = swapped.decode
        self.seconds = self._start = seconds  # of the whole file, so far
        self._gaps: list[tuple[float, float]] = []  # the start and length of each
        self._to_skip = 0  # samples
        self._broken_end = False

    def pieces(self) -> Iterator[Piece]:
        self._check_length(self._stated_seconds())
        queue, queued_form = av.AudioFifo(), None
        for gap, frame in self._timed_frames():
            form = (frame.sample_rate, frame.format.name, frame.layout.name)
            if gap or form != queued_form or queue.samples >= BLOCK:
                yield from self._drain(queue)
                queue, queued_form = av.AudioFifo(), form
                self._check_length(self.seconds)
                yield from _silence(round(gap * frame.sample_rate), frame)
            frame.pts = None  # or the queue would insist on exact time stamps
            queue.write(frame)
        yield from self._drain(queue)
        self._note_losses()

    def _timed_frames(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame, and the seconds that are missing before it."""
        container, origin = self._container, None  # the time stamp of the file's time 0
        is_timed = container.format.name not in _UNTIMED_FORMATS
        slack = _FLAC_SLACK if container.format.name == "flac" else _SLACK
        longest_gap = _LONGEST_DROPOUT if container.format.name in ("mpegts", "mpeg") else np.inf
        for gap, frame in self._frames():
            stamp = frame.time if is_timed else None
            if stamp is not None and origin is None:
                lead = self._lead(stamp)
                origin, gap = stamp - self.seconds - (lead or gap), lead or gap
            else:
                if stamp is not None and origin is not None:
                    late = stamp - origin - self.seconds - gap
                    if slack < late < longest_gap:
                        gap += late
                    elif abs(late) > slack:
                        origin += late
                if gap:
                    self._gaps.append((self.seconds, gap))
            self.seconds += gap + frame.samples / frame.sample_rate
            yield gap, frame

    def _frames(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame, and the seconds before it that the decoder refused."""
        refused, cause, tag_time = 0.0, None, np.inf
        for number, packet in enumerate(self._container.demux(self._stream)):
            if not number:
                self._allow_for_delay(packet)
            try:
                frames = self._decode(packet)
            except av.FFmpegError as error:
                if bytes(packet).startswith(_TAGS):
                    tag_time = self.seconds
                else:
                    refused += float((packet.duration or 0) * self._stream.time_base)
                    cause = error
                continue
            for frame in frames:
                yield refused, frame
                refused, cause = 0.0, None
        if self.seconds > tag_time + _SLACK:
            self._media.remarks.append("it was joined from several files, and each join adds up to 0.15 s of silence")
        if self.seconds == self._start and not self._stream.codec_context.sample_rate:
            raise InversionError(f"{self._media.path}: not audio, or damaged: only its name suggests a format")
        if cause and self.seconds == self._start:
            if self._codec == "shorten":
                raise InversionError(f"{self._media.path}: damaged, or shorten-coded µ-law; convert it with sph2pipe")
            raise cause
        self._broken_end = refused > _SLACK or (cause is not None and self._codec == "flac")

    def _lead(self, first_stamp: float) -> float:
        """Seconds by which the track starts after the picture, or after another track."""
        lead = first_stamp - (self._container.start_time or 0) / av.time_base
        if len(self._container.streams) == 1 or self._container.format.name == "ogg" or lead < 0.01:
            return 0.0
        if lead > _SLACK:
            self._media.remarks.append(f"its sound starts {lead:.2f} s into the file, and times are the file's")
        return lead

    def _allow_for_delay(self, first: av.Packet) -> None:
        """An encoder puts silence first. FFmpeg removes it where the file says how much."""
        if self._codec not in _DELAYING_CODECS or first.has_sidedata("skip_samples"):
            return
        if self._codec == "mp3":
            self._to_skip = _USUAL_MP3_DELAY
            effect = "the usual delay was removed"
        else:
            effect = "times may be out by up to 0.15 s"
        self._media.remarks.append(f"the file does not state its encoder's delay, so {effect}")

    def _drain(self, queue: av.AudioFifo) -> Iterator[Piece]:
        if frame := queue.read():
            samples = frame.to_ndarray()
            if not frame.format.is_planar:
                samples = samples.reshape(frame.samples, -1).T
            yield Piece(samples[:, self._to_skip :], frame.sample_rate)
            self._to_skip = max(0, self._to_skip - frame.samples)

    def _stated_seconds(self) -> float:
        """The track's length by the header, or 0."""
        container, stream = self._container, self._stream
        if container.duration_estimation_method != "stream":
            return 0.0
        if stream.duration:
            return float(stream.duration * stream.time_base)
        if ending := stream.metadata.get("DURATION"):  # Matroska's, as 00:01:02.5
            with suppress(ValueError):
                hours, minutes, seconds = map(float, ending.split(":"))
                return 3600 * hours + 60 * minutes + seconds - (container.start_time or 0) / av.time_base
        return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise InversionError(f"{self._media.path}: longer than the limit of {MAX_HOURS} hours; cut it into parts")

    def _note_losses(self) -> None:
        losses, bit_rate = self._media.losses, self._stream.codec_context.bit_rate
        if self._gaps:
            first, total = self._gaps[0][0], sum(length for _, length in self._gaps)
            losses.append(f"damaged: {total:.2f} s of audio is missing, first at {first:.2f} s, and counts as silence")
        missing = self._stated_seconds() - (self.seconds - self._start)
        if bit_rate:
            missing = max(missing, 8 * self._part.missing_bytes / bit_rate)
        if missing > _SLACK:
            losses.append(
                f"truncated: it holds {self.seconds:.2f} s of the {self.seconds + missing:.2f} s that it states"
            )
        elif self._part.unfinished or self._broken_end:
            losses.append(f"truncated: it breaks off at {self.seconds:.2f} s")


def _silence(length: int, like: av.AudioFrame) -> Iterator[Piece]:
    for first in range(0, length, BLOCK):
        yield Piece(np.zeros((like.layout.nb_channels, min(BLOCK, length - first)), np.float32), like.sample_rate)

"""What FFmpeg would miss in a file's layout: further files joined to it, and lengths that its header gets wrong."""

import io
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Literal

VIDEO_SUFFIXES = frozenset(
    ".3g2 .3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv".split()  # noqa: SIM905
)
AUDIO_SUFFIXES = VIDEO_SUFFIXES | frozenset(
    """.3ga .aac .ac3 .aif .aifc .aiff .amr .ape .au .awb .bwf .caf .ds2 .dss .dts .eac3 .flac .gsm .m4a .m4b .m4r .mka
    .mp2 .mp3 .mpc .mpga .nist .nsp .oga .ogg .opus .qta .ra .rf64 .rm .shn .snd .sph .spx .tta .voc .w64 .wav .wave
    .weba .wma .wv .wv1 .wv2""".split()  # noqa: SIM905
)
# The first bytes of files whose header says all that a decoder needs, by FFmpeg's name; and of other common media.
_SELF_DESCRIBING = re.compile(
    rb"(?P<wav>(?:RIFF|RIFX|RF64|BW64)....WAVE)|(?P<aiff>FORM....AIF)|(?P<flac>fLaC)|(?P<nistsphere>NIST_1A)|(?P<au>\.snd)",
    re.DOTALL,
)
_OTHER_MEDIA = re.compile(
    rb"OggS|ID3[\2-\4]|#!AMR|caff\0|ajkg|riff\x2e\x91|\x1a\x45\xdf\xa3|RIFF....AVI |\xff[\xfb\xf3\xf1]"
    rb"|....ftyp(M4A|mp4|iso|qt|3g)",
    re.DOTALL,
)
_SIGNATURE_BYTES = 12
_CHUNKED: dict[bytes, tuple[bytes, Literal["little", "big"]]] = {  # the chunk with the samples, and the byte order
    b"RIFF": (b"data", "little"),
    b"RF64": (b"data", "little"),
    b"RIFX": (b"data", "big"),
    b"FORM": (b"SSND", "big"),
}
_RESTARTS = {"flac": b"fLaC\0\0\0\x22", "nistsphere": b"NIST_1A\n "}  # the first bytes of a further file
_SEARCH_BYTES = 1 << 20
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_UNKNOWN_SIZE = 0x7F000000  # programs that write to a pipe leave a size near 2 or 4 GiB in the header
_UNKNOWN_LONG_SIZE = 1 << 62
_STRAY_BYTES = 256  # after the last chunk, this much may be padding or a tag
_OGG_PAGE, _OGG_FIRST, _OGG_LAST = b"OggS\0", 2, 4  # and the flags of a stream's first and last pages


@dataclass(frozen=True)
class Part:
    """A stretch of a file that FFmpeg reads as a file of its own."""

    start: int
    stop: int
    format: str | None = None  # FFmpeg's name, if the header says all that a decoder needs
    header: bytes = b""  # corrected, and read in place of the first bytes
    missing_bytes: int = 0  # of samples that the header promises
    swapped: bool = False  # its samples are big-endian, though FFmpeg takes them for little-endian
    unfinished: bool = False  # it lacks the mark of its end


class PartReader(io.RawIOBase):
    """A `Part` as a file object."""

    def __init__(self, file: BinaryIO, part: Part) -> None:
        self._file, self._part, self._position = file, part, 0
        self.name = "audio" + Path(file.name).suffix.encode("ascii", "replace").decode()  # FFmpeg's hint of the format

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._part.stop - self._part.start}
        self._position = min(max(0, origins[whence] + offset), origins[os.SEEK_END])
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._part.stop - self._part.start - self._position
        size = left if size < 0 else min(size, left)
        content = self._part.header[self._position : self._position + size]
        if not content:
            self._file.seek(self._part.start + self._position)
            content = self._file.read(size)
        self._position += len(content)
        return content


def has_media_signature(path: Path) -> bool:
    """Whether a file starts as a recording does, whatever its name."""
    signature = b""
    if os.path.isfile(path):  # opening a pipe would wait for ever
        with suppress(OSError), path.open("rb") as file:
            signature = file.read(_SIGNATURE_BYTES)
    return bool(_SELF_DESCRIBING.match(signature) or _OTHER_MEDIA.match(signature))


def find_parts(file: BinaryIO) -> list[Part]:
    """The files that were joined to make this one; usually there is just one."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[: len(_OGG_PAGE)] == _OGG_PAGE:
            return _ogg_links(content)
        parts = [_part_at(file, content, 0)]
        while parts[-1].stop < len(content):
            parts.append(_part_at(file, content, parts[-1].stop))
        return parts


def _part_at(file: BinaryIO, content: mmap.mmap, start: int) -> Part:
    end, kind = len(content), content[start : start + 4]
    signature = _SELF_DESCRIBING.match(content[start : start + _SIGNATURE_BYTES])
    format = signature.lastgroup if signature else None
    if format and kind in _CHUNKED:
        return replace(_chunked_part(content, start, format), swapped=kind == b"RIFX")
    if format in _RESTARTS:
        return Part(start, _next_position(file, _RESTARTS[format], start + 1) or end, format)
    if kind in (b"riff", b"caff"):
        return Part(start, end, missing_bytes=max(0, _stated_end(content, start) - end))
    if content[start + 4 : start + 8] == b"ftyp":
        return Part(start, _mp4_end(content, start))
    return Part(start, end, format)


def _next_position(file: BinaryIO, mark: bytes, position: int) -> int | None:
    """Searching the mapped file would bring all of it into memory."""
    file.seek(position)
    while len(block := file.read(_SEARCH_BYTES)) >= len(mark):
        if mark in block:
            return position + block.index(mark)
        position = file.seek(position + len(block) - len(mark) + 1)
    return None


def _chunked_part(content: mmap.mmap, start: int, format: str) -> Part:
    """WAV and AIFF are lists of chunks, each with a name and a size."""
    end, kind = len(content), content[start : start + 4]
    wanted, order = _CHUNKED[kind]
    chunks = _chunks(content, start + _SIGNATURE_BYTES, order)
    first = next((body for name, body, _ in chunks if name == wanted), None)
    if first is None:
        return Part(start, end, format)
    # Where the header has the size of the whole and that of the samples. RF64 has longer ones in its first chunk.
    width, whole_at, size_at = (8, 20, 28) if kind == b"RF64" else (4, 4, first - start - 4)
    size = int.from_bytes(content[start + size_at : start + size_at + width], order)
    if first + size >= end:
        is_known = size < (_UNKNOWN_LONG_SIZE if kind == b"RF64" else _UNKNOWN_SIZE)
        return Part(start, end, format, missing_bytes=first + size - end if is_known else 0)

    following = first + size
    if size % 2 and not content[following]:  # the padding, which some programs leave out
        following += 1
    for name, body, chunk_size in _chunks(content, following, order):
        if name == kind:
            return Part(start, body - 8, format)
        if body + chunk_size <= end:
            following = end
    if end - following <= _STRAY_BYTES or content[following : following + 3] == b"ID3":
        return Part(start, end, format)

    # What follows is no chunk, so the recorder stopped before it had brought the sizes up to date.
    header = bytearray(content[start:first])
    for at, true_size in ((whole_at, end - start - 8), (size_at, end - first)):
        header[at : at + width] = min(true_size, 256**width - 1).to_bytes(width, order)
    return Part(start, end, format, bytes(header))


def _chunks(content: mmap.mmap, position: int, order: Literal["little", "big"]) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, where its body starts, and its size."""
    while position + 8 <= len(content) and _CHUNK_NAME.match(name := content[position : position + 4]):
        size = int.from_bytes(content[position + 4 : position + 8], order)
        yield name, position + 8, size
        position += 8 + size + size % 2


def _stated_end(content: mmap.mmap, start: int) -> int:
    """Of a Wave64 or CAF file, whose sizes have 8 bytes. A size that is not known is -1 or the greatest."""
    if content[start : start + 4] == b"riff":
        size = int.from_bytes(content[start + 16 : start + 24], "little")
        return start + size if size < _UNKNOWN_LONG_SIZE else 0
    position = start + 8
    while position + 12 <= len(content):
        size = int.from_bytes(content[position + 4 : position + 12], "big")
        if content[position : position + 4] == b"data":
            return position + 12 + size if size < _UNKNOWN_LONG_SIZE else 0
        position += 12 + size
    return 0


def _mp4_end(content: mmap.mmap, start: int) -> int:
    """An MP4 or MOV file is a list of boxes, each with a size and a name; `ftyp` starts another file."""
    position = start
    while position + 16 <= len(content):
        size = int.from_bytes(content[position : position + 4], "big")
        if size == 1:
            size = int.from_bytes(content[position + 8 : position + 16], "big")
        if size < 8:
            break
        position += size
        if content[position + 4 : position + 8] == b"ftyp":
            return position
    return len(content)


def _ogg_links(content: mmap.mmap) -> list[Part]:
    """FFmpeg stops where a chained file changes its rate or codec, so each link is read by itself."""
    starts, position = [0], 0
    while (position := content.find(_OGG_PAGE + bytes([_OGG_FIRST]), position + 1)) > 0:
        if not _ogg_flags(content, before=position) & _OGG_FIRST:  # the first pages of a link's streams come together
            starts.append(position)
    bounds = pairwise([*starts, len(content)])
    return [Part(start, stop, unfinished=not _ogg_flags(content, before=stop) & _OGG_LAST) for start, stop in bounds]


def _ogg_flags(content: mmap.mmap, before: int) -> int:
    """Of the last page that starts before a position; 0 if that page is cut short."""
    page = content.rfind(_OGG_PAGE, 0, before)
    table = page + 27  # of the sizes of its segments, which follows their count
    if table > before:
        return 0
    sizes = content[table : table + content[table - 1]]
    return content[page + len(_OGG_PAGE)] if table + len(sizes) + sum(sizes) <= before else 0

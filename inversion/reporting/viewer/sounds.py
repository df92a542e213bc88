"""A recording's sound in chunks, decoded only as far as it is asked for."""

import tempfile
import threading
import weakref
from collections.abc import Generator
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import Int16

from inversion.audio.decoding import Sound, as_float, check_rate
from inversion.audio.media import MediaFile
from inversion.audio.resampling import Resampler, Samples
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError

CHUNK_SECONDS = 10
_CHUNK_SAMPLES = CHUNK_SECONDS * SAMPLE_RATE
_SAMPLE_BYTES = 2
_CHECKED_SECONDS = 120  # decoded before any is given out, so that most recordings of the wrong length never are
_LENGTH_SLACK = 0.25  # seconds; decoders differ in the padding that they keep
_BYTES_IN_MEMORY = 1 << 24

Blocks = Generator[Samples, None, None]


def channel_blocks(path: Path, channel: int | None) -> Blocks:
    """Like `Sound.blocks`, but for a known channel of the first track, it does not first compare all the channels."""
    resampler = Resampler()
    for number, piece in enumerate(MediaFile(path).pieces()):
        if channel is None or (number == 0 and not 1 <= channel <= len(piece.samples)):
            yield from Sound(path, channel=channel).blocks()
            return
        check_rate(piece.rate, str(path))
        samples = as_float(piece.samples[min(channel, len(piece.samples)) - 1])
        yield resampler.push(np.nan_to_num(samples, posinf=0, neginf=0), piece.rate)
    yield resampler.finish()


class ChunkedSound:
    """`source` is what messages call it. `seconds` is the result's length: a sound of another was not inverted."""

    def __init__(self, title: str, source: object, blocks: Blocks, seconds: float) -> None:
        self.title = title
        self._source, self._blocks, self._seconds = source, blocks, seconds
        self._decoded = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._samples, self._peak = 0, 1.0
        self._problem = ""
        self._lock = threading.Lock()
        weakref.finalize(self, _close, self._lock, blocks, self._decoded)

    def chunk(self, number: int) -> Int16[np.ndarray, " samples"]:
        """At the level at which it was recorded, so that a quiet room stays quiet."""
        with self._lock:
            self._decode_until(max((number + 1) * CHUNK_SECONDS, _CHECKED_SECONDS))
            self._decoded.seek(number * _CHUNK_SAMPLES * _SAMPLE_BYTES)
            return np.frombuffer(self._decoded.read(_CHUNK_SAMPLES * _SAMPLE_BYTES), np.int16)

    def check_whole(self) -> None:
        """Raise an InversionError unless all of it can be read, and has the result's length."""
        with self._lock:
            self._decode_until(np.inf)

    def _decode_until(self, seconds: float) -> None:
        try:
            while not self._problem and self._samples < seconds * SAMPLE_RATE and self._decode_block():
                pass
        except InversionError as error:
            self._problem = str(error)
        if self._problem:
            raise InversionError(self._problem)

    def _decode_block(self) -> bool:
        """False at the end."""
        block = next(self._blocks, None)
        if block is not None:
            self._peak = max(
                self._peak, float(np.abs(block).max(initial=0))
            )  # a file of floats may go beyond full scale
            self._decoded.seek(self._samples * _SAMPLE_BYTES)
            self._decoded.write(np.rint(block * (32767 / self._peak)).astype(np.int16).tobytes())
            self._samples += len(block)
        excess = self._samples / SAMPLE_RATE - self._seconds
        if excess > _LENGTH_SLACK or (block is None and excess < -_LENGTH_SLACK):
            raise InversionError(f"{self._source}: does not last the result's {self._seconds:.2f} s, so it is not used")
        return block is not None


def _close(lock: threading.Lock, blocks: Blocks, decoded: IO[bytes]) -> None:
    """Also at exit: a decoder that is left to the interpreter's own clearing up prints a traceback."""
    with lock:
        blocks.close()
        decoded.close()

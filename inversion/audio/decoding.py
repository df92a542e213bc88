"""Audio of any rate, depth and channel count, brought to 16 kHz mono."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike

AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff", ".sph", ".nist", ".au"})
MAX_HOURS = 12
_RATES = range(4_000, 768_001)
_BLOCK = 1 << 18
# libsndfile reads a cut-off file without complaint, and notes the missing bytes in its log.
_SHORT_CHUNK = re.compile(r"(?:data|SSND)\s*: (\d+) \(should be (\d+)\)")
_UNKNOWN_LENGTH = 0x7FFF0000  # programs that write to a pipe leave a size near 2 or 4 GiB in the header


class ClipMeter:
    """Samples pile up at the peak of clipped audio, at any gain; in other audio they thin out towards it."""

    def __init__(self) -> None:
        self._blocks: list[tuple[float, int, int]] = []

    def watch(self, block: np.ndarray) -> None:
        size = np.abs(block)
        peak = float(size.max(initial=0))
        self._blocks.append(
            (peak, int(np.count_nonzero(size > 0.995 * peak)), int(np.count_nonzero(size > 0.95 * peak)))
        )

    @property
    def clipped(self) -> bool:
        peaks, at_peak, near_peak = np.array(self._blocks).T
        loudest = peaks > 0.995 * peaks.max()
        return bool(at_peak[loudest].sum() > max(20, 0.5 * near_peak[loudest].sum()))


class Sound:
    """A recording to be read: a file, or samples at `rate` Hz."""

    def __init__(self, audio: PathLike | ArrayLike, rate: float | None = None) -> None:
        if rate is None and not isinstance(audio, str | os.PathLike):
            raise InversionError("an array of samples needs its rate: model.invert(samples, rate)")
        self._audio, self._rate, self._meter = audio, rate, ClipMeter()

    def blocks(self) -> Iterator[np.ndarray]:
        """Mono float32 at `SAMPLE_RATE`, in consecutive pieces, so that a long file is never in memory whole."""
        if isinstance(self._audio, str | os.PathLike):
            return audio_blocks(self._audio, self._meter)
        return iter([conform_audio(np.asarray(self._audio), self._rate or 0, meter=self._meter)])

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was amiss, once `blocks` has been read to its end."""
        return ("the audio is clipped",) if self._meter.clipped else ()


def read_audio(path: PathLike) -> np.ndarray:
    """A file's samples as mono float32 at `SAMPLE_RATE`."""
    return np.concatenate(list(audio_blocks(path)))


def audio_blocks(path: PathLike, meter: ClipMeter | None = None) -> Iterator[np.ndarray]:
    """`read_audio` in consecutive pieces, so that a long recording is never in memory whole."""
    path = Path(path)
    if not path.is_file():
        raise InversionError(f"{path}: no such file")
    if not path.stat().st_size:
        raise InversionError(f"{path}: the file is empty")
    try:
        with soundfile.SoundFile(path) as file:
            short = _SHORT_CHUNK.search(file.extra_info)
            if short and int(short[2]) + 8 < int(short[1]) < _UNKNOWN_LENGTH:
                raise InversionError(f"{path}: truncated: it holds {short[2]} of {short[1]} bytes of audio")
            if file.frames > MAX_HOURS * 3600 * file.samplerate:
                raise InversionError(f"{path}: longer than the limit of {MAX_HOURS} hours; cut it into parts")
            yield from _conform(_read_blocks(file), file.samplerate, str(path), meter)
    except soundfile.LibsndfileError as error:
        raise InversionError(f"{path}: not audio, or damaged: {error.error_string}") from None


def conform_audio(
    samples: np.ndarray, rate: float, source: str = "audio", meter: ClipMeter | None = None
) -> np.ndarray:
    """An array of (samples,) or (samples, channels), float or integer PCM, as `read_audio` would return it."""
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and samples.shape[1] > max(64, len(samples))):
        raise InversionError(f"{source}: expected shape (samples,) or (samples, channels), not {samples.shape}")
    columns = as_float(samples)
    return np.concatenate(list(_conform([columns if columns.ndim == 2 else columns[:, None]], rate, source, meter)))


def as_float(samples: np.ndarray) -> np.ndarray:
    """Float32, with integer PCM scaled to between -1 and 1."""
    if samples.dtype.kind in "iu":
        limits = np.iinfo(samples.dtype)
        half_range = (limits.max - limits.min + 1) / 2
        samples = (samples - (limits.min + half_range)) / half_range
    return samples.astype(np.float32, copy=False)


def check_rate(rate: float, source: str) -> None:
    if not _RATES.start <= rate < _RATES.stop:
        raise InversionError(f"{source}: a sample rate of {rate} Hz is outside {_RATES.start} to {_RATES.stop - 1} Hz")


def _read_blocks(file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    while len(block := file.read(_BLOCK, dtype="float32", always_2d=True)):
        yield block


def _conform(blocks: Iterable[np.ndarray], rate: float, source: str, meter: ClipMeter | None) -> Iterator[np.ndarray]:
    check_rate(rate, source)
    resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    length, channel_energy, mixed_energy = 0, 0.0, 0.0
    for block in blocks:
        if not np.isfinite(block).all():
            raise InversionError(f"{source}: the audio contains NaN or infinite samples")
        length += len(block)
        if meter:
            meter.watch(block)
        mono = block[:, 0]
        if (channels := block.shape[1]) > 1:
            mono = np.einsum("tc->t", block) / np.float32(channels)
            channel_energy += float(np.einsum("tc,tc->", block, block)) / channels**2
            mixed_energy += float(np.einsum("t,t->", mono, mono))
        yield resampler.resample_chunk(np.ascontiguousarray(mono)) if resampler else mono
    if not length:
        raise InversionError(f"{source}: there are no audio samples")
    if mixed_energy < 0.05 * channel_energy:
        raise InversionError(f"{source}: its channels are in opposite phase and cancel; save one of them as mono")
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

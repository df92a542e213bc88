"""Carstens articulographs (AG501, AG500): `.pos` files and their export as text."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from jaxtyping import Float

from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import read_bytes
from inversion.core.tracks import Tracks
from inversion.corpora.discovery import Item, Listing
from inversion.corpora.recording import Reader, Recording, read_sound
from inversion.corpora.sensors import spatial_channels
from inversion.corpora.tables import read_wide_rows

Sweep = Float[np.ndarray, "frames channels 7"]  # x, y, z, two angles, the fit's error, and a spare

_SUFFIXES = (".pos", ".txt", ".asc", ".tsv", ".csv")  # in order of preference
_VALUES = 7
_HEADER = re.compile(rb"AG50xDATA_V\d+\s+(\d+)\s")
_AG500_CHANNELS, _AG500_RATE = 12, 200.0
_CHANNEL_COUNTS = (_AG500_CHANNELS, 8, 16, 24)
_RATES = (250.0, _AG500_RATE, 1250.0, 100.0)
_SURVEY_FRAMES = 2000


def find(listing: Listing) -> list[Item]:
    """One item for each sweep, which may be there as pos/, rawpos/ and text."""
    sweeps: dict[Path | None, Item] = {}
    for item in sorted(listing.items(_SUFFIXES, accepts=_holds_positions), key=_preference):
        if sweeps.setdefault(item.audio, item) is not item:
            listing.quality.other_files.append(str(item.path))
    return sorted(sweeps.values(), key=lambda item: item.path)


def read(item: Item) -> Recording:
    """The position of every channel, in the file's own axes."""
    header: dict[str, str] = {}
    warnings: list[str] = []
    if item.path.suffix.lower() == ".pos":
        sweep, header = _read_binary(item.path, warnings)
    else:
        sweep = _read_export(item.path)
    if len(sweep) < 2:
        raise InversionError(f"{item.path}: it holds {len(sweep)} frames; at least 2 are needed")
    rate = float(header.get("SamplingFrequencyHz", 0)) or item.options.rate or _unstated_rate(item, sweep, warnings)
    channels = spatial_channels(f"CH{number}" for number in range(1, sweep.shape[1] + 1))
    tracks = Tracks(channels, sweep[:, :, :3].reshape(len(sweep), -1).astype(np.float32), rate)
    corrected = any(key.startswith("normpos") for key in header)
    return Recording(item, tracks, warnings=warnings, head_corrected=corrected).add_labels()


def _holds_positions(path: Path) -> bool:
    """NAME.txt may as well be the prompt, and a table may be the lab's notes."""
    if path.suffix.lower() == ".pos":
        return True
    with suppress(OSError), path.open("rb") as file:
        start = file.read(8192).replace(b"\0", b"")
        return any(len(re.findall(rb"\d+(?:[.,]\d+)?", line)) >= 3 * _VALUES for line in start.splitlines())
    return False


def _preference(item: Item) -> tuple[bool, int]:
    """rawpos/ holds the sweeps before head correction."""
    return item.path.parent.name.lower() == "rawpos", _SUFFIXES.index(item.path.suffix.lower())


def _read_binary(path: Path, warnings: list[str]) -> tuple[Sweep, dict[str, str]]:
    content = read_bytes(path)
    header: dict[str, str] = {}
    start = 0
    if content.startswith(b"AG50x"):
        size = _HEADER.match(content)
        start = int(size[1]) if size else 0
        header = dict(re.findall(r"^([^=\n]+)=([^\r\n\0]*)", content[:start].decode("latin-1"), re.M))
        stated = [header.get(key, "") for key in ("NumberOfChannels", "SamplingFrequencyHz")]
        if start > len(content) or not all(re.fullmatch(r"[1-9]\d{0,4}", number) for number in stated):
            raise InversionError(f"{path}: its header is cut off, or lacks NumberOfChannels or SamplingFrequencyHz")
        if any(key.startswith("Calf_") for key in header):
            raise InversionError(f"{path}: holds amplitudes, not positions; run CalcPos on it first")
    with np.errstate(invalid="ignore"):  # signalling NaNs
        values = np.frombuffer(content, "<f4", (len(content) - start) // 4, start).astype(float)
    channels = int(header["NumberOfChannels"]) if header else _count_channels(values, path)
    if (len(content) - start) % (4 * _VALUES * channels):
        warnings.append("it ends in the middle of a frame, and so was cut off")
    return _as_sweep(values, channels), header


def _as_sweep(values: Float[np.ndarray, " values"], channels: int) -> Sweep:
    frames = len(values) // (channels * _VALUES)
    return values[: frames * channels * _VALUES].reshape(frames, channels, _VALUES)


def _count_channels(values: Float[np.ndarray, " values"], path: Path) -> int:
    """Of a file without a header. With the right number, positions change least from frame to frame."""
    steps = {}
    for channels in _CHANNEL_COUNTS:
        positions = _as_sweep(values, channels)[:_SURVEY_FRAMES, :, :3]
        positions = np.where(np.abs(positions) < 1000, positions, np.nan)
        changes = np.abs(np.diff(positions, axis=0))
        if np.isfinite(changes).any():
            steps[channels] = np.minimum(changes[np.isfinite(changes)], 10).mean()
    angles = np.abs(values[3::_VALUES])
    if not steps or min(steps.values()) > 2 or np.mean(angles > 720) > 0.1:
        raise InversionError(f"{path}: has no AG50x header, and does not hold the frames of an AG500 either")
    return min(steps, key=steps.__getitem__)


def _read_export(path: Path) -> Sweep:
    rows = read_wide_rows(path, 3 * _VALUES)
    if rows.shape[1] % _VALUES:
        raise InversionError(
            f"{path}: has {rows.shape[1]} columns, where Carstens' export has {_VALUES} for each channel; "
            "for a table with a time column, use `import folder`"
        )
    return rows.reshape(len(rows), -1, _VALUES)


def _unstated_rate(item: Item, sweep: Sweep, warnings: list[str]) -> float:
    """The one of the machines' rates at which the sweep is as long as its audio."""
    if not item.audio:
        return _AG500_RATE  # a bite-plane recording, whose rate does not matter
    seconds = len(read_sound(item).samples()) / SAMPLE_RATE
    for rate in _RATES:
        if abs(len(sweep) / rate - seconds) < 0.08 * seconds:
            warnings.append(f"it states no rate; {rate:g} Hz fits the length of its audio")
            return rate
    raise InversionError(f"{item.path}: states no rate, and none of the usual ones fits its audio; pass --rate")


READER = Reader(find, read, ".pos file or text export", device_suffixes=_SUFFIXES, usual_axes="x,z")

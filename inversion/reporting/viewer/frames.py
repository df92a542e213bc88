"""A result's numbers, of which the viewer reads only the rows that it shows."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from inversion.core.clock import frame_times
from inversion.core.errors import InversionError

SPEECH_COLUMN = "speech"
_SCAN_BYTES = 1 << 20


class FrameColumns(NamedTuple):
    """Named as in NAME.csv: LA, LA_low, LA_high, speech and so on. Row i is frame i."""

    names: Sequence[str]
    frames: int
    read: Callable[[slice], Float[np.ndarray, "rows columns"]]


def array_columns(arrays: Mapping[str, np.ndarray]) -> FrameColumns:
    """From arrays of one length."""

    def read(rows: slice) -> Float[np.ndarray, "rows columns"]:
        return np.stack([values[rows] for values in arrays.values()], axis=1, dtype=np.float32)

    return FrameColumns(list(arrays), len(next(iter(arrays.values()))), read)


def named_columns(names: Sequence[str], values: Float[np.ndarray, "frames names"], suffix: str = "") -> dict:
    """For `array_columns`."""
    return {name + suffix: column for name, column in zip(names, values.T, strict=True)}


def unchanged_csv_columns(path: Path) -> FrameColumns:
    """From a table that is as `invert` wrote it. Only the line ends are found now: parsing an hour takes seconds."""
    stamp = path.stat().st_mtime_ns
    with path.open("rb") as file:
        names = np.loadtxt([file.readline().decode()], str, delimiter=",", quotechar='"', comments=None).tolist()
        line_starts = [np.array([file.tell()])]
        while block := file.read(_SCAN_BYTES):
            line_ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            line_starts.append(file.tell() - len(block) + line_ends + 1)
    starts = np.concatenate(line_starts)

    def read(rows: slice) -> Float[np.ndarray, "rows columns"]:
        if path.stat().st_mtime_ns != stamp:
            raise InversionError(f"{path}: has changed; load the page again")
        lines = []
        with path.open("rb") as file:
            for start in starts[:-1][rows].tolist():
                file.seek(start)
                lines.append(_with_nans(file.readline()))
        try:
            return np.loadtxt(lines, np.float32, delimiter=",", ndmin=2).reshape(len(lines), len(names))
        except ValueError:
            raise InversionError(f"{path}: damaged: its rows are not {len(names)} numbers each") from None

    return FrameColumns(names, len(starts) - 1, read)


def _with_nans(line: bytes) -> bytes:
    """In place of empty cells. Neighbouring ones share a comma, so one pass fills only every other."""
    return line.replace(b",,", b",nan,").replace(b",,", b",nan,").replace(b",\n", b",nan\n")


def edited_csv_columns(path: Path, frames: int) -> FrameColumns:
    """From a table that another program has saved again, perhaps without some rows or columns."""
    from inversion.corpora.tables import read_tracks

    tracks = read_tracks(path)
    return array_columns(named_columns(tracks.names, tracks.at(frame_times(frames))))


def hdf5_columns(path: Path) -> FrameColumns:
    """From NAME.h5."""
    import h5py

    def stored(file: h5py.File, name: str) -> h5py.Dataset:
        is_linked = name in file.keys() and not isinstance(file.get(name, getlink=True), h5py.HardLink)  # noqa: SIM118
        if is_linked or file[name].external or file[name].is_virtual:
            raise InversionError(f"{path}: its {name} lies in another file, which is not read")
        return file[name]

    try:
        with h5py.File(path) as file:
            names = stored(file, "channels").asstr()[:]
            arrays = {SPEECH_COLUMN: stored(file, "speech")[:]}
            for dataset, suffix in (("smoothed", ""), ("low", "_low"), ("high", "_high")):
                arrays |= named_columns(names, stored(file, dataset)[:], suffix)
            if "extras" in file:
                arrays |= named_columns(stored(file, "extra_channels").asstr()[:], stored(file, "extras")[:])
    except (OSError, KeyError, TypeError, ValueError, AttributeError):
        raise InversionError(f"{path}: damaged, or not an estimate") from None
    return array_columns(arrays)

"""Edinburgh Speech Tools tracks (`.ema`): MOCHA-TIMIT and mngu0."""

import re
from pathlib import Path

import numpy as np
from jaxtyping import Float

from inversion.core.errors import InversionError
from inversion.core.files import read_bytes
from inversion.corpora.clocks import clocked_tracks
from inversion.corpora.discovery import Item, Listing, file_near
from inversion.corpora.geometry import Traces
from inversion.corpora.recording import PALATE_TABLES, Reader, Recording, palate_table
from inversion.corpora.sensors import midsagittal_channels
from inversion.corpora.tables import parse_numbers, read_numbers
from inversion.corpora.wall import as_points

_Times = Float[np.ndarray, " frames"]
_Values = Float[np.ndarray, "frames channels"]

# Per corpus: the suffixes of the backward and upward axes, and millimetres per stored unit.
_LAYOUTS = {"MOCHA-TIMIT": ("_x", "_y", 0.01), "mngu0": ("_py", "_pz", 10.0)}
_SENSOR_NAMES = {"upperlip": "UL", "lowerlip": "LL", "li": "JAW"}
_REFERENCE_COILS = {"ui", "bn", "ref", "head", "nose"}
_MOCHA_ORDER = (
    *("ui_x", "li_x", "ul_x", "ll_x", "tt_x", "ui_y", "li_y", "ul_y", "ll_y", "tt_y"),
    *("tb_x", "td_x", "v_x", "*", "bn_x", "tb_y", "td_y", "v_y", "*", "bn_y"),
)
_NAME = re.compile(r"([fm][a-z]{3}\d|mngu0(?:_s\d)?)_(\d+)[a-z]?", re.I)
_HEADER_END = re.compile(rb"EST_Header_End[ \r]*\n")


def find(listing: Listing) -> list[Item]:
    """One item for each track. mngu0 keeps tracks, audio and labels in separate trees."""
    items = listing.items([".ema"], anywhere=True)
    for item in items:
        if match := _NAME.fullmatch(item.name):
            item.name_speaker(match[1].lower())
            item.text = str(int(match[2]))
    return items


def read(item: Item) -> Recording:
    """The coils' midsagittal coordinates, without the reference coils."""
    content = read_bytes(item.path)
    warnings = []
    if content.lstrip().startswith(b"EST_File"):
        names, times, values = _parse_track(content, item.path)
    else:
        names, times, values = _parse_bare_rows(content, item.path)
        warnings.append("has no EST header; its 22 columns were read in MOCHA-TIMIT's order")
    sensors, millimetres = _midsagittal(names, values, item.path)
    tracks = clocked_tracks(midsagittal_channels(sensors), times, millimetres, item.path)
    return Recording(item, tracks, warnings=warnings).add_labels()


def traces(item: Item) -> Traces:
    """`SPEAKER_pal.dat` holds mm in the corpus's own axes."""
    path = file_near(item, [f"{item.speaker}_pal.dat"])
    return Traces(as_points(read_numbers(path, 2) * [-1, 1])) if path else palate_table(item)


def _parse_track(content: bytes, path: Path) -> tuple[list[str], _Times, _Values]:
    """Channel names, times and values, with NaN where the presence flag is off."""
    head, *body = _HEADER_END.split(content, maxsplit=1)
    if not body:
        raise InversionError(f"{path}: truncated: its header has no EST_Header_End")
    header = dict(re.findall(r"^[ \t]*(\S+)[ \t]+(\S+)", head.decode("latin-1"), re.M))
    if not all(header.get(key, "").isdecimal() for key in ("NumFrames", "NumChannels")):
        raise InversionError(f"{path}: its header does not give NumFrames and NumChannels")
    frames, channels = int(header["NumFrames"]), int(header["NumChannels"])
    flagged = header.get("BreaksPresent", "false").lower() != "false"
    width = channels + 1 + flagged
    if header.get("DataType") == "ascii":
        rows = parse_numbers(body[0].decode("latin-1").splitlines(), width, f"{path}: after the header")
    elif header.get("DataType") == "binary" and header.get("ByteOrder") in ("01", "10"):
        floats = np.frombuffer(body[0], "<f4" if header["ByteOrder"] == "01" else ">f4", len(body[0]) // 4)
        with np.errstate(invalid="ignore"):  # signalling NaNs
            rows = floats[: len(floats) // width * width].reshape(-1, width).astype(float)
    else:
        raise InversionError(f"{path}: DataType must be ascii, or binary with a ByteOrder of 01 or 10")
    if len(rows) != frames or not frames:
        raise InversionError(f"{path}: truncated or damaged: it holds {len(rows)} frames, and its header says {frames}")
    values = rows[:, width - channels :]
    if flagged:
        values[rows[:, 1] == 0] = np.nan
    return [header.get(f"Channel_{index}", "*") for index in range(channels)], rows[:, 0], values


def _parse_bare_rows(content: bytes, path: Path) -> tuple[list[str], _Times, _Values]:
    """MOCHA-TIMIT as the Speech Tools print it. The coil on the upper incisor, at the origin, confirms the order."""
    try:
        rows = parse_numbers(content.decode("latin-1").splitlines(), 2 + len(_MOCHA_ORDER), path)
    except InversionError:
        raise InversionError(f"{path}: not an EST track: it does not start with 'EST_File Track'") from None
    values = np.where(rows[:, 1:2] == 0, np.nan, rows[:, 2:])
    incisor = rows[:, [2 + _MOCHA_ORDER.index("ui_x"), 2 + _MOCHA_ORDER.index("ui_y")]]
    if not np.abs(np.median(incisor, axis=0)).max() < 100:
        raise InversionError(f"{path}: has no EST header, and its columns are not in MOCHA-TIMIT's order")
    return list(_MOCHA_ORDER), rows[:, 0], values


def _midsagittal(names: list[str], values: _Values, path: Path) -> tuple[list[str], _Values]:
    names = [name.lower() for name in names]
    for backward, upward, scale in _LAYOUTS.values():
        coils = [name.removesuffix(backward) for name in names if name.endswith(backward) and name[0] != "*"]
        coils = [coil for coil in coils if coil + upward in names and coil not in _REFERENCE_COILS]
        if coils:
            columns = [names.index(coil + axis) for coil in coils for axis in (backward, upward)]
            sensors = [_SENSOR_NAMES.get(coil, coil.upper()) for coil in coils]
            return sensors, values[:, columns] * np.tile([-scale, scale], len(coils))
    raise InversionError(f"{path}: its channels are named neither as in {' nor as in '.join(_LAYOUTS)}")


READER = Reader(find, read, ".ema track file", traces=traces, trace_files=rf"{PALATE_TABLES}|.+_pal\.dat")

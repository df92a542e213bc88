"""NDI's Wave and Vox: a table with a group of columns for each sensor."""

import re
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from inversion.core.errors import InversionError
from inversion.corpora.clocks import clocked_tracks, sample_slots
from inversion.corpora.discovery import Item, Listing
from inversion.corpora.masking import without_codes
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.sensor_maps import device_name
from inversion.corpora.sensors import spatial_channels
from inversion.corpora.tables import TextTable, read_table

# "X[mm]" in Wave's files and "Tx" in Vox's, perhaps after the sensor's name, or numbered by a program that saved it.
_FIELD = re.compile(r"(?:(.*?)[ _]+)?(frame|state|status|error|q[0xyz]|t?[xyz])(?: ?[\[(]mm[\])])?(?:\.\d+)?", re.I)
_SUFFIXES = (".tsv", ".csv")
_COUNTERS = ("measid", "frame")
_MOST_LAG = 0.05  # seconds between a row's time stamp and its place on the device's own clock


@dataclass
class _SensorColumns:
    label: str
    columns: dict[str, int] = field(default_factory=dict)


def find(listing: Listing) -> list[Item]:
    """One item for each table."""
    return listing.items(_SUFFIXES)


def read(item: Item) -> Recording:
    """The position of every sensor, in the file's own axes."""
    table = read_table(item.path, lambda heading: _field_of(heading)[1] == "z", "column Tz or Z[mm]")
    sensors = _sensors(table)
    positions = [_positions(table, columns) for columns in sensors.values()]
    times = _times(table, item)
    tracks = clocked_tracks(spatial_channels(sensors), times, np.hstack(positions), item.path)
    recording = Recording(item, tracks)
    for name, columns in sensors.items():
        quaternion = _quaternion(table, columns)
        if quaternion is not None:
            recording.orientations[name] = np.full((len(tracks.values), 4), np.nan)
            recording.orientations[name][sample_slots(times)] = quaternion
    return recording.add_labels()


def _field_of(heading: str) -> tuple[str, str]:
    """The sensor's label in a heading, if any, and what the column holds, if it is one of a sensor's."""
    match = _FIELD.fullmatch(heading)
    if not match:
        return "", ""
    return match[1] or "", match[2].lower().removeprefix("t").replace("status", "state")


def _sensors(table: TextTable) -> dict[str, dict[str, int]]:
    groups = [_SensorColumns("")]
    for column, heading in enumerate(table.header):
        label, kind = _field_of(heading)
        if not kind:
            groups.append(_SensorColumns("" if "time" in heading.lower() else heading))
            continue
        if kind in groups[-1].columns:
            groups.append(_SensorColumns(""))
        groups[-1].label = label or groups[-1].label
        groups[-1].columns[kind] = column
    groups = [group for group in groups if {"x", "y", "z"} <= set(group.columns)]
    if not groups:
        raise InversionError(f"{table.path}: no sensor has the columns Tx, Ty and Tz, or X[mm], Y[mm] and Z[mm]")
    names = [device_name(group.label) for group in groups]
    if not all(names) or len(set(names)) < len(names):
        names = [f"CH{number}" for number in range(1, len(groups) + 1)]
    return {name: group.columns for name, group in zip(names, groups)}


def _positions(table: TextTable, columns: dict[str, int]) -> Float[np.ndarray, "rows 3"]:
    positions = without_codes(np.column_stack([table.numbers(columns[axis]) for axis in "xyz"]))
    # Wave's status is a number, and it leaves the cells empty. Vox's is a word.
    if "state" in columns and table.is_text(columns["state"]):
        positions[[cell.strip().upper() != "OK" for cell in table.columns[columns["state"]]]] = np.nan
    return positions


def _quaternion(table: TextTable, columns: dict[str, int]) -> Float[np.ndarray, "rows 4"] | None:
    """Of a sensor with six degrees of freedom. One with five cannot sense its roll, and NDI then writes Qz as 0."""
    parts = ("q0", "qx", "qy", "qz")
    if not set(parts) <= set(columns):
        return None
    roll = np.abs(table.numbers(columns["qz"]))
    if not ((roll > 1e-5) & (roll <= 1)).any():
        return None
    return without_codes(np.column_stack([table.numbers(columns[part]) for part in parts]))


def _times(table: TextTable, item: Item) -> Float[np.ndarray, " rows"]:
    """On the audio's clock. The stamps may waver or repeat, so the device's frame counter spaces the rows."""
    headings = [heading.lower() for heading in table.header]
    clock = next((column for column, heading in enumerate(headings) if "time" in heading), None)
    if clock is None:
        if not item.options.rate:
            raise InversionError(f"{item.path}: has no time column; pass --rate")
        return np.arange(len(table.line_numbers)) / item.options.rate
    stamps = table.numbers(clock) * (1e-3 if re.search(r"[\W_]ms\b", headings[clock]) else 1)
    counter = next((table.numbers(column) for column, name in enumerate(headings) if name in _COUNTERS), None)
    if counter is None or len(stamps) < 3 or not (np.diff(counter) > 0).all() or not np.isfinite(stamps).all():
        return stamps
    ticks = counter - counter[0]
    even = np.polyval(np.polyfit(ticks, stamps, 1), ticks)
    return even if np.abs(even - stamps).max() < _MOST_LAG else stamps


READER = Reader(find, read, ".tsv or .csv table", device_suffixes=_SUFFIXES)

"""Pellets and coils as channels named SENSOR_x and SENSOR_y: millimetres, x forward and y up."""

import re
from collections.abc import Iterable, Sequence

from inversion.core.channels import Channel, coordinate_channel

UPPER_LIP, LOWER_LIP, VELUM = "UL", "LL", "V"
TIP_NAMES = ("TT", "T1")
BODY_NAMES = ("T2", "T3", "T4", "TBL", "TF", "TM", "TB", "TD", "TR")
# Each of these is enough for a tract variable.
CONSTRICTING_SENSORS = [{UPPER_LIP, LOWER_LIP}, *({name} for name in (*TIP_NAMES, *BODY_NAMES, VELUM))]
_COORDINATE = re.compile(r"(.+)_[xyz]")


def midsagittal_channels(sensors: Iterable[str]) -> tuple[Channel, ...]:
    """The x and y of each sensor."""
    return tuple(coordinate_channel(sensor, axis) for sensor in sensors for axis in "xy")


def spatial_channels(sensors: Iterable[str]) -> tuple[Channel, ...]:
    """The x, y and z of each sensor."""
    return tuple(coordinate_channel(sensor, axis) for sensor in sensors for axis in "xyz")


def sensor_columns(channels: Sequence[Channel]) -> dict[str, dict[str, int]]:
    """For each sensor, the column of each of its axes."""
    found: dict[str, dict[str, int]] = {}
    for column, channel in enumerate(channels):
        if sensor := sensor_of(channel):
            found.setdefault(sensor, {})[channel.name[-1]] = column
    return found


def sensor_of(channel: Channel) -> str | None:
    """The sensor of which this channel is a coordinate."""
    match = _COORDINATE.fullmatch(channel.name)
    return match[1] if match and channel.unit == "mm" else None

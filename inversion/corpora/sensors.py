"""Pellets and coils as channels named SENSOR_x and SENSOR_y: millimetres, x forward and y up."""

import re
from collections.abc import Iterable

from inversion.core.channels import Channel

UPPER_LIP, LOWER_LIP, VELUM = "UL", "LL", "V"
TIP_NAMES = ("TT", "T1")
BODY_NAMES = ("T2", "T3", "T4", "TBL", "TF", "TM", "TB", "TD", "TR")
_COORDINATE = re.compile(r"(.+)_[xyz]")


def coordinate_channel(sensor: str, axis: str) -> Channel:
    return Channel(f"{sensor}_{axis}", "mm", "user", f"{axis} coordinate of sensor {sensor}")


def midsagittal_channels(sensors: Iterable[str]) -> tuple[Channel, ...]:
    return tuple(coordinate_channel(sensor, axis) for sensor in sensors for axis in "xy")


def sensor_of(channel: Channel) -> str | None:
    """The sensor of which this channel is a coordinate."""
    match = _COORDINATE.fullmatch(channel.name)
    return match[1] if match and channel.unit == "mm" else None

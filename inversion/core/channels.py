"""What a model predicts: the eight tract variables, or any other named channels."""

from collections.abc import Iterable
from dataclasses import dataclass

from inversion.core.errors import InversionError


@dataclass(frozen=True)
class Channel:
    """A named trajectory. `convention` says whose definition fixes its sign and origin."""

    name: str
    unit: str = ""
    convention: str = "user"
    definition: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


TRACT_VARIABLES = (
    Channel("LA", "mm", "tada", "lip aperture: the gap between the lips"),
    Channel("LP", "mm", "tada", "lip protrusion: larger is further forward"),
    Channel("TTCD", "mm", "tada", "tongue tip constriction degree: distance from the tip to the wall"),
    Channel("TTCL", "deg", "tada", "tongue tip constriction location: 0 is forward, 90 up"),
    Channel("TBCD", "mm", "tada", "tongue body constriction degree: distance from the body to the wall"),
    Channel("TBCL", "deg", "tada", "tongue body constriction location: 90 is up, 180 the pharynx"),
    Channel("VEL", "", "tada", "velum: the nasal port is open above 0"),
    Channel("GLO", "", "tada", "glottis: 0 is modal voicing, 0.4 wide open"),
)
TV_NAMES = tuple(channel.name for channel in TRACT_VARIABLES)


def coordinate_channel(sensor: str, axis: str) -> Channel:
    """A pellet's or coil's position in millimetres: x is forward and y is up."""
    return Channel(f"{sensor}_{axis}", "mm", "user", f"{axis} coordinate of sensor {sensor}")


# The articulator model's sensors: upper and lower lip, lower teeth, and the tongue's tip, body and dorsum.
VIRTUAL_SENSORS = ("UL", "LL", "JAW", "TT", "TB", "TD")
SENSOR_CHANNELS = tuple(coordinate_channel(sensor, axis) for sensor in VIRTUAL_SENSORS for axis in "xy")
SENSOR_NAMES = tuple(channel.name for channel in SENSOR_CHANNELS)


def merge_channels(channels: Iterable[Channel]) -> tuple[Channel, ...]:
    """Each name once, in first-seen order. Two definitions of one name are refused, never mixed."""
    merged: dict[str, Channel] = {}
    for channel in channels:
        first = merged.setdefault(channel.name, channel)
        if (first.unit, first.convention) != (channel.unit, channel.convention):
            raise InversionError(
                f"channel {channel.name} has two definitions: {first.label} in the {first.convention} convention, "
                f"and {channel.label} in the {channel.convention} convention; import all data with one convention"
            )
    return tuple(merged.values())

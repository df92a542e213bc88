"""Which of a device's channels is which sensor."""

import re
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.corpora.folders import composed
from inversion.corpora.tables import read_table

SENSOR_TABLES = r"(.+_)?sensors\.csv"
SensorMap = dict[str, str]  # from the name that a sensor is given to its name in the files

_NUMBERED = re.compile(r"(?:sensor|coil|port|channel|ch|tool|s)?[\W_]*(\d+)(?:[\W_]*id)?", re.I)
_NAME_HEADINGS = ("name", "sensor", "label", "articulator")
_CHANNEL_HEADINGS = ("channel", "ch", "port", "number", "bodypart")


def device_name(label: str) -> str:
    """CH7 for "7", "Sensor 7 Id" or "COIL-7"; any other label in capitals."""
    numbered = _NUMBERED.fullmatch(label.strip())
    return f"CH{int(numbered[1])}" if numbered else label.strip().upper()


def listed_sensors(text: str) -> list[str]:
    """The names or numbers in an option such as "1,2,3"."""
    return [
        cell.strip().upper() for cell in re.split(r"[,;]" if re.search("[,;]", text) else r"\s", text) if cell.strip()
    ]


def parse_sensor_map(given: PathLike) -> SensorMap:
    """From pairs such as "TT=7,UL=8", or from the table that `given` names."""
    if not isinstance(given, str) or "=" not in given or Path(given[:200]).is_file():
        return read_sensor_map(Path(given))
    pairs = [cell.split("=") for cell in listed_sensors(re.sub(r"\s*=\s*", "=", given))]
    if any(len(pair) != 2 for pair in pairs):
        raise InversionError(f"--sensors {given!r}: expected pairs of a name and a channel, such as TT=7,UL=8")
    return _checked([(second, first) if first.isdecimal() else (first, second) for first, second in pairs], "--sensors")


def read_sensor_map(path: Path) -> SensorMap:
    """From a table with the columns name and channel. A channel without a name is not used."""
    table = read_table(path, lambda heading: heading.lower() in _CHANNEL_HEADINGS, "column channel")
    names, channels = table.column_named(*_NAME_HEADINGS), table.column_named(*_CHANNEL_HEADINGS)
    if names is None or channels is None:
        raise InversionError(f"{path}: needs the columns name and channel")
    return _checked([(name, channel) for name, channel in zip(names, channels) if name.strip()], path)


def _checked(pairs: list[tuple[str, str]], source: object) -> SensorMap:
    found: SensorMap = {}
    for written_name, written_channel in pairs:
        name, channel = composed(written_name).strip().upper(), re.sub(r"[.,]0+$", "", written_channel.strip()).upper()
        if not re.fullmatch(r"[^\W\d][\w -]*", name) or not channel:
            raise InversionError(f"{source}: {name!r} and {channel!r} are not a sensor's name and its channel")
        if name in found:
            raise InversionError(f"{source}: {name} is given twice")
        if twin := next((other for other in found if device_name(found[other]) == device_name(channel)), None):
            raise InversionError(f"{source}: channel {channel} is given to both {twin} and {name}")
        found[name] = channel
    if not found:
        raise InversionError(f"{source}: names no sensor")
    return found

"""What the page's abbreviations stand for."""

from inversion.core.channels import TRACT_VARIABLES, Channel
from inversion.corpora.sensors import sensor_of

SCORE_TERMS = {
    "RMSE": "root-mean-square error, in the channel's unit: 0 is perfect",
    "PPMC": "Pearson product-moment correlation of the estimate with the truth: 1 is perfect, and 0 is no relation",
    "raw, smoothed": "the network's output before and after the Kalman smoother",
    "calibrated": "after fitting the estimate to the size and origin of each speaker's mouth",
}
UNIT_TERMS = {"mm": "millimetres", "deg": "degrees", "Hz": "hertz", "dB": "decibels"}
_SENSORS = {
    "UL": "upper lip",
    "LL": "lower lip",
    "JAW": "jaw",
    "TT": "tongue tip",
    "TB": "tongue body",
    "TD": "tongue dorsum",
}
_DIRECTIONS = {"x": "forward", "y": "up"}
_TRACT_VARIABLES = {channel.name: channel.definition for channel in TRACT_VARIABLES}


def meaning_of(channel: Channel) -> str:
    """In words: what it is and then, after any colon or semicolon, how to read it. Empty if that is not known."""
    sensor, axis = sensor_of(channel), channel.name[-1:]
    if sensor in _SENSORS and axis in _DIRECTIONS:
        return f"{_SENSORS[sensor]}, {_DIRECTIONS[axis]}: the position of a sensor there"
    return channel.definition or _TRACT_VARIABLES.get(channel.name, "").partition(":")[0]

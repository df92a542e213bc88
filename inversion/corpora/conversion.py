"""A speaker's masked sensors to tract variables, and the conventions of those that came ready made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inversion.core.channels import TV_NAMES, Channel
from inversion.core.errors import InversionError
from inversion.corpora.geometry import CHANNELS, Traces, derive_variables
from inversion.corpora.masking import Fate
from inversion.corpora.options import Convention
from inversion.corpora.sensors import sensor_columns, sensor_of
from inversion.corpora.speakers import SpeakerTracks
from inversion.corpora.wall import as_points

_TADA_MEDIANS = {"TTCL": (5, 120), "TBCL": (40, 200)}


def convert_speaker(speaker: SpeakerTracks, traces: Traces, convention: Convention) -> tuple[SpeakerTracks, list[str]]:
    """Replace the sensors' coordinates by tract variables; other channels stay. Also returns warnings."""
    columns = _midsagittal_columns(speaker.channels)
    if not columns:
        return speaker, []
    kept = [column for column, channel in enumerate(speaker.channels) if not sensor_of(channel)]
    if twice := [speaker.channels[column].name for column in kept if speaker.channels[column].name in TV_NAMES]:
        raise InversionError(f"the tracks already hold {', '.join(twice)}; remove those columns to derive them anew")
    sensors = {sensor: as_points(speaker.values[:, pair]) for sensor, pair in columns.items()}
    conversion = derive_variables(sensors, traces, convention)
    values, fates = [], []
    for variable in conversion.variables.values():
        fate = speaker.fates[:, [columns[sensor][0] for sensor in variable.sensors]].max(axis=1)
        fate[np.isnan(variable.values) & (fate <= Fate.BRIDGED)] = Fate.WILD
        values.append(variable.values.astype(np.float32))
        fates.append(fate)
    channels = tuple(CHANNELS[convention][name] for name in conversion.variables)
    converted = SpeakerTracks(
        channels + tuple(speaker.channels[column] for column in kept),
        np.column_stack([*values, speaker.values[:, kept]]),
        np.column_stack([*fates, speaker.fates[:, kept]]),
        speaker.originals,
    )
    return converted, conversion.notes


def declare_convention(speaker: SpeakerTracks, convention: Convention) -> tuple[SpeakerTracks, list[str]]:
    """Mark columns that came as tract variables with the convention that the user stated. Also returns warnings."""
    if convention != "tada":
        return replace(speaker, channels=tuple(CHANNELS[convention].get(c.name, c) for c in speaker.channels)), []
    warnings = []
    for channel, values in zip(speaker.channels, speaker.values.T):
        if channel.name in _TADA_MEDIANS and np.isfinite(values).any():
            low, high = _TADA_MEDIANS[channel.name]
            if channel.convention != "tada" or not low < np.nanmedian(values) < high:
                warnings.append(
                    f"{channel.name} does not look like TADA's angle in degrees; for locations in mm, "
                    "pass --convention maryland"
                )
    return speaker, warnings


def _midsagittal_columns(channels: Sequence[Channel]) -> dict[str, list[int]]:
    """Each sensor's forward and upward columns. Of three axes, z is the lateral one by now."""
    pairs = {}
    for sensor, axes in sensor_columns(channels).items():
        if len(axes) < 2 or "x" not in axes:
            raise InversionError(
                f"sensor {sensor} has the axes {', '.join(axes)}; tract variables need the two midsagittal "
                "ones: x (forward) and either y or z (up)"
            )
        pairs[sensor] = [axes["x"], axes["y"] if "y" in axes else axes["z"]]
    return pairs

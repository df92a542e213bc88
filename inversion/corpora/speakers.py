"""Masking and conversion of measured recordings, which need all of one speaker's tracks at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inversion.core.channels import TV_NAMES, Channel, merge_channels
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.corpora.geometry import CHANNELS, Convention, Traces, derive_variables
from inversion.corpora.masking import MAX_EXCURSION, Fate, distances, mask_and_bridge, mistracked
from inversion.corpora.sensors import sensor_of
from inversion.corpora.wall import as_points

_TV_EXCURSIONS = {"mm": 60.0, "deg": 180.0}  # from the speaker's median; beyond are codes such as -999
_TADA_MEDIANS = {"TTCL": (5, 120), "TBCL": (40, 200)}


class CheckedTracks(NamedTuple):
    tracks: Tracks
    status: np.ndarray  # the `Fate` of each value


@dataclass(frozen=True)
class SpeakerTracks:
    """A speaker's recordings, end to end."""

    channels: tuple[Channel, ...]
    values: np.ndarray
    status: np.ndarray
    originals: Sequence[Tracks]

    def split(self) -> list[CheckedTracks]:
        return [
            CheckedTracks(replace(original, channels=self.channels, values=self.values[rows]), self.status[rows])
            for original, rows in zip(self.originals, _rows(self.originals))
        ]


def mask_speaker(recordings: Sequence[Tracks]) -> SpeakerTracks:
    """Mask missing and wild samples and bridge short gaps: each sensor, and each other channel, on its own."""
    channels = merge_channels(channel for tracks in recordings for channel in tracks.channels)
    channels = tuple(sorted(channels, key=lambda channel: (*TV_NAMES, channel.name).index(channel.name)))
    names = [channel.name for channel in channels]
    spans = _rows(recordings)
    values = np.full((spans[-1].stop, len(channels)), np.nan, np.float32)
    for tracks, rows in zip(recordings, spans):
        values[rows, [names.index(name) for name in tracks.names]] = tracks.values
    status = np.full(values.shape, Fate.MISSING, np.uint8)
    spreads = []
    for columns in _column_groups(channels):
        block, channel = values[:, columns], channels[columns[0]]
        known = block[np.isfinite(block).all(axis=1)]
        centre = np.median(known, axis=0) if len(known) else np.zeros(len(columns))
        if sensor_of(channel) and len(known):
            spreads.append(np.median(distances(known, centre)))
        limit = _TV_EXCURSIONS.get(channel.unit, np.inf) if channel.name in TV_NAMES else np.inf
        for tracks, rows in zip(recordings, spans):
            part = block[rows]
            wild = mistracked(part, centre, tracks.rate) if sensor_of(channel) else distances(part, centre) > limit
            values[rows, columns], fate = mask_and_bridge(part, wild, tracks.rate)
            status[rows, columns] = fate[:, None]
    if spreads and max(spreads) > MAX_EXCURSION / 2 and np.median(spreads) > MAX_EXCURSION / 4:
        raise InversionError(
            f"sensors typically lie {max(spreads):.0f} mm from their median positions, so the coordinates are not in "
            "mm or the recordings share no origin; a table can give its unit in the header, as in 'TT_x (um)'"
        )
    return SpeakerTracks(channels, values, status, recordings)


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
    values, status = [], []
    for variable in conversion.variables.values():
        fate = speaker.status[:, [columns[sensor][0] for sensor in variable.sensors]].max(axis=1)
        fate[np.isnan(variable.values) & (fate <= Fate.BRIDGED)] = Fate.WILD
        values.append(variable.values.astype(np.float32))
        status.append(fate)
    channels = tuple(CHANNELS[convention][name] for name in conversion.variables)
    converted = SpeakerTracks(
        channels + tuple(speaker.channels[column] for column in kept),
        np.column_stack([*values, speaker.values[:, kept]]),
        np.column_stack([*status, speaker.status[:, kept]]),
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


def _rows(recordings: Sequence[Tracks]) -> list[slice]:
    ends = np.cumsum([0, *(len(tracks.values) for tracks in recordings)])
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _column_groups(channels: Sequence[Channel]) -> list[list[int]]:
    groups: dict[tuple[str, bool], list[int]] = {}
    for column, channel in enumerate(channels):
        sensor = sensor_of(channel)
        groups.setdefault((sensor or channel.name, bool(sensor)), []).append(column)
    return list(groups.values())


def _midsagittal_columns(channels: Sequence[Channel]) -> dict[str, list[int]]:
    axes: dict[str, dict[str, int]] = {}
    for column, channel in enumerate(channels):
        if sensor := sensor_of(channel):
            axes.setdefault(sensor, {})[channel.name[-1]] = column
    for sensor, found in axes.items():
        if len(found) != 2 or "x" not in found:
            raise InversionError(
                f"sensor {sensor} has the axes {', '.join(found)}; tract variables need exactly the two midsagittal "
                "ones: x (forward) and either y or z (up)"
            )
    return {sensor: [found[axis] for axis in sorted(found)] for sensor, found in axes.items()}

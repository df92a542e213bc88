"""The masking of measured recordings, which needs all of one speaker's tracks at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from inversion.core.channels import TV_NAMES, Channel, merge_channels
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.corpora.masking import MAX_EXCURSION, Fate, distances, mask_and_bridge, mistracked, without_codes
from inversion.corpora.sensors import sensor_of

_TV_EXCURSIONS = {"mm": 60.0, "deg": 180.0}  # from the speaker's median


class CheckedTracks(NamedTuple):
    """Masked tracks, and the `Fate` of each value."""

    tracks: Tracks
    fates: UInt8[np.ndarray, "samples channels"]


@dataclass(frozen=True)
class SpeakerTracks:
    """A speaker's recordings, end to end."""

    channels: tuple[Channel, ...]
    values: Float[np.ndarray, "samples channels"]
    fates: UInt8[np.ndarray, "samples channels"]
    originals: Sequence[Tracks]

    def split(self) -> list[CheckedTracks]:
        """The recordings again, each on its own clock."""
        return [
            CheckedTracks(replace(original, channels=self.channels, values=self.values[rows]), self.fates[rows])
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
    fates = np.full(values.shape, Fate.MISSING, np.uint8)
    spreads = []
    for columns in _column_groups(channels):
        block, channel = without_codes(values[:, columns]), channels[columns[0]]
        known = block[np.isfinite(block).all(axis=1)]
        centre = np.median(known, axis=0) if len(known) else np.zeros(len(columns))
        if sensor_of(channel) and len(known):
            spreads.append(np.median(distances(known, centre)))
        limit = _TV_EXCURSIONS.get(channel.unit, np.inf) if channel.name in TV_NAMES else np.inf
        for tracks, rows in zip(recordings, spans):
            part = block[rows]
            wild = mistracked(part, centre, tracks.rate) if sensor_of(channel) else distances(part, centre) > limit
            values[rows, columns], fate = mask_and_bridge(part, wild, tracks.rate)
            fates[rows, columns] = fate[:, None]
    if spreads and max(spreads) > MAX_EXCURSION / 2 and np.median(spreads) > MAX_EXCURSION / 4:
        raise InversionError(
            f"sensors typically lie {max(spreads):.0f} mm from their median positions, so the coordinates are not in "
            "mm or the recordings share no origin; a table can give its unit in the header, as in 'TT_x (um)'"
        )
    return SpeakerTracks(channels, values, fates, recordings)


def _rows(recordings: Sequence[Tracks]) -> list[slice]:
    ends = np.cumsum([0, *(len(tracks.values) for tracks in recordings)])
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _column_groups(channels: Sequence[Channel]) -> list[list[int]]:
    groups: dict[tuple[str, bool], list[int]] = {}
    for column, channel in enumerate(channels):
        sensor = sensor_of(channel)
        groups.setdefault((sensor or channel.name, bool(sensor)), []).append(column)
    return list(groups.values())

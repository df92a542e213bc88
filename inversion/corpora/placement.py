"""A speaker's sensors as a device recorded them, to named sensors in the head's own frame of reference."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from inversion.core.channels import coordinate_channel
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.corpora import head
from inversion.corpora.discovery import Item, Listing, file_near
from inversion.corpora.masking import without_codes
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.sensor_maps import SensorMap, device_name, listed_sensors, parse_sensor_map, read_sensor_map
from inversion.corpora.sensors import BODY_NAMES, LOWER_LIP, TIP_NAMES, UPPER_LIP, sensor_columns, sensor_of

_REFERENCE_NAME = re.compile(r"REF.*")
_MOST_LAYOUT_CHANGE = 3.0  # mm; beyond it, a reference sensor has been moved
_AXIS = re.compile(r"([-+]?)([XYZ])")


def stated_axes(text: str) -> head.Axes:
    """From the files' forward and upward axes, such as "-y,z"."""
    matches = [match for cell in listed_sensors(text) if (match := _AXIS.fullmatch(cell))]
    if not len(listed_sensors(text)) == len({match[2] for match in matches}) == 2:
        raise InversionError(f"--axes {text!r}: expected the forward axis and the upward one, such as x,z or -y,-x")
    forward, upward = (float(f"{match[1]}1") * np.eye(3)["XYZ".index(match[2])] for match in matches)
    return head.axes_from(forward, upward)


class Placement:
    """Applies the sensor map, the head correction, the bite plane and the axes to one speaker's recordings."""

    def __init__(self, listing: Listing, reader: Reader, speaker: str) -> None:
        self._listing, self._options, self._reader, self._speaker = listing, listing.options, reader, speaker
        self._maps: dict[Path, SensorMap] = {}  # by folder: sensors are glued on anew for each sitting
        self._bites: dict[Path, Recording] = {}
        self._layouts: dict[Path | None, head.Layout] = {}  # of the reference sensors, by bite-plane recording
        self._unmapped = self._uncorrected = False

    def place(self, recording: Recording) -> Recording:
        """With only the wanted sensors, named and held still. The axes are not yet turned, unless by a bite plane."""
        names = self._sensor_map(recording.item)
        stated = listed_sensors(self._options.reference)
        references = stated or [name for name in names if _REFERENCE_NAME.fullmatch(name)]
        self._unmapped |= not names
        self._uncorrected |= not (references or recording.head_corrected)
        if not (names or references or self._options.bite_plane or self._reader.is_device):
            return recording
        dropped = {_find_sensor(recording, reference, names) for reference in references}
        if names:
            wanted = {name: _find_sensor(recording, name, names) for name in names}
        else:
            wanted = {sensor: sensor for sensor in sensor_columns(recording.tracks.channels)}
            dropped |= {sensor for sensor in wanted if not np.isfinite(_paths(recording.tracks, [sensor])).any()}
        wanted = {name: sensor for name, sensor in wanted.items() if sensor not in dropped}
        if not wanted:
            raise InversionError("it has no data but from reference sensors" if references else "no sensor has data")
        tracks = _renamed(recording.tracks, wanted)
        if references or self._options.bite_plane:
            tracks = _with_paths(tracks, self._moved(_paths(tracks), recording, references, names))
        return replace(recording, tracks=tracks, orientations={})

    def orient(self, recordings: Sequence[Recording], needed: bool) -> list[Recording]:
        """Turn 3-D sensors so that x is forward and y up. `needed` says that tract variables will be derived."""
        if self._reader.is_device:
            self._remark_on_defaults()
        spatial = [one.tracks for one in recordings if _is_spatial(one.tracks)]
        if self._options.axes and not spatial:
            raise InversionError("--axes needs sensors with x, y and z; with two, the anatomy settles the directions")
        if not spatial or self._options.bite_plane or not (needed or self._options.axes or self._reader.is_device):
            return list(recordings)
        axes = self._axes(spatial, needed).astype(np.float32)
        return [
            replace(one, tracks=_with_paths(one.tracks, _paths(one.tracks) @ axes.T))
            if _is_spatial(one.tracks)
            else one
            for one in recordings
        ]

    def _sensor_map(self, item: Item) -> SensorMap:
        folder = item.path.parent
        if folder not in self._maps:
            if self._options.sensors:
                self._maps[folder] = parse_sensor_map(self._options.sensors)
            elif self._reader.is_device:
                table = file_near(item, [f"{item.speaker}_sensors.csv", "sensors.csv"], self._listing.root)
                self._maps[folder] = read_sensor_map(table) if table else {}
        return self._maps.get(folder, {})

    def _moved(self, points: head.Paths, recording: Recording, references: list[str], names: SensorMap) -> head.Paths:
        bite = self._bite_recording(recording.item) if self._options.bite_plane else None
        key = bite.item.path if bite else None
        if references:
            markers = _reference_paths(recording, references, names)
            if key not in self._layouts:
                self._layouts[key] = self._layout(bite or recording, references, names)
            if len(self._layouts[key]) != markers.shape[1]:
                raise InversionError("it has other reference sensors than the speaker's first recording")
            motion, change = head.steady_head(markers, self._layouts[key])
            if change > _MOST_LAYOUT_CHANGE:
                against = bite.item.path.name if bite else "the speaker's first recording"
                recording.warnings.append(
                    f"its reference sensors lie over {_MOST_LAYOUT_CHANGE:g} mm from their places in {against}, "
                    "so the coordinates may be offset; give each sitting its own bite-plane recording"
                )
            if (lost := np.isnan(motion.shift[:, 0]).mean()) > 0.05:
                recording.warnings.append(f"its reference sensors are missing or slip in {lost:.0%} of the frames")
            return motion.apply(points)
        assert bite
        plate = self._plate(bite, names, None)
        return (points - plate[0]) @ head.bite_axes(plate, self._upward(recording, names)).T

    def _layout(self, recording: Recording, references: list[str], names: SensorMap) -> head.Layout:
        """Where the reference sensors are held: as in this recording, or in the frame of its bite plate."""
        markers = _reference_paths(recording, references, names)
        layout = head.reference_layout(markers)
        if not self._options.bite_plane:
            return layout
        plate = self._plate(recording, names, head.steady_head(markers, layout)[0])
        # Reference sensors sit behind the ears, on the nose or brow, or over the upper teeth.
        return (layout - plate[0]) @ head.bite_axes(plate, layout.mean(axis=0) - plate[0]).T

    def _plate(self, bite: Recording, names: SensorMap, motion: head.RigidMotion | None) -> head.Layout:
        listed = listed_sensors(self._options.bite_sensors)
        if len(listed) not in (2, 3):
            raise InversionError("--bite-sensors takes the plate's front sensor, and then its one or two rear ones")
        points = _paths(bite.tracks, [_find_sensor(bite, sensor, names) for sensor in listed])
        points = motion.apply(points) if motion else points
        whole = points[np.isfinite(points).all(axis=(1, 2))]
        if not len(whole):
            raise InversionError(f"{bite.item.path}: there is no frame in which all of --bite-sensors have data")
        return np.median(whole, axis=0)

    def _upward(self, recording: Recording, names: SensorMap) -> head.Vector:
        if axes := self._options.axes or (self._reader.usual_axes if not {UPPER_LIP, LOWER_LIP} <= set(names) else ""):
            return stated_axes(axes)[1]
        lips = {lip: _find_sensor(recording, lip, names) for lip in (UPPER_LIP, LOWER_LIP)}
        homes = _homes([_renamed(recording.tracks, lips)])
        if len(homes) < 2 or len(listed_sensors(self._options.bite_sensors)) < 3:
            raise InversionError("nothing shows which side of the bite plate is up; pass --reference or --axes")
        return homes[UPPER_LIP] - homes[LOWER_LIP]

    def _bite_recording(self, item: Item) -> Recording:
        """The one closest to this recording in the tree of folders."""
        homes = item.path.absolute().parents

        def remoteness(path: Path) -> int:
            return next((step for step, home in enumerate(homes) if path.absolute().is_relative_to(home)), len(homes))

        def fits(path: Path) -> bool:
            own = bool(re.match(rf"{re.escape(item.speaker)}[_-]", path.name, re.I))
            in_home = item.home is not None and path.absolute().is_relative_to(item.home)
            return own or (in_home and item.speaker_source != "file names")

        candidates = self._listing.bite_planes
        if not Path(self._options.bite_plane).is_file():
            candidates = [path for path in candidates if fits(path)]
        if not candidates:
            raise InversionError(
                f"speaker {item.speaker} has no bite-plane recording called {self._options.bite_plane}"
            )
        path = min(candidates, key=remoteness)
        if path not in self._bites:
            self._bites[path] = self._reader.read(replace(item, path=path, audio=None, labels=None))
        return self._bites[path]

    def _axes(self, recordings: Sequence[Tracks], needed: bool) -> head.Axes:
        if self._options.axes:
            return stated_axes(self._options.axes)
        homes = _homes(recordings)
        tongue = [homes[name] for name in (*TIP_NAMES, *BODY_NAMES) if name in homes]
        if tongue and UPPER_LIP in homes and LOWER_LIP in homes:
            lips = (homes[UPPER_LIP] + homes[LOWER_LIP]) / 2
            forward = max((lips - home for home in tongue), key=np.linalg.norm)
            anatomical = head.axes_from(forward, homes[UPPER_LIP] - homes[LOWER_LIP])
            if (own := head.nearest_own_axes(anatomical)) is not None:
                return own
            self._warn(
                "the midline is askew of the files' axes, so x runs from the tongue to the lips; see --bite-plane"
            )
            return anatomical
        if self._reader.usual_axes:
            return stated_axes(self._reader.usual_axes)
        if needed:
            raise InversionError("without both lips and the tongue, nothing shows which way is forward; pass --axes")
        self._warn("the axes are the device's own; --axes or --bite-plane turns them so that x is forward and y up")
        return np.eye(3)

    def _remark_on_defaults(self) -> None:
        if self._unmapped:
            self._warn(
                "the sensors keep the device's names; for tract variables, say which is which, as in "
                "--sensors TT=7,TB=6,TD=5,UL=8,LL=9, or in a sensors.csv"
            )
        if self._uncorrected:
            self._warn("the files do not say that head movement was removed; if it was not, pass --reference")

    def _warn(self, cause: str) -> None:
        self._listing.quality.warn(self._speaker, cause)


def _find_sensor(recording: Recording, wanted: str, names: SensorMap) -> str:
    """The files' name for a sensor that the user calls by its mapped name, its number or its label."""
    present = sensor_columns(recording.tracks.channels)
    channel = names.get(wanted, wanted)
    found = (
        channel if channel in present else next((s for s in present if device_name(s) == device_name(channel)), None)
    )
    if not found:
        raise InversionError(f"{recording.item.path}: has no sensor {channel}; it has {', '.join(present) or 'none'}")
    return found


def _reference_paths(recording: Recording, references: Sequence[str], names: SensorMap) -> head.Paths:
    sensors = list(dict.fromkeys(_find_sensor(recording, reference, names) for reference in references))
    paths = _paths(recording.tracks, sensors)
    if len(sensors) >= 3:
        return paths
    for place, sensor in enumerate(sensors):
        if sensor in recording.orientations:
            return head.pose_markers(paths[:, place], recording.orientations[sensor])
    raise InversionError("head correction needs three reference sensors, or one of NDI's with six degrees of freedom")


def _is_spatial(tracks: Tracks) -> bool:
    sensors = sensor_columns(tracks.channels)
    return bool(sensors) and all(len(axes) == 3 for axes in sensors.values())


def _columns(tracks: Tracks, sensors: Iterable[str] | None = None) -> list[list[int]]:
    found = sensor_columns(tracks.channels)
    return [[column for _, column in sorted(found[sensor].items())] for sensor in sensors or found]


def _paths(tracks: Tracks, sensors: Iterable[str] | None = None) -> head.Paths:
    """Of these sensors, or of all. No-data codes are masked now, since a rotation would disguise them."""
    columns = _columns(tracks, sensors)
    if any(len(axes) != 3 for axes in columns):
        raise InversionError("head correction and the bite plane need x, y and z for every sensor")
    return np.stack([without_codes(tracks.values[:, axes]) for axes in columns], axis=1).astype(float)


def _with_paths(tracks: Tracks, paths: head.Paths) -> Tracks:
    values = tracks.values.copy()
    values[:, _columns(tracks)] = paths
    return replace(tracks, values=values)


def _renamed(tracks: Tracks, wanted: dict[str, str]) -> Tracks:
    """Only these sensors, under their new names; and any channels that are not coordinates."""
    found = sensor_columns(tracks.channels)
    kept = [(coordinate_channel(name, axis), column) for name in wanted for axis, column in found[wanted[name]].items()]
    kept += [(channel, column) for column, channel in enumerate(tracks.channels) if not sensor_of(channel)]
    channels, columns = zip(*kept)
    return replace(tracks, channels=channels, values=tracks.values[:, list(columns)])


def _homes(recordings: Sequence[Tracks]) -> dict[str, head.Vector]:
    """Each sensor's median position."""
    seen: dict[str, list[np.ndarray]] = {}
    for tracks in recordings:
        for sensor, path in zip(sensor_columns(tracks.channels), _paths(tracks).swapaxes(0, 1)):
            if len(known := path[np.isfinite(path).all(axis=1)]):
                seen.setdefault(sensor, []).append(np.median(known, axis=0))
    return {sensor: np.median(medians, axis=0) for sensor, medians in seen.items()}

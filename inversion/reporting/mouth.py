"""A midsagittal mouth from tract variables, in mm from the centre of the synthesiser's wall: x forward, y up.

The wall, the tongue's body, tip and root, and the lips' gap are the synthesiser's. The face around them is a drawing,
and the jaw, which is not a tract variable, follows its sensor or else the lips.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from inversion.core.channels import SENSOR_NAMES, TV_NAMES
from inversion.core.tracks import Tracks
from inversion.corpora.sensors import sensor_of
from inversion.synthesis.frame import BODY_RADIUS_MM, WALL_RADIUS_MM
from inversion.synthesis.radial import bite_gap, radial_variables
from inversion.synthesis.tract import pharynx_distances

OUTLINE = "#6b4a44"
GLOTTIS_Y = -50.0
_FLESH, _TONGUE, _TEETH, _MOVING, _SENSOR = "#f1ddd0", "#e39a94", "#ffffff", "#ebbcb0", "#0072B2"
_VIEW = (-52.0, -60.0, 70.0, 68.0)
_HYOID_Y = -32.0
_BITE_Y = 21.0  # the edge of the upper teeth
_WIDEST_BITE = 14.0
# What the drawing can show of each variable, and what it shows where one is not known.
_LOWEST = (0, 5, 0, 5, 0, 70, 0, 0)
_HIGHEST = (20, 17, 28, 95, 19, 200, 0.2, 0.5)
_NEUTRAL = (8, 9.1, 16, 28, 8.5, 120, 0, 0)


class MouthPart(NamedTuple):
    """A closed curve of quadratic arcs through the midpoints between its control points; a doubled one is a corner."""

    name: str
    fill: str
    points: Float[np.ndarray, "frames points 2"]  # one frame if it never moves


class Mouth(NamedTuple):
    """A drawing for each frame."""

    parts: list[MouthPart]  # from the back of the picture to its front
    view: tuple[float, float, float, float]  # left, bottom, right, top
    sensors: bool  # the parts are dots, to be shown with their names


def mouth_of(tracks: Tracks, times: Float[np.ndarray, " frames"]) -> Mouth | None:
    """The tract for tract variables, moving dots for sensor coordinates, and None for any other channels."""
    times = np.clip(times, tracks.start, tracks.times[-1])
    if set(TV_NAMES[:6]) <= {channel.name for channel in tracks.channels if channel.convention == "tada"}:
        variables = tracks.at(times, TV_NAMES)
        if {*TV_NAMES, *SENSOR_NAMES} <= set(tracks.names):  # the model of natural speech
            return tract(radial_variables(variables), bite_gap(tracks.at(times, ["JAW_y"])[:, 0]))
        # Measured variables can have another origin: pellets on the lips are far apart even when the lips are shut.
        usual = np.ma.median(np.ma.masked_invalid(variables), axis=0).filled(np.nan)
        elsewhere = ((usual < np.subtract(_LOWEST, 2)) | (usual > _HIGHEST)) & (np.arange(len(TV_NAMES)) < 6)
        return tract(np.where(elsewhere, variables - usual + _NEUTRAL, variables))
    sensors = defaultdict(list)
    for channel in sorted(tracks.channels, key=lambda channel: channel.name):
        if sensor := sensor_of(channel):
            sensors[sensor].append(channel.name)
    places = {name: tracks.at(times, [own[0], own[-1]]) for name, own in sensors.items() if len(own) > 1}
    places = {name: place for name, place in places.items() if not np.isnan(place).all()}
    if not places:
        return None
    low, high = (limit(np.concatenate(list(places.values())), axis=0) for limit in (np.nanmin, np.nanmax))
    radius = 0.5 * float((high - low).max()) + 8
    left, bottom = ((low + high) / 2 - radius).tolist()
    dot = radius / 25 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    # A masked sample is put out of view.
    parts = [
        MouthPart(name, _SENSOR, np.nan_to_num(place, nan=left - radius)[:, None] + dot)
        for name, place in places.items()
    ]
    return Mouth(parts, (left, bottom, left + 2 * radius, bottom + 2 * radius), True)


def tract(variables: Float[np.ndarray, "frames 8"], teeth_gap: Float[np.ndarray, " frames"] | None = None) -> Mouth:
    """The mouth for tract variables in TADA's geometry and, if it is known, the gap between the teeth in mm."""
    variables = np.clip(np.where(np.isnan(variables), _NEUTRAL, variables), _LOWEST, _HIGHEST)
    aperture, protrusion, *_, velum, glottis = variables.T
    jaw, upper, lower, front = lip_places(aperture, protrusion)
    if teeth_gap is not None:
        jaw = np.where(np.isnan(teeth_gap), jaw, _BITE_Y - np.minimum(teeth_gap, _WIDEST_BITE))
    palate = [polar(WALL_RADIUS_MM, angle) for angle in range(98, 44, -9)]
    face = _curve(
        (-8, 46), (-8, 39.4), *palate, (31, 27), (38, 26), (38, upper + 2), (42, upper), (front - 3, upper),
        (front + 1, upper + 3), (front, upper + 8), (47, 36), (48, 41), (50, 45), (40, 47), (15, 47),
    )  # fmt: skip
    skull = _curve(
        (-60, -70), (-60, -70), (-40, -70), (-40, -70), (-40, 20), (-40, 42), (-30, 56), (0, 58), (35, 58), (52, 53),
        (57, 46), (63, 46), (67, 52), (58, 66), (54, 76), (54, 76), (-60, 76), (-60, 76),
    )  # fmt: skip
    chin = _curve(
        (-25, -70), (-25, -70), (-25, -44), (-24, _HYOID_Y), (-4, _HYOID_Y), (17, jaw - 30), (25, jaw - 13),
        (31, jaw - 8), (37, jaw - 9), (37.5, lower - 2), (41, lower), (front - 4, lower), (front, lower - 3),
        (front - 2, lower - 9), (42, jaw - 17), (46, jaw - 28), (44, jaw - 42), (28, jaw - 47), (2, -42),
        (-3, -54), (-4, -70), (-4, -70),
    )  # fmt: skip
    upper_teeth = _curve((28.5, 29), (30, 34), (35, 33), (37.5, 26), (37, _BITE_Y), (36, _BITE_Y), (32.5, 24))
    lower_teeth = _curve(
        (29, jaw - 9), (32, jaw - 4), (33.5, jaw), (35, jaw), (36, jaw - 6), (34, jaw - 13), (30, jaw - 14)
    )
    drop = velum / _HIGHEST[6]
    soft = [polar(WALL_RADIUS_MM - drop * max(angle - 124, 0) / 5, angle) for angle in range(100, 150, 12)]
    soft_palate = _curve(
        (-3, 47), (-3, 39.9), *soft, (-35 + 6 * drop, 12 - 2 * drop), (-39 + 7 * drop, 13 - 2 * drop),
        (-41 + 8 * drop, 24 - 3 * drop), (-41 + 11 * drop, 34 - 5 * drop), (-27 + 4 * drop, 43 - 4 * drop), (-12, 46),
    )  # fmt: skip
    reach, y = 9.5 - 14 * glottis, GLOTTIS_Y
    folds = [
        _curve((x, y + 3), (x, y + 3), (x + side * reach, y + 1.5), (x + side * reach, y - 1), (x, y - 5), (x, y - 5))
        for x, side in ((-41.0, 1), (-24.0, -1))
    ]
    parts = [
        MouthPart("rear fold", _MOVING, folds[0]),
        MouthPart("front fold", _MOVING, folds[1]),
        MouthPart("velum", _MOVING, soft_palate),
        MouthPart("skull", _FLESH, skull),
        MouthPart("palate and upper lip", _FLESH, face),
        MouthPart("tongue", _TONGUE, _tongue(variables, jaw)),
        MouthPart("jaw and lower lip", _FLESH, chin),
        MouthPart("lower teeth", _TEETH, lower_teeth),
        MouthPart("upper teeth", _TEETH, upper_teeth),
    ]
    return Mouth(parts, _VIEW, False)


def lip_places(aperture: np.ndarray, protrusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The heights of the lower teeth, the upper lip and the lower lip, and how far forward the lips reach."""
    jaw = _BITE_Y - 2.5 - 0.55 * aperture
    upper = _BITE_Y - 2 + 0.25 * aperture
    return jaw, upper, upper - aperture, WALL_RADIUS_MM + protrusion


def polar(radius: np.ndarray | float, degrees: np.ndarray | float) -> Float[np.ndarray, "2 ..."]:
    """x and y of points around the wall's centre."""
    return np.stack([radius * np.cos(np.radians(degrees)), radius * np.sin(np.radians(degrees))])


def _tongue(
    variables: Float[np.ndarray, "frames 8"], jaw: Float[np.ndarray, " frames"]
) -> Float[np.ndarray, "frames points 2"]:
    tip_gap, tip_place, body_gap, body_place = variables.T[2:6]
    centre = polar(WALL_RADIUS_MM - BODY_RADIUS_MM - body_gap, body_place)
    tip = polar(WALL_RADIUS_MM - tip_gap, tip_place)
    hyoid = pharynx_distances(variables, np.array([-_HYOID_Y]))[:, 0] - WALL_RADIUS_MM
    # The blade leaves the top of the body for a raised tip, and along the tangent for a lowered one.
    towards = tip - centre
    tangent = np.arctan2(*towards[::-1]) + np.arccos(np.minimum(BODY_RADIUS_MM / np.hypot(*towards), 1))
    angles = np.linspace(185, np.clip(np.degrees(tangent), 20, 88), 10)
    body = [centre + polar(BODY_RADIUS_MM, angle) for angle in angles]
    along = (tip - body[-1]) / np.maximum(np.hypot(*(tip - body[-1])), 1e-6)
    under = np.stack([along[1], -along[0]])
    blade = [(body[-1] + tip) / 2, tip - 2.5 * along - 0.8 * under, tip + 1.2 * along, tip + 4.5 * under]
    blade.append(tip - 4.5 * along + 8 * under)
    floor = [(np.minimum(blade[-1][0] - 2, 19), np.minimum(blade[-1][1] - 3, jaw - 12)), (29, jaw - 19), (22, jaw - 38)]
    root = [(-4, _HYOID_Y - 8), (np.minimum(hyoid, -25), _HYOID_Y - 10), (hyoid - 1, _HYOID_Y + 8)]
    points = _curve(*body, *blade, *floor, *root)
    # The tongue flattens against the wall.
    reach = np.hypot(points[..., 0], np.maximum(points[..., 1], 0))
    return points * np.minimum(1, WALL_RADIUS_MM / np.maximum(reach, 1))[..., None]


def _curve(*points: tuple | np.ndarray) -> Float[np.ndarray, "frames points 2"]:
    """From (x, y) pairs in which each is a number or has one for every frame."""
    coordinates = np.broadcast_arrays(*(np.atleast_1d(value) for point in points for value in point))
    return np.stack(coordinates, axis=1).reshape(-1, len(points), 2).astype(float)

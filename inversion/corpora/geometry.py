"""One speaker's pellets or coils to tract variables. Points are complex, as in `wall`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from inversion.core.channels import TRACT_VARIABLES, TV_NAMES, Channel
from inversion.core.errors import InversionError
from inversion.corpora.options import Convention
from inversion.corpora.sensors import BODY_NAMES, LOWER_LIP, TIP_NAMES, UPPER_LIP, VELUM
from inversion.corpora.wall import (
    PerPoint,
    Points,
    Wall,
    continue_to_pharynx,
    estimate_palate,
    estimate_pharynx,
    front_to_back,
)

CHANNELS: dict[str, dict[str, Channel]] = {
    "tada": {channel.name: channel for channel in TRACT_VARIABLES},
    "maryland": {
        name: Channel(name, "mm", "maryland", definition)
        for name, definition in {
            "LA": "lip aperture: the distance between the lip sensors",
            "LP": "lip protrusion: the lower lip's x minus its median",
            "TTCD": "tongue tip constriction degree: distance from the tip to the palate",
            "TTCL": "tongue tip constriction location: the tip's median x minus its x",
            "TBCD": "tongue body constriction degree: distance from the body to the palate",
            "TBCL": "tongue body constriction location: the closest point's median x minus its x",
            "VEL": "velum: lowering from its median position",
        }.items()
    },
}
MAX_PENETRATION = 5.0  # mm; a trace is off by a little, but no sensor is further beyond the wall than this
NARROW_STRETCH = 4.0  # mm; a place whose gap is this much wider counts 1/e as much towards a location
_MOUTH_LENGTHS = (15.0, 150.0)  # mm from the lips to the rearmost tongue sensor
_VELUM_CLOSED, _VELUM_OPEN = -0.1, 0.2  # TADA's two targets
_LEAST_VELUM_TRAVEL = 3.0  # mm, so that a velum that stays shut is not stretched to look open
_CURVE_POINTS = 17
_CHUNK = 2048  # frames, so that their distances to the wall stay in the cache
_SURVEY_FRAMES = 50_000


class Traces(NamedTuple):
    """What was traced of a speaker's wall."""

    palate: Points | None = None
    pharynx: Points | None = None


class Variable(NamedTuple):
    """One tract variable, frame by frame."""

    values: PerPoint
    sensors: tuple[str, ...]  # those it was computed from


@dataclass
class Conversion:
    """A speaker's tract variables, the wall that they refer to, and what had to be guessed."""

    variables: dict[str, Variable] = field(default_factory=dict)
    wall: Wall | None = None
    notes: list[str] = field(default_factory=list)


def derive_variables(sensors: Mapping[str, Points], traces: Traces, convention: Convention = "tada") -> Conversion:
    """Every variable that these sensors give. Pass all of a speaker's frames, with masked samples as NaN."""
    result = Conversion()
    sensors = {name: points for name, points in sensors.items() if np.isfinite(points).any()}
    sensors, traces = _oriented(sensors, traces, result.notes)
    tip = [name for name in TIP_NAMES if name in sensors][:1]
    body = sorted((name for name in BODY_NAMES if name in sensors), key=lambda name: -_median(sensors[name]).real)
    found = _lip_variables(sensors, convention)
    if tip or body:
        result.wall = _build_wall([sensors[name] for name in tip + body], traces, convention, result.notes)
        for part, names in (("TT", tip), ("TB", body)):
            if names:
                degree, location = _constriction(part, [sensors[name] for name in names], result.wall, convention)
                found[f"{part}CD"] = Variable(degree, tuple(names))
                found[f"{part}CL"] = Variable(location, tuple(names))
    if VELUM in sensors:
        found["VEL"] = Variable(_velum(sensors[VELUM], convention), (VELUM,))
    if not found:
        expected = ", ".join([UPPER_LIP, LOWER_LIP, *TIP_NAMES, *BODY_NAMES, VELUM])
        raise InversionError(f"no sensor that gives a tract variable has any data; their names are {expected}")
    result.variables = {name: found[name] for name in TV_NAMES if name in found}
    return result


def _median(points: Points) -> complex:
    known = points[np.isfinite(points)]
    return complex(np.median(known.real), np.median(known.imag))


def _centred(values: PerPoint) -> PerPoint:
    return values - np.nanmedian(values) if np.isfinite(values).any() else values


def _oriented(sensors: dict[str, Points], traces: Traces, notes: list[str]) -> tuple[dict[str, Points], Traces]:
    """Check size and axes against anatomy: lips lie ahead of the tongue, and the upper lip above the lower."""
    homes = {name: _median(points) for name, points in sensors.items()}
    lips = [homes[name] for name in (UPPER_LIP, LOWER_LIP) if name in homes]
    tongue = [homes[name] for name in (*TIP_NAMES, *BODY_NAMES) if name in homes]
    forward = up = 1
    if lips and tongue:
        axis = max((np.mean(lips) - home for home in tongue), key=abs)
        if not _MOUTH_LENGTHS[0] < abs(axis) < _MOUTH_LENGTHS[1]:
            raise InversionError(f"the lips are {abs(axis):.3g} mm from the tongue, so the coordinates are not in mm")
        if abs(axis.imag) > 1.5 * abs(axis.real):
            raise InversionError("the lips and the tongue differ in y more than in x; x must run from back to front")
        if axis.real < 0:
            forward = -1
            notes.append("x grows backward in these files, and was reversed")
    if len(lips) == 2 and lips[0].imag < lips[1].imag:
        up = -1
        notes.append("y grows downward in these files, and was reversed")

    def turned(points: Points) -> Points:
        return forward * points.real + 1j * up * points.imag

    return (
        {name: turned(points) for name, points in sensors.items()},
        Traces(*(None if trace is None else turned(trace) for trace in traces)),
    )


def _lip_variables(sensors: Mapping[str, Points], convention: Convention) -> dict[str, Variable]:
    found = {}
    lips = (UPPER_LIP, LOWER_LIP)
    if UPPER_LIP in sensors and LOWER_LIP in sensors:
        found["LA"] = Variable(np.abs(sensors[UPPER_LIP] - sensors[LOWER_LIP]), lips)
        found["LP"] = Variable((sensors[UPPER_LIP] + sensors[LOWER_LIP]).real / 2, lips)
    if convention == "maryland" and LOWER_LIP in sensors:
        found["LP"] = Variable(_centred(sensors[LOWER_LIP].real), (LOWER_LIP,))
    return found


def _build_wall(tongue: Sequence[Points], traces: Traces, convention: Convention, notes: list[str]) -> Wall:
    stride = len(tongue[0]) // _SURVEY_FRAMES + 1
    positions = np.concatenate([points[np.isfinite(points)][::stride] for points in tongue])
    palate, pharynx = traces
    if palate is not None:
        palate = front_to_back(palate)
        if not _palate_fits(palate, positions):
            notes.append("the palate trace does not lie over the tongue (other units or axes?), and was not used")
            palate = pharynx = None
        elif (positions.real > palate[-1].real).mean() < 0.5:
            notes.append("the palate trace ends ahead of most tongue positions; the wall behind it is a guess")
    if palate is None:
        notes.append("the palate was estimated from the upper hull of the tongue positions")
        palate = estimate_palate(positions)
    if convention == "maryland":
        return Wall(palate)
    if pharynx is not None and not _pharynx_fits(pharynx, palate):
        notes.append("the pharynx trace is not an upright line behind the palate, and was not used")
        pharynx = None
    if pharynx is None:
        notes.append("the pharyngeal wall was estimated from the rearmost tongue positions")
        pharynx = estimate_pharynx(positions, palate)
    return Wall(continue_to_pharynx(palate, pharynx))


def _palate_fits(palate: Points, tongue: Points) -> bool:
    if len(palate) < 3 or not 15 < np.ptp(palate.real) < 120 or np.ptp(palate.imag) > 80:
        return False
    ordered = np.sort(palate)
    clearance = np.interp(tongue.real, ordered.real, ordered.imag, left=np.nan, right=np.nan) - tongue.imag
    under = clearance[np.isfinite(clearance)]
    return len(under) > 0.2 * len(tongue) and -MAX_PENETRATION < np.percentile(under, 5) < 20


def _pharynx_fits(pharynx: Points, palate: Points) -> bool:
    return np.ptp(pharynx.imag) > np.ptp(pharynx.real) and 0 < palate[-1].real - pharynx.real.mean() < 80


def _constriction(
    part: str, sensors: Sequence[Points], wall: Wall, convention: Convention
) -> tuple[PerPoint, PerPoint]:
    """The degree and the location of the constriction that the tip ("TT") or the body ("TB") makes."""
    knots = np.stack(sensors, axis=1).astype(np.complex64)
    degrees, places = [], []
    for first in range(0, len(knots), _CHUNK):
        curve = _tongue_curve(knots[first : first + _CHUNK])
        gaps = wall.distance(curve)
        place = _narrow_middle(curve, gaps)
        if part == "TT" and convention == "tada":
            # The tip's own angle would fall whenever it is lowered, as if it had moved forward.
            place = _narrow_middle(wall.lining, np.abs(curve - wall.lining))
        degrees.append(gaps.min(axis=1))
        places.append(place)
    degree, place = np.concatenate(degrees), np.concatenate(places)
    location = wall.angle(place) if convention == "tada" else -_centred(place.real)
    possible = degree > -MAX_PENETRATION
    return np.where(possible, degree, np.nan), np.where(possible, location, np.nan)


def _narrow_middle(line: Complex[np.ndarray, "*frames points"], gaps: Float[np.ndarray, "frames points"]) -> Points:
    """The mean of a line's points, weighted towards those with the smallest gaps.

    The point with the very smallest will not do: it leaps where two parts are about as close, and sticks at corners.
    """
    least = gaps.min(axis=1, keepdims=True)
    weights = np.exp((least - gaps) / NARROW_STRETCH)
    shares = weights / weights.sum(axis=1, keepdims=True)
    return (shares * line).sum(axis=1)


def _tongue_curve(knots: Complex[np.ndarray, "frames sensors"]) -> Complex[np.ndarray, "frames points"]:
    """Points along the polynomial through the sensors, from the first to the last."""
    sensors = knots.shape[1]
    if sensors == 1:
        return knots
    powers_at_knots = np.vander(np.linspace(0, 1, sensors))
    powers_at_points = np.vander(np.linspace(0, 1, _CURVE_POINTS), sensors)
    blend = powers_at_points @ np.linalg.inv(powers_at_knots)
    # Not a matrix product, whose threads cost more than they save on so few sensors.
    return np.sum([knots[:, [sensor]] * blend[:, sensor].astype(np.float32) for sensor in range(sensors)], axis=0)


def _velum(points: Points, convention: Convention) -> PerPoint:
    """Movement along the coil's main axis, lowering positive. A coil cannot tell when the port opens."""
    known = points[np.isfinite(points)]
    axis = np.exp(0.5j * np.angle(np.sum((known - known.mean()) ** 2)))
    # The velum opens downward and forward.
    lowering = (points / (axis if (axis * (1 + 2j)).real > 0 else -axis)).real
    if convention == "maryland":
        return _centred(lowering)
    closed, opened = np.nanpercentile(lowering, [5, 95])
    travel = max(opened - closed, _LEAST_VELUM_TRAVEL)
    return _VELUM_CLOSED + (_VELUM_OPEN - _VELUM_CLOSED) * (lowering - closed) / travel

"""One speaker's pellets or coils to tract variables. Points are complex, as in `wall`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from inversion.core.channels import TRACT_VARIABLES, TV_NAMES, Channel
from inversion.core.errors import InversionError
from inversion.corpora.sensors import BODY_NAMES, LOWER_LIP, TIP_NAMES, UPPER_LIP, VELUM
from inversion.corpora.wall import Wall, continue_to_pharynx, estimate_palate, estimate_pharynx, front_to_back

Convention = Literal["tada", "maryland"]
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
_MOUTH_LENGTHS = (15.0, 150.0)  # mm from the lips to the rearmost tongue sensor
_VELUM_CLOSED, _VELUM_OPEN = -0.1, 0.2  # TADA's two targets
_LEAST_VELUM_TRAVEL = 3.0  # mm, so that a velum that stays shut is not stretched to look open
_CURVE_POINTS = 17
_CHUNK = 8192
_SURVEY_FRAMES = 50_000


class Traces(NamedTuple):
    palate: np.ndarray | None = None
    pharynx: np.ndarray | None = None


class Variable(NamedTuple):
    values: np.ndarray
    sensors: tuple[str, ...]  # those it was computed from


@dataclass
class Conversion:
    variables: dict[str, Variable] = field(default_factory=dict)
    wall: Wall | None = None
    notes: list[str] = field(default_factory=list)


def tract_variables(sensors: Mapping[str, np.ndarray], traces: Traces, convention: Convention = "tada") -> Conversion:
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
                degree, location = _constriction([sensors[name] for name in names], result.wall, convention)
                found[f"{part}CD"] = Variable(degree, tuple(names))
                found[f"{part}CL"] = Variable(location, tuple(names))
    if VELUM in sensors:
        found["VEL"] = Variable(_velum(sensors[VELUM], convention), (VELUM,))
    if not found:
        expected = ", ".join([UPPER_LIP, LOWER_LIP, *TIP_NAMES, *BODY_NAMES, VELUM])
        raise InversionError(f"no sensor that gives a tract variable has any data; their names are {expected}")
    result.variables = {name: found[name] for name in TV_NAMES if name in found}
    return result


def tongue_curve(knots: np.ndarray, along: np.ndarray) -> np.ndarray:
    """The polynomial through (frames, sensors) knots at `along`, which is 0 at the first and 1 at the last."""
    count = knots.shape[1]
    powers = np.einsum("fk,pk->fp", knots, np.linalg.inv(np.vander(np.linspace(0, 1, count))).astype(np.float32))
    curve = powers[:, :1] + 0 * along
    for column in range(1, count):
        curve = curve * along + powers[:, column, None]
    return curve


def _median(points: np.ndarray) -> complex:
    known = points[np.isfinite(points)]
    return complex(np.median(known.real), np.median(known.imag))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - np.nanmedian(values) if np.isfinite(values).any() else values


def _oriented(sensors: dict[str, np.ndarray], traces: Traces, notes: list[str]) -> tuple[dict[str, np.ndarray], Traces]:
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

    def turned(points: np.ndarray) -> np.ndarray:
        return forward * points.real + 1j * up * points.imag

    return (
        {name: turned(points) for name, points in sensors.items()},
        Traces(*(None if trace is None else turned(trace) for trace in traces)),
    )


def _lip_variables(sensors: Mapping[str, np.ndarray], convention: Convention) -> dict[str, Variable]:
    found = {}
    lips = (UPPER_LIP, LOWER_LIP)
    if UPPER_LIP in sensors and LOWER_LIP in sensors:
        found["LA"] = Variable(np.abs(sensors[UPPER_LIP] - sensors[LOWER_LIP]), lips)
        found["LP"] = Variable((sensors[UPPER_LIP] + sensors[LOWER_LIP]).real / 2, lips)
    if convention == "maryland" and LOWER_LIP in sensors:
        found["LP"] = Variable(_centred(sensors[LOWER_LIP].real), (LOWER_LIP,))
    return found


def _build_wall(tongue: Sequence[np.ndarray], traces: Traces, convention: Convention, notes: list[str]) -> Wall:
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


def _palate_fits(palate: np.ndarray, tongue: np.ndarray) -> bool:
    if len(palate) < 3 or not 15 < np.ptp(palate.real) < 120 or np.ptp(palate.imag) > 80:
        return False
    ordered = np.sort(palate)
    clearance = np.interp(tongue.real, ordered.real, ordered.imag, left=np.nan, right=np.nan) - tongue.imag
    under = clearance[np.isfinite(clearance)]
    return len(under) > 0.2 * len(tongue) and -MAX_PENETRATION < np.percentile(under, 5) < 20


def _pharynx_fits(pharynx: np.ndarray, palate: np.ndarray) -> bool:
    return np.ptp(pharynx.imag) > np.ptp(pharynx.real) and 0 < palate[-1].real - pharynx.real.mean() < 80


def _constriction(sensors: Sequence[np.ndarray], wall: Wall, convention: Convention) -> tuple[np.ndarray, np.ndarray]:
    """Degree and location where the curve through these sensors comes closest to the wall."""
    knots = np.stack(sensors, axis=1).astype(np.complex64)
    closest = np.concatenate([_closest(knots[at : at + _CHUNK], wall) for at in range(0, len(knots), _CHUNK)])
    closest[~(wall.distance(closest) > -MAX_PENETRATION)] = complex(np.nan, np.nan)
    return wall.distance(closest), wall.angle(closest) if convention == "tada" else -_centred(closest.real)


def _closest(knots: np.ndarray, wall: Wall) -> np.ndarray:
    if knots.shape[1] == 1:
        return knots[:, 0]
    along = np.linspace(0, 1, _CURVE_POINTS, dtype=np.float32)
    gaps = wall.distance(tongue_curve(knots, along))
    least = gaps.argmin(axis=1)[:, None]
    # A parabola through three neighbours places the minimum between them, so locations do not move in steps.
    middle = least.clip(1, _CURVE_POINTS - 2)
    before, here, after = (np.take_along_axis(gaps, middle + shift, axis=1) for shift in (-1, 0, 1))
    bend = before - 2 * here + after
    place = np.where(bend > 1e-6, middle + (before - after) / (2 * np.maximum(bend, 1e-6)), least)
    return tongue_curve(knots, (place / (_CURVE_POINTS - 1)).clip(0, 1))[:, 0]


def _velum(points: np.ndarray, convention: Convention) -> np.ndarray:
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

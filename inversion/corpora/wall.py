"""The outer wall of the vocal tract. Points are complex numbers in mm: real is forward, imaginary is up."""

import numpy as np
from jaxtyping import Complex, Float
from scipy import ndimage, optimize, spatial

from inversion.core.errors import InversionError

Points = Complex[np.ndarray, " points"]
PerPoint = Float[np.ndarray, " points"]

PHARYNX_CLEARANCE = 20.0  # mm from the rearmost tongue positions to a pharyngeal wall that was not traced
_PHARYNX_DEPTH = 50.0  # mm of wall below the palate's end
_GRID_STEP = 0.5  # mm
_GRID_MARGIN = 60.0  # mm
_LINING_STEP, _LINING_AHEAD = 2.0, 40.0  # mm
_FRONT_STRETCH = 20.0  # mm of the wall whose direction the lining keeps
_OFF_THE_GRID = -9  # a cell for masked points
_PALATE_BIN = 2.0  # mm
_STEEPEST_FRONT, _STEEPEST_REAR = np.radians(60), np.radians(30)


class Wall:
    """A line of points, front to back, tabulated so that distances to it take one look-up."""

    def __init__(self, outline: Points) -> None:
        self.outline = outline[np.diff(outline, prepend=np.inf) != 0]
        self.centre = fit_circle(spaced_along(self.outline, 100))
        self.lining = _lining(self.outline)
        self._corner = complex(outline.real.min(), outline.imag.min()) - _GRID_MARGIN * (1 + 1j)
        forward = np.arange(self._corner.real, outline.real.max() + _GRID_MARGIN, _GRID_STEP)
        up = np.arange(self._corner.imag, outline.imag.max() + _GRID_MARGIN, _GRID_STEP)
        grid = (forward[:, None] + 1j * up).astype(np.complex64)
        self._distances = _signed_distances(grid, self.outline)

    def distance(self, points: Complex[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
        """To the closest point of the wall; negative beyond it."""
        cells = np.where(np.isfinite(points), (points - self._corner) / _GRID_STEP, _OFF_THE_GRID)
        place = [cells.real, cells.imag]
        return ndimage.map_coordinates(self._distances, place, order=1, cval=np.nan, output=np.float32)

    def angle(self, points: Complex[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
        """In degrees about `centre`, as TADA measures a location: 0 is forward, 90 up, 180 back."""
        # Measured from straight up, so that the angle wraps under the tongue and not at the pharynx.
        return 90 + np.angle((points - self.centre) * -1j, deg=True)


def as_points(rows: Float[np.ndarray, "*shape 2"]) -> Complex[np.ndarray, "*shape"]:
    """Pairs of forward and up as complex numbers."""
    return rows[..., 0] + 1j * rows[..., 1]


def front_to_back(trace: Points) -> Points:
    """The trace, starting from its front end."""
    return trace if trace[0].real > trace[-1].real else trace[::-1]


def spaced_along(line: Points, count: int) -> Points:
    """Points evenly spaced along a line."""
    lengths = _lengths_along(line)
    return np.interp(np.linspace(0, lengths[-1], count), lengths, line)


def fit_circle(points: Points) -> complex:
    """The centre of the circle with the least squared distance to the points."""

    def misfit(centre: Float[np.ndarray, "2"]) -> PerPoint:
        radii = np.abs(points - complex(*centre))
        return radii - radii.mean()

    return complex(*optimize.least_squares(misfit, [points.real.mean(), points.imag.mean() - 30]).x)


def continue_to_pharynx(palate: Points, pharynx: Points) -> Points:
    """The palate, then a curve for the soft palate that leaves it level and meets the pharyngeal wall along it."""
    upper, lower = pharynx[np.argmax(pharynx.imag)], pharynx[np.argmin(pharynx.imag)]
    down = (lower - upper) / abs(lower - upper)
    corner = upper + down * (palate[-1].imag - upper.imag) / down.imag
    span = abs(corner - palate[-1])
    along = np.linspace(0, 1, 17)[1:]
    bend = (1 - along) ** 2 * palate[-1] + 2 * along * (1 - along) * corner + along**2 * (corner + span * down)
    return np.concatenate([palate, bend, [corner + max(_PHARYNX_DEPTH, span + 1) * down]])


def estimate_palate(tongue: Points) -> Points:
    """The upper hull of tongue positions, without the steep ends where the tongue touches nothing."""
    bins = np.floor(tongue.real / _PALATE_BIN)
    # Not the very highest points: one undetected mistrack would lift the whole hull.
    tops = np.array([_high_point(tongue[bins == place]) for place in np.unique(bins)])
    if len(tops) < 4:
        raise InversionError("the tongue sensors move too little to estimate a palate from them")
    floor = tops[[0, -1]].real + 1j * (tops.imag.min() - 100)
    corners = np.concatenate([tops, floor])
    vertices = spatial.ConvexHull(np.column_stack([corners.real, corners.imag])).vertices
    hull = tops[np.sort(vertices[vertices < len(tops)])[::-1]]
    rise = np.angle(-np.diff(hull).conj())
    gentle = np.flatnonzero((rise < _STEEPEST_FRONT) & (rise > -_STEEPEST_REAR))
    return hull[gentle[0] : gentle[-1] + 2] if len(gentle) else hull


def estimate_pharynx(tongue: Points, palate: Points) -> Points:
    """An upright wall behind both the tongue and the palate."""
    back = min(np.percentile(tongue.real, 0.1) - PHARYNX_CLEARANCE, palate[-1].real - PHARYNX_CLEARANCE / 2)
    return back + 1j * (palate[-1].imag - np.array([0, _PHARYNX_DEPTH]))


def _lengths_along(line: Points) -> PerPoint:
    return np.concatenate([[0], np.cumsum(np.abs(np.diff(line)))])


def _lining(outline: Points) -> Points:
    """Evenly spaced points of the wall, carried on past its front end, where a tongue tip may go."""
    behind = np.interp(_FRONT_STRETCH, _lengths_along(outline), outline)
    ahead = (outline[0] - behind) / abs(outline[0] - behind)
    line = np.concatenate([[outline[0] + _LINING_AHEAD * ahead], outline])
    length = _lengths_along(line)[-1]
    return spaced_along(line, round(length / _LINING_STEP)).astype(np.complex64)


def _high_point(points: Points) -> complex:
    rank = int(0.999 * (len(points) - 1))
    return points[np.argpartition(points.imag, rank)[rank]]


def _signed_distances(points: Complex[np.ndarray, "*shape"], outline: Points) -> Float[np.ndarray, "*shape"]:
    """Each point's distance to the outline; negative beyond it."""
    starts, steps = outline[:-1].astype(np.complex64), np.diff(outline).astype(np.complex64)
    least = np.full(points.shape, np.inf, np.float32)
    segment = np.zeros(points.shape, int)
    for index, (start, step) in enumerate(zip(starts, steps)):
        local = (points - start) * (1 / step)  # the segment runs from 0 to 1
        squared = ((local.real - local.real.clip(0, 1)) ** 2 + local.imag**2) * abs(step) ** 2
        segment[squared < least] = index
        np.minimum(least, squared, out=least)
    local = (points - starts[segment]) / steps[segment]
    past_an_end = ((segment == 0) & (local.real < 0)) | ((segment == len(steps) - 1) & (local.real > 1))
    side = np.where((local.imag >= 0) | past_an_end, 1, -1)
    return side * np.sqrt(least)

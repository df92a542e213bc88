"""Frames of reference for 3-D sensors: removing the head's movement, the bite plane, and which way is forward.

A frame of reference here has x forward, y up and z to the speaker's right. Lengths are in mm, and NaN is missing.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from inversion.core.errors import InversionError

Paths = Float[np.ndarray, "frames sensors 3"]
Layout = Float[np.ndarray, "sensors 3"]
Vector = Float[np.ndarray, "3"]
Axes = Float[np.ndarray, "3 3"]  # the rows are the directions forward, up and right

MAX_MISFIT = 2.0  # mm by which a reference sensor may miss its place before the head's pose is not believed
_LEAST_BREADTH = 5.0  # mm; sensors closer than this to one line leave the rotation about it open
_MARKER_DISTANCE = 50.0  # mm
_MOST_SKEW = np.radians(20)  # between the midline plane and a plane of the files' own axes, for those to be kept
_MOST_PITCH = np.radians(35)  # and between the line from the tongue to the lips and their forward axis


class RigidMotion(NamedTuple):
    """A rigid movement for each frame."""

    rotation: Float[np.ndarray, "frames 3 3"]
    shift: Float[np.ndarray, "frames 3"]

    def apply(self, points: Paths) -> Paths:
        """Where the movement takes these points."""
        return points @ self.rotation.swapaxes(1, 2) + self.shift[:, None]


def fit_motion(references: Paths, target: Layout) -> RigidMotion:
    """The movement that brings each frame's sensors closest to `target` (Kabsch, 1976); NaN with fewer than three."""
    present = np.isfinite(references).all(axis=2, keepdims=True)
    counts = present.sum(axis=1, keepdims=True)
    shares = present / np.maximum(counts, 1)
    points = np.where(present, references, 0.0)
    centre = (shares * points).sum(axis=1, keepdims=True)
    target_centre = (shares * target).sum(axis=1, keepdims=True)
    covariance = (shares * (target - target_centre)).swapaxes(1, 2) @ (points - centre)
    left, _, right = np.linalg.svd(covariance)
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]  # a rotation, never a mirror image
    rotation = left @ right
    shift = target_centre - centre @ rotation.swapaxes(1, 2)
    return RigidMotion(rotation, np.where(counts >= 3, shift, np.nan)[:, 0])


def reference_layout(references: Paths) -> Layout:
    """The reference sensors in a typical pose of the head."""
    whole = references[np.isfinite(references).all(axis=(1, 2))]
    if not len(whole):
        raise InversionError("there is no frame in which all the reference sensors have data")
    # A median over a moving head would bend the layout, so the frames are first brought onto one of them.
    offsets = np.linalg.norm(whole - np.median(whole, axis=0), axis=2).sum(axis=1)
    typical = whole[offsets.argmin()]
    layout = np.median(fit_motion(whole, typical).apply(whole), axis=0)
    if _breadth(layout) < _LEAST_BREADTH:
        raise InversionError("the reference sensors lie on one line, so they cannot show how the head turns")
    return layout


def steady_head(references: Paths, target: Layout) -> tuple[RigidMotion, float]:
    """The movement that holds the head at `target`, and the mm by which the sensors' layout differs from it.

    The movement is NaN in frames whose reference sensors do not keep their distances.
    """
    own = reference_layout(references)[None]
    (placed,) = fit_motion(own, target).apply(own)
    motion = fit_motion(references, placed)
    misfits = np.linalg.norm(motion.apply(references) - placed, axis=2)
    motion.shift[(misfits > MAX_MISFIT).any(axis=1)] = np.nan
    return motion, float(np.linalg.norm(placed - target, axis=1).max())


def pose_markers(position: Float[np.ndarray, "frames 3"], quaternion: Float[np.ndarray, "frames 4"]) -> Paths:
    """Three points that move with a sensor of six degrees of freedom. The quaternion's real part comes first."""
    unit = quaternion / np.linalg.norm(quaternion, axis=1, keepdims=True)
    real, imaginary = unit[:, None, :1], unit[:, None, 1:]
    arms = _MARKER_DISTANCE * (np.eye(3) - 1 / 3)  # about the sensor, so that their mean is its position
    twist = 2 * np.cross(imaginary, arms)
    return position[:, None] + arms + real * twist + np.cross(imaginary, twist)


def bite_axes(plate: Layout, above: Vector) -> Axes:
    """From a bite plate's front sensor and its one or two rear ones. `above` points to the plate's upper side.

    With one rear sensor, `above` must also lie in the midline.
    """
    forward = plate[0] - plate[1:].mean(axis=0)
    if np.linalg.norm(forward) < _LEAST_BREADTH or (len(plate) == 3 and _breadth(plate) < _LEAST_BREADTH):
        raise InversionError("the bite plate's sensors lie too close to one point or one line to give a plane")
    if len(plate) == 2:
        return axes_from(forward, above)
    normal = np.cross(plate[1] - plate[0], plate[2] - plate[0])
    return axes_from(forward, normal if normal @ above > 0 else -normal)


def axes_from(forward: Vector, upward: Vector) -> Axes:
    """`upward` need only lie in the midline plane, on the upper side of `forward`."""
    forward = forward / np.linalg.norm(forward)
    right = np.cross(forward, upward)
    if not np.linalg.norm(right) > 1e-6:
        raise InversionError("the sensors do not show which way is up; state it with --axes")
    right = right / np.linalg.norm(right)
    return np.stack([forward, np.cross(right, forward), right])


def nearest_own_axes(axes: Axes) -> Axes | None:
    """The files' own axes, reordered and signed to match, if the midline lies along them: a lab's rotation is kept."""
    lateral = np.abs(axes[2]).argmax()
    if abs(axes[2, lateral]) < np.cos(_MOST_SKEW):
        return None
    along = np.where(np.arange(3) == lateral, 0, np.abs(axes[0])).argmax()
    if abs(axes[0, along]) < np.cos(_MOST_PITCH):
        return None
    upright = 3 - lateral - along
    return axes_from(np.sign(axes[0, along]) * np.eye(3)[along], np.sign(axes[1, upright]) * np.eye(3)[upright])


def _breadth(layout: Layout) -> float:
    """How far the sensors spread across the line that fits them best."""
    return float(np.linalg.svd(layout - layout.mean(axis=0), compute_uv=False)[1])

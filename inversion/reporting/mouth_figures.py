"""The midsagittal mouth as an animated GIF, and as the diagram that defines the tract variables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Arc, PathPatch
from matplotlib.path import Path as Curve
from matplotlib.transforms import Bbox, TransformedBbox
from PIL import Image

from inversion.core.errors import InversionError
from inversion.reporting.mouth import GLOTTIS_Y, OUTLINE, Mouth, lip_places, mouth_of, polar, tract
from inversion.reporting.scene import Scene
from inversion.reporting.style import FONT, GREY, colour, finish
from inversion.synthesis.frame import WALL_RADIUS_MM

GIF_SECONDS = 10.0  # of a longer recording, unless a range is given
_GIF_RATE = 25
_MAX_GIF_FRAMES = 3000


def write_gif(scene: Scene, path: Path, start: float = 0.0, end: float | None = None, speed: float = 1.0) -> None:
    """The scene's first estimate, or else its truth. A `speed` of 0.25 is four times slower than life."""
    first, last = scene.span(start, end)
    if (last - first) / speed * _GIF_RATE > _MAX_GIF_FRAMES:
        limit = _MAX_GIF_FRAMES // _GIF_RATE
        raise InversionError(f"{scene.title}: a GIF plays for at most {limit} s; choose a part with --start and --end")
    times = np.arange(first, last, speed / _GIF_RATE)
    mouth = mouth_of(scene.tracks, times)
    if mouth is None:
        raise InversionError(f"{scene.title}: a mouth needs the six oral tract variables, or sensor coordinates")
    figure = Figure((3.2, 3.6), dpi=110)
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0, 0.08, 1, 0.92))
    patches = _draw(axes, mouth)
    names = [axes.text(0, 0, part.name, size=FONT, va="bottom") for part in mouth.parts if mouth.sensors]
    clock, said = figure.text(0.03, 0.025, "", color=GREY), figure.text(0.97, 0.025, "", ha="right")
    finish(figure)
    tiers = [scene.labels[name] for name in ("word", "phone") if name in scene.labels]

    def frames() -> Iterator[Image.Image]:
        for frame, time in enumerate(times):
            for number, part in enumerate(mouth.parts):
                points = part.points[frame % len(part.points)]
                patches[number].set_path(_smooth(points))
                if names:
                    names[number].set_position(tuple(points[0]))
            clock.set_text(f"{time:.2f} s")
            said.set_text("   ".join(text for tier in tiers for start, end, text in tier if start <= time < end))
            canvas.draw()
            yield Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3].copy())

    images = frames()
    # One palette for all frames, so that the colours do not flicker.
    opening = next(images).quantize(128, Image.Quantize.MAXCOVERAGE)
    others = (image.quantize(palette=opening, dither=Image.Dither.NONE) for image in images)
    opening.save(path, "GIF", save_all=True, append_images=others, duration=1000 // _GIF_RATE, loop=0)


def definitions_figure() -> Figure:
    """What the eight tract variables measure."""
    values = np.array([[11, 12, 9, 52, 9, 122, 0.2, 0.3]])
    aperture, protrusion, tip_gap, tip_place, body_gap, body_place = values[0, :6]
    _, upper, lower, front = map(float, lip_places(aperture, protrusion))
    figure = Figure((7, 4.3))
    axes = figure.add_axes((0, 0, 1, 1))
    mouth = tract(values)
    _draw(axes, mouth)
    axes.set_xlim(-104, 117)
    ink: dict[str, Any] = {"color": colour(0), "zorder": 5}

    def measure(one: Any, other: Any) -> None:
        arrow = {"arrowstyle": "<|-|>", "shrinkA": 0, "shrinkB": 0, "mutation_scale": 6, "color": "k", "lw": 1}
        axes.annotate("", tuple(one), tuple(other), arrowprops=arrow, zorder=6)

    def name(title: str, meaning: str, at: Any, x: float, y: float) -> None:
        side = "left" if x > 0 else "right"
        axes.plot([at[0], x - np.sign(x)], [at[1], y + 1.5], lw=0.6, **ink)
        axes.text(x, y, title, size=FONT + 2, weight="bold", ha=side, **ink)
        axes.text(x, y - 1.5, meaning, size=FONT, ha=side, va="top")

    for gap, place, radius in ((tip_gap, tip_place, 19), (body_gap, body_place, 11)):
        axes.plot(*np.c_[(0, 0), polar(WALL_RADIUS_MM - gap, place)], "k--", lw=0.7, zorder=5)
        axes.add_patch(Arc((0, 0), 2 * radius, 2 * radius, theta2=place, color="k", lw=1, zorder=5))
        measure(polar(WALL_RADIUS_MM - gap, place), polar(WALL_RADIUS_MM, place))
    axes.plot([0, 23], [0, 0], "k--", lw=0.7, marker="o", markevery=[0], ms=3, zorder=5)
    axes.text(13, -1.5, "0°", size=FONT, va="top", zorder=5)
    measure((front - 6, lower), (front - 6, upper))
    measure((WALL_RADIUS_MM, upper + 5), (front, upper + 5))
    name("TTCD", "tongue tip constriction\ndegree (mm)", polar(WALL_RADIUS_MM - tip_gap / 2, tip_place), 73, 54)
    name("LP", "lip protrusion (mm)", (front, upper + 5), 73, 30)
    name("LA", "lip aperture (mm)", (front - 6, (upper + lower) / 2), 73, 12)
    name("TTCL", "tongue tip constriction\nlocation (degrees)", polar(19, 18), 73, -16)
    name("VEL", "velum: the nasal\nport's opening", (-36.5, 26), -57, 52)
    name("TBCD", "tongue body constriction\ndegree (mm)", polar(WALL_RADIUS_MM - body_gap / 2, body_place), -57, 12)
    name("TBCL", "tongue body constriction\nlocation (degrees)", polar(11, 110), -57, -14)
    name("GLO", "glottal opening", (-32.5, GLOTTIS_Y), -57, -44)
    return finish(figure)


def _draw(axes: Axes, mouth: Mouth) -> list[PathPatch]:
    patches = [PathPatch(_smooth(part.points[0]), fc=part.fill, ec=OUTLINE, lw=0.8) for part in mouth.parts]
    for patch in patches:
        axes.add_patch(patch).set_clip_box(TransformedBbox(Bbox.from_extents(*mouth.view), axes.transData))
    axes.set(xlim=mouth.view[::2], ylim=mouth.view[1::2], aspect="equal")
    axes.set_axis_off()
    return patches


def _smooth(points: Float[np.ndarray, "points 2"]) -> Curve:
    middles = (points + np.roll(points, -1, axis=0)) / 2
    vertices = np.concatenate([middles[-1:], np.stack([points, middles], axis=1).reshape(-1, 2)])
    return Curve(vertices, [Curve.MOVETO, *[Curve.CURVE3] * (2 * len(points))])

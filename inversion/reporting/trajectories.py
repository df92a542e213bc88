"""The main figure: a spectrogram and labels over the channels' trajectories."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import COVERAGE
from inversion.core.phones import is_pause
from inversion.core.utterance import Interval
from inversion.corpora.labels.tiers import PHONE, WORD, select_tiers, tier_speaker
from inversion.reporting.origins import with_truths_origin
from inversion.reporting.outputs import Writer
from inversion.reporting.scene import Scene
from inversion.reporting.selection import select_channels
from inversion.reporting.style import FONT, GREY, WIDTH, colour, figure_writer, finish, line_style, tidy

PAGE_SECONDS = 5.0
_LEFT, _RIGHT, _BOTTOM = 0.68, 0.12, 0.38  # margins, in inches
_SPECTROGRAM, _TIER, _CHANNEL, _GAP, _TEXT_LINE = 1.0, 0.19, 0.62, 0.07, 0.16
_LETTER = 0.62 * FONT / 72  # a typical letter's width
_WINDOW = 96  # 6 ms: a broadband spectrogram, which shows formants and not harmonics
_COLUMNS = 1600
_DYNAMIC_RANGE = 55  # dB
_GESTURE = "gesture "
_MOST_TIERS = 6


def trajectory_figure(
    scene: Scene,
    channels: Sequence[str] = (),
    start: float = 0.0,
    end: float | None = None,
    raw: bool = False,
    gestures: bool = False,
    width: float = WIDTH,
    title: str | None = None,
    landmarks: bool = False,
) -> Figure:
    """`raw` adds the unsmoothed output, `gestures` the gestural score, and `landmarks` the first estimate's gestures.

    `width` is in inches.
    """
    span = scene.span(start, end)
    return _page(_Content.of(scene, channels, landmarks), span, raw=raw, gestures=gestures, width=width, title=title)


class _Content(NamedTuple):
    """What all pages of a recording share, and so is worked out once."""

    scene: Scene  # whose estimates have the truth's origin
    shown: list[Channel]
    shifts: dict[str, list[float]]  # by channel: what was added to each estimate for that
    landmarks: dict[str, Float[np.ndarray, "gestures 7"]]

    @classmethod
    def of(cls, scene: Scene, channels: Sequence[str], landmarks: bool) -> "_Content":
        found = _find_all_landmarks(scene, channels) if landmarks else {}
        scene, shown = select_channels(scene, channels)
        scene, shifts = with_truths_origin(scene, shown)
        return cls(scene, shown, shifts, found)


def _find_all_landmarks(scene: Scene, channels: Sequence[str]) -> dict[str, Float[np.ndarray, "gestures 7"]]:
    from inversion.measures.landmarks import gesture_channels  # scipy.signal is slow to load
    from inversion.reporting.landmarks import scene_landmarks

    if not scene.estimates:
        raise InversionError(f"{scene.title}: landmarks are an estimate's; name a --model")
    names = [name for name in gesture_channels(scene.estimate) if name in channels or not channels]
    return {name: np.reshape([one.landmarks for one in scene_landmarks(scene, name)], (-1, 7)) for name in names}


def _page(
    content: _Content,
    span: tuple[float, float],
    raw: bool = False,
    gestures: bool = False,
    width: float = WIDTH,
    title: str | None = None,
) -> Figure:
    scene = content.scene
    if gestures and not any(name.startswith(_GESTURE) for name in scene.labels):
        raise InversionError(f"{scene.title}: has no gestural score; synthetic corpora have one")
    tiers = _shown_tiers(scene)
    figure = Figure()
    spectrogram = figure.add_axes((0, 0, 1, 1))
    _draw_spectrogram(spectrogram, scene.audio, span)
    panels = [(spectrogram, _SPECTROGRAM, 0.0)]
    for name in tiers:
        panels.append((figure.add_axes((0, 0, 1, 1)), _TIER, 0.0))
        _draw_tier(panels[-1][0], name, _within(scene.labels[name], span), span, width)
    legend: dict[str, Artist] = {}
    finest = select_tiers(scene.labels, PHONE) or tiers[-1:]
    boundaries = [interval.start for name in finest for interval in _within(scene.labels[name], span)]
    for channel in content.shown:
        axes = figure.add_axes((0, 0, 1, 1))
        legend |= _draw_channel(axes, scene, channel, span, raw)
        if channel.name in content.shifts:
            _note_shifts(axes, channel, content.shifts[channel.name])
        if channel.name in content.landmarks:
            legend |= _draw_landmarks(axes, scene, channel.name, content.landmarks[channel.name], span)
        if gestures:
            legend |= _draw_gestures(axes, _within(scene.labels.get(_GESTURE + channel.name, ()), span))
        axes.vlines(boundaries, 0, 1, "#dddddd", lw=0.4, zorder=0, transform=axes.get_xaxis_transform())
        panels.append((axes, _CHANNEL, _GAP))
    _lay_out(figure, panels, scene.title if title is None else title, legend, span, width)
    return finish(figure)


def pages(start: float, end: float, seconds: float = PAGE_SECONDS) -> list[tuple[float, float]]:
    """Ranges of equal length, so that all pages have one time scale."""
    edges = np.linspace(start, end, max(1, math.ceil((end - start) / seconds - 0.1)) + 1).tolist()
    return list(pairwise(edges))


def page_writers(
    scene: Scene,
    path: Path,
    start: float = 0.0,
    end: float | None = None,
    page_seconds: float = PAGE_SECONDS,
    channels: Sequence[str] = (),
    landmarks: bool = False,
    **options: Any,
) -> dict[Path, Writer]:
    """One PDF of all pages, or an image for each: NAME.page1.png and so on, where there are several."""
    spans = pages(*scene.span(start, end), page_seconds)
    content = _Content.of(scene, channels, landmarks)
    drawers = [partial(_page, content, span, **options) for span in spans]

    def write_pdf(scratch: Path) -> None:
        from matplotlib.backends.backend_pdf import PdfPages

        with PdfPages(scratch) as document:
            for draw in drawers:
                document.savefig(draw(), dpi=300)

    if path.suffix.lower() == ".pdf":
        return {path: write_pdf}
    if len(drawers) == 1:
        return {path: figure_writer(drawers[0])}
    digits = len(str(len(drawers)))
    return {
        path.with_suffix(f".page{page:0{digits}}{path.suffix}"): figure_writer(draw)
        for page, draw in enumerate(drawers, 1)
    }


def _shown_tiers(scene: Scene) -> list[str]:
    """Each speaker's words over their phones; or, with neither, the first few tiers."""
    names = select_tiers(scene.labels, WORD) + select_tiers(scene.labels, PHONE)
    if names:
        return sorted(names, key=tier_speaker)[:_MOST_TIERS]
    return [name for name in scene.labels if not name.startswith(_GESTURE)][:3]


def _within(intervals: Sequence[Interval], span: tuple[float, float]) -> list[Interval]:
    return [
        Interval(max(start, span[0]), min(end, span[1]), text)
        for start, end, text in intervals
        if end > span[0] and start < span[1]
    ]


def _draw_spectrogram(axes: Axes, audio: Float[np.ndarray, " samples"], span: tuple[float, float]) -> None:
    centres = np.linspace(*span, min(_COLUMNS, 2 + int(1000 * (span[1] - span[0])))) * SAMPLE_RATE
    frames = audio.take(centres.astype(int)[:, None] + np.arange(_WINDOW + 1) - _WINDOW // 2, mode="clip")
    emphasised = frames[:, 1:] - 0.97 * frames[:, :-1]
    level = 20 * np.log10(np.abs(np.fft.rfft(emphasised * np.hanning(_WINDOW), 256)) + 1e-9)
    top = max(np.quantile(level, 0.999), -100)  # digital silence is white
    extent = (*span, 0, SAMPLE_RATE / 2000)
    axes.imshow(level.T, "Greys", aspect="auto", origin="lower", extent=extent, vmin=top - _DYNAMIC_RANGE, vmax=top)
    axes.set_yticks([2, 4, 6, 8])
    _name_axis(axes, "kHz")


def _draw_tier(axes: Axes, name: str, intervals: list[Interval], span: tuple[float, float], width: float) -> None:
    axes.vlines([edge for interval in intervals for edge in interval[:2]], 0, 1, GREY, lw=0.5)
    inches_per_second = (width - _LEFT - _RIGHT) / (span[1] - span[0])
    for start, end, text in intervals:
        text = " ".join(text.split())
        if not is_pause(text):
            fit = (end - start) * inches_per_second / (len(text) * _LETTER)
            if fit < 0.4 and (start == span[0] or end == span[1]):
                continue  # a sliver at the edge, whose label would cover its neighbour's
            # A short label that is too wide for its interval is turned, so that it does not run into the next.
            turned = fit < 0.65 and 2 <= len(text) <= 3
            size = 5 if turned else float(np.clip(FONT * fit, 5, FONT))
            middle, angle = (start + end) / 2, 90 if turned else 0
            axes.text(middle, 0.46, text, size=size, rotation=angle, ha="center", va="center", clip_on=True)
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel(name[:10], size=FONT - 1, rotation=0, ha="right", va="center", color=GREY)


def _name_axis(axes: Axes, name: str) -> None:
    axes.set_ylabel(name, size=FONT, va="top")


def _draw_channel(
    axes: Axes, scene: Scene, channel: Channel, span: tuple[float, float], raw: bool
) -> dict[str, Artist]:
    drawn: dict[str, Artist] = {}
    if scene.truth and channel.name in scene.truth.names:
        part = _frames(scene.truth.times, span)
        line = axes.plot(scene.truth.times[part], scene.truth[channel.name][part], "k", lw=1, zorder=3)
        drawn[f"truth: {scene.targets}"] = line[0]
    alone = len(scene.estimates) == 1
    for number, (name, estimate) in enumerate(scene.estimates.items()):
        if channel.name not in estimate.names:
            continue
        part, column = _frames(estimate.times, span), estimate.names.index(channel.name)
        shown = replace(estimate, smoothed=estimate.smoothed[part, column], deviation=estimate.deviation[part, column])
        times, (low, high) = estimate.times[part], shown.interval
        # Solid black is the truth, so beside it the estimates start with a dashed line.
        style: dict[str, Any] = line_style(number + 1 if scene.truth else number) | {"color": colour(number)}
        drawn[name] = axes.plot(times, shown.smoothed, zorder=4, **style)[0]
        if np.isnan(shown.deviation).all():  # an extra
            continue
        band = axes.fill_between(times, low, high, color=colour(number), alpha=0.2 if alone else 0.1, lw=0)
        drawn.setdefault(f"{COVERAGE:.0%} interval", band)
        if raw:
            line = axes.plot(times, estimate.raw[part, column], color=colour(1 if alone else number), lw=0.5)
            drawn.setdefault("raw", line[0])
    # The truth shows where an estimate means little; without it, a veil has to.
    if scene.estimates and not scene.truth and not scene.estimate.speech[_frames(scene.estimate.times, span)].all():
        edges = np.flatnonzero(np.diff(~scene.estimate.speech, prepend=False, append=False)).reshape(-1, 2)
        gaps = _within([Interval(first, last, "") for first, last in (edges - 0.5) / FRAME_RATE], span)
        bars, across = [(start, end - start) for start, end, _ in gaps], axes.get_xaxis_transform()
        drawn["no speech"] = axes.broken_barh(bars, (0, 1), fc="#ececec", alpha=0.7, zorder=5, transform=across)
    axes.margins(y=0.1)
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], min_n_ticks=2))
    axes.ticklabel_format(useOffset=False)
    _name_axis(axes, channel.name[:14] + (f"\n({channel.unit})" if channel.unit else ""))
    return drawn


def _frames(times: Float[np.ndarray, " frames"], span: tuple[float, float]) -> slice:
    first, last = np.searchsorted(times, span)
    return slice(max(first - 1, 0), last + 1)


def _note_shifts(axes: Axes, channel: Channel, shifts: Sequence[float]) -> None:
    amounts = " and ".join(f"{shift:+.1f}" for shift in shifts)
    note = f"offset removed: estimate moved by {amounts} {channel.unit}"
    backing = {"fc": "w", "ec": "none", "alpha": 0.7, "pad": 0.5}
    axes.text(1, 1, note, size=FONT - 2, ha="right", va="top", transform=axes.transAxes, bbox=backing, zorder=11)


def _draw_landmarks(
    axes: Axes, scene: Scene, name: str, landmarks: Float[np.ndarray, "gestures 7"], span: tuple[float, float]
) -> dict[str, Artist]:
    """Marks on the curve itself, since neighbouring gestures overlap."""
    on_page = landmarks[(landmarks[:, -1] > span[0]) & (landmarks[:, 0] < span[1])]
    onset, closing, target, maximum, release, opening, offset = on_page.T
    plateaus = np.column_stack([np.linspace(target, release, 8, axis=1), np.full(len(on_page), np.nan)]).ravel()
    marks: dict[str, tuple[np.ndarray, dict[str, Any]]] = {
        "onset": (onset, {"marker": ">", "mfc": "w"}),
        "peak velocity": (np.concatenate([closing, opening]), {"marker": "x"}),
        "target to release": (plateaus, {"ls": "-", "lw": 3, "color": colour(4), "zorder": 3.5}),
        "maximum": (maximum, {"marker": "o"}),
        "offset": (offset, {"marker": "<", "mfc": "w"}),
    }
    usual: dict[str, Any] = {"ls": "", "color": "k", "ms": 2.8, "mew": 0.5, "zorder": 6, "scalex": False}
    known_times, values = scene.estimate.times, scene.estimate[name]
    return {
        label: axes.plot(times, np.interp(times, known_times, values), **(usual | style))[0]
        for label, (times, style) in marks.items()
    }


def _draw_gestures(axes: Axes, gestures: list[Interval]) -> dict[str, Artist]:
    drawn: dict[str, Artist] = {}
    for number, (start, end, text) in enumerate(sorted(gestures)):
        drawn["gesture, with target"] = axes.axvspan(start, end, fc=f"{colour(4)}38", ec=colour(4), lw=0.5, zorder=1)
        height, across = 0.97 - 0.17 * (number % 2), axes.get_xaxis_transform()
        axes.text((start + end) / 2, height, text, size=5.5, ha="center", va="top", transform=across, clip_on=True)
    return drawn


def _lay_out(
    figure: Figure,
    panels: list[tuple[Axes, float, float]],
    title: str,
    legend: dict[str, Artist],
    span: tuple[float, float],
    width: float,
) -> None:
    """Panels, each with its height and the gap above it, are placed in inches: text keeps its size at any width."""
    title_lines = textwrap.wrap(title, int((width - 0.2) / _LETTER), max_lines=3, placeholder="…")
    entries = [0.45 + len(name) * _LETTER * 0.8 for name in legend]
    columns = max(1, len(legend) if sum(entries) < width else int(width / max(entries)))
    head = 0.08 + _TEXT_LINE * len(title_lines)
    top = head + 0.08 + _TEXT_LINE * math.ceil(len(legend) / columns)
    height = top + sum(size + gap for _, size, gap in panels) + _BOTTOM
    figure.set_size_inches(width, height)
    figure.text(0.5, 1 - 0.06 / height, "\n".join(title_lines), size=FONT + 0.5, ha="center", va="top")
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 1 - head / height), "ncols": columns}
    spacing: dict[str, Any] = {"borderaxespad": 0, "borderpad": 0.1, "columnspacing": 1.2, "handletextpad": 0.5}
    figure.legend(list(legend.values()), list(legend), fontsize=FONT - 1, frameon=False, **place, **spacing)
    for axes, size, gap in panels:
        top += gap + size
        axes.set_position((_LEFT / width, 1 - top / height, 1 - (_LEFT + _RIGHT) / width, size / height))
        axes.set_xlim(span)
        tidy(axes)
        if size != _TIER:
            axes.yaxis.set_label_coords((0.05 - _LEFT) / (width - _LEFT - _RIGHT), 0.5)
        if axes is not panels[-1][0]:
            axes.set_xticks([])
    panels[-1][0].set_xlabel("time (s)", size=FONT, labelpad=2)

"""Figures of scores and of training."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from inversion.reporting.style import FONT, GREY, WIDTH, colour, finish, line_style, tidy
from inversion.reporting.tables import UNDEFINED, counted

_MAX_NUMBERED_CELLS = 600
_MAX_NAMED_SPEAKERS = 100


def scores_figure(metrics: Mapping[str, Any], width: float = WIDTH) -> Figure:
    """PPMC per channel with its interval and, for several speakers, per speaker. `metrics` is a metrics.json."""
    names, speakers = list(metrics["smoothed"]), metrics["per_speaker"]
    heights = [2.2]
    if len(speakers) > 1:
        heights.append(0.4 + 0.16 * min(len(speakers), _MAX_NAMED_SPEAKERS))
    figure = Figure((width, 0.5 + sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    _draw_channel_scores(panels[0], metrics)
    if len(speakers) > 1:
        _draw_speaker_scores(panels[1], speakers, names)
    crowded = sum(len(name) + 1 for name in names) > 11 * width
    for panel in panels:
        panel.set_xticks(range(len(names)), names, rotation=90 if crowded else 0)
        panel.set_xlim(-0.5, len(names) - 0.5)
        tidy(panel)
    figure.suptitle(
        f"{counted(metrics['utterances'], 'utterance')}, scored against {metrics['targets']}", size=FONT, wrap=True
    )
    return finish(figure)


def _draw_channel_scores(axes: Axes, metrics: Mapping[str, Any]) -> None:
    styles: dict[str, dict[str, Any]] = {
        "raw": {"color": colour(1), "marker": "s", "mfc": "w"},
        "smoothed": {"color": colour(0), "marker": "o"},
    }
    for (kind, style), shift in zip(styles.items(), (-0.13, 0.13)):
        scores = metrics[kind].values()
        places = np.arange(len(scores)) + shift
        intervals = np.array([score.get("ppmc_interval") or (np.nan, np.nan) for score in scores])
        axes.vlines(places, *intervals.T, color=style["color"], lw=1)
        axes.plot(places, np.array([score["ppmc"] for score in scores], float), ls="", ms=4, label=kind, **style)
    for place, score in enumerate(metrics["smoothed"].values()):
        if score["ppmc"] is None:
            across = axes.get_xaxis_transform()
            axes.text(place, 0.5, UNDEFINED, size=FONT - 1, color=GREY, rotation=90, va="center", transform=across)
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
    axes.set_ylabel("PPMC, with 95% interval", size=FONT)
    axes.grid(axis="y", color="#e5e5e5", lw=0.5)
    axes.legend(fontsize=FONT - 1, frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)


def _draw_speaker_scores(axes: Axes, speakers: Mapping[str, Any], channels: Sequence[str]) -> None:
    cells = np.array([[own["smoothed"][name]["ppmc"] for name in channels] for own in speakers.values()], float)
    axes.imshow(cells, "cividis", aspect="auto", vmin=0, vmax=1)
    step = math.ceil(len(speakers) / _MAX_NAMED_SPEAKERS)
    axes.set_yticks(range(0, len(speakers), step), [name[:20] for name in list(speakers)[::step]])
    axes.set_title("smoothed PPMC per speaker (dark 0, light 1)", size=FONT)
    if cells.size <= _MAX_NUMBERED_CELLS:
        for (row, column), value in np.ndenumerate(cells):
            text = "n/a" if np.isnan(value) else f"{value:.2f}"
            shade = "w" if value < 0.55 else "k"
            axes.text(column, row, text, size=FONT - 2, color=shade, ha="center", va="center")


def learning_figure(histories: Mapping[str, Sequence[Mapping[str, Any]]], width: float = WIDTH) -> Figure:
    """Loss against steps and against time, for each named history.json. A dot marks the weights that were kept."""
    columns = 2 if width > 5 else 1
    figure = Figure((width, 2.8 if columns == 2 else 4.4), layout="constrained")
    legend = {}
    for axes, clock in zip(figure.subplots(2 // columns, columns), ("step", "seconds")):
        for number, (name, history) in enumerate(histories.items()):
            for member in {row["member"] for row in history}:
                rows = [row for row in history if row["member"] == member]
                times, loss, validation = np.array([(row[clock], row["loss"], row["validation"]) for row in rows]).T
                kept = max((n for n, row in enumerate(rows) if row.get("kept")), default=validation.argmin())
                legend[f"{name}: validation"] = axes.plot(times, validation, **line_style(number))[0]
                legend[f"{name}: training"] = axes.plot(times, loss, color=colour(number), lw=0.6, alpha=0.6)[0]
                axes.plot(times[kept], validation[kept], "o", color=colour(number), ms=4)
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set_xlabel(clock, size=FONT)
        axes.set_ylabel("loss", size=FONT)
        tidy(axes)
    handles = list(legend.values())
    figure.legend(handles, list(legend), loc="outside upper center", ncols=columns, fontsize=FONT - 1, frameon=False)
    return finish(figure)

"""Mean trajectories under several conditions."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from inversion.core.arithmetic import ceil_divide
from inversion.core.channels import Channel
from inversion.measures.averages import BAND_COVERAGE, Average, average_trajectory
from inversion.reporting.style import FONT, GREY, WIDTH, colour, finish, line_style, tidy
from inversion.reporting.tables import counted

_PANEL_WIDTH, _PANEL_HEIGHT = 1.7, 1.55  # inches; the width is the least
_LETTERS_PER_INCH = 17


class Condition(NamedTuple):
    """The tokens that make one line."""

    name: str
    curves: Float[np.ndarray, "tokens points channels"]
    speakers: Sequence[str]  # of each token

    @property
    def speaker_count(self) -> int:
        return len(set(self.speakers))

    def average(self) -> Average:
        """Over speakers; or, where there is only one, over tokens."""
        tokens = [str(number) for number in range(len(self.speakers))]
        return average_trajectory(self.curves, self.speakers if self.speaker_count > 1 else tokens)


class Contrast(NamedTuple):
    """All that a condition figure shows."""

    by: str  # what the conditions are levels of
    conditions: Sequence[Condition]
    channels: Sequence[Channel]
    times: Float[np.ndarray, " points"]  # from 0 to 1, or in seconds from `boundary`
    boundary: str = ""  # "start", "middle" or "end" of each token; none in normalised time
    selection: str = ""  # which tokens these are


def contrast_figure(contrast: Contrast, width: float = WIDTH) -> Figure:
    """A panel for each channel, with each condition's mean and 95% band. `width` is in inches."""
    rows = ceil_divide(len(contrast.channels), max(1, int(width / _PANEL_WIDTH)))
    columns = ceil_divide(len(contrast.channels), rows)
    labels = [
        f"{one.name[:30]} ({counted(len(one.curves), 'token')}, {counted(one.speaker_count, 'speaker')})"
        for one in contrast.conditions
    ]
    legend_columns = int(np.clip(width * _LETTERS_PER_INCH // (max(map(len, labels)) + 6), 1, len(labels)))
    note = textwrap.wrap(_note(contrast), int(width * _LETTERS_PER_INCH))
    margins = 0.55 + 0.14 * (math.ceil(len(labels) / legend_columns) + len(note))
    figure = Figure((width, rows * _PANEL_HEIGHT + margins), layout="constrained")
    averages = [condition.average() for condition in contrast.conditions]
    times = contrast.times * 1000 if contrast.boundary else contrast.times
    clock = f"ms from the token's {contrast.boundary}" if contrast.boundary else "normalised time"
    for column, channel in enumerate(contrast.channels):
        axes = figure.add_subplot(rows, columns, column + 1)
        for number, (mean, low, high) in enumerate(averages):
            axes.plot(times, mean[:, column], **line_style(number))
            axes.fill_between(times, low[:, column], high[:, column], color=colour(number), alpha=0.18, lw=0)
        if contrast.boundary:
            axes.axvline(0, color=GREY, lw=0.5, zorder=0)
        if column + columns >= len(contrast.channels):
            axes.set_xlabel(clock, size=FONT)
        axes.set_xlim(times[0], times[-1])
        axes.set_ylabel(channel.label, size=FONT)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        tidy(axes)
    lines = figure.axes[0].lines[: len(labels)]
    looks: dict = {"fontsize": FONT - 1, "title_fontsize": FONT, "frameon": False, "ncols": legend_columns}
    figure.legend(lines, labels, title=contrast.by, loc="outside upper center", **looks)
    figure.supxlabel("\n".join(note), size=FONT - 1, color=GREY)
    return finish(figure)


def _note(contrast: Contrast) -> str:
    are_several = {condition.speaker_count > 1 for condition in contrast.conditions}
    resampled = "speakers" if True in are_several else "tokens"
    if len(are_several) > 1:
        resampled += ", or a lone speaker's tokens"
    selection = f"Tokens with {contrast.selection}. " if contrast.selection else ""
    return f"{selection}Estimated from sound. Bands: {BAND_COVERAGE:.0%}, from resampling {resampled}."

"""What all figures share. Everything is set on the figure itself, so Matplotlib's global settings stay the user's."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from inversion.reporting.outputs import Writer

WIDTH = 7.0  # inches: a journal's page; one column is about 3.4
FONT = 8
GREY = "#666666"
# Okabe and Ito's palette, which colour-blind readers can tell apart; dashes do the same in greyscale.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_DASHES = ("-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (8, 2)))


def colour(number: int) -> str:
    """The palette's colour for the line of this number."""
    return _COLOURS[number % len(_COLOURS)]


def line_style(number: int) -> dict:
    """Keywords of `Axes.plot` for the line of this number."""
    return {"color": colour(number), "linestyle": _DASHES[number % len(_DASHES)], "linewidth": 1.2}


def tidy(axes: Axes) -> None:
    """Thin spines on two sides only, and small ticks."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set(linewidth=0.6, zorder=10)
    axes.tick_params(labelsize=FONT - 1, length=2, width=0.6, pad=2)


def finish(figure: Figure) -> Figure:
    """Keep a dollar sign in a name or label from starting a formula."""
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    return figure


def figure_writer(draw: Callable[[], Figure]) -> Writer:
    """Draws only when it writes, so that a hundred pages are never in memory together."""

    def write(path: Path) -> None:
        figure = draw()
        figure.savefig(path, dpi=200 if figure.get_figwidth() > 5 else 300)

    return write

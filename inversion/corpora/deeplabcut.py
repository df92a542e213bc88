"""DeepLabCut's tables of points that it followed in a video or an ultrasound film."""

import re
from pathlib import Path

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.corpora.clocks import clocked_tracks
from inversion.corpora.options import ImportOptions
from inversion.corpora.sensors import midsagittal_channels
from inversion.corpora.tables import TextTable, split_row, table_under

_HEADING_ROW = re.compile(r' *"?(individuals|bodyparts|coords)"? *([\t;,|])', re.I)
_SEARCH_LINES = 20
_PARTS = ("x", "y", "likelihood")


def is_deeplabcut(lines: list[str]) -> bool:
    """Whether a table starts with DeepLabCut's rows of headings."""
    return {"bodyparts", "coords"} <= set(_heading_rows(lines))


def deeplabcut_tracks(path: Path, lines: list[str], options: ImportOptions) -> Tracks:
    """Each body part as a sensor, in mm with y up. Points that the network doubted are masked."""
    if not (options.rate and options.scale):
        raise InversionError(
            f"{path}: DeepLabCut counts frames and pixels; pass --rate, the video's frames a second, "
            "and --scale, its millimetres a pixel"
        )
    table = _read_points(path, lines)
    points = [heading.removesuffix(" x") for heading in table.header if heading.endswith(" x")]
    wanted = [f"{point} {part}" for point in points for part in _PARTS]
    if not points or len(set(points)) < len(points) or not set(wanted) <= set(table.header):
        raise InversionError(f"{path}: expected one x, y and likelihood for each body part; 3-D tables are not read")
    columns = np.column_stack([table.numbers(table.header.index(heading)) for heading in wanted])
    pixels = columns.reshape(len(columns), len(points), len(_PARTS))
    trusted = pixels[:, :, 2:] >= options.min_likelihood
    # An image's rows count downward.
    millimetres = np.where(trusted, pixels[:, :, :2] * [options.scale, -options.scale], np.nan)
    times = table.numbers(0) / options.rate
    return clocked_tracks(midsagittal_channels(points), times, millimetres.reshape(len(times), -1), path)


def _heading_rows(lines: list[str]) -> dict[str, tuple[int, str]]:
    """The line and the delimiter of each."""
    matches = ((index, _HEADING_ROW.match(line)) for index, line in enumerate(lines[:_SEARCH_LINES]))
    return {match[1].lower(): (index, match[2]) for index, match in matches if match}


def _read_points(path: Path, lines: list[str]) -> TextTable:
    """With headings such as "TIP x", or "ANNA_TIP x" if several individuals were followed."""
    places = _heading_rows(lines)
    rows = {name: split_row(lines[index], delimiter)[1:] for name, (index, delimiter) in places.items()}
    points = rows["bodyparts"]
    if len(set(filter(None, rows.get("individuals", [])))) > 1:
        points = [f"{individual}_{point}" for individual, point in zip(rows["individuals"], points)]
    header = [f"{point.strip().upper()} {part.strip().lower()}".strip() for point, part in zip(points, rows["coords"])]
    last, delimiter = places["coords"]
    return table_under(path, lines, last + 1, delimiter, ["frame", *header])

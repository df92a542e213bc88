"""A plain folder: SPEAKER/NAME.wav beside SPEAKER/NAME.csv, and optionally NAME.TextGrid."""

import re

from inversion.core.errors import InversionError
from inversion.core.files import read_text
from inversion.corpora.deeplabcut import deeplabcut_tracks, is_deeplabcut
from inversion.corpora.discovery import Item, Listing
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.tables import parse_tracks

_NDI_HEADINGS = re.compile(r"\bQ0\W+Qx\W+Qy\W+Qz\b.*\bQ0\b|^(Wav Time|AudioTime).*\bQ0\b")


def find(listing: Listing) -> list[Item]:
    """One item for each table. Of DeepLabCut's, the one that it has not filtered."""
    items = listing.items([".csv", ".tsv"])
    paths = {item.path for item in items}
    wanted = []
    for item in items:
        unfiltered = item.path.with_stem(item.path.stem.removesuffix("_filtered"))
        if item.stem != item.path.stem and unfiltered != item.path and unfiltered in paths:
            listing.quality.other_files.append(str(item.path))
        else:
            wanted.append(item)
    return wanted


def read(item: Item) -> Recording:
    """The table's columns as channels."""
    lines = read_text(item.path).splitlines()
    if lines and _NDI_HEADINGS.search(lines[0]):
        raise InversionError(f"{item.path}: this is a table from NDI's Wave or Vox; use `import ndi`")
    if is_deeplabcut(lines):
        return Recording(item, deeplabcut_tracks(item.path, lines, item.options)).add_labels()
    if item.options.rate or item.options.scale:
        raise InversionError(f"{item.path}: --rate and --scale are for DeepLabCut's tables, and this is not one")
    return Recording(item, parse_tracks(item.path, lines)).add_labels()


READER = Reader(find, read, ".csv or .tsv table", keeps_coordinates=True)

"""A user's table of measured channels, to fuse with an estimate."""

from pathlib import Path

from inversion.core.tracks import Tracks


def read_measured(table: Path) -> tuple[Tracks, tuple[str, ...]]:
    """The tracks, and any warnings."""
    from inversion.corpora.tables import read_tracks

    return read_tracks(table), ()

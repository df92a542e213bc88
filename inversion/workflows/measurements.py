"""A user's table of measured channels, to fuse with an estimate."""

from pathlib import Path

from inversion.core.tracks import Tracks


def read_measured(table: Path) -> tuple[Tracks, tuple[str, ...]]:
    """The tracks, masked as an import would mask them, and any warnings."""
    from inversion.corpora.measured import read_masked_tracks  # only a run with --measured needs the table readers

    return read_masked_tracks(table)

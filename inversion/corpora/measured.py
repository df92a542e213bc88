"""One table of measurements, masked as an import would mask it."""

from pathlib import Path

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.tracks import Tracks
from inversion.corpora.masking import Fate
from inversion.corpora.speakers import mask_speaker
from inversion.corpora.tables import read_tracks


def read_masked_tracks(path: PathLike) -> tuple[Tracks, tuple[str, ...]]:
    """A table's tracks, and a warning for each channel in which numbers were not believed."""
    written = read_tracks(path)
    try:
        ((tracks, fates),) = mask_speaker([written]).split()
    except InversionError as error:
        raise InversionError(f"{path}: {error}") from None
    warnings = []
    for name, fate in zip(tracks.names, fates.T):
        numbers = np.isfinite(written[name])
        rejected = written[name][numbers & (fate != Fate.MEASURED)]
        if len(rejected):
            warnings.append(
                f"{Path(path).name}: {len(rejected)} of {numbers.sum()} values of {name} were masked as "
                f"no-data codes or wild, such as {rejected[0]:g}"
            )
    return tracks, tuple(warnings)

"""A corpus of mouths that the tests' small model has not met."""

from dataclasses import replace

import inversion
from inversion.core.channels import TRACT_VARIABLES
from inversion.core.tracks import Tracks
from inversion.corpora.store import write_corpus


def write_strangers(small_corpus, path):
    """Two new mouths with three channels, 20 mm larger than the model's. Their lips never protrude."""
    with inversion.Corpus(small_corpus) as corpus:
        spoken = [corpus[index] for index in range(12)]
    for index, one in enumerate(spoken):
        tracks = Tracks(TRACT_VARIABLES[:3], one.tracks.values[:, :3] * [1, 0, 1] + 20, one.tracks.rate)
        spoken[index] = replace(one, name=f"u{index}", speaker=f"$s{index % 2}^$", tracks=tracks, origin="measured")
    write_corpus(path, spoken)
    return path

"""Phone contrasts: a score for tract variables on speech that has phone labels but no measurements.

Each token gets a variable's value at its midpoint. The score is the chance that a phone which should be low is
lower than one which should be high, per speaker and then averaged: 0.5 is chance, 1 is perfect.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from inversion.core.phones import to_arpabet
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval

CONTRASTS = {
    "LA": ("P B M", "T D N K G NG S Z TH DH"),
    "LP": ("IY IH EY EH AE", "UW OW AO UH"),
    "TTCD": ("T D N S Z", "P B M K G NG F V"),
    "TTCL": ("TH DH", "SH ZH CH JH"),
    "TBCD": ("K G NG", "P B M T D N F V"),
    "TBCL": ("IY IH EY", "AA AO OW"),
    "VEL": ("B D G V DH Z L", "M N NG"),
    "GLO": ("B D G V DH Z JH", "P T K F TH S CH"),
}
_ORAL = ("LA", "LP", "TTCD", "TTCL", "TBCD", "TBCL")


class ContrastTally:
    """Gathers the tokens of many utterances, and scores them."""

    def __init__(self) -> None:
        self._tokens: dict[str, dict[str, list[tuple[str, float]]]] = defaultdict(lambda: defaultdict(list))

    def add(self, speaker: str, phones: Sequence[Interval], tracks: Tracks) -> None:
        """Take one utterance's phone tier, in any alphabet that `to_arpabet` knows, and its estimate."""
        phones = to_arpabet(phones)
        midpoints = [phone.midpoint for phone in phones]
        labels = [phone.text.rstrip("012") for phone in phones]
        for channel in tracks.channels:
            if channel.name in CONTRASTS and channel.convention == "tada":
                values = np.interp(midpoints, tracks.times, tracks[channel.name])
                self._tokens[channel.name][speaker] += zip(labels, values.tolist())

    def scores(self) -> dict[str, float]:
        """For the variables that some speaker has both kinds of phone for."""
        result = {}
        for name, speakers in self._tokens.items():
            chances = []
            for tokens in speakers.values():
                low, high = (_values_of(tokens, phones.split()) for phones in CONTRASTS[name])
                if len(low) and len(high):
                    chances.append(_chance_lower(low, high))
            if chances:
                result[name] = float(np.mean(chances))
        if all(name in result for name in _ORAL):
            result["oral_mean"] = float(np.mean([result[name] for name in _ORAL]))
        return result


def _values_of(tokens: Sequence[tuple[str, float]], phones: Sequence[str]) -> Float[np.ndarray, " tokens"]:
    return np.array([value for phone, value in tokens if phone in phones])


def _chance_lower(low: Float[np.ndarray, " low"], high: Float[np.ndarray, " high"]) -> float:
    ranks = [np.searchsorted(np.sort(low), high, side) for side in ("left", "right")]  # ties count half
    return float(np.mean(ranks) / len(low))

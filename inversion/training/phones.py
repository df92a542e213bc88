"""Phone classes as a second target. A network that must also name the phone carries over better to new voices."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from inversion.core.phones import CONSONANTS, VOWELS, plain_phone, to_arpabet
from inversion.core.utterance import Interval

UNLABELLED = -1
PHONES = ("", *sorted(VOWELS | CONSONANTS))  # the first is a pause


class PhoneClasses:
    """A phone tier as places in `PHONES`."""

    def __init__(self, tier: Sequence[Interval]) -> None:
        phones = sorted(to_arpabet(tier))
        names = [plain_phone(phone.text) if phone.text else "" for phone in phones]
        # An interval before all others, so that every time has one that starts before it.
        self._starts = np.array([-np.inf, *(phone.start for phone in phones)])
        self._ends = np.array([-np.inf, *(phone.end for phone in phones)])
        classes = [UNLABELLED if name is None else PHONES.index(name) for name in names]
        self._classes = np.array([UNLABELLED, *classes], np.int8)

    def at(self, times: Float[np.ndarray, " frames"]) -> Int[np.ndarray, " frames"]:
        """UNLABELLED unless the tier has a pause or a known phone there."""
        latest = np.searchsorted(self._starts, times, side="right") - 1
        return np.where(times < self._ends[latest], self._classes[latest], np.int8(UNLABELLED))

"""Phone classes as a second target. A network that must also name the phone carries over better to new voices."""

from collections.abc import Sequence

import numpy as np

from inversion.core.phones import CONSONANTS, VOWELS, plain_phone, to_arpabet
from inversion.core.utterance import Interval

UNLABELLED = -1
PHONES = ("", *sorted(VOWELS | CONSONANTS))  # the first is a pause


def phone_classes(tier: Sequence[Interval], times: np.ndarray) -> np.ndarray:
    """Each of the rising `times`' place in `PHONES`, where the tier has a pause or a known phone."""
    classes = np.full(len(times), UNLABELLED, np.int8)
    for start, end, symbol in to_arpabet(tier):
        phone = plain_phone(symbol) if symbol else ""
        if phone is not None:
            classes[slice(*np.searchsorted(times, (start, end)))] = PHONES.index(phone)
    return classes

"""Phone classes as a second target. A network that must also name the phone carries over better to new voices."""

from collections.abc import Sequence

import numpy as np

from inversion.core.phones import CONSONANTS, SILENCE_LABELS, VOWELS, plain_phone
from inversion.core.utterance import Interval

UNLABELLED = -1
PHONES = ("", *sorted(VOWELS | CONSONANTS))  # the first is a pause


def phone_classes(tier: Sequence[Interval], times: np.ndarray) -> np.ndarray:
    """Each of the rising `times`' place in `PHONES`, where the tier has a pause or an ARPAbet label."""
    classes = np.full(len(times), UNLABELLED, np.int8)
    for start, end, label in tier:
        phone = "" if label.strip().lower() in SILENCE_LABELS else plain_phone(label)
        if phone is not None:
            classes[slice(*np.searchsorted(times, (start, end)))] = PHONES.index(phone)
    return classes

"""What a phone label means."""

import re
from collections.abc import Sequence

from inversion.core.utterance import Interval

UNKNOWN = "?"
SILENCE_LABELS = frozenset({"", "sp", "sil", "pau", "#", "<sil>", "h#", "breath"})


VOWELS = frozenset(re.findall(r"\w+", "AA AE AH AO AW AX AY EH ER EY IH IY OW OY UH UW"))
CONSONANTS = frozenset(re.findall(r"\w+", "B CH D DH F G HH JH K L M N NG P Q R S SH T TH V W Y Z ZH"))
_SPELLINGS = {"NX": "NG", "AH0": "AX", "IX": "IH", "UX": "UW", "AXR": "ER", "DX": "D", "HV": "HH", "WH": "W"}


def plain_phone(label: str) -> str | None:
    """An ARPAbet symbol in any case, with or without stress, as our tables spell it; None for anything else."""
    label = label.strip().upper()
    bare = label.rstrip("012")
    phone = _SPELLINGS.get(label) or _SPELLINGS.get(bare, bare)
    return phone if phone in VOWELS or phone in CONSONANTS else None


def is_pause(label: str) -> bool:
    return label.strip().lower() in SILENCE_LABELS


def to_arpabet(tier: Sequence[Interval]) -> list[Interval]:
    """A phone tier in the symbols of `VOWELS` and `CONSONANTS`. A vowel keeps any stress digit, and a flap is DX.

    A pause becomes "", and a label that is not understood becomes `UNKNOWN`.
    """

    def symbol(label: str) -> str:
        if is_pause(label):
            return ""
        phone, label = plain_phone(label), label.strip().upper()
        if phone and phone in VOWELS:
            return phone + label[len(label.rstrip("012")) :]
        return label if label == "DX" else phone or UNKNOWN

    return [interval._replace(text=symbol(interval.text)) for interval in tier]

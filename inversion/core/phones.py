"""What a phone label means."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from inversion.core.alphabets import CLOSURES, from_arpabet, from_ipa, from_mocha, from_sampa
from inversion.core.utterance import Interval

VOWELS = frozenset(re.findall(r"\w+", "AA AE AH AO AW AX AY EH ER EY IH IY OW OY UH UW"))
CONSONANTS = frozenset(re.findall(r"\w+", "B CH D DH F G HH JH K L M N NG P Q R S SH T TH V W Y Z ZH"))
UNKNOWN = "?"
_SILENCE_LABELS = frozenset(
    {
        "",
        "_",
        "#",
        "h#",
        "#h",
        "sp",
        "sil",
        "pau",
        "epi",
        "{sp}",
        "{sl}",
        "{sil}",
        "!sil",
        "<sil>",
        "<eps>",
        "<p>",
        "<p:>",
    }
)
# Not speech either, but only in a phone tier: elsewhere some of these are words.
_NOISE_LABELS = frozenset({"breath", "br", "{br}", "ns", "{ns}", "silence", "<nib>"})
_RELEASES = {"T": ("T", "CH"), "D": ("D", "JH")}  # TIMIT's affricates begin with a stop's closure
_TOUCHING = 0.001  # seconds

_Alphabet = Callable[[str], str | None]


def plain_phone(label: str) -> str | None:
    """An ARPAbet symbol as `VOWELS` or `CONSONANTS` spells it: no stress, and D for a flap. None for anything else."""
    symbol = from_arpabet(label.strip())
    if symbol == "DX":
        return "D"
    return symbol and symbol.rstrip("012")


def is_pause(label: str) -> bool:
    """Whether a label in any tier marks silence."""
    return label.strip().lower() in _SILENCE_LABELS


def to_arpabet(tier: Sequence[Interval]) -> list[Interval]:
    """A phone tier in the symbols of `VOWELS` and `CONSONANTS`. A vowel keeps any stress digit, and a flap is DX.

    A pause or breath becomes "", and a label that is not understood becomes `UNKNOWN`. TIMIT's closure and release
    become one stop, so the result may be shorter than `tier`. Pass a whole tier: its labels together show whether it
    is ARPAbet, IPA, X-SAMPA or MOCHA's set, and `V` is a consonant in one and a vowel in another.
    """
    labels = [interval.text.strip() for interval in tier]
    symbols = _symbols(Counter(label for label in labels if not is_between_phones(label)))
    phones: list[Interval] = []
    closure = None  # the stop whose closure was the last label
    for (start, end, _), label in zip(tier, labels):
        symbol = symbols.get(label, "")
        releases_it = closure and symbol in _RELEASES.get(closure, (closure,)) and label.upper() not in CLOSURES
        if releases_it and start - phones[-1].end < _TOUCHING:
            start = phones.pop().start
        phones.append(Interval(start, end, symbol))
        closure = CLOSURES.get(label.upper())
    return phones


def is_between_phones(label: str) -> bool:
    """Whether a label in a phone tier marks silence, a breath or a noise that no one spoke."""
    return is_pause(label) or label.strip().lower() in _NOISE_LABELS


def _upper_case_arpabet(label: str) -> str | None:
    return from_arpabet(label) if label.isupper() else None


def _lower_case_arpabet(label: str) -> str | None:
    return from_arpabet(label) if label.islower() else None


# The earlier one wins a tie. ARPAbet in mixed case is last, since such a tier is far more often X-SAMPA.
_ALPHABETS: tuple[_Alphabet, ...] = (
    _upper_case_arpabet,
    _lower_case_arpabet,
    from_ipa,
    from_sampa,
    from_mocha,
    from_arpabet,
)


def _symbols(counts: Counter[str]) -> dict[str, str]:
    """The ARPAbet for each label of a tier, read in the alphabet that explains most of it."""

    def explained(alphabet: _Alphabet) -> int:
        # A question mark is X-SAMPA's glottal stop, but is no evidence: anyone writes it when in doubt.
        return sum(count for label, count in counts.items() if label != UNKNOWN and alphabet(label))

    alphabet = max(_ALPHABETS, key=explained)
    symbols = {label: alphabet(label) or UNKNOWN for label in counts}
    return symbols | _by_contrast(symbols)


def _by_contrast(symbols: dict[str, str]) -> dict[str, str]:
    """The two labels whose sound depends on which others the tier uses."""
    meanings: dict[str, str] = {}
    # NX is TADA's velar nasal. Beside NG or TIMIT's own symbols, it is the nasal flap of "winner".
    if any(label.upper() in ("NG", "ENG", "AX-H", *CLOSURES) for label in symbols):
        meanings |= {label: "N" for label in symbols if label.lower() == "nx"}
    # Beside another symbol for the vowel of "bet", and with none for that of "bait", e is the latter.
    others = {symbol.rstrip("012") for label, symbol in symbols.items() if "e" not in label}
    if symbols.get("e") == "EH" and "EH" in others and "EY" not in symbols.values():
        meanings["e"] = "EY"
    return meanings

"""The classes of English phones, and the tract variables that each one moves. Symbols are ARPAbet, without stress."""

from inversion.core.phones import VOWELS

PAUSE, VOWEL = "pause", "vowel"


def _by_phone(classes: dict[str, str]) -> dict[str, str]:
    return {phone: name for name, phones in classes.items() for phone in phones.split()}


MANNERS = dict.fromkeys(VOWELS, VOWEL) | _by_phone(
    {
        "stop": "P B T D K G Q",
        "flap": "DX",
        "affricate": "CH JH",
        "fricative": "F V TH DH S Z SH ZH HH",
        "nasal": "M N NG",
        "liquid": "L R",
        "glide": "W Y",
        PAUSE: PAUSE,
    }
)
PLACES = _by_phone(
    {
        "labial": "P B M F V W",
        "dental": "TH DH",
        "alveolar": "T D DX N S Z L",
        "postalveolar": "CH JH SH ZH R",
        "palatal": "Y",
        "velar": "K G NG",
        "glottal": "HH Q",
        "front": "IY IH EY EH AE",
        "central": "AH AX ER",
        "back": "UW UH OW AO AA",
    }
)
# A diphthong that crosses heights has none.
HEIGHTS = _by_phone({"high": "IY IH UH UW", "mid": "EY EH AH AX ER OW AO", "low": "AE AA"})
# The variable whose narrowing makes each consonant.
CONSTRICTORS = _by_phone({"LA": "P B M F V W", "TTCD": "TH DH T D DX N S Z L CH JH SH ZH R", "TBCD": "K G NG Y"})
_OTHER_GESTURES = {"LP": "UW UH OW AO OY W", "VEL": "M N NG", "GLO": "P T K CH F TH S SH HH"}
# The phones that call for a gesture of each variable.
CALLERS = {
    name: frozenset(phone for phone in CONSTRICTORS if CONSTRICTORS[phone] == name) for name in ("LA", "TTCD", "TBCD")
} | {name: frozenset(phones.split()) for name, phones in _OTHER_GESTURES.items()}


def is_consonant(phone: str) -> bool:
    """False for a vowel, a pause, and a label that was not understood."""
    return MANNERS.get(phone, PAUSE) not in (VOWEL, PAUSE)

"""Phonetic alphabets, each as a function from one label to the nearest ARPAbet symbol, or None."""
# ruff: noqa: RUF001

import re
import unicodedata
from functools import lru_cache


def _by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    """From each symbol's spellings, separated by spaces, to the symbol of each spelling."""
    return {spelling: symbol for symbol, listed in spellings.items() for spelling in listed.split()}


_IPA = _by_spelling(
    {
        "AA": "ɑ a ɒ",
        "AE": "æ",
        "AH": "ʌ ɐ",
        "AO": "ɔ ɒː",
        "AW": "aʊ au aw ɑʊ æʊ æɔ",
        "AX": "ə ɘ",
        "AY": "aɪ ai aj ɑɪ ɑe ʌɪ",
        "EH": "ɛ e ɛə eə",
        "ER": "ɝ ɚ ɜ ə˞ ɹ̩ r̩",
        "EY": "eɪ ei ej eː ɛɪ æɪ",
        "IH": "ɪ ɨ ᵻ ɪə iə",
        "IY": "i ij",
        "OW": "oʊ ou ow o əʊ əw əʉ",
        "OY": "ɔɪ ɔi ɔj oɪ oi oj ɔʏ",
        "UH": "ʊ ʊə",
        "UW": "u ʉ uw",
        "B": "b",
        "CH": "tʃ ʧ",
        "D": "d ɖ",
        "DH": "ð",
        "DX": "ɾ",
        "F": "f",
        "G": "g ɡ ɟ",
        "HH": "h ɦ ç",
        "JH": "dʒ ʤ",
        "K": "k c",
        "L": "l ɫ ʎ lw",
        "M": "m ɱ",
        "N": "n ɲ ɾ̃",
        "NG": "ŋ",
        "P": "p",
        "Q": "ʔ",
        "R": "ɹ r ɻ",
        "S": "s",
        "SH": "ʃ",
        "T": "t ʈ",
        "TH": "θ",
        "V": "v ʋ",
        "W": "w ʍ",
        "Y": "j",
        "Z": "z",
        "ZH": "ʒ",
    }
)
CLOSURES = {"BCL": "B", "DCL": "D", "GCL": "G", "PCL": "P", "TCL": "T", "KCL": "K"}  # TIMIT's

_ARPABET = {symbol: symbol for symbol in _IPA.values()} | CLOSURES
_ARPABET |= _by_spelling(
    {
        "AX": "AX-H",
        "ER": "AXR",
        "IH": "IX",
        "UW": "UX",
        "HH": "HV",
        "L": "EL",
        "M": "EM",
        "N": "EN",
        "NG": "NX ENG",
        "W": "WH",
    }
)
_MOCHA = {label: label.upper() for label in re.findall(r"\w+", "b ch d dh f g jh k l m n ng p r s sh t th v w y z zh")}
_MOCHA |= _by_spelling(
    {
        "AA": "aa o",
        "AE": "a",
        "AH": "uh",
        "AO": "oo",
        "AW": "ow au",
        "AX": "@",
        "AY": "ai",
        "EH": "e eir e@",
        "ER": "@@",
        "EY": "ei",
        "IH": "i i@",
        "IY": "ii iy",
        "OW": "ou",
        "OY": "oi",
        "UH": "u u@",
        "UW": "uu",
        "HH": "h",
    }
)
# X-SAMPA is IPA letter by letter. mngu0 adds "@@", "!" for a syllabic consonant and "^" for a nasal vowel.
_SAMPA_LETTERS = dict(zip("AEIOQUVY{}@1346CDFJLNPRSTWZ5?", "ɑɛɪɔɒʊʌʏæʉəɨɜɾɐçðɱɲʎŋʋrʃθʍʒɫʔ"))
_SAMPA_LETTERS |= {"r\\`": "ɻ", "r\\": "ɹ", "h\\": "ɦ", "J\\": "ɟ", "I\\": "ᵻ", "@\\": "ɘ", "t`": "ʈ", "d`": "ɖ"}
_SAMPA_LETTERS |= {"@@": "ɜ", "`": "˞", '"': "ˈ", "%": "ˌ", "=": "\u0329", "!": "\u0329", "~": "\u0303", "^": "\u0303"}
_SAMPA_LETTERS |= {"'": "", "_": "", "-": "", ":\\": "ˑ"}
_SAMPA_LETTERS |= {f"_{mark}": "" for mark in "hwjdtkv0GX^"}  # aspirated, rounded, dental and so on
_SAMPA_LETTER = re.compile("|".join(map(re.escape, sorted(_SAMPA_LETTERS, key=len, reverse=True))))
# Praat's own way to type IPA, which older TextGrids hold.
_PRAAT_LETTERS = dict(
    zip(
        re.findall(r"\S+", "as ab ae vt at ct sw sr ef er ic i- hs u- dh tf sh zh ng rt fh gs l~ ?g h^ :f '1 '2 ^h |v"),
        "ɑɒæʌɐɔəɚɛɜɪɨʊʉðθʃʒŋɹɾɡɫʔɦːˈˌʰ\u0329",
    )
)
_PRAAT_LETTER = re.compile(r"\\(..)")
_STRESS_DIGITS = {"ˈ": "1", "ˌ": "2"}
_DIACRITIC_CATEGORIES = ("Mn", "Lm", "Sk", "Pc")  # marks and ties, raised letters, tones, the tie below
_REMEMBERED_LABELS = 4096


def from_arpabet(label: str) -> str | None:
    """ARPAbet in any case, with TIMIT's further symbols. A vowel keeps its stress digit."""
    label = label.upper()
    bare = label.rstrip("012")
    symbol = "AX" if label == "AH0" else _ARPABET.get(bare)
    return _stressed(symbol, label[len(bare) :])


def from_mocha(label: str) -> str | None:
    """The British English symbols of MOCHA-TIMIT."""
    return _MOCHA.get(label)


@lru_cache(_REMEMBERED_LABELS)
def from_ipa(label: str) -> str | None:
    """IPA. A vowel's stress mark becomes a digit; other diacritics count only where they make another English phone."""
    label = _PRAAT_LETTER.sub(lambda letter: _PRAAT_LETTERS.get(letter[1], letter[0]), label).replace(":", "ː")
    stress = next((digit for mark, digit in _STRESS_DIGITS.items() if mark in label), "")
    marked = label.strip("ˈˌ.")
    letters = unicodedata.normalize("NFD", marked)
    bare = "".join(letter for letter in letters if unicodedata.category(letter) not in _DIACRITIC_CATEGORIES)
    symbol = _IPA.get(unicodedata.normalize("NFC", marked)) or _IPA.get(bare)
    return _stressed(symbol, stress)


@lru_cache(_REMEMBERED_LABELS)
def from_sampa(label: str) -> str | None:
    """X-SAMPA, and the SAMPA of WebMAUS and mngu0."""
    if not label.isascii():
        return None
    return from_ipa(_SAMPA_LETTER.sub(lambda letter: _SAMPA_LETTERS[letter[0]], label))


def _stressed(symbol: str | None, digit: str) -> str | None:
    """Only a vowel takes a stress digit."""
    return symbol + digit if symbol and symbol[0] in "AEIOU" else symbol

"""A transcript as people type it, to the ways in which each of its words may be said."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.phones import UNKNOWN, plain_phone, to_arpabet
from inversion.core.utterance import Interval
from inversion.recognition.numerals import NUMERAL, read_numeral
from inversion.recognition.spelling import Analogies, Phones
from inversion.synthesis.lexicon import english_dictionary

SPOKEN_NOISE = "spn"  # the phone of speech whose sounds are not known, as other aligners name it
_LONGEST_WORD = 60  # letters
_LONGEST_INITIALS = 5
_SYMBOLS = {"&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "°": "degrees"}
_ABBREVIATIONS = {
    "e.g.": ["for example"],
    "i.e.": ["that is"],
    "no.": ["number"],
    "km": ["kilometers"],
    "cm": ["centimeters"],
    "mm": ["millimeters"],
    "kg": ["kilograms"],
}
_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc\u00b4`\u2010\u2011\u2044", "'''''--/", "\u00ad\u200b\ufeff")
_PLAIN_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ß": "ss", "ł": "l", "đ": "d", "ð": "th", "þ": "th"})
_PIECE = re.compile(
    rf"""
      \[ [^\[\]\n]{{0,80}} \] | < [^<>\n]{{0,80}} >
    | \{{ (?P<braced> [^{{}}\n]{{0,200}} ) \}}
    | (?P<numeral> {NUMERAL} )
    | (?P<word> (?: [a-z]\. ){{2,}} | no\. (?=\s?\d) | [^\W\d_]+ (?: ['-] [^\W\d_]+ )* )
    | (?P<symbol> [{re.escape("".join(_SYMBOLS))}] )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CODE = re.compile(r"[\w'-]{0,60}\w")  # such as B12, which is one word only if the user's dictionary has it


class SpokenWord(NamedTuple):
    """A word of the word tier."""

    text: str
    variants: tuple[Phones, ...]
    is_guessed: bool = False  # from its spelling


Reading = tuple[SpokenWord, ...]
Term = tuple[Reading, ...]  # a written word, which has one reading, or a number, which may have several


class Pronouncer:
    """`own` is a user's dictionary, from `parse_dictionary`. Its words lose their built-in pronunciations."""

    def __init__(self, own: Mapping[str, Sequence[Phones]] | None = None) -> None:
        self._own = own or {}
        self._words: dict[str, SpokenWord] = {}

    def terms(self, transcript: str) -> Iterator[Term]:
        """Punctuation and notes such as [laughs] are dropped. `{K AE T}` is a word that is given as phones."""
        text, position = _typed_plainly(transcript), 0
        while piece := _PIECE.search(text, position):
            written, position = piece[0], piece.end()
            code = _CODE.match(text, piece.start())
            if code and code.end() > position and code[0].lower() in self._own:
                written, position = code[0], code.end()
            if written.lower() in self._own:
                yield ((self._word(written),),)
            elif piece["word"] and "-" in written and not self._listed(written.lower()):
                yield from (((self._word(part),),) for part in written.split("-"))
            elif piece["word"]:
                yield ((self._word(written),), *map(self._reading, _ABBREVIATIONS.get(written.lower(), ())))
            elif piece["numeral"]:
                yield tuple(map(self._reading, read_numeral(written)))
            elif piece["symbol"]:
                yield (self._reading(_SYMBOLS[written]),)
            elif (phones := tuple((piece["braced"] or "").upper().split())) and all(map(plain_phone, phones)):
                yield ((SpokenWord(" ".join(phones), (phones,)),),)

    def _reading(self, words: str) -> Reading:
        return tuple(map(self._word, words.split()))

    def _word(self, written: str) -> SpokenWord:
        if written not in self._words:
            word = written.lower()
            listed = self._listed(word)
            variants = listed or self._guessed(written) or [(SPOKEN_NOISE,)]
            if listed and word not in self._own and written.isupper() and 1 < len(word) <= 3:
                variants = variants + _as_initials(word)  # US, IT and WHO
            self._words[written] = SpokenWord(word, tuple(dict.fromkeys(variants)), is_guessed=not listed)
        return self._words[written]

    def _listed(self, word: str) -> list[Phones]:
        if word in self._own:
            return list(self._own[word])
        dictionary, plain = english_dictionary(), _unaccented(word)
        variants: list[Phones] = []
        while phones := dictionary.get(f"{plain}({len(variants) + 1})" if variants else plain):
            variants.append(tuple(phones.split()))
        if not variants and word.endswith("'s") and not word.endswith("'s's"):
            return [stem + _possessive(stem) for stem in self._listed(word.removesuffix("'s"))]
        return variants

    def _guessed(self, written: str) -> list[Phones]:
        word = _unaccented(written.lower())
        if len(word) > _LONGEST_WORD:
            return []
        if "." in word:
            return _as_initials(word.replace(".", ""))
        may_be_initials = len(word) <= _LONGEST_INITIALS and (written.isupper() or not re.search("[aeiouy]", word))
        return _analogies().guess(word) + (_as_initials(word) if may_be_initials else [])


def parse_dictionary(text: str, source: str) -> dict[str, list[Phones]]:
    """Lines of a word and its phones, as CMU's, Kaldi's and the Montreal Forced Aligner's dictionaries have them.

    The phones may be in any alphabet that `to_arpabet` reads. Stress digits are kept. `source` is for messages.
    """
    entries = list(_entries(text, source))
    if not entries:
        raise InversionError(f"{source}: holds no pronunciations; each line needs a word, and then its phones")
    symbols = _arpabet_symbols([label for _, _, labels in entries for label in labels])
    dictionary: dict[str, list[Phones]] = {}
    for number, word, labels in entries:
        if unknown := [label for label in labels if symbols[label] == UNKNOWN]:
            raise InversionError(
                f"{source}: line {number}: {unknown[0][:20]!r} is not an English phone; "
                "write a word and then its phones, with spaces between them, such as: tomato T AH0 M AA1 T OW2"
            )
        phones = tuple(symbols[label] for label in labels if symbols[label])
        if phones and phones not in dictionary.setdefault(word, []):
            dictionary[word].append(phones)
    return dictionary


def _entries(text: str, source: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each line's number, word and phones. A spreadsheet's separators and quotation marks count as spaces."""
    for number, line in enumerate(text.split("\n"), 1):
        fields = re.findall(r'[^\s,;"\x1a]+', line.partition(" #")[0])
        if not fields or line.lstrip().startswith((";;;", "#")):
            continue
        word = re.sub(r"\(\d+\)$", "", _typed_plainly(fields[0]).lower())
        if word == "word" and re.fullmatch("(?i)phon.*|pron.*|transcription", fields[-1]):
            continue
        labels = [field for field in fields[1:] if not re.fullmatch(r"\d*\.\d+|[01]", field)]  # probabilities
        if not labels:
            raise InversionError(f"{source}: line {number}: {word[:40]!r} has no phones")
        yield number, word, labels


def _arpabet_symbols(labels: list[str]) -> dict[str, str]:
    distinct = list(dict.fromkeys(labels))
    apart = [Interval(2 * place, 2 * place + 1, label) for place, label in enumerate(distinct)]
    symbols = {label: phone.text for label, phone in zip(distinct, to_arpabet(apart))}
    return symbols | {label: "AH0" for label in symbols if label.upper() == "AH0"} | {SPOKEN_NOISE: SPOKEN_NOISE}


def _typed_plainly(text: str) -> str:
    spaced_fractions = re.sub("(?=[¼½¾])", " ", text.translate(_APOSTROPHES))
    return unicodedata.normalize("NFKC", spaced_fractions).translate(_APOSTROPHES)


def _unaccented(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)).translate(_PLAIN_LETTERS)


def _possessive(stem: Phones) -> Phones:
    if stem[-1] in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return ("IH", "Z")
    return ("S",) if stem[-1] in ("P", "T", "K", "F", "TH") else ("Z",)


def _as_initials(letters: str) -> list[Phones]:
    names = [english_dictionary().get(f"{letter}.", "") for letter in letters]
    return [tuple(" ".join(names).split())] if all(names) else []


@cache
def _analogies() -> Analogies:
    return Analogies(english_dictionary())

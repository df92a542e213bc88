"""English text or ARPAbet to syllables."""

import re
import unicodedata
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.phones import VOWELS, plain_phone
from inversion.synthesis.stress import syllable_stresses

_ONSET_CLUSTERS = re.compile(
    r"([PBTDKGF]|TH|SH) R|[PBKGFS] L|([TDKGS]|TH) W|([PBKGFVM]|HH) Y|S [PTKMNF]|S [PTK] R|S P [LY]|S K [WY]"
)
_TOKEN = re.compile(r"(\{[^{}]*\}|\w+(?:'\w+)*)([^\w{]*)")  # and what lies between it and the next
_ENDINGS = {"?": "?", ".": ".!", ",": ",;:()\u2013\u2014"}


class Syllable(NamedTuple):
    onset: tuple[str, ...]
    vowel: str
    coda: tuple[str, ...]


class Word(NamedTuple):
    text: str
    syllables: tuple[Syllable, ...]
    stresses: tuple[int, ...]  # ARPAbet's digit for each
    ending: str = ""  # a comma, full stop or question mark, if it ends a phrase

    @property
    def phones(self) -> list[str]:
        """In order."""
        return [phone for onset, vowel, coda in self.syllables for phone in (*onset, vowel, *coda)]


def pronounce(text: str) -> list[Word]:
    """Dictionary words and `{ARPAbet}` in any mix. A line that is all upper-case ARPAbet needs no braces."""
    symbols = text.split()
    phones = [plain_phone(symbol) for symbol in symbols]
    if text.isupper() and len(symbols) > 1 and all(phones) and VOWELS.intersection(phones):
        text = f"{{{text}}}"
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.replace("\u2019", "'")))
    words = [_word(token)._replace(ending=_ending(gap)) for token, gap in _TOKEN.findall(unaccented)]
    if not words:
        raise InversionError(f"there is no word in {text!r}")
    return words


def word_of(spelling: str, phones: list[str]) -> Word:
    """With its syllables, and the stress that its spelling and vowels suggest."""
    syllables = syllabify(phones)
    vowels = ["AH" if syllable.vowel == "AX" else syllable.vowel for syllable in syllables]
    return Word(spelling, syllables, syllable_stresses(spelling, vowels))


def _word(token: str) -> Word:
    if not token.startswith("{"):
        return word_of(token, _phones(token))
    # ARPAbet has no spelling to go by, but may have digits.
    word = word_of("", _phones(token))
    vowels = [
        symbol.upper().replace("AX", "AX0") for symbol in token.strip("{}").split() if plain_phone(symbol) in VOWELS
    ]
    stresses = [int(vowel[-1]) if vowel[-1] in "012" else guess for vowel, guess in zip(vowels, word.stresses)]
    return Word(token.strip("{}"), word.syllables, tuple(stresses))


def _ending(gap: str) -> str:
    return next((ending for ending, marks in _ENDINGS.items() if set(marks) & set(gap)), "")


def syllabify(phones: list[str]) -> tuple[Syllable, ...]:
    """Give each vowel the longest onset that English allows."""
    vowels = [index for index, phone in enumerate(phones) if phone in VOWELS]
    if not vowels:
        raise InversionError(f"{{{' '.join(phones)}}} has no vowel, so it has no syllable")
    starts = [0]
    for previous, vowel in pairwise(vowels):
        starts.append(next(start for start in range(previous + 1, vowel + 1) if _is_onset(phones[start:vowel])))
    return tuple(
        Syllable(tuple(phones[start:vowel]), phones[vowel], tuple(phones[vowel + 1 : end]))
        for start, vowel, end in zip(starts, vowels, [*starts[1:], len(phones)])
    )


def _is_onset(phones: list[str]) -> bool:
    return phones != ["NG"] if len(phones) < 2 else bool(_ONSET_CLUSTERS.fullmatch(" ".join(phones)))


def _phones(token: str) -> list[str]:
    if token.startswith("{"):
        symbols = token.strip("{}").split()
        if unknown := [symbol for symbol in symbols if not plain_phone(symbol)]:
            raise InversionError(f"{unknown[0]!r} in {token} is not an ARPAbet phone")
        return [phone for phone in map(plain_phone, symbols) if phone]
    if token.lower() not in english_dictionary():
        raise InversionError(
            f"{token!r} is not in the dictionary; spell out numbers, or give ARPAbet in braces, as in {{K AE T}}"
        )
    phones = english_dictionary()[token.lower()].split()
    # The dictionary has no stress marks: AH is a schwa unless it is the first of a word's only full vowels.
    weak = [index for index, phone in enumerate(phones) if phone == "AH"]
    nuclei = [phone for phone in phones if phone in VOWELS]
    stressed = nuclei[:1] == ["AH"] and set(nuclei) <= {"AH", "ER", "IY", "IH"} and token.lower() not in ("a", "the")
    return ["AX" if index in weak[stressed:] else phone for index, phone in enumerate(phones)]


@cache
def english_dictionary() -> dict[str, str]:
    """PocketSphinx's copy of the CMU dictionary: ARPAbet without stress, by word."""
    import pocketsphinx

    lines = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text(encoding="utf-8").splitlines()
    return {word: phones for word, _, phones in (line.partition(" ") for line in lines)}

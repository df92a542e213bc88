"""A guess at an unknown word's phones, by analogy with the dictionary.

Each letter sounds as it does in the words that share the most letters around it.
"""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
from jaxtyping import Int

Phones = tuple[str, ...]

_ANY_VOWEL = "AH,IH,IY,EH,AE,AA,AO,EY,AY,OW,UW,UH,AW,OY"
# What a letter may stand for, besides nothing. A sound that takes two letters goes to the first that can have it.
_LETTERS = {
    "a": f"{_ANY_VOWEL},Y AH,W AA",
    "b": "B",
    "c": "K,S,CH,SH,K S",
    "d": "D,T,JH",
    "e": f"{_ANY_VOWEL},Y UW,Y",
    "f": "F,V",
    "g": "G,JH,ZH,F,K",
    "h": "HH",
    "i": f"{_ANY_VOWEL},Y,AY AH",
    "j": "JH,Y,HH,ZH",
    "k": "K",
    "l": "L,AH L,Y",
    "m": "M,AH M,M AH",
    "n": "N,NG,AH N,N Y",
    "o": f"{_ANY_VOWEL},W,W AH,W AA",
    "p": "P,F",
    "q": "K",
    "r": "R,ER",
    "s": "S,Z,SH,ZH,IH Z",
    "t": "T,TH,DH,SH,CH,D",
    "u": f"{_ANY_VOWEL},W,Y UW,Y AH,Y UH,Y,AH W,Y AH W",
    "v": "V,F",
    "w": "W,V,F",
    "x": "K S,G Z,Z,K SH,G ZH",
    "y": f"{_ANY_VOWEL},Y",
    "z": "Z,S,ZH,T S",
    "'": "IH,AH",
}
_SOUNDS = {letter: [*(tuple(sound.split()) for sound in sounds.split(",")), ()] for letter, sounds in _LETTERS.items()}
_SPELLABLE = re.compile(r"[a-z']+")
_EDGE = " "  # stands before and after each word, and counts as a letter of context
_REACH = 7  # letters of context on each side
_NEIGHBOURS = 16  # that vote on a letter
_VOTE_PER_LETTER = 2.5  # by which one more shared letter multiplies a vote
_DOUBTFUL = 0.25  # of the winner's votes; a runner-up with this many makes a second guess


class Analogies:
    """`dictionary` maps a word in lower case to its phones, with spaces between them."""

    def __init__(self, dictionary: Mapping[str, str]) -> None:
        self._dictionary = dictionary
        margin = _EDGE * (_REACH + 1)
        self._text = margin + _EDGE.join(filter(_SPELLABLE.fullmatch, dictionary)) + margin
        self._letters = np.frombuffer(self._text.encode(), np.uint8)
        pairs = self._letters[:-1].astype(np.uint16) << 8 | self._letters[1:]
        self._by_pair = np.argsort(pairs, kind="stable").astype(np.int32)
        self._sorted_pairs = pairs[self._by_pair]
        self._sounded_words: dict[str, list[Phones] | None] = {}

    def guess(self, word: str) -> list[Phones]:
        """The likeliest phones, and any close second. There are none unless the word is in a to z and apostrophes."""
        if not _SPELLABLE.fullmatch(word):
            return []
        spelling = f"{_EDGE}{word}{_EDGE}".encode()
        ballots = [self._votes(spelling, place).most_common(2) for place in range(1, len(word) + 1)]
        sounds = [ballot[0][0] for ballot in ballots]
        guesses = [sounds]
        doubts = [ballot[1][1] / ballot[0][1] if len(ballot) > 1 else 0.0 for ballot in ballots]
        place = int(np.argmax(doubts))
        if doubts[place] >= _DOUBTFUL:
            guesses.append([*sounds[:place], ballots[place][1][0], *sounds[place + 1 :]])
        return list(dict.fromkeys(filter(None, map(_joined, guesses))))

    def _votes(self, spelling: bytes, place: int) -> Counter[Phones]:
        """For the sound of one letter."""
        with_next, with_last = self._pair_at(spelling, place), self._pair_at(spelling, place - 1) + 1
        with_last = with_last[self._letters[with_last + 1] != spelling[place + 1]]
        positions = np.concatenate([with_next, with_last])
        before = self._shared(positions, spelling[:place][::-1], -1)
        after = self._shared(positions, spelling[place + 1 :], 1)
        # The nearest letters on both sides say more than many on one.
        likeness = before + after + 2 * np.minimum(np.minimum(before, after), 2) + (after > 0)
        # Ties are many, and are spread over the alphabet.
        ranks = likeness + positions % 97 / 97
        nearest = np.argpartition(-ranks, _NEIGHBOURS)[:_NEIGHBOURS] if len(ranks) > _NEIGHBOURS else slice(None)
        votes = Counter[Phones]({_SOUNDS[chr(spelling[place])][0]: 1})
        for position, shared in zip(positions[nearest].tolist(), likeness[nearest].tolist()):
            first = self._text.rindex(_EDGE, 0, position) + 1
            if sounds := self._sounded(self._text[first : self._text.index(_EDGE, position)]):
                votes[sounds[position - first]] += round(_VOTE_PER_LETTER**shared)
        return votes

    def _pair_at(self, spelling: bytes, place: int) -> Int[np.ndarray, " positions"]:
        """Where the dictionary has the same two letters."""
        pair = spelling[place] << 8 | spelling[place + 1]
        first, end = np.searchsorted(self._sorted_pairs, np.array([pair, pair + 1], np.uint16))
        return self._by_pair[first:end]

    def _shared(self, positions: Int[np.ndarray, " count"], context: bytes, step: int) -> Int[np.ndarray, " count"]:
        """How many letters of `context` lie on one side of each position."""
        counts, matching = np.zeros(len(positions), int), np.arange(len(positions))
        for distance, letter in enumerate(context[:_REACH], 1):
            matching = matching[self._letters[positions[matching] + step * distance] == letter]
            counts[matching] = distance
        return counts

    def _sounded(self, word: str) -> list[Phones] | None:
        if word not in self._sounded_words:
            self._sounded_words[word] = _letter_sounds(word, tuple(self._dictionary[word].split()))
        return self._sounded_words[word]


def _letter_sounds(letters: str, phones: Phones) -> list[Phones] | None:
    """Each letter's share of the phones. None for a word that is not said as it is spelt, such as "mrs"."""
    if not letters:
        return None if phones else []
    for sound in _SOUNDS[letters[0]]:
        if phones[: len(sound)] == sound and (rest := _letter_sounds(letters[1:], phones[len(sound) :])) is not None:
            return [sound, *rest]
    return None


def _joined(sounds: list[Phones]) -> Phones:
    """Neighbouring letters follow different words, and so may both have taken one sound."""
    phones = [phone for sound in sounds for phone in sound]
    return tuple(phone for phone, last in zip(phones, ["", *phones]) if phone != last and (last, phone) != ("ER", "R"))

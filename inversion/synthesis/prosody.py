"""From words to timed phones, a melody and a loudness, by a linear model fitted to read speech."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from inversion.core.phones import VOWELS
from inversion.core.utterance import Interval, Labels
from inversion.synthesis.lexicon import Word
from inversion.synthesis.stress import FUNCTION_WORDS, PRIMARY, UNSTRESSED

# What each cue adds to a phone's log length in seconds, to a vowel's early and late pitch in semitones, and to the
# logarithm of its amplitude.
CueWeights = Mapping[str, Float[np.ndarray, " 4"]]

BREATH_PAUSE = 0.11  # seconds; breath stops only for a longer pause than this
_LAST_RELEASE = 0.04  # and outlasts the last phone by this
_MARGIN = 0.12  # of silence at each end
_PAUSES = {",": 0.22, ".": 0.42, "?": 0.42}
_SHORTEST_PHONE, _FLAP_SECONDS = 0.035, 0.035
_QUESTION_RISE = 7.0  # semitones
_LIVELINESS = 1.5  # a mean over many readings is flatter than any one of them
_EFFORT_SHARE = 0.6  # the rest of a weak vowel's softness comes from its narrower mouth
_MANNERS = {"stop": "B D G JH", "voiceless stop": "P T K CH Q", "fricative": "V DH Z ZH", "nasal": "M N NG"}
_MANNERS |= {"voiceless fricative": "F TH S SH HH", "liquid": "L R", "glide": "W Y", "vowel": " ".join(VOWELS)}
_MANNER_OF = {phone: manner for manner, phones in _MANNERS.items() for phone in phones.split()}


class CuedPhone(NamedTuple):
    """A phone in its phrase, with all that bears on how it is said."""

    label: str  # a vowel has its stress digit
    word: int
    segmental: list[str]
    prosodic: list[str]


class Reading(NamedTuple):
    """One way to say some words."""

    labels: Labels  # "word" and "phone"
    spoken: list[Interval]  # the phones, with their stress, and flaps as DX
    duration: float
    melody: Float[np.ndarray, "points 2"]  # seconds, and semitones from the speaker's usual pitch
    effort: Float[np.ndarray, "points 2"]  # seconds, and the logarithm of the voice's amplitude


def cued_phones(phrase: Sequence[Word]) -> list[CuedPhone]:
    """For words that are said on one breath."""
    plain = ["AH" if phone == "AX" else phone for word in phrase for phone in word.phones]
    around = ["pause", *(_MANNER_OF[phone] for phone in plain), "pause"]
    total = sum(len(word.syllables) for word in phrase)
    cued: list[CuedPhone] = []
    said = 0
    for number, word in enumerate(phrase):
        is_last = number == len(phrase) - 1
        is_minor = word.text.lower() in FUNCTION_WORDS and not is_last
        for place, (syllable, stress) in enumerate(zip(word.syllables, word.stresses)):
            stress = UNSTRESSED if is_minor else stress
            weight = "minor" if is_minor else f"stress {stress}"
            ends_word = place == len(word.syllables) - 1
            situation = [
                weight,
                f"{weight}, {min(total - 1 - said, 3)} to go",
                f"{weight}, {min(said, 3)} said",
                f"{weight}, of {min(len(word.syllables), 4)}, ends word {ends_word}",
                f"fifth {5 * said // total}",
                f"phrase of {min(total.bit_length(), 4)}",
                f"accent of last word {is_last and stress == PRIMARY}",
            ]
            for role, phones in (("onset", syllable.onset), ("vowel", (syllable.vowel,)), ("coda", syllable.coda)):
                for _ in phones:
                    phone, (before, own, after) = plain[len(cued)], around[len(cued) : len(cued) + 3]
                    segmental = [
                        phone,
                        f"{phone} {role} {weight}",
                        f"{phone} after {before}",
                        f"{phone} before {after}",
                    ]
                    segmental += [f"{own} between {before} and {after}", f"{role} {own} in {len(phones)}"]
                    segmental.append(f"{role} {own} before {after}, last {said == total - 1}, {weight}")
                    label = f"{phone}{stress}" if role == "vowel" else phone
                    cued.append(CuedPhone(label, number, segmental, [f"{role}: {cue}" for cue in situation]))
            said += 1
    return cued


def read_aloud(
    words: Sequence[Word], weights: CueWeights, slowness: float, unevenness: float, random: np.random.Generator
) -> Reading:
    """`slowness` multiplies every length, and `unevenness` is the spread of the logarithm of each."""

    def effect(cues: Sequence[str]) -> Float[np.ndarray, " 4"]:
        return sum((weights[cue] for cue in cues if cue in weights), np.zeros(4))

    labels: Labels = {"word": [], "phone": []}
    spoken, melody, effort, now = [], [], [], _MARGIN
    for phrase in _phrases(words):
        cued, edges = cued_phones(phrase), [now]
        for index, (phone, chance) in enumerate(zip(cued, random.uniform(-1.7, 1.7, len(cued)))):
            prosodic = effect(phone.prosodic)
            log_length, early, late, _ = prosodic + effect(phone.segmental)
            length = max(slowness * np.exp(log_length + unevenness * chance), _SHORTEST_PHONE)
            flapped = _is_flap(cued, index)
            start, now = now, round(float(now + (_FLAP_SECONDS if flapped else length)), 4)
            edges.append(now)
            labels["phone"].append(Interval(start, now, "AX" if phone.label == "AH0" else phone.label.rstrip("012")))
            spoken.append(Interval(start, now, "DX" if flapped else phone.label))
            if phone.label[-1].isdigit():
                melody += [(start + length / 4, _LIVELINESS * early), (now - length / 4, _LIVELINESS * late)]
                effort.append((start + length / 2, _EFFORT_SHARE * prosodic[3]))
        if phrase[-1].ending == "?":
            melody[-1] = melody[-1][0], melody[-2][1] + _QUESTION_RISE
        firsts = np.searchsorted([phone.word for phone in cued], np.arange(len(phrase) + 1))
        labels["word"] += [Interval(edges[a], edges[b], word.text) for word, a, b in zip(phrase, firsts, firsts[1:])]
        now = round(now + _PAUSES.get(phrase[-1].ending, 0), 4)
    return Reading(labels, spoken, spoken[-1].end + _MARGIN, np.array(melody), np.array(effort))


def _phrases(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    first = 0
    for end, word in enumerate(words, 1):
        if word.ending or end == len(words):
            yield words[first:end]
            first = end


def _is_flap(cued: Sequence[CuedPhone], index: int) -> bool:
    """T or D within a word, after a vowel and before an unstressed one that does not lead to N."""
    if cued[index].label not in ("T", "D") or not 0 < index < len(cued) - 1:
        return False
    before, after = cued[index - 1], cued[index + 1]
    nasal_follows = after.label == "AH0" and any(phone.label == "N" for phone in cued[index + 2 : index + 3])
    return before.word == after.word and before.label[-1] in "12R" and after.label[-1] == "0" and not nasal_follows


def breath_groups(phones: Sequence[Interval]) -> list[tuple[float, float]]:
    """When the lungs push, for spoken phones in order of time."""
    breaths: list[tuple[float, float]] = []
    for start, end, _ in phones:
        if breaths and start - breaths[-1][1] < BREATH_PAUSE:
            start = breaths.pop()[0]
        breaths.append((start, end + _LAST_RELEASE))
    return breaths

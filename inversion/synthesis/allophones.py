"""From timed phones to timed postures: stress, reduction, diphthongs, flaps, dark /l/ and the release of stops."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from inversion.core.phones import VOWELS
from inversion.core.utterance import Interval
from inversion.synthesis.postures import PARTS, POSTURES, Posture

PAUSE = "_"
_TOUCHING = 0.02  # seconds; phones that are further apart have a pause between them
_BREATH_SECONDS = 0.3
_FLAP_SECONDS = 0.045
# A vowel of this length is fully stressed, if the labels do not say.
_STRESSED_SECONDS = {"IH": 0.09, "UH": 0.08, "EH": 0.09, "AH": 0.11, "IY": 0.09, "UW": 0.1, "ER": 0.09}
_LONG_STRESSED_SECONDS = 0.13
_UNSTRESSED_SHARE = 0.35  # of that length, at which it is fully reduced
_STRESS_OF_DIGIT = {"0": 0.0, "1": 1.0, "2": 0.7}
# How much of the way to a schwa an unstressed vowel goes.
_REDUCTION = {"AH": 1.0, "IH": 0.4, "IY": 0.15, "ER": 0.15, "UW": 0.2}
_USUAL_REDUCTION = 0.2
_WEAK_FIRMNESS = 0.7  # of an unstressed vowel
_PRENASAL_FIRMNESS = 0.02  # the velum starts to drop in the vowel before a nasal
_GLIDE_START = 0.52  # share of a diphthong
# An aligner's stop includes its burst and any aspiration. This share of it is the closure.
_ASPIRATED_CLOSURE, _PLAIN_CLOSURE, _AFFRICATE_CLOSURE = 0.58, 0.8, 0.5
_STOPS = ("P", "T", "K", "B", "D", "G")
_FRICATIVE_OF = {"CH": "SH", "JH": "ZH"}
_CONTINUES_AS_VOWEL = VOWELS | {"R", "L", "W", "Y"}
_RELEASED_FIRMNESS = 0.1
_FLAPPED_T_GLOTTIS = 0.22  # slack, and still voiced
_GLOTTIS, _VELUM = PARTS.index("glottis"), PARTS.index("velum")


class Hold(NamedTuple):
    """A stretch of time in which the articulators aim for one posture."""

    start: float
    end: float
    posture: Posture


def holds(phones: Sequence[Interval], release_last: bool = False) -> list[Hold]:
    """Postures in order of time, for spoken phones as `to_arpabet` spells them. Pauses fill all other time.

    With `release_last`, a stop before a pause lets go within its label, as it does in careful speech.
    """
    filled, reached = [], -np.inf
    for phone in phones:
        if phone.start - reached > _TOUCHING:
            filled.append(Interval(reached, phone.start, PAUSE))
        filled.append(phone)
        reached = max(reached, phone.end)
    filled.append(Interval(reached, np.inf, PAUSE))
    names = [PAUSE, *(phone.text.rstrip("012") for phone in filled), PAUSE]
    result: list[Hold] = []
    for before, name, after, phone, following in zip(names, names[1:], names[2:], filled, [*filled[1:], filled[-1]]):
        if name in VOWELS:
            result += _vowel(phone, name, after)
        elif name == PAUSE:
            result += _pause(phone)
        elif name in _STOPS and after == PAUSE and release_last:
            result += _in_two(phone, _ASPIRATED_CLOSURE, POSTURES[name], _released(POSTURES[name]))
        else:
            result += _consonant(phone, before, after, stress_follows=following.text[-1] in "12")
    return result


def _pause(pause: Interval) -> Iterator[Hold]:
    """The lips come together after speech, and part again for the breath before it."""
    if pause.end - pause.start > _BREATH_SECONDS:
        yield Hold(pause.start, pause.end - _BREATH_SECONDS, POSTURES["REST"])
    if np.isfinite(pause.end):
        yield Hold(max(pause.start, pause.end - _BREATH_SECONDS), pause.end, POSTURES[PAUSE])


def _stress(phone: Interval, name: str) -> float:
    """From 0 to 1. A label's digit and the vowel's length count equally."""
    relative_length = (phone.end - phone.start) / _STRESSED_SECONDS.get(name, _LONG_STRESSED_SECONDS)
    by_length = min(max((relative_length - _UNSTRESSED_SHARE) / (1 - _UNSTRESSED_SHARE), 0), 1)
    if name == "AX" or phone.text == "AH0":
        return 0.0
    return (by_length + _STRESS_OF_DIGIT.get(phone.text[-1], by_length)) / 2


def _vowel(phone: Interval, name: str, after: str) -> Iterator[Hold]:
    weakness = 1 - _stress(phone, name)
    reduction = weakness * _REDUCTION.get(name, _USUAL_REDUCTION)

    def reduced(full: Posture) -> Posture:
        targets = full.targets + reduction * (POSTURES["AX"].targets - full.targets)
        firmness = full.firmness * (1 - weakness * (1 - _WEAK_FIRMNESS))
        if after in ("M", "N", "NG"):
            firmness[_VELUM] = _PRENASAL_FIRMNESS
        return Posture(targets, firmness)

    if name in POSTURES:
        yield Hold(phone.start, phone.end, reduced(POSTURES[name]))
    else:
        yield from _in_two(phone, _GLIDE_START, reduced(POSTURES[f"{name}1"]), reduced(POSTURES[f"{name}2"]))


def _consonant(phone: Interval, before: str, after: str, stress_follows: bool) -> Iterator[Hold]:
    name, posture = phone.text, POSTURES[phone.text]
    between_vowels = (before in VOWELS or before == "R") and after in VOWELS
    if name in ("T", "D") and between_vowels and not stress_follows and phone.end - phone.start < _FLAP_SECONDS:
        flap = POSTURES["DX"]
        targets = flap.targets.copy()
        targets[_GLOTTIS] = _FLAPPED_T_GLOTTIS if name == "T" else 0
        yield Hold(phone.start, phone.end, Posture(targets, flap.firmness))
    elif name in _FRICATIVE_OF:
        yield from _in_two(phone, _AFFRICATE_CLOSURE, posture, POSTURES[_FRICATIVE_OF[name]])
    elif name in _STOPS and after in _CONTINUES_AS_VOWEL:
        aspirated = name in ("P", "T", "K") and before != "S"
        yield from _in_two(phone, _ASPIRATED_CLOSURE if aspirated else _PLAIN_CLOSURE, posture, _released(posture))
    elif name == "L" and after not in VOWELS:
        yield Hold(phone.start, phone.end, POSTURES["LD"])
    else:
        yield Hold(phone.start, phone.end, posture)


def _released(stop: Posture) -> Posture:
    """The mouth lets go, while the velum and the glottis carry on."""
    firmness = np.minimum(stop.firmness, 1) * _RELEASED_FIRMNESS
    firmness[_VELUM:] = stop.firmness[_VELUM:]
    return Posture(stop.targets, firmness)


def _in_two(phone: Interval, share: float, first: Posture, second: Posture) -> Iterator[Hold]:
    turn = phone.start + share * (phone.end - phone.start)
    yield Hold(phone.start, turn, first)
    yield Hold(turn, phone.end, second)

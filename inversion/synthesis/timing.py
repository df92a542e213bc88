"""Syllables to a gestural score, by way of a coupling graph."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inversion.core.utterance import Interval
from inversion.synthesis.frame import STEP_RATE
from inversion.synthesis.gestures import FRICATIVES, OFFGLIDES, STOPS, VOWEL_UNITS, Units, cluster_units
from inversion.synthesis.lexicon import Syllable, Word
from inversion.synthesis.oscillators import Coupling, settle
from inversion.synthesis.score import Gesture, Score

SECONDS_PER_DEGREE = 0.5 / 360
# How long each kind of unit is active, in degrees.
_ONSET, _CODA, _RELEASE, _CODA_VELUM, _VOWEL = 65, 60, 25, 90, 216
_ANTI_PHASE = 180
_TAIL_SECONDS = 0.015
# A constriction is heard from some time after its gesture starts until just after it ends.
_CLOSING_SECONDS, _OPENING_SECONDS = 0.04, 0.015


class _Unit(NamedTuple):
    gestures: tuple[Gesture, ...]
    degrees: float
    ramp_degrees: float = 5


class _Consonant(NamedTuple):
    """The oscillators through which a consonant is coupled to its neighbours."""

    first: int
    last: int
    release: int | None


def _whole_steps(degrees: float) -> float:
    """TADA's lags and lengths come out as whole time steps."""
    step = 1 / (STEP_RATE * SECONDS_PER_DEGREE)
    return float(np.sign(degrees)) * int(abs(degrees) / step + 0.501) * step


class _Graph:
    def __init__(self) -> None:
        self.units: list[_Unit] = []
        self.couplings: list[Coupling] = []

    def add(self, unit: _Unit, leader: int | None = None, lag: float = 0) -> int:
        self.units.append(unit._replace(degrees=_whole_steps(unit.degrees)))
        if leader is not None:
            self.couple(leader, len(self.units) - 1, lag)
        return len(self.units) - 1

    def couple(self, leader: int, follower: int, lag: float) -> None:
        self.couplings.append((leader, follower, _whole_steps(lag)))

    def add_consonant(self, phone: str, units: Units, coda: bool) -> _Consonant:
        length = _CODA if coda else _ONSET
        if "constriction" not in units:
            glottis = self.add(_Unit(units["glottis"], length))
            return _Consonant(glottis, glottis, None)
        first = main = self.add(_Unit(units["constriction"], length))
        if "glottis" in units:
            self.add(_Unit(units["glottis"], length), main, 20 if phone in STOPS | FRICATIVES else 0)
        if "velum" in units:
            self.add(_Unit(units["velum"], _CODA_VELUM if coda else length), main, -45 if coda else 0)
        if "vocalic" in units:  # in a coda, the body of L moves before its tip
            vocalic = self.add(_Unit(units["vocalic"], length), main, -45 if coda else 0)
            first = vocalic if coda else main
        release = self.add(_Unit(units["release"], _RELEASE), main, length) if "release" in units else None
        return _Consonant(first, main, release)

    def add_syllable(self, syllable: Syllable, cycle: float) -> tuple[list[_Consonant], int, list[_Consonant]]:
        """`cycle` is the lag from the vowel to what follows it: anti-phase, unless the vowel is stretched."""
        steady, *glide = OFFGLIDES.get(syllable.vowel, (syllable.vowel,))
        length = _VOWEL + cycle - _ANTI_PHASE
        vowel = self.add(_Unit(sum(VOWEL_UNITS[steady].values(), ()), length, 10))
        onset, coda = (
            [self.add_consonant(phone, units, is_coda) for phone, units in zip(phones, cluster_units(phones, is_coda))]
            for phones, is_coda in ((syllable.onset, False), ((*glide, *syllable.coda), True))
        )
        # In phase with the vowel, yet in sequence with each other: the competition makes the c-centre.
        for consonant in onset:
            self.couple(consonant.first, vowel, 0)
        for earlier, later in pairwise(onset):
            self.couple(earlier.last, later.first, 90)
        if coda:
            self.couple(vowel, coda[0].first, cycle)
        for earlier, later in pairwise(coda):
            self.couple(earlier.last, later.first, 45)
        return onset, vowel, coda


def plan(words: Sequence[Word], rate: float = 1.0, stretch: Callable[[Syllable], float] = lambda _: 1.0) -> Score:
    """Time the words' gestures. `stretch` lengthens or shortens each syllable's vowel."""
    graph = _Graph()
    phones: list[tuple[str, int, int | None]] = []  # label, own oscillator, the consonant that a vowel follows
    word_ends = []
    before: tuple[int, float, list[_Consonant]] | None = None
    for word in words:
        for position, syllable in enumerate(word.syllables):
            cycle = _ANTI_PHASE * stretch(syllable)
            onset, vowel, coda = graph.add_syllable(syllable, cycle)
            if before:
                _join(graph, *before, onset, vowel, new_word=position == 0)
            preceding = onset or (before[2] if before else [])
            before = vowel, cycle, coda
            phones += [(phone, consonant.first, None) for phone, consonant in zip(syllable.onset, onset)]
            phones.append((syllable.vowel, vowel, preceding[-1].last if preceding else None))
            phones += [(phone, c.first, None) for phone, c in zip(syllable.coda, coda[syllable.vowel in OFFGLIDES :])]
        word_ends.append(len(phones))

    seconds = SECONDS_PER_DEGREE / rate
    starts = settle(len(graph.units), graph.couplings) * seconds
    ends = starts + np.array([unit.degrees for unit in graph.units]) * seconds
    gestures = [
        gesture._replace(start=start, end=end, rise=unit.ramp_degrees * seconds, fall=unit.ramp_degrees * seconds)
        for unit, start, end in zip(graph.units, starts.tolist(), ends.tolist())
        for gesture in unit.gestures
    ]
    duration = round(float(ends.max()) + _TAIL_SECONDS, 3)
    heard = [
        starts[own] + _CLOSING_SECONDS if after is None else ends[after] + _OPENING_SECONDS for _, own, after in phones
    ]
    edges = np.minimum(np.maximum.accumulate([*heard, duration]), duration).round(4).tolist()
    labels = {
        "word": [Interval(edges[a], edges[b], word.text) for word, (a, b) in zip(words, pairwise([0, *word_ends]))],
        "phone": [Interval(start, end, phone[0]) for phone, (start, end) in zip(phones, pairwise(edges))],
    }
    return Score(gestures, duration, labels)


def _join(
    graph: _Graph,
    previous_vowel: int,
    cycle: float,
    coda: list[_Consonant],
    onset: list[_Consonant],
    vowel: int,
    new_word: bool,
) -> None:
    following = onset[0].first if onset else vowel
    if not coda:
        graph.couple(previous_vowel, following, cycle)
        return
    graph.couple(coda[-1].last, following, 45 if onset else 0)
    if new_word and onset and coda[-1].release is not None:
        graph.couple(coda[-1].release, following, 45)

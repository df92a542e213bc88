"""Words in their order as a hidden Markov model, in which a speaker may pause, add speech or leave words out."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from inversion.recognition.evidence import PAUSE, Evidence, sound_column
from inversion.recognition.hmm import NEVER, HmmBuilder, best_path
from inversion.recognition.pronouncing import SPOKEN_NOISE, SpokenWord, Term

PHONE_STATES = 3  # and so the fewest frames that a phone lasts
_PAUSING = -6.0
_LATER_VARIANT, _LATER_READING = -0.5, -2.0
_MOST_STATES = 1024
_FEWEST_TERMS = 4


class Leeway(NamedTuple):
    """The log weights of departing from the transcript."""

    leaving: float  # once for each departure
    skipping: float  # for each word that is passed over


class Segment(NamedTuple):
    """A phone, a pause, or speech that is not in the transcript."""

    first: int  # frame
    end: int
    label: str
    term: int = -1  # its place in the transcript
    place: int = 0  # of the word, in the term's reading
    word: SpokenWord | None = None


class WordGraph:
    """A model of as many of the `terms`, each with its place in the transcript, as fit in a bounded size."""

    def __init__(self, terms: Iterable[tuple[int, Term]], leeway: Leeway) -> None:
        self._builder, self._leeway = HmmBuilder(), leeway
        self._units: list[Segment] = []  # without times
        self._unit_of_state: list[int] = []
        self.places: list[int] = []
        self._gaps = [self._add_gap([])]
        pause, other_speech = self._gaps[0]
        self._builder.allow_start(pause)
        self._builder.allow_start(other_speech, leeway.leaving)
        self._word_ends: list[int] = []
        for place, term in terms:
            if len(self._builder) + _size(term) > _MOST_STATES and len(self.places) >= _FEWEST_TERMS:
                break
            self._add_term(place, term)

    def decode(self, evidence: Evidence, first: int, terms_left: int | None) -> tuple[list[Segment], float]:
        """The likeliest segments of frames that start at `first`, and their score.

        If the recording ends with these frames, `terms_left` is how many terms follow the graph's; otherwise None.
        """
        hmm = self._builder.build()
        end = np.zeros_like(hmm.end)
        if terms_left is not None:
            end[:] = NEVER
            for unsaid, (pause, other_speech) in enumerate(reversed(self._gaps), terms_left):
                end[other_speech] = unsaid * self._leeway.skipping
                end[pause] = end[other_speech] + (self._leeway.leaving if unsaid else 0)
            end[self._word_ends] = end[self._gaps[-1][0]]
        path = best_path(hmm._replace(end=end), evidence)
        units = np.array(self._unit_of_state)[path.states]
        starts = np.flatnonzero(np.diff(units, prepend=-1))
        edges = (first + np.append(starts, len(units))).tolist()
        spans = zip(edges, edges[1:], units[starts].tolist())
        return [Segment(start, stop, *self._units[unit][2:]) for start, stop, unit in spans], path.score

    def _add_term(self, place: int, term: Term) -> None:
        pause, other_speech = self._gaps[-1]
        term_ends = []
        for rank, reading in enumerate(term):
            sources = [*self._word_ends, pause]
            for position, word in enumerate(reading):
                if position:
                    sources = [*sources, self._add_pause(sources, Segment(0, 0, PAUSE, place))]
                weight = _LATER_READING if rank and not position else 0.0
                sources = self._add_word(sources, word, place, position, weight)
            term_ends += sources
        self._word_ends = term_ends
        self._gaps.append(self._add_gap(term_ends))
        self._builder.add_arc(other_speech, self._gaps[-1][1], self._leeway.skipping)
        self.places.append(place)

    def _add_word(self, sources: list[int], word: SpokenWord, place: int, position: int, weight: float) -> list[int]:
        """Returns the last state of each variant."""
        ends = []
        for rank, phones in enumerate(word.variants):
            units = [Segment(0, 0, phone, place, position, word) for phone in phones]
            states = [state for unit in units for state in self._add_unit(unit, PHONE_STATES)]
            entering = weight + (_LATER_VARIANT if rank else 0.0)
            for source in sources:
                self._builder.add_arc(source, states[0], entering)
            if not self.places and not position:
                self._builder.allow_start(states[0], entering)
            for state in states[1:]:
                self._builder.add_arc(state - 1, state)
            ends.append(states[-1])
        return ends

    def _add_gap(self, sources: list[int]) -> tuple[int, int]:
        """The states between two terms: a pause, and speech that is not in the transcript."""
        pause = self._add_pause(sources, Segment(0, 0, PAUSE))
        [other_speech] = self._add_unit(Segment(0, 0, SPOKEN_NOISE), 1)
        self._builder.add_arc(pause, other_speech, self._leeway.leaving)
        self._builder.add_arc(other_speech, pause)
        return pause, other_speech

    def _add_pause(self, sources: list[int], unit: Segment) -> int:
        [pause] = self._add_unit(unit, 1)
        for source in sources:
            self._builder.add_arc(source, pause, _PAUSING)
        return pause

    def _add_unit(self, unit: Segment, states: int) -> list[int]:
        self._unit_of_state += [len(self._units)] * states
        self._units.append(unit)
        return [self._builder.add_state(sound_column(unit.label)) for _ in range(states)]


def _size(term: Term) -> int:
    """At least the number of states that a term adds."""
    return 1 + sum(1 + PHONE_STATES * sum(map(len, word.variants)) for reading in term for word in reading)

"""Following a transcript through a recording of any length, one window at a time."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, takewhile

import numpy as np

from inversion.recognition.evidence import SOUNDS, Evidence, sound_column
from inversion.recognition.hmm import Hmm, HmmBuilder, best_path
from inversion.recognition.pronouncing import SPOKEN_NOISE, Term
from inversion.recognition.word_graph import PHONE_STATES, Leeway, Segment, WordGraph

USUAL = Leeway(leaving=-55.0, skipping=-8.0)
FORCED = Leeway(leaving=-1e4, skipping=-1e3)  # words are left out only if there is no room for them
_WINDOW = 1500  # frames
_LOOK_AHEAD = 300  # frames at a window's end, which the next window decides
_NEW_PHONE = -4.0  # the log weight of each phone that is recognised without a transcript
_ISLAND_PHONES = 16  # so many in a row do not fit by chance
_POOR_FIT = -1.2  # a frame's mean score, below which three times as many may
_LOST_FRAMES = 200  # of other speech in a window, after which the rest of the transcript is searched
_KEY_PHONES = 4  # in a row, by which a place in the transcript is looked up
_PHONES_A_VOTE = 25
_NEARLY = 0.8  # of the most votes; where a passage is repeated, the first is taken
_FEW_TERMS = 3
_MOST_USES = 50  # of one key, that vote
_JUMPING = -150.0  # the log weight of going on from a later place


def follow_transcript(evidence: Evidence, terms: Sequence[Term], leeway: Leeway = USUAL) -> list[Segment]:
    """Segments that cover the frames. A term that was not heard has none."""
    return _Follower(evidence, terms, leeway).run()


def recognise_phones(evidence: Evidence) -> list[Segment]:
    """The likeliest phones and pauses, with no words to go by."""
    hmm, columns = _phone_loop(), []
    for first in range(0, len(evidence), _WINDOW):
        before = min(first, _LOOK_AHEAD)
        path = best_path(hmm, evidence[first - before : first + _WINDOW + _LOOK_AHEAD])
        columns += hmm.columns[path.states[before : before + _WINDOW]].tolist()
    segments, first = [], 0
    for column, frames in groupby(columns):
        segments.append(Segment(first, first := first + len(list(frames)), SOUNDS[column]))
    return segments


def _phone_loop() -> Hmm:
    builder, firsts, lasts = HmmBuilder(), [], []
    for column in range(sound_column(SPOKEN_NOISE)):
        states = [builder.add_state(column, start=0.0, end=0.0) for _ in range(PHONE_STATES)]
        for state in states[1:]:
            builder.add_arc(state - 1, state)
        firsts.append(states[0])
        lasts.append(states[-1])
    for last in lasts:
        for first in firsts:
            builder.add_arc(last, first, _NEW_PHONE)
    return builder.build()


class _Follower:
    """`frame` is where a window starts, and `place` the first term that it may hold."""

    def __init__(self, evidence: Evidence, terms: Sequence[Term], leeway: Leeway) -> None:
        self._evidence, self._terms, self._leeway = evidence, terms, leeway
        self._frames_astray = 0  # of other speech since the last word

    def run(self) -> list[Segment]:
        segments: list[Segment] = []
        frame = place = 0
        while frame < len(self._evidence):
            segments += (found := self._next_segments(frame, place))
            gap = list(takewhile(lambda segment: segment.word is None, reversed(found)))
            self._frames_astray = _other_frames(gap) + (self._frames_astray if len(gap) == len(found) else 0)
            frame, place = found[-1].end, max(place, *(segment.term + 1 for segment in found))
        return _gaps_joined(segments)

    def _next_segments(self, frame: int, place: int) -> list[Segment]:
        found, score = self._window(frame, place)
        is_lost = _other_frames(found) > _LOST_FRAMES
        if is_lost and (later := self._search(frame, place)) > place:
            from_later, later_score = self._window(frame, later)
            found = from_later if later_score + _JUMPING > score else found
        # Each term that a path skips takes a frame, so many of them would crowd out the next word.
        first_heard = next((segment.term for segment in found if segment.term >= 0), place)
        if first_heard > place + _FEW_TERMS:
            from_nearer, _ = self._window(frame, first_heard - _FEW_TERMS)
            found = from_nearer if any(segment.word for segment in from_nearer) else found
        return found

    def _window(self, frame: int, place: int) -> tuple[list[Segment], float]:
        """The segments that later frames and terms will not change, and the whole window's score."""
        graph = WordGraph(((later, self._terms[later]) for later in range(place, len(self._terms))), self._leeway)
        terms_left = len(self._terms) - place - len(graph.places)
        is_last = frame + _WINDOW >= len(self._evidence)
        found, score = graph.decode(self._evidence[frame : frame + _WINDOW], frame, terms_left if is_last else None)
        found = list(_without_islands(found, self._evidence, place, self._frames_astray))
        limits = [found[-1].end if is_last else frame + _WINDOW - _LOOK_AHEAD, *_departures(found)]
        if terms_left:  # what follows the graph's last terms would be taken for other speech
            limits += [segment.first for segment in found if segment.term >= graph.places[-2]]
        return _cut(found, max(min(limits), frame + 1)), score

    def _search(self, frame: int, place: int) -> int:
        """A term shortly before the later passage whose phones are most like the window's."""
        phones = recognise_phones(self._evidence[frame : frame + _WINDOW])
        heard = [sound_column(phone.label) for phone in phones if phone.label]
        term_of_phone, index = self._index
        first_phone, votes = bisect_left(term_of_phone, place), Counter[int]()
        for position, key in enumerate(_keys(heard)):
            uses = index.get(key, [])
            first_use = bisect_left(uses, first_phone)
            starts = {(use - position) // _PHONES_A_VOTE for use in uses[first_use : first_use + _MOST_USES]}
            votes.update(starts | {start - 1 for start in starts})
        if not votes:
            return place
        most = max(votes.values())
        best = min(start for start, count in votes.items() if count >= _NEARLY * most)
        return max(place, term_of_phone[max(best - 1, 0) * _PHONES_A_VOTE])

    @cached_property
    def _index(self) -> tuple[list[int], dict[tuple[int, ...], list[int]]]:
        """The term of each phone of the transcript, and the phones at which each key starts."""
        term_of_phone: list[int] = []
        columns: list[int] = []
        for place, term in enumerate(self._terms):
            phones = [phone for word in term[0] for phone in word.variants[0]]
            term_of_phone += [place] * len(phones)
            columns += map(sound_column, phones)
        index = defaultdict(list)
        for position, key in enumerate(_keys(columns)):
            index[key].append(position)
        return term_of_phone, index


def is_other_speech(segment: Segment) -> bool:
    """Whether it is speech that the transcript does not have."""
    return segment.label == SPOKEN_NOISE and segment.word is None


def _other_frames(segments: list[Segment]) -> int:
    return sum(segment.end - segment.first for segment in segments if is_other_speech(segment))


def _keys(columns: list[int]) -> Iterator[tuple[int, ...]]:
    return zip(*(columns[shift:] for shift in range(_KEY_PHONES)))


def _departures(segments: list[Segment]) -> Iterator[int]:
    """The frames at which the speech leaves the transcript for long. A new window starts there, and can search."""
    runs = [list(run) for _, run in groupby(segments, lambda segment: segment.term)]
    for earlier, run, later in zip(runs, runs[1:], [*runs[2:], None]):
        other_frames = _other_frames(run)
        skipped = later[0].term - earlier[0].term - 1 if later else 0
        if other_frames > _LOST_FRAMES or (other_frames and skipped > _FEW_TERMS):
            yield run[0].first


def _cut(segments: list[Segment], limit: int) -> list[Segment]:
    """Those before the frame `limit`. A gap is divided there; a term is left for later, unless it is the first."""
    kept = [segment for segment in segments if segment.first < limit]
    last = kept[-1]
    if last.term < 0:
        return [*kept[:-1], last._replace(end=min(last.end, limit))]
    whole = [segment for segment in segments if segment.term == last.term]
    earlier = [segment for segment in kept if segment.term != last.term]
    return earlier if earlier and whole[-1].end > limit else earlier + whole


def _without_islands(segments: list[Segment], evidence: Evidence, place: int, frames_astray: int) -> Iterator[Segment]:
    """A few words between two departures fit by chance, if words were skipped for them or the other speech is longer.

    `place` is the term that should come first, after `frames_astray` of other speech.
    """
    runs = [list(run) for _, run in groupby(segments, is_other_speech)]
    lengths = [run[-1].end - run[0].first for run in runs]
    for index, run in enumerate(runs):
        phones = [segment for segment in run if segment.word]
        if not phones:
            frames_astray += _other_frames(run)
        elif frames_astray and index + 1 < len(runs) and _may_be_chance(phones, evidence):
            next_term = next((one.term for one in chain(*runs[index + 1 :]) if one.word), 0)
            skips = phones[0].term > place or next_term > phones[-1].term + 1
            if skips or min(frames_astray, lengths[index + 1]) > lengths[index]:
                yield Segment(run[0].first, run[-1].end, SPOKEN_NOISE)
                continue
        if phones:
            frames_astray, place = 0, phones[-1].term + 1
        yield from run


def _may_be_chance(phones: list[Segment], evidence: Evidence) -> bool:
    scores = np.concatenate([evidence[phone.first : phone.end, sound_column(phone.label)] for phone in phones])
    return len(phones) < _ISLAND_PHONES * (3 if scores.mean() < _POOR_FIT else 1)


def _gaps_joined(segments: list[Segment]) -> list[Segment]:
    joined: list[Segment] = []
    for segment in segments:
        if joined and segment.word is joined[-1].word is None and segment.label == joined[-1].label:
            segment = segment._replace(first=joined.pop().first)
        joined.append(segment)
    return joined

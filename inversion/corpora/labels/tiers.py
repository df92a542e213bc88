"""Which tiers hold the words and the phones, and whose they are."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inversion.core.phones import is_pause
from inversion.core.utterance import Interval, Labels

WORD, PHONE = "word", "phone"
MAX_OVERLAP = 0.001  # seconds; aligners leave overlaps of rounding size

Tiers = Mapping[str, Sequence[Interval]]

# Where a speaker has several tiers of one kind, the earliest name here is taken.
_NAMES = {
    WORD: ("word", "words", "wrd", "ort-mau", "ort"),
    PHONE: ("phone", "phones", "phn", "mau", "phoneme", "phonemes", "segment", "segments"),
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names}
_NAMES_WITH_A_SPEAKER = (
    re.compile(r"(?P<speaker>.+) - (?P<content>.+)"),  # the Montreal Forced Aligner and FAVE
    re.compile(r"(?P<content>.+)@(?P<speaker>.+)"),  # ELAN
    re.compile(r"(?P<content>.+) (?P<speaker>\d+)"),  # tiers of equal names, once numbered
    re.compile(r"(?P<speaker>.+)[-_](?P<content>(?:word|phone)s?)", re.IGNORECASE),
)


class _TierName(NamedTuple):
    speaker: str
    content: str  # in lower case


def _name_parts(name: str) -> _TierName:
    matches = (pattern.fullmatch(name.strip()) for pattern in _NAMES_WITH_A_SPEAKER)
    if match := next(filter(None, matches), None):
        return _TierName(match["speaker"].strip(), match["content"].strip().lower())
    return _TierName("", name.strip().lower())


def tier_speaker(name: str) -> str:
    """Whose a tier is, by its name: "anna" for "anna - phones", and "" if it names no one."""
    return _name_parts(name).speaker


def tier_kind(name: str) -> str:
    """`WORD` or `PHONE` for an aligner's names of those tiers; otherwise the name without its speaker."""
    content = _name_parts(name).content
    return _KINDS.get(content, content)


def speakers_tiers(tiers: Tiers, kind: str) -> dict[str, str]:
    """The name of each speaker's `WORD` or `PHONE` tier. Blank tiers count only where there is no other."""
    names = [name for name in tiers if tier_kind(name) == kind]
    names = [name for name in names if not all(is_pause(interval.text) for interval in tiers[name])] or names
    names.sort(key=lambda name: _NAMES[kind].index(_name_parts(name).content))
    found: dict[str, str] = {}
    for name in names:
        found.setdefault(tier_speaker(name), name)
    return found


def select_tiers(tiers: Tiers, wanted: str) -> list[str]:
    """The names that `--tier` means: one tier by its name, or for "word" and "phone" each speaker's."""
    if wanted in _NAMES and wanted not in tiers:
        return list(speakers_tiers(tiers, wanted).values())
    if wanted in tiers:
        return [wanted]
    return [name for name in tiers if name.strip().casefold() == wanted.strip().casefold()]


def words_of(tiers: Tiers, name: str) -> Sequence[Interval]:
    """The words that go with the tier `name`: its own speaker's, and never another's."""
    if tier_kind(name) == WORD:
        return tiers[name]
    words = speakers_tiers(tiers, WORD)
    speaker = tier_speaker(name)
    if speaker in words:
        return tiers[words[speaker]]
    unnamed_words_are_theirs = list(words) == [""] and len(speakers_tiers(tiers, PHONE)) <= 1
    return tiers[words[""]] if unnamed_words_are_theirs else ()


def standard_tiers(tiers: Tiers) -> Labels:
    """Tidy tiers, in which one speaker's words and phones are named "word" and "phone". Several keep their names."""
    found = {kind: speakers_tiers(tiers, kind) for kind in _NAMES}
    named_speakers = {speaker for names in found.values() for speaker in names if speaker}
    new_names = {}
    for kind, names in found.items():
        if "" in names and kind not in tiers:
            new_names[names[""]] = kind
        elif len(names) == 1 and len(named_speakers) == 1 and kind not in tiers:
            new_names[next(iter(names.values()))] = kind
    return {new_names.get(name, name): tidy_tier(intervals) for name, intervals in tiers.items()}


def tidy_tier(tier: Sequence[Interval]) -> list[Interval]:
    """Without what lies before the audio's start, overlaps of rounding size, and intervals of no length."""
    intervals: list[Interval] = []
    for start, end, text in tier:
        start = max(start, 0.0)
        if intervals and 0 < intervals[-1].end - start <= MAX_OVERLAP:
            start = intervals[-1].end
        if end > start:
            intervals.append(Interval(start, end, text))
    return intervals


def numbered_where_equal(names: Sequence[str]) -> list[str]:
    """Praat allows two tiers called "phones". They become "phones 1" and "phones 2"."""
    uses, numbers = Counter(names), Counter[str]()
    distinct = []
    for name in names:
        numbered = name
        while uses[name] > 1 and numbered in uses:
            numbers[name] += 1
            numbered = f"{name} {numbers[name]}"
        distinct.append(numbered)
    return distinct

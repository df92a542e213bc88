"""Which part of a file's name stands for the text that was read.

A wrong guess would put one text on both sides of a split. So a name is cut into fields, those that cannot be the text
are dropped, and if more than one is left and the names do not settle it, the user is asked.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.corpora.folders import MANNERS, OCCASIONS, SPEAKER_WORDS, TEXT_WORDS, composed, looks_like_speaker

_PIECE = re.compile(r"\d+|[^\W\d_]+(?:'[^\W\d_]+)*")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d[_.-]?[01]\d[_.-]?[0-3]\d([T_ -]\d\d[_.-]?\d\d[_.-]?\d\d)?(?!\d)")
_COPY = re.compile(r"\s*\(\d+\)$")
# Words before a number, and what they make of it.
_TEXT_LABEL = re.compile(TEXT_WORDS)
_REPEAT_LABEL = re.compile(f"{OCCASIONS}|repeat|try|attempt|version|token|sweep|recording|rec")
_SPEAKER_LABEL = re.compile(SPEAKER_WORDS)
_NO_TEXT = re.compile(f"{MANNERS}|redo|retake|repeat|copy|sync")
# STEM-E2VA: the speaker, a code for the emotion, and the text's number.
_CODE_AND_NUMBER = re.compile(r"[A-Z]{2,3}(\d\d)")
_MOST_REPEATS = 50  # a number with more values than this does not count repetitions
_FEWEST_TEXTS = 5  # a field with fewer values is more likely a condition


class FileName(NamedTuple):
    """A recording's speaker, and its name with any folders between the speaker's and it."""

    speaker: str
    name: str
    lead: str = ""  # how a pattern for this name must start, to keep a speaker that the user stated


class _Field(NamedTuple):
    role: str  # "words", "number", "text", "repeat" or "speaker"
    value: str
    label: str = ""  # the letters before a number


@dataclass
class Prompts:
    """For each name, a text that all recordings of one prompt share."""

    texts: list[str]
    counted: list[int] = field(default_factory=list)  # the names that only count takes, and so may hide a repeat


def plain_words(words: Iterable[str]) -> str:
    """Lower case and without punctuation, so that one text has one spelling."""
    return " ".join(re.findall(r"\w+(?:'\w+)*", composed(" ".join(words)).lower()))


def prompt_key(text: str) -> str:
    """Plain words, and numbers without their leading zeros."""
    return plain_words(piece.lstrip("0") or "0" for piece in _PIECE.findall(composed(text)))


def speakers_in_names(names: Sequence[str], folder: str) -> list[str] | None:
    """The speakers of one folder's files, if each name has a speaker's code and something more."""
    found = []
    for name in names:
        fields = _fields(name)
        stated = next((one for one in fields if one.role == "speaker"), None)
        if not stated and fields and not looks_like_speaker(folder) and _starts_with_speaker(fields):
            stated = fields[0]
        if not stated or len(fields) < 2:
            return None
        written = re.search(rf"{stated.label}[\W_]*0*{stated.value}", name, re.I)
        found.append(written[0].upper() if written else stated.label + stated.value)
    return found


def infer_prompts(names: Sequence[FileName]) -> Prompts:
    """The texts of a whole corpus, from its file names. Raises the question to ask if they leave it open."""
    fields = _labels_as_words([_fields(name) for name in _without_speakers(names)])
    kept = _without_endings([tuple(one for one in own if one.role not in ("repeat", "speaker")) for own in fields])
    shapes: dict[tuple[str, ...], list[int]] = defaultdict(list)
    prompts = Prompts([""] * len(names))
    for index, own in enumerate(kept):
        if stated := [one.value for one in own if one.role == "text"]:
            prompts.texts[index] = " ".join(stated)
        elif own:
            shapes[_shape(own)].append(index)
        else:
            prompts.counted.append(index)
    counted = _counted_texts([fields[index] for index in prompts.counted], [names[index] for index in prompts.counted])
    for index, text in zip(prompts.counted, counted):
        prompts.texts[index] = text
    for members in shapes.values():
        rows = [kept[index] for index in members]
        texts = _texts_of_one_shape(rows, [names[index] for index in members], len(members) / len(names))
        for index, text in zip(members, texts):
            prompts.texts[index] = text
    return prompts


def _shape(fields: Sequence[_Field]) -> tuple[str, ...]:
    return tuple(one.role for one in fields)


def _labels_as_words(names: list[list[_Field]]) -> list[list[_Field]]:
    """Among bat_1 and pat_1, day_1 is another word, and counts no days."""
    if sum(_shape(own) == ("words", "number") for own in names) <= len(names) / 2:
        return names
    return [
        [_Field("words", own[0].label), _Field("number", own[0].value)] if len(own) == 1 and own[0].label else own
        for own in names
    ]


def _without_endings(names: list[tuple[_Field, ...]]) -> list[tuple[_Field, ...]]:
    """bat_2 beside bat is a repeat of it, and so are 03b and 03_noise beside 03."""
    known = set(names) - {()}
    independent = {_shape(own) for own in names if own[:-1] not in known}
    shorter = []
    for own in names:
        extends = own[:-1] in known and own[-1].role != "text"
        repeats = extends and (own[-1].role == "number" or len(own[-1].value) == 1 or _shape(own) not in independent)
        shorter.append(own[:-1] if repeats else own)
    return shorter


def _without_speakers(names: Sequence[FileName]) -> list[str]:
    """Each name without its speaker's, where all of that speaker's names have it."""
    shorter = []
    for speaker, name, _ in names:
        own = rf"(?<![^\W_])(?i:{re.escape(speaker)})(?![a-z]){'(?![0-9])' if speaker[-1].isdigit() else ''}"
        rest = re.sub(own, "", name, count=1)
        if name.startswith(speaker) and (coded := _CODE_AND_NUMBER.fullmatch(rest)):
            rest = coded[1]
        shorter.append(rest)
    lacking = {one.speaker for one, rest in zip(names, shorter) if rest == one.name or not _PIECE.search(rest)}
    return [one.name if one.speaker in lacking else rest for one, rest in zip(names, shorter)]


def _fields(name: str) -> list[_Field]:
    """Runs of words, and numbers with what their labels say of them."""
    name = _COPY.sub("", _DATE.sub(" ", composed(name)))
    pieces = _PIECE.findall(_CAMEL_HUMP.sub(" ", name).lower())
    fields: list[_Field] = []
    words: list[str] = []
    for piece in pieces:
        if not piece.isdecimal():
            words.append(piece)
            continue
        label = words[-1] if words else ""
        glued = len(label) == 1 and bool(re.search(rf"{label}{piece}", name, re.I))
        role = _role_of_number(label, glued and bool(fields or words[:-1]))
        if role != "number" or glued:
            words.pop()
        else:
            label = ""
        fields += [*_word_field(words), _Field(role, piece.lstrip("0") or "0", label)]
        words = []
    return fields + _word_field(words)


def _role_of_number(label: str, is_later_letter: bool) -> str:
    if _TEXT_LABEL.fullmatch(label):
        return "text"
    if _REPEAT_LABEL.fullmatch(label) or (is_later_letter and label == "r"):
        return "repeat"
    return "speaker" if _SPEAKER_LABEL.fullmatch(label) else "number"


def _word_field(words: list[str]) -> list[_Field]:
    """A word such as "sad" is dropped beside other words. Alone, it may be the text."""
    spoken = [word for word in words if not _NO_TEXT.fullmatch(word)] or words[:1]
    return [_Field("words", " ".join(spoken))] if spoken else []


def _starts_with_speaker(fields: Sequence[_Field]) -> bool:
    first, rest = fields[0], fields[1:]
    roles = {one.role for one in rest}
    if first.label in ("p", "f", "m"):
        return bool(roles - {"repeat"})
    # S03_T2 may be sentence 3, take 2; S01_T05_R2 has its repetition elsewhere.
    return first.label == "s" and bool(roles & {"words", "text"} or roles == {"number", "repeat"})


def _counted_texts(rows: Sequence[Sequence[_Field]], names: Sequence[FileName]) -> list[str]:
    """For names such as take3, which only count. One counter may number the texts, unless it counts repetitions."""
    counters: dict[str, set[str]] = defaultdict(set)
    for one in (one for row in rows for one in row if one.role == "repeat"):
        counters[one.label].add(one.value)
    varying = [label for label, values in counters.items() if len(values) > 1]
    if len(varying) > 1 or any(label.startswith("rep") for label in varying):
        raise _question(names[0])
    numbers = [[one.value for one in row if one.label in varying or not varying] for row in rows]
    return [" ".join(own) or prompt_key(name.name) or name.name for own, name in zip(numbers, names)]


def _texts_of_one_shape(rows: Sequence[Sequence[_Field]], names: Sequence[FileName], share: float) -> list[str]:
    """`rows` have the same roles in the same order, and are `share` of the corpus."""
    roles = _shape(rows[0])
    columns = [[row[place].value for row in rows] for place in range(len(roles))]
    speakers = [name.speaker for name in names]
    places = list(range(len(roles)))
    varying = [place for place in places if len(set(columns[place])) > 1]
    places = [place for place in places if not (place in varying and _decides(speakers, columns[place]))] or places
    if share >= 0.5:
        places = [place for place in places if place in varying] or places[-1:]
    places = [place for place in places if not all(map(_NO_TEXT.fullmatch, columns[place]))] or places
    if len(rows) == 1 and len(places) > 1:
        return [" ".join(columns[place][0] for place in places)]
    chosen = places[0] if len(places) == 1 else _choose(places, roles, columns, speakers)
    if chosen is None or (roles[chosen] == "words" and _words_are_crossed(columns[chosen])):
        raise _question(names[0])
    return columns[chosen]


def _choose(places: list[int], roles: Sequence[str], columns: list[list[str]], speakers: list[str]) -> int | None:
    """The field that is safe to take for the text, of several that vary."""
    counts = {place: len(set(columns[place])) for place in places}
    coarsest = min(places, key=lambda place: (counts[place], roles[place] != "words"))
    others = [place for place in places if place != coarsest]
    # A field that each of the others decides keeps together whatever they would: the word in 017_bat, 018_pat.
    decided = all(_decides(zip(speakers, columns[place]), columns[coarsest]) for place in others)
    if decided and (counts[coarsest] >= _FEWEST_TEXTS or counts[coarsest] == max(counts.values())):
        return coarsest
    finest = max(places, key=counts.__getitem__)
    runner_up = max(counts[place] for place in places if place != finest)
    if roles[finest] == "words" and counts[finest] >= max(_FEWEST_TEXTS, 2 * runner_up):
        return finest
    if not decided and counts[finest] > max(_MOST_REPEATS, 2 * runner_up):
        recurs = not _decides(zip(speakers, columns[finest]), range(len(speakers)))
        return finest if recurs else None
    return None


def _decides(keys: Iterable[object], values: Iterable[object]) -> bool:
    """Whether each key always comes with the same value."""
    pairs = set(zip(keys, values))
    return len(pairs) == len({key for key, _ in pairs})


def _words_are_crossed(phrases: Sequence[str]) -> bool:
    """Whether most phrases pair the same beginnings with the same ends, as words with conditions: bat_noise."""
    distinct = [phrase.split() for phrase in set(phrases)]
    for cut in (1, -1):
        halves = [(tuple(words[:cut]), tuple(words[cut:])) for words in distinct if len(words) > 1]
        heads, tails = Counter(head for head, _ in halves), Counter(tail for _, tail in halves)
        crossed = sum(heads[head] > 1 and tails[tail] > 1 for head, tail in halves)
        if crossed > len(distinct) / 2:
            return True
    return False


def _question(example: FileName) -> InversionError:
    """Offer a pattern for each part of the name."""
    parts = re.split(r"([\W_]+)", example.name)
    if len(parts) == 1:
        letters = re.fullmatch(r"(\D+)(\d+)", example.name)
        digits = "?" * len(letters[2]) if letters else ""
        offers = [("{text}" + digits, letters[1]), ("?" * len(letters[1]) + "{text}", letters[2])] if letters else []
    else:
        offers = [
            (
                "".join("{text}" if at == place else part if at % 2 else "*" for at, part in enumerate(parts)),
                parts[place],
            )
            for place in range(0, len(parts), 2)
        ]
    whole = "/".join("{text}" for _ in example.name.split("/"))
    choices = "".join(f'--names "{example.lead}{pattern}" if it is {part}, ' for pattern, part in offers)
    return InversionError(
        f"{example.name}: which part of such a name is the text? Training and test sets must not share one. "
        f'Pass {choices}--names "{example.lead}{whole}" if no text is repeated, or --texts with a table of them'
    )

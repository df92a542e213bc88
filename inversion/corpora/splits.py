"""Dividing a corpus into training, validation and test utterances, so that nothing leaks between them."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.corpora.store import Corpus, Entry

PARTS = ("train", "validation", "test")
_RULES = ("auto", "both", "speaker", "text")
_SPEAKERS_TO_SPARE = 4  # with fewer, holding two out would leave too little to train on
_OTHER_NAMES = {"training": "train", "val": "validation", "valid": "validation", "dev": "validation"}


@dataclass(frozen=True)
class SplitRule:
    """`by` is what the parts may not share: "text", "speaker" or "both"; "auto" is "both" from four speakers on."""

    by: str = "auto"
    test_share: float = 0.15  # used unless the corpus has its own test set, or `test_speakers` names one
    validation_share: float = 0.1
    test_speakers: tuple[str, ...] = ()
    listing: PathLike | None = None  # a file that gives each speaker or utterance its part

    def __post_init__(self) -> None:
        if self.by not in _RULES:
            raise InversionError(f"unknown split {self.by!r}; choose from {', '.join(_RULES)}")
        if not (0 <= self.test_share < 1 and 0 < self.validation_share < 1):
            raise InversionError("the test share must be in [0, 1), and the validation share in (0, 1)")


class Split(NamedTuple):
    """One corpus's three parts, and what they do not share."""

    train: list[Entry]
    validation: list[Entry]
    test: list[Entry]
    by: str


def text_of(entry: Entry) -> str:
    """The text in one spelling. An utterance without one shares it with no other."""
    return " ".join(re.findall(r"[\w']+", entry.text.casefold())) or entry.name


def split_corpora(corpora: Sequence[Corpus], rule: SplitRule) -> list[Split]:
    """Split each corpus; then drop from all training data what any of them holds out."""
    everyone = [entry for corpus in corpora for entry in corpus.entries]
    if unknown := set(rule.test_speakers) - {entry.speaker for entry in everyone}:
        raise InversionError(f"{corpora[0].path}: there is no speaker called {min(unknown)}")
    listed = _read_listing(Path(rule.listing), everyone) if rule.listing else None
    splits = [_split(corpus.entries, rule, listed, alone=len(corpora) == 1) for corpus in corpora]
    for held in splits:
        splits = [_without(own, held) for own in splits]
    for part in PARTS[:2]:
        if not any(getattr(split, part) for split in splits):
            raise InversionError(
                f"{corpora[0].path}: too small to split by {splits[0].by}: no {part} utterance is left "
                f"({len({text_of(e) for e in everyone})} texts, {len({e.speaker for e in everyone})} speakers)"
            )
    return splits


def _without(own: Split, held: Split) -> Split:
    # Speakers' names mean nothing across corpora, so there only texts and audio are compared.
    by = "text" if own.by in ("text", "both") else "audio"
    train = _apart(own.train, held.validation + held.test, by)
    return own._replace(train=train, validation=_apart(own.validation, held.test, by))


def _split(entries: list[Entry], rule: SplitRule, listed: dict[str, str] | None, alone: bool) -> Split:
    speakers = {entry.speaker for entry in entries}
    by = rule.by
    if by == "auto":
        by = "both" if len(speakers) >= _SPEAKERS_TO_SPARE else "text"
    if listed is not None:
        train, validation, test = (
            [e for e in entries if listed.get(e.name, listed.get(e.speaker)) == p] for p in PARTS
        )
        if not validation:
            train, validation = _hold_out(train, train, rule.validation_share, _affordable(by, train), "validation")
        return Split(train, validation, test, "list")

    marked = [entry for entry in entries if entry.split == "test"]
    if rule.test_speakers:
        test = [entry for entry in entries if entry.speaker in rule.test_speakers]
        if rule.by in ("text", "both"):
            test = _hold_out(entries, test, rule.test_share, "text", "test")[1]
        by = "both" if rule.by in ("text", "both") else "speaker"
        rest = _apart(entries, test, by)
    elif not rule.test_share or all(entry.split == "train" for entry in entries):
        rest, test = entries, []
    elif marked and (len(marked) < len(entries) or not alone):
        rest, test = _hold_out(entries, marked, rule.test_share, by, "test")
    else:
        rest, test = _hold_out(entries, entries, rule.test_share, by, "test")
    return Split(*_hold_out(rest, rest, rule.validation_share, _affordable(by, rest), "validation"), test, by)


def _affordable(by: str, entries: list[Entry]) -> str:
    """Validation data has to come from the training speakers when there is only one."""
    return by if len({entry.speaker for entry in entries}) > 1 else "text"


def _hold_out(
    entries: list[Entry], candidates: list[Entry], share: float, by: str, salt: str
) -> tuple[list[Entry], list[Entry]]:
    """The rest, and the held-out part of `candidates`. Along an axis on which the candidates are apart from the
    other entries already, all of them are kept; along another, `share` of its values."""
    held = candidates
    for axis, key in (("speaker", lambda entry: entry.speaker), ("text", text_of)):
        if by not in (axis, "both"):
            continue
        names = {entry.name for entry in held}
        inside, outside = {key(e) for e in held}, {key(e) for e in entries if e.name not in names}
        own = inside - outside if outside else set()
        shared = inside - own
        chosen = own if len(own) > len(shared) else own | _choose(shared, share, salt)
        held = [entry for entry in held if key(entry) in chosen]
    return _apart(entries, held, by), held


def _choose(values: Iterable[str], share: float, salt: str) -> set[str]:
    """By hash, so that the choice depends on neither the order of the files nor the training seed."""
    ranked = sorted(values, key=lambda value: hashlib.sha256(f"{salt} {value}".encode()).digest())
    return set(ranked[: max(1, round(share * len(ranked)))])


def _apart(entries: list[Entry], held: list[Entry], by: str) -> list[Entry]:
    speakers = {entry.speaker for entry in held if by in ("speaker", "both")}
    texts = {text_of(entry) for entry in held if by in ("text", "both")}
    sounds = {entry.audio_digest for entry in held}
    return [e for e in entries if not (e.speaker in speakers or text_of(e) in texts or e.audio_digest in sounds)]


def _read_listing(path: Path, entries: list[Entry]) -> dict[str, str]:
    """Lines of a speaker's or utterance's name and its part. Lines above the first of those are a heading."""
    known = {name.casefold(): name for entry in entries for name in (entry.speaker, entry.name)}
    listed: dict[str, str] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not re.search(r"\w", line) or line.lstrip().startswith("#"):
            continue
        cells = re.split(r"[,;\t|]", line) if re.search(r"[,;\t|]", line) else line.rsplit(maxsplit=1)
        cells = [cell.strip().strip("\"'").casefold() for cell in cells]
        names = {known[cell] for cell in cells if cell in known}
        parts = {_OTHER_NAMES.get(cell, cell) for cell in cells}.intersection(PARTS)
        if not (listed or names or parts):
            continue
        if len(parts) != 1 or len(names) > 1:
            raise InversionError(f"{path}, line {number}: expected one name, and one of {', '.join(PARTS)}")
        if not names:
            raise InversionError(f"{path}, line {number}: no speaker or utterance is called {cells[0]!r}")
        (name,), (part,) = names, parts
        if listed.setdefault(name, part) != part:
            raise InversionError(f"{path}, line {number}: {name} is listed in two parts")
    if not listed:
        raise InversionError(f"{path}: no line gives a name and then one of {', '.join(PARTS)}")
    return listed

"""Which folder of a path names the speaker."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from inversion.core.errors import InversionError

SPLITS = ("train", "test")
# Ways of speaking, which name neither a speaker nor a text.
MANNERS = (
    "fast|slow|normal|habitual|loud|soft|quiet|clear|casual|careful|whisper|whispered|read|spontaneous|"
    "neutral|angry|anger|happy|sad|fear|fearful|disgust|surprise|surprised|calm|"
    "pre|post|before|after|baseline|followup|retest"
)
OCCASIONS = "session|sess|ses|visit|day|week|month|block|run|round|part|take|trial|rep|repetition"
# Folders that sort a recording's files by type.
_FILE_TYPES = re.compile(
    r"(wavs?|audio|sounds?|videos?|mat|ema|csv|tsv|txt|lab|labels|textgrids?|phn|trans|prompts|pos|rawpos|amps?|"
    r"ascii|dlc|dev|val|valid|data)|(wav|phn)_(\d+k(hz)?|\w*mic)",
    re.I,
)
_OCCASION = rf"({OCCASIONS})[ _.-]*(\d+[a-z]?|(?<=[ _.-])[a-z])"
_DATE = r"(19|20)\d\d[_.-]?[01]\d[_.-]?[0-3]\d|\d\d?[_.-]\d\d?[_.-](19|20)?\d\d"
_SITTING = rf"{_OCCASION}|{_DATE}|{MANNERS}|follow[ _-]up|(pre|post)[ _-]?(test|op|treatment|therapy)"
_ONLY_SITTING = re.compile(rf"({_SITTING})([ _.-]+({_SITTING}))*|sentences|words|passages?|raw|processed", re.I)
_AND_SITTING = re.compile(rf"([ _.-]+({_SITTING}))+$|^(({_SITTING})[ _.-]+)+", re.I)
_GROUP = re.compile(r"dr\d|[fm]|(fe)?males?|(wo)?men|patients|controls|children|adults|group[ _-]?\w|speakers", re.I)
SPEAKER_WORDS = "speaker|spkr?|subject|subj|sub|participant|talker|patient"
TEXT_WORDS = "sentence|sent|sen|text|item|prompt|stimulus|stim|word|phrase|passage|utterance|utt|task|tp"
_NUMBERED_TEXT = re.compile(rf"({TEXT_WORDS})[ _-]*\d+", re.I)
_SURELY_SPEAKER = re.compile(rf"({SPEAKER_WORDS})[ _-]*[a-z]?\d+|jw\d+", re.I)
_LIKE_SPEAKER = re.compile(r"([sp]|[fm]c?)[_-]?\d+", re.I)


def composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters. Undecodable bytes become '?'."""
    return unicodedata.normalize("NFC", name).encode(errors="replace").decode()


def sorts_by_type(folder: str) -> bool:
    """Whether a folder of this name, such as wav/ or pos/, holds one of the files of each recording."""
    return bool(_FILE_TYPES.fullmatch(folder))


def only_sorts(folder: str) -> bool:
    """Whether a folder of this name sorts recordings by type, split or sitting, and so names no speaker or text."""
    return sorts_by_type(folder) or folder.lower() in SPLITS or bool(_ONLY_SITTING.fullmatch(folder))


def looks_like_speaker(name: str) -> bool:
    """Whether this is a usual code for a speaker, such as P01 or subj3."""
    return bool(_SURELY_SPEAKER.fullmatch(name) or _LIKE_SPEAKER.fullmatch(name))


def speaker_name(folder: Path) -> str:
    """The speaker that a folder is named for: anna for anna_day2."""
    return composed(_AND_SITTING.sub("", folder.name) or folder.name) or "speaker"


def nearest_speaker_folder(path: Path) -> Path:
    """The closest folder above a file that might be its speaker's."""
    return next(folder for folder in Path(os.path.abspath(path)).parents if _might_be_speaker(folder))


def speaker_folders(paths: Sequence[Path], root: Path) -> list[Path]:
    """Each file's speaker's folder. Where several levels under `root` could be it and nothing tells, the user must."""
    chains = [_candidates(path, root) for path in paths]
    deep = [(path, chain) for path, chain in zip(paths, chains) if len(chain) > 1]
    level = _speaker_level(deep, root) if deep else 0
    return [
        chain[min(level, len(chain) - 1)] if chain else nearest_speaker_folder(path)
        for path, chain in zip(paths, chains)
    ]


def _might_be_speaker(folder: Path) -> bool:
    return not (only_sorts(folder.name) or _NUMBERED_TEXT.fullmatch(folder.name))


def _candidates(path: Path, root: Path) -> list[Path]:
    """The folders from `root` down to the file that might be its speaker's."""
    parts = path.relative_to(root).parent.parts
    folders = [Path(os.path.abspath(root), *parts[:depth]) for depth in range(1, len(parts) + 1)]
    folders = [folder for folder in folders if _might_be_speaker(folder)]
    return [folder for folder in folders[:-1] if not _GROUP.fullmatch(folder.name)] + folders[-1:]


def _speaker_level(deep: Sequence[tuple[Path, list[Path]]], root: Path) -> int:
    levels = range(min(len(chain) for _, chain in deep))
    names = [[speaker_name(chain[level]) for _, chain in deep] for level in levels]
    for level in levels:
        if all(map(_SURELY_SPEAKER.fullmatch, names[level])):
            return level
    if all(map(_LIKE_SPEAKER.fullmatch, names[0])):
        return 0
    for level in levels:
        # As in LibriSpeech. The outermost such level wins, but anna/bat/bat_1.wav has the word there.
        in_file_names = all(name.lower() in composed(path.stem).lower() for name, (path, _) in zip(names[level], deep))
        if in_file_names and (level == 0 or all(map(looks_like_speaker, names[level]))):
            return level
    path, chain = deep[0]
    parts = path.relative_to(root).parent.parts
    choices = []
    for folder in chain:
        below = len(parts) - parts.index(folder.name)
        choices.append(f'--names "{{speaker}}{"/*" * below}" if it is {folder.name}')
    raise InversionError(f"{path}: which folder is the speaker? Pass {', or '.join(choices)}")

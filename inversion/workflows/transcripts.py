"""Finding what was said in a recording, and reading a user's dictionary."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.corpora.companions import Companions
from inversion.corpora.labels.rows import lab_tiers

_LARGEST_TRANSCRIPT = 20_000_000  # bytes; a day of speech has two million
_TIMIT_SPAN = re.compile(r"\A\s*0\s+\d{4,}\s+(?=\D)")  # the first and last sample, before the sentence
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_TABLE_SAMPLE, _TABLE_DECIMALS = 4000, 20  # characters, and the fewest decimal numbers in them


class Transcript(NamedTuple):
    """A recording's words, and the file that has them."""

    text: str
    path: Path


class TranscriptFiles:
    """NAME.txt, a NAME.lab without times, or a line of LibriSpeech's .trans.txt.

    They lie beside the recording, unless a file, or a folder that mirrors the recordings, is `given`.
    """

    def __init__(self, given: PathLike | None = None, recordings: int = 1) -> None:
        self._given = given
        self._files = [Companions(given, [suffix], recordings) for suffix in (".txt", ".lab")]
        self._chapters = cache(_chapter_transcripts)

    def find(self, recording: Path, subfolder: Path = Path()) -> Transcript | None:
        """`subfolder` is where the recording lies in the folder that the user named."""
        for path in filter(None, (files.find(recording, subfolder) for files in self._files)):
            if is_transcript_file(path) and path.stat().st_size > _LARGEST_TRANSCRIPT:
                continue
            if is_transcript_file(path) and not _is_table(text := read_text(path)):
                return Transcript(_TIMIT_SPAN.sub("", text), path)
        folder = recording.parent if self._given is None else Path(self._given, subfolder)
        return self._chapters(folder).get(recording.stem)


def is_transcript_file(path: Path) -> bool:
    """Whether a file's kind is one that holds words without times."""
    if not path.is_file() or path.suffix.lower() != ".lab":
        return path.is_file() and path.suffix.lower() == ".txt"
    try:
        return not lab_tiers(path)
    except InversionError:  # it has times, and whoever reads them will say what is wrong
        return False


def read_dictionary(path: PathLike | None) -> dict[str, list[tuple[str, ...]]]:
    """A user's pronunciations of each word."""
    if path is None:
        return {}
    from inversion.recognition.pronouncing import parse_dictionary

    return parse_dictionary(read_text(Path(path)), str(path))


def keyed_lines(path: Path) -> dict[str, str]:
    """Lines of a name and its value."""
    rows = (line.split(maxsplit=1) for line in read_text(path).splitlines())
    return {row[0]: row[1].strip() for row in rows if len(row) == 2}


def _chapter_transcripts(folder: Path) -> dict[str, Transcript]:
    files = sorted(folder.glob("*.trans.txt"))
    return {name: Transcript(text, file) for file in files for name, text in keyed_lines(file).items()}


def _is_table(text: str) -> bool:
    """Measurements are often kept as NAME.txt too."""
    sample = text[:_TABLE_SAMPLE]
    return len(_DECIMAL.findall(sample)) >= max(_TABLE_DECIMALS, len(re.findall(r"[^\W\d_]{2,}", sample)))

"""A collection of speech as it is published: its recordings, their speakers, and any transcripts."""

import glob
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.workflows.sources import AudioSource, find_sources

_KALDI_LIST = "wav.scp"


class Take(NamedTuple):
    """One recording of a collection."""

    path: Path
    speaker: str
    name: str  # unique in the collection
    transcript: str = ""


def find_takes(inputs: Iterable[PathLike], transcripts: bool = False) -> list[Take]:
    """The recordings in files, folders, patterns and Kaldi data folders."""
    takes: list[Take] = []
    plain: list[PathLike] = []
    for given in inputs:
        if Path(given, _KALDI_LIST).is_file():
            takes += _kaldi_takes(Path(given))
        else:
            plain += [given] if os.path.exists(given) else sorted(glob.glob(os.fspath(given))) or [given]
    sources, problems = find_sources(plain)
    if problems:
        raise InversionError("\n".join(problems))
    folder_transcripts = cache(_folder_transcripts)
    for source in sources:
        transcript = ""
        if transcripts:
            transcript = _own_transcript(source.path) or folder_transcripts(source.path.parent).get(
                source.path.stem, ""
            )
        takes.append(Take(source.path, _top_folder(source), source.name.as_posix(), transcript))
    return takes


def _top_folder(source: AudioSource) -> str:
    """The first folder below the one that was named, so that one person's chapters or visits stay together."""
    folders = source.relative.parent.parts
    return folders[0] if folders else source.path.absolute().parent.name


def _own_transcript(recording: Path) -> str:
    files = (recording.with_suffix(suffix) for suffix in (".txt", ".lab"))
    return next((read_text(file) for file in files if file.is_file()), "")


def _folder_transcripts(folder: Path) -> dict[str, str]:
    """LibriSpeech has one file of them for each chapter."""
    return {name: text for file in sorted(folder.glob("*.trans.txt")) for name, text in _keyed_lines(file).items()}


def _kaldi_takes(folder: Path) -> list[Take]:
    """Paths in the list start from the folder above it, where a corpus's scripts are run."""
    if (folder / "segments").exists():
        raise InversionError(f"{folder}: its recordings are cut by a segments file, which is not read; name the audio")
    speakers, texts = (_keyed_lines(file) if file.is_file() else {} for file in (folder / "utt2spk", folder / "text"))
    takes = []
    for name, place in _keyed_lines(folder / _KALDI_LIST).items():
        if place.endswith("|"):
            raise InversionError(f"{folder / _KALDI_LIST}: {name} is made by a command, and no command is run")
        path = folder.absolute().parent / place
        takes.append(Take(path, speakers.get(name, folder.absolute().name), name, texts.get(name, "")))
    return takes


def _keyed_lines(path: Path) -> dict[str, str]:
    """Lines of a name and its value."""
    rows = (line.split(maxsplit=1) for line in read_text(path).splitlines())
    return {row[0]: row[1].strip() for row in rows if len(row) == 2}

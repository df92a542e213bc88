"""A collection of speech as it is published: its recordings, their speakers, and any transcripts."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.workflows.sources import AudioSource, find_sources
from inversion.workflows.transcripts import TranscriptFiles, keyed_lines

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
        if is_kaldi_folder(given):
            takes += kaldi_takes(Path(given))
        else:
            plain += [given] if os.path.exists(given) else sorted(glob.glob(os.fspath(given))) or [given]
    sources, problems = find_sources(plain)
    if problems:
        raise InversionError("\n".join(problems))
    files = TranscriptFiles()
    for source in sources:
        found = files.find(source.path) if transcripts else None
        transcript = found.text if found else ""
        takes.append(Take(source.path, _top_folder(source), source.name.as_posix(), transcript))
    return takes


def _top_folder(source: AudioSource) -> str:
    """The first folder below the one that was named, so that one person's chapters or visits stay together."""
    folders = source.relative.parent.parts
    return folders[0] if folders else source.path.absolute().parent.name


def is_kaldi_folder(path: PathLike) -> bool:
    """Whether it lists recordings, as Kaldi's data folders do."""
    return os.path.isfile(Path(path, _KALDI_LIST))


def kaldi_takes(folder: Path) -> list[Take]:
    """Paths in the list start from the folder above it, where a corpus's scripts are run."""
    if (folder / "segments").exists():
        raise InversionError(f"{folder}: its recordings are cut by a segments file, which is not read; name the audio")
    speakers, texts = (keyed_lines(file) if file.is_file() else {} for file in (folder / "utt2spk", folder / "text"))
    takes = []
    for name, place in keyed_lines(folder / _KALDI_LIST).items():
        if place.endswith("|"):
            raise InversionError(f"{folder / _KALDI_LIST}: {name} is made by a command, and no command is run")
        path = folder.absolute().parent / place
        takes.append(Take(path, speakers.get(name, folder.absolute().name), name, texts.get(name, "")))
    return takes

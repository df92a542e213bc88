"""Finding a user's recordings, the files that go with them, and a distinct name for each one's output."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path

from inversion.audio.containers import AUDIO_SUFFIXES, VIDEO_SUFFIXES, has_media_signature
from inversion.audio.media import MediaFile
from inversion.core.files import PathLike
from inversion.corpora.companions import name_key
from inversion.reporting.outputs import suffixed

_HEADERLESS_SUFFIXES = (".raw", ".pcm", ".ul", ".al", ".ulaw", ".alaw", ".vox")


@dataclass(frozen=True)
class AudioSource:
    """A recording, and the name of its result."""

    path: Path
    relative: Path  # to the folder that it was found in
    name: Path  # of its output, relative to the output folder and without a suffix


def find_sources(
    arguments: Iterable[PathLike], passed_over: list[str] | None = None
) -> tuple[list[AudioSource], list[str]]:
    """The files named and the audio under the folders named, each once; and what was wrong with any argument.

    Media files that are left out of a folder are named, with the reason, in `passed_over`, or else among the problems.
    """
    found: dict[Path, AudioSource] = {}
    problems: list[str] = []
    passed_over = problems if passed_over is None else passed_over
    for argument in map(Path, arguments):
        is_folder = os.path.isdir(argument)
        paths = _recordings(_files_under(argument, problems), passed_over) if is_folder else [argument]
        if not paths:
            problems.append(f"{argument}: holds no audio file")
        for path in paths:
            relative = path.relative_to(argument if is_folder else argument.parent)
            found.setdefault(Path(os.path.abspath(path)), AudioSource(path, relative, relative.parent / relative.stem))
    return _tell_apart(list(found.values())), problems


def _recordings(files: list[Path], passed_over: list[str]) -> list[Path]:
    """The files that are named as recordings or begin as one does."""
    recordings = []
    for path in files:
        suffix = path.suffix.lower()
        if suffix in _HEADERLESS_SUFFIXES and not has_media_signature(path):
            passed_over.append(f"{path}: left out: it has no header to give its sample rate; convert it to WAV")
        elif suffix not in AUDIO_SUFFIXES and not has_media_signature(path):
            continue
        elif path.name.startswith("."):
            passed_over.append(f"{path}: left out: it is hidden; name it to have it read")
        elif suffix in VIDEO_SUFFIXES and MediaFile(path).is_silent_film():
            passed_over.append(f"{path}: left out: it has no audio track")
        else:
            recordings.append(path)
    return recordings


def _files_under(folder: Path, problems: list[str]) -> list[Path]:
    """Hidden folders are left out, and so are the ._NAME.wav that macOS leaves, which hold no sound."""
    paths, visited = [], set()
    walk = os.walk(folder, onerror=lambda e: problems.append(f"{e.filename}: {e.strerror}"), followlinks=True)
    for parent, folders, files in walk:
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths += [Path(parent, name) for name in sorted(files) if not name.startswith("._")]
    return paths


def _tell_apart(sources: list[AudioSource]) -> list[AudioSource]:
    """Namesakes get the folders that they differ in, then keep their suffixes, and as a last resort are numbered."""
    for remedy in chain([_with_folders, _with_suffixes], repeat(_with_numbers)):
        groups = defaultdict(list)
        for index, source in enumerate(sources):
            groups[name_key(source.name.as_posix())].append(index)
        if len(groups) == len(sources):
            break
        for group in (group for group in groups.values() if len(group) > 1):
            for index, name in zip(group, remedy([sources[index] for index in group])):
                sources[index] = replace(sources[index], name=name)
    return sources


def _with_folders(namesakes: list[AudioSource]) -> list[Path]:
    paths = [Path(os.path.abspath(source.path)) for source in namesakes]
    folders = {path.parent for path in paths}
    if len(folders) == 1:
        return [source.name for source in namesakes]
    return [path.parent.relative_to(os.path.commonpath(list(folders))) / path.stem for path in paths]


def _with_suffixes(namesakes: list[AudioSource]) -> list[Path]:
    return [suffixed(source.name, source.path.suffix) for source in namesakes]


def _with_numbers(namesakes: list[AudioSource]) -> list[Path]:
    return [suffixed(source.name, f"-{number}") for number, source in enumerate(namesakes, 1)]

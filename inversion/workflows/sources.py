"""Finding a user's recordings, the files that go with them, and a distinct name for each one's output."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from inversion.audio.decoding import AUDIO_SUFFIXES
from inversion.core.files import PathLike
from inversion.corpora.companions import name_key


@dataclass(frozen=True)
class AudioSource:
    path: Path
    relative: Path  # to the folder that it was found in
    name: Path  # of its output, relative to the output folder and without a suffix


def find_sources(arguments: Iterable[PathLike]) -> tuple[list[AudioSource], list[str]]:
    """The files named and the audio under the folders named, each once; and what was wrong with any argument."""
    found: dict[Path, AudioSource] = {}
    problems: list[str] = []
    for argument in map(Path, arguments):
        is_folder = os.path.isdir(argument)
        paths = _audio_under(argument, problems) if is_folder else [argument]
        if not paths:
            problems.append(f"{argument}: holds no audio file ({', '.join(sorted(AUDIO_SUFFIXES))})")
        for path in paths:
            relative = path.relative_to(argument if is_folder else argument.parent)
            found.setdefault(Path(os.path.abspath(path)), AudioSource(path, relative, relative.parent / relative.stem))
    return _tell_apart(list(found.values())), problems


def _audio_under(folder: Path, problems: list[str]) -> list[Path]:
    """Hidden files, such as the ._NAME.wav that macOS leaves, are not recordings."""
    paths, visited = [], set()
    walk = os.walk(folder, onerror=lambda e: problems.append(f"{e.filename}: {e.strerror}"), followlinks=True)
    for parent, folders, files in walk:
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths += [Path(parent, name) for name in sorted(files) if not name.startswith(".")]
    return [path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES]


def _tell_apart(sources: list[AudioSource]) -> list[AudioSource]:
    """Namesakes get the folders that they differ in, then keep their suffixes, and as a last resort are numbered."""
    for remedy in ("folder", "suffix", *["number"] * len(sources)):
        groups = defaultdict(list)
        for index, source in enumerate(sources):
            groups[name_key(source.name.as_posix())].append(index)
        if len(groups) == len(sources):
            break
        for group in (group for group in groups.values() if len(group) > 1):
            paths = [Path(os.path.abspath(sources[index].path)) for index in group]
            common = os.path.commonpath([path.parent for path in paths])
            for number, (index, path) in enumerate(zip(group, paths), 1):
                name = sources[index].name
                if remedy != "folder":
                    name = name.with_name(name.name + (path.suffix if remedy == "suffix" else f"-{number}"))
                elif len({path.parent for path in paths}) > 1:
                    name = path.parent.relative_to(common) / path.stem
                sources[index] = replace(sources[index], name=name)
    return sources

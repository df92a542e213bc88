"""Finding the files of each recording under a source, and what their paths say about them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inversion.audio.containers import AUDIO_SUFFIXES
from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.corpora.folders import SPLITS, composed, nearest_speaker_folder, sorts_by_type, speaker_name
from inversion.corpora.labels.files import LABEL_SUFFIXES
from inversion.corpora.options import ImportOptions
from inversion.corpora.quality import Quality

_LOSSLESS = (".wav", ".flac")
AUDIO = (*_LOSSLESS, *sorted(AUDIO_SUFFIXES - set(_LOSSLESS)))  # in order of preference
# DeepLabCut adds its network's name to the video's.
_TRACKER_NAME = re.compile(r"(?<=.)(DLC|DeepCut)_.*shuffle\d+.*")


@dataclass
class Item:
    """One recording's files, before any is read."""

    path: Path  # the file that makes it a recording of its format
    speaker: str
    name: str
    audio: Path | None = None
    labels: Path | None = None
    text: str = ""  # empty until it is known
    split: str = ""
    speaker_source: str = ""  # what told the speaker, for the account; empty while it is a guess
    text_source: str = "file names"
    home: Path | None = None  # the speaker's folder
    options: ImportOptions = field(default_factory=ImportOptions)

    @property
    def stem(self) -> str:
        """The name that the recording's files share."""
        return shared_stem(self.path)

    def name_speaker(self, speaker: str) -> None:
        """For a format whose own way of naming files tells the speaker."""
        self.speaker, self.speaker_source = speaker, "the corpus's own names"


@dataclass
class Listing:
    """The files under a source. Readers claim theirs; what is left over is reported."""

    source: Path
    files: list[Path]
    quality: Quality
    options: ImportOptions = field(default_factory=ImportOptions)
    bite_planes: list[Path] = field(default_factory=list)
    _claimed: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.root = self.source if self.source.is_dir() else self.source.parent
        self._by_stem: dict[str, dict[Path, list[Path]]] = {}  # then by folder
        for path in self.files:
            self._by_stem.setdefault(_key(path), {}).setdefault(path.parent, []).append(path)

    def items(
        self,
        suffixes: Sequence[str],
        labels: Sequence[str] = LABEL_SUFFIXES,
        needs_audio: bool = True,
        anywhere: bool = False,
        accepts: Callable[[Path], bool] = bool,
    ) -> list[Item]:
        """A recording for each file of these types. Its other files are its speaker's, or with `anywhere`, anyone's."""
        items = []
        for path in self.files:
            if path.suffix.lower() not in suffixes or path in self._claimed or not accepts(path):
                continue
            self._claimed.add(path)
            audio = self.partner(path, AUDIO, anywhere)
            label_file = self.partner(path, labels, anywhere)
            if needs_audio and not audio:
                folders = sorted({other.parent.name for other in self._namesakes(path, AUDIO, anywhere)})
                doubt = f"audio files in {' and '.join(folders)} have its name; keep one of those folders"
                self.quality.skip(path, doubt if folders else "no audio file has its name")
            else:
                items.append(Item(path, speaker_of(path), shared_stem(path), audio, label_file, options=self.options))
        return items

    def set_aside_files(self, given: Iterable[PathLike]) -> None:
        """Claim these files, such as a table of texts, if they lie under the source."""
        for file in given:
            self._claimed.update(self._same_files(Path(file)))

    def set_aside_bite_planes(self, suffixes: Sequence[str]) -> None:
        """Claim the recordings that --bite-plane names, which hold no speech. `suffixes` are in order of preference."""
        given = Path(self.options.bite_plane)
        named = re.compile(rf"(.+[_-])?{re.escape(_key(given))}")
        if given.is_file():
            self.bite_planes = [given]
            for path in self._same_files(given):
                self._claimed.update(self._by_stem[_key(path)][path.parent])
                self.partner(path, AUDIO)
            return
        namesakes = [path for path in self.files if named.fullmatch(_key(path))]
        self._claimed.update(namesakes)
        usable = [path for path in namesakes if path.suffix.lower() in suffixes]
        self.bite_planes = sorted(usable, key=lambda path: suffixes.index(path.suffix.lower()))
        if not usable:
            raise InversionError(f"--bite-plane {given}: no such file, and no recording of that name in {self.source}")

    def set_aside(self, pattern: str) -> None:
        """Claim the files with such names, which describe a speaker, unless audio shows them to be recordings."""
        for path in self.files:
            if re.fullmatch(pattern, path.name, re.I) and not self.partner(path, AUDIO):
                self._claimed.add(path)

    def report_unclaimed(self, lacking: str) -> None:
        """Put the files that no recording used into the account."""
        for path in self.files:
            if path in self._claimed:
                continue
            if path.suffix.lower() not in AUDIO:
                self.quality.other_files.append(str(path))
            elif self._claimed.intersection(self._by_stem[_key(path)][path.parent]):
                self.quality.skip(path, "another audio file with its name was used")
            else:
                self.quality.skip(path, f"no {lacking} has its name")

    def partner(self, path: Path, suffixes: Sequence[str], anywhere: bool = False) -> Path | None:
        """Claim the file of one of these types that shares `path`'s name, unless several folders have one."""
        namesakes = self._namesakes(path, suffixes, anywhere)
        partner = min(namesakes, key=lambda other: suffixes.index(other.suffix.lower()), default=None)
        if not partner or any(other.suffix == partner.suffix and other.parent != partner.parent for other in namesakes):
            return None
        self._claimed.add(partner)
        return partner

    def _same_files(self, given: Path) -> list[Path]:
        namesakes = (path for files in self._by_stem.get(_key(given), {}).values() for path in files)
        return [path for path in namesakes if os.path.realpath(path) == os.path.realpath(given)]

    def _namesakes(self, path: Path, suffixes: Sequence[str], anywhere: bool) -> list[Path]:
        folders = self._by_stem.get(_key(path), {})
        if beside := [other for other in folders.get(path.parent, []) if other.suffix.lower() in suffixes]:
            return beside
        # Such as S1/wav/a.wav for S1/ema/a.csv.
        return [
            other
            for folder, files in folders.items()
            if all(other.suffix != path.suffix for other in files)
            and (anywhere or _place(folder) == _place(path.parent))
            for other in files
            if other.suffix.lower() in suffixes
        ]


def list_source(source: Path, quality: Quality, options: ImportOptions) -> Listing:
    """All files under a folder; for a file, those beside it with its name."""
    if source.is_dir():
        return Listing(source, sorted(_walk(source, quality)), quality, options)
    if not source.is_file():
        raise InversionError(f"{source}: no such file or folder")
    files = [path for path in source.parent.iterdir() if _key(path) == _key(source) and path.is_file()]
    return Listing(source, sorted(files), quality, options)


def speaker_of(path: Path) -> str:
    """A first guess, from this file's path alone."""
    return speaker_name(nearest_speaker_folder(path))


def shared_stem(path: Path) -> str:
    """The name that a file shares with the other files of its recording."""
    return composed(_TRACKER_NAME.sub("", path.stem) if path.suffix.lower() == ".csv" else path.stem)


def file_near(item: Item, names: Iterable[str], top: Path | None = None) -> Path | None:
    """A file with one of these names, in either case, beside the recording or above it: up to its speaker's folder,
    or up to `top` if that is higher."""
    wanted = [name.lower() for name in names]
    limits = [nearest_speaker_folder(item.path), *(Path(os.path.abspath(one)) for one in (item.home, top) if one)]
    for folder in Path(os.path.abspath(item.path)).parents:
        if not any(folder.is_relative_to(limit) for limit in limits):
            break
        present = {path.name.lower(): path for path in folder.glob("*")}
        if found := next((present[name] for name in wanted if name in present), None):
            return found
    return None


def assign_folder_splits(items: Sequence[Item], source: Path) -> None:
    """Follow the source's own train/ and test/ folders. A source that is a train/ folder, or a speaker in one, has
    its test set elsewhere."""
    if source.is_dir():
        folders = [[part.lower() for part in item.path.relative_to(source).parent.parts] for item in items]
        splits = [next((part for part in parts if part in SPLITS), "") for parts in folders]
        if set(SPLITS) <= set(splits):
            for item, split in zip(items, splits):
                item.split = split
        elif "train" in (part.lower() for part in source.resolve().parts[-2:]):
            for item in items:
                item.split = item.split or "train"


def _walk(root: Path, quality: Quality) -> Iterator[Path]:
    visited = set()
    for folder, subfolders, names in os.walk(
        root, onerror=lambda error: quality.skip(error.filename, error.strerror), followlinks=True
    ):
        place = os.path.realpath(folder)
        subfolders[:] = [] if place in visited else sorted(name for name in subfolders if not _is_hidden(name))
        if place not in visited:
            yield from (Path(folder, name) for name in names if not _is_hidden(name))
        visited.add(place)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _place(folder: Path) -> list[str]:
    return [part for part in folder.parts if not sorts_by_type(part)]


def _key(path: Path) -> str:
    return shared_stem(path).casefold()

"""Finding the files of each recording under a source, and what their paths say about them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inversion.audio.decoding import AUDIO_SUFFIXES
from inversion.core.errors import InversionError
from inversion.corpora.quality import Quality

AUDIO = (".wav", *sorted(AUDIO_SUFFIXES - {".wav"}))
TEXTGRID = (".textgrid",)
SPLITS = ("train", "test")
# Folders that sort one speaker's files, and so do not name a speaker.
_SORTING_FOLDERS = {*SPLITS, "dev", "val", "valid", "data", "mat", "wav", "wavs", "audio", "ema", "csv", "lab"}
_SORTING_FOLDERS |= {"textgrid", "textgrids", "labels"}


@dataclass
class Item:
    """One recording's files, before any is read."""

    path: Path  # the file that makes it a recording of its format
    speaker: str
    name: str
    audio: Path | None = None
    labels: Path | None = None
    text: str = ""  # empty: the words, once they are read
    split: str = ""


@dataclass
class Listing:
    """The files under a source. Readers claim theirs; what is left over is reported."""

    source: Path
    files: list[Path]
    quality: Quality
    _claimed: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._by_stem: dict[str, dict[Path, list[Path]]] = {}  # then by folder
        for path in self.files:
            self._by_stem.setdefault(_key(path), {}).setdefault(path.parent, []).append(path)

    def items(
        self,
        suffixes: Sequence[str],
        labels: Sequence[str] = TEXTGRID,
        needs_audio: bool = True,
        anywhere: bool = False,
    ) -> list[Item]:
        """A recording for each file of these types. Its other files are its speaker's, or with `anywhere`, anyone's."""
        items = []
        for path in self.files:
            if path.suffix.lower() not in suffixes or path in self._claimed:
                continue
            self._claimed.add(path)
            audio = self.partner(path, AUDIO, anywhere)
            label_file = self.partner(path, labels, anywhere)
            if needs_audio and not audio:
                self.quality.skip(path, "no audio file has its name")
            else:
                items.append(Item(path, speaker_of(path), _composed(path.stem), audio, label_file))
        return items

    def set_aside(self, pattern: str) -> None:
        """Claim the files with such names, which describe a speaker, unless audio shows them to be recordings."""
        for path in self.files:
            if re.fullmatch(pattern, path.name, re.I) and not self.partner(path, AUDIO):
                self._claimed.add(path)

    def report_unclaimed(self, lacking: str) -> None:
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
        """Claim the file of one of these types that shares `path`'s name."""
        namesakes = self._by_stem.get(_key(path), {})
        beside = [other for other in namesakes.get(path.parent, []) if other.suffix.lower() in suffixes]
        if not beside:
            # Such as S1/wav/a.wav for S1/ema/a.csv, where that leaves no doubt.
            beside = [
                other
                for folder, files in namesakes.items()
                if all(other.suffix != path.suffix for other in files)
                and (anywhere or _home(folder) == _home(path.parent))
                for other in files
                if other.suffix.lower() in suffixes
            ]
            if len(beside) != 1:
                return None
        partner = min(beside, key=lambda other: suffixes.index(other.suffix.lower()))
        self._claimed.add(partner)
        return partner


def list_source(source: Path, quality: Quality) -> Listing:
    """All files under a folder; for a file, those beside it with its name."""
    if source.is_dir():
        files = list(_walk(source, quality))
    elif source.is_file():
        files = [path for path in source.parent.iterdir() if _key(path) == _key(source) and path.is_file()]
    else:
        raise InversionError(f"{source}: no such file or folder")
    return Listing(source, sorted(files), quality)


def speaker_of(path: Path) -> str:
    folders = reversed(os.path.abspath(path).split(os.sep)[:-1])
    return _composed(next(name for name in folders if name.lower() not in _SORTING_FOLDERS)) or "speaker"


def file_near(item: Item, names: Iterable[str]) -> Path | None:
    """A file with one of these names, in either case, beside the recording or above it in its speaker's folder."""
    wanted = [name.lower() for name in names]
    for folder in Path(os.path.abspath(item.path)).parents:
        present = {path.name.lower(): path for path in folder.iterdir()}
        found = next((present[name] for name in wanted if name in present), None)
        if found or folder.name.lower() not in _SORTING_FOLDERS:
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


def prompt_of(item: Item) -> str:
    """A name's trailing number, or else the name without its speaker: the same for all who read one prompt."""
    stem = _composed(item.path.stem).lower()
    stem = re.sub(rf"^{re.escape(item.speaker.lower())}[_ -]+(?=.)", "", stem)
    number = re.search(r"\d+$", stem)
    return str(int(number[0])) if number else stem


def plain_words(words: Iterable[str]) -> str:
    """Lower case and without punctuation, so that one text has one spelling."""
    return " ".join(re.findall(r"\w+(?:'\w+)*", _composed(" ".join(words)).lower()))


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


def _home(folder: Path) -> list[str]:
    return [part for part in folder.parts if part.lower() not in _SORTING_FOLDERS - set(SPLITS)]


def _key(path: Path) -> str:
    return _composed(path.stem).casefold()


def _composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters. Undecodable bytes become '?'."""
    return unicodedata.normalize("NFC", name).encode(errors="replace").decode()

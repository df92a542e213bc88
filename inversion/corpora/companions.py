"""The labels or table that go with a user's recording."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import PathLike


def name_key(name: str) -> str:
    """Equal for names that some file system takes to be the same."""
    return unicodedata.normalize("NFC", name).casefold()


class Companions:
    """A recording's labels or table: a given file, its namesake under a given folder, or else the one beside it."""

    def __init__(self, given: PathLike | None, suffixes: Sequence[str], recordings: int) -> None:
        self._given, self._suffixes = None if given is None else Path(given), suffixes
        self._listings: dict[Path, dict[str, Path]] = {}
        if self._given and not self._given.exists():
            raise InversionError(f"{given}: no such file or folder")
        if self._given and not self._given.is_dir() and recordings > 1:
            raise InversionError(f"{given}: one file cannot go with {recordings} recordings; name a folder of them")

    def find(self, recording: Path, subfolder: Path = Path()) -> Path | None:
        """`subfolder` is where the recording lies in the folder that the user named."""
        if self._given and not self._given.is_dir():
            return self._given
        folder = self._given / subfolder if self._given else recording.parent
        if folder not in self._listings:
            self._listings[folder] = {name_key(path.name): path for path in sorted(folder.glob("*"))}
        matches = (self._listings[folder].get(name_key(recording.stem + suffix)) for suffix in self._suffixes)
        match = next(filter(None, matches), None)
        # Where names differ only in case, each recording gets its own.
        if match and match.with_stem(recording.stem).exists():
            return match.with_stem(recording.stem)
        return match

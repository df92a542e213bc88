"""The folder that `invert` writes into. It never holds two estimates under one name, and a user's files are safe."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from inversion.core.errors import InversionError
from inversion.core.files import refuse_existing
from inversion.corpora.companions import name_key
from inversion.reporting.outputs import Writer, suffixed, write_together
from inversion.reporting.sidecars import SIDECAR, Sidecar, with_sidecar
from inversion.workflows.sources import AudioSource

_SUMMARY_MARKS = {".tsv": b"file\tword\tphone\tprevious\t", ".html": b"<title>Estimated articulation</title>"}
_MARK_BYTES = 1024  # within which a summary of ours has its mark


class ResultFolder:
    """`shard` is (i, n), for the i-th of n jobs that share the folder, counted from 0."""

    def __init__(self, path: Path, sources: Sequence[AudioSource], shard: tuple[int, int], overwrite: bool) -> None:
        if os.path.isfile(path):
            raise InversionError(f"{path}: is a file, and the results need a folder")
        self.path, self._sources, self._overwrite = path, sources, overwrite
        self._taken = {name_key(source.name.as_posix()) for source in sources}
        self._part = "" if shard[1] == 1 else f"-{shard[0] + 1}of{shard[1]}"
        # No recording's own output ends in these suffixes.
        self.phone_table, self.report = path / f"phones{self._part}.tsv", path / f"report{self._part}.html"
        self.superseded: set[str] = set()  # the names whose earlier results were of another estimate

    def name_for_channel(self, first: Path, channel: int) -> Path:
        """For a recording's second or later talker: NAME.channel2, unless a recording is called that."""
        name = suffixed(first, f".channel{channel}")
        while name_key(name.as_posix()) in self._taken:
            name = suffixed(name, "_")
        return name

    def protect(self, name: Path, targets: Iterable[Path], inputs: Sequence[Path]) -> None:
        """Refuse what may not be replaced. Beside the user's `inputs`, even --overwrite replaces only our own files."""
        for target in filter(Path.exists, targets):
            if _lies_beside(target, inputs) and not Sidecar.read(self.path / name).vouches_for(target):
                raise _own_file_error(target)
            refuse_existing(target, self._overwrite)

    def protect_summary(self, path: Path) -> None:
        """The same for the phone table or the report."""
        if path.exists() and not _is_summary(path) and _lies_beside(path, [source.path for source in self._sources]):
            raise _own_file_error(path)

    def write(
        self, name: Path, writers: Mapping[Path, Writer], description: Mapping[str, Any]
    ) -> tuple[list[Path], list[str]]:
        """Write a result with its sidecar, and remove what is left of another estimate. Also returns any warnings."""
        stem = self.path / name
        earlier = Sidecar.read(stem)
        files = write_together(with_sidecar(writers, stem, description, earlier), self._overwrite)
        if not earlier.content or earlier.describes(description):
            return files, []
        self.superseded.add(name.as_posix())
        changed = _remove_unchanged(earlier, [path for path in earlier.files if path not in files])
        for channel in description["audio_channels"]:
            other = self.name_for_channel(name, channel["channel"])
            talker = Sidecar.read(self.path / other)
            if channel["result"] != other.name and talker.recording_name == Path(description["audio"]).name:
                self.superseded.add(other.as_posix())
                changed += _remove_unchanged(talker, [*talker.files, suffixed(talker.stem, SIDECAR)])
        return files, [
            f"{path} is from an earlier estimate, and was kept because it has been edited" for path in changed
        ]

    def earlier_summaries(self, like: Path) -> list[Path]:
        """The phone tables or reports that are there. A shard sees only its own, since others may be at work."""
        of_shards = [] if self._part else sorted(self.path.glob(f"{like.stem}-*of*{like.suffix}"))
        return [path for path in (like, *of_shards) if _is_summary(path)]


def remove(path: Path) -> None:
    """Delete an outdated file of ours."""
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise InversionError(f"{path}: is out of date, and cannot be removed: {error.strerror}") from None


def _remove_unchanged(sidecar: Sidecar, paths: Sequence[Path]) -> list[Path]:
    """Returns the others."""
    changed = [path for path in paths if not sidecar.vouches_for(path)]
    for path in paths:
        if path not in changed:
            remove(path)
    return changed


def _is_summary(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _SUMMARY_MARKS[path.suffix] in file.read(_MARK_BYTES)
    except OSError:
        return False


def _lies_beside(target: Path, inputs: Iterable[Path]) -> bool:
    return target.parent.resolve() in {folder.resolve() for folder in {path.parent for path in inputs}}


def _own_file_error(path: Path) -> InversionError:
    return InversionError(f"{path}: is a file of your own, which is never replaced; choose another --out")

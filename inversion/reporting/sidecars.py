"""`NAME.json`, which describes an estimate and lists its files, so that they can be told from a user's own."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from inversion.reporting.outputs import Writer, suffixed, text_writer

FORMAT = "inversion estimate"
FORMAT_VERSION = 1
SIDECAR = ".json"
_ORIGIN = ("model", "speaker", "measured", "channel", "frames")  # two estimates that differ in these must not be mixed


@dataclass(frozen=True)
class Sidecar:
    """What an earlier export left at `stem`; `content` is empty if there was none."""

    stem: Path
    content: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, stem: Path) -> "Sidecar":
        """A file that is absent, damaged or someone else's counts as none."""
        try:
            content = json.loads(suffixed(stem, SIDECAR).read_bytes())
            is_ours = content["format"] == FORMAT and isinstance(content["files"], dict)
            return cls(stem, content if is_ours and isinstance(content.get("crc32", {}), dict) else {})
        except (OSError, ValueError, KeyError, TypeError):
            return cls(stem)

    @property
    def files(self) -> list[Path]:
        """Those that it lists, and that are still there."""
        names = [name for name in self.content.get("files", ()) if name.startswith(f"{self.stem.name}.")]
        return [path for name in names if (path := self.stem.parent / name).name == name and path.is_file()]

    @property
    def recording_name(self) -> str:
        """Of the audio file, without its folder."""
        return Path(str(self.content.get("audio", ""))).name

    def vouches_for(self, path: Path) -> bool:
        """Whether a file beside it is the sidecar itself, or is just as the export wrote it."""
        if not self.content or path == suffixed(self.stem, SIDECAR):
            return bool(self.content)
        checksum = self.content.get("crc32", {}).get(path.name)  # 0.2.0 noted only the sizes
        return self.content["files"].get(path.name) == path.stat().st_size and checksum in (None, _crc32(path))

    def describes(self, description: Mapping[str, Any]) -> bool:
        """Whether it is of the same estimate as a new description."""
        return _origin(self.content) == _origin(json.loads(json.dumps(description)))


def with_sidecar(
    writers: Mapping[Path, Writer], stem: Path, description: Mapping[str, Any], earlier: Sidecar
) -> dict[Path, Writer]:
    """The writers, and then the sidecar's. It goes on listing the files of an `earlier` export of the same estimate."""
    is_same = bool(earlier.content) and earlier.describes(description)
    sizes = dict(earlier.content["files"]) if is_same else {}
    checksums = dict(earlier.content.get("crc32", {})) if is_same else {}

    def write_and_note(path: Path, scratch: Path) -> None:
        writers[path](scratch)
        sizes[path.name], checksums[path.name] = scratch.stat().st_size, _crc32(scratch)

    def write_sidecar(scratch: Path) -> None:
        content = {**description, "files": sizes, "crc32": checksums}
        text_writer(json.dumps(content, indent=2, ensure_ascii=False) + "\n")(scratch)

    return {**{path: partial(write_and_note, path) for path in writers}, suffixed(stem, SIDECAR): write_sidecar}


def _origin(description: Mapping[str, Any]) -> dict[str, Any]:
    origin = {key: description.get(key) for key in _ORIGIN}
    if isinstance(model := origin["model"], dict):
        origin["model"] = model.get("sha256", model)  # the same file, however its path was typed
    return origin


def _crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return checksum

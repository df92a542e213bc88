"""Reading users' text, and writing so that nothing is left half done or replaced unasked."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from inversion.core.errors import InversionError

PathLike = str | os.PathLike[str]
# UTF-16 and UTF-32 are known by their byte-order mark. Latin-1 is left with the five bytes that Windows-1252 lacks.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_bytes(path: Path) -> bytes:
    """A file's content, or an InversionError with the cause."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InversionError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    """A user's text file, as any usual editor or spreadsheet saves it. Lines end in a line feed."""
    return decode_text(read_bytes(path), path)


def decode_text(content: bytes, path: Path) -> str:
    """The text in `content`, which came from `path`."""
    from charset_normalizer import from_bytes

    # Its guesses of what looks like language go wrong on IPA and on a lone accent. Given no sample to judge,
    # it takes the first encoding in which the whole file is valid.
    match = from_bytes(content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise InversionError(f"{path}: not text in a known encoding; save it again as UTF-8")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Stop unless `path` is new, an empty folder, or may be replaced."""
    if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InversionError(f"{path}: already exists; choose another name, or pass --overwrite to replace it")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch name with the same suffix; the file or folder made there becomes `path` on success."""
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InversionError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        elif scratch.exists():
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, whole or not at all."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Write indented, standard JSON, whole or not at all."""
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def cache_folder() -> Path:
    """Where compiled code and encoder features are kept between runs; safe to delete."""
    return Path(os.environ.get("INVERSION_CACHE") or platformdirs.user_cache_dir("inversion"))

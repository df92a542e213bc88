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


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InversionError(f"{path}: not UTF-8 text; save it again as UTF-8") from None
    except OSError as error:
        raise InversionError(f"{path}: {error.strerror}") from None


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
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def cache_folder() -> Path:
    """Where compiled code and encoder features are kept between runs; safe to delete."""
    return Path(os.environ.get("INVERSION_CACHE") or platformdirs.user_cache_dir("inversion"))

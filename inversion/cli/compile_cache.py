"""Keeping compiled code between runs. Only the command does this; the library leaves JAX's settings alone."""

import glob
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inversion.core.files import cache_folder

_UNREADABLE = "Error reading persistent compilation cache entry for '([^']+)'"


@contextmanager
def compile_cache() -> Iterator[None]:
    """Enter this before JAX is imported.

    JAX writes its entries in place, so a kill or a full disk can cut one off, and it never replaces one that exists.
    It warns just before it compiles again, so an entry that is deleted then is written anew in the same run.
    """
    folder = Path(os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show_warning = warnings.showwarning

    def mend_or_show(message: Warning | str, *details: Any, **named_details: Any) -> None:
        unreadable = re.match(_UNREADABLE, str(message))
        if not (unreadable and _delete_entries(folder, function=unreadable[1])):
            show_warning(message, *details, **named_details)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _UNREADABLE)
        warnings.showwarning = mend_or_show
        yield


def _delete_entries(folder: Path, function: str) -> bool:
    """Delete all of a function's entries, as the warning does not say which is at fault. False if that fails."""
    try:
        for entry in folder.glob(f"{glob.escape(function)}-*-cache"):
            entry.unlink(missing_ok=True)
    except OSError:
        return False
    return True

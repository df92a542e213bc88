"""The files of a study's tables, and how they are told from a user's own."""

from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import refuse_existing

TOKENS, SPEAKERS = "tokens", "speakers"
TABLE_NAMES = (TOKENS, "trajectories", "gestures", "clusters", "recordings", SPEAKERS)
VERSION_COLUMN, TABLE_VERSION = "table_version", "1"  # the last column of each
_LONGEST_HEADER = 1 << 16


def table_path(folder: Path, name: str) -> Path:
    """Where one of `TABLE_NAMES` lies."""
    return folder / f"{name}.tsv"


def existing_tables(folder: Path) -> list[Path]:
    """Those of ours that are there. One to which the user has added a column is theirs."""
    return [path for name in TABLE_NAMES if _is_study_table(path := table_path(folder, name))]


def protect_tables(folder: Path, overwrite: bool) -> None:
    """Refuse to replace our tables unasked, and a user's files of those names at all."""
    for path in (table_path(folder, name) for name in TABLE_NAMES):
        if path.exists() and not _is_study_table(path):
            raise InversionError(f"{path}: is a file of your own, which is never replaced; rename or move it")
        refuse_existing(path, overwrite)


def _is_study_table(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.readline(_LONGEST_HEADER).rstrip().endswith(f"\t{VERSION_COLUMN}".encode())
    except OSError:
        return False

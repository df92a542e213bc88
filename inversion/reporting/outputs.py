"""Sets of files that appear together or not at all."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import atomic, refuse_existing

Writer = Callable[[Path], object]
IMAGE_FORMATS = ("png", "svg", "pdf")


def write_together(writers: Mapping[Path, Writer], overwrite: bool) -> list[Path]:
    """Call each writer, in order, with a scratch name; the files get their own names once all are written."""
    for path in writers:
        refuse_existing(path, overwrite)
    with ExitStack() as stack:
        for path, write in writers.items():
            write(stack.enter_context(atomic(path)))
    return list(writers)


def text_writer(text: str) -> Writer:
    """Writes UTF-8. The text may quote a file's name, which need not be valid Unicode."""
    return lambda path: path.write_text(text, encoding="utf-8", errors="replace")


def suffixed(stem: Path, suffix: str) -> Path:
    """Unlike `Path.with_suffix`, this keeps any dots in the name."""
    return stem.with_name(stem.name + suffix)


def check_image_format(name: str) -> None:
    """Refuse a format that figures cannot be saved in."""
    if name not in IMAGE_FORMATS:
        raise InversionError(f"unknown image format {name!r}; choose from {', '.join(IMAGE_FORMATS)}")

"""Progress bars, tables and messages. Users' text is never read as markup."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from inversion.core.errors import InversionError
from inversion.core.progress import Progress

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output that already exists.")]
Shard = Annotated[str, typer.Option(help="I/N does only the I-th of N parts of the work, for an array job.")]


def parse_shard(text: str) -> tuple[int, int]:
    """As (part counted from 0, parts)."""
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise InversionError(f"--shard must be I/N with I from 1 to N, such as 2/8, not {text!r}")
    return int(part) - 1, int(parts)


def escape_unprintable() -> None:
    """Print a letter that the output's encoding lacks as an escape, as Python does on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def named_numbers(text: str) -> dict[str, float]:
    """From such as "1,LA=0.7"; a number without a name is under "". Anything else is a ValueError."""
    return {name.strip(): float(value) for name, _, value in (part.rpartition("=") for part in text.split(","))}


def complain(problem: object) -> None:
    """Tell the user of an error, on standard error."""
    print(f"error: {problem}", file=sys.stderr)


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table under a title; long cells are folded, and never cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    print(f"\n{title}")
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160).print(table)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar per stage on a terminal; in a log, a line for each quarter of a stage."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.MofNCompleteColumn())
    tasks: dict[str, bars.TaskID] = {}
    quarters: dict[str, int] = {}
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, disable=not console.is_terminal) as live:

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = live.add_task(stage)
            live.update(tasks[stage], completed=done, total=total)
            quarter = 4 * done // max(total, 1)
            if not console.is_terminal and quarters.get(stage) != quarter:
                quarters[stage] = quarter
                print(f"{stage}: {done}/{total}", file=sys.stderr)

        yield update

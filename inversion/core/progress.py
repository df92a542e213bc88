"""How long jobs tell their caller where they are; the library itself prints nothing."""

from collections.abc import Callable

# Called with the stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`: show nothing."""

"""Recipes: TOML files that list `inversion` commands, and what each one makes."""

import shlex
import tomllib
from pathlib import Path
from typing import NamedTuple

from inversion.core.errors import InversionError
from inversion.core.files import read_text


class Step(NamedTuple):
    """One command of a recipe."""

    arguments: list[str]
    makes: Path | None

    def is_done(self) -> bool:
        """A step that is done is skipped, which is how a recipe resumes."""
        return self.makes is not None and self.makes.exists()


def read_recipe(path: Path, out: Path, source: Path | None = None) -> list[Step]:
    """`{out}` and `{source}` are filled in after a command is split into words, so any path stays one word."""
    places = {"out": str(out)} | ({"source": str(source)} if source else {})
    try:
        return [
            Step(
                [word.format_map(places) for word in shlex.split(step["run"])],
                Path(step["makes"].format_map(places)) if "makes" in step else None,
            )
            for step in tomllib.loads(read_text(path))["step"]
        ]
    except KeyError as error:
        if error.args == ("source",):
            raise InversionError(f"{path}: this recipe needs the corpus's folder, after the recipe's name") from None
        raise InversionError(f"{path}: not a recipe: {error} is missing or unknown") from None
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InversionError(f"{path}: not a recipe: {error}") from None

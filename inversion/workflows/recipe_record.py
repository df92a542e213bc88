"""What a recipe has made in its output folder, and from what, so that nothing else passes for done."""

import json
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import read_text, write_json
from inversion.workflows.recipes import Step, read_recipe

RECIPE_RECORD_FILE = ".recipe.json"
_FORMAT = 1
_OUT, _SOURCE = Path("{out}"), Path("{source}")


class RecipeRecord:
    """Commands are kept with their placeholders, so the folder may move. A product with no entry is taken on trust."""

    def __init__(self, recipe: Path, out: Path, source: Path | None) -> None:
        self.steps = read_recipe(recipe, out, source)
        self._templates = read_recipe(recipe, _OUT, _SOURCE)
        self._path = out / RECIPE_RECORD_FILE
        self._source = str(source.resolve()) if source else None
        self._used_source: str | None = None
        self._commands: dict[str, list[list[str]]] = {}  # by product; several steps may lead to one
        if self._path.exists() and any(step.is_done() for step in self.steps):
            self._read()

    def require_unchanged(self) -> None:
        """Refuse if something that would be skipped came from another source or another command."""
        if self._used_source and self._source and self._used_source != self._source:
            raise InversionError(
                f"{self._path.parent}: was made from {self._used_source}, not {self._source}; choose another --out, "
                f"or delete {self._path} if the same corpus has only moved"
            )
        stale_products: list[Path] = []
        to_delete: dict[str, None] = {}
        for step, template in zip(self.steps, self._templates):
            if template.makes and (self._has_changed(template.makes) or _reads_any(template, stale_products)):
                stale_products.append(template.makes)
                if step.is_done():
                    to_delete[str(step.makes)] = None
        if to_delete:
            raise InversionError(
                f"{self._path.parent}: was made with other commands than the recipe now has; "
                f"choose another --out, or delete what they made: {', '.join(to_delete)}"
            )

    def note(self, index: int) -> None:
        """Record that a step has run, or was found done."""
        template = self._templates[index]
        if any(str(_SOURCE) in word for word in template.arguments):
            self._used_source = self._source
        if template.makes and self.steps[index].is_done():
            self._commands[template.makes.as_posix()] = self._commands_for(template.makes)
        if self._commands:
            write_json(self._path, {"format": _FORMAT, "source": self._used_source, "commands": self._commands})

    def _commands_for(self, product: Path) -> list[list[str]]:
        return [template.arguments for template in self._templates if template.makes == product]

    def _has_changed(self, product: Path) -> bool:
        recorded = self._commands.get(product.as_posix())
        return recorded is not None and recorded != self._commands_for(product)

    def _read(self) -> None:
        try:
            stored = json.loads(read_text(self._path))
            if stored["format"] != _FORMAT:
                raise InversionError(f"{self._path}: has format {stored['format']}; upgrade inversion to go on")
            self._used_source, self._commands = stored["source"], dict(stored["commands"])
        except (ValueError, KeyError, TypeError):
            raise InversionError(f"{self._path}: damaged; delete it to take what is made as done") from None


def _reads_any(template: Step, products: list[Path]) -> bool:
    """Whether a command names one of the products, or the folder that holds it, as a run holds its model."""
    named = {Path(word) for word in template.arguments} - {_OUT}
    return any(product in named or product.parent in named for product in products)

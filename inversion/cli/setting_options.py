"""An option for each of the declared settings."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from inversion.core.errors import InversionError
from inversion.core.settings import SETTING_FIELDS

_LISTS = [name for name, declared in SETTING_FIELDS.items() if declared.type == tuple[int, ...]]
_MOST_IN_A_RANGE = 100


def with_setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `**settings` by options that default to None."""
    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    for name, declared in SETTING_FIELDS.items():
        kind: Any = str if name in _LISTS else declared.type
        option = typer.Option(help=declared.metadata["description"], show_default=False)
        annotation = Annotated[kind | None, option]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def given_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the user named, with their lists of numbers parsed."""
    given = {name: value for name, value in options.items() if value is not None}
    return given | {name: _numbers(name, given[name]) for name in _LISTS if name in given}


def _numbers(name: str, text: str) -> tuple[int, ...]:
    """A hyphen makes a range of layers. Widths are often written 150-100-150, so there it only separates."""
    numbers: list[int] = []
    try:
        for part in text.split(","):
            ends = [int(number) for number in part.split("-")]
            if name != "layers" or len(ends) == 1:
                numbers += ends
            elif len(ends) == 2 and 0 <= ends[1] - ends[0] < _MOST_IN_A_RANGE:
                numbers += range(ends[0], ends[1] + 1)
            else:
                raise InversionError(f"--{name} has the range {part!r}; write one such as 2-5")
    except ValueError:
        raise InversionError(f"--{name} takes whole numbers with commas between, not {text!r}") from None
    return tuple(numbers)

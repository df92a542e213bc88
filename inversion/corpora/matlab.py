"""MATLAB files, and the struct array of NAME, SRATE and SIGNAL that mview and TADA keep in them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io
from jaxtyping import Float

from inversion.core.errors import InversionError

_LOWEST_AUDIO_RATE = 4000


class Signal(NamedTuple):
    """One element of the struct array."""

    rate: float
    values: Float[np.ndarray, "*shape"]
    fields: dict[str, Any]  # the whole struct


def read_variables(path: Path) -> dict[str, Any]:
    """By name, with structs as dictionaries."""
    try:
        with path.open("rb") as file:
            variables = scipy.io.loadmat(file, simplify_cells=True)
    except NotImplementedError:
        raise InversionError(f"{path}: a MATLAB 7.3 file; in MATLAB, save it again with -v7") from None
    except Exception as error:  # scipy raises nearly every kind of error for a damaged file
        raise InversionError(f"{path}: not a readable MATLAB file ({error})") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def structs(value: Any) -> list[dict[str, Any]]:
    """The elements of a struct array, which scipy gives bare when there is only one."""
    elements = value if isinstance(value, list) else [value]
    return [element for element in elements if isinstance(element, dict)]


def numbers(value: Any, what: str, path: Path) -> Float[np.ndarray, "*shape"]:
    """As floats: MATLAB stores whole numbers as bytes."""
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError):
        raise InversionError(f"{path}: {what} is not numeric") from None


def sample_rate(value: Any, what: str, path: Path) -> float:
    """One positive number; `what` is its name in messages."""
    rate = numbers(value, what, path)
    if rate.size != 1 or not 0 < rate.item() < np.inf:
        raise InversionError(f"{path}: {what} is not a sample rate")
    return rate.item()


def named_signals(variables: dict[str, Any], path: Path) -> dict[str, Signal]:
    """The non-empty signals of the file's one struct array. It is found by content, since users rename files."""
    arrays = {
        name: elements
        for name, value in variables.items()
        if (elements := structs(value)) and {"NAME", "SRATE", "SIGNAL"} <= set(elements[0])
    }
    if len(arrays) != 1:
        problem = f"several recordings ({', '.join(arrays)})" if arrays else "no struct of NAME, SRATE and SIGNAL"
        raise InversionError(f"{path}: holds {problem}")
    signals = {}
    for element in arrays.popitem()[1]:
        name = str(element["NAME"]).strip()
        values = np.atleast_1d(numbers(element["SIGNAL"], f"signal {name}", path))
        if values.size and np.size(element["SRATE"]):
            signals[name] = Signal(sample_rate(element["SRATE"], f"SRATE of {name}", path), values, element)
    return signals


def audio_signal(signals: dict[str, Signal]) -> Signal | None:
    """The signal named audio, or else the first at an audio rate."""
    named = (signal for name, signal in signals.items() if name.lower() == "audio")
    fast = (signal for signal in signals.values() if signal.rate >= _LOWEST_AUDIO_RATE)
    return next(named, None) or next(fast, None)

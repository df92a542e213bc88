"""TADA's timed gestural scores, `TV<name>.G`."""

import math
import re
from pathlib import Path

from inversion.core.channels import TV_NAMES
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.synthesis.articulators import ARTICULATORS, DEPENDS
from inversion.synthesis.score import Gesture, Score, articulator_weights

_MAX_SECONDS = 600
_MAX_HERTZ = 25  # the 5 ms step is unstable not far above this
_OTHER_VARIABLES = ("TTCR", "JAW", "F0", "PI", "SPI", "TR")
_ALIASES = {"UH": "UY", "LH": "LY"}
_QUOTES = "'\"\u2018\u2019\u201c\u201d"


def read_score(path: PathLike) -> Score:
    """Gestures on other variables than our eight are refused, with their line."""
    path = Path(path)
    header: list[float] = []
    gestures = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.partition("%")[0].split()
        name = fields[0].strip(_QUOTES).upper() if fields else ""
        try:
            if name in _OTHER_VARIABLES:
                raise ValueError(f"{name} gestures are not simulated; remove the line")
            if name in TV_NAMES:
                if not header:
                    raise ValueError("a gesture comes before the header line (frame length, last frame)")
                gestures.append(_gesture(name, fields[1:], header[0] / 1000))
            elif any("=" in field for field in fields):
                raise ValueError(f"unknown tract variable {fields[0]}")
            elif not header and re.fullmatch(r"[\d.]+", name):
                header = [*map(float, fields), 0.0]
        except ValueError as error:
            raise InversionError(f"{path}, line {number}: {error}") from None
    if not gestures:
        raise InversionError(f"{path}: no gestures found; expected a TADA score such as TVbob.G")
    duration = max(header[0] * header[1] / 1000, *(gesture.end for gesture in gestures))
    if not 0 < duration <= _MAX_SECONDS:
        raise InversionError(f"{path}: lasts {duration:g} s; a score must last between 0 and {_MAX_SECONDS} s")
    return Score(gestures, duration)


def _gesture(variable: str, fields: list[str], frame: float) -> Gesture:
    if fields and fields[0][0] in _QUOTES:  # an oscillator's name
        fields = fields[1:]
    if len(fields) not in (8, 10):
        raise ValueError(f"a gesture has 9 or 11 fields, not {len(fields) + 1}")
    _, start, end, _, target, hertz, damping, *blending = numbers = [float(f) for f in fields[:7] + fields[8:]]
    if not all(map(math.isfinite, numbers)) or not (0 <= start <= end and 0 < hertz <= _MAX_HERTZ and damping >= 0):
        raise ValueError(f"needs 0 <= start <= end, a frequency up to {_MAX_HERTZ} Hz and damping of at least 0")
    pairs = (pair.upper().partition("=") for pair in fields[7].split(","))
    weights = articulator_weights(**{_ALIASES.get(name, name): float(weight) for name, _, weight in pairs})
    for name, needed, weight in zip(ARTICULATORS, DEPENDS[TV_NAMES.index(variable)], weights):
        if needed and not weight > 0:
            raise ValueError(f"{variable} needs a positive weight for {name}")
    alpha = blending[0] if blending else _default_alpha(variable, target)
    beta = blending[1] if blending else alpha and 1 / alpha
    return Gesture(variable, target, hertz, weights, alpha, beta, damping, start * frame, end * frame)


def _default_alpha(variable: str, target: float) -> float:
    if variable in ("VEL", "GLO"):
        return 0
    if variable in ("LP", "TBCL", "TTCL"):
        return 1
    if target <= 1:
        return 100 if target < 0 else 10
    return 0.01 if variable == "TBCD" else 1

"""The file of all that the synthesiser has learned from real speech."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from jaxtyping import Int

from inversion.core.errors import InversionError
from inversion.synthesis.airway import Physics
from inversion.synthesis.fitted_sound import Traits
from inversion.synthesis.prosody import CueWeights

SHIPPED_FIT = Path(__file__).parents[1] / "models" / "synthesiser" / "fit.safetensors"
_FORMAT_VERSION = 1
KINDS = ("man", "woman", "child")


class SpeechFit(NamedTuple):
    """The constants that all speakers share, the real speakers' own traits, and the prosody."""

    physics: Physics
    traits: Traits  # a row for each real speaker
    kinds: Int[np.ndarray, " speakers"]  # places in `KINDS`
    cue_weights: CueWeights


def fit_bytes(fit: SpeechFit) -> bytes:
    """The content of its file."""
    arrays = {f"physics/{name}": value for name, value in fit.physics.items()} | fit.traits._asdict()
    arrays |= {"kinds": fit.kinds, "cue_weights": np.array(list(fit.cue_weights.values()))}
    notes = {"format_version": str(_FORMAT_VERSION), "cues": "\n".join(fit.cue_weights)}
    return safetensors.numpy.save(
        {name: np.array(value, np.float32, order="C") for name, value in arrays.items()}, notes
    )


@cache
def read_fit(path: Path = SHIPPED_FIT) -> SpeechFit:
    """From a file that `inversion fit-synthesiser` wrote."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            notes, arrays = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (version := int(notes["format_version"])) > _FORMAT_VERSION:
            raise InversionError(f"{path}: synthesiser fit format {version} needs a newer inversion")
        return SpeechFit(
            {name.removeprefix("physics/"): value for name, value in arrays.items() if name.startswith("physics/")},
            Traits(*(arrays[name] for name in Traits._fields)),
            arrays["kinds"].astype(int),
            dict(zip(notes["cues"].split("\n"), arrays["cue_weights"])),
        )
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise InversionError(f"{path}: not a fit of the synthesiser, or a damaged one ({error})") from None

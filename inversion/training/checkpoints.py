"""The state of an unfinished run, in one file that is replaced atomically."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from inversion.core.errors import InversionError
from inversion.core.files import atomic

CHECKPOINT_FORMAT_VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    """Arrays are kept as the leaves of their trees, whose shape the settings give."""

    plan: str = ""  # a digest of the data, split and settings that it belongs to
    finished: list[np.ndarray] = field(default_factory=list)  # the best weights of the ensemble's finished members
    current: list[np.ndarray] = field(default_factory=list)  # best weights, weights, then the optimiser's state
    history: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        """Replace `path` whole, or leave it as it was."""
        parts = {"finished": self.finished, "current": self.current}
        arrays = {f"{part}/{number}": array for part, leaves in parts.items() for number, array in enumerate(leaves)}
        header = {
            "format_version": str(CHECKPOINT_FORMAT_VERSION),
            "plan": self.plan,
            "history": json.dumps(self.history),
        }
        with atomic(path) as scratch, scratch.open("wb") as file:
            file.write(safetensors.numpy.save(arrays, header))
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """The inverse of `save`."""
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header, names = file.metadata(), file.keys()
                if header.get("format_version") != str(CHECKPOINT_FORMAT_VERSION):
                    raise InversionError(f"{path}: another release began this run; finish it with that, or --overwrite")

                def leaves(part: str) -> list[np.ndarray]:
                    count = sum(name.startswith(part) for name in names)
                    return [file.get_tensor(f"{part}/{number}") for number in range(count)]

                return cls(header["plan"], leaves("finished"), leaves("current"), json.loads(header["history"]))
        except (AttributeError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise InversionError(f"{path}: a damaged checkpoint ({error}); start again with --overwrite") from None

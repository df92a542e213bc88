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


@dataclass(frozen=True)
class Checkpoint:
    plan: str = ""  # a digest of the data, split and settings that it belongs to
    finished: list[np.ndarray] = field(default_factory=list)  # the best weights of the ensemble's finished members
    current: list[np.ndarray] = field(default_factory=list)  # best weights, weights, then the optimiser's state
    history: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        arrays = {f"{part}/{i}": a for part in ("finished", "current") for i, a in enumerate(getattr(self, part))}
        with atomic(path) as scratch, scratch.open("wb") as file:
            file.write(safetensors.numpy.save(arrays, {"plan": self.plan, "history": json.dumps(self.history)}))
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                parts = [name.split("/")[0] for name in file.keys()]  # noqa: SIM118
                finished, current = (
                    [file.get_tensor(f"{part}/{i}") for i in range(parts.count(part))]
                    for part in ("finished", "current")
                )
                return cls(file.metadata()["plan"], finished, current, json.loads(file.metadata()["history"]))
        except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise InversionError(f"{path}: a damaged checkpoint ({error}); start again with --overwrite") from None

"""What a user may tell an import."""

from dataclasses import dataclass
from math import isfinite
from typing import Literal

from inversion.core.errors import InversionError
from inversion.core.files import PathLike

ChannelKind = Literal["tvs", "coordinates"]
Convention = Literal["tada", "maryland"]


@dataclass(frozen=True)
class ImportOptions:
    """Those of `inversion import`; `import_corpus` describes each."""

    channels: ChannelKind | None = None
    convention: Convention = "tada"
    max_mismatch: float = 0.2  # more than this suggests a wrong rate or a wrong pairing
    channel: int | None = None
    names: str = ""
    texts: PathLike | None = None
    sensors: PathLike = ""
    reference: str = ""
    bite_plane: PathLike = ""
    bite_sensors: str = ""
    axes: str = ""
    rate: float | None = None
    scale: float | None = None
    min_likelihood: float = 0.6  # DeepLabCut's own cut-off for its plots

    def __post_init__(self) -> None:
        for option, value in (("--rate", self.rate), ("--scale", self.scale)):
            if value is not None and not (isfinite(value) and value > 0):
                raise InversionError(f"{option} must be above 0, not {value:g}")
        if not 0 <= self.min_likelihood <= 1:
            raise InversionError(f"--min-likelihood must be from 0 to 1, not {self.min_likelihood:g}")
        if bool(self.bite_plane) != bool(self.bite_sensors):
            raise InversionError("--bite-plane and --bite-sensors go together: the recording, and the plate's sensors")

    @property
    def moves_sensors(self) -> bool:
        """Whether the user asked for another frame of reference than the files'."""
        return bool(self.reference or self.bite_plane or self.axes)

"""Every choice that shapes a model or its training.

Each is declared once, here, for its default, its checks, its command-line option and the JSON that a model stores.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from inversion.core.errors import InversionError


def _setting(
    default: Any, description: str, bounds: tuple[float, float] | None = None, choices: tuple[str, ...] = ()
) -> Any:
    return field(default=default, metadata={"description": description, "bounds": bounds, "choices": choices})


@dataclass(frozen=True)
class _CheckedSettings:
    def __post_init__(self) -> None:
        for declared in fields(self):
            name, value = declared.name, getattr(self, declared.name)
            bounds, choices = declared.metadata["bounds"], declared.metadata["choices"]
            if choices and value not in choices:
                raise InversionError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
            if bounds and value is not None:
                numbers = value if isinstance(value, tuple) else (value,)
                if not all(bounds[0] <= number <= bounds[1] for number in numbers):
                    raise InversionError(f"{name} must lie between {bounds[0]} and {bounds[1]}, not {value}")


@dataclass(frozen=True)
class FeatureSettings(_CheckedSettings):
    """How audio becomes the rows that a network reads."""

    features: str = _setting("mfcc", "mfcc, logmel, learned or wav2vec2.")
    coefficients: int = _setting(20, "Cepstral coefficients, such as 13 or 20.", (1, 40))
    normalise: str = _setting(
        "level", "level, mean (also removes the microphone's colour) or causal.", choices=("level", "mean", "causal")
    )
    encoder: str = _setting("facebook/wav2vec2-base-960h", "A wav2vec 2.0 checkpoint's name or folder.")
    layers: tuple[int, ...] = _setting((1, 2, 3, 4, 5), "Its layers to mix, such as 4,6,8 or 2-5.", (0, 100))


@dataclass(frozen=True)
class NetworkSettings(_CheckedSettings):
    """The network's shape, and what it sees."""

    network: str = _setting("ff", "ff (default), ar, bigru, tdnn, linear or codebook.")
    hidden: tuple[int, ...] = _setting(
        (150, 100, 150), "Layer widths, such as 150,100,150; for codebook, the number of centres.", (1, 4096)
    )
    window: int = _setting(9, "Frames in the context window.", (1, 101))
    spacing: int = _setting(2, "Frames between those.", (1, 20))
    stride: int = _setting(1, "Frames between network steps; outputs are interpolated in between.", (1, 4))
    delays: int = _setting(2, "Past outputs that ar feeds back.", (1, 20))
    lookahead_ms: int | None = _setting(None, "Makes tdnn causal, for streaming.", (0, 1000))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window % 2 == 0:
            raise InversionError(f"window must be odd, so that it has a centre, not {self.window}")


@dataclass(frozen=True)
class TrainingSettings(_CheckedSettings):
    """How the weights are found. Fine-tuning may change these, and no others."""

    optimizer: str = _setting(
        "scg",
        "scg, plain-scg (as published: on all the data at once), adam or muon.",
        choices=("scg", "plain-scg", "adam", "muon"),
    )
    steps: int = _setting(500, "Steps of the optimiser, at most.", (1, 10**8))
    learning_rate: float = _setting(3e-3, "The peak rate of Adam or Muon.", (0, math.inf))
    weight_decay: float = _setting(0.0, "Pulls the weights towards 0.", (0, 100))
    dropout: float = _setting(0.0, "Not with SCG.", (0, 0.9))
    mixup: float = _setting(0.0, "The largest share of another row that is blended into each.", (0, 1))
    correlation: float = _setting(0.0, "Weight of (1 - correlation) in the loss.", (0, 100))
    phone_loss: float = _setting(0.0, "Weight of also naming the labelled phones, such as 0.3.", (0, 100))
    batch: int = _setting(512, "Rows in one minibatch, or in one chunk of an SCG subset.", (1, 1 << 16))
    row_steps: int = _setting(1, "Network steps in one row.", (1, 4096))
    augment: int = _setting(0, "Altered copies of each utterance.", (0, 200))
    augment_strength: float = _setting(1.0, "0.3 for one speaker's sessions, 1 for anyone.", (0, 2))
    adverse_share: float = _setting(0.0, "The share of altered copies in babble, loud noise or a live room.", (0, 1))
    ensemble: int = _setting(1, "Networks to train and average.", (1, 32))
    seed: int = _setting(0, "Fixes the initial weights, the batches and the augmentation.", (0, 2**31 - 1))


_PARTS = (FeatureSettings, NetworkSettings, TrainingSettings)
SETTING_FIELDS = {declared.name: declared for part in _PARTS for declared in fields(part)}


@dataclass(frozen=True)
class Settings:
    """All three kinds. Users and files give them as one flat list of names."""

    front_end: FeatureSettings = FeatureSettings()
    architecture: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> "Settings":
        """Names that are left out take their declared defaults."""
        if unknown := [name for name in values if name not in SETTING_FIELDS]:
            raise InversionError(f"there is no setting called {unknown[0]!r}")

        def own_values(part: type) -> dict[str, Any]:
            given = {declared.name: values[declared.name] for declared in fields(part) if declared.name in values}
            return {name: tuple(value) if isinstance(value, list | range) else value for name, value in given.items()}

        return cls(
            FeatureSettings(**own_values(FeatureSettings)),
            NetworkSettings(**own_values(NetworkSettings)),
            TrainingSettings(**own_values(TrainingSettings)),
        )

    def flat(self) -> dict[str, Any]:
        """The inverse of `from_flat`."""
        return asdict(self.front_end) | asdict(self.architecture) | asdict(self.training)

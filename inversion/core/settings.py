"""Every choice that shapes a model or its training. A saved model records all of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inversion.core.errors import InversionError


@dataclass(frozen=True)
class Settings:
    """`training.defaults.choose_settings` fills these in for a given network, features and amount of data."""

    features: str = "mfcc"
    coefficients: int = 20  # of mfcc and learned
    normalise: str = "level"  # "level", "mean" or "causal"; see features.spectral
    encoder: str = "facebook/wav2vec2-base-960h"
    layers: tuple[int, ...] = (1, 2, 3, 4, 5)  # of the encoder, mixed by learned weights

    network: str = "ff"
    hidden: tuple[int, ...] = (150, 100, 150)  # a width per layer; for codebook, the number of centres
    window: int = 9  # frames that the network sees at once
    spacing: int = 2  # frames between those
    stride: int = 1  # frames between network steps; outputs are interpolated in between
    delays: int = 2  # past outputs that ar feeds back
    lookahead_ms: int | None = None  # makes tdnn causal

    optimizer: str = "scg"
    steps: int = 500  # SCG iterations or minibatches, at most
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    dropout: float = 0.0
    mixup: float = 0.0  # the largest share of another row that is blended into each training row
    correlation: float = 0.0  # weight of (1 - correlation) in the loss
    phone_loss: float = 0.0  # weight of the cross-entropy of the phone labels, where there are any
    batch: int = 512  # rows in one minibatch
    row_steps: int = 1  # network steps in one of those rows
    augment: int = 0  # altered copies of each training utterance
    augment_strength: float = 1.0
    ensemble: int = 1
    seed: int = 0

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Settings":
        if unknown := [name for name in values if name not in cls.__annotations__]:
            raise InversionError(f"there is no setting called {unknown[0]!r}")
        named: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
        return cls(**named)

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            values = value if isinstance(value, tuple) else () if value is None else (value,)
            if not all(low <= item <= high for item in values):
                raise InversionError(f"{name} must lie between {low} and {high}, not {value}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InversionError(f"unknown {name} {getattr(self, name)!r}; choose from {', '.join(choices)}")
        if self.window % 2 == 0:
            raise InversionError(f"window must be odd, so that it has a centre, not {self.window}")


_CHOICES = {"optimizer": ("scg", "adam", "muon"), "normalise": ("level", "mean", "causal")}
_RANGES: dict[str, tuple[float, float]] = {
    "coefficients": (1, 40),
    "hidden": (1, 4096),
    "window": (1, 101),
    "spacing": (1, 20),
    "stride": (1, 4),
    "delays": (1, 20),
    "lookahead_ms": (0, 1000),
    "steps": (1, 10**8),
    "learning_rate": (0, float("inf")),
    "weight_decay": (0, 100),
    "dropout": (0, 0.9),
    "mixup": (0, 1),
    "correlation": (0, 100),
    "phone_loss": (0, 100),
    "batch": (1, 1 << 16),
    "row_steps": (1, 4096),
    "augment": (0, 200),
    "augment_strength": (0, 2),
    "ensemble": (1, 32),
    "seed": (0, 2**31 - 1),
}

"""The interface that every architecture has."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float, Int

from inversion.core.settings import NetworkSettings
from inversion.networks.layers import NO_DROPOUT, Dropout

# For the networks that see a long context. A few minutes of measurements have few texts, and are easily learnt by
# heart; a model's own targets move faster, and have no noise to be shielded from.
SEQUENCE_DEFAULTS: dict[str, Any] = {
    "features": "logmel",
    "coefficients": 30,
    "spacing": 1,
    "stride": 3,
    "optimizer": "adam",
    "batch": 16,
    "row_steps": 64,
    "dropout": 0.1,
    "weight_decay": 0.1,
    "mixup": 0.5,
    "correlation": 1.0,
    "augment": 6,
    "augment_strength": 0.15,
}
SEQUENCE_MODEL_TARGET_DEFAULTS: dict[str, Any] = {
    "window": 5,
    "stride": 1,
    "optimizer": "muon",
    "steps": 1500,
    "learning_rate": 0.01,
    "weight_decay": 0.2,
    "dropout": 0.02,
    "mixup": 0.0,
    "correlation": 0.0,
    "augment_strength": 0.05,
    "ensemble": 1,
}

Windows = Float[jax.Array, "steps rows inputs"]
Utterances = Int[jax.Array, "steps rows"]  # a number for each step's utterance
HeadOutputs = dict[str, Float[jax.Array, "steps rows _"]]


class Network(nnx.Module):
    """Maps rows of flattened context windows to the outputs of its named heads."""

    defaults: ClassVar[dict[str, Any]] = {}  # departures from the declared settings
    model_target_defaults: ClassVar[dict[str, Any]] = {}  # further ones, when no target was measured
    scg_defaults: ClassVar[dict[str, Any]] = {}  # and further ones for `scg`
    # The axis that runs over the channels, per weight, for carrying a net over to other channels.
    channel_axes: ClassVar[dict[str, int]] = {"heads.channels.weight": 1, "heads.channels.bias": 0}
    takes_more_heads: ClassVar[bool] = True  # than the channels
    can_be_causal: ClassVar[bool] = False  # whether it keeps to `lookahead_ms`
    starts_from_data: ClassVar[bool] = False  # whether it has a `prepare`
    recurrent: ClassVar[bool] = False  # then it is only fast with many rows side by side
    context: tuple[int, int] = (0, 0)  # steps before and after an output that it depends on

    def __init__(
        self, inputs: int, heads: Mapping[str, int], settings: NetworkSettings, random: np.random.Generator
    ) -> None:
        """`heads` gives the number of outputs of each head."""
        raise NotImplementedError

    def __call__(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        """Nothing may pass between steps whose `utterance` differs."""
        raise NotImplementedError

    def open_loop(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        """The same outputs, by calling each `Dense`, so that SCG can whiten it. Only a hand-written loop needs this."""
        return self(windows, utterance, dropout)

    def prepare(
        self,
        windows: Float[np.ndarray, "frames inputs"],
        targets: Float[np.ndarray, "frames channels"],
        random: np.random.Generator,
    ) -> None:
        """Initialise from a sample of the training data."""

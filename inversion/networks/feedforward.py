"""`ff`: the multilayer perceptron of Mitra et al. (2010), and `linear`, the same with no hidden layer."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import nnx

from inversion.core.settings import NetworkSettings
from inversion.networks.base import HeadOutputs, Network, Utterances, Windows
from inversion.networks.heads import LinearHeads
from inversion.networks.layers import NO_DROPOUT, Dense, Dropout


class FeedForward(Network):
    """Tanh layers on one window at a time."""

    defaults: ClassVar[dict[str, Any]] = {"spacing": 3, "weight_decay": 0.12, "steps": 600}

    def __init__(
        self, inputs: int, heads: Mapping[str, int], settings: NetworkSettings, random: np.random.Generator
    ) -> None:
        sizes = (inputs, *settings.hidden)
        self.hidden = nnx.List(Dense(below, above, random, gain=0.5) for below, above in pairwise(sizes))
        self.heads = LinearHeads(sizes[-1], heads, random, gain=0.5)

    def __call__(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        x = windows
        for site, layer in enumerate(self.hidden):
            x = dropout(jnp.tanh(layer(x)), site)
        return self.heads(x)


class LinearMap(FeedForward):
    """The baseline."""

    defaults: ClassVar[dict[str, Any]] = {"spacing": 3, "hidden": ()}

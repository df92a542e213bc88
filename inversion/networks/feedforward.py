"""`ff`: the multilayer perceptron of Mitra et al. (2010), and `linear`, the same with no hidden layer."""

from itertools import pairwise
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from inversion.core.settings import Settings
from inversion.networks.base import Dense, Network, dropout


class FeedForward(Network):
    defaults: ClassVar[dict[str, Any]] = {"spacing": 3, "weight_decay": 0.12, "steps": 600}

    def __init__(self, inputs: int, outputs: int, settings: Settings, random: np.random.Generator) -> None:
        sizes = (inputs, *settings.hidden)
        self.hidden = nnx.List(Dense(a, b, random, gain=0.5) for a, b in pairwise(sizes))
        self.output = Dense(sizes[-1], outputs, random, gain=0.5)
        self.dropout = settings.dropout

    def __call__(self, windows: jax.Array, utterance: jax.Array, key: jax.Array | None = None) -> jax.Array:
        x = windows
        for site, layer in enumerate(self.hidden):
            x = dropout(jnp.tanh(layer(x)), self.dropout, key, site)
        return self.output(x)


class Linear(FeedForward):
    defaults: ClassVar[dict[str, Any]] = {"spacing": 3, "hidden": ()}

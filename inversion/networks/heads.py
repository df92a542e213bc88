"""A network's named outputs. `training.losses` has the loss of each."""

from collections.abc import Mapping

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float

from inversion.networks.layers import Dense

CHANNEL_HEAD = "channels"  # standardised trajectories; every network has it
PHONE_HEAD = "phones"  # a logit for each phone class


class LinearHeads(nnx.Dict):
    """A linear map of the last hidden layer for each head."""

    def __init__(self, inputs: int, sizes: Mapping[str, int], random: np.random.Generator, gain: float) -> None:
        super().__init__({name: Dense(inputs, size, random, gain) for name, size in sizes.items()})

    def __call__(self, hidden: Float[jax.Array, "*shape inputs"]) -> dict[str, Float[jax.Array, "*shape _"]]:
        return {name: head(hidden) for name, head in self.items()}

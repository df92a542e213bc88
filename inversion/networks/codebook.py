"""`codebook`: the classic look-up, as normalised radial basis functions over fuzzy c-means centres."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from inversion.core.errors import InversionError
from inversion.core.settings import NetworkSettings
from inversion.networks.base import HeadOutputs, Network, Utterances, Windows
from inversion.networks.heads import CHANNEL_HEAD
from inversion.networks.layers import NO_DROPOUT, Dropout

_FUZZINESS = 1.1  # the usual 2 pulls all centres to the mean in this many dimensions
_ITERATIONS = 10


class Codebook(Network):
    """The centres stay fixed; training adjusts their entries and the sharpness of the look-up."""

    defaults: ClassVar[dict[str, Any]] = {"hidden": (512,), "steps": 100}
    channel_axes: ClassVar[dict[str, int]] = {"entries": 1}
    takes_more_heads = False
    starts_from_data = True

    def __init__(
        self, inputs: int, heads: Mapping[str, int], settings: NetworkSettings, random: np.random.Generator
    ) -> None:
        if len(settings.hidden) != 1:
            raise InversionError(f"codebook takes one size, the number of centres, not {settings.hidden}")
        self.centres = nnx.Variable(np.zeros((settings.hidden[0], inputs), np.float32))
        self.entries = nnx.Param(np.zeros((settings.hidden[0], heads[CHANNEL_HEAD]), np.float32))
        self.log_sharpness = nnx.Param(np.full(1, np.log(5), np.float32))

    def prepare(self, windows: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> None:
        count = len(self.centres[...])
        centres = jnp.asarray(windows[random.choice(len(windows), count, replace=len(windows) < count)])
        for _ in range(_ITERATIONS):
            centres, weights = _refine(centres, windows)
        self.centres.set_value(np.asarray(centres))
        self.entries.set_value(np.asarray(weights.T @ np.nan_to_num(targets)))

    def __call__(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        nearness = -jnp.exp(self.log_sharpness[...]) * _distances(windows, self.centres[...])
        return {CHANNEL_HEAD: jax.nn.softmax(nearness) @ self.entries[...]}


def _distances(
    windows: Float[jax.Array, "*shape inputs"], centres: Float[jax.Array, "centres inputs"]
) -> Float[jax.Array, "*shape centres"]:
    """Mean squared difference from each centre."""
    squares = (windows**2).sum(-1, keepdims=True) - 2 * windows @ centres.T + (centres**2).sum(-1)
    return jnp.maximum(squares / centres.shape[1], 1e-6)


@jax.jit
def _refine(centres: jax.Array, windows: jax.Array) -> tuple[jax.Array, jax.Array]:
    """One step of fuzzy c-means (Bezdek 1981): the new centres, and each window's share in them."""
    log_membership = jax.nn.log_softmax(-jnp.log(_distances(windows, centres)) / (_FUZZINESS - 1))
    weights = jax.nn.softmax(_FUZZINESS * log_membership, axis=0)
    return weights.T @ windows, weights

"""`tdnn`: a time-delay network of dilated residual blocks, optionally with a bounded look-ahead."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.settings import NetworkSettings
from inversion.networks.base import (
    SEQUENCE_DEFAULTS,
    SEQUENCE_MODEL_TARGET_DEFAULTS,
    HeadOutputs,
    Network,
    Utterances,
    Windows,
)
from inversion.networks.heads import LinearHeads
from inversion.networks.layers import NO_DROPOUT, Dense, Dropout, continues, delayed, unit_rms

_DILATIONS = (1, 2, 4, 8)


class TimeDelay(Network):
    """Each block adds a function of three taps, whose spacing doubles from block to block and then starts again."""

    defaults: ClassVar[dict[str, Any]] = SEQUENCE_DEFAULTS | {
        "hidden": (128,) * 3,
        "optimizer": "muon",
        "steps": 400,
        "learning_rate": 0.012,
        "weight_decay": 0.4,
        "ensemble": 8,
    }
    model_target_defaults = SEQUENCE_MODEL_TARGET_DEFAULTS
    can_be_causal = True

    def __init__(
        self, inputs: int, heads: Mapping[str, int], settings: NetworkSettings, random: np.random.Generator
    ) -> None:
        if len(set(settings.hidden)) != 1:
            raise InversionError(f"tdnn's blocks must all have one width, not {settings.hidden}")
        width = settings.hidden[0]
        self.input = Dense(inputs, width, random)
        self.blocks = nnx.List(Dense(3 * width, width, random, gain=0.7) for _ in settings.hidden)
        self.heads = LinearHeads(width, heads, random, gain=0.3)
        self.delays = _tap_delays(settings)
        past = sum(earliest for earliest, _, _ in self.delays)
        future = sum(-latest for _, _, latest in self.delays)
        self.context = past, future

    def __call__(self, windows: Windows, utterance: Utterances, dropout: Dropout = NO_DROPOUT) -> HeadOutputs:
        x = self.input(dropout(windows, 0))
        for site, (block, delays) in enumerate(zip(self.blocks, self.delays), 1):
            active = dropout(unit_rms(jax.nn.relu(x)), site)
            taps = [_tap(active, utterance, delay) for delay in delays]
            x += block(jnp.concatenate(taps, axis=-1))
        return self.heads(unit_rms(jax.nn.relu(x)))


def _tap(
    x: Float[jax.Array, "steps rows width"], utterance: Utterances, delay: int
) -> Float[jax.Array, "steps rows width"]:
    return jnp.where(continues(utterance, delay), delayed(x, delay), 0) if delay else x


def _tap_delays(settings: NetworkSettings) -> tuple[tuple[int, int, int], ...]:
    """Blocks look both ways until the look-ahead is spent, and only backwards after that."""
    budget = float("inf")
    if settings.lookahead_ms is not None:
        spare_frames = settings.lookahead_ms * FRAME_RATE // 1000 - settings.window // 2 * settings.spacing
        if spare_frames < 0:
            raise InversionError(f"the window alone looks more than {settings.lookahead_ms} ms ahead; narrow it")
        budget = spare_frames // settings.stride
    delays = []
    for _, dilation in zip(settings.hidden, cycle(_DILATIONS)):
        ahead = dilation if dilation <= budget else 0
        delays.append((2 * dilation - ahead, dilation - ahead, -ahead))
        budget -= ahead
    return tuple(delays)

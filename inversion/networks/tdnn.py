"""`tdnn`: a time-delay network of dilated residual blocks, optionally with a bounded look-ahead."""

from itertools import cycle
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.settings import Settings
from inversion.networks.base import (
    SEQUENCE_DEFAULTS,
    SEQUENCE_MODEL_TARGET_DEFAULTS,
    Dense,
    Network,
    continues,
    delayed,
    dropout,
    normalise,
)

_DILATIONS = (1, 2, 4, 8)


class TimeDelay(Network):
    defaults: ClassVar[dict[str, Any]] = SEQUENCE_DEFAULTS | {
        "hidden": (128,) * 3,
        "optimizer": "muon",
        "steps": 400,
        "learning_rate": 0.012,
        "weight_decay": 0.4,
        "ensemble": 8,
    }
    model_target_defaults = SEQUENCE_MODEL_TARGET_DEFAULTS

    def __init__(self, inputs: int, outputs: int, settings: Settings, random: np.random.Generator) -> None:
        if len(set(settings.hidden)) != 1:
            raise InversionError(f"tdnn's blocks must all have one width, not {settings.hidden}")
        width = settings.hidden[0]
        self.input = Dense(inputs, width, random)
        self.blocks = nnx.List(Dense(3 * width, width, random, gain=0.7) for _ in settings.hidden)
        self.output = Dense(width, outputs, random, gain=0.3)
        self.dropout = settings.dropout
        self.delays = _tap_delays(settings)
        self.context = sum(taps[0] for taps in self.delays), -sum(taps[-1] for taps in self.delays)

    def __call__(self, windows: jax.Array, utterance: jax.Array, key: jax.Array | None = None) -> jax.Array:
        x = self.input(dropout(windows, self.dropout, key, 0))
        for site, (block, delays) in enumerate(zip(self.blocks, self.delays), 1):
            active = dropout(normalise(jax.nn.relu(x)), self.dropout, key, site)
            taps = [jnp.where(continues(utterance, d), delayed(active, d), 0) if d else active for d in delays]
            x += block(jnp.concatenate(taps, axis=-1))
        return self.output(normalise(jax.nn.relu(x)))


def _tap_delays(settings: Settings) -> tuple[tuple[int, int, int], ...]:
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

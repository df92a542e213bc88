"""Hidden Markov models with few arcs into each state, and the likeliest path through one.

A model knows nothing of sound. Each state names a column of a table of scores, with a row for each frame, so the
scores may be a network's log posteriors, Gaussians' log densities or anything else.

>>> builder = HmmBuilder()
>>> silence = builder.add_state(column=0, start=0.0)
>>> vowel = builder.add_state(column=1, end=0.0)
>>> builder.add_arc(silence, vowel)
>>> best_path(builder.build(), np.log([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])).states
array([0, 0, 1], dtype=int32)
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from inversion.core.arithmetic import round_up

NEVER = -np.inf  # the log probability of what cannot happen
# Frames go in blocks, and a model is padded to one of a few sizes, so that little is compiled.
_BLOCK_FRAMES = 128
_FEWEST_STATES = 256
_ARC_STEP = 4


class Hmm(NamedTuple):
    """A model as arrays. Weights are log probabilities, which need not sum to one; padding has `NEVER`."""

    columns: Int[np.ndarray, " states"]  # of the table of scores
    sources: Int[np.ndarray, "arcs states"]  # where each arc into a state comes from
    weights: Float[np.ndarray, "arcs states"]
    start: Float[np.ndarray, " states"]
    end: Float[np.ndarray, " states"]


class StatePath(NamedTuple):
    """A state for each frame."""

    states: Int[np.ndarray, " frames"]
    score: float  # the sum of its weights and scores; if that is `NEVER`, no path exists and `states` means nothing


class HmmBuilder:
    """Collects states, which are numbered from 0, and arcs."""

    def __init__(self) -> None:
        self._states: list[tuple[int, float, float]] = []
        self._arcs_into: list[list[tuple[int, float]]] = []

    def __len__(self) -> int:
        return len(self._states)

    def add_state(self, column: int, stay: float = 0.0, start: float = NEVER, end: float = NEVER) -> int:
        """A new state's number. The weights are those of staying for another frame, and of starting or ending here."""
        state = len(self._states)
        self._states.append((column, start, end))
        self._arcs_into.append([] if stay == NEVER else [(state, stay)])
        return state

    def add_arc(self, source: int, target: int, weight: float = 0.0) -> None:
        """Allow a step from one state to another."""
        self._arcs_into[target].append((source, weight))

    def allow_start(self, state: int, weight: float = 0.0) -> None:
        """Let a path begin in a state."""
        column, _, end = self._states[state]
        self._states[state] = (column, weight, end)

    def build(self) -> Hmm:
        """The model. Its cost for each frame is its states times the most arcs into any one of them."""
        count = len(self._states)
        size = max(_FEWEST_STATES, 1 << (count - 1).bit_length())
        arcs = round_up(max(1, *map(len, self._arcs_into)), _ARC_STEP)
        sources, weights = np.zeros((arcs, size), np.int32), np.full((arcs, size), NEVER, np.float32)
        for state, own in enumerate(self._arcs_into):
            for arc, (source, weight) in enumerate(own):
                sources[arc, state], weights[arc, state] = source, weight
        columns, start, end = np.array(self._states + [(0, NEVER, NEVER)] * (size - count), np.float32).T
        return Hmm(columns.astype(np.int32), sources, weights, start, end)


def best_path(hmm: Hmm, scores: Float[np.ndarray, "frames columns"]) -> StatePath:
    """Viterbi's algorithm, for at least one frame. It takes four bytes for each frame and state."""
    frames = len(scores)
    padded = np.zeros((round_up(frames, _BLOCK_FRAMES), scores.shape[1]), np.float32)
    padded[:frames] = scores
    blocks = padded.reshape(-1, _BLOCK_FRAMES, scores.shape[1])
    model = jax.device_put(hmm)

    arriving, trellis = model.start, []
    for block in blocks:
        arriving, totals = _advance(model, arriving, block)
        trellis.append(totals)
    at_end = np.asarray(trellis[-1])[(frames - 1) % _BLOCK_FRAMES] + hmm.end

    has_successor = (np.arange(len(padded)) < frames - 1).reshape(-1, _BLOCK_FRAMES)
    state, pieces = np.int32(at_end.argmax()), []
    for totals, own in zip(trellis[::-1], has_successor[::-1]):
        state, states = _trace_back(model, state, totals, own)
        pieces.append(states)
    return StatePath(np.concatenate(pieces[::-1])[:frames], float(at_end.max()))


@jax.jit
def _advance(
    hmm: Hmm, arriving: Float[Array, " states"], scores: Float[Array, "frames columns"]
) -> tuple[Float[Array, " states"], Float[Array, "frames states"]]:
    """The best total of any path into each state: before the next block's first score, and after each of these."""

    def step(arriving: Array, emitted: Array) -> tuple[Array, Array]:
        totals = arriving + emitted
        by_arc = totals.at[hmm.sources].get(mode="promise_in_bounds") + hmm.weights
        return by_arc.max(axis=0), totals

    return jax.lax.scan(step, arriving, scores[:, hmm.columns])


@jax.jit
def _trace_back(
    hmm: Hmm, later: Int[Array, ""], totals: Float[Array, "frames states"], has_successor: Bool[Array, " frames"]
) -> tuple[Int[Array, ""], Int[Array, " frames"]]:
    """Finding the best arc again for one state a frame is much cheaper than noting it for them all."""

    def step(later: Array, frame: Array) -> tuple[Array, Array]:
        sources, weights = jnp.asarray(hmm.sources)[:, later], jnp.asarray(hmm.weights)[:, later]
        best_source = sources[jnp.argmax(totals[frame, sources] + weights)]
        state = jnp.where(has_successor[frame], best_source, later)
        return state, state

    return jax.lax.scan(step, later, jnp.arange(len(totals)), reverse=True)

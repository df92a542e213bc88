"""Utterances laid end to end on one tape, and the fixed-size rows of context windows that are cut from it.

Windows are gathered a few rows at a time, so they are never all in memory, and no shape depends on the length of
an utterance.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from inversion.core.settings import Settings

Array = Any  # NumPy's or JAX's


class Tape(NamedTuple):
    features: Array  # (frames, width)
    first: Array  # (frames,) where each frame's utterance starts; it also tells utterances apart
    last: Array


def padded_length(frames: int, stride: int) -> int:
    """Each utterance takes whole network steps on the tape."""
    return -(-frames // stride) * stride


def lay_tape(features: Iterable[np.ndarray], stride: int) -> Tape:
    # Grown in place: the memory of many small arrays, kept until they are joined, never goes back to the system.
    laid, lengths, room = bytearray(), [], []
    first = next(others := iter(features))
    for part in chain([first], others):
        lengths.append(len(part))
        room.append(padded_length(len(part), stride))
        laid += part.astype(first.dtype, copy=False).tobytes()
        laid += bytes((room[-1] - len(part)) * first.shape[1] * first.itemsize)
    starts = np.cumsum(room) - room
    values = np.frombuffer(laid, first.dtype).reshape(-1, first.shape[1])
    return Tape(values, *(np.repeat(edge.astype(np.int32), room) for edge in (starts, starts + lengths - 1)))


def window_offsets(settings: Settings) -> np.ndarray:
    return (np.arange(settings.window, dtype=np.int32) - settings.window // 2) * settings.spacing


def gather(tape: Tape, frames: Array, offsets: np.ndarray) -> tuple[Array, Array]:
    """Windows (..., window, width) around `frames`, and their utterances. An utterance's edge frames repeat."""
    frames = frames.clip(0, len(tape.first) - 1)
    first, last = tape.first[frames], tape.last[frames]
    return tape.features[(frames[..., None] + offsets).clip(first[..., None], last[..., None])], first


def cover(lengths: Sequence[int], row_steps: int, context: tuple[int, int]) -> np.ndarray:
    """Rows (start, from, to), in network steps, whose [from, to) parts cover utterances of these lengths once.

    A network that needs `context` steps before and after each output gets whole utterances where they fit in a
    row, and overlapping pieces of those that do not.
    """
    past, future = context
    ends = np.cumsum(lengths)
    rows, done = [], 0
    while done < ends[-1]:
        current = int(np.searchsorted(ends, done, side="right"))
        start = max(done - past, ends[current] - lengths[current])
        fitting = np.searchsorted(ends, start + row_steps, side="right")
        stop = ends[fitting - 1] if fitting > current and (past or future) else start + row_steps - future
        rows.append((start, done, min(stop, ends[-1])))
        done = stop
    return np.array(rows, np.int32)


def resample_rows(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Linear interpolation at fractional row numbers; the last row is held."""
    below = np.minimum(positions.astype(int), len(rows) - 1)
    lower, upper = rows[below], rows[np.minimum(below + 1, len(rows) - 1)]
    return lower + (positions - below).astype(rows.dtype)[:, None] * (upper - lower)

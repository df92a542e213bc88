"""Utterances laid end to end on one tape, and the fixed-size rows of context windows that are cut from it.

Windows are gathered a few rows at a time, so they are never all in memory, and no shape depends on the length of
an utterance.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from inversion.core.arithmetic import round_up
from inversion.core.settings import NetworkSettings

Array = np.ndarray | jax.Array
# Utterances are told apart by where they start on the tape, so these two numbers belong to none.
OUTSIDE_ROW, PAST_TAPE = -1, -2


class Tape(NamedTuple):
    """Each frame's features, and the first and last frame of its utterance."""

    features: Float[Array, "frames width"]
    first: Int[Array, " frames"]
    last: Int[Array, " frames"]


def lay_tape(features: Iterable[Float[np.ndarray, "_ width"]], stride: int) -> Tape:
    """Each utterance is padded to whole network steps."""
    # Grown in place: the memory of many small arrays, kept until they are joined, never goes back to the system.
    laid, lengths, rooms = bytearray(), [], []
    utterances = iter(features)
    model_rows = next(utterances)
    dtype, width = model_rows.dtype, model_rows.shape[1]
    for rows in chain([model_rows], utterances):
        room = round_up(len(rows), stride)
        laid += rows.astype(dtype, copy=False).tobytes()
        laid += bytes((room - len(rows)) * width * dtype.itemsize)
        lengths.append(len(rows))
        rooms.append(room)
    starts = (np.cumsum(rooms) - rooms).astype(np.int32)
    ends = starts + np.array(lengths, np.int32) - 1
    return Tape(np.frombuffer(laid, dtype).reshape(-1, width), np.repeat(starts, rooms), np.repeat(ends, rooms))


def window_offsets(settings: NetworkSettings) -> Int[np.ndarray, " window"]:
    """The frames of a window, counted from its centre."""
    return (np.arange(settings.window, dtype=np.int32) - settings.window // 2) * settings.spacing


def gather_windows(
    tape: Tape, frames: Int[Array, "*shape"], offsets: Int[np.ndarray, " window"]
) -> tuple[Float[Array, "*shape window width"], Int[Array, "*shape"]]:
    """The windows around `frames`, and their utterances. An utterance's edge frames repeat."""
    frames = frames.clip(0, len(tape.first) - 1)
    first, last = tape.first[frames], tape.last[frames]
    window_frames = (frames[..., None] + offsets).clip(first[..., None], last[..., None])
    return tape.features[window_frames], first


def cover(lengths: Sequence[int], row_steps: int, context: tuple[int, int]) -> Int[np.ndarray, "rows 3"]:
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
        ends_with_an_utterance = fitting > current and (past or future)
        stop = ends[fitting - 1] if ends_with_an_utterance else start + row_steps - future
        rows.append((start, done, min(stop, ends[-1])))
        done = stop
    return np.array(rows, np.int32)


def interpolate_rows(
    rows: Float[np.ndarray, "rows width"], positions: Float[np.ndarray, " count"]
) -> Float[np.ndarray, "count width"]:
    """Linear interpolation at fractional row numbers; the first and last rows are held."""
    positions = positions.clip(0, len(rows) - 1)
    below = positions.astype(int)
    above = np.minimum(below + 1, len(rows) - 1)
    share = (positions - below).astype(rows.dtype)[:, None]
    lower, result = rows.take(below, axis=0), rows.take(above, axis=0)
    result -= lower  # in place, since an hour's rows are large
    result *= share
    result += lower
    return result

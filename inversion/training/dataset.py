"""Shards placed on their devices, with the chunks of rows that cover them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec
from jaxtyping import Float, Int

from inversion.core.arithmetic import ceil_divide
from inversion.features.windows import Tape, cover
from inversion.training import devices
from inversion.training.data import TapeShard

CHUNK_STEPS = 1024  # network steps whose activations stay in the processor's cache
_CHUNK_ROWS, _LONGEST_ROW = 48, 512


class Dataset(NamedTuple):
    """All but `row` and `scored` are sharded over the devices along their first axis."""

    tape: Tape
    targets: Float[jax.Array, "frames channels"]
    phones: Int[jax.Array, " frames"]
    chunks: Int[jax.Array, "chunks rows 3"]  # rows of (start, from, to), in tape frames
    row: Int[jax.Array, " steps"]  # tape frames from a row's start to each of its steps
    scored: Float[jax.Array, ""]  # valid target values in all chunks
    dealt: Int[jax.Array, "small_chunks starts"] | None = None  # for an optimiser that takes subsets

    @property
    def end(self) -> Int[jax.Array, ""]:
        """Within one device's part: the frame after its last passage."""
        return self.chunks[..., 2].max()

    def rows_from(self, starts: Int[jax.Array, " rows"]) -> Int[jax.Array, "rows 3"]:
        """Within one device's part: rows that are scored wherever they lie on the tape."""
        return jnp.stack([starts, jnp.zeros_like(starts), jnp.full_like(starts, self.end)], axis=1)


_SHARDED, _REPLICATED = PartitionSpec(devices.AXIS), PartitionSpec()
DATASET_SPECS = Dataset._make([_SHARDED, _SHARDED, _SHARDED, _SHARDED, _REPLICATED, _REPLICATED, _SHARDED])


def make_dataset(shards: Sequence[TapeShard], stride: int, context: tuple[int, int]) -> Dataset:
    """For a network with this stride, whose outputs depend on `context` steps before and after."""
    lengths = [[length // stride for length in shard.lengths] for shard in shards]
    row_steps = _row_steps(lengths, context)
    covers = [stride * cover(part, row_steps, context) for part in lengths]
    most_rows = int(devices.all_gather(np.array(max(map(len, covers)))).max())
    # Rows run side by side in a recurrent net, so it needs many; they are shared evenly among the chunks.
    chunk_count = most_rows if context == (0, 0) else ceil_divide(most_rows, _CHUNK_ROWS)
    chunk_rows = ceil_divide(most_rows, chunk_count)
    chunks = [np.pad(rows, ((0, -len(rows) % chunk_rows), (0, 0))).reshape(-1, chunk_rows, 3) for rows in covers]
    own_count = sum(np.count_nonzero(~np.isnan(shard.targets[::stride])) for shard in shards)
    count = devices.all_gather(np.array(own_count)).sum()
    return Dataset(
        tape=Tape(*(devices.spread(list(parts)) for parts in zip(*(shard.tape for shard in shards)))),
        targets=devices.spread([shard.targets for shard in shards], np.nan),
        phones=devices.spread([shard.phones for shard in shards]),
        chunks=devices.spread(chunks),
        row=devices.replicate(np.arange(row_steps, dtype=np.int32) * stride),
        scored=devices.replicate(np.float32(max(count, 1))),
    )


def _row_steps(lengths: list[list[int]], context: tuple[int, int]) -> int:
    """The shortest row that holds any utterance whole and wastes little, if there is one."""
    if context == (0, 0):
        return CHUNK_STEPS
    longest = int(devices.all_gather(np.array(max(map(max, lengths)))).max())
    if longest > _LONGEST_ROW:
        return max(_LONGEST_ROW, 2 * sum(context))
    choices = range(longest, min(4 * longest, _LONGEST_ROW) + 1, ceil_divide(longest, 8))
    own_costs = [steps * len(cover(lengths[0][:500], steps, context)) for steps in choices]
    costs = devices.all_gather(np.array(own_costs)).sum(axis=0)
    return choices[int(np.argmax(costs <= 1.05 * costs.min()))]

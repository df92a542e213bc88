"""The loss of a flat weight vector, summed over cache-sized chunks and over devices."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import PartitionSpec

from inversion.core.settings import Settings
from inversion.features.windows import Tape, cover, gather, window_offsets
from inversion.networks.mapper import Mapper
from inversion.training import devices
from inversion.training.data import Shard
from inversion.training.phones import UNLABELLED

CHUNK_STEPS = 1024  # network steps whose activations stay in the processor's cache
_CHUNK_ROWS, _LONGEST_ROW = 48, 512


class Dataset(NamedTuple):
    """Arrays are sharded over the devices along their first axis."""

    tape: Tape
    targets: jax.Array
    phones: jax.Array
    chunks: jax.Array  # (chunks, rows, 3): rows of (start, from, to), in tape frames
    row: jax.Array  # tape frames from a row's start to each of its steps
    scored: jax.Array  # valid target values in all chunks


_SPECS = Dataset._make([PartitionSpec(devices.AXIS)] * 4 + [PartitionSpec()] * 2)


def make_dataset(shards: Sequence[Shard], stride: int, context: tuple[int, int]) -> Dataset:
    lengths = [[length // stride for length in shard.lengths] for shard in shards]
    steps = _row_steps(lengths, context)
    covers = [stride * cover(part, steps, context) for part in lengths]
    most = int(devices.gather(np.array(max(map(len, covers)))).max())
    # Rows run side by side in a recurrent net, so it needs many; they are shared evenly among the chunks.
    width = -(-most // -(-most // (1 if context == (0, 0) else _CHUNK_ROWS)))
    chunks = [np.pad(rows, ((0, -len(rows) % width), (0, 0))).reshape(-1, width, 3) for rows in covers]
    count = devices.gather(np.array(sum(np.count_nonzero(~np.isnan(s.targets[::stride])) for s in shards))).sum()
    return Dataset(
        Tape(*(devices.spread(list(parts)) for parts in zip(*(shard.tape for shard in shards)))),
        devices.spread([shard.targets for shard in shards], np.nan),
        devices.spread(
            [np.full(len(s.targets), UNLABELLED, np.int8) if s.phones is None else s.phones for s in shards]
        ),
        devices.spread(chunks),
        *devices.replicate((np.arange(steps, dtype=np.int32) * stride, np.float32(max(count, 1)))),
    )


def _row_steps(lengths: list[list[int]], context: tuple[int, int]) -> int:
    """The shortest row that holds any utterance whole and wastes little, if there is one."""
    if context == (0, 0):
        return CHUNK_STEPS
    longest = int(devices.gather(np.array(max(map(max, lengths)))).max())
    if longest > _LONGEST_ROW:
        return max(_LONGEST_ROW, 2 * sum(context))
    choices = range(longest, min(4 * longest, _LONGEST_ROW) + 1, -(-longest // 8))
    costs = devices.gather(np.array([n * len(cover(lengths[0][:500], n, context)) for n in choices])).sum(axis=0)
    return choices[int(np.argmax(costs <= 1.05 * costs.min()))]


class Objective:
    """Mean squared error over the valid targets, plus `correlation` times (1 - the correlation within a row).

    With a `phone_loss`, the network's outputs beyond the channels are the logits of the phone classes.
    """

    def __init__(self, mapper: Mapper, settings: Settings) -> None:
        self.settings = settings
        parts: Any = nnx.split(mapper, nnx.Param, ...)
        self._graph, trainable, self._fixed = parts
        leaves, self._structure = jax.tree.flatten(trainable)
        self._shapes = [leaf.shape for leaf in leaves]
        self.initial = np.concatenate([np.ravel(leaf) for leaf in leaves])
        names = [".".join(map(str, path)) for path, _ in nnx.to_flat_state(trainable)]
        # Biases and the front end's filters have no reason to be small.
        matrices = [leaf.ndim > 1 and name.startswith("network.") for name, leaf in zip(names, leaves)]
        self.decayed = np.repeat(matrices, [leaf.size for leaf in leaves]).astype(np.float32)
        per_channel = {f"network.{name}" for name in mapper.network.channel_axes}
        self.is_hidden_matrix = [matrix and name not in per_channel for name, matrix in zip(names, matrices)]

    def unflatten(self, weights: Any) -> list[Any]:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes])
        return [weights[end - np.prod(shape) : end].reshape(shape) for end, shape in zip(ends, self._shapes)]

    def _merge(self, leaves: list[Any]) -> Mapper:
        return nnx.merge(self._graph, jax.tree.unflatten(self._structure, leaves), self._fixed, copy=True)

    def mapper(self, weights: np.ndarray) -> Mapper:
        return self._merge(self.unflatten(weights))

    def _rows_loss(
        self, leaves: list[jax.Array], data: Dataset, rows: jax.Array, row: jax.Array, key: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """The loss summed over the scored part of `rows`, and the number of values in it."""
        frames, end = row[:, None] + rows[:, 0], data.chunks[..., 2].max()
        windows, utterance = gather(data.tape, frames, window_offsets(self.settings))
        mapper = self._merge(leaves)
        inputs, utterance = mapper.inputs(windows), jnp.where(frames < end, utterance, -2)
        targets = data.targets[frames.clip(0, len(data.targets) - 1)]
        if key is not None and self.settings.mixup:
            share = jax.random.uniform(jax.random.fold_in(key, 1000), (len(rows), 1), maxval=self.settings.mixup)
            inputs += share * (jnp.roll(inputs, 1, axis=1) - inputs)
            targets += share * jnp.nan_to_num(jnp.roll(targets, 1, axis=1) - targets)
        outputs, logits = jnp.split(mapper.network(inputs, utterance, key), [targets.shape[-1]], axis=-1)
        valid = ((frames >= rows[:, 1]) & (frames < rows[:, 2]))[..., None] & ~jnp.isnan(targets)
        outputs, targets = jnp.where(valid, outputs, 0), jnp.where(valid, targets, 0)
        loss = jnp.sum((outputs - targets) ** 2)
        if self.settings.correlation:
            count = valid.sum(axis=0)
            x, y = (jnp.where(valid, part - part.sum(axis=0) / jnp.maximum(count, 1), 0) for part in (outputs, targets))
            # The floor keeps a nearly still row from counting as much as a moving one.
            xx, yy = ((part**2).sum(axis=0) + 0.01 * count + 1e-6 for part in (x, y))
            loss += self.settings.correlation * jnp.sum(count * (1 - (x * y).sum(axis=0) * jax.lax.rsqrt(xx * yy)))
        if self.settings.phone_loss:
            phones = data.phones[frames.clip(0, len(data.phones) - 1)].astype(int)
            surprise = optax.softmax_cross_entropy_with_integer_labels(logits, phones.clip(0))
            loss += self.settings.phone_loss * jnp.sum(surprise * (phones != UNLABELLED) * valid.sum(axis=-1))
        return loss, valid.sum()

    def _over_chunks(self, of_chunk: Callable[..., Any], weights: jax.Array, data: Dataset) -> Any:
        def on_device(weights: jax.Array, data: Dataset) -> Any:
            leaves = self.unflatten(weights)

            def add(total: Any, rows: jax.Array) -> tuple[Any, None]:
                return jax.tree.map(jnp.add, total, of_chunk(leaves, data, rows)), None

            zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(of_chunk, leaves, data, data.chunks[0]))
            return jax.lax.psum(jax.lax.scan(add, zeros, data.chunks)[0], devices.AXIS)

        return jax.tree.map(lambda total: total / data.scored, _sharded(on_device)(weights, data))

    def _chunk_loss(self, leaves: list[jax.Array], data: Dataset, rows: jax.Array) -> jax.Array:
        return self._rows_loss(leaves, data, rows, data.row)[0]

    def loss(self, weights: jax.Array, data: Dataset) -> jax.Array:
        return self._over_chunks(self._chunk_loss, weights, data)

    def loss_and_gradient(self, weights: jax.Array, data: Dataset) -> tuple[jax.Array, jax.Array]:
        """Each chunk is differentiated as it is visited, so no activation outlives its chunk."""
        loss, gradients = self._over_chunks(jax.value_and_grad(self._chunk_loss), weights, data)
        return loss, flatten(gradients)

    def batch_loss_and_gradient(self, weights: jax.Array, data: Dataset, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """On rows that start at random frames. The devices share the batch, each drawing from its own tape."""
        settings = self.settings
        row = jnp.arange(settings.row_steps) * settings.stride

        def on_device(weights: jax.Array, data: Dataset, key: jax.Array) -> Any:
            where, dropped = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(devices.AXIS)))
            end, count = data.chunks[..., 2].max(), -(-settings.batch // jax.device_count())
            # Rows may hang over either end, so that the ends are drawn as often as the middle.
            starts = jax.random.randint(where, (count,), -row[-1], end)
            rows = jnp.stack([starts, jnp.zeros_like(starts), jnp.full_like(starts, end)], axis=1)
            sums = jax.value_and_grad(self._rows_loss, has_aux=True)(self.unflatten(weights), data, rows, row, dropped)
            return jax.lax.psum((*sums[0], flatten(sums[1])), devices.AXIS)

        loss, count, gradient = _sharded(on_device, PartitionSpec())(weights, data, key)
        return loss / jnp.maximum(count, 1), gradient / jnp.maximum(count, 1)


def flatten(leaves: list[jax.Array]) -> jax.Array:
    return jnp.concatenate([leaf.ravel() for leaf in leaves])


def _sharded(function: Callable[..., Any], *more: PartitionSpec) -> Callable[..., Any]:
    specs = (PartitionSpec(), _SPECS, *more)
    return jax.shard_map(function, mesh=devices.mesh(), in_specs=specs, out_specs=PartitionSpec(), check_vma=False)

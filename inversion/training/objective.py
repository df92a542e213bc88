"""The loss of a network's weights, summed over cache-sized chunks and over devices."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.flatten_util import ravel_pytree
from jax.sharding import PartitionSpec
from jaxtyping import Float, Int

from inversion.core.arithmetic import ceil_divide
from inversion.core.settings import Settings
from inversion.features.windows import PAST_TAPE, Array, gather_windows, window_offsets
from inversion.networks.layers import Dropout
from inversion.networks.mapper import Mapper
from inversion.training import devices
from inversion.training.dataset import DATASET_SPECS, Dataset
from inversion.training.losses import HEAD_LOSSES, Truth

Weights = dict[str, Any]  # the trainable arrays, by their names in `Mapper.arrays`
_Rows = Int[jax.Array, "rows 3"]  # (start, from, to), in tape frames
_SCG_DECAY = 1e-3  # the penalty per unit of weight_decay, so that one value suits all optimisers
_MIXUP_SITE = 1000  # apart from the sites of dropout


def trainable_weights(mapper: Mapper) -> Weights:
    """The arrays of a mapper that training changes."""
    flat_state = nnx.to_flat_state(nnx.state(mapper, nnx.Param))
    return {".".join(map(str, path)): np.asarray(variable[...]) for path, variable in flat_state}


class Objective:
    """The sum of the heads' losses, per valid target value."""

    def __init__(self, mapper: Mapper, settings: Settings) -> None:
        """`mapper` gives the shape of the weights, and the arrays that are not trained."""
        self.settings, self._mapper = settings, mapper
        weights = trainable_weights(mapper)
        # Biases and the front end's filters have no reason to be small.
        self.decays = {name: array.ndim > 1 and name.startswith("network.") for name, array in weights.items()}
        # SCG has weight decay as a penalty in its loss, with this curvature.
        penalty = _SCG_DECAY * settings.training.weight_decay
        self.stiffness = {name: penalty if decays else 0.0 for name, decays in self.decays.items()}
        self.batch_row = np.arange(settings.training.row_steps, dtype=np.int32) * settings.architecture.stride
        per_channel = [f"network.{name}" for name in mapper.network.channel_axes]
        self.is_hidden_matrix = {
            name: decays and name not in per_channel and not name.startswith("network.heads.")
            for name, decays in self.decays.items()
        }

    def mapper(self, weights: Weights) -> Mapper:
        """A copy of the mapper, with these weights."""
        mapper = nnx.clone(self._mapper)
        for name, variable in mapper.variables().items():
            if name in weights:
                variable.set_value(weights[name])
        return mapper

    def stiffness_vector(self, weights: Weights) -> Float[jax.Array, " weights"]:
        """`stiffness` for each weight, in the order of `ravel_pytree`."""
        return ravel_pytree({name: jnp.full_like(array, self.stiffness[name]) for name, array in weights.items()})[0]

    def loss(self, weights: Weights, data: Dataset) -> jax.Array:
        """Over the whole dataset."""
        return self._over_chunks(self._chunk_loss, weights, data)

    def loss_and_gradient(self, weights: Weights, data: Dataset) -> tuple[jax.Array, Weights]:
        """Each chunk is differentiated as it is visited, so no activation outlives its chunk."""
        return self._over_chunks(jax.value_and_grad(self._chunk_loss), weights, data)

    def batch_loss_and_gradient(self, weights: Weights, data: Dataset, key: jax.Array) -> tuple[jax.Array, Weights]:
        """On rows that start at random frames. The devices share the batch, each drawing from its own tape."""
        row = self.batch_row
        own_rows = ceil_divide(self.settings.training.batch, jax.device_count())

        def on_device(weights: Weights, data: Dataset, key: jax.Array) -> Any:
            start_key, noise_key = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(devices.AXIS)))
            # Rows may hang over either end, so that the ends are drawn as often as the middle.
            starts = jax.random.randint(start_key, (own_rows,), -row[-1], data.end)

            def batch_loss(weights: Weights) -> tuple[jax.Array, jax.Array]:
                return self.rows_loss(self.mapper(weights), data, data.rows_from(starts), row, noise_key)

            return sum_over_devices(jax.value_and_grad(batch_loss, has_aux=True)(weights))

        (loss, count), gradient = on_each_device(on_device, PartitionSpec())(weights, data, key)
        return jax.tree.map(lambda total: total / jnp.maximum(count, 1), (loss, gradient))

    def rows_loss(
        self,
        mapper: Mapper,
        data: Dataset,
        rows: _Rows,
        row: Int[Array, " steps"],
        key: jax.Array | None = None,
        open_loop: bool = False,
    ) -> tuple[Float[jax.Array, ""], Float[jax.Array, ""]]:
        """The loss summed over the scored part of `rows`, and the number of values in it."""
        training = self.settings.training
        start, begin, end = rows.T
        frames = row[:, None] + start
        windows, utterance = gather_windows(data.tape, frames, window_offsets(self.settings.architecture))
        utterance = jnp.where(frames < data.end, utterance, PAST_TAPE)
        on_tape = frames.clip(0, len(data.targets) - 1)
        inputs, targets = mapper.inputs(windows), data.targets[on_tape]
        if key is not None and training.mixup:
            share = jax.random.uniform(jax.random.fold_in(key, _MIXUP_SITE), (len(rows), 1), maxval=training.mixup)
            inputs += share * (jnp.roll(inputs, 1, axis=1) - inputs)
            targets += share * jnp.nan_to_num(jnp.roll(targets, 1, axis=1) - targets)
        scored = (frames >= begin) & (frames < end)
        truth = Truth(targets, data.phones[on_tape], scored[..., None] & ~jnp.isnan(targets))
        network = mapper.network.open_loop if open_loop else mapper.network
        outputs = network(inputs, utterance, Dropout(training.dropout, key))
        losses = [HEAD_LOSSES[head](output, truth, training) for head, output in outputs.items()]
        return jnp.sum(jnp.stack(losses)), truth.valid.sum().astype(jnp.float32)

    def _chunk_loss(self, weights: Weights, data: Dataset, rows: _Rows) -> jax.Array:
        return self.rows_loss(self.mapper(weights), data, rows, data.row)[0]

    def _over_chunks(self, of_chunk: Callable[..., Any], weights: Weights, data: Dataset) -> Any:
        def on_device(weights: Weights, data: Dataset) -> Any:
            def add(total: Any, rows: _Rows) -> tuple[Any, None]:
                return jax.tree.map(jnp.add, total, of_chunk(weights, data, rows)), None

            zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(of_chunk, weights, data, data.chunks[0]))
            return sum_over_devices(jax.lax.scan(add, zeros, data.chunks)[0])

        return jax.tree.map(lambda total: total / data.scored, on_each_device(on_device)(weights, data))


def sum_over_devices(values: Any) -> Any:
    """Within `on_each_device`: any tree of arrays, sent as one message."""
    flat, unravel = ravel_pytree(values)
    return unravel(jax.lax.psum(flat, devices.AXIS))


def on_each_device(function: Callable[..., Any], *more: PartitionSpec) -> Callable[..., Any]:
    """For a function of weights, a dataset and `more`, whose result is the same on all devices."""
    specs = (PartitionSpec(), DATASET_SPECS, *more)
    return jax.shard_map(function, mesh=devices.mesh(), in_specs=specs, out_specs=PartitionSpec(), check_vma=False)

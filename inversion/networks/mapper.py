"""A network together with the front end's trainable stage and the input scaling, run over whole utterances."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from inversion.core.parallel import ordered_map
from inversion.core.settings import Settings
from inversion.features.front_ends import front_end_class
from inversion.features.windows import cover, gather, lay_tape, padded_length, window_offsets
from inversion.networks import network_class

# (steps, rows) of one compiled call: for short utterances, for more, and for much more in a recurrent net.
_SHAPES = ((256, 1), (512, 1), (1024, 1), (1024, 4))


class Mapper(nnx.Module):
    def __init__(
        self, settings: Settings, mean: np.ndarray, deviation: np.ndarray, outputs: int, random: np.random.Generator
    ) -> None:
        """`mean` and `deviation` describe the features as they leave the front end's untrained adapter."""
        self.adapter = nnx.data(front_end_class(settings.features)(settings).adapter())
        self.mean = nnx.Variable(mean.astype(np.float32))
        self.deviation = nnx.Variable(deviation.astype(np.float32))
        self.network = network_class(settings.network)(settings.window * len(mean), outputs, settings, random)

    def inputs(self, windows: jax.Array) -> jax.Array:
        features = windows if self.adapter is None else self.adapter(windows)
        return ((features - self.mean[...]) * (1 / self.deviation[...])).reshape(*windows.shape[:-2], -1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(variable[...]) for name, variable in self._variables().items()}

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, variable in self._variables().items():
            if arrays[name].shape != variable.shape:
                raise ValueError(f"{name} has shape {arrays[name].shape}, not {variable.shape}")
            variable.set_value(arrays[name].astype(np.float32))

    def carry_over(self, parent: "Mapper", sources: Sequence[int | None]) -> None:
        """Take a parent's weights. `sources` has the parent's number for each of our channels, if it has one."""
        arrays, own = parent.arrays(), self.arrays()
        for name, axis in self.network.channel_axes.items():
            fresh, inherited = (np.moveaxis(weights[f"network.{name}"], axis, 0) for weights in (own, arrays))
            chosen = [fresh[channel] if source is None else inherited[source] for channel, source in enumerate(sources)]
            arrays[f"network.{name}"] = np.moveaxis(np.stack(chosen), 0, axis)
        self.assign(arrays)

    def _variables(self) -> dict[str, nnx.Variable]:
        nodes = nnx.iter_graph(self)
        return {".".join(map(str, path)): node for path, node in nodes if isinstance(node, nnx.Variable)}


class Ensemble:
    """The mean of one or more mappers, ready to run."""

    def __init__(self, members: Sequence[Mapper], settings: Settings) -> None:
        self.members, self.settings = list(members), settings
        self.context = members[0].network.context
        # Flattened once, since walking the modules would cost more than a short utterance's arithmetic.
        self._leaves, self._structure = jax.tree.flatten(jax.device_put(self.members))

    def rows(self, windows: np.ndarray, utterance: np.ndarray) -> np.ndarray:
        return np.asarray(_mean_output(self._structure, self._leaves, windows, utterance))

    def __call__(self, features: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Standardised outputs for each utterance, one per network step."""
        stride, offsets = self.settings.stride, window_offsets(self.settings)
        tape = lay_tape(features, stride)
        lengths = [padded_length(len(part), stride) // stride for part in features]
        shapes = _SHAPES if self.members[0].network.recurrent else _SHAPES[:-1]
        steps, count = next((shape for shape in shapes if sum(lengths) <= np.prod(shape)), shapes[-1])
        steps = max(steps, 2 * sum(self.context)) if sum(lengths) > steps else steps
        rows = cover(lengths, steps, self.context)

        def run(first: int) -> list[np.ndarray]:
            chunk = rows[first : first + count]
            frames = (np.resize(chunk[:, 0], count) + np.arange(steps, dtype=np.int32)[:, None]) * stride
            windows, utterance = gather(tape, frames, offsets)
            outputs = self.rows(windows, np.where(frames < len(tape.first), utterance, -2))
            return [outputs[begin - start : end - start, row] for row, (start, begin, end) in enumerate(chunk)]

        chunks = ordered_map(run, range(0, len(rows), count)) if len(rows) > count else [run(0)]
        return np.split(np.concatenate([part for chunk in chunks for part in chunk]), np.cumsum(lengths)[:-1])


@partial(jax.jit, static_argnums=0)
def _mean_output(structure: Any, leaves: list[jax.Array], windows: jax.Array, utterance: jax.Array) -> jax.Array:
    members = jax.tree.unflatten(structure, leaves)
    with jax.default_matmul_precision("highest"):
        return jnp.mean(jnp.stack([member.network(member.inputs(windows), utterance) for member in members]), axis=0)

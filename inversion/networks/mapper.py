"""A network together with the front end's trainable stage and the input scaling."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float

from inversion.core.settings import Settings
from inversion.features.front_ends import make_front_end
from inversion.features.windows import Array
from inversion.networks import network_class


class Mapper(nnx.Module):
    """One member of an ensemble: all the weights between a front end's rows and the heads' outputs."""

    def __init__(
        self,
        settings: Settings,
        mean: Float[np.ndarray, " features"],
        deviation: Float[np.ndarray, " features"],
        heads: Mapping[str, int],
        random: np.random.Generator,
    ) -> None:
        """`mean` and `deviation` describe the features as they leave the front end's untrained adapter."""
        architecture = settings.architecture
        self.adapter = nnx.data(make_front_end(settings.front_end).adapter())
        self.mean = nnx.Variable(mean.astype(np.float32))
        self.deviation = nnx.Variable(deviation.astype(np.float32))
        inputs = architecture.window * len(mean)
        self.network = network_class(architecture.network)(inputs, heads, architecture, random)

    def inputs(self, windows: Float[Array, "*shape window width"]) -> Float[jax.Array, "*shape inputs"]:
        """Windows as the network takes them: standardised and flattened."""
        features = windows if self.adapter is None else self.adapter(windows)
        standardised = (features - self.mean[...]) * (1 / self.deviation[...])
        return standardised.reshape(*windows.shape[:-2], -1)

    def arrays(self) -> dict[str, np.ndarray]:
        """Every weight, by the name under which a model file stores it."""
        return {name: np.asarray(variable[...]) for name, variable in self.variables().items()}

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        """The inverse of `arrays`."""
        for name, variable in self.variables().items():
            if arrays[name].shape != variable.shape:
                raise ValueError(f"{name} has shape {arrays[name].shape}, not {variable.shape}")
            variable.set_value(arrays[name].astype(np.float32))

    def carry_over(self, parent: "Mapper", sources: Sequence[int | None]) -> None:
        """Take a parent's weights. `sources` has the parent's number for each of our channels, if it has one."""
        own = self.arrays()
        arrays = own | parent.arrays()  # a head that the parent lacks starts afresh
        for name, axis in self.network.channel_axes.items():
            fresh = np.moveaxis(own[f"network.{name}"], axis, 0)
            inherited = np.moveaxis(arrays[f"network.{name}"], axis, 0)
            chosen = [fresh[channel] if source is None else inherited[source] for channel, source in enumerate(sources)]
            arrays[f"network.{name}"] = np.moveaxis(np.stack(chosen), 0, axis)
        self.assign(arrays)

    def variables(self) -> dict[str, nnx.Variable]:
        """What holds each of `arrays`."""
        nodes = nnx.iter_graph(self)
        return {".".join(map(str, path)): node for path, node in nodes if isinstance(node, nnx.Variable)}

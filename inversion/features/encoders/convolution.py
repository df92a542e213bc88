"""Products, and convolutions over time. Kernels come as PyTorch keeps them: (outputs, inputs, taps)."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float


def matmul(
    left: Float[Array, "*batch rows inner"], right: Float[Array, "*batch inner columns"]
) -> Float[Array, "*batch rows columns"]:
    """In full float32, which is not the default on a GPU. A bfloat16 `right` rounds `left` too, but not the sums."""
    if right.dtype == jnp.bfloat16:
        return jnp.matmul(left.astype(right.dtype), right, preferred_element_type=jnp.float32)
    return jnp.matmul(left, right, precision="highest")


def parameter(value: np.ndarray) -> nnx.Param:
    """A weight that is copied to the device once, not at each call."""
    return nnx.Param(jax.device_put(np.ascontiguousarray(value)))


class StridedConvolution(nnx.Module):
    """Without padding or bias, as one matrix product.

    With `lax.conv` in its place, the encoder takes 1.7 times the CPU time in bfloat16, and the same in float32.
    """

    def __init__(self, kernel: Float[np.ndarray, "outputs inputs taps"], stride: int) -> None:
        outputs, _, self.taps = kernel.shape
        self.stride = stride
        self.kernel = parameter(kernel.T.reshape(-1, outputs))

    def __call__(self, x: Float[Array, "steps inputs"]) -> Float[Array, "windows outputs"]:
        starts = len(x) - self.taps + 1
        rows_by_tap = [jax.lax.slice_in_dim(x, tap, tap + starts, self.stride) for tap in range(self.taps)]
        return matmul(jnp.concatenate(rows_by_tap, axis=1), self.kernel[...])


class GroupedConvolution(nnx.Module):
    """Zero-padded to keep the length, without bias. Row t sees the rows from t - taps // 2 on."""

    def __init__(self, kernel: Float[np.ndarray, "width group_width taps"]) -> None:
        self.kernel = parameter(kernel.T)

    def __call__(self, x: Float[Array, "frames width"]) -> Float[Array, "frames width"]:
        taps, group_width, width = self.kernel.shape
        batch_of_one = jax.lax.conv_general_dilated(
            x[None],
            self.kernel[...],
            window_strides=(1,),
            padding=[(taps // 2, (taps - 1) // 2)],
            dimension_numbers=("NWC", "WIO", "NWC"),
            feature_group_count=width // group_width,
            precision="highest",
        )
        return batch_of_one[0]

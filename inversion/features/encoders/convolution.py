"""Fast convolutions over time, on arrays of (time, channels). Kernels come as PyTorch keeps them: (out, in, taps)."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from flax import nnx


def matmul(left: jax.Array, right: jax.Array) -> jax.Array:
    """In full float32, which is not the default on a GPU. A bfloat16 `right` rounds `left` too, but not the sums."""
    if right.dtype == jnp.bfloat16:
        return jnp.matmul(left.astype(right.dtype), right, preferred_element_type=jnp.float32)
    return jnp.matmul(left, right, precision="highest")


def parameter(value: np.ndarray) -> nnx.Param:
    return nnx.Param(jax.device_put(np.ascontiguousarray(value)))


def windows(x: jax.Array, length: int, stride: int) -> list[jax.Array]:
    """Item k holds row k of every window that fits."""
    count = (len(x) - length) // stride + 1
    return [jax.lax.slice_in_dim(x, row, row + (count - 1) * stride + 1, stride) for row in range(length)]


class StridedConvolution(nnx.Module):
    """Without padding or bias, as one matrix product."""

    def __init__(self, kernel: np.ndarray, stride: int) -> None:
        self.taps, self.stride = kernel.shape[2], stride
        self.kernel = parameter(kernel.T.reshape(-1, len(kernel)))

    def __call__(self, x: jax.Array) -> jax.Array:
        return matmul(jnp.concatenate(windows(x, self.taps, self.stride), axis=1), self.kernel[...])


class HalvingConvolution(nnx.Module):
    """`StridedConvolution` for three taps and stride two, with seven products in place of nine.

    The outer taps form a two-tap filter on the even rows, to which Winograd's F(3, 2) algorithm applies.
    """

    def __init__(self, kernel: np.ndarray) -> None:
        first, middle, last = kernel.T
        self.middle = parameter(middle)
        self.outer = nnx.List(map(parameter, [first, (first + last) / 2, (first - last) / 2, last]))

    def __call__(self, x: jax.Array) -> jax.Array:
        count = (len(x) - 1) // 2
        x = jnp.pad(x, ((0, 2 * (-count % 3)), (0, 0)))
        e0, _, e1, _, e2, _, e3 = windows(x, 7, 6)
        p0, p1, p2, p3 = (
            matmul(rows, kernel[...]) for rows, kernel in zip([e0 - e2, e1 + e2, e2 - e1, e3 - e1], self.outer)
        )
        outer = jnp.stack([p0 + p1 + p2, p1 - p2, p1 + p2 + p3], axis=1).reshape(-1, p0.shape[1])
        return outer[:count] + matmul(x[1 : 2 * count : 2], self.middle[...])


class LongConvolution(nnx.Module):
    """Grouped and zero-padded to keep the length, without bias, by overlap-save FFT.

    Row t sees the rows from t - taps // 2 on. The block size is fixed, so one spectrum serves every length.
    """

    def __init__(self, kernel: np.ndarray) -> None:
        _, group_width, self.taps = kernel.shape
        self.block = self.taps + self.taps // 2
        grouped = kernel.reshape(-1, group_width, group_width, self.taps).transpose(3, 0, 2, 1)
        spectrum = scipy.fft.rfft(grouped, self.block, axis=0)  # (frequency, group, in, out)
        self.spectrum = parameter(np.concatenate([spectrum.real, spectrum.imag], axis=-1))

    def __call__(self, x: jax.Array) -> jax.Array:
        length, width = x.shape
        frequencies, groups, group_width, _ = self.spectrum.shape
        step = self.block - self.taps + 1
        blocks = -(-length // step)
        x = jnp.pad(x, ((self.taps // 2, blocks * step + self.taps - length), (0, 0)))
        stacked = x[np.arange(self.block)[:, None] + step * np.arange(blocks)]
        signal = jnp.fft.rfft(stacked, axis=0).reshape(frequencies, blocks, groups, group_width).swapaxes(1, 2)
        # Real products are much faster than complex ones. The kernel is conjugated, because it is not flipped.
        products = matmul(jnp.concatenate([signal.real, signal.imag], axis=2), self.spectrum[...])
        (real_real, real_imag), (imag_real, imag_imag) = (jnp.split(half, 2, 3) for half in jnp.split(products, 2, 2))
        result = jax.lax.complex(real_real + imag_imag, imag_real - real_imag)
        return jnp.fft.irfft(result, self.block, axis=0)[:step].transpose(2, 0, 1, 3).reshape(-1, width)[:length]

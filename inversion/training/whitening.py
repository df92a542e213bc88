"""A cheap inverse of the curvature, from Kronecker factors (Martens and Grosse 2015).

A dense layer's curvature is close to the Kronecker product of two small matrices: the second moments of its inputs,
and of the errors at its outputs. Every `Dense` of a network is found and measured here, so a new network needs to do
nothing. Any other array of weights is only scaled, by the mean square of its gradient.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Float

from inversion.networks.layers import Dense
from inversion.networks.mapper import Mapper
from inversion.training.objective import Weights

_WIDEST = 1024  # a wider side of a layer would take longer to invert than it saves, so only its diagonal is kept
_TINY = 1e-12

_Moments = Float[jax.Array, "width width"] | Float[jax.Array, " width"]


class Factors(NamedTuple):
    """Of the curvature, or of its inverse."""

    layers: dict[str, tuple[_Moments, _Moments]]  # for the inputs with a 1 for the bias, and for the outputs
    arrays: dict[str, Float[jax.Array, ""]]  # one number for each array of weights


def dense_layers(mapper: Mapper) -> dict[str, Dense]:
    """By the names that their weights begin with."""
    return {".".join(map(str, path)): node for path, node in nnx.iter_graph(mapper) if isinstance(node, Dense)}


def zero_factors(mapper: Mapper, weights: Weights) -> Factors:
    """With the shapes that this mapper needs."""

    def zeros(width: int) -> _Moments:
        return jnp.zeros((width, width) if width <= _WIDEST else width)

    shapes = {name: layer.weight.shape for name, layer in dense_layers(mapper).items()}
    layers = {name: (zeros(inputs + 1), zeros(outputs)) for name, (inputs, outputs) in shapes.items()}
    return Factors(layers, {name: jnp.zeros(()) for name in weights})


def measure_factors(
    build: Callable[[Weights], Mapper],
    summed_loss: Callable[[Mapper], Float[jax.Array, ""]],
    weights: Weights,
    like: Factors,
    over_devices: Callable,
) -> Factors:
    """In the units of the Hessian of a mean squared error."""

    def observed_loss(weights: Weights, slots: dict[str, tuple[_Moments, _Moments]]) -> jax.Array:
        mapper = build(weights)
        for name, layer in dense_layers(mapper).items():
            layer.observer = partial(_observed, slots[name])
        return summed_loss(mapper)

    slots = jax.tree.map(jnp.zeros_like, like.layers)
    loss, (gradient, sums) = over_devices(jax.value_and_grad(observed_loss, (0, 1))(weights, slots))
    unit = 2 * loss + _TINY  # errors grow with the residuals, and the curvature does not
    layers = {}
    for name, (inputs, errors) in sums.items():
        frames = inputs.ravel()[-1]  # the sum of the bias's ones
        layers[name] = inputs / jnp.maximum(frames, 1), errors / unit
    return Factors(layers, {name: jnp.mean(array**2) / unit for name, array in gradient.items()})


@jax.custom_vjp
def _observed(slots: tuple[_Moments, _Moments], inputs: jax.Array, outputs: jax.Array) -> jax.Array:
    """Passes a layer's outputs on. The "gradient" of `slots` is the sums of products of its inputs and errors."""
    return outputs


def _observed_backward(saved: tuple, errors: Float[jax.Array, "frames outputs"]) -> tuple:
    slots, inputs = saved
    counts = jnp.any(errors != 0, axis=1, keepdims=True)  # padding and masked frames have no error
    inputs = jnp.where(counts, jnp.pad(inputs, ((0, 0), (0, 1)), constant_values=1), 0)
    sums = tuple(x.T @ x if slot.ndim == 2 else jnp.sum(x**2, axis=0) for slot, x in zip(slots, (inputs, errors)))
    return sums, None, errors


_observed.defvjp(lambda slots, inputs, outputs: (outputs, (slots, inputs)), _observed_backward)


def invert_factors(factors: Factors, stiffness: dict[str, float]) -> Factors:
    """`stiffness` is the curvature that weight decay adds to each array.

    Each factor is damped by its own mean eigenvalue: the weaker directions are too noisy to be worth lifting.
    """
    curvatures = {name: mean_square + stiffness[name] + _TINY for name, mean_square in factors.arrays.items()}
    layers = {}
    for name, (inputs, errors) in factors.layers.items():
        input_mean, error_mean = _mean_eigenvalue(inputs), _mean_eigenvalue(errors)
        seen = input_mean > 0  # a network may use a layer's weights without calling it
        input_damping = jnp.where(seen, input_mean, 1)
        decay_damping = stiffness[f"{name}.weight"] / input_damping + _TINY
        error_damping = jnp.where(seen, error_mean + decay_damping, curvatures[f"{name}.weight"])
        layers[name] = _damped_inverse(inputs, input_damping), _damped_inverse(errors, error_damping)
    # A layer's two dampings make its typical curvature four times as large, so the other arrays follow suit.
    return Factors(layers, {name: 1 / (4 * curvature) for name, curvature in curvatures.items()})


def _mean_eigenvalue(moments: _Moments) -> jax.Array:
    return jnp.trace(moments) / len(moments) if moments.ndim == 2 else moments.mean()


def _damped_inverse(moments: _Moments, damping: jax.Array) -> _Moments:
    if moments.ndim == 1:
        return 1 / (moments + damping)
    identity = jnp.eye(len(moments))
    root = jax.lax.linalg.cholesky(moments + damping * identity, symmetrize_input=False)
    inverse_root = jax.lax.linalg.triangular_solve(root, identity, left_side=True, lower=True)
    return inverse_root.T @ inverse_root


def whiten(inverse: Factors, gradient: Weights) -> Weights:
    """The gradient times the inverse of the curvature."""
    whitened = {name: inverse.arrays[name] * array for name, array in gradient.items()}
    for name, (inputs, errors) in inverse.layers.items():
        joined = jnp.vstack([gradient[f"{name}.weight"], gradient[f"{name}.bias"]])
        joined = inputs @ joined if inputs.ndim == 2 else inputs[:, None] * joined
        joined = joined @ errors if errors.ndim == 2 else joined * errors
        whitened[f"{name}.weight"], whitened[f"{name}.bias"] = joined[:-1], joined[-1]
    return whitened

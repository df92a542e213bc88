"""A cheap inverse of the curvature, from Kronecker factors (Martens and Grosse 2015).

A dense layer's curvature is close to the Kronecker product of two small matrices: the second moments of its inputs,
and of the errors at its outputs. Every `Dense` of a network is found and measured here, so a new network needs to do
nothing. Any other array of weights is only scaled, by the mean square of its gradient.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Float

from inversion.features.windows import Array
from inversion.networks.layers import Dense
from inversion.networks.mapper import Mapper
from inversion.training.objective import Weights

_WIDEST = 1024  # a wider side of a layer would take longer to invert than it saves, so only its diagonal is kept
_INVERSE_ACCURACY = 0.8  # the factors themselves are rougher than this
_TINY = 1e-12

_Moments = Float[jax.Array, "width *width_unless_diagonal"]


class Factors(NamedTuple):
    """Of the curvature, or of its inverse."""

    layers: dict[str, tuple[_Moments, _Moments]]  # for the inputs with a 1 for the bias, and for the outputs
    arrays: dict[str, Float[Array, ""]]  # one number for each other array of weights


def dense_layers(mapper: Mapper) -> dict[str, Dense]:
    """By the names that their weights begin with."""
    return {".".join(map(str, path)): node for path, node in nnx.iter_graph(mapper) if isinstance(node, Dense)}


def zero_factors(mapper: Mapper, weights: Weights) -> Factors:
    """With the shapes that this mapper needs."""

    def zeros(width: int) -> Any:
        return np.zeros((width, width) if width <= _WIDEST else width, np.float32)

    shapes = {name: layer.weight.shape for name, layer in dense_layers(mapper).items()}
    layers = {name: (zeros(inputs + 1), zeros(outputs)) for name, (inputs, outputs) in shapes.items()}
    others = [name for name in weights if name.rpartition(".")[0] not in layers]
    return Factors(layers, dict.fromkeys(others, np.zeros((), np.float32)))


def measure_factors(
    build: Callable[[Weights], Mapper],
    summed_loss: Callable[[Mapper], Float[jax.Array, ""]],
    weights: Weights,
    like: Factors,
    over_devices: Callable,
) -> Factors:
    """In the units of the Hessian of a mean squared error."""
    called = set()

    def observe(name: str, slots: tuple[_Moments, _Moments], inputs: jax.Array, outputs: jax.Array) -> jax.Array:
        called.add(name)
        return _observed(slots, inputs, outputs)

    def observed_loss(weights: Weights, slots: dict[str, tuple[_Moments, _Moments]]) -> jax.Array:
        mapper = build(weights)
        for name, layer in dense_layers(mapper).items():
            layer.observer = partial(observe, name, slots[name])
        return summed_loss(mapper)

    slots = jax.tree.map(jnp.zeros_like, like.layers)
    loss, (gradient, sums) = jax.value_and_grad(observed_loss, (0, 1))(weights, slots)
    unobserved = [*like.arrays, *(f"{name}.weight" for name in sums if name not in called)]
    loss, gradient, sums = over_devices((loss, {name: gradient[name] for name in unobserved}, sums))
    unit = 2 * loss + _TINY  # errors grow with the residuals, and the curvature does not
    mean_squares = {name: jnp.mean(array**2) / unit for name, array in gradient.items()}
    layers = {}
    for name, (inputs, errors) in sums.items():
        if name in called:
            frames = inputs.ravel()[-1]  # the sum of the bias's ones
            layers[name] = inputs / jnp.maximum(frames, 1), errors / unit
        else:  # the network uses this layer's weights directly
            layers[name] = _identity(inputs), mean_squares[f"{name}.weight"] * _identity(errors)
    return Factors(layers, {name: mean_squares[name] for name in like.arrays})


def _identity(like: _Moments) -> _Moments:
    return jnp.eye(len(like)) if like.ndim == 2 else jnp.ones_like(like)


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
        input_damping = _mean_eigenvalue(inputs) + _TINY
        error_damping = _mean_eigenvalue(errors) + stiffness[f"{name}.weight"] / input_damping + _TINY
        layers[name] = _damped_inverse(inputs, input_damping), _damped_inverse(errors, error_damping)
    # A layer's two dampings make its typical curvature four times as large, so the other arrays follow suit.
    return Factors(layers, {name: 1 / (4 * curvature) for name, curvature in curvatures.items()})


def _mean_eigenvalue(moments: _Moments) -> jax.Array:
    return jnp.trace(moments) / len(moments) if moments.ndim == 2 else moments.mean()


def _damped_inverse(moments: _Moments, damping: jax.Array) -> _Moments:
    """By the scaled Newton iteration of Pan and Schreiber (1991). LAPACK's threads would fight with XLA's."""
    if moments.ndim == 1:
        return 1 / (moments + damping)
    identity = jnp.eye(len(moments))
    ceiling = (len(moments) + 1) * damping  # on the eigenvalues, since the damping is at least their mean
    scaled = (moments + damping * identity) / ceiling
    floors = [1 / (len(moments) + 1)]  # on the eigenvalues of `scaled` times its inverse so far
    while floors[-1] < _INVERSE_ACCURACY:
        floors.append(4 * floors[-1] / (1 + floors[-1]) ** 2)

    def refine(inverse: jax.Array, floor: jax.Array) -> tuple[jax.Array, None]:
        return 4 / (1 + floor) * (inverse - inverse @ scaled @ inverse / (1 + floor)), None

    return jax.lax.scan(refine, identity, jnp.array(floors[:-1]))[0] / ceiling


def whiten(inverse: Factors, gradient: Weights) -> Weights:
    """The gradient times the inverse of the curvature."""
    whitened = {name: scale * gradient[name] for name, scale in inverse.arrays.items()}
    for name, (inputs, errors) in inverse.layers.items():
        joined = jnp.vstack([gradient[f"{name}.weight"], gradient[f"{name}.bias"]])
        joined = inputs @ joined if inputs.ndim == 2 else inputs[:, None] * joined
        joined = joined @ errors if errors.ndim == 2 else joined * errors
        whitened[f"{name}.weight"], whitened[f"{name}.bias"] = joined[:-1], joined[-1]
    return whitened

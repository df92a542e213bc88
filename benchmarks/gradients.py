"""Loss and gradient of each network, against PyTorch and hand-written NumPy with the same weights and data."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from inversion.core.parallel import cores
from inversion.core.settings import Settings
from inversion.features.windows import gather_windows, lay_tape, window_offsets
from inversion.networks.autoregressive import FEEDBACK_GAIN
from inversion.networks.mapper import Mapper
from inversion.training import devices
from inversion.training.data import TapeShard
from inversion.training.dataset import make_dataset
from inversion.training.objective import Objective, trainable_weights

CHANNELS = 8


class Problem:
    """Peers get their windows stacked beforehand; we gather ours while being timed."""

    def __init__(self, utterances, frames, **settings):
        settings, random = Settings.from_flat(settings), np.random.default_rng(0)
        width = settings.front_end.coefficients
        features = random.standard_normal((utterances, frames, width), np.float32)
        self.targets = random.standard_normal((utterances, frames, CHANNELS), np.float32)
        mapper = Mapper(settings, np.zeros(width), np.ones(width), {"channels": CHANNELS}, random)
        shards = [
            TapeShard(
                lay_tape(list(x), 1), y.reshape(-1, CHANNELS), np.zeros(len(x) * frames, np.int8), [frames] * len(x), []
            )
            for x, y in zip(*(np.array_split(part, jax.device_count()) for part in (features, self.targets)))
        ]
        self.objective = Objective(mapper, settings)
        self.arguments = devices.replicate(trainable_weights(mapper)), make_dataset(shards, 1, mapper.network.context)
        self.compiled = jax.jit(self.objective.loss_and_gradient)
        everything = np.arange(utterances * frames)
        windows = gather_windows(lay_tape(list(features), 1), everything, window_offsets(settings.architecture))[0]
        self.windows = windows.reshape(utterances, frames, -1)
        self.weights = {k.removeprefix("network."): v for k, v in mapper.arrays().items() if k.startswith("network.")}

    def ours(self):
        return jax.block_until_ready(self.compiled(*self.arguments))

    def check(self, ours, peer):
        gradients = ours[1]
        np.testing.assert_allclose(ours[0], peer[0], rtol=1e-4)
        for name, gradient in peer[1].items():
            np.testing.assert_allclose(gradients[f"network.{name}"], gradient, atol=2e-5)


def with_torch(forward, problem, chunk, flat=False):
    weights = {name: torch.tensor(value, requires_grad=True) for name, value in problem.weights.items()}
    x, y = (torch.from_numpy(part).flatten(0, 1 if flat else 0) for part in (problem.windows, problem.targets))
    total = 0.0
    for inputs, targets in zip(x.split(chunk), y.split(chunk)):
        loss = torch.nn.functional.mse_loss(forward(weights, inputs), targets, reduction="sum") / y.numel()
        loss.backward()
        total += loss.item()
    return total, {name: weight.grad.numpy() for name, weight in weights.items()}


def dense(weights, name, x):
    return torch.nn.functional.linear(x, weights[f"{name}.weight"].T, weights[f"{name}.bias"])


def torch_ff(weights, x):
    for layer in range(3):
        x = dense(weights, f"hidden.{layer}", x).tanh_()
    return dense(weights, "heads.channels", x)


def torch_ar(weights, x):
    feedback = FEEDBACK_GAIN * weights["feedback"].flatten(0, 1)
    history, outputs = torch.zeros(len(x), len(feedback)), []
    for drive in dense(weights, "input", x).unbind(1):
        hidden = torch.addmm(drive, history, feedback).tanh_()
        outputs.append(
            dense(
                weights,
                "heads.channels",
                dense(weights, "hidden.1", dense(weights, "hidden.0", hidden).tanh_()).tanh_(),
            )
        )
        history = torch.cat([outputs[-1], history[:, :-CHANNELS]], 1)
    return torch.stack(outputs, 1)


def torch_bigru(gru, weights, x):
    named = {}
    for layer in range(gru.num_layers):
        for direction, suffix in (("forward", f"l{layer}"), ("backward", f"l{layer}_reverse")):
            named[f"weight_ih_{suffix}"] = weights[f"{direction}.{layer}.input.weight"].T.contiguous()
            named[f"bias_ih_{suffix}"] = weights[f"{direction}.{layer}.input.bias"]
            named[f"weight_hh_{suffix}"] = weights[f"{direction}.{layer}.recurrent"].T.contiguous()
            named[f"bias_hh_{suffix}"] = torch.zeros(3 * gru.hidden_size)
    x = torch.nn.functional.rms_norm(dense(weights, "input", x).relu_(), [gru.input_size], eps=1e-5)
    return dense(weights, "heads.channels", torch.func.functional_call(gru, named, x)[0])


def numpy_ff(problem, chunk):
    """A chunk on each core at once, which is faster than letting BLAS share each product."""
    names = ["hidden.0", "hidden.1", "hidden.2", "heads.channels"]
    x, y = (part.reshape(-1, part.shape[-1]) for part in (problem.windows, problem.targets))

    def backpropagate(first):
        layers, gradients = [x[first : first + chunk]], {}
        for name in names:
            total = layers[-1] @ problem.weights[f"{name}.weight"]
            total += problem.weights[f"{name}.bias"]
            layers.append(total if name == "heads.channels" else np.tanh(total, out=total))
        error = layers.pop() - y[first : first + chunk]
        loss, error = np.vdot(error, error) / y.size, error * (2 / y.size)
        for name, below in zip(names[::-1], layers[::-1]):
            gradients[f"{name}.weight"], gradients[f"{name}.bias"] = below.T @ error, error.sum(axis=0)
            if name != names[0]:
                error = error @ problem.weights[f"{name}.weight"].T
                error *= 1 - below * below
        return loss, gradients

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cores()) as pool:
        losses, gradients = zip(*pool.map(backpropagate, range(0, len(x), chunk)))
    return sum(losses), {name: sum(part[name] for part in gradients) for name in gradients[0]}


def seconds(call):
    call()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def at_best_chunk(peer, chunks):
    return min((partial(peer, chunk) for chunk in chunks), key=seconds)


def rows():
    square = jax.device_put(np.ones((2048, 2048), np.float32))
    rate = 2 * 2048**3 / min(seconds(lambda: (square @ square).block_until_ready()) for _ in range(5))
    for utterances, frames, coefficients in ((1024, 64, 13), (283, 55, 20)):
        problem = Problem(utterances, frames, coefficients=coefficients)
        first = 9 * coefficients * 150
        work = 2 * utterances * frames * (2 * first + 3 * (2 * 150 * 100 + 150 * CHANNELS))
        share = work / min(seconds(problem.ours) for _ in range(5)) / rate
        peers = {
            "PyTorch": at_best_chunk(partial(with_torch, torch_ff, problem, flat=True), (1024, 2048, 4096, 8192)),
            "NumPy": at_best_chunk(partial(numpy_ff, problem), (256, 512, 1024, 2048)),
        }
        size = f"{utterances * frames:,} frames of 9 x {coefficients}"
        size += f", {share:.0%} of a large matmul's {rate / 1e9:.0f} GFLOP/s"
        yield f"`ff` loss + gradient, {size}", problem.ours, peers, problem.check
    for utterances, frames in ((315, 80), (64, 250)):
        problem = Problem(utterances, frames, network="ar")
        peers = {"PyTorch loop": at_best_chunk(partial(with_torch, torch_ar, problem), (128, 512))}
        yield f"`ar` loss + gradient, {utterances} x {frames} frames", problem.ours, peers, problem.check
    for utterances, frames, width in ((32, 200, 128), (64, 60, 96)):
        problem = Problem(utterances, frames, network="bigru", hidden=(width, width), window=5)
        forward = partial(torch_bigru, torch.nn.GRU(width, width, 2, batch_first=True, bidirectional=True))
        peers = {"`torch.nn.GRU`": at_best_chunk(partial(with_torch, forward, problem), (32, 64))}
        yield f"`bigru` 2 x {width} loss + gradient, {utterances} x {frames} frames", problem.ours, peers, problem.check

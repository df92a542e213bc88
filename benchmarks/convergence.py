"""Seconds to reach one validation error on the default corpus, compilation included, with the same net and split."""

import tempfile
import time
import warnings
from itertools import pairwise, product
from pathlib import Path

import jax
import numpy as np
import torch
from jax.experimental.compilation_cache import compilation_cache
from sklearn.neural_network import MLPRegressor

import inversion
from inversion.corpora.splits import split_corpora
from inversion.features.front_ends import Cepstra
from inversion.features.windows import gather_windows, window_offsets
from inversion.networks.mapper import Mapper
from inversion.training import data, standardising
from inversion.training.checkpoints import Checkpoint
from inversion.training.dataset import make_dataset
from inversion.training.defaults import choose_settings
from inversion.training.loop import fit
from inversion.training.objective import Objective, trainable_weights
from inversion.training.scg import scg

SLACK = 1.15  # the goal is this much above the best validation error of our default run
LIMIT = 25  # seconds, after which a peer is said not to get there
SCHEDULES = list(product((400, 800), (6e-3, 1.2e-2)))  # steps and peak rate; each Adam counts its fastest


def prepare(folder, settings):
    inversion.synthesize_corpus(path := Path(folder, "words.h5"))
    with inversion.Corpus(path) as corpus:
        names, front_end = [channel.name for channel in corpus.channels], Cepstra(settings.front_end)
        parts = [
            data.load_shards([data.Example(corpus, e) for e in entries], settings, names, 0, "", lambda *_: None)
            for entries in split_corpora([corpus], inversion.SplitRule())[0][:2]
        ]
    scaling = standardising.fit_scaling(standardising.target_sums(parts[0], [""]), corpus.channels)
    for shard in parts[0] + parts[1]:
        standardising.standardise_targets(shard, scaling)
    return parts, standardising.feature_moments(parts[0], front_end)


def start_at(settings, moments):
    mapper = Mapper(settings, *moments, {"channels": 8}, np.random.default_rng(0))
    return Objective(mapper, settings), trainable_weights(mapper)


def ours(parts, moments, **given):
    """(seconds, validation error) after each round."""
    settings, start, times = choose_settings(given, 3), time.perf_counter(), []
    objective, initial = start_at(settings, moments)
    datasets = [make_dataset(part, 1, (0, 0)) for part in parts]
    _, history = fit(
        objective,
        [initial],
        *datasets,
        Checkpoint(),
        lambda _: None,
        lambda *_: times.append(time.perf_counter() - start),
    )
    return [(seconds, row["validation"]) for seconds, row in zip(times, history)]


def curvatures(parts, moments, settings, iterations=50):
    objective, initial = start_at(settings, moments)
    dataset = make_dataset(parts[0], 1, (0, 0))
    for kind in ("finite", "exact"):

        @jax.jit
        def run(weights, dataset, steps, kind=kind):
            solver = scg(lambda at: objective.loss_and_gradient(at, dataset), kind)
            start = weights, solver.init(weights)
            return jax.lax.fori_loop(0, steps, lambda _, carry: solver.step(*carry), start)[1].value

        run(initial, dataset, 0).block_until_ready()
        start = time.perf_counter()
        loss = float(run(initial, dataset, iterations))
        print(f"| {iterations} SCG steps, {kind} curvature | {time.perf_counter() - start:.1f} s | loss {loss:.4f} |")


def stacked(shards, moments, settings):
    windows = [
        gather_windows(s.tape, np.arange(len(s.targets)), window_offsets(settings.architecture))[0] for s in shards
    ]
    x, y = (np.concatenate(windows) - moments[0]) / moments[1], np.concatenate([s.targets for s in shards])
    valid = ~np.isnan(y).any(axis=1)
    return x.reshape(len(x), -1)[valid].astype(np.float32), y[valid]


def with_torch(kind, arrays, decay=0, steps=1, rate=0):
    """Yields the validation error after each round."""
    (x, y), (held_x, held_y) = ([torch.from_numpy(array) for array in part] for part in arrays)
    torch.manual_seed(0)
    layers = [
        part
        for sizes in pairwise((x.shape[1], 150, 100, 150, 8))
        for part in (torch.nn.Linear(*sizes), torch.nn.Tanh())
    ]
    net, mse = torch.nn.Sequential(*layers[:-1]), torch.nn.functional.mse_loss

    def full_batch():
        net.zero_grad()
        total = 1e-3 * decay / 2 * sum(layer.weight.square().sum() for layer in layers[::2])
        total.backward()
        for inputs, targets in zip(x.split(4096), y.split(4096)):
            (loss := mse(net(inputs), targets, reduction="sum") / y.numel()).backward()
            total = total + loss.detach()
        return total

    lbfgs = torch.optim.LBFGS(net.parameters(), max_iter=10, history_size=20, line_search_fn="strong_wolfe")
    adam = torch.optim.AdamW(net.parameters(), rate, weight_decay=0.1, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    while schedule.last_epoch < steps:
        if kind == "lbfgs":
            lbfgs.step(full_batch)
        else:
            for rows in torch.randint(len(x), (steps // 20, 512)):
                adam.zero_grad()
                mse(net(x[rows]), y[rows]).backward()
                adam.step()
                schedule.step()
        with torch.no_grad():
            yield mse(net(held_x), held_y).item()


def with_sklearn(arrays):
    (x, y), (held_x, held_y) = arrays
    net = MLPRegressor(
        hidden_layer_sizes=(150, 100, 150),
        activation="tanh",
        alpha=0.05,
        batch_size=256,
        learning_rate_init=1e-3,
        random_state=0,
    )
    while True:
        yield np.mean((net.partial_fit(x, y).predict(held_x) - held_y) ** 2)


def timed(errors, goal):
    start, curve = time.perf_counter(), []
    for error in errors:
        curve.append((time.perf_counter() - start, error))
        if error <= goal or curve[-1][0] > LIMIT:
            break
    return curve


def seconds_to(goal, curve):
    return next((seconds for seconds, error in curve if error <= goal), np.inf)


def main():
    warnings.simplefilter("ignore")
    settings = choose_settings({}, 3)
    with tempfile.TemporaryDirectory() as folder:
        parts, moments = prepare(folder, settings)
    curves = {"ours, SCG": ours(parts, moments)}
    goal = SLACK * min(error for _, error in curves["ours, SCG"])

    def our_adam(steps, rate):
        return ours(parts, moments, optimizer="adam", steps=steps, learning_rate=rate)

    def fastest(run):
        return min((run(*schedule) for schedule in SCHEDULES), key=lambda curve: seconds_to(goal, curve))

    curves["ours, Adam"] = fastest(our_adam)
    arrays = [stacked(part, moments, settings) for part in parts]
    curves["PyTorch, Adam"] = fastest(lambda *schedule: timed(with_torch("adam", arrays, 0, *schedule), goal))
    curves["PyTorch, L-BFGS"] = timed(with_torch("lbfgs", arrays, settings.training.weight_decay), goal)
    curves["scikit-learn"] = timed(with_sklearn(arrays), goal)
    curvatures(parts, moments, settings)
    with tempfile.TemporaryDirectory() as folder:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        compilation_cache.set_cache_dir(folder)
        compilation_cache.reset_cache()
        fastest(our_adam)
        curves["ours, Adam, compiled by an earlier run"] = fastest(our_adam)
    for name, curve in curves.items():
        print(
            f"| Best so far, {name} |",
            *(f"{t} s: {min([e for s, e in curve if s <= t], default=1):.4f} |" for t in (5, 10, 20, 40)),
        )
        reached = f"{seconds_to(goal, curve):.2f} s"
        print(f"| To a validation error of {goal:.4f}: {name} | {reached} | best {min(e for _, e in curve):.4f} |")

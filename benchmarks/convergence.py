"""Seconds to reach one validation error on the 420 words by one speaker, with the same net and split."""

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

SLACK = 1.15  # the goal is this much above the best validation error of plain SCG
LIMIT = 12  # seconds, after which a peer is said not to get there
REPEATS = 3  # of each compiled run, with other subsets or batches; the median counts
SCHEDULES = list(product((250, 400, 800), (6e-3, 1.2e-2)))  # steps and peak rate; each Adam counts its fastest


def prepare(folder, settings):
    inversion.synthesize_corpus(path := Path(folder, "words.h5"), tada=True)
    with inversion.Corpus(path) as corpus:
        names, front_end = [channel.name for channel in corpus.channels], Cepstra(settings.front_end)
        names = names[:8]  # the tract variables
        parts = [
            data.load_shards([data.Example(corpus, e) for e in entries], settings, names, 0, "", lambda *_: None)
            for entries in split_corpora([corpus], inversion.SplitRule())[0][:2]
        ]
    scaling = standardising.fit_scaling(standardising.target_sums(parts[0], [""]), corpus.channels[:8])
    for shard in parts[0] + parts[1]:
        standardising.standardise_targets(shard, scaling)
    return parts, standardising.feature_moments(parts[0], front_end)


def start_at(settings, moments):
    mapper = Mapper(settings, *moments, {"channels": 8}, np.random.default_rng(0))
    return Objective(mapper, settings), trainable_weights(mapper)


def ours(parts, moments, runs=1, **given):
    """For each run, (seconds, validation error) after each round. Only the first run traces and compiles."""
    settings, times = choose_settings(given, 3), [time.perf_counter()]
    objective, initial = start_at(settings, moments)
    datasets = [make_dataset(part, 1, objective.mapper(initial).network.context) for part in parts]

    def note_time(*_):
        times.append(time.perf_counter())

    _, history = fit(objective, [initial] * runs, *datasets, Checkpoint(), lambda _: None, note_time)
    curves, clock = [], iter(times)
    for run in range(runs):
        start = next(clock)  # progress is also reported as a run ends
        curves.append([(next(clock) - start, row["validation"]) for row in history if row["member"] == run])
    return curves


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
            for rows in torch.randint(len(x), (max(steps // 20, 1), 512)):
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


def median_seconds(goal, curves):
    return np.median([seconds_to(goal, curve) for curve in curves])


def report(name, seconds):
    print(f"| {name} | {seconds:.2f} s |", flush=True)


def time_scg(parts, moments, network):
    """Returns the goal, and the seconds that compiled SCG takes to get there."""
    # How far SCG is asked to go does not change its path.
    cold, *compiled = ours(parts, moments, 1 + REPEATS, network=network, steps=150)
    (plain,) = ours(parts, moments, network=network, optimizer="plain-scg")
    goal = SLACK * min(error for _, error in plain)
    print(f"| `{network}` to a validation error of {goal:.4f} | Time |")
    report("Plain SCG, with compilation", seconds_to(goal, plain))
    report("SCG, with compilation", seconds_to(goal, cold))
    report("SCG, compiled", median_seconds(goal, compiled))
    return goal, median_seconds(goal, compiled)


def main():
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_compilation_cache", False)
    settings = choose_settings({}, 3)
    with tempfile.TemporaryDirectory() as folder:
        parts, moments = prepare(folder, settings)
    time_scg(parts, moments, "ar")
    goal, own_seconds = time_scg(parts, moments, "ff")

    arrays = [stacked(part, moments, settings) for part in parts]
    peer_seconds = {
        schedule: median_seconds(goal, [timed(with_torch("adam", arrays, 0, *schedule), goal) for _ in range(REPEATS)])
        for schedule in SCHEDULES
    }
    steps, rate = min(peer_seconds, key=peer_seconds.get)
    report(f"PyTorch, Adam, {steps} steps at {rate}", peer_seconds[steps, rate])
    cold, *compiled = ours(parts, moments, 1 + REPEATS, optimizer="adam", steps=400, learning_rate=1.2e-2)
    report("Our Adam, with compilation", seconds_to(goal, cold))
    report("Our Adam, compiled", median_seconds(goal, compiled))
    report(
        "PyTorch, L-BFGS", seconds_to(goal, timed(with_torch("lbfgs", arrays, settings.training.weight_decay), goal))
    )
    report("scikit-learn", seconds_to(goal, timed(with_sklearn(arrays), goal)))
    with tempfile.TemporaryDirectory() as folder:
        jax.config.update("jax_enable_compilation_cache", True)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        compilation_cache.set_cache_dir(folder)
        compilation_cache.reset_cache()
        curves = [ours(parts, moments, steps=150)[0] for _ in range(1 + REPEATS)]
        report("SCG, traced again and loaded from the disk's cache", median_seconds(goal, curves[1:]))
    print(f"Compiled SCG takes {own_seconds / peer_seconds[steps, rate]:.2f} of the time of PyTorch's Adam")

"""The whitened method on subsets: its factors against NumPy, its subsets, and what it reaches."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from inversion.core.settings import Settings
from inversion.features.windows import lay_tape
from inversion.networks.mapper import Mapper
from inversion.training import devices, whitening
from inversion.training.checkpoints import Checkpoint
from inversion.training.data import TapeShard
from inversion.training.dataset import make_dataset
from inversion.training.defaults import choose_settings
from inversion.training.loop import fit
from inversion.training.objective import Objective, trainable_weights
from inversion.training.subsets import deal_rows

WIDTH, CHANNELS = 12, 3


def mapper_for(**given):
    settings = Settings.from_flat({"coefficients": WIDTH, "window": 1, "hidden": ()} | given)
    return Mapper(settings, np.zeros(WIDTH), np.ones(WIDTH), {"channels": CHANNELS}, np.random.default_rng(0)), settings


def dataset_of(passages, targets):
    shard = TapeShard(lay_tape(passages, 1), targets, np.zeros(len(targets), np.int8), list(map(len, passages)), [])
    return make_dataset([shard], 1, (0, 0))


@pytest.mark.parametrize("widest", [1024, 8])
def test_whitening_solves_the_damped_kronecker_system(full_precision, monkeypatch, widest):
    monkeypatch.setattr(whitening, "_WIDEST", widest)
    monkeypatch.setattr(whitening, "_INVERSE_ACCURACY", 0.9999)
    random, (mapper, settings) = np.random.default_rng(0), mapper_for()
    objective, weights = Objective(mapper, settings), trainable_weights(mapper)
    inputs = np.float32(random.standard_normal((50, WIDTH)) @ random.standard_normal((WIDTH, WIDTH)))
    scored = 40

    def loss(mapper):
        return jnp.sum(mapper.network(inputs[:, None], None)["channels"][:scored] ** 2)

    @jax.jit
    def whitened(gradient):
        like = whitening.zero_factors(mapper, weights)
        factors = whitening.measure_factors(objective.mapper, loss, weights, like, lambda sums: sums)
        return whitening.whiten(whitening.invert_factors(factors, objective.stiffness), gradient)

    weight, bias = "network.heads.channels.weight", "network.heads.channels.bias"
    gradient = np.float32(random.standard_normal((WIDTH + 1, CHANNELS)))
    found = whitened({weight: gradient[:-1], bias: gradient[-1]})
    with_ones, outputs = np.c_[inputs[:scored], np.ones(scored)], inputs[:scored] @ weights[weight]
    factors = [with_ones.T @ with_ones / scored, 2 * outputs.T @ outputs / np.sum(outputs**2)]
    factors = [factor if len(factor) <= widest else np.diag(np.diag(factor)) for factor in factors]
    damped = [factor + np.diag(factor).mean() * np.eye(len(factor)) for factor in factors]
    expected = np.linalg.solve(np.kron(*damped), gradient.ravel())
    np.testing.assert_allclose(np.vstack([found[weight], found[bias]]).ravel(), expected, rtol=1e-2, atol=1e-5)


def test_ars_open_loop_gives_the_closed_loops_outputs(full_precision):
    network = mapper_for(network="ar", hidden=(6, 5), delays=3)[0].network
    network.feedback.set_value(20 * network.feedback[...])
    windows = np.random.default_rng(1).standard_normal((20, 2, WIDTH), np.float32)
    utterance = np.arange(20)[:, None] // np.array([7, 12])
    opened, closed = jax.jit(lambda: (network.open_loop(windows, utterance), network(windows, utterance)))()
    np.testing.assert_allclose(opened["channels"], closed["channels"], atol=1e-5)


def test_each_frame_is_dealt_once_and_to_the_same_chunk_wherever_it_lies():
    random, settings = np.random.default_rng(0), mapper_for(batch=100)[1]
    passages = [random.standard_normal((length, WIDTH), np.float32) for length in random.integers(1, 90, 40)]

    def chunks(passages):
        features = np.concatenate(passages)
        dealt = np.asarray(deal_rows(dataset_of(passages, features[:, :CHANNELS]), settings).dealt)
        np.testing.assert_array_equal(np.sort(dealt[dealt < len(features)]), np.arange(len(features)))
        assert dealt.size < 1.15 * len(features)
        return [set(features[starts[starts < len(features)], 0]) for starts in dealt]

    assert chunks(passages) == chunks(passages[::-1])


def test_it_finds_the_ridge_solution_of_a_badly_conditioned_problem_with_masked_targets():
    random, (mapper, settings) = np.random.default_rng(0), mapper_for(steps=300, weight_decay=5.0, batch=256)
    mixing = np.geomspace(3, 0.1, WIDTH)[:, None] * np.linalg.qr(random.standard_normal((WIDTH, WIDTH)))[0]
    inputs = np.float32(random.standard_normal((4000, WIDTH)) @ mixing)
    targets = np.float32(inputs @ random.standard_normal((WIDTH, CHANNELS)) + random.standard_normal((4000, CHANNELS)))
    targets[3000:] = np.nan
    data, objective = dataset_of(np.split(inputs, 40), targets), Objective(mapper, settings)
    (weights,), _ = fit(objective, [trainable_weights(mapper)], data, data, Checkpoint(), id, lambda *_: None)

    with_ones = np.c_[inputs[:3000], np.ones(3000)]
    ridge = np.diag([5e-3 / 2 * targets[:3000].size] * WIDTH + [0])
    solution = np.linalg.solve(with_ones.T @ with_ones + ridge, with_ones.T @ targets[:3000])
    least = np.mean((with_ones @ solution - targets[:3000]) ** 2)
    assert float(jax.jit(objective.loss)(devices.replicate(weights), data)) == pytest.approx(least, rel=0.005)


def test_scg_stays_the_default_for_a_large_corpus_with_more_steps_and_a_weaker_prior():
    small, large = (choose_settings({}, minutes).training for minutes in (3, 960))
    assert large.optimizer == "scg" and large.steps > 10 * small.steps and large.weight_decay < small.weight_decay / 10
    assert choose_settings({"optimizer": "plain-scg"}, 960).training.weight_decay == small.weight_decay

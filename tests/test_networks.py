import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from flax import nnx
from jax.flatten_util import ravel_pytree

from inversion.core.settings import NetworkSettings, Settings
from inversion.core.utterance import Interval
from inversion.features.windows import lay_tape
from inversion.networks import NETWORKS
from inversion.networks.autoregressive import FEEDBACK_GAIN
from inversion.networks.bigru import Gru
from inversion.networks.ensemble import Ensemble
from inversion.networks.mapper import Mapper
from inversion.training.data import TapeShard
from inversion.training.dataset import make_dataset
from inversion.training.objective import Objective, trainable_weights
from inversion.training.optimisers import MinibatchMuon
from inversion.training.phones import PHONES, PhoneClasses


def mapper(name, **changes):
    hidden = {"codebook": (5,), "linear": ()}.get(name, (6, 6))
    settings = Settings.from_flat({"network": name, "hidden": hidden, "window": 3, **changes})
    random = np.random.default_rng(0)
    built = Mapper(settings, np.zeros(4), np.ones(4), {"channels": 2}, random)
    built.network.prepare(random.standard_normal((50, 12), np.float32), random.standard_normal((50, 2)), random)
    return built, settings


def test_ar_gradient_equals_forward_sensitivities_and_finite_differences():
    random, steps = np.random.default_rng(0), 7
    with jax.enable_x64():
        network = NETWORKS["ar"](3, {"channels": 2}, NetworkSettings(hidden=(4, 3), delays=2), random)
        flat, rebuild = ravel_pytree(jax.tree.map(lambda leaf: random.normal(0, 0.7, leaf.shape), network))
        inputs, targets = random.standard_normal((steps, 3)), random.standard_normal((steps, 2))

        @jax.jit
        def loss(weights):
            outputs = rebuild(weights)(inputs[:, None], jnp.zeros((steps, 1), int))["channels"]
            return jnp.sum((outputs[:, 0] - targets) ** 2)

        def one_step(weights, x, past):
            net = rebuild(weights)
            first = jnp.tanh(net.input(x) + jnp.einsum("dc,dch->h", past, FEEDBACK_GAIN * net.feedback[...]))
            return net.heads["channels"](jnp.tanh(net.hidden[0](first)))

        # Dynamic backpropagation: dy/dw = (explicit part) + sum over delays of (dy/d past y) (d past y/dw).
        past, sensitivities, recursed = np.zeros((2, 2)), np.zeros((2, 2, len(flat))), 0
        jacobians = jax.jit(jax.jacfwd(one_step, argnums=(0, 2)))
        for x, target in zip(inputs, targets):
            y, (explicit, through_past) = one_step(flat, x, past), jacobians(flat, x, past)
            sensitivity = explicit + np.einsum("odc,dcw->ow", through_past, sensitivities)
            recursed += 2 * (y - target) @ sensitivity
            past, sensitivities = np.stack([y, past[0]]), np.stack([sensitivity, sensitivities[0]])
        differenced = [(loss(flat + step) - loss(flat - step)) / 2e-6 for step in 1e-6 * np.eye(len(flat))]
        np.testing.assert_allclose(jax.grad(loss)(flat), recursed, atol=1e-10)
        np.testing.assert_allclose(jax.grad(loss)(flat), differenced, atol=1e-6)


def test_ar_stays_bounded_for_ten_minutes_even_with_wild_feedback():
    built, settings = mapper("ar")
    built.network.feedback.set_value(100 * built.network.feedback[...])
    outputs = Ensemble([built], settings.architecture).on_steps(
        [np.random.default_rng(0).standard_normal((60_000, 4), np.float32)]
    )[0]
    assert (np.abs(outputs) <= np.abs(built.network.heads["channels"].weight[...]).sum(axis=0) + 1e-5).all()


@pytest.mark.parametrize("backwards", [False, True])
def test_gru_and_its_gradient_equal_flaxs_cell(backwards, full_precision):
    random = np.random.default_rng(0)
    ours, x = Gru(3, 4, backwards, random), random.standard_normal((6, 2, 3), np.float32)
    cell = nnx.GRUCell(3, 4, rngs=nnx.Rngs(0))

    def reference(gru, x):
        own = jax.tree.map(lambda leaf: leaf, cell)
        own.dense_i.kernel, own.dense_i.bias, own.dense_h.kernel = gru.input.weight, gru.input.bias, gru.recurrent
        return jax.lax.scan(lambda state, row: own(state, row), jnp.zeros((2, 4)), x, reverse=backwards)[1]

    results = [
        jax.jit(jax.value_and_grad(lambda gru, x, f=f: jnp.sin(3 * f(gru, x)).sum(), (0, 1)))(ours, x)
        for f in (reference, lambda gru, x: gru(x, jnp.zeros((6, 2), int)))
    ]
    np.testing.assert_allclose(ravel_pytree(results[1])[0], ravel_pytree(results[0])[0], atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_neighbours_padding_and_masks_change_no_output_or_loss(name):
    built, settings = mapper(name, stride=2)
    random = np.random.default_rng(1)
    features = [random.standard_normal((length, 4), np.float32) for length in (40, 2, 62, 18)]
    targets = random.standard_normal((122, 2), np.float32)
    targets[random.random(targets.shape) < 0.2] = np.nan
    run = Ensemble([built], settings.architecture).on_steps
    alone = np.concatenate([run([part])[0] for part in features])
    np.testing.assert_allclose(np.concatenate(run(features)), alone, atol=1e-5)
    objective = Objective(built, settings)
    shard = TapeShard(lay_tape(features, 2), targets, np.zeros(122, np.int8), [40, 2, 62, 18], [])
    dataset = make_dataset([shard], 2, built.network.context)
    loss, gradient = jax.jit(objective.loss_and_gradient)(trainable_weights(built), dataset)
    assert loss == pytest.approx(np.nanmean((alone - targets[::2]) ** 2), rel=1e-4)
    gradient = ravel_pytree(gradient)[0]
    assert np.isfinite(gradient).all() and np.any(gradient)


@pytest.mark.parametrize("name", ["tdnn", "ar", "bigru"])
def test_a_long_recording_in_pieces_equals_one_pass(name):
    built, settings = mapper(name, spacing=1)
    features = np.random.default_rng(1).standard_normal((5000, 4), np.float32)
    windows = features[np.clip(np.arange(5000)[:, None, None] + [-1, 0, 1], 0, 4999)]
    run = Ensemble([built], settings.architecture).on_steps
    with jax.default_matmul_precision("highest"):
        whole = jax.jit(lambda mapper: mapper.network(mapper.inputs(windows), jnp.zeros((5000, 1), int)))(built)
    np.testing.assert_allclose(run([features])[0], whole["channels"][:, 0], atol=1e-5)


def test_a_causal_tdnn_sees_exactly_its_look_ahead():
    built, settings = mapper("tdnn", spacing=1, lookahead_ms=40)
    features = np.random.default_rng(1).standard_normal((60, 4), np.float32)
    before, after = Ensemble([built], settings.architecture).on_steps(
        [features, features + 5 * (np.arange(60, dtype="f")[:, None] >= 30)]
    )
    assert np.flatnonzero(np.abs(before - after).max(axis=1) > 1e-5)[0] == 26


def test_the_phone_loss_is_the_cross_entropy_of_the_labelled_frames():
    tier = [Interval(0, 0.1, "sp"), Interval(0.1, 0.2, "aa1"), Interval(0.2, 0.25, "%%"), Interval(0.3, 0.4, "M")]
    phones = PhoneClasses(tier).at(np.arange(40) / 100 + 0.005)
    np.testing.assert_array_equal(phones, np.repeat([0, PHONES.index("AA"), -1, PHONES.index("M")], 10))
    settings = Settings.from_flat({"network": "tdnn", "hidden": (6,), "window": 3, "phone_loss": 0.5})
    random = np.random.default_rng(0)
    built = Mapper(settings, np.zeros(4), np.ones(4), {"channels": 2, "phones": len(PHONES)}, random)
    features, targets = random.standard_normal((40, 4), np.float32), random.standard_normal((40, 2), np.float32)
    run = Ensemble([built], settings.architecture).on_steps
    [outputs], [logits] = run([features]), run([features], "phones")
    surprise = -scipy.special.log_softmax(logits, axis=1)[np.arange(40), phones] * (phones >= 0)
    dataset = make_dataset([TapeShard(lay_tape([features], 1), targets, phones, [40], [])], 1, built.network.context)
    objective = Objective(built, settings)
    expected = np.mean((outputs - targets) ** 2) + 0.5 * surprise.mean()
    assert jax.jit(objective.loss)(trainable_weights(built), dataset) == pytest.approx(expected, rel=1e-4)


def test_muon_orthogonalises_hidden_matrices_and_leaves_the_rest_to_adam(full_precision):
    built, settings = mapper("tdnn", optimizer="muon", steps=10, learning_rate=1.0)
    muon, weights = MinibatchMuon(Objective(built, settings)).transformation, trainable_weights(built)
    random = np.random.default_rng(0)
    gradients = {name: random.standard_normal(array.shape, np.float32) for name, array in weights.items()}
    steps = jax.tree.map(jnp.negative, jax.jit(muon.update)(gradients, muon.init(weights), weights)[0])
    for name in ("network.input.weight", "network.blocks.1.weight"):
        left, _, right = np.linalg.svd(gradients[name], full_matrices=False)
        # Five Newton-Schulz steps keep the singular vectors, and bring the values only near to 1.
        values = left.T @ steps[name] @ right.T / (0.2 * len(left) ** 0.5)
        np.testing.assert_allclose(values, np.diag(np.clip(np.diag(values), 0.65, 1.25)), atol=1e-3)
    for name in ("network.heads.channels.weight", "network.input.bias"):
        # Adam's first step has unit size, and Nesterov's look-ahead adds 0.9 / 1.9 to it.
        np.testing.assert_allclose(steps[name], np.sign(gradients[name]) * (1 + 0.9 / 1.9), atol=1e-3)

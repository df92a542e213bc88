import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file
from scipy.special import erf, softmax

import inversion
from inversion.core.errors import InversionError
from inversion.core.settings import FeatureSettings, Settings
from inversion.features.encoders.cache import encode, encoder_fingerprint
from inversion.features.encoders.pins import ENCODER_PINS, EncoderPin
from inversion.features.encoders.wav2vec2 import Encoder, prefers_bfloat16

CHANNELS, WIDTH, INNER, HEADS, GROUPS, DEPTH = 6, 8, 12, 2, 2, 2
TAPS, STRIDES = (10, 3, 2), (5, 2, 2)
WINDOW, HOP = 30, 20
POSITION = "encoder.pos_conv_embed.conv"


def write_checkpoint(folder, stable=False, **changes):
    """The base layout, or with `stable` the large one, saved under the other set of names."""
    position_taps = 7 if stable else 16
    shapes = {f"{POSITION}.weight_v": (WIDTH, WIDTH // GROUPS, position_taps), f"{POSITION}.bias": (WIDTH,)}
    shapes[f"{POSITION}.weight_g"] = (1, 1, position_taps)
    affine = {"feature_projection.layer_norm": (CHANNELS,), "feature_projection.projection": (WIDTH, CHANNELS)}
    affine["encoder.layer_norm"] = (WIDTH,)
    for index, taps in enumerate(TAPS):
        affine[f"feature_extractor.conv_layers.{index}.conv"] = (CHANNELS, CHANNELS if index else 1, taps)
        affine[f"feature_extractor.conv_layers.{index}.layer_norm"] = (CHANNELS,)
    for name in (f"encoder.layers.{index}" for index in range(DEPTH)):
        affine |= {f"{name}.attention.{role}_proj": (WIDTH, WIDTH) for role in ("q", "k", "v", "out")}
        affine |= {f"{name}.layer_norm": (WIDTH,), f"{name}.final_layer_norm": (WIDTH,)}
        affine[f"{name}.feed_forward.intermediate_dense"] = (INNER, WIDTH)
        affine[f"{name}.feed_forward.output_dense"] = (WIDTH, INNER)
    for name, shape in affine.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    generator = np.random.default_rng(0)
    weights = {name: generator.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()} | changes

    def stored_name(name):
        if not stable:
            return f"wav2vec2.{name}"
        name = name.replace("weight_g", "parametrizations.weight.original0")
        return name.replace("weight_v", "parametrizations.weight.original1")

    save_file({stored_name(k): v for k, v in weights.items() if v is not None}, folder / "model.safetensors")
    config = {
        "model_type": "wav2vec2",
        "conv_dim": [CHANNELS] * len(TAPS),
        "conv_kernel": TAPS,
        "conv_stride": STRIDES,
        "conv_bias": True,
        "feat_extract_norm": "layer" if stable else "group",
        "do_stable_layer_norm": stable,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_attention_heads": HEADS,
        "num_hidden_layers": DEPTH,
        "num_conv_pos_embeddings": position_taps,
        "num_conv_pos_embedding_groups": GROUPS,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps({"do_normalize": not stable}))
    return weights


def reference(weights, audio, stable=False):
    """Every hidden state by the textbook formulas, in float64, without padding or pieces."""

    def gelu(x):
        return x * (1 + erf(x / np.sqrt(2))) / 2

    def norm(name, x, axis=1):
        z = (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)
        return z * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def attend(name, x):
        q, k, v = (np.split(linear(f"{name}.attention.{role}_proj", x), HEADS, axis=1) for role in "qkv")
        heads = [softmax(q[h] @ k[h].T / np.sqrt(WIDTH / HEADS), axis=1) @ v[h] for h in range(HEADS)]
        return linear(f"{name}.attention.out_proj", np.hstack(heads))

    def feedforward(name, x):
        return linear(f"{name}.feed_forward.output_dense", gelu(linear(f"{name}.feed_forward.intermediate_dense", x)))

    x = audio.astype(float)[:, None]
    if not stable:
        x = (x - x.mean()) / np.sqrt(x.var() + 1e-7)
    for index, (taps, stride) in enumerate(zip(TAPS, STRIDES)):
        name = f"feature_extractor.conv_layers.{index}"
        x = np.einsum("tik,oik->to", sliding_window_view(x, taps, axis=0)[::stride], weights[f"{name}.conv.weight"])
        x = x + weights[f"{name}.conv.bias"]
        x = gelu(norm(f"{name}.layer_norm", x, axis=int(stable)) if stable or not index else x)
    x = linear("feature_projection.projection", norm("feature_projection.layer_norm", x))

    direction = weights[f"{POSITION}.weight_v"]
    kernel = weights[f"{POSITION}.weight_g"] * direction / np.linalg.norm(direction, axis=(0, 1))
    taps = kernel.shape[2]
    windows = sliding_window_view(np.pad(x, ((taps // 2, taps // 2), (0, 0))), taps, axis=0)[: len(x)]
    groups = [np.einsum("tik,oik->to", *pair) for pair in zip(np.split(windows, GROUPS, 1), np.split(kernel, GROUPS))]
    x = x + gelu(np.hstack(groups) + weights[f"{POSITION}.bias"])

    states = [x if stable else norm("encoder.layer_norm", x)]
    for name in (f"encoder.layers.{index}" for index in range(DEPTH)):
        x = states[-1]
        if stable:
            x = x + attend(name, norm(f"{name}.layer_norm", x))
            states.append(x + feedforward(name, norm(f"{name}.final_layer_norm", x)))
        else:
            x = norm(f"{name}.layer_norm", x + attend(name, x))
            states.append(norm(f"{name}.final_layer_norm", x + feedforward(name, x)))
    return np.stack(states, axis=1)


def features_of(encoder, audio):
    return np.concatenate(list(encoder.encode_pieces(audio)))


def noise(samples):
    return np.random.default_rng(samples).normal(0.05, 0.3, samples).astype(np.float32)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    weights = write_checkpoint(folder)
    return SimpleNamespace(folder=folder, weights=weights, encoder=Encoder.load(folder, [0, 1, 2]))


@pytest.mark.parametrize("samples", [WINDOW + HOP, 333, 650, 669])
def test_matches_the_reference(base, samples):
    audio = noise(samples)
    np.testing.assert_allclose(features_of(base.encoder, audio), reference(base.weights, audio), atol=1e-4)


def test_bfloat16_stays_near_the_reference_and_has_its_own_cache(base):
    rounded, audio = Encoder.load(base.folder, [0, 1, 2], bfloat16=True), noise(650)
    expected = reference(base.weights, audio)
    assert 1e-4 < np.linalg.norm(features_of(rounded, audio) - expected) / np.linalg.norm(expected) < 0.02
    assert rounded.cache_key != base.encoder.cache_key and rounded.fingerprint == base.encoder.fingerprint


def test_asking_for_full_precision_turns_bfloat16_off(full_precision):
    assert not prefers_bfloat16()


def test_the_stable_layout_matches_the_reference(tmp_path):
    weights, audio = write_checkpoint(tmp_path, stable=True), noise(1013)
    expected = reference(weights, audio, stable=True)[:, [2, 0, 1]]
    np.testing.assert_allclose(features_of(Encoder.load(str(tmp_path), [2, 0, 1]), audio), expected, atol=1e-4)


@pytest.mark.parametrize("audio", [noise(1), noise(WINDOW - 1), np.zeros(500), np.ones(500)])
def test_short_and_silent_audio_give_finite_features(base, audio):
    features = features_of(base.encoder, audio)
    assert features.shape == (max(1, (len(audio) - WINDOW) // HOP + 1), 3, WIDTH)
    assert np.isfinite(features).all()


def test_rows_are_centred_on_their_times_and_kept_on_request(base, monkeypatch, tmp_path, full_precision):
    monkeypatch.setenv("INVERSION_CACHE", str(tmp_path))
    audio, times = noise(30 * HOP), np.arange(30) * HOP / 16_000
    centred = reference(base.weights, np.pad(audio, WINDOW // 2, mode="edge"))[:30, [2, 1]].reshape(30, -1)
    for keep, files in [(False, 0), (True, 1), (True, 1)]:
        np.testing.assert_allclose(encode(str(base.folder), [2, 1], audio, times, keep), centred, atol=2e-3)
        assert len(list(tmp_path.rglob("*.npy"))) == files


def test_long_audio_is_joined_without_a_slip(base):
    audio = noise(1900 * HOP + 3)
    assert len(list(base.encoder.encode_pieces(audio))) == 3
    # Only the normalisation of each piece differs from one pass, so errors are small unless frames are misplaced.
    errors = np.abs(features_of(base.encoder, audio) - reference(base.weights, audio)).mean(axis=(1, 2))
    assert errors.mean() < 0.01 and np.convolve(errors, np.ones(5) / 5).max() < 0.05


def test_other_lengths_and_threads_compile_nothing(base, caplog):
    utterances = [noise(samples) for samples in range(100, 660, 53)]
    first = features_of(base.encoder, utterances[0])
    with jax.log_compiles():
        in_turn = [features_of(base.encoder, audio) for audio in utterances]
    assert "Compiling" not in caplog.text
    np.testing.assert_array_equal(first, in_turn[0])
    with ThreadPoolExecutor(4) as pool:
        for threaded, expected in zip(pool.map(partial(features_of, base.encoder), utterances), in_turn):
            np.testing.assert_array_equal(threaded, expected)


def test_the_fingerprint_follows_what_is_used(base, tmp_path):
    write_checkpoint(tmp_path, **{"encoder.layers.1.layer_norm.bias": np.ones(WIDTH, np.float16)})
    fingerprints = [[Encoder.load(at, layers).fingerprint for at in (base.folder, tmp_path)] for layers in ([1], [2])]
    assert fingerprints[0][0] == fingerprints[0][1]
    assert fingerprints[1][0] != fingerprints[1][1]
    assert Encoder.load(base.folder, [0, 1]).cache_key != Encoder.load(base.folder, [1]).cache_key
    (tmp_path / "preprocessor_config.json").write_text('{"do_normalize": false}')
    assert Encoder.load(tmp_path, [1]).fingerprint != fingerprints[0][0]


def test_the_fingerprint_keeps_its_definition(tmp_path):
    """Stored models hold it, so a change would lock them out."""
    weights = write_checkpoint(tmp_path)
    write_checkpoint(tmp_path, **{name: np.ones_like(tensor) for name, tensor in weights.items()})
    assert encoder_fingerprint(str(tmp_path), [1]) == "0a35e9d6d12979af2b908fb48c2d9ee0"


def test_a_model_refuses_another_encoder_than_its_own(base, small_run, tmp_path):
    write_checkpoint(tmp_path, **{"encoder.layer_norm.bias": np.ones(WIDTH, np.float32)})
    model, provenance = inversion.load(small_run), {"encoder_fingerprint": encoder_fingerprint(str(base.folder), [1])}

    def with_encoder(folder):
        settings = Settings.from_flat({"features": "wav2vec2", "encoder": str(folder), "layers": [1]})
        return replace(model, settings=settings, provenance=provenance)

    assert with_encoder(base.folder).analyse(noise(4000), 16_000).features.passages[0].rows.shape[1] == WIDTH
    with pytest.raises(InversionError, match="not the encoder that this model was trained with"):
        with_encoder(tmp_path).invert(noise(4000), 16_000)


@pytest.fixture
def hub(base, tmp_path, monkeypatch):
    """The real client's cache, with a stand-in for its downloads, and a pin on `someone/model`."""
    client = pytest.importorskip("huggingface_hub")
    model_cache = tmp_path / "hub/models--someone--model"
    hub = SimpleNamespace(served=base.folder, requests=[], cache=model_cache)

    def download(repository, name, revision):
        hub.requests.append(revision)
        snapshot = model_cache / "snapshots" / revision
        snapshot.mkdir(parents=True, exist_ok=True)
        return shutil.copy(hub.served / name, snapshot)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(model_cache.parent))
    monkeypatch.setattr(client, "hf_hub_download", download)
    monkeypatch.setitem(ENCODER_PINS, "someone/model", EncoderPin("a" * 40, ("", "", base.encoder.fingerprint)))
    return hub


def test_a_pinned_encoder_is_downloaded_once_at_its_commit(base, hub):
    for _ in range(2):
        assert Encoder.load("someone/model", [2]).fingerprint == base.encoder.fingerprint
    assert hub.requests == ["a" * 40] * 3


def test_a_pinned_encoder_with_other_content_is_refused(hub, tmp_path):
    write_checkpoint(tmp_path, **{"encoder.layer_norm.bias": np.ones(WIDTH, np.float32)})
    hub.served = tmp_path
    with pytest.raises(InversionError, match=r"not the published encoder; delete .*models--someone--model to"):
        Encoder.load("someone/model", [2])


@pytest.mark.parametrize("commit", ["a" * 40, "b" * 40])
def test_an_earlier_download_of_the_main_branch_serves_offline(base, hub, commit):
    shutil.copytree(base.folder, hub.cache / "snapshots" / commit)
    (hub.cache / "refs").mkdir()
    (hub.cache / "refs/main").write_text(commit)
    assert Encoder.load("someone/model", [2]).fingerprint == base.encoder.fingerprint and not hub.requests


def test_the_default_encoder_is_pinned():
    assert len(ENCODER_PINS[FeatureSettings().encoder].fingerprints) == 13


def test_a_gpus_call_sizes_give_the_same_features(base, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    audio = noise(300 * HOP)
    np.testing.assert_allclose(
        features_of(Encoder.load(base.folder, [0, 1, 2]), audio), reference(base.weights, audio), atol=1e-4
    )


@pytest.mark.parametrize("audio", [np.zeros(0), np.zeros((99, 2)), np.zeros(99, np.int16), np.full(99, np.nan)])
def test_bad_audio_is_refused(base, audio):
    with pytest.raises(InversionError, match="audio"):
        features_of(base.encoder, audio)


@pytest.mark.parametrize("layers", [[], [-1], [DEPTH + 1], [0.5]])
def test_bad_layers_are_refused(base, layers):
    with pytest.raises(InversionError, match="layers from 0 to 2"):
        Encoder.load(base.folder, layers)


@pytest.mark.parametrize(
    ("tensor", "cause"), [(None, "is missing"), (np.zeros(3), "has shape"), (np.full(WIDTH, np.inf), "infinite")]
)
def test_a_bad_tensor_is_named(tmp_path, tensor, cause):
    write_checkpoint(tmp_path, **{"encoder.layer_norm.bias": tensor})
    with pytest.raises(InversionError, match=f"encoder.layer_norm.bias.*{cause}"):
        Encoder.load(tmp_path, [1])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", "{", "not JSON"),
        ("config.json", "[]", "JSON object"),
        ("config.json", '{"model_type": "whisper"}', "model_type is 'whisper'"),
        ("config.json", '{"hidden_size": "big"}', "hidden_size cannot be"),
        ("config.json", '{"num_attention_heads": 5}', "not a multiple"),
        ("config.json", '{"conv_stride": [5]}', "differ in length"),
        ("model.safetensors", "half a download", "damaged"),
        ("model.safetensors", None, "only safetensors"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, cause):
    write_checkpoint(tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(InversionError, match=f"{name}.*{cause}"):
        Encoder.load(tmp_path, [1])


def test_models_are_fetched_by_name_and_failures_explained(base, tmp_path, monkeypatch):
    def offline(repository, name, revision):
        raise ConnectionError("no route")

    with pytest.raises(InversionError, match="neither a folder nor"):
        Encoder.load(tmp_path / "absent", [1])
    hub = SimpleNamespace(
        try_to_load_from_cache=lambda *_, revision: None, hf_hub_download=lambda _, name, revision: base.folder / name
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    assert Encoder.load("someone/model", [0, 1, 2]).fingerprint == base.encoder.fingerprint
    hub.hf_hub_download = offline
    with pytest.raises(InversionError, match=r"someone/model: cannot download.*no route"):
        Encoder.load("someone/model", [1])
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InversionError, match=r"inversion\[wav2vec2\]"):
        Encoder.load("someone/model", [1])

import inspect
import json
import shutil
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

import inversion
from inversion.audio.augmentation import add_noise
from inversion.cli.setting_options import given_settings
from inversion.core.clock import frame_times
from inversion.core.settings import SETTING_FIELDS, Settings
from inversion.core.tracks import Tracks
from inversion.corpora.store import write_corpus
from inversion.networks import NETWORKS
from inversion.networks.feedforward import FeedForward

SMALL = {
    "ar": {"network": "ar", "hidden": (24, 16), "steps": 40},
    "bigru": {"network": "bigru", "hidden": (24,), "steps": 150, "augment": 1, "ensemble": 2, "phone_loss": 0.1},
    "tdnn": {"network": "tdnn", "hidden": (32, 32), "steps": 150, "augment": 0, "features": "learned"},
    "codebook": {"network": "codebook", "hidden": (96,), "steps": 20},
}


@pytest.mark.parametrize("name", SMALL)
def test_each_network_learns_and_is_saved_whole(small_corpus, tmp_path, name):
    model = inversion.train(small_corpus, tmp_path / "run", **SMALL[name])
    audio = inversion.synthesize("spoon", tada=True).audio
    saved = inversion.load(tmp_path / "run").invert(audio, 16000)
    np.testing.assert_array_equal(saved.smoothed, model.invert(audio, 16000).smoothed)
    assert inversion.evaluate(tmp_path / "run").metrics()["mean"]["smoothed"]["ppmc"] > 0.6


def test_a_seed_repeats_and_the_best_validation_weights_are_kept(small_corpus, tmp_path):
    settings = {"hidden": (32,), "steps": 400, "weight_decay": 0.0}
    first = inversion.train(small_corpus, tmp_path / "a", **settings)
    history = json.loads((tmp_path / "a/history.json").read_text())
    best = min(history, key=lambda row: row["validation"])["step"]
    assert best < history[-1]["step"] < 400
    stopped_there = inversion.train(small_corpus, tmp_path / "b", **settings | {"steps": best})
    for name, weights in first.ensemble.members[0].arrays().items():
        np.testing.assert_array_equal(stopped_there.ensemble.members[0].arrays()[name], weights)


@pytest.fixture(scope="module")
def six_channels(small_corpus, tmp_path_factory):
    """As if measured on two speakers whose sensors sit 20 units apart, with no velum or glottis."""
    path = tmp_path_factory.mktemp("six") / "six.h5"

    def measured(number, utterance):
        tracks = Tracks(
            utterance.tracks.channels[5::-1], utterance.tracks.values[:, 5::-1] + 20 * (1 + number % 2), 200
        )
        return replace(utterance, tracks=tracks, origin="measured", speaker="ab"[number % 2])

    write_corpus(path, (measured(*pair) for pair in enumerate(inversion.Corpus(small_corpus))))
    return path


def test_corpora_with_other_channels_and_origins_train_together(small_corpus, six_channels, tmp_path):
    model = inversion.train([small_corpus, six_channels], tmp_path / "run", hidden=(32,), steps=40)
    assert len(model.channels) == 8 and model.provenance["origins"] == ["measured", "synthetic"]
    assert model.scaling.offsets["b"][0] == pytest.approx(40, abs=1) and model.scaling.offsets["b"][7] == 0
    scores = inversion.evaluate(tmp_path / "run", six_channels).metrics()["smoothed"]
    assert scores["LA"]["rmse"] < 3 and "VEL" not in scores


def test_fine_tuning_starts_from_the_parents_channels(small_run, six_channels, tmp_path):
    inversion.train(six_channels, tmp_path / "run", parent=small_run, steps=1)
    assert inversion.evaluate(tmp_path / "run").metrics()["mean"]["smoothed"]["ppmc"] > 0.75
    with pytest.raises(inversion.InversionError, match="keeps the model's network"):
        inversion.train(six_channels, tmp_path / "other", parent=small_run, network="ar")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--optimizer adam --learning-rate 1e6 --hidden 8 --steps 40", "diverged"),
        ("--network lstm", "unknown network"),
        ("--hidden 10,x", "whole numbers"),
        ("--network ar --phone-loss 1", "needs --network ff or bigru or tdnn"),
        ("--layers 5-2", "range"),
        ("--network bigru --lookahead-ms 60", "needs --network tdnn, mfcc or logmel"),
        ("--window 4", "must be odd"),
        ("--test-speakers nobody", "no speaker called nobody"),
    ],
)
def test_a_failed_run_gives_one_message_and_leaves_nothing(cli, small_corpus, tmp_path, options, cause):
    status, printed = cli("train", small_corpus, "--out", tmp_path / "run", *options.split())
    assert status == 1 and cause in printed and not list(tmp_path.iterdir())


def test_a_phone_loss_needs_phone_labels(small_corpus, tmp_path):
    write_corpus(tmp_path / "bare.h5", (replace(u, labels={}) for u in inversion.Corpus(small_corpus)))
    with pytest.raises(inversion.InversionError, match=r"bare\.h5: a phone loss needs a phone tier"):
        inversion.train(tmp_path / "bare.h5", tmp_path / "run", network="tdnn", augment=0, phone_loss=0.3)


def test_a_run_is_not_replaced_unasked(cli, small_corpus, small_run):
    before = (small_run / "model.safetensors").read_bytes()
    for options, cause in (((), "already exists"), (("--resume",), "other data or settings")):
        status, printed = cli("train", small_corpus, "--out", small_run, *options)
        assert status == 1 and cause in printed and (small_run / "model.safetensors").read_bytes() == before


def test_resuming_notices_new_targets_for_the_same_audio(small_corpus, tmp_path):
    def train(shift):
        utterances = (
            replace(u, tracks=replace(u.tracks, values=u.tracks.values + shift)) for u in inversion.Corpus(small_corpus)
        )
        write_corpus(tmp_path / "words.h5", utterances, overwrite=True)
        return inversion.train(tmp_path / "words.h5", tmp_path / "run", hidden=(32,), steps=2, resume=True)

    assert train(0).settings == train(0).settings
    with pytest.raises(inversion.InversionError, match="other data or settings"):
        train(1)


def test_replacing_a_run_removes_its_scores_and_nothing_else(small_corpus, small_run, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    (run / "results").mkdir(exist_ok=True)
    for name in ("metrics.json", "best.png", "report.html", "best.csv"):
        (run / "results" / name).touch()
    inversion.train(small_corpus, run, overwrite=True, hidden=(32,), steps=1)
    assert [path.name for path in (run / "results").iterdir()] == ["best.csv"]


def test_leaving_one_speaker_out(cli, six_channels, tmp_path):
    options = ("--network", "linear", "--steps", 10, "--leave-one-speaker-out")
    assert cli("train", six_channels, "--out", tmp_path, *options)[0] == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["mean"]["LA"] == pytest.approx((summary["a"]["LA"] + summary["b"]["LA"]) / 2)
    assert json.loads((tmp_path / "without-a/run.json").read_text())["seen"]["speakers"] == ["b"]


@pytest.mark.parametrize("audio", [np.zeros(16000), np.full(1, 0.3), np.full(200, 1e-30)])
def test_silence_and_tiny_audio_give_finite_values_and_a_warning(small_run, audio):
    estimate = inversion.load(small_run).invert(audio, 16000)
    assert np.isfinite([estimate.smoothed, estimate.deviation]).all() and estimate.warnings == ("no speech was found",)


def test_noise_widens_intervals_and_a_measurement_narrows_its_own(small_run):
    model, random = inversion.load(small_run), np.random.default_rng(0)
    utterance = inversion.synthesize("we bought a map", tada=True)
    noisy = add_noise(utterance.audio, random, 0)
    clean, alone = (model.invert(audio, 16000) for audio in (utterance.audio, noisy))
    assert (alone.deviation / clean.deviation).mean() > 1.2
    truth = utterance.tracks.at(frame_times(len(alone.speech)), ["LA"]) + 15
    video = Tracks(model.channels[:1], truth + random.normal(0, 1, truth.shape), 100)
    fused = model.invert(noisy, 16000, measured=video, measured_deviation=1)
    assert np.nanstd(fused["LA"] - truth[:, 0]) < 0.9 < np.nanstd(alone["LA"] - truth[:, 0])
    assert (
        abs(np.nanmean(fused["LA"] - truth[:, 0])) < 0.5 and (fused.deviation[:-1, 0] < alone.deviation[:-1, 0]).all()
    )
    np.testing.assert_allclose(fused["VEL"], alone["VEL"], atol=1e-5)


def test_a_damaged_model_is_named(small_run, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes((small_run / "model.safetensors").read_bytes()[:-100])
    for name, cause in (("cut.safetensors", "damaged"), ("absent", "no finished run")):
        with pytest.raises(inversion.InversionError, match=f"{name}: .*{cause}"):
            inversion.load(tmp_path / name)


def test_train_spells_out_every_setting_and_ranges_are_whole():
    keywords = list(inspect.signature(inversion.train).parameters)
    assert keywords[keywords.index("features") :] == list(SETTING_FIELDS)
    given = given_settings({"layers": "0,2-5", "hidden": "150-100-150", "seed": None})
    assert given == {"layers": (0, 2, 3, 4, 5), "hidden": (150, 100, 150)}
    assert Settings.from_flat(json.loads(json.dumps(Settings.from_flat(given).flat()))) == Settings.from_flat(given)


def test_a_registered_network_trains_and_keeps_its_phone_head(small_corpus, tmp_path, monkeypatch):
    class Mine(FeedForward):
        defaults = FeedForward.defaults | {"hidden": (48,), "steps": 60}

    monkeypatch.setitem(NETWORKS, "mine", Mine)
    inversion.train(small_corpus, tmp_path / "run", network="mine", phone_loss=0.3)
    utterance = inversion.synthesize("seem", tada=True)
    posteriors = inversion.load(tmp_path / "run").phone_posteriors(utterance.audio, 16000)
    np.testing.assert_allclose(posteriors.values.sum(axis=1), 1, atol=1e-5)
    spoken = [phone for phone in utterance.labels["phone"] if phone.text in ("S", "IY")]
    likeliest = posteriors.at(np.array([(phone.start + phone.end) / 2 for phone in spoken])).argmax(axis=1)
    assert [posteriors.names[column] for column in likeliest] == ["S", "IY"]


def test_fine_tuning_keeps_the_channels_that_the_corpus_lacks(small_run, six_channels, tmp_path):
    tuned, parent = (
        inversion.train(six_channels, tmp_path / "run", parent=small_run, steps=30),
        inversion.load(small_run),
    )
    audio = inversion.synthesize("some tea and more fish", tada=True).audio
    before, after = parent.invert(audio, 16000), tuned.invert(audio, 16000)
    for name in ("VEL", "GLO"):
        assert np.corrcoef(before[name], after[name])[0, 1] > 0.95
        widths = [estimate.deviation[:, estimate.names.index(name)].mean() for estimate in (before, after)]
        assert widths[1] > 0.8 * widths[0]


def test_any_array_is_inverted_and_an_unknown_speaker_is_refused(small_run):
    model, audio = inversion.load(small_run), inversion.synthesize("spoon", tada=True).audio
    for samples in (jnp.asarray(audio), audio.tolist()):
        np.testing.assert_array_equal(model.invert(samples, 16000).smoothed, model.invert(audio, 16000).smoothed)
    with pytest.raises(inversion.InversionError, match="knows no speaker 'anna'"):
        model.invert(audio, 16000, speaker="anna")

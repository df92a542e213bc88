import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from matplotlib.text import Text
from PIL import Image
from reporting_samples import AWKWARD, sample_scene
from stranger_samples import write_strangers

import inversion
from inversion.core.channels import SENSOR_CHANNELS, TRACT_VARIABLES, TV_NAMES, Channel
from inversion.core.tracks import Tracks
from inversion.reporting.mouth import mouth_of, tract
from inversion.reporting.mouth_figures import definitions_figure
from inversion.reporting.plotting import chart, load_scene
from inversion.reporting.trajectories import pages, trajectory_figure
from inversion.workflows.evaluation import compare


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.fixture(scope="module")
def evaluation(small_run):
    return inversion.evaluate(small_run)


@pytest.fixture(scope="module")
def linear_run(small_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "linear_50%"
    inversion.train(small_corpus, path, network="linear", steps=3)
    return path


@pytest.fixture(scope="module")
def strangers(small_corpus, tmp_path_factory):
    return write_strangers(small_corpus, tmp_path_factory.mktemp("corpus") / "strangers.h5")


def test_the_figure_shows_the_chosen_part_and_keeps_labels_as_text():
    scene = sample_scene(title=AWKWARD)
    scene = replace(scene, estimates={"_first": scene.estimate, "$^$": scene.estimate}, truth=scene.tracks)
    figure = trajectory_figure(scene, ["TTCL", "LA"], 0.25, 1.0, width=5)
    figure.draw_without_rendering()
    assert {AWKWARD, "_first", "$^$", "90% interval", "truth: real measurements"} <= texts(figure)
    assert [axes.get_ylabel() for axes in figure.axes] == ["kHz", "word", "phone", "TTCL\n(deg)", "LA\n(mm)"]
    assert {axes.get_xlim() for axes in figure.axes} == {(0.25, 1.0)}
    times, values = figure.axes[-1].lines[-1].get_data()
    np.testing.assert_allclose(values, 8 + 3.2 * np.cos(4 * np.pi * times), atol=1e-5)


def drawn_channels(scene, names=()):
    return [axes.get_ylabel().split()[0] for axes in trajectory_figure(scene, names).axes[3:]]


def test_extras_are_drawn_only_where_they_are_named_or_measured():
    scene = sample_scene()
    pitch = np.where(scene.estimate.times < 1, 120.0, 0.0)
    extras = Tracks((Channel("f0_hz", "Hz"), *SENSOR_CHANNELS), np.tile(pitch[:, None], 13), 100)
    scene = replace(scene, estimates={"model": replace(scene.estimate, extras=extras)})
    assert drawn_channels(scene) == list(TV_NAMES)
    assert drawn_channels(scene, ["TT_y", "LA"]) == ["TT_y", "LA"]
    figure = trajectory_figure(scene, ["f0_hz"], raw=True)
    np.testing.assert_array_equal(figure.axes[-1].lines[0].get_ydata(), np.where(pitch > 0, pitch, np.nan))
    assert not {"90% interval", "raw"} & texts(figure)
    table = Tracks((Channel("f0_hz"), SENSOR_CHANNELS[0]), np.tile(pitch[:, None], 2), 100)
    assert drawn_channels(replace(scene, truth=table)) == [*TV_NAMES, "f0_hz", "UL_x"]
    mouth = Tracks(TRACT_VARIABLES + SENSOR_CHANNELS, np.tile(pitch[:, None], 20), 100)
    modelled = replace(scene, truth=mouth, targets="model-derived targets")
    assert drawn_channels(modelled) == drawn_channels(replace(modelled, estimates={})) == list(TV_NAMES)
    with pytest.raises(inversion.InversionError, match=r"no channel 'f0'.*f0_hz"):
        trajectory_figure(scene, ["f0"])


def test_each_speakers_words_lie_over_their_phones():
    scene = sample_scene()
    labels = {f"{speaker} - {name}s": tier for name, tier in scene.labels.items() for speaker in "AB"}
    figure = trajectory_figure(replace(scene, labels=labels), ["LA"])
    assert [axes.get_ylabel() for axes in figure.axes[1:-1]] == ["A - words", "A - phones", "B - words", "B - phones"]


def test_plot_reads_any_label_file_and_refuses_one_that_is_out_of_step(small_run, tmp_path):
    soundfile.write(tmp_path / "a.wav", sample_scene().audio, 16000)
    (tmp_path / "a.phn").write_text("0 16000 s\n16000 32000 iy\n")
    assert load_scene(tmp_path / "a.wav", [small_run]).labels == {"phone": [(0, 1, "s"), (1, 2, "iy")]}
    (tmp_path / "late.lab").write_text("0.8 1.8 s\n1.8 2.8 iy\n")
    with pytest.raises(inversion.InversionError, match="the spans differ"):
        load_scene(tmp_path / "a.wav", [small_run], labels=tmp_path / "late.lab")


def test_two_definitions_never_share_an_axis():
    scene = sample_scene()
    scene = replace(scene, truth=Tracks((Channel("LA", "px"),), scene.estimate.raw[:, :1], 100))
    with pytest.raises(inversion.InversionError, match="two definitions"):
        trajectory_figure(scene)


def test_the_gestural_score_is_drawn(small_corpus):
    scene = load_scene(small_corpus)
    axes = trajectory_figure(scene, ["TBCD"], gestures=True).axes[-1]
    assert len(axes.patches) == len(scene.labels["gesture TBCD"]) > 0


def test_a_long_recording_is_paged(cli, small_run, tmp_path):
    assert pages(0, 5.2) == [(0, 5.2)] and pages(2, 14) == [(2, 6), (6, 10), (10, 14)]
    soundfile.write(tmp_path / "long.wav", sample_scene(seconds=8).audio, 16000)
    for name in ("a.png", "a.pdf"):
        arguments = ("--model", small_run, "--channels", "LA", "--width", 3.4, "--out", tmp_path / name)
        assert cli("plot", tmp_path / "long.wav", *arguments)[0] == 0
    assert [Image.open(tmp_path / f"a.page{page}.png").width for page in (1, 2)] == [1020, 1020]
    assert b"/Count 2" in (tmp_path / "a.pdf").read_bytes()


def test_learning_curves(small_run, linear_run):
    history = json.loads((small_run / "history.json").read_text())
    figure = chart([small_run, linear_run])
    assert list(figure.axes[0].lines[0].get_ydata()) == [row["validation"] for row in history]
    assert f"{linear_run}: training" in texts(figure)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--channels", "JAW"), "has no channel 'JAW'"),
        (("--start", 60), "there is nothing from 60 s"),
        (("--utterance", "zzz"), "has no utterance 'zzz'"),
        (("--out", "a.docx"), "must end in"),
    ],
)
def test_plot_names_what_is_wrong(cli, small_corpus, tmp_path, arguments, cause):
    status, printed = cli("plot", small_corpus, "--out", tmp_path / "a.png", *arguments)
    assert status == 1 and cause in printed and not list(tmp_path.iterdir())


def drawn(**changes):
    values = dict(zip(TV_NAMES, (8, 9, 16, 28, 8, 120, 0, 0))) | changes
    return {part.name: part.points[0] for part in tract(np.array([list(values.values())], float)).parts}


def test_the_mouth_follows_each_variable():
    for changes, place in (({"TTCD": -2, "TTCL": 56}, 56), ({"TBCD": 0, "TBCL": 100}, 100)):
        wall = 40 * np.array([np.cos(np.radians(place)), np.sin(np.radians(place))])
        gaps = [np.linalg.norm(shape["tongue"] - wall, axis=1).min() for shape in (drawn(**changes), drawn())]
        assert gaps[0] < 2.5 and gaps[1] > 7
    upper, lower = (drawn(LA=5)[name] for name in ("palate and upper lip", "jaw and lower lip"))
    assert upper[:, 1].min() - lower[:, 1].max() == pytest.approx(5)
    assert drawn(LP=13)["jaw and lower lip"][:, 0].max() == 53
    assert drawn()["velum"][:, 0].min() < -40 < drawn(VEL=0.2)["velum"][:, 0].min()
    assert drawn()["rear fold"][:, 0].max() > drawn(GLO=0.4)["rear fold"][:, 0].max()
    assert set(TV_NAMES) <= texts(definitions_figure())


def test_six_measured_variables_with_another_origin_still_move_the_lips():
    tracks = sample_scene(TRACT_VARIABLES[:6]).tracks
    parts = mouth_of(replace(tracks, values=tracks.values + np.eye(6)[0] * 30), tracks.times).parts
    assert all(np.isfinite(part.points).all() for part in parts)
    assert np.ptp(next(part for part in parts if part.name == "lower teeth").points[:, 0, 1]) > 3


def test_a_run_does_not_differ_from_its_copy_but_does_from_a_worse_one(evaluation, small_run, linear_run):
    comparison = compare([small_run, f"{small_run}/.", linear_run])
    assert comparison.scores["ppmc"][0, -1] == pytest.approx(evaluation.metrics()["mean"]["smoothed"]["ppmc"])
    np.testing.assert_allclose(comparison.intervals["rmse"][:, 1], 0, atol=1e-9)  # unpaired intervals would be wide
    low, high = comparison.intervals["ppmc"][:, 2, -1]
    assert low < comparison.scores["ppmc"][2, -1] - comparison.scores["ppmc"][0, -1] < high < 0


def test_compare_uses_only_what_every_run_held_out(evaluation, small_run, small_corpus, tmp_path):
    # A bare model file has no record, so it is scored on the whole corpus.
    inversion.load(small_run).save(tmp_path / "bare.safetensors")
    comparison = compare([tmp_path / "bare.safetensors", small_run], small_corpus)
    assert {entry.name for entry in comparison.baseline.entries} == {entry.name for entry in evaluation.entries}
    np.testing.assert_allclose(comparison.intervals["rmse"], 0, atol=1e-3)


def test_compare_command(cli, small_run, linear_run, strangers, tmp_path):
    for name in ("a.csv", "a.tex", "a.md"):
        assert cli("compare", small_run, linear_run, "--corpus", strangers, "--out", tmp_path / name)[0] == 0
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    first, second = (row for row in rows if (row["channel"], row["score"]) == ("LA", "rmse"))
    assert float(second["difference"]) == pytest.approx(float(second["value"]) - float(first["value"]), abs=1e-3)
    assert r"linear\_50\% &" in (tmp_path / "a.tex").read_text()
    assert "| channel | run | RMSE calibrated" in (tmp_path / "a.md").read_text()
    assert "two or more different runs" in cli("compare", small_run, small_run)[1]


def test_info(cli, small_run, strangers, tmp_path):
    status, printed = cli("info", strangers, "--utterances")
    assert status == 0 and re.search(r"utterances +12", printed) and "real measurements" in printed and "u11" in printed
    status, printed = cli("info", small_run)
    assert status == 0 and re.search(r"network +ff", printed) and "lip aperture" in printed
    (tmp_path / "notes.txt").write_text("neither")
    status, printed = cli("info", tmp_path / "notes.txt")
    assert status == 1 and "notes.txt: not a model" in printed

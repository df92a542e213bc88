import csv
import io
import json
from dataclasses import replace

import h5py
import numpy as np
import parselmouth
import pytest
import scipy.io
from parselmouth.praat import call
from PIL import Image
from reporting_samples import AWKWARD, sample_scene

import inversion
from inversion.core.channels import SENSOR_CHANNELS, TV_NAMES, Channel
from inversion.core.tracks import Tracks
from inversion.corpora.sensors import midsagittal_channels
from inversion.reporting.exports import FORMATS, export
from inversion.reporting.fixed_point import csv_rows
from inversion.reporting.landmarks import find_landmarks
from inversion.reporting.phones import phone_header, phone_rows
from inversion.reporting.tables import Table, delimited

SCENE = sample_scene(seconds=1.0)
VALUES = SCENE.estimate.smoothed


@pytest.fixture(scope="module")
def model(small_run):
    return inversion.load(small_run)


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    export(SCENE, model, folder / "1 é.b", list(FORMATS), raw=True)
    return lambda suffix: str(folder / f"1 é.b{suffix}")


@pytest.mark.parametrize("decimals", [0, 2, 4, 7])
@pytest.mark.parametrize("scale", [1e-4, 0.02, 1, 1e4])
def test_fixed_point_equals_pythons_formatting(decimals, scale):
    values = np.random.default_rng(0).normal(0, scale, (2100, 2))
    values[:3] = [(0, -1e-12), (np.nan, 9.99999999999), (-100, np.inf)]
    expected = [",".join(f"{value:z.{decimals}f}" if np.isfinite(value) else "" for value in row) for row in values]
    assert b"".join(csv_rows([(values, decimals)])).decode().splitlines() == expected


def test_csv_and_sidecar(exported):
    table = np.genfromtxt(exported(".csv"), delimiter=",", names=True)
    assert table.dtype.names[:11] == ("time_s", *TV_NAMES, "LA_low", "LA_high")
    np.testing.assert_allclose(table["time_s"], SCENE.estimate.times)
    expected = {"": VALUES, "_raw": SCENE.estimate.raw, **dict(zip(("_low", "_high"), SCENE.estimate.interval))}
    for suffix, values in expected.items():
        np.testing.assert_allclose(np.array([table[name + suffix] for name in TV_NAMES]).T, values, atol=6e-5)
    assert np.array_equal(table["speech"], SCENE.estimate.speech)
    with open(exported(".json"), encoding="utf-8") as file:
        sidecar = json.load(file)
    assert (sidecar["frame_rate_hz"], sidecar["channels"][3]["unit"], len(sidecar["files"])) == (100, "deg", 6)


def test_csv_keeps_the_digits_of_a_tiny_channel(model, tmp_path):
    tiny = replace(SCENE.estimate, smoothed=VALUES * np.float32(1e-6))
    export(replace(SCENE, estimates={"model": tiny}), model, tmp_path / "a")
    np.testing.assert_allclose(np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)[:, 1:9], tiny.smoothed, 0.01)


def test_hdf5(exported):
    with h5py.File(exported(".h5")) as file:
        assert tuple(file["channels"].asstr()) == TV_NAMES
        assert np.array_equal(file["smoothed"], VALUES) and np.array_equal(file["high"], SCENE.estimate.interval[1])
        assert json.loads(file.attrs["description"])["frames"] == len(file["time_s"])


def test_mview(exported):
    audio, *signals = scipy.io.loadmat(exported(".mat"), simplify_cells=True)["x1___b"]
    assert (audio["SRATE"], audio["PHONES"][2]["LABEL"], list(audio["PHONES"][2]["OFFS"])) == (16000, "@", [0.3, 0.8])
    assert np.array_equal(audio["SIGNAL"], SCENE.audio)
    assert [(signal["NAME"], signal["SRATE"]) for signal in signals] == [(name, 100) for name in TV_NAMES]
    assert np.array_equal(signals[2]["SIGNAL"], VALUES[:, 2])


def test_mview_shows_the_labels_and_matlab_can_name_the_variable(model, tmp_path):
    export(SCENE, model, tmp_path / "case", ["mat"])
    labels = scipy.io.loadmat(tmp_path / "case.mat", simplify_cells=True)["xCase"][0]["LABELS"]
    assert list(labels[0]) == ["NAME", "OFFSET", "VALUE", "HOOK"]
    marks = [(label["NAME"], label["OFFSET"], label["HOOK"]) for label in labels]
    assert marks == [("sil", 0, "phone"), (AWKWARD, 200, "word"), ("=1+1", 200, "phone"), ("@", 300, "phone")]


def test_extras_are_in_every_format_after_the_rest(model, tmp_path):
    channels = (Channel("f0_hz", "Hz", definition="pitch"), *SENSOR_CHANNELS)
    extras = Tracks(channels, np.random.default_rng(0).normal(0, 50, (len(VALUES), 13)).astype(np.float32), 100)
    scene = replace(SCENE, estimates={"model": replace(SCENE.estimate, extras=extras, snr_db=np.float32(31.26))})
    export(scene, model, tmp_path / "a", ["csv", "hdf5", "mat", "praat"], raw=True)
    table = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    assert table.dtype.names[-14:] == ("GLO_raw", *extras.names)
    np.testing.assert_allclose(np.array(table.tolist())[:, -13:], extras.values, atol=6e-5)
    sidecar = json.loads((tmp_path / "a.json").read_text("utf-8"))
    assert (sidecar["snr_db"], sidecar["extras"][0]["definition"], len(sidecar["channels"])) == (31.3, "pitch", 8)
    with h5py.File(tmp_path / "a.h5") as file:
        assert tuple(file["extra_channels"].asstr()) == extras.names and np.array_equal(file["extras"], extras.values)
    signals = {s["NAME"]: s["SIGNAL"] for s in scipy.io.loadmat(tmp_path / "a.mat", simplify_cells=True)["a"]}
    assert np.array_equal(signals["TT"], np.c_[extras["TT_x"], extras["TT_y"]]) and "f0_hz" in signals
    assert np.array_equal(parselmouth.read(str(tmp_path / "a.Sound")).values.T, np.hstack([VALUES, extras.values]))


@pytest.mark.parametrize("format", ["csv", "hdf5", "mat", "praat", "landmarks"])
def test_running_out_of_room_gives_a_message_and_no_file(model, tmp_path, format):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(inversion.InversionError, match="cannot be written: File too large"):
            export(SCENE, model, tmp_path / "a", [format])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_sensor_coordinates_export_in_every_format_and_import_again(model, tmp_path):
    scene = sample_scene(midsagittal_channels(["UL", "LL", "TT", "TM", "TR"]), 0.5)
    assert len(export(scene, model, tmp_path / "coils", list(FORMATS))) == len(FORMATS) + 1
    inversion.import_corpus("mview", tmp_path / "coils.mat", tmp_path / "again.h5", channels="coordinates")
    with inversion.Corpus(tmp_path / "again.h5") as corpus:
        again = corpus[0].tracks.at(scene.estimate.times, ["UL_x", "UL_y"])
    np.testing.assert_allclose(again[10:40], scene.estimate.smoothed[10:40, :2], atol=0.1)


def test_praat_reads_the_channels_at_their_times(exported):
    sound = parselmouth.read(exported(".Sound"))
    assert np.array_equal(sound.values.T, VALUES)
    np.testing.assert_allclose(sound.xs(), SCENE.estimate.times)
    assert sound.duration == SCENE.duration


def test_landmarks_of_a_cosine_lie_where_its_speed_is_a_fifth_of_the_peak():
    lag = np.arcsin(0.2) / (4 * np.pi)
    closing = 0.75 + np.array([-0.25 + lag, -0.125, -lag, 0, lag, 0.125, 0.25 - lag])
    estimate = sample_scene().estimate
    assert len(find_landmarks(estimate, "LA")) == 4
    np.testing.assert_allclose(find_landmarks(estimate, "LA")[1], closing, atol=5e-4)
    np.testing.assert_allclose(find_landmarks(estimate, "VEL")[0], closing - 0.25, atol=5e-4)


def test_silence_and_movement_within_the_uncertainty_have_no_landmarks():
    assert not find_landmarks(replace(SCENE.estimate, speech=np.zeros(len(VALUES), bool)), "LA")
    assert not find_landmarks(replace(SCENE.estimate, deviation=VALUES), "LA")


@pytest.mark.parametrize("frames", [1, 2, 101])
def test_praat_keeps_every_landmark_of_a_rough_estimate(model, tmp_path, frames):
    rough = np.random.default_rng(0).integers(0, 4, (frames, 8)).astype(np.float32)
    estimate = replace(SCENE.estimate, smoothed=rough, deviation=rough * 0, speech=np.ones(frames, bool))
    path = export(replace(SCENE, estimates={"model": estimate}), model, tmp_path / "a", ["landmarks"])[0]
    assert call(parselmouth.read(str(path)), "Get number of points", 2) == 7 * len(find_landmarks(estimate, "LA"))


def test_praat_reads_the_landmarks(exported):
    grid = parselmouth.read(exported(".landmarks.TextGrid"))
    assert (call(grid, "Get number of tiers"), call(grid, "Get tier name", 2)) == (12, "LA landmarks")
    assert call(grid, "Get label of point", 2, 4) == "maximum constriction"
    assert call(grid, "Get time of point", 2, 4) == pytest.approx(0.25, abs=1e-3)


def test_gif_moves_and_lasts_as_long_as_the_sound(exported):
    with Image.open(exported(".gif")) as gif:
        assert gif.n_frames * gif.info["duration"] == 1000
        mouth = np.array(gif.convert("RGB"))[:300]
        gif.seek(6)
        assert (mouth != np.array(gif.convert("RGB"))[:300]).mean() > 0.01


def test_a_format_that_fails_leaves_none_of_the_others(model, tmp_path):
    with pytest.raises(inversion.InversionError, match="a mouth needs"):
        export(sample_scene([Channel("airflow")], 0.3), model, tmp_path / "a", ["csv", "gif"])
    assert not list(tmp_path.iterdir())


def test_phone_table():
    text = delimited([phone_header(TV_NAMES), *phone_rows(SCENE)], "\t")
    first, second = csv.DictReader(io.StringIO(text), delimiter="\t")
    assert [first[key] for key in ("word", "phone", "previous", "following")] == [AWKWARD, "'=1+1", "sil", "@"]
    assert float(first["LA_mid"]) == float(first["LA_min"]) == pytest.approx(4.8)
    assert float(second["LA_mean"]) == pytest.approx(8, abs=1e-4)
    assert float(second["duration_s"]) == 0.5


def test_cells_stay_text_in_markdown_and_latex():
    table = Table("50%", ["a|b"], [["[x](y) <i>\n_\\input{z}"]])
    assert table.markdown().splitlines()[2::2] == [r"| a\|b |", r"| [x\](y) \<i\> \_\\input{z} |"]
    assert r"\caption{50\%}" in table.latex()
    assert r"{[}x](y) \textless{}i\textgreater{} \_\textbackslash{}input\{z\} \\" in table.latex()

"""Each format from files on disk to the corpus file."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import scipy.io
import soundfile
from import_samples import (
    PALATE,
    PHARYNX,
    assert_is_the_talker,
    causes,
    coil_columns,
    import_into,
    lip_truth,
    rows,
    save_audio,
    save_est,
    save_mview,
    save_table,
    save_xrmb,
    sound,
    talker,
    textgrid,
)

from inversion.core.channels import TRACT_VARIABLES, TV_NAMES
from inversion.core.errors import InversionError

LABELS = {
    "phone": [(0, 0.2, "sp"), (0.2, 0.35, "M"), (0.35, 0.6, "AA1"), (0.6, 0.8, "P"), (0.8, 1, "")],
    "word": [(0, 0.2, "sp"), (0.2, 0.8, "MOP,"), (0.8, 1, "")],
}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "mes données").mkdir()
    return tmp_path / "mes données"


@pytest.fixture
def imported(tmp_path):
    return partial(import_into, tmp_path)


def test_xrmb_layout(source, imported):
    save_xrmb(source / "JW11", "tp001")
    save_xrmb(source / "JW11", "tp001_2")
    save_xrmb(source / "jw18", "TP001", audio=".WAV", pellets=".TXY")
    for name in ("tp002", "tp003", "tp004"):
        save_xrmb(source / "JW11", name)
    save_audio(source / "JW11/ta001.wav")
    (source / "JW11/tp002.wav").unlink()
    (source / "JW11/tp003.txy").write_text("0\t1\t2")
    (source / "JW11/tp004.wav").write_text("not audio")
    (source / "JW11/tp001.TextGrid").write_text(textgrid(LABELS))
    for name in ("tp001_2.TextGrid", "tp001.frm", "._tp001.txy"):
        (source / "JW11" / name).write_text("stray")

    utterances, quality = imported("xrmb", source)

    assert {name: (one.text, one.split) for name, one in utterances.items()} == {
        "JW11/tp001": ("tp001", "train"),
        "JW11/tp001_2": ("tp001", "train"),
        "JW18/tp001": ("tp001", "test"),
    }
    first = utterances["JW11/tp001"]
    assert (first.tracks.channels, first.origin, first.labels) == (TRACT_VARIABLES[:6], "measured", LABELS)
    assert first.tracks.rate == pytest.approx(145.645, abs=0.001) and len(first.audio) == 16000
    assert_is_the_talker(first.tracks)
    skipped = causes(quality.skipped)
    assert set(skipped) == {"ta001.wav", "tp002.txy", "tp003.txy", "tp004.txy"}
    assert "line 1 is not 17 numbers" in skipped["tp003.txy"] and "not audio" in skipped["tp004.txy"]
    assert "without labels" in causes(quality.warnings)["tp001_2.txy"] and len(quality.other_files) == 1
    assert list(imported("xrmb", source / "JW11/tp001.wav")[0]) == ["JW11/tp001"]


def test_mistracks_are_masked_per_variable_and_counted(source, imported):
    def damage(table):
        table[20:23, 3:5] = table[40:70, 5:7] = table[:, 13:] = 1_000_000
        table[100:120, 12] += 300_000

    save_xrmb(source / "JW29", "tp001", damage)
    utterances, quality = imported("xrmb", source / "JW29")
    counts = {row["channel"]: (row["bridged"], row["missing"], row["wild"]) for row in quality.table()}
    assert (counts["LA"], counts["TTCL"], counts["TBCD"]) == ((3, 0, 0), (0, 30, 0), (0, 0, 20))
    tracks = utterances["JW29/tp001"].tracks
    assert np.isnan(tracks.values).sum(axis=0).tolist() == [0, 0, 30, 30, 20, 20]
    np.testing.assert_allclose(tracks["LA"], lip_truth(tracks.times), atol=0.1)


def test_disagreeing_durations_are_reported_and_never_stretched(source, imported):
    save_xrmb(source / "JW11", "tp001", seconds=0.9)
    save_xrmb(source / "JW11", "tp002", seconds=0.5)
    utterances, quality = imported("xrmb", source)
    assert_is_the_talker(utterances["JW11/tp001"].tracks)
    assert "0.90 s, but the audio lasts 1.00 s" in causes(quality.warnings)["tp001.txy"]
    assert "--max-mismatch" in causes(quality.skipped)["tp002.txy"]
    assert len(imported("xrmb", source, max_mismatch=0.6)[0]) == 2


def test_haskins_conversion_of_xrmb(source, imported):
    signals = {name: (145.0, rows(points)) for name, points in talker(np.arange(145) / 145).items()}
    signals = {"AUDIO": (21739, sound(rate=21739))} | signals
    save_mview(source / "JW31_TP003_2.mat", signals, pal=rows(PALATE), phar=rows(PHARYNX))
    utterances, quality = imported("xrmb", source)
    utterance = utterances["JW31/tp003_2"]
    assert (utterance.text, utterance.split, quality.warnings) == ("tp003", "test", [])
    assert_is_the_talker(utterance.tracks)


@pytest.mark.parametrize(
    ("name", "speaker", "width", "vertical"),
    [("F02_B01_S01_R01_N", "F02", 6, 2), ("usctimit_ema_m1_001_005", "M1", 3, 1)],
)
def test_mview_finds_the_midsagittal_columns(source, imported, name, speaker, width, vertical):
    sensors, signals = talker(np.arange(100) / 100), {"AUDIO": (22050, sound(rate=22050))}
    for coil, sensor in {"TD": "T4", "LL": "LL", "TT": "T1", "UL": "UL", "TB": "T3"}.items():
        signals[coil] = (100, np.ones((100, width)))
        signals[coil][1][:, [0, vertical]] = rows(sensors[sensor])
    save_mview(source / f"{name}.mat", signals, {"WORDS": {"LABEL": "MOP", "OFFS": [0.2, 0.8]}})
    (source / "palate.csv").write_text(
        "Speaker,X,Z\nX9,0,0\n" + "".join(f"{speaker},{x},{z}\n" for x, z in rows(PALATE))
    )
    (source / "broken.mat").write_bytes((source / f"{name}.mat").read_bytes()[:5000])
    utterances, quality = imported("mview", source)
    assert_is_the_talker(utterances[f"{speaker}/{name}"].tracks)
    assert utterances[f"{speaker}/{name}"].labels == {"word": [(0.2, 0.8, "MOP")]}
    assert "not a readable MATLAB file" in causes(quality.skipped)["broken.mat"]


@pytest.mark.parametrize("order", ["<", ">", ""])
def test_mocha(source, imported, order):
    times = np.arange(500) / 500
    sensors, lowering = talker(times), np.where((times > 0.4) & (times < 0.6), 4.0, 0.0)
    coils = {"ul": "UL", "ll": "LL", "tt": "T1", "tb": "T3", "td": "T4"}
    points = {coil: sensors[sensor] for coil, sensor in coils.items()} | {"v": -62 + 12j + lowering * (0.6 - 0.8j)}
    channels = {f"{coil}_x": -100 * place.real for coil, place in points.items()} | {"****": times}
    channels |= {f"{coil}_y": 100 * place.imag for coil, place in points.items()}
    save_est(source / "fsew0_007.ema", channels, 500, order, absent=[9])
    save_audio(source / "fsew0_007.wav", format="NIST")
    (source / "fsew0_007.lab").write_text("0 0.4 sil\n0.4 1 m\n")
    np.savetxt(source / "fsew0_pal.dat", rows(PALATE) * [-1, 1])
    (source / "fsew0_008.ema").write_bytes((source / "fsew0_007.ema").read_bytes()[:-3000])
    save_audio(source / "fsew0_008.wav")
    utterances, quality = imported("est", source)
    utterance = utterances["fsew0/fsew0_007"]
    assert_is_the_talker(utterance.tracks)
    np.testing.assert_allclose(utterance.tracks["VEL"], np.where(lowering, 0.2, -0.1), atol=1e-3)
    assert (utterance.text, utterance.labels["phone"][1], quality.table()[0]["bridged"]) == ("7", (0.4, 1, "m"), 1)
    assert list(causes(quality.skipped)) == ["fsew0_008.ema"]


def test_mngu0_in_separate_trees(source, imported):
    sensors, channels = talker(np.arange(200) / 200), {}
    for coil, sensor in {"T3": "T4", "T2": "T3", "T1": "T1", "upperlip": "UL", "lowerlip": "LL"}.items():
        point = sensors[sensor] / 10
        channels |= {f"{coil}_px": 0 * point.real, f"{coil}_py": -point.real, f"{coil}_pz": point.imag}
    save_est(source / "ema_basic/mngu0_s1_0001.ema", channels, 200)
    save_audio(source / "wav_16kHz/mngu0_s1_0001.wav")
    (source / "mngu0_s1_0001.lab").write_text("separator ;\nnfields 1\n#\n 0.4 26 #\n 1.0 26 m\n")
    utterance = imported("est", source)[0]["mngu0_s1/mngu0_s1_0001"]
    assert_is_the_talker(utterance.tracks, with_palate=False)
    assert utterance.labels["phone"] == [(0, 0.4, "#"), (0.4, 1, "m")]


def test_folder_of_coils(source, imported):
    for path in ("train/Zoé/ZA01.csv", "train/Zoé/same.csv", "test/Zoé/same.csv", "test/Ben/BJ01.csv"):
        save_table(source / path, coil_columns)
    utterances, _ = imported("folder", source)
    assert {name: (one.speaker, one.text, one.split) for name, one in utterances.items()} == {
        "Ben/BJ01": ("Ben", "1", "test"),
        "Zoé/ZA01": ("Zoé", "1", "train"),
        "Zoé/test-Zoé-same.csv": ("Zoé", "same", "test"),
        "Zoé/train-Zoé-same.csv": ("Zoé", "same", "train"),
    }
    tracks = utterances["Ben/BJ01"].tracks
    np.testing.assert_allclose(tracks["T1_y"], talker(tracks.times)["T1"].imag, atol=1e-3)

    utterances, quality = imported("folder", source / "test/Ben", channels="tvs", convention="maryland")
    assert {channel.convention for channel in utterances["Ben/BJ01"].tracks.channels} == {"maryland"}
    assert utterances["Ben/BJ01"].split == "" and "estimated" in causes(quality.warnings)["Ben"]
    assert_is_the_talker(utterances["Ben/BJ01"].tracks, with_palate=False)


def test_folder_of_tract_variables(source, imported):
    def columns(times):
        return {"flow": times, "tbcl": np.where(times < 0.1, -999, 100 + times), "la": lip_truth(times)}

    save_table(source / "S1/a1.csv", columns)
    save_table(source / "S1/a2.csv", lambda times: {"LA": lip_truth(times)})
    save_table(source / "S1/a3.csv", lambda times: {"TBCL (mm)": times})
    for name in ("a1", "a2", "a3"):
        (source / f"S1/{name}.TextGrid").write_text(textgrid(LABELS))
    utterances, quality = imported("folder", source)
    assert utterances["S1/a1"].tracks.names == ("LA", "TBCL", "flow") and utterances["S1/a1"].text == "mop"
    assert [(row["missing"], row["wild"]) for row in quality.table()] == [(0, 0), (110, 0), (100, 0)]
    assert "two definitions" in causes(quality.skipped)["a3.csv"]


def test_coordinates_in_micrometres_are_refused(source, imported):
    save_table(source / "S1/a.csv", lambda times: {name: 1000 * part for name, part in coil_columns(times).items()})
    with pytest.raises(InversionError, match="not in mm"):
        imported("folder", source)


@pytest.mark.parametrize("spare_blocks", [0, 1])
@pytest.mark.parametrize("layout", ["trajectories", "state", "separate audio"])
def test_tada_names_bytes_and_drift(source, imported, layout, spare_blocks):
    order = ["PRO", "LA", "TBCL", "TBCD", "JAW", "VEL", "GLO", "TTCL", "TTCD", "TTCR", "F0", "PI", "SPI", "TRt"]
    values = np.repeat(np.arange(14, dtype=np.uint8)[:, None] + 200, 200, axis=1)
    click = np.zeros(101 * (100 + spare_blocks))
    click[101 * (90 + spare_blocks)] = 1
    signals = {name: (np.uint8(200), row) for name, row in zip(order, values)}
    if layout == "state":
        scipy.io.savemat(source / "pal.mat", {"state": {"TV": values, "sig": click, "srate": 10000}})
    elif layout == "trajectories":
        save_mview(source / "pal_traj_mv.mat", {"audio": (np.uint16(10000), click)} | signals)
    else:
        save_mview(source / "pal_mv.mat", signals)
        soundfile.write(source / "pal.wav", click, 10000)
    (utterance,) = imported("tada", source)[0].values()
    assert (utterance.text, utterance.origin, utterance.tracks.names) == ("pal", "synthetic", TV_NAMES)
    assert utterance.tracks.values[0].tolist() == [201, 200, 208, 207, 203, 202, 205, 206]
    assert (len(utterance.audio), utterance.audio.argmax()) == (16000, 0.9 * 16000)


def test_labelled(source, imported):
    tiers = {"a": LABELS, "b": {"phone": [(0, 1, "QQ")]}, "c": {"notes": [(0, 1, "M")]}, "d": {"phone": [(0, 2, "M")]}}
    for name, labels in (tiers | {"e": {"phone": LABELS["phone"][:3]}}).items():
        save_audio(source / f"S1/{name}.wav")
        (source / f"S1/{name}.TextGrid").write_text(textgrid(labels))
    utterances, quality = imported("labelled", source)
    mop = utterances["S1/a"]
    assert (mop.origin, mop.text, mop.tracks.names[:8]) == ("model-derived", "mop", TV_NAMES)
    (lips, velum), (open_lips, _) = mop.tracks.at(np.array([0.28, 0.48]), ["LA", "VEL"])
    assert lips < 1 < open_lips and velum > 0
    assert np.isnan(utterances["S1/e"].tracks.at(np.array([0.9]))).all()
    skipped = causes(quality.skipped)
    assert "QQ" in skipped["b.TextGrid"] and "notes" in skipped["c.TextGrid"] and "2.00 s" in skipped["d.TextGrid"]


def test_command_reports_and_leaves_nothing_after_failure(source, tmp_path, cli):
    out = tmp_path / "out/corpus.h5"
    assert cli("import", "xrmb", source / "absent", "--out", out)[1].endswith("no such file or folder\n")
    assert "found no .txy" in cli("import", "xrmb", source, "--out", out)[1]
    assert "choose from tada" in cli("import", "wav", source, "--out", out)[1]
    assert not list(tmp_path.glob("out/*"))
    save_xrmb(source / "JW11", "tp001")
    save_audio(source / "JW11/ta001.wav")
    status, printed = cli("import", "xrmb", source, "--out", out)
    assert status == 0 and all(part in printed for part in ("TBCL", "100.00%", "ta001.wav", "real measurements"))
    status, printed = cli("import", "xrmb", source, "--out", out)
    assert status == 1 and "--overwrite" in printed


def test_importing_needs_no_jax():
    code = "import sys, inversion.cli.importing, inversion.corpora.importing; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_audio_channel_is_chosen_and_reported(source, imported):
    save_table(source / "S1/a.csv", lambda times: {"LA": lip_truth(times)})
    clipped = (3 * sound()).clip(-0.5, 0.5)
    soundfile.write(source / "S1/a.wav", np.column_stack([0 * clipped, clipped, sound()]), 16000)
    utterances, quality = imported("folder", source, channel=3)
    np.testing.assert_allclose(utterances["S1/a"].audio, sound(), atol=1e-3)
    assert list(quality.audio_channels.values()) == [3] and not quality.warnings
    assert "clipped" in causes(imported("folder", source, channel=2)[1].warnings)["a.csv"]
    with pytest.raises(InversionError, match="has no channel 4"):
        imported("folder", source, channel=4)


def test_labels_on_another_clock_are_left_out(source, imported):
    save_table(source / "S1/a.csv", lambda times: {"LA": lip_truth(times)})
    (source / "S1/a.TextGrid").write_text(textgrid({"phone": [(0, 0.8, ""), (0.8, 1.8, "M")]}))
    utterances, quality = imported("folder", source)
    assert not utterances["S1/a"].labels and "the spans differ" in causes(quality.warnings)["a.csv"]


def test_tables_take_timit_labels(source, imported):
    save_table(source / "S1/a.csv", lambda times: {"LA": lip_truth(times)})
    (source / "S1/a.phn").write_text("0 3200 h#\n3200 8000 m\n8000 16000 aa\n")
    (source / "S1/a.wrd").write_text("3200 16000 ma\n")
    utterance = imported("folder", source)[0]["S1/a"]
    assert (utterance.text, utterance.labels["phone"][1]) == ("ma", (0.2, 0.5, "m"))

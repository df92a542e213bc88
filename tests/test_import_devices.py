"""Carstens, NDI and DeepLabCut files of a made-up talker whose head moves in a known way."""

from functools import partial

import numpy as np
import pytest
from import_samples import (
    PALATE,
    assert_is_the_talker,
    causes,
    import_into,
    lip_truth,
    rows,
    save_audio,
    save_table,
    talker,
)
from scipy.spatial.transform import Rotation

from inversion.core.errors import InversionError

# In the head's frame: x forward, y up, z to the right, from the front of the bite plate.
REFERENCES = np.array([[-95, 25, -68], [-98, 22, 68], [-8, 72, 0], [3, 9, 0]], float)
PLATE = np.array([[0, 0, 0], [-30, 0, 22], [-30, 0, -22]], float)
MOUTH = ("T1", "T2", "T3", "T4", "UL", "LL")
SENSORS = "T1=5,T2=6,T3=7,T4=8,UL=9,LL=10"
CARSTENS = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # x forward, y left, z up
BITE = {"bite_plane": "bite", "bite_sensors": "5,6,7"}


@pytest.fixture
def imported(tmp_path):
    return partial(import_into, tmp_path)


def in_head(rate, seconds=1.0, plate=False):
    """(frames, sensors, 3): four references, then the mouth or the bite plate."""
    times = np.arange(round(rate * seconds)) / rate
    sensors = talker(times)
    mouth = np.stack([np.column_stack([rows(sensors[name]), 0 * times + 0.5]) for name in MOUTH], axis=1)
    if plate:
        mouth[:, :3] = PLATE
    return np.concatenate([np.broadcast_to(REFERENCES, (len(times), 4, 3)), mouth], axis=1)


def head_pose(frames, seed):
    """Any posture, and up to 15 degrees and 20 mm of movement about it on each axis."""
    random = np.random.default_rng(seed)
    waves = np.sin(np.linspace(0, 1, frames)[:, None] * random.uniform(2, 12, 6) + random.uniform(0, 7, 6))
    turn = Rotation.random(random_state=seed) * Rotation.from_euler("xyz", 15 * waves[:, :3], degrees=True)
    return turn, random.uniform(-150, 150, 3) + 20 * waves[:, 3:]


def moved(points, seed):
    turn, shift = head_pose(len(points), seed)
    return np.stack([turn.apply(path) + shift for path in points.swapaxes(0, 1)], axis=1)


def carstens_frames(points, channels):
    frames = np.zeros((len(points), channels, 7), "<f4")
    frames[:, : points.shape[1]] = [0, 0, 0, 95, -7, 3, 0]
    frames[:, : points.shape[1], :3] = points
    return frames.reshape(len(points), -1)


def save_pos(path, points, channels=16, rate=250, notes="", audio=True):
    header = f"AG50xDATA_V003\n00000256\nNumberOfChannels={channels}\nSamplingFrequencyHz={rate}\n{notes}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((header.encode().ljust(256, b"\0") if rate else b"") + carstens_frames(points, channels).tobytes())
    if audio:
        save_audio(path.with_suffix(".wav"))


def save_ndi(path, points, style="wave", turn=None, lost=()):
    """100 rows a second. `turn` makes the first sensor one with six degrees of freedom."""
    header = ["AudioTime[s]", "MeasId", "WavId"] if style == "wave" else ["Wav Time"]
    for number in range(1, points.shape[1] + 1):
        if style == "wave":
            header += [
                f"Sensor {number} Id",
                f"Sensor {number} Status",
                "X[mm]",
                "Y[mm]",
                "Z[mm]",
                "Q0",
                "Qx",
                "Qy",
                "Qz",
            ]
        else:
            header += [f"COIL-{number}", "Frame", "State", "Q0", "Qx", "Qy", "Qz", "Tx", "Ty", "Tz"]
    lines = [header]
    for row, frame in enumerate(points):
        stamp = row / 100 + (0.006 if row % 10 == 4 else -0.006 if row % 10 == 5 else 0)  # out of order at times
        cells = [stamp, row + 7, 220 * row] if style == "wave" else [stamp]
        for sensor, point in enumerate(frame):
            pose = np.roll(turn[row].as_quat(), 1) if turn is not None and not sensor else [0.6, 0.8, 0, 0]
            missing = (row, sensor) in lost
            if style == "wave":
                cells += [sensor, 55, *([""] * 7 if missing else [*point, *pose])]
            else:
                state = "Out of Volume" if missing else "OK"
                cells += [f"COIL-{sensor + 1}", 4 * row, state, *pose, *(point + missing)]
        lines.append(cells)
    save_audio(path.with_suffix(".wav"))
    path.write_text("".join(("\t" if path.suffix == ".tsv" else ",").join(map(str, line)) + "\n" for line in lines))


def coordinates(utterance, sensors=MOUTH):
    return np.stack([np.column_stack([utterance.tracks[f"{name}_{axis}"] for axis in "xyz"]) for name in sensors], 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_known_head_movement_is_removed(tmp_path, imported, seed):
    save_pos(tmp_path / "lab/P1/bite.pos", moved(in_head(250, plate=True), seed), audio=False)
    for take in (1, 2):
        save_pos(tmp_path / f"lab/P1/sent{take}.pos", moved(in_head(250), 10 * take + seed))
    options = {"sensors": SENSORS, "reference": "1,2,3" if seed % 2 else "1,2,3,4"} | BITE
    utterances, quality = imported("ag501", tmp_path / "lab", channels="coordinates", **options)
    assert list(utterances) == ["P1/sent1", "P1/sent2"] and not quality.warnings and not quality.skipped
    for utterance in utterances.values():
        np.testing.assert_allclose(coordinates(utterance), in_head(250)[:, 4:], atol=1e-3)


def test_tract_variables_from_raw_sweeps_of_two_sittings(tmp_path, imported):
    for sitting, order in ((1, np.arange(10)), (2, [0, 1, 2, 3, 4, 5, 6, 7, 9, 8])):
        folder = tmp_path / f"lab/anna/day{sitting}"
        shifted = np.zeros((10, 3))
        shifted[:4] = 6 * (sitting - 1) * np.eye(4, 3)  # glued on in other places
        save_pos(folder / "pos/anna_bite.pos", moved(in_head(250, plate=True) + shifted, sitting), audio=False)
        for kind in ("pos", "rawpos"):
            save_pos(folder / kind / "sent1.pos", moved(in_head(250) + shifted, 5 + sitting)[:, order], audio=False)
        save_audio(folder / "wav/sent1.wav")
        names = np.array(["ref left", "ref right", "ref nose", "", *MOUTH])[order]
        (folder / "sensors.csv").write_text("Channel;Name\n" + "".join(f"{n};{s}\n" for n, s in enumerate(names, 1)))
    np.savetxt(tmp_path / "lab/anna/palate.csv", rows(PALATE), delimiter=",", header="x,y", comments="")
    utterances, quality = imported("ag501", tmp_path / "lab", **BITE)
    assert len(utterances) == 2 and list(quality.speakers) == ["anna"] and not quality.skipped
    assert all("rawpos" not in name for name in utterances) and len(quality.warnings) == 1  # no pharynx was traced
    for utterance in utterances.values():
        assert_is_the_talker(utterance.tracks)


@pytest.mark.parametrize("seed", range(4))
def test_without_a_bite_plane_the_anatomy_gives_the_axes(tmp_path, imported, seed):
    save_pos(tmp_path / "P1/a.pos", moved(in_head(250), seed))
    utterances, _ = imported("ag501", tmp_path / "P1", sensors=SENSORS, reference="1,2,3", channels="coordinates")
    found, truth = coordinates(utterances["P1/a"]), in_head(250)[:, 4:]
    np.testing.assert_allclose(found[:, 4].std(axis=0), 0, atol=1e-3)  # the upper lip is still
    np.testing.assert_allclose(*(np.linalg.norm(one - one[:, 4:5], axis=2) for one in (found, truth)), atol=1e-3)
    assert (found[:, 4, 0] > found[:, 3, 0] + 30).all() and (found[:, 4, 1] > found[:, 5, 1]).all()


def test_frames_with_a_lost_or_slipping_reference_are_masked(tmp_path, imported):
    points = moved(in_head(250), 1)
    points[20:50, 0] += 15
    points[100:130, 1] = 0
    points[180:210, :2] = np.nan
    save_pos(tmp_path / "P1/a.pos", points)
    save_pos(tmp_path / "P1/bite.pos", moved(in_head(250, plate=True), 2))
    options = {"sensors": SENSORS, "reference": "1,2,3,4", "channels": "coordinates"} | BITE
    utterances, quality = imported("ag501", tmp_path / "P1", **options)
    expected = in_head(250)[:, 4:]
    expected[20:50] = expected[180:210] = np.nan
    np.testing.assert_allclose(coordinates(utterances["P1/a"]), expected, atol=1e-3)
    assert "24% of the frames" in causes(quality.warnings)["a.pos"]


@pytest.mark.parametrize("plate", ["5,6,7", "5,7,6"])
def test_a_bite_plane_for_sweeps_that_are_already_corrected(tmp_path, imported, plate):
    tilt = Rotation.from_euler("y", 17, degrees=True).as_matrix() @ CARSTENS
    save_pos(tmp_path / "P1/a.pos", in_head(250) @ tilt.T + 9)
    save_pos(tmp_path / "elsewhere/0001.pos", in_head(250, plate=True) @ tilt.T + 9, audio=False)
    options = {"sensors": SENSORS, "bite_plane": tmp_path / "elsewhere/0001.pos", "bite_sensors": plate}
    utterances, _ = imported("ag501", tmp_path / "P1", channels="coordinates", **options)
    np.testing.assert_allclose(coordinates(utterances["P1/a"]), in_head(250)[:, 4:], atol=1e-3)


def test_a_speaker_never_gets_anothers_bite_plane(tmp_path, imported):
    save_pos(tmp_path / "lab/P10/P10_bite.pos", moved(in_head(250, plate=True), 1), audio=False)
    for speaker in ("P1", "P10"):
        save_pos(tmp_path / f"lab/{speaker}/a.pos", in_head(250))
    utterances, quality = imported("ag501", tmp_path / "lab", reference="1,2,3", **BITE)
    assert list(utterances) == ["P10/a"] and "P1 has no bite-plane recording" in quality.skipped[0].cause


def test_a_bite_plate_with_two_sensors(tmp_path, imported):
    bite = in_head(250, plate=True)
    bite[:, 5] = [-35, 0, 0]
    save_pos(tmp_path / "P1/bite.pos", moved(bite, 1))
    save_pos(tmp_path / "P1/a.pos", moved(in_head(250), 2))
    options = {"sensors": SENSORS, "reference": "1 2 3", "bite_plane": "bite.pos", "bite_sensors": "5,6"}
    utterances, _ = imported("ag501", tmp_path / "P1", channels="coordinates", **options)
    np.testing.assert_allclose(coordinates(utterances["P1/a"]), in_head(250)[:, 4:], atol=1e-3)


@pytest.mark.parametrize(
    ("form", "channels", "rate"),
    [
        ("header", 24, 1250),
        ("bare", 12, 200),
        ("bare", 16, 250),
        ("bare", 24, 250),
        ("text", 12, 200),
        ("titled", 16, 250),
    ],
)
def test_the_bare_command_gives_each_carstens_channel_in_3d(tmp_path, imported, form, channels, rate):
    points = in_head(rate) @ CARSTENS.T
    if form in ("header", "bare"):
        save_pos(tmp_path / "P1/0001.pos", points, channels, rate if form == "header" else 0)
        (tmp_path / "P1/0001.txt").write_text("Say 3 words.")
    else:
        parts = ("X", "Y", "Z", "phi", "theta", "RMS", "Extra")
        header = "\t".join(f"Ch{n + 1}_{part}" for n in range(channels) for part in parts) if form == "titled" else ""
        save_audio(tmp_path / "P1/0001.wav")
        np.savetxt(
            tmp_path / "P1/0001.txt", carstens_frames(points, channels), "%.4f", "\t", header=header, comments=""
        )
    utterances, quality = imported("ag501", tmp_path / "P1")
    utterance = utterances["P1/0001"]
    assert (utterance.tracks.rate, len(utterance.tracks.names)) == (rate, 30)
    assert utterance.text == ("say 3 words" if form in ("header", "bare") else "1")
    np.testing.assert_allclose(coordinates(utterance, [f"CH{n}" for n in range(1, 11)]), in_head(rate), atol=1e-3)
    advice = " ".join(warning.cause for warning in quality.warnings)
    assert "--sensors" in advice and "--reference" in advice


@pytest.mark.parametrize(("style", "suffix"), [("wave", ".tsv"), ("vox", ".tsv"), ("vox", ".csv")])
@pytest.mark.parametrize("reference", ["1,2,3", "1"])
def test_ndi_with_three_references_or_one_of_six_degrees(tmp_path, imported, style, suffix, reference):
    for name, seed in (("bite", 3), ("a", 4)):
        lost = [(row, 4) for row in range(40, 60)] if name == "a" else []
        points = moved(in_head(100, plate=name == "bite"), seed)
        save_ndi(tmp_path / f"P1/{name}{suffix}", points, style, head_pose(100, seed)[0], lost)
    utterances, quality = imported(
        "ndi", tmp_path / "P1", channels="coordinates", sensors=SENSORS, reference=reference, **BITE
    )
    expected = in_head(100)[:, 4:]
    expected[40:60, 0] = np.nan
    np.testing.assert_allclose(coordinates(utterances["P1/a"]), expected, atol=1e-3)
    assert utterances["P1/a"].tracks.rate == pytest.approx(100, abs=0.1) and not quality.skipped


def test_ndi_axes_come_from_the_anatomy_or_the_user(tmp_path, imported):
    wave = np.array([[0, -1, 0], [-1, 0, 0], [0, 0, -1]])
    save_ndi(tmp_path / "P1/a.tsv", in_head(100) @ wave.T)
    assert_is_the_talker(imported("ndi", tmp_path / "P1", sensors=SENSORS)[0]["P1/a"].tracks, with_palate=False)
    for options in ({"sensors": SENSORS}, {"sensors": "5=T1", "axes": "-y,-x"}):
        utterances, _ = imported("ndi", tmp_path / "P1", channels="coordinates", **options)
        np.testing.assert_allclose(coordinates(utterances["P1/a"], ["T1"]), in_head(100)[:, 4:5], atol=1e-3)
    assert "device's own" in " ".join(warning.cause for warning in imported("ndi", tmp_path / "P1")[1].warnings)
    for format, options, cause in (
        ("ndi", {"sensors": "TT=5"}, "pass --axes"),
        ("ndi", {"reference": "1"}, "three reference sensors"),
        ("folder", {}, "use `import ndi`"),
    ):
        with pytest.raises(InversionError, match=cause):
            imported(format, tmp_path / "P1", **options)


def test_a_plain_table_in_3d_gives_tract_variables(tmp_path, imported):
    points = in_head(100) @ CARSTENS.T
    columns = {f"{name}_{axis}": points[:, 4 + n, a] for n, name in enumerate(MOUTH) for a, axis in enumerate("xyz")}
    save_table(tmp_path / "P1/a.csv", lambda _: columns)
    assert_is_the_talker(imported("folder", tmp_path / "P1", channels="tvs")[0]["P1/a"].tracks, with_palate=False)
    np.testing.assert_allclose(
        imported("folder", tmp_path / "P1")[0]["P1/a"].tracks["LL_z"], columns["LL_z"], atol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sensors": "TT=40"}, "has no sensor 40; it has CH1"),
        ({"sensors": "TT=5,TB=5"}, "both TT and TB"),
        ({"sensors": "TT=5,TB"}, "expected pairs"),
        ({"sensors": "absent.csv"}, "absent.csv"),
        ({"reference": "1,2"}, "three reference sensors"),
        ({"reference": "1,2,16"}, "no frame in which all"),
        ({"axes": "x,x"}, "--axes"),
        ({"bite_plane": "bite"}, "go together"),
        (BITE, "no recording of that name"),
        ({"scale": 2}, "DeepLabCut"),
        ({"rate": -1}, "above 0"),
    ],
)
def test_wrong_options_name_the_cause(tmp_path, imported, options, cause):
    save_pos(tmp_path / "P1/a.pos", in_head(250))
    with pytest.raises(InversionError, match=cause):
        imported("ag501", tmp_path / "P1", **options)


def test_damaged_sweeps_are_named(tmp_path, imported):
    save_pos(tmp_path / "P1/good.pos", in_head(250), notes="normpos.version=2\n")
    good = (tmp_path / "P1/good.pos").read_bytes()
    noise = np.random.default_rng(0).bytes(50_000)
    for name, content in {"cut": good[:-100], "head": good[:100], "empty": b"", "noise": noise}.items():
        (tmp_path / f"P1/{name}.pos").write_bytes(content)
        save_audio(tmp_path / f"P1/{name}.wav")
    _, quality = imported("ag501", tmp_path / "P1", sensors=SENSORS)
    assert set(causes(quality.skipped)) == {"head.pos", "empty.pos", "noise.pos"}
    assert "cut off" in causes(quality.warnings)["cut.pos"]
    assert not any("--reference" in warning.cause for warning in quality.warnings)


@pytest.mark.parametrize("individuals", ["", "individuals" + ",anna" * 6 + "\n"])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_deeplabcut(tmp_path, imported, individuals, marks):
    gap = lip_truth(np.arange(50) / 50)
    text = "scorer" + ",net" * 6 + f"\n{individuals}bodyparts" + ",top" * 3 + ",lower lip" * 3 + "\ncoords"
    text += ",x,y,likelihood" * 2 + "\n"
    text += "".join(f"{n},300,200,0.99,300,{200 + 4 * mm},{0.3 if 10 <= n < 20 else 0.9}\n" for n, mm in enumerate(gap))
    save_audio(tmp_path / "P1/a.wav")
    for ending in ("", "_filtered"):
        table = tmp_path / f"P1/aDLC_resnet50_lipsMay3shuffle1_1000{ending}.csv"
        table.write_text(text.translate(str.maketrans(",.", marks)))
    with pytest.raises(InversionError, match=r"--rate.*--scale"):
        imported("folder", tmp_path / "P1")
    (tracks,) = (one.tracks for one in imported("folder", tmp_path / "P1", rate=50, scale=0.25)[0].values())
    assert (tracks.rate, tracks["TOP_x"][0], tracks["TOP_y"][0]) == (50, 75, -50)
    assert np.flatnonzero(np.isnan(tracks["LOWER LIP_y"])).tolist() == list(range(10, 20))
    options = {"sensors": "UL=top,LL=lower lip", "channels": "tvs", "min_likelihood": 0.2}
    utterances, _ = imported("folder", tmp_path / "P1", rate=50, scale=0.25, **options)
    np.testing.assert_allclose(utterances["P1/a"].tracks["LA"], gap, atol=1e-3)


def test_the_command_takes_the_options(tmp_path, cli):
    save_pos(tmp_path / "P1/bite.pos", moved(in_head(250, plate=True), 1))
    save_pos(tmp_path / "P1/a.pos", moved(in_head(250), 2))
    options = ["--sensors", SENSORS, "--reference", "1,2,3", "--bite-plane", "bite", "--bite-sensors", "5,6,7"]
    status, printed = cli("import", "ag501", tmp_path / "P1", "--out", tmp_path / "c.h5", *options)
    assert status == 0 and "TBCL" in printed and "utterances: 1" in printed

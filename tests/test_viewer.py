"""What `inversion view` reads, serves and writes."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import closing
from dataclasses import asdict, replace
from http.client import HTTPConnection

import h5py
import numpy as np
import pytest
import soundfile
from reporting_samples import AWKWARD, sample_scene
from viewer_samples import carried, long_scene, redescribe, serving, tone, write_labels, write_result

from inversion.core.channels import Channel
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.corpora.sensors import midsagittal_channels
from inversion.reporting.phones import PhoneTable
from inversion.reporting.report import inversion_report
from inversion.workflows.viewed_folder import ViewedFolder


def header_of(recording):
    return json.loads(recording.resource("header"))


def values_of(recording, name, chunk=0, key="value"):
    header = header_of(recording)
    column = next(channel[key] for channel in header["channels"] if channel["name"] == name)
    return np.frombuffer(recording.resource("frames", chunk), "<f4").reshape(header["columns"], -1)[column]


def samples_of(content):
    return np.cumsum(np.frombuffer(content, "<i2"), dtype=np.int16) / 32767


def get(server, path, secret=None, **headers):
    with closing(HTTPConnection(*server.server_address)) as connection:
        connection.request("GET", f"/{server.secret if secret is None else secret}/{path}", headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.mark.parametrize("formats", [["csv"], ["hdf5"]])
def test_any_chunk_has_the_estimates_values(tmp_path, formats):
    scene = long_scene(25)
    pitch = np.resize([0, 120.5, np.nan], (2501, 1))
    extras = Tracks((Channel("f0_hz", "Hz"), Channel("other"), Channel("last")), np.tile(pitch, 3), 100)
    scene = replace(scene, estimates={"model": replace(scene.estimate, extras=extras)})
    folder = write_result(tmp_path, "a", scene, formats, extras=list(map(asdict, extras.channels)))
    recording = ViewedFolder(folder).open(0)
    np.testing.assert_allclose(values_of(recording, "LA", 2), np.arange(2000, 2501) / 1000, atol=1e-4)
    np.testing.assert_allclose(values_of(recording, "LP", 1, "high"), scene.estimate.interval[1][1000:2000, 1], 1e-4)
    np.testing.assert_array_equal(values_of(recording, "f0_hz")[:3], [np.nan, 120.5, np.nan])
    np.testing.assert_array_equal(values_of(recording, "last")[:3], [0, 120.5, np.nan])
    np.testing.assert_allclose(samples_of(recording.resource("sound0", 2)), scene.audio[320_000:], atol=1e-4)
    with pytest.raises(LookupError):
        recording.resource("frames", 3)


def test_what_invert_writes_opens(cli, tmp_path, monkeypatch):
    write_result(tmp_path, "anna/a")
    monkeypatch.chdir(tmp_path)
    assert cli("invert", "audio", "--out", "deep/out")[0] == 0
    monkeypatch.chdir(tmp_path / "results")
    recording = ViewedFolder(tmp_path / "deep/out").open(0)
    table = np.genfromtxt(tmp_path / "deep/out/anna/a.csv", delimiter=",", names=True)
    np.testing.assert_allclose(values_of(recording, "TTCD"), table["TTCD"], atol=1e-5)
    assert header_of(recording)["sounds"] == ["recording"] and json.loads(recording.resource("mouth"))["parts"]


def test_the_mouth_does_not_jump_between_chunks(tmp_path):
    scene = sample_scene(midsagittal_channels(["UL", "LL"]), 25)
    scene.estimate.smoothed[1200:] += 20
    recording = ViewedFolder(write_result(tmp_path, "a", scene)).open(0)
    first, second = (json.loads(recording.resource("mouth", chunk))["parts"][0]["changes"] for chunk in (0, 1))
    assert np.sum(first, axis=1) == pytest.approx(np.array(second)[:, 0], abs=2)


def test_a_users_own_table_is_not_taken_for_the_estimate(tmp_path):
    folder = write_result(tmp_path, "a", formats=["hdf5"])
    (folder / "a.csv").write_text("time_s,LA\n0,1234.5\n0.01,1234.5\n")
    np.testing.assert_array_equal(values_of(ViewedFolder(folder).open(0), "LA"), sample_scene().estimate["LA"])


def test_a_table_saved_again_by_a_spreadsheet(tmp_path):
    folder = write_result(tmp_path, "a")
    expected = values_of(ViewedFolder(folder).open(0), "LA")
    rows = list(csv.reader((folder / "a.csv").read_text().splitlines()))[:101]
    (folder / "a.csv").write_text("".join(";".join(row).replace(".", ",") + "\r\n" for row in rows), "utf-8-sig")
    found = values_of(ViewedFolder(folder).open(0), "LA")
    np.testing.assert_allclose(found, [*expected[:100], *[np.nan] * 101], atol=1e-5)


def test_moved_audio(tmp_path):
    scene = sample_scene(title="anna/a")
    folder = write_result(tmp_path / "old", "anna/a", scene)
    phones = PhoneTable(scene.estimate.names)
    phones.add(scene)
    phones.write(folder / "phones.tsv")
    folder = (tmp_path / "old").rename(tmp_path / "new") / "results"
    assert len(ViewedFolder(folder).open(0).sounds) == 1
    elsewhere = (tmp_path / "new/audio").rename(tmp_path / "elsewhere")
    assert len(ViewedFolder(folder, recordings=elsewhere).open(0).sounds) == 1

    recording = ViewedFolder(folder).open(0)
    assert not recording.sounds and "--recordings" in recording.notes[-1]
    assert json.loads(recording.resource("labels"))["tiers"] == [
        {"name": "word", "intervals": [[0.2, 0.8, AWKWARD]]},
        {"name": "phone", "intervals": [[0.2, 0.3, "=1+1"], [0.3, 0.8, "@"]]},
    ]
    write_labels(folder / "anna/a.TextGrid", {"words": [(0, 2, "aligned")]}, 2)
    assert ViewedFolder(folder).labels(0) == ({"word": [(0, 2, "aligned")]}, [])


def test_a_copy_of_the_recording_is_no_resynthesis(tmp_path):
    folder = write_result(tmp_path, "a")
    shutil.copy(tmp_path / "audio/a.wav", folder)
    assert header_of(ViewedFolder(folder).open(0))["sounds"] == ["recording"]
    (tmp_path / "again").mkdir()
    soundfile.write(tmp_path / "again/a.wav", tone(2), 16000)
    recording = ViewedFolder(folder, resynthesis=tmp_path / "again").open(0)
    assert header_of(recording)["sounds"] == ["recording", "resynthesis"]
    np.testing.assert_allclose(samples_of(recording.resource("sound1")), tone(2), atol=1e-4)


def test_a_talkers_own_channel_is_played(tmp_path):
    folder = write_result(tmp_path, "a", channel=2)
    soundfile.write(tmp_path / "audio/a.wav", np.c_[tone(6, 100), tone(6, 200)], 48000)
    played = samples_of(ViewedFolder(folder).open(0).resource("sound0"))
    np.testing.assert_allclose(played[200:-200], tone(2, 600)[200:-200], atol=2e-4)
    redescribe(folder / "a.json", channel=3)
    with pytest.raises(InversionError, match="has no channel 3"):
        ViewedFolder(folder).open(0).resource("sound0")


def test_room_tone_stays_quiet():
    quiet = replace(sample_scene(), source=tone(2, amplitude=0.001))
    assert samples_of(carried(inversion_report([quiet]))["0/sound0/0"]).max() == pytest.approx(0.001, rel=0.02)


def test_a_page_without_audio(cli, tmp_path):
    folder = write_result(tmp_path, "a")
    soundfile.write(folder / "a.wav", tone(2), 16000)
    status, printed = cli("view", folder, "--out", tmp_path / "a.html", "--no-audio")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert status == 0 and "holds no audio" in printed and "holds no audio" in page
    for made in (page, inversion_report([sample_scene()], audio=False)):
        assert "0/frames/0" in carried(made) and not any("sound" in path for path in carried(made))
    assert "already exists" in cli("view", folder, "--out", tmp_path / "a.html")[1]
    with serving(folder, audio=False) as server:
        assert get(server, "0/sound0/0")[0] == 404


def test_a_page_holds_what_fits_and_says_so(cli, tmp_path):
    late = long_scene(70)
    late.estimate.speech[:2500] = False
    write_result(tmp_path, "take2", late)
    folder = write_result(tmp_path, "take10")
    status, printed = cli("view", folder, "--out", tmp_path / "a.html", "--minutes", 0.5)
    assert status == 0 and "1 of 2 recordings, and only part" in printed and "30.0 s of audio" in printed
    resources = carried((tmp_path / "a.html").read_text("utf-8"))
    assert [path for path in resources if "sound" in path] == ["0/sound0/2", "0/sound0/3", "0/sound0/4"]
    assert b"Word20," in resources["words/0"] and b"Word50," not in resources["words/0"] + resources["0/labels"]


def test_the_server_answers_only_its_own_address(tmp_path):
    folder = write_result(tmp_path, "a")
    (tmp_path / "private.txt").write_text("private")
    with serving(folder) as server:
        assert server.server_address[0] == "127.0.0.1"
        assert get(server, "")[0] == get(server, "0/header", Host="localhost:8000")[0] == 200
        assert get(server, "", secret="")[0] == get(server, "catalogue", secret="guess")[0] == 403
        assert get(server, "catalogue", Host="localhost.example")[0] == 403
        for path in ("a.csv", "../private.txt", "%2e%2e/private.txt", "1/header", "0/frames/9", "0/__init__"):
            assert get(server, path)[0] == 404
        with pytest.raises(InversionError, match="another --port"):
            type(server)(ViewedFolder(folder), server.server_address[1])


def test_someone_elses_folder_reaches_no_private_file(cli, tmp_path):
    for name in ("text", "renamed", "other", "linked", "labels"):
        folder = write_result(tmp_path, name, replace(sample_scene(), labels={}))
    write_result(tmp_path, "external", formats=["hdf5"])
    for name in ("private.txt", "private.wav"):
        (tmp_path / name).write_text("time_s,LA\n0,1234.5\n0.01,1234.5\n")
    (tmp_path / "private.lab").write_text("0 2 confidential\n")
    write_labels(tmp_path / "notes.TextGrid", {"word": [(0, 2, "confidential")]}, 2)
    soundfile.write(tmp_path / "memo.wav", tone(5), 16000)
    for name, private in (("text", "private.txt"), ("renamed", "private.wav"), ("other", "memo.wav")):
        redescribe(folder / f"{name}.json", audio=str(tmp_path / private))
    (folder / "linked.csv").unlink()
    (folder / "linked.csv").symlink_to(tmp_path / "private.txt")
    (folder / "labels.TextGrid").symlink_to(tmp_path / "notes.TextGrid")
    with h5py.File(folder / "external.h5", "a") as file:
        del file["speech"]
        file.create_dataset("speech", (201,), "u1", external=tmp_path / "private.txt")

    with serving(folder) as server:
        rows = {name: row for row, name in enumerate(json.loads(get(server, "catalogue")[1])["names"])}
        assert all(get(server, f"{rows[name]}/sound0/0")[0] in (404, 422) for name in ("text", "renamed", "other"))
        assert b"outside the folder" in get(server, f"{rows['linked']}/frames/0")[1]
        assert b"another file" in get(server, f"{rows['external']}/frames/0")[1]
        assert b"confidential" not in get(server, "words/0")[1]
    assert cli("view", folder, "--out", tmp_path / "a.html")[0] == 1
    sounds = [path for path in carried((tmp_path / "a.html").read_text("utf-8")) if "sound" in path]
    assert sounds == [f"{rows['labels']}/sound0/0"]


@pytest.mark.parametrize(
    "changes",
    [
        {"frames": "many"},
        {"frames": 10**12},
        {"channels": [1]},
        {"channels": []},
        {"model": None},
        {"format_version": 2},
    ],
)
def test_a_damaged_result_is_named_and_the_rest_open(tmp_path, changes):
    write_result(tmp_path, "a")
    folder = write_result(tmp_path, "b")
    redescribe(folder / "a.json", **changes)
    with serving(folder) as server:
        status, said = get(server, "0/header")
        assert status == 422 and str(folder / "a").encode() in said
        assert [get(server, path)[0] for path in ("1/header", "details", "words/0")] == [200] * 3


def test_the_command_serves_until_it_is_stopped(tmp_path):
    command = [sys.executable, "-m", "inversion", "view", write_result(tmp_path, "a", long_scene(150))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}0/sound0/0") as answer:
                assert len(answer.read()) == 320_000
        finally:
            server.send_signal(signal.SIGTERM)  # with the rest of the sound still to be decoded
        assert server.communicate()[1] == "" and server.returncode == 0


def test_view_names_what_is_wrong(cli, tmp_path):
    assert "not a folder" in cli("view", tmp_path / "absent")[1]
    assert "holds no NAME.json" in cli("view", tmp_path)[1]
    assert "must end in .html" in cli("view", write_result(tmp_path, "a"), "--out", tmp_path / "a.pdf")[1]

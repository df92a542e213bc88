import csv
import errno
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from audio_samples import conversation, encoded, laryngograph, other_utterance, saved, utterance
from praatio import textgrid

import inversion
from inversion.core.channels import TV_NAMES
from inversion.inference.model_file import write_model
from inversion.workflows.sources import find_sources


@pytest.fixture
def invert(cli, small_run, small_corpus, tmp_path, monkeypatch):
    """Runs the command in a folder that has in/a.wav and in/sub/b é.flac."""
    monkeypatch.chdir(tmp_path)
    Path("in/sub").mkdir(parents=True)
    with inversion.Corpus(small_corpus) as corpus:
        for index, name in enumerate(("in/a.wav", "in/sub/b é.flac")):
            soundfile.write(name, 0.5 * corpus[index].audio / abs(corpus[index].audio).max(), 16000)
    return lambda *arguments: cli("invert", "--model", small_run, *arguments)


def files(folder, pattern="*"):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob(pattern) if path.is_file())


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def write_grid(path, tier="phones"):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier(tier, [(0.05, 0.15, "ʃ"), (0.15, 0.3, "AA")], 0, 0.3))
    grid.save(path, "short_textgrid", True)


def test_a_folder_is_mirrored_and_equals_the_python_api(invert, small_run):
    assert invert("in", "--out", "out")[0] == 0
    assert files("out") == ["a.csv", "a.json", "sub/b é.csv", "sub/b é.json"]
    written, estimate = table("out/sub/b é.csv"), inversion.load(small_run).invert("in/sub/b é.flac")
    assert written.dtype.names[:9] == ("time_s", *TV_NAMES) and written.dtype.names[25] == "speech"
    np.testing.assert_allclose(np.array([written[name] for name in TV_NAMES]).T, estimate.smoothed, atol=1e-3)


def test_bad_files_are_named_and_the_rest_are_done(invert):
    Path("in/empty.wav").touch()
    Path("in/text.wav").write_text("not sound")
    Path("in/._a.wav").write_text("left by macOS")
    Path("bare").mkdir()
    soundfile.write("in/silent.wav", np.zeros(40), 16000)
    status, printed = invert("in", "gone.wav", "bare", "--out", "out")
    assert status == 1 and printed.count("error: ") == 4
    for cause in ("empty.wav: the file is empty", "text.wav: not audio", "gone.wav: no such", "bare: holds no audio"):
        assert cause in printed
    assert "silent.wav: no speech was found" in printed
    assert files("out", "*.csv") == ["a.csv", "silent.csv", "sub/b é.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_in_an_old_encoding_does_not_stop_the_rest(invert):
    shutil.copy("in/a.wav", os.fsdecode(b"in/caf\xe9.wav"))
    status, printed = invert("in", "--out", "out")
    assert status == 1 and "caf?.wav: the name is not UTF-8" in printed and len(files("out", "*.csv")) == 2


def test_namesakes_get_distinct_outputs(invert):
    shutil.copy("in/sub/b é.flac", "in/a.flac")
    shutil.copytree("in/sub", "other/sub")
    assert invert("in", "other", "in/a.wav", "--out", "out")[0] == 0
    assert files("out", "*.csv") == ["a.flac.csv", "a.wav.csv", "in/sub/b é.csv", "other/sub/b é.csv"]
    assert Path("out/a.flac.csv").read_text() != Path("out/a.wav.csv").read_text()


def test_names_stay_distinct_on_a_file_system_that_ignores_case():
    sources, _ = find_sources(["a.wav", "A.wav", "a.WAV", "a.wav.flac", "a.wav-1.wav"])
    assert len({str(source.name).lower() for source in sources}) == 5


def test_nothing_is_replaced_without_overwrite(invert):
    Path("out").mkdir()
    Path("out/a.csv").write_text("earlier")
    status, printed = invert("in", "--out", "out")
    assert (status, Path("out/a.csv").read_text()) == (1, "earlier") and "--overwrite" in printed
    assert files("out", "*.json") == ["sub/b é.json"]
    assert invert("in", "--out", "out", "--overwrite")[0] == 0
    assert Path("out/a.csv").read_text().startswith("time_s,")


@pytest.mark.parametrize("own", ["in/a.csv", "in/a.json", "in/a.landmarks.TextGrid"])
def test_a_users_own_file_beside_the_audio_survives_overwrite(invert, own):
    arguments = ("in/a.wav", "--out", "in", "--format", "csv,landmarks", "--overwrite")
    write_grid("in/a.TextGrid")
    labels = Path("in/a.TextGrid").read_bytes()
    assert invert(*arguments)[0] == invert(*arguments)[0] == 0
    Path(own).write_text("mine")
    status, printed = invert(*arguments)
    assert (status, Path(own).read_text()) == (1, "mine") and "never replaced" in printed
    assert Path("in/a.TextGrid").read_bytes() == labels


def test_no_media_file_is_passed_over_in_silence(invert):
    Path("in/phone.m4a").write_bytes(encoded("ipod", "aac", utterance()))
    Path("in/film.MOV").write_bytes(encoded("mov", "aac", utterance(), video=True))
    Path("in/a.mp4").write_bytes(encoded("mp4", "aac", video=True))
    Path("in/cut.flac").write_bytes(saved(utterance(), format="FLAC")[:20000])
    for name in ("take3", ".hidden.wav"):
        shutil.copy("in/a.wav", f"in/{name}")
    for name in ("bare.raw", "notes.txt"):
        Path("in", name).write_bytes(bytes(99))
    status, printed = invert("in", "--out", "out")
    assert status == 0 and "notes.txt" not in printed
    assert files("out", "*.csv") == ["a.csv", "cut.csv", "film.csv", "phone.csv", "sub/b é.csv", "take3.csv"]
    for cause in ("a.mp4: left out: it has no audio", "hidden.wav: left out", "bare.raw: left out", "cut.flac: trunc"):
        assert cause in printed


def test_a_laryngograph_is_left_out_and_the_json_says_so(invert):
    soundfile.write("mic.wav", utterance(), 16000)
    soundfile.write("both.wav", np.c_[laryngograph(utterance()), utterance()], 16000)
    status, printed = invert("mic.wav", "both.wav", "--out", "out")
    assert status == 0 and "both.wav: channel 2 was used" in printed
    np.testing.assert_allclose(table("out/both.csv").tolist(), table("out/mic.csv").tolist(), atol=2e-3)
    assert json.loads(Path("out/both.json").read_text())["audio_channels"] == [
        {"channel": 1, "holds": "not speech", "result": None},
        {"channel": 2, "holds": "speech", "result": "both"},
    ]


def test_each_speaker_gets_a_result_and_their_own_labels(invert):
    both, _, second = conversation(utterance(), other_utterance(), np.random.default_rng(0))
    soundfile.write("talk.wav", both, 16000)
    shutil.copy("in/a.wav", "talk.channel2.wav")
    grid, seconds = textgrid.Textgrid(), len(both) / 16000
    loudest = np.abs(second).argmax() / 16000
    grid.addTier(textgrid.IntervalTier("phones", [(loudest - 0.02, loudest + 0.02, "AA")], 0, seconds))
    grid.save("talk.TextGrid", "short_textgrid", True)
    status, printed = invert("talk.wav", "talk.channel2.wav", "--out", "out", "--format", "csv,mat")
    assert status == 0 and "whose result is talk.channel2_" in printed and "2 recordings" in printed
    turn = len(other_utterance()) // 160  # the second channel's speaker talks first
    late, early = table("out/talk.csv")["speech"], table("out/talk.channel2_.csv")["speech"]
    assert max(late[:turn].mean(), early[turn:].mean()) < 0.03 and min(late[turn:].mean(), early[:turn].mean()) > 0.7
    assert Path("out/phones.tsv").read_text("utf-8").splitlines()[1].startswith("talk.channel2_\t")

    assert invert("talk.wav", "--channel", "2", "--out", "one")[0] == 0
    assert files("one", "talk*") == ["talk.csv", "talk.json"]
    assert np.array_equal(table("one/talk.csv")["speech"], early)
    status, printed = invert("talk.wav", "--channel", "3", "--out", "none")
    assert status == 1 and "talk.wav: has no channel 3; it has 2" in printed


@pytest.fixture
def other_model(small_run, tmp_path):
    model = inversion.load(small_run)
    other = replace(model, scaling=replace(model.scaling, mean=model.scaling.mean + 1))
    write_model(other, tmp_path / "other.safetensors")
    return ("--model", tmp_path / "other.safetensors")


def test_overwrite_leaves_nothing_of_another_models_and_all_of_the_users(invert, other_model):
    soundfile.write("in/a.wav", conversation(utterance(), other_utterance(), np.random.default_rng(0))[0], 16000)
    write_grid("in/a.TextGrid")
    assert invert("in/a.wav", "--out", "out", "--format", "csv,hdf5,praat,landmarks")[0] == 0
    assert invert("in/a.wav", "--out", "out", "--overwrite")[0] == 0
    assert {"a.h5", "a.channel2.h5"} < set(files("out"))  # they are of the same estimate
    Path("out/report.html").write_text("<title>Estimated articulation</title>")
    Path("out/phones-1of2.tsv").write_text("mine")
    Path("out/a.png").write_text("mine")
    edited = Path("out/a.landmarks.TextGrid")
    edited.write_bytes(edited.read_bytes().replace(b"xmin = 0", b"xmin = 1", 1))
    Path("in/a.TextGrid").unlink()
    status, printed = invert("in/a.wav", "--out", "out", "--overwrite", "--channel", "1", *other_model)
    assert status == 0 and "a.landmarks.TextGrid is from an earlier estimate" in printed
    assert files("out") == ["a.csv", "a.json", "a.landmarks.TextGrid", "a.png", "phones-1of2.tsv"]
    assert list(json.loads(Path("out/a.json").read_text())["files"]) == ["a.csv"]


def test_a_sidecar_cannot_have_other_files_removed(invert, other_model):
    assert invert("in/a.wav", "--out", "out")[0] == 0
    Path("out/a.d").mkdir()
    Path("out/b.csv").write_text("mine")
    sidecar = json.loads(Path("out/a.json").read_text())
    sidecar["files"] |= {"b.csv": 4, "a.d/../b.csv": 4, "../in/a.wav": Path("in/a.wav").stat().st_size}
    Path("out/a.json").write_text(json.dumps(sidecar))
    assert invert("in/a.wav", "--out", "out", "--overwrite", *other_model)[0] == 0
    assert Path("in/a.wav").exists() and Path("out/b.csv").exists()


def test_the_phone_table_never_mixes_models_or_replaces_the_users(invert, other_model):
    write_grid("in/a.TextGrid")
    write_grid("in/sub/b é.TextGrid")
    assert invert("in/a.wav", "--out", "out")[0] == 0
    first = Path("out/phones.tsv").read_bytes()
    status, printed = invert("in/sub", "--out", "out", *other_model)
    assert status == 1 and "not mixed" in printed and Path("out/phones.tsv").read_bytes() == first
    assert invert("in/sub", "--out", "out", "--overwrite", *other_model)[0] == 0
    rows = csv.DictReader(Path("out/phones.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    assert {(row["file"], row["model"].split()[0]) for row in rows} == {("b é", "other")}
    Path("in/phones.tsv").write_text("mine")
    status, printed = invert("in/a.wav", "--out", "in", "--overwrite")
    assert status == 1 and "never replaced" in printed and Path("in/phones.tsv").read_text() == "mine"


def test_a_full_disk_stops_the_run_with_one_message(invert, monkeypatch):
    def write_bytes(path, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    status, printed = invert("in", "--out", "out", "--format", "csv,hdf5")
    assert status == 1 and printed.count("error: ") == 1 and not files("out")
    assert "a.h5: cannot be written: No space left on device; stopped, with 1 more to do" in printed


def test_shards_together_do_everything_once(invert):
    assert invert("in", "--out", "out", "--shard", "2/2")[0] == 0
    assert files("out", "*.csv") == ["sub/b é.csv"]
    assert invert("in", "--out", "out", "--shard", "1/2")[0] == 0
    assert len(files("out", "*.csv")) == 2


def test_textgrids_give_a_phone_table_and_a_bad_one_a_warning(invert):
    write_grid("in/a.textgrid")
    Path("in/sub/b é.TextGrid").write_text("damaged")
    status, printed = invert("in", "--out", "out")
    assert status == 0 and "b é.TextGrid: not a TextGrid" in printed
    rows = list(csv.DictReader(Path("out/phones.tsv").read_text("utf-8").splitlines(), delimiter="\t"))
    assert [(row["file"], row["phone"]) for row in rows] == [("a", "ʃ"), ("a", "AA")]
    assert float(rows[0]["TTCD_mid"]) == pytest.approx(table("out/a.csv")["TTCD"][10], abs=1e-3)


def test_the_phone_table_grows_with_later_recordings(invert):
    write_grid("in/a.TextGrid")
    write_grid("in/sub/b é.TextGrid")
    for arguments in (["in/a.wav"], ["in/sub"], ["in/a.wav", "--overwrite"]):
        assert invert(*arguments, "--out", "out")[0] == 0
    names = [line.split("\t")[0] for line in Path("out/phones.tsv").read_text("utf-8").splitlines()]
    assert names == ["file", "b é", "b é", "a", "a"]


def test_labels_from_another_folder_and_tier(invert):
    Path("grids/sub").mkdir(parents=True)
    write_grid("grids/sub/b é.TextGrid", "vowels")
    assert "--tier chooses from: vowels" in invert("in", "--out", "first", "--labels", "grids")[1]
    assert "a.wav: grids has no TextGrid" in invert("in", "--out", "out", "--labels", "grids", "--tier", "vowels")[1]
    assert Path("out/phones.tsv").read_text("utf-8").count("sub/b é\t") == 2


def test_a_measurement_is_fused(invert):
    Path("lips").mkdir()
    times = np.arange(200) / 100
    np.savetxt("lips/a.csv", np.c_[times, 20 + 5 * times], delimiter=",", header="time_s,LA", comments="")
    status, printed = invert("in", "--out", "out", "--measured", "lips", "--measured-deviation", "LA=0.01")
    fused = table("out/a.csv")
    assert status == 0 and "from the sound alone" in printed
    np.testing.assert_allclose(fused["LA"], 20 + 5 * fused["time_s"], atol=0.1)
    assert json.loads(Path("out/a.json").read_text())["measured"]["channels"] == ["LA"]
    Path("lips/a.csv").write_text("time_s,JAW\n0,1\n0.01,2\n")
    status, printed = invert("in/a.wav", "--out", "again", "--measured", "lips")
    assert status == 1 and "a.csv: the measured channel JAW" in printed


def test_plot_and_report(invert):
    Path("in/sub/b é.flac").write_text("damaged")
    assert invert("in", "--out", "out", "--plot", "--image-format", "pdf", "--report", "--raw")[0] == 1
    assert files("out") == ["a.csv", "a.json", "a.pdf", "report.html"]
    assert "b é.flac: not audio" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--format", "xlsx"), "unknown format 'xlsx'"),
        (("--speaker", "nobody"), "knows no speaker"),
        (("--measured", "in/a.wav"), "one file cannot go with 2"),
        (("--labels", "gone"), "gone: no such file"),
        (("--measured-deviation", "0,5"), "must be a number above 0"),
        (("--out", "in/a.wav"), "is a file"),
    ],
)
def test_bad_options_stop_before_any_output(invert, arguments, cause):
    status, printed = invert("in", "--out", "out", *arguments)
    assert status == 1 and cause in printed and not Path("out").exists()


def test_a_plain_invert_imports_nothing_slow(invert, small_run):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "inversion",
        "invert",
        "in",
        "--model",
        small_run,
        "--out",
        "o",
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "inversion.batch" in imported
    assert not imported & {"matplotlib", "scipy.signal", "h5py", "inversion.synthesis"}

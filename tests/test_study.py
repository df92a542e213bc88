"""From results, labels and metadata to a study's tables and its figure."""

import csv
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from reporting_samples import sample_scene

import inversion
from inversion.batch import Options, invert_files
from inversion.core.channels import TRACT_VARIABLES
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.corpora.metadata import Metadata
from inversion.inference.model_file import write_model
from inversion.reporting.condition_figures import contrast_figure
from inversion.reporting.exports import export
from inversion.reporting.landmarks import landmark_textgrid
from inversion.reporting.phones import PhoneTable
from inversion.reporting.plotting import load_scene
from inversion.reporting.trajectories import trajectory_figure
from inversion.workflows.contrasts import load_contrast
from inversion.workflows.study import tabulate
from inversion.workflows.study_files import TABLE_NAMES

PHONES = [(0.2, 0.3, "S"), (0.3, 0.45, "AA1"), (0.45, 0.65, "sp"), (0.65, 0.76, "S"), (0.76, 0.9, "P"), (0.9, 1, "IY0")]
WORDS = [(0.2, 0.45, "saw"), (0.65, 1, "spy")]
LABELS = {"word": [Interval(*word) for word in WORDS], "phone": [Interval(*phone) for phone in PHONES]}
NAMES = ("anna/01", "anna/02", "ben/01")


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines(), delimiter="\t"))


def column(path, name):
    return [row[name] for row in rows(path)]


def written(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return [name]


@pytest.fixture(scope="module")
def model(small_run):
    return inversion.load(small_run)


@pytest.fixture
def store(model, tmp_path, monkeypatch):
    """Stores results in out/. Each channel is a cosine, and ben's mouth is twice the size of anna's."""
    monkeypatch.chdir(tmp_path)

    def run(names=NAMES, labels=LABELS, tier="phone"):
        table = PhoneTable(model.names, tier)
        for name in names:
            scene = replace(sample_scene(title=name), labels=labels)
            smoothed = scene.estimate.smoothed * (2 if "ben" in name else 1)
            scene = replace(scene, estimates={"model": replace(scene.estimate, smoothed=smoothed)})
            export(scene, model, f"out/{name}")
            table.add(scene)
        table.write(Path("out/phones.tsv"))

    return run


def test_the_tables_hold_the_known_values(store):
    store()
    done = tabulate("out", written("m.csv", "file,dose,word\nanna/01.wav,-1.5,saw\nanna/02,2,=1+1\nben/1,3,x\n"))
    assert [path.stem for path in done.tables] == list(TABLE_NAMES) and not done.warnings
    tokens = rows("out/tokens.tsv")
    vowel = {"speaker": "anna", "word": "saw", "arpabet": "AA", "stress": "1", "height": "low", "position": "final"}
    assert tokens[1].items() >= (vowel | {"following_manner": "pause", "following_word": "spy", "dose": "-1.5"}).items()
    assert tokens[5]["my_word"] == "'=1+1" and len({token["token"] for token in tokens}) == 15
    assert float(tokens[0]["LA_mid"]) == pytest.approx(4.8) == float(tokens[10]["LA_mid"]) / 2
    assert float(tokens[0]["LA_mid_z"]) == pytest.approx(-(2**0.5), abs=0.05)
    assert float(tokens[10]["LA_mid_z"]) == pytest.approx(float(tokens[0]["LA_mid_z"]), abs=1e-3)
    points = rows("out/trajectories.tsv")[:55]
    times, values = np.array([(point["time_s"], point["LA"]) for point in points], float).T
    np.testing.assert_allclose(values, 8 + 3.2 * np.cos(4 * np.pi * times), atol=0.01)
    assert [(point["time"], point["start_event"]) for point in points[10:12]] == [("1", "FALSE"), ("0", "TRUE")]
    lips = next(row for row in rows("out/gestures.tsv") if (row["channel"], row["phone"]) == ("LA", "P"))
    assert (lips["maximum_constriction_s"], lips["amplitude"], lips["expected"]) == ("0.7500", "6.4", "TRUE")
    cluster = rows("out/clusters.tsv")[0]
    assert (cluster["cluster"], cluster["within_word"], cluster["status"]) == ("S P", "TRUE", "clear")
    assert float(cluster["overlap"]) == pytest.approx(1, abs=1e-3)
    assert column("out/recordings.tsv", "file") == list(NAMES)
    assert [(row["recordings"], row["dose"]) for row in rows("out/speakers.tsv")] == [("2", ""), ("1", "3")]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("speaker,file,age,note\nanna,01,1.5,é a\nanna,02,2,\nben,01,3,MS\n", "utf-8-sig"),
        (
            'sep=;\r\nMy study;;;\r\n\r\nSpeaker;File name;age;note;\r\nAnna;1;1,5;"é\na";\r\n'
            "anna;2;2;;\r\nben;1;3;MS;\r\n;;;;\r\n",
            "cp1252",
        ),
        ("path\tage\tnote\nC:\\data\\anna\\01.WAV\t1.5\té a\n./anna/02.wav \t2\t\nben/01.TextGrid\t3\tMS", "utf-16"),
    ],
)
def test_metadata_as_spreadsheets_save_it(store, text, encoding):
    store()
    tabulate("out", written("m.csv", text, encoding))
    found = [(row["speaker"].lower(), row["age"], row["note"]) for row in rows("out/recordings.tsv")]
    assert found == [("anna", "1.5", "é a"), ("anna", "2", ""), ("ben", "3", "MS")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,age\na,1\n", "no header line"),
        ("file,a,a\n01,1,2\n", "two columns are named a"),
        ("file,a\n01,1,5\n", "line 2 has 3 cells"),
        ("file;a\n01;1,234\n", "decimals or thousands"),
        ("file;a\n01;1,5\n02;1.200,5\n", "line 3, column a"),
        ("speaker,a\nanna,1\n,2\n", "line 3 names no speaker"),
        ("speaker,a\nanna,1\nanna,2\n", "lines 2 and 3 differ"),
        ("file,a\nother,1\n", "no row is for any file"),
    ],
)
def test_unclear_metadata_is_refused(store, text, cause):
    store(NAMES[:1])
    with pytest.raises(inversion.InversionError, match=cause):
        tabulate("out", written("m.csv", text))
    assert not Path("out/tokens.tsv").exists()
    with pytest.raises(inversion.InversionError, match="save the sheet as CSV"):
        Metadata("m.xlsx")


def test_tables_of_speakers_and_words_and_what_they_leave_out(store):
    store()
    files = written("f.csv", "file,speaker\n01,anna\n02,P7\n") + written("w.csv", "word,onset\nSPY,cluster\n")
    done = tabulate("out", files + written("s.csv", "participant,group\nP7,a\nben,b\nzoe,c\n"))
    found = [(row["file"], row["speaker"], row["group"]) for row in rows("out/recordings.tsv")]
    assert found == [("anna/02", "P7", "a"), ("anna/01", "anna", ""), ("ben/01", "ben", "b")]
    assert column("out/tokens.tsv", "onset")[:5] == ["", "", "cluster", "cluster", "cluster"]
    for said in ("no row for the file ben/01", "no row for the speaker anna", "such as line 4"):
        assert said in " ".join(done.warnings)


@pytest.mark.parametrize(
    ("names", "pattern", "speakers"),
    [
        (["anna/visit1/a", "anna/visit2/a", "ben_pre/a"], "", ["anna", "ben"]),
        (["P01_bat", "P01_bad", "P02_bat"], "", ["P01", "P02"]),
        (["bat/anna/a", "bat/ben/a"], "{speaker}/*", ["anna", "ben"]),
    ],
)
def test_speakers_come_from_the_paths(store, names, pattern, speakers):
    store(names, {})
    if pattern:
        with pytest.raises(inversion.InversionError, match="which folder is the speaker"):
            tabulate("out")
    done = tabulate("out", names=pattern)
    assert done.speakers == speakers and [path.stem for path in done.tables] == ["recordings", "speakers"]


def test_each_speaker_of_a_textgrid_has_their_own_rows(store):
    store(["talk"], {"A - phones": LABELS["phone"][:2], "B - phones": LABELS["phone"][3:]})
    tabulate("out")
    assert column("out/tokens.tsv", "speaker") == list("AABBB")
    assert [(row["speaker"], float(row["speech_s"])) for row in rows("out/recordings.tsv")] == [
        ("A", 0.25),
        ("B", 0.35),
    ]


@pytest.mark.parametrize(
    ("tier", "expected"),
    [("vowels", [("AA1", "low", "", ""), ("IY0", "high", "", "")]), ("word", [("saw", "", "pause", "spy")])],
)
def test_other_tiers_claim_no_context_that_they_lack(store, tier, expected):
    store(["a"], LABELS | {"vowels": LABELS["phone"][1::4]}, tier)
    tabulate("out")
    found = [(row["phone"], row["height"], row["following"], row["following_word"]) for row in rows("out/tokens.tsv")]
    assert found[: len(expected)] == expected and Path("out/gestures.tsv").exists() == (tier != "word")


def test_nothing_is_replaced_unasked_and_an_edited_result_is_named(store):
    store()
    tabulate("out")
    with pytest.raises(inversion.InversionError, match="already exists"):
        tabulate("out")
    Path("out/ben/01.csv").write_text("edited")
    done = tabulate("out", overwrite=True)
    assert done.speakers == ["anna"] and "has been edited" in done.failures[0]
    with pytest.raises(inversion.InversionError, match="never replaced"):
        tabulate("out", written("out/speakers.tsv", "speaker\tage\nanna\t3\n"), overwrite=True)


@pytest.fixture
def recordings(tmp_path, monkeypatch, small_corpus):
    monkeypatch.chdir(tmp_path)
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phones", [(0.05, 0.15, "B"), (0.15, 0.3, "AA1")], 0, 0.3))
    with inversion.Corpus(small_corpus) as corpus:
        for index, name in enumerate(NAMES):
            Path("in", name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(f"in/{name}.wav", corpus[index].audio[:4800] / abs(corpus[index].audio).max() / 2, 16000)
            grid.save(f"in/{name}.TextGrid", "short_textgrid", True)


def test_one_command_makes_the_tables_and_shards_make_the_same(cli, recordings, small_run):
    metadata = written("m.csv", "speaker,group\nanna,a\nben,b\n")
    arguments = ("invert", "in", "--model", small_run, "--metadata", *metadata)
    status, printed = cli(*arguments, "--out", "whole", "--format", "praat")
    assert status == 0 and "2 speakers" in printed
    assert "inversion tables" in cli(*arguments, "--out", "parts", "--shard", "1/2")[1]
    for shard in range(2):
        invert_files("in", "parts", small_run, Options(shard=(shard, 2), overwrite=True))
    tabulate("parts", metadata)
    whole, parts = rows("whole/tokens.tsv"), rows("parts/tokens.tsv")
    assert [(row["token"], row["group"]) for row in whole] == [(row["token"], row["group"]) for row in parts]
    z_scores = [[float(row["LA_mid_z"]) for row in table] for table in (whole, parts)]
    np.testing.assert_allclose(*z_scores, atol=0.01)
    assert cli("plot", "whole", "--by", "group,phone", "--out", "a.svg")[0] == 0
    assert "name a column" in cli("plot", "whole", "--out", "b.svg")[1]


def test_tables_never_mix_models_or_outlive_their_estimates(recordings, small_run, model):
    other = replace(model, scaling=replace(model.scaling, mean=model.scaling.mean + 1))
    write_model(other, Path("other.safetensors"))
    assert not invert_files("in/anna", "out", small_run, Options(tables=True)).failures
    assert column("out/speakers.tsv", "speaker") == ["anna"]
    later = invert_files("in/ben/01.wav", "out", small_run, Options(overwrite=True))
    assert "inversion tables" in later.notes[0]
    outcome = invert_files("in/anna/01.wav", "out", "other.safetensors", Options(tables=True, overwrite=True))
    assert "different models" in outcome.failures[0] and not Path("out/tokens.tsv").exists()


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reads_every_table(store):
    store()
    tabulate("out", written("m.csv", 'speaker,dose,note\nanna,-1,"5"" it\'s #1"\nben,2,é\n'))
    script = """for (path in Sys.glob("out/*.tsv")) stopifnot(nrow(read.delim(path)) == length(readLines(path)) - 1)
    d <- read.delim("out/trajectories.tsv"); cat(class(d$dose), class(d$start_event), class(d$LA_z), d$note[1])"""
    printed = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout
    assert printed == "integer logical numeric 5\" it's #1"


def test_a_condition_figure_draws_the_mean_of_the_speakers_means(store):
    store()
    tabulate("out")
    contrast = load_contrast("out", ["word"], ["arpabet=s", "word=spy,saw"], ["LA"], align="end", window=0.1)
    figure = contrast_figure(contrast)
    milliseconds, values = figure.axes[0].lines[1].get_data()
    np.testing.assert_allclose(values, 1.5 * (8 + 3.2 * np.cos(4 * np.pi * (0.3 + milliseconds / 1000))), atol=1e-3)
    assert [text.get_text() for text in figure.legends[0].texts] == [
        f"{w} (3 tokens, 2 speakers)" for w in ("spy", "saw")
    ]
    anna, ben = load_contrast("out/tokens.tsv", ["speaker"], ["manner!=vowel"], normalise=True).conditions
    np.testing.assert_allclose(anna.average().mean, ben.average().mean, atol=0.02)
    assert len(load_contrast("out", ["LA_mid"]).conditions) == 3
    for by, where, cause in (("speakr", [], "nearest are speaker"), ("word", ["word=sow"], "has word 'sow'")):
        with pytest.raises(inversion.InversionError, match=cause):
            load_contrast("out", [by], where)
    with pytest.raises(inversion.InversionError, match="15 lines"):
        load_contrast("out", ["token"])


def test_landmarks_are_drawn_and_named_for_their_phones():
    scene = replace(sample_scene(), labels=LABELS)
    lines = trajectory_figure(scene, ["LA"], landmarks=True).axes[-1].lines
    maxima = next(line for line in lines if line.get_marker() == "o")
    np.testing.assert_allclose(maxima.get_xydata(), [(time, 4.8) for time in (0.25, 0.75, 1.25, 1.75)], atol=1e-3)
    assert [entry.label for entry in landmark_textgrid(scene).getTier("LA gestures").entries][:2] == ["LA 1", "LA 2 P"]


@pytest.mark.parametrize(("targets", "shift"), [("real measurements", 20), ("synthetic speech", 0)])
def test_another_origin_is_removed_and_the_figure_says_so(targets, shift):
    scene = sample_scene()
    truth = Tracks(TRACT_VARIABLES[:2], scene.estimate.smoothed[:, :2] + [20, 0.1], 100)
    lips, protrusion = trajectory_figure(replace(scene, truth=truth, targets=targets), ["LA", "LP"]).axes[-2:]
    np.testing.assert_allclose(lips.lines[-1].get_ydata(), scene.estimate["LA"] + shift, atol=1e-3)
    assert any("moved by +20.0 mm" in text.get_text() for text in lips.texts) == bool(shift) and not protrusion.texts


def test_a_no_data_code_in_the_truth_is_masked(small_run, tmp_path):
    soundfile.write(tmp_path / "a.wav", sample_scene().audio, 16000)
    lines = [f"{frame / 100},{-999 if 50 < frame < 90 else 10 + frame % 3}\n" for frame in range(200)]
    (tmp_path / "a.csv").write_text("time_s,LA\n" + "".join(lines))
    scene = load_scene(tmp_path / "a.wav", [small_run], truth=tmp_path / "a.csv")
    assert np.nanmin(scene.truth["LA"]) == 10 and "masked" in scene.estimate.warnings[-1]

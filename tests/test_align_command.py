"""`inversion align`, and `invert` with transcripts, on Flite's speech, whose phones have known times."""

import csv
import json
import shutil
import subprocess
from difflib import SequenceMatcher

import numpy as np
import pytest
import soundfile

from inversion.audio.decoding import read_audio
from inversion.corpora.labels.files import read_labels
from inversion.workflows.transcripts import TranscriptFiles

TEXT = "She packed 12 blue boxes, and then went home to Gathercole."
WORDS = ["she", "packed", "twelve", "blue", "boxes", "and", "then", "went", "home", "to", "gathercole"]
WRONG = "Every morning my uncle would swim across the river."


def speak(text, path, voice="rms"):
    """Returns the phones, and their ends."""
    if not shutil.which("flite"):
        pytest.skip("flite is not installed")
    command = ["flite", "-voice", voice, "-psdur", "-t", text, "-o", path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return list(zip(*(item.upper().split(":") for item in printed.split())))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in/anna").mkdir(parents=True)
    speak(TEXT, tmp_path / "in/anna/a.wav")
    (tmp_path / "in/anna/a.txt").write_text(TEXT, "utf-16")
    return tmp_path


def texts(path, tier):
    return [interval.text for interval in read_labels(path)[tier] if interval.text]


def test_words_and_phones_cover_the_recording_at_the_synthesisers_times(cli, folder):
    names, ends = speak(TEXT, folder / "in/anna/a.wav")
    status, printed = cli("align", folder / "in", "--out", folder / "out")
    tiers = read_labels(folder / "out/anna/a.TextGrid")
    assert status == 0 and "gathercole" in printed and "model-labelled" in printed
    assert list(tiers) == ["word", "phone"] and texts(folder / "out/anna/a.TextGrid", "word") == WORDS
    assert tiers["phone"][-1].end == pytest.approx(soundfile.info(folder / "in/anna/a.wav").duration)
    assert {word.end for word in tiers["word"]} <= {phone.end for phone in tiers["phone"]}
    blocks = SequenceMatcher(None, names, [phone.text for phone in tiers["phone"]]).get_matching_blocks()
    errors = [tiers["phone"][b + step].end - float(ends[a + step]) for a, b, size in blocks for step in range(size - 1)]
    assert len(errors) > 20 and np.abs(errors).mean() < 0.016


def test_bad_files_are_named_and_the_rest_are_done(cli, folder):
    audio = read_audio(folder / "in/anna/a.wav")
    cases = {"wrong": (audio, WRONG), "silent": (0 * audio, TEXT), "empty": (audio, "..."), "tiny": (audio[:9], "a")}
    for name, (samples, text) in cases.items():
        soundfile.write(folder / f"in/{name}.wav", samples, 16000)
        (folder / f"in/{name}.lab").write_text(text)
    status, printed = cli("align", folder / "in", "--out", folder / "out")
    assert status == 1 and [path.name for path in (folder / "out").rglob("*.*")] == ["a.TextGrid"]
    assert "wrong.wav: its transcript does not match" in printed and "silent.wav: no speech" in printed
    assert "empty.wav: its transcript has no words" in printed and "error: " + str(folder / "in/tiny.wav") in printed

    assert cli("align", folder / "in/wrong.wav", "--force", "--out", folder / "out")[0] == 0
    assert texts(folder / "out/wrong.TextGrid", "word") == WRONG.lower().strip(".").split()
    assert texts(folder / "out/wrong.TextGrid", "doubt")[0].startswith("forced")


def test_static_is_marked_and_spoils_nothing_else(cli, folder):
    audio = 0.1 * read_audio(folder / "in/anna/a.wav")
    audio[16000:28000] = np.random.default_rng(0).uniform(-1, 1, 12000)
    soundfile.write(folder / "in/anna/b.wav", audio, 16000)
    (folder / "in/anna/b.txt").write_text(TEXT)
    status, printed = cli("align", folder / "in", "--out", folder / "out")
    clean, damaged = (read_labels(folder / f"out/anna/{name}.TextGrid") for name in "ab")
    assert status == 0 and "lost in static" in printed and texts(folder / "out/anna/b.TextGrid", "word") == WORDS
    assert [word.start for word in damaged["word"][-5:-1]] == pytest.approx(
        [word.start for word in clean["word"][-5:-1]], abs=0.03
    )


def test_zeros_round_a_tightly_cut_sentence_are_pauses(cli, folder):
    _, ends = speak(TEXT, folder / "in/anna/a.wav")
    audio = read_audio(folder / "in/anna/a.wav")[round(16000 * float(ends[0])) : round(16000 * float(ends[-2])) - 800]
    soundfile.write(folder / "in/anna/a.wav", np.pad(audio, 48000), 16000)
    assert cli("align", folder / "in", "--out", folder / "out")[0] == 0
    before, *_, after = read_labels(folder / "out/anna/a.TextGrid")["word"]
    assert before.text == after.text == ""
    assert (before.end, after.start) == pytest.approx((3, 3 + len(audio) / 16000), abs=0.04)


def test_recognised_phones_are_marked_wherever_they_go(cli, folder):
    (folder / "in/anna/a.txt").unlink()
    status, printed = cli("align", folder / "in", "--out", folder / "in")
    grid = folder / "in/anna/a.TextGrid"
    assert status == 0 and "no transcript" in printed and not texts(grid, "word")
    assert SequenceMatcher(None, speak(TEXT, folder / "b.wav")[0], texts(grid, "phone")).ratio() > 0.55
    assert "recognised without a transcript" in cli("invert", folder / "in", "--out", folder / "out")[1]
    status, printed = cli("align", folder / "in", "--out", folder / "in", "--overwrite")
    assert status == 1 and "never replaced" in printed


def test_a_transcript_finds_its_talker_and_a_model_without_phones_borrows_default(cli, folder, small_run):
    speak(WRONG, folder / "other.wav", "slt")
    first, second = read_audio(folder / "other.wav"), read_audio(folder / "in/anna/a.wav")
    channels = np.c_[np.r_[first, 0 * second], np.r_[0 * first, second]]
    soundfile.write(
        folder / "in/anna/a.wav", channels + np.random.default_rng(0).normal(0, 1e-4, channels.shape), 16000
    )
    assert cli("align", folder / "in", "--model", small_run, "--out", folder / "out")[0] == 0
    words = [word for word in read_labels(folder / "out/anna/a.TextGrid")["word"] if word.text]
    assert [word.text for word in words] == WORDS and words[0].start > len(first) / 16000


def test_invert_aligns_a_transcript_and_says_so(cli, folder):
    shutil.copy(folder / "in/anna/a.wav", folder / "in/wrong.wav")
    (folder / "in/wrong.txt").write_text(WRONG)
    (folder / "own.dict").write_text("GATHERCOLE G AE1 DH ER0 K OW2 L\n")
    status, printed = cli("invert", folder / "in", "--dictionary", folder / "own.dict", "--out", folder / "out")
    rows = list(csv.DictReader((folder / "out/phones.tsv").read_text().splitlines(), delimiter="\t"))
    assert status == 0 and "does not match" in printed and {row["file"] for row in rows} == {"anna/a"}
    assert " ".join(row["phone"] for row in rows if row["word"] == "gathercole") == "G AE1 DH ER0 K OW2 L"
    assert texts(folder / "out/anna/a.TextGrid", "word") == WORDS and not (folder / "out/wrong.TextGrid").exists()
    assert json.loads((folder / "out/anna/a.json").read_text())["alignment"]["origin"] == "model-labelled"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.TXT", "0 46797 She had 2 suits.", "She had 2 suits."),
        ("a.txt", "10 20 people came", "10 20 people came"),
        ("a.lab", "boy", "boy"),
        ("7.trans.txt", "b NO\na THIS ONE\n", "THIS ONE"),
        ("a.lab", "0 0.1 b\n0.1 0.3 oy\n", None),
        ("a.txt", "time_s\tLA\n" + "0.01\t12.5\n" * 50, None),
    ],
)
def test_what_counts_as_a_transcript(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    found = TranscriptFiles().find(tmp_path / "a.wav")
    assert (found and found.text) == expected

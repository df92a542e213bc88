"""From a label file to the rows of phones.tsv, and to the targets of `import labelled`."""

import csv
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from audio_samples import other_utterance, utterance
from praatio import textgrid
from reporting_samples import sample_scene

import inversion
from inversion.core.channels import TV_NAMES
from inversion.corpora.importing import import_corpus
from inversion.reporting.phones import PhoneTable
from inversion.workflows.labels import LabelFiles

SCENE = sample_scene()
ANNA = {"words": [(0.2, 0.8, "boy")], "phones": [(0.2, 0.4, "B"), (0.4, 0.8, "OY1")]}
BEN = {"words": [(1.2, 1.8, "me")], "phones": [(1.2, 1.4, "M"), (1.4, 1.8, "IY1")]}
BOY, ME = [("boy", "B"), ("boy", "OY1")], [("me", "M"), ("me", "IY1")]
BANANA = [("", letter) for letter in "banana"]


def named(tiers, pattern):
    return {pattern.format(name): intervals for name, intervals in tiers.items()}


BOTH = named(ANNA, "A - {}") | named(BEN, "B - {}")


def save_grid(path, tiers, start=0, end=2):
    grid = textgrid.Textgrid(start, end)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, start, end))
    grid.save(str(path), "long_textgrid", True)


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))


def tabled(folder, tier="phone", speech=SCENE.estimate.speech):
    """The words and phones of the table for a.wav's labels, and the warnings."""
    source = SimpleNamespace(path=folder / "a.wav", relative=folder / "a.wav")
    labels, warnings = LabelFiles(None, tier, 1).read(source, 2.0, speech)
    table = PhoneTable(TV_NAMES, tier)
    table.add(replace(SCENE, labels=labels, estimates={"model": replace(SCENE.estimate, speech=speech)}))
    table.write(folder / "phones.tsv")
    return [(row["word"], row["phone"]) for row in read_rows(folder / "phones.tsv")], " ".join(warnings)


def speech_between(start, end):
    return (SCENE.estimate.times > start) & (SCENE.estimate.times < end)


@pytest.mark.parametrize(
    ("tiers", "tier", "expected"),
    [
        (ANNA, "phone", BOY),
        (ANNA, "phones", BOY),
        (ANNA, "words", [("boy", "boy")]),
        (ANNA | {"segments": BEN["phones"]}, "phone", BOY),
        ({"Anna Lee - phone": ANNA["phones"], "Anna Lee - word": ANNA["words"]}, "phone", BOY),
        ({"ORT-MAU": ANNA["words"], "KAN-MAU": BEN["words"], "MAU": [(0, 0.2, "<p:>"), *ANNA["phones"]]}, "phone", BOY),
        (BOTH, "phone", BOY + ME),
        (BOTH, "B - phones", ME),
        (BOTH, "word", [("boy", "boy"), ("me", "me")]),
        (named(ANNA, "{}@A") | named(BEN, "{}@B"), "phone", BOY + ME),
        (BOTH | {"B - words": [], "B - phones": []}, "A - phones", BOY),
        (BOTH | {"B - words": [], "B - phones": ANNA["phones"]}, "B - phones", [("", "B"), ("", "OY1")]),
        (named(ANNA | {"vowels": [(0.4, 0.8, "OY1")]}, "A - {}"), "A - vowels", BOY[1:]),
        ({"words": [(0.2, 0.8, "breath")]}, "word", [("breath", "breath")]),
    ],
)
def test_tiers_are_found_with_their_own_speakers_words(tmp_path, tiers, tier, expected):
    save_grid(tmp_path / "a.TextGrid", tiers)
    assert tabled(tmp_path, tier) == (expected, "")


def test_another_speakers_tier_does_not_stand_in(tmp_path):
    save_grid(tmp_path / "a.TextGrid", named(ANNA, "A - {}"))
    rows, warning = tabled(tmp_path, "B - phones")
    assert not rows and warning.endswith("--tier chooses from: A - words, A - phones")


def test_a_speaker_who_is_not_heard_in_a_channel_gets_no_rows_there(tmp_path):
    save_grid(tmp_path / "a.TextGrid", BOTH)
    assert tabled(tmp_path, speech=speech_between(1, 2))[0] == ME


def test_a_textgrid_is_preferred_to_a_transcript(tmp_path):
    (tmp_path / "a.lab").write_text("boy")
    save_grid(tmp_path / "a.TextGrid", ANNA)
    assert tabled(tmp_path) == (BOY, "")


@pytest.mark.parametrize(
    ("shift", "start", "end", "expected"),
    [
        (0.8, 0.8, 2.8, []),  # cut from a longer recording, with its times
        (0.03, 0.03, 2.03, []),
        (0.7, 0, 2.7, []),  # the audio's start was cut off
        (-0.2, 0, 1.3, []),  # the audio's start was padded
        (1.5, 0, 9, []),
        (0, 0, 1, BANANA),  # only the end differs
        (0, 0, 3, BANANA),
    ],
)
def test_spans_that_differ_give_a_message_and_no_wrong_row(tmp_path, shift, start, end, expected):
    phones = [(shift + (index + 2) / 10, shift + (index + 3) / 10, text) for index, text in enumerate("banana")]
    save_grid(tmp_path / "a.TextGrid", {"phones": phones}, start, end)
    rows, warning = tabled(tmp_path, speech=speech_between(0.7, 1.3) if shift < 0 else speech_between(0.15, 0.85))
    assert rows == expected and "the spans differ" in warning


def write_table(path, title, overwrite=False, tier="phone", model="first", labels=SCENE.labels):
    table = PhoneTable(TV_NAMES, tier, model=model)
    table.add(replace(SCENE, title=title, labels=labels))
    table.write(path, overwrite)
    return {(row["file"], row["tier"], row["model"]) for row in read_rows(path)}


@pytest.mark.parametrize(
    ("change", "cause"), [({"model": "second"}, "the model first"), ({"tier": "word"}, "tier 'phone'")]
)
def test_models_and_tiers_are_never_mixed(tmp_path, change, cause):
    path = tmp_path / "phones.tsv"
    write_table(path, "a")
    before = path.read_text()
    with pytest.raises(inversion.InversionError, match=cause):
        write_table(path, "b", **change)
    assert path.read_text() == before
    assert write_table(path, "b", True, **change) == {("b", change.get("tier", "phone"), change.get("model", "first"))}


def test_later_recordings_are_added_and_redone_ones_replaced(tmp_path):
    path = tmp_path / "phones.tsv"
    write_table(path, "-a")
    path.write_bytes(path.read_text().replace("\t8", "\t-8").encode("utf-16"))  # as a spreadsheet saves it
    before = path.read_text("utf-16")
    assert len(write_table(path, "b")) == 2 and path.read_text().startswith(before)
    assert write_table(path, "-a", labels={}) == {("b", "phone", "first")}


def test_a_table_that_names_no_model_and_a_foreign_file_are_kept(tmp_path):
    path = tmp_path / "phones.tsv"
    write_table(path, "a")
    unmarked = "".join(line.rsplit("\t", 2)[0] + "\n" for line in path.read_text().splitlines())
    for content, cause in ((unmarked, "does not name"), ("my notes", "already exists")):
        path.write_text(content)
        with pytest.raises(inversion.InversionError, match=cause):
            write_table(path, "b")


@pytest.fixture
def imported(tmp_path):
    """Imports S1/, after giving each of its label files some audio."""
    (tmp_path / "S1").mkdir()

    def run():
        for path in list((tmp_path / "S1").iterdir()):
            soundfile.write(path.with_suffix(".wav"), SCENE.audio, 16000)
        quality = import_corpus("labelled", tmp_path / "S1", tmp_path / "a.h5")
        with inversion.Corpus(tmp_path / "a.h5") as corpus:
            return {entry.name: corpus.read(entry) for entry in corpus.entries}, quality

    return run


def test_twins_in_any_alphabet_and_format_get_the_same_targets(tmp_path, imported):
    for name, labels in {"arpabet": "S AH NG K", "lower": "s ah ng k", "sampa": "s V N k", "ipa": "s ʌ ŋ kʰ"}.items():
        phones = [((index + 1) / 4, (index + 2) / 4, label) for index, label in enumerate(labels.split())]
        save_grid(tmp_path / f"S1/{name}.TextGrid", {"phones": phones})
    (tmp_path / "S1/ipa.lab").write_text("sunk")
    rows = [(0, 4, "h#"), (4, 8, "s"), (8, 12, "ah"), (12, 16, "ng"), (16, 19, "kcl"), (19, 20, "k"), (20, 32, "h#")]
    for name, scale in (("timit.phn", 1000), ("htk.lab", 625000)):
        (tmp_path / "S1" / name).write_text("".join(f"{a * scale} {b * scale} {text}\n" for a, b, text in rows))
    utterances, quality = imported()
    assert len(utterances) == 6 and not quality.skipped
    for one in utterances.values():
        assert one.text == "s ah ng k"
        np.testing.assert_array_equal(one.tracks.values, utterances["S1/arpabet"].tracks.values)


def test_a_stray_label_masks_only_its_stretch(tmp_path, imported):
    save_grid(tmp_path / "S1/a.TextGrid", {"phones": [*ANNA["phones"], (1, 1.1, "DON'T"), *BEN["phones"]]})
    utterances, quality = imported()
    masked = np.isnan(utterances["S1/a"].tracks.at(np.array([0.3, 0.7, 1.05, 1.3]), ["LA"]))
    assert masked.ravel().tolist() == [False, False, True, False] and "DON'T" in quality.warnings[0].cause


def test_each_speaker_of_a_textgrid_is_imported_with_the_other_masked(tmp_path, imported):
    save_grid(tmp_path / "S1/a.TextGrid", BOTH)
    utterances = imported()[0].values()
    assert [(one.speaker, one.text) for one in utterances] == [("A", "boy"), ("B", "me")]
    masked = [np.isnan(one.tracks.at(np.array([0.5, 1.5]), ["LA"])).ravel().tolist() for one in utterances]
    assert masked == [[False, True], [True, False]]


def test_each_speaker_is_imported_with_their_own_channel(tmp_path):
    first, second = utterance(), other_utterance()
    channels = np.c_[np.r_[0 * first, second], np.r_[first, 0 * second]]
    soundfile.write(tmp_path / "a.wav", channels, 16000)
    turn, end = len(first) / 16000, len(channels) / 16000
    tiers = {"A - phones": [(0.5, turn - 0.5, "AA1")], "B - phones": [(turn + 0.5, end - 0.5, "IY1")]}
    save_grid(tmp_path / "a.TextGrid", tiers, end=end)
    import_corpus("labelled", tmp_path, tmp_path / "a.h5")
    with inversion.Corpus(tmp_path / "a.h5") as corpus:
        assert {one.speaker: one.audio[: len(first)].any() for one in corpus} == {"A": True, "B": False}

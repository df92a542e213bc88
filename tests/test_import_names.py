"""Speakers and texts from the ways in which labs name folders and files: found rightly, or asked for."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from import_samples import causes, import_into, lip_truth, rows, save_mview, save_table, sound, talker, textgrid

from inversion.core.errors import InversionError
from inversion.corpora.folders import speaker_folders, speaker_name
from inversion.corpora.prompts import FileName, infer_prompts

WORDS = ["bat", "pat", "heed", "hid", "big_cat", "who'd", "café", "sad", "boot", "tea", "key", "say"]
CODES = ["IA", "MJ", "NE"]


@pytest.fixture
def imported(tmp_path):
    return partial(import_into, tmp_path)


def save(folder, *names):
    for name in names:
        save_table(folder / f"{name}.csv", lambda times: {"LA": lip_truth(times)}, rate=20)


def named(style, texts=12, repeats=3):
    """Names in this style for two speakers, who read in different orders; and the true text of each."""
    names, truth = [], []
    for seed, speaker in enumerate(["S01", "S02"]):
        order = np.random.default_rng(seed).permutation(texts * repeats)
        for count, (text, repeat) in zip(order, product(range(texts), range(repeats))):
            fields = {"s": speaker, "t": text + 1, "r": repeat + 1, "n": count + 1, "word": WORDS[text % 12]}
            fields |= {
                "code": CODES[repeat % 3],
                "how": ["fast", "slow", "loud"][repeat % 3],
                "letter": "abc"[repeat % 3],
            }
            fields |= {"again": ["", "_2", "_3"][repeat % 3], "odd": ["noise", "delay", "babble"][repeat % 3]}
            names.append(FileName(speaker, style.format(**fields)))
            truth.append(text)
    return names, truth


FOUND = """sent{t:02}_rep{r} rep{r}_sent{t:02} {s}_T{t:02}_R{r} {word}_{r} {word}{r} {r}_{word} {s}_{word}_{r:02}
{s}-item{t}-take{r} Sentence{t}Rep{r} {t:03}_rep{r} {t:03}_r{r} block{r}_{t:02} {how}_{t:02} {t:02}_{how} {word}_{how}
{n:04}_{word} {word}_{n:03} trial{n}_{word} {s}{code}{t:02} sent{t}{letter} {t:02}{again} {word}{again} tp{t:03}{again}
{s}_2024-03-0{r}_{t:02} sub-{s}_ses-{r}_task-{word} exp2_{s}_stim_{t}_{code} {word}_({r}) sent{t}/take{r}
{word}/rep{r} say_{word}_again_{r} word_{t}_{r}""".split()  # noqa: SIM905
OPEN = """{t:02}_{code} {code}_{t:02} {t}_{r} {r}_{t} {t:02}{letter} L{r}_N{t} {word}_{odd} {word}_{code} {odd}/{t}
S{t:02}_T{r} block{r}_trial{t} trial{t}_rep{r} {t}/take{r} {odd}_{word}_{r} {n}_{t:02} {t:02}_{odd}_{r}""".split()  # noqa: SIM905


@pytest.mark.parametrize("style", FOUND)
def test_usual_names_give_their_texts(style):
    names, truth = named(style)
    texts = infer_prompts(names).texts
    assert len(set(zip(texts, truth))) == len(set(texts)) == 12


def test_a_listed_word_may_be_one_that_labels_numbers_elsewhere():
    words = [*WORDS, "day", "run", "word"]
    texts = infer_prompts([FileName("anna", f"{word}_{take}") for take in (1, 2) for word in words]).texts
    assert texts == [word.replace("_", " ") for word in words] * 2


@pytest.mark.parametrize("style", FOUND + OPEN)
def test_no_style_leaks_at_any_size(style):
    for texts, repeats in product([2, 3, 6, 12], [2, 3, 10]):
        names, truth = named(style, texts, repeats)
        try:
            found = infer_prompts(names).texts
        except InversionError as question:
            assert "which part" in str(question) and "--names" in str(question)
        else:
            assert len(set(zip(found, truth))) == texts, (texts, repeats)


@pytest.mark.parametrize(
    ("layout", "root"),
    [
        ("{who}", ""),
        ("{who}/visit{n}", ""),
        ("{who}/Session {n}/wav", ""),
        ("session{n}/{who}", ""),
        ("{who}_day{n}", ""),
        ("{who}/2024-03-0{n}/fast", ""),
        ("train/dr{n}/{who}", ""),
        ("patients/{who}/pre", ""),
        ("{who}/visit{n}", "{who}"),
        ("{who}/sent0{n}", "{who}"),
        ("{who}/visit{n}", "{who}/visit{n}"),
    ],
)
@pytest.mark.parametrize("people", [("anna", "ben"), ("S1", "S2")])
def test_speakers_are_the_people(layout, root, people):
    for asked in people:
        top = Path("/lab/study", root.format(who=asked, n=1))
        files = {Path("/lab/study", layout.format(who=who, n=n), "a.csv"): who for who in people for n in (1, 2)}
        files = {path: who for path, who in files.items() if path.is_relative_to(top)}
        assert [speaker_name(folder) for folder in speaker_folders(list(files), top)] == list(files.values())


@pytest.mark.parametrize("layout", ["P0{n}/{other}/a", "{other}/subj{n}/a", "1{n}/{other}/1{n}-{other}-7"])
def test_codes_tell_the_speakers_level(layout):
    files = {Path("/lab", layout.format(n=n, other=other)): n for n in (1, 2) for other in ("lecture", "story")}
    assert [int(folder.name[-1]) for folder in speaker_folders(list(files), Path("/lab"))] == list(files.values())


def test_unclear_folders_and_names_are_asked_about_and_the_offered_answer_works(tmp_path, imported):
    save(
        tmp_path / "lab", *(f"{a}/{b}/0{t}_{c}" for a in ("anna", "ben") for b in "xy" for t in "12" for c in CODES[:2])
    )
    with pytest.raises(
        InversionError, match=r'which folder is the speaker\? Pass --names "{speaker}/\*/\*" if it is anna'
    ):
        imported("folder", tmp_path / "lab")
    with pytest.raises(InversionError, match=r'--names "{speaker}/\*/{text}_\*" if it is 01'):
        imported("folder", tmp_path / "lab", names="{speaker}/*/*")
    assert not (tmp_path / "corpus.h5").exists()
    utterances, _ = imported("folder", tmp_path / "lab", names="{speaker}/*/{text}_*")
    assert len(utterances) == 16
    assert {(one.speaker, one.text) for one in utterances.values()} == set(product(["anna", "ben"], "12"))
    for pattern, cause in (("{speaker}/*/{text}_rep*", "does not fit"), ("{word}", "use {speaker}")):
        with pytest.raises(InversionError, match=cause):
            imported("folder", tmp_path / "lab", names=pattern)


def test_the_command_shows_what_it_inferred(tmp_path, cli):
    save(tmp_path / "lab", *(f"S0{s}_T0{t}_R{r}" for s in "12" for t in "567" for r in "12"))
    status, printed = cli("import", "folder", tmp_path / "lab", "--out", tmp_path / "c.h5")
    assert status == 0 and "from file names, with their numbers of texts: S01 (3), S02 (3)" in printed
    assert "Texts, from file names: 3" in printed and "S01/S01_T05_R1, S01/S01_T05_R2, S02/S02_T05_R1" in printed


def test_numbered_takes_are_kept_with_a_warning_until_their_texts_are_given(tmp_path, imported):
    save(tmp_path / "lab", *(f"{who}/take{n}" for who in ("anna", "ben") for n in range(2)))
    utterances, quality = imported("folder", tmp_path / "lab")
    assert [one.text for one in utterances.values()] == ["0", "1", "0", "1"] and "--texts" in quality.warnings[0].cause
    listed = tmp_path / "lab/prompts.csv"
    listed.write_text("Speaker;File;Prompt\nanna;take0.wav;Go!\nAnna;take1;go\nben;take0;Stop\n")
    with pytest.raises(InversionError, match="take1 of speaker ben it gives no text"):
        imported("folder", tmp_path / "lab", texts=listed)
    listed.write_text(listed.read_text() + ";ben/take1;Go\n", "utf-16")
    utterances, quality = imported("folder", tmp_path / "lab", texts=listed)
    assert [one.text for one in utterances.values()] == ["go", "go", "stop", "go"]
    assert not quality.warnings and not quality.skipped


def test_words_are_the_texts_only_if_every_recording_has_them(tmp_path, imported):
    save(tmp_path / "anna", "sent1", "sent2")
    (tmp_path / "anna/sent1.TextGrid").write_text(textgrid({"word": [(0, 1, "Go")]}))
    assert [one.text for one in imported("folder", tmp_path / "anna")[0].values()] == ["1", "2"]
    (tmp_path / "anna/sent2.txt").write_text("0 16000 Go.\n")
    assert [one.text for one in imported("folder", tmp_path / "anna")[0].values()] == ["go", "go"]


def save_usc(folder, speaker, first, transcription):
    name = f"usctimit_ema_{speaker}_{first:03}_{first + 4:03}"
    sensors = talker(np.arange(200) / 100)
    signals = {name: (100, rows(sensors[name])) for name in ("UL", "LL")}
    save_mview(folder / speaker / f"mat/{name}.mat", {"AUDIO": (16000, sound(2))} | signals)
    if transcription:
        (folder / speaker / "trans").mkdir(exist_ok=True)
        (folder / speaker / f"trans/{name}.trans").write_text(transcription)


def test_usc_timit_is_cut_into_sentences_so_that_none_spans_a_split(tmp_path, imported):
    save_usc(
        tmp_path / "usc",
        "f1",
        1,
        "0,0.2,sil,,,\n0.2,0.5,g,go,Go, now,5\n0.5,0.8,ow,go,Go, now,5\n0.8,1.2,sil,,,\n1.2,2.1,s,see,See it,6\n",
    )
    save_usc(
        tmp_path / "usc", "f1", 6, "0.1,-0.2,s,see,See it,6\n0,0.4,ih,it,See it,6\n0.4,0.6,sil,,,\n0.6,2,n,no,No,7\n"
    )
    utterances, quality = imported("mview", tmp_path / "usc")
    assert [(one.text, len(one.audio)) for one in utterances.values()] == [
        ("5", 16000),
        ("6", 16000),
        ("6", 8000),
        ("7", 24000),
    ]
    go, *_, no = utterances.values()
    assert go.labels["word"][1] == (0.2, 0.8, "go") and no.labels["phone"][1] == pytest.approx((0.1, 1.5, "n"))
    np.testing.assert_allclose(no.tracks["LA"], lip_truth(no.tracks.times + 0.5), atol=0.01)
    assert quality.seconds == 4 and quality.table()[0]["samples"] == 400

    save_usc(tmp_path / "usc", "m3", 6, "")
    utterances, quality = imported("mview", tmp_path / "usc")
    assert [one.text for one in utterances.values()] == ["001_005", *["006_010"] * 4]
    assert ".trans" in causes(quality.warnings)["M3"]

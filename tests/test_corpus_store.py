import itertools
import subprocess
import sys
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from import_samples import save_table

from inversion.core.channels import TRACT_VARIABLES
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval, Utterance
from inversion.corpora.splits import SplitRule, split_corpora
from inversion.corpora.store import Corpus, write_corpus


def utterance(name, channels=TRACT_VARIABLES):
    random = np.random.default_rng(len(name))
    tracks = Tracks(channels, random.standard_normal((9, len(channels)), np.float32), 145.645, 0.01)
    audio = 1e-4 * random.standard_normal(900, np.float32)
    return Utterance(name, "Zoë", audio, tracks, "measured", "déjà", {"word": [Interval(0, 0.05, "déjà")]}, "test")


def test_utterances_come_back_whole_and_absent_channels_stay_absent(tmp_path):
    written = [utterance("a/b", TRACT_VARIABLES[:6]), utterance("c", TRACT_VARIABLES[::-1])]
    write_corpus(tmp_path / "c.h5", written)
    for old, new in zip(written, Corpus(tmp_path / "c.h5"), strict=True):
        assert (new.name, new.speaker, new.text, new.labels, new.split) == (old.name, "Zoë", "déjà", old.labels, "test")
        np.testing.assert_allclose(new.audio, old.audio, atol=1e-8)
        np.testing.assert_array_equal(new.tracks.values, old.tracks.at(old.tracks.times, new.tracks.names))


def test_nothing_is_overwritten_or_half_written_and_bad_files_are_named(tmp_path):
    write_corpus(path := tmp_path / "c.h5", [utterance("a")])
    for overwrite, cause in ((False, "already exists"), (True, "two utterances")):
        with pytest.raises(InversionError, match=cause):
            write_corpus(path, [utterance("b")] * 2, overwrite=overwrite)
    with Corpus(path) as corpus:
        assert list(tmp_path.iterdir()) == [path] and corpus[0].name == "a"
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:3000])
    for name, cause in (("c.h5", "newer"), ("cut.h5", "damaged"), ("none.h5", "no such")):
        with pytest.raises(InversionError, match=f"{name}: .*{cause}"):
            Corpus(tmp_path / name)


@pytest.mark.parametrize("room", [500, 300_000, 3_000_000])
def test_a_full_disk_gives_one_message(tmp_path, room):
    pytest.importorskip("resource")
    for number in range(4):
        save_table(tmp_path / f"S1/a{number}.csv", lambda times: {"LA": times}, seconds=30, audio_seconds=30)
    code = f"""
import resource, sys
from inversion.cli import main
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
main(["import", "folder", "S1", "--out", "out/c.h5"])"""
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    complaints = [line for line in run.stderr.splitlines() if not line.startswith("importing")]
    assert (run.returncode, complaints) == (1, ["error: out/c.h5: cannot be written: File too large"])
    assert not list((tmp_path / "out").iterdir())


def grid(speakers, texts, mark=lambda speaker, text: "", own_texts=False):
    entries = [
        SimpleNamespace(
            name=f"s{s}/{t}-{take}",
            speaker=f"s{s}",
            text=f"Text {s * own_texts} {t}" + "!" * take,
            split=mark(s, t),
            audio_digest=(s, t, take),
        )
        for s, t, take in itertools.product(range(speakers), range(texts), range(2))
    ]
    return SimpleNamespace(entries=entries, path="corpus.h5")


def disjoint(split, key):
    return all(not {key(e) for e in a} & {key(e) for e in b} for a, b in itertools.combinations(split[:3], 2))


@pytest.mark.parametrize("speakers", [1, 3, 4, 12])
@pytest.mark.parametrize("own_texts", [False, True])
@pytest.mark.parametrize("marked", ["", "text", "speaker"])
def test_the_default_split_never_leaks(speakers, own_texts, marked):
    def mark(speaker, text):
        return marked and ("test" if (text < 5 if marked == "text" else speaker == 0) else "train")

    (split,) = split_corpora([grid(speakers, 20, mark, own_texts)], SplitRule())
    assert all(split[:3]) and disjoint(split, lambda entry: entry.text.rstrip("!"))
    assert speakers < 4 or disjoint(split, lambda entry: entry.speaker)
    assert not marked or {entry.split for entry in split.test} == {"test"}


def test_a_speaker_split_keeps_all_of_the_standard_test_speakers():
    corpus = grid(10, 8, lambda speaker, _: "test" if speaker < 2 else "train")
    (split,) = split_corpora([corpus], SplitRule("speaker"))
    assert len(split.test) == 32 and sum(map(len, split[:3])) == 160 and disjoint(split, lambda entry: entry.speaker)


def test_one_corpus_does_not_train_on_anothers_test_texts():
    first, second = split_corpora([grid(1, 20), grid(2, 20, lambda *_: "train")], SplitRule())
    assert first.test and not {e.text for e in first.test} & {e.text for e in second.train + second.validation}


def test_a_list_gives_the_parts(tmp_path):
    rule = SplitRule(listing=str(tmp_path / "parts.csv"))
    (tmp_path / "parts.csv").write_text('\ufeffMy split\nname;part\n\nS0;Train\n"s1",dev\ns2\ttest\n')
    (split,) = split_corpora([grid(4, 3)], rule)
    assert [{entry.speaker for entry in part} for part in split[:3]] == [{"s0"}, {"s1"}, {"s2"}]
    (tmp_path / "parts.csv").write_text("s0 train\ns9 test\n")
    with pytest.raises(InversionError, match="line 2: no speaker or utterance is called 's9'"):
        split_corpora([grid(4, 3)], rule)

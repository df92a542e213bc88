"""The readers and the geometry on real recordings, where they are at hand."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from import_samples import save_audio, steepness_and_sticking

from inversion.corpora.discovery import Item, Listing
from inversion.corpora.geometry import Traces, derive_variables
from inversion.corpora.importing import import_corpus
from inversion.corpora.labels.textgrids import read_textgrid
from inversion.corpora.prompts import FileName, infer_prompts
from inversion.corpora.quality import Quality
from inversion.corpora.readers import READERS, xrmb
from inversion.corpora.speakers import mask_speaker
from inversion.corpora.store import Corpus
from inversion.corpora.wall import as_points


def convert(frames, palate=None, pharynx=None):
    sensors = dict(zip(xrmb.PELLETS, as_points(frames.reshape(len(frames), -1, 2)).T))
    traces = Traces(*(path and as_points(np.loadtxt(path) / 1000) for path in (palate, pharynx)))
    return {name: variable.values for name, variable in derive_variables(sensors, traces).variables.items()}


def first_utterance(format, source, tmp_path, **options):
    quality = import_corpus(format, source, tmp_path / "corpus.h5", overwrite=True, **options)
    with Corpus(tmp_path / "corpus.h5") as corpus:
        return corpus[0], quality


def during(utterance, channel, phones):
    middles = [(phone.start + phone.end) / 2 for phone in utterance.labels["phone"] if phone.text in phones]
    return utterance.tracks.at(np.array(middles), [channel])[:, 0]


def test_the_full_xrmb_listing_pairs_up(real_data):
    files = [Path(line) for line in (real_data / "xrmb-file-listing.txt").read_text().splitlines()]
    listing = Listing(Path(), files, Quality())
    items = xrmb.find(listing)
    listing.report_unclaimed("pellet file")
    assert len({(item.speaker, item.name) for item in items}) == len(items) == 5628
    assert sum(bool(item.labels) for item in items) == 5042
    assert len({item.speaker for item in items}) == 48
    assert {item.speaker for item in items if item.split == "test"} == xrmb.TEST_SPEAKERS
    unpaired = Counter(Path(name).name[:2] + Path(name).suffix for name, _ in listing.quality.skipped)
    assert unpaired == {"tp.txy": 14, "tp.wav": 2, "ta.wav": 900}


def test_jw13_vowels_order_as_phonetics_expects(real_data):
    folder = real_data / "xrmb-pellets"
    _, *rows = csv.reader((folder / "JW13_vowels.csv").read_text().splitlines())
    vowels = np.array([row[1] for row in rows])
    found = convert(np.array([row[2:] for row in rows], float), folder / "JW13_PAL.DAT", folder / "JW13_PHA.DAT")
    location, degree = (
        {vowel: np.nanmedian(found[name][vowels == vowel]) for vowel in set(vowels)} for name in ("TBCL", "TBCD")
    )
    assert location["IY"] < location["EH"] < location["AA"] < location["AO"]
    assert degree["IY"] < min(degree["IH"], degree["EH"], degree["AE"])


def test_jw11_frames_are_plausible_with_the_traced_or_an_estimated_wall(real_data):
    frames = scipy.io.loadmat(real_data / "xrmb-pellets/JW11_frames.mat")["xrmb"]
    traced = convert(frames, *(real_data / "xrmb-native/JW11" / name for name in ("PAL.DAT", "PHA.DAT")))
    estimated = convert(frames)
    limits = {"LA": (15, 60), "LP": (0, 25), "TTCD": (-2, 35), "TTCL": (15, 90), "TBCD": (-2, 25), "TBCL": (25, 180)}
    for name, (low, high) in limits.items():
        assert len(traced[name]) == 43260 and low < traced[name].min() and traced[name].max() < high
        assert np.corrcoef(traced[name], estimated[name])[0, 1] > 0.99


@pytest.mark.parametrize(
    ("format", "file", "speaker"),
    [
        ("xrmb", "xrmb-native/JW11/tp105.txy", "JW11"),
        ("mview", "hprc/F01_B01_S01_R01_N.mat", "F01"),
        ("est", "mocha/fsew0_001.ema", "fsew0"),
        ("folder", "sensors/sf2/s01.csv", "sf2"),
        ("folder", "sensors/mo1/s02.csv", "mo1"),
        ("folder", "stem-e2va/test/CXY/CXYFIS16.csv", "CXY"),
        ("folder", "stem-e2va/test/DPM/DPMMS13.csv", "DPM"),
    ],
)
def test_measured_locations_neither_jump_nor_stick(real_data, format, file, speaker):
    item = Item(real_data / file, speaker, "")
    tracks = mask_speaker([READERS[format].read(item).tracks]).split()[0].tracks
    sensors = {name[:-2]: tracks[name] + 1j * tracks[name[:-1] + "y"] for name in tracks.names if name.endswith("_x")}
    for traces in (READERS[format].traces(item), Traces()):
        variables = derive_variables(sensors, traces).variables
        for name in ("TTCL", "TBCL"):
            values, used = variables[name]
            steepest, stuck = steepness_and_sticking(values, [sensors[sensor] for sensor in used])
            assert steepest < 8 and stuck < 0.03, name


def test_jw11_tongue_tip_rises_for_each_s(real_data, tmp_path):
    utterance, quality = first_utterance("xrmb", real_data / "xrmb-native", tmp_path)
    fricatives, vowels = during(utterance, "TTCD", ["S"]), during(utterance, "TTCD", ["AA1"])
    assert len(fricatives) == 9 and fricatives.max() < 10 < 20 < vowels.min() and not quality.warnings


def test_hprc_closes_lips_and_tongue_where_labelled(real_data, tmp_path):
    utterance, _ = first_utterance("mview", real_data / "hprc", tmp_path)
    assert (utterance.speaker, utterance.text) == ("F01", "the birch canoe slid on the smooth planks")
    assert during(utterance, "LA", ["B", "M", "P"]).max() < np.percentile(utterance.tracks["LA"], 25)
    assert during(utterance, "TBCD", ["K", "NG"]).max() < during(utterance, "TBCD", ["AA1", "AE1"]).min()


def test_mocha_reports_its_short_tracks(real_data, tmp_path):
    utterance, quality = first_utterance("est", real_data / "mocha", tmp_path)
    assert during(utterance, "VEL", ["s", "z", "f"]).max() < 0 < during(utterance, "VEL", ["breath"]).min()
    assert any("1.93 s" in warning.cause for warning in quality.warnings)


def test_tada_audio_is_silent_while_the_lips_are_shut(real_data, tmp_path):
    utterance, _ = first_utterance("tada", real_data / "tada/pipe_traj_mv.mat", tmp_path)
    assert (utterance.text, len(utterance.audio), len(utterance.tracks.values)) == ("pipe", 7200, 90)
    silent = np.abs(utterance.audio.reshape(45, 160)[:, 40:120]).max(axis=1) < 0.02
    np.testing.assert_array_equal(silent[5:], utterance.tracks["LA"][1::2][5:] < -0.4)


def test_stem_e2va_keeps_its_coordinates(real_data, tmp_path):
    utterance, quality = first_utterance("folder", real_data / "stem-e2va/test/CXY", tmp_path)
    assert (utterance.name, utterance.text, len(utterance.tracks.names)) == ("CXY/CXYFIA13", "13", 10)
    assert all(row["measured"] == row["samples"] for row in quality.table()) and not quality.skipped


@pytest.mark.parametrize("name", ["JW18_tp017", "JW31_tp053"])
def test_xrmb_textgrids_with_tiny_overlaps(real_data, name):
    phones = read_textgrid(real_data / f"xrmb-textgrids/{name}.TextGrid")["phone"]
    assert len(phones) > 50 and (np.diff([phone[:2] for phone in phones], axis=0) > 0).all()


def test_a_real_ag501_sweep(real_data, tmp_path):
    source = real_data / "native/ag501"
    stored = np.fromfile(source / "0023.pos", "<f4", offset=4096).reshape(-1, 16, 7)
    utterance, _ = first_utterance("ag501", source, tmp_path)
    assert (utterance.tracks.rate, len(utterance.tracks.names)) == (250, 27)
    np.testing.assert_array_equal(utterance.tracks["CH7_y"], stored[:, 6, 2])
    sensors = "JAW=4,TD=5,TB=6,TT=7,UL=8,LL=9"
    plain, again = (first_utterance("ag501", source, tmp_path, sensors=sensors, reference=r)[0] for r in ("", "1,2,3"))
    np.testing.assert_allclose(plain.tracks["LA"], np.hypot(*(stored[:, 7] - stored[:, 8]).T[[0, 2]]), atol=1e-3)
    # The lab has corrected it already, so correcting it again must change next to nothing.
    assert len(plain.tracks.names) == 6 and np.abs(plain.tracks.values - again.tracks.values).max() < 1


def test_a_real_wave_table_and_its_reference_of_six_degrees(real_data, tmp_path):
    """Its sensors 1, 9, 14, 15 and 16 move as one body, so holding the first still must hold the others."""
    save_audio(tmp_path / "S1/a.wav")
    shutil.copy(real_data / "native/ndi/Example3.tsv", tmp_path / "S1/a.tsv")
    raw, held = (first_utterance("ndi", tmp_path / "S1", tmp_path, reference=r)[0].tracks for r in ("", "1"))
    assert (len(raw.names), raw.start) == (21, pytest.approx(0.0193, abs=1e-4))
    assert raw["CH9_z"][0] == pytest.approx(-195.27933) and raw.rate == pytest.approx(100, abs=0.2)
    for name in ("CH9_x", "CH14_x", "CH15_x", "CH16_x"):
        assert held[name].std() < 0.5 < 2 < raw[name].std()


def test_binary_est_gives_what_its_text_gives(real_data, tmp_path):
    text, binary = (
        first_utterance("est", real_data / at, tmp_path, channels="coordinates")[0] for at in ("mocha", "native/est")
    )
    np.testing.assert_allclose(binary.tracks.values, text.tracks.at(text.tracks.times, binary.tracks.names), atol=1e-3)


def test_tada_batch_output(real_data, tmp_path):
    utterance, quality = first_utterance("tada", real_data / "native/tada-batch", tmp_path)
    lips, velum = utterance.tracks["LA"], utterance.tracks["VEL"]
    half = len(lips) // 2
    assert utterance.text == "mob" and not quality.warnings
    assert max(lips[:half].min(), lips[half:].min()) < 0 and velum[:half].max() > 0 > velum[-1]


@pytest.mark.parametrize("source", ["", "test", "train/DPM"])
def test_stem_e2va_names_give_their_texts(real_data, source):
    paths = sorted((real_data / "stem-e2va" / source).rglob("*.csv"))
    texts = infer_prompts([FileName(path.parent.name, path.stem) for path in paths]).texts
    assert texts == [str(int(path.stem[-2:])) for path in paths]

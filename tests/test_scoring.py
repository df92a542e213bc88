import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import pearsonr

import inversion
from inversion.core.channels import TV_NAMES, Channel
from inversion.corpora.store import write_corpus
from inversion.scoring import metrics


def scores(pairs, speakers, texts):
    moments = metrics.stack([metrics.moments(*pair) for pair in pairs])
    return metrics.score(moments, np.array(speakers), np.array(texts), np.ones((1, len(pairs))))


def sample(count=6, seed=0):
    random = np.random.default_rng(seed)
    truths = [random.normal(100 + random.normal(), 1, (random.integers(5, 40), 1)) for _ in range(count)]
    return [(truth + random.normal(0.3, 0.5, truth.shape), truth) for truth in truths]


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scipys_on_the_valid_frames(seed):
    pairs = sample(seed=seed)
    masked = [(np.r_[x, [[1e6]]], np.r_[y, [[np.nan]]]) for x, y in pairs]
    found = scores(masked, ["a"] * 6, range(6))
    x, y = (np.concatenate(side).ravel() for side in zip(*pairs))
    assert found.rmse == pytest.approx(np.sqrt(np.mean((x - y) ** 2)))
    assert found.ppmc == pytest.approx(pearsonr(x, y)[0])
    assert found.ppmc_per_utterance == pytest.approx(np.mean([pearsonr(a.ravel(), b.ravel())[0] for a, b in pairs]))


def test_a_constant_channel_is_undefined():
    found = scores([(x, np.full_like(y, 9.107, "f")) for x, y in sample()], ["a"] * 6, range(6))
    assert np.isnan([found.ppmc, found.ppmc_per_utterance]).all() and found.rmse > 0


def test_offsets_between_speakers_move_no_correlation():
    pairs, speakers = sample(), list("aaabbb")
    for dx, dy in ((50, 50), (0, 50)):
        shifted = pairs[:3] + [(x + dx, y + dy) for x, y in pairs[3:]]
        assert scores(shifted, speakers, range(6)).ppmc == pytest.approx(scores(pairs, speakers, range(6)).ppmc)


def test_calibration_is_fitted_on_other_texts():
    pairs, errors = sample(2), []
    for (x, y), (fit_x, fit_y) in zip(pairs, pairs[::-1]):
        errors.append(np.polyval(np.polyfit(fit_x.ravel(), fit_y.ravel(), 1), x) - y)
    assert scores(pairs, ["a"] * 2, ["x", "y"]).rmse_calibrated == pytest.approx(
        np.sqrt(np.mean(np.concatenate(errors) ** 2))
    )
    assert np.isnan(scores(pairs, ["a"] * 2, ["x", "x"]).rmse_calibrated)


def test_evaluation_scores_unseen_words_and_says_when_it_does_not(small_run, small_corpus, tmp_path):
    own = inversion.evaluate(small_run, small_corpus)
    assert {entry.split for entry in own.entries} == {"test"} and len(own.entries) == 15
    found = own.metrics()
    low, high = found["smoothed"]["LA"]["ppmc_interval"]
    assert 0.5 < low < found["smoothed"]["LA"]["ppmc"] < high and found["targets"] == "synthetic speech"
    assert found["mean"]["smoothed"]["rmse"] < found["mean"]["raw"]["rmse"]
    write_corpus(tmp_path / "part.h5", list(inversion.Corpus(small_corpus))[:20])
    assert "WERE USED IN TRAINING" in " ".join(inversion.evaluate(small_run, tmp_path / "part.h5").notes)


def test_channels_that_do_not_fit_are_refused(small_run, small_corpus, tmp_path):
    utterance = inversion.Corpus(small_corpus)[0]
    for rename, cause in ((str.lower, "include none of the model's"), (str, "two definitions")):
        tracks = replace(utterance.tracks, channels=tuple(Channel(rename(name), "cm") for name in TV_NAMES))
        write_corpus(tmp_path / "other.h5", [replace(utterance, tracks=tracks)], overwrite=True)
        with pytest.raises(inversion.InversionError, match=f"other.h5: .*{cause}"):
            inversion.evaluate(small_run, tmp_path / "other.h5")


def test_real_tada_output_imports_and_scores(small_run, real_data, tmp_path):
    inversion.import_corpus("tada", real_data / "tada/pipe_traj_mv.mat", tmp_path / "pipe.h5")
    found = inversion.evaluate(small_run, tmp_path / "pipe.h5").metrics()["smoothed"]
    assert found["LP"]["ppmc"] is None and found["LA"]["rmse"] > 0


def test_contrasts_agree_with_the_reference_tool(cli, small_run, real_data, tmp_path):
    for speaker in ("JW18", "JW31"):
        (tmp_path / "clips" / speaker).mkdir(parents=True)
        for path in sorted((real_data / "xrmb-clips" / speaker).iterdir())[:60]:
            (tmp_path / "clips" / speaker / path.name).write_bytes(path.read_bytes())
    assert cli("invert", tmp_path / "clips", "--model", small_run, "--out", tmp_path / "csv")[0] == 0
    tool = [sys.executable, real_data.parent / "tools/contrast_auc.py", tmp_path / "clips", tmp_path / "csv"]
    inversion.import_corpus("labelled", tmp_path / "clips", tmp_path / "clips.h5")
    evaluation = inversion.evaluate(small_run, tmp_path / "clips.h5")
    # The tool reads rounded CSV values, and one tie is worth 0.002 among this few tokens.
    assert evaluation.contrasts == pytest.approx(json.loads(subprocess.check_output(tool)), abs=3e-3)
    assert evaluation.targets == "model-derived targets"

import csv
import json
import re
import xml.etree.ElementTree as ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from stranger_samples import write_strangers
from viewer_samples import carried

import inversion
from inversion.reporting.plotting import chart
from inversion.reporting.results import example_scene, ranked_examples, write_evaluation


@pytest.fixture(scope="module")
def evaluation(small_run):
    return inversion.evaluate(small_run)


def test_an_evaluation_folder(evaluation, tmp_path):
    settings = repr(matplotlib.rcParams.copy())
    written = write_evaluation(evaluation, tmp_path, image_format="svg", report=False)
    assert {path.stem for path in written} == {"metrics", "utterances", "scores", "best", "median", "worst"}
    assert json.loads((tmp_path / "metrics.json").read_text()) == evaluation.metrics()
    rows = list(csv.DictReader((tmp_path / "utterances.csv").read_text().splitlines()))
    mean = np.mean([float(row["ppmc_smoothed"]) for row in rows if row["channel"] == "TTCD"])
    assert mean == pytest.approx(evaluation.metrics()["smoothed"]["TTCD"]["ppmc_per_utterance"], abs=1e-5)
    for path in tmp_path.glob("*.svg"):
        assert ElementTree.parse(path).getroot().tag.endswith("svg") and evaluation.targets in path.read_text("utf-8")
    assert repr(matplotlib.rcParams.copy()) == settings
    with pytest.raises(inversion.InversionError, match="already exists"):
        write_evaluation(evaluation, tmp_path, report=False)


def test_the_examples_are_the_best_and_the_worst(evaluation):
    scenes = {rank: example_scene(evaluation, index) for rank, index in ranked_examples(evaluation).items()}
    scores = evaluation.utterance_ppmc()
    assert list(scenes) == ["best", "median", "worst"]
    assert evaluation.entries[np.nanargmax(scores)].name in scenes["best"].title
    assert evaluation.entries[np.nanargmin(scores)].name in scenes["worst"].title


def test_evaluate_on_new_mouths(cli, small_run, small_corpus, tmp_path_factory, tmp_path):
    strangers = write_strangers(small_corpus, tmp_path_factory.mktemp("corpus") / "strangers.h5")
    status, printed = cli("evaluate", small_run, strangers, "--out", tmp_path)
    assert status == 0 and (tmp_path / "report.html").stat().st_size < 1e6
    for said in (
        "against real measurements",
        "RMSE calibrated",
        "without silence",
        "per speaker",
        "$s1^$",
        "not scored",
    ):
        assert said in printed
    assert re.search(r"LP \(mm\) +[\d.]+ +[\d.]+ +undefined +undefined", printed) and "nan" not in printed.split()
    assert {"undefined", "$s1^$"} <= {text.get_text() for text in chart([tmp_path]).findobj(Text)}
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "people&#x27;s voices" in page and "Pearson" in page and '<tfoot><tr><th scope="row">mean' in page
    header = json.loads(carried(page)["0/header"])
    assert header["channels"][0]["offset"] == pytest.approx(20, abs=3) and "Offset removed" in header["notes"][1]
    assert sum(path.endswith("header") for path in carried(page)) == 9
    assert "already exists" in cli("evaluate", small_run, "--out", tmp_path)[1]

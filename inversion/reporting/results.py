"""The folder that `inversion evaluate` writes."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from inversion.core.files import PathLike
from inversion.reporting.charts import scores_figure
from inversion.reporting.outputs import check_image_format, text_writer, write_together
from inversion.reporting.report import evaluation_report
from inversion.reporting.scene import Scene
from inversion.reporting.scores import utterance_rows
from inversion.reporting.style import figure_writer
from inversion.reporting.tables import delimited, number
from inversion.reporting.trajectories import PAGE_SECONDS, trajectory_figure
from inversion.scoring.evaluation import Evaluation

METRICS_FILE = "metrics.json"


def write_evaluation(
    evaluation: Evaluation, out: PathLike, overwrite: bool = False, image_format: str = "png", report: bool = True
) -> list[Path]:
    """Write the scores, the figures and the HTML report into `out`, and return their paths."""
    check_image_format(image_format)
    metrics = evaluation.metrics()
    writers = {
        METRICS_FILE: text_writer(json.dumps(metrics, indent=2, ensure_ascii=False, allow_nan=False) + "\n"),
        "utterances.csv": text_writer(delimited(utterance_rows(evaluation))),
        f"scores.{image_format}": figure_writer(partial(scores_figure, metrics)),
    }
    scenes = examples(evaluation)
    for rank, scene in scenes.items():
        draw = partial(trajectory_figure, scene, (), *scene.excerpt(PAGE_SECONDS), raw=True)
        writers[f"{rank}.{image_format}"] = figure_writer(draw)
    if report:
        writers["report.html"] = text_writer(evaluation_report(evaluation, metrics, list(scenes.values())))
    return write_together({Path(out) / name: write for name, write in writers.items()}, overwrite)


def examples(evaluation: Evaluation) -> dict[str, Scene]:
    """The best, median and worst utterance by mean smoothed PPMC; fewer where there are not three."""
    scores = evaluation.utterance_ppmc()
    scored = np.count_nonzero(~np.isnan(scores))
    order = np.argsort(-scores, kind="stable")[: max(1, scored)]
    ranks = {order[0]: "best", order[-1]: "worst", order[(len(order) - 1) // 2]: "median"}
    if len(order) == 2:
        ranks[order[0]] = "best"
    scenes = {}
    for index in sorted(ranks, key=lambda index: -scores[index]):
        utterance, estimate = evaluation.example(int(index))
        title = f"{ranks[index].capitalize()}: {utterance.name} (mean PPMC {number(scores[index])})"
        scenes[ranks[index]] = Scene.of(utterance, {"smoothed": estimate}, title)
    return scenes

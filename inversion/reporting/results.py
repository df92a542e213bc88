"""The folder that `inversion evaluate` writes."""

import json
from functools import cache, partial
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
REPORT_EXAMPLES = 9


def write_evaluation(
    evaluation: Evaluation,
    out: PathLike,
    overwrite: bool = False,
    image_format: str = "png",
    report: bool = True,
    audio: bool = True,
    report_examples: int = REPORT_EXAMPLES,
) -> list[Path]:
    """Write the scores, the figures and the HTML report into `out`, and return their paths.

    The report can open `report_examples` utterances, from the best to the worst; without `audio`, it holds no sound.
    """
    check_image_format(image_format)
    metrics = evaluation.metrics()
    writers = {
        METRICS_FILE: text_writer(json.dumps(metrics, indent=2, ensure_ascii=False, allow_nan=False) + "\n"),
        "utterances.csv": text_writer(delimited(utterance_rows(evaluation))),
        f"scores.{image_format}": figure_writer(partial(scores_figure, metrics)),
    }
    ranks = ranked_examples(evaluation)
    scene_of = cache(partial(example_scene, evaluation))
    for rank, index in ranks.items():
        scene = scene_of(index)
        draw = partial(trajectory_figure, scene, (), *scene.excerpt(PAGE_SECONDS), raw=True)
        writers[f"{rank}.{image_format}"] = figure_writer(draw)
    if report:
        chosen = dict.fromkeys([*ranks.values(), *_spread_examples(evaluation, report_examples)])
        page = evaluation_report(evaluation, metrics, list(chosen)[:report_examples], scene_of, audio)
        writers["report.html"] = text_writer(page)
    return write_together({Path(out) / name: write for name, write in writers.items()}, overwrite)


def ranked_examples(evaluation: Evaluation) -> dict[str, int]:
    """The best, median and worst entry by mean smoothed PPMC; fewer where there are not three."""
    best, *others = _spread_examples(evaluation, 3)
    return {"best": best, **dict(zip(("median", "worst") if len(others) == 2 else ("worst",), others))}


def example_scene(evaluation: Evaluation, index: int) -> Scene:
    """An entry, inverted again, with its score and any rank in the title."""
    utterance, estimate = evaluation.example(index)
    ranks = {entry: f"{rank.capitalize()}: " for rank, entry in ranked_examples(evaluation).items()}
    title = f"{ranks.get(index, '')}{utterance.name} (mean PPMC {number(evaluation.utterance_ppmc()[index])})"
    return Scene.of(utterance, {"smoothed": estimate}, title)


def _spread_examples(evaluation: Evaluation, count: int) -> list[int]:
    """Entries at even steps of rank, from the best to the worst that has a score."""
    scores = evaluation.utterance_ppmc()
    scored = max(1, int(np.count_nonzero(~np.isnan(scores))))
    places = np.linspace(0, scored - 1, min(count, scored)).astype(int)
    return np.argsort(-scores, kind="stable")[places].tolist()

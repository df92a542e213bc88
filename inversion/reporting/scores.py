"""An evaluation as tables, the same on the terminal and in the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from inversion.core.channels import Channel
from inversion.core.estimate import COVERAGE
from inversion.reporting.tables import UNDEFINED, Cell, Table, counted, number
from inversion.scoring import metrics as statistics
from inversion.scoring.evaluation import Evaluation

SCORE_TITLES = {"rmse": "RMSE", "rmse_calibrated": "RMSE calibrated per speaker", "ppmc": "PPMC"}
_KINDS = ("raw", "smoothed")


def score_tables(evaluation: Evaluation, metrics: Mapping[str, Any]) -> list[Table]:
    """The tables that `inversion evaluate` prints, the main one first. `metrics` is `evaluation.metrics()`."""
    labels = {name: Channel(name, unit).label for name, unit in metrics["units"].items()}
    intervals = _interval_table(metrics, labels, evaluation.has_new_mouths)
    tables = [_main_table(metrics, labels), intervals, _detail_table(metrics, labels)]
    if len(metrics["per_speaker"]) > 1:
        rows = [
            [speaker, *(number(scores["smoothed"][name]["ppmc"]) for name in labels)]
            for speaker, scores in metrics["per_speaker"].items()
        ]
        tables.append(Table("Smoothed PPMC per speaker", ["speaker", *labels], rows))
    if contrasts := metrics["contrasts"]:
        title = "Phone contrasts: the chance that two phones come out in the right order (0.5 is chance)"
        header = [name.replace("_", " ") for name in contrasts]
        tables.append(Table(title, header, [[number(value) for value in contrasts.values()]]))
    return tables


def _main_table(metrics: Mapping[str, Any], labels: Mapping[str, str]) -> Table:
    columns = [(score, kind) for score in ("rmse", "ppmc") for kind in _KINDS]
    rows = []
    for name, label in labels.items():
        rows.append([label, *(number(metrics[kind][name][score]) for score, kind in columns)])
    one_unit = len(set(metrics["units"].values())) == 1  # a mean of millimetres and degrees means nothing
    means = [number(metrics["mean"][kind][score]) if one_unit or score == "ppmc" else "" for score, kind in columns]
    rows.append(["mean", *means])
    title = f"Scores on {counted(metrics['utterances'], 'utterance')}, against {metrics['targets']}"
    return Table(title, ["channel", *(f"{score.upper()} {kind}" for score, kind in columns)], rows)


def _interval_table(metrics: Mapping[str, Any], labels: Mapping[str, str], calibrated: bool) -> Table:
    shown = {score: title for score, title in SCORE_TITLES.items() if calibrated or score != "rmse_calibrated"}
    rows = [
        [labels[name], *(number(scores[score], scores.get(f"{score}_interval")) for score in shown)]
        for name, scores in metrics["smoothed"].items()
    ]
    title = "Smoothed; too few texts for intervals"
    if any("ppmc_interval" in scores for scores in metrics["smoothed"].values()):
        title = f"Smoothed, with 95% intervals from resampling {metrics['bootstrap_unit']}s"
    return Table(title, ["channel", *shown.values()], rows)


def _detail_table(metrics: Mapping[str, Any], labels: Mapping[str, str]) -> Table:
    rows = []
    for name, label in labels.items():
        speech, share = metrics["without_silence"]["smoothed"][name], metrics["coverage"][name]
        scores = metrics["smoothed"][name]["ppmc_per_utterance"], speech["rmse"], speech["ppmc"]
        rows.append([label, *map(number, scores), UNDEFINED if share is None else f"{share:.0%}"])
    header = ["PPMC per utterance", "RMSE without silence", "PPMC without silence", f"within {COVERAGE:.0%} interval"]
    return Table("Smoothed, in detail", ["channel", *header], rows)


def utterance_table(evaluation: Evaluation, order: Sequence[int]) -> Table:
    """Each utterance's smoothed PPMC, for the entries in this `order`."""
    means, each = evaluation.utterance_ppmc(), statistics.ppmc(evaluation.moments["smoothed"])
    rows = [[evaluation.entries[row].name, number(means[row]), *map(number, each[row])] for row in order]
    header = ["utterance", "mean", *(channel.name for channel in evaluation.channels)]
    return Table("Smoothed PPMC per utterance", header, rows)


def utterance_rows(evaluation: Evaluation) -> list[list[Cell]]:
    """A header, then a row for each utterance and channel."""
    columns = {
        f"{score.__name__}_{kind}": score(evaluation.moments[kind])
        for score in (statistics.rmse, statistics.ppmc)
        for kind in _KINDS
    }
    frames = evaluation.moments["smoothed"].frames
    rows: list[list[Cell]] = [["utterance", "speaker", "text", "targets", "channel", "unit", "frames", *columns]]
    for row, entry in enumerate(evaluation.entries):
        for column, channel in enumerate(evaluation.channels):
            names = [entry.name, entry.speaker, entry.text, entry.origin, channel.name, channel.unit]
            rows.append([*names, frames[row, column], *(values[row, column] for values in columns.values())])
    return rows

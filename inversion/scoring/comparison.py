"""Several models on the same utterances. All are scored on the same resamples, so their differences are paired."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inversion.core.channels import Channel, merge_channels
from inversion.core.errors import InversionError
from inversion.scoring import metrics
from inversion.scoring.evaluation import Evaluation


@dataclass(frozen=True)
class Comparison:
    """Arrays are (runs, channels + 1), of smoothed estimates; the last column is the mean over the channels."""

    evaluations: dict[str, Evaluation]  # by run, each cut to the shared utterances and channels
    scores: dict[str, np.ndarray]  # by the names in metrics.Scores
    intervals: dict[str, np.ndarray]  # (2, ...): the 95% interval of each score minus the first run's
    bootstrap_unit: str
    notes: list[str]

    @property
    def baseline(self) -> Evaluation:
        return next(iter(self.evaluations.values()))


def pair_evaluations(whole: dict[str, Evaluation]) -> Comparison:
    """On the utterances and channels that all of them scored. The first is the baseline."""
    names = list(whole)
    shared = sorted(set.intersection(*(set(_rows(evaluation)) for evaluation in whole.values())))
    if not shared:
        raise InversionError(f"{', '.join(names)}: hold out no utterance in common; name a corpus with --corpus")
    channels = merge_channels(channel for evaluation in whole.values() for channel in evaluation.channels)
    channels = tuple(c for c in channels if all(c.name in _columns(evaluation) for evaluation in whole.values()))
    if not channels:
        raise InversionError(f"{', '.join(names)}: have no scored channel in common")
    cut = {name: _cut(evaluation, shared, channels) for name, evaluation in whole.items()}

    speakers, texts = cut[names[0]].speakers, cut[names[0]].texts
    resampled, unit = metrics.resampling_weights(speakers, texts)
    weights = np.concatenate([np.ones((1, len(shared))), resampled])
    values = np.array([metrics.score(e.moments["smoothed"], speakers, texts, weights) for e in cut.values()])
    # From (runs, scores, weightings, channels). A mean takes only the channels that are defined for every run.
    values = values.transpose(1, 2, 0, 3)
    everywhere = np.where(np.isnan(values).any(axis=2, keepdims=True), np.nan, values)
    values = np.concatenate([values, metrics.mean_defined(everywhere)[..., None]], axis=-1)
    differences = values[:, 1:] - values[:, 1:, :1]
    notes = [f"{name}: {note}" for name, evaluation in whole.items() for note in evaluation.notes]
    if len(set(speakers if unit == "speaker" else texts)) < 2:
        differences[:] = np.nan
        notes.append("There are no intervals, because all shared utterances have one text.")
    if any(len(evaluation.entries) > len(shared) for evaluation in whole.values()):
        notes.append(f"Compared: only the {len(shared)} utterances that were scored for every run.")
    fields = metrics.Scores._fields
    return Comparison(
        cut, dict(zip(fields, values[:, 0])), dict(zip(fields, map(metrics.interval, differences))), unit, notes
    )


def _rows(evaluation: Evaluation) -> dict[tuple[str, str], int]:
    return {(entry.name, entry.audio_digest): row for row, entry in enumerate(evaluation.entries)}


def _columns(evaluation: Evaluation) -> dict[str, int]:
    return {channel.name: column for column, channel in enumerate(evaluation.channels)}


def _cut(evaluation: Evaluation, keys: Sequence[tuple[str, str]], channels: tuple[Channel, ...]) -> Evaluation:
    rows, columns = list(map(_rows(evaluation).__getitem__, keys)), [_columns(evaluation)[c.name] for c in channels]
    cells = np.ix_(rows, columns)
    return replace(
        evaluation,
        channels=channels,
        entries=[evaluation.entries[row] for row in rows],
        paths=[evaluation.paths[row] for row in rows],
        moments={kind: metrics.Moments(*(part[cells] for part in m)) for kind, m in evaluation.moments.items()},
        coverage=np.full(len(channels), np.nan),  # these two cannot be cut, since they are not kept per utterance
        contrasts={},
    )

"""A model's scores on a set of utterances."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inversion.core.channels import Channel
from inversion.core.estimate import Estimate
from inversion.core.utterance import ORIGIN_DESCRIPTIONS, Utterance
from inversion.corpora.splits import text_of
from inversion.corpora.store import Corpus, Entry
from inversion.inference.model import Model, analyse_utterance
from inversion.scoring import metrics

KINDS = ("raw", "smoothed")


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns: moments per utterance, from which `metrics` gives every score."""

    model: Model
    channels: tuple[Channel, ...]  # those that both the model and the data have
    entries: list[Entry]
    paths: list[Path]  # each entry's corpus file
    moments: dict[str, metrics.Moments]  # "raw", "smoothed", and each with "_speech": without the silence
    coverage: np.ndarray  # of the 90% interval, per channel
    contrasts: dict[str, float]
    notes: list[str]  # what a reader of the scores has to know

    @property
    def speakers(self) -> np.ndarray:
        return np.array([entry.speaker for entry in self.entries])

    @property
    def texts(self) -> np.ndarray:
        return np.array([text_of(entry) for entry in self.entries])

    @property
    def targets(self) -> str:
        """Where the reference trajectories come from."""
        return " and ".join(sorted({ORIGIN_DESCRIPTIONS[entry.origin] for entry in self.entries}))

    @property
    def has_new_mouths(self) -> bool:
        """Then the plain RMSE is mostly the size and origin of those mouths, and the calibrated one says more."""
        return meets_new_mouths(self.model, self.entries)

    def utterance_ppmc(self) -> np.ndarray:
        """Each utterance's mean over channels, smoothed; NaN if undefined."""
        return metrics.mean_defined(metrics.ppmc(self.moments["smoothed"]))

    def example(self, index: int) -> tuple[Utterance, Estimate]:
        """Read and invert one scored utterance again; trajectories are not kept, to bound memory."""
        with Corpus(self.paths[index]) as corpus:
            utterance = corpus.read(self.entries[index])
        return next(self.model.invert_each([analyse_utterance(self.model, utterance)]))

    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json; docs/formats.md describes it."""
        speakers, texts = self.speakers, self.texts
        resampled, unit = metrics.resampling_weights(speakers, texts)
        names = list(dict.fromkeys(speakers.tolist()))
        weights = np.concatenate([np.ones((1, len(speakers))), np.array(names)[:, None] == speakers, resampled])
        scores = {kind: metrics.score(m, speakers, texts, weights) for kind, m in self.moments.items()}
        enough = len(set(speakers if unit == "speaker" else texts)) > 1

        def table(kind: str, row: int) -> dict[str, dict[str, Any]]:
            columns = {name: values[row] for name, values in scores[kind]._asdict().items()}
            if row == 0 and enough:
                for name, values in scores[kind]._asdict().items():
                    columns[f"{name}_interval"] = metrics.interval(values[1 + len(names) :]).T
            return {
                channel.name: {name: _plain(values[column]) for name, values in columns.items()}
                for column, channel in enumerate(self.channels)
            }

        def means(kind: str) -> dict[str, Any]:
            return {name: _plain(metrics.mean_defined(values[0])) for name, values in scores[kind]._asdict().items()}

        return {
            **{kind: table(kind, 0) for kind in KINDS},
            "mean": {kind: means(kind) for kind in KINDS},
            "without_silence": {kind: table(f"{kind}_speech", 0) for kind in KINDS},
            "per_speaker": {name: {kind: table(kind, 1 + row) for kind in KINDS} for row, name in enumerate(names)},
            "coverage": {channel.name: _plain(share) for channel, share in zip(self.channels, self.coverage)},
            "contrasts": self.contrasts,
            "units": {channel.name: channel.unit for channel in self.channels},
            "targets": self.targets,
            "utterances": len(self.entries),
            "bootstrap_unit": unit,
            "notes": self.notes,
        }


def meets_new_mouths(model: Model, entries: Sequence[Entry]) -> bool:
    """Whether any of these was measured on a speaker whose origin the model does not know."""
    return any(entry.origin == "measured" and entry.speaker not in model.scaling.offsets for entry in entries)


def _plain(values: np.ndarray) -> Any:
    return None if np.isnan(values).any() else values.tolist()

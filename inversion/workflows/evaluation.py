"""Scoring a model on a corpus, and several models on the same utterances."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from inversion.core.channels import Channel, merge_channels
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.files import PathLike
from inversion.core.parallel import ordered_map
from inversion.core.phones import is_pause
from inversion.core.progress import Progress, silent
from inversion.core.utterance import Utterance
from inversion.corpora.splits import text_of
from inversion.corpora.store import Corpus, Entry
from inversion.inference.cautions import UNLIKE
from inversion.inference.model import Model, analyse_utterance
from inversion.inference.model_file import locate_model
from inversion.scoring import metrics
from inversion.scoring.comparison import Comparison, pair_evaluations
from inversion.scoring.contrasts import ContrastTally
from inversion.scoring.evaluation import KINDS, Evaluation, meets_new_mouths
from inversion.training.records import read_record


def evaluate(run: PathLike, corpus: PathLike | None = None, progress: Progress = silent) -> Evaluation:
    """Score a run on its own test split or, given a corpus that it was not trained on, on all of that."""
    loaded, record = Model.load(run), read_record(locate_model(run))
    model = loaded.with_all_channels()
    with ExitStack() as stack:
        sources, notes = _select(run, record, corpus, stack)
        channels = _shared_channels(model, [source for source, _ in sources])
        chosen = [(source, entry) for source, entries in sources for entry in entries]
        entries, names = [entry for _, entry in chosen], [channel.name for channel in channels]
        columns = [model.names.index(name) for name in names]
        rows: dict[str, list[metrics.Moments]] = {}
        tally, covered = ContrastTally(), np.zeros((2, len(names)))
        unlike = 0
        for done, (utterance, estimate) in enumerate(_estimates(model, chosen), 1):
            truth = utterance.tracks.at(estimate.times, names)
            speech = _labelled_speech(utterance, estimate)
            for kind in KINDS:
                values = getattr(estimate, kind)[:, columns]
                rows.setdefault(kind, []).append(metrics.moments(values, truth))
                rows.setdefault(f"{kind}_speech", []).append(metrics.moments(values[speech], truth[speech]))
            low, high = (edge[:, columns] for edge in estimate.interval)
            covered += ((low <= truth) & (truth <= high)).sum(axis=0), (~np.isnan(truth)).sum(axis=0)
            tally.add(utterance.speaker, utterance.labels.get("phone", ()), estimate.tracks)
            unlike += UNLIKE in estimate.warnings
            progress("Scoring", done, len(chosen))
    if unlike:
        notes.append(f"Warning: in {unlike} of the {len(entries)} scored utterances, {UNLIKE}.")
    return Evaluation(
        model,
        channels,
        entries,
        [source.path for source, _ in chosen],
        {kind: metrics.stack(parts) for kind, parts in rows.items()},
        covered[0] / np.where(covered[1] > 0, covered[1], np.nan),
        tally.scores(),
        notes + _overlap_notes(record, entries) + _channel_notes(loaded, names, entries),
    )


def _select(
    run: PathLike, record: dict | None, path: PathLike | None, stack: ExitStack
) -> tuple[list[tuple[Corpus, list[Entry]]], list[str]]:
    own = {part["fingerprint"]: part for part in record["corpora"]} if record else {}
    if path is None and not own:
        raise InversionError(f"{run}: has no test split of its own; name a corpus to score it on")
    held = "test" if any(part["test"] for part in own.values()) else "validation"
    paths = [path] if path is not None else [part["path"] for part in own.values() if part[held]]
    # A run that was moved together with its corpus still finds it.
    paths = [p if Path(p).exists() or path is not None else Path(run) / Path(p).name for p in paths]
    sources, note = [], f"Scored: the run's own {held} split."
    if held == "validation":
        note += " It has no test split; name a test corpus for an unbiased score."
    for corpus in (stack.enter_context(Corpus(p)) for p in paths):
        if corpus.fingerprint in own:
            test = set(own[corpus.fingerprint][held])
            sources.append((corpus, [entry for entry in corpus.entries if entry.name in test]))
        elif path is None:
            raise InversionError(f"{corpus.path}: has changed since {run} was trained; name the corpus to score on")
        else:
            sources.append((corpus, corpus.entries))
            note = f"Scored: all of {corpus.path.name}."
    if not any(entries for _, entries in sources):
        raise InversionError(f"{run}: holds out no test utterance of its training corpus; name another corpus")
    return sources, [note]


def _shared_channels(model: Model, corpora: Sequence[Corpus]) -> tuple[Channel, ...]:
    for corpus in corpora:
        try:
            merge_channels(model.channels + corpus.channels)
        except InversionError as error:
            raise InversionError(f"{corpus.path}: does not fit the model: {error}") from None
    names = dict.fromkeys(channel.name for corpus in corpora for channel in corpus.channels)
    if shared := tuple(channel for channel in model.channels if channel.name in names):
        return shared
    raise InversionError(
        f"{corpora[0].path}: its channels ({', '.join(names)}) include none of the model's ({', '.join(model.names)})"
    )


def _estimates(model: Model, chosen: Sequence[tuple[Corpus, Entry]]) -> Iterator[tuple[Utterance, Estimate]]:
    analysed = ordered_map(lambda pair: analyse_utterance(model, pair[0].read(pair[1])), chosen)
    return model.invert_each(analysed)


def _labelled_speech(utterance: Utterance, estimate: Estimate) -> np.ndarray:
    """From the labels where there are any, else from the sound."""
    tier = utterance.labels.get("phone") or utterance.labels.get("word")
    if not tier:
        return estimate.speech
    speech = np.zeros(len(estimate.speech), bool)
    spans = [interval[:2] for interval in tier if not is_pause(interval.text)]
    for first, last in np.searchsorted(estimate.times, spans):
        speech[first:last] = True
    return speech


def _overlap_notes(record: dict | None, entries: Sequence[Entry]) -> list[str]:
    if not record:
        return ["This model carries no list of its training utterances, so overlap with them was not checked."]
    kinds = {
        "audio": ([e.audio_digest for e in entries], "WERE USED IN TRAINING OR VALIDATION, so the scores are too good"),
        "texts": ([text_of(e) for e in entries], "have a text that was used in training"),
        "speakers": ([e.speaker for e in entries], "are by a speaker who was used in training"),
    }
    return [
        f"{count} of the {len(entries)} scored utterances {remark}."
        for kind, (values, remark) in kinds.items()
        if (count := sum(map(set(record["seen"][kind]).__contains__, values)))
    ]


def _channel_notes(model: Model, names: Sequence[str], entries: Sequence[Entry]) -> list[str]:
    notes = []
    if absent := [name for name in model.names if name not in names]:
        notes.append(f"Not in the data, so not scored: {', '.join(absent)}.")
    if meets_new_mouths(model, entries):
        notes.append(
            "The model has not met these mouths: RMSE and coverage include their size and origin. Calibrated RMSE "
            "fits a gain and an offset per speaker, on other texts than those it scores."
        )
    return notes


def compare(runs: Sequence[PathLike], corpus: PathLike | None = None, progress: Progress = silent) -> Comparison:
    """On the utterances that all runs hold out or, given a corpus, on those of it that `evaluate` scores for all."""
    names = [str(run) for run in runs]
    if len(set(names)) < max(len(names), 2):
        raise InversionError(f"compare needs two or more different runs, not: {', '.join(names)}")

    def scored(run: PathLike) -> Evaluation:
        return evaluate(run, corpus, lambda stage, done, total: progress(f"{stage} {run}", done, total))

    return pair_evaluations({name: scored(run) for name, run in zip(names, runs)})

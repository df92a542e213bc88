"""Training from corpus files to a run folder."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from inversion.audio.decoding import read_audio
from inversion.core.channels import Channel, merge_channels
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, write_json
from inversion.core.parallel import ordered_map
from inversion.core.progress import Progress, silent
from inversion.core.settings import SETTING_FIELDS, Settings
from inversion.corpora.splits import PARTS, Split, SplitRule, split_corpora, text_of
from inversion.corpora.store import Corpus
from inversion.inference.model import Model
from inversion.inference.model_file import MODEL_FILE, locate_model
from inversion.training import devices
from inversion.training.checkpoints import Checkpoint
from inversion.training.data import Example
from inversion.training.defaults import choose_settings
from inversion.training.fitting import TrainingJob, fit_model
from inversion.training.loop import Diverged
from inversion.training.records import HISTORY_FILE, RECORD_FILE, read_record
from inversion.workflows import runs
from inversion.workflows.takes import find_takes


def train(
    corpora: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    split: SplitRule | None = None,
    parent: PathLike | None = None,
    noise: Sequence[PathLike] = (),
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    features: str | None = None,
    coefficients: int | None = None,
    normalise: str | None = None,
    encoder: str | None = None,
    layers: Sequence[int] | None = None,
    network: str | None = None,
    hidden: Sequence[int] | None = None,
    window: int | None = None,
    spacing: int | None = None,
    stride: int | None = None,
    delays: int | None = None,
    lookahead_ms: int | None = None,
    optimizer: str | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    dropout: float | None = None,
    mixup: float | None = None,
    correlation: float | None = None,
    phone_loss: float | None = None,
    batch: int | None = None,
    row_steps: int | None = None,
    augment: int | None = None,
    augment_strength: float | None = None,
    adverse_share: float | None = None,
    ensemble: int | None = None,
    seed: int | None = None,
) -> Model | None:
    """Train on one or more corpus files, and write the run to the folder `out`.

    The keywords from `features` on are the settings that `inversion train --help` describes; one that is left out takes
    the network's own default. `parent` is a model to fine-tune, and `noise` names recordings to mix into the
    adverse copies. With `resume`, an unfinished run goes on and a
    finished one is left as it is. Among several processes, only the first gets the model.

    >>> model = train("mine.h5", "runs/mine", network="tdnn", augment=4)
    """
    given = {name: value for name, value in locals().items() if name in SETTING_FIELDS and value is not None}
    out, paths = Path(out), [corpora] if isinstance(corpora, str | os.PathLike) else corpora
    with ExitStack() as stack:
        opened = [stack.enter_context(Corpus(path)) for path in paths]
        splits = split_corpora(opened, split or SplitRule())
        job = _plan_job(opened, splits, given, None if parent is None else Model.load(parent))
        job = replace(job, noises=_read_noises(noise, job.settings))
        record = _record(opened, splits, job, parent)
        if devices.is_leader():
            require_held = stack.enter_context(runs.claim(out, [corpus.path for corpus in opened], resume, overwrite))
        checkpoint_path = out / runs.CHECKPOINT_FILE
        checkpoint = Checkpoint(record["plan"])
        if resume and checkpoint_path.exists():
            checkpoint = Checkpoint.load(checkpoint_path)
            _require_same_plan(out, checkpoint.plan, record)
        elif resume and (out / MODEL_FILE).exists():
            _require_same_plan(out, (read_record(out) or {}).get("plan", ""), record)
            return Model.load(out)

        def save(checkpoint: Checkpoint) -> None:
            if devices.is_leader():
                require_held()
                checkpoint.save(checkpoint_path)

        try:
            model, history = fit_model(job, checkpoint, save, progress)
        except Diverged:
            if devices.is_leader():
                checkpoint_path.unlink(missing_ok=True)
            raise
        if model:
            require_held()
            # Without a model the folder is an unfinished run, so no moment pairs a model with another's record.
            runs.drop_model(out)
            write_json(out / RECORD_FILE, record)
            write_json(out / HISTORY_FILE, history)
            model.save(out / MODEL_FILE)
            checkpoint_path.unlink()
        return model


def _plan_job(
    corpora: Sequence[Corpus], splits: Sequence[Split], given: dict[str, Any], parent: Model | None
) -> TrainingJob:
    channels = _corpus_channels(corpora, parent)
    training = [Example(corpus, entry) for corpus, split in zip(corpora, splits) for entry in split.train]
    validation = [Example(corpus, entry) for corpus, split in zip(corpora, splits) for entry in split.validation]
    minutes = sum(example.entry.duration for example in training) / 60
    measured = any(example.entry.origin == "measured" for example in training)
    settings = choose_settings(given, minutes, measured, parent.settings if parent else None)
    return TrainingJob(training, validation, channels, settings, parent)


def _read_noises(inputs: Sequence[PathLike], settings: Settings) -> list[np.ndarray]:
    if inputs and not (settings.training.adverse_share and settings.training.augment):
        raise InversionError("recorded noise goes into adverse copies; ask for them with --adverse-share and --augment")
    takes = find_takes([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    return list(ordered_map(read_audio, [take.path for take in takes]))


def _corpus_channels(corpora: Sequence[Corpus], parent: Model | None) -> tuple[Channel, ...]:
    own = tuple(channel for corpus in corpora for channel in corpus.channels)
    try:
        merge_channels((parent.with_all_channels().channels if parent else ()) + own)
    except InversionError as error:
        raise InversionError(f"{', '.join(str(corpus.path) for corpus in corpora)}: {error}") from None
    return merge_channels(own)


def _require_same_plan(out: Path, started_with: str, record: dict[str, Any]) -> None:
    if started_with != record["plan"]:
        raise InversionError(
            f"{out}: was started with other data or settings, or from another model; repeat those, or --overwrite"
        )


def _record(
    corpora: Sequence[Corpus], splits: Sequence[Split], job: TrainingJob, parent: PathLike | None
) -> dict[str, Any]:
    """`seen` lets an evaluation tell whether it meets anything that this run, or its parent, learned from."""
    parent_record = read_record(locate_model(parent)) if parent else None
    seen_before = parent_record["seen"] if parent_record else {}
    used = [entry for split in splits for entry in split.train + split.validation]
    seen = {
        "audio": {entry.audio_digest for entry in used},
        "texts": {text_of(entry) for entry in used},
        "speakers": {entry.speaker for entry in used},
    }
    parts = [
        {"fingerprint": corpus.fingerprint, "split_by": split.by}
        | {part: [entry.name for entry in getattr(split, part)] for part in PARTS}
        for corpus, split in zip(corpora, splits)
    ]
    parent_digest = hashlib.sha256(locate_model(parent).read_bytes()).hexdigest() if parent else False
    noise_digests = [hashlib.sha256(samples.tobytes()).hexdigest() for samples in job.noises]
    plan = [job.settings.flat(), parts, [corpus.targets_digest() for corpus in corpora], parent_digest, noise_digests]
    return {
        "plan": hashlib.sha256(json.dumps(plan).encode()).hexdigest(),
        "settings": job.settings.flat(),
        "parent": parent and str(parent),
        "corpora": [{"path": str(corpus.path.resolve()), **part} for corpus, part in zip(corpora, parts)],
        "seen": {kind: sorted(values.union(seen_before.get(kind, ()))) for kind, values in seen.items()},
    }

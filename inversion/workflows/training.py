"""Training from corpus files to a run folder."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from inversion.core.channels import Channel, merge_channels
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, write_json
from inversion.core.progress import Progress, silent
from inversion.core.settings import Settings
from inversion.corpora.splits import PARTS, Split, SplitRule, split_corpora, text_of
from inversion.corpora.store import Corpus
from inversion.features.front_ends import front_end_class
from inversion.features.windows import gather, window_offsets
from inversion.inference.model import MODEL_FILE, Model, locate_model
from inversion.networks.mapper import Ensemble, Mapper
from inversion.training import data, devices
from inversion.training.calibration import calibrate
from inversion.training.checkpoints import Checkpoint
from inversion.training.defaults import choose_settings
from inversion.training.loop import Diverged, fit
from inversion.training.objective import Objective, make_dataset
from inversion.training.phones import PHONES
from inversion.training.records import HISTORY_FILE, RECORD_FILE, read_record
from inversion.workflows import runs

_SAMPLE_FRAMES = 8192  # shown to a network that initialises itself from data


def train(
    corpora: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    split: SplitRule | None = None,
    parent: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **given: Any,
) -> Model | None:
    """Train on one or more corpus files, and write the run to the folder `out`.

    Other keywords are fields of `Settings`. `parent` is a model to fine-tune. With `resume`, an unfinished run goes
    on and a finished one is left as it is. Among several processes, only the first gets the model.
    """
    out, paths = Path(out), [corpora] if isinstance(corpora, str | os.PathLike) else corpora
    with ExitStack() as stack:
        opened = [stack.enter_context(Corpus(path)) for path in paths]
        base = None if parent is None else Model.load(parent)
        channels = _channels(opened, base)
        splits = split_corpora(opened, split or SplitRule())
        minutes = sum(entry.duration for part in splits for entry in part.train) / 60
        measured = any(entry.origin == "measured" for part in splits for entry in part.train)
        settings = choose_settings(given, minutes, measured, base.settings if base else None)
        record = _record(opened, splits, settings, parent)
        if devices.is_leader():
            stack.enter_context(runs.claim(out, [corpus.path for corpus in opened], resume, overwrite))
        checkpoint, saved = Checkpoint(record["plan"]), out / runs.CHECKPOINT_FILE
        if resume and (saved.exists() or (out / MODEL_FILE).exists()):
            checkpoint = (
                Checkpoint.load(saved) if saved.exists() else Checkpoint((read_record(out) or {}).get("plan", ""))
            )
            if checkpoint.plan != record["plan"]:
                raise InversionError(f"{out}: was started with other data or settings; repeat those, or --overwrite")
            if not saved.exists():
                return Model.load(out)

        training = [data.Source(corpus, entry) for corpus, part in zip(opened, splits) for entry in part.train]
        validation = [data.Source(corpus, entry) for corpus, part in zip(opened, splits) for entry in part.validation]
        try:
            model, history = _train(training, validation, channels, settings, base, checkpoint, saved, progress)
        except Diverged:
            if devices.is_leader():
                saved.unlink(missing_ok=True)
            raise
        if model:
            # Without a model the folder is an unfinished run, so no moment pairs a model with another's record.
            runs.drop_model(out)
            write_json(out / RECORD_FILE, record)
            write_json(out / HISTORY_FILE, history)
            model.save(out / MODEL_FILE)
            saved.unlink()
        return model


def _channels(corpora: Sequence[Corpus], parent: Model | None) -> tuple[Channel, ...]:
    try:
        merge_channels([*(parent.channels if parent else ()), *(c for corpus in corpora for c in corpus.channels)])
    except InversionError as error:
        raise InversionError(f"{', '.join(str(corpus.path) for corpus in corpora)}: {error}") from None
    return merge_channels(channel for corpus in corpora for channel in corpus.channels)


def _record(corpora: Sequence[Corpus], splits: Sequence[Split], settings: Settings, parent: PathLike | None) -> dict:
    """`seen` lets an evaluation tell whether it meets anything that this run, or its parent, learned from."""
    inherited = (parent and read_record(locate_model(parent))) or {}
    used = [entry for split in splits for entry in split.train + split.validation]
    seen = {
        "audio": {e.audio_digest for e in used},
        "texts": set(map(text_of, used)),
        "speakers": {e.speaker for e in used},
    }
    parts = [
        {
            "fingerprint": corpus.fingerprint,
            "split_by": split.by,
            **{p: [e.name for e in getattr(split, p)] for p in PARTS},
        }
        for corpus, split in zip(corpora, splits)
    ]
    plan = [asdict(settings), parts, [corpus.targets_digest() for corpus in corpora], bool(parent)]
    return {
        "plan": hashlib.sha256(json.dumps(plan).encode()).hexdigest(),
        "settings": asdict(settings),
        "parent": parent and str(parent),
        "corpora": [{"path": str(corpus.path.resolve()), **part} for corpus, part in zip(corpora, parts)],
        "seen": {kind: sorted(values.union(inherited.get("seen", {}).get(kind, ()))) for kind, values in seen.items()},
    }


def _train(
    training: list[data.Source],
    validation: list[data.Source],
    channels: tuple[Channel, ...],
    settings: Settings,
    parent: Model | None,
    checkpoint: Checkpoint,
    checkpoint_path: Path,
    progress: Progress,
) -> tuple[Model | None, list[dict]]:
    front_end, names = front_end_class(settings.features)(settings), [channel.name for channel in channels]
    shards = data.load_shards(training, front_end, names, settings.augment, "Training features", progress)
    held = data.load_shards(validation, front_end, names, 0, "Validation features", progress)
    scaling = data.fit_scaling(data.target_moments(shards, [source.mouth for source in training]), channels)
    # A speaker met only in validation is centred on their own mean; the model does not keep that.
    strangers = data.speaker_offsets(data.target_moments(held, [source.mouth for source in validation]), scaling.mean)
    centring = replace(scaling, offsets={**strangers, **scaling.offsets})
    for shard in shards + held:
        data.standardise(shard, centring)

    labelled = any(shard.phones is not None and shard.phones.max() > 0 for shard in shards)
    if settings.phone_loss and not devices.gather(np.array(labelled)).any():
        raise InversionError(f"{training[0].corpus.path}: a phone loss needs a phone tier with ARPAbet labels")
    held = [replace(shard, phones=None) for shard in held]  # the weights are chosen for the channels alone

    moments = data.feature_moments(shards, front_end)
    outputs = [*names, *[None] * len(PHONES)] if settings.phone_loss else names
    mappers = [_start(member, settings, moments, outputs, parent, shards[0]) for member in range(settings.ensemble)]
    objective = Objective(mappers[0], settings)
    datasets = [make_dataset(part, settings.stride, mappers[0].network.context) for part in (shards, held)]
    del shards, held

    def save(checkpoint: Checkpoint) -> None:
        if devices.is_leader():
            checkpoint.save(checkpoint_path)

    starts = [Objective(mapper, settings).initial for mapper in mappers]
    checkpoint = fit(objective, starts, datasets[0], datasets[1], checkpoint, save, progress)
    del datasets
    if not devices.is_leader():
        return None, checkpoint.history
    members = [Mapper(settings, *moments, len(names), np.random.default_rng(0)) for _ in checkpoint.finished]
    for member, weights in zip(members, checkpoint.finished):
        member.carry_over(objective.mapper(weights), range(len(names)))  # which leaves any phone outputs behind
    ensemble = Ensemble(members, settings)
    progress("Fitting the smoother", 0, 1)
    noise, novelty = calibrate(ensemble, front_end, centring, names, validation)
    progress("Fitting the smoother", 1, 1)
    origins = {source.entry.origin for source in training}.union(parent.provenance["origins"] if parent else ())
    provenance = {
        "origins": sorted(origins),
        "minutes": round(sum(source.entry.duration for source in training) / 60, 2),
        "speakers": len({source.entry.speaker for source in training}),
    }
    return Model(settings, channels, ensemble, scaling, noise, novelty, provenance), checkpoint.history


def _start(
    member: int,
    settings: Settings,
    moments: tuple[np.ndarray, np.ndarray],
    names: Sequence[str | None],
    parent: Model | None,
    shard: data.Shard,
) -> Mapper:
    mapper = Mapper(settings, *moments, len(names), np.random.default_rng([settings.seed, member]))
    if parent:
        donor = parent.ensemble.members[member % len(parent.ensemble.members)]
        mapper.carry_over(donor, [parent.names.index(name) if name in parent.names else None for name in names])
    elif mapper.network.starts_from_data:
        random = np.random.default_rng(settings.seed)
        frames = random.integers(len(shard.targets), size=_SAMPLE_FRAMES)
        windows = np.asarray(mapper.inputs(gather(shard.tape, frames, window_offsets(settings))[0]))
        mapper.network.prepare(devices.gather(windows)[0], devices.gather(shard.targets[frames])[0], random)
    return mapper

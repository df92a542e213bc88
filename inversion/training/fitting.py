"""From training and validation examples to a finished model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inversion.core.channels import SENSOR_NAMES, TV_NAMES, Channel, merge_channels
from inversion.core.errors import InversionError
from inversion.core.progress import Progress
from inversion.core.settings import Settings
from inversion.features.front_ends import Pretrained, make_front_end
from inversion.features.windows import gather_windows, window_offsets
from inversion.inference.model import Model
from inversion.networks.ensemble import Ensemble
from inversion.networks.heads import CHANNEL_HEAD, PHONE_HEAD
from inversion.networks.mapper import Mapper
from inversion.training import devices, standardising
from inversion.training.calibration import calibrate_model
from inversion.training.checkpoints import Checkpoint
from inversion.training.data import Example, TapeShard, load_shards
from inversion.training.dataset import make_dataset
from inversion.training.inheritance import inherit_targets
from inversion.training.loop import History, fit
from inversion.training.objective import Objective, trainable_weights
from inversion.training.phones import PHONES, UNLABELLED

_SAMPLE_FRAMES = 8192  # shown to a network that initialises itself from data
# Corpora's names for coils and pellets, and the model mouth's nearest sensor, from which fine-tuning starts them.
_SIMILAR_SENSORS = {"T1": "TT", "T2": "TB", "T3": "TB", "TM": "TB", "T4": "TD", "TR": "TD", "MNI": "JAW", "LI": "JAW"}


@dataclass(frozen=True)
class TrainingJob:
    """What to learn, from what, and how."""

    training: list[Example]
    validation: list[Example]
    channels: tuple[Channel, ...]  # those of the corpora
    settings: Settings
    parent: Model | None = None
    noises: Sequence[np.ndarray] = ()  # recordings to mix into the adverse copies


def fit_model(
    job: TrainingJob, checkpoint: Checkpoint, save: Callable[[Checkpoint], None], progress: Progress
) -> tuple[Model | None, History]:
    """Carry on from `checkpoint`. Among several processes, only the first gets the model."""
    settings, front_end = job.settings, make_front_end(job.settings.front_end)
    channels, extra_channels = _model_channels(job)
    names = [channel.name for channel in channels + extra_channels]
    training, validation, parent_variances = _examples(job, channels + extra_channels, progress)
    shards = load_shards(
        training, settings, names, settings.training.augment, "Training features", progress, job.noises
    )
    held = load_shards(validation, settings, names, 0, "Validation features", progress)

    training_sums = standardising.target_sums(shards, [example.mouth for example in training])
    scaling = standardising.fit_scaling(training_sums, channels + extra_channels)
    # A speaker met only in validation is centred on their own mean; the model does not keep that.
    validation_sums = standardising.target_sums(held, [example.mouth for example in validation])
    centring = replace(
        scaling, offsets=standardising.speaker_offsets(validation_sums, scaling.mean) | {**scaling.offsets}
    )
    for shard in shards + held:
        standardising.standardise_targets(shard, centring)
    for shard in held:
        shard.phones[:] = UNLABELLED  # the weights are chosen for the channels alone

    heads = {CHANNEL_HEAD: tuple(names)}
    if settings.training.phone_loss:
        if not devices.all_gather(np.array(any(shard.phones.max() > 0 for shard in shards))).any():
            raise InversionError(f"{training[0].corpus.path}: a phone loss needs a phone tier with English phones")
        heads[PHONE_HEAD] = PHONES
    moments = standardising.feature_moments(shards, front_end)
    mappers = [_start(job, member, moments, heads, shards[0]) for member in range(settings.training.ensemble)]
    objective = Objective(mappers[0], settings)
    stride, context = settings.architecture.stride, mappers[0].network.context
    training_data, validation_data = make_dataset(shards, stride, context), make_dataset(held, stride, context)
    del shards, held, shard
    starts = [trainable_weights(mapper) for mapper in mappers]
    trained, history = fit(objective, starts, training_data, validation_data, checkpoint, save, progress)
    del training_data, validation_data
    if not devices.is_leader():
        return None, history

    ensemble = Ensemble([objective.mapper(weights) for weights in trained], settings.architecture)
    progress("Fitting the smoother", 0, 1)
    noise, novelty = calibrate_model(ensemble, front_end, centring, names, validation)
    progress("Fitting the smoother", 1, 1)
    # A channel that was copied from another model errs as that one does, as well as in copying it.
    variances = _teacher_variances(job) | parent_variances
    target_deviation = np.sqrt([variances.get(name, 0) for name in names], dtype=np.float32) / scaling.deviation
    noise = replace(noise, target_deviation=target_deviation)
    return Model(
        settings, channels, extra_channels, heads, ensemble, scaling, noise, novelty, _provenance(job)
    ), history


def _model_channels(job: TrainingJob) -> tuple[tuple[Channel, ...], tuple[Channel, ...]]:
    """The corpora's channels and then the parent's. Beside tract variables, a model mouth's sensors are extras."""
    every = job.channels
    if job.parent:
        replaced = {_model_sensor(channel.name) for channel in job.channels}
        kept_sensors = tuple(channel for channel in job.parent.extra_channels if channel.name not in replaced)
        every = merge_channels(job.channels + job.parent.channels + kept_sensors)
    measured = _measured_names(job)
    if job.parent and "measured" in job.parent.provenance["origins"]:
        measured.update(job.parent.names)
    if not any(channel.name in TV_NAMES for channel in every):
        return every, ()
    extras = tuple(channel for channel in every if channel.name in SENSOR_NAMES and channel.name not in measured)
    return tuple(channel for channel in every if channel not in extras), extras


def _measured_names(job: TrainingJob) -> set[str]:
    corpora = {example.corpus for example in job.training if example.entry.origin == "measured"}
    return {channel.name for corpus in corpora for channel in corpus.channels}


def _teachers(job: TrainingJob) -> list[dict[str, Any]]:
    """What `inversion label` noted of the models that labelled the corpora."""
    corpora = dict.fromkeys(example.corpus for example in job.training)
    return [corpus.notes["teacher"] for corpus in corpora if "teacher" in corpus.notes]


def _teacher_variances(job: TrainingJob) -> dict[str, float]:
    """A channel that was also measured has its error fitted on the measurements."""
    measured = _measured_names(job)
    variances = (pair for teacher in _teachers(job) for pair in teacher["variances"].items())
    return {name: variance for name, variance in variances if name not in measured}


def _examples(
    job: TrainingJob, channels: Sequence[Channel], progress: Progress
) -> tuple[list[Example], list[Example], dict[str, float]]:
    """Training and validation examples with targets for every channel, and the error variance of inherited ones."""
    own_names = {channel.name for channel in job.channels}
    inherited = tuple(channel for channel in channels if channel.name not in own_names)
    if not (job.parent and inherited):
        return job.training, job.validation, {}
    examples, variances = inherit_targets(job.training + job.validation, job.parent, inherited, progress)
    named_variances = {channel.name: variance for channel, variance in zip(inherited, variances)}
    return examples[: len(job.training)], examples[len(job.training) :], named_variances


def _start(
    job: TrainingJob,
    member: int,
    moments: tuple[np.ndarray, np.ndarray],
    heads: Mapping[str, Sequence[str]],
    shard: TapeShard,
) -> Mapper:
    settings, seed = job.settings, job.settings.training.seed
    sizes = {head: len(outputs) for head, outputs in heads.items()}
    mapper = Mapper(settings, *moments, sizes, np.random.default_rng([seed, member]))
    if job.parent:
        donors, known = job.parent.ensemble.members, job.parent.heads[CHANNEL_HEAD]
        wanted = [name if name in known else _model_sensor(name) for name in heads[CHANNEL_HEAD]]
        sources = [known.index(name) if name in known else None for name in wanted]
        mapper.carry_over(donors[member % len(donors)], sources)
    elif mapper.network.starts_from_data:
        random = np.random.default_rng(seed)
        frames = random.integers(len(shard.targets), size=_SAMPLE_FRAMES)
        windows, _ = gather_windows(shard.tape, frames, window_offsets(settings.architecture))
        inputs, targets = np.asarray(mapper.inputs(windows)), shard.targets[frames]
        mapper.network.prepare(devices.all_gather(inputs)[0], devices.all_gather(targets)[0], random)
    return mapper


def _model_sensor(name: str) -> str:
    sensor, _, axis = name.rpartition("_")
    return f"{_SIMILAR_SENSORS.get(sensor, sensor)}_{axis}"


def _provenance(job: TrainingJob) -> dict[str, object]:
    entries = [example.entry for example in job.training]
    origins = {entry.origin for entry in entries}.union(job.parent.provenance["origins"] if job.parent else ())
    features, fingerprint = job.settings.front_end, ""
    if isinstance(make_front_end(features), Pretrained):
        from inversion.features.encoders.cache import encoder_fingerprint

        fingerprint = encoder_fingerprint(features.encoder, features.layers)
    return {
        "encoder_fingerprint": fingerprint,
        "origins": sorted(origins),
        "teacher_origins": sorted({origin for teacher in _teachers(job) for origin in teacher["origins"]}),
        "minutes": round(sum(entry.duration for entry in entries) / 60, 2),
        "speakers": len({entry.speaker for entry in entries}),
    }

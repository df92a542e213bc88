"""The means and spreads of features and targets, over all processes."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from inversion.core.channels import Channel
from inversion.core.errors import InversionError
from inversion.features.front_ends import FrontEnd
from inversion.inference.scaling import Scaling
from inversion.training import devices
from inversion.training.data import TapeShard

_BLOCK_FRAMES = 8192
PowerSums = Float[np.ndarray, "3 columns"]  # the count, sum and sum of squares of the valid values


def feature_moments(shards: Sequence[TapeShard], front_end: FrontEnd) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each feature, as it leaves the front end's untrained adapter."""
    adapter, sums = front_end.adapter(), 0.0
    for shard in shards:
        for first in range(0, len(shard.targets), _BLOCK_FRAMES):
            block = slice(first, first + _BLOCK_FRAMES)
            rows = shard.tape.features[block]
            rows = rows if adapter is None else adapter(rows)
            unpadded = first + np.arange(len(rows)) <= shard.tape.last[block]
            sums += _power_sums(np.asarray(rows)[unpadded])
    count, total, squares = devices.all_gather(np.asarray(sums)).sum(axis=0)
    mean = total / count
    return mean, np.sqrt(np.maximum(squares / count - mean**2, 0)) + 1e-3


def target_sums(shards: Sequence[TapeShard], mouths: Sequence[str]) -> dict[str, PowerSums]:
    """For each of `mouths`, in sorted order."""
    sums = {mouth: np.zeros((3, shards[0].targets.shape[1])) for mouth in sorted(set(mouths))}
    for shard in shards:
        for mouth, targets in shard.passages():
            sums[mouth] += _power_sums(targets)
    return dict(zip(sums, devices.all_gather(np.stack(list(sums.values()))).sum(axis=0)))


def fit_scaling(sums: Mapping[str, PowerSums], channels: Sequence[Channel]) -> Scaling:
    """Sound cannot reveal where a coil was glued, so each measured speaker's mean is taken out of the targets."""
    count, total, squares = np.stack(list(sums.values()), axis=1)  # each is (mouths, channels)
    if empty := [channel.name for channel, samples in zip(channels, count.sum(axis=0)) if not samples]:
        raise InversionError(f"channel {empty[0]} has no valid sample in the training utterances")
    mouth_means = total / np.maximum(count, 1)
    mean = total.sum(axis=0) / count.sum(axis=0)
    if "" in sums:  # the model mouth comes first, and sets the origin of the channels that it has
        mean = np.where(count[0] > 0, mouth_means[0], mean)
    variance_within_mouths = np.maximum((squares - total * mouth_means).sum(axis=0), 0) / count.sum(axis=0)
    deviation = np.maximum(np.sqrt(variance_within_mouths), 1e-4 * np.abs(mean) + 1e-6)  # a constant stays constant
    return Scaling(mean.astype(np.float32), deviation.astype(np.float32), speaker_offsets(sums, mean))


def speaker_offsets(sums: Mapping[str, PowerSums], mean: Float[np.ndarray, " channels"]) -> dict[str, list[float]]:
    """How far each measured speaker's mean lies from the common one."""
    return {
        mouth: np.where(count > 0, total / np.maximum(count, 1) - mean, 0).tolist()
        for mouth, (count, total, _) in sums.items()
        if mouth
    }


def standardise_targets(shard: TapeShard, scaling: Scaling) -> None:
    """In place, since the targets of a large corpus take much memory."""
    for mouth, targets in shard.passages():
        targets[:] = scaling.standardise(targets, mouth)


def _power_sums(values: Float[np.ndarray, "rows columns"]) -> PowerSums:
    valid = ~np.isnan(values)
    filled = np.where(valid, values, 0).astype(float)
    return np.stack([valid.sum(axis=0), filled.sum(axis=0), np.square(filled).sum(axis=0)])

"""From corpora to the tapes that training reads. Each process reads only its own devices' utterances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from inversion.audio.augmentation import alter
from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.parallel import ordered_map
from inversion.core.progress import Progress
from inversion.corpora.store import Corpus, Entry
from inversion.features.front_ends import FrontEnd
from inversion.features.windows import Tape, lay_tape, padded_length, resample_rows
from inversion.inference.model import Scaling
from inversion.training import devices
from inversion.training.phones import UNLABELLED, phone_classes


class Source(NamedTuple):
    corpus: Corpus
    entry: Entry

    @property
    def mouth(self) -> str:
        """Measured speakers each have their own origin; all model mouths share one."""
        return self.entry.speaker if self.entry.origin == "measured" else ""


@dataclass
class Shard:
    """One device's utterances."""

    tape: Tape
    targets: np.ndarray  # (frames, channels); NaN where masked or padded
    lengths: list[int]  # frames that each utterance takes on the tape
    mouths: list[str]
    phones: np.ndarray | None = None  # (frames,) classes, for the phone loss


def load_shards(
    sources: Sequence[Source], front_end: FrontEnd, names: Sequence[str], copies: int, stage: str, progress: Progress
) -> list[Shard]:
    settings = front_end.settings
    jobs = [(number, copy) for number in range(len(sources)) for copy in range(copies + 1)]
    shares = [jobs[position :: jax.device_count()] for position in devices.local_shards()]

    def prepare(job: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        source = sources[job[0]]
        utterance = source.corpus.read(source.entry)
        audio, speed, tempo = utterance.audio, 1.0, 1.0
        if job[1]:
            audio, speed, tempo = alter(audio, np.random.default_rng([settings.seed, *job]), settings.augment_strength)
        features = front_end([audio], reusable=not job[1])
        rows = np.arange(0, len(features.values) - 0.999, tempo)
        times = (features.first + rows * front_end.hop) * speed / FRAME_RATE
        values = resample_rows(features.values, rows) if job[1] else features.values
        tier = utterance.labels.get("phone", ()) if settings.phone_loss else ()
        return values, utterance.tracks.at(times, names), phone_classes(tier, times)

    done = 0

    def load(share: list[tuple[int, int]]) -> Shard:
        targets, phones = [], []

        def features() -> Iterator[np.ndarray]:
            nonlocal done
            # A device with nothing to do still needs arrays of the right shape: it gets one utterance, masked.
            for values, wanted, classes in ordered_map(prepare, share or jobs[:1]):
                padding = padded_length(len(values), settings.stride) - len(values)
                targets.append(np.concatenate([wanted, np.full((padding, len(names)), np.nan, np.float32)]))
                phones.append(np.append(classes, np.full(padding, UNLABELLED, np.int8)))
                progress(stage, done := done + bool(share), sum(map(len, shares)))
                yield values

        tape = lay_tape(features(), settings.stride)
        lengths, mouths = [len(part) for part in targets], [sources[number].mouth for number, _ in share or jobs[:1]]
        joined = np.concatenate(targets) if share else targets[0] * np.nan
        return Shard(tape, joined, lengths, mouths, np.concatenate(phones))

    return [load(share) for share in shares]


def feature_moments(shards: Sequence[Shard], front_end: FrontEnd) -> tuple[np.ndarray, np.ndarray]:
    adapter, sums = front_end.adapter(), 0.0
    for shard in shards:
        for first in range(0, len(shard.targets), block := 8192):
            tape = Tape(*(part[first : first + block] for part in shard.tape))
            rows = tape.features if adapter is None else np.asarray(adapter(tape.features))
            sums += _moments(rows[first + np.arange(len(rows)) <= tape.last])
    count, total, squares = devices.gather(np.asarray(sums)).sum(axis=0)
    mean = total / count
    return mean, np.sqrt(np.maximum(squares / count - mean**2, 0)) + 1e-3


def target_moments(shards: Sequence[Shard], mouths: Sequence[str]) -> dict[str, np.ndarray]:
    """Count, sum and sum of squares per channel, for each of `mouths` over all processes."""
    sums = {mouth: np.zeros((3, shards[0].targets.shape[1])) for mouth in sorted(set(mouths))}
    for shard in shards:
        for mouth, values in zip(shard.mouths, np.split(shard.targets, np.cumsum(shard.lengths)[:-1])):
            sums[mouth] += _moments(values)
    return dict(zip(sums, devices.gather(np.stack(list(sums.values()))).sum(axis=0)))


def fit_scaling(moments: dict[str, np.ndarray], channels: Sequence[Channel]) -> Scaling:
    """Sound cannot reveal where a coil was glued, so each measured speaker's mean is taken out of the targets."""
    count, total, squares = np.stack(list(moments.values()), axis=1)
    if empty := [channel.name for channel, n in zip(channels, count.sum(axis=0)) if not n]:
        raise InversionError(f"channel {empty[0]} has no valid sample in the training utterances")
    means = total / np.maximum(count, 1)
    mean = total.sum(axis=0) / count.sum(axis=0)
    if "" in moments:  # the model mouth comes first, and sets the origin of the channels that it has
        mean = np.where(count[0] > 0, means[0], mean)
    deviation = np.sqrt(np.maximum((squares - total * means).sum(axis=0), 0) / count.sum(axis=0))
    deviation = np.maximum(deviation, 1e-4 * np.abs(mean) + 1e-6)  # a constant channel stays constant
    return Scaling(mean.astype(np.float32), deviation.astype(np.float32), speaker_offsets(moments, mean))


def speaker_offsets(moments: dict[str, np.ndarray], mean: np.ndarray) -> dict[str, list[float]]:
    return {
        mouth: np.where(count > 0, total / np.maximum(count, 1) - mean, 0).tolist()
        for mouth, (count, total, _) in moments.items()
        if mouth
    }


def standardise(shard: Shard, scaling: Scaling) -> None:
    for mouth, values in zip(shard.mouths, np.split(shard.targets, np.cumsum(shard.lengths)[:-1])):
        values[:] = (values - scaling.origin(mouth)) / scaling.deviation


def _moments(values: np.ndarray) -> np.ndarray:
    valid = ~np.isnan(values)
    filled = np.where(valid, values, 0).astype(float)
    return np.stack([valid.sum(axis=0), filled.sum(axis=0), np.einsum("tc,tc->c", filled, filled)])

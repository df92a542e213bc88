"""From corpora to the tapes that training reads. Each process reads only its own devices' utterances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from inversion.audio.augmentation import Altered, alter
from inversion.core.arithmetic import round_up
from inversion.core.clock import FRAME_RATE
from inversion.core.parallel import ordered_map
from inversion.core.progress import Progress
from inversion.core.settings import Settings
from inversion.core.tracks import Tracks
from inversion.core.utterance import Utterance
from inversion.corpora.store import Corpus, Entry
from inversion.features.front_ends import make_front_end
from inversion.features.windows import Tape, interpolate_rows, lay_tape
from inversion.training import devices
from inversion.training.phones import UNLABELLED, phone_classes


class Example(NamedTuple):
    """An utterance to learn from, before it is read."""

    corpus: Corpus
    entry: Entry
    inherited: Tracks | None = None  # a parent model's estimate of the channels that no corpus has

    @property
    def mouth(self) -> str:
        """Measured speakers each have their own origin; all model mouths share one."""
        return self.entry.speaker if self.entry.origin == "measured" else ""

    def read(self) -> Utterance:
        """The utterance, with any inherited channels among its tracks."""
        utterance = self.corpus.read(self.entry)
        if not self.inherited:
            return utterance
        own = utterance.tracks
        values = np.concatenate([own.values, self.inherited.at(own.times)], axis=1)
        return replace(utterance, tracks=replace(own, channels=own.channels + self.inherited.channels, values=values))


@dataclass
class TapeShard:
    """One device's passages of speech."""

    tape: Tape
    targets: Float[np.ndarray, "frames channels"]  # NaN where masked or padded
    phones: Int[np.ndarray, " frames"]  # places in `PHONES`, or UNLABELLED
    lengths: list[int]  # frames that each passage takes on the tape
    mouths: list[str]

    def passages(self) -> Iterator[tuple[str, Float[np.ndarray, "_ channels"]]]:
        """Each passage's mouth, and a view of its targets."""
        return zip(self.mouths, np.split(self.targets, np.cumsum(self.lengths)[:-1]))


class _Lesson(NamedTuple):
    rows: Float[np.ndarray, "rows width"]
    targets: Float[np.ndarray, "room channels"]  # padded to whole network steps
    phones: Int[np.ndarray, " room"]
    mouth: str


def load_shards(
    examples: Sequence[Example], settings: Settings, names: Sequence[str], copies: int, stage: str, progress: Progress
) -> list[TapeShard]:
    """A shard for each of this process's devices, of the examples and `copies` altered versions of each."""
    front_end, training = make_front_end(settings.front_end), settings.training
    stride = settings.architecture.stride
    jobs = [(number, copy) for number in range(len(examples)) for copy in range(copies + 1)]
    shares = [jobs[position :: jax.device_count()] for position in devices.local_shards()]
    done, total = 0, sum(map(len, shares))

    def prepare(job: tuple[int, int]) -> list[_Lesson]:
        number, copy = job
        utterance = examples[number].read()
        heard = Altered(utterance.audio, speed=1.0, tempo=1.0)
        if copy:
            heard = alter(utterance.audio, np.random.default_rng([training.seed, *job]), training.augment_strength)
        tier = utterance.labels.get("phone", ()) if training.phone_loss else ()
        lessons = []
        for passage in front_end([heard.audio], reusable=not copy).passages:
            positions = np.arange(0, len(passage.rows) - 0.999, heard.tempo)
            times = (passage.first + positions * front_end.hop) * heard.speed / FRAME_RATE
            rows = interpolate_rows(passage.rows, positions) if copy else passage.rows
            padding = round_up(len(rows), stride) - len(rows)
            targets = np.pad(utterance.tracks.at(times, names), ((0, padding), (0, 0)), constant_values=np.nan)
            phones = np.pad(phone_classes(tier, times), (0, padding), constant_values=UNLABELLED)
            lessons.append(_Lesson(rows, targets, phones, examples[number].mouth))
        return lessons

    def load(share: list[tuple[int, int]]) -> TapeShard:
        targets, phones, mouths = [], [], []

        def all_rows() -> Iterator[np.ndarray]:
            nonlocal done
            # A device with nothing to do still needs arrays of the right shape: it gets one utterance, masked.
            for lessons in ordered_map(prepare, share or jobs[:1]):
                for lesson in lessons:
                    targets.append(lesson.targets if share else lesson.targets * np.nan)
                    phones.append(lesson.phones)
                    mouths.append(lesson.mouth)
                    yield lesson.rows
                done += bool(share)
                progress(stage, done, total)

        tape = lay_tape(all_rows(), stride)
        return TapeShard(tape, np.concatenate(targets), np.concatenate(phones), list(map(len, targets)), mouths)

    return [load(share) for share in shares]

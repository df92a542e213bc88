"""From corpora to the tapes that training reads. Each process reads only its own devices' utterances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from inversion.audio.adversity import Adversity, Excerpt, adverse_copy
from inversion.audio.augmentation import Altered, alter
from inversion.core.arithmetic import ceil_divide, round_up
from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.parallel import ordered_map
from inversion.core.progress import Progress
from inversion.core.settings import Settings
from inversion.core.tracks import Tracks
from inversion.core.utterance import Utterance
from inversion.corpora.store import Corpus, Entry
from inversion.features.front_ends import make_front_end
from inversion.features.windows import Tape, interpolate_rows, lay_tape
from inversion.training import devices
from inversion.training.phones import PhoneClasses

_NO_TIME = -1e9  # seconds; it has no target and no label, so it masks a row
_TALKERS, _TALKER_SAMPLES = 400, 10 * SAMPLE_RATE  # of training speech, to make babble from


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
    examples: Sequence[Example],
    settings: Settings,
    names: Sequence[str],
    copies: int,
    stage: str,
    progress: Progress,
    noises: Sequence[np.ndarray] = (),
) -> list[TapeShard]:
    """A shard for each of this process's devices, of the examples and `copies` altered versions of each."""
    front_end, training = make_front_end(settings.front_end), settings.training
    stride = settings.architecture.stride
    jobs = range(len(examples))
    shares = [jobs[position :: jax.device_count()] for position in devices.local_shards()]
    done, total = 0, sum(map(len, shares))
    adversity = None
    if copies and training.adverse_share:
        talkers = examples[:: ceil_divide(len(examples), _TALKERS)]
        adversity = Adversity(training.adverse_share, [one.read().audio[:_TALKER_SAMPLES] for one in talkers], noises)

    def copy_of(audio: np.ndarray, number: int, copy: int) -> Excerpt:
        if not copy:
            return Excerpt(Altered(audio, speed=1.0, tempo=1.0))
        random = np.random.default_rng([training.seed, number, copy])
        if adversity:
            return adverse_copy(audio, random, training.augment_strength, adversity)
        return Excerpt(alter(audio, random, training.augment_strength))

    def prepare(number: int) -> list[_Lesson]:
        utterance = examples[number].read()
        classes = PhoneClasses(utterance.labels.get("phone", ()) if training.phone_loss else ())
        lessons = []
        for copy in range(copies + 1):
            heard, origin, span = copy_of(utterance.audio, number, copy)
            for passage in front_end([heard.audio], reusable=not copy).passages:
                positions = np.arange(0, len(passage.rows) - 0.999, heard.tempo)
                rows = interpolate_rows(passage.rows, positions) if copy else passage.rows
                times = origin + (passage.first + positions * front_end.hop) * heard.speed / FRAME_RATE
                times[(times < span[0]) | (times > span[1])] = _NO_TIME
                times = np.append(times, np.full(round_up(len(rows), stride) - len(rows), _NO_TIME))
                lessons.append(
                    _Lesson(rows, utterance.tracks.at(times, names), classes.at(times), examples[number].mouth)
                )
        return lessons

    def load(share: Sequence[int]) -> TapeShard:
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

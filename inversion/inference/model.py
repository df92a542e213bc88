"""Front end, network, smoother and scaling, run as one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from inversion.audio.activity import clarity_cues
from inversion.audio.decoding import Sound
from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.files import PathLike
from inversion.core.settings import Settings
from inversion.core.tracks import Tracks
from inversion.core.utterance import Utterance
from inversion.features.front_ends import Features, FrontEnd, make_front_end
from inversion.features.pitch import PitchTrack, PitchTracker
from inversion.inference.cautions import recording_warnings
from inversion.inference.fusion import fuse_measurement
from inversion.inference.model_file import locate_model, read_model_fields, write_model
from inversion.inference.novelty import Autoassociator
from inversion.inference.scaling import Scaling
from inversion.inference.uncertainty import NoiseModel
from inversion.inference.voice import tapped, with_voice
from inversion.networks.ensemble import Ensemble
from inversion.networks.heads import PHONE_HEAD
from inversion.smoothing import Posterior

_BATCH_FRAMES = 16_000
_Tag = TypeVar("_Tag")
Audio = PathLike | ArrayLike | Sound


class Analysis(NamedTuple):
    """All that a model needs of one recording's audio."""

    features: Features
    warnings: tuple[str, ...] = ()
    pitch: PitchTrack | None = None


@dataclass(frozen=True)
class Model:
    """A trained inverter.

    >>> model = inversion.load("runs/default")
    >>> model.invert("talk.wav")["LA"]
    """

    settings: Settings
    channels: tuple[Channel, ...]
    extra_channels: tuple[Channel, ...]  # a model mouth's sensors; the network's outputs have them after `channels`
    heads: Mapping[str, tuple[str, ...]]  # the names of each head's outputs
    ensemble: Ensemble
    scaling: Scaling
    noise: NoiseModel
    novelty: Autoassociator
    provenance: Mapping[str, Any]  # the kind and amount of training data, and any encoder's fingerprint

    @classmethod
    def load(cls, source: PathLike = "default") -> "Model":
        """From a run's folder, a model file, or the name of a model that ships with the package."""
        return cls(**read_model_fields(locate_model(source)))

    def save(self, path: PathLike, half_precision: bool = False) -> None:
        """The inverse of `load`. `half_precision` halves the size of the weight matrices."""
        write_model(self, path, half_precision)

    @cached_property
    def front_end(self) -> FrontEnd:
        """It is made, and any encoder loaded and checked, when the first recording needs it."""
        if fingerprint := self.provenance.get("encoder_fingerprint"):
            from inversion.features.encoders.cache import require_encoder

            require_encoder(self.settings.front_end.encoder, self.settings.front_end.layers, fingerprint)
        return make_front_end(self.settings.front_end)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    def with_all_channels(self) -> "Model":
        """The same model, with its sensors as ordinary channels, which have intervals, and with no pitch."""
        return replace(self, channels=self.channels + self.extra_channels, extra_channels=())

    def invert(
        self,
        audio: Audio,
        rate: float | None = None,
        *,
        speaker: str = "",
        measured: Tracks | None = None,
        measured_deviation: float | Mapping[str, float] = 0.5,
    ) -> Estimate:
        """Estimate the channels for a file, or for an array of samples at `rate` Hz.

        `speaker` is one of the training speakers, whose origin to use. `measured` tracks, in the model's units and
        with errors of `measured_deviation`, are fused with the acoustic estimate, and set those channels' origin.
        """
        self.check_speaker(speaker)
        [(_, estimate)] = self.invert_each([(None, self.analyse(audio, rate), speaker)])
        return fuse_measurement(estimate, measured, measured_deviation) if measured else estimate

    def check_speaker(self, speaker: str) -> None:
        """Refuse a name that training did not give an origin of its own."""
        if speaker and speaker not in self.scaling.offsets:
            known = ", ".join(self.scaling.offsets) or "none"
            raise InversionError(f"the model knows no speaker {speaker!r}, only: {known}")

    def analyse(self, audio: Audio, rate: float | None = None) -> Analysis:
        """The first half of `invert`, which threads may do for several recordings at once."""
        sound = audio if isinstance(audio, Sound) else Sound(audio, rate)
        tracker = PitchTracker() if self.extra_channels else None
        features = self.front_end(tapped(sound.blocks(), tracker) if tracker else sound.blocks())
        if (own_frames := sound.own_frames()) is not None:
            features = features._replace(speech=features.speech & own_frames)
        return Analysis(features, sound.warnings, tracker.finish() if tracker else None)

    def invert_each(self, recordings: Iterable[tuple[_Tag, Analysis, str]]) -> Iterator[tuple[_Tag, Estimate]]:
        """For each (anything, analysis, speaker), that thing and the estimate.

        Short recordings are run together, which is much faster. A speaker who is not known gets the common origin.
        """
        batch, frames = [], 0
        for recording in recordings:
            batch.append(recording)
            frames += len(recording[1].features.log_bands)
            if frames >= _BATCH_FRAMES:
                yield from self._invert_batch(batch)
                batch, frames = [], 0
        if batch:
            yield from self._invert_batch(batch)

    def phone_posteriors(self, audio: Audio | Analysis, rate: float | None = None) -> Tracks:
        """Each phone's probability in each frame, from a model that was trained with a phone loss."""
        if PHONE_HEAD not in self.heads:
            raise InversionError("this model names no phones; train one with --phone-loss 0.3")
        analysis = audio if isinstance(audio, Analysis) else self.analyse(audio, rate)
        [logits] = self.ensemble.on_frames([analysis.features], self.front_end.hop, PHONE_HEAD)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        channels = tuple(Channel(phone) for phone in self.heads[PHONE_HEAD])
        return Tracks(channels, odds / odds.sum(axis=1, keepdims=True), FRAME_RATE)

    def to_estimate(self, outputs: np.ndarray, posterior: Posterior, speech: np.ndarray, speaker: str = "") -> Estimate:
        """Standardised outputs and their smoothed values, in physical units."""
        count = len(self.channels)
        raw = self.scaling.to_physical(outputs, speaker)
        smoothed = self.scaling.to_physical(posterior.mean, speaker)
        deviation = self.scaling.deviation * self.noise.total_deviation(posterior, speech)
        extras = Tracks(self.extra_channels, smoothed[:, count:], FRAME_RATE) if self.extra_channels else None
        return Estimate(
            self.channels,
            raw[:, :count],
            smoothed[:, :count],
            deviation[:, :count],
            speech,
            extras=extras,
            target_deviation=(self.scaling.deviation * self.noise.target_deviation)[:count],
        )

    def _invert_batch(self, batch: list[tuple[_Tag, Analysis, str]]) -> Iterator[tuple[_Tag, Estimate]]:
        recordings = [analysis.features for _, analysis, _ in batch]
        outputs = self.ensemble.on_frames(recordings, self.front_end.hop)
        posteriors = self.noise.posteriors(outputs, [clarity_cues(features.log_bands) for features in recordings])
        for (tag, analysis, speaker), output, posterior in zip(batch, outputs, posteriors):
            estimate = self.to_estimate(output, posterior, analysis.features.speech, speaker)
            estimate = replace(
                estimate, warnings=recording_warnings(analysis.warnings, analysis.features, self.novelty)
            )
            yield tag, with_voice(estimate, analysis.pitch, analysis.features) if analysis.pitch else estimate


def analyse_utterance(model: Model, utterance: Utterance) -> tuple[Utterance, Analysis, str]:
    """A corpus's utterance, as `Model.invert_each` takes it. Slow features are kept, since it will come again."""
    return utterance, Analysis(model.front_end([utterance.audio], reusable=True)), utterance.speaker

"""Front end, scaling, network and smoother, run, saved and loaded as one."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from inversion.audio.activity import clarity_cues, speech_frames
from inversion.audio.decoding import ClipMeter, audio_blocks, conform_audio
from inversion.core.channels import Channel
from inversion.core.clock import frame_times
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.files import PathLike, atomic
from inversion.core.settings import Settings
from inversion.core.tracks import Tracks
from inversion.features.front_ends import Features, FrontEnd, front_end_class
from inversion.features.windows import resample_rows
from inversion.inference.novelty import Autoassociator
from inversion.inference.uncertainty import NoiseModel, fuse
from inversion.networks.mapper import Ensemble, Mapper

FORMAT = "inversion model"
FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
SHIPPED = Path(__file__).parents[1] / "models"
_BATCH_FRAMES = 16_000


@dataclass(frozen=True)
class Scaling:
    """Physical value = mean + deviation * network output, plus the speaker's offset if training saw the speaker."""

    mean: np.ndarray
    deviation: np.ndarray
    offsets: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def origin(self, speaker: str) -> np.ndarray:
        return self.mean + np.asarray(self.offsets.get(speaker, 0), np.float32)


@dataclass(frozen=True)
class Model:
    """>>> model = Model.load("runs/default")
    >>> model.invert("talk.wav")["LA"]
    """

    settings: Settings
    channels: tuple[Channel, ...]
    ensemble: Ensemble
    scaling: Scaling
    noise: NoiseModel
    novelty: Autoassociator
    provenance: Mapping[str, Any]  # "origins", "minutes" and "speakers" of the training data

    @cached_property
    def front_end(self) -> FrontEnd:
        return front_end_class(self.settings.features)(self.settings)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    def invert(
        self,
        audio: PathLike | np.ndarray,
        rate: float | None = None,
        *,
        speaker: str = "",
        measured: Tracks | None = None,
        measured_deviation: float | Mapping[str, float] = 0.5,
    ) -> Estimate:
        """Estimate the channels for a file, or for an array of samples at `rate` Hz.

        `measured` tracks, in the model's units and with errors of `measured_deviation`, are fused with the acoustic
        estimate. They also set those channels' origin, since a real mouth's differs from the model's.
        """
        features = self.features(audio, rate)
        fused = self._measurement(measured, measured_deviation, len(features.log_bands)) if measured else None
        return self._estimate([features], [speaker], fused)[0]

    def features(self, audio: PathLike | np.ndarray, rate: float | None = None) -> Features:
        meter = ClipMeter()
        if not isinstance(audio, np.ndarray):
            blocks: Iterable[np.ndarray] = audio_blocks(audio, meter)
        elif rate is None:
            raise InversionError("an array of samples needs its rate: model.invert(samples, rate)")
        else:
            blocks = [conform_audio(audio, rate, meter=meter)]
        return self.front_end(blocks)._replace(clipped=meter.clipped)

    def invert_features(self, items: Iterable[tuple[Features, str]]) -> Iterator[Estimate]:
        """An estimate for each (features, speaker). Short utterances are run together, which is much faster."""
        features, speakers, frames = [], [], 0
        for utterance, speaker in items:
            features.append(utterance)
            speakers.append(speaker)
            frames += len(utterance.log_bands)
            if frames >= _BATCH_FRAMES:
                yield from self._estimate(features, speakers)
                features, speakers, frames = [], [], 0
        if features:
            yield from self._estimate(features, speakers)

    def _estimate(
        self, features: list[Features], speakers: list[str], measured: tuple[np.ndarray, np.ndarray] | None = None
    ) -> list[Estimate]:
        outputs = network_outputs(self.ensemble, self.front_end, features)
        variances = [self.noise.variance(output, clarity_cues(f.log_bands)) for output, f in zip(outputs, features)]
        posteriors, scale = self.noise.smooth(outputs, variances), self.scaling.deviation
        origins = [self.scaling.origin(speaker) for speaker in speakers]
        if measured:
            values, deviation = measured
            differences = np.ma.masked_invalid(values - (origins[0] + scale * outputs[0]))
            origins[0] = origins[0] + differences.mean(axis=0).filled(0).astype(np.float32)
            posteriors = [fuse(*posteriors[0], (values - origins[0]) / scale, deviation / scale)]
        estimates = []
        for f, output, origin, posterior in zip(features, outputs, origins, posteriors):
            speech = speech_frames(f.log_bands)
            raw, smoothed, deviation = origin + scale * output, origin + scale * posterior[0], scale * posterior[1]
            estimates.append(Estimate(self.channels, raw, smoothed, deviation, speech, self._warnings(f, speech)))
        return estimates

    def _warnings(self, features: Features, speech: np.ndarray) -> tuple[str, ...]:
        if not speech.any():
            return ("no speech was found",)
        found = {
            "the audio is clipped": features.clipped,
            "the audio is unlike the speech that the model was trained on": self.novelty.is_novel(
                features.log_bands, speech
            ),
        }
        return tuple(warning for warning, applies in found.items() if applies)

    def _measurement(
        self, tracks: Tracks, deviation: float | Mapping[str, float], frames: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if unknown := [name for name in tracks.names if name not in self.names]:
            raise InversionError(
                f"the measured channel {unknown[0]} is not one of the model's: {', '.join(self.names)}"
            )
        for ours, theirs in ((self.channels[self.names.index(c.name)], c) for c in tracks.channels):
            if theirs.unit and theirs.unit != ours.unit:
                raise InversionError(f"the measured channel is {theirs.label}, but the model's is {ours.label}")
        given = deviation if isinstance(deviation, Mapping) else dict.fromkeys(tracks.names, deviation)
        if lacking := [name for name in tracks.names if not given.get(name, 0) > 0]:
            raise InversionError(f"the measured channel {lacking[0]} needs a standard deviation above 0")
        values = tracks.at(frame_times(frames), self.names)
        if np.isnan(values).all():
            raise InversionError("the measured tracks have no value within the audio's duration")
        # Interpolating a slower measurement to our frames must not count each sample several times.
        repeats = max(1, 1 / (tracks.rate * frame_times(2)[1]))
        return values, np.array([given.get(name, 1) for name in self.names], np.float32) * np.float32(repeats**0.5)

    def save(self, path: PathLike, half_precision: bool = False) -> None:
        """One safetensors file, with the description in its header. `half_precision` halves the weights' size."""
        arrays = {
            f"member{number}/{name}": array.astype(np.float16) if half_precision and array.ndim > 1 else array
            for number, member in enumerate(self.ensemble.members)
            for name, array in member.arrays().items()
        }
        parts = {"noise": asdict(self.noise), "novelty": asdict(self.novelty)}
        parts["scaling"] = {"mean": self.scaling.mean, "deviation": self.scaling.deviation}
        arrays |= {f"{part}/{name}": array for part, named in parts.items() for name, array in named.items()}
        description = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "settings": asdict(self.settings),
            "channels": [asdict(channel) for channel in self.channels],
            "speaker_offsets": self.scaling.offsets,
            "provenance": self.provenance,
        }
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        with atomic(Path(path)) as scratch:
            scratch.write_bytes(safetensors.numpy.save(contiguous, {"description": json.dumps(description)}))

    @classmethod
    def load(cls, source: PathLike = "default") -> "Model":
        """From a run folder, a model file, or the name of a model that ships with the package."""
        path = locate_model(source)
        try:
            with safetensors.safe_open(path, "numpy") as file:
                description = json.loads((file.metadata() or {})["description"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if description["format_version"] > FORMAT_VERSION:
                raise InversionError(f"{path}: model format {description['format_version']} needs a newer inversion")
            return cls._restore(description, arrays)
        except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise InversionError(f"{path}: not a model file, or a damaged one ({error})") from None

    @classmethod
    def _restore(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Model":
        def part(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

        settings = Settings.from_json(description["settings"])
        channels = tuple(Channel(**channel) for channel in description["channels"])
        members = []
        for number in range(settings.ensemble):
            weights = part(f"member{number}/")
            members.append(
                Mapper(settings, weights["mean"], weights["deviation"], len(channels), np.random.default_rng(0))
            )
            members[-1].assign(weights)
        return cls(
            settings,
            channels,
            Ensemble(members, settings),
            Scaling(**part("scaling/"), offsets=description["speaker_offsets"]),
            NoiseModel(**part("noise/")),
            Autoassociator(**part("novelty/")),
            description["provenance"],
        )


def locate_model(source: PathLike) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.safetensors")}
    for path in (Path(source) / MODEL_FILE, Path(source)):
        # A bare name means the shipped model, whatever happens to lie in the working folder.
        if source not in shipped and path.is_file():
            return path
    if isinstance(source, str) and source in shipped:
        return shipped[source]
    raise InversionError(f"{source}: no finished run or model file there; shipped models: {', '.join(sorted(shipped))}")


def network_outputs(ensemble: Ensemble, front_end: FrontEnd, features: Sequence[Features]) -> list[np.ndarray]:
    """Standardised outputs on every 10 ms frame. A stride is run from each of its phases, and averaged."""
    hop, stride = front_end.hop, ensemble.settings.stride
    phases = range(stride if ensemble.settings.lookahead_ms is None else 1)  # a causal net runs as it does in a stream
    shifts = [[min(phase, len(f.values) - 1) for phase in phases] for f in features]
    outputs = iter(ensemble([f.values[shift:] for f, own in zip(features, shifts) for shift in own]))
    rows = ((np.arange(len(f.log_bands)) - f.first) / hop for f in features)
    return [
        np.mean([resample_rows(next(outputs), np.maximum(row - shift, 0) / stride) for shift in own], axis=0)
        for row, own in zip(rows, shifts)
    ]

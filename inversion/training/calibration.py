"""Completing trained networks into a model, on validation data."""

from collections.abc import Sequence

import numpy as np

from inversion.audio.activity import clarity_cues
from inversion.audio.augmentation import add_noise
from inversion.core.clock import frame_times
from inversion.core.parallel import ordered_map
from inversion.features.front_ends import Features, FrontEnd
from inversion.inference.model import Scaling, network_outputs
from inversion.inference.novelty import Autoassociator
from inversion.inference.uncertainty import NoiseModel, fit_noise
from inversion.networks.mapper import Ensemble
from inversion.training.data import Source

_MOST_SECONDS = 900  # far more than these few numbers need
_NOISE_DECIBELS = (0, 10, 20)


def calibrate(
    ensemble: Ensemble, front_end: FrontEnd, scaling: Scaling, names: Sequence[str], validation: Sequence[Source]
) -> tuple[NoiseModel, Autoassociator]:
    clean = validation[:: int(sum(source.entry.duration for source in validation) // _MOST_SECONDS) + 1]
    noisy = clean[::2]

    def prepare(number: int) -> tuple[Features, np.ndarray]:
        source = clean[number] if number < len(clean) else noisy[number - len(clean)]
        utterance = source.corpus.read(source.entry)
        audio = utterance.audio
        if number >= len(clean):
            audio = add_noise(audio, np.random.default_rng(number), _NOISE_DECIBELS[number % len(_NOISE_DECIBELS)])
        features = front_end([audio], reusable=number < len(clean))
        truth = utterance.tracks.at(frame_times(len(features.log_bands)), names)
        return features, (truth - scaling.origin(source.mouth)) / scaling.deviation

    features, targets = zip(*ordered_map(prepare, range(len(clean) + len(noisy))))
    cues = [clarity_cues(f.log_bands) for f in features]
    noise = fit_noise(network_outputs(ensemble, front_end, features), cues, list(targets), len(clean))
    return noise, Autoassociator.fit([f.log_bands for f in features[: len(clean)]])

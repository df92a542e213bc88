"""What a model with a mouth adds from the sound itself: pitch, voicing, loudness, and the recording's conditions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from inversion.audio.conditions import measure_conditions
from inversion.core.channels import Channel
from inversion.core.estimate import Estimate
from inversion.features.front_ends import Features
from inversion.features.pitch import PitchTrack, PitchTracker

VOICE_CHANNELS = (
    Channel("f0_hz", "Hz", definition="pitch; 0 where unvoiced"),
    Channel("voicing", "", definition="the probability that the vocal folds vibrate"),
    Channel("loudness_db", "dB", definition="power over 40 ms, relative to full scale"),
)


def tapped(blocks: Iterable[np.ndarray], tracker: PitchTracker) -> Iterator[np.ndarray]:
    """The blocks, each of which the tracker also hears, so that the audio is decoded once."""
    for block in blocks:
        tracker.push(block)
        yield block


def with_voice(estimate: Estimate, pitch: PitchTrack, features: Features) -> Estimate:
    """The estimate with these tracks before its sensors, the signal-to-noise ratio, and warnings of noise or echo."""
    assert estimate.extras
    values = np.column_stack([*pitch, estimate.extras.values])
    extras = replace(estimate.extras, channels=VOICE_CHANNELS + estimate.extras.channels, values=values)
    if not estimate.speech.any():
        return replace(estimate, extras=extras)
    conditions = measure_conditions(features.log_bands, pitch.f0_hz > 0)
    return replace(estimate, extras=extras, snr_db=conditions.snr_db, warnings=estimate.warnings + conditions.warnings)

"""Tract variables and sensors for natural speech: the articulator model, anchored to its phone times."""

from collections.abc import Sequence

import numpy as np

from inversion.core.channels import SENSOR_CHANNELS, TRACT_VARIABLES
from inversion.core.errors import InversionError
from inversion.core.phones import UNKNOWN, to_arpabet
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.synthesis.allophones import Hold, holds
from inversion.synthesis.flesh import constrictions, move, sensor_positions
from inversion.synthesis.frame import STEP_RATE

_MARGIN_STEPS = 40  # moved through before and after the audio, so that its ends are like any other moment


def anchored_tracks(phones: Sequence[Interval], duration: float) -> Tracks:
    """Eight model-derived tract variables and twelve sensor coordinates for a phone tier, from 0 to `duration` s."""
    return held_tracks(holds(spoken_phones(phones)), duration)


def held_tracks(postures: Sequence[Hold], duration: float) -> Tracks:
    """The same channels, for postures that are already chosen and timed."""
    steps = round(duration * STEP_RATE) + 2
    paths = move(postures, np.arange(-_MARGIN_STEPS, steps + _MARGIN_STEPS) / STEP_RATE)
    values = np.hstack([constrictions(paths), sensor_positions(paths)])[_MARGIN_STEPS:-_MARGIN_STEPS]
    return Tracks(TRACT_VARIABLES + SENSOR_CHANNELS, values.astype(np.float32), STEP_RATE)


def spoken_phones(tier: Sequence[Interval]) -> list[Interval]:
    """In ARPAbet and in order of time, without the pauses. A label that is not understood is refused."""
    phones = to_arpabet(tier)
    for phone in phones:
        if phone.text == UNKNOWN:
            label = next(given.text for given in tier if given.end > phone.start)
            raise InversionError(f"the label {label!r} at {phone.start:.3f} s is not a known phone or a pause")
    return sorted(phone for phone in phones if phone.text)

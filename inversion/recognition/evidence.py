"""How well each phone explains each frame, in the form that the hidden Markov models take."""

from functools import cache

import numpy as np
from jaxtyping import Bool, Float

from inversion.core.phones import CONSONANTS, VOWELS, plain_phone
from inversion.core.tracks import Tracks
from inversion.recognition.pronouncing import SPOKEN_NOISE

PAUSE = ""
# The dictionary has no schwa and no glottal stop, so few networks have learned them apart.
_HEARD_AS = {"AX": "AH", "Q": "T"}
SOUNDS = (PAUSE, *sorted((VOWELS | CONSONANTS) - set(_HEARD_AS)), SPOKEN_NOISE)
_WORST = -10.0  # no single frame may rule a phone out
_ANY_SPEECH = -2.0  # between what the right words and what wrong words score in a frame
_UNHEARD_PAUSE = -0.1

Evidence = Float[np.ndarray, "frames sounds"]


@cache
def sound_column(label: str) -> int:
    """The place in `SOUNDS` of a phone, with or without stress, of `PAUSE` or of `SPOKEN_NOISE`."""
    phone = plain_phone(label) or label
    return SOUNDS.index(_HEARD_AS.get(phone, phone))


def weigh_sounds(posteriors: Tracks) -> Evidence:
    """Each sound's log probability, less that of the frame's likeliest. So a path's score is how badly it fits."""
    merging = np.eye(len(SOUNDS), dtype=np.float32)[[sound_column(name) for name in posteriors.names]]
    evidence = posteriors.values.astype(np.float32, copy=False) @ merging
    evidence /= evidence.max(axis=1, keepdims=True)
    np.log(evidence.clip(np.exp(_WORST), out=evidence), out=evidence)
    evidence[:, sound_column(SPOKEN_NOISE)] = _ANY_SPEECH
    return evidence


def weigh_nothing(evidence: Evidence) -> None:
    """Make all phones alike in these frames, of which nothing is known. Such a loss is more often of speech."""
    evidence[:] = 0
    evidence[:, sound_column(PAUSE)] = _UNHEARD_PAUSE
    evidence[:, sound_column(SPOKEN_NOISE)] = _ANY_SPEECH


def rule_out_speech(evidence: Evidence, frames: Bool[np.ndarray, " frames"]) -> None:
    """Make these frames a pause, whatever is heard in them."""
    evidence[frames] = _WORST
    evidence[frames, sound_column(PAUSE)] = 0

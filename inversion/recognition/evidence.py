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
# Each phone's frames in a thousand, and its mean length in frames, in LibriSpeech as PocketSphinx aligns it.
_STATISTICS = """
    AA 16 11, AE 32 10, AH 45 5, AO 14 12, AW 8 15, AY 24 13, B 12 7, CH 7 12, D 28 6, DH 19 6, EH 25 8, ER 26 10,
    EY 19 12, F 16 10, G 8 9, HH 17 7, IH 37 6, IY 35 10, JH 4 12, K 25 10, L 30 8, M 22 8, N 48 7, NG 11 10,
    OW 17 11, OY 2 18, P 18 9, R 32 8, S 51 12, SH 9 12, T 46 7, TH 7 9, UH 2 5, UW 14 9, V 14 7, W 21 9, Y 7 10,
    Z 31 10, ZH 1 10
"""
_ROWS = {phone: (int(share), int(frames)) for phone, share, frames in map(str.split, _STATISTICS.split(","))}
_SHARES, USUAL_FRAMES = np.array([_ROWS.get(sound, _ROWS["S"]) for sound in SOUNDS]).T  # a pause counts as common
_PRIORS = (_SHARES**0.75).astype(np.float32)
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
    """Each sound's log likelihood, less that of the frame's likeliest. So a path's score is how badly it fits."""
    merging = np.eye(len(SOUNDS), dtype=np.float32)[[sound_column(name) for name in posteriors.names]]
    evidence = posteriors.values.astype(np.float32, copy=False) @ merging
    evidence /= _PRIORS  # the words say which phones come, so the network's liking for common ones is undone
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

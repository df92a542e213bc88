"""How noisy and how echoing a recording is, and whether either makes its estimates unsafe."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from inversion.audio.level import BANDS, FLOOR
from inversion.audio.running import running_max
from inversion.core.clock import FRAME_RATE

Powers = Float[np.ndarray, "groups frames"]

UNSAFE_SNR_DB = 10.0  # a lower ratio is unsafe
UNSAFE_ECHO_DB = -15.0  # more comes from rooms whose early sound is less than about 10 dB above the late (C50)
_STRETCH = 30 * FRAME_RATE  # frames over which the background is taken to be steady
_GROUPING = np.repeat(np.eye(BANDS // 4, dtype=np.float32), 4, axis=1)  # single bands are too erratic
_DIGITAL_SILENCE = 1.01 * BANDS * FLOOR  # 74 dB below the speech
_FEWEST_FRAMES = 20
_SNR_RANGE_DB = (-12, 60)  # below, speech cannot be told from the noise's own changes

_CONSONANT = 8  # frames beside voicing that are not taken for a pause
_HANGOVER = 10  # frames on each side of sound that count as speech, so that gaps of 0.2 s do
_QUIET_PERCENT = 5
_STEADY_BIAS, _BABBLE_BIAS = 1.6, 6  # a background's mean is about so many times that percentile
_PAUSE_PERCENT, _PAUSE_CEILING = 30, 8

_ECHO_GROUPS = slice(1, 8)  # 250 Hz to 4 kHz
_ECHO_LAG = 8  # frames
_ECHO_PERCENT = 5
_FEWEST_FALLS = 200  # frames times groups: about a second of speech


class Conditions(NamedTuple):
    """Either is None where the recording cannot tell it."""

    snr_db: float | None  # the power of the speech, without its pauses, over that of the background
    echo_db: float | None  # what is left of the sound 80 ms after its sharpest endings

    @property
    def warnings(self) -> tuple[str, ...]:
        """What makes the estimates unsafe."""
        found = []
        if self.snr_db is not None and self.snr_db < UNSAFE_SNR_DB:
            found.append(f"the speech is noisy (signal-to-noise ratio {round(self.snr_db)} dB), so values are unsafe")
        if self.echo_db is not None and self.echo_db > UNSAFE_ECHO_DB:
            found.append("the room's echo fills the gaps in the speech, so values are unsafe, above all in closures")
        return tuple(found)


def measure_conditions(log_bands: Float[np.ndarray, "frames bands"], voiced: Bool[np.ndarray, " frames"]) -> Conditions:
    """From log mel bands relative to the speech level, and the frames that have a pitch."""
    pieces = np.split(log_bands, range(_STRETCH, len(log_bands), _STRETCH))  # each fits in the processor's cache
    powers = np.concatenate([_GROUPING @ np.exp(piece).T for piece in pieces], axis=1)
    # Digital silence is padding or a gate's work, and says nothing of the background. Its neighbours are part silent.
    sounding = ~running_max(powers.sum(axis=0) < _DIGITAL_SILENCE, 2, 2)
    powers, voiced = powers.compress(sounding, axis=1), voiced[sounding]
    if len(voiced) < _FEWEST_FRAMES:
        return Conditions(None, None)
    count = max(1, round(len(voiced) / _STRETCH))
    speech, noise, falls = [], [], []
    for stretch, its_voicing in zip(np.array_split(powers, count, axis=1), np.array_split(voiced, count)):
        background = _background_power(stretch, its_voicing)
        if background is not None:
            excess = _speech_power(stretch, background, its_voicing)
            speech.append(excess)
            noise.append(np.full(len(excess), background.sum()))
            falls.append(_falls(stretch, background))
    if not speech:
        return Conditions(None, None)
    return Conditions(_ratio_db(np.concatenate(speech), np.concatenate(noise)), _echo_db(np.concatenate(falls)))


def _background_power(powers: Powers, voiced: Bool[np.ndarray, " frames"]) -> Float[np.ndarray, "groups 1"] | None:
    """The mean of the pauses; without any, each group's quietest moments. A held vowel has neither."""
    quietest = _group_percentile(powers, _QUIET_PERCENT)
    pauses = powers.compress(~running_max(voiced, _CONSONANT, _CONSONANT), axis=1)
    if pauses.shape[1] >= _FEWEST_FRAMES:
        ceiling = _PAUSE_CEILING * _group_percentile(pauses, _PAUSE_PERCENT)  # against breaths and consonants
        mean = np.minimum(pauses, ceiling).mean(axis=1, keepdims=True)
        return np.minimum(mean, _BABBLE_BIAS * quietest)  # or the pauses were fricatives, whispers or echoes
    if np.count_nonzero(~voiced) < max(_QUIET_PERCENT / 100 * len(voiced), 5):
        return None
    return _STEADY_BIAS * quietest


def _speech_power(
    powers: Powers, background: Float[np.ndarray, "groups 1"], voiced: Bool[np.ndarray, " frames"]
) -> Float[np.ndarray, " active"]:
    """The power beyond the background's, in each frame of speech."""
    excess = powers.sum(axis=0) - background.sum()
    loud = excess > max(2 * background.sum(), 0.01)  # speech's level is 1
    return excess[running_max(voiced | loud, _HANGOVER, _HANGOVER)]


def _ratio_db(speech: Float[np.ndarray, " active"], noise: Float[np.ndarray, " active"]) -> float | None:
    lowest, highest = _SNR_RANGE_DB
    if len(speech) < _FEWEST_FRAMES or speech.sum() < 10 ** (lowest / 10) * noise.sum():
        return None
    return round(min(float(10 * np.log10(speech.sum() / noise.sum())), highest), 1)


def _falls(powers: Powers, background: Float[np.ndarray, "groups 1"]) -> Float[np.ndarray, " falls"]:
    """The share of each loud moment's power that is there `_ECHO_LAG` frames later."""
    smooth = (powers[_ECHO_GROUPS, 1:] + powers[_ECHO_GROUPS, :-1]) / 2
    before, after = smooth[:, :-_ECHO_LAG], smooth[:, _ECHO_LAG:]
    noise = background[_ECHO_GROUPS]
    # Within 15 dB of the peaks, and as far above the noise, which would otherwise pass for an echo.
    loud = before > np.maximum(_group_percentile(smooth, 98) / 30, 30 * noise)
    return (after - noise)[loud] / before[loud]


def _echo_db(falls: Float[np.ndarray, " falls"]) -> float | None:
    if len(falls) < _FEWEST_FALLS:
        return None
    return round(float(10 * np.log10(max(np.percentile(falls, _ECHO_PERCENT), 1e-4))), 1)


def _group_percentile(powers: Powers, percent: float) -> Float[np.ndarray, "groups 1"]:
    rank = int(percent / 100 * powers.shape[1])
    return np.partition(powers, rank)[:, rank, None]  # several times faster than np.percentile

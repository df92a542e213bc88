"""Where there is speech, and how clear it is. Sound is active if it stands out from the steady background."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from inversion.audio.level import BANDS, DECIBEL
from inversion.audio.running import run_flags, running_max, running_min, running_sum, true_runs

NOISE_MEMORY = 100  # frames over which the quietest one stands for the noise
_CUE_DECIBELS = 20  # one unit of a cue
_DIGITAL_SILENCE = 1e-8  # a frame's power; the dither of 16-bit audio has several hundred times more
_LEAKAGE = 1e-6  # of a frame's power; a band with less holds only what the window spreads from the others
_REGIONS = 5  # of the spectrum, each of which has its own background
_HELD = 3  # frames, after its first, for which a sound must last; a click is shorter
BACKGROUND_FRAMES = 60  # a sound that does not change for this long is background
_SURE_RISE, _WEAK_RISE = 6.0, 2.0  # dB over the background
_SURE_LOUDNESS, _WEAK_LOUDNESS = -30, -55  # dB relative to the speech level
_WEAK_REACH = 25  # frames of weak sound, on each side of what is sure to be speech
_EDGE = 3  # frames that are added to each end of speech
_CLOSURE = 20  # frames; a shorter gap is a stop consonant

_VOWEL_REACH = 15  # frames on each side that are judged together
_VOWEL_BANDS = slice(2, 26)  # 150 Hz to 3 kHz
_VOWEL_FLUTTER = 2.7  # dB, at most; any noise has 3.5
_VOWEL_FILLED_BANDS, _FILLED_DECIBELS = 12, -35  # a tone fills 4
_HUM_BANDS, _HUM_SHARE = 3, 0.8  # below 200 Hz
_FORMANT_DECIBELS, _FORMANT_BANDS = 4.0, 4
_CUT_VOWEL_FRAMES = 45


class Outline(NamedTuple):
    """What level and activity need to know of each frame. None of it depends on another frame."""

    power: Float[np.ndarray, " frames"]
    regions: Float[np.ndarray, "regions frames"]  # dB
    silent: Bool[np.ndarray, " frames"]  # digital silence


def outline_of(bands: Float[np.ndarray, "frames bands"]) -> Outline:
    """From the power in each mel band."""
    power = _band_sum(bands)
    means = np.repeat(np.eye(_REGIONS, dtype=np.float32), BANDS // _REGIONS, axis=1) * (_REGIONS / BANDS / DECIBEL)
    return Outline(power, means @ _log_spectrum(bands, power).T, power < _DIGITAL_SILENCE)


def rise_over_background(outline: Outline, causal: bool) -> Float[np.ndarray, " frames"]:
    """Decibels by which the frames up to each one stand out, in the region where they do so most.

    With look-ahead, a new steady noise is background from its start, and without, once it has lasted.
    """
    # Digital silence says nothing of the background, and nor do the frames whose windows overlap it.
    ceiling = running_max(np.where(outline.silent, np.inf, outline.regions), _HELD)
    ceiling[:, :_HELD] = np.inf
    background = running_min(ceiling, BACKGROUND_FRAMES)
    if not causal:
        known = np.minimum(np.argmin(outline.silent) + _HELD + BACKGROUND_FRAMES, len(outline.power) - 1)
        background[:, :known] = background[:, known, None]
        background = running_max(np.where(np.isinf(background), -np.inf, background), 0, BACKGROUND_FRAMES)
        background[np.isinf(background)] = np.inf
    rise = (running_min(outline.regions, _HELD) - background).max(axis=0)
    rise[:_HELD] = -np.inf  # too soon to tell from the click with which any sound is cut
    return rise


def sure_activity(rise: Float[np.ndarray, " frames"]) -> Bool[np.ndarray, " frames"]:
    """True where a sound is certainly not the background."""
    return rise > _SURE_RISE


def steady_vowels(
    bands: Float[np.ndarray, "frames bands"], outline: Outline, active: Bool[np.ndarray, " frames"], ended: bool
) -> Bool[np.ndarray, " frames"]:
    """True in vowels that have no background to stand out from, since they are sustained or were cut out."""
    vowels = np.zeros(len(bands), bool)
    is_cut_out = ended and np.count_nonzero(~outline.silent) <= _CUT_VOWEL_FRAMES
    is_steady = ~outline.silent & (is_cut_out | ~running_max(running_min(active, 2, 2), _VOWEL_REACH, _VOWEL_REACH))
    frames = np.flatnonzero(is_steady)
    if len(frames) < 2:
        return vowels
    spectra, power = bands[frames], outline.power[frames]

    def mean_nearby(values: np.ndarray) -> np.ndarray:
        return running_sum(values, _VOWEL_REACH, _VOWEL_REACH) / running_sum(
            np.ones(len(values)), _VOWEL_REACH, _VOWEL_REACH
        )

    # From frame to frame, a periodic sound's spectrum keeps its shape, and that of noise does not.
    flutter = np.diff(_log_spectrum(spectra[:, _VOWEL_BANDS], power), axis=0).std(axis=1) / DECIBEL
    is_periodic = mean_nearby(np.append(flutter, flutter[-1])) < _VOWEL_FLUTTER
    if not (is_cut_out or is_periodic.any()):
        return vowels
    shares = spectra / power[:, None]
    filled_bands = np.count_nonzero(shares > np.exp(_FILLED_DECIBELS * DECIBEL), axis=1)
    is_broad = mean_nearby(filled_bands) >= _VOWEL_FILLED_BANDS
    is_hum = mean_nearby(shares[:, :_HUM_BANDS].sum(axis=1)) > _HUM_SHARE
    has_formant = mean_nearby(_highest_formant(shares)) > _FORMANT_DECIBELS
    # In speech that was cut out, the formants may be moving, which looks like flutter.
    is_voice = is_periodic | has_formant if is_cut_out else is_periodic & has_formant
    vowels[frames] = is_voice & is_broad & ~is_hum
    return vowels


def speech_frames(
    rise: Float[np.ndarray, " frames"],
    vowels: Bool[np.ndarray, " frames"],
    decibels: Float[np.ndarray, " frames"],
    ended: bool,
) -> Bool[np.ndarray, " frames"]:
    """True for loud activity, the weak sounds that join it, and closures. `decibels` are relative to the level.

    Unless the audio has `ended`, a short gap at its end is taken for a closure.
    """
    sure = running_max((sure_activity(rise) | vowels) & (decibels > _SURE_LOUDNESS), 0, _HELD)
    weak = running_max((rise > _WEAK_RISE) & (decibels > _WEAK_LOUDNESS), 0, _HELD)
    candidates = sure | (weak & running_max(sure, _WEAK_REACH, _WEAK_REACH))
    runs = [run for run in true_runs(candidates, _CLOSURE) if sure[run].any()]
    if runs and not ended and len(rise) - runs[-1].stop <= _CLOSURE:
        runs[-1] = slice(runs[-1].start, len(rise))
    return running_max(run_flags(runs, len(rise)), _EDGE, _EDGE)


def loudness(log_bands: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, " frames"]:
    """Decibels relative to the speech level."""
    return np.log(_band_sum(np.exp(log_bands))) / DECIBEL


def clarity_cues(log_bands: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, "frames 3"]:
    """From the present and past only: loudness, the typical band's level, and its recent floor."""
    typical = _band_sum(log_bands) / (BANDS * DECIBEL)
    return np.stack([loudness(log_bands), typical, running_min(typical, NOISE_MEMORY - 1)], axis=1) / _CUE_DECIBELS


def _band_sum(bands: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, " frames"]:
    return np.einsum("tb->t", bands)  # several times faster than `sum` on rows this short


def _log_spectrum(
    bands: Float[np.ndarray, "frames bands"], power: Float[np.ndarray, " frames"]
) -> Float[np.ndarray, "frames bands"]:
    floored = bands + _LEAKAGE * (power[:, None] + _DIGITAL_SILENCE)
    return np.log(floored, out=floored)


def _highest_formant(shares: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, " frames"]:
    """Decibels by which a broad peak of the spectrum exceeds the valleys on both sides of it. A buzz has none."""
    envelope = np.log(shares.reshape(len(shares), -1, _FORMANT_BANDS).sum(axis=2) + _LEAKAGE) / DECIBEL
    valley_below = np.minimum.accumulate(envelope, axis=1)
    valley_above = np.minimum.accumulate(envelope[:, ::-1], axis=1)[:, ::-1]
    return (envelope - np.maximum(valley_below, valley_above))[:, :-2].max(axis=1)

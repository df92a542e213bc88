"""A row of numbers for one person's speech, in one recording or in several."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage
from scipy.signal import find_peaks

from inversion.audio.running import run_flags, true_runs
from inversion.core.channels import TRACT_VARIABLES
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.phones import VOWELS
from inversion.core.tracks import Tracks
from inversion.measures.coordination import effective_rank, eigenspectrum
from inversion.measures.tokens import Token

PITCH, LOUDNESS = "f0_hz", "loudness_db"
SHORTEST_PAUSE = 25  # frames
_VOICE = (PITCH, "voicing", LOUDNESS)
_NOT_ORAL = ("VEL", "GLO")
_VELUM = next(channel for channel in TRACT_VARIABLES if channel.name == "VEL")
_RANGE_PERCENTS = (5, 95)
_QUIET = 30  # dB below the loud vowels
_NUCLEUS_DIP = 1.0  # dB
_NUCLEUS_SPACING = 8  # frames
_NUCLEUS_SMOOTHING = 1.0  # frames


class Speech(NamedTuple):
    """One person's part of a recording."""

    estimate: Estimate  # whose `speech` is this person's
    phones: Sequence[Token] = ()  # all that they say in it, where it is labelled
    others: Bool[np.ndarray, " frames"] | None = None  # where someone else speaks


def named_tracks(estimate: Estimate, names: Sequence[str]) -> Tracks:
    """Channels and extras by name. Pitch is NaN where there is none."""
    extras = estimate.extras.channels if estimate.extras else ()
    available = {channel.name: channel for channel in (*estimate.channels, *extras)}
    if unknown := [name for name in names if name not in available]:
        raise InversionError(f"the results have no channel {unknown[0]!r}; choose from {', '.join(available)}")
    columns = {name: estimate[name] for name in names}
    if PITCH in columns:
        columns[PITCH] = np.where(columns[PITCH] > 0, columns[PITCH], np.nan)
    return Tracks(tuple(available[name] for name in columns), np.column_stack(list(columns.values())), FRAME_RATE)


def summarise(parts: Sequence[Speech], names: Sequence[str]) -> dict[str, float]:
    """Measures of all these parts together, with ranges and speeds for the named channels. NaN where one is unknown."""
    summary = _timing(parts) | _nasality(parts) | {"snr_db": _signal_to_noise(parts)}
    for name in names:
        summary |= _channel_measures(parts, name)
    return summary | _coordination(parts)


def syllable_nuclei(estimate: Estimate) -> int:
    """How many voiced peaks of loudness there are in the speech."""
    loudness = ndimage.gaussian_filter1d(estimate[LOUDNESS], _NUCLEUS_SMOOTHING)
    peaks, _ = find_peaks(loudness, prominence=_NUCLEUS_DIP, distance=_NUCLEUS_SPACING, wlen=FRAME_RATE)
    return int(np.count_nonzero(estimate.speech[peaks] & (estimate[PITCH][peaks] > 0)))


def _ratio(amount: float, total: float) -> float:
    return amount / total if total else np.nan


def _in_speech(parts: Sequence[Speech], name: str) -> Float[np.ndarray, " frames"]:
    return np.concatenate([part.estimate[name][part.estimate.speech] for part in parts]).astype(float)


def _has_voice(estimate: Estimate) -> bool:
    return estimate.extras is not None and PITCH in estimate.extras.names


def _audible(estimate: Estimate) -> Bool[np.ndarray, " frames"]:
    """Speech without the breaths and echoes at its edges, which in a quiet recording would hide half of the pauses."""
    if not _has_voice(estimate) or not estimate.speech.any():
        return estimate.speech
    loudness = estimate[LOUDNESS]
    is_loud = loudness > np.percentile(loudness[estimate.speech], 95) - _QUIET
    return estimate.speech & (is_loud | (estimate[PITCH] > 0))


def _timing(parts: Sequence[Speech]) -> dict[str, float]:
    pauses: list[float] = []
    speech_seconds = 0.0
    for estimate, _, others in parts:
        runs = true_runs(_audible(estimate), SHORTEST_PAUSE - 1)
        speech_seconds += np.count_nonzero(run_flags(runs, len(estimate.speech))) / FRAME_RATE
        gaps = [slice(earlier.stop, later.start) for earlier, later in pairwise(runs)]
        # Listening to someone else is no pause.
        pauses += [(gap.stop - gap.start) / FRAME_RATE for gap in gaps if others is None or not others[gap].any()]
    syllables = sum(syllable_nuclei(part.estimate) for part in parts) if _has_voice(parts[0].estimate) else np.nan
    phones = [phone for part in parts for phone in part.phones if phone.sound]
    vowels = sum(phone.sound in VOWELS for phone in phones)
    speaking_seconds = speech_seconds + sum(pauses)
    return {
        "speech_s": speech_seconds,
        "articulation_rate": _ratio(syllables, speech_seconds),
        "speech_rate": _ratio(syllables, speaking_seconds),
        "labelled_articulation_rate": _ratio(vowels, sum(phone.end - phone.start for phone in phones)),
        "pauses": len(pauses),
        "pauses_per_minute": _ratio(60 * len(pauses), speaking_seconds),
        "pause_mean_s": _ratio(sum(pauses), len(pauses)),
        "pause_share": _ratio(sum(pauses), speaking_seconds),
    }


def _nasality(parts: Sequence[Speech]) -> dict[str, float]:
    if _VELUM not in parts[0].estimate.channels:
        return {}
    velum = _in_speech(parts, _VELUM.name)
    return {"nasal_share": _ratio(int(np.count_nonzero(velum > 0)), len(velum))}


def _signal_to_noise(parts: Sequence[Speech]) -> float:
    """The recordings' mean, weighted by their speech."""
    known = [(part.estimate.snr_db, part.estimate.speech.sum()) for part in parts if part.estimate.snr_db is not None]
    return _ratio(sum(ratio * frames for ratio, frames in known), sum(frames for _, frames in known))


def _channel_measures(parts: Sequence[Speech], name: str) -> dict[str, float]:
    all_values = _in_speech(parts, name)
    values = _or_unknown(all_values[all_values > 0] if name == PITCH else all_values)
    low, high = np.percentile(values, _RANGE_PERCENTS)
    measures = {f"{name}_mean": values.mean(), f"{name}_sd": values.std(), f"{name}_range": high - low}
    if name == PITCH:
        semitones = 12 * np.log2(values)
        return measures | {
            "f0_hz_median": np.median(values),
            "f0_sd_semitones": semitones.std(),
            "f0_range_semitones": 12 * np.log2(high / low),
            "voiced_share": _ratio(int(np.count_nonzero(all_values)), len(all_values)),
        }
    if name in _VOICE:
        return measures
    steps = [np.diff(estimate[name])[estimate.speech[1:] & estimate.speech[:-1]] for estimate, *_ in parts]
    speeds = _or_unknown(np.abs(np.concatenate(steps), dtype=float) * FRAME_RATE)
    return measures | {f"{name}_speed": speeds.mean(), f"{name}_peak_speed": np.percentile(speeds, 95)}


def _or_unknown(values: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    """One NaN in place of nothing, so that each statistic is NaN."""
    return values if len(values) else np.array([np.nan])


def _coordination(parts: Sequence[Speech]) -> dict[str, float]:
    names = [name for name in parts[0].estimate.names if name not in _NOT_ORAL] or parts[0].estimate.names
    eigenvalues = eigenspectrum(np.column_stack([_in_speech(parts, name) for name in names]))
    spectrum = {f"eigenvalue_{rank}": value for rank, value in enumerate(eigenvalues.tolist(), 1)}
    return {"coordination_rank": effective_rank(eigenvalues)} | spectrum

"""Labelled speech as the fit reads it: the articulators' movement beside the spectral envelope that was heard."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from inversion.core.clock import HOP, SAMPLE_RATE
from inversion.core.utterance import Utterance
from inversion.features.pitch import PitchTrack
from inversion.synthesis.airway import articulation
from inversion.synthesis.anchoring import spoken_phones
from inversion.synthesis.fitted_sound import mel_position
from inversion.synthesis.prosody import breath_groups
from inversion.synthesis.sound import lung_pressure

_WINDOW = 320  # 20 ms, which keeps a closure apart from its neighbours
_BANDS = 40
_LEAST_REACH_HERTZ = 200  # of a band to each side, so that it holds more than one harmonic
_ECHO_SHARE, _ECHO_MEMORY, _ECHO_DELAY = 0.01, 0.8, 2  # a usual room's, by frames
_ALL_HERTZ = np.arange(SAMPLE_RATE // 2 + 1.0)
# The tube is solved at these frequencies only.
FIT_HERTZ = np.interp(np.linspace(0.02, 0.995, 96), mel_position(_ALL_HERTZ), _ALL_HERTZ)
BAND_HERTZ = np.interp(np.linspace(0.085, 0.965, _BANDS), mel_position(_ALL_HERTZ), _ALL_HERTZ)


class Heard(NamedTuple):
    """Frames of 10 ms, each of which is two of the synthesiser's steps."""

    moves: Float[np.ndarray, "... steps 12"]
    lungs: Float[np.ndarray, "... steps"]
    envelope: Float[np.ndarray, "... frames bands"]  # log power, where speech has a mean power of 1
    background: Float[np.ndarray, "... frames bands"]  # the power of the room's noise and echo
    voicing: Float[np.ndarray, "... frames"]
    pitch: Float[np.ndarray, "... frames"]  # Hz, also where there is no voice

    def stretches(self, firsts: Int[np.ndarray, "..."], frames: int) -> "Heard":
        """`frames` frames from each of `firsts` on."""
        rows, steps = firsts[..., None] + np.arange(frames), 2 * firsts[..., None] + np.arange(2 * frames)
        return Heard(self.moves[steps], self.lungs[steps], *(part[rows] for part in self[2:]))


def band_weights(hertz: Float[np.ndarray, " frequencies"]) -> Float[np.ndarray, "frequencies bands"]:
    """Takes a power density at `hertz` to its mean in each band."""
    reach = np.maximum(np.gradient(BAND_HERTZ), _LEAST_REACH_HERTZ)
    weights = np.maximum(1 - np.abs(hertz[:, None] - BAND_HERTZ) / reach, 0) * np.gradient(hertz)[:, None]
    return (weights / weights.sum(axis=0)).astype(np.float32)


def hear(utterance: Utterance, pitch: PitchTrack) -> Heard:
    """For an utterance with phone labels and the articulator model's tracks."""
    frames = min(len(pitch.f0_hz), len(utterance.tracks.values) // 2)
    windows = sliding_window_view(np.pad(utterance.audio, _WINDOW // 2), _WINDOW)[::HOP][:frames]
    power = np.abs(fft.rfft(windows * signal.get_window("hann", _WINDOW).astype(np.float32))) ** 2
    lungs = lung_pressure(breath_groups(spoken_phones(utterance.labels["phone"])), utterance.tracks.times[: 2 * frames])
    bands = power @ band_weights(fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)) / power[lungs[::2] > 0].mean() + 1e-7
    echo_taps = [*[0] * _ECHO_DELAY, _ECHO_SHARE * (1 - _ECHO_MEMORY)]
    background = np.percentile(bands, 5, axis=0) * 2 + signal.lfilter(echo_taps, [1, -_ECHO_MEMORY], bands, axis=0)
    voiced = np.flatnonzero(pitch.f0_hz)
    hertz = np.interp(np.arange(frames), voiced, pitch.f0_hz[voiced])
    parts = (
        articulation(utterance.tracks)[: 2 * frames],
        lungs,
        np.log(bands),
        background,
        pitch.voicing[:frames],
        hertz,
    )
    return Heard(*(part.astype(np.float32) for part in parts))


def end_to_end(utterances: Sequence[Heard]) -> Heard:
    """One after another."""
    return Heard(*(np.concatenate(parts) for parts in zip(*utterances)))

"""Hard conditions for training speech: other talkers, recorded noise, live rooms, and arbitrary edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import fft

from inversion.audio.augmentation import Altered, add_noise, alter
from inversion.core.clock import SAMPLE_RATE

Samples = Float[np.ndarray, " samples"]
_CONDITIONS = {"babble": 0.3, "recording": 0.17, "steady": 0.25, "room": 0.28}  # and the share of each
_BAND_EDGES_HERTZ = (0, 500, 2000, 8000)  # of the bands in which a room's sound dies at different rates
_LONGEST_ECHO = 1.2  # seconds


@dataclass(frozen=True)
class Adversity:
    """`share` of the copies get one hard condition. Babble is made of `talkers`."""

    share: float
    talkers: Sequence[Samples]
    noises: Sequence[Samples] = ()


class Excerpt(NamedTuple):
    """An altered copy of part of an utterance. Its first sample lies at `origin` seconds of the original."""

    altered: Altered
    origin: float = 0.0
    span: tuple[float, float] = (-np.inf, np.inf)  # the seconds of the original that can be heard in it


def adverse_copy(audio: Samples, random: np.random.Generator, strength: float, adversity: Adversity) -> Excerpt:
    """`alter`, for a part of the audio between pauses of any kind or none, and perhaps in a hard condition."""
    first, end = _random_part(len(audio), random)
    pause_before, pause_after = random.integers(SAMPLE_RATE // 2, size=2) * (random.random(2) < 0.15)
    audio = np.pad(audio[first:end], (pause_before, pause_after))  # these get the copy's own background
    shares = np.array([share * bool(adversity.noises or name != "recording") for name, share in _CONDITIONS.items()])
    condition = random.choice(list(_CONDITIONS), p=shares / shares.sum()) if random.random() < adversity.share else ""
    if condition == "babble":
        talkers = [_any_stretch(adversity.talkers, len(audio), random) for _ in range(random.integers(3, 11))]
        audio = _mixed(audio, np.sum(talkers, axis=0), random.uniform(4, 22))
    elif condition == "recording":
        audio = _mixed(audio, _any_stretch(adversity.noises, len(audio), random), random.uniform(2, 22))
    elif condition == "room":
        audio = _in_live_room(audio, random)
    audio, speed, tempo = alter(audio, random, strength)
    if condition == "steady":  # last, so that it also fills the bands that a narrow recording lacks
        audio = add_noise(audio, random, random.uniform(0, 20), white=random.random() < 0.5)
    before, after = _other_background(audio, random), _other_background(audio, random)
    origin = (first - pause_before - len(before) * speed) / SAMPLE_RATE
    altered = Altered(np.concatenate([before, audio, after]), speed, tempo)
    return Excerpt(altered, origin, (first / SAMPLE_RATE, end / SAMPLE_RATE))


def _random_part(length: int, random: np.random.Generator) -> tuple[int, int]:
    """Half of the copies start and end anywhere, as clips that users cut do."""
    if length <= SAMPLE_RATE or random.random() < 0.5:
        return 0, length
    kept = int(random.integers(SAMPLE_RATE, length))
    first = int(random.integers(length - kept))
    return first, first + kept


def _other_background(audio: Samples, random: np.random.Generator) -> Samples:
    """What an editor may join to a clip: nothing, zeros, or the tone of another room."""
    length = int(random.uniform(0.05, 0.5) * SAMPLE_RATE)
    kind = random.choice(["nothing", "zeros", "tone"], p=[0.5, 0.1, 0.4])
    if kind != "tone":
        return np.zeros(length if kind == "zeros" else 0, np.float32)
    steady = np.full(length, _root_mean_square(audio))
    return add_noise(steady, random, random.uniform(20, 65), white=random.random() < 0.4) - steady


def _any_stretch(recordings: Sequence[Samples], length: int, random: np.random.Generator) -> Samples:
    """From one of the recordings, repeated if it is short, at unit power."""
    recording = recordings[int(random.integers(len(recordings)))]
    start = int(random.integers(len(recording)))
    stretch = np.resize(recording, start + length)[start:]
    return stretch / _root_mean_square(stretch)


def _mixed(audio: Samples, background: Samples, decibels: float) -> Samples:
    gain = _root_mean_square(audio) / _root_mean_square(background) * 10 ** (-decibels / 20)
    return audio + np.float32(gain) * background


def _root_mean_square(samples: Samples) -> np.float32:
    return np.sqrt(np.mean(np.square(samples))) + np.float32(1e-9)


def _in_live_room(audio: Samples, random: np.random.Generator) -> Samples:
    """From an office to a hall, at up to several metres. The direct sound stays at time 0, as the targets do."""
    length = int(_LONGEST_ECHO * SAMPLE_RATE)
    seconds = np.arange(length, dtype=np.float32) / SAMPLE_RATE
    reverberation_time = np.exp(random.uniform(np.log(0.25), np.log(2.0)))
    # Early reflections are few and strong; later ones merge.
    density = np.minimum(1, 0.01 + (seconds / random.uniform(0.02, 0.1)) ** 2)
    reflections = random.standard_normal(length, np.float32) * (random.random(length) < density) / np.sqrt(density)
    reflections[: int(random.uniform(0.002, 0.02) * SAMPLE_RATE)] = 0
    spectrum, hertz = fft.rfft(reflections), fft.rfftfreq(length, 1 / SAMPLE_RATE)
    response = np.zeros(length, np.float32)
    band_times = reverberation_time * random.uniform([0.9, 0.8, 0.5], [1.3, 1.1, 1.0])
    for low, high, band_time in zip(_BAND_EDGES_HERTZ, _BAND_EDGES_HERTZ[1:], band_times):
        band = fft.irfft(spectrum * ((hertz >= low) & (hertz < high)), length)
        response += band * np.exp(np.float32(-np.log(1000) / band_time) * seconds)
    echo_over_direct = random.uniform(-8, 9)  # dB
    response *= 10 ** (echo_over_direct / 20) / np.sqrt(np.square(response).sum())
    response[0] = 1
    size = fft.next_fast_len(len(audio) + length, real=True)
    return fft.irfft(fft.rfft(audio, size) * fft.rfft(response, size), size)[: len(audio)]

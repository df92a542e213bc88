"""Altered copies of training speech: another tract length, tempo, room, microphone and background."""

from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft

from inversion.core.clock import SAMPLE_RATE


class Altered(NamedTuple):
    """A copy of some audio, and how its clock runs."""

    audio: np.ndarray
    speed: float  # a second of this audio holds `speed` seconds of the original
    tempo: float  # by which the features should then be sped up, which leaves the spectrum alone


def alter(audio: np.ndarray, random: np.random.Generator, strength: float = 1.0) -> Altered:
    """Strength 1 spans what separates one talker and recording from another; 0.3, one talker's sessions."""
    # Resampling scales every resonance, as a shorter or longer tract would. Round rates resample fastest.
    speed = round(float(np.exp(random.uniform(-0.17, 0.17) * strength)), 2)
    audio = soxr.resample(audio, SAMPLE_RATE * speed, SAMPLE_RATE, "MQ") if len(audio) > 1 else audio
    size = fft.next_fast_len(len(audio) + SAMPLE_RATE // 4, real=True)
    hertz = fft.rfftfreq(size, 1 / SAMPLE_RATE).astype(np.float32)
    spectrum = fft.rfft(audio, size)
    if random.random() < 0.35 * strength:
        spectrum *= fft.rfft(_room(random), size)
    spectrum *= _colour(hertz, random, 5 * strength)
    if random.random() < 0.8:
        spectrum += _noise(spectrum, hertz, random, random.uniform(50 - 45 * min(strength, 1), 55))
    if random.random() < 0.5 * strength**2:
        high = random.choice([3400, 3800, 3800, 3800, 5200])
        spectrum *= np.interp(hertz, [high - 150, high + 150], [1, 0]).astype(np.float32)
    if random.random() < 0.3 * strength**2:
        spectrum *= hertz**2 / (hertz**2 + np.float32(random.uniform(60, 300)) ** 2)
    tempo = float(np.exp(random.uniform(-0.2, 0.2) * min(6 * strength, 1)))
    return Altered(fft.irfft(spectrum, size)[: len(audio)], speed, tempo / speed)


def add_noise(audio: np.ndarray, random: np.random.Generator, decibels: float, white: bool = False) -> np.ndarray:
    """Steady noise, of a random colour unless it is `white`, `decibels` below the audio's mean power."""
    if white:
        deviation = np.sqrt(np.mean(np.square(audio))) * 10 ** (-decibels / 20)
        return audio + np.float32(deviation) * random.standard_normal(len(audio), np.float32)
    spectrum = fft.rfft(audio, size := fft.next_fast_len(len(audio) + 2, real=True))
    noise = _noise(spectrum, fft.rfftfreq(size, 1 / SAMPLE_RATE), random, decibels)
    return audio + fft.irfft(noise, size)[: len(audio)]


def _colour(hertz: np.ndarray, random: np.random.Generator, decibels: float) -> np.ndarray:
    """A smooth random frequency response."""
    knots = (0, 200, 500, 900, 1500, 2300, 3400, 5000, 8000)
    gains = decibels * (random.normal(0, 0.7, len(knots)) + random.normal() * np.linspace(-1, 1, len(knots)))
    return np.interp(hertz, knots, 10 ** (gains / 20)).astype(np.float32)


def _noise(spectrum: np.ndarray, hertz: np.ndarray, random: np.random.Generator, decibels: float) -> np.ndarray:
    slope = (1 + hertz.astype(np.float32) / 200) ** -np.float32(random.uniform(0, 1.2))
    noise = (random.random(2 * len(hertz), np.float32) - 0.5).view(np.complex64) * (slope * _colour(hertz, random, 5))
    return noise * np.float32(np.sqrt(_energy(spectrum) / _energy(noise)) * 10 ** (-decibels / 20))


def _energy(spectrum: np.ndarray) -> float:
    return float(np.square(spectrum.view(np.float32)).sum())


def _room(random: np.random.Generator) -> np.ndarray:
    """The direct sound at time 0, so that the targets stay aligned, and an exponential tail."""
    length = int(random.uniform(0.1, 0.6) * SAMPLE_RATE)
    tail = random.standard_normal(length, np.float32) * np.exp(np.linspace(0, -6.9, length, dtype=np.float32))
    tail *= 10 ** (random.uniform(-20, -2) / 20) / np.sqrt(np.square(tail).sum())
    tail[:32] = 0
    tail[0] = 1
    return tail[: SAMPLE_RATE // 4]

"""Training examples at `LOW_RATE`: a real or made-up voice of known pitch, in a room, a channel and a background."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr
from jaxtyping import Float
from scipy import fft

from inversion.core.clock import FRAME_RATE
from inversion.features.periodicity import LOW_HOP, LOW_RATE

Samples = Float[np.ndarray, " samples"]

SCENE_FRAMES = 720
LEAST_SPEECH_SECONDS = 20  # a scene of speech at its fastest uses nearly this much
_SAMPLES = SCENE_FRAMES * LOW_HOP
_HERTZ = fft.rfftfreq(_SAMPLES, 1 / LOW_RATE).astype(np.float32)
_SECONDS = np.arange(_SAMPLES) / LOW_RATE


class PitchedAudio(NamedTuple):
    samples: Samples
    f0_hz: Float[np.ndarray, " frames"]  # 0 where unvoiced, and negative where that is in doubt


def make_scene(speech: PitchedAudio, noises: Sequence[Samples], random: np.random.Generator) -> PitchedAudio:
    """`SCENE_FRAMES` frames. `speech` is many recordings end to end."""
    voice, f0_hz = _made_up_voice(random) if random.random() < 0.15 else _excerpt(speech, random)
    spectrum = fft.rfft(voice)
    if random.random() < 0.2:
        spectrum *= fft.rfft(_room_response(random), _SAMPLES)
    if random.random() < 0.3:  # a microphone with little bass
        spectrum *= _high_pass(random.uniform(80, 300), 2)
    voice = _unit_power(fft.irfft(spectrum * _random_response(random, 3)))
    if random.random() < 0.2:  # a long pause
        heard = _random_stretch(random)
        voice, f0_hz = voice * np.repeat(heard, LOW_HOP), f0_hz * heard
    mixture = voice + _background(speech, noises, random)
    if random.random() < 0.17:  # a telephone line
        mixture = fft.irfft(fft.rfft(mixture) * _high_pass(random.uniform(100, 350), int(random.integers(2, 9))))
    if random.random() < 0.3:  # the recording starts or ends
        heard = _random_stretch(random)
        mixture, f0_hz = mixture * np.repeat(heard, LOW_HOP), f0_hz * heard
    if random.random() < 0.1:  # a knock, so that the loudest sound is not trusted to be the talker
        since = np.roll(_SECONDS, random.integers(_SAMPLES))
        mixture = mixture + _steady_noise(random) * np.exp(-since / 0.03) * random.uniform(3, 40)
    return PitchedAudio(mixture.astype(np.float32), f0_hz)


def _excerpt(speech: PitchedAudio, random: np.random.Generator) -> PitchedAudio:
    """Playing speech faster or slower reaches pitches that few talkers have."""
    speed = round(2 ** (random.uniform(-0.8, 1.2) if random.random() < 0.25 else random.uniform(-0.25, 0.35)), 2)
    frames = int(SCENE_FRAMES * speed) + 2
    first = random.integers(len(speech.f0_hz) - frames)
    samples = soxr.resample(speech.samples[first * LOW_HOP :][: frames * LOW_HOP], LOW_RATE * speed, LOW_RATE, "MQ")
    nearest = first + np.rint(np.arange(SCENE_FRAMES) * speed).astype(int)
    return PitchedAudio(samples[:_SAMPLES], speed * speech.f0_hz[nearest])


def _made_up_voice(random: np.random.Generator) -> PitchedAudio:
    """Pulses through changing resonances: from a steady tone to quick, rough syllables."""
    depth = random.choice([0, 0.03, 0.15, 0.3])
    octaves = random.uniform(np.log2(48), np.log2(850)) + depth * _wander(random, random.uniform(0.1, 0.8))
    f0_hz = np.clip(2**octaves, 46, 890)
    jitter = 1 + random.uniform(0, 0.1) * min(depth, 0.2) * _wander(random, 0.01)
    phase = (2 * np.pi * np.cumsum(f0_hz * jitter / LOW_RATE) % (2 * np.pi)).astype(np.float32)
    if random.random() < 0.07:
        voice = np.sin(phase)
    else:
        harmonics = np.floor(0.49 * LOW_RATE / f0_hz).astype(np.float32)
        half = np.clip(phase / 2, 1e-3, np.pi - 1e-3)
        pulses = np.sin((2 * harmonics + 1) * half) / np.sin(half) - 1  # the sum of equal cosines
        breath = random.standard_normal(_SAMPLES, np.float32) * 10 ** random.uniform(-3, -0.6)
        source = fft.rfft(_unit_power(pulses) + breath) * (1 + _HERTZ / 100) ** -np.float32(random.uniform(0, 2))
        one, other = (_unit_power(fft.irfft(source * _resonances(random))) for _ in range(2))
        blend = np.clip(0.5 + 3 * depth * _wander(random, 0.15), 0, 1)
        voice = blend * one + (1 - blend) * other
    openness = _wander(random, random.uniform(0.08, 1.2)) + random.choice([0.3, 0.3, 1, 5])
    voiced = openness > 0
    ramp = np.hanning(random.integers(8, 100))
    envelope = np.convolve(voiced, ramp / ramp.sum(), "same") * np.exp(2 * depth * _wander(random, 0.2))
    frication = _steady_noise(random) * ~voiced * np.maximum(_wander(random, 0.1), 0) * random.uniform(0, 0.3)
    return PitchedAudio((voice * envelope + frication + 1e-9).astype(np.float32), (f0_hz * voiced)[::LOW_HOP])


def _resonances(random: np.random.Generator) -> Float[np.ndarray, " bins"]:
    response = np.ones(len(_HERTZ), np.complex64)
    if random.random() < 0.8:
        for centre in (random.uniform(250, 1000), random.uniform(850, 2600)):
            response /= 1 - (_HERTZ / centre) ** 2 + 1j * _HERTZ * random.uniform(60, 200) / centre**2
    return response


def _background(speech: PitchedAudio, noises: Sequence[Samples], random: np.random.Generator) -> Samples:
    """For a voice of unit power. White noise at 0 dB in a 16 kHz recording is at 6 dB in this band."""
    kind = random.choice(["none", "steady", "recorded", "babble"], p=[0.23, 0.5, 0.12, 0.15])
    layers = [(_steady_noise(random), random.triangular(-3, 4, 25) if kind == "steady" else random.uniform(30, 80))]
    if kind == "recorded":
        noise = noises[int(random.integers(len(noises)))]
        layers.append((np.resize(np.roll(noise, random.integers(len(noise))), _SAMPLES), random.uniform(0, 25)))
    if kind == "babble":
        starts = random.integers(len(speech.samples) - _SAMPLES, size=random.integers(4, 12))
        talkers = [speech.samples[start:][:_SAMPLES] for start in starts]
        layers.append((np.sum(talkers, axis=0), random.uniform(3, 25)))
    if random.random() < 0.15:
        layers.append((_hum(random), random.uniform(0, 35)))
    return np.sum([_unit_power(layer) * 10 ** (-decibels / 20) for layer, decibels in layers], axis=0)


def _hum(random: np.random.Generator) -> Samples:
    numbers = np.arange(1, random.integers(2, 25))
    sizes = numbers ** -random.uniform(0.5, 2.5) * np.exp(random.normal(0, 0.6, len(numbers)))
    sizes[1::2] *= random.choice([0.1, 1, 1, 2])
    spectrum = np.zeros(len(_HERTZ), np.complex64)
    mains_bin = round(random.choice([50, 60]) / _HERTZ[1])
    spectrum[numbers * mains_bin] = sizes * np.exp(2j * np.pi * random.random(len(numbers)))
    return fft.irfft(spectrum)


def _steady_noise(random: np.random.Generator) -> Samples:
    white = random.standard_normal(2 * len(_HERTZ), np.float32).view(np.complex64)
    if random.random() < 0.4:
        white *= _random_response(random, 6) * (1 + _HERTZ / 30) ** -np.float32(random.uniform(0, 1.5))
    return _unit_power(fft.irfft(white))


def _random_response(random: np.random.Generator, decibels: float) -> Float[np.ndarray, " bins"]:
    knots = (0, 100, 200, 350, 600, 900, 1300, 2000)
    return np.interp(_HERTZ, knots, 10 ** (random.normal(0, decibels, len(knots)) / 20)).astype(np.float32)


def _high_pass(hertz: float, order: int) -> Float[np.ndarray, " bins"]:
    ratio = (_HERTZ / np.float32(hertz)) ** order
    return ratio / (1 + ratio)


def _room_response(random: np.random.Generator) -> Samples:
    length = int(random.uniform(0.15, 1.2) * LOW_RATE)
    tail = random.standard_normal(length) * np.geomspace(1, 1e-3, length)
    tail[: random.integers(4, 40)] = 0
    tail *= 10 ** (random.uniform(-15, 5) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail.astype(np.float32)


def _random_stretch(random: np.random.Generator) -> np.ndarray:
    """True for the frames that lie on one side of a random time."""
    return (np.arange(SCENE_FRAMES) < random.integers(FRAME_RATE, SCENE_FRAMES - FRAME_RATE))[:: random.choice([1, -1])]


def _wander(random: np.random.Generator, seconds: float) -> Samples:
    """A random line with a corner every `seconds`, and a deviation of about 1."""
    corners = np.arange(-random.uniform(0, seconds), _SECONDS[-1] + seconds, seconds)
    return np.interp(_SECONDS, corners, random.standard_normal(len(corners)))


def _unit_power(samples: Samples) -> Samples:
    return samples / (samples.std() + 1e-12)

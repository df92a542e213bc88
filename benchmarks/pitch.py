"""Pitch against a laryngograph, beside Praat, and the tracker's speed.

python benchmarks/pitch.py DATA [--development] [--conditions]

DATA holds fda. Every fifth sentence is development data; --development keeps to those. --conditions adds
telephone speech, hum, babble, a room and other voices, made from the same recordings.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import parselmouth
import soxr
from scipy import signal

from inversion.audio.decoding import read_audio
from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.features.pitch import PitchTracker, track_pitch

REFERENCE_STEP = 0.015


def ours(audio, times):
    f0_hz = track_pitch(audio).f0_hz
    return f0_hz[np.minimum(np.rint(times * FRAME_RATE).astype(int), len(f0_hz) - 1)]


def praat(audio, times):
    pitch = parselmouth.Sound(audio.astype(float), SAMPLE_RATE).to_pitch(1 / FRAME_RATE)
    nearest = np.clip(np.rint((times - pitch.x1) / pitch.dx).astype(int), 0, pitch.nx - 1)
    return pitch.selected_array["frequency"][nearest]


def mix(audio, noise, decibels):
    return audio + noise * audio.std() / noise.std() * 10 ** (-decibels / 20)


def alterations(recordings, random, everything):
    """Names, functions of the audio, and the factor by which each raises the pitch."""

    def white(decibels):
        return lambda audio: mix(audio, random.standard_normal(len(audio)), decibels)

    def telephone(audio):
        band = signal.butter(6, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
        return signal.sosfiltfilt(band, audio)

    def hum(audio):
        cycles = 2 * np.pi * 50 * np.arange(len(audio)) / SAMPLE_RATE
        return mix(audio, sum(np.sin(number * cycles + number**2) / number for number in range(1, 8)), 10)

    def babble(audio):
        talkers = [recordings[number] for number in random.choice(len(recordings), 8)]
        shifted = [np.resize(np.roll(talker, random.integers(len(talker))), len(audio)) for talker in talkers]
        return mix(audio, sum(talker / talker.std() for talker in shifted), 10)

    def room(audio):  # a reverberation time of 0.5 s, with as much echo as direct sound
        response = random.standard_normal(SAMPLE_RATE // 2) * np.geomspace(1, 1e-3, SAMPLE_RATE // 2)
        response /= np.linalg.norm(response)
        response[0] = 1
        return signal.fftconvolve(audio, response)[: len(audio)]

    def played_at(speed):
        return lambda audio: soxr.resample(audio, SAMPLE_RATE * speed, SAMPLE_RATE)

    found = [("clean", np.asarray, 1), ("white noise, 10 dB", white(10), 1), ("white noise, 0 dB", white(0), 1)]
    if everything:
        found += [("telephone band", telephone, 1), ("hum, 10 dB", hum, 1), ("babble, 10 dB", babble, 1)]
        found += [("room", room, 1), ("played at 0.7", played_at(0.7), 0.7), ("played at 2", played_at(2), 2)]
    return found


def print_scores(folder, development, everything):
    paths = sorted(folder.glob("*.flac"))[:: 5 if development else 1]
    recordings = [read_audio(path) for path in paths]
    references = [np.loadtxt(path.with_suffix(".f0ref")) for path in paths]
    numbers = np.repeat(np.arange(len(paths)), [len(reference) for reference in references])
    male = np.array([path.name.startswith("rl") for path in paths])[numbers]
    parts = {"all": numbers >= 0, "man": male, "woman": ~male}
    if not development:
        parts |= {"development": numbers % 5 == 0, "test": numbers % 5 > 0}
    print("Per cent of frames with wrong voicing or over 20% off; and the median error of the rest, in cents")
    print(f"{'':28}" + "".join(f"{name:>12}" for name in [*parts, "cents"]))
    for condition, alter, speed in alterations(recordings, np.random.default_rng(0), everything):
        altered = [alter(audio) for audio in recordings]
        times = [np.arange(len(reference)) * REFERENCE_STEP / speed for reference in references]
        truth = speed * np.concatenate(references)
        for tracker in (ours, praat):
            estimate = np.concatenate([tracker(*pair) for pair in zip(altered, times)])
            wrong = np.abs(estimate - truth) > 0.2 * truth
            right = ~wrong & (truth > 0)
            cents = np.median(1200 * np.abs(np.log2(estimate[right] / truth[right])))
            scores = [100 * wrong[part].mean() for part in parts.values()]
            print(f"{condition:20}{tracker.__name__:8}" + "".join(f"{score:12.2f}" for score in [*scores, cents]))


def print_speeds(folder):
    minute = np.resize(np.concatenate([read_audio(path) for path in sorted(folder.glob("*.flac"))]), 60 * SAMPLE_RATE)
    track_pitch(minute)
    start, tracker = time.process_time(), PitchTracker()
    for _ in range(60):
        tracker.push(minute)
    tracker.finish()
    middle = time.process_time()
    praat(minute, np.zeros(1))
    print(f"CPU seconds for an hour: ours {middle - start:.2f}, praat {60 * (time.process_time() - middle):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--conditions", action="store_true")
    arguments = parser.parse_args()
    print_scores(arguments.data / "fda", arguments.development, arguments.conditions)
    print_speeds(arguments.data / "fda")

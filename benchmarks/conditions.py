"""The signal-to-noise ratio against known mixtures, and the echo warning in real rooms and on dry speech.

python benchmarks/conditions.py --speech FOLDER... --noises ESC-10 --rooms FOLDER [--clips N]

Each speech folder gives N clips of up to 8 s. The noises are ESC-10's fifth fold; the rooms are impulse responses.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import signal

from inversion.audio.conditions import UNSAFE_ECHO_DB, UNSAFE_SNR_DB, measure_conditions
from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.settings import FeatureSettings
from inversion.features.front_ends import FrontEnd
from inversion.features.pitch import track_pitch

RATIOS = (40, 30, 20, 10, 5, 0, -5)


def evidence(audio):
    log_bands = FrontEnd(FeatureSettings())([audio.astype(np.float32)]).log_bands
    return log_bands, track_pitch(audio).f0_hz > 0


def measure(audio):
    return measure_conditions(*evidence(audio))


def spread_clips(folder, count):
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".wav", ".flac"))
    return [read_audio(path)[: 8 * SAMPLE_RATE] for path in paths[:: max(1, len(paths) // count)][:count]]


def speech_span(audio):
    """From the first to the last sample within 20 dB of the peak."""
    loud = np.flatnonzero(np.abs(audio - audio.mean()) > 0.1 * np.ptp(audio) / 2)
    return slice(loud[0], loud[-1])


def print_ratios(clips, noises):
    random = np.random.default_rng(0)

    def looped(sounds, length):
        sound = sounds[random.integers(len(sounds))]
        return np.resize(np.roll(sound, random.integers(len(sound))), length) / sound.std()

    cut = [clip[speech_span(clip)] for clip in clips]
    cases = {"white": (clips, random.standard_normal), "white, no pauses": (cut, random.standard_normal)}
    cases["babble"] = (clips, lambda length: sum(looped(cut, length) for _ in range(8)))
    for name, sounds in noises.items():
        cases[name] = (clips, lambda length, sounds=sounds: looped(sounds, length))
    print("Estimate less truth, in dB: the median (10th, 90th percentile), and how many were not told")
    for name, (speeches, make_noise) in cases.items():
        cells = []
        for decibels in RATIOS:
            errors = []
            for speech in speeches:
                noise = make_noise(len(speech))
                noise *= speech[speech_span(speech)].std() / noise.std() * 10 ** (-decibels / 20)
                errors.append(np.array(measure(speech + noise).snr_db, float) - decibels)
            low, middle, high = np.nanpercentile(errors, [10, 50, 90])
            cells.append(f"{decibels}: {middle:+.1f} ({low:+.0f}, {high:+.0f}) {np.isnan(errors).sum()}")
        print(f"{name:18}" + " | ".join(cells))


def print_warnings(name, clips):
    snr_db, echo_db = np.array([measure(clip) for clip in clips], float).T
    noisy = np.sum(snr_db < UNSAFE_SNR_DB)
    print(
        f"{name:48} {len(clips)} clips: echo {np.nanmedian(echo_db):.0f} dB, {np.sum(echo_db > UNSAFE_ECHO_DB)} warned,"
        f" {np.isnan(echo_db).sum()} not told; ratio {np.nanmedian(snr_db):.0f} dB, {noisy} warned"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speech", type=Path, nargs="+", required=True)
    parser.add_argument("--noises", type=Path)
    parser.add_argument("--rooms", type=Path)
    parser.add_argument("--clips", type=int, default=40)
    arguments = parser.parse_args()
    sets = {folder.name: spread_clips(folder, arguments.clips) for folder in arguments.speech}
    for name, clips in sets.items():
        print_warnings(name, clips)
        print_warnings(f"{name}, tightly cut", [clip[speech_span(clip)] for clip in clips])
    some = [clip for clips in sets.values() for clip in clips[:: max(1, len(clips) // 8)]]
    for path in sorted(arguments.rooms.rglob("*.wav")) if arguments.rooms else []:
        response = read_audio(path)
        response = response[max(0, np.argmax(np.abs(response) > 0.2 * np.abs(response).max()) - 16) :]
        early, late = np.split(response**2, [SAMPLE_RATE // 20])
        name = f"{path.stem} (C50 {10 * np.log10(early.sum() / late.sum()):.0f} dB)"
        print_warnings(name, [signal.fftconvolve(clip, response)[: len(clip)] for clip in some])
    if arguments.noises:
        fold = {path: read_audio(path) for path in sorted(arguments.noises.glob("*/5-*.ogg"))}
        steady = [path for path in fold if any(word in path.parent.name for word in ("Rain", "Sea", "Heli", "Chain"))]
        others = [path for path in fold if path not in steady]
        noises = {"ESC-10, lasting": [fold[path] for path in steady], "ESC-10, brief": [fold[path] for path in others]}
        # A clip's own background must lie well below the added noise, or the truth is not known.
        print_ratios([clip for clip in some if (measure(clip).snr_db or 0) > 35], noises)
    log_bands, voiced = evidence(np.concatenate(some))
    hour = np.resize(log_bands, (360_000, log_bands.shape[1])), np.resize(voiced, 360_000)
    start = time.process_time()
    measure_conditions(*hour)
    print(f"CPU seconds for an hour: {time.process_time() - start:.3f}")


if __name__ == "__main__":
    main()

"""Rebuilding the weights of the pitch tracker from open speech and noise."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
import soxr

from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import atomic, refuse_existing
from inversion.features.periodicity import LOW_RATE
from inversion.features.pitch import PITCH_FORMAT_VERSION
from inversion.training.pitch.fitting import fit_pitch_network, label_speech
from inversion.training.pitch.scenes import LEAST_SPEECH_SECONDS, Samples

_MINUTES_EACH = 45
_SHORTEST_SECONDS = 0.5


def train_pitch_tracker(
    speech_sets: Sequence[Sequence[Path]],
    noises: Sequence[Path],
    out: Path,
    steps: int = 18_000,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Train on up to 45 minutes of each set of clean speech files, and of the noises, and write the weights to `out`.

    The noises should hold no voices or cries, which the network would learn to call unvoiced.
    """
    refuse_existing(out, overwrite)
    random = np.random.default_rng(seed)
    recordings = [samples for paths in speech_sets for samples in _draw_recordings(paths, random)]
    backgrounds = _draw_recordings(noises, random)
    if sum(map(len, recordings)) < LEAST_SPEECH_SECONDS * LOW_RATE or not backgrounds:
        raise InversionError(f"{out}: a pitch tracker needs {LEAST_SPEECH_SECONDS} s of speech or more, and a noise")
    weights = fit_pitch_network(label_speech(recordings), backgrounds, steps, seed)
    halves = {name: np.asarray(array, np.float16) for name, array in weights.items()}
    with atomic(out) as scratch:
        scratch.write_bytes(safetensors.numpy.save(halves, {"format_version": str(PITCH_FORMAT_VERSION)}))


def _draw_recordings(paths: Sequence[Path], random: np.random.Generator) -> list[Samples]:
    recordings, seconds = [], 0.0
    ordered = sorted(paths)
    for number in random.permutation(len(ordered)):
        samples = soxr.resample(read_audio(ordered[number]), SAMPLE_RATE, LOW_RATE)
        if len(samples) > _SHORTEST_SECONDS * LOW_RATE and samples.any():
            recordings.append(samples)
            seconds += len(samples) / LOW_RATE
        if seconds > 60 * _MINUTES_EACH:
            break
    return recordings

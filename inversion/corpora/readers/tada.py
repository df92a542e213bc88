"""Output of Haskins Laboratories' TADA: trajectory files (`_mv.mat`) and batch mode's `state` struct."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from inversion.audio.decoding import Sound
from inversion.audio.media import MediaFile
from inversion.core.channels import TRACT_VARIABLES, TV_NAMES
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval, Labels
from inversion.corpora import matlab
from inversion.corpora.discovery import AUDIO, Item, Listing
from inversion.corpora.masking import runs
from inversion.corpora.recording import Reader, Recording, read_sound

_NAMES = tuple("PRO" if name == "LP" else name for name in TV_NAMES)
_STATE_ROWS = [1, 0, 8, 7, 3, 2, 5, 6]
_STATE_RATE = 200.0
_BUZZ_RATE, _BUZZ_BLOCK = 10_000, 101
_TRAJECTORY_SUFFIX = re.compile(r"(_traj)?(_mv)?$", re.I)


def find(listing: Listing) -> list[Item]:
    """One item for each utterance, from its trajectory file where there is one."""
    items: dict[tuple[Path, str], Item] = {}
    # Longer names first: batch mode saves one utterance as both NAME_mv.mat and NAME.mat.
    for item in sorted(listing.items([".mat"], needs_audio=False), key=lambda item: -len(item.name)):
        item.name = _TRAJECTORY_SUFFIX.sub("", item.name, count=1) or item.name
        first = items.setdefault((item.path.parent, item.name), item)
        if first is not item:
            listing.quality.skip(item.path, "the same utterance was read from its trajectory file")
    for item in items.values():
        item.audio = item.audio or listing.partner(item.path.with_stem(item.name), AUDIO)
    return sorted(items.values(), key=lambda item: item.path)


def read(item: Item) -> Recording:
    """The eight tract variables, the gestures, and the audio on their clock."""
    variables = matlab.read_variables(item.path)
    states = [state for value in variables.values() for state in matlab.structs(value) if "TV" in state]
    labels: Labels = {}
    if states:
        tracks, sound = _from_state(states[0], item.path)
    else:
        signals = matlab.named_signals(variables, item.path)
        tracks, sound = _from_signals(signals, item.path), matlab.audio_signal(signals)
        labels = _gestures(signals)
    audio = _aligned(sound.values, sound.rate, tracks, item) if sound else _separate_audio(item, tracks)
    return Recording(item, tracks, labels=labels).add_audio(audio).add_labels()


def _separate_audio(item: Item, tracks: Tracks) -> Sound:
    """The buzz synthesiser's blocks show only in the samples before resampling."""
    sound = read_sound(item)
    assert item.audio
    pieces = list(MediaFile(item.audio).pieces())
    if not pieces or any(piece.rate != _BUZZ_RATE or len(piece.samples) > 1 for piece in pieces):
        return sound
    return _aligned(np.concatenate([piece.samples[0] for piece in pieces]), _BUZZ_RATE, tracks, item)


def _from_signals(signals: dict[str, matlab.Signal], path: Path) -> Tracks:
    if absent := [name for name in _NAMES if name not in signals]:
        raise InversionError(f"{path}: not TADA output: it lacks {', '.join(absent)}; for coils, use `import mview`")
    chosen = [signals[name] for name in _NAMES]
    if len({(signal.rate, signal.values.shape) for signal in chosen}) > 1 or chosen[0].values.ndim != 1:
        raise InversionError(f"{path}: its tract variables differ in length or rate")
    return Tracks(TRACT_VARIABLES, np.column_stack([signal.values for signal in chosen]), chosen[0].rate)


def _from_state(state: dict[str, Any], path: Path) -> tuple[Tracks, matlab.Signal | None]:
    rows = matlab.numbers(state["TV"], "TV", path)
    if rows.ndim != 2 or len(rows) != 14:
        raise InversionError(f"{path}: TV has shape {rows.shape}, where TADA writes 14 rows")
    sound = None
    if np.size(state.get("sig", [])) > 1:
        rate = matlab.sample_rate(state.get("srate"), "srate", path)
        sound = matlab.Signal(rate, matlab.numbers(state["sig"], "sig", path), state)
    return Tracks(TRACT_VARIABLES, rows[_STATE_ROWS].T, _STATE_RATE), sound


def _aligned(samples: Float[np.ndarray, " samples"], rate: float, tracks: Tracks, item: Item) -> Sound:
    """TADA's buzz synthesiser makes 101 samples per 10 ms, sometimes after one spare block: 1% too many."""
    frames = round(100 * len(tracks.values) / tracks.rate)
    if rate == _BUZZ_RATE and len(samples) in (frames * _BUZZ_BLOCK, (frames + 1) * _BUZZ_BLOCK):
        samples, rate = samples[-frames * _BUZZ_BLOCK :], 100 * _BUZZ_BLOCK
    return Sound(samples, rate, channel=item.options.channel, name=str(item.path))


def _gestures(signals: dict[str, matlab.Signal]) -> Labels:
    """When each tract variable is under active control."""
    activations = {name: signals.get(f"g{stored}") for name, stored in zip(TV_NAMES, _NAMES)}
    return {
        f"gesture {name}": [Interval(start, end, name) for start, end in runs(signal.values.ravel() > 0) / signal.rate]
        for name, signal in activations.items()
        if signal and signal.values.any()
    }


READER = Reader(find, read, "TADA .mat file", origin="synthetic")

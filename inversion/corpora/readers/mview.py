"""mview `.mat` files: the Haskins Production Rate Comparison corpus (HPRC), USC-TIMIT and their kin."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from inversion.audio.decoding import conform_audio
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.corpora import matlab
from inversion.corpora.discovery import Item, Listing, plain_words
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.sensors import LOWER_LIP, UPPER_LIP, midsagittal_channels

_HPRC_NAME = re.compile(r"([FM]\d\d)_B\d+_S\d+_R\d+_\w+", re.I)
_USC_NAME = re.compile(r"usctimit_ema_([fm]\d+)_(\d+_\d+)", re.I)
_MISSING = 999.0  # mm; XRMB's flag of a million micrometres survives conversion as 1000


def find(listing: Listing) -> list[Item]:
    items = listing.items([".mat"], needs_audio=False)
    for item in items:
        if match := _HPRC_NAME.fullmatch(item.name) or _USC_NAME.fullmatch(item.name):
            item.speaker = match[1].upper()
        if match := _USC_NAME.fullmatch(item.name):
            item.text = match[2]
    return items


def read(item: Item) -> Recording:
    signals = matlab.named_signals(matlab.read_variables(item.path), item.path)
    if "PRO" in signals and "TBCD" in signals:
        raise InversionError(f"{item.path}: this is synthetic TADA output; use `import tada`")
    sound = matlab.audio_signal(signals)
    recording = Recording(item, _sensor_tracks([pair for pair in signals.items() if pair[1] is not sound], item.path))
    if sound:
        recording.audio = conform_audio(sound.values, sound.rate, str(item.path))
        if isinstance(sentence := sound.fields.get("SENTENCE"), str):
            recording.text = plain_words([sentence])
        for tier, name in (("word", "WORDS"), ("phone", "PHONES")):
            try:
                if intervals := [_interval(entry) for entry in matlab.structs(sound.fields.get(name))]:
                    recording.labels[tier] = intervals
            except (KeyError, TypeError, ValueError):
                recording.warnings.append(f"kept without its {name}, which are not pairs of LABEL and OFFS")
    return recording.add_labels()


def _interval(entry: dict[str, Any]) -> Interval:
    start, end = entry["OFFS"]
    return Interval(float(start), float(end), entry["LABEL"] if isinstance(entry["LABEL"], str) else "")


def _sensor_tracks(signals: list[tuple[str, matlab.Signal]], path: Path) -> Tracks:
    sensors = {
        name.upper(): signal._replace(values=np.where(np.abs(signal.values) < _MISSING, signal.values, np.nan))
        for name, signal in signals
        if signal.values.ndim == 2 and signal.values.shape[1] >= 2
    }
    if not sensors:
        raise InversionError(f"{path}: holds no sensor trajectories")
    clock = max(sensors.values(), key=lambda signal: len(signal.values))
    vertical = _vertical_column(sensors)
    values = np.full((len(clock.values), len(sensors), 2), np.nan, np.float32)
    for index, signal in enumerate(sensors.values()):
        # Nearest samples where rates differ: interpolating would smear wild values before they are masked.
        rows = np.rint(np.arange(len(values)) * signal.rate / clock.rate).astype(int)
        rows = rows[rows < len(signal.values)]
        values[: len(rows), index] = signal.values[rows][:, [0, min(vertical, signal.values.shape[1] - 1)]]
    return Tracks(midsagittal_channels(sensors), values.reshape(len(values), -1), clock.rate)


def _vertical_column(sensors: dict[str, matlab.Signal]) -> int:
    """Column 2 in HPRC and 1 in USC-TIMIT. No field says which, but the lips lie one above the other."""
    lips = [sensors[name].values[:, 1:3] for name in (UPPER_LIP, LOWER_LIP) if name in sensors]
    lips = [lip[np.isfinite(lip).all(axis=1)] for lip in lips if lip.shape[1] == 2]
    if len(lips) == 2 and all(map(len, lips)):
        return 1 + int(np.argmax(np.abs(np.median(lips[0], axis=0) - np.median(lips[1], axis=0))))
    return 2 if max(signal.values.shape[1] for signal in sensors.values()) > 3 else 1


READER = Reader(find, read, "mview .mat file")

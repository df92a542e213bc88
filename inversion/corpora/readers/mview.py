"""mview `.mat` files: the Haskins Production Rate Comparison corpus (HPRC), USC-TIMIT and their kin."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from inversion.audio.decoding import Sound
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.corpora import matlab
from inversion.corpora.discovery import Item, Listing
from inversion.corpora.labels.files import LABEL_SUFFIXES
from inversion.corpora.prompts import plain_words
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.sensors import LOWER_LIP, UPPER_LIP, midsagittal_channels
from inversion.corpora.sentences import SENTENCE, read_transcription

_HPRC_NAME = re.compile(r"([FM]\d\d)_B\d+_S\d+_R\d+_\w+", re.I)
_USC_NAME = re.compile(r"usctimit_ema_([fm]\d+)_(\d+_\d+)", re.I)
_USC_SENTENCES = 5  # in a file
_TRANSCRIPTION = ".trans"
_MISSING = 999.0  # mm; XRMB's flag of a million micrometres survives conversion as 1000


def find(listing: Listing) -> list[Item]:
    """One item for each `.mat` file."""
    items = listing.items([".mat"], (_TRANSCRIPTION, *LABEL_SUFFIXES), needs_audio=False)
    for item in items:
        if match := _HPRC_NAME.fullmatch(item.name) or _USC_NAME.fullmatch(item.name):
            item.name_speaker(match[1].upper())
    usc = [(item, match) for item in items if (match := _USC_NAME.fullmatch(item.name))]
    uncut = [item for item, _ in usc if not _is_transcribed(item)]
    # A file that cannot be cut must still meet the others' sentences, so then all go by their file's five.
    for item, match in usc if uncut else []:
        item.text = match[2]
    for speaker in dict.fromkeys(item.speaker for item in uncut):
        listing.quality.warn(
            speaker, "without its .trans, a file is not cut into sentences, and one that spans two files may leak"
        )
    return items


def read(item: Item) -> Recording:
    """The sensors' midsagittal coordinates, with the audio and the labels that the file holds."""
    signals = matlab.named_signals(matlab.read_variables(item.path), item.path)
    if "PRO" in signals and "TBCD" in signals:
        raise InversionError(f"{item.path}: this is synthetic TADA output; use `import tada`")
    sound = matlab.audio_signal(signals)
    recording = Recording(item, _sensor_tracks([pair for pair in signals.items() if pair[1] is not sound], item.path))
    if sound:
        recording.add_audio(Sound(sound.values, sound.rate, channel=item.options.channel, name=str(item.path)))
        # The prompt, and not the words: a misreading is still the same text.
        if isinstance(sentence := sound.fields.get("SENTENCE"), str) and not item.text:
            item.text, item.text_source = plain_words([sentence]), "the words"
        for tier, name in (("word", "WORDS"), ("phone", "PHONES")):
            try:
                if intervals := [_interval(entry) for entry in matlab.structs(sound.fields.get(name))]:
                    recording.labels[tier] = intervals
            except (KeyError, TypeError, ValueError):
                recording.warnings.append(f"kept without its {name}, which are not pairs of LABEL and OFFS")
    return _add_sentences(recording) if _is_transcribed(item) else recording.add_labels()


def _is_transcribed(item: Item) -> bool:
    return bool(item.labels and item.labels.suffix.lower() == _TRANSCRIPTION)


def _add_sentences(recording: Recording) -> Recording:
    """A bad transcription stops the file: uncut, it would share sentences with the other speakers' utterances."""
    item = recording.item
    assert item.labels
    recording.labels |= read_transcription(item.labels)
    for sentence in recording.labels[SENTENCE]:
        first = (int(sentence.text) - 1) // _USC_SENTENCES * _USC_SENTENCES + 1
        its_file = f"{first:03d}_{first + _USC_SENTENCES - 1:03d}"
        recording.sentences.append(sentence._replace(text=its_file if item.text else sentence.text))
    item.text_source = "the .trans files"
    return recording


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


READER = Reader(find, read, "mview .mat file", holds_words=True)

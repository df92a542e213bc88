"""Audio with phone labels and no articulator data: the targets come from task dynamics anchored to the phones."""

from dataclasses import replace

import numpy as np

from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.phones import is_pause
from inversion.corpora.discovery import TEXTGRID, Item, Listing
from inversion.corpora.labels.textgrids import read_textgrid
from inversion.corpora.recording import Reader, Recording

_SLACK = 0.05  # seconds by which an aligner's tier may miss the ends of the audio


def find(listing: Listing) -> list[Item]:
    return listing.items(TEXTGRID)


def read(item: Item) -> Recording:
    from inversion.synthesis.anchoring import anchored_tracks  # imports jax, which no other format needs

    assert item.audio
    labels = read_textgrid(item.path)
    if "phone" not in labels:
        raise InversionError(
            f"{item.path}: needs exactly one interval tier named phone or phones; it has {', '.join(labels) or 'none'}"
        )
    phones = labels["phone"]
    spoken = [phone for phone in phones if not is_pause(phone.text)]
    if not spoken:
        raise InversionError(f"{item.path}: its phone tier holds only silence")
    audio = read_audio(item.audio)
    duration = len(audio) / SAMPLE_RATE
    if spoken[-1].end > duration + _SLACK:
        raise InversionError(
            f"{item.path}: the phones end at {spoken[-1].end:.2f} s, after the {duration:.2f} s of audio"
        )
    tracks = anchored_tracks(phones, duration)
    # Nothing is known of audio that the tier does not reach, so it must not pass for silence.
    unlabelled = (tracks.times < phones[0].start - _SLACK) | (tracks.times > phones[-1].end + _SLACK)
    warnings = []
    if unlabelled.any():
        tracks = replace(tracks, values=np.where(unlabelled[:, None], np.nan, tracks.values))
        covered = f"{phones[0].start:.2f} to {phones[-1].end:.2f} s"
        warnings.append(f"the phone tier covers {covered} of {duration:.2f} s; the rest is masked")
    text = " ".join(phone.text.lower().rstrip("012") for phone in spoken)
    return Recording(item, tracks, audio, labels, text, warnings)


READER = Reader(find, read, "TextGrid", origin="model-derived")

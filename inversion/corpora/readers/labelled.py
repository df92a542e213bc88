"""Audio with phone labels and no articulator data: the targets are an articulator model's, anchored to the phones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inversion.audio.decoding import Sound
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.phones import UNKNOWN, to_arpabet
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval, Labels
from inversion.corpora.discovery import Item, Listing
from inversion.corpora.labels.files import LABEL_SUFFIXES, tiers_as_written
from inversion.corpora.labels.spans import SLACK, check_span, share_heard
from inversion.corpora.labels.tiers import PHONE, WORD, speakers_tiers, standard_tiers, tier_speaker, words_of
from inversion.corpora.recording import Reader, Recording, read_sound

_REACH = 0.05  # seconds on each side of a phone in which it still shapes the mouth
_MOST_UNKNOWN = 0.5  # the share of a tier's phones above which it is no phone tier of ours
_SHOWN_LABELS = 5


@dataclass
class _Turns(Item):
    """One speaker's part in a recording of several."""

    tier: str = ""


def find(listing: Listing) -> list[Item]:
    """An item for each recording with labels, and for each speaker where a TextGrid has several."""
    recordings: dict[object, Item] = {}
    for suffix in LABEL_SUFFIXES:
        for item in listing.items([suffix], labels=[".wrd"]):
            recordings.setdefault(item.audio, replace(item, labels=None))
    return [turns for item in sorted(recordings.values(), key=lambda item: item.path) for turns in _by_speaker(item)]


def _by_speaker(item: Item) -> list[Item]:
    try:
        speakers = speakers_tiers(tiers_as_written(item.path), PHONE)
    except InversionError:
        return [item]  # reading it reports the cause
    if len(speakers) < 2 or "" in speakers:
        return [item]
    return [
        _Turns(item.path, speaker, f"{item.name}-{speaker}", item.audio, speaker_source="the labels", tier=tier)
        for speaker, tier in speakers.items()
    ]


def read(item: Item) -> Recording:
    """Targets are masked wherever the labels do not say what this speaker's mouth does."""
    from inversion.synthesis.anchoring import anchored_tracks  # slow to import, and no other format needs it

    sound = read_sound(item)
    audio = sound.samples()
    duration = len(audio) / SAMPLE_RATE
    written = tiers_as_written(item.path, duration)
    labels, others = _own_labels(item, standard_tiers(written))
    phones = to_arpabet(labels[PHONE])
    unknown, warnings = _unknown_phones(item, labels[PHONE], phones)
    warnings += check_span(written, duration, item.path)
    known = [phone for phone in phones if phone.text != UNKNOWN]
    tracks = anchored_tracks(known, duration)
    # Nothing is known of audio that the tier does not reach, so it must not pass for silence.
    first, last = phones[0].start, max(phone.end for phone in phones)
    unlabelled = (tracks.times < first - SLACK) | (tracks.times > last + SLACK)
    if unlabelled.any():
        warnings.append(f"the phone tier covers {first:.2f} to {last:.2f} s of {duration:.2f} s; the rest is masked")
    masked = unlabelled | _near(tracks, unknown + others)
    if masked[_near(tracks, [phone for phone in known if phone.text])].all():
        raise InversionError(f"{item.path}: each known phone lies under another speaker's, or beside an unknown label")
    tracks = replace(tracks, values=np.where(masked[:, None], np.nan, tracks.values))
    # A schwa is written as ARPAbet's dictionaries write it, so that one text has one spelling in all alphabets.
    text = " ".join(phone.text.rstrip("012").lower().replace("ax", "ah") for phone in known if phone.text)
    recording = Recording(item, tracks, audio, labels, text, warnings + list(sound.warnings))
    if len(sound.contents) > 1:
        return replace(recording, warnings=warnings).add_audio(_speakers_channel(sound, known))
    return recording


def _speakers_channel(sound: Sound, phones: Sequence[Interval]) -> Sound:
    """Where talkers have a channel each, the one in which `phones` are heard."""

    def heard(talker: Sound) -> float:
        own_frames = talker.own_frames()
        return 1.0 if own_frames is None else share_heard(phones, own_frames)

    return max(sound.talkers(), key=heard)


def _own_labels(item: Item, labels: Labels) -> tuple[Labels, list[Interval]]:
    """The item's tiers, with its phones under `PHONE`; and the phones of any other speakers."""
    if not labels:
        raise InversionError(f"{item.path}: has no timed labels; a transcript needs aligning first")
    names = list(speakers_tiers(labels, PHONE).values())
    if not names:
        raise InversionError(
            f"{item.path}: needs an interval tier named phone, phones or MAU; it has {', '.join(labels)}"
        )
    own = item.tier if isinstance(item, _Turns) else PHONE if PHONE in labels else names[0]
    if own == PHONE:
        return labels, []
    others = [phone for name in names if name != own for phone in to_arpabet(labels[name]) if phone.text]
    words = {WORD: list(words)} if (words := words_of(labels, own)) else {}
    rest = {name: tier for name, tier in labels.items() if tier_speaker(name) == "" and name != WORD}
    return words | {PHONE: labels[own]} | rest, others


def _unknown_phones(
    item: Item, tier: Sequence[Interval], phones: Sequence[Interval]
) -> tuple[list[Interval], list[str]]:
    """Those of `phones`, which is `tier` in ARPAbet, that were not understood; and a warning of them."""
    spoken = [phone for phone in phones if phone.text]
    if not spoken:
        raise InversionError(f"{item.path}: its phone tier holds only silence")
    unknown = [phone for phone in spoken if phone.text == UNKNOWN]
    if not unknown:
        return [], []
    starts = {phone.start for phone in unknown}
    labels = list(dict.fromkeys(interval.text for interval in tier if interval.start in starts))
    shown = ", ".join(map(repr, labels[:_SHOWN_LABELS]))
    if len(unknown) > _MOST_UNKNOWN * len(spoken):
        raise InversionError(f"{item.path}: most of its labels are not English phones in a known alphabet: {shown}")
    return unknown, [f"{len(unknown)} of {len(spoken)} labels are not known phones, and are masked: {shown}"]


def _near(tracks: Tracks, phones: Sequence[Interval]) -> np.ndarray:
    """Whether each sample of `tracks` is within the reach of one of `phones`."""
    times = tracks.times
    near = np.zeros(len(times), bool)
    for start, end, _ in phones:
        first, last = np.searchsorted(times, [start - _REACH, end + _REACH])
        near[first:last] = True
    return near


READER = Reader(find, read, "TextGrid, .phn or .lab", origin="model-derived")

"""Tract variables for natural speech: gestures anchored to its phone times, run through the task dynamics."""

from collections.abc import Iterator, Sequence

from inversion.core.errors import InversionError
from inversion.core.phones import SILENCE_LABELS, VOWELS, plain_phone
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.synthesis.dynamics import simulate
from inversion.synthesis.gestures import CONSONANT_UNITS, OFFGLIDES, STOPS, VOICELESS, VOWEL_UNITS, lips
from inversion.synthesis.score import Gesture, Score

_LEAD_IN = 0.2  # simulated before the audio starts, so that a first phone is already formed
_NOISE_LABELS = frozenset({"spn", "ns", "br", "lg", "cg", "ls"})  # aligners' marks for coughs, breaths and the like
# Seconds by which a gesture starts before its phone is heard, and ends before the phone does.
_CONSONANT_LEAD, _CONSONANT_RELEASE = 0.055, 0.02
_VOWEL_LEAD, _VOWEL_RELEASE = 0.1, 0.03
_GLOTTIS_LEAD = 0.01
_RELEASE_SECONDS = 0.04
# TADA leaves the lips to follow a jaw that hardly moves. Real lips part with a vowel's height and narrow for the
# consonants that raise the jaw, so natural speech gets these apertures, in mm, as well.
_APERTURES = {"AA AE": 20, "EH": 17, "EY": 14.5, "AH AO": 13, "IH AX": 11, "IY": 9, "ER UH": 8, "OW": 6.5, "UW": 4.5}
_APERTURES |= {"S Z SH ZH CH JH": 7.5, "T D N TH DH L": 8.5, "K G NG": 9}
_PAUSE_APERTURE = 4  # lips come together after speech, and part again for the breath before it
_BREATH_SECONDS, _LIP_LEAD = 0.3, 0.025
_APERTURE = {phone: aperture for phones, aperture in _APERTURES.items() for phone in phones.split()}


def anchored_tracks(phones: Sequence[Interval], duration: float) -> Tracks:
    """Model-derived tract variables for ARPAbet `phones`, from 0 to `duration` seconds."""
    tracks = simulate([anchored_score(phones, duration)])[0].tracks
    skipped = round(_LEAD_IN * tracks.rate)
    return Tracks(tracks.channels, tracks.values[skipped:], tracks.rate)


def anchored_score(phones: Sequence[Interval], duration: float) -> Score:
    """The score's clock starts a moment before the phones'."""
    spoken = []
    for start, end, label in phones:
        if label.strip().lower().strip("{}") in SILENCE_LABELS | _NOISE_LABELS:
            continue
        if not (symbol := plain_phone(label)):
            raise InversionError(f"the label {label!r} at {start:.3f} s is not an ARPAbet phone or a pause")
        spoken.append(Interval(start + _LEAD_IN, end + _LEAD_IN, symbol))
    gestures: list[Gesture] = []
    end = duration + _LEAD_IN + 0.01
    breaths = [[phone.start, end] for phone in spoken[:1]]
    for phone, after in zip(spoken, [*spoken[1:], Interval(end + 1, end + 1, "")]):
        pause = after.start - phone.end
        gestures += _vowel(phone) if phone.text in VOWELS else _consonant(phone, after.text * (pause < 0.02))
        if pause > _BREATH_SECONDS / 2:
            breaths[-1][1] = phone.end + _RELEASE_SECONDS
            breaths.append([after.start, end])
        if pause > _BREATH_SECONDS:
            gestures += _timed(lips(_PAUSE_APERTURE, hertz=4, jaw=1), phone.end + 0.02, after.start - _BREATH_SECONDS)
    return Score(gestures, end, {"phone": spoken}, [(start, stop) for start, stop in breaths if start < stop])


def _timed(gestures: Sequence[Gesture], start: float, end: float) -> Iterator[Gesture]:
    return (gesture._replace(start=start, end=end) for gesture in gestures)


def _parting(phone: str, start: float, end: float) -> Iterator[Gesture]:
    return _timed(lips(_APERTURE[phone], hertz=5, jaw=1), start - _LIP_LEAD, end - _LIP_LEAD)


def _vowel(phone: Interval) -> Iterator[Gesture]:
    steady, *glide = OFFGLIDES.get(phone.text, (phone.text,))
    turn = phone.start + 0.6 * (phone.end - phone.start) if glide else phone.end
    spans = [(steady, phone.start - _VOWEL_LEAD, turn - _VOWEL_RELEASE)]
    if glide:
        spans.append(("IY" if glide == ["Y"] else "UW", turn - _VOWEL_RELEASE, phone.end - _VOWEL_RELEASE))
    for vowel, start, end in spans:
        yield from _timed([g for unit in VOWEL_UNITS[vowel].values() for g in unit if g.variable != "LA"], start, end)
        yield from _parting(vowel, max(start, phone.start - _CONSONANT_LEAD), end)


def _consonant(phone: Interval, following: str) -> Iterator[Gesture]:
    units = CONSONANT_UNITS[phone.text]
    start, end = phone.start - _CONSONANT_LEAD, phone.end - _CONSONANT_RELEASE
    # An aligner's voiceless stop includes its burst and aspiration, so the closure ends well before the label does.
    aspirated = phone.text in STOPS & VOICELESS and following in VOWELS | {"R", "L", "W", "Y"}
    release = end - 0.25 * (phone.end - phone.start) if aspirated else end
    yield from _timed(units.get("constriction", ()) + units.get("vocalic", ()), start, release)
    yield from _timed(units.get("release", ()), release, release + _RELEASE_SECONDS)
    if phone.text in _APERTURE:
        yield from _parting(phone.text, start, end)
    yield from _timed(units.get("velum", ()), start, end)
    yield from _timed(units.get("glottis", ()), phone.start - _GLOTTIS_LEAD, phone.end - _GLOTTIS_LEAD)

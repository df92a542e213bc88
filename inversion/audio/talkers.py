"""Which channels of a recording carry speech, and whose, judged from coarse spectra of each.

Speech is told from a laryngograph, a sensor, a pulse train or a hum by the way its spectrum keeps changing shape. Two
channels have one talker if either's loudness, allowing for reverberation, accounts for the other's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view

from inversion.core.clock import HOP, SAMPLE_RATE

SPEECH, NOT_SPEECH, SILENT = "speech", "not speech", "silent"
Spectra = Float[np.ndarray, "slices bands"]  # power, in consecutive slices of `_SLICE` samples
Flags = Bool[np.ndarray, " slices"]

_SLICE = 512  # 32 ms
_EDGES = np.array([90, 400, 750, 1150, 1650, 2250, 2900, 3600, 5000, 7000])  # Hz; each band is wider than a pitch
_VOICE = slice(0, 7)  # the bands that a telephone passes
_HISS = slice(7, None)
_TONE_BANDS = 2  # that a pure tone can touch
_FIRST_FORMANT_BANDS = 3
_VOWEL_SHARE = 0.3  # of the loud slices of speech, at least, are strongest in those bands
_NOTHING = 1e-20  # power

# Levels and their differences, in decibels.
_ABOVE_NOISE = 8  # a sound
_BELOW_NEIGHBOURS = 15  # a loud sound, at most, against the loudest within `_NEIGHBOURHOOD`
_SHAPE_DEPTH = 35  # of a spectrum, below its strongest band
_SPEECH_VARIETY = 2.0
_ANOTHER_VOICE = 12  # above what another channel accounts for
_OWN_SOUND = 6  # the same, once a channel is known to have its own talker
_OWN_IN_A_BAND = 10  # the same in two single bands, which a room makes less even
_CLUSTER = 8  # the spread of one talker's ratio between two channels
_DRY_FALL = 10  # in two slices, which only a microphone near the talker shows
_DECAY = 2.5  # a slice: the reverberation of a room with a decay time of 0.8 s
_MUCH_NEARER = 12
_MUCH_MORE_VARIETY = 1.8  # times

# Durations, in slices.
_NEIGHBOURHOOD = 15  # on each side
_SYLLABLE = 6
_CLOSURE = 3  # half of the longest gap within speech
_REVERBERATION = 16


class SpectrumLog:
    """Gathers the `Spectra` of one channel at `SAMPLE_RATE`."""

    def __init__(self) -> None:
        self._pending = np.zeros(0, np.float32)
        self._spectra: list[Spectra] = []

    def add(self, samples: Float[np.ndarray, " samples"]) -> None:
        """Take the next samples."""
        samples = np.concatenate([self._pending, samples])
        whole = len(samples) - len(samples) % _SLICE
        slices, self._pending = samples[:whole].reshape(-1, _SLICE), samples[whole:]
        spectrum = np.fft.rfft(slices * np.hanning(_SLICE + 1)[:-1].astype(np.float32))
        bins = np.round(_EDGES * _SLICE / SAMPLE_RATE).astype(int)
        self._spectra.append(np.add.reduceat(np.abs(spectrum) ** 2, bins, axis=1)[:, :-1])

    def spectra(self) -> Spectra:
        """Of all the samples so far; at least one slice."""
        spectra = np.concatenate(self._spectra)
        return spectra if len(spectra) else np.zeros((1, len(_EDGES) - 1), np.float32)


@dataclass(frozen=True)
class Talkers:
    """Channels are counted from 1."""

    channels: tuple[int, ...] = (1,)  # one for each talker; the likeliest one, if none is clearly speech
    contents: tuple[str, ...] = (SPEECH,)  # of every channel, in words
    own_slices: Bool[np.ndarray, "channels slices"] | None = None  # False where another talker is all that is heard

    def own_frames(self, channel: int, frames: int) -> Bool[np.ndarray, " frames"] | None:
        """False at the 10 ms frames where only another channel's talker is heard; None if there is no other."""
        if self.own_slices is None:
            return None
        own = self.own_slices[channel - 1]
        return own[np.minimum(np.arange(frames) * HOP // _SLICE, len(own) - 1)]


def find_talkers(spectra: Sequence[Spectra]) -> Talkers:
    """Each talker gets the first channel that has their voice, unless a later one has it much more clearly."""
    length = max(map(len, spectra))
    signals = [_Signal(np.pad(power, [(0, length - len(power)), (0, 0)]) + _NOTHING) for power in spectra]
    contents = [SILENT if signal.is_silent else NOT_SPEECH for signal in signals]
    voices: list[list[int]] = []  # the channels of each talker, the chosen one first
    for index, signal in enumerate(signals):
        if not signal.sounds_like_speech(signal.loud):
            continue
        same = next((voice for voice in voices if not _Pair(signals[voice[0]], signal).differ), None)
        if same is None:
            voices.append([index])
        elif signal.is_much_clearer_than(signals[same[0]]):
            same.insert(0, index)
        else:
            same.append(index)
    if not voices:
        likeliest = max(range(len(signals)), key=lambda index: signals[index].likeness_to_a_vowel)
        return Talkers((likeliest + 1,), tuple(contents))

    voices.sort()
    own = np.ones((len(signals), length), bool)
    for chosen, *others in voices:
        contents[chosen] = SPEECH
        for index in others:
            contents[index] = f"the same voice as channel {chosen + 1}"
        for index in (chosen, *others):
            for rival in (voice[0] for voice in voices if voice[0] != chosen):
                own[index] &= _Pair(signals[index], signals[rival]).first_is_heard()
    return Talkers(tuple(voice[0] + 1 for voice in voices), tuple(contents), own if len(voices) > 1 else None)


class _Signal:
    """What is worked out once for a channel."""

    def __init__(self, power: Spectra) -> None:
        self.power = power
        self.level = _decibels(power[:, _VOICE].sum(axis=1))
        self.is_silent = bool(power.max() < 2 * _NOTHING)
        quietest = self.level <= np.percentile(self.level, 10)
        self.noise = power[quietest].mean(axis=0)
        self.noise_level = _decibels(self.noise[_VOICE].sum())
        self.is_broad = np.count_nonzero(_shapes(power) > -_SHAPE_DEPTH, axis=1) > _TONE_BANDS
        self.sounding = self.level > self.noise_level + _ABOVE_NOISE
        # A click can fall between one channel's slices and within another's, so only what lasts is compared.
        lasting = np.median(_around(self.level, 1), axis=1)
        nearby = _around(lasting, _NEIGHBOURHOOD).max(axis=1)
        self.loud = self.sounding & (lasting > np.maximum(nearby - _BELOW_NEIGHBOURS, self.noise_level + _ABOVE_NOISE))

    @cached_property
    def held(self) -> Spectra:
        """The greatest of each slice and those next to it, since sound reaches microphones at different times."""
        return _around(self.power, 1).max(axis=-1)

    @cached_property
    def peaks(self) -> Flags:
        """The slices that are not in the wake of a louder one."""
        return self.level >= _around(self.level, _SYLLABLE)[:, :_SYLLABLE].max(axis=1) - 1

    @cached_property
    def lingering(self) -> Spectra:
        """The most of this sound that another microphone could hear, with the room's delay and reverberation."""
        lingering = self.held.copy()
        for delay in range(1, _REVERBERATION):
            np.maximum(lingering[delay:], self.held[:-delay] * _power(-_DECAY * delay), out=lingering[delay:])
        return lingering

    def sounds_like_speech(self, slices: Flags) -> bool:
        """Whether these slices last a syllable somewhere, and differ in shape as speech sounds do."""
        slices = slices & self.is_broad
        lasting = slices & (_around(slices, _SYLLABLE).sum(axis=1) >= _SYLLABLE)
        if not lasting.any():
            return False
        vowel_like = self.power[lasting, _VOICE].argmax(axis=1) < _FIRST_FORMANT_BANDS
        return bool(vowel_like.mean() > _VOWEL_SHARE and self.variety(lasting) > _SPEECH_VARIETY)

    def variety(self, slices: Flags) -> float:
        """Decibels by which the spectrum's bumps move. Its level and slope, which any source may vary, are left out."""
        shapes = _shapes(self.power[slices, _VOICE])
        changes = shapes - np.median(shapes, axis=0)
        trends, _ = np.linalg.qr(np.vander(np.log(_EDGES[1:][_VOICE]), 2))
        bumps = changes - changes @ trends @ trends.T
        return float(np.median(bumps.std(axis=1)))

    @property
    def likeness_to_a_vowel(self) -> tuple[bool, ...]:
        """For a held sound: it is not silence, a tone, a hiss or a source without formants, in that order."""
        shape = _shapes(self.power.mean(axis=0) / np.diff(_EDGES))
        is_broad = np.count_nonzero(shape > -_SHAPE_DEPTH) >= 3
        has_formant = np.diff(shape[_VOICE]).max() > 1 or shape[1] > -3
        return not self.is_silent, bool(is_broad), bool(shape.min() < -12), bool(has_formant)

    def is_much_clearer_than(self, other: "_Signal") -> bool:
        """For the same voice: its formants show far better, or it is much louder and not merely turned up."""
        gain = np.median((self.level - other.level)[self.loud])
        is_nearer = gain > _MUCH_NEARER and gain > self.noise_level - other.noise_level - 3
        return bool(is_nearer or self.variety(self.loud) > _MUCH_MORE_VARIETY * other.variety(other.loud))

    def leak_from(self, source: "_Signal", slices: Flags) -> Spectra:
        """The most that `source` and the noise account for here, judged from `slices` in which `source` is loud."""
        # Only the source's peaks show the ratio: between them, one microphone may hear more of the room.
        peaks = slices & source.peaks if (slices & source.peaks).any() else slices
        overall = _decibels(self.held[:, _VOICE].sum(axis=1) / source.held[:, _VOICE].sum(axis=1))
        # This channel's own talker can only raise the ratio, so the lowest cluster shows the leak.
        alone = peaks & (overall <= np.percentile(overall[peaks], 5, method="higher") + _CLUSTER)
        coupling = np.full(len(source.noise), np.median(overall[alone]))
        for band, noise in enumerate(source.noise):
            clear = source.power[:, band] > noise * _power(_ABOVE_NOISE)
            if (alone & clear).any():
                heard, made = self.held[:, band], source.held[:, band]
                usual = np.median(_decibels(heard / made)[alone & clear])
                # If they always talk at once, there are still moments when a band holds the leak alone.
                rare = np.percentile(_decibels(heard / source.power[:, band])[slices & clear], 5)
                coupling[band] = min(usual, rare + _OWN_SOUND)
        return source.lingering * _power(coupling) + self.noise

    def excess(self, leak: Spectra, bands: slice = _VOICE) -> Float[np.ndarray, " slices"]:
        """Decibels above `leak`."""
        return _decibels(self.power[:, bands].sum(axis=1) / leak[:, bands].sum(axis=1))

    @property
    def fastest_fall(self) -> float:
        """Decibels by which its sounds can die away in two slices, which reverberation limits."""
        falls = self.level - np.roll(self.level, -2)
        return float(np.percentile(falls[self.loud], 90))


class _Pair:
    """Two channels with speech."""

    def __init__(self, first: _Signal, second: _Signal) -> None:
        self._first, self._second = first, second
        # Where one talker seldom speaks, most of their channel is the other's leak; only their own turns show theirs.
        self._first_turns, self._second_turns = _turns(first, second, second.loud), _turns(second, first, first.loud)
        if self._first_turns.any() and not self._second_turns.any():
            self._second_turns = _turns(second, first, self._first_turns)
        elif self._second_turns.any() and not self._first_turns.any():
            self._first_turns = _turns(first, second, self._second_turns)

    @property
    def differ(self) -> bool:
        """Each has speech that the other lacks; or one has, and the other is not a muffled or reverberant copy."""
        if self._first_turns.any() == self._second_turns.any():
            return bool(self._first_turns.any())
        fuller, other = (self._first, self._second) if self._first_turns.any() else (self._second, self._first)
        is_muffled = fuller.variety(fuller.loud) > _MUCH_MORE_VARIETY * other.variety(other.loud)
        return not is_muffled and other.fastest_fall > _DRY_FALL

    def first_is_heard(self) -> Flags:
        """False near where the second's speech leaks in, unless the first has sound of its own there."""
        first, second = self._first, self._second
        if not (self._first_turns.any() and self._second_turns.any()):
            return np.ones(len(first.level), bool)
        leak = first.leak_from(second, self._second_turns)
        own = np.maximum(first.excess(leak), first.excess(leak, _HISS)) > _OWN_SOUND
        own |= np.count_nonzero(first.power > _power(_OWN_IN_A_BAND) * leak, axis=1) > 1
        own &= _around(own, 2).sum(axis=1) > 1  # a lone slice is chance
        bridged = ~_near(~_near(own, _CLOSURE + 1), _CLOSURE)
        audible = _decibels(leak[:, _VOICE].sum(axis=1)) > first.noise_level + _OWN_SOUND
        return bridged | ~_near(second.sounding & audible, _REVERBERATION)


def _turns(signal: _Signal, other: _Signal, others_slices: Flags) -> Flags:
    """Where `signal` has speech that `other` does not account for; nowhere, if what is left is not speech."""
    unexplained = signal.loud & (signal.excess(signal.leak_from(other, others_slices)) > _ANOTHER_VOICE)
    return unexplained & signal.sounds_like_speech(unexplained)


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    """Each slice's value with those of `reach` slices on each side, on a new last axis."""
    padding = [(reach, reach)] + [(0, 0)] * (values.ndim - 1)
    return sliding_window_view(np.pad(values, padding, "symmetric"), 2 * reach + 1, axis=0)


def _near(flags: Flags, reach: int) -> Flags:
    return _around(flags, reach).max(axis=1)


def _shapes(power: Float[np.ndarray, "*slices bands"]) -> Float[np.ndarray, "*slices bands"]:
    return np.maximum(_decibels(power / power.max(axis=-1, keepdims=True)), -_SHAPE_DEPTH)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power)


def _power(decibels: np.ndarray | float) -> np.ndarray | float:
    return 10 ** (decibels / 10)

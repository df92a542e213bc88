"""Aligning a sentence with PocketSphinx. It needs no model of ours, so it labels the speech that they learn from."""

import re

import numpy as np
import pocketsphinx

from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.utterance import Interval

SILENCE = "sp"
# PocketSphinx's frame i starts, and is not centred, at i / FRAME_RATE. Its window is 25.625 ms long, so the
# boundary between frames i - 1 and i lies this much later.
_BOUNDARY_DELAY = (0.025625 - 1 / FRAME_RATE) / 2
_PADDING = SAMPLE_RATE // 5  # the acoustic model expects silence at both ends
_NOISE_FLOOR = 1e-3  # of the peak; the model has never heard digital silence
_BEAM = 1e-80
_VARIANT = re.compile(r"\(\d+\)$")


class SphinxMismatch(InversionError):
    """The audio does not match its text."""


class SphinxAligner:
    """With `rhotic=False`, words may also lose the R after a vowel, as they do in England. Not thread-safe."""

    def __init__(self, rhotic: bool = True) -> None:
        self._decoder = pocketsphinx.Decoder(
            lm=None, bestpath=False, beam=_BEAM, pbeam=_BEAM, wbeam=_BEAM, loglevel="FATAL"
        )
        self._rhotic = rhotic

    def align(self, audio: np.ndarray, text: str) -> dict[str, list[Interval]]:
        """The tiers "phone" (ARPAbet, without stress) and "word", each covering the audio without gaps."""
        words = text.lower().split()
        if not words:
            raise InversionError("there is no text to align")
        for word in words:
            self._prepare(word)
        samples = _padded_pcm(audio)
        try:
            self._decoder.set_align_text(" ".join(words))
            self._decode(samples)
            self._decoder.set_alignment()  # the first pass finds words, the second their phones
            self._decode(samples)
        except RuntimeError:
            raise SphinxMismatch(f"the audio does not match the text {text!r}") from None
        alignment, duration = self._decoder.get_alignment(), len(audio) / SAMPLE_RATE
        tiers = {
            "phone": _intervals([(entry.start, entry.name) for entry in alignment.phones()], duration),
            "word": _intervals([(entry.start, entry.name) for entry in alignment.words()], duration),
        }
        if [interval.text for interval in tiers["word"] if interval.text != SILENCE] != words:
            raise SphinxMismatch(f"the audio does not hold all of the text {text!r}")
        return tiers

    def _prepare(self, word: str) -> None:
        known: list[str] = []
        while phones := self._decoder.lookup_word(f"{word}({len(known) + 1})" if known else word):
            known.append(phones)
        if not known:
            raise InversionError(f"{word!r} is not in the pronouncing dictionary")
        if not self._rhotic:
            for phones in [_without_r(phones) for phones in known]:
                if phones not in known:
                    known.append(phones)
                    self._decoder.add_word(f"{word}({len(known)})", phones, update=False)

    def _decode(self, samples: bytes) -> None:
        self._decoder.reinit_feat()  # forget the last utterance's noise estimate
        self._decoder.start_utt()
        self._decoder.process_raw(samples, full_utt=True)
        self._decoder.end_utt()


def _without_r(phones: str) -> str:
    """Keep R only before a vowel; ARPAbet's vowels are the symbols that start with a vowel letter."""
    phones = re.sub(r"\bER\b", "AH R", phones)
    phones = re.sub(r"\b(I[HY]|EH|UH) R\b(?! [AEIOU])", r"\1 AH", phones)
    return re.sub(r" R\b(?! [AEIOU])", "", phones)


def _padded_pcm(audio: np.ndarray) -> bytes:
    padded = np.pad(audio / max(np.abs(audio).max(initial=0), 1e-9), _PADDING)
    padded = padded + np.random.default_rng(0).normal(0, _NOISE_FLOOR, len(padded))
    return np.round(padded * 16_000).astype("<i2").tobytes()


def _intervals(entries: list[tuple[int, str]], duration: float) -> list[Interval]:
    """From (first frame, name) in the padded audio; neighbouring silences and noises become one silence."""
    starts = [frame / FRAME_RATE + _BOUNDARY_DELAY - _PADDING / SAMPLE_RATE for frame, _ in entries]
    edges = np.clip(np.round([*starts, np.inf], 4), 0, duration).tolist()
    intervals: list[Interval] = []
    for start, end, (_, name) in zip(edges, edges[1:], entries):
        text = SILENCE if name == "SIL" or name[0] in "<[+" else _VARIANT.sub("", name)
        if intervals and text == intervals[-1].text == SILENCE:
            start = intervals.pop().start
        if end > start:
            intervals.append(Interval(start, end, text))
    return intervals

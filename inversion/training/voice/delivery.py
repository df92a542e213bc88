"""The lengths, pitch and loudness of phones in read speech, by ridge regression on their cues."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import lsqr

from inversion.core.clock import FRAME_RATE
from inversion.core.phones import VOWELS, is_pause, plain_phone
from inversion.core.utterance import Interval
from inversion.features.pitch import PitchTrack
from inversion.synthesis.anchoring import spoken_phones
from inversion.synthesis.lexicon import Word, word_of
from inversion.synthesis.prosody import BREATH_PAUSE, CueWeights, cued_phones

_RIDGE = 8.0  # as if each cue had been seen this many more times, with no effect
_WILDEST_SEMITONES = 10


class SaidPhone(NamedTuple):
    """One token."""

    cues: list[str]
    measures: Float[np.ndarray, " 4"]  # in the order of `CueWeights`; NaN where there is none


def said_phones(labels: Mapping[str, Sequence[Interval]], pitch: PitchTrack) -> Iterator[SaidPhone]:
    """For an utterance with word and phone tiers. Pitch and loudness are relative to its own."""
    voiced = pitch.f0_hz > 0
    semitones = 12 * np.log2(np.where(voiced, pitch.f0_hz, np.nan) / np.median(pitch.f0_hz[voiced]))
    semitones[np.abs(semitones) > _WILDEST_SEMITONES] = np.nan
    amplitude = (pitch.loudness_db - np.median(pitch.loudness_db[voiced])) * np.log(10) / 20
    for words, phones in _labelled_phrases(labels):
        for cued, (start, end, _) in zip(cued_phones(words), phones, strict=True):
            early, middle, late = (
                min(round(FRAME_RATE * (start + share * (end - start))), len(voiced) - 1) for share in (0.25, 0.5, 0.75)
            )
            heard = [semitones[early], semitones[late], amplitude[middle]] if cued.label[-1].isdigit() else [np.nan] * 3
            yield SaidPhone(cued.segmental + cued.prosodic, np.array([np.log(max(end - start, 0.01)), *heard]))


def _labelled_phrases(labels: Mapping[str, Sequence[Interval]]) -> list[tuple[list[Word], list[Interval]]]:
    phones = spoken_phones(labels["phone"])
    phrases: list[tuple[list[Word], list[Interval]]] = []
    for word in labels["word"]:
        own = [phone for phone in phones if word.start <= phone.midpoint < word.end]
        symbols = [plain_phone(phone.text) or "" for phone in own]
        if is_pause(word.text) or not VOWELS.intersection(symbols):
            continue
        if not phrases or word.start - phrases[-1][1][-1].end > BREATH_PAUSE:
            phrases.append(([], []))
        phrases[-1][0].append(word_of(word.text, symbols))
        phrases[-1][1].extend(own)
    return phrases


def fit_cue_weights(tokens: Sequence[SaidPhone]) -> CueWeights:
    """What each cue adds to each measure."""
    names, columns = np.unique([cue for token in tokens for cue in token.cues], return_inverse=True)
    rows = np.repeat(np.arange(len(tokens)), [len(token.cues) for token in tokens])
    design = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    weights = []
    for measure in np.array([token.measures for token in tokens]).T:
        known = np.flatnonzero(np.isfinite(measure))
        weights.append(lsqr(design[known], measure[known], damp=np.sqrt(_RIDGE))[0])
    return dict(zip(names.tolist(), np.column_stack(weights).astype(np.float32)))

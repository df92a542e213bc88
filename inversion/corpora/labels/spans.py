"""Whether labels are on their recording's clock."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.phones import is_between_phones
from inversion.core.utterance import Interval
from inversion.corpora.labels.tiers import MAX_OVERLAP, PHONE, WORD, Tiers, select_tiers

SLACK = 0.05  # seconds by which an aligner's tier may miss the ends of the audio
_SHIFT = 0.02  # seconds by which labels of the audio's own length may be late or early
_TRIAL_SHIFTS = 9
# How many labels a shift must bring into speech, to show that they are out of step: a share, and at least a number.
_TELLING_SHARE, _TELLING_COUNT = 0.05, 3


def check_span(
    tiers: Tiers, seconds: float, path: Path, speech: Bool[np.ndarray, " frames"] | None = None
) -> list[str]:
    """Raise an InversionError if the labels from `path` are out of step with audio of this length.

    Returns warnings where they may be. `speech`, where it is known, shows whether labels of another length still fit.
    """
    intervals = [interval for tier in tiers.values() for interval in tier]
    if not intervals:
        return []
    start, end = min(interval.start for interval in intervals), max(interval.end for interval in intervals)
    names = select_tiers(tiers, PHONE) or select_tiers(tiers, WORD) or list(tiers)
    spoken = [interval for name in names for interval in tiers[name] if not is_between_phones(interval.text)]
    spans = (
        f"{path}: the spans differ: its labels run from {start:.2f} to {end:.2f} s, the audio from 0 to {seconds:.2f} s"
    )
    overrun = end - seconds
    if abs(start) > _SHIFT and abs(start - overrun) <= _SHIFT:
        raise InversionError(f"{spans}; if they keep a longer recording's times, use Shift to zero in Praat")
    if any(interval.end > seconds + SLACK for interval in spoken):
        raise InversionError(f"{spans}; check that they belong together")
    warnings = [warning for name in names for warning in _overlaps(tiers, name, path)]
    if abs(overrun) > 2 * SLACK:  # a lossy codec's padding adds to the aligner's slack
        if speech is not None and _fits_better_shifted(spoken, speech, -overrun):
            raise InversionError(f"{spans}, and they do not lie on its speech")
        warnings.append(f"{spans}; their times were kept, which is wrong if the audio's start has been cut or padded")
    return warnings


def share_heard(tier: Sequence[Interval], speech: Bool[np.ndarray, " frames"]) -> float:
    """The share of a tier's phones that have `speech` at their midpoint."""
    return share_in_speech(np.array([phone.midpoint for phone in tier if not is_between_phones(phone.text)]), speech)


def share_in_speech(times: Float[np.ndarray, " times"], speech: Bool[np.ndarray, " frames"]) -> float:
    """The share of `times`, in seconds, at which there is speech."""
    frames = np.rint(times * FRAME_RATE).astype(int)
    inside = frames[(frames >= 0) & (frames < len(speech))]
    return np.count_nonzero(speech[inside]) / max(len(times), 1)


def _fits_better_shifted(spoken: list[Interval], speech: Bool[np.ndarray, " frames"], difference: float) -> bool:
    """Audio that was cut or padded has moved by anything up to the `difference` in length."""
    midpoints = np.array([interval.midpoint for interval in spoken])
    unshifted, *shifted = (
        share_in_speech(midpoints + shift, speech) for shift in np.linspace(0, difference, _TRIAL_SHIFTS)
    )
    gained = round((max(shifted) - unshifted) * len(midpoints))
    return gained >= max(_TELLING_SHARE * len(midpoints), _TELLING_COUNT)


def _overlaps(tiers: Tiers, name: str, path: Path) -> list[str]:
    for earlier, later in pairwise(tiers[name]):
        if earlier.end > later.start + MAX_OVERLAP:
            return [f"{path}: intervals of tier {name!r} overlap, first at {later.start:.3f} s; each keeps its times"]
    return []

"""Moving the boundaries of a path to where a phonetician would put them.

A network names phones well, but has learned their edges from another aligner, and people mark the point at which the
spectrum changes. So each nearby frame is weighed by the network, by that change and by the phones' usual lengths.
The boundary is the weighted mean, and may lie between frames.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import uniform_filter1d

from inversion.core.phones import VOWELS
from inversion.recognition.evidence import PAUSE, SOUNDS, Evidence, sound_column
from inversion.recognition.pronouncing import SPOKEN_NOISE
from inversion.recognition.word_graph import Segment

_REACH = 8  # frames by which a boundary may move
_SHORTEST = 2  # frames that a phone keeps
_EDGE = 5  # frames of a phone, beside the boundary, that give its spectrum there
_COMPRESSION = 0.2  # of power; on a log scale, the window would spread each loud sound into its quiet neighbour
_NETWORK, _ANY_CHANGE, _RIGHT_CHANGE, _LENGTH = 0.2, 2.0, 3.0, 1.0  # weights
_BESIDE_PAUSE = 2.0  # by which change counts for more there
_INTO_SPEECH = 0.5  # frames; the window hears a sound before it starts and after it ends
_AT_ONCE = 1024  # boundaries
_LENGTHS = dict.fromkeys(VOWELS, 12) | {"AH": 6, "IH": 6, "UH": 6, "DH": 5, "V": 5, "F": 9, "TH": 9}
_LENGTHS |= dict.fromkeys(("S", "Z", "SH", "ZH"), 10) | dict.fromkeys(("P", "T", "K", "CH"), 8)
_USUAL_FRAMES = np.array([_LENGTHS.get(sound, 6) for sound in SOUNDS])
_IS_PHONE = np.array([sound not in (PAUSE, SPOKEN_NOISE) for sound in SOUNDS])
_ENDS_IN_SILENCE = np.array([sound in ("P", "T", "K") for sound in SOUNDS])


def place_boundaries(
    segments: Sequence[Segment], evidence: Evidence, log_bands: Float[np.ndarray, "frames bands"]
) -> Float[np.ndarray, " boundaries"]:
    """The increasing times between consecutive segments, in frames from the first frame's centre."""
    edges = np.array([*(segment.first for segment in segments), segments[-1].end])
    columns = np.array([sound_column(segment.label) for segment in segments])
    placed = [np.zeros(0)]
    for first in range(0, len(segments) - 1, _AT_ONCE):
        own_edges, own_columns = edges[first : first + _AT_ONCE + 2], columns[first : first + _AT_ONCE + 1]
        start, stop = own_edges[0], own_edges[-1]
        placed.append(start + _place(own_edges - start, own_columns, evidence[start:stop], log_bands[start:stop]))
    return _in_order(np.concatenate(placed), len(evidence)) - 0.5


def spread_through(segments: list[Segment], stretches: Sequence[slice]) -> list[Segment]:
    """Where nothing could be heard, any path is as good as another, so phones are given their usual shares of time."""
    if not stretches:
        return segments
    edges = np.array([*(segment.first for segment in segments), segments[-1].end])
    usual = _USUAL_FRAMES[[sound_column(segment.label) for segment in segments]]
    for stretch in stretches:
        first, end = np.searchsorted(edges, [stretch.start + 1, stretch.stop])  # the edges inside it
        spare_frames = stretch.stop - stretch.start - (end - first + 1)
        lengths = usual[first - 1 : end].astype(float)
        lengths[[0, -1]] /= 2  # these two lie partly outside
        shares = np.cumsum(lengths)[:-1] / lengths.sum()
        edges[first:end] = stretch.start + np.rint(spare_frames * shares) + np.arange(1, end - first + 1)
    spans = zip(segments, edges.tolist(), edges[1:].tolist())
    return [segment._replace(first=first, end=end) for segment, first, end in spans]


def _place(
    edges: Int[np.ndarray, " edges"],
    columns: Int[np.ndarray, " segments"],
    evidence: Evidence,
    log_bands: Float[np.ndarray, "frames bands"],
) -> Float[np.ndarray, " boundaries"]:
    """A boundary is counted by the frame that follows it."""
    earlier, found, later = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    left, right = columns[:-1, None], columns[1:, None]
    nearby = found + np.arange(-_REACH, _REACH + 1)
    is_allowed = (nearby == found) | ((nearby >= earlier + _SHORTEST) & (nearby <= later - _SHORTEST))
    candidates = nearby.clip(1, len(evidence) - 1)
    starts_speech, ends_speech = left == sound_column(PAUSE), right == sound_column(PAUSE)

    by_network = np.cumsum(evidence[candidates - 1, left] - evidence[candidates - 1, right], axis=1)
    by_change = _change(log_bands, edges, candidates, is_allowed)
    by_length = _length_score(nearby - earlier, left) + _length_score(later - nearby, right)
    scores = _NETWORK * by_network + np.where(starts_speech | ends_speech, _BESIDE_PAUSE, 1) * by_change
    scores = np.where(is_allowed, scores + _LENGTH * by_length, -np.inf)
    means = np.average(nearby, axis=1, weights=np.exp(scores - scores.max(axis=1, keepdims=True)), keepdims=True)
    means += np.where(starts_speech, _INTO_SPEECH, 0) - np.where(ends_speech & ~_ENDS_IN_SILENCE[left], _INTO_SPEECH, 0)
    return means[:, 0]


def _change(
    log_bands: Float[np.ndarray, "frames bands"],
    edges: Int[np.ndarray, " edges"],
    candidates: Int[np.ndarray, "boundaries nearby"],
    is_allowed: Bool[np.ndarray, "boundaries nearby"],
) -> Float[np.ndarray, "boundaries nearby"]:
    """How fast the spectrum changes at each candidate: in any way, and from the one phone's towards the other's."""
    spectra = np.exp(_COMPRESSION * uniform_filter1d(log_bands, 3, axis=1))
    earlier, found, later = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    before = spectra[np.maximum(found - 1 - np.arange(_EDGE), earlier)].mean(axis=1, keepdims=True)
    after = spectra[np.minimum(found + np.arange(_EDGE), later - 1)].mean(axis=1, keepdims=True)
    steps = spectra[candidates] - spectra[candidates - 1]

    def relative(sizes: np.ndarray) -> np.ndarray:
        sizes = np.where(is_allowed, sizes.clip(0), 0)
        return sizes / (sizes.max(axis=1, keepdims=True) + 1e-12)

    any_change, right_change = np.linalg.norm(steps, axis=2), (steps * (after - before)).sum(axis=2)
    return _ANY_CHANGE * relative(any_change) + _RIGHT_CHANGE * relative(right_change)


def _length_score(
    frames: Int[np.ndarray, "boundaries nearby"], columns: Int[np.ndarray, "boundaries 1"]
) -> Float[np.ndarray, "boundaries nearby"]:
    """Log-normal for a phone. A pause may have any length."""
    return np.where(_IS_PHONE[columns], -(np.log(frames.clip(1) / _USUAL_FRAMES[columns]) ** 2), 0)


def _in_order(boundaries: Float[np.ndarray, " boundaries"], frames: int) -> Float[np.ndarray, " boundaries"]:
    """Each was placed on its own, so the two of a short phone may have met. They end up at least a frame apart."""
    places = np.arange(1, len(boundaries) + 1)
    slack = (boundaries - places).clip(0, frames - len(boundaries) - 1)
    pushed_later, pushed_earlier = np.maximum.accumulate(slack), np.minimum.accumulate(slack[::-1])[::-1]
    return (pushed_later + pushed_earlier) / 2 + places

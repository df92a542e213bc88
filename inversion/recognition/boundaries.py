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
from inversion.recognition.evidence import PAUSE, SOUNDS, USUAL_FRAMES, Evidence, sound_column
from inversion.recognition.pronouncing import SPOKEN_NOISE
from inversion.recognition.word_graph import Segment

_REACH = 8  # frames by which a boundary may move
_SHORTEST = 2  # frames that a phone keeps
_EDGE = 4  # frames of a phone, beside the boundary, that give its spectrum there
_COMPRESSION = 0.15  # of power; on a log scale, the window would spread each loud sound into its quiet neighbour
_NETWORK, _LENGTH, _CHANGES = 0.17, 2.5, (3.0, 2.5, 2.0)  # weights
_VOICE_BANDS = 12  # up to 900 Hz
_BESIDE_PAUSE = 2.0  # by which change counts for more there
_INTO_SPEECH = 0.5  # frames; the window hears a sound before it starts and after it ends
_AT_ONCE = 1024  # boundaries
_IS_PHONE = np.array([sound not in (PAUSE, SPOKEN_NOISE) for sound in SOUNDS])
_IS_STOP = np.array([sound in ("P", "T", "K", "B", "D", "G") for sound in SOUNDS])
_SONORITY = np.array([sound in VOWELS | {"L", "R", "W", "Y", "M", "N", "NG"} for sound in SOUNDS], int)
_DEVOICED = np.array([{"Z": "S", "V": "F", "DH": "TH"}.get(sound, sound) for sound in SOUNDS])
_FINAL_STOP_FRAMES, _FINAL_STOP_NETWORK = 13, 0.3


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
    usual = USUAL_FRAMES[[sound_column(segment.label) for segment in segments]]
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
    by_change = _change(log_bands, edges, columns, candidates, is_allowed)
    by_change *= np.where(starts_speech | ends_speech, _BESIDE_PAUSE, 1)
    # A final stop's closure sounds like the pause, and yet belongs to the word.
    is_final_stop = _IS_STOP[left] & ends_speech
    by_sound = np.where(is_final_stop, _FINAL_STOP_NETWORK * _NETWORK * by_network, _NETWORK * by_network + by_change)
    # "Gas station" has one long sound, and nothing in it marks the boundary.
    by_sound = np.where(_DEVOICED[left] == _DEVOICED[right], 0, by_sound)
    slowness = _slowness(np.diff(edges), columns)
    usual_left = slowness * np.where(is_final_stop, _FINAL_STOP_FRAMES, USUAL_FRAMES[left])
    by_length = np.where(_IS_PHONE[left], _log_normal(nearby - earlier, usual_left), 0)
    by_length += np.where(_IS_PHONE[right], _log_normal(later - nearby, slowness * USUAL_FRAMES[right]), 0)
    scores = np.where(is_allowed, by_sound + _LENGTH * by_length, -np.inf)
    means = np.average(nearby, axis=1, weights=np.exp(scores - scores.max(axis=1, keepdims=True)), keepdims=True)
    means += np.where(starts_speech, _INTO_SPEECH, 0) - np.where(ends_speech & ~is_final_stop, _INTO_SPEECH, 0)
    return means[:, 0]


def _change(
    log_bands: Float[np.ndarray, "frames bands"],
    edges: Int[np.ndarray, " edges"],
    columns: Int[np.ndarray, " segments"],
    candidates: Int[np.ndarray, "boundaries nearby"],
    is_allowed: Bool[np.ndarray, "boundaries nearby"],
) -> Float[np.ndarray, "boundaries nearby"]:
    """How fast the spectrum changes: in any way, towards the next phone's, and as the two phones' kinds imply."""
    spectra = np.exp(_COMPRESSION * uniform_filter1d(log_bands, 5, axis=1))
    earlier, found, later = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    before = spectra[np.maximum(found - 1 - np.arange(_EDGE), earlier)].mean(axis=1, keepdims=True)
    after = spectra[np.minimum(found + np.arange(_EDGE), later - 1)].mean(axis=1, keepdims=True)
    steps = spectra[candidates] - spectra[candidates - 1]

    def relative(sizes: np.ndarray) -> np.ndarray:
        sizes = np.where(is_allowed, sizes.clip(0), 0)
        return sizes / (sizes.max(axis=1, keepdims=True) + 1e-12)

    any_change, right_change = np.linalg.norm(steps, axis=2), (steps * (after - before)).sum(axis=2)
    # Voice comes with a sonorant and fades with an obstruent, and all the spectrum rises after a pause.
    left, right = columns[:-1, None], columns[1:, None]
    voice_change = (_SONORITY[right] - _SONORITY[left]) * steps[:, :, :_VOICE_BANDS].sum(axis=2)
    within_speech = np.where(_IS_PHONE[left] & _IS_PHONE[right], voice_change, 0)
    implied_change = np.where(left == sound_column(PAUSE), steps.sum(axis=2), within_speech)
    sizes = any_change, right_change, implied_change
    return np.sum([weight * relative(size) for weight, size in zip(_CHANGES, sizes)], axis=0)


def _slowness(frames: Int[np.ndarray, " segments"], columns: Int[np.ndarray, " segments"]) -> float:
    """How many times longer than usual this speaker's phones are."""
    ratios = (frames / USUAL_FRAMES[columns])[_IS_PHONE[columns]]
    return float(np.exp(np.log(ratios).mean())) if len(ratios) else 1.0


def _log_normal(
    frames: Int[np.ndarray, "boundaries nearby"], usual: Float[np.ndarray, "boundaries 1"]
) -> Float[np.ndarray, "boundaries nearby"]:
    return -(np.log(frames.clip(1) / usual) ** 2)


def _in_order(boundaries: Float[np.ndarray, " boundaries"], frames: int) -> Float[np.ndarray, " boundaries"]:
    """Each was placed on its own, so the two of a short phone may have met. They end up at least a frame apart."""
    places = np.arange(1, len(boundaries) + 1)
    slack = (boundaries - places).clip(0, frames - len(boundaries) - 1)
    pushed_later, pushed_earlier = np.maximum.accumulate(slack), np.minimum.accumulate(slack[::-1])[::-1]
    return (pushed_later + pushed_earlier) / 2 + places

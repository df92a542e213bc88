"""Cutting a recording at its long pauses into passages, each with a level of its own.

Files, streams and training all go through `listen`. A stream gives it the recent past again and again.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from inversion.audio import activity
from inversion.audio.activity import BACKGROUND_FRAMES, Outline
from inversion.audio.level import CAUSAL_SHORT_FRAMES, DECIBEL, FLOOR, causal_level, passage_level, recent_level
from inversion.audio.running import running_max, running_min, true_runs

_PAUSE = 120  # frames without activity, after which what came before is forgotten
_PADDING = 6  # frames of digital silence, at least; a synthesiser's first few are part of its speech
_WHOLE_MARGIN = 100  # frames of background beside a burst that are all kept, if there are no more
_MARGIN = 50  # those that are kept of a longer pause
_INAUDIBLE = 1e-6  # of a burst's peak power; no room is so quiet
_SEAM_FRAMES = 6  # on each side of a change of background
_SEAM_DECIBELS, _SHORT_SEAM_DECIBELS = 4.0, 15.0
_STEADY_DISTANCE = 2.3  # dB from a steady noise's frames to their mean, at most
_LEAD = 55  # frames of background before speech that count towards a causal level
_HOLD = 30  # frames between a passage of speech and one of background
_FAINT = 1e-3  # of the loudest power nearby; fainter activity, such as breathing, is part of a pause
_FAINT_REACH = 90  # frames
CAUSAL_MEMORY = CAUSAL_SHORT_FRAMES[1] + _PAUSE + _LEAD + BACKGROUND_FRAMES + 10  # frames that a causal result needs


class Listening(NamedTuple):
    """A recording's passages, level and speech."""

    spans: list[slice]  # at least one, in order
    level: Float[np.ndarray, " frames"]
    speech: Bool[np.ndarray, " frames"]


def listen(bands: Float[np.ndarray, "frames bands"], causal: bool = False, ended: bool = True) -> Listening:
    """From the power in each mel band.

    If `causal`, a frame's level and passage depend on no later frame. `speech` uses whatever look-ahead there is.
    """
    outline = activity.outline_of(bands)
    rise = activity.rise_over_background(outline, causal=False)
    active = activity.sure_activity(rise)
    vowels = activity.steady_vowels(bands, outline, active, ended)
    spans, level = _causal_passages(outline) if causal else _passages(outline, active | vowels)
    decibels = np.log(outline.power / level + FLOOR) / DECIBEL
    return Listening(spans, level, activity.speech_frames(rise, vowels, decibels, ended))


def _passages(
    outline: Outline, active: Bool[np.ndarray, " frames"]
) -> tuple[list[slice], Float[np.ndarray, " frames"]]:
    """Each burst of activity with some of its background, and what is left of long pauses."""
    power, frames = outline.power, len(outline.power)
    sustained = running_min(power, 2, 2)
    active = active & (power > _FAINT * running_max(sustained, _FAINT_REACH, _FAINT_REACH))
    bursts = true_runs(active, _PAUSE) or true_runs(~outline.silent, _PAUSE) or [slice(0, frames)]
    borders = [0, *((one.stop + later.start) // 2 for one, later in pairwise(bursts)), frames]
    spans, level = [], np.empty(frames)
    for burst, (first, end) in zip(bursts, pairwise(borders)):
        peak = power[burst].max()
        before = _margin(outline, np.arange(burst.start - 1, first - 1, -1), peak)
        after = _margin(outline, np.arange(burst.stop, end), peak)
        span = slice(burst.start - before, burst.stop + after)
        own_level = passage_level(power[span], active[span])
        level[first : span.start], level[span], level[span.stop : end] = own_level[0], own_level, own_level[-1]
        spans.append(span)
    # Pauses are read too, in case they hold something that was missed.
    unread = ~outline.silent
    for span in spans:
        unread[max(span.start - _HOLD, 0) : span.stop + _HOLD] = False
    pauses = [span for span in true_runs(unread) if span.stop - span.start >= _HOLD]
    for span in pauses:
        level[span] = np.maximum(level[span], power[span].mean())
    return sorted(spans + pauses, key=lambda span: span.start), level


def _margin(outline: Outline, outwards: Int[np.ndarray, " frames"], peak: float) -> int:
    """How many of the frames that lead `outwards` from a burst belong with it: those before any padding."""
    outwards = outwards[: 2 * _WHOLE_MARGIN]
    for silence in true_runs(outline.silent[outwards]):
        if silence.stop - silence.start >= _PADDING:
            outwards = outwards[: max(silence.start - 1, 0)]  # the last frame only touches the sound
            break
    is_long = len(outwards) > _WHOLE_MARGIN
    is_inaudible = is_long and outline.power[outwards[-_MARGIN:]].max() < _INAUDIBLE * peak
    seam = _seam(outline.regions[:, outwards], _SEAM_DECIBELS if is_long else _SHORT_SEAM_DECIBELS, is_inaudible)
    if seam is not None and seam <= _WHOLE_MARGIN:
        return seam
    if is_inaudible:
        return min(int(np.argmax(outline.power[outwards] < _INAUDIBLE * peak)), _MARGIN)
    return _MARGIN if is_long else len(outwards)


def _seam(regions: Float[np.ndarray, "regions frames"], least_step: float, is_padding: bool) -> int | None:
    """The frame at which one steady background gives way abruptly to another, which lasts to the end.

    If the last `is_padding` for certain, what comes before it need not be steady.
    """
    frames = regions.shape[1]
    if frames < 2 * _SEAM_FRAMES:
        return None
    outer = regions[:, -max(frames // 4, _SEAM_FRAMES) :].mean(axis=1, keepdims=True)
    from_outer = _distance(regions, outer)
    differs = np.flatnonzero(np.minimum(from_outer[:-1], from_outer[1:]) > (_SEAM_DECIBELS + _STEADY_DISTANCE) / 2)
    if not len(differs) or not 1 < differs[-1] < frames - _SEAM_FRAMES - 2:
        return None
    last = int(differs[-1]) + 1
    inside = regions[:, max(last - 1 - _SEAM_FRAMES, 0) : last - 1]  # the last two may straddle the seam
    inner = inside.mean(axis=1, keepdims=True)
    step = _distance(inner, outer)[0]
    is_steady = inside.shape[1] == _SEAM_FRAMES and _distance(inside, inner).mean() < _STEADY_DISTANCE
    is_quieter = (outer - inner).max() > least_step + _SEAM_DECIBELS  # speech can only add to its background
    if not (is_quieter or (step > least_step and (is_steady or is_padding))):
        return None
    return last + int(_distance(regions[:, last, None], inner)[0] < min(step / 2, 6))


def _distance(regions: Float[np.ndarray, "regions frames"], other: Float[np.ndarray, "regions 1"]) -> np.ndarray:
    return np.sqrt(np.mean((regions - other) ** 2, axis=0))


def _causal_passages(outline: Outline) -> tuple[list[slice], Float[np.ndarray, " frames"]]:
    """A passage starts after digital silence. The level starts afresh then, and after each long pause."""
    frames = len(outline.power)
    padding = [run for run in true_runs(outline.silent) if run.stop - run.start >= (_PAUSE if run.start else _PADDING)]
    starts = [0, *(run.stop + 1 for run in padding if run.stop + 1 < frames)]  # the first frame only touches the sound
    spans = [slice(first, end) for first, end in pairwise([*starts, frames])]
    active = activity.sure_activity(activity.rise_over_background(outline, causal=True))
    return spans, np.concatenate([_level_so_far(outline.power[span], active[span]) for span in spans])


def _level_so_far(
    power: Float[np.ndarray, " frames"], active: Bool[np.ndarray, " frames"]
) -> Float[np.ndarray, " frames"]:
    level = recent_level(power, _LEAD)
    level[:_LEAD] = causal_level(power[:_LEAD])
    for burst in true_runs(running_max(active, _PAUSE)):
        first = max(burst.start - _LEAD, 0)
        level[burst] = causal_level(power[first : burst.stop])[burst.start - first :]
    return level

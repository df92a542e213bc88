"""Recordings of several sentences: USC-TIMIT's `.trans` files, and cutting at the pauses between the sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import read_text
from inversion.core.utterance import Interval, Labels, Utterance

SENTENCE = "sentence"  # the tier whose labels are the sentences' numbers


def read_transcription(path: Path) -> Labels:
    """Rows of start, end, phone, word, sentence and the sentence's number. A sentence may have commas of its own."""
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip(", \t"):
            continue
        cells = [cell.strip() for cell in line.split(",")]
        try:
            start, end = float(cells[0]), float(cells[1])
            sentence = str(int(cells[5:][-1])) if cells[5:][-1] else ""
        except (ValueError, IndexError):
            raise InversionError(f"{path}: line {number} is not start, end, phone, word, sentence and number") from None
        # The corpus was cut from one long recording, which left some rows that end before they start.
        if max(start, 0) < end < np.inf:
            rows.append((max(start, 0), end, cells[2], cells[3], sentence))
    sentences = _joined([Interval(start, end, sentence) for start, end, *_, sentence in rows if sentence])
    if not sentences:
        raise InversionError(f"{path}: it numbers no sentence")
    words = _joined([Interval(start, end, word) for start, end, _, word, _ in rows])
    return {"phone": [Interval(*row[:3]) for row in rows], "word": words, SENTENCE: sentences}


def cut_sentences(whole: Utterance, sentences: list[Interval]) -> Iterator[tuple[Utterance, slice]]:
    """An utterance for each sentence, with its rows of the tracks. The cuts lie in the middle of the pauses."""
    duration, tracks = len(whole.audio) / SAMPLE_RATE, whole.tracks
    inside = [sentence for sentence in sentences if sentence.start < duration]
    if not inside:
        raise InversionError(f"its sentences start after the {duration:.2f} s of audio")
    cuts = [0.0, *(min((before.end + after.start) / 2, duration) for before, after in pairwise(inside)), duration]
    edges = np.rint(np.array(cuts) * SAMPLE_RATE).astype(int).tolist()
    for number, (sentence, (first, last)) in enumerate(zip(inside, pairwise(edges)), 1):
        start, end = first / SAMPLE_RATE, last / SAMPLE_RATE
        rows = slice(*np.searchsorted(tracks.times, [start, end]).tolist())
        if rows.stop - rows.start >= 2:
            part = replace(tracks, values=tracks.values[rows], start=float(tracks.times[rows.start] - start))
            name, labels = f"{whole.name}-{number}", _within(whole.labels, start, end)
            audio = whole.audio[first:last]
            yield replace(whole, name=name, audio=audio, tracks=part, text=sentence.text, labels=labels), rows


def _within(labels: Mapping[str, Sequence[Interval]], start: float, end: float) -> Labels:
    """The labels of a stretch, on its own clock."""
    return {
        name: [
            Interval(max(one.start, start) - start, min(one.end, end) - start, one.text)
            for one in tier
            if one.end > start and one.start < end
        ]
        for name, tier in labels.items()
    }


def _joined(intervals: list[Interval]) -> list[Interval]:
    """One interval for each run of equal labels."""
    runs = (list(run) for _, run in groupby(intervals, key=lambda interval: interval.text))
    return [Interval(run[0].start, run[-1].end, run[0].text) for run in runs]

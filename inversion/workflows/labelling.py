"""Giving speech targets without measuring it: a teacher model's estimate, or the articulator model on its phones."""

import multiprocessing
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, refuse_existing
from inversion.core.parallel import cores, ordered_map
from inversion.core.progress import Progress, silent
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval, Labels, Utterance
from inversion.corpora.prompts import plain_words
from inversion.corpora.store import write_corpus
from inversion.workflows.takes import Take, find_takes

if TYPE_CHECKING:
    from inversion.inference.model import Analysis, Model
    from inversion.recognition.sphinx import SphinxAligner

_LONGEST_ALIGNED = 120  # seconds; the aligner's memory grows with the square of the length


@dataclass
class Labelled:
    """What went into the corpus, and why anything did not."""

    utterances: int = 0
    seconds: float = 0.0
    speakers: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)


def label_recordings(
    inputs: Iterable[PathLike],
    out: PathLike,
    teacher: PathLike | None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Labelled:
    """Write a corpus of model-derived targets for recordings. Without a `teacher`, they need transcripts."""
    refuse_existing(Path(out), overwrite)
    takes = find_takes(inputs, transcripts=teacher is None)
    account = Labelled()
    notes: dict[str, Any] = {"source": "label", "skipped": account.skipped}
    if teacher is None:
        made = _aligned(takes, account.skipped)
    else:
        from inversion.inference.model import Model

        made = _taught(takes, Model.load(teacher).with_all_channels(), account.skipped, notes)

    def utterances() -> Iterator[Utterance]:
        for utterance in made:
            account.utterances += 1
            account.seconds += len(utterance.audio) / SAMPLE_RATE
            account.speakers.add(utterance.speaker)
            progress("Labelling", account.utterances + len(account.skipped), len(takes))
            yield utterance
        if not account.utterances:
            raise InversionError("\n  ".join([f"{out}: no recording could be labelled", *account.skipped[:10]]))

    write_corpus(out, utterances(), notes, overwrite)
    return account


def _taught(takes: Sequence[Take], teacher: "Model", skipped: list[str], notes: dict[str, Any]) -> Iterator[Utterance]:
    """Also notes how far the teacher errs, which its student's intervals must include."""
    from inversion.inference.model import Analysis
    from inversion.networks.heads import PHONE_HEAD

    def analysed(take: Take) -> tuple[tuple[Take, np.ndarray, Labels], "Analysis", str] | None:
        try:
            audio = read_audio(take.path)
        except InversionError as error:
            skipped.append(str(error))
            return None
        analysis = Analysis(teacher.front_end([audio]))
        labels = {"phone": _likeliest(teacher.phone_posteriors(analysis))} if PHONE_HEAD in teacher.heads else {}
        return (take, audio, labels), analysis, ""

    variances = []
    for (take, audio, labels), estimate in teacher.invert_each(filter(None, ordered_map(analysed, takes))):
        if not estimate.speech.any():
            skipped.append(f"{take.path}: no speech was found")
            continue
        variances.append(estimate.speech_variance())
        yield Utterance(take.name, take.speaker, audio, estimate.tracks, "model-derived", take.path.stem, labels)
    if variances:
        notes["teacher"] = {
            "origins": teacher.provenance["origins"],
            "variances": dict(zip(teacher.names, np.mean(variances, axis=0).tolist())),
        }


def _likeliest(posteriors: Tracks) -> list[Interval]:
    """An interval for each run of frames with one likeliest phone."""
    best = posteriors.values.argmax(axis=1)
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    edges = (np.append(starts, len(best)) - 0.5).clip(0) / posteriors.rate
    return [Interval(start, end, posteriors.names[phone]) for start, end, phone in zip(edges, edges[1:], best[starts])]


def _aligned(takes: Sequence[Take], skipped: list[str]) -> Iterator[Utterance]:
    from inversion.synthesis.anchoring import anchored_tracks

    # Processes, since the aligner holds the interpreter's lock; spawned, since JAX's threads do not survive a fork.
    pool = ProcessPoolExecutor(min(cores(), len(takes)), multiprocessing.get_context("spawn"))
    try:
        for take, labels in zip(takes, pool.map(_align_take, takes)):
            if isinstance(labels, str):
                skipped.append(labels)
                continue
            audio = read_audio(take.path)
            tracks = anchored_tracks(labels["phone"], len(audio) / SAMPLE_RATE)
            text = plain_words([take.transcript])
            yield Utterance(take.name, take.speaker, audio, tracks, "model-derived", text, labels)
    finally:
        pool.shutdown(cancel_futures=True)


def _align_take(take: Take) -> Labels | str:
    """Its tiers, or why it has none."""
    try:
        if not take.transcript.strip():
            raise InversionError("it has no transcript")
        audio = read_audio(take.path)
        if len(audio) > _LONGEST_ALIGNED * SAMPLE_RATE:
            raise InversionError(
                f"it is longer than the {_LONGEST_ALIGNED} s that can be aligned; cut it into sentences"
            )
        return _process_aligner().align(audio, plain_words([take.transcript]))
    except InversionError as error:
        return f"{take.path}: {str(error).removeprefix(f'{take.path}: ')}"


@cache
def _process_aligner() -> "SphinxAligner":
    from inversion.recognition.sphinx import SphinxAligner

    return SphinxAligner()

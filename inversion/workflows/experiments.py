"""Whole experiments: from the data to scores and plots."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.files import refuse_existing, write_json
from inversion.core.progress import Progress, silent
from inversion.corpora.splits import SplitRule
from inversion.corpora.store import Corpus
from inversion.scoring.evaluation import Evaluation
from inversion.workflows.evaluation import evaluate
from inversion.workflows.runs import RESULTS
from inversion.workflows.training import train

_DEFAULT_SPEAKERS = 100
_STRINGS_IN_ALL = 500
# What lets a network that has heard only synthetic speakers follow real ones, through any microphone.
_CARRYING_OVER = {"augment": 3, "augment_strength": 1.0}
_CARRYING_FEATURES = {"normalise": "mean"}
_QUICK_STEPS = 800  # of the default network and optimiser, so that a first run takes under a minute


def synthetic_words(out: Path, speakers: int | None = None, progress: Progress = silent, **options: Any) -> Evaluation:
    """Have `speakers` say our 420 words into `out`, train on them, and score the unseen words.

    Many speakers say the words in random strings, in the fitted voice. One says each by TADA's task dynamics, which
    is the classic experiment. A run that is resumed keeps its own speakers.
    """
    from inversion.workflows.synthesis import synthesize_corpus, word_string_prompts

    refuse_existing(out, options.get("overwrite") or options.get("resume", False))
    corpus = out / "corpus.h5"
    fresh = not corpus.exists()
    present = None if fresh else len(_speakers_in([corpus]))
    speakers = speakers or (present if options.get("resume") else None) or _DEFAULT_SPEAKERS
    if present not in (None, speakers) and not options.get("overwrite"):
        raise InversionError(f"{out}: was started with --speakers {present}; repeat that, or --overwrite")
    if present != speakers:
        each = max(_STRINGS_IN_ALL // speakers, 1)
        prompts = word_string_prompts(each * speakers) if speakers > 1 else None
        synthesize_corpus(corpus, prompts, speakers, 0, each, overwrite=True, progress=progress, tada=speakers == 1)
    if speakers > 1:
        keeps_features = options.get("parent") or options.get("lookahead_ms") is not None
        options = _CARRYING_OVER | ({} if keeps_features else _CARRYING_FEATURES) | options
        if options.get("network", "ff") == "ff" and options.get("optimizer", "scg") == "scg":
            options.setdefault("steps", _QUICK_STEPS)
    try:
        train(corpus, out, progress=progress, **options)
    except InversionError:
        if fresh and list(out.glob("[!.]*")) == [corpus]:
            for path in out.iterdir():
                path.unlink()
            out.rmdir()
        raise
    return _score(out, progress)


def leave_one_speaker_out(
    corpora: Sequence[Path], out: Path, split: SplitRule, progress: Progress = silent, **options: Any
) -> dict[str, dict[str, float | None]]:
    """Train a run in `out` without each speaker in turn. Returns smoothed PPMC by speaker and channel, and its mean."""
    refuse_existing(out, options.get("overwrite") or options.get("resume", False))
    speakers = _speakers_in(corpora)
    if len(speakers) < 2:
        raise InversionError(f"{corpora[0]}: leaving one speaker out needs at least two")
    table = {}
    for speaker in split.test_speakers or sorted(speakers):
        run = out / f"without-{quote(speaker, safe='')}"
        train(corpora, run, split=replace(split, test_speakers=(speaker,)), progress=progress, **options)
        table[speaker] = {name: score["ppmc"] for name, score in _score(run, progress).metrics()["smoothed"].items()}
    names = dict.fromkeys(name for row in table.values() for name in row)
    defined = {name: [row[name] for row in table.values() if row.get(name) is not None] for name in names}
    table = {speaker: {name: row.get(name) for name in names} for speaker, row in table.items()}
    table["mean"] = {name: float(np.mean(values)) if values else None for name, values in defined.items()}
    write_json(out / "summary.json", table)
    return table


def _speakers_in(corpora: Sequence[Path]) -> set[str]:
    speakers: set[str] = set()
    for path in corpora:
        with Corpus(path) as corpus:
            speakers.update(entry.speaker for entry in corpus.entries)
    return speakers


def _score(run: Path, progress: Progress) -> Evaluation:
    from inversion.reporting.results import write_evaluation

    evaluation = evaluate(run, progress=progress)
    write_evaluation(evaluation, run / RESULTS, overwrite=True)
    return evaluation

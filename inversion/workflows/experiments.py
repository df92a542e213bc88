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


def synthetic_words(out: Path, progress: Progress = silent, **options: Any) -> Evaluation:
    """Synthesise the default corpus into `out`, train on it, and score the unseen words."""
    from inversion.workflows.synthesis import synthesize_corpus

    refuse_existing(out, options.get("overwrite") or options.get("resume", False))
    corpus = out / "corpus.h5"
    if fresh := not corpus.exists():
        synthesize_corpus(corpus, progress=progress)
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
    speakers: set[str] = set()
    for path in corpora:
        with Corpus(path) as corpus:
            speakers.update(entry.speaker for entry in corpus.entries)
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


def _score(run: Path, progress: Progress) -> Evaluation:
    from inversion.reporting.results import write_evaluation

    evaluation = evaluate(run, progress=progress)
    write_evaluation(evaluation, run / RESULTS, overwrite=True)
    return evaluation

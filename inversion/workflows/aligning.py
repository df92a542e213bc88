"""Aligning files and folders into a folder of TextGrids. A bad file is noted, and the rest are still done."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from praatio import textgrid

from inversion.audio.decoding import Sound
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, refuse_existing
from inversion.core.parallel import ordered_map
from inversion.core.progress import Progress, silent
from inversion.corpora.labels.tiers import Tiers
from inversion.inference.model import Model
from inversion.recognition.aligner import Aligner, Alignment, TranscriptMismatch
from inversion.reporting.outputs import Writer, suffixed, write_together
from inversion.workflows.sources import AudioSource, find_sources
from inversion.workflows.takes import is_kaldi_folder, kaldi_takes
from inversion.workflows.transcripts import TranscriptFiles, read_dictionary

TEXTGRID = ".TextGrid"
_NAMED_GUESSES = 10


class AlignedFile(NamedTuple):
    """One recording's result."""

    audio: Path
    textgrid: Path
    seconds: float
    has_transcript: bool
    warnings: tuple[str, ...]
    guessed: tuple[str, ...]


@dataclass
class AlignedFiles:
    """What `align_files` did."""

    done: list[AlignedFile] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # each names the file and the cause
    passed_over: list[str] = field(default_factory=list)  # media files in the folders that are no recordings, and why


def align_files(
    inputs: Iterable[PathLike],
    out: PathLike,
    model: PathLike = "default",
    *,
    transcripts: PathLike | None = None,
    dictionary: PathLike | None = None,
    channel: int | None = None,
    force: bool = False,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
    progress: Progress = silent,
) -> AlignedFiles:
    """Write NAME.TextGrid for each recording in or under `inputs`, mirroring sub-folders, as `inversion align` does."""
    if os.path.isfile(out):
        raise InversionError(f"{out}: is a file, and the TextGrids need a folder")
    outcome = AlignedFiles()
    arguments, listed_texts = _with_kaldi_lists(inputs)
    sources, outcome.failures = find_sources(arguments, outcome.passed_over)
    files = TranscriptFiles(transcripts, len(sources))
    aligner = Aligner(Model.load(model), read_dictionary(dictionary))

    def transcript_of(source: AudioSource) -> str | None:
        if found := files.find(source.path, source.relative.parent):
            return found.text
        if transcripts is not None:
            raise InversionError(f"{transcripts} has no transcript for it")
        return listed_texts.get(source.path)

    def attempt(source: AudioSource) -> AlignedFile | str:
        target = suffixed(Path(out, source.name), TEXTGRID)
        try:
            _protect(target, source.path, overwrite)
            text = transcript_of(source)
            alignment, sound = align_talker(aligner, source.path, text, channel, force)
            write_together({target: textgrid_writer(alignment.tiers)}, overwrite)
        except (InversionError, OSError) as error:
            cause = str(error).removeprefix(f"{source.path}: ")
            return f"{source.path}: {cause}"
        warnings = (*sound.warnings, *alignment.warnings)
        return AlignedFile(source.path, target, alignment.seconds, text is not None, warnings, alignment.guessed)

    own_sources = sources[shard[0] :: shard[1]]
    for tried, result in enumerate(ordered_map(attempt, own_sources), 1):
        if isinstance(result, str):
            outcome.failures.append(result)
        else:
            outcome.done.append(result)
        progress("Aligning", tried, len(own_sources))
    return outcome


def align_talker(
    aligner: Aligner, path: Path, transcript: str | None, channel: int | None = None, force: bool = False
) -> tuple[Alignment, Sound]:
    """Where several talkers have a channel each, a transcript goes with the one whom it fits best."""
    sound = Sound(path, channel=channel)
    results, refusals = [], []
    for talker in sound.talkers() if transcript else [sound]:
        try:
            results.append((aligner.align(talker, transcript, force=force), talker))
        except TranscriptMismatch as refusal:
            refusals.append(refusal)
    if not results:
        raise refusals[0]
    return min(results, key=lambda result: result[0].misfit or 0)


def textgrid_writer(tiers: Tiers) -> Writer:
    """Writes interval tiers in Praat's long format, with blank intervals in any gaps."""
    end = max(tier[-1].end for tier in tiers.values() if tier)
    grid = textgrid.Textgrid(0, end)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, end))
    return lambda path: grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def guess_warnings(guessed: Sequence[str]) -> tuple[str, ...]:
    """Names the words that no dictionary has."""
    more = f" and {len(guessed) - _NAMED_GUESSES} more" if len(guessed) > _NAMED_GUESSES else ""
    words = ", ".join(word[:40] for word in guessed[:_NAMED_GUESSES])
    return (f"pronounced from their spelling, which --dictionary can correct: {words}{more}",) if guessed else ()


def _with_kaldi_lists(inputs: Iterable[PathLike]) -> tuple[list[PathLike], dict[Path, str]]:
    """The inputs with each Kaldi data folder's recordings in its place, and the texts of those."""
    arguments: list[PathLike] = []
    texts: dict[Path, str] = {}
    for given in inputs:
        if is_kaldi_folder(given):
            takes = kaldi_takes(Path(given))
            arguments += [take.path for take in takes]
            texts |= {take.path: take.transcript for take in takes if take.transcript}
        else:
            arguments.append(given)
    return arguments, texts


def _protect(target: Path, audio: Path, overwrite: bool) -> None:
    if target.exists() and target.parent.resolve() == audio.parent.resolve():
        raise InversionError(
            f"{target} may have been corrected by hand, and is never replaced; delete it, or choose another --out"
        )
    refuse_existing(target, overwrite)

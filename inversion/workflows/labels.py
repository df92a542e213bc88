"""The labels of the recordings that are being inverted."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.utterance import Labels
from inversion.corpora.companions import Companions
from inversion.corpora.labels.files import LABEL_SUFFIXES, tiers_as_written
from inversion.corpora.labels.spans import check_span
from inversion.corpora.labels.tiers import PHONE, WORD, Tiers, select_tiers, standard_tiers, tidy_tier
from inversion.recognition.doubt_tier import doubt_warnings
from inversion.reporting.outputs import Writer, suffixed
from inversion.reporting.sidecars import Sidecar
from inversion.workflows.sources import AudioSource
from inversion.workflows.transcripts import TranscriptFiles, is_transcript_file, read_dictionary

if TYPE_CHECKING:
    from inversion.recognition.aligner import Aligner


class LabelFiles:
    """`given` is a file, a folder that mirrors the recordings, or None for the file beside each.

    A recording that has a transcript, and no timed labels, is aligned. `dictionary` and `channel` are for that.
    """

    def __init__(
        self,
        given: PathLike | None,
        tier: str,
        recordings: int,
        dictionary: PathLike | None = None,
        channel: int | None = None,
    ) -> None:
        self._given, self._tier, self._channel = given, tier, channel
        self._transcripts = TranscriptFiles(given, recordings)
        self._dictionary_path, self._dictionary = dictionary, read_dictionary(dictionary)
        self.alignments: dict[Path, dict[str, Any]] = {}  # for each recording that `read` aligned, how that was done
        self._files = Companions(given, LABEL_SUFFIXES, recordings)

    def read(
        self, source: AudioSource, seconds: float, speech: Bool[np.ndarray, " frames"] | None = None
    ) -> tuple[Labels, tuple[str, ...]]:
        """The tiers, and any warnings: the estimate does not depend on labels, so bad ones do not stop it.

        The recording's length and its frames of `speech` show whether the labels are in step with it.
        """
        path = self._files.find(source.path, source.relative.parent)
        try:
            if path is None or is_transcript_file(path):
                return self._aligned(source)
            written = tiers_as_written(path, seconds)
            warnings = check_span(written, seconds, path, speech)
        except InversionError as error:
            return {}, (f"its labels were not used: {error}",)
        labels = standard_tiers(written)
        if self._tier not in (WORD, PHONE) and select_tiers(written, self._tier):
            labels |= {name: tidy_tier(tier) for name, tier in written.items()}
        return labels, (*warnings, *doubt_warnings(labels), *self._missing_tier(path, written, labels))

    @cached_property
    def _aligner(self) -> "Aligner":
        """Always with `default`, so that the estimates of different models are compared on the same tokens."""
        from inversion.recognition.aligner import Aligner

        return Aligner(dictionary=self._dictionary)

    def _aligned(self, source: AudioSource) -> tuple[Labels, tuple[str, ...]]:
        transcript = self._transcripts.find(source.path, source.relative.parent)
        if transcript is None:
            return {}, () if self._given is None else (f"{self._given} has no TextGrid, .phn, .lab or .txt for it",)
        from inversion.workflows.aligning import align_talker, guess_warnings

        alignment, _ = align_talker(self._aligner, source.path, transcript.text, self._channel)
        if alignment.is_mismatch:
            raise InversionError("the audio is damaged, and its transcript does not match what is left")
        self.alignments[source.path] = {
            "origin": "model-labelled",
            "model": "default",
            "transcript": str(transcript.path),
            "dictionary": self._dictionary_path and str(self._dictionary_path),
            "misfit": alignment.misfit,
            "guessed_words": alignment.guessed,
        }
        missing = self._missing_tier(transcript.path, alignment.tiers, alignment.tiers)
        return alignment.tiers, (*alignment.warnings, *guess_warnings(alignment.guessed), *missing)

    def _missing_tier(self, path: Path, written: Labels, labels: Labels) -> list[str]:
        if select_tiers(labels, self._tier):
            return []
        if written:
            return [f"{path} has no tier {self._tier!r} for the phone table; --tier chooses from: {', '.join(written)}"]
        return [f"{path} has no labelled intervals for the phone table"]


def alignment_writers(tiers: Tiers, stem: Path) -> tuple[dict[Path, Writer], list[str]]:
    """A result's NAME.TextGrid, or else a warning: one that `invert` did not write, or that was edited, is kept."""
    from inversion.workflows.aligning import TEXTGRID, textgrid_writer

    path = suffixed(stem, TEXTGRID)
    if path.exists() and not Sidecar.read(stem).vouches_for(path):
        return {}, [f"{path} was kept, but the transcript was aligned anew; to use that file, name it with --labels"]
    return {path: textgrid_writer(tiers)}, []

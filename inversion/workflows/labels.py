"""The labels of the recordings that are being inverted."""

from pathlib import Path

import numpy as np
from jaxtyping import Bool

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.utterance import Labels
from inversion.corpora.companions import Companions
from inversion.corpora.labels.files import LABEL_SUFFIXES, tiers_as_written
from inversion.corpora.labels.spans import check_span
from inversion.corpora.labels.tiers import PHONE, WORD, select_tiers, standard_tiers, tidy_tier
from inversion.workflows.sources import AudioSource


class LabelFiles:
    """`given` is a file, a folder that mirrors the recordings, or None for the file beside each."""

    def __init__(self, given: PathLike | None, tier: str, recordings: int) -> None:
        self._given, self._tier = given, tier
        self._files = Companions(given, LABEL_SUFFIXES, recordings)

    def read(
        self, source: AudioSource, seconds: float, speech: Bool[np.ndarray, " frames"] | None = None
    ) -> tuple[Labels, tuple[str, ...]]:
        """The tiers, and any warnings: the estimate does not depend on labels, so bad ones do not stop it.

        The recording's length and its frames of `speech` show whether the labels are in step with it.
        """
        path = self._files.find(source.path, source.relative.parent)
        if not path:
            return {}, () if self._given is None else (f"{self._given} has no TextGrid, .phn or .lab for it",)
        try:
            written = tiers_as_written(path, seconds)
            warnings = check_span(written, seconds, path, speech)
        except InversionError as error:
            return {}, (f"its labels were not used: {error}",)
        labels = standard_tiers(written)
        if self._tier not in (WORD, PHONE) and select_tiers(written, self._tier):
            labels |= {name: tidy_tier(tier) for name, tier in written.items()}
        return labels, (*warnings, *self._missing_tier(path, written, labels))

    def _missing_tier(self, path: Path, written: Labels, labels: Labels) -> list[str]:
        if select_tiers(labels, self._tier):
            return []
        if written:
            return [f"{path} has no tier {self._tier!r} for the phone table; --tier chooses from: {', '.join(written)}"]
        is_an_aligners_input = self._given is None and path.suffix.lower() == ".lab"
        return [] if is_an_aligners_input else [f"{path} has no labelled intervals for the phone table"]

"""The labels of the recordings that are being inverted."""

from collections.abc import Mapping, Sequence

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.utterance import Interval
from inversion.corpora.companions import Companions
from inversion.workflows.sources import AudioSource


class LabelFiles:
    """`given` is a file, a folder that mirrors the recordings, or None for the file beside each."""

    def __init__(self, given: PathLike | None, tier: str, recordings: int) -> None:
        self._given, self._tier = given, tier
        self._files = Companions(given, [".TextGrid"], recordings)

    def read(self, source: AudioSource, seconds: float) -> tuple[Mapping[str, Sequence[Interval]], tuple[str, ...]]:
        """The tiers, and any warnings: the estimate does not depend on labels, so bad ones do not stop it."""
        path = self._files.find(source.path, source.relative.parent)
        if not path:
            return {}, () if self._given is None else (f"{self._given} has no TextGrid for it",)
        from inversion.corpora.labels.textgrids import read_textgrid

        try:
            labels = read_textgrid(path)
        except InversionError as error:
            return {}, (f"its labels were not used: {error}",)
        if self._tier in labels:
            return labels, ()
        choices = ", ".join(labels)
        return labels, (f"{path} has no tier {self._tier!r} for the phone table; --tier chooses from: {choices}",)

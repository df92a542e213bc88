"""Label files of any kind, as tiers."""

from pathlib import Path

from inversion.core.files import PathLike
from inversion.core.utterance import Labels
from inversion.corpora.labels.rows import lab_tiers, timit_tier
from inversion.corpora.labels.textgrids import textgrid_tiers
from inversion.corpora.labels.tiers import PHONE, WORD, standard_tiers

LABEL_SUFFIXES = (".textgrid", ".phn", ".lab")  # in lower case, and in order of preference


def read_labels(path: PathLike) -> Labels:
    """The interval tiers of a TextGrid, of a .phn with the .wrd beside it, or of a .lab. Times are in seconds.

    One speaker's words and phones are named "word" and "phone". A .lab that is only a transcript has no tiers.
    """
    return standard_tiers(tiers_as_written(Path(path)))


def tiers_as_written(path: Path) -> Labels:
    """The tiers under the file's own names, and with times that may be negative."""
    match path.suffix.lower():
        case ".lab":
            return lab_tiers(path)
        case ".wrd":
            return {WORD: timit_tier(path)}
        case ".phn":
            siblings = (path.with_suffix(suffix) for suffix in (".wrd", ".WRD"))
            words = next(filter(Path.is_file, siblings), None)
            return {PHONE: timit_tier(path)} | (tiers_as_written(words) if words else {})
        case _:
            return textgrid_tiers(path)

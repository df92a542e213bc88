"""Label files of any kind, as tiers."""

from pathlib import Path

from inversion.core.files import PathLike
from inversion.core.utterance import Labels
from inversion.corpora.labels.rows import lab_tiers, timit_tiers
from inversion.corpora.labels.textgrids import textgrid_tiers
from inversion.corpora.labels.tiers import PHONE, WORD, standard_tiers

LABEL_SUFFIXES = (".textgrid", ".phn", ".lab")  # in lower case, and in order of preference


def read_labels(path: PathLike) -> Labels:
    """The interval tiers of a TextGrid, of a .phn with the .wrd beside it, or of a .lab. Times are in seconds.

    One speaker's words and phones are named "word" and "phone". A .lab that is only a transcript has no tiers.
    """
    return standard_tiers(tiers_as_written(Path(path)))


def tiers_as_written(path: Path, seconds: float | None = None) -> Labels:
    """The tiers under the file's own names, and with times that may be negative.

    The recording's length in `seconds` shows the rate of a file that counts samples.
    """
    match path.suffix.lower():
        case ".lab":
            return lab_tiers(path, seconds)
        case ".wrd":
            return timit_tiers({WORD: path}, seconds)
        case ".phn":
            siblings = (path.with_suffix(suffix) for suffix in (".wrd", ".WRD"))
            words = next(filter(Path.is_file, siblings), None)
            return timit_tiers({PHONE: path, WORD: words} if words else {PHONE: path}, seconds)
        case _:
            return textgrid_tiers(path)

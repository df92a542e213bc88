"""Praat TextGrids in each form that Praat reads: long, short, chronological and binary."""

import codecs
import math
import re
import struct
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import PathLike, decode_text, read_bytes
from inversion.core.utterance import Interval, Labels
from inversion.corpora.labels.tiers import numbered_where_equal, standard_tiers

_BINARY_HEADER = b"ooBinaryFile"
_CHRONOLOGICAL_HEADER = "Praat chronological TextGrid text file"
_INTERVAL_TIER, _POINT_TIER = "IntervalTier", "TextTier"
# Praat's text is a row of values. Whatever else stands between them, such as `xmin =` or `item [2]:`, is comment.
_TOKEN = re.compile(
    r"""
      (?P<text> " (?: [^"]++ | "" )*+ " (?!\S) )
    | (?P<number> [-+\d] \S* )
    | (?P<flag> < \S* )
    | (?P<stray_quote> " )
    | ! .*
    | [^\s=]+
    """,
    re.VERBOSE,
)
_WIDE_TEXT = 0xFFFF  # in place of a binary string's length: the length follows, and then UTF-16


def read_textgrid(path: PathLike) -> Labels:
    """The interval tiers, blank intervals included. Word and phone tiers are named "word" and "phone"."""
    return standard_tiers(textgrid_tiers(Path(path)))


def textgrid_tiers(path: Path) -> Labels:
    """The interval tiers under their own names, and with their own times."""
    content = read_bytes(path)
    values = _BinaryValues(content) if content.startswith(_BINARY_HEADER) else _TextValues(_text(content, path))
    try:
        header = values.header()
    except ValueError:
        header = ""
    if header not in ("TextGrid", _CHRONOLOGICAL_HEADER):
        raise InversionError(f"{path}: not a TextGrid")
    try:
        tiers = _tier_after_tier(values) if header == "TextGrid" else _chronological(values)
    except ValueError as error:
        raise InversionError(f"{path}: a damaged or truncated TextGrid: {error}") from None
    interval_tiers = [tier for tier in tiers if tier.has_intervals]
    names = numbered_where_equal([tier.name for tier in interval_tiers])
    return {name: sorted(tier.intervals) for name, tier in zip(names, interval_tiers)}


def _text(content: bytes, path: Path) -> str:
    # Praat does not insist on UTF-16's byte-order mark. A TextGrid's first letter is ASCII, and so shows the order.
    if content[:1] == b"\0":
        content = codecs.BOM_UTF16_BE + content
    elif content[1:2] == b"\0":
        content = codecs.BOM_UTF16_LE + content
    return decode_text(content, path)


class _TextValues:
    """The values of a text file, one after another. Each method raises ValueError if the next is of another kind."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = (token for token in _TOKEN.finditer(text) if token.lastgroup)
        self._next = next(self._tokens, None)
        self._position = 0

    def _take(self, kind: str) -> str:
        token, self._next = self._next, next(self._tokens, None)
        if token is None:
            raise ValueError("it ends before its tiers are of the sizes that it states")
        self._position = token.start()
        if token.lastgroup == "stray_quote":
            raise self.fault("a text is not closed, or holds a quotation mark that is not doubled")
        if token.lastgroup != kind:
            raise self.fault(f"{token[0][:20]} stands where a {kind} should be")
        return token[0]

    def fault(self, cause: str) -> ValueError:
        line = self._text.count("\n", 0, self._position) + 1
        return ValueError(f"line {line}: {cause}")

    def has_more(self) -> bool:
        return self._next is not None

    def header(self) -> str:
        file_type = self.text()
        return self.class_name() if file_type.startswith("ooTextFile") else file_type

    def text(self) -> str:
        return self._take("text")[1:-1].replace('""', '"')

    def class_name(self) -> str:
        return self.text().partition(" ")[0]  # a version may follow

    def exists(self) -> bool:
        return self._take("flag") != "<absent>"

    def time(self) -> float:
        written = self._take("number")
        numerator, _, denominator = written.partition("/")
        try:
            return float(numerator) / float(denominator or 1)
        except (ValueError, ZeroDivisionError):
            raise self.fault(f"{written[:20]} is not a number") from None

    def count(self) -> int:
        written = self._take("number")
        if not re.fullmatch(r"\+?\d{1,10}(\.0*)?", written):
            raise self.fault(f"{written[:20]} stands where a whole number should be")
        return int(float(written))


class _BinaryValues:
    """The same for a binary file."""

    def __init__(self, content: bytes) -> None:
        self._content, self._position = content, len(_BINARY_HEADER)

    def _take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._content):
            raise ValueError("it ends before its tiers are of the sizes that it states")
        return self._content[start : self._position]

    def _integer(self, size: int) -> int:
        return int.from_bytes(self._take(size), "big")

    def fault(self, cause: str) -> ValueError:
        return ValueError(f"byte {self._position}: {cause}")

    def has_more(self) -> bool:
        return self._position < len(self._content)

    def header(self) -> str:
        return self.class_name()

    def text(self) -> str:
        length = self._integer(2)
        if length != _WIDE_TEXT:
            return self._take(length).decode("latin-1")
        units = []
        for _ in range(self._integer(2)):
            units.append(self._take(2))
            if 0xD8 <= units[-1][0] <= 0xDB:  # the length counts a surrogate pair once
                units.append(self._take(2))
        return b"".join(units).decode("utf-16-be")

    def class_name(self) -> str:
        return self._take(self._integer(1)).decode("latin-1").partition(" ")[0]

    def exists(self) -> bool:
        return bool(self._integer(1))

    def time(self) -> float:
        return struct.unpack(">d", self._take(8))[0]

    def count(self) -> int:
        return self._integer(4)


_Values = _TextValues | _BinaryValues


class _Tier:
    """A tier that is being read. Making one takes its heading from `values`."""

    def __init__(self, values: _Values) -> None:
        kind = values.class_name()
        if kind not in (_INTERVAL_TIER, _POINT_TIER):
            raise values.fault(f"{kind[:20]!r} is no kind of tier")
        self.has_intervals = kind == _INTERVAL_TIER
        self.name = values.text()
        _skip_span(values)
        self.intervals: list[Interval] = []

    def read_entry(self, values: _Values) -> None:
        start = values.time()
        end = values.time() if self.has_intervals else start
        if not -math.inf < start <= end < math.inf:
            raise values.fault(f"an interval of tier {self.name!r} runs from {start:g} to {end:g} s")
        self.intervals.append(Interval(start, end, values.text()))


def _skip_span(values: _Values) -> None:
    values.time()
    values.time()


def _tier_after_tier(values: _Values) -> list[_Tier]:
    _skip_span(values)
    tiers = []
    for _ in range(values.count() if values.exists() else 0):
        tier = _Tier(values)
        for _ in range(values.count()):
            tier.read_entry(values)
        tiers.append(tier)
    return tiers


def _chronological(values: _Values) -> list[_Tier]:
    _skip_span(values)
    tiers = [_Tier(values) for _ in range(values.count())]
    while values.has_more():
        number = values.count()
        if not 1 <= number <= len(tiers):
            raise values.fault(f"there is no tier {number}")
        tiers[number - 1].read_entry(values)
    return tiers

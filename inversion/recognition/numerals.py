"""The ways in which English speakers read a number aloud. The audio chooses among them."""

import re

_SMALL = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen",
)
_TENS = dict(enumerate(re.findall(r"\w+", "twenty thirty forty fifty sixty seventy eighty ninety"), 2))
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_MOST_DIGITS = 15  # a longer number is read digit by digit
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_FRACTIONS = {"1/2": ["a half", "one half", "half"], "1/4": ["a quarter", "one quarter"], "3/4": ["three quarters"]}
_CURRENCIES = {"$": ("dollar", "cent", "cents"), "£": ("pound", "penny", "pence"), "€": ("euro", "cent", "cents")}

NUMERAL = r"""
    (?: [$£€] | (?<![^\s(]) [-\u2212] )?
    (?: \d{1,2} : \d\d (?!\d) | [13]/[24] (?![\d/])
      | (?: \d{1,3} (?: ,\d{3} ){1,5} (?!\d) | \d{1,20} ) (?: \.\d{1,20} )? )
    (?: (?: st | nd | rd | th | '?s ) \b )?
"""  # a verbose pattern
_PARTS = re.compile(r"(?P<sign>\D?)(?P<whole>[\d,]+)(?:(?P<mark>[.:/])(?P<part>\d+))?'?(?P<ending>\w*)")


def read_numeral(numeral: str) -> list[str]:
    """The readings of a match of `NUMERAL`, likeliest first.

    >>> read_numeral("1905")[:2]
    ['nineteen oh five', 'one thousand nine hundred five']
    """
    parts = _PARTS.fullmatch(numeral.lower())
    assert parts
    sign, whole, mark, part, ending = parts.groups("")
    if mark == ":":
        readings = _clock_time(int(whole), int(part))
    elif mark == "/":
        readings = _FRACTIONS.get(f"{whole}/{part}", []) + _digits(whole + part)
    elif mark == ".":
        wholes = ["zero", "nought", "oh", ""] if whole == "0" else _whole_number(whole)[:2]
        readings = [f"{before} point {after}" for before in wholes for after in _digits(part)]
    else:
        readings = _whole_number(whole)

    if sign in _CURRENCIES:
        readings = _money(sign, whole, part, readings)
    elif sign:
        readings = [f"{word} {reading}" for reading in readings[:2] for word in ("minus", "negative")]
    if ending:
        readings = list(map(_plural if ending == "s" else _ordinal, readings))
    return list(dict.fromkeys(reading.strip() for reading in readings))


def _whole_number(written: str) -> list[str]:
    digits = written.replace(",", "")
    if len(digits) > _MOST_DIGITS:
        return _digits(digits)
    number = int(digits)
    readings = [_cardinal(number), _cardinal(number, " and ")]
    if number >= 100 and readings[0].startswith("one "):
        readings += ["a" + reading.removeprefix("one") for reading in readings]
    if len(digits) in (3, 4) and number >= 100 and number % 1000:
        readings.insert(0 if len(written) == 4 else len(readings), _in_pairs(*divmod(number, 100), "hundred"))
    if "," not in written:
        readings = _digits(digits) + readings if digits.startswith("0") else readings + _digits(digits)
    return list(dict.fromkeys(readings))


def _cardinal(number: int, before_tens: str = " ") -> str:
    if number < len(_SMALL):
        return _SMALL[number]
    if number < 100:
        tens, units = divmod(number, 10)
        return f"{_TENS[tens]} {_SMALL[units]}" if units else _TENS[tens]
    scale = next(scale for scale in _SCALES if scale <= number)
    count, rest = divmod(number, scale)
    head = f"{_cardinal(count, before_tens)} {_SCALES[scale]}"
    joint = before_tens if rest < 100 else " "
    return head + joint + _cardinal(rest, before_tens) if rest else head


def _in_pairs(first: int, second: int, for_zero: str) -> str:
    """As years and times are read."""
    if not second:
        return f"{_cardinal(first)} {for_zero}"
    return f"{_cardinal(first)} {'oh ' if second < 10 else ''}{_cardinal(second)}"


def _digits(digits: str) -> list[str]:
    reading = " ".join(_SMALL[int(digit)] for digit in digits)
    return list(dict.fromkeys([reading, reading.replace("zero", "oh")]))


def _clock_time(hours: int, minutes: int) -> list[str]:
    return [_in_pairs(hours, minutes, for_zero) for for_zero in ("o'clock", "", "hundred")]


def _money(sign: str, whole: str, part: str, amounts: list[str]) -> list[str]:
    unit, one_cent, several_cents = _CURRENCIES[sign]
    units = unit if whole == "1" else f"{unit}s"
    if len(part) != 2:
        return [f"{amount} {units}" for amount in amounts]
    amount, cents = _whole_number(whole)[0], _cardinal(int(part))
    if not int(part):
        return [f"{amount} {units}"]
    small = f"{cents} {one_cent if int(part) == 1 else several_cents}"
    if whole == "0":
        return [small]
    return [f"{amount} {units} and {small}", f"{amount} {units} {cents}", f"{amount} {cents}"]


def _ordinal(reading: str) -> str:
    head, space, last = reading.rpartition(" ")
    return head + space + _ORDINALS.get(last, re.sub("y$", "ie", last) + "th")


def _plural(reading: str) -> str:
    return re.sub("x$", "xe", re.sub("y$", "ie", reading)) + "s"

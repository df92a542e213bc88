"""Millions of numbers as CSV, a digit position at a time.

`np.savetxt` takes five times as long, which would add 2 s to the 5 s that `invert` needs for an hour.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Num, UInt8

from inversion.core.parallel import ordered_map

_ROWS = 2048  # at once, to stay in the processor's cache


def csv_rows(blocks: Sequence[tuple[Num[np.ndarray, "rows _columns"], int]]) -> Iterator[bytes]:
    """Lines of the (rows, columns) blocks side by side, each with its number of decimals. NaN is an empty cell."""

    def text(first: int) -> bytes:
        lines = np.concatenate([_characters(values[first : first + _ROWS], places) for values, places in blocks], 1)
        lines[:, -1] = ord("\n")
        return lines.tobytes().translate(None, b"\0")

    starts = range(0, len(blocks[0][0]), _ROWS)
    return ordered_map(text, starts) if len(starts) > 1 else map(text, starts)


def _characters(values: Num[np.ndarray, "rows columns"], decimals: int) -> UInt8[np.ndarray, "rows characters"]:
    """Cells of one width that end in a comma, with zero bytes where there is nothing to print."""
    finite = np.isfinite(values)
    scaled = np.rint(np.abs(np.where(finite, values, 0), dtype=float) * 10.0**decimals)
    largest = int(scaled.max())
    rest = scaled.astype(np.min_scalar_type(largest))
    sign = np.uint8(ord("-")) * ((values < 0) & (rest > 0))
    backwards = []
    for place in range(max(len(str(largest)), decimals + 1)):
        if place == decimals > 0:
            backwards.append(np.uint8(ord(".")) * finite)
        quotient = rest // 10
        digit = (rest - 10 * quotient).astype(np.uint8) + ord("0")
        backwards.append(digit * (rest > 0 if place > decimals else finite))
        rest = quotient
    comma = np.full(values.shape, ord(","), np.uint8)
    return np.stack([sign, *backwards[::-1], comma], axis=-1).reshape(len(values), -1)

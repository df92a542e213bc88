"""Whole-number arithmetic for sizes."""


def ceil_divide(count: int, size: int) -> int:
    """How many groups of `size` it takes to hold `count`."""
    return (count + size - 1) // size


def round_up(count: int, size: int) -> int:
    """The least multiple of `size` that is at least `count`."""
    return ceil_divide(count, size) * size

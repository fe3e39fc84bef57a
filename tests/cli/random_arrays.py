"""Seeded arrays and slices for the tests that compare formats with their own libraries."""

import os

import numpy as np

CASES = int(os.environ.get("HEADRACE_FORMAT_CASES", "24"))
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]


def pick(dice, choices):
    return choices[dice.integers(len(choices))]


def values(dice, shape, dtype):
    numbers = dice.integers(0, 2 if dtype == "?" else 100, shape)
    if np.dtype(dtype).kind == "c":
        return np.asarray(numbers + 1j * dice.integers(-9, 9, shape)).astype(dtype)
    return np.asarray(numbers).astype(dtype)


def shape_of(dice, least_rank=0, most_rank=4):
    rank = dice.integers(least_rank, most_rank + 1)
    return tuple(int(n) for n in dice.integers(1, [1, 3000, 90, 30, 12, 8][rank] + 1, rank))


def slices_for(dice, shape):
    """Returns NumPy's index, and the same as a location spells it."""
    index, words = [], []
    for extent in shape:
        low, high = sorted(int(n) for n in dice.integers(0, extent, 2))
        step = int(pick(dice, [1, 1, 2, 5]))
        kind = dice.integers(7)
        if kind == 0:
            index += [low]
        elif kind == 1:
            index += [slice(high, low - 1 if low else None, -step)]
        elif kind == 2:
            index += [None, slice(None)]
        elif kind == 3:
            index += [slice(low, high + 1, step)]
        else:
            index += [slice(None)]
    for each in index:
        fields = (each.start, each.stop, each.step) if isinstance(each, slice) else None
        words += [":".join("" if n is None else str(n) for n in fields) if fields else str(each)]
    return tuple(index), f"[{', '.join(words)}]" if words else ""


def assert_same(found, expected):
    expected = np.asarray(expected)
    native = expected.astype(expected.dtype.newbyteorder("="))
    np.testing.assert_array_equal(found, native, strict=True)

"""What each step must give, by NumPy and SciPy on the whole array, and seeded steps to try."""

import numpy as np
from scipy import ndimage

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
PADDINGS = dict(zip(MODES, ["symmetric", "reflect", "edge", "wrap", "constant"], strict=True))
DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def commas(values):
    return ",".join(map(str, values))


def real(data):
    return np.dtype("f4" if data.itemsize <= 2 or data.dtype == "f4" else "f8")


def random_array(random, dtype, most=6000):
    rank = random.integers(1, 5)
    shape = [
        1 if random.random() < 0.15 else random.integers(2, 1.5 * most ** (1 / rank))
        for _ in range(rank)
    ]
    data = random.uniform(0 if np.dtype(dtype).kind in "ub" else -100, 100, shape)
    if dtype == "?":
        return data > 50
    if np.dtype(dtype).kind == "f" and random.random() < 0.6:
        data[random.random(shape) < random.choice([0.002, 0.5])] = np.nan
        data[random.random(shape) < random.choice([0, 0.002])] = random.choice([np.inf, -np.inf])
    return data.astype(dtype)


def statistic(data, op, axes):
    if op == "count":
        return (~np.isnan(data)).sum(axes)
    if op in ["min", "max"]:
        return getattr(np, f"nan{op}")(data, axes)
    if op == "sum" and data.dtype.kind != "f":
        return data.sum(axes)
    return getattr(np, f"nan{op}")(data.astype("f8"), axes).astype(real(data))


def windows(data, size, mode):
    """SciPy's own rank filters are wrong beside NaN, and where a window is longer than its axis."""
    margins = [(taps // 2, (taps - 1) // 2) for taps in size]
    padded = np.pad(
        data, margins, PADDINGS[mode], **({"constant_values": 1} if mode == "constant" else {})
    )
    return np.lib.stride_tricks.sliding_window_view(padded, size).reshape(*data.shape, -1)


def median_of(each):
    """The upper middle of each window's values that are not NaN."""
    middle = (~np.isnan(each)).sum(-1, keepdims=True) // 2
    return np.take_along_axis(np.sort(each), middle, -1)[..., 0]


def filter_step(random, data):
    name = random.choice(["median", "minimum", "maximum", "uniform"])
    size = random.integers(1, 4 if data.ndim > 2 else 8, data.ndim)
    mode = random.choice(MODES)
    each = windows(data, size, mode)
    if name == "median":
        expected = median_of(each)
    elif name == "uniform":
        expected = each.astype("f8").mean(-1).astype(real(data))
    else:
        expected = getattr(each, name[:3])(-1)
    return [name, "--size", commas(size), "--mode", mode, "--cval", 1], expected


def reduce_step(random, data):
    op = random.choice(["sum", "mean", "min", "max", "std", "median"])
    if random.random() < 0.2:
        return ["reduce", "--op", op], statistic(data, op, None)
    axes = tuple(
        random.permutation(data.ndim)[: random.integers(1, data.ndim + 1)]
        - data.ndim * random.integers(2)
    )
    return ["reduce", "--op", op, f"--axis={commas(axes)}"], statistic(data, op, axes)


def further_reduce_step(random, data):
    op = random.choice(["var", "count", "mean", "max"])
    axes = tuple(random.permutation(data.ndim)[: random.integers(1, data.ndim + 1)])
    words, expected = ["reduce", "--op", op, "--axis", commas(axes)], statistic(data, op, axes)
    if random.random() < 0.5:
        return words, expected
    return [*words, "--keepdims"], np.expand_dims(expected, axes)


def skipping_step(random, data):
    name = random.choice(["minimum", "maximum", "uniform"])
    size = random.integers(1, 4, data.ndim)
    mode = random.choice(MODES)
    op = "mean" if name == "uniform" else name[:3]
    words = [name, "--size", commas(size), "--mode", mode, "--cval", 1, "--skip-nan"]
    return words, statistic(windows(data, size, mode), op, -1)


def reshape_step(random, data):
    primes, rest = [], data.size
    for prime in range(2, data.size + 1):
        while rest % prime == 0:
            primes, rest = [*primes, prime], rest // prime
    rank = random.integers(1, 5)
    places = random.integers(rank, size=len(primes))
    shape = [np.prod(primes, where=places == axis, dtype=int) for axis in range(rank)]
    shape[random.integers(rank)] = -1
    return ["reshape", f"--shape={commas(shape)}"], data.reshape(shape)


def bin_step(random, data):
    op = random.choice(["sum", "mean", "min", "max"])
    factors = [random.integers(1, min(extent, 5) + 1) for extent in data.shape]
    pairs = [(extent // factor, factor) for extent, factor in zip(data.shape, factors, strict=True)]
    blocks = data[tuple(slice(count * factor) for count, factor in pairs)].reshape(np.ravel(pairs))
    return ["bin", "--factor", commas(factors), "--op", op], statistic(
        blocks, op, tuple(range(1, blocks.ndim, 2))
    )


def cumsum_step(random, data):
    axis = random.choice([None, *range(data.ndim)])
    expected = (
        np.cumsum(data.astype("f8"), axis).astype(real(data))
        if data.dtype.kind == "f"
        else np.cumsum(data, axis)
    )
    return ["cumsum", *([] if axis is None else ["--axis", axis])], expected


def sort_step(random, data):
    return ["sort"], np.sort(data, None)


def transpose_step(random, data):
    axes = random.permutation(data.ndim)
    return ["transpose", "--axes", commas(axes)], data.transpose(axes)


def calc_step(random, data):
    return ["calc", "-x / 2 + 3"], -data.astype(real(data)) / 2 + 3


def gaussian_step(random, data):
    return ["gaussian", "--sigma", 0.3], ndimage.gaussian_filter(data.astype("f8"), 0.3).astype(
        real(data)
    )


def rescale_step(random, data):
    finite = data[np.isfinite(data)].astype("f8")
    low, high = np.percentile(finite, [5, 90]) if finite.size else (np.nan, np.nan)
    if high - low < 1e-2 * max(abs(high), 1):
        return ["copy"], data
    expected = np.clip((data.astype("f8") - low) / (high - low), 0, 1)
    return ["rescale", "--percentiles", "5,90"], expected.astype(real(data))


STEPS = [filter_step, reduce_step, bin_step, cumsum_step, sort_step, rescale_step]
STEPS += [transpose_step, calc_step, gaussian_step]
STEPS += [further_reduce_step, skipping_step, reshape_step]

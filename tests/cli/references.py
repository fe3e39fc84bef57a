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


def saved(random, array):
    name = f"{random.integers(2**60)}.npy"
    np.save(name, array)
    return name


def finite(data):
    """Returns the words that leave only finite values, for a step that would spread the others."""
    if data.dtype.kind != "f":
        return [], data
    words = ["calc", "where(isfinite(x), x, 0)", "then"]
    return words, np.where(np.isfinite(data), data, 0).astype(real(data))


def index_of(data, op):
    """Along the first axis."""
    known = ~np.isnan(data)
    best = getattr(np, f"nan{op[3:]}")(data, 0)
    return np.where(known.any(0), (data == best).argmax(0), -1)


def of_group(members, op):
    """Along the first axis, which may be empty."""
    if len(members) > 0:
        return index_of(members, op) if op.startswith("arg") else statistic(members, op, 0)
    like = of_group(np.zeros((1, *members.shape[1:]), members.dtype), op)
    nothing = np.nan if like.dtype.kind == "f" and op != "sum" else -1 if "arg" in op else 0
    return np.full_like(like, nothing)


def by_keys(data, op, axes, keys):
    """The keys have the shape of the axes, which are sorted."""
    rows = np.moveaxis(data, axes, range(len(axes)))
    rows = rows.reshape(keys.size, *rows.shape[len(axes) :])
    results = []
    for key in range(keys.max() + 1):
        (places,) = np.nonzero(keys.ravel() == key)
        result = of_group(rows[places], op)
        results.append(np.append(places, -1)[result] if op.startswith("arg") else result)
    return np.moveaxis(np.array(results), 0, axes[0])


def grouped_step(random, data):
    op = random.choice(["sum", "mean", "min", "max", "std", "count", "median"])
    axes = sorted(random.permutation(data.ndim)[: random.integers(1, data.ndim + 1)])
    keys = random.integers(-1, random.choice([2, 9]), [data.shape[axis] for axis in axes])
    keys.flat[0] = 1
    words = ["reduce", "--op", op, "--axis", commas(axes), "--by", saved(random, keys)]
    return words, by_keys(data, op, axes, keys)


def percentile_step(random, data):
    words, data = finite(data)
    axis, q = random.integers(data.ndim), random.choice([0, 12.5, 90, 100])
    expected = np.percentile(data.astype("f8"), q, axis).astype(real(data))
    return [*words, "reduce", "--op", "percentile", "--q", q, "--axis", axis], expected


def convolve_step(random, data):
    size = random.integers(1, 4 if data.ndim > 2 else 8, data.ndim)
    kernel = random.integers(-2, 5, size) / 2.0 ** np.ceil(np.log2(size.prod()))
    mode = random.choice(MODES)
    # Mirroring the array stands for mirroring the kernel.
    each = np.flip(windows(np.flip(data), size, mode), range(data.ndim)).astype("f8")
    expected = (each * kernel.ravel()).sum(-1, where=kernel.ravel() != 0).astype(real(data))
    return ["convolve", "--kernel", saved(random, kernel), "--mode", mode, "--cval", 1], expected


def fft_step(random, data):
    words, data = finite(data)
    axes = random.permutation(data.ndim)[: random.integers(1, data.ndim + 1)]
    count = np.prod([data.shape[axis] for axis in axes])
    half = random.random() < 0.5
    spectrum = (np.fft.rfftn if half else np.fft.fftn)(data.astype("f8"), axes=axes)
    words += ["fft", "--axes", commas(axes), *["--real"] * half]
    words += ["then", "calc", f"(real(x) + 2 * imag(x)) / {count}"]
    return words, ((spectrum.real + 2 * spectrum.imag) / count).astype(real(data))


def resampling_step(random, data):
    words, data = finite(data)
    order, mode = random.choice([0, 1, 3]), random.choice(["mirror", "wrap", "constant"])
    options = {"order": order, "mode": mode}
    if random.random() < 0.5:
        matrix = np.eye(data.ndim) + random.uniform(-0.3, 0.3, (data.ndim, data.ndim))
        words += ["affine", f"--matrix={commas(matrix.ravel())}", "--offset", 0.3]
        expected = ndimage.affine_transform(data.astype("f8"), matrix, 0.3, **options)
    else:
        factors = random.uniform(0.6, 1.5, data.ndim)
        words += ["zoom", "--factor", commas(factors)]
        expected = ndimage.zoom(data.astype("f8"), factors, order=order, mode="mirror")
    words += ["--order", order, "--mode", mode]
    return words, expected.astype(real(data) if order > 0 else data.dtype)


def mask_of(data):
    """The threshold lies in a wide gap, so that no rounding of an earlier step decides a side."""
    values = np.unique(data[np.isfinite(data)].astype("f8"))
    middle = values[len(values) // 4 : len(values) - len(values) // 4]
    gaps = np.diff(middle)
    wide = gaps.size > 0 and gaps.max() > 1e-3 * max(np.abs(middle).max(), 1)
    threshold = np.float32(middle[gaps.argmax()] + gaps.max() / 2 if wide else np.inf)
    return ["calc", f"float64(x) > {float(threshold)}", "then"], data.astype("f8") > threshold


def label_step(random, data):
    words, mask = mask_of(data)
    connectivity = random.integers(1, data.ndim + 1)
    expected, _ = ndimage.label(mask, ndimage.generate_binary_structure(data.ndim, connectivity))
    return [*words, "label", "--connectivity", connectivity], expected


def distance_step(random, data):
    words, mask = mask_of(data)
    spacing = random.choice([1, 2, 0.75], data.ndim)
    expected = np.where(mask.all(), np.inf, ndimage.distance_transform_edt(mask, spacing))
    return [*words, "distance", "--spacing", commas(spacing)], expected.astype("f4")


STEPS = [filter_step, reduce_step, bin_step, cumsum_step, sort_step, rescale_step]
STEPS += [transpose_step, calc_step, gaussian_step]
STEPS += [further_reduce_step, skipping_step, reshape_step]
STEPS += [grouped_step, percentile_step, convolve_step, fft_step, resampling_step]
STEPS += [label_step, distance_step]

"""Seeded random operators, types, slices and reductions against NumPy's."""

import os
import warnings

import headrace as hr
import numpy as np
import pytest
import scipy.fft

CASES = int(os.environ.get("HEADRACE_NUMPY_CASES", "400"))
TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
UFUNCS = [
    getattr(np, name)
    for names in (
        "add subtract multiply divide floor_divide remainder power minimum maximum fmin fmax hypot",
        "less less_equal greater greater_equal equal not_equal arctan2 negative positive absolute",
        "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift sign square conjugate",
        "logical_and logical_or logical_xor logical_not isnan isinf isfinite floor ceil trunc rint",
        "sqrt exp log log1p sin tanh deg2rad exp2",
    )
    for name in names.split()
]
FOR_COMPLEX = [np.add, np.subtract, np.multiply, np.absolute, np.conjugate, np.equal, np.negative]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(random, dtype, shape):
    numbers = random.normal(0, 40, shape)
    kind = np.dtype(dtype).kind
    if kind == "c":
        return np.asarray(numbers + 1j * random.normal(0, 40, shape), dtype)
    if kind == "f":
        special = random.choice([np.nan, np.inf, 0, 1], shape)
        return np.where(random.random(shape) < 0.04, special, numbers).astype(dtype)
    if np.dtype(dtype).itemsize < 8 and random.random() < 0.5:
        numbers = numbers * 1e8
    whole = np.asarray(np.abs(numbers) if kind == "u" else numbers).astype("i8")
    return np.asarray(whole % 2 if kind == "b" else whole).astype(dtype)


def assert_same(found, expected, about, ulps=8, atol=0.0):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), about
    if expected.dtype.kind in "fc":
        limits = np.finfo(expected.dtype)
        tolerance = ulps * limits.eps, max(atol, limits.tiny)
        np.testing.assert_allclose(found, expected, *tolerance, err_msg=about)
    else:
        np.testing.assert_array_equal(found, expected, about)


def may_overflow_64_bits(ufunc, operands, expected):
    if expected.dtype.kind not in "iu" or (expected.itemsize < 8 and ufunc is not np.power):
        return False
    rough = (
        ufunc(*(np.asarray(each, float) for each in operands)) if "d" in "".join(ufunc.types) else 0
    )
    return np.any(np.abs(rough) >= 2.0**63) or (expected.dtype.kind == "u" and np.any(rough < 0))


def test_ufuncs_give_the_types_and_values_of_numpy(runtime):
    compared = 0
    for seed in range(CASES):
        random = np.random.default_rng(seed)
        ufunc = random.choice(UFUNCS)
        types = TYPES if ufunc in FOR_COMPLEX else TYPES[:-2]
        operands = [values(random, random.choice(types), (5, 7))]
        if ufunc.nin == 2:
            other = values(random, random.choice(types), [(5, 7), (7,), (5, 1), ()][seed % 4])
            other = [other, other, other, other[()], 3, -2, 2.5, True][random.integers(8)]
            operands.insert(random.integers(2), other)
        about = f"{seed}: {ufunc.__name__} of {[getattr(each, 'dtype', each) for each in operands]}"
        lazy = [hr.asarray(each) if np.ndim(each) == 2 else each for each in operands]
        try:
            expected = ufunc(*operands)
        except (TypeError, OverflowError, ValueError):
            with pytest.raises((TypeError, OverflowError, ValueError, hr.DataError)):
                ufunc(*lazy).compute()
            continue
        try:
            assert_same(ufunc(*lazy), expected, about)
            compared += 1
        except hr.DataError:
            assert may_overflow_64_bits(ufunc, operands, expected), about
    assert compared > CASES // 2


def test_fused_chains_round_as_their_operations_do(runtime):
    operations = [
        lambda a, b: a + b,
        lambda a, b: a * b - 0.1,
        lambda a, b: np.where(a > b, a, b / 3),
        lambda a, b: np.maximum(a, b) * ((a < 7.1) | np.isnan(b)),
        lambda a, b: np.sqrt(abs(a * 1.0)) + b.astype("f4"),
    ]
    for seed in range(CASES // 8):
        random = np.random.default_rng(seed)
        known = [values(random, random.choice(["u1", "i2", "f4", "f4", "f8"]), (9,)) for _ in "abc"]
        lazy = list(map(hr.asarray, known))
        for _ in range(8):
            operation, (i, j) = random.choice(operations), random.integers(len(known), size=2)
            known.append(operation(known[i], known[j]))
            lazy.append(operation(lazy[i], lazy[j]))
        assert_same(lazy[-1], known[-1], str(seed), ulps=0)


def test_a_chain_is_one_step_however_long():
    x = hr.asarray(np.ones(3, "f4"))
    assert len(np.where(x > 0, np.log(x * 2 + 1), -x).plan().passes[0]["steps"]) == 1
    total = x
    for _ in range(500):
        total = total + x
    assert total.compute().tolist() == [501] * 3


def random_index(random, extent):
    def bound():
        return None if random.random() < 0.4 else int(random.integers(-extent - 2, extent + 3))

    if extent > 0 and random.random() < 0.25:
        return int(random.integers(-extent, extent))
    return slice(bound(), bound(), random.choice([None, 1, 2, 5, -1, -3]))


def test_slices(devices):
    with hr.Runtime(devices, device_memory="256KiB"):
        for seed in range(CASES // 2):
            random = np.random.default_rng(seed)
            known = values(random, random.choice(TYPES), random.integers(1, 40, random.integers(4)))
            lazy = hr.asarray(known)
            for _ in range(2):
                key = [random_index(random, extent) for extent in known.shape[: random.integers(4)]]
                key.insert(random.integers(len(key) + 1), None)
                key = (*key, ...) if seed % 2 else tuple(each for each in key if each is not None)
                known, lazy = np.asarray(known[key]), lazy[key]
            assert_same(lazy, known, f"{seed}: {key}", ulps=0)


@pytest.mark.parametrize("prefix", ["", "nan"])
def test_reductions(devices, prefix):
    names = ["sum", "mean", "min", "max", "std", "var", "argmin", "argmax", "median"]
    with hr.Runtime(devices, device_memory="1MiB"):
        for seed in range(CASES // 2):
            random = np.random.default_rng(seed)
            name = prefix + random.choice(names)
            shape = random.integers(1, [400, 30, 9] if seed % 8 == 0 else [9, 9, 9])
            dtype = random.choice(TYPES if name.endswith(("sum", "mean")) else TYPES[1:-2])
            known = values(random, "f4" if dtype == "f2" else dtype, shape)
            if name.endswith("median") or "arg" in name:
                known[np.isinf(known)] = 0
            axes = [None, 0, 1, -1, (0, 2), (2, 1, 0)][random.integers(4 if "arg" in name else 6)]
            options = {"axis": axes, "keepdims": bool(seed % 3 == 0)}
            if name.endswith(("std", "var")) and seed % 2 and known.size > 200:
                options |= {"axis": None, "ddof": 1}
            try:
                expected = getattr(np, name)(known, **options)
            except ValueError:
                continue
            found = getattr(np, name)(hr.asarray(known), **options)
            about = f"{seed}: {name} of {known.dtype} {known.shape} with {options}"
            slack = 1e-6 * np.abs(known[np.isfinite(known)]).sum() * (known.dtype.char in "fF")
            assert_same(found, expected, about, 1000, slack)
            assert_same(found[None], np.asarray(expected)[None], about, 1000, slack)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("name", ["min", "max", "sum", "mean", "std"])
def test_a_nan_reaches_only_its_own_total_across_chunks(devices, name, dtype):
    # Sums of 256ths are exact in any order, however much of them cancels.
    known = (np.random.default_rng(0).normal(0, 256, (2000, 400)).round() / 256).astype(dtype)
    known[1500, 7] = np.nan
    known[:, 8], known[:, 9] = np.inf, -np.inf
    exact = name in ("min", "max", "sum")
    with hr.Runtime(devices, device_memory="1MiB"):
        for part, axis in [(known, 0), (known[:, 10:], None)]:
            found = getattr(hr.asarray(part), name)(axis, keepdims=True)
            expected = getattr(part.astype("f8"), name)(axis, keepdims=True).astype(dtype)
            assert_same(
                found, expected, f"along {axis}", 0 if exact else 1e3 if dtype == "f8" else 2
            )


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_a_whole_sum_past_64_bits_is_a_data_error(dtype):
    with pytest.raises(hr.DataError, match="overflows"):
        hr.asarray(np.full(4, 2**62, dtype)).sum().compute()


def test_a_histogram_of_float16_agrees_with_its_edges(runtime):
    known = np.random.default_rng(0).normal(size=40000).astype("f2")
    counts, edges = np.histogram(hr.asarray(known), 10)
    np.testing.assert_array_equal(counts, np.histogram(known, edges)[0])


@pytest.mark.parametrize(
    "text",
    [
        "x.reshape(6, -1).T",
        "np.concatenate([x, x[:, :1].astype('f8')], axis=1)",
        "np.stack([x, -x], -1)",
        "np.moveaxis(x, 0, -1)",
        "np.expand_dims(x, (0, 2)).squeeze()",
        "np.flip(x, (0, 2))",
        "np.roll(x, (1, -3), (0, 2))",
        "np.diff(x, 2, axis=1)",
        "np.sort(x, axis=None)",
        "np.broadcast_to(x[0, 0], (2, 5))",
        "x[x > 0]",
        "x[1, [3, 0, -1]]",
        "x[np.array([True, False, True])]",
        "np.argwhere(x > 0)",
        "np.clip(x, -3, 10.5)",
        "x.round(1)",
        "np.nan_to_num(x / (x > 0), nan=3)",
        "x.cumsum(1)",
        "x.astype('i2').astype('u1').cumsum()",
        "(x > 0).any(1) & ~(x > 0).all(1)",
        "np.count_nonzero(x > 0, axis=2)",
        "np.percentile(x, [10, 55], axis=1)",
        "np.quantile(x, 0.3)",
        "np.histogram(x, 5, (-50, 50))[0]",
        "(x - x.mean()) / x.std()",
        "np.angle(x + 1j).real + x.imag",
        "(np.round(x / 30) + 0j) ** 2",
        "(x * 0j) ** (x * 0 + 2 + 0j)",
        "x[0] + [x[1], x[2]]",
        "x.copy().__imul__(np.ones(5))",
        "np.clip(x, a_min=0, a_max=None)",
        "x[:0].sum(0) + x[:0].any(0)",
    ],
)
def test_functions(runtime, text):
    known = np.random.default_rng(0).normal(0, 30, (3, 4, 5)).astype("f4")
    expected = eval(text, {"np": np, "x": known})
    assert_same(eval(text, {"np": np, "x": hr.asarray(known)}), expected, text, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "fft(x)",
        "rfft(x[:0])",
        "ifft(x, 8, 1, 'ortho')",
        "rfft2(x, (3, 9))",
        "irfftn(x + 1j, norm='forward')",
        "irfft(x, 7)",
        "fftshift(fftn(x.astype('i2'), axes=(2, 0)))",
        "ifftshift(x, 2)",
    ],
)
def test_transforms(runtime, text):
    known = np.random.default_rng(0).normal(0, 30, (3, 4, 5)).astype("f4")
    expected = eval(text, vars(scipy.fft) | {"x": known})
    assert_same(eval(text, vars(hr.fft) | {"x": known}), expected, text, atol=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "np.linalg.norm(x)",
        "np.prod(x)",
        "np.cbrt(x)",
        "np.add.reduce(x)",
        "np.add(x, 1, out=np.zeros((2, 2)))",
        "x @ x",
        "x[[0, 1], [1, 0]]",
        "np.sort(x)",
        "x[None][:, [1, 0], ..., 0]",
        "x.astype('u1').__iadd__(0.5)",
        "np.where(x)",
        "(x + 1j) < 2",
        "hr.asarray(np.ma.array([1]))",
        "hr.asarray(['a'])",
    ],
)
def test_what_is_not_supported_raises_and_reads_nothing(text):
    def fail(block):
        warnings.warn("it was read", stacklevel=1)
        raise AssertionError

    x = hr.map_chunks(fail, np.ones((2, 2)), library="numpy")
    with pytest.raises(TypeError):
        eval(text, {"np": np, "hr": hr, "x": x})

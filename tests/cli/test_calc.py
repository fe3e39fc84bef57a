"""Expressions, against NumPy's own reading of them."""

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X = np.array([-np.inf, -7.5, -2, -0.25, 0, 0.5, 1, 3, 4.5, np.inf, np.nan])
FUNCTIONS = "abs sign sqrt square exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan"
FUNCTIONS += " sinh cosh tanh floor ceil trunc rint isnan isinf isfinite"
EXPRESSIONS = [
    *(f"{name}(x)" for name in FUNCTIONS.split()),
    *(f"{name}(x, y)" for name in ["minimum", "maximum", "arctan2", "hypot"]),
    *(
        f"x {sign} y"
        for sign in ["+", "-", "*", "/", "//", "%", "**", "<", "<=", ">", ">=", "==", "!="]
    ),
    "-x ** 2 + 2 ** -x ** 2 - 1e-1 * .5 / 3. % 2",
    "x - y - 1 - -+x / 2 / 4",
    "where((x > 0) & ~(y < 1) | isnan(x), x * pi, -inf)",
    "(x > 0) ^ (y > 0)",
    "np.clip(x, -1, y)\n",
]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_expressions_equal_numpy(on_devices, save, dtype):
    arrays = {"x": X.astype(dtype), "y": X.astype(dtype)[:, None]}
    source, other = save(np.tile(arrays["x"], (len(X), 1))), save(arrays["y"], name="y")
    for text in EXPRESSIONS:
        expected = np.broadcast_to(eval(text, vars(np) | {"np": np} | arrays), (len(X), len(X)))
        found = on_devices.array("calc", source, text, "--with", f"y={other}")
        assert found.dtype == expected.dtype, text
        np.testing.assert_allclose(found, expected, 20 * np.finfo(dtype).eps, err_msg=text)


@pytest.mark.parametrize(
    ("data", "text", "expected"),
    [
        (np.uint8([200]), "x + 100", np.float32([300])),
        (np.uint16([1]), "x - 2 + 1e-50", np.float32([-1])),
        (np.int32([2**24 + 1]), "x * 1", np.float64([2**24 + 1])),
        (np.float16([2048]), "x + 1", np.float32([2049])),
        (np.int16([-3]), "x", np.int16([-3])),
        (np.int16([1, 2]), "2 ** 0.5 * 0", np.float32([0, 0])),
        (np.uint8([5]), "~x", np.uint8([250])),
        (np.int8([5]), "~x | 1", np.int8([-5])),
        (np.uint16([0x1234]), "(x & 0xff0) / 16", np.float32([0x23])),
        (np.uint8([4, 5]), "x & (x > 4)", np.uint8([0, 1])),
        (np.uint64([2**64 - 1, 2**64 - 2]), "x == 18446744073709551615", np.array([True, False])),
        (np.int64([2**62 + 1]), "(x & 3 == 1) & (x > 2 ** 62)", np.array([True])),
        (np.int64([2**53 + 1, -1]), "where(x > 0, x, 0)", np.int64([2**53 + 1, 0])),
        (np.uint16([1, 500]), "clip(x, 9, 99)", np.uint16([9, 99])),
        (np.uint16([1, 500]), "clip(x, 1.5, 99)", np.float32([1.5, 99])),
        (np.float32([0, 3]), "isnan(x) | where(x > 1, x > 2, x < 0)", np.array([False, True])),
        (np.uint64([0]), "x > -1", np.array([True])),
    ],
)
def test_types_follow_the_inputs_and_integers_stay_exact(on_devices, save, data, text, expected):
    np.testing.assert_array_equal(on_devices.array("calc", save(data), text), expected, strict=True)


def test_inputs_broadcast_in_any_chunks(on_devices, save):
    random = np.random.default_rng(0)
    shapes = {"x": (5, 1, 700), "a": (6, 1), "b": (2, 1, 1, 700), "c": ()}
    arrays = {name: random.integers(0, 99, shape).astype("u1") for name, shape in shapes.items()}
    sources = {name: save(array, name=name) for name, array in arrays.items()}
    job = [
        "calc",
        sources.pop("x"),
        "x * 1000 + a * 1.0 * b - c",
        *(f"--with={name}={at}" for name, at in sources.items()),
    ]
    x, a, b, c = (array.astype("f4") for array in arrays.values())
    for chunk in ["2,5,6,700", "1,2,4,33", "2,5,1,1"]:
        np.testing.assert_array_equal(
            on_devices.array(*job, "--chunk-shape", chunk), x * 1000 + a * b - c
        )


@pytest.mark.parametrize(
    ("text", "words", "column"),
    [
        ("x +", "a value is missing", 3),
        ("2 x", "an operator is missing", 2),
        ("sqrt(x", "not closed", 6),
        ("1 + lg(x)", "no function lg", 4),
        ("max(x, 1)", "maximum(a, b)", 0),
        ("where(x, 1)", "takes 3 arguments", 0),
        ("x * gain", "no array gain", 4),
        ("x > 0 & x < 1", "do not chain", 10),
        ("x ^ 2", "** for a power", 2),
        ("x > 0 and x < 1", "& | ~", 6),
        ("__import__('os')", "no function __import__", 0),
        ("(" * 99 + "x", "nested", 64),
    ],
)
def test_a_wrong_expression_is_shown_with_a_caret(headrace, save, text, words, column):
    lines = headrace("calc", save([1.0]), text, "-o", "out.h5", status=2).stderr.splitlines()
    assert words in lines[0]
    assert lines[1:] == ["  " + text, "  " + " " * column + "^"]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("ln(x)", "write log(x)"),
        ("x - mean(x)", "reduce --op mean"),
        ("np.nanstd(x)", "reduce --op std"),
        ("x.sum()", "reduce"),
        ("x > 0 && x < 1", "(x > 0) & (x < 1)"),
        ("(x > 0) || (x < 1)", "write one |"),
        ("x.^2", "write ** for a power"),
        ("x .* x", "leave the dot out"),
        ("x * 1,5", "with a point"),
        ("sqrt(0,5 * x)", "with a point"),
        ("x = 1", "write =="),
        ("sqtr(x)", "did you mean 'sqrt'"),
        ("fft(x)", "calc --help lists them"),
    ],
)
def test_the_spellings_of_other_languages_say_what_to_write(headrace, save, expression, words):
    assert words in headrace("calc", save([1.0]), expression, status=2).stderr


def test_nan_may_be_spelled_with_capitals(headrace, save):
    assert headrace.json("calc", save([1.0, 2.0]), "where(x > 1, NaN, Inf)")["values"] == [
        "inf",
        None,
    ]


def test_help_lists_the_functions(headrace):
    assert {"arctan2", "where", "log10"} <= set(headrace("calc", "--help").stdout.split())


def test_a_quoted_tilde_is_the_home_folder(headrace, save, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    save([1.0, 2.0])
    headrace("calc", "~/in.h5[:1]", "x + y", "--with", "y=~/in.h5", "-o", "~/out.npy")
    assert np.load("out.npy").tolist() == [2, 3]


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "u8", "f4", "f8"])
def test_conversions_and_shifts_equal_numpy(on_devices, save, dtype):
    numbers = (
        [0.7, 3.9, 200.5, 300, -1.5, -129] if "f" in dtype else [0, 3, 200, 2**40 + 300, -1, -129]
    )
    x = np.array(numbers).astype(dtype)
    source = save(x)
    texts = [
        f"{name}(x)" for name in ("bool", "int8", "uint16", "int32", "int64", "float16", "float32")
    ]
    texts += ["float64(x) / 3", "int32(x * 10)"][: 1 + ("f" in dtype)]
    texts += ["uint32(uint8(x)) << 16 | uint8(x)", "int16(x) >> 1 + 1", "1 << (uint8(x) & 7)"]
    texts += [] if "f" in dtype else ["x << 3", "x >> 2", "x >> (x & 3)", "x & (1 << 5) - 1"]
    for text in texts:
        expected = eval(text, vars(np) | {"x": x})
        found = on_devices.array("calc", source, text)
        np.testing.assert_array_equal(found, expected, text, strict=True)


def test_a_nan_has_no_integer_unless_where_passes_over_it(headrace, save):
    source = save([1.5, np.nan])
    assert "the value nan at (1,) has no integer" in headrace.error("calc", source, "int32(x)")
    assert headrace.json("calc", source, "where(isnan(x), -1, int32(x))")["values"] == [1, -1]


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_expressions_equal_numpy(on_devices, save, dtype):
    x = np.array([1 + 2j, -3 + 0.5j, 0.25j, 4, -1e-30 - 2e-30j], dtype)
    y = np.array([[2], [-0.5]], "f4")
    source, other = save(np.tile(x, (2, 1))), save(y, name="y")
    texts = [
        f"{name}(x)" for name in ("abs", "real", "imag", "conj", "angle", "exp", "log", "sqrt")
    ]
    texts += ["-x + y", "2j - x * y", "x * conj(x + 1)", "y / x", "(x + 1) / (y + 2j)", "x / y"]
    texts += ["x ** 2", "(x + 1) ** 5", "(x + 1) ** y", "exp(2j * pi * y)", "where(y > 0, x, 1)"]
    texts += [
        "(x - 4) ** 0",
        "x == 4",
        "angle(y)",
        "complex128(x)",
        "real(x * x * x * x * x * x * x * x + 1)",
    ]
    for text in texts:
        expected = np.broadcast_to(eval(text, vars(np) | {"x": x, "y": y}), (2, 5))
        found = on_devices.array("calc", source, text, "--with", f"y={other}")
        assert found.dtype == expected.dtype, text
        precision = np.finfo(np.result_type(expected.dtype, "f4")).eps
        np.testing.assert_allclose(found, expected, 40 * precision, err_msg=text)
    assert "takes no complex" in on_devices("calc", source, "x > 0", status=2).stderr
    assert "imaginary part" in on_devices("calc", source, "float32(x)", status=2).stderr


def test_an_array_may_have_the_name_of_a_function(headrace, save):
    job = ["calc", save([1.0]), "x + angle + angle(x)", "--with", f"angle={save([2.0], name='a')}"]
    assert headrace.json(*job)["values"] == [3]

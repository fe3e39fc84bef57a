"""Seeded steps and chains, with seeded budgets, against the same on whole arrays."""

import os

import numpy as np
import pytest
from references import DTYPES, STEPS, commas, distance_step, random_array

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FIRST_SEED = int(os.environ.get("HEADRACE_SEED", "0"))


def check(command, save, random, dtype, steps):
    data = expected = random_array(random, dtype)
    words = [
        "copy",
        save(
            data, name=str(random.integers(2**60)), **random.choice([{}, {"compression": "gzip"}])
        ),
    ]
    # Rounding errors are those of the largest value that was summed.
    scale = 1.0
    is_single = np.dtype(dtype).itemsize <= 2 or dtype == "f4"
    for step in steps:
        if expected.ndim == 0:
            break
        scale = max(scale, np.abs(expected[np.isfinite(expected)].astype("f8")).max(initial=0))
        more, expected = step(random, expected)
        words += ["then", *more]
        expected = np.asarray(expected)
        # A distance is float32, since its mask is bool.
        is_single = is_single or step is distance_step
    settings = [
        [],
        ["--device-memory", "256KiB"],
        ["--device-memory", "48KiB", "--host-memory", "400KiB"],
        ["--chunk-shape", commas(-(-np.array(data.shape) // random.integers(1, 4, data.ndim)))],
    ][random.integers(4)]

    try:
        found = command.array(*words, *settings)
    except AssertionError as failure:
        if not settings or "memory is too little" not in str(failure):
            raise
        settings = []
        found = command.array(*words)
    story = " ".join(map(str, [data.shape, data.dtype, *words, *settings]))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), story
    if found.dtype.kind == "f":
        tolerance = 2e-5 if is_single else 1e-12
        np.testing.assert_allclose(
            found, expected, tolerance, tolerance * scale * (len(steps) ** 6), err_msg=story
        )
    else:
        np.testing.assert_array_equal(found, expected, err_msg=story)


@pytest.mark.parametrize("step", STEPS[:6] + STEPS[9:])
def test_a_step_on_every_type(on_devices, save, step):
    for seed in range(FIRST_SEED, FIRST_SEED + 36):
        check(on_devices, save, np.random.default_rng(seed), DTYPES[seed % 12], [step])


@pytest.mark.parametrize("first", STEPS)
def test_any_step_may_follow_any_other(on_devices, save, first):
    for seed, second in enumerate(STEPS, FIRST_SEED + 9 * STEPS.index(first)):
        check(on_devices, save, np.random.default_rng(seed), DTYPES[seed % 12], [first, second])


@pytest.mark.parametrize("shape", [(0,), (3, 0), ()])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_empty_arrays_and_scalars(on_devices, save, shape, dtype):
    data = np.full(shape, 7, dtype)
    source = save(data)
    for words, expected in {
        "sort": np.sort(data, None),
        "cumsum": np.cumsum(data),
        "reduce --op sum": np.sum(data),
        "reduce --op mean": np.mean(data),
        "reduce --op count": np.int64(data.size),
        "reduce --op var --keepdims": np.var(data, keepdims=True),
        "reshape --shape 1,-1,1": data.reshape(1, -1, 1),
        "reduce --op median": np.median(data),
        "median --size 3": data,
        "maximum --size 3": data,
        "bin --factor 1": data,
        "calc x+1": data + 1,
        "rescale": data * 0,
    }.items():
        found = on_devices.array("copy", source, "then", *words.split())
        assert found.shape == expected.shape, words
        np.testing.assert_array_equal(found, expected, err_msg=words)


def test_local_steps_are_one_pass_and_global_ones_add_theirs(headrace, save):
    source = save(np.zeros((40, 64, 64), "u2"))
    local = [
        "median",
        source,
        "--size",
        "1,3,3",
        "then",
        "calc",
        "-log(x)",
        "then",
        "bin",
        "--factor",
        "1,2,2",
    ]
    assert len(headrace.json(*local, "--plan")["passes"]) == 1
    passes = headrace.json(*local, "then", "rescale", "then", "gaussian", "--sigma", 1, "--plan")[
        "passes"
    ]
    # A GPU first keeps the input, in a pass without steps.
    assert [each["steps"][-1].split()[0] for each in passes if each["steps"]] == [
        "percentiles",
        "percentiles",
        "gaussian",
    ]

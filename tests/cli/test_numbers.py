"""Percentiles, histograms, sorting and correction, and inputs on which such steps go wrong."""

import xml.etree.ElementTree as ET
from pathlib import Path

import h5py
import numpy as np
import pytest
from references import DTYPES, commas, median_of, random_array, windows
from scipy import ndimage

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("dtype", DTYPES)
def test_percentiles_and_histograms_equal_numpy(on_devices, save, dtype):
    random = np.random.default_rng(DTYPES.index(dtype))
    data = random_array(random, dtype)
    data[np.isinf(data)] = 0
    source = save(data)
    wanted = [0, 0.1, 25, 50, 50, 99.9, 100]
    numbers = data[~np.isnan(data)].astype("f4" if dtype in ["f2", "f4"] else "f8")
    for budget in ["1GiB", "32KiB"]:
        found = on_devices.json(
            "stats", source, "--percentiles", commas(wanted), "--device-memory", budget
        )
        np.testing.assert_allclose(
            found["percentiles"], np.percentile(numbers.astype("f8"), wanted), 1e-14
        )
        for bins, ends in [(7, None), (200, None), (30, (-0.7, 60.1))]:
            words = [f"--range={commas(ends)}"] if ends else []
            found = on_devices.json(
                "histogram", source, "--bins", bins, *words, "--device-memory", budget
            )
            counts, edges = np.histogram(numbers, bins, ends)
            assert (found["counts"], found["edges"]) == (counts.tolist(), edges.tolist())


def test_percentiles_of_odd_values(on_devices, save):
    def found(name, data, wanted, *words):
        return on_devices.json("stats", save(data, name=name), "--percentiles", wanted, *words)[
            "percentiles"
        ]

    assert found("line", np.arange(12), 50, "--chunk-shape", 2) == [5.5]
    assert found("ends", [-np.inf, 1, np.nan, np.inf], "0,25,50,100") == ["-inf", "-inf", 1, "inf"]
    assert found("none", [np.nan], 50) == [None]


def test_histograms_put_edges_on_numpys_side_and_ignore_what_is_not_finite(on_devices, save):
    source = save([0.999, 1, 1.001, 1.099, 1.1, 1.101])
    assert on_devices.json("histogram", source, "--range", "0.9,1.1")["counts"] == [
        0,
        0,
        0,
        0,
        1,
        2,
        0,
        0,
        0,
        2,
    ]
    source = save([3, 3, np.inf, np.nan], name="alike")
    assert on_devices.json("histogram", source, "--bins", 2) == {
        "counts": [0, 2],
        "edges": [2.5, 3, 3.5],
    }
    bars = on_devices("histogram", source, "--bins", 2, "--plot", "plot.svg").stdout.splitlines()
    assert [line.count("█") for line in bars] == [0, 40]
    assert ET.parse("plot.svg").getroot()[-1].get("d").count("H") == 2


@pytest.mark.parametrize("chunk", [1, 5])
def test_a_median_reaches_past_short_chunks(on_devices, save, chunk):
    found = on_devices.array(
        "median", save([5, 1, 9, 3, 7, 2, 8, 4, 6, 0, 10]), "--size", 5, "--chunk-shape", chunk
    )
    assert found.tolist() == [5, 5, 5, 3, 7, 4, 6, 4, 6, 6, 6]


@pytest.mark.parametrize("size", [(1, 3, 3), (3, 3, 3), (2, 4, 5), (5, 5, 5), (1, 13, 13)])
@pytest.mark.parametrize("dtype", ["u2", "f4", "i8"])
def test_filters_equal_scipy(on_devices, save, size, dtype):
    data = np.random.default_rng(0).uniform(0, 999, (7, 20, 150)).astype(dtype)
    source = save(data)
    for name in ["median", "minimum", "maximum"]:
        expected = getattr(ndimage, f"{name}_filter")(data, size)
        np.testing.assert_array_equal(
            on_devices.array(name, source, "--size", commas(size)), expected, strict=True
        )
    median = ndimage.median_filter(data, size)
    found = on_devices.array("median", source, "--size", commas(size), "--threshold", 300)
    np.testing.assert_array_equal(
        found, np.where(abs(data.astype("f8") - median) > 300, median, data), strict=True
    )
    expected = ndimage.uniform_filter(data.astype("f8"), size)
    np.testing.assert_allclose(
        on_devices.array("uniform", source, "--size", commas(size)), expected, 1e-5
    )


@pytest.mark.parametrize(
    "size", [(1, 3, 3), (1, 2, 2), (2, 3, 4), (3, 3, 3), (4, 5, 5), (1, 13, 12)]
)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_median_leaves_nan_out_and_always_replaces_one(on_devices, save, size, dtype):
    random = np.random.default_rng(0)
    data = random.uniform(-99, 99, (5, 20, 150)).astype(dtype)
    # From no NaN at the left to nothing else at the right.
    data[random.random(data.shape) < np.linspace(-0.5, 1.3, 150)] = np.nan
    data[0, ::3, ::4] = [[np.inf], [-np.inf]] * 3 + [[np.inf]]
    median = median_of(windows(data, size, "reflect"))
    job = ["median", save(data), "--size", commas(size)]
    np.testing.assert_array_equal(on_devices.array(*job), median, strict=True)
    distance = abs(data.astype("f8" if dtype == "f8" else "f4") - median)
    expected = np.where(np.isnan(data) | (distance > 30), median, data)
    np.testing.assert_array_equal(on_devices.array(*job, "--threshold", 30), expected, strict=True)


def test_long_sums_of_float32_lose_nothing(on_devices):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("data", (20_000_000, 2), "f4", fillvalue=1)
    assert on_devices.array("reduce", "in.h5", "--op", "mean", "--axis", 0).tolist() == [1, 1]


def test_a_deviation_far_from_zero_does_not_cancel(on_devices, save):
    found = on_devices.array(
        "reduce", save(1e9 + np.arange(5000) % 2), "--op", "std", "--device-memory", "16KiB"
    )
    np.testing.assert_allclose(found, 0.5, 1e-9)


def test_sort_puts_every_nan_last(on_devices, save):
    data = np.uint32([0x3F800000, 0xFFC00000, 0xFF800000, 0x7FC00000, 0]).view("f4")
    np.testing.assert_array_equal(
        on_devices.array("sort", save(data)), [-np.inf, 0, 1, np.nan, np.nan]
    )


@pytest.mark.parametrize("kind", ["equal", "rising", "falling", "few", "noise"])
def test_sort_holds_its_budgets_whatever_the_keys(on_devices, save, kind):
    count = 300_001
    noise = np.random.default_rng(0).normal(size=count)
    data = {
        "equal": np.ones(count),
        "rising": np.arange(count),
        "falling": -np.arange(count),
        "few": noise.round(),
        "noise": noise,
    }[kind].astype("f4")
    job = ["sort", save(data), "-o", "out.h5", "--device-memory", "64KiB", "--host-memory", "1MiB"]
    assert on_devices.json(*job, "--plan")["scratch_bytes"] >= data.nbytes
    report = on_devices.json(*job)
    assert report["peak_host_bytes"] <= 2**20
    assert max(device["peak_bytes"] for device in report["devices"]) <= 2**16
    with h5py.File("out.h5") as file:
        np.testing.assert_array_equal(file["data"], np.sort(data))


def test_flatfield_averages_stacks_and_never_wraps_around(on_devices, save):
    frames = save(np.full((3, 2, 2), 90, "u2"))
    dark = save(np.uint16([[[99, 99], [99, 99]], [[101, 101], [101, 101]]]), name="dark")
    flat = save(np.uint16([[200, 200], [200, 100]]), name="flat")
    found = on_devices.array("flatfield", frames, "--dark", dark, "--flat", flat)
    np.testing.assert_allclose(
        found, np.tile(np.float32([[-0.1, -0.1], [-0.1, np.nan]]), (3, 1, 1)), 1e-6, strict=True
    )
    assert "frames of (2, 2)" in on_devices.error(
        "flatfield", frames, "--dark", f"{dark}[0, 0]", "--flat", flat, "--plan", status=2
    )


def test_flatfield_tells_one_image_from_a_sinogram(on_devices, save):
    gains = np.float32([[100, 100], [200, 200], [400, 400]])
    image = save(gains / 2)
    flat, flats = save(gains, name="flat"), save([gains / 2, gains * 1.5], name="flats")
    dark = save(0 * gains, name="dark")
    for reference in (flat, flats):
        found = on_devices.array("flatfield", image, "--dark", dark, "--flat", reference)
        np.testing.assert_array_equal(found, np.full((3, 2), 0.5))
    found = on_devices.array("flatfield", image, "--dark", f"{dark}[:2]", "--flat", flat)
    np.testing.assert_allclose(found, gains / 2 / gains.mean(0), 1e-6)


def test_flatfield_leaves_dead_pixels_to_the_median_and_finds_swapped_references(on_devices, save):
    frames = save(np.full((2, 4, 4), 3e-9))
    dark = save(np.full((4, 4), 2e-9), name="dark")
    flat = np.full((4, 4), 6e-9)
    flat[1, 1], flat[2, 3] = 2e-9, 0
    job = ["flatfield", frames, "--dark", dark, "--flat", save(flat, name="flat")]
    np.testing.assert_allclose(on_devices.array(*job)[1], np.where(flat > 2e-9, 0.25, np.nan))
    mended = on_devices.array(*job, "then", "median", "--size", "1,3,3", "--threshold", 1)
    np.testing.assert_allclose(mended, 0.25)
    job[2], job[4] = job[4], job[2]
    assert "below the dark at 14 of 16 pixels" in on_devices.error(*job, "-o", "out.h5")


def test_image_keys_pick_the_frames(on_devices, save):
    keys = np.array([2, 2, 1, 0, 0, 0, 3, 0, 1, 1, 0, 0, 2])
    data = np.random.default_rng(0).integers(0, 50, (len(keys), 9, 40)).astype("u2")
    data[keys == 1] += 1000
    dark = data[keys == 2].mean(0)
    job = ["flatfield", save(data), "--image-key", save(keys, name="keys")]
    found = on_devices.array(*job, "--chunk-shape", "4,5,40")
    np.testing.assert_allclose(
        found, (data[keys == 0] - dark) / (data[keys == 1].mean(0) - dark), atol=1e-7
    )
    job[1] += "[1:]"
    assert "12 frames, but 13 image keys" in on_devices.error(*job, "--plan", status=2)


def test_rescale_fills_an_integer_type_only_as_the_last_step(on_devices, save):
    job = ["rescale", save([-np.inf, 10, 20, 30, 40, 50]), "--percentiles", "0,75"]
    assert on_devices.array(*job, "--dtype", "u1").tolist() == [0, 0, 85, 170, 255, 255]
    assert on_devices.array(*job, "--dtype", "i2").tolist()[1:5] == [-32768, -10923, 10922, 32767]
    assert on_devices.array(*job, "then", "calc", "x * 3", "--dtype", "u1").tolist() == [
        0,
        0,
        1,
        2,
        3,
        3,
    ]


def test_preview_is_one_plane_in_all_of_the_greys(on_devices, save):
    image = pytest.importorskip("PIL.Image")
    data = np.random.default_rng(0).normal(size=(5, 30, 40))
    source = save(data)
    for words, plane in {
        "": data[2],
        "--axis 2 --index 7": data[..., 7],
        "--axis=-2": data[:, 15],
    }.items():
        on_devices("preview", source, *words.split(), "-o", "plane.png", "--force")
        low, high = np.percentile(plane, [0.1, 99.9])
        with image.open("plane.png") as found:
            np.testing.assert_array_equal(
                found, np.rint(np.clip((plane - low) / (high - low), 0, 1) * 255)
            )
    assert "preview makes one" in on_devices.error("copy", source, "-o", "all.png", status=2)
    assert not Path("all.png").exists()


def test_extreme_values_neither_round_away_nor_overflow(on_devices, save):
    level = save(np.full(2000, 60001, "u2"), name="level")
    assert set(on_devices.array("uniform", level, "--size", 1001)) == {60001}
    spike = save(np.int64([2**60, 2**60 + 9, 2**60]), name="spike")
    assert set(on_devices.array("median", spike, "--size", 3, "--threshold", 2)) == {2**60}
    wide = save([-1e308, 0, 1e308], name="wide")
    assert on_devices.array("rescale", wide, "--percentiles", "0,100").tolist() == [0, 0.5, 1]
    narrow = save(np.float32([1, 2, np.inf]), name="narrow")
    assert on_devices.json("histogram", narrow, "--bins", 2, "--range", "0,1e39")["counts"] == [
        2,
        0,
    ]


def test_medians_of_a_few_long_lines(on_devices, save):
    data = np.random.default_rng(0).normal(size=(3, 2500))
    data[1, ::7] = np.nan
    np.testing.assert_allclose(
        on_devices.array("reduce", save(data), "--op", "median", "--axis", 1), np.nanmedian(data, 1)
    )

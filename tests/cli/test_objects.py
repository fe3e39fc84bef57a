"""`label`, `regions` and `distance`, against SciPy and for any chunks."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
from references import commas
from scipy import ndimage

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPES = [(5000,), (70, 150), (3, 2000), (21, 19, 67), (40, 30, 3), (5, 6, 7, 35), (3,) * 7]


@pytest.mark.parametrize("shape", SHAPES)
def test_labels_are_scipys_for_any_chunks(on_devices, shape):
    for seed in range(6):
        random = np.random.default_rng(seed)
        connectivity = random.integers(1, len(shape) + 1)
        mask = random.random(shape) < random.choice([0.05, 0.3, 0.6, 0.97])
        np.save("in.npy", mask * np.int16(-3) if seed % 2 else mask)
        expected, _ = ndimage.label(
            mask, ndimage.generate_binary_structure(len(shape), connectivity)
        )
        chunk = ["--chunk-shape", commas(-(-np.array(shape) // random.integers(1, 7, len(shape))))]
        settings = [[], ["--device-memory", "96KiB"], chunk, chunk][seed % 4]
        found = on_devices.array("label", "in.npy", "--connectivity", connectivity, *settings)
        np.testing.assert_array_equal(found, expected, str(seed), strict=True)


def test_one_component_winds_through_every_chunk(on_devices):
    mask = np.zeros((41, 61, 99), bool)
    mask[::2, :, ::2] = mask[::2, -1, 1::4] = mask[::2, 0, 3::4] = True
    mask[1::4, -1, -1] = mask[3::4, 0, 0] = True
    for turned in (mask, mask.T[::-1]):
        np.save("in.npy", turned)
        found = on_devices.array("label", "in.npy", "--device-memory", "96KiB")
        np.testing.assert_array_equal(found, turned)


def test_millions_of_components_stay_within_the_budgets(on_devices):
    mask = np.indices((150, 170, 171), sparse=True)
    np.save("in.npy", mask := sum(mask) % 2 == 0)
    budgets = ["--device-memory", "2MiB", "--host-memory", "4MiB"]
    report = on_devices.json("label", "in.npy", *budgets, "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), mask.cumsum().reshape(mask.shape) * mask)
    assert max(device["peak_bytes"] for device in report["devices"]) <= 2 << 20
    assert report["peak_host_bytes"] <= 4 << 20


def test_labels_past_two_to_the_32_elements_keep_their_order(headrace):
    """Only the last storage chunks are written, so the file is small."""
    with h5py.File("in.h5", "w") as file:
        data = file.create_dataset(
            "data", (1025, 2048, 2048), "?", chunks=(1, 2048, 2048), compression=1
        )
        data[-2:, 5, 7:9] = data[-1, 3, 3] = data[0, 0, 0] = True
    found = headrace.json("label", "in.h5", "then", "stats")
    assert (found["sum"], found["max"]) == (1 + 4 * 2 + 3, 3)


def table_of(labels, values):
    names = np.unique(labels[labels != 0])
    dense = np.where(labels != 0, np.searchsorted(names, labels) + 1, 0)
    index = np.arange(1, len(names) + 1)
    table = {"label": names, "count": np.bincount(dense.ravel())[1:]}
    centroids = np.reshape(ndimage.center_of_mass(dense > 0, dense, index), (-1, labels.ndim))
    table |= {f"centroid_{axis}": column for axis, column in enumerate(centroids.T)}
    for end in ("start", "stop"):
        for axis in range(labels.ndim):
            table[f"{end}_{axis}"] = [
                getattr(box[axis], end) for box in ndimage.find_objects(dense)
            ]
    for op in ("sum", "mean", "min", "max"):
        table[op] = [getattr(np, f"nan{op}")(values[dense == each]) for each in index]
    return table


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8"])
def test_regions_are_scipys_for_any_labels_and_chunks(on_devices, dtype):
    random = np.random.default_rng(0)
    shape = SHAPES[np.dtype(dtype).itemsize % 5 + 1]
    names = np.frombuffer(random.bytes(800), "u1" if dtype == "?" else dtype)[:100].astype(dtype)
    labels = np.append(names.dtype.type(0), names)[
        np.minimum(random.geometric(0.1, shape) - 1, 100)
    ]
    values = np.where(random.random(shape) < 0.3, np.nan, random.normal(0, 1, shape))
    np.save("labels.npy", labels)
    np.save("values.npy", values)
    expected = table_of(labels, values)
    chunk = ["--chunk-shape", commas(-(-np.array(shape) // 3)), "--host-memory", "1MiB"]
    for settings in ([], chunk):
        found = on_devices.array("regions", "labels.npy", "--values", "values.npy", *settings)
        assert list(found.dtype.names) == list(expected)
        assert found["label"].tolist() == expected["label"].astype(found["label"].dtype).tolist()
        for name, column in expected.items():
            np.testing.assert_allclose(found[name], column, 1e-12, 1e-12, err_msg=name)


def test_a_table_goes_to_csv_hdf5_numpy_or_the_terminal(headrace):
    np.save("in.npy", [[1, 1, 0], [0, 0, 1]])
    job = ["label", "in.npy", "then", "regions"]
    header = [
        "label",
        "count",
        "centroid_0",
        "centroid_1",
        "start_0",
        "start_1",
        "stop_0",
        "stop_1",
    ]
    rows = [[1, 2, 0, 0.5, 0, 0, 1, 2], [2, 1, 1, 2, 1, 2, 2, 3]]
    as_text = [header, *([str(cell) for cell in row] for row in rows)]
    headrace(*job, "-o", "out.csv")
    assert list(csv.reader(Path("out.csv").read_text().splitlines())) == as_text
    assert [line.split() for line in headrace(*job).stdout.splitlines()] == as_text
    assert headrace.json(*job) == dict(zip(header, np.transpose(rows).tolist(), strict=True))
    headrace(*job, "-o", "out.npy")
    assert np.load("out.npy").tolist() == [tuple(row) for row in rows]
    headrace(*job, "-o", "out.h5", "--compress", "gzip", "--shards", 2, "--attr", "units=px")
    assert headrace.json("copy", "out.h5::data/centroid_1")["values"] == [0.5, 2]
    for name in ("table.nc", "table.zarr", "table.tif"):
        assert ".csv" in headrace.error(*job, "-o", name, status=2)
        assert not Path(name).exists()
    assert headrace.json("calc", "in.npy", "x > 5", "then", "regions")["label"] == []


@pytest.mark.parametrize("shape", [*SHAPES[:6], (2, 140000)])
def test_distances_are_scipys_for_any_chunks(on_devices, shape):
    for seed in range(4):
        random = np.random.default_rng(seed)
        mask = random.random(shape) > [0.5, 0.01, 0, 0.001][seed]
        mask.flat[random.integers(mask.size)] = False
        np.save("in.npy", mask)
        spacing = random.uniform(0.2, 3, len(shape)) if seed == 1 else np.ones(len(shape))
        budgets = [[], ["--device-memory", "160KiB", "--host-memory", "400KiB"]][seed > 0]
        job = ["distance", "in.npy", "--spacing", commas(spacing), "--dtype", "f8", *budgets]
        expected = ndimage.distance_transform_edt(mask, spacing)
        np.testing.assert_allclose(
            on_devices.array(*job), expected, 1e-14 * (seed == 1), strict=True
        )


def test_without_a_zero_all_distances_are_infinite(headrace):
    np.save("in.npy", np.ones((2, 3), "u1"))
    np.testing.assert_array_equal(
        headrace.array("distance", "in.npy"), np.full((2, 3), np.inf, "f4"), strict=True
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("label --connectivity 4", "up to the number of axes, which is 2"),
        ("regions", "labels are integers"),
        ("label then regions then stats", "regions gives no array"),
        ("label then regions --dtype f4", "take no --dtype"),
        ("distance --spacing 0", "a spacing is a positive number"),
    ],
)
def test_jobs_that_do_not_suit_are_refused(headrace, words, message):
    np.save("in.npy", np.ones((3, 4)))
    step, *rest = words.split()
    assert message in headrace.error(step, "in.npy", *rest, "-o", "out.h5", status=2)

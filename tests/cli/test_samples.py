"""Public files, from the folder that HEADRACE_SAMPLES names."""

import csv
import hashlib

import h5py
import numpy as np
import pytest
from scipy import ndimage


def test_a_tomography_scan_is_filtered_as_scipy_does(on_devices, samples):
    with h5py.File(samples / "tooth.h5") as file:
        expected = ndimage.gaussian_filter(file["exchange/data"][()], 2)
    source = f"{samples}/tooth.h5::/exchange/data"
    result = on_devices.array("gaussian", source, "--sigma", "2", "--device-memory", "1MiB")
    np.testing.assert_allclose(result, expected, rtol=1e-6)


def test_every_dataset_is_read_exactly_or_refused_by_name(headrace, samples):
    with (samples / "EXPECTED.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        source = f"{samples / row['file']}::{row['dataset']}"
        words = ["copy", source, "--no-decode", "--dtype", "f8", "--devices", "cpu"]
        if "unreadable" in row["error"]:
            assert row["dataset"] in headrace.error(*words, "-o", "never.h5")
        elif row["count"] == "0":
            assert headrace.array(*words).size == 0
        else:
            digest = hashlib.sha256(headrace.array(*words).tobytes()).hexdigest()
            assert digest == row["sha256_of_values_as_le_float64"], source


def test_a_satellite_product_is_unpacked(headrace, samples):
    found = headrace.json("stats", f"{samples}/20171025_2056.Cloud_Top_Height.nc::HT")
    assert (found["count"], round(found["mean"], 3)) == (92568, 7429.053)


def test_a_tomography_scan_is_corrected(on_devices, samples):
    source = f"{samples}/tooth.h5::/exchange/data"
    job = ["flatfield", source, "--dark", f"{source}_dark", "--flat", f"{source}_white", "then"]
    np.testing.assert_allclose(on_devices.json(*job, "stats")["mean"], 0.73416006, 1e-6)
    np.testing.assert_allclose(
        on_devices.json(*job, "calc", "-log(x)", "then", "stats")["mean"], 0.45167657, 1e-6
    )


def test_public_tiffs_and_zarr_stores_are_read_as_their_libraries_read_them(headrace, samples):
    tifffile = pytest.importorskip("tifffile")
    images = list(samples.glob("formats/*.tif*"))
    assert images
    for path in images:
        np.testing.assert_array_equal(
            headrace.array("copy", path), tifffile.imread(path), path.name
        )
    for name, total in {
        "array_blosc_F": 4950,
        "array_none_transpose": 4950,
        "sharded_array_write_read": 2016,
    }.items():
        assert headrace.json("stats", samples / f"formats/{name}.zarr")["sum"] == total

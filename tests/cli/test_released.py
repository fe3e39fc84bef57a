"""What the released commit has stored, as `./dev compat` builds it, must open and resume."""

import os
import signal
import subprocess
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
from scipy import ndimage
from test_resume import stop_at_a_checkpoint

RESUME = ["--resume", "--checkpoint-every", "0"]
# So many chunks leave time for a checkpoint.
FILTER = "gaussian in.h5::data --sigma 0,0,60 --chunk-shape 1,8,1024"
HEAT = "heat in.h5::data[:16] --steps 600"


@pytest.fixture
def released():
    if "HEADRACE_RELEASED" not in os.environ:
        pytest.skip("HEADRACE_RELEASED names no released command; run ./dev compat")
    return lambda *words: [os.environ["HEADRACE_RELEASED"], *words, "--devices", "cpu"]


@pytest.fixture
def data(save):
    values = np.random.default_rng(0).random((96, 64, 1024), np.float32)
    save(values)
    return values


def read(path):
    if path.endswith(".npy"):
        return np.load(path)
    with h5py.File(path) as file:
        return file["data"][()]


@pytest.mark.parametrize(
    "storage",
    [
        "",
        "--chunks 5,7,100",
        *(f"--compress {method}" for method in ("gzip", "zstd", "lz4", "bitshuffle-lz4")),
        "--shards 3",
        "--shards 2 --compress zstd",
    ],
)
def test_an_output_opens_whole(headrace, released, data, storage):
    subprocess.run(released("copy", "in.h5", "-o", "old.h5", *storage.split()), check=True)
    np.testing.assert_array_equal(headrace.array("copy", "old.h5"), data)
    # It is also still Headrace's own to replace.
    headrace("calc", "in.h5", "x + 1", "-o", "old.h5", "--force")
    np.testing.assert_array_equal(read("old.h5"), data + 1)
    assert sorted(path.name for path in Path().iterdir()) == ["in.h5", "old.h5", "result.h5"]


@pytest.mark.parametrize(
    "output",
    [
        "out.h5",
        "out.npy",
        *(f"out.h5 --chunks 1,8,1024 --compress {method}" for method in ("gzip:1", "zstd", "lz4")),
        "out.h5 --shards 3",
        "out.h5 --shards 2 --chunks 1,8,1024 --compress bitshuffle-lz4",
    ],
)
def test_a_filter_that_was_left_half_way_resumes(headrace, released, data, output):
    job = [*FILTER.split(), "-o", *output.split(), *RESUME]
    assert stop_at_a_checkpoint(released(*job)) == -signal.SIGKILL
    report = headrace.json(*job)
    assert report["warnings"] == []
    assert 0 < report["resumed_chunks"] == 96 * 8 - report["chunks"]
    expected = ndimage.gaussian_filter1d(data, 60)
    np.testing.assert_allclose(read(output.split()[0]), expected, rtol=1e-5)


def test_a_reduction_that_was_left_half_way_resumes(headrace, released, data):
    job = [*FILTER.split(), "then", "stats", *RESUME]
    assert stop_at_a_checkpoint(released(*job)) == -signal.SIGKILL
    found = headrace.json(*job, "--report", "report.json")
    assert '"resumed_chunks":0' not in Path("report.json").read_text().replace(" ", "")
    expected = ndimage.gaussian_filter1d(data, 60).astype("f8")
    assert found["count"] == data.size
    assert (found["mean"], found["std"]) == pytest.approx((expected.mean(), expected.std()), 1e-5)


@pytest.mark.parametrize("test", ["", "--tolerance 0 --check-every 20"])
@pytest.mark.parametrize("memory", ["64MiB", "4MiB"])
def test_an_iteration_that_was_left_half_way_resumes(headrace, released, data, test, memory):
    job = [*HEAT.split(), *test.split(), "--device-memory", memory]
    stopped = stop_at_a_checkpoint(released(*job, "-o", "out.h5", *RESUME))
    assert stopped == -signal.SIGKILL
    # The release took its steps on the CPU, and a GPU rounds them differently.
    job += ["--devices", "cpu"]
    report = headrace.json(*job, "-o", "out.h5", "--resume")
    assert 0 < report["resumed_steps"] == 600 - report["steps"]
    np.testing.assert_array_equal(read("out.h5"), headrace.array(*job))

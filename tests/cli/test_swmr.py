"""Files that a SWMR writer, which is this process, has open."""

import fcntl
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from test_resume import stop_at_a_checkpoint

FRAMES = np.random.default_rng(0).random((70, 32, 1024), np.float32)
SLOW = ["--sigma", "0,0,300", "--chunk-shape", "1,32,1024", "--devices", "cpu"]


class Writer:
    def __init__(self, frames, **options):
        self.file = h5py.File("live.h5", "w", libver=("v110", "v110"))
        self.data = self.file.create_dataset(
            "data", (0, 32, 1024), "f4", maxshape=(None, 32, 1024), chunks=(4, 32, 512), **options
        )
        self.file.swmr_mode = True
        self.append(frames)

    def append(self, frames):
        self.data.resize(len(self.data) + len(frames), axis=0)
        self.data[-len(frames) :] = frames
        self.data.flush()


def add_masters():
    layout = h5py.VirtualLayout((6, 32, 1024), "f4", maxshape=(None, 32, 1024))
    source = h5py.VirtualSource("live.h5", "data", (6, 32, 1024), maxshape=(None, 32, 1024))
    layout[: h5py.h5s.UNLIMITED] = source[: h5py.h5s.UNLIMITED]
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    with h5py.File("linked.h5", "w") as file:
        file["data"] = h5py.ExternalLink("live.h5", "data")


@pytest.mark.parametrize("locking", ["TRUE", "FALSE"])
@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_the_frames_that_were_flushed_are_read(headrace, monkeypatch, options, locking):
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", locking)
    add_masters()
    writer = Writer(FRAMES[:6], **options)
    with writer.file:
        writer.append(FRAMES[6:9])
        for source in ("live.h5", "linked.h5", "virtual.h5"):
            assert headrace.json("info", source)["datasets"][0]["shape"] == [9, 32, 1024]
            np.testing.assert_array_equal(headrace.array("copy", source), FRAMES[:9])


def test_nothing_is_added_to_its_file(headrace):
    with Writer(FRAMES[:2]).file:
        assert "open for writing" in headrace.error("generate", "--shape", 1, "-o", "live.h5::new")


@pytest.mark.parametrize("source", ["live.h5", "virtual.h5"])
def test_appends_under_a_job_are_no_change_to_its_input(headrace, has_begun, save, source):
    expected = headrace.array("gaussian", save(FRAMES[:62]), *SLOW)
    add_masters()
    writer = Writer(FRAMES[:62])
    with subprocess.Popen(headrace.words("gaussian", source, *SLOW, "-o", "out.npy")) as job:
        while not has_begun(job):
            time.sleep(0.001)
        job.send_signal(signal.SIGSTOP)
        with writer.file:
            writer.append(FRAMES[62:])
        job.send_signal(signal.SIGCONT)
    assert job.returncode == 0
    np.testing.assert_array_equal(np.load("out.npy"), expected)


@pytest.mark.parametrize("overwritten", [False, True])
def test_a_slice_resumes_after_appends_but_not_in_another_acquisition(headrace, overwritten):
    job = ["gaussian", "live.h5[:62]", *SLOW, "-o", "out.npy", "--resume", "--checkpoint-every", 0]
    writer = Writer(FRAMES[:62])
    # On many cores the job may end before it is killed.
    on_one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    assert stop_at_a_checkpoint([*on_one_core, *headrace.words(*job)]) == -signal.SIGKILL
    if overwritten:
        writer.file.close()
        # The job's mapping holds libhdf5's lock, and Linux may remove it after the job is reaped.
        with Path("live.h5").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
        writer = Writer(FRAMES[:62] + 1)
    with writer.file:
        writer.append(FRAMES[62:])
        if overwritten:
            assert "has changed" in headrace.error(*job)
        else:
            assert headrace.json(*job)["resumed_chunks"] > 0

"""Kills and failures at each system call, libhdf5's too, and inputs that change under a job."""

import itertools
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

CALLS = ["pwrite64", "ftruncate", "fallocate", "fsync", "rename", "linkat", "copy_file_range"]
VALUES = np.arange(6000, dtype=np.float32).reshape(6, 1000)


@pytest.fixture(scope="session")
def strace():
    if subprocess.run(["strace", "-o", os.devnull, "true"], check=False).returncode != 0:
        pytest.skip("processes cannot be traced here")
    return ["strace", "-f", "-o", os.devnull]


@pytest.mark.parametrize("fault", ["signal=KILL", "error=EIO"])
@pytest.mark.parametrize("options", [[], ["--compress", "gzip"], ["--shards", "2"]])
def test_adding_to_the_input_survives_a_fault_at_any_call(headrace, save, strace, fault, options):
    save(VALUES)
    original = Path("in.h5").read_bytes()
    job = headrace.words("copy", "in.h5", "-o", "in.h5::new", "-q", "--devices", "cpu", *options)
    faults = 0
    for call in CALLS:
        for number in itertools.count(1):
            inject = ["-e", f"trace={call}", "-e", f"inject={call}:{fault}:when={number}"]
            done = subprocess.run(
                [*strace, *inject, *job],
                capture_output=True,
                text=True,
                timeout=60,
                check=False,
                # LeakSanitizer needs to trace the process itself.
                env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},
            )
            assert done.returncode in (0, 1, -signal.SIGKILL), (call, number, done.stderr)
            others = [path for path in Path().iterdir() if path.name != "in.h5"]
            if done.returncode == 0 or Path("in.h5").read_bytes() != original:
                with h5py.File("in.h5") as file:
                    np.testing.assert_array_equal([file["data"], file["new"]], [VALUES] * 2)
            elif done.returncode == 1 or call not in ("rename", "linkat", "fsync"):
                assert others == [], (call, number)
            for path in others:
                path.unlink()
            Path("in.h5").write_bytes(original)
            if done.returncode == 0:
                break
            faults += 1
    assert faults > 8


def test_access_control_lists_and_other_attributes_are_kept(headrace, save):
    source = save(VALUES)
    try:
        os.setxattr("in.h5", "user.beamline", b"BL13")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    headrace("copy", source, "-o", "in.h5::new")
    assert os.getxattr("in.h5", "user.beamline") == b"BL13"


def test_a_full_disk_is_found_before_the_work_or_else_named(headrace):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
        pytest.skip("no file system can be mounted here")
    Path("small").mkdir()
    script = 'mount -t tmpfs -o size=1m none small && "$@"; status=$?; ls -A small; exit $status'
    job = ["generate", "--shape", "64,256,256", "--pattern", "noise", "--devices", "cpu"]
    chunked = [["small/a.h5", "--chunks", "1,9,9"], ["small/a.h5", "--compress", "lz4"]]
    for options in (["small/a.h5"], ["small/a.npy"], *chunked):
        words = ["unshare", "-rm", "sh", "-c", script, "sh", *headrace.words(*job, "-o", *options)]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert "No space left on device" in done.stderr
        assert ("chunk" in done.stderr) == ("lz4" in options)


@pytest.mark.parametrize("change", ["write", "truncate"])
@pytest.mark.parametrize("source", ["in.h5", "master.h5"])
def test_an_input_that_changes_under_the_job_is_named(headrace, save, has_begun, source, change):
    save(np.zeros((3000, 2000), np.float32))
    layout = h5py.VirtualLayout((3000, 2000), np.float32)
    layout[:] = h5py.VirtualSource("in.h5", "data", (3000, 2000))
    with h5py.File("master.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    slow = ["gaussian", source, "--sigma", "0,9000", "--chunk-shape", "1,2000", "--devices", "cpu"]
    words = headrace.words(*slow, "-o", "out.h5")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as job:
        while not has_begun(job):
            time.sleep(0.01)
        with Path("in.h5").open("r+b") as file:
            file.seek(10_000)
            file.write(b"new") if change == "write" else file.truncate()
        message = job.stderr.read()
    assert job.returncode == 1
    assert "in.h5 has changed" in message or "it is truncated" in message
    assert not Path("out.h5").exists()

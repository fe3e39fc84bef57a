"""A stream cannot come again, so its frames are kept through a signal or a failure."""

import fcntl
import json
import re
import resource
import signal
import subprocess
import termios
import time
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
from scipy import ndimage

tifffile = pytest.importorskip("tifffile")

FRAMES = np.random.default_rng(3).integers(0, 60_000, (100, 48, 50), dtype="u2")
RAW = ("--raw", "uint16:?,48,50")


def load(path):
    if str(path).endswith(".h5"):
        with h5py.File(path) as file:
            return file["data"][()]
    return np.load(path) if str(path).endswith(".npy") else tifffile.imread(path)


def start(headrace, *words, **options):
    pipe = subprocess.PIPE
    # The job would inherit an ignored SIGHUP from tests that run under nohup.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    return subprocess.Popen(headrace.words(*words), stdin=pipe, stdout=pipe, stderr=pipe, **options)


def send(job, data):
    """It returns once the job has read all of it."""
    job.stdin.write(data)
    job.stdin.flush()
    waiting = np.ones(1, "i4")
    while waiting[0] and job.poll() is None:
        fcntl.ioctl(job.stdin, termios.FIONREAD, waiting)
        time.sleep(0.001)


def small_ring(step, name):
    """The frames are more than the ring then holds, so a job that has read them all has begun."""
    chunks = ["--chunks", "1,48,50"] * (step == "copy" and name == "out.h5")
    return ["--host-memory", "1536KiB", "--threads", "1", *chunks]


def kept(message):
    """The results and the unprocessed frames that an error names, the latter with their start."""
    result = re.search(r"(\S+) holds the ", message)
    raw = re.search(r"(\S+) holds frames (\d+) to", message)
    return result and load(result[1]), raw and (int(raw[2]), np.load(raw[1]))


@pytest.fixture(autouse=True)
def _with_an_own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("output", ["out.h5", "out.h5 --compress zstd", "out.npy", "out.tif"])
def test_a_signal_ends_the_stream_and_keeps_its_whole_frames(headrace, has_begun, how, output):
    with start(headrace, "maximum", "-", "--size", "3,1,1", *RAW, "-o", *output.split()) as job:
        while not has_begun(job):
            time.sleep(0.01)
        job.stdin.write(FRAMES.tobytes() + b"a part")
        job.stdin.flush()
        job.send_signal(how)
        job.send_signal(how)
        assert job.wait(timeout=60) == 130
        assert b"the stream ended there" in job.stderr.read()
    expected = ndimage.maximum_filter(FRAMES, (3, 1, 1))
    np.testing.assert_array_equal(load(output.split()[0]), expected)
    assert len(list(Path().iterdir())) == 1


def test_a_signal_gives_the_statistics_so_far(headrace):
    with start(headrace, "stats", "-", *RAW, "--json") as job:
        send(job, FRAMES.tobytes())
        job.send_signal(signal.SIGINT)
        assert json.load(job.stdout)["sum"] == FRAMES.sum()


def test_the_reader_of_the_messages_may_go_with_the_signal(headrace):
    with start(headrace, "copy", "-", *RAW, "-o", "out.h5") as job:
        send(job, FRAMES.tobytes() + b"a part")
        job.stderr.close()
        job.send_signal(signal.SIGINT)
        assert job.wait(timeout=60) == 130
    np.testing.assert_array_equal(load("out.h5"), FRAMES)


def test_a_hang_up_is_ignored_under_nohup(headrace):
    def ignore_hang_ups():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with start(headrace, "copy", "-", *RAW, "-o", "out.h5", preexec_fn=ignore_hang_ups) as job:
        send(job, FRAMES[:50].tobytes())
        job.send_signal(signal.SIGHUP)
        time.sleep(0.1)
        job.communicate(FRAMES[50:].tobytes(), timeout=60)
    assert job.returncode == 0
    np.testing.assert_array_equal(load("out.h5"), FRAMES)


@pytest.mark.parametrize(
    "output",
    [
        "out.h5 --chunks 1,48,50",
        "out.h5 --chunks 7,20,50 --compress lz4",
        "out.h5 --chunks 3,48,50 --compress gzip",
        "out.npy",
        "out.tif",
    ],
)
def test_a_full_disk_keeps_the_frames_that_fit_and_those_that_waited(headrace, output):
    FRAMES.tofile("in.raw")
    with Path("in.raw").open() as frames:
        message = headrace.error(
            *["copy", "-", *RAW, "-o", *output.split()],
            stdin=frames,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)),
        )
    assert "File too large" in message
    result, (first, raw) = kept(message)
    np.testing.assert_array_equal(np.concatenate([result[:first], raw]), FRAMES)
    assert len(result) == first > 30
    assert not Path(output.split()[0]).exists()


@pytest.mark.parametrize("name", ["out.h5", "out.npy"])
def test_a_frame_too_many_keeps_those_that_were_announced(headrace, name):
    FRAMES.tofile("in.raw")
    with Path("in.raw").open() as frames:
        message = headrace.error("copy", "-", "--raw", "u2:99,48,50", "-o", name, stdin=frames)
    assert "more than the 99 frames" in message
    np.testing.assert_array_equal(kept(message)[0], FRAMES[:99])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("copy -o out.h5", FRAMES),
        ("copy -o out.npy", FRAMES),
        ("reduce --op max --axis 0 -o out.h5", FRAMES.max(axis=0)),
        ("reduce --op max --axis 0 -o out.h5 --shards 2", FRAMES.max(axis=0)),
        ("reduce --op max --axis 0 -o out.tif", FRAMES.max(axis=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("locked", [False, True])
def test_a_destination_that_is_taken_at_the_end_loses_nothing(headrace, words, expected, locked):
    step, *rest = words.split()
    name = rest[rest.index("-o") + 1]
    with start(headrace, step, "-", *rest, *RAW, *small_ring(step, name)) as job:
        send(job, FRAMES.tobytes())
        with h5py.File(name, "w") as file:
            file["other" if locked else "data"] = [1]
            file.flush()
            if not locked:
                file.close()
            message = job.communicate(timeout=60)[1].decode()
    assert job.returncode == 1
    np.testing.assert_array_equal(kept(message)[0], expected)
    with h5py.File(name) as file:
        assert [file[each][0] for each in file] == [1]


@pytest.mark.parametrize("name", ["out.h5", "out.npy"])
@pytest.mark.parametrize(
    ("words", "expected"),
    [("copy", FRAMES), ("reduce --op max --axis 0", FRAMES.max(axis=0))],
    ids=["copy", "reduce"],
)
def test_a_folder_that_is_gone_at_the_end_loses_nothing(headrace, name, words, expected):
    Path("gone").mkdir()
    step, *rest = words.split()
    with start(
        headrace, step, "-", *rest, *RAW, "-o", name, *small_ring(step, name), cwd="gone"
    ) as job:
        send(job, FRAMES.tobytes())
        Path("gone").rmdir()
        message = job.communicate(timeout=60)[1].decode()
    np.testing.assert_array_equal(kept(message)[0], expected)
    assert all(path.stat().st_mode & 0o077 == 0 for path in Path().iterdir())


def test_frames_that_give_no_result_are_kept_as_they_came(headrace):
    FRAMES.tofile("in.raw")
    with Path("in.raw").open() as frames:
        words = ("bin", "-", "--factor", "128,1,1", *RAW, "-o", "out.h5")
        message = headrace.error(*words, stdin=frames, status=2)
    np.testing.assert_equal(kept(message), (None, (0, FRAMES)))


@pytest.mark.parametrize("data", ["", "less than a frame"])
def test_no_frames_are_an_error_and_replace_nothing(headrace, save, data):
    save([1, 2], "out.h5")
    before = Path("out.h5").read_bytes()
    message = headrace.error("copy", "-", *RAW, "-o", "out.h5", "--force", input=data)
    assert "before its first whole frame" in message
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"out.h5": before}

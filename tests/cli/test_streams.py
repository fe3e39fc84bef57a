import json
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest

FRAMES = np.random.default_rng(7).integers(0, 4000, (37, 12, 10), dtype="u2")
RAW = ("--raw", "uint16:?,12,10")


def start(headrace, *words):
    pipe = subprocess.PIPE
    return subprocess.Popen(headrace.words(*words), stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)


def piped(headrace, data, *words, most=1000, status=0):
    """Writes in pieces of random sizes, with pauses in which the job catches up."""
    sizes = np.random.default_rng(most)
    with start(headrace, *words) as job:
        view = memoryview(data)
        while view:
            view = view[job.stdin.write(view[: sizes.integers(1, most + 1)]) :]
            time.sleep(min(most * 3e-6, 0.003))
        out, err = job.communicate(timeout=120)
    assert job.returncode == status, err
    return out.decode(), err.decode()


def read(path="out.h5"):
    with h5py.File(path) as file:
        return file["data"][()]


@pytest.mark.parametrize(
    "chain",
    [
        "copy --dtype float32",
        "calc -log(x+1) --invalid 7",
        "gaussian --sigma 1.5",
        "gaussian --sigma 2,0,1 --mode mirror --compress zstd",
        "gaussian --sigma 0,1,1 --mode wrap",
        "median --size 4,3,3 --mode constant --chunks 5,8,4",
        "maximum --size 2 --mode mirror then minimum --size 6,1,1",
        "bin --factor 4,2,2 then uniform --size 3 --mode nearest",
        "transpose --axes 0,2,1 then cumsum --axis 2",
        "reduce --op mean --axis 1,2",
        "reduce --op median --axis 2",
        "reduce --op sum --axis 0",
        "reduce --op max --axis 0,2 then rescale",
        "reduce --op min",
        "heat --steps 3",
        "flatfield --dark dark.npy --flat flat.npy then median --size 1,3,3",
    ],
)
def test_a_stream_gives_what_its_file_does(on_devices, chain):
    FRAMES.tofile("in.raw")
    np.save("dark.npy", FRAMES[:3] // 100)
    np.save("flat.npy", FRAMES[:3] + 4000)
    step, *rest = chain.split()
    piped(on_devices, FRAMES.tobytes(), step, "-", *rest, *RAW, "-o", "out.h5")
    np.testing.assert_array_equal(
        read(), on_devices.array(step, "in.raw", *rest, *RAW), strict=True
    )


@pytest.mark.parametrize("most", [3, 239, 241, 100_000])
@pytest.mark.parametrize("count", [1, 2, 11])
def test_any_length_in_any_sizes_of_write(headrace, most, count):
    FRAMES[:count].astype(">u2").tofile("in.raw")
    job = ("--sigma", "1", "--raw", ">u2:?,12,10")
    data = Path("in.raw").read_bytes()
    piped(headrace, data, "gaussian", "-", *job, "-o", "out.h5", most=most)
    np.testing.assert_array_equal(read(), headrace.array("gaussian", "in.raw", *job), strict=True)


@pytest.mark.parametrize("op", ["sum", "mean", "std", "min", "max"])
def test_projections_across_frames_leave_nan_out(on_devices, op):
    frames = np.where(FRAMES % 5 == 0, np.nan, FRAMES - 1e3).astype("f4")
    words = ("reduce", "-", "--op", op, "--axis", 0, "--raw", "f4:?,12,10", "-o", "out.npy")
    piped(on_devices, frames.tobytes(), *words, "--chunk-shape", "2,5,7")
    expected = getattr(np, f"nan{op}")(frames.astype("f8"), axis=0)
    np.testing.assert_allclose(np.load("out.npy"), expected, rtol=1e-6)


def test_reductions_cover_all_frames(on_devices):
    job = ("stats", "-", *RAW, "--percentiles", "50", "--json")
    stats = json.loads(piped(on_devices, FRAMES.tobytes(), *job)[0])
    assert stats["shape"] == list(FRAMES.shape)
    assert (stats["count"], stats["nan_count"], stats["sum"]) == (FRAMES.size, 0, FRAMES.sum())
    assert stats["std"] == pytest.approx(FRAMES.std(), rel=1e-12)

    assert stats["percentiles"] == [np.median(FRAMES)]

    words = ("histogram", "-", *RAW, "--range", "0,4000", "--json")
    counts = json.loads(piped(on_devices, FRAMES.tobytes(), *words)[0])["counts"]
    assert counts == np.histogram(FRAMES, range=(0, 4000))[0].tolist()


def test_a_single_large_frame_is_cut_as_a_file_would_be(headrace):
    words = ("copy", "-", "--raw", "u1:?,1024,1024", "-o", "out.npy", "--json")
    report = json.loads(piped(headrace, bytes(1 << 20), *words, most=1 << 20)[0])
    assert (report["frames"], np.load("out.npy").shape) == (1, (1, 1024, 1024))
    assert report["chunks"] < 10


def test_a_mask_that_is_replaced_under_a_stream_never_mixes_in(headrace, has_begun):
    np.save("mask.npy", np.zeros(10))
    np.save("other.npy", np.ones(10))
    chain = ("calc", "-", "x * m", "--with", "m=mask.npy", "then", "maximum", "--size", "3")
    with start(headrace, *chain, *RAW, "-o", "out.h5") as job:
        while not has_begun(job):
            time.sleep(0.01)
        Path("other.npy").rename("mask.npy")
        _, err = job.communicate(FRAMES.tobytes(), timeout=60)
    assert b"mask.npy" in err if job.returncode else not read().any()


def test_totals_of_whole_frames_count_towards_the_budget(headrace):
    job = ("reduce", "-", "--op", "std", "--axis", 0, "--raw", "u2:?,512,512", "--plan")
    assert "would do" in headrace.error(*job, "--host-memory", "32MiB")


def test_a_tiff_ends_a_stream_at_its_last_page(headrace):
    with Path("/dev/zero").open() as endless:
        words = ("copy", "-", "--raw", "u1:?,1,1", "-o", "out.tif")
        assert "pages" in headrace.error(*words, stdin=endless, status=2)
    # They hold the frames so far, in up to 4 GB.
    for path in Path().iterdir():
        path.unlink()


def test_every_format_grows(headrace):
    tifffile = pytest.importorskip("tifffile")
    for name, load in {"out.h5": read, "out.npy": np.load, "out.tif": tifffile.imread}.items():
        piped(headrace, FRAMES.tobytes(), "copy", "-", *RAW, "-o", name)
        np.testing.assert_array_equal(load(name), FRAMES, strict=True)
    with h5py.File("out.h5") as file:
        assert file["data"].maxshape == (None, 12, 10)


def test_an_end_in_mid_frame_keeps_the_whole_frames(headrace):
    _, err = piped(headrace, FRAMES.tobytes()[:-101], "copy", "-", *RAW, "-o", "out.h5")
    assert "kept 36 whole frames, and dropped 139 bytes" in err
    np.testing.assert_array_equal(read(), FRAMES[:36])


def test_a_count_that_is_given_is_checked(headrace):
    data = FRAMES.tobytes()
    _, err = piped(headrace, data, "copy", "-", "--raw", "u2:40,12,10", "-o", "out.h5")
    assert "ended after 37 of 40 frames" in err
    np.testing.assert_array_equal(read(), FRAMES)

    FRAMES.tofile("in.raw")
    with Path("in.raw").open() as file:
        words = ("copy", "-", "--raw", "u2:36,12,10", "-o", "more.h5")
        assert "more than the 36 frames" in headrace.error(*words, stdin=file)
    assert not Path("more.h5").exists()

    piped(headrace, data, "transpose", "-", "--raw", "u2:40,12,10", "-o", "moved.h5")
    np.testing.assert_array_equal(read("moved.h5"), FRAMES.T)

    job = ("--size", 3, "--mode", "wrap", "--raw", "u2:37,12,10")
    piped(headrace, data, "median", "-", *job, "-o", "wrap.h5")
    np.testing.assert_array_equal(read("wrap.h5"), headrace.array("median", "in.raw", *job))


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("stats --dtype f4 --percentiles 50", "more than one pass"),
        ("histogram", "more than one pass"),
        ("rescale -o out.h5", "more than one pass"),
        ("sort -o out.h5", "more than one pass"),
        ("cumsum --axis 0 -o out.h5", "more than one pass"),
        ("heat --tolerance 1 -o out.h5", "more than one pass"),
        ("preview -o out.png", "more than one pass"),
        ("reduce --op median --axis 0 -o out.h5", "needs the end"),
        ("transpose --axes 1,0,2 -o out.h5", "needs the end"),
        ("gaussian --sigma 1 --mode wrap -o out.h5", "needs the end"),
        ("copy --shards 2 -o out.h5", "cannot grow"),
        ("reduce --op max --axis 0 --dtype bfloat16 -o out.npy", "only HDF5"),
        ("copy --resume -o out.h5", "cannot be resumed"),
        ("copy --chunk-shape 1,1 -o out.h5", "each axis of (?, 12, 10)"),
        ("copy --chunks 1,1 -o out.h5", "each axis; there are 3"),
    ],
)
def test_other_jobs_say_so_before_the_first_frame(headrace, chain, cause):
    step, *rest = chain.split()
    silent, open_end = os.pipe()
    assert cause in headrace.error(step, "-", *rest, *RAW, stdin=silent, status=2)
    assert not any(Path().iterdir())
    os.close(silent)
    os.close(open_end)


def test_a_stream_needs_a_format_and_a_plan_reads_none(headrace):
    assert "--raw" in headrace.error("stats", "-", status=2)
    assert headrace.json("stats", "-", *RAW, "--plan")["passes"][0]["live"]


def test_memory_is_bounded_by_the_budget_and_not_the_stream(headrace):
    job = ("median", "-", "--size", "3,1,1", "then", "stats", "--raw", "u1:?,512,512", "--json")
    budgets = ("--devices", "cpu", "--host-memory", "16MiB", "--device-memory", "16MiB")
    with subprocess.Popen(["head", "-c", "512M", "/dev/zero"], stdout=subprocess.PIPE) as producer:
        timed = ["time", "-f", "%M", *headrace.words(*job, *budgets, "--quiet")]
        done = subprocess.run(timed, stdin=producer.stdout, capture_output=True, check=True)
    assert json.loads(done.stdout)["shape"] == [2048, 512, 512]
    assert int(done.stderr) < 256 * 1024


def test_an_interrupt_before_the_first_frame_leaves_nothing(headrace, has_begun):
    with start(headrace, "copy", "-", *RAW, "-o", "out.h5") as job:
        while not has_begun(job):
            time.sleep(0.01)
        job.send_signal(signal.SIGINT)
        assert job.wait(timeout=60) == 130
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("out.zarr --compress zstd --chunks 5,6,10", "out.zarr"),
        ("out.zarr --zarr-format 2", "out.zarr"),
        ("out_%03d.tif", "out_*.tif"),
    ],
)
def test_outputs_of_many_files_grow(headrace, output, source):
    piped(headrace, FRAMES.tobytes(), "copy", "-", *RAW, "-o", *output.split())
    np.testing.assert_array_equal(headrace.array("copy", source), FRAMES, strict=True)


@pytest.mark.parametrize(("output", "kept"), [("out.zarr", ""), ("out_%03d.tif", "/*.tif")])
def test_outputs_of_many_files_keep_the_frames_before_a_failure(headrace, output, kept):
    frames = (FRAMES % 200).astype("u2")
    frames[-1, -1, -1] = 999
    # All frames may arrive while a GPU starts, and one chunk would then fail as a whole.
    job = ["copy", "-", *RAW, "--dtype", "u1", "--chunk-shape", "1,12,10", "-o", output]
    assert "holds the first" in piped(headrace, frames.tobytes(), *job, most=200, status=1)[1]
    (partial,) = Path().glob("out*.partial-*")
    found = headrace.array("copy", f"{partial}{kept}")
    np.testing.assert_array_equal(found, frames[: len(found)])
    (rest,) = Path().glob("out*.unprocessed-*")
    assert len(found) + len(np.load(rest)) >= len(frames)

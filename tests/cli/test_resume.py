import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest

KILLS = int(os.environ.get("HEADRACE_KILLS", "20"))
RESUME = ["--resume", "--checkpoint-every", "0.01"]
FILTER = "gaussian in.h5::data --sigma 2 then median --size 1,3,3 --device-memory 6MiB"
CORRECTION = "flatfield in.h5::data --dark in.h5::dark --flat in.h5::flat then median --size 3"
JOBS = {
    "contiguous": f"{FILTER} -o out.h5",
    "beside its input": f"{FILTER} -o in.h5::result",
    "compressed": f"{FILTER} -o out.h5 --compress zstd",
    "shards": f"{FILTER} -o out.h5 --shards 3",
    "compressed shards": f"{FILTER} -o out.h5 --shards 2 --compress gzip:1",
    "zarr": f"{FILTER} -o out.zarr --compress zstd --shards 3",
    "pyramid": "median in.h5::data --size 1,3,3 --device-memory 6MiB -o out.ome.zarr --levels 3 "
    "--chunks 2,64,64",
    "npy": f"{FILTER} -o out.npy",
    "stats": f"{FILTER} then stats",
    "correction": f"{CORRECTION} then bin --factor 1,2,2 --device-memory 8MiB -o out.h5",
    "summed": "heat in.h5::data[:48] --steps 37 then reduce --op sum --axis 1,2 --dtype f8 "
    "--device-memory 8MiB -o out.h5",
    "resampled": "zoom in.h5::data --factor 0.9 then fft --axes 2 --real --device-memory 8MiB "
    "then calc abs(x) -o out.h5",
    "resident": "heat in.h5::data --steps 60 -o out.h5",
    "temporal blocks": "heat in.h5::data --steps 14 --tolerance 0 --check-every 4 -o out.h5 "
    "--device-memory 8MiB",
}


@pytest.fixture
def scan(save):
    generator = np.random.default_rng(0)
    save(generator.random((2, 256, 256), np.float32), name="dark")
    save(generator.random((2, 256, 256), np.float32) + 9, name="flat")
    save(generator.random((96, 256, 256), np.float32) + 2)
    return Path("in.h5").read_bytes()


def outcome(printed=""):
    """The bits of a job's result, or None while it has none."""
    for store in Path().glob("out*.zarr"):
        found = pytest.importorskip("zarr").open(store, mode="r")
        levels = [found[name] for name in "012"] if "ome" in store.name else [found]
        return b"".join(level[...].tobytes() for level in levels)
    if Path("out.npy").exists():
        return np.load("out.npy").tobytes()
    path, name = ("out.h5", "data") if Path("out.h5").exists() else ("in.h5", "result")
    with h5py.File(path) as file:
        return file[name][()].tobytes() if name in file else printed or None


def start_afresh(scan):
    subprocess.run("rm -r ./*", shell=True, check=True)
    Path("in.h5").write_bytes(scan)


def stop_at_a_checkpoint(words, how=signal.SIGKILL):
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None and not list(Path().glob("*.resume/journal.json")):
            time.sleep(0.001)
        job.send_signal(how)
    return job.returncode


@pytest.mark.parametrize("kind", JOBS)
def test_kills_at_random_moments_change_no_bit(headrace, scan, kind):
    job = [*JOBS[kind].split(), "--json", "-q"]
    printed = headrace(*job).stdout
    expected = outcome(printed)
    dice, kills, span, resumed = random.Random(kind), 0, None, 0
    while kills < KILLS / len(JOBS):
        start_afresh(scan)
        for attempt in range(1, 1000):
            began = time.monotonic()
            words = headrace.words(*job, *RESUME, "--report", "report.json")
            with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as run:
                try:
                    run.wait(span and span * dice.uniform(0, 0.6 + attempt / 5))
                except subprocess.TimeoutExpired:
                    run.kill()
                printed = run.stdout.read()
            span = span or time.monotonic() - began
            assert run.returncode in (0, -signal.SIGKILL)
            kills += run.returncode != 0
            if found := outcome(printed if "stats" in job else ""):
                break
        assert found == expected
        if run.returncode == 0:
            assert not list(Path().glob("*.resume"))
            report = json.loads(Path("report.json").read_text())
            assert not [text for text in report["warnings"] if "iteration" not in text]
            resumed += report["resumed_chunks"] + report["resumed_steps"] > 0
    print(f"{kind}: {kills} kills; {resumed} jobs ended from a checkpoint")


SLOW = "generate --shape 64,64,2048 --pattern noise then gaussian --sigma 0,0,400 --devices cpu"
SLOW += " --chunk-shape 1,64,2048"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("options", [[], ["--compress", "lz4", "--chunks", "1,64,2048"]])
def test_only_the_chunks_that_are_left_are_computed(headrace, how, options):
    job = [*SLOW.split(), "-o", "out.h5::a/b", *options, *RESUME]
    assert stop_at_a_checkpoint(headrace.words(*job), how) in (130, -signal.SIGKILL)
    assert [path.name for path in Path().iterdir()] == ["out.h5.a-b.resume"]
    # Another job makes the file meanwhile.
    headrace("generate", "--shape", "3", "-o", "out.h5::other")
    report = headrace.json(*job, "--threads", "1", "--device-memory", "64MiB")
    assert 0 < report["resumed_chunks"] == 64 - report["chunks"]
    with h5py.File("out.h5") as file:
        assert file["other"].shape == (3,)
        np.testing.assert_array_equal(file["a/b"], headrace.array(*SLOW.split()))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("gaussian --sigma 1", "gaussian --sigma 1.01"),
        ("gaussian --sigma 1", "gaussian --sigma 1 --truncate 3"),
        ("gaussian --sigma 1", "gaussian --sigma 1 --mode wrap"),
        ("uniform --size 3 --mode constant", "uniform --size 3 --mode constant --cval 1"),
        ("minimum --size 3", "minimum --size 5"),
        ("minimum --size 3", "maximum --size 3"),
        ("median --size 3 --threshold 1", "median --size 3 --threshold 2"),
        ("median --size 1,3,1", "median --size 1,1,3"),
        ("calc x+1", "calc x+2"),
        ("calc x+y --with y=in.h5::data[0]", "calc x+y --with y=in.h5::data[1]"),
        ("transpose --axes 0,2,1", "transpose --axes 0,1,2"),
        ("reduce --op min --axis 1", "reduce --op max --axis 1"),
        ("reduce --op min --axis 1", "reduce --op min --axis 2"),
        ("reduce --op median --axis 1", "reduce --op median --axis 2"),
        ("bin --factor 1,2,2", "bin --factor 1,2,2 --op sum"),
        ("cumsum --axis 1", "cumsum --axis 2"),
        ("heat --steps 1", "heat --steps 1 --alpha 0.05"),
        ("heat --steps 1", "heat --steps 2"),
        ("histogram --range=0,1", "histogram --range=0,2"),
        ("copy --invalid 1", "copy --invalid 2"),
        ("copy --dtype u1", "copy --dtype i1"),
        ("copy --compress gzip", "copy --compress zstd"),
        ("copy --compress gzip:1", "copy --compress gzip:2"),
        ("copy --shards 2", "copy --shards 3"),
    ],
)
def test_a_job_with_any_other_setting_is_refused(headrace, save, first, second):
    save(np.zeros((20_000, 4, 4), np.float32))

    def job(step):
        output = [] if "histogram" in step else ["-o", "out.h5"]
        chunks = ["--chunks", "1,4,4"] if "--compress" in step else []
        # So many chunks leave time for a checkpoint.
        shape = "1,4" if "reduce" in step else "1,4,4"
        line = f"copy in.h5::data then {step} --devices cpu --chunk-shape {shape}"
        return [*line.split(), *output, *chunks, "--resume", "--checkpoint-every", "0"]

    assert stop_at_a_checkpoint(headrace.words(*job(first))) == -signal.SIGKILL
    assert "delete that folder to start again" in headrace.error(*job(second))


def test_a_changed_input_is_refused_even_if_its_times_are_put_back(headrace, save):
    np.save("in.npy", np.zeros((64, 64, 2048), np.float32))
    job = ["gaussian", "in.npy", *SLOW.split()[7:], "-o", "out.h5", *RESUME]
    assert stop_at_a_checkpoint(headrace.words(*job)) == -signal.SIGKILL
    before = Path("in.npy").stat()
    np.load("in.npy", "r+")[0] = 1
    os.utime("in.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "out.h5.resume: in.npy has changed" in headrace.error(*job)


def test_sources_of_a_virtual_dataset_that_change_places_are_refused(headrace, save):
    layout = h5py.VirtualLayout((64, 64, 2048), np.float32)
    for half, name in enumerate("ab"):
        save(np.full((32, 64, 2048), half, np.float32), f"{name}.h5")
        Path(f"{half}.h5").symlink_to(f"{name}.h5")
        layout[32 * half : 32 * half + 32] = h5py.VirtualSource(
            f"{half}.h5", "data", (32, 64, 2048)
        )
    with h5py.File("in.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    job = ["gaussian", "in.h5", *SLOW.split()[7:], "-o", "out.h5", *RESUME]
    assert stop_at_a_checkpoint(headrace.words(*job)) == -signal.SIGKILL
    for half, name in enumerate("ba"):
        Path(f"{half}.h5").unlink()
        Path(f"{half}.h5").symlink_to(f"{name}.h5")
    assert "has changed" in headrace.error(*job)


def test_a_changed_source_of_a_pattern_is_refused(headrace, save):
    for half in range(2):
        save(np.full((32, 64, 2048), half, np.float32), f"{half}.h5")
    halves = h5py.h5s.create_simple((0, 64, 2048), (h5py.h5s.UNLIMITED, 64, 2048))
    halves.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (32, 1, 1), (32, 64, 2048))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(halves, b"%b.h5", b"data", h5py.h5s.create_simple((32, 64, 2048)))
    with h5py.File("in.h5", "w") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.IEEE_F32LE, halves, dcpl=creation)
    job = ["gaussian", "in.h5", *SLOW.split()[7:], "-o", "out.h5", *RESUME]
    assert stop_at_a_checkpoint(headrace.words(*job)) == -signal.SIGKILL
    with h5py.File("1.h5", "a") as file:
        file["data"][0] = 7
    assert "has changed" in headrace.error(*job)


@pytest.mark.parametrize(
    "step",
    [
        *["stats", "stats --percentiles 50", "histogram", "histogram --range=0,1"],
        *["copy --dtype f8", "copy --invalid 1", "calc x+1", "transpose", "sort", "rescale"],
        *["cumsum", "cumsum --axis 1", "reduce --op median", "reduce --op mean --axis 0"],
        *["bin --factor 2", "median --size 3", "median --size 3 --threshold 1", "preview"],
        *["minimum --size 3", "gaussian --sigma 1", "heat --steps 9 --tolerance 0.1"],
        "flatfield --dark in.h5::data[:2] --flat in.h5::data[2:]",
    ],
)
def test_no_built_in_step_needs_a_signature_or_a_certain_build(headrace, save, step):
    """The iteration makes the job keep a journal, whatever follows it."""
    save(np.arange(4 * 5 * 6, dtype="f4").reshape(4, 5, 6))
    output = [] if step.startswith(("stats", "histogram")) else ["-o", "out.npy"]
    job = f"heat in.h5::data --steps 999999999 then {step} --devices cpu".split()
    assert stop_at_a_checkpoint(headrace.words(*job, *output, *RESUME)) == -signal.SIGKILL
    (journal,) = Path().glob("*.resume/journal.json")
    # That is the digest of no text.
    assert json.loads(journal.read_text())["kernels"] == 0xCBF29CE484222325


def test_permissions_that_are_narrowed_meanwhile_stay_so(headrace):
    np.save("out.npy", [1])
    job = [*SLOW.split(), "-o", "out.npy", "--force", *RESUME]
    assert stop_at_a_checkpoint(headrace.words(*job)) == -signal.SIGKILL
    Path("out.npy").chmod(0o600)
    headrace(*job)
    assert Path("out.npy").stat().st_mode & 0o777 == 0o600


def test_a_job_of_several_passes_says_at_once_that_it_starts_again(headrace):
    words = headrace.words(*SLOW.split(), "then", "sort", "-o", "out.h5", "--resume")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as job:
        assert "cannot be resumed" in job.stderr.readline()
        job.kill()
    assert job.returncode == -signal.SIGKILL
    assert not list(Path().glob("*.resume"))


FORMAT_1 = {
    "format": 1,
    "job": 16258436130459314674,
    "sources": [],
    "iterations": [],
    "choices": [{"step": 0, "chunk_bytes": [], "cuts": [{"chunk": [1, 8], "sweep": -1}]}],
    "results": {
        "done": [[[0, 2]]],
        "checkpoints": ["128 absent"],
        "files": ["sink-0", "sink-0/elements"],
    },
}


def test_a_journal_of_format_1_is_resumed(headrace):
    """Its first two chunks hold values that no run would compute, so they show if they are kept."""
    Path("out.npy.resume/sink-0").mkdir(parents=True)
    Path("out.npy.resume/journal.json").write_text(json.dumps(FORMAT_1))
    with Path("out.npy.resume/sink-0/elements").open("wb") as elements:
        np.save(elements, np.full((4, 8), -1, np.float32))
    job = ["generate", "--shape", "4,8", "then", "gaussian", "--sigma", "1"]
    assert headrace.json(*job, "-o", "out.npy", "--resume")["resumed_chunks"] == 2
    expected = headrace.array(*job)
    expected[:2] = -1
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_a_journal_of_format_1_resumes_heat_with_a_tolerance(headrace):
    """Its saved state is level, so the job ends with that state at the next test."""
    Path("a.npy.resume").mkdir()
    record = {
        "format": 1,
        "job": 17172652745964204809,
        "sources": [],
        "iterations": [{"saved": 20}],
    }
    Path("a.npy.resume/journal.json").write_text(json.dumps(record))
    np.full((64, 512), 7, "f4").tofile("a.npy.resume/state-0-20")
    job = "generate --shape 64,512 then heat --steps 999999999 --tolerance 0 -o a.npy --resume"
    assert "other steps" in headrace.error(*job.split(), "--alpha", "0.002")
    assert headrace.json(*job.split(), "--alpha", "0.001")["resumed_steps"] == 20
    np.testing.assert_array_equal(np.load("a.npy"), np.full((64, 512), 7))


def test_a_journal_of_format_1_whose_expression_was_computed_otherwise_starts_again(headrace):
    Path("out.npy.resume").mkdir()
    Path("out.npy.resume/journal.json").write_text(json.dumps(FORMAT_1))
    job = ["generate", "--shape", "4,8", "then", "calc", "x * 1e30 * 1e30", "--dtype", "f8"]
    report = headrace.json(*job, "-o", "out.npy", "--resume")
    assert (report["resumed_chunks"], len(report["warnings"])) == (0, 1)
    np.testing.assert_array_equal(np.load("out.npy"), headrace.array(*job))


@pytest.mark.parametrize("last", [7, 255])
def test_a_resumed_job_remembers_its_nan(headrace, save, last):
    levels = np.full((64, 1, 1), 7, "f4")
    levels[0], levels[-1] = np.nan, last
    job = [
        *SLOW.split(),
        "then",
        "calc",
        "0 * x + y",
        "--with",
        f"y={save(levels)}",
        "--dtype",
        "u1",
        *RESUME,
    ]
    job += ["-o", "result.h5"]
    stop_at_a_checkpoint(headrace.words(*job))
    if last == 255:
        assert "stands for the NaN at (0, 0, 0)" in headrace.error(*job)
    else:
        assert headrace.json(*job)["resumed_chunks"] > 0
        with h5py.File("result.h5") as file:
            assert file["data"].attrs["_FillValue"] == 255

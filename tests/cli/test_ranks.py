import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
from conftest import Command

VOLUME = np.random.default_rng(3).integers(0, 4000, (26, 14, 12), dtype="u2")
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet")


class OnRanks(Command):
    def __init__(self, ranks, *standing_options):
        super().__init__(*standing_options)
        self.ranks = ranks

    def words(self, *words):
        return [*MPIRUN, "-n", str(self.ranks), *super().words(*words)]


@pytest.fixture(autouse=True)
def _with_mpi(headrace, tmp_path_factory, monkeypatch):
    libraries = subprocess.run(["ldd", headrace.path], capture_output=True, check=True).stdout
    if b"libmpi" not in libraries or not shutil.which("mpirun"):
        pytest.skip("there is no MPI")
    # Launchers that start side by side race to make a folder that they have in common.
    monkeypatch.setenv("OMPI_MCA_orte_tmpdir_base", str(tmp_path_factory.mktemp("mpi")))
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")


def shards():
    return sorted(Path().glob("*.shard-*"))


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize(
    "chain",
    [
        "gaussian --sigma 2 --mode wrap",
        "median --size 3 --compress zstd --chunks 4,7,12",
        "transpose --axes 2,0,1 then bin --factor 2",
        "heat --steps 300 --device-memory 64KiB",
        "heat --tolerance 5 --check-every 3 --mode wrap then transpose",
        "reduce --op sum --axis 0 --chunk-shape 2,14,12",
        "reduce --op max",
        "cumsum --axis 0 --chunk-shape 2,3,3",
        "flatfield --dark in.h5[:2] --flat in.h5[9:] then rescale --dtype uint8",
    ],
)
def test_ranks_give_what_one_process_does(headrace, save, ranks, chain):
    step, *rest = chain.split()
    job = (step, save(VOLUME), *rest)
    expected = headrace.array(*job)
    np.testing.assert_array_equal(OnRanks(ranks).array(*job), expected, strict=True)
    assert len(shards()) == (ranks if ranks > 1 and expected.ndim > 0 else 0)


@pytest.mark.parametrize("ranks", [2, 3])
def test_reductions_merge_and_are_printed_once(headrace, save, ranks):
    source = save(VOLUME, compression="gzip", chunks=(26, 1, 12))
    job = ("stats", source, "--percentiles", "1,50,99")
    merged, alone = OnRanks(ranks).json(*job), headrace.json(*job)
    for rounded in ("mean", "std"):
        assert merged.pop(rounded) == pytest.approx(alone.pop(rounded), rel=1e-13)
    assert merged == alone
    assert OnRanks(ranks).json("histogram", source) == headrace.json("histogram", source)


def test_the_report_is_of_all_ranks_and_iteration_exchanges_halos(save):
    job = ("heat", save(VOLUME), "--steps", 20, "--tolerance", 0, "-o", "out.h5")
    report = OnRanks(3, "--devices", "cpu").json(*job)
    assert report["ranks"] == 3
    assert [device["name"] for device in report["devices"]] == [f"rank {n}: cpu" for n in range(3)]
    assert all(device["chunks"] > 0 for device in report["devices"])
    assert report["exchange_bytes"] > 0


def test_replacing_keeps_other_objects_and_drops_the_old_shards(save):
    job = ("copy", save(VOLUME), "-o", "in.h5::copy", "--force")
    OnRanks(3)(*job)
    OnRanks(2)(*job)
    assert len(shards()) == 2
    with h5py.File("in.h5") as file:
        assert file["copy"].is_virtual
        np.testing.assert_array_equal(file["copy"], file["data"])


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("sort --chunk-shape 64 -o out.h5", "cannot span ranks"),
        ("copy -o out.npy", "cannot be written by several ranks"),
        ("copy --shards 3 -o out.h5", "one shard"),
        ("copy --resume -o out.h5", "cannot be resumed"),
    ],
)
def test_what_cannot_span_ranks_says_so_once(save, chain, cause):
    step, *rest = chain.split()
    assert cause in OnRanks(2).error(step, save(VOLUME), *rest, status=2)
    assert list(Path().iterdir()) == [Path("in.h5")]


def test_a_corrupt_chunk_on_one_rank_ends_all_with_no_output(save):
    source = save(VOLUME, compression="gzip", chunks=(1, 14, 12))
    with h5py.File("in.h5", "a") as file:
        file["data"].id.write_direct_chunk((25, 0, 0), b"not deflate")
    assert OnRanks(3).error("copy", source, "-o", "out.h5").startswith("headrace: rank 2: ")
    assert list(Path().iterdir()) == [Path("in.h5")]


def test_a_single_rank_may_run_several_commands(headrace, save):
    script = f"for i in 1 2; do {headrace.path} copy {save(VOLUME)} -o $i.npy || exit; done"
    subprocess.run([*MPIRUN, "-n", "1", "sh", "-c", script], check=True, timeout=60)
    np.testing.assert_array_equal(np.load("2.npy"), VOLUME)


@pytest.mark.parametrize(("ranks", "commands"), [(1, 2), (2, 1)])
def test_a_launcher_that_speaks_only_pmix_is_asked_for_its_size(headrace, save, ranks, commands):
    command = f"{headrace.path} copy {save(VOLUME)} -o out.h5 --force --report report.json"
    script = " && ".join(["unset OMPI_COMM_WORLD_SIZE", *[command] * commands])
    subprocess.run([*MPIRUN, "-n", str(ranks), "sh", "-c", script], check=True, timeout=60)
    assert json.loads(Path("report.json").read_text())["ranks"] == ranks


def test_alone_each_rank_does_its_own_job(headrace, save):
    # mpirun would mix the lines of the two.
    script = f"{headrace.path} stats {save(VOLUME)} --alone --json > $OMPI_COMM_WORLD_RANK.json"
    subprocess.run([*MPIRUN, "-n", "2", "sh", "-c", script], check=True, timeout=60)
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in range(2))
    assert first == second
    assert first["count"] == VOLUME.size


@pytest.fixture
def endless_job(save, has_begun):
    """The launcher, and the process IDs of three ranks that are all at work."""

    def ranks():
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        return [SimpleNamespace(pid=int(pid), poll=job.poll) for pid in children]

    words = OnRanks(3).words("heat", save(VOLUME), "--steps", 10**12, "-o", "out.h5")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as job:
        try:
            while sum(map(has_begun, everyone := ranks())) < 3:
                time.sleep(0.02)
            yield job, [rank.pid for rank in everyone]
        finally:
            job.terminate()


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_leaves_no_output_and_no_hang(endless_job, victim):
    job, ranks = endless_job
    os.kill(ranks[victim], signal.SIGKILL)
    job.communicate(timeout=60)
    assert job.returncode != 0
    assert list(Path().iterdir()) == [Path("in.h5")]


def test_ranks_that_cannot_stop_in_time_do_not_each_say_so(endless_job):
    job, (first, second, stuck) = endless_job
    os.kill(stuck, signal.SIGSTOP)
    for rank in (first, second):
        os.kill(rank, signal.SIGTERM)
    _, message = job.communicate(timeout=60)
    assert job.returncode == 130
    # The launcher may kill the first rank before it has spoken.
    assert message.count("interrupted") <= 1
    assert list(Path().iterdir()) == [Path("in.h5")]


def test_ranks_that_were_all_suspended_go_on_but_one_alone_is_lost(monkeypatch, request):
    monkeypatch.setenv("HEADRACE_RANK_TIMEOUT", "3")
    job, ranks = request.getfixturevalue("endless_job")
    for signal_number in (signal.SIGSTOP, signal.SIGCONT):
        for rank in ranks:
            os.kill(rank, signal_number)
        time.sleep(4)
    assert job.poll() is None
    os.kill(ranks[1], signal.SIGSTOP)
    _, message = job.communicate(timeout=60)
    assert "headrace: rank 1 no longer answers" in message
    assert list(Path().iterdir()) == [Path("in.h5")]


def test_a_timeout_that_is_no_number_is_refused(save, monkeypatch):
    monkeypatch.setenv("HEADRACE_RANK_TIMEOUT", "1m")
    assert "whole seconds" in OnRanks(2)("stats", save(VOLUME), status=2).stderr


def test_ranks_agree_on_a_fill_value(save):
    data = np.ones((9, 4))
    data[8, 3] = np.nan
    ranks = OnRanks(3)
    assert ranks.array("copy", save(data), "--dtype", "u1")[8, 3] == 255
    with h5py.File("result.h5") as file:
        assert file["data"].attrs["_FillValue"] == 255
    data[0, 1] = 255
    job = ("copy", save(data, name="both"), "--dtype", "u1")
    assert "255 at (0, 1) equals the _FillValue" in ranks(*job, "-o", "out.h5", status=1).stderr
    assert ranks.array(*job, "--saturate")[0, 1] == 254


@pytest.mark.parametrize(
    ("output", "sources"),
    [
        ("out.zarr --compress gzip --chunks 2,7,6 --shards 4", ["out.zarr"]),
        ("out.zarr::g/v --zarr-format 2 --chunks 5,14,12", ["out.zarr"]),
        ("out.ome.zarr --levels 3 --chunks 3,4,4", [f"out.ome.zarr::{n}" for n in range(3)]),
        ("out_%02d.tif", ["out_*.tif"]),
    ],
)
def test_ranks_share_outputs_of_many_files(headrace, save, output, sources):
    job = ["gaussian", save(VOLUME), "--sigma", "1", "-o", *output.split()]
    headrace(*job)
    expected = [headrace.array("copy", source) for source in sources]
    names = sorted(Path().iterdir())
    OnRanks(3)("calc", "in.h5", "x + 1", *job[4:], "--force")
    assert headrace.json("stats", sources[0])["sum"] == VOLUME.sum() + VOLUME.size
    OnRanks(3)(*job, "--force")
    for source, values in zip(sources, expected, strict=True):
        np.testing.assert_array_equal(headrace.array("copy", source), values, strict=True)
    failing = ["calc", "in.h5", "x * 1e9", "--dtype", "u1", *job[4:], "--force"]
    assert OnRanks(3)(*failing, status=None).returncode != 0
    np.testing.assert_array_equal(headrace.array("copy", sources[0]), expected[0])
    assert sorted(Path().iterdir()) == names


@pytest.mark.parametrize(
    "chain",
    [
        "calc x>2600 then label --chunk-shape 4,5,12",
        "calc x>2600 then label then regions --chunk-shape 4,5,12",
        "calc x>40 then distance then zoom --factor 1.5 then fft --real --device-memory 256KiB",
        "reduce --op argmax --by keys.npy --axis 0 --chunk-shape 2,1,1",
    ],
)
def test_objects_transforms_and_groups_span_ranks(headrace, save, chain):
    np.save("keys.npy", np.arange(26) % 3)
    step, *rest = chain.split()
    job = (step, save(VOLUME), *rest)
    np.testing.assert_array_equal(OnRanks(3).array(*job), headrace.array(*job), strict=True)

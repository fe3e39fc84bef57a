"""The command line, and what a run says about itself."""

import json
import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "a step is missing"),
        ("blur in.h5", "'blur' is not a step; choose from generate, copy"),
        ("gausian in.h5", "(did you mean 'gaussian'?)"),
        ("copy in.h5 then Hist", "(did you mean 'histogram'?)"),
        ("stats in.h5 --percentile=5", "(did you mean '--percentiles'?)"),
        ("stats in.h5 --checkpoint-every 1", "needs --resume"),
        ("stats in.h5 --resume --checkpoint-every nan", "from 0 to a day"),
        ("scale -- stats in.h5 --resume", "not for scale"),
        ("mean in.h5", "reduce --op mean"),
        ("copy in.h5 then max", "reduce --op max"),
        ("median in.h5 --axis 0", "reduce --op median"),
        ("minimum in.h5 --size 3 --axis=0", "reduce --op min"),
        ("dog in.h5", "'dog' is not a step; choose"),
        ("stats in.h5 --op=1", "does not take '--op=1'; see"),
        ("stats in.h5:data", "as in in.h5::data"),
        ("stats in.h5:/data[0]", "as in in.h5::/data"),
        ("info in.h5:data", "as in in.h5::data"),
        ("copy in.h5 -o out.nc:v", "as in out.nc::v"),
        ("heat in.h5 --steps 1 --alpha 0,1", "with a point"),
        ("gaussian in.h5 --sigma 1,5,1,5,2", "a point for decimals"),
        ("reduce in.h5 --op sum --axis time", "have no names"),
        ("stats", "SOURCE is required"),
        ("stats in.h5 --sigma 2", "stats does not take '--sigma'"),
        ("stats in.h5 -o out.h5", "takes no -o"),
        ("stats in.h5 then copy", "no step can follow"),
        ("generate --shape 2000", "with -o"),
        ("copy in.h5 -o out.h5::data[0:2]", "takes no slices"),
        ("copy in.h5 -o out.NPY::data", "no datasets"),
        ("copy in.h5 -o out.tif --compress gzip", "are for HDF5"),
        ("calc x+1 in.h5::data -o out.h5", "calc takes its source first"),
        ("copy in.h5 -o out.h5 --compress bzip2", "not a compression"),
        ("copy in.h5 -o out.h5 --compress gzip:10", "0 to 9"),
        ("copy in.h5 -o out.h5 --compress lz4:1", "takes no level"),
        ("copy in.h5 -o out.h5 --chunks 4", "for each axis"),
        ("copy in.h5 -o out.h5 --shards 0", "1 to 256 shards"),
        ("generate --shape 2,30000,30000 -o out.h5 --chunks 1,30000,30000", "the limit is 1"),
        ("transpose in.h5 -o out.h5 --axes 0,0", "axes once"),
        ("reduce in.h5 --op sum --axis 5 --plan", "no axis 5"),
        ("reduce in.h5 --op sum --axis 0,0 --plan", "named twice"),
        ("generate --shape 0,4 then reduce --op min --plan", "no minimum"),
        ("bin in.h5 --factor 0 --plan", "1 or more"),
        ("median in.h5 --size 999 --plan", "at most 32768"),
        ("uniform in.h5 --size 0 --plan", "a size is 1 to"),
        ("flatfield in.h5 --dark in.h5 --plan", "either --dark and --flat"),
        ("rescale in.h5 --percentiles 9,1 --plan", "lower one first"),
        ("histogram in.h5 --bins 0", "1 to 1048576 bins"),
        ("histogram in.h5 --range 0,inf", "two finite numbers"),
        ("stats in.h5 --percentiles 101", "0 to 100"),
        ("calc in.h5 x --with x=in.h5 --plan", "is taken"),
        ("calc in.h5 x --with pi=in.h5 --plan", "cannot name an array"),
        ("stats in.h5 --raw 512,512", "not a type and a shape"),
        ("copy in.h5 then", "a step is missing"),
        ("copy in.h5 then stats in.h5", "stats does not take 'in.h5'"),
        ("copy in.h5 then generate --shape 1", "cannot follow"),
        ("copy in.h5 --dtype u1 then stats --dtype f4", "--dtype is given twice"),
        ("gaussian in.h5 -o out.h5", "--sigma is required"),
        ("gaussian in.h5 --sigma two -o out.h5", "--sigma: 'two' is not a number"),
        ("gaussian in.h5 --sigma 1,2,3 -o out.h5", "sigma has 3 values"),
        ("gaussian in.h5 --sigma 1 --mode edge -o out.h5", "not one of constant, mirror"),
        ("generate --shape 4,-1 -o out.h5", "negative"),
        ("generate --shape 1.5 -o out.h5", "not a whole number"),
        ("generate --shape 9999999999,9999999999 -o out.h5", "limit"),
        ("stats in.h5 --device-memory lots", "--device-memory: 'lots' is not a size"),
        ("stats in.h5 --devices gpu", "not a device"),
        ("stats in.h5 --threads 0", "I/O threads"),
        ("stats in.h5 --chunk-shape 2", "for each axis"),
        ("stats in.h5 --scratch nowhere", "nowhere"),
        ("stats in.h5 --exchange nvlink", "not one of auto, host, peer"),
        ("heat in.h5 -o out.h5", "needs --steps or --tolerance"),
        ("heat in.h5 --steps -1 -o out.h5", "the number of steps is 0 to"),
        ("heat in.h5 --tolerance 1 --check-every 0 -o out.h5", "between tests is 1 to"),
        ("copy in.h5 then doctor", "cannot follow"),
        ("doctor -o out.h5", "takes no -o"),
        ("scale", "needs a job after --"),
        ("scale stats in.h5", "needs a job after --"),
        ("scale --", "a step is missing"),
        ("scale -- info in.h5", "cannot be scaled"),
        ("scale --repeat 0 -- stats in.h5", "1 to 1000 times"),
        ("scale --weak --devices cpu,cpu,cpu,cpu -- stats in.h5", "the shape is (3, 4)"),
    ],
)
def test_wrong_usage_is_explained(headrace, save, line, words):
    save(np.zeros((3, 4)))
    assert words in headrace.error(*line.split(), status=2)
    assert not Path("out.h5").exists()


def test_options_stand_anywhere_and_as_people_type_them(headrace, save):
    save(np.arange(12.0).reshape(3, 4))
    typed = "--device-memory '1.5 gb' gaussian --sigma '(1, 2)' in.h5 -q --mode WRAP then copy"
    np.testing.assert_array_equal(
        headrace.array(*shlex.split(typed)),
        headrace.array("gaussian", "in.h5::/data", "--sigma=1,2", "--mode=wrap"),
    )


def test_help_goes_to_standard_output(headrace):
    assert "--device-memory" in headrace("--help").stdout
    assert "--truncate" in headrace("gaussian", "--help").stdout


def test_plan_runs_nothing_and_the_report_bears_it_out(on_devices, save):
    data = np.ones((40, 64, 64), "f4")
    job = ["gaussian", save(data), "--sigma", "1", "-o", "out.h5", "--device-memory", "500KiB"]
    assert "amplification" in on_devices(*job, "--plan").stdout
    plan = on_devices.json(*job, "--plan")
    assert not Path("out.h5").exists()

    done = on_devices(*job, "--report", "report.json", "--trace", "trace.json")
    report = json.loads(Path("report.json").read_text())
    assert done.stdout == ""
    assert f"bottleneck: {report['bottleneck']}" in done.stderr
    assert report["chunks"] == plan["passes"][0]["chunks"] > 1
    assert report["chunks"] == sum(device["chunks"] for device in report["devices"])
    assert report["bytes_written"] == data.nbytes <= report["bytes_read"]
    assert report["peak_host_bytes"] == plan["host_bytes"]
    for device in report["devices"]:
        assert device["peak_bytes"] == plan["passes"][0]["device_bytes"] <= 500 * 1024

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    computed = [event["args"]["chunk"] for event in events if event["name"] == "compute"]
    assert set(computed) == set(range(report["chunks"]))
    # A chunk that another device takes over may be computed twice.
    assert len(computed) == report["chunks"] or len(report["devices"]) > 1


@pytest.mark.parametrize("outputs", ["--report a --trace ./a", "-o a.h5::data --report a.h5"])
def test_one_file_is_not_taken_for_two_outputs(headrace, outputs):
    assert "two outputs" in headrace.error("generate", "--shape", 4, *outputs.split(), status=2)


def test_too_small_a_budget_names_one_that_works(headrace, save):
    job = ["gaussian", save(np.ones((30, 30))), "--sigma", "3", "-o", "out.h5", "--device-memory"]
    budget = headrace.error(*job, "1KiB").split(" is ")[-1].strip()
    headrace(*job, budget)


def test_resident_memory_does_not_grow_with_the_data(headrace):
    def peak_kib(planes):
        budgets = ["--devices", "cpu", "--device-memory", "16MiB", "--host-memory", "16MiB"]
        headrace("generate", "--shape", f"{planes},512,512", "--pattern", "noise", "-o", "in.h5")
        # A child's count starts from its parent's size at the fork, so the parent must be small.
        job = headrace.words("gaussian", "in.h5", "--sigma", "1", "-q", "-o", "out.h5", *budgets)
        timed = subprocess.run(["time", "-f", "%M", *job], capture_output=True, check=True)
        Path("in.h5").unlink()
        Path("out.h5").unlink()
        return int(timed.stderr)

    assert peak_kib(320) < peak_kib(32) + 32 * 1024


def test_a_report_never_replaces_data(headrace, save):
    save([1])
    assert "other than an earlier report" in headrace.error("stats", "in.h5", "--report", "in.h5")
    assert "No such file" in headrace.error("stats", "in.h5", "--trace", "absent/trace.json")
    assert headrace("stats", "in.h5", "--quiet").stderr == ""


def test_progress_is_drawn_only_on_a_terminal(headrace):
    job = ["generate", "--shape", "100,100", "--chunk-shape", "10,100", "then", "stats"]
    assert "left" not in headrace(*job).stderr
    screen, terminal = pty.openpty()
    subprocess.run(headrace.words(*job), stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert " 10% " in shown
    assert re.search(r"GB/s  \d+:\d\d left", shown)

"""What the command says and does with several cards, on the stand-in for CUDA's runtime."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import BIN, Command, OnStandIn

VOLUME = np.random.default_rng(5).integers(0, 4000, (40, 24, 36), dtype="u2")


class WithWatchdog(Command):
    path = BIN / "headrace_with_watchdog"


pytestmark = pytest.mark.skipif(not OnStandIn.path.exists(), reason="the build has no CUDA")


@pytest.mark.parametrize("cards", [2, 5, 8])
@pytest.mark.parametrize(
    "chain",
    [
        "gaussian --sigma 2 --mode wrap --chunk-shape 5,8,36",
        "heat --steps 30 --mode wrap then transpose",
        "heat --steps 30 --exchange host --pinned-memory 0",
        "heat --steps 30 --device-memory 24KiB",
        "sort --chunk-shape 2048",
        "median --size 3 then rescale --dtype uint8 --decode gpu",
    ],
)
def test_cards_give_what_the_cpu_does(save, cards, chain):
    step, *rest = chain.split()
    job = (step, save(VOLUME, chunks=(4, 24, 36), shuffle=True, compression="gzip"), *rest)
    on_cpu = [word for word in job if word not in ("--decode", "gpu")]
    expected = Command("--devices", "cpu").array(*on_cpu)
    np.testing.assert_array_equal(OnStandIn(f"cards={cards}").array(*job), expected, strict=True)


@pytest.mark.parametrize(
    ("devices", "ending"),
    [
        ("cpu", "cpu"),
        ("cpu,cpu", "2 x cpu"),
        ("all", "gpu 0 (stand-in), gpu 1 (stand-in)"),
        ("1/4", "4 x a share of gpu 1 (stand-in)"),
        ("1,cpu --chunk-shape 40,24,36", None),
    ],
)
def test_the_closing_line_names_the_devices_that_ran(save, devices, ending):
    headrace = OnStandIn("cards=2", "--devices", *devices.split())
    job = ("heat", save(VOLUME), "--steps", 2) if ending else ("copy", save(VOLUME))
    named = headrace(*job, "-o", "out.h5").stderr.strip().split("; ran on ")[1]
    assert named in ([ending] if ending else ["cpu", "gpu 1 (stand-in)"])


@pytest.mark.parametrize("fault", ["busy=1", "free=1:0", "free=1:40MiB", "pascal=1"])
def test_a_card_that_is_left_out_is_named_and_shrinks_no_chunk(save, fault):
    headrace = OnStandIn(f"cards=3 {fault}")
    job = ("generate", "--shape", "512,1024,1024", "then", "stats", "--host-memory", "1GiB")
    assert headrace.json(*job, "--plan") == OnStandIn("cards=3", "--devices", "0,2").json(
        *job, "--plan"
    )
    small = ("stats", save(VOLUME))
    for words in (small, (*small, "--plan")):
        assert headrace(*words).stderr.startswith("headrace: warning: gpu 1 (stand-in) ")
    assert "it is left out" in headrace("scale", "--repeat", 1, "--", *small).stdout


def test_a_faulty_driver_is_an_error_unless_the_cpu_is_asked_for(save):
    job = ("copy", save(VOLUME), "-o", "out.h5")
    for driver, status in [("old", "InsufficientDriver"), ("mismatched", "SystemDriverMismatch")]:
        message = OnStandIn(f"driver={driver}").error(*job)
        assert f"(cudaError{status})" in message
        assert "--devices cpu" in message
        assert not Path("out.h5").exists()
    for hidden in ("", "-1"):
        done = OnStandIn("driver=old", CUDA_VISIBLE_DEVICES=hidden)(*job, "--force")
        assert done.stderr.endswith("ran on cpu\n")


def test_a_peer_copy_that_never_ends_meets_its_deadline(save):
    # They run side by side, since each sits out the deadline. The pattern takes eight copies.
    job = ("heat", save(VOLUME), "--steps", 50, "-o", "out.h5")
    with ThreadPoolExecutor(3) as pool:
        doctor = pool.submit(OnStandIn("cards=2 route=1>0:hangs"), "doctor")
        at_first = pool.submit(OnStandIn("cards=3 route=1>0:hangs").error, *job)
        later = pool.submit(OnStandIn("cards=3 route=1>0:hangs:20").error, *job)
    for message in (doctor.result().stdout, at_first.result(), later.result()):
        assert "a peer copy from gpu 1 to gpu 0 has not ended" in message
        assert "--exchange host" in message
    assert "testing peer copies" not in later.result()
    assert list(Path().iterdir()) == [Path("in.h5")]
    OnStandIn("cards=3 route=1>0:hangs")(*job, "--exchange", "host")


SMALL = ("--shape", "48,20,36")


def test_check_tries_each_card_and_both_directions_of_each_pair():
    check = OnStandIn("cards=3 route=0>2:absent route=2>1:1d").json("check", *SMALL)
    assert [(each["devices"], each["routes"]) for each in check["results"]] == [
        *[(device, []) for device in ("0", "cpu", "1", "2")],
        ("0,1", ["0>1 peer", "1>0 peer"]),
        ("0,2", ["0>2 host", "2>0 peer"]),
        ("1,2", ["1>2 peer", "2>1 host"]),
        ("0,1,2", ["host", "peer"]),
        ("0,1,2", ["host"]),
    ]
    assert not any(each["faults"] for each in check["results"])
    assert any("deliver wrong bytes" in finding for finding in check["machine"]["findings"])
    assert [run["devices"] for run in check["scaling"]["runs"]] == [1, 2, 3]
    assert list(Path().iterdir()) == [Path("scaling.svg")]


def test_check_names_a_card_that_gives_wrong_results():
    done = OnStandIn("cards=3 flips=2")("check", *SMALL, "--devices", "1,2", status=1)
    rows = done.stdout.split("against those of gpu 1\n")[1].splitlines()
    assert rows[1].split() == ["1", "equal"]
    assert rows[3].split()[:2] == ["2", "WRONG:"]
    # A filter may round a wrong low bit away, which a transpose cannot.
    assert "transpose differs in " in rows[3]
    assert done.stderr.startswith("headrace: on --devices 2, against gpu 1: ")
    assert "suspect" not in done.stderr


def test_check_finds_a_single_card_that_is_always_wrong():
    done = OnStandIn("cards=1 flips=0")("check", *SMALL, "--json", status=1)
    faults = {each["devices"]: each["faults"] for each in json.loads(done.stdout)["results"]}
    assert not faults["0"]
    assert any(fault.startswith("transpose differs") for fault in faults["cpu"])
    assert "no other device agrees with gpu 0" in done.stderr


def test_check_reports_a_route_that_corrupts_only_after_its_first_test():
    assert "deliver wrong bytes" in OnStandIn("cards=2 route=0>1:2d:2")("check", *SMALL).stdout


def test_check_leaves_peer_routes_alone_if_told_to():
    check = OnStandIn("cards=2 route=0>1:hangs").json("check", *SMALL, "--exchange", "host")
    assert check["results"][-1]["routes"] == ["0>1 host", "1>0 host"]


def test_check_does_not_pass_what_it_could_not_try():
    assert "no GPU to check" in OnStandIn("cards=0")("check", *SMALL, status=1).stderr
    assert "gpu 1 (stand-in) " in OnStandIn("cards=2 busy=1")("check", *SMALL, status=1).stderr
    for shape in ("0,8,8", "99999,99999,99999"):
        assert "--shape" in OnStandIn("cards=1").error("check", "--shape", shape, status=2)


LONG_KERNELS = [
    "median --size 7",
    "median --size 3",
    "gaussian --sigma 9",
    "maximum --size 9",
    "calc sin(x)",
    "heat --steps 2",
    "reduce --op median --axis 0",
]


@pytest.mark.parametrize("chain", LONG_KERNELS)
def test_no_launch_meets_a_displays_watchdog(save, chain):
    # Launches of 1,000 blocks are too long, and the kernels compute nothing.
    step, *rest = chain.split()
    shape = (1024, 2, 1024) if step == "reduce" else (128, 256, 256)
    job = (step, save(np.zeros(shape, "f4")), *rest, "--chunk-shape", ",".join(map(str, shape)))
    OnStandIn("cards=1 display=0 block_us=2000")(*job, "-o", "out.h5")


@pytest.mark.parametrize("chain", [*LONG_KERNELS, "stats"])
def test_launches_in_parts_give_the_same_bits_on_a_real_gpu(headrace, has_gpu, save, chain):
    if not has_gpu:
        pytest.skip("there is no GPU")
    step, *rest = chain.split()
    job = (step, save(np.random.default_rng(1).random((1030, 30, 131), "f4")), *rest)
    if step == "stats":
        assert WithWatchdog().json(*job) == headrace.json(*job)
    else:
        np.testing.assert_array_equal(WithWatchdog().array(*job), headrace.array(*job))

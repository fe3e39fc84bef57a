"""Interrupting, exiting and forking in the middle of a run."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ENDLESS = """
import os, sys, threading, time, warnings, numpy as np, headrace as hr
began = threading.Event()
def slow(block):
    began.set()
    time.sleep(0.002)
    return block
runtime = hr.Runtime(sys.argv[1], device_memory="1MiB", progress=True).__enter__()
endless = hr.map_chunks(slow, np.broadcast_to(hr.asarray(np.ones(1000, "u1")), (10**6, 1000)))
def in_background():
    def write():
        try: endless.write("out.h5", compress="lz4")
        except hr.CancelledError: pass
    threading.Thread(target=write, daemon=True).start()
    began.wait()
"""


def start(code, devices):
    words = [sys.executable, "-c", ENDLESS + code, devices]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def ends_cleanly(code, devices, status=0):
    with start(code, devices) as process:
        printed, errors = process.communicate(timeout=60)
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    assert not list(Path().iterdir())
    return printed, errors


def test_ctrl_c_stops_a_run_and_the_runtime_goes_on(devices):
    # A shell starts a job in the background with SIGINT ignored, and Python then leaves it so.
    code = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=lambda: began.wait() and print(flush=True)).start()
try: endless.write("out.h5", compress="lz4")
except KeyboardInterrupt: print(int(hr.asarray([3, 4]).sum()))
"""
    with start(code, devices) as process:
        process.stdout.readline()
        time.sleep(1.3)
        process.send_signal(signal.SIGINT)
        printed, errors = process.communicate(timeout=60)
    assert (process.returncode, printed) == (0, "7\n"), errors
    assert "%" in errors
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "code", ["in_background()", "blocks = hr.chunks(endless, (10,)); next(blocks)"]
)
def test_python_exits_in_the_middle_of_a_run(devices, code):
    ends_cleanly(code + "; sys.exit(3)", devices, status=3)


def test_a_child_that_is_forked_in_a_run_is_told_so_and_exits(devices):
    code = """
in_background()
warnings.simplefilter("ignore", DeprecationWarning)
for _ in range(5):
    if os.fork() == 0:
        try: endless.sum().compute()
        except hr.DeviceError as error: sys.exit(5 if "spawn" in str(error) else 6)
    print(os.waitstatus_to_exitcode(os.wait()[1]), end="", flush=True)
"""
    assert ends_cleanly(code, devices)[0] == "55555"


def test_a_child_that_is_forked_between_runs_computes():
    code = """
x = hr.ndimage.uniform_filter(np.ones((300, 300)), 3).persist()
warnings.simplefilter("ignore", DeprecationWarning)
if os.fork() == 0:
    with hr.Runtime("cpu"):
        sys.exit(int(hr.ndimage.uniform_filter(np.full((300, 300), 5), 3).max()))
print(os.waitstatus_to_exitcode(os.wait()[1]), int(x.max()))
"""
    assert ends_cleanly(code, "cpu")[0] == "5 1\n"

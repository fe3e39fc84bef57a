"""Ranks on hosts of their own: network namespaces, joined by veth pairs to a bridge."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import Command
from test_ranks import MPIRUN, VOLUME, _with_mpi  # noqa: F401

HOSTS = 3

# mpirun calls it in place of ssh, which would not pass the timeout on either.
AGENT = """#!/bin/sh
host=$1
shift
unset HEADRACE_RANK_TIMEOUT
exec ip netns exec "{prefix}${{host##*.}}" unshare --uts sh -c "hostname host${{host##*.}}; $*"
"""


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def kill_all(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Network(Command):
    """The hosts are 1 to HOSTS, and the bridge is in a namespace of its own, number 0."""

    def __init__(self, folder):
        super().__init__("--devices", "cpu")
        self.prefix = f"headrace-{os.getpid()}-"
        self.messages = folder / "messages"
        self.agent = folder / "agent"
        self.agent.write_text(AGENT.format(prefix=self.prefix))
        self.agent.chmod(0o755)

    def on(self, host, words):
        return ip("-n", f"{self.prefix}{host}", *words.split())

    def connect(self):
        self.on(0, "link add name switch up type bridge")
        for host in range(1, HOSTS + 1):
            ip("netns", "add", f"{self.prefix}{host}")
            self.on(0, f"link add port{host} type veth peer name eth0 netns {self.prefix}{host}")
            self.on(0, f"link set port{host} master switch up")
            self.on(host, f"address add 192.0.2.{host}/24 dev eth0")
            self.on(host, "link set eth0 up")
            self.on(host, "link set lo up")

    def cut(self, host):
        """The host's own interface stays up, so its packets vanish and no call fails."""
        self.on(0, f"link set port{host} nomaster")

    def processes(self):
        return [
            int(pid)
            for host in range(1, HOSTS + 1)
            for pid in ip("netns", "pids", f"{self.prefix}{host}").split()
        ]

    def ranks(self):
        def runs_headrace(pid):
            try:
                return Path(f"/proc/{pid}/exe").readlink() == self.path
            except OSError:
                return False

        return [pid for pid in self.processes() if runs_headrace(pid)]

    def words(self, *words):
        hosts = ",".join(f"192.0.2.{host}" for host in range(1, HOSTS + 1))
        settings = {"plm_rsh_agent": self.agent, "plm_rsh_no_tree_spawn": 1, "btl": "self,tcp"}
        options = [word for name, value in settings.items() for word in ("--mca", name, str(value))]
        launch = [*MPIRUN, "--host", hosts, *options]
        return ["ip", "netns", "exec", f"{self.prefix}1", *launch, *super().words(*words)]


@pytest.fixture
def network(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HEADRACE_RANK_TIMEOUT", "60")
    network = Network(tmp_path_factory.mktemp("network"))
    try:
        ip("netns", "add", f"{network.prefix}0")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("network namespaces need iproute2 and root")
    try:
        network.connect()
        yield network
    finally:
        for line in ip("netns", "list").splitlines():
            if (name := line.split()[0]).startswith(network.prefix):
                kill_all(map(int, ip("netns", "pids", name).split()))
                ip("netns", "delete", name)


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    "chain",
    ["heat --steps 50 --mode wrap then transpose", "heat --steps 50 --device-memory 64KiB"],
)
def test_hosts_give_what_one_process_does(headrace, save, network, chain):
    step, *rest = chain.split()
    job = (step, save(VOLUME), *rest)
    np.testing.assert_array_equal(network.array(*job), headrace.array(*job), strict=True)
    assert len(list(Path().glob("*.shard-*"))) == HOSTS


@pytest.fixture
def endless_job(save, network, has_begun):
    """Returns a function that gives the launcher, once all of its ranks are at work."""

    def start(*options):
        def all_are_at_work():
            ranks = [SimpleNamespace(pid=pid, poll=job.poll) for pid in network.ranks()]
            return sum(map(has_begun, ranks)) == HOSTS

        words = network.words("heat", save(VOLUME), "--steps", 10**9, *options)
        messages = stack.enter_context(network.messages.open("w"))
        job = stack.enter_context(subprocess.Popen(words, stderr=messages))
        stack.callback(lambda: kill_all(network.processes()))
        wait_until(all_are_at_work, 60)
        return job

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("victim", "options"), [(3, "-o out.h5"), (1, "-o out.zarr --device-memory 64KiB")]
)
def test_a_cut_link_ends_all_ranks_with_no_output(
    network, endless_job, monkeypatch, victim, options
):
    monkeypatch.setenv("HEADRACE_RANK_TIMEOUT", "5")
    endless_job(*options.split())
    network.cut(victim)
    wait_until(lambda: not network.ranks(), 30)
    lost = "[12]" if victim == 1 else victim - 1
    cause = f"headrace: rank {lost} no longer answers"
    wait_until(lambda: re.search(cause, network.messages.read_text()), 10)
    assert list(Path().iterdir()) == [Path("in.h5")]


def test_with_the_manuals_settings_the_launcher_ends_too(network, endless_job, monkeypatch):
    for setting in ("time", "intvl", "probes"):
        monkeypatch.setenv(f"OMPI_MCA_oob_tcp_keepalive_{setting}", "2")
    job = endless_job("-o", "out.h5")
    network.cut(3)
    assert job.wait(40) != 0
    wait_until(lambda: not network.processes(), 20)
    assert list(Path().iterdir()) == [Path("in.h5")]

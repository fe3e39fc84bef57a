"""A destination is either as it was or complete."""

import resource
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_an_existing_dataset_needs_force(headrace, save):
    save([1, 2], "out.h5")
    before = folder()
    assert "--force" in headrace.error("generate", "--shape", "5", "-o", "out.h5")
    assert folder() == before
    headrace("generate", "--shape", "5", "-o", "out.h5", "--force", "--sync")
    assert headrace.json("stats", "out.h5")["count"] == 5


def test_the_input_file_keeps_its_other_objects_and_its_permissions(headrace):
    with h5py.File("in.h5", "w", userblock_size=512) as file:
        file["scan/data"] = np.arange(100_000)
        file["scan"].attrs["units"] = "counts"
    Path("in.h5").chmod(0o640)
    Path("link.h5").symlink_to("in.h5")

    headrace("copy", "in.h5::scan/data[::2]", "-o", "link.h5::new/é/even")
    headrace("copy", "in.h5::scan/data[5:]", "-o", "in.h5::scan/data", "--force")

    with h5py.File("in.h5") as file:
        np.testing.assert_array_equal(file["new/é/even"], np.arange(0, 100_000, 2))
        np.testing.assert_array_equal(file["scan/data"], np.arange(5, 100_000))
        assert (file["scan"].attrs["units"], file.userblock_size) == ("counts", 512)
    assert Path("in.h5").stat().st_mode & 0o777 == 0o640
    assert Path("link.h5").is_symlink()


def test_force_keeps_the_attributes_of_a_file_with_one_dataset(headrace, save):
    save([1], "out.h5")
    with h5py.File("out.h5", "a") as file:
        file.attrs["author"] = "someone"
    headrace("generate", "--shape", "5", "-o", "out.h5", "--force")
    with h5py.File("out.h5") as file:
        assert file.attrs["author"] == "someone"


@pytest.mark.parametrize(
    ("destination", "words"),
    [
        ("out.h5::group", "is a group"),
        ("out.h5::/", "is a group"),
        ("out.h5::group/line/below", "/group/line is not a group"),
        ("out.h5::elsewhere/new", "is a link into"),
        ("notes.txt", "not an HDF5 file"),
        ("absent/out.h5", "No such file"),
        (".", "not a regular file"),
    ],
)
def test_force_replaces_nothing_but_a_dataset(headrace, save, destination, words):
    save([1], "out.h5", "group/line")
    save([2], "other.h5")
    with h5py.File("out.h5", "a") as file:
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
    Path("notes.txt").write_text("hello")
    before = folder()
    assert words in headrace.error("generate", "--shape", "5", "-o", destination, "--force")
    assert folder() == before


def test_an_empty_file_is_a_new_one(headrace):
    Path("out.h5").touch()
    headrace("generate", "--shape", "5", "-o", "out.h5")
    assert headrace.json("stats", "out.h5")["count"] == 5


@pytest.mark.parametrize(
    "options", [[], ["--compress", "lz4", "--chunks", "10,100"], ["--shards", "2"]]
)
def test_running_out_of_room_leaves_the_destination_as_it_was(headrace, save, options):
    save([1], "out.h5")
    before = folder()
    message = headrace.error(
        *["generate", "--shape", "1000,1000", "-o", "out.h5::big", *options],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert "File too large" in message
    assert folder() == before


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("options", [[], ["--chunks", "1,20000", "--shards", "3"]])
def test_an_interrupt_leaves_nothing(headrace, has_begun, interrupt, options):
    slow = [*options, "generate", "--shape", "3000,20000", "then", "gaussian", "--sigma", "0,900"]
    words = headrace.words(*slow, "--devices", "cpu", "--chunk-shape", "1,20000", "-o", "out.h5")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as job:
        while not has_begun(job):
            time.sleep(0.01)
        job.send_signal(interrupt)
        message = job.stderr.read()
    assert (job.returncode, message) == (130, "headrace: interrupted\n")
    assert folder() == {}


@pytest.mark.parametrize("options", [[], ["--compress", "gzip"], ["--shards", "2"]])
def test_jobs_that_add_to_one_file_at_once_all_arrive(headrace, options):
    jobs = [
        subprocess.Popen(
            headrace.words("generate", "--shape", f"{n},9999", "-o", f"out.h5::{n}", *options)
        )
        for n in range(1, 7)
    ]
    assert [job.wait() for job in jobs] == [0] * 6
    with h5py.File("out.h5") as file:
        assert {name: len(file[name]) for name in file} == {str(n): n for n in range(1, 7)}


@pytest.mark.parametrize(
    "name", ["x.tsv", "x.n5/", "x.MRC", "x.jpg", "x.nii.gz", "x.npz", "x.mat::a"]
)
def test_the_ending_of_another_format_is_refused(headrace, name):
    assert "does not write" in headrace.error("generate", "--shape", "5", "-o", name, status=2)
    assert folder() == {}


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--report", '{\n "cells": [],\n "nbformat": 4\n}'),
        ("--report", '{\n  "seconds": 3\n}'),
        ("--trace", "{}"),
        ("--trace", "\n"),
        ("--plot", '<svg xmlns="http://www.w3.org/2000/svg"><circle r="1"/></svg>'),
    ],
)
def test_a_report_or_a_plot_replaces_only_its_like(headrace, save, option, text):
    job = ["histogram", save([1, 2]), option]
    Path("notes").write_text(text)
    assert "something other" in headrace.error(*job, "notes")
    assert Path("notes").read_text() == text
    for _ in range(2):
        headrace(*job, "own")


@pytest.mark.parametrize(
    ("words", "extents"),
    [
        ("bin in.h5 --factor 64", "a factor of 64 leaves nothing of axis 0 of (45, 120)"),
        ("copy in.h5[:,1850:1855]", "1850:1855 selects nothing of axis 1, of length 120"),
        ("copy in.h5[9:3]", "9:3 selects nothing of axis 0, of length 45"),
    ],
)
def test_a_job_that_would_leave_nothing_of_its_input_is_wrong_usage(headrace, save, words, extents):
    save(np.ones((45, 120)))
    assert extents in headrace.error(*words.split(), "-o", "out.h5", status=2)
    assert not Path("out.h5").exists()

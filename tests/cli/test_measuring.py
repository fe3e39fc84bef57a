"""The commands that measure a machine and a job, and the record of exchanges."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

THREE = ["--devices", "cpu,cpu,cpu"]


@pytest.fixture
def volume(save):
    return save(np.random.default_rng(0).random((31, 40, 50), "f4"))


@pytest.mark.parametrize(("exchange", "route"), [("auto", "local"), ("host", "host")])
def test_exchanges_are_reported_and_traced(headrace, volume, exchange, route):
    job = ["heat", volume, "--steps", 6, "-o", "out.h5", *THREE, "--exchange", exchange]
    report = headrace.json(*job, "--trace", "trace.json")
    assert report["steps"] == 6
    assert {each["route"] for each in report["exchanges"]} == {route}
    assert report["exchange_bytes"] == sum(each["bytes"] for each in report["exchanges"])
    assert report["exchange_bytes"] >= 6 * 4 * 4 * 40 * 50
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {each["args"]["chunk"] for each in events if each["name"] == "exchange"} >= {1, 6}


def test_scale_times_each_number_of_devices_and_keeps_no_output(headrace, volume):
    job = ["gaussian", volume, "--sigma", 1, "then", "heat", "--steps", 3, "-o", "out.h5"]
    scaling = headrace.json(*THREE, "scale", "--repeat", 2, "--", *job)
    runs = scaling["runs"]
    assert [run["devices"] for run in runs] == [1, 2, 3]
    for run in runs:
        assert run["speedup"] == pytest.approx(runs[0]["seconds"] / run["seconds"])
        assert run["efficiency"] == pytest.approx(run["speedup"] / run["devices"])
    assert [point["devices"] for point in scaling["projections"]] == [2, 4, 8]
    assert all(point["seconds_from_disk"] >= point["seconds"] for point in scaling["projections"])
    assert scaling["projection_with_half_the_cores"]["speedup"] <= 1 + 1e-9
    assert scaling["shared_hardware"]
    assert [path.name for path in Path().iterdir()] == ["in.h5"]


@pytest.mark.parametrize("destination", ["out.h5", "in.h5::other", "out.zarr", "out_%d.tif"])
def test_scale_leaves_a_destination_that_exists_as_it_was(headrace, volume, destination):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    headrace("copy", volume, "-o", destination)
    before = contents()
    headrace("scale", "--repeat", 1, "--", "calc", f"{volume}[:9]", "x + 1", "-o", destination)
    assert contents() == before


def test_weak_scaling_gives_each_device_an_equal_part(headrace, volume):
    job = ["stats", volume, *THREE, "--chunk-shape", "1,40,50", "--report", "last.json"]
    runs = headrace.json("scale", "--weak", "--", *job)["runs"]
    assert runs[2]["efficiency"] == pytest.approx(runs[0]["seconds"] / runs[2]["seconds"])
    last = json.loads(Path("last.json").read_text())
    assert last["chunks"] == 30
    assert last["bytes_read"] - last["bytes_taken_over"] == 4 * 30 * 40 * 50


def test_scale_labels_its_projection_in_the_table_and_the_plot(headrace, volume):
    for _ in range(2):
        table = headrace("scale", "--plot", "plot.svg", "--", "copy", volume, *THREE).stdout
    assert "Projection, not measured" in table
    assert "not several GPUs" in table
    plot = ElementTree.parse("plot.svg")
    marks = [title.text.split(":")[0] for title in plot.iterfind(".//{*}circle/{*}title")]
    assert marks.count("measured on parts of one card or CPU") == 3
    assert marks.count("projection for separate devices") == 4


def test_a_plot_replaces_nothing_but_a_plot(headrace, volume):
    before = Path("in.h5").read_bytes()
    assert "something other" in headrace.error("scale", "--plot", "in.h5", "--", "stats", volume)
    assert Path("in.h5").read_bytes() == before


def test_doctor_measures_a_folder_and_leaves_it_empty(headrace, has_gpu):
    Path("a disk").mkdir()
    checkup = headrace.json("doctor", "a disk")
    assert checkup["folder"]["path"] == str(Path("a disk").resolve())
    assert min(checkup["folder"][rate] for rate in ["disk_read", "disk_write", "cached_read"]) > 0
    assert not any(Path("a disk").iterdir())
    assert bool(checkup["gpus"]) == has_gpu
    assert any("Jobs run on the CPU" in finding for finding in checkup["findings"]) != has_gpu


def test_doctor_explains_a_folder_that_it_cannot_use(headrace):
    assert "nowhere is not a folder" in headrace.error("doctor", "nowhere")
    assert "The folder was not measured" in headrace("doctor", "/proc", "--devices", "cpu").stdout

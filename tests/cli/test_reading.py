"""Files as h5py writes them, read through the direct path and through libhdf5."""

import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

DATA = np.arange(6 * 11 * 13).reshape(6, 11, 13) % 120
NEWER = {"libver": ("v110", "v110")}


def read_path(headrace, path="in.h5"):
    return headrace.json("info", path)["datasets"][0]["read_path"]


@pytest.mark.parametrize(
    ("file_options", "options", "path"),
    [
        ({}, {}, "direct"),
        ({"userblock_size": 1024}, {}, "direct"),
        ({}, {"chunks": (4, 5, 6)}, "direct"),
        (NEWER, {"chunks": (4, 5, 6)}, "direct"),
        (NEWER, {"chunks": DATA.shape}, "direct"),
        (NEWER, {"chunks": (4, 5, 6), "maxshape": (None, 11, 40)}, "direct"),
        (NEWER, {"chunks": (4, 5, 6), "maxshape": (6, None, None)}, "direct"),
        (NEWER, {"chunks": (4, 5, 6), "maxshape": (6, None, 13)}, "H5Dread"),
        ({"userblock_size": 1024}, {"chunks": (4, 5, 6)}, "H5Dread"),
        ({}, {"chunks": (4, 5, 6), "compression": "gzip", "shuffle": True}, "direct"),
        ({"userblock_size": 1024}, {"chunks": (4, 5, 6), "compression": "gzip"}, "direct"),
        (NEWER, {"chunks": (4, 5, 6), "maxshape": (6, None, 13), "fletcher32": True}, "direct"),
        ({}, {"chunks": (4, 5, 6), "scaleoffset": 0}, "H5Dread"),
        ({}, {"external": [("raw.bin", 16, h5py.h5f.UNLIMITED)]}, "H5Dread"),
    ],
)
def test_every_layout_with_slices(headrace, file_options, options, path):
    with h5py.File("in.h5", "w", **file_options) as file:
        file.create_dataset("data", data=DATA.astype(">i4"), **options)
    assert read_path(headrace) == path
    for text, slices in {
        "": np.s_[...],
        "[1:, 3:10, 5:]": np.s_[1:, 3:10, 5:],
        "[::5,1::2,2::7]": np.s_[::5, 1::2, 2::7],
        "[-1, ..., :-3]": np.s_[-1, ..., :-3],
        "[...,4]": np.s_[..., 4],
        "[2,3,4]": np.s_[2, 3, 4],
        "[-99:99,]": np.s_[-99:99],
    }.items():
        result = headrace.array("copy", f"in.h5::/data{text}", "--device-memory", "6KiB")
        assert result.shape == DATA[slices].shape
        np.testing.assert_array_equal(result, DATA[slices])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8"])
def test_every_type_in_either_byte_order(headrace, save, dtype, order):
    data = DATA.astype(order + dtype)
    result = headrace.array("copy", save(data))
    assert result.dtype == dtype
    np.testing.assert_array_equal(result, data)


def test_odd_types_are_converted(headrace, save):
    packed = h5py.h5t.STD_I32BE.copy()
    packed.set_precision(19)
    packed.set_offset(3)
    with h5py.File("in.h5", "w") as file:
        h5py.h5d.create(file.id, b"packed", packed, h5py.h5s.create_simple((2,)))
        file["packed"][:] = [-5, 900]
    assert headrace.array("copy", "in.h5::packed").tolist() == [-5, 900]
    colours = save([4, 1], name="colours", dtype=h5py.enum_dtype({"red": 1, "blue": 4}, "i2"))
    assert headrace.array("copy", colours).tolist() == [4, 1]
    assert headrace.array("copy", save(np.longdouble([1.5]), name="long")).tolist() == [1.5]


@pytest.mark.parametrize("options", [{}, {"chunks": (2, 2)}, {"chunks": (2, 2), "shuffle": True}])
def test_unwritten_parts_hold_the_fill_value(headrace, options):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("blank", (5, 5), "i2", fillvalue=7, **options)
        file.create_dataset("sparse", (5, 5), "i2", fillvalue=7, **options)[3, 3] = 0
    assert headrace.json("stats", "in.h5::blank")["sum"] == 175
    assert headrace.json("stats", "in.h5::sparse")["sum"] == 168


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_many_storage_chunks_of_which_some_are_unwritten(headrace, compression):
    with h5py.File("in.h5", "w") as file:
        data = file.create_dataset(
            "data", (30_000,), "i4", chunks=(1,), compression=compression, fillvalue=-1
        )
        data[:29_000] = np.arange(29_000)
        expected = data[()]
    np.testing.assert_array_equal(headrace.array("copy", "in.h5"), expected)


def test_a_storage_chunk_past_the_host_budget_is_refused(headrace, save):
    source = save(np.ones(2**20, "f4"), chunks=(2**20,), compression="gzip")
    message = headrace.error("stats", source, "--host-memory", "8MiB")
    enough = re.search(r"; (\S+ MiB) would do", message)[1]
    budgets = ["--host-memory", enough, "--device-memory", "1MiB"]
    assert headrace.json("stats", source, *budgets)["sum"] == 2**20


def test_links_and_virtual_datasets_lead_to_other_files(headrace, save):
    Path("scans").mkdir()
    save(DATA, "scans/part.h5")
    layout = h5py.VirtualLayout(DATA.shape, DATA.dtype)
    layout[:] = h5py.VirtualSource("part.h5", "data", DATA.shape)
    with h5py.File("scans/all.h5", "w") as file:
        file["linked"] = h5py.ExternalLink("part.h5", "data")
        file.create_virtual_dataset("virtual", layout)
    for name in ["linked", "virtual"]:
        np.testing.assert_array_equal(headrace.array("copy", f"scans/all.h5::{name}"), DATA)

    Path("scans/part.h5").unlink()
    for name in ["linked", "virtual"]:
        assert "part.h5" in headrace.error("stats", f"scans/all.h5::{name}")


def test_names_may_hold_brackets_colons_spaces_and_accents(headrace, save):
    save([1, 2, 3], "mesure: é [1].h5", "x")
    assert headrace.json("stats", "mesure: é [1].h5[::2]")["sum"] == 4
    save([10], "mesure: é [1].h5", "x[0]")
    assert headrace.json("stats", "mesure: é [1].h5::x[0]")["sum"] == 10
    assert headrace.json("stats", "mesure: é [1].h5::/x[1]")["sum"] == 2


def test_the_dataset_may_be_left_out_only_if_there_is_one_choice(headrace, save):
    save("a note", name="title")
    assert "no numeric dataset" in headrace.error("stats", "in.h5")
    save([1, 2], name="entry/a")
    assert headrace.json("stats", "in.h5")["sum"] == 3
    save([3], name="entry/b")
    assert "/entry/a, /entry/b" in headrace.error("stats", "in.h5")


def test_nexus_names_the_dataset_by_default(headrace, save):
    for name in ["a/plot/counts", "a/plot/angles", "b/plot/counts", "b/other/counts"]:
        save([len(name)], name=name)
    with h5py.File("in.h5", "a") as file:
        file["a"].attrs["NX_class"] = np.bytes_("NXentry")
        file["a/plot"].attrs["NX_class"] = np.bytes_("NXdata")
        file["a/plot/angles"].attrs["signal"] = 1
    assert headrace.json("copy", "in.h5", "--plan")["passes"][0]["sources"] == [
        "in.h5::/a/plot/angles"
    ]
    with h5py.File("in.h5", "a") as file:
        file.attrs["default"] = "b"
        file["b"].attrs["default"] = "other"
        file["b/other"].attrs["signal"] = "counts"
    assert headrace.json("copy", "in.h5", "--plan")["passes"][0]["sources"] == [
        "in.h5::/b/other/counts"
    ]
    with h5py.File("in.h5", "a") as file:
        file["b"].attrs["default"] = "."
    assert "4 numeric datasets" in headrace.error("stats", "in.h5")


@pytest.mark.parametrize(
    ("source", "words", "status"),
    [
        ("absent.h5", "absent.h5: No such file", 1),
        ("notes.txt", "not an HDF5 file", 1),
        (".", "it is a folder", 1),
        ("cut.h5::group/line", "truncated", 1),
        ("in.h5::nothing/here", "in.h5::/nothing/here: there is no such dataset", 1),
        ("in.h5::grop/Lines", "(did you mean '/group/line'?)", 1),
        ("in.h5::line", "(did you mean '/group/line'?)", 1),
        ("in.h5::group", "is a group", 1),
        ("in.h5::text", "its type is string", 1),
        ("in.h5::waves", "takes real numbers, but the array holds complex128", 2),
        ("in.h5::records", "its type is compound", 1),
        ("in.h5::deep", "at most 8 axes", 1),
        ("in.h5::exotic", "filter 405", 1),
        ("in.h5::exotic", "HDF5_PLUGIN_PATH", 1),
        ("in.h5::corrupt", "in.h5::/corrupt: could not decode", 1),
        ("in.h5::group/line[3]", "outside axis 0", 2),
        ("in.h5::group/line[::0]", "must not be 0", 2),
        ("in.h5::group/line[1,2]", "has 2 slices", 2),
        ("in.h5::group/line[a:b]", "not a slice", 2),
    ],
)
def test_bad_sources_are_explained(headrace, source, words, status):
    Path("notes.txt").write_text("hello")
    with h5py.File("in.h5", "w") as file:
        file["group/line"] = [1, 2, 3]
        file["text"] = "hello"
        file["waves"] = [1j]
        file["records"] = np.zeros(2, [("x", "f4"), ("y", "i2")])
        file["deep"] = np.zeros((1,) * 9)
        file.create_dataset("exotic", (4,), "u1", compression=405, allow_unknown_filter=True)
        corrupt = file.create_dataset("corrupt", (4,), "u1", compression="gzip")
        corrupt.id.write_direct_chunk((0,), b"not deflate")
    Path("cut.h5").write_bytes(Path("in.h5").read_bytes()[:3000])
    assert words in headrace.error("stats", source, status=status)


def test_a_file_that_is_being_written_is_refused_unless_locking_is_off(headrace, save):
    save([1, 2])
    hold = "import h5py; file = h5py.File('in.h5', 'a'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as writer:
        writer.stdout.readline()
        assert "open for writing" in headrace.error("stats", "in.h5")
        assert "open for writing" in headrace.error("generate", "--shape", "1", "-o", "in.h5::new")
        headrace("stats", "in.h5", env=os.environ | {"HDF5_USE_FILE_LOCKING": "FALSE"})
        writer.communicate(b"\n")


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("old.nc", b"CDF\x01", "netCDF-3 file"),
        ("large.nc", b"CDF\x02", "nccopy -k nc4"),
        ("modis.hdf", b"\x0e\x03\x13\x01", "HDF4 file"),
        ("tilts.st", bytes(208) + b"MAP ", "MRC file"),
        ("unmarked.mrc", bytes(4), "mrcfile"),
        ("old.mat", b"MATLAB 5.0 MAT-file", "-v7.3"),
    ],
)
def test_other_formats_are_named_with_a_way_to_convert_them(headrace, name, start, words):
    Path(name).write_bytes(start + bytes(1024))
    for job in (["info", name], ["stats", name], ["stats", f"{name}::v[0]"]):
        message = headrace.error(*job)
        assert words in message
        assert "reads HDF5" in message
        assert "convert" in message


def test_a_detectors_master_file_is_not_taken_for_its_first_data_file(headrace, save):
    save([1, 2], "scan_1.h5")
    with h5py.File("master.h5", "w") as file:
        file.create_group("entry").attrs["NX_class"] = "NXentry"
        data = file.create_group("entry/data")
        data.attrs.update(NX_class="NXdata", signal="data_000001")
        data["data_000001"] = h5py.ExternalLink("scan_1.h5", "data")
    assert headrace.json("stats", "master.h5")["sum"] == 3
    with h5py.File("master.h5", "a") as file:
        for part in (2, 3):
            file[f"entry/data/data_00000{part}"] = h5py.ExternalLink(f"scan_{part}.h5", "data")
    assert "scan_2.h5" in headrace.error("stats", "master.h5")
    assert headrace.json("stats", "master.h5::entry/data/data_000001")["sum"] == 3
    with h5py.File("master.h5", "a") as file:
        del file["entry/data"].attrs["signal"]
    save([3], "scan_2.h5")
    assert "data_000003" in headrace.error("stats", "master.h5")
    save([4, 5], "scan_3.h5")
    assert headrace.json("stats", "master.h5")["sum"] == 15


def test_matlabs_empty_arrays_and_objects_are_not_their_stored_integers(headrace):
    with h5py.File("in.mat", "w", userblock_size=512) as file:
        file["empty"] = np.uint64([0, 3])
        file["empty"].attrs.update(MATLAB_class=np.bytes_("single"), MATLAB_empty=np.uint8(1))
        file["date"] = np.uint32([[0xDD000000, 2, 1, 1, 1, 1]])
        file["date"].attrs.update(MATLAB_class=np.bytes_("datetime"), MATLAB_object_decode=3)
    assert headrace.json("stats", "in.mat::empty")["count"] == 0
    empty = headrace.json("info", "in.mat")["datasets"][1]
    assert (empty["shape"], empty["dtype"]) == ([3, 0], "float32")
    assert "object of the class datetime" in headrace.error("stats", "in.mat::date")


@pytest.mark.parametrize(("options", "fields"), [({}, 1), ({"chunks": (7,)}, 1), ({}, 2)])
def test_an_extent_past_its_maximum_or_its_storage_is_corrupt(headrace, save, options, fields):
    """The header has the extent and then its maximum, of which so many are damaged."""
    save(np.ones(777, "u2"), **options)
    save(np.ones(999, "u2"), name="next")
    old, new = np.uint64(777).tobytes(), np.uint64(800).tobytes()
    content = Path("in.h5").read_bytes()
    assert content.count(2 * old) == 1
    Path("in.h5").write_bytes(content.replace(2 * old, fields * new + (2 - fields) * old))
    assert "in.h5::/data" in headrace.error("stats", "in.h5::data")


def test_external_storage_that_is_too_short_is_an_error(headrace, save):
    save(np.ones(8, "u1"), external=[("a.bin", 2, 4), ("b.bin", 0, 100)])
    assert headrace.json("stats", "in.h5")["sum"] == 8
    os.truncate("b.bin", 3)
    assert "b.bin has 3 bytes, but should have 4" in headrace.error("stats", "in.h5")


def test_info_describes_each_dataset_and_keeps_names_as_text(headrace, save):
    save(np.zeros((4, 6), "u2"), name="a\x1b[2J", chunks=(2, 3), compression="gzip")
    save("note", name="b")
    packed, text = headrace.json("info", "in.h5")["datasets"]
    assert packed | {"stored_bytes": None} == {
        "name": "/a\x1b[2J",
        "shape": [4, 6],
        "dtype": "uint16",
        "layout": "chunked",
        "chunks": [2, 3],
        "filters": ["deflate"],
        "bytes": 48,
        "stored_bytes": None,
        "read_path": "direct",
        "problem": None,
        "written_share": 1,
        "axes": [
            {
                "name": None,
                "length": length,
                "unlimited": False,
                "spacing": {},
                "first": None,
                "last": None,
                "units": None,
            }
            for length in [4, 6]
        ],
        "units": None,
        "scale_factor": None,
        "add_offset": None,
        "fill_value": None,
    }
    assert (text["dtype"], text["read_path"]) == ("string", None)
    assert "/a\\x1b[2J  (4, 6)" in headrace("info", "in.h5").stdout


def test_names_stay_text_in_plans_and_errors(headrace, save):
    source = save([1.0, 2.0], name='<b a="\x1b[2J\x9b2J\n&')
    for text in (
        headrace("copy", source, "--plan").stdout,
        headrace.error("stats", source + "s"),
        headrace("info", "in.h5").stdout,
    ):
        assert r"\x1b[2J\xc2\x9b2J\x0a&" in text
    assert headrace.json("copy", source, "--plan")["passes"][0]["sources"][0].endswith("2J\n&")


@pytest.mark.parametrize(
    ("shape", "chunks", "words"),
    [
        ((2**62,), (1024,), "past the limit of 64 PiB"),
        ((0, 2**60, 2**60), (1, 1, 1), "past the limit of 64 PiB"),
        ((4,), (2**31,), "host memory is too little"),
        ((100,), (100,), "storage chunk at (0,)"),
    ],
)
def test_absurd_sizes_are_refused_without_being_allocated(headrace, shape, chunks, words):
    with h5py.File("in.h5", "w") as file:
        unlimited = (None,) * len(shape)
        data = file.create_dataset(
            "data", shape, "u1", chunks=chunks, maxshape=unlimited, compression="gzip"
        )
        if shape == chunks:
            data.id.write_direct_chunk((0,), zlib.compress(bytes(100_000)))
    assert words in headrace.error("stats", "in.h5", "--host-memory", "1GiB")

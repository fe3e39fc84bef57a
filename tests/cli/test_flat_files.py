"""NumPy's files, raw bytes and uncompressed TIFF."""

from pathlib import Path

import numpy as np
import pytest

DATA = np.arange(7 * 90 * 13).reshape(7, 90, 13) % 120
SLICES = {"": np.s_[...], "[1:, 3:70:4, 5:]": np.s_[1:, 3:70:4, 5:], "[..., 4]": np.s_[..., 4]}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "f2", ">f8"])
def test_npy_is_read_in_either_order_and_by_its_content(headrace, dtype, order):
    data = DATA.astype(dtype, order)
    with Path("array.dat").open("wb") as file:
        np.lib.format.write_array(file, data, (2, 0) if order == "F" else (1, 0))
    assert headrace.json("info", "array.dat")["datasets"][0]["shape"] == [7, 90, 13]
    for text, slices in SLICES.items():
        found = headrace.array("copy", f"array.dat{text}", "--device-memory", "16KiB")
        np.testing.assert_array_equal(found, data[slices])


@pytest.mark.parametrize(
    "data", [DATA > 9, DATA.astype("f2"), np.int64(5), np.zeros((0, 3)), np.arange(300_000.0)]
)
def test_npy_is_written(headrace, save, data):
    headrace("copy", save(data), "-o", "out.npy")
    found = np.load("out.npy")
    assert (found.shape, found.dtype) == (data.shape, data.dtype)
    np.testing.assert_array_equal(found, data)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.zeros(1, np.clongdouble), "complex"),
        (["a"], "string"),
        (np.zeros(1, "i2,f4"), "compound"),
        (np.zeros((1,) * 9), "8 axes"),
    ],
)
def test_npy_of_another_type_is_refused_by_name(headrace, data, words):
    np.save("in.npy", data)
    assert words in headrace.error("stats", "in.npy")


def test_npy_that_is_cut_short_is_refused(headrace):
    np.save("whole.npy", DATA)
    for length, words in {8: "malformed", 40: "malformed", 500: "truncated"}.items():
        Path("in.npy").write_bytes(Path("whole.npy").read_bytes()[:length])
        assert words in headrace.error("stats", "in.npy")


def test_raw_bytes_must_have_their_formats_size(headrace):
    DATA.astype(">u2").tofile("in.raw")
    for text, slices in SLICES.items():
        np.testing.assert_array_equal(
            headrace.array("copy", f"in.raw{text}", "--raw", ">u2:?,90,13"), DATA[slices]
        )
    assert headrace.json("stats", "in.raw", "--raw", "UINT8: (7, 90, 26)")["sum"] == DATA.sum()
    assert "takes 14040" in headrace.error("stats", "in.raw", "--raw", "uint16:6,90,13")
    assert "whole number of frames" in headrace.error("stats", "in.raw", "--raw", "uint16:?,11")


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "u8"])
@pytest.mark.parametrize("shape", [(7, 90, 13), (3, 2, 5, 3), (5, 3), (9,), (6000, 1, 1)])
def test_tiff_has_a_page_for_each_plane(headrace, save, shape, dtype):
    tifffile = pytest.importorskip("tifffile")
    data = np.resize(DATA - 9, shape).astype(dtype)
    headrace("copy", save(data), "-o", "out.TIFF", "--device-memory", "16KiB")
    with tifffile.TiffFile("out.TIFF") as file:
        assert not file.is_bigtiff
        assert b"".join(page.asarray().tobytes() for page in file.pages) == data.tobytes()
        assert len(file.pages) == np.prod(shape[:-2])
        np.testing.assert_array_equal(file.asarray(), data, strict=True)


@pytest.mark.parametrize("name", ["out.npy", "out.tif"])
def test_a_file_is_replaced_only_by_force_and_only_when_complete(headrace, name):
    Path(name).write_text("precious")
    job = ["generate", "--shape", "4,4", "-o", name]
    assert "--force" in headrace.error(*job)
    assert "bfloat16" in headrace.error(*job, "--force", "--dtype", "bfloat16", status=2)
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]
    headrace(*job, "--force")
    assert Path(name).stat().st_size > 64

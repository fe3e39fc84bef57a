"""TIFF in and out, against tifffile."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from random_arrays import CASES, DTYPES, assert_same, pick, shape_of, slices_for, values

tifffile = pytest.importorskip("tifffile")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

STACK = np.random.default_rng(0).integers(0, 900, (5, 33, 40), dtype="u2")


def random_tiff(seed):
    pytest.importorskip("imagecodecs")
    dice = np.random.default_rng(seed)
    flavour = pick(dice, ["shaped", "plain", "imagej", "ome"])
    dtype = pick(dice, ["u1", "u2", "f4"] if flavour in ("imagej", "ome") else DTYPES)
    leading = tuple(int(n) for n in dice.integers(1, 5, dice.integers(0, 4)))
    plane = tuple(int(n) for n in dice.integers(2, 70, 2))
    options = {"byteorder": pick(dice, "<>"), "photometric": "minisblack"}
    if dtype in ("u1", "u2") and flavour != "imagej" and dice.integers(2):
        planar = pick(dice, ["contig", "separate"])
        plane = (*plane, 3) if planar == "contig" else (3, *plane)
        leading = leading[:2]
        options |= {"photometric": "rgb", "planarconfig": planar}
    options |= {
        "shaped": {},
        "plain": {"metadata": None},
        "imagej": {"imagej": True},
        "ome": {"ome": True},
    }[flavour]
    options |= pick(dice, [{}, {"rowsperstrip": int(dice.integers(1, 20))}, {"tile": (16, 32)}])
    options["bigtiff"] = flavour != "imagej" and bool(dice.integers(2))
    if dtype != "?":
        options["compression"] = pick(
            dice, [None, None, "zlib", "zlib", "zstd", "lzw", "packbits", "lzma"]
        )
    if options.get("compression") in ("zlib", "zstd", "lzw") and dtype in (
        "u1",
        "i2",
        "u2",
        "i4",
        "f4",
        "f8",
    ):
        options["predictor"] = bool(dice.integers(2))
    tifffile.imwrite("in.tif", values(dice, leading + plane, dtype), **options)
    expected = tifffile.imread("in.tif")
    return expected, slices_for(dice, expected.shape)


@pytest.mark.parametrize("seed", range(2 * CASES))
def test_what_tifffile_writes_is_read_in_its_shape(headrace, seed):
    expected, (index, slices) = random_tiff(seed)
    assert_same(headrace.array("copy", "in.tif", "--device-memory", "1MiB"), expected)
    assert_same(headrace.array("copy", f"in.tif{slices}"), expected[index])


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 20}, {"tile": (16, 32)}])
def test_a_gpu_decodes_strips_and_tiles(on_a_card, compression, layout):
    pytest.importorskip("imagecodecs")
    tifffile.imwrite("in.tif", STACK, compression=compression, byteorder=">", **layout)
    report = on_a_card.json("copy", "in.tif[:, ::-1]", "--decode", "gpu", "-o", "out.npy")
    assert report["busy_seconds"]["decode"] > 0
    assert_same(np.load("out.npy"), STACK[:, ::-1])


@pytest.mark.parametrize("shape", [(9,), (1, 4, 1, 6), (4, 5, 1), (1, 1), (3, 1, 1)])
def test_axes_of_length_one_are_kept_where_tifffile_keeps_them(headrace, shape):
    for metadata in [{}, None][: len(shape)]:
        grey = "minisblack" if len(shape) > 1 else None
        tifffile.imwrite("in.tif", np.resize(STACK, shape), metadata=metadata, photometric=grey)
        assert_same(headrace.array("copy", "in.tif"), tifffile.imread("in.tif"))


def test_jpeg_and_packed_samples_go_through_libtiff(headrace):
    pytest.importorskip("imagecodecs")
    ramp = np.add.outer(np.arange(48), np.arange(64))[..., None] + np.array([0, 40, 90])
    tifffile.imwrite("in.tif", ramp.astype("u1"), compression="jpeg", tile=(32, 32))
    np.testing.assert_allclose(headrace.array("copy", "in.tif"), tifffile.imread("in.tif"), atol=1)
    for bits, dtype in ((4, "u1"), (12, "u2")):
        data = (STACK[:, :, :39] % (1 << bits)).astype(dtype)
        tifffile.imwrite("in.tif", data, bitspersample=bits, rowsperstrip=7)
        assert_same(headrace.array("copy", "in.tif"), data)


def test_only_the_first_series_is_read(headrace):
    with tifffile.TiffWriter("in.tif") as file:
        for plane in (STACK[0], STACK[0, :9], STACK[1]):
            file.write(plane, metadata=None)
    assert_same(headrace.array("copy", "in.tif"), STACK[:2])


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_with_one_directory_has_all_of_its_planes(headrace, imagej):
    tifffile.imwrite("in.tif", STACK, imagej=imagej, truncate=True, metadata={"axes": "ZYX"})
    assert_same(headrace.array("copy", "in.tif"), STACK)
    os.truncate("in.tif", STACK.nbytes * 3 // 4)
    assert "truncated" in headrace.error("stats", "in.tif")


def ome_xml(planes):
    return (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
        '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="40" SizeY="33" SizeZ="2"'
        ' SizeC="2" SizeT="1" PhysicalSizeX="250" PhysicalSizeXUnit="nm" PhysicalSizeY="0.5"'
        f' PhysicalSizeZ="3">{planes}</Pixels></Image></OME>'
    )


def write_pages(name, pages, description):
    tifffile.imwrite(name, pages, description=description, metadata=None, photometric="minisblack")


def test_ome_xml_decides_the_order_of_planes_and_their_files(headrace):
    places = [(3, 0, 0), (0, 1, 0), (1, 0, 1), (2, 1, 1)]
    planes = "".join(f'<TiffData IFD="{n}" FirstZ="{z}" FirstC="{c}"/>' for n, z, c in places)
    write_pages("in.ome.tif", STACK[:4], ome_xml(planes))
    assert_same(headrace.array("copy", "in.ome.tif"), tifffile.imread("in.ome.tif"))
    with h5py.File("result.h5") as file:
        assert [dimension.label for dimension in file["data"].dims] == list("czyx")
        assert list(file["data"].attrs["element_size_um"]) == [3, 0.5, 0.25]

    def in_files(*names):
        return ome_xml(
            "".join(
                f'<TiffData FirstC="{c}" IFD="0" PlaneCount="2">'
                f'<UUID FileName="{name}">{c}</UUID></TiffData>'
                for c, name in enumerate(names)
            )
        )

    for c in range(2):
        write_pages(f"c{c}.ome.tif", STACK[2 * c : 2 * c + 2], in_files("c0.ome.tif", "c1.ome.tif"))
    assert_same(headrace.array("copy", "c1.ome.tif"), STACK[:4].reshape(2, 2, 33, 40))
    assert "name that one file alone" in headrace.error("stats", "c?.ome.tif")
    Path("c0.ome.tif").unlink()
    assert "c0.ome.tif" in headrace.error("stats", "c1.ome.tif")
    write_pages("a.ome.tif", STACK[:2], in_files("a.ome.tif", "../b.ome.tif"))
    assert "outside its folder" in headrace.error("stats", "a.ome.tif")
    write_pages("a.ome.tif", STACK[:2], ome_xml('<TiffData PlaneCount="2"/>'))
    assert "no page for 2 of its 4 planes" in headrace.error("stats", "a.ome.tif")


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"metadata": None}])
def test_a_file_that_is_cut_short_anywhere_is_refused(headrace, options):
    tifffile.imwrite("whole.tif", STACK, **options)
    whole = Path("whole.tif").read_bytes()
    for length in (6, 100, len(whole) // 2, len(whole) - 200):
        Path("in.tif").write_bytes(whole[:length])
        assert "truncated" in headrace.error("stats", "in.tif")


@pytest.mark.parametrize("seed", range(CASES))
def test_tifffile_and_headrace_read_what_is_written(headrace, seed):
    dice = np.random.default_rng(seed)
    data = values(dice, shape_of(dice, 1, 5), pick(dice, DTYPES[1:]))
    np.save("in.npy", data)
    headrace("copy", "in.npy", "-o", "out.tif")
    assert_same(tifffile.imread("out.tif"), data)
    assert_same(headrace.array("copy", "out.tif"), data)


@pytest.mark.parametrize("dtype", ["u2", "f8"])
def test_voxel_sizes_are_written_for_imagej(headrace, save, dtype):
    save(STACK.astype(dtype))
    with h5py.File("in.h5", "a") as file:
        file["data"].attrs["element_size_um"] = [2, 0.65, 0.325]
    headrace("copy", "in.h5[:, ::2]", "-o", "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert not file.is_bigtiff
        per_unit = 1 if dtype == "u2" else 1e4
        np.testing.assert_allclose(file.pages[0].resolution, per_unit / np.array([0.325, 1.3]))
        assert (file.imagej_metadata or {}).get("spacing") == (2 if dtype == "u2" else None)
    axes = headrace.json("info", "out.tif")["datasets"][0]["axes"]
    assert [axis["spacing"]["um"] for axis in axes[1:]] == pytest.approx([1.3, 0.325], 1e-7)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("samples", [3, 4])
@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif", "out_%d.tif"])
def test_colours_stay_colours(headrace, dtype, samples, name):
    data = values(np.random.default_rng(0), (2, 9, 7, samples), dtype)
    tifffile.imwrite("in.tif", data, photometric="rgb")
    headrace("copy", "in.tif", "-o", name)
    with tifffile.TiffFile(name.replace("%d", "1")) as file:
        assert file.pages[0].photometric == tifffile.PHOTOMETRIC.RGB
        assert_same(file.pages[-1].asarray(), data[1])
    assert_same(headrace.array("copy", name.replace("%d", "*")), data)
    assert "transpose" in headrace.error("copy", "in.tif", "-o", "out.ome.zarr", status=2)


@pytest.mark.parametrize("axes", ["CZYX", "TCZYX", "ZTYX", "YX"])
def test_ome_tiff_keeps_axes_in_any_order_and_their_sizes(headrace, axes):
    data = values(np.random.default_rng(0), (2, 3, 4, 5, 6)[-len(axes) :], "f8")
    sizes = {f"PhysicalSize{axis}": 0.5 + i for i, axis in enumerate("XYZ") if axis in axes}
    tifffile.imwrite("in.ome.tif", data, photometric="minisblack", metadata={"axes": axes, **sizes})
    headrace("copy", "in.ome.tif", "-o", "out.OME.tif")
    with tifffile.TiffFile("out.OME.tif") as file:
        assert (file.series[0].kind, file.series[0].axes) == ("ome", axes)
        assert_same(file.asarray(), data)
        assert (
            sizes.items() < tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"].items()
        )
    headrace("copy", "out.OME.tif", "-o", "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert file.series[0].axes == axes
    refused = ("copy", "out.tif", "--dtype", "f2", "--saturate", "-o", "half.ome.tif")
    assert "OME-TIFF has no float16" in headrace.error(*refused, status=2)


def test_imagejs_straight_calibration_gives_the_values(headrace):
    signed = STACK[0].astype("i2") - 450
    description = "ImageJ=1.53t\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n"
    write_pages("in.tif", (signed + np.int32(32768)).astype("u2"), description)
    write_pages("signed.tif", signed, description)
    for name in ("in.tif", "signed.tif"):
        headrace("copy", name, "-o", "out.tif", "--force")
        np.testing.assert_array_equal(tifffile.imread("out.tif"), signed)


def test_each_axis_of_imagej_may_have_its_own_unit(headrace):
    units = {"axes": "ZYX", "unit": "nm", "yunit": "um", "zunit": "mm", "spacing": 3}
    tifffile.imwrite("in.tif", STACK, imagej=True, resolution=(2, 2), metadata=units)
    headrace("copy", "in.tif", "-o", "out.h5")
    with h5py.File("out.h5") as file:
        np.testing.assert_allclose(file["data"].attrs["element_size_um"], [3000, 0.5, 0.0005])


def test_gdals_no_data_is_missing(headrace):
    heights = np.array([[1, -9999], [3, 5]], "i2")
    tifffile.imwrite("in.tif", heights, extratags=[(42113, "s", 0, "-9999")])
    assert headrace.json("stats", "in.tif")["mean"] == 3


def test_past_4_gb_the_file_is_a_bigtiff(headrace):
    shape = (5, 1 << 15, 1 << 15)
    with Path("in.raw").open("wb") as file:
        file.seek(np.prod(shape) - 1)
        file.write(b"\7")
    headrace("copy", "in.raw", "--raw", "uint8:?,32768,32768", "-o", "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert (file.is_bigtiff, file.series[0].shape) == (True, shape)
    assert tifffile.memmap("out.tif")[-1, -1, -1] == 7
    assert headrace.json("stats", "out.tif[-1, -2:]")["sum"] == 7
    Path("out.tif").unlink()


def test_each_plane_gets_a_file_and_force_leaves_none_of_the_old_series(headrace, save):
    source = save(STACK)
    Path("slice_notes.tif").write_text("precious")
    headrace("copy", source, "-o", "slice_%04d.tif", "--device-memory", "32KiB")
    for number, plane in enumerate(STACK):
        assert_same(tifffile.imread(f"slice_{number:04}.tif"), plane)
    assert "slice_0000.tif: it exists" in headrace.error("copy", source, "-o", "slice_%04d.tif")
    headrace("copy", f"{source}[::-2]", "-o", "slice_%04d.tif", "--force", "--resume")
    assert_same(headrace.array("copy", "slice_0*.tif"), STACK[::-2])
    own_plane = ["copy", "slice_0001.tif", "-o", "slice_%04d.tif", "--force"]
    assert "both a source and one of the files" in headrace.error(*own_plane, status=2)
    assert len(list(Path().iterdir())) == 6
    assert Path("slice_notes.tif").read_text() == "precious"

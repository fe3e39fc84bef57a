"""Virtual datasets, as detectors write them and as --shards does."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

DATA = np.arange(10 * 12 * 14, dtype="i2").reshape(10, 12, 14)


def assert_reads_as_h5py_does(headrace, layout, path):
    with h5py.File("all.h5", "w") as file:
        file.create_virtual_dataset("data", layout, fillvalue=-7)
    with h5py.File("all.h5") as file:
        expected = file["data"][()]
    assert headrace.json("info", "all.h5")["datasets"][0]["read_path"] == path
    for text, slices in {
        "": np.s_[...],
        "[1::3, 5:, 2::5]": np.s_[1::3, 5:, 2::5],
        "[4]": np.s_[4],
    }.items():
        found = headrace.array("copy", f"all.h5{text}", "--device-memory", "6KiB")
        np.testing.assert_array_equal(found, expected[slices])


def test_modules_with_gaps_and_overlaps_are_read_directly(headrace, save):
    save(DATA, "50%.h5", chunks=(3, 5, 14), compression="gzip")
    save(DATA + 1, "plain.h5")
    save(DATA[0] + 2, "frame.h5", chunks=(5, 5))
    layout = h5py.VirtualLayout((12, 27, 14), DATA.dtype)
    layout[:10, :12] = h5py.VirtualSource("50%%.h5", "data", DATA.shape)
    layout[2:9, 14:25, 1:] = h5py.VirtualSource("plain.h5", "data", DATA.shape)[3:, 1:, :-1]
    layout[4, 8:20] = h5py.VirtualSource("frame.h5", "data", DATA.shape[1:])
    layout[11, 3:13, 6] = h5py.VirtualSource("plain.h5", "data", DATA.shape)[:, 7, 7]
    assert_reads_as_h5py_does(headrace, layout, "direct")


@pytest.mark.parametrize("kind", ["interleaved", "reshaped", "converted"])
def test_only_mappings_that_reshape_or_convert_are_left_to_libhdf5(headrace, save, kind):
    save(DATA)
    layout = h5py.VirtualLayout((20, 14, 14), "f4" if kind == "converted" else DATA.dtype)
    place = {
        "interleaved": np.s_[::2, :12],
        "reshaped": np.s_[:10, :, :12],
        "converted": np.s_[:10, :12],
    }
    layout[place[kind]] = h5py.VirtualSource("in.h5", "data", DATA.shape)
    assert_reads_as_h5py_does(headrace, layout, "direct" if kind == "interleaved" else "H5Dread")


def test_a_mapping_for_each_frame_is_read_directly(headrace, save):
    save(DATA, chunks=DATA.shape, compression="gzip")
    layout = h5py.VirtualLayout(DATA.shape, DATA.dtype)
    for frame in range(len(DATA)):
        layout[frame] = h5py.VirtualSource("in.h5", "data", DATA.shape)[frame]
    assert_reads_as_h5py_does(headrace, layout, "direct")


@pytest.mark.parametrize(("inner", "words"), [("absent.h5", "absent.h5"), ("outer.h5", "circle")])
def test_sources_that_are_virtual_are_checked_in_turn(headrace, inner, words):
    for name, source in {"outer.h5": "middle.h5", "middle.h5": inner}.items():
        layout = h5py.VirtualLayout((3,), "i2")
        layout[:] = h5py.VirtualSource(source, "data", (3,))
        with h5py.File(name, "w") as file:
            file.create_virtual_dataset("data", layout)
    assert words in headrace.error("stats", "outer.h5")


def create(layout, path="all.h5"):
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout, fillvalue=0)


def hyperslab(shape, start, count, stride=None, block=None):
    space = h5s.create_simple(shape, (h5s.UNLIMITED,) * len(shape))
    space.select_hyperslab(start, count, stride, block)
    return space


def create_unlimited(shape, mappings, dtype="i2"):
    """Each mapping is a selection, a source's FILE::DATASET, and a selection of that."""
    creation = h5p.create(h5p.DATASET_CREATE)
    for place, source, selection in mappings:
        creation.set_virtual(place, *source.encode().split(b"::"), selection)
    space = h5s.create_simple(shape, (h5s.UNLIMITED,) * len(shape))
    with h5py.File("all.h5", "w") as file:
        h5d.create(file.id, b"data", h5t.py_create(np.dtype(dtype)), space, dcpl=creation)


def create_pattern(source, declared=0, dtype="i2"):
    """Makes rows of four elements, one from each source."""
    rows = hyperslab((declared, 4), (0, 0), (h5s.UNLIMITED, 1), (1, 1), (1, 4))
    create_unlimited((declared, 4), [(rows, source, h5s.create_simple((4,)))], dtype)


def with_descriptors(limit):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))}


BOTH_PATHS = pytest.mark.parametrize("dtype", ["i2", "f8"], ids=["direct", "converted"])


@BOTH_PATHS
@pytest.mark.parametrize(
    ("actual", "declared", "part"),
    [
        ((4, 5), (3, 3), ...),
        ((2, 5), (4, 5), ...),
        ((6, 5), (4, 5), ...),
        ((0, 5), (4, 5), ...),
        ((2, 5), (4, 5), np.s_[1:4]),
        ((4, 3), (4, 5), np.s_[::2, ::2]),
        ((20,), (4, 5), np.s_[1:4]),
    ],
)
def test_a_source_of_another_shape_is_named(headrace, save, dtype, actual, declared, part):
    save(np.ones(actual, "i2"))
    source = h5py.VirtualSource("in.h5", "data", declared)
    layout = h5py.VirtualLayout(np.empty(declared)[part].shape, dtype)
    layout[...] = source if part is ... else source[part]
    create(layout)
    words = f"in.h5::data has the shape {actual}"
    assert words in headrace.error("stats", "all.h5")
    assert words in headrace.json("info", "all.h5")["datasets"][0]["problem"]


@BOTH_PATHS
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("fault", ["missing", "foreign", "another dataset", "short"])
def test_the_frames_that_exist_are_read_and_no_others(headrace, save, dtype, nested, fault):
    save(DATA[:5], "first.h5", chunks=(2, 12, 14), compression="gzip")
    if fault == "foreign":
        Path("last.h5").write_text("not yet")
    elif fault != "missing":
        save(DATA[5:7], "last.h5", "data" if fault == "short" else "other")
    layout = h5py.VirtualLayout(DATA.shape, dtype)
    layout[:5] = h5py.VirtualSource("first.h5", "data", (5, 12, 14))
    layout[5:] = h5py.VirtualSource("last.h5", "data", (5, 12, 14))
    if nested:
        create(layout, "inner.h5")
        layout = h5py.VirtualLayout(DATA.shape, dtype)
        layout[:] = h5py.VirtualSource("inner.h5", "data", DATA.shape)
    create(layout)

    there = 7 if fault == "short" else 5
    np.testing.assert_array_equal(headrace.array("copy", f"all.h5[:{there}]"), DATA[:there])
    headrace("preview", "all.h5", "--index", 1, "-o", "plane.png")
    assert "last.h5" in headrace.error("stats", f"all.h5[:{there + 1}]")
    assert "last.h5" in headrace.error("copy", "all.h5", "--plan")


@pytest.mark.parametrize("axis", [0, 1])
def test_a_plane_is_read_whose_storage_chunk_would_reach_a_missing_source(headrace, save, axis):
    half = (slice(None),) * axis + (slice(5),)
    save(DATA[half], "first.h5", chunks=(1, 2, 14) if axis else (2, 12, 14), compression="gzip")
    rest = (slice(None),) * axis + (slice(5, None),)
    layout = h5py.VirtualLayout(DATA.shape, DATA.dtype)
    layout[half] = h5py.VirtualSource("first.h5", "data", DATA[half].shape)
    layout[rest] = h5py.VirtualSource("last.h5", "data", DATA[rest].shape)
    create(layout)
    for source in ("all.h5", "first.h5"):
        headrace("preview", source, "--axis", axis, "--index", 4, "-o", f"{source}.png")
    assert Path("all.h5.png").read_bytes() == Path("first.h5.png").read_bytes()
    beyond = ["--axis", axis, "--index", 5, "-o", "beyond.png"]
    assert "last.h5" in headrace.error("preview", "all.h5", *beyond)


@BOTH_PATHS
@pytest.mark.parametrize("kind", ["listed", "pattern"])
def test_any_number_of_sources_is_read_under_any_limit(headrace, save, dtype, kind):
    layout = h5py.VirtualLayout((150, 4), dtype)
    for row in range(150):
        save(np.full(4, row, "i2"), f"{row}.h5")
        layout[row] = h5py.VirtualSource(f"{row}.h5", "data", (4,))
    create(layout) if kind == "listed" else create_pattern("%b.h5::data", dtype=dtype)
    job = ["stats", "all.h5", "--json", "--devices", "cpu", "--threads", 12, "--chunk-shape", "9,1"]
    for limit in (16, 128):
        assert json.loads(headrace(*job, **with_descriptors(limit)).stdout)["sum"] == 44700


def test_memory_does_not_grow_with_the_number_of_sources(headrace, save):
    save(np.ones(4, "i2"), "0.h5")

    def peak_mib(count):
        for row in range(1, count):
            shutil.copy("0.h5", f"{row}.h5")
        create_pattern("%b.h5::data")
        words = headrace.words("stats", "all.h5", "--devices", "cpu")
        measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
        measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        printed = subprocess.check_output([sys.executable, "-c", measure, *words], text=True)
        return int(printed.split()[-1]) / 1024

    # Each file that libhdf5 has open takes half a megabyte.
    few = peak_mib(100)
    assert peak_mib(1000) - few < 50


@pytest.mark.parametrize(
    "source", ["row_%b.h5::data", "run_%b/50%%.h5::data", "rows.h5::group/%b_%b", "%b1.h5::d%b"]
)
def test_a_pattern_with_a_gap_is_an_error(headrace, save, source):
    def add(row):
        path, name = source.replace("%b", str(row)).replace("%%", "%").split("::")
        Path(path).parent.mkdir(exist_ok=True)
        save(np.full(4, row, "i2"), path, name)

    create_pattern(source)
    assert "is missing" in headrace.error("stats", "all.h5")
    for row in [0, 1, *range(4, 12)]:
        add(row)
    assert headrace.json("stats", "all.h5[4:]")["count"] == 32
    missing = source.replace("%b", "2").replace("%%", "%")
    assert missing in headrace.error("stats", "all.h5")
    add(2)
    add(3)
    assert headrace.array("copy", "all.h5")[:, 0].tolist() == list(range(12))
    create_pattern(source, declared=13)
    assert source.replace("%b", "12").replace("%%", "%") in headrace.error("stats", "all.h5")


@pytest.mark.parametrize("block", [1, 2])
def test_unlimited_mappings_end_with_their_sources_and_have_no_holes(headrace, save, block):
    def deal_out(length):
        for writer in range(2):
            Path(f"{writer}.h5").unlink(missing_ok=True)
            save(DATA[:length][np.arange(length) // block % 2 == writer], f"{writer}.h5")

    def frames(start, stride, count):
        counts = (h5s.UNLIMITED, 1, 1)
        return hyperslab((1, 12, 14), (start, 0, 0), counts, (stride, 1, 1), (count, 12, 14))

    mappings = [
        (frames(writer * block, 2 * block, block), f"{writer}.h5::data", frames(0, 1, 1))
        for writer in range(2)
    ]
    create_unlimited((1, 12, 14), mappings)
    for length in (10, 7, 1):
        deal_out(length)
        np.testing.assert_array_equal(headrace.array("copy", "all.h5"), DATA[:length])
    Path("1.h5").unlink()
    assert "1.h5::data is missing" in headrace.error("stats", "all.h5")
    deal_out(10)
    Path("1.h5").unlink()
    save(DATA[block : 2 * block], "1.h5")
    assert "1.h5::data has the shape" in headrace.error("stats", "all.h5")
    np.testing.assert_array_equal(headrace.array("copy", "all.h5[:3]"), DATA[:3])


@BOTH_PATHS
def test_every_folder_of_the_prefix_may_begin_with_the_origin(headrace, save, dtype):
    Path("scan/src").mkdir(parents=True)
    save(DATA, "scan/src/in.h5")
    layout = h5py.VirtualLayout(DATA.shape, dtype)
    layout[:] = h5py.VirtualSource("in.h5", "data", DATA.shape)
    create(layout, "scan/all.h5")
    environment = os.environ | {"HDF5_VDS_PREFIX": "/nope:${ORIGIN}/src"}
    printed = headrace("stats", "scan/all.h5", "--json", env=environment).stdout
    assert json.loads(printed)["sum"] == DATA.sum()


@pytest.mark.parametrize("seed", range(12))
def test_random_mappings_of_random_mappings_equal_numpy(headrace, save, seed):
    dice = np.random.default_rng(seed)
    values = dice.integers(1, 99, (9, 10)).astype("i2")
    save(values, "0.h5", chunks=(2, 3), compression="gzip")

    def somewhere(extents):
        """Returns slices that select so many elements along each axis."""
        slices = []
        for extent, room in zip(extents, values.shape, strict=True):
            step = int(dice.integers(1, room // extent + 1))
            start = int(dice.integers(0, room - step * (extent - 1)))
            slices.append(slice(start, start + step * (extent - 1) + 1, step))
        return tuple(slices)

    for level in (1, 2):
        layout = h5py.VirtualLayout(values.shape, dice.choice(["i2", ">i4", "f4"]))
        mapped = np.full(values.shape, -level)
        for _ in range(4):
            extents = dice.integers(1, 7, 2)
            place, part = somewhere(extents), somewhere(dice.permutation(extents))
            layout[place] = h5py.VirtualSource(f"{level - 1}.h5", "data", values.shape)[part]
            mapped[place] = values[part].reshape(extents)
        values = mapped
        with h5py.File(f"{level}.h5", "w") as file:
            file.create_virtual_dataset("data", layout, fillvalue=-level)
    np.testing.assert_array_equal(headrace.array("copy", "2.h5", "--chunk-shape", "4,3"), values)
    np.testing.assert_array_equal(headrace.array("copy", "2.h5[1::2,::3]"), values[1::2, ::3])


@BOTH_PATHS
def test_scalars_and_datasets_of_the_same_file_are_sources_too(headrace, dtype):
    with h5py.File("all.h5", "w") as file:
        file["one"], file["line"] = np.int16(5), np.arange(3, dtype="i2")
        layout = h5py.VirtualLayout((4,), dtype)
        layout[0] = h5py.VirtualSource(".", "one", ())
        layout[1:] = h5py.VirtualSource(".", "line", (3,))
        file.create_virtual_dataset("data", layout)
    assert headrace.array("copy", "all.h5::data", "--chunk-shape", 1).tolist() == [5, 0, 1, 2]


def test_a_virtual_dimension_scale_is_not_copied_as_fill_values(headrace, save):
    save([10.0, 20.0, 30.0], "angles.h5")
    layout = h5py.VirtualLayout((3,), "f8")
    layout[:] = h5py.VirtualSource("angles.h5", "data", (3,))
    with h5py.File("in.h5", "w") as file:
        file["data"] = [1, 2, 3]
        file.create_virtual_dataset("angle", layout).make_scale()
        file["data"].dims[0].attach_scale(file["angle"])
    headrace("copy", "in.h5::data[::2]", "-o", "out.h5")
    with h5py.File("out.h5") as file:
        assert file["angle"][()].tolist() == [10, 30]
    Path("angles.h5").unlink()
    assert "angles.h5::data is missing" in headrace.error("copy", "in.h5::data", "-o", "new.h5")


@pytest.mark.parametrize(
    ("options", "count"),
    [([], 4), (["--chunks", "4,5,6"], 3), (["--compress", "gzip", "--chunks", "1,12,14"], 4)],
)
def test_shards_move_with_their_master(on_devices, save, options, count):
    Path("here").mkdir()
    on_devices("copy", save(DATA), "-o", "here/100%.h5", "--shards", "4", *options)
    Path("here").rename("there")
    assert len(list(Path("there").glob("100%.h5.*.shard-*.h5"))) == count
    with h5py.File("there/100%.h5") as file:
        assert file["data"].is_virtual
        np.testing.assert_array_equal(file["data"], DATA)
    np.testing.assert_array_equal(on_devices.array("copy", "there/100%.h5"), DATA)


def test_shards_are_filled_side_by_side(headrace, save):
    job = ["copy", save(np.arange(160)), "-o", "out.h5", "--shards", 3, "--chunk-shape", 10]
    headrace(*job, "--devices", "cpu", "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    computed = [event["args"]["chunk"] for event in events if event["name"] == "compute"]
    assert computed == [*range(0, 16, 2), *range(1, 16, 2)]


def test_force_removes_only_the_shards_that_it_replaces(headrace, save):
    def shards():
        return set(Path().glob("*.shard-*"))

    headrace("copy", save(DATA), "-o", "out.h5::kept", "--shards", "2")
    kept = shards()
    headrace("copy", "in.h5", "-o", "out.h5", "--shards", "3")
    shutil.copy("out.h5", "twin.h5")
    headrace("copy", "in.h5", "-o", "twin.h5", "--force")
    assert len(shards()) == 5

    headrace("copy", "out.h5::data[1:]", "-o", "out.h5", "--shards", "4", "--force")
    assert len(shards() - kept) == 4
    with h5py.File("out.h5", "a") as file:
        np.testing.assert_array_equal(file["data"], DATA[1:])
        part = h5py.VirtualLayout((5, 12, 14), DATA.dtype)
        part[:] = h5py.VirtualSource(max(kept).name, "data", part.shape)
        file.create_virtual_dataset("part", part)
    for name in ["data", "kept"]:
        headrace("copy", "in.h5", "-o", f"out.h5::{name}", "--force")
    assert shards() == kept


@pytest.mark.parametrize("block", [1, 3])
@pytest.mark.parametrize("unlimited", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chunks": (1, 30, 40), "compression": "gzip"},
        {"chunks": (4, 30, 25), "compression": "gzip"},
    ],
)
def test_frames_of_several_writers_take_the_direct_path(on_a_card, save, block, unlimited, options):
    frames = np.random.default_rng(0).integers(0, 99, (25 if unlimited else 27, 30, 40), dtype="u2")
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    whole = h5py.h5s.create_simple(frames.shape, (h5py.h5s.UNLIMITED, 30, 40))
    for writer in range(3):
        own = frames[np.arange(len(frames)) // block % 3 == writer]
        save(own, f"writer_{writer}.h5", **options)
        part = h5py.h5s.create_simple(own.shape, (h5py.h5s.UNLIMITED, 30, 40))
        blocks, count = (h5py.h5s.UNLIMITED,) * 2 if unlimited else (len(own) // block, len(own))
        whole.select_hyperslab(
            (writer * block, 0, 0), (blocks, 1, 1), (3 * block, 1, 1), (block, 30, 40)
        )
        part.select_hyperslab((0, 0, 0), (count, 1, 1), (1, 1, 1), (1, 30, 40))
        creation.set_virtual(whole, f"writer_{writer}.h5".encode(), b"data", part)
    with h5py.File("all.h5", "w") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.NATIVE_UINT16, whole, creation)

    assert on_a_card.json("info", "all.h5")["datasets"][0]["read_path"] == "direct"
    for decode in ("cpu", "gpu"):
        for text, index in {
            "": np.s_[...],
            "[2::2, 5:]": np.s_[2::2, 5:],
            "[::-5]": np.s_[::-5],
        }.items():
            found = on_a_card.array("copy", f"all.h5{text}", "--decode", decode)
            np.testing.assert_array_equal(found, frames[index])
    report = on_a_card.json("copy", "all.h5", "--decode", "gpu", "-o", "out.npy")
    assert (report["busy_seconds"]["decode"] > 0) == bool(options)

"""Members of compound datasets, and complex numbers."""

import h5py
import numpy as np
import pytest
from random_arrays import assert_same

MEMBERS = [
    ("id", ">i8"),
    ("flag", "?"),
    ("mass", "f4"),
    ("name", "S3"),
    ("v", ">f8", (2, 3)),
    ("at", [("x", "i2"), ("z", "c8")]),
]
WAVES = (np.arange(60) + 1j * np.arange(60, 0, -1)).reshape(5, 12)


def particles(*more):
    dice = np.random.default_rng(0)
    table = np.zeros((700, 3), [*MEMBERS, *more])
    for column in (table["id"], table["mass"], table["v"], table["at"]["x"], table["at"]["z"]):
        column[...] = dice.integers(-99, 99, column.shape)
    table["flag"] = table["id"] > 0
    return table


@pytest.mark.parametrize(
    "options",
    [{}, {"chunks": (64, 2)}, {"chunks": (300, 1), "compression": "gzip", "shuffle": True}],
)
@pytest.mark.parametrize("with_text", [False, True])
def test_a_member_is_an_array_and_adds_its_axes(headrace, save, options, with_text):
    table = particles(*[("note", h5py.string_dtype())] * with_text)
    if with_text:
        table["note"] = "of any length"
    source = save(table, name="particles", **options)
    for name in ("id", "flag", "mass", "v"):
        found = headrace.array("copy", f"{source}/{name}", "--device-memory", "64KiB")
        assert_same(found, table[name])
    assert_same(
        headrace.array("copy", f"{source}/v[5::7, 1, ::-1, 1:]"), table["v"][5::7, 1, ::-1, 1:]
    )
    assert_same(headrace.array("copy", f"{source}/at/z"), table["at"]["z"])
    (info,) = headrace.json("info", "in.h5")["datasets"]
    assert info["members"] == ["id", "flag", "mass", "v", "at/x", "at/z"]
    assert info["read_path"] == ("H5Dread" if with_text else "direct")


def test_several_members_come_from_one_read(on_devices, save):
    table = particles()[::2]
    source = save(particles(), name="particles", compression="gzip")
    others = ["--with", f"i={source}/id[::2]", "--with", f"f={source}/flag[::2]"]
    job = ["calc", f"{source}/mass[::2]", "where(f, x * i, 0)", *others]
    assert len(on_devices.json(*job, "--plan")["passes"][0]["sources"]) == 1
    assert_same(on_devices.array(*job), np.where(table["flag"], table["mass"] * table["id"], 0))


def test_members_are_found_however_they_are_spelled(headrace, save):
    save(np.array([(1, 5), (2, 6)], [("x", ">i4"), ("m [kg]", "f4")]))
    assert headrace.array("copy", "in.h5::data/m [kg]").tolist() == [5, 6]
    twice = ("calc", "in.h5::data/x", "x + y", "--with", "y=in.h5::/data/x")
    assert headrace.array(*twice).tolist() == [2, 4]


def test_members_join_in_a_series(headrace, save):
    for number in (1, 2):
        save(particles(), f"step_{number}.h5", "particles")
    assert_same(
        headrace.array("copy", "step_*.h5::particles/v"), np.concatenate([particles()["v"]] * 2)
    )


@pytest.mark.parametrize(
    ("member", "words"),
    [
        ("", "one of its members: id, flag, mass"),
        ("/at", "members: x, z"),
        ("/mas", "did you mean 'mass'"),
        ("/name", "its type is string"),
    ],
)
def test_what_is_no_numeric_member_is_refused_with_those_that_are(headrace, save, member, words):
    assert words in headrace.error("copy", save(particles()) + member, "-o", "out.h5")


@pytest.mark.parametrize("dtype", ["c8", ">c8", "c16", ">c16"])
def test_complex_numbers_of_h5py_and_numpy_are_read(on_a_card, save, dtype):
    waves = WAVES.astype(dtype)
    np.save("in.npy", np.asfortranarray(waves))
    waves.tofile("in.raw")
    save(waves, compression="gzip", shuffle=True)
    for source in (["in.h5"], ["in.npy"], ["in.raw", "--raw", f"{dtype}:?,12"]):
        assert_same(on_a_card.array("transpose", *source, "--decode", "gpu"), waves.T)
    assert "takes real numbers" in on_a_card.error("stats", "in.h5", status=2)


@pytest.mark.parametrize(
    ("members", "dtype"),
    [
        ([("real", "f8"), ("imag", "f8")], "c16"),
        ([("imag", "f4"), ("real", "f4")], "c8"),
        ([("real", "i2"), ("imag", "i2")], "c8"),
    ],
)
def test_matlabs_complex_numbers_are_read(headrace, save, members, dtype):
    pairs = np.zeros(WAVES.shape, members)
    pairs["real"], pairs["imag"] = WAVES.real, WAVES.imag
    assert_same(headrace.array("copy", save(pairs)), WAVES.astype(dtype))
    assert_same(headrace.array("copy", "in.h5::data/imag"), pairs["imag"])


@pytest.mark.skipif(h5py.version.hdf5_version_tuple < (2, 0), reason="this h5py has no such type")
def test_the_complex_type_of_hdf5_2_is_read(headrace):
    with h5py.File("in.h5", "w", libver="latest") as file:
        kind = h5py.h5t.COMPLEX_IEEE_F32LE
        dataset = h5py.h5d.create(file.id, b"data", kind, h5py.h5s.create_simple(WAVES.shape))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, WAVES.astype("c8"), kind)
    assert_same(headrace.array("copy", "in.h5"), WAVES.astype("c8"))

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import BIN
from scipy import ndimage

VOLUME = np.random.default_rng(2).integers(0, 1000, (20, 21, 22), "u2")


def run(name, *words, check=True):
    if not (BIN / name).exists() and name in ("sobel", "centroid"):
        pytest.skip("this build has no CUDA")
    return subprocess.run(
        [BIN / name, *map(str, words)], check=check, capture_output=True, text=True
    )


def result(path="out.h5"):
    with h5py.File(path) as file:
        return file["data"][()]


def test_laplace(save):
    run("laplace", save(VOLUME), "out.h5")
    expected = ndimage.laplace(ndimage.gaussian_filter(VOLUME.astype("f8"), 2))
    np.testing.assert_allclose(result(), expected, atol=2e-3)


def test_sobel(save, has_gpu):
    done = run("sobel", save(VOLUME), "out.h5", check=has_gpu)
    if not has_gpu:
        assert "'sobel' runs only on a GPU" in done.stderr
        pytest.skip("there is no GPU")
    frames = VOLUME.astype("f8")
    expected = [np.hypot(ndimage.sobel(frame, 0), ndimage.sobel(frame, 1)) for frame in frames]
    np.testing.assert_allclose(result(), expected, rtol=1e-6)


def test_centroid(save):
    lopsided = VOLUME * np.indices(VOLUME.shape).prod(axis=0)
    found = [float(word) for word in run("centroid", save(lopsided)).stdout.split()]
    np.testing.assert_allclose(found, ndimage.center_of_mass(lopsided), rtol=1e-5)


def test_wave(save):
    speed = (0.2 + VOLUME / 4000).astype("f4")
    run("wave", save(speed), 40, "out.h5")
    offsets = np.indices(speed.shape).T - np.array(speed.shape) // 2
    now = earlier = np.exp(-(offsets.T**2).sum(axis=0) / 8)
    for _ in range(40):
        now, earlier = 2 * now - earlier + speed**2 * ndimage.laplace(now), now
    np.testing.assert_allclose(result(), now, atol=2e-5)


def test_fdtd():
    shape = (13, 17, 22)
    energy = float(run("fdtd", *shape, 25, 10, "ez").stdout)
    e, h = np.zeros((2, 3, *shape))

    def curl(field, shift):
        def d(component, axis):
            return shift * (field[component % 3] - np.roll(field[component % 3], shift, axis % 3))

        return np.array([d(i + 2, i + 1) - d(i + 1, i + 2) for i in range(3)])

    for step in range(1, 26):
        e += curl(h, 1) / 2
        e[2, 6, 8, 11] += np.sin(0.3 * (step - 1))
        h -= curl(e, -1) / 2
        assert Path(f"ez{step}.h5").exists() == (step % 10 == 0)
        if step % 10 == 0:
            np.testing.assert_allclose(result(f"ez{step}.h5"), e[2], atol=1e-5)
    assert energy == pytest.approx((e**2 + h**2).sum() / 2, rel=1e-4)


@pytest.mark.parametrize("shape", [(500,), (41, 37), (20, 21, 22), (1, 9, 1, 5)])
def test_poisson(save, shape):
    source = np.random.default_rng(0).normal(1, 1, shape).astype("f4")
    run("poisson", save(source), "out.h5")
    residual = source + ndimage.laplace(result(), mode="constant")
    assert np.linalg.norm(residual) <= 1e-5 * np.linalg.norm(source)


@pytest.mark.parametrize("chunks", [None, (3001, 1), (7, 19), (256, 4)])
def test_covariance_loses_no_digits_to_a_large_mean(save, chunks):
    random = np.random.default_rng(0)
    matrix = 1e7 + random.normal(size=(3001, 19)) @ random.normal(size=(19, 19))
    run("covariance", save(matrix, chunks=chunks, compression=chunks and "gzip"), "out.h5")
    np.testing.assert_allclose(result(), np.cov(matrix, rowvar=False, bias=True), atol=1e-9)


@pytest.mark.parametrize(
    ("volume", "threshold"),
    [(VOLUME, 980), (VOLUME // 400, -1), (VOLUME, 1000), (VOLUME.astype("f4") / 1000, 0.993)],
)
def test_peaks(save, volume, threshold):
    run("peaks", save(volume, chunks=(7, 8, 9), compression="gzip"), threshold, "out.h5")
    expected = np.argwhere((volume == ndimage.maximum_filter(volume, 3)) & (volume > threshold))
    np.testing.assert_array_equal(result(), expected, strict=True)


@pytest.mark.parametrize("dead", [[], [0, 40, 41, 127]])
def test_fbp_recovers_a_phantom(save, dead):
    """Discs, whose projections are known exactly. Each slice is denser than the one before."""
    width, axis, degrees = 128, 61.25, np.linspace(0, 180, 200, endpoint=False)
    y, x = np.indices((width, width)) - (width - 1) / 2
    angle = np.radians(degrees)[:, None]
    phantom, sinogram = 0, 0
    for cx, cy, radius, density in [(0, 0, 50, 0.01), (20, -10, 14, 0.02), (-18, 15, 9, -0.005)]:
        phantom += density * (np.hypot(x - cx, y - cy) < radius)
        offset = np.arange(width) - axis - cx * np.cos(angle) - cy * np.sin(angle)
        sinogram += 2 * density * np.sqrt(np.maximum(radius**2 - offset**2, 0))
    scales = np.array([1, 1.5, 2])
    flat = np.random.default_rng(0).uniform(900, 1100, (1, 3, width))
    flat[..., dead] = 0
    save(100 + flat * np.exp(-sinogram[:, None] * scales[:, None]), name="exchange/data")
    save(100 + flat, name="exchange/data_white")
    save(np.full_like(flat, 100), name="exchange/data_dark")
    save(degrees, name="exchange/theta")

    run("fbp", "in.h5", "out.h5", axis)
    even = ndimage.maximum_filter(phantom, 7) == ndimage.minimum_filter(phantom, 7)
    inside = even & (np.hypot(x, y) < 58)
    for found, scale in zip(result(), scales, strict=True):
        errors = np.abs(found[inside] / scale - phantom[inside])
        # Sharp edges leave a few streaks.
        assert errors.max() < 2e-3
        assert errors.mean() < 2e-4


@pytest.mark.parametrize("layout", ["exchange", "nxtomo"])
def test_fbp_honours_the_units_of_its_angles(save, layout):
    degrees = np.linspace(0, 180, 20, endpoint=False)
    frames = np.random.default_rng(0).uniform(200, 900, (20, 2, 16))
    dark, flat = np.full((2, 2, 16), 100.0), np.full((1, 2, 16), 1000.0)
    for name, values in {"data": frames, "data_dark": dark, "data_white": flat}.items():
        save(values, name=f"exchange/{name}")
    save(degrees, name="exchange/theta")
    run("fbp", "in.h5", "out.h5")
    expected = result()
    Path("out.h5").unlink()

    with h5py.File("in.h5", "a") as file:
        angles = file["exchange/theta"]
        angles[...] = np.radians(degrees)
        if layout == "nxtomo":
            detector = file.create_group("entry1/tomo/instrument/detector")
            detector["data"] = np.concatenate([dark, frames[:9], flat, frames[9:]])
            detector["image_key"] = np.repeat([2, 0, 1, 0], [2, 9, 1, 11])
            file["entry1/tomo/data/image_key"] = detector["image_key"]
            every = np.insert(angles, [0, 0, 9], 0)
            angles = file.create_dataset("entry1/tomo/sample/rotation_angle", data=every)
            del file["exchange"]
        angles.attrs["units"] = "Radians"
    run("fbp", "in.h5", "out.h5")
    np.testing.assert_allclose(result(), expected, atol=1e-5)


def test_fbp_keeps_the_mass_of_a_tooth(samples):
    """Every projection of a slice sums to what the slice does."""
    run("fbp", samples / "tooth.h5", "out.h5", 295)
    with h5py.File(samples / "tooth.h5") as file:
        data, dark, flat = (file[f"exchange/data{kind}"][()] for kind in ("", "_dark", "_white"))
    absorption = -np.log((data - dark.mean(axis=0)) / (flat.mean(axis=0) - dark.mean(axis=0)))
    seen = np.hypot(*(np.indices((640, 640)) - 319.5)) < 290
    mass = absorption[..., 5:586].sum(axis=2).mean(axis=0)
    np.testing.assert_allclose(result()[:, seen].sum(axis=1), mass, rtol=0.01)

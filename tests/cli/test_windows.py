"""Convolution, and filters with footprints, origins, radii and ranks, against SciPy."""

import numpy as np
import pytest
from references import MODES, PADDINGS, commas, windows
from scipy import ndimage

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RANDOM = np.random.default_rng(0)
VOLUME = RANDOM.integers(0, 1000, (11, 23, 70)).astype("u2")


def origin_in(random, size):
    return [int(random.integers(-(side // 2), (side + 1) // 2)) for side in size]


@pytest.mark.parametrize("name", ["minimum", "maximum", "median", "rank", "percentile"])
def test_footprints_origins_and_ranks_are_scipys(on_devices, name):
    for seed in range(10):
        random = np.random.default_rng(seed)
        data = VOLUME.astype(["u2", "f4", "i8", "u1", "f8"][seed % 5])
        size = random.integers(1, 5, 3)
        footprint = random.random(size) < (0.6 if seed % 3 else 1)
        footprint.flat[-1] = True
        origin, mode = origin_in(random, size), MODES[seed % 5]
        np.save("in.npy", data)
        np.save("footprint.npy", footprint)
        choice = {
            "rank": {"rank": int(random.integers(-footprint.sum(), footprint.sum()))},
            "percentile": {"percentile": random.choice([-100, -30, 0, 20, 100])},
        }.get(name, {})
        job = ["rank" if choice else name, "in.npy", "--footprint", "footprint.npy", "--mode", mode]
        job += [
            f"--origin={commas(origin)}",
            *(f"--{key}={value}" for key, value in choice.items()),
        ]
        expected = getattr(ndimage, f"{name}_filter")(
            data, **choice, footprint=footprint, origin=origin, mode=mode
        )
        found = on_devices.array(*job, "--chunk-shape", "4,9,33")
        np.testing.assert_array_equal(found, expected, str(seed), strict=True)


def test_a_footprint_heeds_nan_as_a_box_does(on_devices):
    data = np.where(RANDOM.random((20, 90)) < 0.4, np.nan, RANDOM.random((20, 90)))
    cross = ndimage.generate_binary_structure(2, 1)
    np.save("in.npy", data)
    np.save("cross.npy", cross)
    each = windows(data, (3, 3), "reflect")[..., cross.ravel()]
    numbers = (~np.isnan(each)).sum(-1, keepdims=True)
    for words, expected in {
        "minimum": each.min(-1),
        "maximum": each.max(-1),
        "uniform": each.mean(-1),
        "minimum --skip-nan": np.nanmin(each, -1),
        "maximum --skip-nan": np.nanmax(each, -1),
        "uniform --skip-nan": np.nanmean(each, -1),
        "median": np.take_along_axis(np.sort(each), numbers // 2, -1)[..., 0],
        "rank --rank 1": np.take_along_axis(np.sort(each), 3 * numbers // 10, -1)[..., 0],
    }.items():
        found = on_devices.array("copy", "in.npy", "then", *words.split(), "--footprint=cross.npy")
        np.testing.assert_allclose(found, expected, 1e-12, err_msg=words)


def test_a_mean_takes_an_origin_and_a_gaussian_a_radius(on_devices):
    np.save("in.npy", data := VOLUME.astype("f8"))
    found = on_devices.array("uniform", "in.npy", "--size", "2,1,5", "--origin=-1,0,2")
    np.testing.assert_allclose(found, ndimage.uniform_filter(data, (2, 1, 5), origin=(-1, 0, 2)))
    found = on_devices.array("gaussian", "in.npy", "--sigma", 2, "--radius", "0,3,11")
    np.testing.assert_allclose(found, ndimage.gaussian_filter(data, 2, radius=(0, 3, 11)))


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((11, 23, 70), (3, 4, 5)),
        ((2, 200, 190), (47, 46)),
        ((30, 31, 60), (13, 14, 13)),
        ((30000,), (2500,)),
    ],
)
def test_a_kernel_of_any_size_is_scipys(on_devices, shape, size):
    random = np.random.default_rng(len(shape))
    mode = MODES[sum(size) % 5]
    data, kernel = random.normal(100, 30, shape), random.normal(0, 1, size)
    kernel[random.random(size) < 0.3] = 0
    data.flat[77] = np.nan
    full = kernel.reshape((1,) * (len(shape) - len(size)) + size)
    origin = origin_in(random, full.shape)
    np.save("kernel.npy", kernel)
    # SciPy's table of offsets would take gigabytes for the edges of a large kernel.
    padded = np.pad(data, [(side, side) for side in full.shape], PADDINGS[mode])
    expected = np.zeros(shape)
    for tap in np.argwhere(full):
        first = np.array(full.shape) * 3 // 2 + origin - tap
        expected += full[tuple(tap)] * padded[tuple(map(slice, first, first + shape))]
    if kernel.size < 100:
        np.testing.assert_allclose(expected, ndimage.convolve(data, full, mode=mode, origin=origin))

    job = [
        "convolve",
        "in.npy",
        "--kernel",
        "kernel.npy",
        "--mode",
        mode,
        f"--origin={commas(origin)}",
    ]
    for dtype, tolerance in [("f8", 1e-9), ("f4", 2e-2)]:
        np.save("in.npy", data.astype(dtype))
        found = on_devices.array(*job, "--device-memory", "16MiB")
        np.testing.assert_allclose(found, expected.astype(dtype), 0, tolerance, strict=True)
    by_fft = "FFT" in on_devices(*job, "--plan").stdout
    assert by_fft == (kernel.size > 2048)


@pytest.mark.parametrize("size", [5, 2101])
def test_a_kernel_that_skips_nan_closes_gaps(on_devices, size):
    data, kernel = RANDOM.random(9000), RANDOM.random(size) + 0.1
    data[RANDOM.random(9000) < 0.2] = data[3000:5500] = np.nan
    np.save("in.npy", data)
    np.save("kernel.npy", kernel)
    found = on_devices.array(
        "convolve", "in.npy", "--kernel=kernel.npy", "--skip-nan", "--mode=constant", "--cval=nan"
    )
    known, weight = (
        np.convolve(each, kernel, "same") for each in (np.nan_to_num(data), data == data)
    )
    np.testing.assert_allclose(found, known / weight * kernel.sum(), 1e-8)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("median --size 4 --origin 2", "is -2 to 1, and not 2"),
        ("median --size 3 --footprint zeros.npy", "either --size or --footprint"),
        ("minimum --footprint zeros.npy", "not zero"),
        ("rank --size 3 --rank 27", "27 elements has no rank 27"),
        ("rank --size 3", "either --rank or --percentile"),
        ("convolve --kernel deep.npy", "does not suit an array of 3 axes"),
    ],
)
def test_windows_that_do_not_suit_are_refused(headrace, words, message):
    np.save("in.npy", VOLUME)
    np.save("zeros.npy", np.zeros((2, 2)))
    np.save("deep.npy", np.ones((1, 1, 1, 1)))
    step, *rest = words.split()
    assert message in headrace.error(step, "in.npy", *rest, "-o", "out.h5", status=2)


def test_a_huge_value_stays_within_its_windows_in_a_convolution_by_fft(on_devices, save):
    values = np.ones((100, 130), "f4")
    values[50, 100] = 9.97e36
    kernel = np.full((46, 46), 46**-2, "f4")
    found = on_devices.array("convolve", save(values), "--kernel", save(kernel, name="k"))
    np.testing.assert_allclose(found, ndimage.convolve(values, kernel), 1e-4)


def test_kernels_and_footprints_go_by_the_names_of_their_axes(headrace):
    xr = pytest.importorskip("xarray")
    values = np.random.default_rng(0).random((5, 4, 6))
    xr.DataArray(values, dims=("time", "y", "x"), name="v").to_netcdf("v.nc")
    xr.DataArray(kernel := np.array([[1, 2, 0], [0, 3, 1]]), dims=("y", "time")).to_netcdf("k.nc")
    window = kernel.T[:, :, None]
    found = headrace.array("convolve", "v.nc", "--kernel", "k.nc")
    np.testing.assert_allclose(found, ndimage.convolve(values, window))
    found = headrace.array("maximum", "v.nc", "--footprint", "k.nc")
    np.testing.assert_array_equal(found, ndimage.maximum_filter(values, footprint=window))

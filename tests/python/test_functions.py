"""Users' functions on chunks, and their loops over them."""

import gc
import math
import time
import weakref

import headrace as hr
import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture
def volume():
    return np.random.default_rng(0).random((45, 130, 170), "f4")


@pytest.fixture(params=["cupy", "torch", "numpy"])
def library(request):
    if request.param == "torch":
        pytest.importorskip("torch")
    return request.param


@pytest.fixture(params=["0", "0,0,0,0"])
def gpus(request, has_gpu):
    if not has_gpu:
        pytest.skip("there is no GPU")
    return request.param


def on_host(values):
    if hasattr(values, "cpu"):
        return values.cpu().numpy()
    return values.get() if hasattr(values, "get") else values


def test_a_halo_is_filled_and_trimmed(runtime, volume, library):
    def neighbours(block):
        result = block * 0
        result[1:-1, :, 2:] = block[2:, :, 2:] - block[:-2, :, :-2]
        return result

    found = hr.map_chunks(neighbours, volume, halo=(1, 0, 2), boundary="wrap", library=library)
    assert found.plan().passes[0]["chunks"] > 4
    expected = np.roll(volume, -1, 0) - np.roll(volume, (1, 2), (0, 2))
    np.testing.assert_array_equal(found, expected, strict=True)


def test_several_inputs_and_outputs_come_from_one_call(runtime, volume, library):
    elements = []

    def split(x, row):
        elements.append(math.prod(x.shape))
        return x + row, x > row

    row = volume[0, 0]
    both = hr.map_chunks(split, volume, row, dtype=["f4", bool], library=library)
    total, is_above = hr.compute(*both)
    np.testing.assert_array_equal(total, volume + row, strict=True)
    np.testing.assert_array_equal(is_above, volume > row, strict=True)
    assert volume.size <= sum(elements) < 2 * volume.size


def test_whole_axes_and_other_shapes(runtime, volume, library):
    def mapped(function, **options):
        return hr.map_chunks(function, volume, library=library, **options)

    found = mapped(lambda x: x - x[:, :1], whole_axes=1)
    np.testing.assert_array_equal(found, volume - volume[:, :1])
    np.testing.assert_array_equal(mapped(lambda x: x[:, 7, 9], shape=[45]), volume[:, 7, 9])
    found = mapped(
        lambda x: x[2:, ::2], shape=(45, 65, 170), halo=1 * np.array([1, 0, 0]), boundary=-1
    )
    np.testing.assert_array_equal(found[:-1], volume[1:, ::2])
    assert (found[-1] == -1).all()


def test_reductions(runtime, volume, library):
    def reduced(function, **options):
        return hr.reduce_chunks(function, volume, library=library, **options)

    count, highest, either, mean = hr.compute(
        reduced(lambda x: (x > 0.5).sum((0, 1)), shape=170, whole_axes=2, dtype=int),
        reduced(lambda x: (x.max(), -x.min()), shape=2, combine=np.maximum),
        reduced(lambda x: (x * 8).max() > 7, combine=np.logical_or, identity=0, dtype=int),
        hr.asarray(volume).mean(),
    )
    np.testing.assert_array_equal(count, (volume > 0.5).sum((0, 1)), strict=True)
    assert (*highest, either, mean) == (
        volume.max(),
        -volume.min(),
        1,
        pytest.approx(volume.mean()),
    )


def test_an_exception_arrives_as_itself_and_leaves_nothing(runtime, volume, library, tmp_path):
    class OwnError(Exception):
        pass

    def fail(block):
        raise OwnError(7)

    with pytest.raises(OwnError) as raised:
        hr.map_chunks(fail, volume, library=library).write("out.h5")
    assert (raised.value.args, raised.traceback[-1].name) == ((7,), "fail")
    assert "chunk" in raised.value.__notes__[0]
    assert not list(tmp_path.iterdir())
    assert hr.asarray([1, 2]).sum().compute() == 3


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x / 2, TypeError, "pass dtype='float64'"),
        (lambda x: x[1:], ValueError, "pass that as `shape`"),
        (lambda x: None, TypeError, "returned None"),
        (lambda x: (x, x), TypeError, "a dtype for each"),
        (lambda x: hr.asarray([1]).compute(), ValueError, "cannot run a job"),
        (lambda x: next(hr.chunks([1], 1)), ValueError, "cannot run a job"),
    ],
)
def test_mistakes_are_named(runtime, function, error, message):
    with pytest.raises(error, match=message):
        hr.map_chunks(function, np.arange(5)).compute()


def test_integers_never_change_on_their_way_into_a_function_or_a_total():
    for boundary in (-1, 300, 0.5, np.nan):
        with pytest.raises(hr.UsageError, match="uint8 cannot hold"):
            hr.map_chunks(np.copy, np.ones(4, "u1"), halo=1, boundary=boundary)
    with pytest.raises(TypeError, match="cannot hold uint64"):
        hr.reduce_chunks(np.max, np.ones(4, "u8"), dtype="u8")
    with pytest.raises(TypeError, match="compute it first"):
        hr.asarray(hr.reduce_chunks(np.sum, np.ones(4)))


def test_no_callback_waits_for_its_own_job(volume):
    def nested(*_):
        return int(hr.asarray([1]).sum())

    with hr.Runtime("cpu", device_memory="4MiB"):
        for lazy in (
            hr.map_chunks(abs, volume, scratch=nested),
            hr.reduce_chunks(np.sum, volume, combine=nested, identity=0),
        ):
            with pytest.raises(ValueError, match="cannot run a job"):
                lazy.compute()


def test_a_flat_area_keeps_its_level_in_an_integer_output(runtime):
    levels = np.repeat(np.arange(256, dtype="u1")[:, None], 9, 1)
    np.testing.assert_array_equal(
        hr.ndimage.gaussian_filter(levels, 2, output="u1", axes=1), levels
    )


def test_scratch_shrinks_the_chunks_and_is_asked_once_for_each_shape(volume):
    asked = []

    def scratch(shape):
        asked.append(shape)
        return 1000 * math.prod(shape)

    with hr.Runtime("cpu", device_memory="4MiB"):
        hungry = hr.map_chunks(abs, volume, scratch=scratch)
        (planned,) = hungry.plan().passes
        assert 1000 * math.prod(planned["chunk_shape"]) < planned["device_bytes"] <= 4 << 20
        assert len(set(asked)) == len(asked) < planned["chunks"]
        assert hungry.write("out.h5").devices[0]["peak_bytes"] == planned["device_bytes"]
        with pytest.raises(hr.BudgetError):
            hr.map_chunks(abs, volume, scratch="5MiB").compute()


def test_arrays_keep_their_memory_alive_and_do_not_copy_it(runtime, library):
    values = hr.asarray(np.arange(6.0)).to_device(library)
    doubled, alive = hr.asarray(values) * 2, weakref.ref(values)
    values[0] = 5
    del values
    assert doubled.compute().tolist() == [10, 2, 4, 6, 8, 10]
    del doubled
    assert alive() is None


def test_blocks_come_in_order_and_may_be_kept(runtime, volume, library):
    kept = list(hr.chunks(hr.asarray(volume) + 1, (7, 50), library=library))
    starts = [(box[0].start, box[1].start) for box, _ in kept]
    assert starts == [(z, y) for z in range(0, 45, 7) for y in (0, 50, 100)]
    for box, block in kept:
        np.testing.assert_array_equal(on_host(block), volume[box] + 1, strict=True)


def test_a_loop_may_run_jobs_and_repeats_no_pass(runtime, volume):
    elements = []

    def counted(block):
        elements.append(block.size)
        return block

    x = hr.map_chunks(counted, volume)
    for _, block in hr.chunks(x - x.mean(), (1,)):
        assert abs(hr.asarray(block).mean()) < 0.02
    assert sum(elements) < 3 * volume.size


def test_a_loop_that_is_left_frees_its_blocks_and_stops_reading(volume):
    calls = []

    def slow(block):
        calls.append(time.sleep(0.01))
        return block

    with hr.Runtime("cpu", device_memory="1MiB"):
        blocks = hr.chunks(hr.map_chunks(slow, volume), (1,))
        slab = weakref.ref(next(blocks)[1].base)
        del blocks
        gc.collect()
        count = len(calls)
        time.sleep(0.1)
    assert (slab(), len(calls)) == (None, count)
    assert count < 45


def test_slow_cupy_kernels_need_no_wait(gpus):
    cupy = pytest.importorskip("cupy")
    late = cupy.ElementwiseKernel(
        "T x", "T y", "for (long t = clock64(); i < 32 && clock64() < t + 20000000;); y = x + 1"
    )
    values = np.random.default_rng(0).random((64, 256, 256), "f4")
    with hr.Runtime(gpus, device_memory="16MiB"):
        source = late(late(cupy.asarray(values)))
        offset = late(late(late(cupy.zeros((), "f4"))))
        once = hr.map_chunks(lambda x: late(late(x)) + offset, source)
        found = hr.map_chunks(late, once * 2).compute()
    np.testing.assert_array_equal(found, (values + 1 + 1 + 1 + 1 + 3) * 2 + 1)


def test_a_network_with_a_halo_equals_that_of_the_whole_volume(gpus):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layers = torch.nn.Conv3d(1, 4, 3), torch.nn.ReLU(), torch.nn.Conv3d(4, 1, 3)
    network = torch.nn.Sequential(*layers).double().cuda()
    values = np.random.default_rng(0).random((150, 260, 270))

    def apply(block):
        torch.cuda._sleep(5_000_000)
        hidden = network(block[None])[0]
        torch.cuda._sleep(5_000_000)
        return hidden + 1

    expected = apply(torch.from_numpy(np.pad(values, 2, "symmetric")).cuda()).detach().cpu().numpy()
    with hr.Runtime(gpus, device_memory="64MiB"):
        found = hr.map_chunks(
            apply, values, halo=2, library="torch", scratch=lambda shape: 1200 * math.prod(shape)
        )
        assert values.nbytes > 64 << 20
        np.testing.assert_allclose(found, expected, 1e-12)


@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_a_gpu_function_stays_within_its_memory(gpus, volume, name):
    def hungry(block):
        return sum([block + i for i in range(40)])

    with hr.Runtime(gpus, device_memory="16MiB"):
        with pytest.raises(hr.BudgetError, match="scratch=lambda shape"):
            hr.map_chunks(hungry, volume, library=name).compute()
        declared = hr.map_chunks(hungry, volume, library=name, scratch=lambda s: 200 * math.prod(s))
        np.testing.assert_allclose(declared, hungry(volume), 1e-6)
        kept = []
        with pytest.raises(hr.UsageError, match="kept a block"):
            hr.map_chunks(lambda x: kept.append(x[:1]) or x, volume, library=name).compute()


def test_filters_and_transforms_of_cupy(gpus, volume):
    cupy = pytest.importorskip("cupy")
    filters = pytest.importorskip("cupyx.scipy.ndimage")
    with hr.Runtime(gpus, device_memory="32MiB"):
        np.testing.assert_allclose(
            hr.map_chunks(filters.sobel, volume, halo=1), ndimage.sobel(volume), 0, 1e-5
        )
        found = hr.map_chunks(lambda x: abs(cupy.fft.fft(x)), volume, whole_axes=-1)
        np.testing.assert_allclose(found, abs(np.fft.fft(volume)), 0, 1e-4)

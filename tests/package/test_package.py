import os
import re
import tarfile

import h5py
import numpy as np
import pytest
from conftest import BUILD, CHECKOUT, run
from scipy import ndimage

VOLUME = np.random.default_rng(2).random((20, 21, 22), "f4")
# None of these projects names a build type.
OPTIMISED = "#ifndef __OPTIMIZE__\n#error the kernels are not optimised\n#endif\n"
LAPLACE = OPTIMISED + (CHECKOUT / "apps/examples/laplace.cu").read_text()
HAS_CUDA = (BUILD / "bin/sobel").exists()


@pytest.fixture(autouse=True)
def _with_a_scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # No version of libhdf5 before 2.0 reads this file.
    with h5py.File("scan.h5", "w", libver="latest") as file:
        file.create_dataset("data", data=VOLUME, compression="gzip")


def check(path, expected):
    with h5py.File(path) as file:
        np.testing.assert_allclose(file["data"], expected, atol=1e-5)


def test_the_package_knows_nothing_of_the_checkout(prefix):
    texts = [path.read_text() for path in prefix.glob("lib*/**/*.cmake")]
    assert texts
    assert not any(str(CHECKOUT) in text for text in texts)


def test_a_project_in_plain_cpp_finds_it(prefix, consumer):
    built = consumer({"laplace.cpp": LAPLACE}, f"-DCMAKE_PREFIX_PATH={prefix}")
    run(built / "laplace", "scan.h5", "out.h5", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    check("out.h5", ndimage.laplace(ndimage.gaussian_filter(VOLUME, 2)))


def test_the_manuals_kernels_build_against_it_and_are_right(prefix, consumer):
    blocks = re.findall(r"```cpp\n(.*?)```", (CHECKOUT / "docs/kernels.md").read_text(), re.DOTALL)
    name = "manual.cu" if HAS_CUDA else "manual.cpp"
    built = consumer({name: OPTIMISED + "\n".join(blocks)}, f"-DCMAKE_PREFIX_PATH={prefix}")
    brightest, upper_sum, raised = map(float, run(built / "manual").split())
    clipped = np.clip(VOLUME, 0.1, 0.9)
    sharp = clipped - ndimage.laplace(clipped, axes=(1, 2))
    check("out.h5", sharp - sharp.mean(axis=2, keepdims=True))
    assert brightest == pytest.approx(sharp.max(), rel=1e-5)

    check("pairs.h5", VOLUME[::2] + VOLUME[1::2])
    check("bright.h5", np.argwhere(VOLUME > 0.99))
    assert upper_sum == pytest.approx(VOLUME[VOLUME >= 0.5].sum(dtype="f8"), rel=1e-5)

    height, velocity = np.zeros((2, 60, 40))
    velocity[30, 20] = 1
    for step in range(1, 21):
        velocity += np.arange(60)[:, None] / 200 * ndimage.laplace(height, mode="wrap")
        height += velocity
        if step % 10 == 0:
            check(f"height{step}.h5", height)
    with h5py.File("height20.h5") as file:
        assert raised == np.count_nonzero(file["data"][...] > 0)


def test_the_command_from_each_package_runs_the_main_job(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (deb,), (tarball,) = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    assert "libzstd" in run("dpkg-deb", "--field", deb, "Depends")
    run("dpkg-deb", "--extract", deb, "from_deb")
    with tarfile.open(tarball) as archive:
        archive.extractall("from_tarball")
    commands = list(tmp_path.glob("from_*/*/bin/headrace"))
    assert len(commands) == 2
    for command in commands:
        job = "gaussian scan.h5::/data --sigma 2 -o out.h5 --device-memory 1GiB --force"
        run(command, *job.split())
        check("out.h5", ndimage.gaussian_filter(VOLUME, 2))
        libraries = run("ldd", command)
        assert re.search(f"libhdf5.so.* => {re.escape(str(command.parent))}", libraries)
        assert str(CHECKOUT) not in libraries


@pytest.mark.skipif("HEADRACE_FETCH" not in os.environ, reason="./dev test-fetch runs it")
def test_a_project_fetches_it_and_builds_only_the_library(consumer):
    # It is built against the system's HDF5.
    with h5py.File("scan.h5", "w") as file:
        file["data"] = VOLUME
    commit = run("git", "-C", CHECKOUT, "rev-parse", "HEAD").strip()
    built = consumer(
        {"laplace.cpp": LAPLACE}, f"-DCHECKOUT=file://{CHECKOUT}", f"-DCOMMIT={commit}"
    )
    assert not list(built.glob("_deps/headrace-build/bin/*"))
    run(built / "laplace", "scan.h5", "out.h5", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    check("out.h5", ndimage.laplace(ndimage.gaussian_filter(VOLUME, 2)))

import headrace as hr
import pytest


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def has_gpu():
    return hr.Runtime().gpu is not None


@pytest.fixture(params=["cpu", "cpu,cpu", "0", "0,0,0,0"])
def devices(request, has_gpu):
    if "0" in request.param and not has_gpu:
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def runtime(devices):
    with hr.Runtime(devices, device_memory="4MiB") as entered:
        yield entered

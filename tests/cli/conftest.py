import json
import os
import subprocess
from pathlib import Path

import h5py
import pytest

BIN = Path(
    os.environ.get("HEADRACE_BIN", Path(__file__).parents[2] / "build/release/bin")
).resolve()


class Command:
    """Runs headrace in the current folder."""

    path = BIN / "headrace"

    def __init__(self, *standing_options):
        self.standing_options = standing_options

    def words(self, *words):
        return [self.path, *map(str, words), *self.standing_options]

    def __call__(self, *words, status=0, **options):
        done = subprocess.run(
            self.words(*words), capture_output=True, text=True, timeout=300, check=False, **options
        )
        assert status is None or done.returncode == status, done.stderr
        assert "HDF5-DIAG" not in done.stderr
        return done

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    def error(self, *words, status=1, **options):
        done = self(*words, status=status, **options)
        assert done.stdout == ""
        assert done.stderr.count("\n") == 1
        return done.stderr

    def array(self, *words):
        Path("result.h5").unlink(missing_ok=True)
        self(*words, "-o", "result.h5")
        with h5py.File("result.h5") as file:
            return file["data"][()]


class OnStandIn(Command):
    """The words that describe a machine are in tests/cuda/stand_in/stand_in.hpp."""

    path = BIN / "headrace_on_stand_in"

    def __init__(self, machine, *standing_options, **environment):
        super().__init__(*standing_options)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("CUDA_")}
        self.environment = inherited | environment | {"HEADRACE_STAND_IN": machine}

    def __call__(self, *words, **options):
        return super().__call__(*words, env=self.environment, **options)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Importing netCDF4 sets it, and the command must do without.
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)


@pytest.fixture
def headrace():
    return Command()


@pytest.fixture(scope="session")
def has_gpu():
    return Command().json("generate", "--shape", "1", "--plan")["devices"] != ["cpu"]


@pytest.fixture(params=["cpu", "cpu,cpu", "0", "0,0,0,0", "0/4"])
def on_devices(request, has_gpu):
    if "0" in request.param and not has_gpu:
        pytest.skip("there is no GPU")
    return Command("--devices", request.param)


@pytest.fixture
def on_a_card(has_gpu):
    """Without a GPU, the stand-in runs the same codecs on the CPU."""
    if not has_gpu and not OnStandIn.path.exists():
        pytest.skip("the build has no CUDA")
    return Command("--devices", "0") if has_gpu else OnStandIn("cards=1")


@pytest.fixture
def save():
    def save_dataset(data, path="in.h5", name="data", **options):
        with h5py.File(path, "a") as file:
            file.create_dataset(name, data=data, **options)
        return f"{path}::{name}"

    return save_dataset


@pytest.fixture
def has_begun():
    def has_an_output_open(job):
        """It has no name yet. A job that has ended counts too."""
        try:
            files = [path.readlink() for path in Path(f"/proc/{job.pid}/fd").iterdir()]
        except FileNotFoundError:
            files = []
        names = [file.name for file in files if file.parent == Path.cwd()]
        return job.poll() is not None or any(
            name[0] == "#" or ".headrace" in name for name in names
        )

    return has_an_output_open


@pytest.fixture
def samples():
    if "HEADRACE_SAMPLES" not in os.environ:
        pytest.skip("HEADRACE_SAMPLES names no folder of sample files")
    return Path(os.environ["HEADRACE_SAMPLES"])

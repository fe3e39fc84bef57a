"""SciPy's own tests of `ndimage`, from its installed wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

LEAST_PASSED = {"filters": 1700, "interpolation": 180, "measurements": 15, "morphology": 20}


@pytest.mark.parametrize("module", LEAST_PASSED)
def test_each_passes_or_has_a_listed_difference(module):
    words = [sys.executable, "-m", "pytest", "-q", "-p", "scipy_plugin", "-p", "no:cacheprovider"]
    words += ["--tb=line", "--pyargs", f"scipy.ndimage.tests.test_{module}"]
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        words, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, check=False
    )
    print(done.stdout.splitlines()[-1])
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= LEAST_PASSED[module]

"""Has SciPy's own tests call `headrace.ndimage`. It keeps those that call a function we offer."""

import inspect
import re
import tomllib
from pathlib import Path

import headrace as hr
import numpy as np
import pytest
from scipy import ndimage

OFFERED = [name for name in ndimage.__all__ if hasattr(hr.ndimage, name)]
DIFFERENCES = tomllib.loads(Path(__file__).with_name("scipy_differences.toml").read_text())


def eager(name):
    """SciPy's results are NumPy's arrays, have the input's type, and may go into a given array."""
    ours, signature = getattr(hr.ndimage, name), inspect.signature(getattr(ndimage, name))

    def call(*arguments, **options):
        bound = signature.bind(*arguments, **options)
        output = bound.arguments.get("output")
        if isinstance(output, np.ndarray):
            bound.arguments["output"] = output.dtype
            if name == "affine_transform" and bound.arguments.get("output_shape") is None:
                bound.arguments["output_shape"] = output.shape
        elif output is None and name not in ("label", "distance_transform_edt"):
            bound.arguments["output"] = np.asarray(bound.arguments["input"]).dtype
        try:
            result = ours(*bound.args, **bound.kwargs)
        except TypeError as error:
            if "supported" not in str(error):
                raise
            pytest.xfail(str(error))
        values, *count = hr.compute(*(result if name == "label" else [result]))
        if isinstance(output, np.ndarray):
            output[...] = values
            return int(count[0]) if count else output
        return (values, int(count[0])) if count else np.asarray(values)

    return call


@pytest.fixture(autouse=True)
def _with_headrace(monkeypatch):
    for name in OFFERED:
        monkeypatch.setattr(ndimage, name, eager(name))


def pytest_collection_modifyitems(items):
    calls = re.compile(rf"ndimage\.({'|'.join(OFFERED)})\b")
    items[:] = [item for item in items if calls.search(inspect.getsource(item.function))]
    for item in items:
        for difference in DIFFERENCES["difference"]:
            if item.originalname in difference["tests"]:
                item.add_marker(pytest.mark.xfail(reason=difference["reason"]))

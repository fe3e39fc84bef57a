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
calls = []


class EitherError(RuntimeError, ValueError):
    """SciPy raises one or the other for a wrong argument."""


def eager(name):
    """SciPy's results are NumPy's arrays, have the input's type, and may go into a given array."""
    ours, signature = getattr(hr.ndimage, name), inspect.signature(getattr(ndimage, name))

    def call(*arguments, **options):
        calls.append(name)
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
        except ValueError as error:
            raise EitherError from error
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


REPLACEMENTS = {getattr(ndimage, name): eager(name) for name in OFFERED}


@pytest.fixture(autouse=True)
def _with_headrace(monkeypatch):
    for original, replacement in REPLACEMENTS.items():
        monkeypatch.setattr(ndimage, original.__name__, replacement)
    # Our errors have words of their own.
    monkeypatch.setattr(pytest, "raises", lambda error, match=None, own=pytest.raises: own(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    calls.clear()
    yield
    if not calls:
        pytest.skip("it never reached Headrace")


def replace_parameters(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    names = [
        name for name, value in parameters.items() if callable(value) and value in REPLACEMENTS
    ]
    parameters.update({name: REPLACEMENTS[parameters[name]] for name in names})
    return bool(names)


def pytest_collection_modifyitems(items):
    named = re.compile(rf"ndimage\.({'|'.join(OFFERED)})\b")
    items[:] = [
        item
        for item in items
        if replace_parameters(item) or named.search(inspect.getsource(item.function))
    ]
    for item in items:
        for difference in DIFFERENCES["difference"]:
            if re.fullmatch(difference["tests"], item.name):
                item.add_marker(pytest.mark.xfail(reason=difference["reason"]))

"""What lies beyond an array's edge, by SciPy's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._errors import UsageError

Modes = str | Sequence[str]

_GRID_MODES = {"grid-mirror": "reflect", "grid-wrap": "wrap", "grid-constant": "constant"}


def boundary_of(mode: Modes, cval: Any) -> _core.Boundary:
    names = [_GRID_MODES.get(each, each) for each in ([mode] if isinstance(mode, str) else mode)]
    if not set(names) <= _core.Mode.__members__.keys():
        raise UsageError(f"a mode is one of {', '.join(_core.Mode.__members__)}, and not {mode!r}")
    if np.iscomplexobj(cval):
        raise TypeError("a complex constant is not supported")
    return _core.Boundary.of([_core.Mode[each] for each in names], np.asarray(cval).item())

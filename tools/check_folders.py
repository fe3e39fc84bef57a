"""Checks that a folder includes only those before it in its layer, and that none is too large.

CMake keeps the layers themselves apart, since each sees only the headers of those it links.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
MAX_COMPONENTS = 20

# A file may include its own folder and those that come before it. "." is the layer's top folder.
ORDERS = {
    "scheduler/src": [
        "printing",
        "graph",
        "storage",
        "planning/schedule",
        "planning",
        "execution/context",
        "execution",
        "drivers",
        "drivers/checkpoint",
        "drivers/stream",
        ".",
    ],
    "io/src": [
        "device_codecs/common",
        "device_codecs/decoding",
        "device_codecs/encoding",
        "codecs",
        ".",
        "chunked",
        "flat",
        "tables",
        "tiff",
        "zarr",
        "zarr/writing",
        "hdf5",
        "series",
        "formats",
    ],
    "kernels/src": [
        ".",
        "moving",
        "calc",
        "reductions",
        "pointwise",
        "fourier",
        "filters",
        "resampling",
        "objects",
        "sort",
    ],
}

# A user could have written these, since they need nothing but the public API.
PUBLIC_ONLY = ["kernels", "apps", "python"]


def sources_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp", ".cu"))


def rank_of(path: Path, order: list[str]) -> int:
    """A folder that the order does not name has the rank of the nearest one above it."""
    named = [str(folder) for folder in path.parents if str(folder) in order]
    if not named or (named[0] == "." and path.parent != Path()):
        sys.exit(f"{path}: add its folder to the order in {Path(__file__).name}")
    return order.index(named[0])


def wrong_includes(layer: Path, order: list[str]) -> Iterator[str]:
    for source in sources_in(layer):
        for name in re.findall(r'#include "([^"]+)"', source.read_text()):
            header = source.parent / name if (source.parent / name).exists() else layer / name
            own, other = (rank_of(path.relative_to(layer), order) for path in (source, header))
            if other > own:
                yield f"{source.relative_to(ROOT)}: {order[own]} may not include {name}"


def private_names() -> Iterator[str]:
    for folder in PUBLIC_ONLY:
        for source in sources_in(ROOT / folder):
            if re.search(r"\bdetail(::|/)|namespace \S*detail\b", source.read_text()):
                yield f"{source.relative_to(ROOT)}: it uses `detail`, which is not public"


def large_folders() -> Iterator[str]:
    """A header and its source file count as one component."""
    roots = [*ROOT.glob("*/src"), ROOT / "apps"]
    sources = [source for root in roots for source in sources_in(root)]
    for folder in sorted({source.parent for source in sources}):
        count = len({source.stem for source in sources if source.parent == folder})
        if count > MAX_COMPONENTS:
            yield f"{folder.relative_to(ROOT)}: {count} components, more than {MAX_COMPONENTS}"


def main() -> None:
    problems = [
        line for layer, order in ORDERS.items() for line in wrong_includes(ROOT / layer, order)
    ]
    problems += [*private_names(), *large_folders()]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()

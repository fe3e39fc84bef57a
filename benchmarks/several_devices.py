"""The benchmarks of iteration, resident arrays and scaling. They need no file."""

import math
from dataclasses import dataclass

from library import Library
from table import Targets, compare, judge, judge_projection

PLANE_SIDE = 1120


@dataclass
class SeveralDevices:
    library: Library
    shape: tuple[int, ...]
    gpus: int
    targets: Targets

    def heat(self) -> None:
        """heat, 200 steps from memory to memory; the array counts once for each step"""
        names = ["heat/(once|in_temporal_blocks|resident)"]
        names += ["ceiling/on_device"] if self.gpus > 0 else []
        names += ["heat/on_all_cards"] if self.gpus > 1 else []
        rows = self.library.run("|".join(names), self.shape, self._first, "heat.json")
        if self.gpus > 0:
            compare(rows["heat/resident"], rows["ceiling/on_device"], self.targets.on_gpu(0.75))
        compare(rows["heat/resident_on_four"], rows["heat/resident"], self.targets.on_gpu(0.9))
        compare(rows["heat/in_temporal_blocks"], rows["heat/once_a_step"], self.targets.on_gpu(10))
        if self.gpus > 1:
            compare(rows["heat/on_all_cards"], rows["heat/resident"], None)

    def planes(self) -> None:
        """a plane of 5 MB, from a volume on the devices to the host"""
        plane_bytes = 4 * PLANE_SIDE**2
        rows = self.library.run("plane/", (PLANE_SIDE,) * 3, "all")
        slowest = max(plane_bytes / row.rate / 1e6 for row in rows.values())
        judge(f"{slowest:.2f} ms at most", "under 2" if self.gpus else None, slowest < 2)

    def scaling(self) -> None:
        """a median of 5x5x5, on one device and on several"""
        if self.gpus == 0:
            self._scale("cpu,cpu", 2, (16, *(math.ceil(side / 4) for side in self.shape[1:])))
            return
        self._scale("0/4", 4, self.shape)
        if self.gpus > 1:
            self._scale("all", self.gpus, self.shape)

    def _scale(self, devices: str, count: int, shape: tuple[int, ...]) -> None:
        print(f"  {shape} on {devices}")
        rows = self.library.run("median/", shape, devices)
        efficiency = rows["median/all"].rate / rows["median/one"].rate / count
        judge(f"efficiency {efficiency:.2f}", self.targets.on_gpu(0.9), efficiency >= 0.9)
        gigabytes = 4 * math.prod(shape) / 1e9
        projected = gigabytes / rows["median/all_as_projected"].rate
        judge_projection(devices, projected, gigabytes / rows["median/all"].rate, self.targets)

    @property
    def _first(self) -> str:
        return "0" if self.gpus else "cpu"

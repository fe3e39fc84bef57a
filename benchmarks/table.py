"""Collects rates, and prints each beside what it is measured against."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

SLOW_SECONDS = 10
MIN_TARGET_BYTES = 8 << 30
PROJECTION_TOLERANCE = 0.15


@dataclass
class Row:
    name: str
    rate: float
    """GB/s of the array."""
    note: str = ""

    def show(self) -> "Row":
        print(f"  {self.name:<42}{self.rate:9.3f} GB/s  {self.note}".rstrip(), flush=True)
        return self


@dataclass
class Targets:
    """A target holds for one kind of device, and only for a large array."""

    gpu: bool
    bytes: int

    @property
    def apply(self) -> bool:
        return self.bytes >= MIN_TARGET_BYTES

    def on_gpu(self, target: float) -> float | None:
        return target if self.apply and self.gpu else None

    def on_cpu(self, target: float) -> float | None:
        return target if self.apply and not self.gpu else None


def median_seconds(work: Callable[[], object], repeat: int, before: Callable[[], object]) -> float:
    """Times a peer or a ceiling. One that is slow runs once."""
    times: list[float] = []
    while len(times) < repeat and sum(times[:1]) < SLOW_SECONDS:
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def in_turn(first: Row, second: Row) -> Row:
    """The ceiling of two stages that cannot overlap."""
    return Row(f"{first.name}, then {second.name}", 1 / (1 / first.rate + 1 / second.rate)).show()


def judge(finding: str, target: object, met: bool) -> None:
    verdict = "" if target is None else f"; target {target}: {'met' if met else 'MISSED'}"
    print(f"  => {finding}{verdict}", flush=True)


def compare(ours: Row, other: Row, target: float | None) -> None:
    ratio = ours.rate / other.rate
    judge(f"{ours.name} is {ratio:.2f} times {other.name}", target, ratio >= (target or 0))


def judge_projection(name: str, projected: float, measured: float, targets: Targets) -> None:
    """Both are times, so a positive error is a projection that is too slow."""
    error = projected / measured - 1
    finding = f"{name}: {projected:.3f} s projected and {measured:.3f} measured, {error:+.0%}"
    judge(finding, targets.on_gpu(PROJECTION_TOLERANCE), abs(error) <= PROJECTION_TOLERANCE)

"""The devices that run jobs, and what becomes of a run when Python exits or forks."""

import atexit
import contextlib
import functools
import json
import os
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Self

from . import _core
from ._errors import CancelledError, DeviceError, UsageError

Size = int | str | None
"""Bytes, or text such as "8GiB"."""

engine_objects: weakref.WeakSet[object] = weakref.WeakSet()
"""A forked child must not destroy these, since their threads and locks are the parent's."""

_in_callback = threading.local()


@contextlib.contextmanager
def calling_back() -> Iterator[None]:
    """Surrounds the engine's call of a user's code, whose own job would never get a turn."""
    _in_callback.active = True
    try:
        yield
    finally:
        _in_callback.active = False


def refuse_in_callback() -> None:
    if getattr(_in_callback, "active", False):
        raise UsageError("a function on chunks cannot run a job; pass the array as an input")


def is_reading_ahead() -> bool:
    """Says whether a job runs beside the caller's own code."""
    return _process.background_runs > 0


class Summary(dict[str, Any]):
    """A plan or a report. It prints as the command's does, and has the fields of its `--json`."""

    def __init__(self, text: str, fields: str) -> None:
        super().__init__(json.loads(fields))
        self._text = text.rstrip()

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __repr__(self) -> str:
        return self._text


def bytes_in(size: Size) -> int | None:
    if size is None:
        return None
    return _core.parse_bytes(size) if isinstance(size, str) else int(size)


class Runtime:
    """The devices, threads and budgets with which jobs run inside its `with` block.

    The options are the command's. Outside any block, a default one is made once. Jobs of several
    threads take turns.

    >>> import headrace as hr
    >>> with hr.Runtime(devices="cpu", device_memory="64MiB"):
    ...     int(hr.asarray([1, 2, 3]).sum())
    6
    """

    def __init__(
        self,
        devices: str | int | Sequence[int | str] = "all",
        device_memory: Size = None,
        host_memory: Size = None,
        *,
        pinned_memory: Size = None,
        threads: int | None = None,
        scratch: str | os.PathLike[str] | None = None,
        chunk_shape: Sequence[int] | None = None,
        progress: bool | None = None,
    ) -> None:
        _process.require_usable()
        names = [devices] if isinstance(devices, str | int) else devices
        self._devices = ",".join(map(str, names))
        self._budgets = bytes_in(device_memory), bytes_in(host_memory)
        self._chunk_shape = chunk_shape
        self._progress = progress
        self._turn = threading.Lock()
        self._pid = os.getpid()
        self._engine = _core.Runtime(
            self._devices,
            *self._budgets,
            bytes_in(pinned_memory),
            threads,
            None if scratch is None else os.fspath(scratch),
        )
        engine_objects.add(self._engine)

    def __enter__(self) -> Self:
        _process.entered.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self in _process.entered:
            _process.entered.reverse()
            _process.entered.remove(self)
            _process.entered.reverse()

    def __repr__(self) -> str:
        budgets = zip(("device_memory", "host_memory"), self._budgets, strict=True)
        given = "".join(f", {name}='{_core.format_bytes(size)}'" for name, size in budgets if size)
        return f"headrace.Runtime(devices={self._devices!r}{given})"

    @functools.cached_property
    def gpu(self) -> int | None:
        """The ordinal of the GPU on which `to_device` and `chunks` put their arrays, if any."""
        with self._in_turn():
            ordinal = self._engine.gpu()
        return ordinal if ordinal >= 0 else None

    def share_of_budgets(self, parts: int, most: int) -> int:
        """Returns the bytes of one of so many parts of the smaller budget, up to `most`."""
        return min([most, *(budget // parts for budget in self._budgets if budget)])

    def plan(self, array: _core.Array) -> Summary:
        with self._in_turn():
            return Summary(*self._engine.plan(array))

    def run(
        self,
        job: _core.Job,
        resume: tuple[str, str] | None = None,
        unwanted: threading.Event | None = None,
    ) -> Summary:
        """A job that may become `unwanted` runs in the background, and shows no progress."""
        engine_objects.add(job)
        bar = _ProgressBar(False if unwanted else self._progress)

        def watch(done: int, total: int) -> None:
            if _process.is_exiting or (unwanted and unwanted.is_set()):
                raise CancelledError("the run was stopped")
            bar.show(done, total)

        with self._in_turn(in_background=unwanted is not None), contextlib.closing(bar):
            report = Summary(*self._engine.run(job, watch, self._chunk_shape, resume))
        for text in report["warnings"]:
            warnings.warn(text, RuntimeWarning, stacklevel=4)
        return report

    @contextlib.contextmanager
    def _in_turn(self, in_background: bool = False) -> Iterator[None]:
        """The engine has a lock too, but Ctrl-C could not end the wait for it."""
        refuse_in_callback()
        if self._pid != os.getpid():
            raise UsageError("this runtime is the parent's; make a new one after a fork")
        with self._turn, _process.running(in_background):
            yield


def current() -> Runtime:
    with _process.changed:
        if not _process.entered and not _process.default:
            _process.default = Runtime()
        runtime = _process.entered[-1] if _process.entered else _process.default
    assert runtime
    return runtime


class _ProgressBar:
    QUIET_SECONDS = 1
    WIDTH = 30

    def __init__(self, wanted: bool | None) -> None:
        is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._wanted = is_watched if wanted is None else wanted
        self._start = time.monotonic()
        self._line = ""

    def show(self, done: int, total: int) -> None:
        seconds = time.monotonic() - self._start
        if self._wanted and total > 0 and seconds > self.QUIET_SECONDS:
            bar = "#" * (self.WIDTH * done // total)
            self._draw(f"[{bar:{self.WIDTH}}] {done / total:4.0%}  {seconds:.0f} s")

    def close(self) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if line != self._line:
            print(
                f"\r{line:{len(self._line)}}", end="" if line else "\r", file=sys.stderr, flush=True
            )
        self._line = line


class _Process:
    def __init__(self, was_forked_in_a_run: bool = False) -> None:
        self.changed = threading.Condition()
        self.default: Runtime | None = None
        self.entered: list[Runtime] = []
        self.runs = 0
        self.background_runs = 0
        self.is_exiting = False
        self.was_forked_in_a_run = was_forked_in_a_run

    def require_usable(self) -> None:
        if self.was_forked_in_a_run:
            raise DeviceError(
                "this process was forked while a job ran, so its locks may never open; "
                "use multiprocessing's 'spawn' or 'forkserver'"
            )

    @contextlib.contextmanager
    def running(self, in_background: bool) -> Iterator[None]:
        with self.changed:
            if self.is_exiting:
                raise CancelledError("Python is exiting")
            self.runs += 1
            self.background_runs += in_background
        try:
            yield
        finally:
            with self.changed:
                self.runs -= 1
                self.background_runs -= in_background
                self.changed.notify_all()


_process = _Process()


def require_usable() -> None:
    _process.require_usable()


@atexit.register
def _stop_runs() -> None:
    """A thread of the engine that took the GIL any later would hang."""
    with _process.changed:
        _process.is_exiting = True
        _process.changed.wait_for(lambda: _process.runs == 0)
        _process.default = None


def _forget_parent() -> None:
    global _process
    _core.abandon_in_child(list(engine_objects))
    _process = _Process(_process.runs > 0 or _process.was_forked_in_a_run)


os.register_at_fork(after_in_child=_forget_parent)

"""NumPy, CuPy and PyTorch as the libraries in which a function sees a device's memory."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from . import _array, _core, _runtime
from ._errors import UsageError


class Block(NamedTuple):
    """A dense array in a device's memory, which the engine owns."""

    address: int
    shape: Sequence[int]
    dtype: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class Lease:
    """All views of a block refer to it, so it lives exactly as long as any of them does."""

    def __init__(self, block: Block) -> None:
        self.__cuda_array_interface__ = {
            "data": (block.address, False),
            "shape": (block.nbytes,),
            "typestr": "|u1",
            "version": 3,
        }


class TooMuchMemoryError(Exception):
    """A function's temporaries need at least so many bytes."""


class OnHost:
    """Gives a function its own copy of each block, in host memory. A GPU waits for it."""

    def __init__(self, gpu: int, stream: int) -> None:
        self.gpu = gpu

    @contextlib.contextmanager
    def computing(self, allowed_bytes: int) -> Iterator[None]:
        yield

    def view(self, block: Block, lease: Lease) -> Any:
        values = np.empty(block.shape, block.dtype)
        copy = _core.copy_from_gpu if self.gpu >= 0 else ctypes.memmove
        copy(values.ctypes.data, block.address, block.nbytes)
        return values

    def adopt(self, result: Any) -> Any:
        """Returns a function's result as this library's array."""
        if isinstance(result, np.ma.MaskedArray):
            raise TypeError("the result's mask would be lost; return its filled(numpy.nan)")
        return np.asarray(result)

    def dtype_of(self, values: Any) -> np.dtype[Any]:
        dtype: np.dtype[Any] = values.dtype
        return dtype

    def store(self, block: Block, values: Any) -> None:
        dense = np.ascontiguousarray(values, block.dtype)
        copy = _core.copy_to_gpu if self.gpu >= 0 else ctypes.memmove
        copy(block.address, dense.ctypes.data, block.nbytes)

    def close(self) -> None:
        """Comes at the end of a pass, once the stream is idle."""


class TorchOnHost(OnHost):
    @contextlib.contextmanager
    def computing(self, allowed_bytes: int) -> Iterator[None]:
        with _imported("torch").no_grad():
            yield

    def view(self, block: Block, lease: Lease) -> Any:
        return _imported("torch").from_numpy(super().view(block, lease))

    def adopt(self, result: Any) -> Any:
        return _as_tensor(result, "cpu").numpy()


class CupyOnGpu(OnHost):
    """Temporaries come from a pool of their own, whose limit is their share of the budget."""

    def __init__(self, gpu: int, stream: int) -> None:
        super().__init__(gpu, stream)
        self._cupy = _imported("cupy")
        self._stream_address = stream
        self._stream = self._cupy.cuda.Stream.from_external(self)
        self._pool = self._cupy.cuda.MemoryPool()
        # The function may use arrays that are still being filled on another stream.
        self._cupy.cuda.Device(gpu).synchronize()

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._stream_address

    @contextlib.contextmanager
    def computing(self, allowed_bytes: int) -> Iterator[None]:
        cuda = self._cupy.cuda
        with cuda.Device(self.gpu), self._stream, cuda.using_allocator(self._allocate):
            self._pool.set_limit(size=allowed_bytes)
            yield

    def _allocate(self, size: int) -> Any:
        try:
            return self._pool.malloc(size)
        except self._cupy.cuda.memory.OutOfMemoryError:
            raise TooMuchMemoryError(self._pool.total_bytes() + size) from None

    def view(self, block: Block, lease: Lease) -> Any:
        cuda = self._cupy.cuda
        memory = cuda.UnownedMemory(block.address, block.nbytes, lease, self.gpu)
        return self._cupy.ndarray(tuple(block.shape), block.dtype, cuda.MemoryPointer(memory, 0))

    def adopt(self, result: Any) -> Any:
        if type(result).__module__.startswith("torch"):
            raise TypeError("a function that returns PyTorch's tensors needs library='torch'")
        is_several = isinstance(result, tuple | list)
        return (
            self._cupy.stack(list(map(self.adopt, result)))
            if is_several
            else self._cupy.asarray(result)
        )

    def store(self, block: Block, values: Any) -> None:
        self._cupy.copyto(self.view(block, Lease(block)), values, casting="unsafe")

    def close(self) -> None:
        with self._cupy.cuda.Device(self.gpu):
            self._cupy.fft.config.get_plan_cache().clear()
            self._pool.free_all_blocks()


class TorchOnGpu(OnHost):
    """PyTorch's allocator has no limit for one thread, so a call's peak is checked after it."""

    _turns: ClassVar[dict[int, threading.Lock]] = {}
    """Its statistics are those of a whole GPU, which several devices may share."""

    def __init__(self, gpu: int, stream: int) -> None:
        super().__init__(gpu, stream)
        self._torch = _imported("torch")
        self._turn = self._turns.setdefault(gpu, threading.Lock())
        self._torch.cuda.synchronize(gpu)
        self._stream = self._torch.cuda.get_stream_from_external(stream, gpu)

    @contextlib.contextmanager
    def computing(self, allowed_bytes: int) -> Iterator[None]:
        cuda = self._torch.cuda
        with self._turn, cuda.device(self.gpu), cuda.stream(self._stream):
            before = cuda.memory_allocated()
            cuda.reset_peak_memory_stats()
            with self._torch.no_grad():
                yield
            # What stays, such as the workspace of cuBLAS, is the library's and no chunk's.
            peak = cuda.max_memory_allocated() - max(before, cuda.memory_allocated())
        # The peak is the whole GPU's, so beside a caller's loop it says nothing of the function.
        if peak > allowed_bytes and not _runtime.is_reading_ahead():
            raise TooMuchMemoryError(peak)

    def view(self, block: Block, lease: Lease) -> Any:
        data = self._torch.as_tensor(lease, device=f"cuda:{self.gpu}")
        return data.view(getattr(self._torch, block.dtype)).reshape(tuple(block.shape))

    def adopt(self, result: Any) -> Any:
        return _as_tensor(result, f"cuda:{self.gpu}")

    def dtype_of(self, values: Any) -> np.dtype[Any]:
        return np.dtype(str(values.dtype).removeprefix("torch."))

    def store(self, block: Block, values: Any) -> None:
        self.view(block, Lease(block)).copy_(values)

    def close(self) -> None:
        self._torch.cuda.empty_cache()


def _as_tensor(result: Any, device: str) -> Any:
    if type(result).__module__.startswith("cupy"):
        raise TypeError("a function that returns CuPy's arrays needs library='cupy'")
    torch = _imported("torch")
    if isinstance(result, tuple | list):
        return torch.stack([_as_tensor(each, device) for each in result])
    given = result if torch.is_tensor(result) else np.array(result)
    tensor = torch.as_tensor(given, device=device).detach()
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def _imported(library: str) -> Any:
    try:
        return importlib.import_module(library)
    except ModuleNotFoundError as error:
        error.add_note(f"Install {library}, or pass library='cupy', 'torch' or 'numpy'.")
        raise


def checked(library: str) -> str:
    if library not in ("cupy", "torch", "numpy"):
        raise UsageError(f"the library is 'cupy', 'torch' or 'numpy', and not {library!r}")
    return library


def on_device(library: str, gpu: int, stream: int) -> OnHost:
    if library == "torch":
        return (TorchOnGpu if gpu >= 0 else TorchOnHost)(gpu, stream)
    return (CupyOnGpu if library == "cupy" and gpu >= 0 else OnHost)(gpu, stream)


def job_for(array: _array.Array, library: str | None, gpu: int | None) -> tuple[_core.Job, Any]:
    """Returns a job that fills a new array of a library, and that array."""
    if library is None:
        has_only_torch = importlib.util.find_spec("torch") and not importlib.util.find_spec("cupy")
        library = "torch" if gpu is not None and has_only_torch else "cupy"
    on_gpu = checked(library) != "numpy" and gpu is not None
    if library == "torch":
        torch = _imported("torch")
        device = f"cuda:{gpu}" if on_gpu else "cpu"
        values = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), device=device)
        address = values.data_ptr()
    elif on_gpu:
        with _imported("cupy").cuda.Device(gpu):
            values = _imported("cupy").empty(array.shape, array.dtype)
        address = values.data.ptr
    else:
        values = np.empty(array.shape, array.dtype)
        address = values.ctypes.data
    job = _core.Job()
    job.write_to_memory(array.handle, address, on_gpu and array.size > 0)
    return job, values

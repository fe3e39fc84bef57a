"""The engine's errors. Each is also the built-in exception that Python code would expect."""

import re

_SPELLINGS = {
    "--force": "force=True",
    "--by-position": "by_position()",
    "--no-decode": "decode=False",
    "--device-memory": "device_memory",
    "--host-memory": "host_memory",
    "--devices cpu": 'devices="cpu"',
    "--scratch": "scratch",
    "--chunks": "chunks",
    "--compress": "compress",
    "--shards": "shards",
    "--levels": "levels",
    "--zarr-format": "zarr_format",
    "Resume::signature": "resume, as a text,",
}
"""The engine's advice names the command's options."""


class Error(Exception):
    """The base of all that Headrace raises of its own."""

    def __init__(self, message: str) -> None:
        options = rf"(?<!\S)({'|'.join(_SPELLINGS)})\b"
        super().__init__(re.sub(options, lambda found: _SPELLINGS[found[0]], message))


class UsageError(Error, ValueError):
    """An argument is malformed, out of range, or does not suit the array."""


class IoError(Error, OSError):
    """A file cannot be read or written."""


class BudgetError(Error, MemoryError):
    """A job does not fit its memory budget. The message says what would do."""


class DeviceError(Error, RuntimeError):
    """A device is absent, or has reported a fault."""


class DataError(Error, ArithmeticError):
    """A value cannot be computed with or converted. The message gives its place."""


class CancelledError(Error):
    """A run was stopped, since nothing needs it any longer."""

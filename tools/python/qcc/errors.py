"""An exception for each way in which the C library fails. Its text is the library's."""

import re

__all__ = [
    "DataError",
    "Error",
    "FileError",
    "ModelError",
    "OutOfMemoryError",
    "UnsupportedError",
    "UsageError",
]

# Starts the name of the folder through which a PyTorch module passes.
EXPORT_FOLDER = "qcc-export-"


class Error(Exception):
    """The base of all of them. Raised as itself, it is a bug in qcc."""


class UsageError(Error, ValueError):
    """An option or argument makes no sense."""


class ModelError(Error, ValueError):
    """The model is damaged or inconsistent."""


class DataError(Error, ValueError):
    """Inputs or calibration data are damaged, or do not fit the model."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but beyond qcc or this machine."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


_BY_STATUS: dict[int, type[Error]] = {
    1: UsageError,
    2: ModelError,
    3: DataError,
    4: UnsupportedError,
    5: FileError,
    6: OutOfMemoryError,
}


def error_for(status: int, message: bytes) -> Error:
    """The exception for a qcc_status."""
    # That folder is gone by the time anyone reads this.
    text = re.sub(rf"\S*/{EXPORT_FOLDER}\w+/", "", message.decode(errors="replace"))
    return _BY_STATUS.get(status, Error)(text)

"""Exceptions and warnings."""

import errno
import os
import sys
import warnings


class Error(RuntimeError):
    """The base of fatmodel's own exceptions."""


class ArchiveError(Error, ValueError):
    """The file is not an archive, is damaged, or needs a newer fatmodel."""


class NoVariantError(Error):
    """This host can run none of the archive's variants, or not the one asked for."""


class PackError(Error, ValueError):
    """The model could not be packed."""


class FallbackWarning(RuntimeWarning):
    """The best variant for this host is damaged, so a slower one runs."""


def warn(message: str) -> None:
    """Warns at the line that called into the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


_IO_STATUS = 1
_EXCEPTION_OF_STATUS: dict[int, type[Exception]] = {
    2: ArchiveError,
    3: ArchiveError,
    4: ArchiveError,
    5: NoVariantError,
    7: MemoryError,
    8: ValueError,
    10: ValueError,
}


def from_status(status: int, message: str) -> Exception:
    """The exception for an fm_status."""
    if status != _IO_STATUS:
        return _EXCEPTION_OF_STATUS.get(status, Error)(message)
    # The C message ends with strerror's text, and OSError picks its subclass by the number.
    for number in errno.errorcode:
        if message.endswith(f": {os.strerror(number)}"):
            return OSError(number, message)
    return OSError(message)

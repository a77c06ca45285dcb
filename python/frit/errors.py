"""What frit raises. Each class is both a `frit.Error` and the built-in error of its kind."""

import builtins

__all__ = [
    "AxisError",
    "BufferError",
    "DeviceError",
    "Error",
    "IndexError",
    "LinAlgError",
    "MemoryError",
    "OSError",
    "TypeError",
    "ValueError",
]


class Error(Exception):
    """The base of frit's errors."""


class ValueError(Error, builtins.ValueError):
    """A shape, an axis, a value or a file's content that the operation cannot take."""


class BufferError(ValueError, builtins.BufferError):
    """Memory that cannot be shared as asked."""


class LinAlgError(ValueError):
    """A matrix that is singular or indefinite, or a factorisation that does not converge."""


class TypeError(Error, builtins.TypeError):
    """A dtype, or a type of argument, that the operation cannot take."""


class IndexError(Error, builtins.IndexError):
    """An index out of range, or of a kind that frit cannot take."""


class AxisError(ValueError, IndexError):
    """An axis that the tensor lacks."""


class MemoryError(Error, builtins.MemoryError):
    """The system, or `FRIT_MEMORY_LIMIT`, refused an allocation."""


class OSError(Error, builtins.OSError):
    """The operating system could not read or write a file."""


class DeviceError(Error, RuntimeError):
    """A device, a compiler or a library failed."""

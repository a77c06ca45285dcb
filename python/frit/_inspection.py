"""The Array API standard's inspection interface."""

from typing import Any

from frit import _core
from frit._core import Device, DType

_BEYOND_THE_STANDARD = (_core.float16, _core.bfloat16)


class NamespaceInfo:
    """What `__array_namespace_info__` returns."""

    def capabilities(self) -> dict[str, Any]:
        """Masks and `nonzero` work, by evaluating what the shape depends on."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _core._max_rank,
        }

    def default_device(self) -> Device:
        """Where new tensors go unless a device is named."""
        return _core.default_device()

    def devices(self) -> tuple[Device, ...]:
        """The devices that can be used, the CPU first."""
        return tuple(_core.devices())

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """They are the same on all devices."""
        held = self.dtypes(device=device)
        return {
            "real floating": _core.default_dtype(),
            "complex floating": _core.result_type(_core.default_dtype(), _core.complex64),
            "integral": held["int64"],
            "indexing": held["int64"],
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes that the device holds. Every device has the half types too."""
        return {
            str(dtype): dtype
            for dtype in _core._dtypes_on(self.default_device() if device is None else device)
            if dtype not in _BEYOND_THE_STANDARD and (kind is None or _core.isdtype(dtype, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """Tells what this library can do, and which devices and dtypes it has."""
    return NamespaceInfo()

"""How NumPy's operators and functions treat a tensor."""

import opcode
import sys
from collections.abc import Collection
from typing import Any

from frit._core import Tensor

# CPython's NB_INPLACE_ADD to NB_INPLACE_XOR.
_IN_PLACE_OPERATORS = range(13, 26)
_ABOVE_ARRAYS = 1000
_BETWEEN_SCALARS_AND_ARRAYS = -1
# NumPy's functions that would use a tensor's method or property, if they were given the tensor.
_DELEGATING = {*vars(Tensor), "amax", "amin", "around", "moveaxis", "rollaxis"}
_DELEGATING -= {"shape", "ndim", "size"}


def priority(_: object) -> int:
    """A tensor's `__array_priority__`: whether an operator is left to the tensor on its right.

    The tensor should handle `array + tensor`. But in `array += tensor` that would only rebind a
    name, and NumPy asks the same question for both. `__array_ufunc__` could tell them apart, but
    would make tensors of what `numpy.add` and the like return.
    """
    caller = sys._getframe().f_back
    if caller is None:
        return _ABOVE_ARRAYS
    operation, argument = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
    name = opcode.opname[operation]
    if name.startswith("INPLACE_") or (name == "BINARY_OP" and argument in _IN_PLACE_OPERATORS):
        return _BETWEEN_SCALARS_AND_ARRAYS
    return _ABOVE_ARRAYS


def call_function(
    _: object, function: Any, types: Collection[Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> object:
    """A tensor's `__array_function__`, by which `numpy.sum(x)` is NumPy's sum and not `x.sum()`."""
    numpy = sys.modules["numpy"]
    plain = (call_function, numpy.ndarray.__array_function__)
    # Another library's array decides for itself, and `like=` comes without an implementation.
    if any(each.__array_function__ not in plain for each in types) or not hasattr(
        function, "_implementation"
    ):
        return NotImplemented
    if function.__name__ in _DELEGATING:

        def as_array(x: object) -> object:
            return numpy.asarray(x) if isinstance(x, Tensor) else x

        args, kwargs = tuple(map(as_array, args)), {key: as_array(x) for key, x in kwargs.items()}
    return function._implementation(*args, **kwargs)

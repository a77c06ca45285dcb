"""Tells NumPy whether to leave an operator to the tensor on its right.

The tensor should handle `array + tensor`. But in `array += tensor` that would only rebind a name,
and NumPy asks the same question for both. `__array_ufunc__` could tell them apart, but would make
tensors of what `numpy.add` and the like return.
"""

import opcode
import sys

# CPython's NB_INPLACE_ADD to NB_INPLACE_XOR.
_IN_PLACE_OPERATORS = range(13, 26)
_ABOVE_ARRAYS = 1000
_BETWEEN_SCALARS_AND_ARRAYS = -1


def priority(_: object) -> int:
    """A tensor's `__array_priority__`."""
    caller = sys._getframe().f_back
    if caller is None:
        return _ABOVE_ARRAYS
    operation, argument = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
    name = opcode.opname[operation]
    if name.startswith("INPLACE_") or (name == "BINARY_OP" and argument in _IN_PLACE_OPERATORS):
        return _BETWEEN_SCALARS_AND_ARRAYS
    return _ABOVE_ARRAYS

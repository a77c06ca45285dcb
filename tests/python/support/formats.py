"""The dtypes as NumPy holds them, and the documented rules for converting between them."""

import functools
from typing import Any

import ml_dtypes
import numpy as np

from support import HALVES, Array

DType = np.dtype[Any]
Number = bool | int | float | complex
Operand = Array | Number


class Undefined(Exception):
    """The op does not take these operands."""


def kind(x: Operand) -> str:
    """One of "bifc": bool, integer of either sign, real floating-point, or complex."""
    code = np.asarray(x).dtype.kind
    return {"u": "i", "V": "f"}.get(code, code)


def limits(dtype: DType | str) -> Any:
    """`numpy.finfo`, which knows no bfloat16."""
    return ml_dtypes.finfo(dtype)


def widened(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype.name in HALVES else x


def parts(x: Array) -> list[Array]:
    return [x.real, x.imag] if kind(x) == "c" else [widened(x)]


def from_parts(real: Array, imag: Array) -> Array:
    """Unlike `real + 1j * imag`, this keeps infinities and the signs of zeros apart."""
    real, imag = np.broadcast_arrays(real, imag)
    z = np.empty(real.shape, np.result_type(real, imag, np.complex64))
    z.real, z.imag = real, imag
    return z


def promote(a: DType, b: DType) -> DType:
    if a == b:
        return a
    kinds = kind(np.zeros((), a)), kind(np.zeros((), b))
    if (kinds[0] in "fc") != (kinds[1] in "fc"):
        return a if kinds[0] in "fc" else b
    common = np.result_type(*(np.float32 if each.name in HALVES else each for each in (a, b)))
    if common.kind == "f" and kinds[0] == "i":
        raise Undefined  # uint64 with a signed integer.
    return common


def common_dtype(*operands: Operand) -> DType:
    dtype = functools.reduce(promote, (x.dtype for x in operands if isinstance(x, np.ndarray)))
    for number in operands:
        if "bifc".index(kind(number)) > "bifc".index(kind(np.zeros((), dtype))):
            default = {"i": "int64", "f": "float32", "c": "complex64"}[kind(number)]
            dtype = promote(dtype, np.dtype(default))
    return dtype


def _round_to_half(x: Array, dtype: DType) -> Array:
    """Rounds once. The libraries' own casts may go through float32 or float64."""
    exact, half = x.astype(np.longdouble), limits(dtype)
    last_place = np.maximum(np.frexp(exact)[1] - 1, half.minexp) - half.nmant
    rounded = np.ldexp(np.rint(np.ldexp(exact, -last_place)), last_place)
    return np.asarray(rounded, np.float32).astype(dtype)


def _saturate(x: Array, dtype: DType) -> Array:
    ends = np.iinfo(dtype)
    whole = np.trunc(np.nan_to_num(x.astype(np.float64)))
    too_large = whole >= float(ends.max + 1)
    inside = np.where(too_large, 0, np.maximum(whole, float(ends.min))).astype(dtype)
    return np.where(too_large, np.asarray(ends.max, dtype), inside)


def cast(values: Operand, to: DType | str) -> Array:
    x, dtype = widened(np.asarray(values)), np.dtype(to)
    if kind(x) == "c" and dtype.kind not in "cb":
        raise Undefined
    with np.errstate(all="ignore"):
        if dtype.name in HALVES and x.dtype != np.float32:
            return _round_to_half(x, dtype)
        return _saturate(x, dtype) if kind(x) == "f" and dtype.kind in "iu" else x.astype(dtype)


def as_computed(operand: Operand, dtype: DType) -> Array:
    """An operand as an op in `dtype` sees it: halves are float32, and numbers skip the half."""
    if isinstance(operand, int) and operand < 0 and dtype.kind == "u":
        raise Undefined
    if dtype.name in HALVES and not isinstance(operand, np.ndarray):
        return cast(operand, "float32")
    return widened(cast(operand, dtype))

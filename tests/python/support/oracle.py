"""What each op should give, worked out with NumPy from the documented rules."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from support import HALVES, Array
from support.formats import (
    Operand,
    Undefined,
    as_computed,
    cast,
    common_dtype,
    kind,
    limits,
    parts,
    widened,
)
from support.formulas import FORMULAS, Formula, fma_to_odd

REDUCTIONS = ("sum", "mean", "max", "min", "argmax", "argmin")

COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
# These round a plain number to a half type, where arithmetic does not.
CHOOSING = (*COMPARISONS, "maximum", "minimum", "clip", "where")


@dataclass
class Expected:
    values: Array
    # How far a right result may be from the values. None asks for the bits; infinity allows all.
    slack: Array | None = None


def _finite_magnitude(x: Array) -> Array:
    sizes = [
        np.where(np.isfinite(part), np.abs(part.astype(np.longdouble)), 0) for part in parts(x)
    ]
    return np.asarray(functools.reduce(np.hypot, sizes))


def _accumulated(f: Callable[..., Array], terms: int, *operands: Array) -> Expected:
    """A float sum, whose rounding grows with the number of terms and with their magnitudes."""
    # A matmul may be one long chain of additions. A reduction adds in blocks, and must do better.
    growth = terms / 2 if f is np.matmul else math.sqrt(terms)
    dtype, is_complex = operands[0].dtype, kind(operands[0]) == "c"
    working = limits(widened(operands[0]).dtype)
    values = f(
        *(widened(x).astype(np.clongdouble if is_complex else np.longdouble) for x in operands)
    )
    magnitude = f(*map(_finite_magnitude, operands))
    slack = (2 + growth) * (working.eps * magnitude + terms * working.smallest_subnormal)
    if dtype.name in HALVES:
        half = limits(dtype)
        slack += float(half.eps) * _finite_magnitude(np.asarray(values)) + float(
            half.smallest_subnormal
        )
    unspecified = (magnitude * terms > working.max) | (is_complex & ~np.isfinite(values))
    return Expected(cast(values, dtype), np.where(unspecified, np.inf, slack))


def _reduction(name: str, x: Array, axis: int | tuple[int, ...] | None, keepdims: bool) -> Expected:
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    terms = math.prod(x.shape[each] for each in axes)
    total = functools.partial(np.sum, axis=axes, keepdims=keepdims)
    if name == "mean":
        floats = x if kind(x) in "fc" else cast(x, "float32")
        return _accumulated(lambda y: total(y) / terms, terms, floats)
    if name == "sum":
        return _accumulated(total, terms, x) if kind(x) in "fc" else Expected(total(x))
    if terms == 0 or kind(x) == "c":
        raise Undefined
    dtype, x = x.dtype, widened(x)
    if name in ("max", "min"):
        best = getattr(np, name)(x, axis=axes, keepdims=keepdims)
        if kind(x) == "f":  # -0 is below +0.
            sign = getattr(np, name)(np.copysign(1, x), axis=axes, keepdims=keepdims)
            best = np.where(best == 0, np.copysign(0, sign), best)
        return Expected(cast(best, dtype))
    kept = [each for each in range(x.ndim) if each not in axes]
    rows = np.transpose(x, kept + sorted(axes)).reshape(-1, terms)
    return Expected(getattr(np, name)(rows, axis=1).reshape(total(x).shape))


def _matmul(a: Array, b: Array) -> Expected:
    dtype = common_dtype(a, b)
    a, b = cast(a, dtype), cast(b, dtype)
    if kind(a) == "b":
        raise Undefined
    return Expected(a @ b) if kind(a) == "i" else _accumulated(np.matmul, a.shape[-1], a, b)


def _approximate(
    formula: Formula, tolerance: float, xs: list[Array], dtype: np.dtype[Any]
) -> Expected:
    is_complex = dtype.kind == "c"
    wide = [x.astype(np.clongdouble if is_complex else np.float64) for x in xs]
    values = np.asarray(formula.compute(*wide))
    scale = _finite_magnitude(values)
    if formula.scale is not None:
        scale = np.fmax(scale, formula.scale(*wide))
    own = limits(dtype)
    slack = (1 if dtype.name in HALVES else tolerance) * (
        float(own.eps) * scale + float(own.smallest_subnormal)
    )
    if formula.rounded_step is not None:
        slack = np.where(np.isfinite(cast(formula.rounded_step(*wide), dtype)), slack, np.inf)
    if is_complex and not formula.special_cases:
        for x in (*wide, values):
            slack = np.where(np.isfinite(x), slack, np.inf)
    return Expected(cast(values, own.dtype if kind(values) == "f" else dtype), np.asarray(slack))


def _holds_integers(x: Operand) -> bool:
    return isinstance(x, np.ndarray) and kind(x) == "i"


def _elementwise(name: str, *operands: Operand) -> Expected:
    formula = FORMULAS[name]
    conditions = [np.asarray(operands[0])] if name == "where" else []
    operands = operands[len(conditions) :]
    dtype = common_dtype(*operands)
    own_kind = kind(np.zeros((), dtype))
    if own_kind not in formula.kinds:
        raise Undefined
    if name == "pow" and own_kind == "i" and isinstance(operands[1], int) and operands[1] < 0:
        raise Undefined
    if formula.as_floats and own_kind in "bi":
        dtype, own_kind = np.dtype("float32"), "f"
    if name in COMPARISONS and own_kind == "f" and any(map(_holds_integers, operands)):
        exact = (widened(np.asarray(x)).astype(object) for x in operands)
        return Expected(np.asarray(COMPARISONS[name](*exact), bool))
    if name in CHOOSING and dtype.name in HALVES:
        operands = tuple(cast(operand, dtype) for operand in operands)
    xs = [as_computed(operand, dtype) for operand in operands]
    if name == "fma" and dtype.name in HALVES:
        return Expected(cast(fma_to_odd(*xs), dtype))
    tolerance = {"f": formula.tolerance, "c": formula.complex_tolerance}.get(own_kind)
    if tolerance is not None:
        return _approximate(formula, tolerance, xs, dtype)
    if name == "nextafter":
        return Expected(_nextafter(cast(xs[0], dtype), xs[1]))
    values = np.asarray(formula.compute(*conditions, *xs))
    return Expected(cast(values, dtype) if kind(values) == own_kind else values)


def _nextafter(x: Array, toward: Array) -> Array:
    """The step is one of `x`'s dtype, even where `toward` is a float32 number beside a half."""
    end = cast(np.where(toward > widened(x), np.inf, -np.inf), x.dtype)
    stays = (toward == widened(x)) | np.isnan(toward)
    return np.where(stays, cast(toward, x.dtype), FORMULAS["nextafter"].compute(x, end))


def _expect(name: str, operands: list[Any], options: dict[str, Any]) -> Expected:
    match name:
        case "astype":
            return Expected(cast(operands[0], options["dtype"]))
        case "matmul":
            return _matmul(*operands)
        case _ if name in REDUCTIONS:
            return _reduction(name, operands[0], **options)
        case _:
            return _elementwise(name, *operands)


def expect(name: str, *operands: Operand, **options: Any) -> Expected:
    with np.errstate(all="ignore"):
        expected = _expect(name, list(operands), options)
    return Expected(np.asarray(expected.values), expected.slack)


def _agrees(actual: Array, expected: Expected) -> Array:
    got, wanted, slack = parts(actual), parts(expected.values), expected.slack
    right = np.ones(actual.shape, bool)
    for i, (a, b) in enumerate(zip(got, wanted, strict=True)):
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        if slack is None:
            same &= (np.signbit(a) == np.signbit(b)) | np.isnan(b)
        elif kind(actual) == "c":
            # The slack is that of the whole number, so it may decide whether a part overflows.
            largest = limits(a.dtype).max
            near, far = (np.clip(x, -largest, largest).astype(np.longdouble) for x in (a, b))
            same |= np.abs(near - far) <= slack
            # Beside a NaN, the standard mostly leaves the sign of the other part open.
            same |= np.isnan(wanted[1 - i]) & (np.abs(np.abs(near) - np.abs(far)) <= slack)
        else:
            same |= np.isfinite(b) & (np.abs(a - b) <= slack)
        right &= same
    return right if slack is None else right | np.isinf(slack)


def assert_as_expected(actual: Array, expected: Expected, context: str, *operands: Operand) -> None:
    """`operands` that broadcast to the result are shown where it is wrong."""
    values = expected.values
    assert (actual.shape, actual.dtype) == (values.shape, values.dtype), context
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero(~_agrees(actual, expected))
    arrays = np.broadcast_arrays(actual, values, *operands)
    rows = [[x.flat[i].item() for x in arrays] for i in wrong[:5]]
    lines = [f"{got} != {wanted} for {given}" for got, wanted, *given in rows]
    assert wrong.size == 0, "\n".join([f"{context}: wrong at {wrong.size} places", *lines])

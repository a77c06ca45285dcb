"""What each element-wise op means, in terms of NumPy and SciPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import special

from support import Array
from support.formats import Undefined, from_parts, kind

Function = Callable[..., Any]


@dataclass(frozen=True)
class Formula:
    """Exact unless it has a `tolerance`. If so, `compute` is given wider floats than the op."""

    arity: int
    # The kinds of dtype that the op takes.
    kinds: str
    compute: Function
    # Whether bools and integers become float32 first.
    as_floats: bool = False
    # In units of the dtype's epsilon times the result, for real and for complex operands.
    tolerance: float | None = None
    complex_tolerance: float | None = None
    # From the operands, the result's scale for the tolerance, if that is above its magnitude.
    scale: Function | None = None
    # From the operands, a value that the op is documented to round, and that so may overflow.
    rounded_step: Function | None = None
    # Whether the standard says what complex infinities and NaNs give.
    special_cases: bool = True


_erf = np.vectorize(math.erf, otypes=[float])
_erfc = np.vectorize(math.erfc, otypes=[float])


def _extreme(f: Function, negative_zero: Function) -> Function:
    """NumPy's `maximum` or `minimum`, but with -0 below +0."""

    def compute(a: Array, b: Array) -> Any:
        if kind(a) != "f":
            return f(a, b)
        zero = np.where(negative_zero(np.signbit(a), np.signbit(b)), -0.0, 0.0).astype(a.dtype)
        return np.where((a == 0) & (b == 0), zero, f(a, b))

    return compute


_maximum = _extreme(np.maximum, np.logical_and)
_minimum = _extreme(np.minimum, np.logical_or)


def _round_away(x: Array) -> Any:
    if kind(x) == "i":
        return x
    return np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def _fma_of_floats(a: float, b: float, c: float, to_odd: bool) -> float:
    """With `to_odd`, the last bit marks an inexact result, so that it can be rounded again."""
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        nearest = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if to_odd and nearest != exact and nearest / math.ulp(nearest) % 2 == 0:
        return math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return nearest


def fma_to_odd(a: Array, b: Array, c: Array) -> Any:
    """As a float64 that rounds to any narrower dtype as the exact result does."""
    return np.vectorize(_fma_of_floats, otypes=[float])(a, b, c, True)


def _fma(a: Array, b: Array, c: Array) -> Any:
    if kind(a) == "i":
        return a * b + c
    wide = np.vectorize(_fma_of_floats, otypes=[float])(a, b, c, a.dtype == np.float32)
    return wide.astype(a.dtype)


def _pow(a: Array, b: Array) -> Any:
    if kind(a) == "c":
        return np.where(b == 0, 1, np.exp(b * np.log(a)))
    if kind(a) == "f":
        return np.power(*(np.array(x) for x in np.broadcast_arrays(a, b)))  # No shortcut for 0.5.
    truncated = np.where(np.abs(a) == 1, np.power(a, b & 1), 0)
    return np.where(b < 0, truncated, np.power(a, np.maximum(b, 0)))


def _pow_scale(a: Array, b: Array) -> Any:
    if kind(a) != "c":
        return 0
    growth = np.abs(b * np.log(a))
    # Past that, the angle is lost to rounding. The standard leaves a base of 0 open.
    return np.where(growth < 1e4, (1 + growth) * np.abs(_pow(a, b)), np.inf)


def _exp2_scale(x: Array) -> Any:
    if kind(x) != "c":
        return 0
    return np.where(np.abs(x.imag) < 1e4, np.abs(np.exp2(x.real)), np.inf)


def _exp2(x: Array) -> Any:
    if kind(x) != "c":
        return np.exp2(x)
    ln2 = np.log(np.longdouble(2))
    return np.exp(from_parts(x.real * ln2, x.imag * ln2))


def _expm1(x: Array) -> Any:
    return np.expm1(x) if kind(x) != "c" else np.where(np.abs(x) < 1, np.expm1(x), np.exp(x) - 1)


def _log1p(x: Array) -> Any:
    if kind(x) != "c":
        return np.log1p(x)
    plain = np.log(from_parts(x.real + 1, x.imag))
    near_zero = np.log1p(x.real * (2 + x.real) + x.imag**2) / 2
    return from_parts(np.where(np.abs(x) < 0.5, near_zero, plain.real), plain.imag)


def _sign(x: Array) -> Any:
    return np.where(x == 0, 0, x / np.abs(x)) if kind(x) == "c" else np.sign(x)


def _gated(gate: Function) -> Function:
    """`x * gate(x)`, for a gate that falls to 0 faster than `x` does to minus infinity."""
    return lambda x: np.where(x == -np.inf, 0, x * gate(x))


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x.astype(np.longdouble)))


def _tanh_gate(x: Array) -> Any:
    """(1 + tanh(u)) / 2, without the cancellation."""
    return _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def _tail_scale(gate: Function) -> Function:
    """In the far tail, the expectation's own float64 rounding is magnified."""
    return lambda x: np.where(x < 0, np.nan_to_num(-x * gate(x) * np.minimum(x * x, 1e3)), 0)


def _normal_gate(x: Array) -> Any:
    """The far tail is kept wide: as a subnormal, it would lose bits that `x` times it needs."""
    tail = special.erfcx(-x / math.sqrt(2)) * np.exp(-np.square(x.astype(np.longdouble)) / 2)
    return np.where(x < -30, tail, _erfc(-x / math.sqrt(2))) / 2


def _magnified(f: Function, is_in_tail: Function) -> Function:
    """A Gaussian factor magnifies the expectation's own float64 rounding."""
    return lambda x: np.where(
        is_in_tail(x) & (abs(x) < 40), abs(f(x)) * np.square(x, dtype=np.longdouble), 0
    )


def _log_ndtr(x: Array) -> Any:
    """SciPy's is 0 where the result is subnormal."""
    return np.where(x > 30, -_normal_gate(-x), special.log_ndtr(x))


def _lgamma(x: Array) -> Any:
    """SciPy's overflows at subnormal numbers, and differs from C's at minus infinity."""
    return np.where(
        abs(x) < 1e-300, -np.log(abs(x)), np.where(x == -np.inf, -x, special.gammaln(x))
    )


def _digamma(x: Array) -> Any:
    """SciPy's loses digits just below the negative integers."""
    r = x - np.rint(x)
    reflected = special.digamma(1 - x) - np.pi / np.tan(np.pi * r.astype(np.longdouble))
    return np.where((x < 0) & (r != 0), reflected, special.digamma(x))


def _sinc(x: Array) -> Any:
    """NumPy's rounds pi * x."""
    n = np.rint(x)
    return np.where(x == 0, 1, (1 - 2 * (n % 2)) * np.sinc(x - n) * ((x - n) / x) + 0)


def _unscaled(scaled: Function) -> Function:
    """SciPy's own i0 and i1 overflow too soon, and are NaN at the infinities."""
    return lambda x: scaled(near := np.clip(x, -1e3, 1e3)) * np.exp(abs(near), dtype=np.longdouble)


def _where(condition: Array, a: Array, b: Array) -> Any:
    if kind(condition) != "b":
        raise Undefined
    return np.where(condition, a, b)


def _floor_divide(a: Array, b: Array) -> Array:
    """With an infinity, the Array API standard differs from NumPy."""
    infinite = np.isinf(a) | np.isinf(b)
    return np.where(infinite, a / b, a // b) if infinite.any() else np.floor_divide(a, b)


def _exact(arity: int, kinds: str, names: str) -> dict[str, Formula]:
    return {name: Formula(arity, kinds, getattr(np, name)) for name in names.split()}


def _real(compute: Function, tolerance: float = 4, arity: int = 1, **more: Any) -> Formula:
    return Formula(arity, "bif", compute, as_floats=True, tolerance=tolerance, **more)


def _analytic(compute: Function, tolerance: float | None = 4, **more: Any) -> Formula:
    return Formula(1, "bifc", compute, True, tolerance, complex_tolerance=16, **more)


def _arithmetic(arity: int, compute: Function, kinds: str = "ifc", **more: Any) -> Formula:
    """Exact on real numbers."""
    return Formula(arity, kinds, compute, complex_tolerance=16, special_cases=False, **more)


_IN_NUMPY = "exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"

FORMULAS = {
    **_exact(1, "ifc", "negative positive conj real imag"),
    **_exact(1, "if", "floor ceil trunc signbit"),
    **_exact(1, "bifc", "isnan isinf isfinite"),
    **_exact(1, "bi", "bitwise_invert"),
    **_exact(1, "b", "logical_not"),
    **_exact(2, "bifc", "add"),
    **_exact(2, "ifc", "subtract"),
    **_exact(2, "if", "remainder"),
    "floor_divide": Formula(2, "if", _floor_divide),
    **_exact(2, "bifc", "equal not_equal"),
    **_exact(2, "bif", "less less_equal greater greater_equal"),
    **_exact(2, "b", "logical_and logical_or logical_xor"),
    **_exact(2, "bi", "bitwise_and bitwise_or bitwise_xor"),
    **_exact(2, "i", "bitwise_left_shift bitwise_right_shift"),
    "round": Formula(1, "ifc", lambda x: x if kind(x) == "i" else np.rint(x)),
    "round_away": Formula(1, "if", _round_away),
    "relu": Formula(1, "if", lambda x: _maximum(x, np.zeros_like(x))),
    "abs": Formula(1, "ifc", np.abs, complex_tolerance=16),
    "maximum": Formula(2, "bif", _maximum),
    "minimum": Formula(2, "bif", _minimum),
    "copysign": Formula(2, "bif", np.copysign, as_floats=True),
    "nextafter": Formula(2, "bif", np.nextafter, as_floats=True),
    "leaky_relu": Formula(2, "bif", lambda x, slope: np.where(x > 0, x, x * slope), as_floats=True),
    "where": Formula(3, "bifc", _where),
    "clip": Formula(3, "if", lambda x, low, high: _minimum(_maximum(x, low), high)),
    "fma": Formula(3, "if", _fma),
    "sign": _arithmetic(1, _sign),
    "square": _arithmetic(1, np.square),
    "reciprocal": _arithmetic(1, lambda x: 1 / x, "bifc", as_floats=True),
    "multiply": _arithmetic(2, np.multiply, "bifc"),
    "divide": _arithmetic(2, np.divide, "bifc", as_floats=True),
    "affine": _arithmetic(
        3,
        lambda x, a, b: x * a + b,
        scale=lambda x, a, b: abs(x * a) + abs(b),
        rounded_step=lambda x, a, b: x * a,
    ),
    "pow": _arithmetic(2, _pow, tolerance=4, scale=_pow_scale),
    **{name: _analytic(getattr(np, name)) for name in _IN_NUMPY.split()},
    "sqrt": _analytic(np.sqrt, tolerance=None),
    "rsqrt": _analytic(lambda x: 1 / np.sqrt(x), special_cases=False),
    "exp2": _analytic(_exp2, scale=_exp2_scale, special_cases=False),
    "expm1": _analytic(_expm1),
    "log1p": _analytic(_log1p),
    "cbrt": _real(np.cbrt),
    "erf": _real(_erf),
    "erfc": _real(_erfc, 16),
    "erfinv": _real(special.erfinv, 16),
    # SciPy's own errors are the larger part of these tolerances.
    "lgamma": _real(_lgamma, 16, scale=lambda x: np.where(x < 0, -2 * x, 1)),
    "digamma": _real(_digamma, 16, scale=lambda x: np.where(x < 0, np.log2(2 - x), 0)),
    "erfcx": _real(special.erfcx, 16, scale=_magnified(special.erfcx, lambda x: x < 0)),
    "ndtr": _real(_normal_gate, 16, scale=_magnified(_normal_gate, lambda x: x < 0)),
    "log_ndtr": _real(_log_ndtr, 16, scale=_magnified(_log_ndtr, lambda x: x > 0)),
    "ndtri": _real(special.ndtri, 16),
    "logit": _real(special.logit, 8),
    "xlogy": _real(special.xlogy, 8, arity=2),
    "sinc": _real(_sinc, 8),
    "i0": _real(_unscaled(special.i0e), 16),
    "i1": _real(_unscaled(special.i1e), 16),
    "sigmoid": _real(_sigmoid, 8),
    "silu": _real(_gated(_sigmoid), 8),
    "softplus": _real(lambda x: np.logaddexp(x, 0), 8),
    "gelu": _real(_gated(_normal_gate), 16, scale=_tail_scale(_normal_gate)),
    "gelu_tanh": _real(_gated(_tanh_gate), 16, scale=_tail_scale(_tanh_gate)),
    "elu": _real(lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)), 8, arity=2),
    "atan2": _real(np.atan2, arity=2),
    "hypot": _real(np.hypot, arity=2),
    "logaddexp": _real(np.logaddexp, arity=2, scale=lambda a, b: 1),
}

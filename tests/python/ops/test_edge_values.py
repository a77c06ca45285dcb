"""Values that other tensor libraries have got wrong."""

from math import inf, nan
from typing import Any

import numpy as np
import pytest

import frit
from support import dtype_named

# Each row is an expression, the dtype and value of its x, the result, and a relative tolerance.
CASES = [
    # The textbook formula cancels or overflows.
    ("expm1(x)", "float32", 1e-8, 1e-8, 2e-7),
    ("sigmoid(x)", "float16", -8, 3.3545e-4, 1e-3),
    ("gelu_tanh(x)", "bfloat16", 12, 12, 0),
    ("abs(x)", "complex64", 1e20 + 1e10j, 1e20, 2e-7),
    ("tanh(x)", "complex64", 1000 + 0j, 1, 0),
    ("tanh(x)", "complex128", 1000 + 0j, 1, 0),
    # The ends of the domain, and large arguments.
    ("erfinv(x)", "float32", 1 - 2**-24, 3.8325069, 3e-7),
    ("expm1(x)", "float32", [-88, 90], [-1, inf], 0),
    ("gelu(x)", "float64", -38, -1.096462777e-314, 2e-9),
    ("sin(x)", "float32", 1e10, -0.48750603, 1e-7),
    # float64 done in float32, and a power through a logarithm.
    ("cos(x)", "float64", 1.5, 0.0707372016677029, 4e-16),
    ("pow(x, 3.0)", "float32", -2, -8, 0),
    ("pow(x, asarray(3.0))", "float32", -2, -8, 0),
    # A NaN is dropped.
    ("relu(x)", "float32", nan, nan, 0),
    ("clip(x, 0, 1)", "float32", nan, nan, 0),
    # C's integer rules leak.
    ("x // 3", "int64", -7, -3, 0),
    ("x % 3", "int64", -7, 2, 0),
    ("x // -1", "int32", -(2**31), -(2**31), 0),
    ("x << 64", "uint64", 1, 0, 0),
    # Fusion skips a rounding, or the simplifier ignores IEEE 754.
    ("isinf(x * x)", "float16", 300, True, 0),
    ("x * 0", "float32", [nan, inf], [nan, nan], 0),
]


@pytest.mark.parametrize(("expression", "dtype", "x", "result", "tolerance"), CASES, ids=str)
def test_edge_value(expression: str, dtype: str, x: Any, result: Any, tolerance: float) -> None:
    tensor = eval(expression, vars(frit) | {"x": frit.asarray(x, dtype=dtype_named(dtype))})
    np.testing.assert_allclose(tensor.tolist(), result, rtol=tolerance, atol=0)

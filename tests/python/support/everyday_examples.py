"""The part of `op_examples` for NumPy's everyday functions."""

FOR_ALL_FLOATS = {
    "cumprod": ["cumprod(m)"],
    "cumsum": ["cumsum(a)"],
    "diag": ["diag(v, -1)"],
    "diagonal": ["diagonal(t, 1, 2, 1)"],
    "dot": ["dot(a, t.mT)"],
    "kron": ["kron(m, v)"],
    "outer": ["outer(m, v)"],
    "trace": ["trace(t)"],
}

FOR_REAL_FLOATS = {
    "cummax": ["cummax(a, 1)"],
    "cummin": ["cummin(a, reverse=True)"],
    "logcumsumexp": ["logcumsumexp(a, 1)"],
}

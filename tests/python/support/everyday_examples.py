"""The part of `op_examples` for NumPy's everyday functions."""

_GAPS = "where(a > 1, nan, a)"

FOR_ALL_FLOATS = {
    "array": ["array(a, ndmin=3)"],
    "average": ["average(a, 1, abs(v))"],
    "column_stack": ["column_stack([v, m])"],
    "concatenate": ["concatenate([a, b], 1)"],
    "convolve": ["convolve(v, m[0])", "convolve(t.ravel(), a.ravel())"],
    "corrcoef": ["corrcoef(a)"],
    "correlate": ["correlate(m[0], v, 'same')"],
    "cov": ["cov(a, v)", "cov(a, aweights=abs(v) + 1)"],
    "cumprod": ["cumprod(m)"],
    "cumsum": ["cumsum(a)"],
    "diag": ["diag(v, -1)"],
    "diagonal": ["diagonal(t, 1, 2, 1)"],
    "dot": ["dot(a, t.mT)"],
    "gradient": ["gradient(a, 0.5, cumsum(abs(v) + 1), edge_order=2)"],
    "hstack": ["hstack([v, s])"],
    "kron": ["kron(m, v)"],
    "nan_to_num": ["nan_to_num(a)"],
    "outer": ["outer(m, v)"],
    "trace": ["trace(t)"],
    "trapezoid": ["trapezoid(a, v)"],
    "vstack": ["vstack([a, v])"],
}

FOR_REAL_FLOATS = {
    "bincount": ["bincount(columns[0], v, length=5)"],
    "cummax": ["cummax(a, 1)"],
    "cummin": ["cummin(a, reverse=True)"],
    "histogram": ["histogram(a, 3, density=True, weights=abs(b))"],
    "interp": ["interp(a, cumsum(abs(v) + 0.2) - 2, w)"],
    "logcumsumexp": ["logcumsumexp(a, 1)"],
    "median": ["median(a, 1)"],
    "partition": ["partition(a, 1)"],
    "percentile": ["percentile(a, 30)"],
    "quantile": ["quantile(t, sigmoid(v), (0, 2))"],
    **{
        f"nan{op}": [f"nan{op}({_GAPS}{rest})"]
        for ops, rest in [
            ("sum prod cumsum cumprod", ", 1"),
            ("mean var std max min median argmax argmin", ""),
            ("quantile percentile", ", 0.4"),
        ]
        for op in ops.split()
    },
    # Their results are constant almost everywhere.
    "allclose": ["allclose(a, b, atol=2)"],
    "argpartition": ["argpartition(a, (0, 2))"],
    "array_equal": ["array_equal(a, b)"],
    "isclose": ["isclose(a, v, atol=1)"],
}

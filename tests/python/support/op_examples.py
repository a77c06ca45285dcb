"""Calls of every public operation, for the tests that take each through every transform.

A call is an expression in frit's names and the inputs below.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

import frit
from support import Array, assigned, dtype_named, everyday_examples
from support.formulas import FORMULAS

Generator = np.random.Generator

# Normally distributed, real or complex.
_SHAPES = {
    "a": (3, 4),
    "b": (3, 4),
    "v": (4,),
    "w": (4,),
    "s": (),
    "m": (4, 2),
    "t": (2, 3, 4),
    "none": (0, 4),
    "signal": (2, 4, 7),
    "taps": (4, 2, 3),
    "image": (2, 4, 5, 4),
    "filters": (4, 2, 3, 2),
}
_OTHERS: dict[str, Callable[[Generator], Array]] = {
    "rows": lambda generator: generator.integers(-3, 3, 5),
    "columns": lambda generator: generator.integers(0, 4, (3, 4)),
    "mask": lambda generator: generator.random((3, 4)) < 0.5,
}

# Where an element-wise op is not smooth for all numbers, its first operand is this.
_DOMAINS = {
    "abs(a) + 1.1": "acosh digamma lgamma log log10 log1p log2 pow rsqrt sqrt",
    "0.9 * tanh(a)": "acos asin atanh erfinv",
    "sigmoid(a)": "logit ndtri",
}

# Those that take complex numbers too.
_FOR_ALL_FLOATS = {
    "around": ["around(a, 1)"],
    **everyday_examples.FOR_ALL_FLOATS,
    "asarray": ["asarray(a, copy=True)"],
    "astype": ["astype(a, complex128)"],
    "broadcast_arrays": ["broadcast_arrays(a[:, :1], v, s)"],
    "broadcast_to": ["broadcast_to(a[:, None], (2, 3, 5, 4))"],
    "concat": [
        "concat([a, b * v, none, a])",
        "concat([a, m[:3]], axis=1)",
        "concat([v, w], axis=None)",
    ],
    "copy": ["copy(a.T)"],
    "cumulative_prod": ["cumulative_prod(a, axis=1, include_initial=True)"],
    "cumulative_sum": ["cumulative_sum(t, axis=1)"],
    "diff": ["diff(t, axis=1, n=2)", "diff(a, prepend=s, append=b)"],
    "einsum": ["einsum('bij,jk,j->kb', t, m, v)", "einsum('ii->i', a[:, :3])"],
    "expand_dims": ["expand_dims(a, axis=1)"],
    "flip": ["flip(t, axis=(0, 2))"],
    "gather": ["gather(a, columns, axis=1)"],
    "index_add": ["index_add(a, rows[:3], b)"],
    "index_select": ["index_select(t, rows, axis=1)"],
    "meshgrid": ["meshgrid(v, m[0], w)"],
    "moveaxis": ["moveaxis(t, (0, 1), (-1, 0))"],
    "magnitude": ["magnitude(a)"],
    "matmul": [
        "a @ m",
        "t @ m",
        "a @ v",
        "v @ m",
        "v @ w",
        "m.T @ t.mT",
        "t @ t.mT",
        "none.T @ none",
    ],
    "matrix_transpose": ["matrix_transpose(t)"],
    "mean": ["mean(t, axis=(0, 2), keepdims=True)"],
    "narrow": ["narrow(t, 2, 1, 2)"],
    "normalize": ["normalize(a, axis=0)"],
    "pad": [
        f"pad(a, ((1, 2), (5, 0)), '{mode}')" for mode in ("constant", "edge", "reflect", "wrap")
    ],
    "permute_dims": ["permute_dims(t, (2, 0, 1))"],
    "prod": ["prod(t, axis=(0, 2))", "prod(none, axis=0)"],
    "repeat": ["repeat(a, 2, axis=1)", "repeat(a, [2, 0, 1], axis=0)"],
    "reshape": ["reshape(a.T, (2, 6))"],
    "roll": ["roll(a, (1, -1), axis=(0, 1))"],
    "scatter": ["scatter(a, columns, b, axis=1)"],
    "scatter_add": ["scatter_add(a, columns, b, axis=1)"],
    "slice_scatter": ["slice_scatter(a, m[:3], axis=1, start=1)"],
    "split": ["split(a, [1, 3], axis=1)"],
    "squeeze": ["squeeze(a[:1], axis=0)"],
    "stack": ["stack([a, b, a], axis=1)"],
    "std": ["std(a, axis=1, correction=1)"],
    "sum": ["sum(t, axis=1)", "sum(a * s)", "sum(none, axis=0)"],
    "take": ["take(a, rows, axis=0)"],
    "take_along_axis": ["take_along_axis(a, columns)"],
    "tensordot": ["tensordot(t, a)"],
    "tile": ["tile(a, (2, 1, 2))"],
    "transpose": ["transpose(t, 0, 2)"],
    "tril": ["tril(t, k=1)"],
    "triu": ["triu(a)"],
    "unstack": ["unstack(t, axis=1)"],
    "var": ["var(t, axis=(0, 1))"],
    "vecdot": ["vecdot(a, v)"],
    "where": ["where(mask, a, v)"],
    "__getitem__": ["t[1, ::-2, None, 1:]", "a[rows]", "t[:, rows, rows]", "a[1:1]", "v[columns]"],
    "__setitem__": [
        "assigned(a, (slice(None, None, -2), slice(1, None)), v[1:])",
        "assigned(a, rows, v)",
        "assigned(a, mask, s)",
    ],
}

_FOR_REAL_FLOATS = {
    **everyday_examples.FOR_REAL_FLOATS,
    "avg_pool2d": ["avg_pool2d(image, (3, 2), stride=(2, 1), padding=1)"],
    "conv1d": ["conv1d(signal, taps, v, stride=3, padding=2, groups=2)"],
    "conv2d": ["conv2d(image, filters, v, stride=(2, 1), padding=1, dilation=(1, 2), groups=2)"],
    "conv_transpose1d": ["conv_transpose1d(signal, taps, stride=2, output_padding=1, dilation=2)"],
    "conv3d": ["conv3d(image[:, :, None], filters[:, :, None], padding=1, groups=2)"],
    "conv_transpose3d": ["conv_transpose3d(image[:, :, None], filters[:, :, None], stride=2)"],
    "conv_transpose2d": ["conv_transpose2d(image, filters, v, stride=(1, 2), padding=1, groups=2)"],
    "log_softmax": ["log_softmax(a)"],
    "logsumexp": ["logsumexp(t, axis=(0, 2))"],
    "max": ["max(t, axis=1)"],
    "max_pool2d": ["max_pool2d(image, 3, stride=2, padding=1)"],
    "min": ["min(a)"],
    "softmax": ["softmax(t, axis=1)"],
    "sort": ["sort(a, axis=0, descending=True)"],
    "topk": ["topk(a, 2)"],
    "upsample_nearest1d": ["upsample_nearest1d(signal, 10)"],
    "upsample_nearest2d": ["upsample_nearest2d(image, (10, 3))"],
    # Their results are constant almost everywhere.
    "all": ["all(a > -1, axis=0)"],
    "any": ["any(mask, axis=1)"],
    "argmax": ["argmax(a, axis=1)"],
    "argmin": ["argmin(t)"],
    "argsort": ["argsort(a)"],
    "bitcast": ["bitcast(a, int64 if a.dtype == float64 else int32) < 0"],
    "count_nonzero": ["count_nonzero(a > 0, axis=0)"],
    "empty_like": ["empty_like(none)"],
    "full_like": ["full_like(a, 2)"],
    "isin": ["isin(columns, rows)"],
    "ones_like": ["ones_like(a)"],
    "searchsorted": ["searchsorted(sort(v), a)"],
    "zeros_like": ["zeros_like(a)"],
}

# These read their input to find their result's shape, so `vmap` and `checkpoint` refuse them.
_SHAPED_BY_VALUES = {
    "__getitem__": ["a[a > 0]"],
    "nonzero": ["nonzero(a > 0)"],
    "unique_all": ["unique_all(a)"],
    "unique_counts": ["unique_counts(a)"],
    "unique_inverse": ["unique_inverse(a)"],
    "unique_values": ["unique_values(a)"],
}

# The fuzzer's programs have all the other operations.
NOT_FUZZED = {
    "around",  # It is a few lines of those that are.
    *everyday_examples.FOR_ALL_FLOATS,
    *everyday_examples.FOR_REAL_FLOATS,
    "bitcast",  # It shows a NaN's payload, which may differ between ways of running a program.
}

# The public functions that compute no tensor from another, and the transforms themselves.
NOT_OPERATIONS = {
    *("arange", "empty", "eye", "from_dlpack", "full", "linspace", "ones", "zeros"),
    *("default_device", "devices", "set_default_device", "synchronize", "load", "save"),
    *("eval", "explain", "info", "profile", "reset_peak_bytes", "result_type", "stats"),
    *("backward", "checkpoint", "grad", "jvp", "stop_gradient", "track", "value_and_grad"),
    *("clear_cache", "custom_vjp", "elementwise", "vjp", "vmap"),
    *("default_dtype", "set_default_dtype"),
    *("fori_loop", "scan", "while_loop", "hessian", "jacfwd", "jacrev"),
    *("broadcast_shapes", "can_cast", "finfo", "iinfo", "isdtype", "load_metadata"),
    *("dequantize", "quantize"),  # One side of each is a QuantizedTensor.
}


@dataclass(frozen=True)
class Example:
    op: str
    call: str
    dtype: str = "float64"
    has_fixed_shape: bool = True

    def __str__(self) -> str:
        return f"{self.call} in {self.dtype}"

    @property
    def names(self) -> list[str]:
        words = re.findall(r"\w+", re.sub("'.*?'", "", self.call))
        return [name for name in (*_SHAPES, *_OTHERS) if name in words]

    def generator(self) -> Generator:
        return np.random.default_rng(zlib.crc32(str(self).encode()))

    def inputs(self, generator: Generator) -> list[frit.Tensor]:
        return [
            normal(generator, _SHAPES[name], self.dtype)
            if name in _SHAPES
            else frit.asarray(_OTHERS[name](generator))
            for name in self.names
        ]

    def __call__(self, *inputs: frit.Tensor) -> list[frit.Tensor]:
        given = dict(zip(self.names, inputs, strict=True))
        result = eval(self.call, _NAMES, given)
        return list(result) if isinstance(result, list | tuple) else [result]


_NAMES = vars(frit) | {"assigned": assigned}


def normal(generator: Generator, shape: tuple[int, ...], dtype: object) -> frit.Tensor:
    values = np.asarray(generator.standard_normal(shape))
    if str(dtype) == "complex128":
        values = np.asarray(values + 1j * generator.standard_normal(shape))
    return frit.asarray(values, dtype=dtype_named(dtype))


def _elementwise() -> Iterator[Example]:
    for op, formula in FORMULAS.items():
        if op == "where":
            continue
        if "f" not in formula.kinds:
            operand = "mask" if "b" in formula.kinds else "columns"
            yield Example(op, f"{op}({', '.join([operand, operand + '[0]'][: formula.arity])})")
            continue
        first = next((x for x, ops in _DOMAINS.items() if op in ops.split()), "a")
        rest = ["exp(v)" if op == "xlogy" else "v", "b + 1"][: formula.arity - 1]
        yield Example(op, f"{op}({', '.join([first, *rest])})")
        if "c" in formula.kinds:
            yield Example(op, f"{op}({', '.join(['a', *rest])})", "complex128")


def _others() -> Iterator[Example]:
    for op, calls in (_FOR_ALL_FLOATS | _FOR_REAL_FLOATS).items():
        yield from (Example(op, call) for call in calls)
    for op, calls in _FOR_ALL_FLOATS.items():
        yield Example(op, calls[0], "complex128")
    for op, calls in _SHAPED_BY_VALUES.items():
        yield from (Example(op, call, has_fixed_shape=False) for call in calls)


EXAMPLES = [*_elementwise(), *_others()]

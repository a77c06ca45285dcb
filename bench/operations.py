"""The operations that are not element-wise, their inputs, and their results in NumPy."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from programs import Array, Function

Shape = tuple[int, ...]

BATCH = 8
LARGE = 3072
LARGE_MATMULS = {f"large_matmul/{LARGE}-{dtype}": dtype for dtype in ("float32", "float64")}
# Of ResNet-18 and ResNet-50: channels in and out, the side of the input, the kernel and the stride.
CONVOLUTIONS = (
    (3, 64, 224, 7, 2),
    (64, 64, 56, 3, 1),
    (64, 128, 56, 3, 2),
    (128, 128, 28, 3, 1),
    (256, 256, 14, 3, 1),
    (512, 512, 7, 3, 1),
    (64, 256, 56, 1, 1),
    (256, 512, 56, 1, 2),
    (1024, 256, 14, 1, 1),
)
# Rows and columns of the table, and how many rows are looked up.
EMBEDDING = (50_257, 768, 4_096)
# A shape, the axis along which its elements move, and a dtype.
MOVEMENTS: tuple[tuple[Shape, int, str], ...] = (
    ((1_000_000,), 0, "float32"),
    ((1000, 1000), 0, "float32"),
    ((1000, 1000), 1, "float32"),
    ((128, 256), 1, "float64"),
    ((50_000, 16), 1, "float64"),
)
# A shape, how many of its last axes are padded, and a dtype.
REFLECTIONS: tuple[tuple[Shape, int, str], ...] = (
    ((16, 48_000), 1, "float32"),
    ((1, 500, 500), 2, "float64"),
    ((8, 3, 224, 224), 2, "float32"),
    ((8, 64, 28, 28), 2, "float32"),
)


class Implementations(NamedTuple):
    """One library's version of each operation that is not an operator, an index or `.mT`."""

    conv2d: Function
    conv2d_gradients: Function
    max_pool2d: Function
    embedding: Function
    embedding_gradient: Function
    copy: Function
    concat: Function
    column_sums: Function
    # The rest take their tensors, and then an axis. `reflect` pads that many last axes by 3.
    take: Function
    take_along_axis: Function
    scatter_add: Function
    flip: Function
    reflect: Function
    cumulative_sum: Function


class Indices(NamedTuple):
    """An input of integers below `limit`."""

    size: int | Shape
    limit: int


class Operation(NamedTuple):
    define: Callable[[Implementations], Function]
    inputs: tuple[Shape | Indices, ...]
    dtype: str = "float32"

    def make_inputs(self) -> list[Array]:
        generator = np.random.default_rng(0)
        return [
            generator.integers(each.limit, size=each.size)
            if isinstance(each, Indices)
            else generator.standard_normal(each, np.float32).astype(self.dtype, copy=False)
            for each in self.inputs
        ]


def _matmuls() -> Iterator[tuple[str, Operation]]:
    def plain(_: Implementations) -> Function:
        return lambda a, b: a @ b

    def transposed(_: Implementations) -> Function:
        return lambda a, b: a @ b.mT

    for m, k, n in ((1024, 1024, 1024), (128, 384, 1536), (1, 768, 3072)):
        yield f"matmul/{m}x{k}x{n}", Operation(plain, ((m, k), (k, n)))
        yield f"matmul_transposed/{m}x{k}x{n}", Operation(transposed, ((m, k), (n, k)))
    yield "matmul_float64/1024x1024x1024", Operation(plain, ((1024, 1024),) * 2, "float64")
    for name, dtype in LARGE_MATMULS.items():
        yield name, Operation(plain, ((LARGE, LARGE),) * 2, dtype)
    for batch, heads, queries, keys in ((8, 12, 128, 128), (1, 12, 1024, 1024), (1, 12, 1, 1024)):
        size = f"{batch}x{heads}x{queries}x{keys}"
        query, key = (batch, heads, queries, 64), (batch, heads, keys, 64)
        yield f"attention_scores/{size}", Operation(transposed, (query, key))
        yield f"attention_values/{size}", Operation(plain, ((batch, heads, queries, keys), key))


def _convolution(
    inputs: int, outputs: int, side: int, kernel: int, stride: int
) -> Iterator[tuple[str, Operation]]:
    size, padding = f"{inputs}-{outputs}-{side}-k{kernel}s{stride}", kernel // 2
    x, w = (BATCH, inputs, side, side), (outputs, inputs, kernel, kernel)
    y = (BATCH, outputs, side // stride, side // stride)

    def forward(ops: Implementations) -> Function:
        return lambda x, w: ops.conv2d(x, w, stride, padding)

    def backward(ops: Implementations) -> Function:
        return lambda x, w, g: ops.conv2d_gradients(x, w, g, stride, padding)

    yield f"conv2d/{size}", Operation(forward, (x, w))
    yield f"conv2d_gradients/{size}", Operation(backward, (x, w, y))


def _assign_row(x: Array, row: Array) -> Array:
    x[1234] = row
    return x


def _others() -> dict[str, Operation]:
    rows, columns, count = EMBEDDING
    lookup = ((rows, columns), Indices(count, rows))
    size = f"{count}-of-{rows}x{columns}"

    def concat(axis: int) -> Operation:
        return Operation(lambda ops: lambda *parts: ops.concat(parts, axis), ((1024, 1024),) * 3)

    return {
        "max_pool2d/64-112-k3s2": Operation(
            lambda ops: lambda x: ops.max_pool2d(x, 3, 2, 1), ((BATCH, 64, 112, 112),)
        ),
        f"embedding/{size}": Operation(lambda ops: ops.embedding, lookup),
        f"embedding_gradient/{size}": Operation(
            lambda ops: ops.embedding_gradient, (*lookup, (count, columns))
        ),
        **{
            f"transposed_copy/{side}x{side}": Operation(
                lambda ops: lambda x: ops.copy(x.mT), ((side, side),)
            )
            for side in (512, 4096)
        },
        "concat/rows-3x1024x1024": concat(0),
        "concat/columns-3x1024x1024": concat(1),
        **{
            f"column_sums/{height}x{width}": Operation(
                lambda ops: ops.column_sums, ((height, width),)
            )
            for height, width in ((512, 512), (4096, 4096), (262_144, 16))
        },
        "assign_row/4096x4096": Operation(lambda _: _assign_row, ((4096, 4096), (4096,))),
    }


def _along(name: str, axis: int, dtype: str, *inputs: Shape | Indices) -> tuple[str, Operation]:
    def define(ops: Implementations) -> Function:
        function = getattr(ops, name)
        return lambda *tensors: function(*tensors, axis)

    size = "x".join(map(str, inputs[0]))
    return f"{name}/{size}-{'axes' if name == 'reflect' else 'axis'}{axis}-{dtype}", Operation(
        define, inputs, dtype
    )


def _movements() -> Iterator[tuple[str, Operation]]:
    for shape, axis, dtype in MOVEMENTS:
        index = Indices(shape, shape[axis])
        yield _along("take", axis, dtype, shape, Indices(shape[axis], shape[axis]))
        yield _along("take_along_axis", axis, dtype, shape, index)
        yield _along("scatter_add", axis, dtype, shape, index, shape)
        yield _along("flip", axis, dtype, shape)
        yield _along("cumulative_sum", axis, dtype, shape)
    for shape, axes, dtype in REFLECTIONS:
        yield _along("reflect", axes, dtype, shape)


OPERATIONS = {
    **dict(_matmuls()),
    **{name: operation for each in CONVOLUTIONS for name, operation in _convolution(*each)},
    **_others(),
    **dict(sorted(_movements())),
}


def _windows(x: Array, kernel: int, stride: int, padding: int, fill: float = 0) -> Array:
    """(batch, channels, output height, output width, kernel, kernel)."""
    padded = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * 2, constant_values=fill)
    return sliding_window_view(padded, (kernel, kernel), (2, 3))[:, :, ::stride, ::stride]


def _conv2d(x: Array, w: Array, stride: int, padding: int) -> Array:
    windows = _windows(x, w.shape[-1], stride, padding)
    return np.einsum("ncyxij,ocij->noyx", windows, w, optimize=True)


def _conv2d_gradients(x: Array, w: Array, g: Array, stride: int, padding: int) -> Array:
    kernel, side, reach = w.shape[-1], x.shape[-1], g.shape[-1] * stride
    terms = np.einsum("noyx,ocij->ijncyx", g, w, optimize=True)
    by_x = np.zeros((*x.shape[:2], side + 2 * padding, side + 2 * padding))
    for i, j in np.ndindex(kernel, kernel):
        by_x[:, :, i : i + reach : stride, j : j + reach : stride] += terms[i, j]
    by_w = np.einsum("ncyxij,noyx->ocij", _windows(x, kernel, stride, padding), g, optimize=True)
    return by_x[:, :, padding : padding + side, padding : padding + side], by_w


def _embedding_gradient(table: Array, index: Array, g: Array) -> Array:
    total = np.zeros(table.shape)
    np.add.at(total, index, g)
    return total


def _scatter_add(x: Array, index: Array, source: Array, axis: int) -> Array:
    total, places = x.copy(), list(np.indices(index.shape, sparse=True))
    places[axis] = index
    np.add.at(total, tuple(places), source)
    return total


def reflect_in(module: Any) -> Function:
    return lambda x, axes: module.pad(
        x, [(0, 0)] * (x.ndim - axes) + [(3, 3)] * axes, mode="reflect"
    )


REFERENCE = Implementations(
    conv2d=_conv2d,
    conv2d_gradients=_conv2d_gradients,
    max_pool2d=lambda x, k, stride, padding: _windows(x, k, stride, padding, -np.inf).max((-2, -1)),
    embedding=lambda table, index: table[index],
    embedding_gradient=_embedding_gradient,
    copy=np.copy,
    concat=np.concatenate,
    column_sums=lambda x: x.sum(0),
    take=np.take,
    take_along_axis=np.take_along_axis,
    scatter_add=_scatter_add,
    flip=np.flip,
    reflect=reflect_in(np),
    cumulative_sum=np.cumsum,
)

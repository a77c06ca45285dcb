"""Inside a kernel, values and lines compute as tensors do."""

import itertools

import numpy as np
import pytest

import frit
from frit import kernel
from support import (
    FULL,
    REAL,
    assert_same,
    normal,
    notable,
    to_numpy,
)
from support.each_device import DEVICES, on


def usable_ops(x):
    for name in frit._core._elementwise_ops:
        for arity in (1, 2, 3):
            operands = [x > x, x, x] if name == "where" else [x] * arity
            try:
                getattr(frit, name)(*operands)
            except TypeError:
                continue
            yield name, len(operands)
            break


@pytest.mark.parametrize(
    ("device", "dtype"),
    [(d, t) for d in DEVICES for t in REAL if FULL or d.kind == "cpu" or t == "float32"],
    ids=str,
)
def test_every_op_has_on_values_and_lines_the_bits_it_has_on_tensors(device, dtype):
    pairs = np.array(list(itertools.product(notable(dtype), repeat=2)), notable(dtype).dtype)
    a, b = on(device, pairs[:, 0]), on(device, pairs[:, 1])
    ops = list(usable_ops(a))
    assert len(ops) > 15
    if device.kind != "cpu" and not (FULL and dtype == "float32"):
        ops = ops[REAL.index(dtype) % 6 :: 6]  # They compile slowly; conformance has the rest.

    def apply(name, arity, x, y):
        return getattr(frit, name)(*([x < y, x, y] if name == "where" else [x, y, x][:arity]))

    width = 2 if device.kind == "cpu" else 1

    def each(x, y, *outputs):
        i = width * kernel.global_index()
        u, v = (x.line(i, width), y.line(i, width)) if width > 1 else (x[i], y[i])
        for op, output in zip(chosen, outputs, strict=True):
            output[i] = apply(*op, u, v)

    a, b = a[: a.size // width * width], b[: a.size // width * width]
    for start in range(0, len(ops), 24):
        chosen = ops[start : start + 24]
        expected = [apply(*op, a, b) for op in chosen]
        found = kernel.Kernel(each)(
            a, b, outputs=[frit.zeros_like(y) for y in expected], grid=a.size // width
        )
        for op, x, y in zip(chosen, found, expected, strict=True):
            x, y = (
                to_numpy(frit.astype(z, frit.float32) if z.dtype == frit.bfloat16 else z)
                for z in (x, y)
            )
            np.testing.assert_array_equal(x, y, op[0])
            if x.dtype.kind == "f":
                assert np.array_equal(np.signbit(x[x == 0]), np.signbit(y[y == 0])), op


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 32])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_lines_reduce_as_tensors_do(width, dtype):
    def geometry(v, w, dot):
        return [
            dot(v, w),
            frit.magnitude(v),
            frit.normalize(v)[..., -1],
            frit.max(v, axis=-1),
            frit.mean(v, axis=-1),
            frit.softmax(v)[..., 0],
            frit.flip(v, axis=-1)[..., 0],
        ]

    @kernel.define
    def each(x, y, out):
        i = kernel.global_index()
        out[i, 0] = kernel.Line(*geometry(x.line((i, 0), width), y.line((i, 0), width), kernel.dot))

    x, y = (frit.asarray(normal(9, width, seed=seed, dtype=dtype)) for seed in (1, 2))
    expected = frit.stack(geometry(x, y, lambda v, w: frit.sum(v * w, axis=-1)), axis=1)
    assert_same(each(x, y, outputs=frit.zeros_like(expected), grid=9), expected)


def test_magnitude_does_not_overflow_and_small_matrices_multiply():
    @kernel.define
    def each(x, out):
        v = x.line(0, 2)
        out[0] = kernel.Line(
            frit.magnitude(v), frit.asarray([[0.0, 1.0], [-1.0, 2.0]]) @ v, frit.vecdot(v, 1 / v)
        )

    big = 2.0**100
    found = each(frit.asarray([3 * big, 4 * big]), outputs=frit.zeros(4), grid=1)
    assert found.tolist() == [5 * big, 4 * big, 5 * big, 2]

"""Threads that work together: workgroups, their memory and reductions, and atomics."""

import numpy as np
import pytest

import frit
from frit import kernel
from support import (
    FLOATS,
    assert_same,
    dtype_named,
    normal,
    sample,
)
from support.each_device import everywhere, on


@everywhere
def test_indices_of_a_grid_in_workgroups(device):
    @kernel.define(workgroup=(2, 3))
    def places(out):
        i, j = kernel.global_index(0), kernel.global_index(-1)
        asks = (
            kernel.local_index,
            kernel.group_index,
            kernel.group_count,
            kernel.grid_size,
            kernel.group_size,
        )
        out[i, j, 0] = kernel.Line(i, *(ask(axis) for ask in asks for axis in (0, 1)))

    expected = [
        [[i, i % 2, j % 3, i // 2, j // 3, 2, 3, 3, 7, 2, 3] for j in range(9)] for i in range(4)
    ]
    assert (
        places(
            outputs=frit.zeros((4, 9, 11), dtype=frit.int64, device=device), grid=(3, 7)
        ).tolist()
        == expected
    )


@everywhere
@pytest.mark.parametrize("dtype", ["int32", "uint32", "float32", "int64", "uint64", "float64"])
def test_atomics_in_outputs_and_in_workgroup_memory(device, dtype):
    @kernel.define(workgroup=32)
    def combine(keys, values, ones, sums, least, greatest):
        own = kernel.shared_array(7, sums.dtype)
        i, thread = kernel.global_index(), kernel.local_index()
        with kernel.when(i < keys.size):
            own.atomic_add(keys[i], ones[i])
            least.atomic_min(keys[i], values[i])
            greatest.atomic_max(keys[i], values[i])
        kernel.barrier()
        with kernel.when(thread < 7):
            sums.atomic_add(thread, own[thread])

    generator = np.random.default_rng(3)
    keys, ones = generator.integers(0, 7, 999), generator.integers(0, 9, 999).astype(dtype)
    values = sample(generator, (999,), dtype) + np.array(1, dtype)
    if dtype in FLOATS:
        values[keys == 0], values[keys == 1] = (
            -np.abs(values[keys == 0]) - 9,
            np.abs(values[keys == 1]) + 9,
        )
        values[np.flatnonzero(keys == 2)[5]], values[np.flatnonzero(keys == 3)[5]] = np.nan, -np.nan
    expected = [
        np.zeros(7, dtype),
        np.full(7, 50, dtype),
        np.full(7, -50 if dtype[0] != "u" else 0, dtype),
    ]
    arguments, outputs = (
        [on(device, x) for x in (keys, values, ones)],
        [on(device, x) for x in expected],
    )
    if device.kind == "metal" and dtype.endswith("64"):
        with pytest.raises(TypeError, match="Metal has no atomics of 64 bits"):
            frit.eval(combine(*arguments, outputs=outputs, grid=999))
        return
    found = combine(*arguments, outputs=outputs, grid=999)
    for x, y, op, operands in zip(
        found, expected, (np.add, np.minimum, np.maximum), (ones, values, values), strict=True
    ):
        with np.errstate(invalid="ignore"):
            op.at(y, keys, operands)
        assert_same(x, y)


def test_no_atomic_is_lost_between_threads():
    @kernel.define
    def count(out, weights):
        out.atomic_add(0, 1)
        weights.atomic_add(kernel.global_index() & 1, kernel.Line(1.0, 2.0))

    total, weights = count(outputs=[frit.zeros(1, dtype=frit.int32), frit.zeros(3)], grid=400_000)
    assert (total.item(), weights.tolist()) == (400_000, [200_000, 600_000, 400_000])


@everywhere
@pytest.mark.parametrize("size", [1, 5, 32, 256])
def test_workgroup_reductions(device, size):
    @kernel.define(workgroup=size)
    def reduce(x, out):
        i = kernel.global_index()
        out[i, 0] = kernel.Line(
            kernel.group_sum(kernel.Line(x[i], -x[i])),
            kernel.group_min(x[i]),
            kernel.group_max(x[i]),
        )

    x = normal(3, size)
    total = np.pad(x, [(0, 0), (0, 256 - size)])
    while total.shape[1] > 1:
        total = np.add(*np.split(total, 2, axis=1))
    expected = np.repeat(np.stack([total[:, 0], -total[:, 0], x.min(1), x.max(1)], 1), size, 0)
    assert_same(
        reduce(on(device, x.ravel()), outputs=frit.zeros((3 * size, 4)), grid=3 * size), expected
    )


@everywhere
@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float16"])
def test_narrow_dtypes_in_workgroup_memory_and_under_masks(device, dtype):
    @kernel.define(workgroup=40)
    def reverse(x, keep, out):
        ring, i = kernel.shared_array(40, x.dtype), kernel.global_index()
        with kernel.when(keep[i]):
            ring[i] = x[i]
        kernel.barrier()
        with kernel.when(keep[i]):
            out[i] = ring[39 - i]

    generator = np.random.default_rng(1)
    x, keep = sample(generator, (40,), dtype), sample(generator, (40,), "bool")
    found = reverse(
        on(device, x), on(device, keep), outputs=frit.zeros(40, dtype=dtype_named(dtype))
    )
    assert_same(found, np.where(keep & keep[::-1], x[::-1], np.zeros_like(x)))

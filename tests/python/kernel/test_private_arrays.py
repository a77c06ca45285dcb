"""A thread's own memory."""

import numpy as np
import pytest

import frit
from frit import kernel
from support import assert_same, normal, sample
from support.each_device import everywhere, on


@everywhere
@pytest.mark.parametrize("workgroup", [(), (2, 24)])
def test_each_thread_sorts_its_own_row(device, workgroup):
    @kernel.define(workgroup=workgroup)
    def sort(x, out):
        i, j = kernel.global_index(0), kernel.global_index(1)
        row = kernel.private_array(9, x.dtype)
        for k in kernel.loop(9):
            at = kernel.Variable(k)
            for _ in kernel.loop(k):
                kernel.break_if(row[at - 1] <= x[i, j, k])
                row[at] = row[at - 1]
                at -= 1
            row[at] = x[i, j, k]
            if workgroup:
                kernel.barrier()
        out[i, j, 0] = row.line(0, 9)

    x = normal(4, 600, 9)
    assert_same(sort(on(device, x), outputs=frit.zeros(x.shape), grid=(4, 600)), np.sort(x))


@everywhere
@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float64"])
def test_it_starts_as_zeros_each_time_that_it_is_declared(device, dtype):
    @kernel.define
    def spread(x, out):
        i = kernel.global_index()
        for turn in kernel.loop(3):
            with kernel.when(i % 3 != turn):
                own = kernel.private_array((2, 3), x.dtype)
                own[i % 2, turn] = x[i]
                out[i, turn, 0] = own.flat.line(0, 6)

    x, i = sample(np.random.default_rng(1), (150,), dtype), np.arange(150)
    expected = np.zeros((150, 3, 6), x.dtype)
    for turn in range(3):
        expected[i, turn, i % 2 * 3 + turn] = np.where(i % 3 != turn, x, np.zeros_like(x))
    assert_same(
        spread(on(device, x), outputs=on(device, np.zeros_like(expected)), grid=150), expected
    )


@everywhere
def test_the_largest_fits_every_device_and_has_its_bounds_checked(device):
    @kernel.define(workgroup=256)
    def mark(offset, out):
        i, own = kernel.global_index(), kernel.private_array(1024, frit.int32)
        own[i + offset] = frit.astype(i, frit.int32)
        out[i] = own[i + 768] + own[1023 - i]

    zeros = frit.zeros(256, dtype=frit.int32, device=device)
    assert mark(768, outputs=zeros).tolist() == list(range(256))
    with pytest.raises(IndexError, match=r"index 1024 .* of private array 0, whose size is 1024"):
        mark(769, outputs=zeros).tolist()

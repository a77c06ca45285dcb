"""What runs of 32 threads do together."""

import numpy as np
import pytest

import frit
from frit import kernel
from support import assert_same, normal, sample, to_numpy
from support.each_device import everywhere, on


def over_planes(function, x, dtype=None, workgroup=64):
    @kernel.define(workgroup=workgroup)
    def apply(x, out):
        i = kernel.global_index()
        out[i] = function(x[i])

    return apply(x, outputs=frit.zeros_like(x, dtype=dtype))


@everywhere
@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "int64", "float32"])
def test_a_shuffle_takes_any_thread_of_the_plane(device, dtype):
    x = sample(np.random.default_rng(0), (128,), dtype)
    found = over_planes(
        lambda v: kernel.plane_shuffle(v, kernel.plane_index() * 5 - 3), on(device, x)
    )
    assert_same(found, x.reshape(4, 32)[:, (np.arange(32) * 5 - 3) % 32].ravel())


@everywhere
def test_sums_have_one_order_on_every_device(device):
    x = normal(4, 32) * 10 ** normal(4, 32, seed=1)
    total, running = x, x.copy()
    for half, back in zip((16, 8, 4, 2, 1), (1, 2, 4, 8, 16), strict=True):
        total = total[:, :half] + total[:, half:]
        running[:, back:] = running[:, :-back] + running[:, back:]
    expected = {
        kernel.plane_sum: np.repeat(total, 32),
        kernel.plane_min: np.repeat(x.min(1), 32),
        kernel.plane_max: np.repeat(x.max(1), 32),
        kernel.plane_inclusive_sum: running.ravel(),
        kernel.plane_exclusive_sum: np.pad(running[:, :-1], ((0, 0), (1, 0))).ravel(),
    }
    for function, values in expected.items():
        assert_same(over_planes(function, on(device, x.ravel())), values)


@everywhere
def test_votes(device):
    x = np.stack([np.zeros(32, bool), np.ones(32, bool), normal(32) > 0, np.arange(32) == 31])
    given = on(device, x.ravel())
    assert_same(over_planes(kernel.plane_any, given), np.repeat(x.any(1), 32))
    assert_same(over_planes(kernel.plane_all, given), np.repeat(x.all(1), 32))
    ballots = np.packbits(x, axis=1, bitorder="little").view("<u4")
    assert_same(over_planes(kernel.plane_ballot, given, frit.uint32), np.repeat(ballots, 32))


@everywhere
def test_planes_run_across_the_rows_of_a_workgroup_and_within_loops(device):
    @kernel.define(workgroup=(8, 8))
    def rotate(x, out):
        i, j = kernel.global_index(0), kernel.global_index(1)
        own = kernel.Variable(x.line((i, 2 * j), 2))
        for _ in kernel.loop(x.shape[0] // 2):
            own.value = kernel.plane_shuffle(own.value, kernel.plane_index() + 1)
        out[i, 2 * j] = kernel.plane_shuffle(own.value, 1) - own.value

    x = normal(8, 16)
    turned = np.roll(x.reshape(2, 32, 2), -4, 1)
    found = rotate(on(device, x), outputs=frit.zeros((8, 16), device=device), grid=(8, 8))
    np.testing.assert_array_equal(to_numpy(found), (turned[:, 1:2] - turned).reshape(8, 16))


def test_only_cuda_passes_values_in_registers():
    @kernel.define(workgroup=32)
    def total(x, out):
        out[kernel.global_index()] = kernel.plane_sum(x[kernel.global_index()])

    cuda, opencl = (
        total.source(each, frit.ones(32), outputs=frit.ones(32)) for each in ("cuda", "opencl")
    )
    assert (cuda.count("__shfl_sync"), cuda.count("__syncthreads")) == (5, 0)
    assert opencl.count("barrier(") == 10


def test_mistakes_are_named():
    def in_a_branch(value):
        own = kernel.Variable(value)
        with kernel.when(value > 0):
            own.value = kernel.plane_sum(value)
        return own.value

    x = frit.ones(96)
    with pytest.raises(ValueError, match="plane's function is in a branch"):
        over_planes(in_a_branch, x)
    with pytest.raises(ValueError, match="whole planes of 32 threads, but a workgroup has 48"):
        over_planes(kernel.plane_sum, x, workgroup=48)
    with pytest.raises(TypeError, match="plane_any needs a bool, not float32"):
        over_planes(kernel.plane_any, x)
    with pytest.raises(TypeError, match="plane_exclusive_sum needs a number, not a bool"):
        over_planes(lambda value: kernel.plane_exclusive_sum(value > 0), x)
    with pytest.raises(TypeError, match="plane_shuffle"):
        over_planes(lambda value: kernel.plane_shuffle(value, value), x)

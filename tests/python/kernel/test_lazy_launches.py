"""Whole kernels are pending work like any other, with any number of tensors."""

import numpy as np
import pytest

import frit
from frit import kernel
from support import assert_same, launches
from support.each_device import everywhere


@kernel.define
def sum_and_difference(x, y, total, difference):
    i = kernel.global_index()
    total[i] = x[i] + y[i]
    difference[i] = x[i] - y[i]


def both(x, y):
    return sum_and_difference(x, y, outputs=[frit.zeros_like(x), frit.zeros_like(x)])


@kernel.define
def shift(x, out):
    i = kernel.global_index()
    out[i] = x[i + 1]


def computed(values, device=None):
    x = frit.asarray(values, device=device)
    frit.eval(x)
    return x


@everywhere
def test_a_launch_waits_until_it_is_needed_and_runs_once_for_all_its_outputs(device):
    x, y = computed([1.0, 2.0], device), computed([3.0, 5.0], device)
    before = frit.stats().launches
    total, difference = both(x, y)
    assert frit.stats().launches == before
    assert "sum_and_difference\n  result0, result1 from input0, input1" in frit.explain(total)
    assert (launches(total), launches(difference)) == (1, 0)
    assert (total.tolist(), difference.tolist()) == ([4, 7], [-2, -3])


def test_a_pending_launch_keeps_the_values_that_it_was_given():
    x, start = computed([1.0, 2.0, 3.0]), computed([7.0, 8.0, 9.0])
    result = shift(x, outputs=start, grid=2)
    x[1], start[2] = -1, -1
    frit.eval(x, start)
    assert result.tolist() == [2, 3, 9]


def test_a_bad_index_raises_at_each_evaluation_and_spoils_no_parameter():
    x = computed([1.0, 2.0])
    result = shift(x, outputs=frit.zeros(2))
    for _ in range(2):
        with pytest.raises(IndexError, match=r"^shift: index 2 is out of range"):
            result.tolist()
    weight = frit.nn.Parameter(x)
    optimizer = frit.optim.SGD([weight], lr=1)
    with pytest.raises(IndexError, match=r"^shift: index 2"):
        optimizer.step(frit.backward(frit.sum(weight * result)))
    assert weight.tolist() == [1, 2]


def test_a_long_loop_of_launches_runs_in_flat_memory():
    x, one = computed(np.zeros(100_000, np.float32)), computed(np.ones(100_000, np.float32))
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    for _ in range(3000):
        x, _ = both(x, one)
    assert x[-1].item() == 3000
    assert frit.stats().peak_bytes - before < 5 * 400_000


def test_small_results_of_outputs_that_were_computed_in_passing_do_not_pile_up():
    @kernel.define
    def mark(number, large, small):
        large[0] = small[0] = number

    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    firsts = []
    for step in range(100):
        large, small = mark(float(step), outputs=[frit.zeros(2**20), frit.zeros(1)], grid=1)
        firsts.append(frit.sum(large[:2]))
        assert small.item() == step
    assert frit.stats().peak_bytes - before < 256 * 2**20
    assert [each.item() for each in firsts] == list(range(100))


@everywhere
def test_any_number_of_dtypes_pass_through_vmap_and_checkpoint(device):
    dtypes = ["int8", "int16", "int32", "int64", "float32"]

    @kernel.define
    def widen(a, b, c, d, e, total, first):
        i = kernel.global_index()
        total[i] = sum(frit.astype(each[i], frit.float32) for each in (a, b, c, d, e))
        first[i] = a[i]

    def f(*inputs):
        return widen(*inputs, outputs=[frit.zeros(3), frit.zeros(3, dtype=frit.int8)])

    values = np.arange(6).reshape(2, 3)
    inputs = [computed(values.astype(dtype), device) for dtype in dtypes]
    total, first = frit.vmap(f)(*inputs)
    assert launches(total, first) == 2
    assert_same(total, 5 * values.astype(np.float32))
    assert_same(first, values.astype(np.int8))
    assert frit.checkpoint(f)(*(x[1] for x in inputs))[0].tolist() == [15, 20, 25]


@everywhere
@pytest.mark.parametrize("count", [4, 7, 40])
def test_a_function_that_loops_fuses_with_any_number_of_operands(device, count):
    @frit.elementwise
    def horner(times, *terms):
        total = kernel.Variable(terms[0])
        for _ in kernel.loop(times):
            total += sum(number * term for number, term in enumerate(terms))
        return total

    arrays = [np.arange(70, dtype=np.float32).reshape(2, 35) % (k + 2) for k in range(count)]
    terms = [computed(each, device) for each in arrays]
    result = horner(3, *(each + 1 for each in terms))
    shifted = result - frit.max(result, axis=1, keepdims=True)
    if count < 30:
        assert launches(shifted) == 1
    expected = arrays[0] + 1 + 3 * sum(k * (each + 1) for k, each in enumerate(arrays))
    assert_same(shifted, expected - expected.max(1, keepdims=True))


def test_a_forward_on_the_host_runs_at_the_call_since_it_may_read_anything():
    state = {"factor": 2}
    scale = frit.CustomOp("scale", frit.zeros_like, cpu=lambda x: x * state["factor"])
    result = scale(frit.ones(2))
    state["factor"] = 3
    assert result.tolist() == [2, 2]


def test_a_forward_on_the_host_that_fails_under_vmap_spoils_no_parameter():
    failing = frit.CustomOp("failing", frit.zeros_like, cpu=lambda x: 1 / 0)
    weight = frit.nn.Parameter(computed([[1.0], [2.0]]))
    result = frit.vmap(failing)(frit.ones((2, 1)))
    with pytest.raises(ZeroDivisionError):
        weight[...] = result
    assert weight.tolist() == [[1], [2]]

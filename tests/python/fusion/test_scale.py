"""Very large tensors, and very long runs."""

import pytest

import frit
from frit import kernel
from support import FULL, launches, run_python

HUGE = 2**31 + 64


@pytest.mark.parametrize(
    "call",
    [
        "zeros((2**40, 2**40))",
        "zeros((0, 2**62, 4))",
        "random.normal((2**40, 2**40))",
        "eye(2**40)",
        "arange(2**62)",
        "arange(0, 1, 1e-300)",
        "linspace(0, 1, 2**62)",
        "v + v[:, None]",
        "where(v[:, None] > 0, v, 1)",
        "broadcast_to(v, (2**40, 2**40))",
        "broadcast_arrays(v, v[:, None])",
        "meshgrid(v, v)",
        "reshape(v, (2**62 + 2**38, 4))",
        "v[:, None] @ v[None]",
        "einsum('i,j', v, v)",
        "tensordot(v, v, axes=0)",
        "vecdot(v[:, None, None], v[:, None])",
        "concat([most] * 64)",
        "stack([most] * 64)",
        "tile(v, (2**40,))",
        "repeat(v, 2**40)",
        "pad(v, 2**63 - 1)",
        "pad(v[:, None], 2**40)",
        "cumulative_sum(most, include_initial=True)",
        "diff(most, prepend=most, append=most)",
        "take(v[None], whole, axis=0)",
        "v[None][whole]",
        "take_along_axis(v[None], whole[:, None], axis=0)",
        "upsample_nearest2d(ones((1, 1, 2, 2)), 2**40)",
        "conv1d(ones((1, 1, 2)), ones((1, 1, 1)), padding=2**63 - 1)",
        "conv1d(v[:, None, None], v[:, None, None])",
        "conv_transpose1d(v[None, None], ones((1, 1, 1)), stride=2**30)",
        "vmap(lambda _: v)(v)",
        "vmap(lambda x: sum(x + v))(v)",
    ],
)
def test_a_shape_whose_size_overflows_is_refused_at_the_call(call):
    v, whole = frit.ones(2**40), frit.zeros(2**40, dtype=frit.int64)
    with pytest.raises(frit.Error) as caught:
        eval(call, vars(frit) | {"v": v, "whole": whole, "most": frit.ones(2**58)})
    assert isinstance(caught.value, ValueError)


def test_positions_pass_two_to_the_31():
    """The range has no name, which would make the sum store its 16 GiB."""
    code = f"""
from frit import arange, reshape, sum
print(*arange({HUGE})[-2:].tolist(), int(reshape(arange({HUGE}), (-1, 64)).T[-1, -1]))
print(int(sum(arange({HUGE}))))
"""
    found = run_python(code, FRIT_MEMORY_LIMIT="100000000").split()
    assert list(map(int, found)) == [HUGE - 2, HUGE - 1, HUGE - 1, HUGE * (HUGE - 1) // 2]


@pytest.mark.skipif(not FULL, reason="it takes 7 GB")
def test_a_tensor_may_have_more_than_two_to_the_31_elements(tmp_path):
    x = frit.astype(frit.arange(HUGE) & 63, frit.int8)
    frit.eval(x)
    x[-3] = 100
    x = frit.index_add(x, frit.asarray([HUGE - 5, HUGE - 5]), frit.ones(2, dtype=frit.int8))
    total = HUGE // 64 * 2016 + 100 - 61 + 2
    assert (frit.sum(x), frit.argmax(x), frit.argmax(frit.flip(x))) == (total, HUGE - 3, 2)
    assert x[frit.asarray([HUGE - 3, -5, 1])].tolist() == [100, 61, 1]
    rows = frit.reshape(x, (-1, 64))
    assert frit.max(rows, axis=0)[-4:].tolist() == [60, 100, 62, 63]
    assert frit.max(rows, axis=1)[-2:].tolist() == [63, 100]
    for make in (lambda: frit.copy(rows.T), lambda: frit.concat([x[:7], x]), lambda: x + 0):
        frit.eval(y := make())
        assert frit.sum(y) - (21 if y.size > HUGE else 0) == total
        assert y[(-1,) * y.ndim] == 63
        del y
    frit.save(tmp_path / "x.safetensors", {"x": x})
    assert frit.load(tmp_path / "x.safetensors")["x"][-4:].tolist() == [60, 100, 62, 63]
    (tmp_path / "x.safetensors").unlink()


def test_memory_is_flat_over_many_evaluations_of_changing_shapes():
    """The first half fills the caches. FRIT_TEST_FULL=1 would show a leak of 8 bytes a turn."""
    count = 1_000_000 if FULL else 100_000
    code = f"""
import random, frit
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096
random.seed(0)
for turn in range({count}):
    if turn == {count // 2}:
        halfway = resident()
    x = frit.full([random.randint(1, 40), random.randint(1, 12), random.randint(1, 70)], turn / 7)
    y = [x + 1, frit.sum(x, axis=turn % 3), frit.tanh(x.mT), frit.softmax(x[::2])][turn % 4]
    frit.eval(y)
del x, y
print(frit.stats().bytes_in_use, resident() - halfway)
"""
    in_use, growth = map(int, run_python(code).split())
    assert in_use == 0
    assert growth < 4_000_000


def test_past_very_many_looping_functions_a_new_one_runs_as_a_whole_kernel():
    code = """
from fusion import test_scale
print(*{test_scale.launches_with_a_new_loop(number) for number in range(250)})
"""
    assert run_python(code, FRIT_JIT="off").split() == ["1", "3"]  # Zeros, kernel, sum.


def launches_with_a_new_loop(number):
    @frit.elementwise
    def count(x):
        total = kernel.Variable(x)
        for _ in kernel.loop(2):
            for step in range(200):
                total += number + step
        return total

    y = count(frit.zeros(2, dtype=frit.int32)) + 1
    pending = launches(y)
    assert y.tolist() == [2 * (200 * number + 19900) + 1] * 2
    return pending

"""`frit.elementwise`."""

import numpy as np
import pytest

import frit
from frit import kernel
from support import assert_close, assert_same, launches, normal, slope
from support.each_device import everywhere, on_each_gpu


def mix(x, y, weight):
    return frit.where(x > y, frit.exp(-x) * weight, frit.sin(y) / (1 + x * x)) + 0.1


def huber(x):
    y = kernel.Variable(x * x / 2)
    with kernel.when(abs(x) > 1):
        with kernel.when(x < 0):
            y.value = -x
        with kernel.otherwise():
            y.value = frit.sqrt(x) ** 2
        y -= 0.5
    return y


def collatz(n):
    x, steps = kernel.Variable(n), kernel.Variable(0, frit.int32)
    for _ in kernel.loop_while(lambda: x > 1):  # noqa: B023 (`//=` keeps the object)
        with kernel.when(x % 2 == 0):
            x //= 2
        with kernel.otherwise():
            x.value = 3 * x + 1
        steps += 1
    return steps


def plain_collatz(n):
    return 0 if n <= 1 else 1 + plain_collatz(n // 2 if n % 2 == 0 else 3 * n + 1)


def newton_root(a):
    x = kernel.Variable(a)
    for _ in kernel.loop(40):
        x.value = (x + a / x) / 2
    return x


@pytest.mark.parametrize(
    "dtype", [frit.float16, frit.bfloat16, frit.float32, frit.float64], ids=str
)
def test_it_broadcasts_and_has_the_bits_of_the_same_code_on_tensors(dtype):
    x, y = (frit.astype(normal(*shape), dtype) for shape in [(4, 1), (5,)])
    found, expected = frit.elementwise(mix)(x, y, 0.3), mix(x, y, 0.3)
    assert (found.dtype, found.tolist()) == (dtype, expected.tolist())


def test_results_have_the_whole_shape_whatever_they_use():
    first, two, flag = frit.elementwise(lambda x, y: (x, 2, True))(frit.ones(3), frit.zeros((2, 1)))
    assert_same(first, np.ones((2, 3), np.float32))
    assert_same(two, np.full((2, 3), 2))
    assert_same(flag, np.full((2, 3), True))
    assert frit.elementwise(mix)(frit.zeros((0, 3)), frit.ones(3), 1).shape == (0, 3)
    assert frit.elementwise(collatz)(frit.zeros((0, 3), dtype=frit.int32)).shape == (0, 3)
    assert frit.elementwise(collatz)(27).item() == 111


@everywhere
def test_it_fuses_with_its_neighbours_even_if_it_loops(device):
    x = frit.asarray(np.arange(300).reshape(3, 100), device=device)
    frit.eval(x)
    steps = np.vectorize(plain_collatz)(np.arange(1, 301)).reshape(3, 100)
    rows = frit.elementwise(collatz)(x + 1)
    centred = rows - frit.max(rows, axis=1, keepdims=True)
    columns = frit.sum(frit.elementwise(collatz)(x + 1), axis=0)
    bounded = frit.elementwise(huber)(x / 100) * 2
    assert [launches(centred), launches(columns), launches(bounded)] == [1, 1, 1]
    assert centred.tolist() == (steps - steps.max(1, keepdims=True)).tolist()
    assert columns.tolist() == steps.sum(0).tolist()
    assert (
        frit.cumulative_sum(frit.elementwise(collatz)(x + 1), axis=1).tolist()
        == steps.cumsum(1).tolist()
    )


@everywhere
@pytest.mark.parametrize(("shape", "axis"), [((3, 100), 1), ((2, 70_000), 1), ((100, 70), 0)])
def test_loops_share_operands_between_the_passes_over_a_row(device, shape, axis):
    @frit.elementwise
    def horner(start, addend, steps, factor):
        total = kernel.Variable(start)
        for _ in kernel.loop(steps):
            total.value = total * factor + addend
        return total.value

    def plain_horner(start, addend, steps, factor):
        for step in range(3):
            start = np.where(step < steps, start * factor + addend, start)
        return start

    def program(library, f, x):
        least = library.min(x, axis=axis, keepdims=True)
        shared = x // 7, least % 3 + 1, least // 5 + 2
        return f(library.max(f(x, *shared), axis=axis, keepdims=True), *shared)

    x = np.random.default_rng(0).integers(0, 1000, shape) + np.indices(shape)[1 - axis] * 4
    assert_same(program(frit, horner, frit.asarray(x, device=device)), program(np, plain_horner, x))


@everywhere
def test_loops_with_many_operands_and_results(device):
    @frit.elementwise
    def advance(x, v, stiffness, steps, dt):
        state = kernel.Variable(kernel.Line(x, v))
        for _ in kernel.loop(steps):
            state += dt * kernel.Line(state[1], -stiffness * state[0])
        return state[0], state[1]

    x, v, steps = normal(3, 1), normal(5, seed=1), np.arange(5, dtype=np.uint8)
    found = advance(
        *(frit.asarray(each, device=device) for each in (x, v, np.float32(2), steps)), 0.25
    )
    x, v = np.broadcast_arrays(x, v)
    for step in range(4):
        x, v = np.where(step < steps, [x + 0.25 * v, v + 0.25 * (-2 * x)], [x, v])
    assert_same(found[0], x)
    assert_same(found[1], v)


def test_it_is_traced_once_for_each_set_of_dtypes_and_numbers_compile_nothing():
    seen = []

    @frit.elementwise
    def power(x, n):
        seen.append(x.dtype)
        y = kernel.Variable(1, x.dtype)
        for _ in kernel.loop(n):
            y *= x
        return y

    x = frit.asarray([2.0, 3.0])
    assert power(x, 2).tolist() == [4, 9]
    before = frit.stats().compilations
    assert power(x, 3).tolist() == [8, 27]
    assert frit.elementwise(power.__wrapped__, name="power")(x, 1).tolist() == [2, 3]
    assert frit.stats().compilations == before
    assert power(frit.asarray([5]), 2).tolist() == [25]
    assert seen == [frit.float32, frit.float32, frit.int64]
    assert "power" in frit.explain(power(x, 2) + 1)


@everywhere
def test_derivatives_follow_the_branch_taken(device):
    x = frit.asarray([-3.0, -0.5, 0.25, 4.0], device=device)
    f = frit.elementwise(huber)
    assert f(x).tolist() == [2.5, 0.125, 0.03125, 3.5]
    assert slope(f)(x).tolist() == [-1, -0.5, 0.25, 1]
    assert slope(slope(f))(x).tolist() == [0, 1, 1, 0]
    assert frit.jvp(f, (x,), (2 * frit.ones_like(x),))[1].tolist() == [-2, -1, 0.5, 2]
    assert frit.vmap(frit.grad(f))(x).tolist() == [-1, -0.5, 0.25, 1]
    assert slope(frit.checkpoint(f))(x).tolist() == [-1, -0.5, 0.25, 1]


def test_gradients_are_summed_over_broadcasts_and_results():
    def two(x, y, weight):
        return mix(x, y, weight), x * y

    def gradients(f):
        return slope(lambda a, b: frit.multiply(*f(a, b, 0.3)), (0, 1))(x, y)

    x, y = (
        frit.asarray(normal(*shape, seed=shape[0], dtype="float64")) for shape in [(4, 1), (5,)]
    )
    for found, expected in zip(gradients(frit.elementwise(two)), gradients(two), strict=True):
        assert_close(found, expected, 1e-13)


def test_value_and_gradient_are_one_kernel():
    x = frit.asarray(normal(100))
    assert launches(*frit.value_and_grad(lambda v: frit.sum(frit.elementwise(huber)(v)))(x)) == 1


@pytest.mark.parametrize("name", frit._core._elementwise_ops)
def test_every_op_has_its_own_derivative_inside(name):
    op, x = getattr(frit, name), frit.asarray([0.3, 0.6], dtype=frit.float64)
    for f in (
        op,
        lambda v: op(v, 1 - v),
        lambda v: op(v, 1 - v, v * v),
        lambda v: op(v > 0.5, v, -v),
    ):
        try:
            expected = slope(f)(x)
        except TypeError:
            continue
        return assert_same(slope(frit.elementwise(f))(x), expected)
    assert name.startswith(
        ("bitwise", "logical", "is", "less", "greater", "equal", "not_equal", "signbit")
    )


def test_stop_gradient_lines_and_grad_work_inside():
    x = frit.asarray([3.0])
    assert slope(frit.elementwise(lambda v: v * frit.stop_gradient(v)))(x).item() == 3
    assert_close(slope(frit.elementwise(lambda v: frit.magnitude(kernel.Line(v, 4))))(x), [0.6])
    assert frit.elementwise(frit.grad(lambda v: v**3))(x).item() == 27
    masked = frit.elementwise(lambda v, keep: frit.where(keep, v, 0))
    assert slope(masked)(x, frit.asarray([True, False, True])).item() == 2


def test_a_loop_needs_its_slopes_by_hand():
    a = frit.asarray([4.0, 16.0])
    with pytest.raises(TypeError, match=r"^newton_root: has no derivative\. It has a loop"):
        slope(frit.elementwise(newton_root))(a)
    root = frit.elementwise(newton_root, lambda _, y: 0.5 / y)
    assert slope(root)(a).tolist() == [0.25, 0.125]
    assert slope(slope(root))(a).tolist() == [-1 / 32, -1 / 256]
    assert frit.jvp(root, (a,), (a,))[1].tolist() == [1, 2]
    assert frit.vmap(frit.grad(root))(a).tolist() == [0.25, 0.125]
    with pytest.raises(ValueError, match="needs 1 slopes, not 2"):
        slope(frit.elementwise(newton_root, lambda x, y: (x, y)))(a)


def test_a_gradient_is_never_that_of_another_function():
    scale, x = [2.0], frit.ones(2)
    f = frit.elementwise(lambda z: scale[0] * z)
    _, pull_back = frit.vjp(f, x)
    scale[0] = 5.0
    with pytest.raises(ValueError, match="has changed since the first time"):
        pull_back(x)
    assert slope(f)(x).tolist() == [5, 5]
    with pytest.raises(ValueError, match="Draw outside, and pass it as an argument"):
        slope(frit.elementwise(lambda z: z * frit.random.uniform(())))(x)


def test_run_time_integers_meet_narrow_ones_exactly():
    @frit.elementwise(name="bound")
    def bound(x, n):
        return x < n, frit.minimum(x, n), x % n, x + n

    found = bound(frit.asarray([10, 200], dtype=frit.uint8), 257)
    assert [each.tolist() for each in found] == [[True, True], [10, 200], [10, 200], [11, 201]]
    assert found[1].dtype == frit.uint8


def test_a_variable_has_the_float_of_its_launch_and_lanes_to_assign():
    @frit.elementwise
    def f(x):
        v = kernel.Variable(kernel.Line(kernel.Variable(0.1), 0))
        with kernel.when(x > 0):
            v[1] += x
        return v[0] + v[1]

    assert f(frit.asarray([-1.0, 2.0], dtype=frit.float64)).tolist() == [0.1, 2.1]


@everywhere
def test_a_captured_tensor_may_be_on_any_device(device):
    w = frit.asarray([3.0, 4.0], device=device)
    assert frit.elementwise(lambda a: a * w[1])(w).tolist() == [12, 16]


def test_it_serves_as_a_helper_of_others():
    steps, times = frit.elementwise(collatz), frit.elementwise(lambda x, n: x * n)

    @kernel.define
    def both(x, out):
        out[0] = times(steps(x.line(0, 2)), 2)

    assert both(
        frit.asarray([6, 27]), outputs=frit.zeros(2, dtype=frit.int32), grid=1
    ).tolist() == [16, 222]
    straight = frit.elementwise(frit.round, lambda x, y: 1.0)
    assert slope(frit.elementwise(lambda x: 3 * straight(x)))(frit.asarray([0.3])).item() == 3


@on_each_gpu
def test_the_default_device_does_not_matter(gpu):
    before = frit.default_device()
    frit.set_default_device(gpu)
    try:
        found = frit.elementwise(lambda x: frit.sum(x * frit.ones(3) + frit.asarray([1.0, 2, 3])))(
            frit.ones(2)
        )
    finally:
        frit.set_default_device(before)
    assert (found.device, found.tolist()) == (gpu, [9, 9])

"""Points at which a textbook derivative is NaN, overflows or drops a term, in both modes."""

import itertools
from collections.abc import Callable

import numpy as np
import pytest

import frit
from frit import Tensor
from support import Array, assert_same, notable
from support.formulas import FORMULAS

Function = Callable[[Tensor], Tensor]

REAL_OPS = [
    name
    for name, formula in FORMULAS.items()
    if "f" in formula.kinds
    and name != "where"
    and getattr(frit, name)(*[frit.ones(())] * formula.arity).dtype != frit.bool
]


def gradients(f: Function, at: object) -> list[Array]:
    """That of the sum of `f`: in reverse, forward, and through vmap and checkpoint."""
    x = frit.asarray(at, dtype=frit.float32)

    def total(y: Tensor) -> Tensor:
        return frit.sum(f(y))

    basis = frit.reshape(frit.eye(x.size), (x.size, *x.shape))
    found = [
        frit.grad(total)(x),
        frit.reshape(frit.vmap(lambda v: frit.jvp(total, (x,), (v,))[1])(basis), x.shape),
        frit.grad(lambda y: frit.sum(frit.vmap(total)(y)))(x[None])[0],
        frit.grad(frit.checkpoint(total))(x),
    ]
    return [np.asarray(each) for each in found]


CASES = [
    # Overflow in the rule.
    ("sigmoid(x)", [-90, 90, -200], [8.194e-40, 8.194e-40, 0]),
    ("softplus(x) + silu(x) + gelu(x) + gelu_tanh(x) + elu(x)", [-1e30, 1e30], [0, 5]),
    ("tanh(x)", [-45, 100], [3.2776e-39, 0]),
    ("asinh(x)", [1e30, -1e30], [1e-30, 1e-30]),
    ("acosh(x)", [1e30], [1e-30]),
    ("atan(x)", [1e20], [1e-40]),
    ("atan2(x, 1e25)", [1e25], [5e-26]),
    ("hypot(x, 4e30)", [3e30], [0.6]),
    ("1e30 / x", [1e25], [-1e-20]),
    ("logaddexp(x, 1000.0)", [1000, -1000], [0.5, 0]),
    ("logsumexp(x)", [1000, 1000, -np.inf], [0.5, 0.5, 0]),
    ("log_softmax(x)[0]", [-1000, 1000], [1, -1]),
    ("magnitude(x)", [3e30, 4e30], [0.6, 0.8]),
    ("magnitude(x)", [3e-30, 4e-30], [0.6, 0.8]),
    ("std(x)", [-1e30, 1e30], [-0.5, 0.5]),
    # Zero times infinity.
    ("asarray([0.0, 2.0]) ** x", [1, 1], [0, 1.3862944]),
    ("x ** zeros(2)", [0, 2], [0, 0]),
    ("x ** asarray([1.0, 2.0])", [0, 0], [1, 0]),
    ("magnitude(x) + std(x) + hypot(x[0], x[1])", [0, 0], [0, 0]),
    ("softmax(x)[0]", [0, 0, -np.inf], [0.25, -0.25, 0]),
    # The untaken branch.
    ("where(x > 0, sqrt(x), x)", [-1, 0, 4], [1, 1, 0.25]),
    ("where(x == 0, 0, x * log(x))", [0, 1], [0, 1]),
    ("grad(lambda y: sum(y * where(y > 0, sqrt(y), y)))(x)", [-1, 4], [2, 0.375]),
    ("log(x)[1:]", [0, 2], [0, 0.5]),
    ("max(log(x))", [0, 2], [0, 0.5]),
    ("sqrt(x)[[1, 1]]", [-1, 4], [0, 0.5]),
    # Division by the input.
    ("prod(x)", [2, 0, 3], [0, 6, 0]),
    ("prod(x)", [0, 0, 3], [0, 0, 0]),
    ("prod(x, axis=0)", [[0, 2], [5, 0]], [[5, 0], [0, 2]]),
    ("prod(x)", [1e-30, 1e-30, 1e20], [1e-10, 1e-10, 0]),
    ("cumulative_prod(x)", [2, 0, 3, 0], [1, 8, 0, 0]),
    ("grad(prod)(x)", [2, 0, 0], [0, 2, 2]),
    # A stride leaves a remainder.
    ("conv1d(x[None], ones((1, 1, 4)), stride=4)", [1] * 7, [1, 1, 1, 1, 0, 0, 0]),
    ("conv2d(x[None], ones((1, 1, 2, 1)), stride=2)", [[1, 1]] * 3, [[1, 0], [1, 0], [0, 0]]),
    ("conv1d(ones((1, 7)), x[None, None], stride=4)", [1] * 4, [1, 1, 1, 1]),
    ("conv_transpose1d(x[None], ones((1, 1, 2)), stride=3, output_padding=2)", [1, 1], [2, 2]),
    ("avg_pool2d(x[None, None], (1, 2))", [1] * 5, [0.5, 0.5, 0.5, 0.5, 0]),
    ("max_pool2d(x[None, None], (1, 2))", [1, 1, 1, 2, 9], [1, 0, 0, 1, 0]),
    ("upsample_nearest1d(x[None], 5)", [1, 1, 1], [2, 2, 1]),
    ("x[::3]", [1] * 5, [1, 0, 0, 1, 0]),
    # A repeated index.
    ("x[[0, 0, 2]]", [1, 1, 1], [2, 0, 1]),
    ("take(x, [0, -3, 2]) + index_select(x, [1, 1, 1])", [1, 1, 1], [2, 3, 1]),
    ("gather(x, [0, 0, 2]) + take_along_axis(x, [2, 2, 2])", [1, 1, 1], [2, 0, 4]),
    ("scatter(x[:2], [1, 1], x[2:])", [1] * 4, [1, 0, 0, 1]),
    ("scatter_add(x[:2], [1, 1], x[2:]) + index_add(x[:2], [0, 0], x[2:])", [1] * 4, [2] * 4),
    ("pad(x, (2, 1), 'edge')", [1, 1, 1], [3, 1, 2]),
    ("repeat(x, [3, 0, 1])", [1, 1, 1], [3, 0, 1]),
]


@pytest.mark.parametrize(("call", "at", "expected"), CASES)
def test_gradient_at_a_hard_point(call: str, at: object, expected: Array) -> None:
    for found in gradients(lambda x: eval(call, vars(frit) | {"x": x}), at):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=3e-45)


def grid(name: str) -> list[Tensor]:
    rows = itertools.product(notable("float32"), repeat=FORMULAS[name].arity)
    return [frit.asarray(column.copy()) for column in np.array(list(rows)).T]


@pytest.mark.parametrize("name", REAL_OPS)
def test_a_change_of_zero_gives_zero_whatever_the_derivative(name: str) -> None:
    op, operands = getattr(frit, name), grid(name)
    zero = np.zeros(operands[0].shape, np.float32)
    assert_same(frit.jvp(op, operands, [zero] * len(operands))[1], zero)
    for gradient in frit.vjp(op, *operands)[1](zero):
        assert_same(gradient, zero)


@pytest.mark.parametrize("name", [name for name in REAL_OPS if FORMULAS[name].arity == 1])
def test_no_rule_overflows_where_its_result_does_not(name: str) -> None:
    """float64 has room for the intermediates of any rule at the values of float32."""
    (x,) = grid(name)
    derivative = frit.grad(lambda y: frit.sum(getattr(frit, name)(y)))
    expected = np.asarray(derivative(frit.astype(x, frit.float64)))
    fits = np.abs(expected) < 1e38
    np.testing.assert_allclose(
        np.asarray(derivative(x))[fits], expected[fits], rtol=1e-4, atol=1e-37
    )


def test_a_reduction_of_a_spread_reduction() -> None:
    x = frit.reshape(frit.asarray(np.arange(12, dtype=np.float32)), (3, 4))
    derivative = frit.grad(lambda b: frit.sum(frit.square(frit.mean(x @ frit.eye(4) + b, axis=0))))
    np.testing.assert_allclose(derivative(frit.zeros(4)), [8, 10, 12, 14], rtol=1e-6)
    assert frit.sum(frit.broadcast_to(frit.sum(x, axis=0), (3, 4)), axis=0).tolist()[0] == 36


def test_a_tracked_tensor_cannot_stand_for_a_number() -> None:
    value = frit.track(frit.asarray(2.0))
    with pytest.raises(TypeError, match=r"pad.*stop_gradient"):
        frit.pad(frit.ones(2), 1, constant_values=value)
    with pytest.raises(TypeError, match=r"full.*stop_gradient"):
        frit.full(2, value)
    assert frit.full(2, frit.stop_gradient(value)).tolist() == [2, 2]

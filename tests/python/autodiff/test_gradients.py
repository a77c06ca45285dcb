"""grad, value_and_grad, backward and no_grad."""

import math
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest

import frit
from support import Array, assert_close, assert_same, normal


def erf(x: Array) -> Array:
    return np.asarray(np.vectorize(math.erf)(x))


# Each is evaluated on NumPy for finite differences and on frit for gradients: a is (3, 4), b (4,).
EXPRESSIONS = [
    "a + b",
    "b - a * b",
    "a / (b * b + 1)",
    "-xp.square(a) * xp.abs(b) + xp.sign(a)",
    "a % (b * b + 1)",
    "xp.maximum(a, b) * xp.minimum(a, 0.1)",
    "xp.where(a > b, a * a, b)",
    "xp.sqrt(a * a + 1) * xp.log(b * b + 1)",
    "xp.exp(a) * xp.sin(b) + xp.cos(a) * xp.tanh(b)",
    "erf(a) * gelu(b)",
    "xp.sum(a, axis=0) * b",
    "xp.mean(a * b, axis=-1, keepdims=True) * a",
    "xp.max(a * b, axis=1) + xp.min(a)",
    "a @ b",
    "b @ a.T @ a",
    "xp.reshape(a, (3, 2, 2)) @ xp.reshape(b, (2, 2))",
    "xp.reshape(xp.permute_dims(a, (1, 0)), (3, 4)) * b",
    "a[::-2, 1::2] * b[None, :1:-1] + a[1, -1]",
    "xp.broadcast_to(xp.expand_dims(b, axis=0), (2, 3, 4)) * a",
]
ON_NUMPY = {"xp": np, "erf": erf, "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2}
ON_FRIT = {"xp": frit, "erf": frit.erf, "gelu": frit.gelu}


def finite_differences(f: Callable[[Array], float], x: Array) -> Array:
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(f(x + step) - f(x - step)) / 2e-6 for step in steps], x.shape)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_gradients_match_finite_differences(expression: str) -> None:
    def loss(a: Any, b: Any, names: dict[str, Any] = ON_NUMPY) -> Any:
        y = eval(expression, names | {"a": a, "b": b})
        return names["xp"].sum(y * normal(*y.shape, seed=3, dtype="float64"))

    a, b = normal(3, 4, seed=1, dtype="float64"), normal(4, seed=2, dtype="float64")
    value, (by_a, by_b) = frit.value_and_grad(loss, argnums=(0, 1))(a, b, names=ON_FRIT)
    assert_close(value, loss(a, b), 1e-12)
    assert_close(by_a, finite_differences(lambda x: loss(x, b), a), 1e-7)
    assert_close(by_b, finite_differences(lambda x: loss(a, x), b), 1e-7)


def test_gradients_keep_the_structure_of_their_argument() -> None:
    class Layer(NamedTuple):
        weight: Any
        bias: Any

    def loss(scale: float, model: Any) -> Any:
        return scale * frit.sum(model["layers"][0].weight * model["pair"][1])

    model = OrderedDict(layers=[Layer(frit.asarray([1.0, 2.0]), None)], pair=(frit.ones(3), 5.0))
    gradient = frit.grad(loss, argnums=-1)(2, model)
    assert (type(gradient), list(gradient)) == (OrderedDict, ["layers", "pair"])
    (layer,) = gradient["layers"]
    assert (type(layer), layer.weight.tolist(), layer.bias) == (Layer, [10, 10], None)
    assert (type(gradient["pair"]), gradient["pair"][1].item()) == (tuple, 6)
    assert_same(gradient["pair"][0], np.zeros(3, np.float32))


def test_a_dict_with_an_update_of_its_own_is_a_tree_too() -> None:
    derivatives = frit.grad(lambda counts: counts["a"] ** 2)(Counter({"a": 3.0}))
    assert {key: derivative.item() for key, derivative in derivatives.items()} == {"a": 6}


def test_the_same_tensor_in_two_arguments_gets_two_gradients() -> None:
    x = frit.asarray(3.0)
    gradients = frit.grad(lambda a, b: a * a * b, argnums=(1, 0))(x, x)
    assert [gradient.item() for gradient in gradients] == [9, 18]


@pytest.mark.parametrize("second", [np.int64(1), np.array(1)])
def test_argnums_may_be_one_of_numpys_integers(second) -> None:
    assert frit.grad(lambda a, b: a * b, argnums=second)(2.0, 3.0).item() == 2


def test_transforms_nest() -> None:
    assert_close(frit.grad(frit.grad(frit.grad(frit.sin)))(0.5), -np.cos(0.5))
    # The inner derivative is 1 whatever x is; confusing the two levels would give 2.
    assert frit.grad(lambda x: x * frit.grad(lambda y: x + y)(x))(1.0).item() == 1


def test_kinks_and_untaken_branches() -> None:
    assert frit.grad(lambda x: frit.where(x > 0, frit.sqrt(x), x))(-1.0).item() == 1
    assert frit.grad(frit.abs)(0.0).item() == 0
    assert frit.grad(frit.max)(frit.asarray([2.0, 1.0, 2.0])).tolist() == [0.5, 0, 0.5]


def test_stop_gradient_stops_and_a_copy_does_not() -> None:
    assert frit.grad(lambda x: x * frit.stop_gradient(x))(3.0).item() == 3
    assert frit.grad(lambda x: x * frit.asarray(x, copy=True))(3.0).item() == 6


def test_an_exception_in_the_function_passes_through() -> None:
    def fails(x: frit.Tensor) -> frit.Tensor:
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        frit.grad(fails)(frit.ones(()))
    assert frit.grad(frit.square)(3.0).item() == 6


def test_backward_finds_the_tracked_tensors() -> None:
    w, unused = frit.track(frit.asarray([1.0, 2.0])), frit.track(frit.ones(3))
    loss = frit.sum(w * w)
    assert loss.item() == 5
    gradients = frit.backward(loss)
    assert (len(gradients), w in gradients, unused in gradients) == (1, True, False)
    assert (gradients[w].tolist(), gradients[unused].tolist()) == ([2, 4], [0, 0, 0])


def test_no_grad_nests_and_ends_on_an_exception() -> None:
    w = frit.track(frit.asarray(3.0))
    scope = frit.no_grad()
    with scope:
        with scope:
            pass
        constant = w * w
        assert frit.grad(frit.square)(4.0).item() == 8
    with pytest.raises(KeyError), scope:
        raise KeyError
    assert frit.backward(constant * w)[w].item() == 9


@pytest.mark.parametrize("read_loss", ["before backward", "after the update", "never"])
def test_a_training_step_runs_each_matmul_once(read_loss: str) -> None:
    x, truth = normal(64, 5), normal(5, 2, seed=1)
    inputs, targets = frit.asarray(x), frit.asarray(x @ truth)
    w = frit.track(frit.zeros((5, 2)))
    before = frit.stats().matmuls
    for _ in range(100):
        loss = frit.mean(frit.square(inputs @ w - targets))
        if read_loss == "before backward":
            loss.item()
        w = frit.track(w - 0.5 * frit.backward(loss)[w])
        frit.eval(w)
        if read_loss == "after the update":
            loss.item()
    assert frit.stats().matmuls - before == 2 * 100
    assert_close(w, truth)

"""Results that are in range and well defined, although a step on the way to them is not."""

import math
from collections.abc import Callable
from fractions import Fraction
from math import inf
from typing import Any

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn import functional

import frit
from frit import nn
from support import Array, dtype_named, launches, normal, slope, slope_at

# Each standardises the rows of a matrix.
NORMS: dict[str, Callable[[frit.Tensor], frit.Tensor]] = {
    "layer": lambda x: nn.layer_norm(x, x.shape[1]),
    "group": lambda x: nn.group_norm(x, 1),
    "batch": lambda x: nn.batch_norm(x.T, None, None, training=True).T,
}


def standardized(x: Array) -> Any:
    deviations = x.astype(float) - x.astype(float).mean(1, keepdims=True)
    return deviations / np.sqrt((deviations**2).mean(1, keepdims=True) + 1e-5)


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_of_equal_elements_is_zero(name: str) -> None:
    for value in (54321.9, -1e20):
        assert not frit.any(NORMS[name](frit.full((2, 768), value))).item()


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_is_accurate_whatever_the_mean_and_the_scale(name: str) -> None:
    noise = normal(4, 768)
    outlier = noise.copy()
    outlier[:, 0] = 1e6
    for x in (noise, noise * 0.01 + 54321.9, outlier, noise * 1e30, noise * 1e-30):
        expected = standardized(x)
        actual = NORMS[name](frit.asarray(x))
        assert_allclose(actual, expected, rtol=1e-6, atol=1e-6 * np.median(np.abs(expected)))


def test_rms_norm_takes_elements_whose_squares_overflow() -> None:
    assert_allclose(nn.rms_norm(frit.asarray([1e30, -1e30]), 2), [1, -1], rtol=3e-7)
    assert frit.all(frit.isnan(nn.rms_norm(frit.asarray([3e38, 1.0]), 2))).item()


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.01, 54321.9), (1e25, 0)])
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_the_gradient_of_a_norm_is_as_accurate(name: str, scale: float, offset: float) -> None:
    x, weights = normal(3, 96) * scale + offset, normal(3, 96, seed=1)
    leaf = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    (getattr(functional, name)(leaf, (96,), eps=1e-5) * torch.tensor(weights)).sum().backward()
    expected = np.asarray(leaf.grad)
    actual = slope_at(lambda y: getattr(nn, name)(y, 96, eps=1e-5) * weights, x)
    assert_allclose(actual, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_a_norm_has_higher_derivatives(name: str) -> None:
    x, weights = normal(2, 5, dtype="float64"), normal(2, 5, seed=1, dtype="float64")

    def third(grad: Any, total: Any, norm: Any, convert: Any) -> Any:
        def step(f: Any) -> Any:
            return grad(lambda y: total(f(y) ** 2 * convert(weights)))

        return step(step(step(lambda y: norm(y, (5,), eps=1e-3))))(convert(x))

    def by_hand(y: Any, _: object, eps: float) -> Any:
        y = y - y.mean(1, keepdim=True) if name == "layer_norm" else y
        return y / ((y * y).mean(1, keepdim=True) + eps).sqrt()

    expected = third(torch.func.grad, torch.sum, by_hand, torch.tensor)
    assert_allclose(third(frit.grad, frit.sum, getattr(nn, name), frit.asarray), expected, 1e-9)


def test_a_norm_is_one_launch() -> None:
    x, row = frit.asarray(normal(40, 300)), frit.asarray(normal(300))
    assert launches(nn.layer_norm(x + 1, 300, row, row)) == 1
    assert launches(nn.rms_norm(x + 1, 300, row)) == 1
    assert launches(slope(lambda y: nn.layer_norm(y, 300, row, row) * x)(x)) == 1


def test_running_statistics_of_a_half_precision_layer_reach_their_targets() -> None:
    x = frit.asarray([[99.0], [101.0]], dtype=frit.bfloat16)
    for layer in (nn.BatchNorm1d(1, dtype=frit.bfloat16), nn.BatchNorm1d(1).to(frit.bfloat16)):
        for _ in range(100):
            assert layer(x).dtype == frit.bfloat16
        left = 0.9**100
        assert_allclose(layer.running_mean.tolist(), [100 * (1 - left)], rtol=1e-5)
        assert_allclose(layer.running_var.tolist(), [2 - left], rtol=1e-5)


# Each row is an expression, the dtype and value of its x, the result, and a relative tolerance.
CASES = [
    ("var(x)", "int64", [1700000001, 1700000003, 1700000005], 8 / 3, 1e-7),
    ("std(x)", "uint64", [2**64 - 1, 2**64 - 3], 1, 0),
    ("std(x)", "int8", [-128, 127], 127.5, 0),
    ("var(x)", "float32", [54321.9] * 768, 0, 0),
    ("var(x)", "float32", [1e8, 1e8 + 8], 16, 0),
    ("var(x)", "float32", [1e19, -1e19] * 8, 1e38, 2e-7),
    ("std(x)", "float32", [3e38] * 3, 0, 0),
    ("softmax(x)", "int64", [1700000001, 1700000003], [0.11920292, 0.88079708], 3e-7),
    ("mean(x)", "int64", [2**40 + 1, -(2**40)], 0.5, 0),
    ("mean(x)", "int64", [2**63 - 1] * 3, 2**63, 0),
    ("mean(x)", "float32", [3e38] * 4, 3e38, 1e-7),
    ("mean(x)", "complex128", [1e308 + 1j] * 2, 1e308 + 1j, 0),
    ("mean(x)", "float32", [2**-149] * 4, 2**-149, 0),
    ("nn.mse_loss(x, 0 * x)", "float32", [1e19] * 8, 1e38, 2e-7),
    ("prod(x)", "float64", [1e30, 1e-30] * 32, 1, 1e-14),
    ("prod(x)", "float32", [-(2.0**100)] * 3001 + [2.0**-100] * 3001, -1, 0),
    ("prod(x)", "float32", [1e-22, 1e20, 1e-22, 1e20], 1e-4, 5e-7),
    ("prod(x)", "float32", [1e30, 0, 1e30, 1], 0, 0),
    ("prod(x)", "float32", [1e-30, -inf, 1e-30, 1], -inf, 0),
    ("prod(x)", "float32", [2**-149, 2**100, 2**49], 1, 0),
    ("prod(x)", "float32", [1, 2, 3, 4, 5, 6, 7], 5040, 0),
    ("prod(x)", "complex64", [1e30j, 1e30j, 1e-30, 1e-30], -1, 5e-7),
    ("cumulative_prod(x)", "float32", [0] + [10] * 999, [0] * 1000, 0),
    ("cumulative_prod(x)", "float32", [1e30, 1e30, 1e-30], [1e30, inf, 1e30], 3e-7),
    (
        "grad(prod)(x)",
        "float32",
        [1e30, 1e30, 1, 1e-30, 1e-30],
        [1e-30] * 2 + [1, 1e30, 1e30],
        1e-6,
    ),
    ("grad(prod)(x)", "float32", [0] + [10] * 999, [inf] + [0] * 999, 0),
    ("slope(cumulative_prod)(x)", "float32", [0] + [10] * 999, [inf] + [0] * 999, 0),
    (
        "slope(cumulative_prod)(x)",
        "float32",
        [1, 1e30, 1e30, 0, 5],
        [inf, 1e30, 1e30, inf, 0],
        1e-6,
    ),
    ("fma(x, 683, 2**-24)", "float16", 3, 2050, 0),
    ("fma(x, -683, -(2**-24))", "float16", 3, -2050, 0),
    ("fma(x, 87, -(2**-60))", "bfloat16", 3, 260, 0),
    ("fma(x, 87, 2**-60)", "bfloat16", 3, 262, 0),
    ("index_add(x, [0], [1 + 2**-12])", "float16", [2048], [2050], 0),
]


@pytest.mark.parametrize(("expression", "dtype", "x", "result", "tolerance"), CASES)
def test_no_step_spoils_the_result(
    expression: str, dtype: str, x: Any, result: Any, tolerance: float
) -> None:
    names = vars(frit) | {"x": frit.asarray(x, dtype=dtype_named(dtype)), "slope": slope}
    actual = eval(expression, names).tolist()
    assert_allclose(actual, np.asarray(result) * 1.0, rtol=tolerance, atol=0)


def test_a_product_whose_lanes_overflow_is_as_accurate_as_any() -> None:
    sizes = np.tile(np.float32([1e20, 1e-20]), 500) * np.exp(normal(1000) / 10)
    exact = math.prod(map(Fraction, sizes.tolist()))
    assert_allclose(frit.prod(frit.asarray(sizes)).item(), float(exact), rtol=2e-6)


@pytest.mark.parametrize("source", [np.float32([0.5]), [0.5], 0.5], ids=repr)
@pytest.mark.parametrize("write", [frit.index_add, frit.scatter_add, frit.scatter])
def test_floats_are_not_truncated_into_integers(write: Any, source: Any) -> None:
    with pytest.raises(TypeError, match="astype"):
        write(frit.arange(3), [0], source)


def test_an_infinite_term_without_weight_adds_nothing_to_a_loss() -> None:
    def check(loss: Any, x: Any, value: float, gradient: Any) -> None:
        actual = frit.value_and_grad(loss)(frit.asarray(x))
        assert_allclose(actual[0], value, atol=1e-7)
        assert_allclose(actual[1], gradient, atol=1e-7)

    with_logits = nn.binary_cross_entropy_with_logits
    check(lambda x: with_logits(x, [0.0, 1.0]), [-inf, inf], 0, [0, 0])
    check(lambda x: with_logits(x, [0.0, 1.0], pos_weight=[2.0, 0.0]), [-inf, -inf], 0, [0, 0])
    check(lambda x: with_logits(x, [0.0, 1.0], [0.0, 1.0]), [inf, inf], 0, [0, 0])
    check(lambda x: nn.mse_loss(x, [0.0, 0.0], [0.0, 1.0]), [inf, 3.0], 9, [0, 6])
    masked, weight = [0.0, 0.0, -inf], [1.0, 1.0, 0.0]
    check(lambda x: nn.cross_entropy(x, [1.0, 0.0, 0.0]), masked, math.log(2), [-0.5, 0.5, 0])
    check(lambda x: nn.cross_entropy(x, 2, weight, reduction="sum"), masked, 0, [0, 0, 0])
    for label in (0, 2):
        check(
            lambda x, label=label: nn.cross_entropy(
                x, label, weight, reduction="sum", label_smoothing=1
            ),
            masked,
            2 / 3 * math.log(2),
            [0, 0, 0],
        )
    assert nn.cross_entropy(masked, 2, label_smoothing=1).item() == inf


@pytest.mark.parametrize("target", [255.0, -1.0])
@pytest.mark.parametrize(
    "loss", [nn.binary_cross_entropy, nn.binary_cross_entropy_with_logits, nn.cross_entropy]
)
def test_a_target_that_is_no_probability_gives_nan(loss: Any, target: float) -> None:
    x = frit.asarray([0.9, 0.2])
    value, gradient = frit.value_and_grad(lambda y: loss(y, [target, 0.0]))(x)
    assert math.isnan(value.item())
    assert math.isnan(gradient[0].item())


@pytest.mark.parametrize("loss", [nn.binary_cross_entropy, nn.binary_cross_entropy_with_logits])
def test_a_target_without_weight_may_be_anything(loss: Any) -> None:
    def results(target: float) -> Any:
        return frit.value_and_grad(lambda y: loss(y, [target, 0.0], [0.0, 1.0]))(x)

    x = frit.asarray([0.9, 0.2])
    assert [each.tolist() for each in results(255)] == [each.tolist() for each in results(1)]


def test_a_prediction_that_is_no_probability_gives_a_gradient_of_nan() -> None:
    assert math.isnan(frit.grad(lambda p: nn.binary_cross_entropy(p, 1.0))(1.5).item())


@pytest.mark.parametrize(
    "expression",
    [
        "linspace(0, 1000, 3, dtype=uint8)",
        "linspace(-0.5, 1, 3, dtype=uint8)",
        "linspace(0, nan, 3, dtype=int32)",
        "arange(0.0, 400, 50, dtype=uint8)",
        "arange(2**63 - 2, 2**63 + 2)",
    ],
)
def test_a_range_that_leaves_its_dtype_is_refused(expression: str) -> None:
    with pytest.raises(ValueError, match="does not fit"):
        eval(expression, vars(frit) | {})


def test_ranges_reach_the_ends_of_their_dtypes() -> None:
    floors = frit.linspace(-2, 2, 8, endpoint=False, dtype=frit.int64)
    assert floors.tolist() == [-2, -2, -1, -1, 0, 0, 1, 1]
    assert frit.linspace(0, 256, 256, endpoint=False, dtype=frit.uint8).tolist() == [*range(256)]
    assert frit.linspace(-1e308, 1e308, 3, dtype=frit.float64).tolist() == [-1e308, 0, 1e308]
    assert frit.arange(2**63, 2**63 + 1, dtype=frit.float64).tolist() == [2.0**63]


def test_pad_refuses_constants_that_it_would_not_use() -> None:
    with pytest.raises(ValueError, match="constant_values"):
        frit.pad(frit.ones(3), 1, mode="edge", constant_values=5)

"""Activations at their corners and extremes, `one_hot` and `orthogonal_`."""

import numpy as np
import pytest
import torch

import frit
from frit import nn
from support import assert_close, assert_same, normal

LAYERS = [
    *((name, ()) for name in ("ReLU6", "Hardsigmoid", "Hardswish", "Mish", "SELU", "Softplus")),
    ("ELU", (0.7,)),
    ("Softplus", (2.5, 4)),
]
on_each = pytest.mark.parametrize(("name", "arguments"), LAYERS)


def with_derivatives(layer, x):
    y, pull_back = frit.vjp(layer, frit.asarray(x))
    return y, pull_back(frit.ones_like(y))[0]


@on_each
def test_values_and_derivatives_are_pytorchs_at_the_corners_too(name, arguments):
    x = np.concatenate([np.arange(-32, 33) / 4, [-700, -25, 25, 700]])
    leaf = torch.tensor(x, requires_grad=True)
    expected = getattr(torch.nn, name)(*arguments)(leaf)
    expected.sum().backward()
    y, derivatives = with_derivatives(getattr(nn, name)(*arguments), x)
    assert_close(y, expected.detach().numpy(), 1e-13)
    # PyTorch's derivative of Hardsigmoid has a sixth in float32.
    assert_close(derivatives, leaf.grad.numpy(), 1e-7 if name == "Hardsigmoid" else 1e-13)


@on_each
def test_an_infinity_gives_the_limits_and_a_nan_stays(name, arguments):
    x = np.array([-np.inf, -1e30, np.inf, 1e30, np.nan], "float32")
    y, derivatives = map(np.asarray, with_derivatives(getattr(nn, name)(*arguments), x))
    assert y[0] == y[1]
    assert y[2] == (y[3] if y[3] <= 6 else np.inf)
    assert np.isnan(y[4])
    assert derivatives[[0, 2]].tolist() == derivatives[[1, 3]].tolist()


@on_each
def test_a_half_type_is_rounded_once(name, arguments):
    layer, x = getattr(nn, name)(*arguments), frit.asarray(4 * normal(500), dtype=frit.float16)
    assert_same(layer(x), frit.astype(layer(frit.astype(x, frit.float32)), frit.float16))


@pytest.mark.filterwarnings("ignore:Implicit dimension")
@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("rank", range(1, 5))
def test_softmax_without_a_dim_takes_pytorchs(name, rank):
    x = normal(*(2, 3, 4, 5)[:rank])
    expected = getattr(torch.nn, name)()(torch.tensor(x))
    assert_close(getattr(nn, name)()(frit.asarray(x)), expected.numpy(), 1e-6)


@pytest.mark.parametrize("classes", [-1, 7])
@pytest.mark.parametrize("labels", [2, [[0, 4], [4, 1]]])
def test_one_hot_is_pytorchs(labels, classes):
    expected = torch.nn.functional.one_hot(torch.tensor(labels), classes).numpy()
    assert_same(nn.one_hot(labels, classes), expected)
    assert_same(nn.one_hot(frit.asarray(labels, dtype=frit.uint8), classes), expected)


@pytest.mark.parametrize("shape", [(6, 6), (3, 8), (8, 3), (4, 2, 3), (0, 3)])
def test_orthogonal_rows_or_columns_have_the_gain_as_their_length(shape):
    weight = nn.init.orthogonal_(nn.Parameter(frit.zeros(shape)), gain=3)
    matrix = np.asarray(weight.data).reshape(shape[0], np.prod(shape[1:]))
    gram = matrix @ matrix.T if len(matrix) < len(matrix.T) else matrix.T @ matrix
    np.testing.assert_allclose(gram, 9 * np.eye(len(gram)), atol=1e-5)


def test_orthogonal_matrices_favour_no_sign():
    frit.random.seed(0)
    drawn = [np.asarray(nn.init.orthogonal_(frit.zeros((5, 5)))) for _ in range(200)]
    assert np.abs(np.mean(drawn, 0)).max() < 0.15


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.glu(frit.ones((2, 3))), ValueError, r"axis -1 of shape \(2, 3\) is odd"),
        (lambda: nn.GLU(2)(frit.ones((2, 4))), IndexError, "no axis 2"),
        (lambda: nn.PReLU(3)(frit.ones((3, 4))), ValueError, r"weight of shape \(3,\)"),
        (lambda: nn.PReLU(0), ValueError, "num_parameters"),
        (lambda: nn.Softplus(0), ValueError, "beta"),
        (lambda: nn.mish(frit.arange(3)), TypeError, "mish.*int64"),
        (lambda: nn.one_hot([1, 3], 3).tolist(), IndexError, "one_hot.*3"),
        (lambda: nn.one_hot([1, -1]).tolist(), IndexError, "one_hot.*-1"),
        (lambda: nn.one_hot(frit.ones(2), 3), TypeError, "integers"),
        (lambda: nn.one_hot(frit.arange(0)), ValueError, "Give num_classes"),
        (lambda: nn.one_hot([1], -2), ValueError, "num_classes"),
        (lambda: nn.init.orthogonal_(frit.ones(3)), ValueError, "two axes"),
    ],
)
def test_a_wrong_shape_or_option_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()

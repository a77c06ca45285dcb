"""Products of vectors and matrices, and diagonals."""

import itertools

import numpy as np
import pytest

import frit
from support import normal
from support.like_numpy import assert_gradients_like_torch, assert_like_numpy

SHAPES = [(), (3,), (3, 3), (2, 3, 3), (0, 3, 3)]
INPUTS = {
    name: normal(*shape, seed=seed, dtype="float64")
    for seed, (name, shape) in enumerate({"a": (3, 4), "m": (4, 2), "v": (4,)}.items())
}


def whole(*shape):
    return np.random.default_rng(len(shape)).integers(-9, 9, shape)


@pytest.mark.parametrize("op", ["dot", "outer", "kron"])
def test_products_match_numpy_for_every_pair_of_ranks(op):
    for first, second in itertools.product(SHAPES, SHAPES):
        assert_like_numpy(f"{op}(a, b)", {"a": whole(*first), "b": whole(*second)})
    assert_like_numpy(f"{op}(z, z.T)", {"z": whole(2, 3) + 1j * whole(3)})


@pytest.mark.parametrize("op", ["diagonal", "trace"])
def test_diagonals_match_numpy_for_every_offset_and_pair_of_axes(op):
    for shape, offset in itertools.product([(3, 4, 2), (1, 3, 1), (2, 0, 3)], range(-5, 6)):
        for axes in ("0, 1", "2, 0", "-2, -1"):
            assert_like_numpy(f"{op}(x, {offset}, {axes})", {"x": whole(*shape).astype("int8")})


def test_diag_makes_a_matrix_of_a_vector_and_reads_a_vector_from_a_matrix():
    for shape, k in itertools.product([(0,), (1,), (3,), (3, 4)], range(-4, 5)):
        assert_like_numpy(f"diag(x, {k})", {"x": whole(*shape)})
    assert_like_numpy("diag(x)", {"x": np.array([np.inf, np.nan])})


@pytest.mark.parametrize(
    "call",
    ["dot(v, v)", "outer(v, v)", "kron(a, m)", "diag(v, -1)", "diagonal(a, 1)", "trace(a)"],
)
def test_gradients_match_torch(call):
    assert_gradients_like_torch(call, call, INPUTS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: frit.dot(frit.ones((2, 3)), frit.ones(2)), r"dot: shapes \(2, 3\) and \(2,\)"),
        (lambda: frit.trace(frit.ones(3)), "trace: needs two axes"),
        (lambda: frit.diagonal(frit.ones((2, 2)), 0, 1, -1), "diagonal: .*twice"),
        (lambda: frit.diag(frit.ones((2, 2, 2))), "use diagonal"),
        (lambda: frit.diag(frit.ones(2), -(2**63)), "diag: "),
    ],
)
def test_shapes_that_do_not_fit_are_errors(call, message):
    with pytest.raises(frit.errors.ValueError, match=message):
        call()

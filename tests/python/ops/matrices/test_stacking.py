"""NumPy's ways to make one tensor of several."""

import numpy as np
import pytest

import frit
from support.like_numpy import assert_like_numpy

INPUTS = {"s": np.array(7), "v": np.arange(3), "a": np.arange(9.0).reshape(3, 3)}


@pytest.mark.parametrize(
    "call",
    [
        *("array([[1, 2], [3, 4]])", "array(v, float32)", "array([v, 2 * v])", "array(s, ndmin=2)"),
        *("concatenate((v, v))", "concatenate([a, a], 1)", "concatenate([a, v], axis=None)"),
        *("concatenate(a)", "concatenate([v, v], dtype=float32)", "concatenate(([0], v))"),
        *("hstack([v, s, 1])", "hstack([a, a])", "hstack([a[None], a[None]])", "hstack(a)"),
        *("vstack([v, a])", "vstack([s, s])", "column_stack([v, a])", "column_stack([s, s])"),
    ],
)
def test_it_matches_numpy(call):
    assert_like_numpy(call, INPUTS)


def test_array_gives_an_object_of_its_own():
    source, x = np.zeros(2), frit.zeros(2)
    first, second = frit.array(source), frit.array(x)
    source[0] = second[0] = 1
    assert first.tolist() == x.tolist() == [0, 0]


def test_what_would_be_lost_is_an_error():
    with pytest.raises(frit.errors.TypeError, match=r"concatenate: .*float32"):
        frit.concatenate([frit.ones(2)], dtype=frit.int32)
    with pytest.raises(frit.errors.ValueError, match="copy is False"):
        frit.array([1], copy=False)


def test_array_copies_a_tensor_that_shares_memory():
    shared = np.ones(3)
    copied = frit.array(frit.from_dlpack(shared))
    shared[0] = 9
    assert copied.tolist() == [1, 1, 1]

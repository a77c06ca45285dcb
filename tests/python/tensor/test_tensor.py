"""The `Tensor` object: its attributes, conversions, views and printing."""

import operator
import pickle
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import frit
from support import (
    DTYPES,
    FULL,
    NUMPY_DTYPES,
    assert_close,
    assert_same,
    dtype_named,
    normal,
    sample,
)

CUBE = np.arange(24).reshape(2, 3, 4)


def test_attributes() -> None:
    x = frit.asarray(CUBE)
    assert (x.shape, x.dtype, x.ndim, x.size, len(x)) == ((2, 3, 4), frit.int64, 3, 24, 2)
    assert_same(x.mT, CUBE.mT)
    assert_same(x[0].T, CUBE[0].T)


def test_dtypes_print_by_name_and_pickle() -> None:
    for name in DTYPES:
        dtype = dtype_named(name)
        assert (str(dtype), f"{dtype}", repr(dtype)) == (name, name, f"frit.{name}")
        assert pickle.loads(pickle.dumps(dtype)) is dtype


@pytest.mark.parametrize("dtype", DTYPES)
def test_item_and_tolist_give_pythons_own_numbers(dtype: str) -> None:
    for seed, shape in enumerate([(), (0,), (2, 0, 3), (5,), (4, 3, 9)] * 3):
        array = sample(np.random.default_rng(seed), shape, dtype)
        assert repr(frit.asarray(array).tolist()) == repr(array.tolist())
        if shape == ():
            assert repr(frit.asarray(array).item()) == repr(array.item())


def test_conversions_to_numbers() -> None:
    assert float(frit.asarray(0.1, dtype=frit.float64)) == 0.1
    assert float(frit.asarray(0.1, dtype=frit.float16)) == 0.0999755859375
    assert complex(frit.asarray(0.1 - 2j, dtype=frit.complex128)) == 0.1 - 2j
    assert [complex(frit.asarray(x)) for x in (True, -3, 0.5)] == [1, -3, 0.5]
    assert [bool(frit.asarray(x)) for x in (0j, 1j)] == [False, True]
    assert int(frit.asarray(-2.75)) == -2
    assert int(frit.asarray(2**64 - 1, dtype=frit.uint64)) == 2**64 - 1
    assert type(int(frit.asarray(True))) is int
    assert [bool(frit.asarray(x)) for x in (0, 0.5, np.nan, -0.0)] == [False, True, True, False]
    assert "abc"[frit.asarray(1)] == "b"
    with pytest.raises(TypeError, match="integer"):
        operator.index(frit.asarray(1.0))
    with pytest.raises(ValueError, match=r"\(2,\)"):
        bool(frit.ones(2))
    with pytest.raises(ValueError, match="NaN"):
        int(frit.asarray(np.nan))


def test_iteration_runs_along_the_first_axis() -> None:
    x = frit.asarray(CUBE)
    assert [row.tolist() for row in x] == CUBE.tolist()
    assert [row.tolist() for row in reversed(x)] == CUBE[::-1].tolist()
    assert list(frit.zeros((0, 3))) == []
    for needs_an_axis in (iter, len):
        with pytest.raises(TypeError, match="no axes"):
            needs_an_axis(frit.asarray(1))


def test_tensors_are_unhashable_and_have_fixed_attributes() -> None:
    x: Any = frit.ones(2)
    with pytest.raises(TypeError):
        hash(x)
    with pytest.raises(AttributeError):
        x.shape = (1, 2)
    with pytest.raises(AttributeError):
        x.name = "weights"
    with pytest.raises(TypeError, match="asarray"):
        frit.Tensor()


@pytest.mark.parametrize(
    "index",
    [
        *(1, -2, (), None, ..., (1, 2, 3), np.int8(1), np.array(1), (..., None, -1)),
        *(np.s_[::-1], np.s_[:, 5:], np.s_[:, -9:2, ::-3], np.s_[None, 0, ..., 1::2, None]),
        *(np.s_[-(10**30) : 10**30], np.s_[:: 10**30], np.s_[..., :: -(10**30)]),
    ],
    ids=str,
)
def test_indexing_matches_numpy(index: Any) -> None:
    assert_same(frit.asarray(CUBE)[index], CUBE[index])


def test_views_match_numpy() -> None:
    x = frit.asarray(CUBE)
    assert_same(frit.reshape(x, (4, -1)), CUBE.reshape(4, -1))
    assert_same(frit.reshape(x, shape=-1), CUBE.ravel())
    assert_same(frit.reshape(x, np.array([6, 4])), CUBE.reshape(6, 4))
    assert_same(frit.permute_dims(x, axes=[2, 0, 1]), CUBE.transpose(2, 0, 1))
    assert_same(frit.transpose(x, 0, -1), CUBE.swapaxes(0, -1))
    assert_same(frit.matrix_transpose(x), CUBE.mT)
    assert_same(frit.broadcast_to(x, (5, 2, 3, 4)), np.broadcast_to(CUBE, (5, 2, 3, 4)))
    assert_same(frit.expand_dims(x), CUBE[None])
    assert_same(frit.expand_dims(x, axis=(1, -1)), CUBE[:, None, :, :, None])
    assert_same(frit.squeeze(x[:1, :1], axis=1), CUBE[:1, 0])
    assert_same(frit.squeeze(x[:1, :1]), CUBE[0, 0])
    assert_same(frit.narrow(x, 2, 1, 2), CUBE[:, :, 1:3])


def test_reduction_keywords() -> None:
    x = frit.asarray(CUBE)
    assert_same(frit.sum(x, axis=[0, -1], keepdims=True), CUBE.sum((0, -1), keepdims=True))
    assert_same(frit.sum(x, axis=np.int64(1), dtype=frit.int8), CUBE.sum(1, dtype=np.int8))
    assert_same(frit.sum(x, axis=()), CUBE)
    assert_same(frit.max(x, axis=None), CUBE.max())
    assert_same(frit.argmax(frit.asarray([3, np.nan, 5])), np.int64(1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_matmul_of_vectors_batches_and_views(dtype: str) -> None:
    a, b = normal(3, 1, 9, 34, dtype=dtype), normal(2, 34, 21, seed=1, dtype=dtype)
    x, y = frit.asarray(a), frit.asarray(b)
    lefts = (np.s_[...], np.s_[0, 0], np.s_[0, 0, 0], np.s_[::-1, :, ::2, ::-1], np.s_[:, :, :0])
    for left in lefts:
        for right in (np.s_[...], np.s_[0], np.s_[0, :, 0], np.s_[:, ::-1, ::3]):
            assert_close(x[left] @ y[right], a[left] @ b[right])
    assert_close(y.mT @ y, b.mT @ b)
    assert_close(x[..., :0] @ y[:, :0], a[..., :0] @ b[:, :0])
    assert_close(frit.broadcast_to(x[0, 0], (2, 9, 34)) @ y, a[0, 0] @ b)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_str_is_numpys(dtype: str) -> None:
    shapes = [(), (0,), (2, 0), (1,), (40,), (3, 4), (2, 3, 30), (1200,), (40, 40), (7, 1, 9, 20)]
    for seed, shape in enumerate(shapes * (40 if FULL else 4)):
        generator = np.random.default_rng(seed)
        array = sample(generator, shape, dtype)
        if array.dtype.kind in "fc":
            exponent = int(generator.integers(-6, 3 if dtype == "float16" else 8))
            with np.errstate(all="ignore"):
                array = np.asarray(array * 10.0**exponent)
        assert str(frit.asarray(array)) == str(array), f"seed {seed}"


def every_positive(dtype: str) -> list[Any]:
    """The powers of two, where digits are hardest to choose, and all or some of the rest."""
    bits = [*range(0, 2**15, 128), *range(1, 2**15, 1 if FULL else 13)]
    return list(np.array(bits, np.uint16).view(dtype))


def test_float16_numbers_print_as_numpys() -> None:
    for value in every_positive("float16"):
        assert str(frit.asarray(value)) == str(value)


def test_bfloat16_numbers_print_in_few_digits_that_read_back() -> None:
    for value in every_positive("bfloat16"):
        text = str(frit.asarray(value))
        assert (
            text == "nan"
            if np.isnan(np.float32(value))
            else ml_dtypes.bfloat16(float(text)) == value
        )
        assert len(text.partition("e")[0].replace(".", "").strip("0")) <= 4


def test_repr_and_format() -> None:
    x = frit.asarray([1.0, 2.0])
    assert repr(x) == "Tensor([1., 2.], dtype=float32)"
    assert f"{x} {x[1]:.2f} {frit.asarray(7):03d}" == "[1. 2.] 2.00 007"
    with pytest.raises(TypeError, match=r"\(2,\)"):
        format(x, ".2f")

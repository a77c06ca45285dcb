"""A tensor's methods do what NumPy's do, and NumPy's own functions are not diverted by them."""

import re
from pathlib import Path

import numpy as np
import pytest

import frit
from support import assert_close, assert_same, normal, read

CALLS = """
x.sum() | x.sum(1) | x.sum((0, 2), keepdims=True) | x.sum(axis=-1, dtype=float) | x.prod(0)
x.mean() | x.mean(0) | x.var() | x.var(1, ddof=1) | x.std(axis=0, ddof=1) | x.max() | x.min(-1)
x.argmax() | x.argmin(1) | x.argsort() | x.argsort(0) | (x > 0).all(1) | (x > 1).any()
x.cumsum() | x.cumsum(1) | x.cumprod(0) | x.diagonal() | x[0].trace() | x[0].dot(x[1].T)
x.reshape(-1) | x.reshape(4, 6) | x.reshape((4, -1)) | x.reshape([24]) | x[0, 0, :1].reshape(())
x.transpose() | x.transpose(None) | x.transpose(2, 0, 1) | x.transpose((1, -1, 0))
x[0].transpose(0, 1) | x[0, 0].transpose(0) | x.swapaxes(0, -1) | x[:1, :, :1].squeeze()
x[:1, :, :1].squeeze(0) | x.flatten() | x[0].T.ravel() | x[0, 0, 0].flatten() | x[:, :0].ravel()
x[:0].flatten() | x.copy() | x.astype(int) | x.astype(bool) | x.clip(-1, 0.5)
x.clip(None, 0) | x.clip(min=0) | x.round() | x.round(2) | (1000 * x).round(decimals=-2)
x.real | x.imag | x.conj() | (x + 2j * x).real | (x + 2j * x).imag | (x + 2j * x).conj()
"""
FUNCTIONS = """
sum(x, 1) | prod(x, 1) | mean(x, 1) | var(x, 1) | std(x, 1, ddof=1) | max(x, 1) | min(x, 1)
argmax(x, 1) | argmin(x, 1) | any(x > 1, 1) | all(x < 1, 1) | count_nonzero(x > 0, 1) | sort(x, 1)
argsort(x, 1) | flip(x, 1) | roll(x, 2, 1) | repeat(x, 2, 1) | take(x, [2, 0], 1) | diff(x, 2)
diff(x, 2, 1) | concat([x, x], 1) | stack([x, x], 1) | tril(x, 1) | triu(x, -1) | round(x, 1)
tensordot(x, x[0], 2) | transpose(x) | transpose(x, (1, 0, 2)) | zeros((2, 3), int)
ones_like(x, bool) | full(3, 2, float) | asarray([1, 2], complex) | around(x + 3j * x, 1)
"""


def listed(text: str) -> list[str]:
    return re.split(r" \| |\n", text.strip())


def assert_like(actual: frit.Tensor, expected: object) -> None:
    assert actual.dtype == np.asarray(expected).dtype
    assert_close(actual, expected, 1e-13)


@pytest.mark.parametrize("kind", [frit.asarray, frit.nn.Parameter, frit.nn.Buffer])
def test_methods_give_what_numpys_do(kind):
    a = normal(2, 3, 4, dtype="float64")
    for call in listed(CALLS):
        assert_like(eval(call, {"x": kind(a)}), eval(call, {"x": a}))


@pytest.mark.parametrize("call", listed(FUNCTIONS))
def test_functions_take_numpys_positional_arguments(call):
    a = normal(2, 3, 4, dtype="float64")
    assert_like(eval(call, vars(frit) | {"x": frit.asarray(a)}), eval(call, vars(np) | {"x": a}))


def test_sizes_in_bytes_are_numpys():
    x = frit.zeros((3, 5), frit.complex64)
    assert (x.itemsize, x.dtype.itemsize, x.nbytes, x[:0].nbytes) == (8, 8, 120, 0)


def test_flatten_merges_a_range_of_axes():
    x = frit.zeros((2, 3, 4, 5))
    assert (x.flatten(1).shape, x.flatten(1, 2).shape) == ((2, 60), (2, 12, 5))


def test_methods_differentiate_and_batch():
    a = normal(3, 4, dtype="float64")
    slope = frit.grad(lambda x: (x.transpose().reshape(2, 6).real ** 2).mean(1).sum())
    assert_close(slope(frit.asarray(a)), a / 3, 1e-14)
    assert_close(frit.vmap(lambda x: x.reshape(2, 2).max(0))(a), a.reshape(3, 2, 2).max(1))


def test_methods_serve_a_kernels_values_and_variables():
    @frit.elementwise
    def f(x):
        total = frit.kernel.Variable(x.astype(np.int32))
        total += 1
        return total.clip(0, 2).astype(np.float32)

    assert f(frit.asarray([-3.5, 0.5, 9.0])).tolist() == [0, 1, 2]


def test_a_write_to_a_methods_result_is_not_lost_silently():
    x = frit.zeros((2, 2))
    for statement in ("x.ravel()[0] = 1", "x.reshape(2, 2)[0] = 1", "x.real[0] = 1"):
        with pytest.raises(ValueError, match="temporary"):
            exec(statement)
    with pytest.raises(AttributeError):
        x.real = 1
    twin = x.copy()
    twin += 1
    assert x.sum() == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("x.transpose(0, 1)", "swapaxes"),
        ("x.reshape()", "needs a shape"),
        ("x.reshape((2, 3), 4)", "expected an integer"),
        ("x.std(ddof=1, correction=1)", "only one"),
        ("x.round(1.5)", "expected an integer"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(frit.Error, match=message):
        eval(call, {"x": frit.zeros((2, 3, 4))})


def test_pythons_round_gives_a_number():
    assert round(frit.asarray(2.675, float), 1) == 2.7
    assert repr(round(frit.asarray(2.5))) == "2"


def test_rounding_integers_is_exact_and_a_huge_scale_does_no_harm():
    for dtype in ("int8", "uint8", "int64"):
        a = np.arange(0 if dtype == "uint8" else -120, 120, dtype=dtype)
        for decimals in (2, -1, -2, -3, -30):
            assert frit.round(a, decimals).tolist() == [round(int(n), decimals) for n in a]
    assert frit.round(2**62 + 51, -2).item() == round(2**62 + 51, -2)
    a = np.array([1e308, -1.5, 0.0, np.inf, np.nan])
    assert_same(frit.round(a, 400), a)
    assert_same(frit.round(a, 5), a)
    assert_same(frit.round(a, -400), [0, -0.0, 0, np.inf, np.nan])


NUMPYS = """
sum(x) | sum(x, axis=1, dtype=float32, keepdims=True) | sum(x, where=a > 0) | sum(a=x) | prod(x)
sum(x, 0, out=empty(4)) | mean(x, dtype=float) | std(x, ddof=1) | var(x, 0) | max(x, initial=9)
amax(x) | amin(x, 0) | min(x) | all(x) | any(x) | argmax(x) | argmin(x, 0) | argsort(x) | sort(x)
cumsum(x) | cumprod(x, 0) | reshape(x, (2, 6), order="F") | ravel(x) | transpose(x) | copy(x)
swapaxes(x, 0, 1) | moveaxis(x, 0, 1) | rollaxis(x, 1) | squeeze(x) | diagonal(x) | trace(x)
clip(x, 0, 1) | round(x, 1) | around(x) | real(x) | imag(x) | dot(x, x.T) | concatenate([x, a])
split(x, 2, 1)[0] | median(x) | nanmean(x) | isreal(x) | take(x, [1]) | linalg.norm(x)
"""


@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_numpys_functions_give_numpys_own_results(dtype):
    a = (3 * normal(3, 4)).astype(dtype)
    for call in listed(NUMPYS):
        actual, expected = (eval(call, vars(np) | {"x": x, "a": a}) for x in (frit.asarray(a), a))
        assert type(actual) is type(expected), call
        np.testing.assert_array_equal(actual, expected, strict=True, err_msg=call)


def test_numpy_reads_a_shape_without_the_values():
    p = frit.nn.Parameter(frit.zeros((2, 3)))
    assert (np.shape(p), np.ndim(p), np.size(p)) == ((2, 3), 2, 6)
    with pytest.raises(frit.Error, match="stop_gradient"):
        np.sum(p)
    assert read(p).sum() == 0


def test_another_librarys_array_keeps_its_say_in_numpys_functions():
    class Other:
        def __array_function__(self, function, types, args, kwargs):
            return "other"

    assert np.concatenate([frit.zeros(2), Other()]) == "other"


def test_the_stub_types_each_method_as_its_function():
    stub = (Path(frit.__file__).parent / "_core.pyi").read_text()
    shared = {
        name for name in vars(frit.Tensor) if getattr(frit.Tensor, name) is vars(frit).get(name)
    }
    assert "sum" in shared
    assert shared - {"__hash__"} == set(re.findall(r"^    (\w+) = \1$", stub, re.MULTILINE))

"""Each mistake raises the right class of error, with a message that names it."""

import pickle
from typing import Any

import numpy as np
import pytest

import frit
from support import run_python

# Each row is a call, the built-in class of its error, and words that the message must hold.
MISTAKES = [
    ("x + frit.ones(4)", ValueError, ["add", "(2, 3)", "(4,)"]),
    ("x < frit.ones(4)", ValueError, ["less", "(2, 3)", "(4,)"]),
    ("x @ x", ValueError, ["matmul", "(2, 3)"]),
    ("frit.reshape(x, (4, 2))", ValueError, ["reshape", "(2, 3)", "(4, 2)"]),
    ("frit.broadcast_to(x, (3, 3))", ValueError, ["broadcast_to", "(2, 3)", "(3, 3)"]),
    ("frit.permute_dims(x, (0, 0))", ValueError, ["permute_dims"]),
    ("frit.sum(x, axis=2)", ValueError, ["sum", "2"]),
    ("frit.sum(x, axis=(0, -2))", ValueError, ["sum"]),
    ("frit.sum(x, axis=0.5)", TypeError, ["sum", "float"]),
    ("frit.sum(x, axis=2**70)", ValueError, ["sum", str(2**70)]),
    ("frit.max(x[:, :0], axis=1)", ValueError, ["max"]),
    ("frit.prod(x, dtype=frit.bool)", TypeError, ["prod", "bool"]),
    ("frit.var(x, axis=2)", ValueError, ["var", "2", "(2, 3)"]),
    ("frit.std(x, correction=1j)", TypeError, ["std", "real"]),
    ("frit.any(x, axis=(1, -1))", ValueError, ["any", "twice"]),
    ("frit.cumulative_sum(x)", ValueError, ["cumulative_sum", "(2, 3)", "axis"]),
    ("frit.cumulative_prod(x, axis=(0, 1))", TypeError, ["cumulative_prod", "tuple"]),
    ("frit.softmax(x * 1j)", TypeError, ["softmax", "complex64"]),
    ("frit.logsumexp(1.0)", ValueError, ["logsumexp", "no axes"]),
    ("frit.normalize(x, -3)", ValueError, ["normalize", "-3"]),
    ("frit.tensordot(x, x, axes=1)", ValueError, ["tensordot", "(2, 3)", "3 != 2"]),
    ("frit.tensordot(x, x, axes=3)", ValueError, ["tensordot", "3 axes"]),
    ("frit.tensordot(x, x, axes=([0], [0, 1]))", ValueError, ["tensordot", "(0,)", "(0, 1)"]),
    ("frit.tensordot(x, x, axes=([0, 0], [0, 1]))", ValueError, ["tensordot", "twice"]),
    ("frit.tensordot(x, x, axes=[0])", ValueError, ["tensordot", "[0]"]),
    ("frit.vecdot(x, x[:, :1])", ValueError, ["vecdot", "(2, 3)", "(2, 1)"]),
    ("frit.vecdot(x > 0, x > 0)", TypeError, ["vecdot", "bool"]),
    ("frit.einsum(x, x)", TypeError, ["einsum", "Tensor"]),
    ("frit.einsum('ij')", ValueError, ["einsum", "1", "0"]),
    ("frit.einsum('ij,jk', x, x)", ValueError, ["einsum", "label j", "(2, 3)"]),
    ("frit.einsum('ii', x)", ValueError, ["einsum", "diagonal", "2 != 3"]),
    ("frit.einsum('i', x)", ValueError, ["einsum", "(2, 3)", "..."]),
    ("frit.einsum('i1', x)", ValueError, ["einsum", "i1", "letters"]),
    ("frit.einsum('...i...', x)", ValueError, ["einsum", "one"]),
    ("frit.einsum('ij->k', x)", ValueError, ["einsum", "label k"]),
    ("frit.einsum('ij->ii', x)", ValueError, ["einsum", "more than once"]),
    ("frit.einsum('i...->i', x)", ValueError, ["einsum", "..."]),
    ("frit.split(x, 2, axis=1)", ValueError, ["split", "(2, 3)", "2 equal"]),
    ("frit.split(x, 0)", ValueError, ["split", "0 equal"]),
    ("frit.split(x[:0], 2**60)", ValueError, ["split", "too many"]),
    ("frit.unstack(x[0, 0])", ValueError, ["unstack", "no axes"]),
    ("frit.flip(x, axis=2)", ValueError, ["flip", "2"]),
    ("frit.roll(x, (1, 2, 3), axis=(0, 1))", ValueError, ["roll", "(1, 2, 3)"]),
    ("frit.tile(x, (2, -1))", ValueError, ["tile", "-1"]),
    ("frit.tile(x, (2**29, 2**28))", ValueError, ["tile", "too large"]),
    ("frit.repeat(x, 2**62)", ValueError, ["repeat", "too large"]),
    ("frit.repeat(x, [2**62, 2**62], axis=0)", ValueError, ["repeat", "too large"]),
    ("frit.repeat(x, [1, -1], axis=0)", ValueError, ["repeat", "-1"]),
    ("frit.repeat(x, [1, 2], axis=1)", ValueError, ["repeat", "(2,)", "3"]),
    ("frit.repeat(x, x[0], axis=1)", TypeError, ["repeat", "float32"]),
    ("frit.tril(x[0])", ValueError, ["tril", "(3,)"]),
    ("frit.pad(x, -1)", ValueError, ["pad", "-1"]),
    ("frit.pad(x, 2**63 - 1)", ValueError, ["pad", "too large"]),
    ("frit.pad(x, (1, 2, 3))", ValueError, ["pad", "(1, 2, 3)"]),
    ("frit.pad(x, [(1, 2)] * 3)", ValueError, ["pad", "3 pairs", "(2, 3)"]),
    ("frit.pad(x, 1, 'median')", ValueError, ["pad", "median", "reflect"]),
    ("frit.pad(x[:0], 1, 'wrap')", ValueError, ["pad", "(0, 3)"]),
    ("frit.pad(np.int8([1]), 1, constant_values=300)", ValueError, ["pad", "300", "int8"]),
    ("frit.random.seed(-1)", ValueError, ["seed", "-1"]),
    ("frit.random.Generator(0.5)", TypeError, ["Generator", "0.5"]),
    ("frit.random.uniform(-2)", ValueError, ["uniform", "-2"]),
    ("frit.random.normal(2, dtype=frit.int8)", TypeError, ["normal", "int8", "float32"]),
    ("frit.random.normal(2, generator=7)", TypeError, ["normal", "Generator", "int"]),
    ("frit.random.integers(5, 5, 2)", ValueError, ["integers", "5"]),
    ("frit.random.integers(0, 2.5, 2)", TypeError, ["integers", "2.5"]),
    ("frit.random.integers(0, 257, 2, dtype=frit.uint8)", ValueError, ["integers", "256", "uint8"]),
    ("frit.random.permutation(-1)", ValueError, ["permutation", "-1"]),
    ("frit.random.categorical(x[:, :0])", ValueError, ["categorical", "(2, 0)"]),
    ("frit.zeros((2, -1))", ValueError, ["zeros", "-1"]),
    ("frit.zeros((2**40, 2**40))", ValueError, ["zeros"]),
    ("frit.zeros((1,) * 65)", ValueError, ["zeros", "65"]),
    ("frit.zeros((2, None))", TypeError, ["zeros", "None"]),
    ("frit.zeros(2, dtype='float32')", TypeError, ["zeros", "frit.float32"]),
    ("frit.zeros(2, dtype=np.floating)", TypeError, ["zeros", "frit.float32"]),
    ("frit.full(2, [1, 2])", TypeError, ["full", "list"]),
    ("frit.arange(0, 5, 0)", ValueError, ["arange"]),
    ("frit.asarray('text')", TypeError, ["asarray", "str"]),
    ("frit.asarray([1, None])", TypeError, ["asarray", "None"]),
    ("frit.asarray([1j], dtype=frit.float32)", TypeError, ["asarray", "complex", "float32"]),
    ("frit.asarray([1j], dtype=frit.float16)", TypeError, ["asarray", "complex", "float16"]),
    ("frit.full(2, 1j, dtype=frit.int8)", TypeError, ["full", "complex", "int8"]),
    ("frit.linspace(0, 1j, 3, dtype=frit.float32)", TypeError, ["linspace", "complex"]),
    ("frit.arange(0, 5, 1j)", TypeError, ["arange", "real"]),
    ("float(frit.asarray(1j))", TypeError, ["float", "complex64", "real"]),
    ("int(frit.asarray(1j))", TypeError, ["int", "complex64", "real"]),
    ("x < 1j", TypeError, ["less", "complex64"]),
    ("x << 1", TypeError, ["bitwise_left_shift", "float32"]),
    ("frit.arange(3) ** -1", ValueError, ["pow", "astype"]),
    ("frit.affine(x, None, 1)", TypeError, ["affine", "None"]),
    ("frit.asarray([x, x.T])", ValueError, ["(2, 3)", "(3, 2)"]),
    ("frit.exp({})", TypeError, ["exp", "dict"]),
    ("x & x", TypeError, ["bitwise_and", "float32"]),
    ("~x", TypeError, ["bitwise_invert", "float32"]),
    ("frit.where(x, x, x)", TypeError, ["where", "float32"]),
    ("frit.ones(1, dtype=frit.uint64) + frit.arange(1)", TypeError, ["add", "uint64", "int64"]),
    ("frit.ones(1, dtype=frit.int8) + 300", ValueError, ["add", "300", "int8"]),
    ("frit.arange(1) + 2**70", ValueError, ["add", "fit"]),
    ("x[2]", IndexError, ["2"]),
    ("x[10**30]", IndexError, []),
    ("x[0, 0, 0]", IndexError, []),
    ("x[..., ...]", IndexError, []),
    ("x[0.5]", IndexError, ["float"]),
    ("x[::0]", ValueError, ["step"]),
    ("x[0.5:]", TypeError, ["slice", "float"]),
    ("x[0].T", ValueError, ["(3,)"]),
    ("x.item()", ValueError, ["(2, 3)"]),
    ("frit.result_type(1.0)", ValueError, ["result_type"]),
    ("frit.eval(iter([x]))", TypeError, ["eval", "iterator"]),
    ("frit.load(3)", TypeError, ["load", "int"]),
    ("frit.load('a\\0b')", ValueError, ["load", "null"]),
    ("frit.track(frit.arange(3))", TypeError, ["track", "int64"]),
    ("frit.backward(frit.track(x))", ValueError, ["backward", "(2, 3)"]),
    ("frit.backward(1.0)", TypeError, ["backward", "float"]),
    ("frit.backward(frit.sum(frit.track(x)))[x]", ValueError, ["track"]),
    ("frit.grad(frit.exp)(x)", ValueError, ["(2, 3)"]),
    ("frit.grad(frit.sum)(frit.arange(3))", TypeError, ["int64"]),
    ("frit.grad(lambda y: float(frit.sum(y)))(x)", TypeError, ["grad", "float"]),
    ("frit.grad(frit.sum, argnums=1)(x)", ValueError, ["grad", "argnums"]),
    ("frit.grad(frit.sum, argnums=(0, -1))(x)", ValueError, ["grad", "twice"]),
]


@pytest.mark.parametrize(("call", "kind", "words"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_a_mistake_is_explained_at_the_call(
    call: str, kind: type[Exception], words: list[str]
) -> None:
    names: dict[str, Any] = {"frit": frit, "np": np, "x": frit.ones((2, 3))}
    with pytest.raises(kind) as caught:
        eval(call, names)
    assert isinstance(caught.value, frit.Error)
    assert [word for word in words if word not in str(caught.value)] == [], caught.value


@pytest.mark.parametrize(
    "call",
    [
        "exp()",
        "affine(1.0, mul=2)",
        "clip(x=1.0)",
        "clip(1.0, 0, min=0)",
        "exp(None)",
        "zeros(None)",
        "sum(1.0, axes=0)",
    ],
)
def test_a_call_that_misses_the_signature_is_pythons_own_type_error(call: str) -> None:
    with pytest.raises(TypeError, match=call.partition("(")[0]):
        eval(f"frit.{call}")


def test_a_missing_axis_is_an_index_error_too():
    with pytest.raises(IndexError, match="axis 3") as caught:
        frit.expand_dims(frit.ones(2), axis=3)
    assert isinstance(caught.value, ValueError)


def test_errors_can_cross_to_another_process() -> None:
    with pytest.raises(frit.Error) as caught:
        frit.ones(2)[5]
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (caught.type, str(caught.value))


def test_a_refused_allocation_is_a_memory_error_and_work_goes_on() -> None:
    code = """
import frit, numpy
large = frit.arange(1_000_000) * 2
for read in (frit.eval, numpy.asarray):
    try:
        read(large)
    except MemoryError as error:
        print(isinstance(error, frit.Error))
print(frit.sum(frit.arange(4)).item())
"""
    assert run_python(code, FRIT_MEMORY_LIMIT="1000000").split() == ["True", "True", "6"]

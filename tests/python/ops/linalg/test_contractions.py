"""einsum, tensordot and vecdot."""

import re
from functools import partial
from typing import Any

import numpy as np
import pytest
import torch

import frit
from support import DTYPES, HALVES, assert_same, launches, run_python
from support.against_torch import Generator, compare, laid_out, normal, seeds, shape

NOTATIONS = [
    "ij,jk->ik",
    "ij,jk->ki",
    "ij,kj",
    "ba",
    "aB,Ba",
    "Ab,bZ,Zc",
    "i,i",
    "i,j",
    "ii",
    "ii->i",
    "iji->j",
    "iij,jkk->ik",
    "ij->",
    ",ij->ji",
    ",",
    " i j , j -> i ",
    "...ij,...jk->...ik",
    "...ij,...jk",
    "i...,i...->...",
    "i...i",
    "a...b,b->...a",
    "bqhd,bkhd->bhqk",
    "ijk,kjl->il",
    "bn,anm,bm->ba",
    "ij,jk,kl,li->",
    "i,i,i->i",
]


def any_dtype(generator: Generator) -> str:
    return str(generator.choice(["float64", "float32", "complex128"]))


def compare_einsum(generator: Generator, subscripts: str) -> None:
    letters = sorted(set(re.findall(r"\w", subscripts)))
    extents = dict(zip(letters, shape(generator, len(letters), len(letters)), strict=True))
    unnamed, dtype, arrays = shape(generator, 0, 2), any_dtype(generator), []
    for term in subscripts.replace(" ", "").partition("->")[0].split(","):
        own = {label: 1 if generator.random() < 0.1 else n for label, n in extents.items()}
        some = [
            generator.choice([1, n, n]) for n in unnamed[generator.integers(len(unnamed) + 1) :]
        ]
        parts = [some if label == "." else [own[label]] for label in term.replace("...", ".")]
        arrays.append(normal(generator, tuple(n for part in parts for n in part), dtype))
    ours, theirs = partial(frit.einsum, subscripts), partial(torch.einsum, subscripts)
    compare(generator, ours, theirs, *arrays, note=subscripts)


@pytest.mark.parametrize("subscripts", NOTATIONS)
def test_einsum_reads_the_notation_as_pytorch_does(subscripts: str) -> None:
    for generator in seeds(5):
        compare_einsum(generator, subscripts)


def test_einsum_is_pytorchs_on_random_subscripts() -> None:
    for generator in seeds(80):
        count = generator.integers(1, 5)
        terms = [
            "".join(generator.choice(list("abcde"), generator.integers(4))) for _ in range(count)
        ]
        output = [each for each in sorted(set("".join(terms))) if generator.random() < 0.5]
        compare_einsum(generator, f"{','.join(terms)}->{''.join(generator.permutation(output))}")


def test_tensordot_is_pytorchs() -> None:
    for generator in seeds(40):
        summed, dtype = shape(generator, 0, 2), any_dtype(generator)
        a = normal(generator, shape(generator, 0, 2) + summed, dtype)
        b = normal(generator, summed + shape(generator, 0, 2), dtype)
        axes: Any = len(summed)
        if summed and generator.random() < 0.7:
            of_a, of_b = generator.permutation(a.ndim), generator.permutation(b.ndim)
            a, b = a.transpose(of_a), b.transpose(of_b)
            axes = (np.argsort(of_a)[-axes:] - a.ndim).tolist(), np.argsort(of_b)[:axes].tolist()
        ours, theirs = partial(frit.tensordot, axes=axes), partial(torch.tensordot, dims=axes)
        compare(generator, ours, theirs, a, b, note=axes)


def test_vecdot_is_pytorchs() -> None:
    for generator in seeds(40):
        extents, dtype = shape(generator, 1), any_dtype(generator)
        axis = -int(generator.integers(1, len(extents) + 1))
        arrays = []
        for _ in range(2):
            own = [int(generator.choice([1, n, n])) for n in extents]
            own[axis] = extents[axis]
            arrays.append(
                normal(generator, tuple(own[generator.integers(len(own) + axis + 1) :]), dtype)
            )
        ours, theirs = partial(frit.vecdot, axis=axis), partial(torch.linalg.vecdot, dim=axis)
        compare(generator, ours, theirs, *arrays, note=axis)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_every_numeric_dtype_keeps_its_own_and_wraps(dtype: str) -> None:
    generator = np.random.default_rng(0)
    a, b = (generator.integers(0, 9, (20, 20)) for _ in range(2))
    x, y = frit.asarray(a.astype(dtype)), laid_out(generator, b.astype(dtype))
    assert_same(frit.tensordot(x, y, axes=1), (a @ b).astype(dtype))
    assert_same(frit.vecdot(x, y), np.vecdot(a, b).astype(dtype))
    assert_same(frit.einsum("ii,jk->k", x, y), np.einsum("ii,jk->k", a, b).astype(dtype))


@pytest.mark.parametrize("dtype", HALVES)
def test_half_types_are_rounded_once(dtype: str) -> None:
    arrays = np.random.default_rng(0).integers(0, 8, (3, 50, 50)) / 8
    for subscripts in ("ij,jk,kl->il", "ij,kl->ik", "ij,ij,ij->i"):
        expected = np.einsum(subscripts, *arrays[: subscripts.count(",") + 1], optimize=True)
        found = frit.einsum(subscripts, *arrays[: subscripts.count(",") + 1].astype(dtype))
        assert_same(found, expected.astype(dtype))


def test_operands_meet_in_their_common_dtype() -> None:
    found = frit.einsum("i,i,->", np.array([100, 100], np.int8), [True, True], np.float64(0.5))
    assert_same(found, np.float64(100))


@pytest.mark.parametrize(
    "subscripts", ["ij,jk->ik", "bij,bkj->bik", "bij,jk->bik", "ijk,jkl->il", "ij,ij->i", "iij->j"]
)
def test_a_pair_is_one_launch(subscripts: str) -> None:
    terms = subscripts.partition("->")[0].split(",")
    operands = [frit.asarray(np.ones([6] * len(term), np.float32)) for term in terms]
    assert launches(frit.einsum(subscripts, *operands)) == 1


def test_a_result_lies_in_memory_in_the_order_of_the_output() -> None:
    a, b = np.ones((4, 5), np.float32), np.ones((5, 6), np.float32)
    for subscripts in ("ij,jk->ik", "ij,jk->ki"):
        assert np.asarray(frit.einsum(subscripts, a, b)).flags.c_contiguous


def test_many_operands_are_multiplied_in_an_order_that_stays_small() -> None:
    code = """
import frit
tall, wide = frit.ones((4000, 2)), frit.ones((2, 4000))
print(frit.einsum("ij,jk,kl->il", tall, wide, tall)[0, 0].item())
print(frit.einsum("ij,kl,jk->il", wide, tall[:2], tall)[0, 0].item())
print(frit.einsum("i,j,i,j->", *[tall[:, 0]] * 4).item())
"""
    assert run_python(code, FRIT_MEMORY_LIMIT="4000000").split() == ["8000.0"] * 2 + ["16000000.0"]

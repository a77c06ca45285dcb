"""Random numbers. Every test is seeded, so the statistical ones cannot fail by chance."""

import copy
import importlib
import math
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from frit.random import Generator, categorical, integers, normal, permutation, uniform
from scipy import stats

import frit
from support import (
    FLOATS,
    INTEGERS,
    Array,
    assert_same,
    dtype_named,
    launches,
    run_python,
    to_numpy,
)

WORD = 2**32
LEAST_P_VALUE = 1e-3

DRAWS: dict[str, Callable[..., frit.Tensor]] = {
    "uniform": lambda **options: uniform((5, 8), **options),
    "normal": lambda **options: normal((5, 8), **options),
    "integers": lambda **options: integers(-5, 1000, (5, 8), **options),
    "permutation": lambda **options: permutation(40, **options),
    "categorical": lambda **options: categorical(frit.zeros((40, 9)), **options),
}


def philox(counter: int, key: int) -> list[int]:
    """Philox4x32-10 on Python's integers, whose low words come first."""
    a, b, c, d = (counter // WORD**i % WORD for i in range(4))
    for i in range(10):
        (p, q), (r, s) = divmod(0xD2511F53 * a, WORD), divmod(0xCD9E8D57 * c, WORD)
        first, second = (key + i * 0x9E3779B9) % WORD, (key // WORD + i * 0xBB67AE85) % WORD
        a, b, c, d = r ^ b ^ first, s, p ^ d ^ second, q
    return [a, b, c, d]


def at(seed: int, counter: int) -> Generator:
    generator = Generator()
    generator.state = seed, counter
    return generator


def as_float64(x: frit.Tensor) -> Array:
    return to_numpy(x).astype(np.float64)


def test_the_reference_gives_the_known_answers_of_random123() -> None:
    assert philox(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox(2**128 - 1, 2**64 - 1) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    pi = philox(0x03707344_13198A2E_85A308D3_243F6A88, 0x299F31D0_A4093822)
    assert pi == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize(("seed", "start"), [(0, 0), (2**40 + 7, WORD - 9), (2**64 - 1, 2**64 - 9)])
def test_each_element_is_made_from_its_own_block_of_philox(seed: int, start: int) -> None:
    blocks = [philox((start + i) % 2**64, seed) for i in range(50)]
    wholes = [sum(word * WORD ** (3 - i) for i, word in enumerate(block)) for block in blocks]
    for low, high in ((0, 2**64 - 1), (-(2**63), 2**63 - 1), (-3, 6), (5, 2**40), (0, WORD - 1)):
        dtype = frit.int64 if low < 0 else frit.uint64
        found = integers(low, high, 50, dtype=dtype, generator=at(seed, start), endpoint=True)
        assert found.tolist() == [low + (whole * (high - low + 1) >> 128) for whole in wholes]
    assert uniform(50, generator=at(seed, start)).tolist() == [(b[0] >> 8) / 2**24 for b in blocks]
    order = permutation(50, generator=at(seed, start))
    assert order.tolist() == sorted(range(50), key=wholes.__getitem__)
    radii = np.sqrt(-2 * np.log([(b[0] // 2 + b[1] / WORD) / 2**31 for b in blocks]))
    angles = np.array([(b[2] // 2 + b[3] / WORD) / 2**31 * math.pi for b in blocks])
    found = normal(50, dtype=frit.float64, generator=at(seed, start))
    np.testing.assert_allclose(np.asarray(found), radii * np.cos(angles), atol=1e-13, rtol=0)


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_decides_the_values_whenever_they_are_evaluated(name: str) -> None:
    draw, own = DRAWS[name], Generator(3)
    frit.random.seed(3)
    first, second = draw(), draw()
    frit.random.seed(4)
    assert second.tolist() != first.tolist() != draw().tolist()
    state = frit.random.default_generator().state
    assert_same(draw(generator=own), to_numpy(first))
    assert_same(draw(generator=own), to_numpy(second))
    assert frit.random.default_generator().state == state


@pytest.mark.parametrize("name", DRAWS)
def test_a_new_seed_or_counter_compiles_nothing(name: str) -> None:
    frit.eval(DRAWS[name](generator=Generator(1)))
    before = frit.stats().compilations
    for state in ((0, 0), (2, 1), (2**63, 2**40)):
        frit.eval(DRAWS[name](generator=at(*state)))
    assert frit.stats().compilations == before


def test_draws_fuse_with_their_users() -> None:
    x = frit.asarray(np.ones((30, 200), np.float32))
    assert launches(frit.where(uniform(x.shape) < 0.9, x / 0.9, 0)) == 1
    assert launches(frit.sum(x + 0.1 * normal(x.shape), axis=1)) == 1
    assert launches(x * integers(0, 5, x.shape)) == launches(categorical(x / 0.7)) == 1


def test_transforms_draw_once() -> None:
    def noisy(x: frit.Tensor) -> frit.Tensor:
        return frit.sum(x * normal(9))

    frit.random.seed(1)
    expected = to_numpy(normal(9, generator=Generator(1)))
    assert_same(frit.grad(frit.checkpoint(noisy))(frit.ones(9)), expected)
    frit.random.seed(1)
    each = to_numpy(normal((2, 9), generator=Generator(1)))
    assert_same(frit.vmap(frit.grad(noisy))(frit.ones((2, 9))), each)


def test_a_stream_does_not_depend_on_how_it_is_cut_or_stored() -> None:
    whole, generator = uniform(20, generator=Generator(5)).tolist(), Generator(5)
    assert uniform((2, 3), generator=generator).tolist() == [whole[:3], whole[3:6]]
    assert uniform((0, 3), generator=generator).shape == (0, 3)
    assert uniform(generator=generator).item() == whole[6]
    assert generator.state == (5, 7)
    for twin in (pickle.loads(pickle.dumps(generator)), copy.copy(generator), generator):
        assert uniform(13, generator=twin).tolist() == whole[7:]


def test_unseeded_streams_differ() -> None:
    assert Generator().state != Generator().state
    code = "import frit.random; print(frit.random.default_generator().state)"
    assert run_python(code) != run_python(code)
    assert importlib.import_module("frit.random") is frit.random


def test_threads_that_share_a_generator_share_out_its_stream() -> None:
    frit.random.seed(8)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda _: np.asarray(integers(0, 2**62, 10)), range(200))
    expected = np.asarray(integers(0, 2**62, 2000, generator=Generator(8)))
    np.testing.assert_array_equal(np.sort(np.concatenate(list(parts))), np.sort(expected))


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_is_even_on_its_grid_and_never_1(dtype: str) -> None:
    drawn = uniform(200_000, dtype=dtype_named(dtype), generator=Generator(0))
    x, steps = as_float64(drawn), 2.0 ** (ml_dtypes.finfo(dtype).nmant + 1)
    assert str(drawn.dtype) == dtype
    assert 0 <= x.min() < 1e-3 < 0.99 < x.max() < 1
    assert set(np.unique(x * steps % 2)) == {0, 1}
    assert stats.chisquare(np.bincount((x * 256).astype(int))).pvalue > LEAST_P_VALUE


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal_has_the_right_shape_and_tails(dtype: str) -> None:
    drawn = normal(500_000, dtype=dtype_named(dtype), generator=Generator(0))
    if dtype in ("float16", "bfloat16"):
        assert_same(drawn, to_numpy(normal(500_000, generator=Generator(0))).astype(dtype))
        return
    x = as_float64(drawn)
    assert stats.kstest(x, "norm").pvalue > LEAST_P_VALUE
    tail = stats.binomtest(int((abs(x) > 3.5).sum()), x.size, 2 * stats.norm.sf(3.5))
    assert tail.pvalue > LEAST_P_VALUE


def test_neighbouring_elements_and_seeds_are_unrelated() -> None:
    x, y = (np.asarray(integers(0, 16, 100_000, generator=Generator(seed))) for seed in (0, 1))
    for a, b in ((x, y), (x[::2], x[1::2]), (x[1:], y[:-1])):
        assert stats.chisquare(np.bincount(16 * a + b, minlength=256)).pvalue > LEAST_P_VALUE


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_reach_the_ends_of_their_dtype(dtype: str) -> None:
    ends = np.iinfo(dtype)
    options: dict[str, Any] = {"dtype": dtype_named(dtype), "generator": Generator(0)}
    lowest = integers(ends.min, ends.min + 3, 100, **options)
    assert set(to_numpy(lowest).tolist()) == {ends.min, ends.min + 1, ends.min + 2}
    highest = integers(ends.max - 1, ends.max, 100, endpoint=True, **options)
    assert set(to_numpy(highest).tolist()) == {ends.max - 1, ends.max}
    assert str(lowest.dtype) == str(permutation(128, **options).dtype) == dtype


def test_a_range_that_does_not_divide_2_to_the_64_has_no_bias() -> None:
    x = np.asarray(integers(0, 3 * 2**62, 60_000, dtype=frit.uint64, generator=Generator(0)))
    for classes in (x >> np.uint64(62), x % np.uint64(3)):
        assert stats.chisquare(np.bincount(classes.astype(int))).pvalue > LEAST_P_VALUE


def test_all_permutations_are_equally_likely() -> None:
    generator = Generator(0)
    orders = np.array([permutation(4, generator=generator).tolist() for _ in range(2400)])
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert np.sort(distinct).tolist() == [[0, 1, 2, 3]] * 24
    assert stats.chisquare(counts).pvalue > LEAST_P_VALUE
    assert permutation(0).shape == (0,)


@pytest.mark.parametrize(("dtype", "offset"), [*((each, 0) for each in FLOATS), ("int32", 2**23)])
def test_categorical_draws_with_the_probabilities_of_softmax(dtype: str, offset: int) -> None:
    logits = np.array([0, 2, -1, 1, -5])
    rows = frit.broadcast_to((logits + offset).astype(dtype)[:, None], (5, 100_000))
    counts = np.bincount(np.asarray(categorical(rows, axis=0, generator=Generator(0))))
    expected = 100_000 * np.exp(logits) / np.exp(logits).sum()
    assert stats.chisquare(counts, expected).pvalue > LEAST_P_VALUE


def test_categorical_heeds_infinite_logits() -> None:
    inf = math.inf
    logits = [[-inf, -3e38, -inf], [inf, 3e38, inf]]
    drawn = categorical(frit.broadcast_to(logits, (200, 2, 3)), generator=Generator(0))
    assert [set(each) for each in np.asarray(drawn).T.tolist()] == [{1}, {0, 2}]


def test_a_call_that_fails_draws_nothing() -> None:
    generator = Generator(1)
    for draw in DRAWS.values():
        with pytest.raises(TypeError, match="complex64"):
            draw(dtype=frit.complex64, generator=generator)
    assert generator.state == (1, 0)

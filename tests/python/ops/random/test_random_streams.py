"""No two users share a stream of random numbers, and no draw leaves its range."""

import json
import math

import ml_dtypes
import numpy as np
import pytest
from frit.random import Generator, categorical, integers, normal, permutation, uniform
from scipy import stats

import frit
from frit import nn
from support import FLOATS, assert_same, dtype_named, gpus, run_python, to_numpy

LEAST_P_VALUE = 1e-3

FORKS = """
import json, os, frit

def draw():
    return frit.random.integers(0, 2**62, 2).tolist()

def in_child(work):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.write(writer, json.dumps(work()).encode())
        os._exit(0)
    os.waitpid(child, 0)
    return json.loads(os.read(reader, 4096))

def family():
    frit.random.seed(5)
    drawn = [draw(), in_child(draw), in_child(draw), draw(), in_child(draw)]
    return drawn + in_child(lambda: [in_child(draw), in_child(draw), draw()])

frit.nn.Linear(2, 2)
unseeded = [in_child(draw), in_child(draw), draw()]
reseeded = in_child(lambda: frit.random.seed(5) or draw())
print(json.dumps([unseeded, reseeded, family(), family()]))
"""


def distinct(rows):
    return len({tuple(row) for row in rows}) == len(rows)


def test_each_forked_child_has_a_stream_that_follows_from_the_parents_seed():
    unseeded, reseeded, family, again = json.loads(run_python(FORKS, PYTHONWARNINGS="ignore"))
    assert distinct(unseeded + family)
    assert family == again
    without_forks = integers(0, 2**62, (2, 2), generator=Generator(5)).tolist()
    assert [family[0], family[3]] == without_forks
    assert reseeded == without_forks[0]


@pytest.mark.parametrize(
    "draw",
    [
        lambda shape: uniform((*shape, 7)),
        lambda shape: normal(shape, dtype=frit.bfloat16),
        lambda shape: integers(-9, 2**40, (*shape, 2, 3)),
        lambda shape: categorical(frit.zeros((*shape, 4, 50))),
        lambda shape: nn.dropout(frit.ones((*shape, 40))),
    ],
)
def test_nested_vmaps_draw_as_one_draw_of_the_whole_batch(draw):
    frit.random.seed(2)
    expected, state = to_numpy(draw((3, 5))), frit.random.default_generator().state
    frit.random.seed(2)
    assert_same(frit.vmap(frit.vmap(lambda _: draw(())))(frit.zeros((3, 5))), expected)
    assert frit.random.default_generator().state == state


def test_each_example_has_its_own_permutation():
    generator = Generator(1)
    orders = frit.vmap(lambda _: permutation(20, generator=generator))(frit.zeros(3))
    twin = Generator(1)
    assert orders.tolist() == [permutation(20, generator=twin).tolist() for _ in range(3)]


@pytest.mark.parametrize("inner", [lambda f: f, frit.checkpoint])
@pytest.mark.parametrize("outer", [lambda f: f, frit.checkpoint])
def test_gradients_under_vmap_see_each_examples_own_mask(inner, outer):
    def dropped(w, xs):
        return outer(lambda w, xs: frit.vmap(inner(lambda x: x * nn.dropout(w)))(xs))(w, xs)

    w, xs = frit.ones(64), frit.ones((4, 64))
    frit.random.seed(0)
    masks = np.asarray(nn.dropout(xs))
    assert distinct(masks)
    frit.random.seed(0)
    of_w, of_xs = frit.grad(lambda *both: frit.sum(dropped(*both)), (0, 1))(w, xs)
    assert_same(of_w, masks.sum(0))
    assert_same(of_xs, masks)
    frit.random.seed(0)
    assert_same(frit.jvp(lambda each: dropped(w, each), (xs,), (xs,))[1], masks)


def test_a_draw_outside_vmap_is_shared_and_one_inside_needs_an_axis():
    with pytest.raises(ValueError, match="differs within the batch"):
        frit.vmap(lambda _: normal(3), out_axes=None)(frit.zeros(2))
    shared = normal(3)
    assert frit.vmap(lambda x: x + shared)(frit.zeros(2)).tolist() == [shared.tolist()] * 2
    assert frit.vmap(lambda x: x + normal(3))(frit.zeros(0)).shape == (0, 3)


def test_a_draw_inside_an_element_function_is_refused():
    with pytest.raises(ValueError, match=r"normal: .*Draw outside"):
        frit.elementwise(lambda x: x + normal())(frit.zeros(4))


@pytest.mark.parametrize("row", [[-math.inf] * 3, [1, math.nan, 9], [math.inf, 0, math.nan]])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_categorical_refuses_a_row_with_nothing_to_draw(row, dtype):
    for device in ["cpu", *gpus()]:
        logits = frit.asarray([[0, 1, 2], row], dtype=dtype_named(dtype), device=device)
        for drawn in (
            categorical(logits) + 1,
            categorical(logits.T, 0, dtype=frit.uint8),
            frit.vmap(categorical)(logits),
        ):
            with pytest.raises(ValueError, match="nothing can be drawn from row 1 of 2"):
                frit.eval(drawn)


def test_categorical_keeps_the_differences_of_large_integers():
    logits = frit.broadcast_to([1_700_000_001, 1_700_000_041, -(2**63)], (100, 3))
    assert categorical(logits, generator=Generator(0)).tolist() == [1] * 100


def filled(fill, dtype, *arguments):
    blank = nn.Parameter(frit.zeros(20_000, dtype=dtype_named(dtype)))
    with frit.no_grad():
        return to_numpy(fill(blank, *arguments, generator=Generator(0))[:]).astype(np.float64)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("mean", "std", "low", "high"),
    [
        (0, 1, 6, 9),
        (0, 1, -math.inf, -40),
        (1, 0.5, 2, 2.5),
        (0, 1, 1.9, math.inf),
        (-1000, 1, 0, 1),
        (-1, 1, 0, 1e-6),
        (0, 1e6, -2, 2),
    ],
)
def test_trunc_normal_has_its_distribution_however_far_out(mean, std, low, high, dtype):
    x = filled(nn.init.trunc_normal_, dtype, mean, std, low, high)
    exact = stats.truncnorm((low - mean) / std, (high - mean) / std, mean, std)
    assert low <= x.min() < x.max() <= high
    assert stats.kstest(x, exact.cdf).pvalue > LEAST_P_VALUE


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_takes_no_initialiser_past_its_bounds(dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    for low, high in ((0, 1), (0.1, 0.3), (-1000.3, -990), (-largest, largest)):
        x = filled(nn.init.uniform_, dtype, low, high)
        assert low <= x.min() < low * 0.6 + high * 0.4 < low * 0.4 + high * 0.6 < x.max() < high
    x = filled(nn.init.trunc_normal_, dtype, 0, 1, -0.3, 0.1)
    assert -0.3 <= x.min() < x.max() <= 0.1
    assert set(filled(nn.init.uniform_, dtype, 2, 2)) == {2}


@pytest.mark.parametrize(
    ("fill", "arguments"),
    [
        (nn.init.uniform_, (0, 1e5)),
        (nn.init.uniform_, (1.0001, 1.0002)),
        (nn.init.normal_, (0, 3e4)),
        (nn.init.normal_, (math.nan, 1)),
        (nn.init.trunc_normal_, (0, 1, 1e5, 2e5)),
    ],
)
def test_an_initialiser_refuses_what_the_dtype_cannot_hold(fill, arguments):
    with pytest.raises(ValueError, match="no finite float16"):
        filled(fill, "float16", *arguments)


def test_a_custom_backward_draws_for_each_example():
    noisy = frit.custom_vjp(lambda x: x * 1, lambda _inputs, _output, g: (g * normal(g.shape),))
    frit.random.seed(0)
    found = frit.grad(lambda xs: frit.sum(frit.vmap(noisy)(xs)))(frit.ones((3, 5)))
    assert_same(found, to_numpy(normal((3, 5), generator=Generator(0))))


def test_a_row_with_nothing_to_draw_troubles_only_whoever_reads_it():
    logits = frit.asarray(np.full(2**20, -np.inf, np.float32))
    bad, sums = frit.random.categorical(logits), []
    for _ in range(80):
        sums.append(frit.sum(frit.asarray(np.ones(2**20, np.float32))))
    assert sums[0].item() == 2**20
    with pytest.raises(ValueError, match="nothing can be drawn"):
        bad.item()

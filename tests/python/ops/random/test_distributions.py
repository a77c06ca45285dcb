"""The draws with parameters, against SciPy's distributions."""

import itertools

import numpy as np
import pytest
from frit.random import Generator, bernoulli, beta, choice, exponential, gamma, poisson
from scipy import special, stats

import frit
from support import assert_same, dtype_named, launches, slope

COUNT = 50_000
LEAST_P_VALUE = 1e-4

each_precision = pytest.mark.parametrize("dtype", ["float32", "float64"])


def parameter(value, dtype="float64"):
    return frit.asarray(value, dtype=dtype_named(dtype))


def assert_follows(draws, cdf, edges):
    """A chi-squared test on the bins that end at these edges."""
    edges = np.unique(edges)
    found = np.bincount(np.searchsorted(edges, np.asarray(draws)), minlength=len(edges) + 1)
    expected = np.diff([0, *cdf(edges), 1]) * found.sum()
    assert not found[expected == 0].any()
    assert stats.chisquare(found[expected > 0], expected[expected > 0]).pvalue > LEAST_P_VALUE


def quantiles(distribution):
    return distribution.ppf([2e-4, 2e-3, *np.linspace(0.02, 0.98, 25), 0.998, 0.9998])


@each_precision
def test_exponential_draws_have_their_scale_and_fine_small_values(dtype):
    x = np.asarray(exponential(COUNT, scale=parameter(3, dtype), generator=Generator(1)))
    assert x.dtype == dtype
    assert_follows(x, stats.expon(scale=3).cdf, quantiles(stats.expon(scale=3)))
    assert x.min() > 0
    assert len(np.unique(np.sort(x)[:500])) == 500


@each_precision
@pytest.mark.parametrize("a", [1e-3, 0.3, 1, 1.7, 30, 1e4, 1e9])
def test_gamma_draws_follow_the_distribution(a, dtype):
    x = gamma(a, COUNT, scale=2, dtype=dtype_named(dtype), generator=Generator(2))
    exact = stats.gamma(a, scale=2)
    assert_follows(x, exact.cdf, np.maximum(quantiles(exact), np.finfo(dtype).tiny))


@each_precision
@pytest.mark.parametrize(("a", "b"), [(1e-3, 2e-3), (0.5, 0.5), (2, 7), (0.2, 1e4), (1e6, 3e6)])
def test_beta_draws_follow_the_distribution(a, b, dtype):
    x = beta(a, b, COUNT, dtype=dtype_named(dtype), generator=Generator(3))
    exact = stats.beta(a, b)
    assert_follows(x, exact.cdf, np.clip(quantiles(exact), 1e-30, 1 - 1e-5))


def test_beta_draws_with_the_least_parameters_are_either_end():
    x = np.asarray(beta(1e-38, 3e-38, COUNT, generator=Generator(3)))
    assert set(x) == {0, 1}
    assert stats.binomtest(int(x.sum()), COUNT, 0.25).pvalue > LEAST_P_VALUE


@each_precision
@pytest.mark.parametrize("lam", [1e-3, 0.7, 9.99, 10, 33.3, 1e4, 1e9])
def test_poisson_draws_follow_the_distribution(lam, dtype):
    counts = poisson(parameter(lam, dtype), COUNT, generator=Generator(4))
    assert counts.dtype == frit.int64
    assert_follows(counts, stats.poisson(lam).cdf, quantiles(stats.poisson(lam)))


@each_precision
def test_poisson_draws_finer_than_floats_have_their_spread_and_all_last_digits(dtype):
    counts = np.asarray(poisson(parameter(2.0**60, dtype), COUNT, generator=Generator(5)))
    assert_follows((counts - 2**60) / 2**30, stats.norm.cdf, quantiles(stats.norm))
    assert stats.chisquare(np.bincount(counts % 256)).pvalue > LEAST_P_VALUE


def test_bernoulli_draws_have_the_probability_of_their_column():
    p = [0, 1e-12, 0.01, 0.5, 1]
    hits = np.asarray(bernoulli(p, (COUNT, 5), generator=Generator(6)))
    assert hits.dtype == bool
    for count, each in zip(hits.sum(axis=0), p, strict=True):
        assert stats.binomtest(count, COUNT, each).pvalue > LEAST_P_VALUE
    assert bernoulli(1, 2, dtype=frit.float32).tolist() == [1.0, 1.0]


def test_parameters_at_the_end_of_their_range_give_zero():
    assert gamma([0.0, -0.0]).tolist() == exponential(2, scale=0).tolist() == [0, 0]
    assert poisson(0, 2).tolist() == [0, 0]


def test_choice_draws_in_proportion_to_weights():
    weights = np.array([0, 3, 0, 1, 6, 0])
    counts = np.bincount(choice(6, COUNT, p=weights, generator=Generator(7)), minlength=6)
    assert not counts[weights == 0].any()
    expected = weights[weights > 0] * COUNT / 10
    assert stats.chisquare(counts[weights > 0], expected).pvalue > LEAST_P_VALUE


@pytest.mark.parametrize("p", [None, [1 / 3] * 3, [0.1, 0.2, 0.7]])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_choice_without_replacement_draws_in_turn_from_what_is_left(p, is_sparse):
    n, generator = 8 if is_sparse and p is None else 3, Generator(8)
    pairs = frit.vmap(lambda _: choice(n, 2, replace=False, p=p, generator=generator))(
        frit.zeros(COUNT)
    )
    counts = np.bincount(np.asarray(pairs) @ [n, 1], minlength=n * n).reshape(n, n)
    p, places = p or [1 / n] * n, list(itertools.permutations(range(n), 2))
    expected = [COUNT * p[i] * p[j] / (1 - p[i]) for i, j in places]
    assert stats.chisquare([counts[each] for each in places], expected).pvalue > LEAST_P_VALUE


def test_choice_of_a_few_among_very_many_needs_no_memory_for_the_rest():
    drawn = choice(10**15, 1000, replace=False, generator=Generator(9)).tolist()
    assert len(set(drawn)) == 1000
    assert stats.kstest(np.array(drawn) / 1e15, "uniform").pvalue > LEAST_P_VALUE


def test_choice_takes_slices_along_an_axis_and_passes_their_gradient():
    table = frit.reshape(frit.arange(6.0), (2, 3))
    drawn = choice(table, (4, 5), axis=1, p=[0, 0, 1])
    assert_same(drawn, np.broadcast_to(np.float32([2, 5])[:, None, None], (2, 4, 5)))
    assert slope(lambda x: choice(x, 3, replace=False, axis=-1))(table).tolist() == [[1] * 3] * 2
    assert choice(0, 0).shape == (0,)
    assert choice([7]).tolist() == 7


DRAWS = {
    "bernoulli": lambda x, *shape, **more: bernoulli(x / 40, *shape, **more),
    "exponential": lambda x, *shape, **more: exponential(*shape, scale=x, **more),
    "gamma": gamma,
    "beta": lambda x, *shape, **more: beta(x, 2, *shape, **more),
    "poisson": poisson,
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_batch_and_a_loop_draw_what_one_larger_call_does(name):
    draw, x, generator = DRAWS[name], frit.asarray([0.5, 3.0, 30.0]), Generator(10)
    expected = np.asarray(draw(x[:, None], (3, 4), generator=Generator(10)))
    assert_same(frit.vmap(lambda each: draw(each, 4, generator=generator))(x), expected)
    assert generator.state == (10, 12)
    generator = Generator(10)
    steps = frit.scan(lambda _, each: (None, draw(each, 4, generator=generator)), None, x)
    assert_same(steps[1], expected)


def test_draws_fuse_with_their_users():
    assert launches(gamma(0.5, 100) * poisson(20, 100) + bernoulli(0.1, 100)) == 1


def test_floats_follow_their_parameters_dtype():
    assert gamma(parameter(2, "float16")).dtype == frit.float16
    assert beta(parameter(2, "float32"), parameter([1, 2])).dtype == frit.float64
    assert gamma(frit.arange(3)).dtype == frit.float32


def test_a_list_keeps_its_digits_for_a_draw_in_float64():
    x = gamma([0.1], dtype=frit.float64, generator=Generator(1))
    assert x.tolist() == gamma(np.array([0.1]), generator=Generator(1)).tolist()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-8)])
def test_gammas_gradient_keeps_each_draws_quantile(dtype, tolerance):
    a = np.repeat([1, 1.5, 3.9, 4, 25, 1e4], 300).astype(dtype)
    x, pull_back = frit.vjp(lambda a: gamma(a, generator=Generator(11)), frit.asarray(a))
    a, x64 = a.astype(float), np.asarray(x, float)
    step, upper = 1e-5 * np.sqrt(a), special.gammaincc(a, x64)
    moved = [
        np.where(
            upper < 0.5,
            special.gammainccinv(each, upper),
            special.gammaincinv(each, special.gammainc(a, x64)),
        )
        for each in (a + step, a - step)
    ]
    expected = (moved[0] - moved[1]) / (2 * step)
    np.testing.assert_allclose(pull_back(frit.ones_like(x))[0], expected, rtol=tolerance)


@pytest.mark.parametrize(
    ("draw", "at", "expected"),
    [
        (lambda a, **more: gamma(a, **more), 0.05, 1),
        (lambda a, **more: gamma(a, **more), 1e12, 1),
        (lambda a, **more: frit.log(gamma(a, **more)), 0.6, special.polygamma(1, 0.6)),
        (lambda scale, **more: gamma(3, scale=scale, **more), 2, 3),
        (lambda scale, **more: exponential(scale=scale, **more), 2, 1),
        (lambda a, **more: beta(a, 3, **more), 0.5, 3 / 3.5**2),
        (lambda b, **more: beta(0.5, b, **more), 3, -0.5 / 3.5**2),
    ],
)
def test_the_mean_gradient_is_the_gradient_of_the_mean(draw, at, expected):
    x = frit.full(COUNT, float(at))
    found = np.asarray(slope(lambda x: draw(x, generator=Generator(12)))(x), float)
    assert abs(found.mean() - expected) < 4 * stats.sem(found) + 1e-5
    forward = frit.jvp(lambda x: draw(x, generator=Generator(12)), [x], [frit.ones(COUNT)])[1]
    np.testing.assert_allclose(forward, found, rtol=1e-3, atol=1e-6)


def test_gradients_that_do_not_exist_raise():
    for draw in (bernoulli, poisson, lambda p: choice(2, p=p)):
        with pytest.raises(TypeError, match=r"discrete.*stop_gradient"):
            slope(lambda p, draw=draw: p * draw(p))(frit.full(2, 0.5))
    with pytest.raises(TypeError, match="only first derivatives"):
        slope(slope(gamma))(frit.full(2, 3.0))


def test_bad_elements_of_a_float_draws_parameter_give_nan_and_so_do_their_gradients():
    bad = frit.asarray([-1, np.nan, np.inf, -np.inf, -0.5])
    for name in ("exponential", "gamma", "beta"):
        assert np.isnan(DRAWS[name](bad)).all()
        assert np.isnan(slope(DRAWS[name])(bad)).all()
    assert np.isnan(beta([0.0], 1)).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("bernoulli(1.5)", ValueError, "p must be from 0 to 1"),
        ("poisson(-1)", ValueError, "lam must be from 0"),
        ("poisson(1e19)", ValueError, "lam must be from 0"),
        ("poisson(1, dtype=frit.float32)", TypeError, "float32"),
        ("gamma(np.nan)", ValueError, "a must be at least 0"),
        ("gamma(1e300)", ValueError, "finite in float32"),
        ("gamma(1j)", TypeError, "complex"),
        ("gamma([1, 2], 3)", ValueError, r"\(2,\) do not broadcast to the shape \(3,\)"),
        ("beta(1, 0)", ValueError, "b must be positive"),
        ("exponential(scale=-1)", ValueError, "scale must be at least 0"),
        ("exponential(2.0)", TypeError, "exponential"),
        ("choice(0)", ValueError, "nothing can be drawn"),
        ("choice(3, 4, replace=False)", ValueError, "too few"),
        ("choice(3, p=[1, 1])", ValueError, "a weight for each of the 3"),
    ],
)
def test_a_bad_argument_raises_at_the_call_and_draws_nothing(call, error, message):
    generator = Generator(0)
    with pytest.raises(error, match=message):
        eval(call[:-1] + ", generator=generator)")
    assert generator.state == (0, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("bernoulli([0.5, np.nan])", "p must be from 0 to 1"),
        ("poisson([1, -1])", "lam must be from 0"),
        ("poisson([np.inf])", "lam must be from 0"),
        ("poisson(1000, dtype=frit.int8)", "does not fit"),
        ("choice(2, p=[0, 0])", "not all 0"),
        ("choice(2, p=[2, -1])", "at least 0"),
        ("choice(2, p=[1, np.nan], replace=False)", "choice: "),
        ("choice(3, 2, p=[0, 1, 0], replace=False)", "fewer of the weights"),
    ],
)
def test_bad_elements_of_a_discrete_draws_parameter_raise_on_evaluation(call, message):
    with pytest.raises(ValueError, match=message):
        eval(call).tolist()

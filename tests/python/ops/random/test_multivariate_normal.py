"""Normally distributed vectors, whose covariance may be singular."""

import numpy as np
import pytest
from frit.random import Generator, multivariate_normal, normal
from scipy import linalg, stats

import frit
from support import assert_close, slope

COUNT = 50_000
LEAST_P_VALUE = 1e-4

MEAN = np.array([1.0, -2.0, 30.0])
COV = np.array([[4, 1.5, -1], [1.5, 1, 0], [-1, 0, 9]])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_projection_is_normal_with_its_variance(dtype):
    x = multivariate_normal(MEAN.astype(dtype), COV.astype(dtype), COUNT, generator=Generator(1))
    assert (x.shape, np.asarray(x).dtype) == ((COUNT, 3), dtype)
    for w in [*np.eye(3), np.array([1, -2, 0]), np.ones(3)]:
        exact = stats.norm(MEAN @ w, np.sqrt(w @ COV @ w))
        assert stats.kstest(np.asarray(x) @ w, exact.cdf).pvalue > LEAST_P_VALUE


def test_a_singular_covariance_keeps_the_draws_in_its_subspace():
    line = np.array([1.0, -3.0, 0.0])
    x = np.asarray(multivariate_normal(MEAN, np.outer(line, line), COUNT, generator=Generator(2)))
    np.testing.assert_allclose(x - MEAN, (x - MEAN)[:, :1] * line, atol=1e-6)
    assert stats.kstest(x[:, 0] - 1, "norm").pvalue > LEAST_P_VALUE
    assert multivariate_normal(MEAN, np.zeros((3, 3))).tolist() == MEAN.tolist()


def test_a_smooth_kernels_matrix_is_taken_although_rounding_makes_it_indefinite():
    t = np.linspace(0, 1, 100, dtype=np.float32)
    cov = np.exp(-np.square(t[:, None] - t))
    assert np.linalg.eigvalsh(cov)[0] < 0
    x = multivariate_normal(0 * t, cov, 5000, generator=Generator(3))
    np.testing.assert_allclose(np.cov(x, rowvar=False), cov, atol=0.1)


@pytest.mark.parametrize("scales", [[1, 1e-2, 1e2], [1, 1e-9, 1e9], [1e-9, 0, 1e-8]])
def test_variables_of_any_size_have_their_variances(scales):
    cov = (COV * np.outer(scales, scales)).astype("float32")
    x = multivariate_normal(frit.zeros(3), cov, COUNT, generator=Generator(6))
    np.testing.assert_allclose(np.std(np.asarray(x), 0), np.sqrt(np.diag(cov)), rtol=0.02)


def test_variances_that_are_only_rounding_noise_are_taken():
    cov = np.array([[1, 0, 0], [0, 1e-20, 1e-16], [0, 1e-16, 1e-19]])
    x = multivariate_normal(MEAN, cov, COUNT, generator=Generator(7))
    np.testing.assert_allclose(np.std(np.asarray(x), 0), [1, 0, 0], rtol=0.02, atol=1e-7)


def test_batches_broadcast_and_are_what_vmap_draws():
    covs = frit.asarray(np.stack([COV, np.eye(3)]))
    x = multivariate_normal(MEAN, covs[:, None], (2, 5), generator=Generator(4))
    generator = Generator(4)
    assert_close(
        frit.vmap(lambda cov: multivariate_normal(MEAN, cov, 5, generator=generator))(covs), x
    )
    assert multivariate_normal(frit.zeros((4, 1, 3)), covs).shape == (4, 2, 3)
    assert multivariate_normal(frit.zeros(0), frit.zeros((0, 0)), 2).shape == (2, 0)


@pytest.mark.parametrize("cov", [COV, 2 * np.eye(3)])
def test_derivatives_are_the_square_roots_also_where_eigenvalues_repeat(cov):
    change = np.array([[1, 2, 0], [2, -1, 0.5], [0, 0.5, 3]])
    noise = np.asarray(normal(3, dtype=frit.float64, generator=Generator(5)))

    def f(t):
        x = multivariate_normal(t * MEAN, cov + t * change, generator=Generator(5))
        return frit.sum(x * MEAN)

    def root(c):
        scales = np.sqrt(np.diag(c))
        return linalg.sqrtm(c / np.outer(scales, scales)) * scales

    step, zero = 1e-4, frit.zeros((), dtype=frit.float64)
    low, middle, high = (
        (t * MEAN + noise @ root(cov + t * change)) @ MEAN for t in (-step, 0, step)
    )
    np.testing.assert_allclose(slope(f)(zero), (high - low) / (2 * step), rtol=1e-6)
    np.testing.assert_allclose(frit.jvp(f, [zero], [zero + 1])[1], slope(f)(zero), rtol=1e-12)
    np.testing.assert_allclose(
        slope(slope(f))(zero), (high - 2 * middle + low) / step**2, rtol=1e-4
    )


@pytest.mark.parametrize(
    "cov",
    [
        [[1, 2], [2, 1]],
        [[1, 0.5], [0, 1]],
        [[-1, 0], [0, -1]],
        [[np.nan, 0], [0, 1]],
        [[np.inf, 0], [0, 1]],
    ],
)
def test_what_is_no_covariance_raises_on_evaluation(cov):
    with pytest.raises(
        ValueError, match="positive semi-definite" if np.isfinite(cov).all() else "NaN"
    ):
        multivariate_normal([0, 0], cov).tolist()


def test_shapes_that_do_not_fit_raise_at_the_call():
    for mean, cov in [(0.0, 1.0), (MEAN, MEAN), (MEAN[:2], COV)]:
        with pytest.raises(ValueError, match=r"shapes \(\.\.\., n\)"):
            multivariate_normal(mean, cov)

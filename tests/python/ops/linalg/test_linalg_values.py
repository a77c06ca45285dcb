"""frit.linalg's values, beside NumPy's and SciPy's. Up to 4 x 4, generated kernels give them."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import frit
from frit import linalg
from support import assert_same, to_numpy

DTYPES = ("float32", "float64", "complex64", "complex128")
SIZES = (1, 2, 3, 4, 5, 19)
SHAPES = ((1, 1), (6, 6), (19, 3), (3, 19), (5, 1), (1, 5))


def random(*shape, dtype="float64", seed=0):
    re, im = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return (re + 1j * im if "complex" in dtype else re).astype(dtype)


def adjoint(x):
    return np.conj(x.mT)


def dominant(*shape, dtype):
    """Well conditioned, but only with pivoting."""
    n = shape[-1]
    return random(*shape, dtype=dtype) + 4 * n * np.eye(n, dtype=dtype)[::-1]


def check(found, expected, dtype=None):
    actual, expected = np.asarray(found), np.asarray(expected, dtype)
    tolerance = 200 * np.finfo(actual.dtype).eps * np.abs(expected).max(initial=1e-30)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_square_matrices_give_what_numpy_does(n, dtype):
    a = dominant(2, 3, n, n, dtype=dtype) / n
    for shape in ((n,), (n, 2), (n, 7), (3, n, 1), (4, 1, 1, n, 4)):
        b = random(*shape, dtype=dtype)
        check(linalg.solve(a, b), np.linalg.solve(a, b))
        check(linalg.solve(a[0, 0], b), np.linalg.solve(a[0, 0], b))
    check(linalg.inv(a), np.linalg.inv(a))
    check(linalg.det(a), np.linalg.det(a))
    for found, expected in zip(linalg.slogdet(a), np.linalg.slogdet(a), strict=True):
        check(found, expected)
    for power in (-3, 0, 1, 6):
        check(linalg.matrix_power(a, power), np.linalg.matrix_power(a, power))
    positive = a @ adjoint(a)
    factor = np.linalg.cholesky(positive)
    junk = np.triu(np.full((n, n), np.nan, dtype), 1)
    check(linalg.cholesky(positive + junk), factor)
    check(linalg.cholesky(positive + junk.T, upper=True), adjoint(factor))
    check(linalg.eigvalsh(positive + junk), np.linalg.eigvalsh(positive))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [1, 3, 9])
def test_triangles_and_lu_factors_solve_as_scipy_does(n, dtype):
    a, b = random(2, n, n, dtype=dtype) / n + 2 * np.eye(n, dtype=dtype), random(n, 2, dtype=dtype)
    for lower, unit_diagonal, trans in itertools.product((False, True), (False, True), "NTC"):
        options = {"lower": lower, "unit_diagonal": unit_diagonal, "trans": trans}
        expected = [scipy.linalg.solve_triangular(each, b, **options) for each in a]
        check(linalg.solve_triangular(a, b, **options), expected)
    a = dominant(2, n, n, dtype=dtype)
    for trans, matrix in enumerate((a, a.mT, adjoint(a))):
        check(linalg.lu_solve(linalg.lu_factor(a), b, trans=trans), np.linalg.solve(matrix, b))
    check(linalg.lu_solve(scipy.linalg.lu_factor(a[0]), b[:, 0]), np.linalg.solve(a[0], b[:, 0]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_factors_multiply_back_to_the_matrix(m, n, dtype):
    a, k = random(3, m, n, dtype=dtype), min(m, n)
    for mode in ("reduced", "complete"):
        for found, expected in zip(linalg.qr(a, mode=mode), np.linalg.qr(a, mode), strict=True):
            check(found, expected)
    for full in (False, True):
        u, s, vh = map(np.asarray, linalg.svd(a, full_matrices=full))
        assert (u.shape, vh.shape) == ((3, m, m if full else k), (3, n if full else k, n))
        check(u[..., :k] * s[:, None] @ vh[:, :k], a)
        for basis in (adjoint(u), vh):
            check(basis[0] @ adjoint(basis[0]), np.eye(basis.shape[1]), dtype)
    check(linalg.svdvals(a), np.linalg.svdvals(a))
    lu, pivots = linalg.lu_factor(a[0])
    check(lu, scipy.linalg.lu_factor(a[0])[0])
    assert_same(pivots, scipy.linalg.lu_factor(a[0])[1])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 30])
def test_eigenvectors_are_scaled_by_their_values(n, dtype):
    a = random(3, n, n, dtype=dtype)
    values, vectors = map(np.asarray, linalg.eig(a))
    check(a @ vectors, vectors * values[:, None])
    check(np.linalg.norm(vectors, axis=1), np.ones((3, n)), a.real.dtype)
    check(np.sort(np.abs(linalg.eigvals(a))), np.sort(np.abs(np.linalg.eigvals(a))))
    a = a + adjoint(a)
    values, vectors = map(np.asarray, linalg.eigh(a))
    check(values, np.linalg.eigvalsh(a))
    check(vectors * values[:, None] @ adjoint(vectors), a)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n", "rank"), [(9, 4, 4), (4, 9, 4), (9, 6, 2), (40, 40, 3)])
def test_least_squares_give_the_shortest_solution(m, n, rank, dtype):
    a, b = random(m, rank, dtype=dtype) @ random(rank, n, dtype=dtype), random(3, m, 2, dtype=dtype)
    inverse = np.linalg.pinv(a, rtol=1e-5)
    check(linalg.pinv(a), inverse)
    assert_same(linalg.matrix_rank(a), np.int64(rank))
    found = linalg.lstsq(a, b)
    check(found.solution, inverse @ b)
    check(found.residuals + 1, np.sum(abs(a @ inverse @ b - b) ** 2, axis=1) + 1)
    assert_same(found.rank, np.full(3, rank))
    check(found.singular_values[2], np.linalg.svdvals(a))
    check(linalg.lstsq(a, b[0, :, 0]).solution, inverse @ b[0, :, 0])


@pytest.mark.parametrize(("start", "stop", "count"), [(2000, 2020, 100), (0, 100, 100_000)])
def test_a_line_is_fitted_in_single_precision(start, stop, count):
    t = frit.linspace(start, stop, count)
    a, b = frit.stack([t, frit.ones(count)], 1), 2 * t - 3000
    np.testing.assert_allclose(linalg.lstsq(a, b).solution, [2, -3000], rtol=1e-5)
    np.testing.assert_allclose(linalg.pinv(a) @ b, [2, -3000], rtol=1e-3)
    assert linalg.lstsq(frit.stack([t, t / 3, t], 1), b).rank == 1


def test_integers_have_their_exact_rank():
    assert linalg.matrix_rank(np.vander(np.arange(1, 9))) == 8


def test_an_infinite_right_side_spoils_only_its_own_fit():
    found = linalg.lstsq(np.eye(3, 2), np.array([[1, np.inf, 1], [1, 2, 3]])[..., None])
    np.testing.assert_array_equal(found.solution[..., 0], [[np.nan, np.nan], [1, 2]])


@pytest.mark.parametrize(
    "pivots", [(1e20, 1e20, 1e20, 0), (1e20, 1e-30, 1e20, 1e20), (1e35, 1e-20) * 2]
)
def test_a_small_determinant_overflows_only_if_its_value_does(pivots):
    np.testing.assert_allclose(
        linalg.det(frit.diag(frit.array(pivots))), np.prod(pivots), rtol=1e-6
    )


def test_a_tolerance_decides_the_rank():
    a = np.diag([1, 1e-3, 1e-20])
    assert linalg.matrix_rank(a, rtol=np.array([0.1, 1e-4, 0])).tolist() == [1, 2, 3]
    check(linalg.pinv(a, rtol=0.1), np.diag([1.0, 0, 0]))
    ranks = [linalg.lstsq(a, np.ones(3), rcond).rank.item() for rcond in (0.1, None, -1, 0)]
    assert ranks == [1, 2, 2, 3]


@pytest.mark.parametrize("dtype", DTYPES)
def test_expm_is_scipys_whatever_else_is_in_the_batch(dtype):
    a = random(4, 6, 6, dtype=dtype) * np.array([0, 1e-3, 1, 3], dtype)[:, None, None]
    found = linalg.expm(a)
    for i, each in enumerate(a):
        check(found[i], scipy.linalg.expm(each.astype(np.result_type(dtype, "float64"))), dtype)
        assert_same(linalg.expm(each), found[i])


def test_expm_loses_no_digits_to_a_large_entry_or_a_fast_decay():
    found = linalg.expm(np.array([[1, 1e8], [0, -1]]))
    np.testing.assert_allclose(found, [[np.e, 1e8 * np.sinh(1)], [0, 1 / np.e]], 1e-13)
    decays = np.array([-300.0, -1e-3])
    np.testing.assert_allclose(linalg.expm(np.diag(decays)), np.diag(np.exp(decays)), 1e-12)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_norms_are_numpys(dtype):
    x = random(3, 4, 5, dtype=dtype)
    x[0, 0, 0] = 0
    for order, axis in itertools.product(
        (0, 1, 2, 3.5, 0.5, -2, np.inf, -np.inf), (None, 1, (0, 2))
    ):
        with np.errstate(divide="ignore"):
            expected = np.linalg.vector_norm(x, axis=axis, ord=order, keepdims=True)
        check(linalg.vector_norm(x, axis=axis, ord=order, keepdims=True), expected)
    for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
        check(linalg.matrix_norm(x, ord=order), np.linalg.matrix_norm(x, ord=order))
        check(linalg.norm(x, order, (2, 0), True), np.linalg.norm(x, order, (2, 0), True))
        check(linalg.norm(x[0], order), np.linalg.norm(x[0], order))
    check(linalg.norm(x), np.linalg.norm(x))
    check(linalg.norm(x, 1, -1), np.linalg.norm(x, 1, -1))


def test_nothing_overflows_on_the_way_to_a_result():
    check(linalg.vector_norm(np.float32([3e30, 0, 3e30]), ord=5), 3e30 * 2**0.2, "float32")
    for sizes in ([1e30, 1e30, 1e-30], [1e30, 1e30, 1e-30, 1e-30], [1e-30] * 20 + [1e30] * 20):
        check(linalg.det(np.diag(np.float32(sizes))), 10 ** np.log10(sizes).sum(), "float32")
    tiny = np.array([[2.0, 1], [1, 3]]) * 2.0**-1040
    check(linalg.solve(tiny, tiny), np.eye(2))
    check(linalg.slogdet(np.eye(50) * 1e300).logabsdet, 50 * np.log(1e300))


def test_products_and_diagonals_use_the_last_axes():
    a, b = random(5, 3, 3), random(3, 1)
    check(linalg.cross(a, b, axis=-2), np.linalg.cross(a, b, axis=-2))
    assert_same(linalg.cross([1, 0, 0], [[0, 2, 0]]), np.array([[0, 0, 2]]))
    check(linalg.outer(a[:, 0, 0], b[:, 0]), np.outer(a[:, 0, 0], b))
    check(linalg.diagonal(a, offset=-1), np.linalg.diagonal(a, offset=-1))
    check(linalg.trace(a, offset=1), np.linalg.trace(a, offset=1))


@pytest.mark.parametrize("n", [2, 3, 4])
def test_small_solves_are_backward_stable(n):
    scales = 10.0 ** np.random.default_rng(n).integers(-8, 1, (5000, n, n))
    a, b = (random(5000, n, n) * scales).astype("float32"), random(5000, n, 1, dtype="float32")
    a += 1e-5 * random(5000, n, n, dtype="float32", seed=1)
    x = np.asarray(linalg.solve(a, b), "float64")
    size = np.linalg.matrix_norm(a) * np.linalg.matrix_norm(x)
    assert (np.linalg.matrix_norm(a @ x - b) <= 2 * np.finfo("float32").eps * size).all()


@pytest.mark.parametrize("n", [3, 11])
def test_strided_matrices_give_the_same(n):
    a = frit.asarray(dominant(4, 2 * n, 2 * n, dtype="float64") + 9 * np.eye(2 * n))
    frit.eval(a)
    for view in (a[::-2, :n, :n], a.mT[:, ::2, ::2], frit.broadcast_to(a[0, :n, :n], (2, n, n))):
        for function in (linalg.inv, linalg.svdvals, lambda x: linalg.solve_triangular(x, x)):
            check(function(view), function(np.array(view, order="C")))


@pytest.mark.parametrize("shape", [(0, 0), (0, 5, 5), (2, 0, 0), (3, 0), (0, 3), (0, 2, 3)])
def test_empty_matrices_give_what_numpy_does(shape):
    a = np.ones(shape)
    names = ["svd", "svdvals", "qr", "pinv", "matrix_norm"]
    if shape[-1] == shape[-2]:
        names += ["det", "slogdet", "inv", "cholesky", "eigh", "eigvalsh"]
        assert_same(linalg.solve(a, a), a)
        assert_same(linalg.lu_solve(linalg.lu_factor(a), a), a)
        assert_same(linalg.expm(a), a)
    for name in names:
        found, expected = getattr(linalg, name)(a), getattr(np.linalg, name)(a)
        pairs = (
            zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
        )
        for pair in pairs:
            assert_same(*pair)
    assert_same(linalg.matrix_rank(a), np.zeros(shape[:-2], int))
    assert_same(linalg.lstsq(a, np.ones(shape[-2])).solution, np.zeros((*shape[:-2], shape[-1])))


def test_integers_give_the_default_float_and_half_types_stay():
    a = np.array([[2, 0], [0, 4]])
    assert_same(linalg.inv(a), np.diag(np.float32([0.5, 0.25])))
    assert_same(linalg.matrix_power(a, 3), a**3)
    assert_same(linalg.eigvals(a), np.complex64([2, 4]))
    for dtype in (frit.float16, frit.bfloat16):
        found = linalg.svdvals(frit.asarray(a, dtype=dtype))
        assert (found.dtype, to_numpy(found).tolist()) == (dtype, [4, 2])

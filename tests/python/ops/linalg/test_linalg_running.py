"""How frit.linalg runs: its errors, its kernels, its devices and its threads."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from frit import linalg
from support import assert_close, gpus, launches, normal, run_python

FAILING = {
    "solve": (lambda a: linalg.solve(a, a), "singular"),
    "inv": (linalg.inv, "singular"),
    "solve_triangular": (lambda a: linalg.solve_triangular(a, a), "singular"),
    "lu_solve": (lambda a: linalg.lu_solve(linalg.lu_factor(a), a), "singular"),
    "matrix_power": (lambda a: linalg.matrix_power(a, -1), "singular"),
    "cholesky": (linalg.cholesky, "not positive definite"),
}


def with_two_singular(n):
    a = np.tile(np.eye(n, dtype="float32"), (3, 400, 1, 1))
    a[1, 7, -1, -1] = a[2, 300, 0, 0] = 0
    return a


@pytest.mark.parametrize("n", [1, 3, 6])
@pytest.mark.parametrize("name", FAILING)
def test_the_first_bad_matrix_is_named_whenever_the_result_is_evaluated(name, n):
    function, fault = FAILING[name]
    a = frit.asarray(with_two_singular(n))
    message = re.escape(f"{name}: the matrix at index (1, 7) of the batch is {fault}")
    result = function(a)
    for each in (result, result, function(a)[0, 0] + 1, frit.vmap(function)(a)):
        with pytest.raises(linalg.LinAlgError, match=message):
            frit.eval(each)
    with pytest.raises(linalg.LinAlgError, match=f"{name}: the matrix is {fault}"):
        frit.eval(frit.scan(lambda _, x: (None, function(x)), None, a[1, :9]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [3, 4])
def test_counting_numbers_make_a_singular_matrix(n, dtype):
    a = np.arange(1, n * n + 1, dtype=dtype).reshape(n, n)
    assert linalg.det(a).item() == 0
    with pytest.raises(linalg.LinAlgError, match="singular"):
        frit.eval(linalg.inv(a))


@pytest.mark.parametrize("n", [2, 5])
def test_a_loop_that_has_ended_is_not_checked(n):
    def count_down(start):
        def step(state):
            left, total = state
            return left - 1, total + linalg.inv(left * frit.eye(n))[0, 0]

        return frit.while_loop(lambda state: state[0] > 0, step, (start, start * 0))[1]

    assert frit.vmap(count_down)(frit.asarray([1.0, 2.0])).tolist() == [1, 1.5]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("n", [3, 40])
def test_a_nan_or_an_infinity_spreads_or_is_refused(n, bad):
    a = np.tile(np.eye(n) + 1 / n, (2, 1, 1))
    a[1, 1:, 1:] = bad
    for name in ("eig", "eigvals", "eigh", "eigvalsh", "svd", "svdvals", "pinv", "matrix_rank"):
        with pytest.raises(linalg.LinAlgError, match=rf"{name}: .* \(1,\) .* NaN or an infinity"):
            frit.eval(getattr(linalg, name)(a))
    with pytest.raises(linalg.LinAlgError, match="NaN or an infinity"):
        frit.eval(linalg.lstsq(a, a[0]))
    assert not np.isfinite(linalg.lstsq(a[0], a[1]).solution).all()
    for function in (
        linalg.inv,
        linalg.det,
        linalg.cholesky,
        linalg.expm,
        lambda x: linalg.qr(x).R,
    ):
        result = np.asarray(function(a))
        assert np.isfinite(result[0]).all()
        assert not np.isfinite(result[1]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("inv(ones(3))", r"inv: a matrix needs two axes, but the shape is \(3,\)"),
        ("det(ones((2, 3)))", r"det: the last two axes of shape \(2, 3\) must be equal"),
        ("solve(ones((5, 3, 3)), ones((5, 3)))", r"have the 3 rows.* b\[..., None\]"),
        ("solve(ones((5, 3, 3)), ones((4, 3, 1)))", "do not broadcast"),
        ("cross(ones(3), ones(2))", "must have 3 elements"),
        ("outer(ones((2, 2)), ones(2))", "must each have one axis"),
        ("qr(ones((2, 2)), mode='r')", "mode must be one of 'reduced', 'complete'"),
        ("lu_solve(ones((2, 2)), ones(2))", "the pair that lu_factor gives"),
        ("lu_solve((ones((2, 2)), [0]), ones(2))", "do not belong"),
        ("lu_solve((ones((2, 2)), [1, 2]), ones(2)).tolist()", "count from 0"),
        ("lstsq(ones((2, 2)), ones(2), 1)", "rcond must be below 1"),
        ("matrix_norm(ones((2, 2)), ord=3)", "'fro', 'nuc', or 1, 2 or inf"),
        ("norm(ones(2), 'nuc')", "for two axes, but there are 1"),
        ("norm(ones((2, 2, 2)), 1)", "for one or two axes, but there are 3"),
        ("vector_norm(ones(0), ord=-1)", "no smallest"),
        ("inv(ones((50000, 50000)))", "too large for LAPACK"),
        ("svd(ones((50000, 2)))", "50000 by 50000 is too large"),
        ("eigh(ones((30000, 30000)))", "too large for LAPACK"),
    ],
)
def test_a_bad_argument_is_explained(call, message):
    with pytest.raises(frit.Error, match=message):
        eval(call, vars(linalg) | {"ones": frit.ones})


@pytest.mark.parametrize("n", [2, 3, 4])
def test_small_matrices_fuse_with_their_neighbours(n):
    a = frit.asarray(normal(5000, n, n) / 9 + np.eye(n, dtype="float32"))
    b = frit.asarray(normal(5000, n, 1))
    assert launches(frit.exp(linalg.det(a * 2))) == 1
    for result in (linalg.solve(a * 2, b - 1) + b, linalg.cholesky(a * 2) + a):
        assert "LAPACK" not in frit.explain(result)
        assert launches(result) <= (2 if n < 4 else 3)  # The check parts two of them.
    assert launches(linalg.cross(a[:, :1, 0] * frit.ones(3), b[:, :1, 0] * frit.ones(3)) + 1) == 1


def test_a_solves_gradient_uses_its_factors_again():
    a = frit.asarray(normal(9, 9))
    gradient = frit.grad(lambda x: frit.sum(linalg.solve(x, a[0])))(a)
    assert frit.explain(gradient).count("getrf") == 1


@pytest.mark.parametrize("device", gpus(), ids=str)
def test_devices_solve_small_systems_themselves_and_send_large_ones_to_the_host(device):
    if "LAPACK: missing" in frit.info():
        pytest.skip("this machine has no LAPACK")
    for n in (3, 6):
        a = normal(2, n, n) + 5 * np.eye(n, dtype="float32")
        inverse = linalg.inv(frit.asarray(a, device=device))
        steps = frit.explain(inverse)
        assert ("LAPACK's getrf" in steps) == (n > 4)
        assert inverse.device == device
        assert_close(inverse.to_device("cpu"), np.linalg.inv(a))
    assert "to cpu" in steps
    with pytest.raises(linalg.LinAlgError, match=r"\(1, 7\)"):
        frit.eval(linalg.inv(frit.asarray(with_two_singular(2), device=device)))


def test_threads_may_factorise_large_and_small_matrices_at_once():
    def error_at(n):
        a = normal(1 + 100 // n, n, n, dtype="float64") + n * np.eye(n)
        return np.abs(np.asarray(linalg.inv(a)) @ a - np.eye(n)).max()

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(error_at, [6, 250, 20] * 6)) < 1e-12


def test_lapack_is_opened_on_first_use_and_works_after_a_fork():
    code = """import os, pathlib, frit
def is_open():
    return any(name in pathlib.Path('/proc/self/maps').read_text() for name in ('blas', 'lapack'))
def solves():
    return frit.sum(frit.linalg.inv(frit.eye(300) * 2)).item() == 150
print(frit.linalg.inv(frit.eye(2)).tolist(), is_open(), solves(), is_open(), flush=True)
if os.fork() == 0:
    os._exit(0 if solves() else 1)
print(os.wait()[1], solves())"""
    found = run_python(code, OMP_NUM_THREADS="3", PYTHONWARNINGS="ignore")
    assert found == "[[1.0, 0.0], [0.0, 1.0]] False True True\n0 True\n"

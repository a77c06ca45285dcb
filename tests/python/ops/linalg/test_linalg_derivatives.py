"""frit.linalg's derivatives, beside PyTorch's and finite differences, and under each transform."""

import numpy as np
import pytest

import frit
from autodiff.test_every_derivative import (
    backward_of,
    check_first_order,
    forward_of,
    like,
    looped,
    on_tensors,
    values_and_gradients,
)
from frit import linalg
from support import assert_close, slope_at

# `a` and `b` are square, `p` is positive definite, and `t` is tall. A vector's phase is arbitrary,
# so only sizes and projections are taken of it. Each call runs in frit, and in PyTorch with the
# spelling that follows it, if there is one.
SMALL_TOO = {
    "solve(a, b)": None,
    "solve(a, b[0])": None,
    "inv(a)": None,
    "det(a)": None,
    "slogdet(a)": None,
    "cholesky(p)": None,
    "cholesky(p, upper=True)": None,
    "solve_triangular(p, b, lower=True)": "solve_triangular(p, b, upper=False)",
    "solve_triangular(a, b, trans='C', unit_diagonal=True)": (
        "solve_triangular(H(a), b, upper=False, unitriangular=True)"
    ),
}
OTHERS = {
    "cross(a[:, :3], b[:1, :3])": None,
    "expm(a)": "matrix_exp(a)",
    "matrix_power(a, -2)": None,
    "lu_factor(t)[0]": None,
    "lu_factor(t.mT)[0]": None,
    "lu_solve(lu_factor(a), b, trans=2)": "solve(H(a), b)",
    "qr(t)": None,
    "qr(t.mT)": None,
    "projection(qr(t, mode='complete').Q[:, 3:])": "identity - projection(qr(t).Q)",
    "eigvalsh(p)": None,
    "abs(eigh(p).eigenvectors)": None,
    "eigvals(a)": None,
    "abs(eig(a).eigenvectors)": None,
    "svdvals(t)": None,
    "[abs(x) for x in svd(t, full_matrices=False)]": None,
    "[abs(x) for x in svd(t.mT, full_matrices=False)]": None,
    "(found := svd(a)).U @ found.Vh": None,
    "projection(H(svd(t.mT).Vh[3:]))": "identity - pinv(t.mT) @ t.mT",
    "pinv(t)": None,
    "pinv(t.mT)": None,
    "pinv(a[:, :2] @ b[:2])": None,
    "lstsq(t, b)[:2]": "lstsq(t, b, driver='gelsd')[:2]",
    "lstsq(t.mT, b[:3])[::3]": "pinv(t.mT) @ b[:3], svdvals(t)",
    "vector_norm(a, axis=0, ord=-1.5)": None,
    "matrix_norm(a, ord='nuc') + matrix_norm(a, ord=1)": None,
}
CALLS = [(call, 3) for call in SMALL_TOO] + [(call, 5) for call in SMALL_TOO | OTHERS]


def function_of(call, library=frit):
    def adjoint(x):
        return library.conj(x.mT)

    def function(a, b):
        identity = library.eye(a.shape[0], dtype=a.dtype)
        names = {"a": a, "b": b, "t": a[:, :3], "p": a @ adjoint(a) + identity}
        names |= {"H": adjoint, "projection": lambda x: x @ adjoint(x), "identity": identity}
        result = eval(call, vars(library.linalg) | names)
        return list(result) if isinstance(result, list | tuple) else [result]

    return function


def inputs_for(n, dtype, seed=1):
    re, im = np.random.default_rng(seed).standard_normal((2, 2, n, n)) / 2
    a, b = re + 1j * im if dtype == "complex128" else re
    return [frit.asarray(a + np.diag(np.linspace(1, 3, n))[::-1]), frit.asarray(b)]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("call", "n"), CALLS)
def test_values_and_gradients_are_pytorchs(call, n, dtype):
    torch = pytest.importorskip("torch")
    inputs = inputs_for(n, dtype)
    results, pullback = frit.vjp(function_of(call), *inputs)
    theirs = [torch.tensor(np.array(x), requires_grad=True) for x in inputs]
    expected = function_of((SMALL_TOO | OTHERS)[call] or call, torch)(*theirs)
    cotangents = like(np.random.default_rng(2), results)
    if call == "eigvals(a)":  # Their order is arbitrary, so the cotangent must go with the value.
        cotangents = [results[0] * results[0]]
        given = [expected[0].detach() ** 2]
        results, expected = [frit.sum(cotangents[0])], expected
        assert_close(results[0], given[0].sum().numpy(), 1e-10)
    else:
        given = [torch.tensor(np.array(x)) for x in cotangents]
        for found, wanted in zip(results, expected, strict=True):
            assert_close(found, wanted.detach().resolve_conj().numpy(), 1e-10)
    total = sum((g.conj() * y).real.sum() for g, y in zip(given, expected, strict=True))
    gradients = torch.autograd.grad(total, theirs, materialize_grads=True)
    for found, wanted in zip(pullback(cotangents), gradients, strict=True):
        assert_close(found, wanted.resolve_conj().numpy(), 1e-9)


@pytest.mark.parametrize(("call", "n"), CALLS)
def test_both_modes_match_finite_differences_to_second_order(call, n):
    f, inputs, generator = function_of(call), inputs_for(n, "complex128"), np.random.default_rng(3)
    check_first_order(generator, on_tensors(f), inputs)
    cotangents = like(generator, f(*inputs))
    check_first_order(generator, on_tensors(backward_of(f, 2)), inputs + cotangents)


@pytest.mark.parametrize("call", ["expm(a)", "det(a)", "solve(a, b)", "cholesky(p)", "svdvals(a)"])
def test_third_derivatives_match_finite_differences(call):
    f, inputs, generator = function_of(call), inputs_for(5, "float64"), np.random.default_rng(4)
    second = forward_of(backward_of(f, 2), 3)
    inputs += like(generator, f(*inputs))
    check_first_order(generator, on_tensors(second), inputs + like(generator, inputs))


@pytest.mark.parametrize(("call", "n"), CALLS)
def test_vmap_scan_and_checkpoint_match_a_loop(call, n):
    f = function_of(call)
    first, second = inputs_for(n, "float64"), inputs_for(n, "float64", 5)
    stacks = [frit.stack(pair) for pair in zip(first, second, strict=True)]

    def scanned(*xs):
        return list(frit.scan(lambda _, x: (None, f(*x)), None, xs)[1])

    ways = [(scanned, (0, 0)), (frit.vmap(frit.checkpoint(f), (0, None)), (0, None))]
    for transformed, axes in [*ways, (frit.vmap(f, (None, 0)), (None, 0))]:
        inputs = [first[i] if axis is None else stacks[i] for i, axis in enumerate(axes)]
        expected = values_and_gradients(looped(f, axes), inputs)
        for x, y in zip(values_and_gradients(transformed, inputs), expected, strict=True):
            assert_close(x, y, 1e-10)


def rotated(*values):
    q = np.linalg.qr(np.random.default_rng(6).standard_normal((len(values),) * 2)).Q
    return q * values @ q.T


WEIGHTS = np.random.default_rng(7).standard_normal((5, 5))
REPEATED = {
    "frit.sum(frit.log(eigvalsh(h)))": (1, 1, 1, 1, 1),
    "frit.sum(eigh(h).eigenvalues ** 3)": (1, 1, 2, 2, 2),
    "frit.sum((v := eigh(h).eigenvectors[:, :2]) @ v.T * weights)": (1, 1, 2, 2, 2),
    "frit.sum(frit.real(eigvals(a) ** 2))": (1, 1, 2, 2, 2),
    "matrix_norm(a, ord='nuc')": (1, 1, 1, -1, 2),
    "frit.sum(svd(a).U @ svd(a).Vh * weights)": (1, 1, 1, -1, 2),
    "frit.sum(svdvals(a) ** 2)": (1, 1, 0, 0, 0),
    "frit.sum((u := svd(a[:, :4]).U[:, :2]) @ u.T * weights)": (1, 1, 0, 0, 0),
    "frit.sum(pinv(a) * weights)": (1, 1, 1, 1, 1),
    "frit.sum(pinv(a, rtol=0.6) * weights)": (2, 2, 2, 1, 0.5),
    "frit.sum(lstsq(a, weights, 0.6).solution)": (2, 2, 2, 1, 1),
    "frit.sum(expm(a) * weights)": (1, 1, 1, 1, 1),
}


@pytest.mark.parametrize("call", REPEATED)
def test_repeated_values_give_the_gradient_that_the_function_has(call):
    def f(a):
        names = {"frit": frit, "a": a, "h": (a + a.T) / 2, "weights": frit.asarray(WEIGHTS)}
        return [eval(call, vars(linalg) | names)]

    for a in (np.diag(np.array(REPEATED[call], float)), rotated(*REPEATED[call])):
        check_first_order(np.random.default_rng(8), on_tensors(f), [frit.asarray(a)])


def test_a_function_of_a_matrix_has_a_finite_gradient_at_repeated_values():
    def squared(a):
        values, vectors = linalg.eigh(a)
        return frit.sum(vectors * values**2 @ vectors.T * frit.asarray(WEIGHTS))

    a = np.diag([1.0, 1, 2, 3, 4])
    symmetric = (WEIGHTS + WEIGHTS.T) / 2
    expected = a @ symmetric + symmetric @ a
    expected[0, 1] = expected[1, 0] = 0  # What the manual says is left out.
    assert_close(slope_at(squared, a), expected, 1e-12)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 30])
def test_the_determinant_of_a_singular_matrix_has_its_cofactors_as_gradient(n):
    general = np.random.default_rng(n).standard_normal((n, n)) / n**0.5
    general[:, n // 2] = 0
    for a in (general, np.eye(n, k=1), np.ones((n, n)), np.zeros((n, n))):
        minors = [
            [(-1) ** (i + j) * np.linalg.det(np.delete(np.delete(a, i, 0), j, 1)) for j in range(n)]
            for i in range(n)
        ]
        assert_close(slope_at(linalg.det, a), minors, 1e-13)


def test_a_norms_gradient_is_zero_where_its_elements_are():
    for order in (0.5, 1, 2, 3, np.inf):
        assert slope_at(lambda x, p=order: linalg.vector_norm(x, ord=p), np.zeros(2)).tolist() == [
            0,
            0,
        ]
        found = slope_at(lambda x, p=order: linalg.vector_norm(x, ord=p), np.array([0, -2.0]))
        assert_close(found, [0, -1], 1e-15)


@pytest.mark.parametrize("a", [[[0.0, 1], [-1, -2]], [[1.0, 1], [0, 1]], np.eye(3, k=1)])
def test_a_defective_matrix_has_no_derivative_of_its_eigenvalues(a):
    with pytest.raises(ValueError, match="eigvals: the matrix is defective"):
        slope_at(lambda x: frit.sum(linalg.eigvals(x) ** 2).real, np.array(a)).tolist()


@pytest.mark.parametrize("scale", [1e-20, 1e24])
def test_the_gradient_of_a_fit_keeps_to_the_scale_of_its_data(scale):
    a, b = frit.array([[1, 0], [0, 1], [1, 1]]) * scale, frit.array([1, 2, 0]) * scale
    found = frit.grad(lambda x: linalg.lstsq(x, b).solution.sum())(a) * scale
    np.testing.assert_allclose(found, np.array([[1, 0], [1, 0], [-1, -3]]) / 3, atol=1e-6)


def test_the_gradient_of_an_exact_fit_loses_only_the_condition_number():
    left = np.linalg.qr(np.random.default_rng(9).standard_normal((6, 3))).Q
    a = left @ rotated(1, 1e-4, 1e-8)
    x = np.array([1.0, -2, 3])
    expected = -np.outer(np.linalg.pinv(a).sum(0), x)
    found = slope_at(lambda m: linalg.lstsq(m, a @ x).solution.sum(), a)
    np.testing.assert_allclose(found, expected, atol=1e-6 * abs(expected).max())

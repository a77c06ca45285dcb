"""`jacfwd`, `jacrev` and `hessian`."""

import numpy as np
import pytest
import torch

import frit
from support import assert_close, normal

both_modes = pytest.mark.parametrize("jacobian", [frit.jacfwd, frit.jacrev])
W, V = normal(2, 3, dtype="float64"), normal(3, seed=1, dtype="float64")


def network(library):
    def f(parameters, scale):
        y = library.tanh(parameters["w"] @ parameters["v"]) * scale
        return {"y": y, "rest": (library.outer(y, parameters["v"]), library.sum(y**3))}

    return f


def assert_trees_close(found, expected):
    if isinstance(expected, torch.Tensor):
        return assert_close(found, expected, 1e-12)
    assert (type(found), len(found)) == (type(expected), len(expected))
    for key in expected if isinstance(expected, dict) else range(len(expected)):
        assert_trees_close(found[key], expected[key])


@pytest.mark.parametrize("argnums", [0, 1, (1, 0)])
@pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_nested_structures_match_torch(name, argnums):
    def run(library, transforms):
        arguments = {"w": library.asarray(W), "v": library.asarray(V)}, library.asarray(V[:2])
        return getattr(transforms, name)(network(library), argnums)(*arguments)

    assert_trees_close(run(frit, frit), run(torch, torch.func))


@pytest.mark.parametrize("transform", [frit.jacfwd, frit.jacrev, frit.hessian])
def test_aux_comes_back_as_it_is_and_the_function_runs_once_on_values(transform):
    seen = []

    def f(x, *, power):
        seen.append(x.tolist())
        return frit.sum(x[x > 0] ** power), {"twice": 2 * x, "note": "text"}

    found, aux = transform(f, has_aux=True)(frit.asarray([-1.0, 2]), power=3)
    assert found.tolist() == ([[0, 0], [0, 12]] if transform is frit.hessian else [0, 12])
    assert (np.asarray(aux["twice"]).tolist(), aux["note"], seen) == ([-2, 4], "text", [[-1, 2]])


@both_modes
def test_a_random_draw_is_the_same_for_every_row(jacobian):
    found = jacobian(lambda x: x * frit.random.uniform(()))(frit.ones(4))
    assert len(set(frit.diagonal(found).tolist())) == 1


@both_modes
def test_it_nests_with_other_transforms_and_goes_through_loops(jacobian):
    x = frit.asarray(W)
    assert_close(frit.vmap(jacobian(frit.sin))(x), np.cos(W)[:, None] * np.eye(3), 1e-14)
    assert_close(frit.grad(lambda v: frit.trace(jacobian(frit.sin)(v)))(x[0]), -np.sin(W[0]), 1e-14)
    assert_close(jacobian(jacobian(jacobian(lambda s: s**4)))(x[0, 0]), 24 * W[0, 0], 1e-14)
    stepped = jacobian(lambda v: frit.fori_loop(0, 3, lambda _, u: x.T @ x @ u, v))(x[0])
    assert_close(stepped, np.linalg.matrix_power(W.T @ W, 3), 1e-13)


@both_modes
def test_empty_tensors_and_constants_have_jacobians(jacobian):
    assert jacobian(lambda x: x[:0])(frit.ones(3)).shape == (0, 3)
    assert jacobian(lambda x: x.sum() + frit.ones(2))(frit.ones(0)).shape == (2, 0)
    assert jacobian(lambda x: frit.ones(2))(1.0).tolist() == [0, 0]


@both_modes
def test_a_holomorphic_function_has_its_complex_derivative(jacobian):
    z = V + 1j * W[0]
    assert_close(jacobian(frit.sin, holomorphic=True)(z), np.diag(np.cos(z)), 1e-14)
    with pytest.raises(frit.errors.TypeError, match="Set holomorphic"):
        jacobian(frit.sin)(z)
    with pytest.raises(frit.errors.TypeError, match="holomorphic is set"):
        jacobian(frit.abs, holomorphic=True)(z)


@both_modes
def test_what_has_no_derivative_is_an_error(jacobian):
    for f, x in [(frit.argmax, V), (frit.sin, 1)]:
        with pytest.raises(frit.errors.TypeError, match=f"{jacobian.__name__}: .*int64"):
            jacobian(f)(x)
    with pytest.raises(frit.errors.TypeError, match="must return a pair"):
        jacobian(frit.sin, has_aux=True)(V)

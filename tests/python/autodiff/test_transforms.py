"""vjp, jvp, vmap and checkpoint: their arguments, how they nest, and what they cost."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest

import frit
from frit import Tensor
from fuzz import generator, program
from support import FULL, assert_close, assert_same, normal, to_numpy

Function = Callable[..., Any]


def wide(*shape: int, seed: int = 0) -> Tensor:
    return frit.asarray(normal(*shape, seed=seed, dtype="float64"))


def test_vjp_takes_trees_and_its_pullback_can_be_used_again() -> None:
    def f(p: Any, scale: Tensor) -> Any:
        return {"product": p["x"] * p["y"][0] * scale, "rest": (p["x"] > 0, None, p["x"])}

    result, pullback = frit.vjp(f, {"x": frit.asarray([2.0]), "y": [3.0, 4.0]}, 5.0)
    assert (result["product"].tolist(), result["rest"][1]) == ([30], None)
    for u in (1, -2):
        cotangent = {"rest": (np.zeros(1), None, np.ones(1)), "product": np.full(1, u)}
        by_p, by_scale = pullback(cotangent)
        assert by_p["x"].tolist() == [15 * u + 1]
        assert [x.item() for x in (*by_p["y"], by_scale)] == [10 * u, 0, 6 * u]


def test_jvp_takes_trees_and_gives_zeros_for_constants() -> None:
    def f(p: Any, y: Tensor) -> Any:
        return [p["x"] * y, frit.astype(y, frit.int32), frit.stop_gradient(y), y]

    results, changes = frit.jvp(f, ({"x": 2.0}, 3.0), [{"x": 10}, 1])
    assert [y.item() for y in results] == [6, 3, 3, 3]
    assert [dy.item() for dy in changes] == [32, 0, 0, 1]
    assert changes[1].dtype == frit.int32


def test_jvp_costs_what_the_derivative_written_by_hand_costs() -> None:
    x, dx, w = wide(8, 8), wide(8, 8, seed=1), wide(8, 8, seed=2)
    before = frit.stats()
    frit.eval(frit.jvp(lambda x: frit.tanh(x @ w), (x,), (dx,)))
    after = frit.stats()
    assert (after.matmuls - before.matmuls, after.launches - before.launches) == (2, 2)


def test_jvp_of_a_holomorphic_function_has_no_conjugate() -> None:
    assert frit.jvp(frit.square, (1 + 2j,), (3 - 1j,))[1].item() == 2 * (1 + 2j) * (3 - 1j)


def test_vmap_takes_axes_for_trees() -> None:
    x, y, z = normal(2, 5, 3), normal(2, 3, seed=1), normal(5, seed=2)

    def f(p: Any, name: str, *, shift: Tensor) -> Any:
        assert (p["x"].shape, p["y"] is y, name, shift.shape) == ((2, 3), True, "same", ())
        return p["x"] * p["y"] + shift, {"shared": frit.sum(y), "number": 7}

    axes = (-1, {"shared": None, "number": 0})
    mapped = frit.vmap(f, ({"y": None, "x": -2}, None), axes)
    first, rest = mapped({"x": x, "y": y}, "same", shift=z)
    assert_close(first, x.transpose(0, 2, 1) * y[..., None] + z)
    assert_close(rest["shared"], y.sum())
    assert rest["number"].tolist() == [7] * 5


@pytest.mark.parametrize("count", [0, 1])
def test_vmap_takes_a_batch_of_none_or_one(count: int) -> None:
    x, w = wide(count, 3), wide(3, 2, seed=1)
    f = frit.vmap(lambda x, w: frit.tanh(x[::-1] @ w), (0, None))
    found = frit.value_and_grad(lambda x, w: frit.sum(f(x, w)), (0, 1))(x, w)
    wanted = frit.value_and_grad(lambda x, w: frit.sum(frit.tanh(x[:, ::-1] @ w)), (0, 1))(x, w)
    assert f(x, w).shape == (count, 2)
    for p, q in zip((found[0], *found[1]), (wanted[0], *wanted[1]), strict=True):
        assert_close(p, q, 1e-12)


@pytest.mark.parametrize("seed", range(600 if FULL else 60))
def test_an_example_in_a_batch_has_the_bits_that_it_has_alone(seed: int) -> None:
    # A library's order of addition depends on the sizes, and vmap refuses the other two.
    others = ("product", "window", "shaped_by_values", "backward")
    lines = [x._replace(evaluated=False) for x in generator.generate(seed, without=others)]
    given = program.run(lines[: generator.INPUTS])

    def run(*inputs: Tensor) -> list[Tensor]:
        return list(program.run(lines, given=dict(zip(given, inputs, strict=True))).values())

    first = list(given.values())
    axes = [-1 if (seed % 15 + 1) >> i & 1 else None for i in range(4)]
    second = [x if axis is None else frit.roll(x, 1) for x, axis in zip(first, axes, strict=True)]
    batch = [
        x if axis is None else frit.stack([x, y], axis=axis)
        for x, y, axis in zip(first, second, axes, strict=True)
    ]
    found = frit.vmap(run, axes)(*batch)
    frit.eval(found)
    for both, alone in zip(found, run(*second), strict=True):
        assert_same(both[1], to_numpy(alone))


def test_nested_vmaps_keep_their_batch_axes_apart() -> None:
    x, y = wide(3, 4), wide(5, 4, seed=1)
    table = frit.vmap(lambda p: frit.vmap(lambda q: p @ q - p[0])(y))(x)
    assert_close(table, x @ y.T - x[:, :1], 1e-12)


def test_vmap_fuses_and_makes_one_matmul_for_the_batch() -> None:
    x, w = frit.asarray(normal(64, 32)), frit.asarray(normal(16, 32, seed=1))

    def softmax(row: Tensor) -> Tensor:
        e = frit.exp(row - frit.max(row))
        return e / frit.sum(e)

    before = frit.stats().launches
    frit.eval(frit.vmap(softmax)(x))
    assert frit.stats().launches - before == 1
    assert frit.explain(frit.vmap(lambda row: w @ row)(x)) == frit.explain(x @ w.T)


def peak_of(work: Callable[[], object]) -> int:
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    frit.eval(work())
    return frit.stats().peak_bytes - before


def test_the_gradient_of_an_unbatched_argument_is_never_batched() -> None:
    x, tokens = frit.asarray(normal(64, 128)), frit.asarray(np.arange(64) % 5)
    weights = [frit.asarray(normal(128, 128, seed=seed)) for seed in (1, 2)]

    def loss(weights: list[Tensor]) -> Tensor:
        w, table = weights
        return frit.sum(frit.vmap(lambda x, i: frit.tanh(w @ x + table[i]) @ w)(x, tokens))

    assert peak_of(lambda: frit.grad(loss)(weights)) < 10 * 128 * 128 * 4


def test_nor_is_that_of_a_shared_filter() -> None:
    x, w = frit.asarray(normal(64, 32, 3, 3)), frit.asarray(normal(32, 32, 3, 3, seed=1))
    derivative = frit.grad(lambda w: frit.sum(frit.vmap(lambda x: frit.tanh(frit.conv2d(x, w)))(x)))
    assert peak_of(lambda: derivative(w)) < 16 * w.size * 4


def test_a_bad_index_under_vmap_and_checkpoint_is_an_index_error() -> None:
    x, index = wide(2, 3), frit.asarray([1, 7])
    with pytest.raises(IndexError, match=r"7.*3"):
        frit.eval(frit.vmap(lambda row, i: row[i])(x, index))
    with pytest.raises(IndexError, match=r"7.*3"):
        frit.eval(frit.checkpoint(lambda x, i: x[:, i])(x, index))


# Each turns a function from a vector and a matrix to a vector into another such.
def by_vjp(f: Function) -> Function:
    def g(x: Tensor, w: Tensor) -> Tensor:
        dx, dw = frit.vjp(f, x, w)[1](frit.cos(x))
        return frit.asarray(dx + dw[0])

    return g


def by_grad(f: Function) -> Function:
    return lambda x, w: frit.grad(lambda v: frit.sum(f(x, v) * x))(w)[1]


def by_jvp(f: Function) -> Function:
    return lambda x, w: frit.jvp(lambda y: f(y, w), (x,), (x * w[0],))[1]


def by_vmap(f: Function) -> Function:
    return lambda x, w: frit.mean(frit.vmap(lambda row: f(row * x, w))(w), axis=0)


def by_checkpoint(f: Function) -> Function:
    return lambda x, w: frit.checkpoint(lambda y: f(y, w))(x)


# The same without vjp's closure, jvp, vmap and checkpoint.
def vjp_by_grad(f: Function) -> Function:
    def g(x: Tensor, w: Tensor) -> Tensor:
        dx, dw = frit.grad(lambda y, v: f(y, v) @ frit.cos(x), (0, 1))(x, w)
        return frit.asarray(dx + dw[0])

    return g


def jvp_by_rows(f: Function) -> Function:
    def g(x: Tensor, w: Tensor) -> Tensor:
        rows = [frit.grad(lambda y, i: f(y, w)[i])(x, i) for i in range(2)]
        return frit.stack(rows) @ (x * w[0])

    return g


def vmap_by_loop(f: Function) -> Function:
    return lambda x, w: (f(w[0] * x, w) + f(w[1] * x, w)) / 2


WRAPPERS: dict[str, tuple[Callable[[Function], Function], ...]] = {
    "vjp": (by_vjp, vjp_by_grad),
    "grad": (by_grad, by_grad),
    "jvp": (by_jvp, jvp_by_rows),
    "vmap": (by_vmap, vmap_by_loop),
    "checkpoint": (by_checkpoint, lambda f: f),
}


@pytest.mark.parametrize("order", list(itertools.product(WRAPPERS, repeat=3)), ids=" of ".join)
def test_transforms_nest_in_every_order(order: tuple[str, ...]) -> None:
    def result(version: int) -> list[Tensor]:
        f: Function = lambda x, w: frit.sin(w.T @ x) * x[::-1]  # noqa: E731
        for name in reversed(order):
            f = WRAPPERS[name][version](f)
        x, w = frit.track(wide(2)), frit.track(wide(2, 2, seed=1))
        y = f(x, w)
        gradients = frit.backward(frit.sum(y))
        return [y, gradients[x], gradients[w]]

    for found, expected in zip(result(0), result(1), strict=True):
        assert_close(found, expected, 1e-11)


def test_jacobians_and_hessians_come_from_mapping_the_two_modes() -> None:
    a, x, basis = normal(3, 3, dtype="float64"), wide(3, seed=1), frit.eye(3, dtype=frit.float64)
    derivative = frit.grad(lambda x: x @ (a @ x))
    assert_close(frit.vmap(frit.vjp(derivative, x)[1])(basis)[0], a + a.T, 1e-12)
    assert_close(frit.vmap(lambda v: frit.jvp(derivative, (x,), (v,))[1])(basis), a + a.T, 1e-12)


@pytest.mark.parametrize("inner", [lambda f: f, frit.checkpoint, frit.vmap])
def test_a_pullback_serves_in_later_transforms(inner: Callable[[Function], Function]) -> None:
    x, w = wide(3), frit.track(wide(3, seed=1))
    pullback = frit.vjp(inner(lambda x, w: frit.sin(x) * w), x, w)[1]
    assert_close(frit.grad(lambda u: frit.sum(pullback(u)[0]))(x), frit.cos(x) * w, 1e-12)
    assert_close(frit.backward(frit.sum(pullback(x)[0]))[w], frit.cos(x) * x, 1e-12)


@pytest.mark.parametrize("transform", [frit.vmap, frit.checkpoint])
def test_what_is_not_recorded_stays_unrecorded(transform: Function) -> None:
    def f(x: Tensor) -> Tensor:
        with frit.no_grad():
            constant = x * x
        return x * constant * frit.stop_gradient(x)

    x = frit.track(frit.asarray([2.0, 3.0]))
    assert frit.backward(frit.sum(transform(f)(x)))[x].tolist() == [8, 27]
    with frit.no_grad():
        y = transform(f)(x)
        assert frit.grad(lambda x: frit.sum(transform(f)(x)))(x).tolist() == [8, 27]
    assert frit.backward(frit.sum(y * x))[x].tolist() == [16, 81]


def test_backward_inside_vmap_gives_per_example_gradients() -> None:
    x, w = wide(5, 3), frit.track(wide(3, seed=1))
    found = frit.vmap(lambda row: frit.backward(frit.sin(row @ w))[w])(x)
    assert_close(found, frit.cos(x @ w)[:, None] * x, 1e-12)


def block(x: Tensor, w: Tensor) -> Tensor:
    for _ in range(4):
        x = frit.tanh(x @ w) + x
    return (x @ w) * (x @ w.T) + x


def test_checkpoint_keeps_only_its_result() -> None:
    x, w = frit.asarray(normal(512, 32)), frit.track(frit.asarray(normal(32, 32, seed=1) / 8))

    def kept_by(f: Function) -> tuple[int, Tensor]:
        before = frit.stats().bytes_in_use
        loss = frit.sum(f(x))
        frit.eval(loss)
        return (frit.stats().bytes_in_use - before) // (x.size * 4), frit.backward(loss)[w]

    plain, expected = kept_by(lambda x: block(x, w))
    frit.eval(expected)
    kept, found = kept_by(frit.checkpoint(lambda x: block(x, w)))
    assert kept == 1 < 6 <= plain
    assert_same(found, expected)


@pytest.mark.parametrize("how", ["plain", "shared weights", "grad of vmap", "vmap of grad"])
def test_checkpoint_lowers_the_peak_of_a_deep_model(how: str) -> None:
    x = frit.asarray(normal(2, 256, 32))
    weights = [frit.asarray(normal(32, 32, seed=seed) / 64) for seed in range(16)]

    def peak(f: Function) -> int:
        def loss(weights: list[Tensor], h: Tensor) -> Tensor:
            for w in weights:
                h = f(h, weights[0] if how == "shared weights" else w)
            return frit.sum(h)

        step = {
            "grad of vmap": frit.grad(lambda w, x: frit.sum(frit.vmap(loss, (None, 0))(w, x))),
            "vmap of grad": frit.vmap(frit.grad(loss), (None, 0)),
        }.get(how, frit.value_and_grad(loss))
        return peak_of(lambda: step(weights, x))

    assert peak(frit.checkpoint(block)) < peak(block) / 3


def test_checkpoint_calls_once_so_draws_and_closures_cannot_change() -> None:
    scales = [frit.asarray(2.0)]

    def dropout(x: Tensor, rate: float, *, label: str) -> Any:
        return {label: x * (frit.random.uniform(x.shape) > rate) * scales.pop(), "rate": rate}

    x = frit.track(frit.ones(100))
    result = frit.checkpoint(dropout)(x, 0.5, label="kept")
    assert (result["rate"], set(result["kept"].tolist())) == (0.5, {0, 2})
    assert_same(frit.backward(frit.sum(result["kept"]))[x], result["kept"])


def escaped() -> Tensor:
    kept = []
    frit.vmap(lambda x: kept.append(x + 1))(frit.ones((2, 3)))
    return kept[0]


ERRORS = [
    ("frit.vmap(lambda y: y if y[0] > 0 else -y)(x)", ValueError, "no value.*vmap"),
    ("frit.checkpoint(print)(x)", ValueError, "no value.*checkpoint"),
    ("frit.vmap(frit.explain)(x)", ValueError, "explain.*no value"),
    ("(escaped() * x).tolist()", ValueError, "no value.*keeping"),
    ("frit.vmap(lambda y: y + escaped())(x)", ValueError, "vmap.*kept from another"),
    ("frit.vmap(frit.add)(x, x.T)", ValueError, r"vmap.*\(2, 3\).*\(3, 2\).*2 != 3"),
    ("frit.vmap(frit.exp, 2)(x)", ValueError, "vmap: axis 2"),
    ("frit.vmap(frit.exp, 2**70)(x)", ValueError, "vmap: axis"),
    ("frit.vmap(frit.exp)(x[0, 0])", ValueError, r"vmap.*\(\)"),
    ("frit.vmap(frit.exp, None)(x)", ValueError, "vmap: no tensor is mapped"),
    ("frit.vmap(frit.exp, (0, 0))(x)", ValueError, "in_axes.*of 2.*of 1"),
    ("frit.vmap(frit.exp, 0.0)(x)", TypeError, "in_axes.*0.0"),
    ("frit.vmap(frit.exp, 0, 2)(x)", ValueError, "vmap: axis 2"),
    ("frit.vmap(frit.exp, 0, None)(x)", ValueError, "differs within the batch"),
    ("frit.vmap(lambda y: frit.reshape(y, (1,) * 63 + (3,)))(x)", ValueError, "vmap: 65 axes"),
    ("frit.vmap(lambda y: frit.backward(y[0]))(frit.track(x))", ValueError, "Use grad"),
    ("frit.vjp(frit.sum, x)[1](x)", ValueError, r"vjp: cotangent 0.*\(2, 3\).*\(\)"),
    ("frit.vjp(frit.exp, x)[1]([x, x])", ValueError, "vjp: the cotangent.*of 2.*leaf"),
    ("frit.vjp(frit.exp, frit.arange(3))", TypeError, "vjp.*int64"),
    ("frit.vjp(lambda y: np.asarray(y.tolist()), x)", TypeError, "vjp.*ndarray"),
    ("frit.jvp(frit.exp, x, x)", TypeError, r"jvp: primals.*\(x,\)"),
    ("frit.jvp(frit.exp, [x], [x > 0])", TypeError, "jvp: tangent 0 is bool.*float32"),
    ("frit.jvp(len, [{'a': x}], [{'b': x}])", ValueError, "jvp: tangents.*'b'.*'a'"),
]


@pytest.mark.parametrize(("call", "kind", "text"), ERRORS)
def test_errors_say_what_is_wrong(call: str, kind: type[Exception], text: str) -> None:
    x = frit.ones((2, 3))
    with pytest.raises(kind, match=text) as caught:
        eval(call, globals() | {"x": x})
    assert isinstance(caught.value, frit.Error)
    assert frit.vmap(frit.grad(frit.sum))(x).tolist() == x.tolist()


def test_transforms_do_not_nest_across_threads() -> None:
    def outer(x: frit.Tensor) -> Any:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(frit.grad(lambda y: x * y * y), x).result()

    with pytest.raises(ValueError, match="different threads"):
        frit.grad(outer)(3.0)


def test_vmap_leaves_a_shared_argument_as_it_was() -> None:
    def fill(buffer: frit.Tensor, value: frit.Tensor) -> frit.Tensor:
        buffer[0] = value
        return buffer

    shared = frit.zeros(2)
    assert frit.vmap(fill, in_axes=(None, 0))(shared, frit.ones(3)).tolist() == [[1, 0]] * 3
    assert shared.tolist() == [0, 0]


def test_a_shared_argument_is_still_the_tracked_leaf() -> None:
    derivatives = frit.vmap(lambda w, x: frit.backward(w * x)[w], in_axes=(None, 0))
    assert derivatives(frit.track(frit.asarray(2.0)), frit.arange(3.0)).tolist() == [0, 1, 2]

"""Derivatives and batches of loops, beside those of the unrolled loops."""

import numpy as np
import pytest

import frit
from frit import errors, nn
from frit._trees import leaves_of
from support import assert_close, assert_same, assigned, normal, run_python, unrolled
from support.unrolled import assert_trees


def tensor(*shape, seed=0):
    return frit.asarray(normal(*shape, seed=seed, dtype="float64") / 2)


# Each takes the module of loops, and tensors of shapes (3,), (4, 3) and (3, 3).
def recurrent(m, h, xs, w):
    def step(h, x):
        h = frit.tanh(h @ (w * 0.9) + x)
        return h, frit.sum(h * h)

    return m.scan(step, h, xs)


def backwards(m, h, xs, w):
    return m.scan(lambda c, x: (frit.sin(c * x), (c, x, w[0])), h, xs, reverse=True)[1]


def relayed(m, h, xs, w):
    """What it closes over reaches the last carry only after several steps."""

    def body(i, c):
        return frit.sin(c[0] + w[1]) * c[3][0], c[0] * h, c[1] * xs[i], c[3], c[4] + 1

    zeros = frit.zeros(3, dtype=frit.float64)
    return m.fori_loop(0, 4, body, (zeros, zeros, zeros, w, frit.asarray(0)))[2]


def written(m, h, xs, w):
    return m.fori_loop(1, 4, lambda i, c: assigned(c, i, frit.cos(c[i - 1] @ w) * h), xs)


def nested(m, h, xs, w):
    def outer(c, x):
        c, ys = m.scan(lambda d, row: (frit.sin(d * row + c * x), d), c, w)
        return c, ys[1]

    return m.scan(outer, h, xs)


def checkpointed(m, h, xs, w):
    step = frit.checkpoint(lambda c, x: (frit.exp(-frit.square(c @ w + x)), c))
    return m.scan(step, h, xs)


def inside_checkpoint(m, *arguments):
    return frit.checkpoint(lambda h, xs: recurrent(m, h, xs, arguments[2]))(*arguments[:2])


def transforms_inside(m, h, xs, w):
    def step(c, x):
        force = frit.grad(lambda q: frit.sum(frit.cos(q @ w) * x))(c)
        change = frit.jvp(frit.sin, (c,), (x,))[1]
        return frit.vmap(lambda row: frit.sum(row * force))(w) + change, None

    return m.scan(step, h, xs)[0]


def own_rules(m, h, xs, w):
    product = frit.custom_vjp(
        lambda a, b: a * b, lambda inputs, _, g: (g * frit.sin(inputs[1]), 3 * g * inputs[0])
    )

    def step(c, x):
        with frit.no_grad():
            constant = c * w[1]
        return product(c, w[0]) + frit.stop_gradient(c) * x + constant, None

    return m.scan(step, h, xs)[0]


def complex_carry(m, h, xs, w):
    return frit.abs(m.scan(lambda z, x: (z * (x + 1j * w[0]) + 1, None), h + 0j, xs)[0])


def scalar(f):
    return lambda *arguments: sum(frit.sum(frit.sin(y)) for y in leaves_of(f(*arguments)))


def gradient(f):
    return frit.grad(scalar(f), (0, 1, 2))


def tangent(f):
    return lambda *arguments: frit.jvp(f, arguments, [frit.cos(x) for x in arguments])


def batch_of(*in_axes):
    def transform(f):
        def batched(*arguments):
            pairs = zip(arguments, in_axes, strict=True)
            stacks = [x if axis is None else frit.stack([x, -x], axis=axis) for x, axis in pairs]
            return frit.vmap(f, in_axes)(*stacks)

        return batched

    return transform


def tracked(f):
    def run(*arguments):
        leaves = [frit.track(x) for x in arguments]
        gradients = frit.backward(scalar(f)(*leaves))
        return [gradients[x] for x in leaves]

    return run


TRANSFORMS = {
    "grad": gradient,
    "grad by the last": lambda f: frit.value_and_grad(scalar(f), 2),
    "backward": tracked,
    "jvp": tangent,
    "grad of grad": lambda f: gradient(gradient(f)),
    "backward of grad": lambda f: tracked(gradient(f)),
    "jvp of grad": lambda f: tangent(gradient(f)),
    "grad of jvp": lambda f: gradient(tangent(f)),
    "jvp of jvp": lambda f: tangent(tangent(f)),
    "vmap by the first": batch_of(0, None, None),
    "vmap by the others": batch_of(None, 1, 2),
    "vmap of vmap": lambda f: batch_of(None, 0, None)(batch_of(None, None, 0)(f)),
    "vmap of grad": lambda f: batch_of(0, None, None)(gradient(f)),
    "grad of vmap": lambda f: gradient(batch_of(0, 0, None)(f)),
    "jvp of vmap": lambda f: tangent(batch_of(0, None, 0)(f)),
    "vmap of jvp": lambda f: batch_of(None, 0, None)(tangent(f)),
}
PROGRAMS = [
    *(recurrent, backwards, relayed, written, nested, checkpointed, inside_checkpoint),
    *(transforms_inside, own_rules, complex_carry),
]


def both(program, transform):
    arguments = tensor(3), tensor(4, 3, seed=1), tensor(3, 3, seed=2)
    return [transform(lambda *xs, m=m: program(m, *xs))(*arguments) for m in (frit, unrolled)]


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_transform_of_a_loop_is_that_of_the_unrolled_loop(program, name):
    assert_trees(*both(program, TRANSFORMS[name]), tolerance=1e-11)


def test_a_third_derivative_is_that_of_the_unrolled_loop():
    assert_trees(*both(recurrent, lambda f: gradient(gradient(gradient(f)))), tolerance=1e-10)


def test_gradients_have_the_bits_of_the_unrolled_loop():
    def program(m, h, xs, w):
        return m.scan(lambda c, x: (frit.tanh(c[None] @ w + x)[0] * c, None), h, xs)[0]

    assert_trees(*both(program, gradient))


def test_the_gradient_of_lorenz_by_rk4_matches_finite_differences():
    def loss(start, rho):
        def f(s):
            return frit.stack([10 * (s[1] - s[0]), s[0] * (rho - s[2]) - s[1], s[0] * s[1] - s[2]])

        def step(_, s):
            k1 = f(s)
            k2 = f(s + 0.005 * k1)
            k3 = f(s + 0.005 * k2)
            return s + 0.01 / 6 * (k1 + 2 * k2 + 2 * k3 + f(s + 0.01 * k3))

        return frit.sum(frit.fori_loop(0, 50, step, start) ** 2)

    start, rho, h = tensor(3), tensor() + 28, 1e-6
    by_start, by_rho = frit.grad(loss, (0, 1))(start, rho)
    nudges = h * frit.eye(3, dtype=frit.float64)
    expected = [(loss(start + d, rho) - loss(start - d, rho)) / (2 * h) for d in nudges]
    assert_close(by_start, frit.stack(expected), 1e-6)
    assert_close(by_rho, (loss(start, rho + h) - loss(start, rho - h)) / (2 * h), 1e-6)


def test_a_model_in_the_body_trains_as_in_the_unrolled_loop():
    def train(m):
        frit.random.seed(0)
        embedding, layer = nn.Embedding(5, 4), nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4))
        parameters = [*embedding.parameters(), *layer.parameters()]
        optimizer = frit.optim.SGD(parameters, lr=0.1)
        for _ in range(7):
            tokens = frit.random.integers(0, 5, (3, 2))
            _, ys = m.scan(lambda h, t: (layer(h + embedding(t)),) * 2, frit.zeros((2, 4)), tokens)
            optimizer.step(frit.backward(frit.mean(frit.sin(ys))))
        return [frit.stop_gradient(each) for each in parameters]

    assert_trees(train(frit), train(unrolled), tolerance=1e-4)


def test_a_half_precision_gradient_is_summed_in_float32():
    def total(w):
        return frit.fori_loop(0, 512, lambda i, c: c + w, frit.zeros_like(w))

    assert float(frit.grad(total)(frit.ones((), dtype=frit.bfloat16))) == 512


def test_only_results_that_come_from_a_tracked_tensor_have_history():
    w = frit.track(tensor())
    free, bound = frit.fori_loop(0, 3, lambda i, c: (c[0] * 2, c[1] * w), (tensor(), tensor()))
    assert w in frit.backward(bound)
    with frit.no_grad():
        muted = frit.fori_loop(0, 3, lambda i, c: c * w, w)
    for result in (free, muted):
        with pytest.raises(errors.ValueError, match="no tracked tensor"):
            frit.backward(result)


def test_a_loop_without_steps_passes_its_cotangent_through():
    def loss(h, w):
        last, ys = frit.scan(lambda c, x: (c * w, c * w), h, frit.zeros(0))
        return frit.sum(3 * last) + frit.sum(ys)

    assert_trees(frit.grad(loss, (0, 1))(tensor(2), tensor()), (np.full(2, 3.0), np.float64(0)))


def test_a_custom_rule_may_read_a_tensor_that_an_outer_transform_differentiates():
    def outer(m, gain):
        scaled = frit.custom_vjp(lambda x: x * 1, lambda inputs, _, g: g * gain)
        return frit.grad(lambda x: m.fori_loop(0, 3, lambda i, c: scaled(c), x))(tensor())

    assert_close(frit.grad(lambda gain: outer(frit, gain))(tensor() * 0 + 2), 12.0)


def test_a_custom_rule_may_close_over_a_carry_unless_that_is_differentiated():
    def run(x, time):
        def body(_, carry):
            x, time = carry
            return frit.custom_vjp(lambda v: v * time, lambda inputs, _, g: 2 * g)(x), time + 1

        return frit.fori_loop(0, 3, body, (x, time))[0]

    one = frit.ones(())
    tracked = frit.track(one)
    assert_same(run(one, one), np.float32(1 * 2 * 3))
    assert_same(frit.backward(run(tracked, one))[tracked], np.float32(2**3))
    assert_same(frit.jvp(lambda x: run(x, one), [one], [one])[1], np.float32(2**3))
    assert_same(frit.grad(frit.grad(lambda x: run(x, one) ** 2))(one), np.float32(2 * 8 * 8))
    for differentiate in (frit.grad, lambda f: lambda x: frit.jvp(f, [x], [x])):
        for f in (lambda x: run(x, x), lambda time: run(one, time)):
            with pytest.raises(errors.ValueError, match="none of its inputs"):
                differentiate(f)(one)


def test_backward_in_the_body_cannot_reach_earlier_steps():
    w = frit.track(tensor())
    with pytest.raises(errors.ValueError, match="backward after the loop"):
        frit.fori_loop(0, 3, lambda i, c: frit.backward(c * w)[w], tensor())

    def descend(_, c):
        leaf = frit.track(c)
        return c - 0.25 * frit.backward(leaf * leaf)[leaf]

    assert_same(frit.fori_loop(0, 3, descend, 8.0), np.float32(1))


def root(a, m=frit):
    return m.while_loop(lambda x: frit.abs(x * x - a) > 1e-12, lambda x: (x + a / x) / 2, a)


def test_while_loop_has_jvp_of_any_order_and_vmap():
    values = np.array([1.0, 2.0, 900.0])
    a = frit.asarray(values)

    def slope(f):
        return lambda x: frit.jvp(f, (x,), (frit.ones_like(x),))[1]

    assert_same(frit.vmap(root)(a), frit.stack([root(each, unrolled) for each in a]))
    assert_close(slope(root)(a[1]), 0.5 / np.sqrt(2), 1e-9)
    assert_close(slope(slope(root))(a[1]), -0.25 / np.sqrt(8), 1e-9)
    assert_close(slope(frit.vmap(root))(a[1:]), 0.5 / np.sqrt(values[1:]), 1e-9)
    assert_close(frit.vmap(slope(root))(a[1:]), 0.5 / np.sqrt(values[1:]), 1e-9)
    assert_close(slope(frit.checkpoint(root))(a[1]), 0.5 / np.sqrt(2), 1e-9)
    twice = slope(lambda x: frit.fori_loop(0, 2, lambda i, c: root(c), x))
    assert_close(twice(a[1]), 0.25 * 2**-0.75, 1e-9)


def test_while_loop_refuses_reverse_mode_and_names_the_way_out():
    a = tensor() * 0 + 2
    for call in (frit.grad(root), lambda x: frit.backward(root(frit.track(x)))):
        with pytest.raises(errors.TypeError, match=r"while_loop: .*scan.*stop_gradient"):
            call(a)
    assert_close(frit.grad(lambda x: x * frit.stop_gradient(root(x)))(a), np.sqrt(2))


def test_under_vmap_a_loop_that_has_ended_checks_no_index_and_runs_no_inner_loop():
    x = frit.arange(1, 5)

    def body(i, total):
        # With `i` at 4, the index is out of range and the inner loop is endless.
        inner = frit.while_loop(lambda j: j != 3, lambda j: j + 1 + 0 * x[i], i)
        return total + x[i] * inner

    found = frit.vmap(lambda lower: frit.fori_loop(lower, 4, body, 0))(frit.asarray([0, 4, 2]))
    assert_same(found, [30, 0, 21])
    with pytest.raises(errors.IndexError, match="index 4"):
        frit.eval(frit.vmap(lambda n: frit.fori_loop(0, n, lambda i, s: s + x[i], 0))(x + 1))


def peak_bytes(work):
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    frit.eval(work())
    return frit.stats().peak_bytes - before


def test_a_checkpoint_of_the_body_keeps_only_the_carries():
    up, down, h = tensor(8, 512), tensor(512, 8), tensor(16, 8)
    steps, hidden_bytes = 60, 16 * 512 * 8

    def peak(wrap):
        body = wrap(lambda _, c: frit.tanh(frit.tanh(c @ up) @ down))
        return peak_bytes(
            lambda: frit.grad(lambda c: frit.sum(frit.fori_loop(0, steps, body, c)))(h)
        )

    assert peak(frit.checkpoint) < 12 * hidden_bytes < steps * hidden_bytes < peak(lambda f: f)


@pytest.mark.parametrize(
    "work",
    [
        lambda x: frit.jvp(lambda c: frit.fori_loop(0, 200, lambda i, d: frit.sin(d), c), [x], [x]),
        lambda x: frit.fori_loop(0, 200, lambda i, c: frit.sin(c), frit.track(x)),
        lambda x: frit.grad(
            lambda c: frit.sum(frit.fori_loop(0, 200, lambda i, d: assigned(d, i, d[i] * 2), c))
        )(x),
        lambda x: frit.grad(
            lambda w: frit.fori_loop(0, 200, lambda i, c: (frit.sum(c[0] * c[1]), c[1]), (w[0], w))[
                0
            ]
        )(x),
    ],
    ids=["jvp", "no backward pass", "carry that no rule reads", "carry that never changes"],
)
def test_carries_are_kept_only_if_a_backward_pass_reads_them(work):
    x = tensor(4096)
    assert peak_bytes(lambda: work(x)) < 20 * 4096 * 8


def row_by_row(m, x):
    def body(i, c):
        c[i] = c[i] * x[i] + frit.sin(c[i - 1])
        c[0] = c[i] * 0.5
        return c

    return m.fori_loop(1, x.shape[0], body, x + 0)


@pytest.mark.parametrize("name", ["grad", "jvp", "grad of grad", "jvp of grad", "vmap of grad"])
def test_derivatives_through_the_rows_of_a_large_carry_are_those_of_the_unrolled_loop(name):
    def program(m, h, xs, w):
        return row_by_row(m, frit.tile(xs * h, (4, 8)))

    assert_trees(*both(program, TRANSFORMS[name]), tolerance=1e-10)


def test_the_gradient_of_a_loop_over_rows_moves_bytes_in_proportion_to_them():
    def cost(rows):
        x = tensor(rows, 64)
        with frit.profile() as profile:
            peak = peak_bytes(lambda: frit.grad(lambda y: frit.sum(row_by_row(frit, y)))(x))
        return np.array([peak, sum(kernel.bytes for kernel in profile.kernels)])

    assert np.all(cost(200) < 12 * cost(20))


def test_value_and_grad_runs_the_forward_loop_once():
    w, h = tensor(24, 24), tensor(24, 24, seed=1)

    def loss(c):
        return frit.sum(frit.fori_loop(0, 10, lambda i, d: frit.tanh(d @ w), c) ** 2)

    before = frit.stats().matmuls
    frit.eval(frit.value_and_grad(loss)(h))
    assert frit.stats().matmuls - before <= 20


def test_a_parameter_that_the_body_makes_on_first_use_gets_its_whole_gradient():
    code = """
import frit
made = []
def body(i, c):
    made[:] = made or [frit.nn.Parameter(frit.full((), 2.0))]
    return c * made[0]
print(frit.backward(frit.fori_loop(0, 3, body, 1.0))[made[0]])
"""
    assert run_python(code).strip() == "12.0"

"""Gradients of loops that read or write a few elements of a large tensor in each step."""

import numpy as np
import pytest

import frit

WIDTH = 8


def total_of(parts):
    return sum(frit.sum(part * part) for part in parts)


def three_rows(i, rows):
    return frit.asarray(np.array([i, (7 * i + 1) % rows, i]))


def recurrence(x):
    y = frit.zeros_like(x)
    for i in range(1, len(x)):
        y[i] = frit.sin(y[i - 1]) * x[i] + x[i]
    return frit.sum(y * y)


def filling(x):
    y = frit.zeros_like(x)
    for i, row in enumerate(frit.unstack(x)):
        y[i] = row * row
    return frit.sum(y * y)


def indexed_updates(x):
    y = x * 2
    for i in range(len(x)):
        y[three_rows(i, len(x))] *= x[i]
    return frit.sum(y * y)


def columns(x):
    wide = x.T * 2
    return total_of(wide[:, i] for i in range(len(x)))


def checkpoint_of_each_step(x):
    return sum(frit.checkpoint(lambda x, i=i: total_of([x[i]]))(x) for i in range(len(x)))


LOOPS = {
    "rows": lambda x: total_of(x[i] for i in range(len(x))),
    "iteration": total_of,
    "columns": columns,
    "elements": lambda x: total_of(x[i][i % WIDTH] for i in range(len(x))),
    "transposed": lambda x: total_of(x.T[:, i] for i in range(len(x))),
    "windows": lambda x: total_of(x[i : i + 3] for i in range(len(x))),
    "overlapping": lambda x: total_of(x[: 1 + i % 3] for i in range(len(x))),
    "unstack": lambda x: total_of(frit.unstack(x)),
    "split": lambda x: total_of(frit.split(x, len(x) // 2)),
    "indices": lambda x: total_of(x[three_rows(i, len(x))] for i in range(len(x))),
    "indices_in_a_slice": lambda x: total_of(x[three_rows(i, len(x)), 2:] for i in range(len(x))),
    "recurrence": recurrence,
    "filling": filling,
    "indexed_updates": indexed_updates,
    "checkpoint_of_each_step": checkpoint_of_each_step,
}
SCALES = np.float32([1, 2])
TRANSFORMS = {
    "grad": lambda f, x: frit.grad(f)(x),
    "backward": lambda f, x: frit.backward(f(leaf := frit.track(x)))[leaf],
    "second_order": lambda f, x: frit.grad(lambda x: frit.sum(frit.grad(f)(x) * x))(x),
    "jvp": lambda f, x: frit.jvp(f, (x,), (x,))[1],
    "vmap_of_grad": lambda f, x: frit.vmap(frit.grad(f))(frit.stack([x, x * 0.5])),
    "grad_of_vmap": lambda f, x: frit.grad(lambda b: frit.sum(frit.vmap(f)(b)))(frit.stack([x, x])),
    "checkpoint": lambda f, x: frit.grad(frit.checkpoint(f))(x),
}


def matrix(rows):
    return frit.asarray(np.random.default_rng(0).uniform(0.5, 1, (rows, WIDTH)).astype("f4"))


def bytes_moved(work, rows):
    x = matrix(rows)
    with frit.profile() as profile:
        frit.eval(work(x))
    return sum(kernel.bytes for kernel in profile.kernels)


def assert_linear(work, rows=40):
    """A row's bytes vary with how steps are fused. In quadratic work they would grow eightfold."""
    assert bytes_moved(work, 8 * rows) / 8 <= 2.5 * bytes_moved(work, rows)


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loops_gradient_moves_bytes_in_proportion_to_its_steps(loop):
    assert_linear(frit.grad(LOOPS[loop]))


@pytest.mark.parametrize("transform", list(TRANSFORMS)[1:])
@pytest.mark.parametrize("loop", ["rows", "indices", "recurrence"])
def test_it_stays_linear_under_other_transforms(loop, transform):
    assert_linear(lambda x: TRANSFORMS[transform](LOOPS[loop], x))


@pytest.mark.parametrize("loop", ["rows", "recurrence"])
def test_it_stays_linear_past_the_limit_on_pending_work(loop):
    assert_linear(frit.grad(LOOPS[loop]), rows=250)


def test_it_stays_linear_in_a_compiled_loop_and_has_the_plain_loops_bits():
    def loss(x):
        return frit.fori_loop(0, len(x), lambda i, total: total + total_of([x[i]]), 0.0)

    assert_linear(frit.grad(loss))
    x = matrix(40)
    x[3] = -0.0
    expected = np.asarray(frit.grad(LOOPS["rows"])(x))
    assert np.asarray(frit.grad(loss)(x)).tobytes() == expected.tobytes()


def test_it_stays_linear_for_a_tensor_that_a_batch_shares():
    def loss(x):
        return frit.sum(frit.vmap(lambda s: total_of(s * row for row in x))(frit.asarray(SCALES)))

    assert_linear(frit.grad(loss))
    x = matrix(40)
    np.testing.assert_allclose(frit.grad(loss)(x), 10 * np.asarray(x), rtol=1e-6)


@pytest.mark.parametrize("loop", LOOPS)
def test_the_derivatives_of_such_loops_are_those_of_finite_differences(loop):
    f, x = LOOPS[loop], frit.astype(matrix(40), frit.float64)
    step = frit.asarray(np.random.default_rng(1).uniform(0, 1e-4, x.shape))
    ahead, here, behind = (float(f(x + sign * step)) for sign in (1, 0, -1))

    def along(x):
        return frit.sum(frit.grad(f)(x) * step)

    first, second = frit.jvp(along, (x,), (step,))
    assert float(first) == pytest.approx((ahead - behind) / 2, rel=1e-6)
    assert float(second) == pytest.approx(ahead - 2 * here + behind, rel=1e-4)


def random_entries(random, kind):
    """Of a tensor of shape (40, 16)."""
    row, column = (int(each) for each in random.integers(0, 4, 2))
    return {
        0: np.s_[row],
        1: np.s_[: row + 1],
        2: np.s_[row::-1, : column + 1],
        3: np.s_[:, column],
        4: np.s_[:30],
        5: random.integers(0, 3, 4),
        6: (random.integers(0, 3, 4), np.s_[:3]),
        7: random.integers(0, 3, 1),
    }[int(random.integers(kind))]


@pytest.mark.parametrize("wrap", [lambda f: f, frit.checkpoint], ids=["plain", "checkpoint"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "complex64"])
def test_parts_add_up_to_the_bits_of_whole_tensors_added_last_first(wrap, dtype):
    x = np.ones((40, 16), dtype)
    wide = np.result_type(dtype, "float32")
    for seed in range(40):
        random = np.random.default_rng(seed)
        entries = [random_entries(random, 1 + seed % 8) for _ in range(random.integers(2, 7))]
        cotangents, expected = [], None
        for entry in entries:
            values = random.standard_normal(x[entry].shape)
            cotangents.append(
                np.where(random.random(values.shape) < 0.6, -0.0, values).astype(dtype)
            )
        for entry, cotangent in zip(entries[::-1], cotangents[::-1], strict=True):
            term = np.zeros(x.shape, wide)
            if isinstance(entry[0] if isinstance(entry, tuple) else entry, np.ndarray):
                np.add.at(term, entry, cotangent)
            else:
                term[entry] = cotangent
            term = term.astype(dtype).astype(wide)
            expected = term if expected is None else expected + term
        read = wrap(lambda x, entries=entries: [x[entry] for entry in entries])
        (found,) = frit.vjp(read, frit.asarray(x))[1]([frit.asarray(each) for each in cotangents])
        assert np.asarray(found).tobytes() == expected.astype(dtype).tobytes(), seed

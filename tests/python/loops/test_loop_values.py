"""What `scan`, `fori_loop` and `while_loop` compute, and what they refuse."""

import numpy as np
import pytest

import frit
from frit import errors, nn
from support import assert_same, is_real_cuda, normal, unrolled
from support.each_device import everywhere, on, on_each_gpu
from support.unrolled import assert_trees


def tensor(*shape, seed=0, dtype="float32"):
    return frit.asarray(normal(*shape, seed=seed, dtype=dtype))


@everywhere
@pytest.mark.parametrize("reverse", [False, True])
def test_scan_gives_the_bits_of_the_unrolled_loop(device, reverse):
    # The real cuBLAS adds in an order of its own, so there each sum has one term.
    w = normal(4, 4) * (np.eye(4, dtype="f4")[::-1] if is_real_cuda(device) else 1)
    w, xs = on(device, w), on(device, normal(5, 3, 4, seed=1))

    def step(carry, x):
        h = frit.tanh(carry["h"] @ w + x[0]) * x[1]["gain"]
        return {"n": carry["n"] + 1, "h": h}, [frit.sum(h), None, (carry["h"], w[0])]

    init = {"h": on(device, normal(3, 4, seed=2)), "n": on(device, np.int32(0))}
    arguments = (step, init, (xs, {"gain": xs[:, 0, 0]}), None, reverse)
    assert_trees(frit.scan(*arguments), unrolled.scan(*arguments))


def test_scan_takes_arrays_and_may_lack_a_carry_inputs_or_outputs():
    values = np.arange(1, 6)
    assert_same(frit.scan(lambda c, x: (c + x, c + x), 0, values)[1], np.cumsum(values))
    assert_trees(frit.scan(lambda _, x: (None, x * x), None, values), (None, values**2))
    assert_trees(frit.scan(lambda c, _: (c * 2, None), 1, None, 10), (np.int64(1024), None))
    assert_same(frit.scan(lambda c, _: (c, 7), (), length=2)[1], [7, 7])
    assert frit.scan(lambda c, x: (c, x), None, length=2) == (None, None)


def test_a_loop_without_steps_gives_its_first_carry_and_empty_stacks():
    x = tensor(3)
    last, ys = frit.scan(lambda c, row: (c + row, c[:2]), x, frit.zeros((0, 3)))
    assert_trees((last, ys), (x, np.zeros((0, 2), "f4")))
    assert_same(frit.fori_loop(5, 2, lambda i, c: c * 2, x), x)
    assert_same(frit.while_loop(lambda c: False, lambda c: c * 2, x), x)


def test_carries_and_slices_may_have_no_elements():
    def step(carry, x):
        return (carry[0] + x, carry[1] + frit.sum(x) + 1), x

    arguments = (step, (frit.zeros(0), frit.zeros(())), frit.zeros((4, 0)))
    assert_trees(frit.scan(*arguments), unrolled.scan(*arguments))


def test_carries_may_swap_repeat_and_become_constants():
    x = tensor(2)

    def body(_, c):
        return c[1], c[0], c[0], frit.ones(2), x, c[5]

    init = tuple(tensor(2, seed=seed) for seed in range(1, 7))
    assert_trees(frit.fori_loop(0, 3, body, init), unrolled.fori_loop(0, 3, body, init))


def test_a_plain_number_takes_the_dtype_that_the_body_gives_it():
    x = normal(6, dtype="float64")
    table = frit.asarray(x)
    assert_same(frit.fori_loop(0, 6, lambda i, s: s + table[i], 0.1), sum(x, np.float64(0.1)))
    assert_same(frit.fori_loop(0, 3, lambda i, s: s + 0.5, 0), np.float32(1.5))
    assert_same(frit.fori_loop(0, 3, lambda i, s: 2, tensor()), np.float32(2))
    assert_same(frit.scan(lambda c, x: (x, c), 7, np.int8([1, 2]))[1], np.int8([7, 1]))
    with pytest.raises(errors.TypeError, match="starts as float32"):
        frit.fori_loop(0, 3, lambda i, s: i, 0.5)
    _, time = frit.fori_loop(0, 3, lambda i, c: (c[0] * c[1], c[1] + 0.1), (table, 0.0))
    assert_same(time, 0.1 + 0.1 + 0.1)


@pytest.mark.parametrize("time", [0, 0.0])
@pytest.mark.parametrize("total", [0, 0.0, np.float64(0), np.zeros(()), tensor(dtype="f8") * 0])
def test_a_plain_number_does_not_round_a_carry_that_has_or_gets_double_precision(time, total):
    rate = frit.asarray(3.0, dtype=frit.float64)
    found = frit.fori_loop(0, 3, lambda i, c: (c[0] + 0.1, c[1] + rate * c[0]), (time, total))
    assert_trees(found, (np.float64(0.1 + 0.1 + 0.1), np.float64(3 * 0.1 + 3 * (0.1 + 0.1))))


def test_plain_numbers_have_double_precision_beside_an_array_that_has():
    found = frit.scan(lambda time, _: (time + 0.1, 0.1), 0.0, np.zeros(2))
    assert_trees(found, (np.float64(0.2), np.array([0.1, 0.1])))
    single = tensor()
    assert_same(frit.scan(lambda c, _: (single, None), 0, np.zeros(2))[0], single)


@on_each_gpu
def test_plain_numbers_and_arrays_follow_what_the_body_closes_over(gpu):
    two = on(gpu, np.float32(2))
    for found in [
        frit.fori_loop(0, 3, lambda i, c: c + two * i, 0),
        frit.fori_loop(0, 3, lambda i, c: two * 3, 0.0),
        frit.while_loop(lambda c: c < two * 3, lambda c: c + 1, 0.0),
        frit.scan(lambda c, x: (c + x * two, None), 0.0, np.ones(3, "f4"))[0],
        frit.scan(lambda c, _: (c + 1, two * 3), 0, length=1)[1][0],
    ]:
        assert found.device == gpu
        assert_same(found, np.float32(6))
    here = frit.ones((), device="cpu")
    with pytest.raises(errors.DeviceError, match="to_device"):
        frit.fori_loop(0, 3, lambda i, c: c + two + here, 0.0)
    with pytest.raises(errors.DeviceError, match="to_device"):
        frit.fori_loop(0, 3, lambda i, c: c + two, here)


@everywhere
def test_the_index_reads_and_writes_elements(device):
    x = on(device, np.arange(8))

    def body(i, totals):
        totals[i] = totals[i - 1] + x[i]
        return totals

    zeros = frit.zeros_like(x)
    assert_same(frit.fori_loop(1, 8, body, zeros), np.cumsum(np.arange(8)))
    assert_same(zeros, np.zeros(8, "i8"))


@pytest.mark.parametrize("kind", [int, np.int32, lambda n: frit.asarray(n, dtype=frit.int16) + 0])
def test_bounds_are_integers_or_tensors(kind):
    assert_same(frit.fori_loop(kind(-2), kind(5), lambda i, s: s + i * i, 0), np.int64(35))


@everywhere
def test_while_loop_runs_until_its_condition_fails(device):
    def collatz(carry):
        n, steps = carry
        return frit.where(n % 2 == 0, n // 2, 3 * n + 1), steps + 1

    assert_same(frit.while_loop(lambda c: c[0] != 1, collatz, (on(device, 7), 0))[1], np.int64(16))


def test_loops_nest_and_an_inner_bound_may_be_the_outer_index():
    def outer(i, total):
        return frit.fori_loop(0, i, lambda j, inner: inner + i * j, total)

    expected = sum(i * j for i in range(6) for j in range(i))
    assert_same(frit.fori_loop(0, 6, outer, 0), np.int64(expected))


def test_the_body_is_called_once_and_what_all_steps_share_is_computed_once():
    a, calls = tensor(40, 40), []

    def body(i, x):
        calls.append(i)
        return frit.tanh(x + a @ a)

    before = frit.stats().matmuls
    frit.eval(frit.fori_loop(0, 20, body, a))
    assert (len(calls), frit.stats().matmuls - before) == (1, 1)


def noisy(carry, _):
    other = frit.random.uniform((2,))
    return carry * 0.5 + frit.random.normal((3,)), other


@pytest.mark.parametrize(
    "program",
    [
        lambda m: m.scan(noisy, frit.zeros(3), None, 4),
        lambda m: m.scan(noisy, frit.zeros(3), None, 4, True),
        lambda m: frit.vmap(lambda c: m.scan(noisy, c, None, 4))(frit.zeros((2, 3))),
        lambda m: m.scan(lambda c, _: frit.vmap(noisy)(c, None), frit.zeros((2, 3)), None, 3),
        lambda m: m.scan(lambda c, _: m.scan(noisy, c, None, 2), frit.zeros(3), None, 3),
        lambda m: m.scan(frit.checkpoint(noisy), frit.zeros(3), None, 3),
        lambda m: frit.grad(
            lambda x: frit.sum(m.fori_loop(0, 4, lambda i, c: nn.dropout(c, 0.2), x))
        )(frit.ones(30)),
    ],
)
def test_draws_in_the_body_and_after_it_are_those_of_the_unrolled_loop(program):
    def run(module):
        frit.random.seed(3)
        return program(module), frit.random.uniform((4,))

    assert_trees(run(frit), run(unrolled))


def test_each_generator_moves_on_by_its_own_draws():
    def run(module):
        a, b = frit.random.Generator(1), frit.random.Generator(2)

        def step(c, _):
            return c, [frit.random.normal((n,), generator=g) for n, g in ((1, a), (2, b), (3, a))]

        return module.scan(step, None, None, 3), step(None, None)

    assert_trees(run(frit), run(unrolled))


def test_a_while_loops_draws_are_fresh_and_later_ones_do_not_repeat_them():
    def body(carry):
        carry[1][carry[0]] = frit.random.uniform((), dtype=frit.float64)
        return carry[0] + 1, carry[1]

    def draws(module):
        init = frit.asarray(0), frit.zeros(9, dtype=frit.float64)
        return module.while_loop(lambda c: c[0] < 9, body, init)[1]

    frit.random.seed(0)
    expected = draws(unrolled)
    frit.random.seed(0)
    first, second = draws(frit), draws(frit)
    assert_same(first, expected)
    later = frit.random.uniform((50,), dtype=frit.float64)
    assert len(np.unique(frit.concat([first, second, later]))) == 68


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda h: {"h": h[:2]}, errors.ValueError, r"carry\[1\]\['h'\].*\(3,\).*\(2,\)"),
        (lambda h: {"h": h > 0}, errors.TypeError, r"carry\[1\]\['h'\].*float32.*bool"),
        (lambda h: {"g": h}, errors.ValueError, r"structure.*\['g'\].*\['h'\]"),
        (lambda h: None, errors.ValueError, "structure.*None"),
    ],
)
def test_a_carry_that_changes_is_named(change, error, message):
    def body(carry):
        return carry[0] + 1, change(carry[1]["h"])

    init = 0, {"h": frit.zeros(3)}
    with pytest.raises(error, match=f"scan: .*{message}"):
        frit.scan(lambda c, _: (body(c), None), init, length=0)
    with pytest.raises(error, match=f"fori_loop: .*{message}"):
        frit.fori_loop(0, 2, lambda _, c: body(c), init)
    with pytest.raises(error, match=f"while_loop: .*{message}"):
        frit.while_loop(lambda c: c[0] < 2, body, init)


def identity(carry, x):
    return carry, x


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: frit.scan(identity, 0), errors.ValueError, "Give a length"),
        (lambda: frit.scan(identity, 0, None, -1), errors.ValueError, "at least 0"),
        (lambda: frit.scan(identity, 0, None, 2.0), errors.TypeError, "integer"),
        (lambda: frit.scan(identity, 0, tensor(3), 2), errors.ValueError, r"2 steps.*\(3,\)"),
        (lambda: frit.scan(identity, 0, [tensor(3), tensor(4)]), errors.ValueError, r"\(4,\)"),
        (lambda: frit.scan(identity, 0, tensor()), errors.ValueError, "no axis"),
        (lambda: frit.scan(lambda c, x: c, tensor(2), tensor(3)), errors.TypeError, "pair"),
        (lambda: frit.scan(lambda c, x: (c, c), tensor(9), None, 2**62), frit.Error, "scan"),
        (lambda: frit.fori_loop(0, 2.5, identity, 0), errors.TypeError, "integer"),
        (lambda: frit.fori_loop(0, tensor(), identity, 0), errors.TypeError, "integer"),
        (lambda: frit.fori_loop(0, frit.arange(2), identity, 0), errors.ValueError, "one element"),
        (lambda: frit.fori_loop(-(2**63), 1, identity, 0), errors.ValueError, "too many"),
        (lambda: frit.while_loop(abs, abs, 1), errors.TypeError, "must be bool"),
        (lambda: frit.while_loop(lambda c: None, abs, 1), errors.TypeError, "while_loop"),
        (lambda: frit.while_loop(lambda c: c > 0, abs, tensor(2)), errors.ValueError, "any or all"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_tracer_cannot_be_read_in_the_body_or_after_it():
    with pytest.raises(errors.ValueError, match="loop's body"):
        frit.fori_loop(0, 3, lambda i, c: c + 1 if i > 1 else c, 0)
    kept = []
    frit.fori_loop(0, 3, lambda i, c: kept.append(c) or c + 1, 0.0)
    with pytest.raises(errors.ValueError, match="loop's body"):
        float(kept[0])
    with pytest.raises(errors.ValueError, match="loop's body"):
        float(frit.fori_loop(0, 3, lambda i, c: c + kept[0], 0.0))


def test_a_write_to_a_tensor_outside_the_body_raises_and_changes_nothing():
    outside = [frit.zeros(3), nn.Buffer(frit.zeros(3)), nn.Parameter(frit.zeros(3))]

    def count(i, x):
        x += 1

    def store(i, x):
        x[i] = 1

    for x in outside:
        for write in (count, store):
            with frit.no_grad(), pytest.raises(errors.ValueError, match="body"):
                frit.fori_loop(0, 3, lambda i, _, x=x, write=write: write(i, x), None)
            assert_same(x, np.zeros(3, "f4"))


def test_an_optimiser_cannot_step_in_the_body():
    w = nn.Parameter(frit.ones(2))
    optimizer = frit.optim.SGD([w], lr=0.1)
    with pytest.raises(errors.ValueError, match="carry"):
        frit.fori_loop(0, 3, lambda i, _: optimizer.step(frit.backward(frit.sum(w * w))), None)
    assert_same(w, np.ones(2, "f4"))


def test_a_cache_cannot_grow_in_the_body():
    cache = nn.KVCache()
    with pytest.raises(errors.ValueError, match=r"KVCache: .*plain loop"):
        frit.fori_loop(0, 3, lambda i, c: cache.append(c, c) or c, frit.ones((1, 4)))


def test_the_body_may_write_to_its_own_tensors_even_in_a_reference_cycle():
    def body(i, c):
        own = frit.zeros(2)
        own[0] = 1
        cycle = [own]
        cycle.append(cycle)
        c += own
        return c

    assert_same(frit.fori_loop(0, 3, body, frit.zeros(2)), np.array([3, 0], "f4"))


@everywhere
def test_an_index_out_of_range_in_the_body_raises(device):
    x = on(device, np.arange(4))
    with pytest.raises(errors.IndexError, match="index 4 is out of range"):
        frit.eval(frit.fori_loop(0, 5, lambda i, s: s + x[i], x[0]))
    with pytest.raises(errors.IndexError, match="index 9 is out of range"):
        frit.eval(frit.scan(lambda c, i: (c, x[i]), None, on(device, [1, 9, 2]))[1])
    with pytest.raises(errors.IndexError, match="index 4 is out of range"):
        frit.eval(frit.while_loop(lambda i: x[i] < 9, lambda i: i + 1, x[0]))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_floats_from_the_index_are_those_of_the_unrolled_loop(dtype):
    def body(i, x):
        time = i * 0.1 + 1 / (i + 1)
        return 0.5 * x + time * x / 400 + frit.where(i % 2 == 0, time, 0.3)

    expected = start = frit.ones(3, dtype=getattr(frit, dtype))
    for i in range(2040, 2060):
        expected = body(i, expected)
    result = frit.fori_loop(2040, 2060, body, start)
    assert (result.dtype, result.tolist()) == (start.dtype, expected.tolist())


@pytest.mark.parametrize("is_tensor", [False, True])
def test_a_float_from_the_index_takes_the_dtype_of_its_carry(is_tensor):
    start = (frit.zeros(()) if is_tensor else 0.0, frit.zeros(2))
    time, total = frit.fori_loop(0, 4, lambda i, c: (i * 0.5, c[1] + c[0]), start)
    assert (time.dtype, total.dtype) == (frit.float32, frit.float32)
    assert (time.item(), total.tolist()) == (1.5, [1.5, 1.5])


def test_a_power_of_the_index_is_pythons_or_raises():
    def total(lower, term):
        return frit.fori_loop(lower, 4, lambda i, c: c + term(i), frit.zeros(())).item()

    for lower, term in (0, lambda i: 2**i), (-2, lambda i: 2.0**-i), (-1, lambda i: (-1) ** -i):
        assert total(lower, term) == sum(map(term, range(lower, 4)))
    for lower, term in (0, lambda i: 2**-i), (-2, lambda i: 10**i), (1, lambda i: i ** (1 - i)):
        with pytest.raises(TypeError, match="may be negative"):
            total(lower, term)


def test_a_write_to_the_carry_in_a_condition_raises():
    def goes_on(c):
        c += 1
        return c < 10

    with pytest.raises(ValueError, match="the condition assigns to the carry"):
        frit.while_loop(goes_on, lambda c: c + 1, frit.asarray(0))


def test_a_carry_that_is_no_tensor_is_named():
    with pytest.raises(TypeError, match=r"scan: carry\['name'\] is a str"):
        frit.scan(lambda c, x: (c, None), {"w": frit.ones(2), "name": "a"}, length=2)


def test_a_converted_index_is_an_ordinary_tensor():
    with pytest.raises(TypeError, match="float64"):
        frit.fori_loop(0, 3, lambda i, x: x + frit.astype(i * 0.1, frit.float64), frit.ones(2))

"""How a compiled loop runs: as one kernel, or as one plan that each step replays."""

import functools

import numpy as np
import pytest

import frit
from support import FULL, assert_same, assigned, launches, normal, run_python
from support.each_device import everywhere, on, on_each_gpu
from support.random_loops import digest_of_random_loop, unrolled_scan

CPU = frit.Device("cpu")
SEEDS = 600 if FULL else 60


def lorenz(s, dt=0.01):
    def rate(s):
        x, y, z = s[0], s[1], s[2]
        return frit.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    k1 = rate(s)
    k2 = rate(s + dt / 2 * k1)
    k3 = rate(s + dt / 2 * k2)
    return s + dt / 6 * (k1 + 2 * k2 + 2 * k3 + rate(s + dt * k3))


def repeat(f, steps, x):
    return frit.scan(lambda carry, _: (f(carry), None), x, length=steps)[0]


def plainly(f, steps, x):
    for _ in range(steps):
        x = f(x)
    return x


def profile_of(*tensors):
    with frit.profile() as profile:
        frit.eval(*tensors)
    return profile.kernels


def grids_in(kernels):
    """Those of the loops that ran as one kernel."""
    return [each.name.split(" over ")[1] for each in kernels if "loop kernel" in each.name]


def grids_of(*tensors):
    return grids_in(profile_of(*tensors))


def peak_bytes_of(*tensors):
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    frit.eval(*tensors)
    return frit.stats().peak_bytes - before


@functools.cache
def unrolled_digest(seed, widest="float64"):
    return digest_of_random_loop(seed, unrolled_scan, CPU, widest)


@pytest.mark.parametrize(
    ("variables", "seeds"),
    [
        ({"FRIT_JIT": "off"}, SEEDS),
        ({"FRIT_JIT": "always"}, SEEDS // 4),
        ({"FRIT_FUSE": "0"}, SEEDS),
    ],
    ids=["interpreter", "llvm", "replayed"],
)
def test_random_loops_have_the_bits_of_unrolled_ones(variables, seeds):
    code = f"""
import frit
from support.random_loops import digest_of_random_loop
for seed in range({seeds}):
    print(digest_of_random_loop(seed, frit.scan, frit.Device("cpu")))
"""
    assert run_python(code, **variables).split() == [unrolled_digest(n) for n in range(seeds)]


@on_each_gpu
def test_random_loops_have_those_bits_on_a_gpu(gpu):
    widest = "float64" if gpu.has_float64 else "float32"
    code = f"""
import frit
from support.random_loops import digest_of_random_loop
for seed in range({SEEDS // 15}):
    print(digest_of_random_loop(seed, frit.scan, frit.Device("{gpu}"), "{widest}"))
"""
    expected = [unrolled_digest(seed, widest) for seed in range(SEEDS // 15)]
    assert run_python(code, FRIT_LIBRARIES="0").split() == expected


@everywhere
def test_a_small_body_is_one_launch_however_many_steps_it_takes(device):
    start = on(device, np.ones(3, "f4"))
    end = repeat(lorenz, 30, start)
    assert launches(end) == 1
    assert_same(end, plainly(lorenz, 30, on(CPU, np.ones(3, "f4"))))
    assert launches(repeat(lorenz, 30_000, start)) == 1


def test_a_new_length_or_constant_compiles_nothing():
    start = frit.asarray(np.ones(3))
    frit.eval(repeat(lorenz, 5, start))
    before = frit.stats().compilations
    finer = functools.partial(lorenz, dt=0.003)
    end = repeat(finer, 17, start)
    frit.eval(end)
    assert frit.stats().compilations == before
    assert_same(end, plainly(finer, 17, start))


@pytest.mark.parametrize("size", [4, 4000])
def test_bodies_that_differ_only_in_where_they_write_are_told_apart(size):
    for place in (1, 2):

        def step(x, place=place):
            return assigned(x * 2, place, 1)

        expected = np.full(size, 8, "f4")
        expected[place] = 1
        assert_same(repeat(step, 3, frit.asarray(np.ones(size, "f4"))), expected)


def test_each_system_of_a_batch_has_a_thread_and_so_does_its_gradient():
    def loss(s, loop=repeat):
        return frit.sum(loop(lorenz, 4, s))

    starts = frit.asarray(normal(6, 20, 3))
    assert grids_of(frit.vmap(loss)(starts[0])) == ["(20,)"]
    assert grids_of(frit.vmap(frit.vmap(loss))(starts)) == ["(120,)"]
    with frit.profile() as profile:
        gradients = frit.vmap(frit.grad(loss))(starts[0])
        frit.eval(gradients, frit.grad(loss)(starts[0, 0]))
    assert sorted(grids_in(profile.kernels)) == ["(1,)", "(1,)", "(20,)", "(20,)"]
    expected = frit.grad(lambda s: loss(s, plainly))(starts[0, 7])
    np.testing.assert_allclose(gradients[7], expected, rtol=1e-5)


def test_a_sweep_over_two_parameters_is_a_grid_of_two_axes():
    def grow(rate, limit):
        return repeat(lambda x: rate * x * (limit - x), 9, frit.asarray(0.25))

    rates, limits = np.linspace(1, 2, 5, dtype="f4"), np.linspace(1, 1.5, 12, dtype="f4")
    ends = frit.vmap(frit.vmap(grow, (None, 0)), (0, None))(on(CPU, rates), on(CPU, limits))
    assert grids_of(ends) == ["(5, 12)"]
    assert_same(ends, plainly(lambda x: rates[:, None] * x * (limits - x), 9, np.float32(0.25)))


@everywhere
@pytest.mark.parametrize("steps", [3000, 7001, 40_000])
def test_shared_carries_and_slices_are_right_across_chunks(device, steps):
    def step(carry, x):
        count, a, b = carry
        return (count + 1, b, a + x + count), (a, count)

    xs = np.arange(steps * 70, dtype="i4").reshape(steps, 70) % 11
    start = (on(device, np.int32(0)), on(device, xs[0]), on(device, xs[1]))
    (count, a, b), (seen, counts) = frit.scan(step, start, on(device, xs), reverse=True)
    assert grids_of(a) == ["(70,)"]
    terms = xs[::-1] + np.arange(steps, dtype="i4")[:, None]
    history = np.concatenate([xs[:2], terms])
    for parity in (0, 1):
        history[parity::2] = np.cumsum(history[parity::2], axis=0)
    assert count.item() == steps
    assert_same(frit.stack([a, b]), history[-2:])
    assert_same(seen, history[-3::-1])
    assert_same(counts, np.arange(steps, dtype="i4")[::-1])


def collatz(n):
    def step(carry):
        n, steps = carry
        return frit.where(n % 2 == 0, n // 2, 3 * n + 1), steps + 1

    return frit.while_loop(lambda carry: carry[0] != 1, step, (n, frit.zeros_like(n)))[1]


@everywhere
def test_each_system_leaves_a_while_loop_by_itself(device):
    steps = frit.vmap(collatz)(on(device, np.array([1, 2, 3, 4, 5, 6, 7, 27, 97, 871], "i4")))
    assert grids_of(steps) == ["(10,)"]
    assert steps.tolist() == [0, 1, 7, 2, 5, 8, 16, 111, 118, 178]


def test_so_does_each_system_of_a_nested_batch():
    starts = np.array([[1] * 9, [1, 2, 3, 4, 5, 6, 7, 27, 97]] * 4)
    steps = frit.vmap(frit.vmap(collatz))(frit.asarray(starts))
    assert grids_of(steps) == ["(8, 9)"]
    assert steps.tolist() == [[0] * 9, [0, 1, 7, 2, 5, 8, 16, 111, 118]] * 4


@pytest.mark.parametrize("size", [10, 5000])
def test_all_elements_go_on_while_any_must_unless_the_body_masks_them(size):
    start = np.arange(size, dtype="f4") % 10
    end = frit.while_loop(lambda x: frit.any(x < 20), lambda x: x + 1, frit.asarray(start))
    assert_same(end, start + 20)


@everywhere
def test_a_few_writes_to_a_large_carry_are_made_in_the_kernel(device):
    def step(i, table):
        table[i] = (table[i - 1] + table[i - 2]) % 1009
        table[0] = i
        return table

    expected = np.ones(20_000, "i8")
    table = frit.fori_loop(3, 20_000, step, on(device, expected))
    assert grids_of(table) == ["(1,)"]
    for i in range(3, 20_000):
        expected[i], expected[0] = (expected[i - 1] + expected[i - 2]) % 1009, i
    assert_same(table, expected)


def test_a_write_to_one_element_is_not_work_for_all_the_others():
    squares = frit.fori_loop(0, 900, lambda i, x: assigned(x, i, i * i), frit.arange(900))
    assert grids_of(squares) == ["(1,)"]
    assert_same(squares, np.arange(900) ** 2)


@pytest.mark.parametrize("batch", [(), (9,)])
def test_additions_to_one_element_of_a_large_carry_all_count(batch):
    def count(pairs):
        def step(counts, pair):
            counts = frit.scatter_add(counts, pair, frit.ones(2))
            return frit.scatter_add(counts, pair[:1], frit.full((1,), 2.0)), None

        return frit.scan(step, frit.zeros(900), pairs)[0]

    pairs = np.random.default_rng(0).integers(3, size=(*batch, 50, 2))
    counts = (frit.vmap(count) if batch else count)(frit.asarray(pairs))
    assert grids_of(counts) == [str(batch or (1,))]
    assert_same(counts, np.eye(900, dtype="f4")[pairs[..., [0, 1, 0, 0]]].sum(axis=(-2, -3)))


@everywhere
@pytest.mark.parametrize("width", [1, 5000], ids=["kernel", "replayed"])
def test_the_first_index_out_of_range_is_reported(device, width):
    table = on(device, np.ones((7, width), "f4"))
    total = frit.fori_loop(0, 9, lambda i, x: x + frit.sum(table[3 * i]), on(device, np.float32(0)))
    with pytest.raises(IndexError, match="index 9 is out of range for an axis of size 7"):
        total.item()


def test_draws_are_made_in_the_kernel():
    def walk(loop):
        generator = frit.random.Generator(5)
        return loop(lambda x: x + frit.random.normal((2,), generator=generator), 6, frit.zeros(2))

    end = walk(repeat)
    assert grids_of(end) == ["(1,)"]
    assert_same(end, walk(plainly))


def test_a_sum_of_products_that_underflows_has_the_sign_of_a_matmuls():
    w = frit.asarray(np.full((2, 2), -1e-30, "f4"))
    start = frit.asarray(np.full((1, 2), 1e-30, "f4"))
    ours = repeat(lambda x: x @ w, 1, start)
    assert grids_of(ours) == ["(1,)"]
    assert_same(frit.signbit(ours), frit.signbit(start @ w))


def recurrent_network(steps, device=CPU, scan=frit.scan):
    def step(h, x):
        h = frit.tanh(h @ w + x)
        return h, [h]

    w = on(device, normal(96, 96) / 10)
    return scan(step, on(device, normal(4, 96)), on(device, normal(steps, 4, 96)))


def test_a_replay_reads_slices_in_place_and_writes_straight_into_stacks():
    last, (states,) = recurrent_network(50)
    assert sorted(kernel.calls for kernel in profile_of(states)) == [1, 50]
    assert_same(states, recurrent_network(50, scan=unrolled_scan)[1][0])
    assert_same(last, states[-1])
    before = frit.stats().compilations
    longer = recurrent_network(500)[1][0]
    assert peak_bytes_of(longer) <= 505 * 4 * 96 * 4
    assert frit.stats().compilations == before


@everywhere
@pytest.mark.parametrize("index", [lambda i: i, lambda i: np.s_[2:4]], ids=["row", "slice"])
def test_a_replay_updates_a_carry_in_place(device, index):
    def step(i, x):
        x[index(i)] = x[i - 1] + frit.sum(x[0])
        return x

    start = np.arange(400 * 3000, dtype="i8").reshape(400, 3000) % 3
    given = on(device, start)
    end = frit.fori_loop(1, 40, step, given)
    whole = [kernel for kernel in profile_of(end) if kernel.bytes >= start.nbytes * kernel.calls]
    assert sum(kernel.calls for kernel in whole if "copy" in kernel.ops) == 2  # In, and out.
    expected = start.copy()
    for i in range(1, 40):
        expected[index(i)] = expected[i - 1] + expected[0].sum()
    assert_same(end, expected)
    assert_same(given, start)


@pytest.mark.parametrize("stacked", [False, True])
def test_a_replayed_assignment_reads_the_carry_as_it_was(stacked):
    def shift(x):
        x = assigned(x * 2 if stacked else x, np.s_[1:], x[:-1] + 1)
        return assigned(x, np.s_[3:], x[:-3] - 1)

    start = normal(5000)
    end, ys = frit.scan(
        lambda x, _: (shift(x), shift(x) if stacked else None), frit.asarray(start), length=4
    )
    assert_same(end, plainly(shift, 4, start))
    assert not stacked or ys[-1].tolist() == end.tolist()


def test_an_assignment_into_a_stack_may_gather_from_the_slice_before():
    def step(x, fresh):
        fresh = fresh * 2
        fresh[:2] = x[picks] + 1
        fresh[-2:] = x[picks] + 2
        return fresh, [fresh]

    picks = frit.asarray([0, 4999])
    start, xs = frit.asarray(normal(5000)), frit.asarray(normal(6, 5000, seed=1))
    assert_same(frit.scan(step, start, xs)[1][0], unrolled_scan(step, start, xs)[1][0])


@everywhere
def test_a_loop_may_have_more_carries_than_a_gpus_kernel_has_parameters(device):
    start = [on(device, np.int32(n)) for n in range(600)]
    ends = repeat(lambda xs: [*xs[1:], xs[0] + 600], 2, start)
    assert [ends[n].item() for n in (0, 300, 599)] == [2, 302, 601]


def test_carries_that_change_places_keep_their_memory():
    def sweep(pair):
        a, b = pair
        b = assigned(b, np.s_[1:-1], (a[:-2] + a[2:]) / 2)
        return b, a

    start = normal(100_000), normal(100_000, seed=1)
    peaks = []
    for steps in (7, 70):
        end = repeat(sweep, steps, tuple(map(frit.asarray, start)))
        peaks.append(peak_bytes_of(*end))
        for ours, expected in zip(end, plainly(sweep, steps, start), strict=True):
            assert_same(ours, expected)
    assert peaks[0] == peaks[1] < 4.1 * start[0].nbytes


def test_what_a_custom_op_keeps_of_its_inputs_is_not_written_over():
    kept = []

    def keep(x):
        kept.append(x)
        return np.asarray(x) * 2

    double = frit.CustomOp("double", outputs=frit.zeros_like, cpu=keep)
    _, ys = frit.scan(lambda x, _: (x + 1, double(x + 1)), frit.zeros(2), length=5)
    assert ys.tolist() == [[2 * n] * 2 for n in range(1, 6)]
    assert [x.tolist() for x in kept] == [[n] * 2 for n in range(1, 6)]


def test_a_replayed_convolution_sees_each_steps_weight():
    def step(carry, x):
        images, w = carry
        for _ in range(3):
            images = frit.tanh(frit.conv2d(images, w, padding=1))
        return (images, w + x), [images]

    start = frit.asarray(normal(1, 8, 6, 6)), frit.asarray(normal(8, 8, 3, 3) / 9)
    xs = frit.asarray(normal(6, 8, 8, 3, 3, seed=2) / 9)
    assert_same(frit.scan(step, start, xs)[1][0], unrolled_scan(step, start, xs)[1][0])


@pytest.mark.parametrize(("substeps", "launched"), [(3, 1), (4, 1), (600, 8)])
def test_a_short_loop_in_a_loop_joins_its_kernel(substeps, launched):
    def inner(s):
        return s * 0.75 + s[::-1] / substeps

    def step(s, x):
        return repeat(inner, substeps, s + x), None

    start, xs = normal(3), normal(8, 3, seed=1)
    end = frit.scan(step, frit.asarray(start), frit.asarray(xs))[0]
    assert sum(each.calls for each in profile_of(end) if "loop kernel" in each.name) == launched
    assert_same(end, functools.reduce(lambda s, x: plainly(inner, substeps, s + x), xs, start))


def test_another_thread_runs_during_an_endless_loop_and_its_signal_stops_that():
    code = """
import signal, threading, frit, numpy
for start, step in [(numpy.ones(3), lambda x: x * 1), (numpy.ones(999), frit.sort)]:
    endless = frit.while_loop(lambda x: x[0] > 0, step, frit.asarray(start))
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        frit.eval(endless)
    except KeyboardInterrupt:
        print("stopped")
"""
    assert run_python(code).split() == ["stopped"] * 2


def test_a_matrix_that_changes_between_inner_loops_is_packed_anew():
    rows, first = frit.asarray(normal(3, 8, 300)), frit.asarray(normal(300, 300, seed=1))

    def outer(weight, _):
        return -2 * weight, frit.scan(lambda carry, x: (carry, x @ weight), frit.zeros(()), rows)[1]

    expected = np.stack([np.asarray(rows @ (first * (-2) ** step)) for step in range(5)])
    assert_same(frit.scan(outer, first, frit.zeros(5))[1], expected)

"""Time-stepping code as a NumPy user writes it, with no `eval`."""

import numpy as np
import pytest

import frit
from support import assert_same, normal, run_python


def oscillator(xp, steps):
    x, v = xp.asarray(normal(3, dtype="float64")), xp.zeros(3, dtype=xp.float64)
    for _ in range(steps):
        v = v - 0.01 * xp.stack([x[1], x[2] * x[0], -x[0]]) - 0.02 * x
        x = x + 0.01 * v
    return x


def trajectory(xp, steps):
    path = xp.zeros((steps + 2, 4), dtype=xp.float64)
    push = xp.asarray(normal(steps + 2, 4, dtype="float64")) * 0.01
    for i in range(1, steps + 1):
        path[i + 1] = 1.9 * path[i] - 0.95 * path[i - 1] + push[i]
    return path


def collected_states(xp, steps):
    x, states = xp.asarray(normal(5, dtype="float64")), []
    for _ in range(steps):
        x = x - 0.01 * (x * x * x - xp.roll(x, 1))
        states.append(x)
    return xp.stack(states)


def sweeps_within_steps(xp, steps):
    u, p = (xp.asarray(normal(12, 12, seed=seed, dtype="float64"), copy=True) for seed in (0, 1))
    for _ in range(steps // 20):
        source = 0.1 * (u[2:, 1:-1] - u[:-2, 1:-1])
        for _ in range(17):
            p[1:-1, 1:-1] = (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - source) / 4
            p[:, -1] = p[:, -2]
            p[0] = p[1]
        u[1:-1, 1:-1] -= 0.1 * (p[1:-1, 2:] - p[1:-1, :-2])
    return u


def rows_one_by_one(xp, steps):
    total = xp.zeros(3, dtype=xp.float64)
    for row in xp.asarray(normal(steps, 3, dtype="float64")) + 1:
        total = 0.5 * total + row
    return total


LOOPS = [oscillator, trajectory, collected_states, sweeps_within_steps, rows_one_by_one]


def plans_made(loop, steps):
    before = frit.stats().plans
    frit.eval(loop(frit, steps))
    return frit.stats().plans - before


@pytest.mark.parametrize("steps", [20, 101, 777])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_has_numpys_bits_wherever_it_is_cut(loop, steps):
    assert_same(loop(frit, steps), loop(np, steps))


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_settles_into_a_few_plans_whatever_its_length(loop):
    # What earlier work has left pending may join the first run, and shift its cuts.
    assert plans_made(loop, 10_000) + plans_made(loop, 10_000) < 25
    assert plans_made(loop, 10_000) == 0


def test_a_loop_that_runs_again_is_cut_at_the_same_places():
    program = """
import numpy as np, frit
for _ in range(4):
    total = frit.zeros(3)
    for row in frit.asarray(np.ones((10_000, 3))) + 1:
        total = 0.5 * total + row
    frit.eval(total)
    del total, row
    print(frit.stats().plans)
"""
    assert len(set(run_python(program).split())) == 1


def test_a_loop_on_large_arrays_needs_no_more_memory_than_numpy():
    u = frit.asarray(normal(400, 400, dtype="float64"), copy=True)
    frit.reset_peak_bytes()
    before, energies = frit.stats().bytes_in_use, []
    for _ in range(600):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        energies.append(frit.sum(u * u))
    frit.eval(u, energies)
    assert frit.stats().peak_bytes - before < 4 * u.size * 8


def test_a_cut_does_not_store_a_broadcast_that_every_step_reads():
    x = frit.asarray(normal(2100))
    apart, total = x[:, None] - x, frit.zeros(())
    for step in range(100):
        total = 0.5 * total + frit.max(apart[step] * 2 + 1) - 1
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    frit.eval(total)
    assert frit.stats().peak_bytes - before < apart.size


def test_a_loop_is_cut_at_a_stacked_state_and_not_at_its_parts():
    def run(done):
        f = frit.asarray(normal(9, 100, 100), copy=True)
        before = frit.stats().launches
        for _ in range(100):
            mean = frit.sum(f, axis=0) / 9
            f = frit.stack([frit.roll((f[i] + mean) / 2, (1, i), axis=(0, 1)) for i in range(9)])
            done(f)
        frit.eval(f)
        return frit.stats().launches - before

    assert run(lambda f: None) <= 1.1 * run(frit.eval)


def test_a_step_with_thousands_of_tensors_keeps_its_plans():
    state = [frit.asarray(normal(1 + i % 500, 2 + i // 500), copy=True) for i in range(3000)]

    def step():
        before = frit.stats().plans
        for i, x in enumerate(state):
            for _ in range(3):
                x = 0.9 * x + 0.1 * frit.sqrt(x * x + 1)
            state[i] = x
        frit.eval(state)
        return frit.stats().plans - before

    assert step() > 0
    assert step() == 0


def test_an_index_out_of_range_in_an_early_step_still_raises():
    table, total = frit.arange(10.0), frit.zeros(())
    with pytest.raises(IndexError, match="10"):  # noqa: PT012
        for step in range(2000):
            total = total + table[frit.astype(total * 0 + (10 if step == 5 else 1), frit.int64)]
        frit.eval(total)

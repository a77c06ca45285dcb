"""Random programs whose temporaries have several users and no handle.

The planner may inline such a value in one kernel, and find only later that another needs it stored.
"""

import random

import numpy as np
import pytest

import frit
from support import FULL, assert_same, assigned


def run_program(xp, seed):
    chance, generator = random.Random(seed), np.random.default_rng(seed)
    n = chance.choice([4, 8, 12, 200])
    values = [xp.asarray(generator.integers(0, 5, (n, n)) * 1.0) for _ in range(3)]

    def pick():
        return chance.choice(values[-4:] if chance.random() < 0.7 else values)

    def some(count):
        first = chance.randint(0, n - count)
        return slice(first, first + count)

    def pairs(x):
        return xp.sum(xp.reshape(x, (n, -1, 2)), axis=2)

    steps = [
        lambda x, _: x + pick(),
        lambda x, _: x - 2 * pick(),
        lambda x, _: x % 17,
        lambda x, _: xp.roll(x, 1, axis=0) + xp.roll(x, -1, axis=1) - pick(),
        lambda x, _: xp.pad(x[2:] + x[:-2] - x[1:-1] + pick()[1:-1], ((1, 1), (0, 0))),
        lambda x, k: xp.concat([x[k:], pick()[:k]]),
        lambda x, _: xp.reshape(xp.reshape(x.T, (-1,))[::-1] + 1, (n, n)),
        lambda x, k: (
            x - xp.sum(xp.sum(xp.stack([x, pick()], axis=2 * (k % 2)), axis=2 * (k % 2)), axis=0)
        ),
        lambda x, _: xp.max(pairs(x), axis=1, keepdims=True) + pick(),
        lambda x, k: assigned(x, some(k), pick()[some(k)]),
        lambda x, k: assigned(x, np.s_[:, some(k)], x[:, some(k)] + pick()[:, some(k)]),
        lambda x, k: assigned(x, k, pick()[:, n - k]),
        lambda x, _: assigned(x, np.s_[::-1], pick()),
        lambda x, _: assigned(x, [1, 0], pick()[1:3]),
        lambda x, _: xp.cumulative_sum(x, axis=0) % 11,
        lambda x, k: xp.take(x, xp.arange(n)[::-1], axis=k % 2),
        lambda x, _: (x % 5) @ (pick() % 3) % 13,
        lambda x, _: xp.sort(x, axis=0),
    ]
    for _ in range(chance.randint(2, 13)):
        values.append(chance.choice(steps)(pick(), chance.randint(1, n - 1)))
    results = [values[-1], *chance.sample(values, chance.randrange(3))]
    values.clear()
    return results


@pytest.mark.parametrize("first", range(0, 3000 if FULL else 400, 200))
def test_random_programs_give_numpys_results(first):
    for seed in range(first, first + 200):
        results = run_program(frit, seed)
        frit.eval(results)
        for result, expected in zip(results, run_program(np, seed), strict=True):
            assert_same(result, expected)


@pytest.mark.parametrize(
    "program",
    ["value of an overlapping assignment that is stored too", "join that a later kernel stores"],
)
def test_a_value_that_is_stored_late_is_read_rightly(program):
    def run(xp):
        x = xp.asarray(np.arange(256.0).reshape(32, 8))
        if program.startswith("join"):
            y = xp.roll(x, 1, axis=0)
            x[2] = y[:8, 5]
            return xp.max(xp.sum(xp.reshape(y, (32, 4, 2)), axis=2), axis=1, keepdims=True) + x
        x[-1] = 5.0
        y = x[1:9] + x[2:10]
        x[:8] = y
        return y + xp.broadcast_to(xp.cumulative_sum(x[:8] * 3, axis=0), (600, 8, 8))

    assert_same(run(frit), run(np))

"""Batches shuffle apart from other draws, and lose no example among ranks or in a resume."""

import numpy as np
import pytest

import frit
from frit import nn


def on_ranks(examples, batch_size, ranks):
    data = [np.arange(examples)]
    return [nn.Batches(data, batch_size, seed=1, rank=rank, ranks=ranks) for rank in range(ranks)]


def rest_of_epoch(group):
    """For each step, the ranks' shares."""
    return list(zip(*([x.tolist() for (x,) in batches] for batches in group), strict=True))


def seen_in(steps):
    return [example for shares in steps for share in shares for example in share]


def test_examples_drawn_with_the_batches_seed_do_not_come_sorted():
    frit.random.seed(7)
    x = frit.random.uniform(512)
    values = [value for (batch,) in nn.Batches([x], 64, seed=7) for value in batch.tolist()]
    assert abs(np.corrcoef(values, np.arange(512))[0, 1]) < 0.2


@pytest.mark.parametrize(("batch_size", "ranks"), [(8, 4), (4, 4), (9, 3), (4, 2), (3, 1)])
def test_ranks_take_equal_steps_and_see_each_example_once_if_they_can(batch_size, ranks):
    for examples in range(1, 3 * batch_size):
        group = on_ranks(examples, batch_size, ranks)
        for _ in range(2):
            steps = rest_of_epoch(group)
            assert len(steps) == len(group[0]) == -(-examples // batch_size)
            assert all(1 <= len(share) <= batch_size // ranks for step in steps for share in step)
            assert set(seen_in(steps)) == set(range(examples))
            assert len(seen_in(steps)) == max(examples, len(steps) * ranks)


def test_a_resume_on_other_ranks_neither_skips_nor_repeats():
    for before, after in ((4, 1), (4, 2), (2, 4)):
        first, second = on_ranks(20 - before // 2, 8, before), on_ranks(20 - before // 2, 8, after)
        seen = [i for batches in first for _ in range(2) for i in batches.next()[0].tolist()]
        for batches in second:
            batches.load_state_dict(first[0].state_dict())
        seen += seen_in(rest_of_epoch(second))
        assert set(seen) == set(range(20 - before // 2))
        assert len(seen) == 20 - before // 2 or after > before


@pytest.mark.parametrize(("ranks", "size"), [(1, 3), (4, 2)])
def test_a_state_of_format_1_finishes_its_epoch_in_its_own_order(ranks, size):
    state = {"seed": 1, "epoch": 1, "position": 1, "examples": 19, "size": size}
    generator = frit.random.Generator()
    generator.state = 1, 19
    order = frit.random.permutation(19, generator=generator).tolist()
    group = on_ranks(19, 8, ranks)
    for batches in group:
        batches.load_state_dict(state | {"batch_size": 8, "shuffle": 1})
        batches.load_state_dict(batches.state_dict())
    assert seen_in(rest_of_epoch(group)) == order[8:]


def test_a_loop_within_a_loop_does_not_silently_end_the_epoch():
    batches = nn.Batches([np.arange(4)], 2, shuffle=False)
    outer = iter(batches)
    next(outer)
    list(batches)
    with pytest.raises(ValueError, match="a Batches of its own"):
        next(outer)
    # After the last batch, nothing is left to take away.
    assert [len(list(batches)) for (x,) in batches if x[0] == 2] == [2]

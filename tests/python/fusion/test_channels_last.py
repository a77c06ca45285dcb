"""Joins of images whose channels lie last in memory, as a convolution's do."""

import numpy as np

import frit
from support import assert_same, normal
from support.each_device import everywhere, on


def channels_last(values, device=None):
    stored = frit.asarray(np.ascontiguousarray(np.moveaxis(values, 1, -1)), device=device)
    frit.eval(stored)
    return frit.moveaxis(stored, -1, 1)


def check_random_joins(seed, device):
    generator = np.random.default_rng(seed)
    shape = generator.integers(1, 5, generator.integers(3, 6))
    axis = int(generator.integers(len(shape)))
    values, parts = [], []
    for number in range(generator.integers(2, 6)):
        shape[axis] = generator.integers(1, 4)
        values.append(normal(*shape, seed=number))
        is_turned = number == 0 or generator.random() < 0.6
        parts.append(channels_last(values[-1], device) if is_turned else on(device, values[-1]))

    def program(xp, parts):
        joined = xp.concat([2 * parts[0], *parts[1:]], axis=axis)
        twice = xp.concat([joined, -joined], axis=1)
        return [joined, xp.roll(twice, 1, axis=axis) + 1, xp.stack([parts[0]] * 2, axis=axis)]

    together = program(frit, parts)
    frit.eval(together)
    for number, expected in enumerate(program(np, values)):
        assert_same(together[number], expected)
        assert_same(program(frit, parts)[number], expected)


@everywhere
def test_joins_have_numpys_values_however_their_parts_lie(device):
    for seed in range(40 if device.kind == "cpu" else 3):
        check_random_joins(seed, device)


def test_a_joined_result_can_be_assigned_to():
    a, b = normal(2, 3, 4, 5), normal(2, 2, 4, 5, seed=1)
    joined, expected = frit.concat([channels_last(a), channels_last(b)], 1), np.concat([a, b], 1)
    for each in (joined, expected):
        each[:, 2:4] = 7
    assert_same(joined, expected)


def test_skip_connections_reach_a_convolution_in_one_copy():
    a, b = normal(2, 8, 16, 16), normal(2, 8, 16, 16, seed=1)
    weight = frit.asarray(normal(8, 16, 3, 3))
    result = frit.conv2d(frit.concat([channels_last(a), channels_last(b)], 1), weight)
    with frit.profile() as profile:
        frit.eval(result)
    copies = [kernel for kernel in profile.kernels if "convolution" not in kernel.name]
    assert sum(kernel.bytes for kernel in copies) == 2 * (a.nbytes + b.nbytes)
    assert_same(result, np.asarray(frit.conv2d(frit.asarray(np.concat([a, b], 1)), weight)))

"""Assignments to slices, joins, masks and stencils: their launches and bytes, and their values."""

import numpy as np
import pytest

import frit
from support import assert_same, launches, normal
from support.each_device import everywhere, on


def own(values):
    """A tensor in memory that frit may change."""
    tensor = frit.asarray(values, copy=True)
    frit.eval(tensor)
    return tensor


def bytes_moved(*tensors):
    with frit.profile() as profile:
        frit.eval(*tensors)
    return sum(kernel.bytes for kernel in profile.kernels)


def bytes_allocated(*tensors):
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    frit.eval(*tensors)
    return frit.stats().peak_bytes - before


@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize("part", [np.s_[1:], np.s_[:, 1:], np.s_[1:-1, 1:-1], np.s_[::2], 7])
def test_a_slice_is_updated_in_place(part, is_pending):
    values, other = normal(64, 64), normal(64, 64, seed=1)
    a, b = own(values), own(other)
    for _ in range(1 + is_pending):
        a[part] -= 0.5 * b[part]
        values[part] -= 0.5 * other[part]
    assert bytes_allocated(a) == 0
    assert_same(a, values)


def test_a_large_part_that_reads_its_neighbours_copies_only_the_rest():
    values = normal(64, 64)
    u = own(values)
    u[1:-1, 1:-1] = u[2:, 1:-1] + u[1:-1, :-2]
    values[1:-1, 1:-1] = values[2:, 1:-1] + values[1:-1, :-2]
    assert bytes_moved(u) < 3.2 * values.nbytes
    assert_same(u, values)


def test_a_small_part_that_reads_its_neighbours_does_not_copy_the_whole():
    values = normal(64, 64)
    u = own(values)
    u[1:, 5] += u[:-1, 5]
    values[1:, 5] += values[:-1, 5].copy()
    assert bytes_allocated(u) == 63 * 4
    assert_same(u, values)


def test_four_boundaries_share_a_launch():
    values = normal(30, 40)
    p = own(values)
    for each in (p, values):
        each[:, -1] = each[:, -2]
        each[0] = each[1]
        each[:, 0] = 2 * each[:, 1]
        each[-1] = 0
    del each
    assert launches(p) == 1
    assert_same(p, values)


def random_slice(generator, extent, count):
    step = int(generator.choice([s for s in (1, 1, 1, -1, 2, -3) if abs(s) * (count - 1) < extent]))
    first = int(generator.integers(extent - abs(step) * (count - 1)))
    last = first + abs(step) * (count - 1)
    return (
        slice(first, last + 1, step)
        if step > 0
        else slice(last, first - 1 if first else None, step)
    )


@everywhere
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_assignments_between_random_slices_read_before_they_write(device, dtype):
    generator = np.random.default_rng(0)
    for _ in range(150 if device.kind == "cpu" else 5):
        shape = tuple(generator.integers(2, 9, generator.integers(1, 4)))
        values = generator.integers(-9, 9, shape).astype(dtype)
        x = on(device, values.copy()) + 0
        for _ in range(4):
            if generator.random() < 0.4:
                frit.eval(x)
            counts = [generator.choice([1, n - 1, n, generator.integers(1, n)]) for n in shape]
            target, source = (
                tuple(random_slice(generator, *each) for each in zip(shape, counts, strict=True))
                for _ in range(2)
            )
            scale = int(generator.integers(2))
            x[target] = x[source] - x[target] if scale else x[source]
            values[target] = values[source] - scale * values[target]
        assert_same(x, values)


JOINS = {
    "roll": lambda xp, u: xp.roll(u, 1, axis=0) + xp.roll(u, -2, axis=1) - 2 * u,
    "diagonal roll": lambda xp, u: xp.roll(u, (1, -1), axis=(0, 1)) * u,
    "pad": lambda xp, u: xp.pad(u, 1)[2:, 1:-1] - xp.pad(u * 2, 1)[1:-1, :-2],
    "stack": lambda xp, u: xp.stack([u, -u, u * u]) * 2 + u,
    "concat": lambda xp, u: xp.concat([-u[:, 20:], u[:, :20]], axis=1) * u,
    "flipped concat": lambda xp, u: xp.concat([u, 2 * u])[::-3] + 1,
    "maxima of rows": lambda xp, u: xp.max(xp.concat([u, -u]), axis=1),
}


@pytest.mark.parametrize("name", JOINS)
def test_a_join_is_read_where_its_parts_lie(name):
    values = normal(30, 40)
    result, expected = JOINS[name](frit, own(values)), JOINS[name](np, values)
    before = frit.stats().launches
    assert bytes_allocated(result) == expected.nbytes
    assert frit.stats().launches - before == 1
    assert_same(result, expected)


def random_join(xp, generator, x):
    axis = int(generator.integers(x.ndim))
    match generator.integers(7):
        case 0:
            return xp.roll(x, int(generator.integers(-5, 6)), axis=axis)
        case 1:
            return xp.pad(x, generator.integers(0, 3, (x.ndim, 2)).tolist(), constant_values=3)
        case 2:
            return xp.concat([x + 1, xp.flip(x), x][generator.integers(2) :], axis=axis)
        case 3:
            return xp.sum(xp.stack([x, 2 * x, xp.flip(x, axis=axis)], axis=axis), axis=-1)
        case 4:
            counts = [generator.integers(1, n + 1) for n in x.shape]
            return x[tuple(random_slice(generator, *e) for e in zip(x.shape, counts, strict=True))]
        case 5:
            return xp.reshape(x, x.shape[::-1]) + xp.permute_dims(x, tuple(range(x.ndim))[::-1])
    return x - xp.max(x, axis=axis, keepdims=True)


@everywhere
def test_random_joins_of_joins_are_numpys(device):
    for seed in range(300 if device.kind == "cpu" else 6):
        results = []
        for xp in (frit, np):
            generator = np.random.default_rng(seed)
            x = generator.integers(-9, 9, generator.integers(1, 6, generator.integers(1, 4)))
            x = on(device, x) if xp is frit else x
            for _ in range(5):
                x = random_join(xp, generator, x)
            results.append(x)
        assert_same(*results)


def test_a_stencil_of_a_stencil_stores_nothing_between():
    def second_difference(u):
        return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] - u[1:-1, :-2]

    values = normal(1500, 1500)
    result = second_difference(second_difference(own(values)))
    assert launches(result) == 1
    assert_same(result, second_difference(second_difference(values)))


@pytest.mark.parametrize("reads_target", [False, True])
def test_a_stencil_of_many_points_fuses_into_its_assignment(reads_target):
    def sweep(source, target):
        source = target if reads_target else source
        points = [source[i : i + 298, j : j + 298] for i in range(3) for j in range(3)]
        target[1:-1, 1:-1] = sum(points[1:], points[0]) / 8
        return target

    first, second = normal(300, 300), normal(300, 300, seed=1)
    result = sweep(own(first), own(second))
    with frit.profile() as profile:
        frit.eval(result)
    assert sum(kernel.calls for kernel in profile.kernels if kernel.ops != ["copy"]) == 1
    assert_same(result, sweep(first, second))


def test_a_costly_input_of_a_stencil_is_computed_once():
    u = frit.exp(frit.sin(own(normal(1500, 1500))))
    result = u[2:] + u[:-2] + u[1:-1]
    del u
    assert launches(result) == 2


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "complex64"])
@pytest.mark.parametrize("length", [2, 3, 5, 8, 11])
def test_a_short_sum_fuses_into_the_next_reduction_with_its_bits(length, dtype):
    x = own((100 * normal(50, 40, length)).astype(dtype))
    rows = frit.sum(x, axis=2)
    frit.eval(rows)
    fused = frit.sum(frit.sum(x, axis=2) * 3, axis=1)
    assert launches(fused) == 1
    assert_same(fused, frit.sum(rows * 3, axis=1))


@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5, 1])
def test_a_mask_is_found_once(share):
    values, other = normal(40, 25), normal(40, 25, seed=1)
    z, c = own(values), own(other)
    threshold = np.sort(values, axis=None)[int(share * 999)] + (share == 1)
    with frit.profile() as profile:
        inside = z < threshold
        z[inside] = z[inside] ** 2 + c[inside]
        frit.eval(z)
    ops = [op for kernel in profile.kernels for op in kernel.ops * kernel.calls]
    assert (ops.count("less"), ops.count("reduce_add")) == (1, 1)
    picked = values < threshold
    values[picked] = values[picked] ** 2 + other[picked]
    assert_same(z, values)


def test_a_value_that_was_picked_by_another_mask_or_moved_keeps_its_order():
    values = np.arange(8.0)
    z = own(values)
    even, low = z % 2 == 0, z < 4
    z[even] = z[low] + z[even][::-1] + frit.cumulative_sum(z[even])
    assert z.tolist() == [6, 1, 7, 3, 10, 5, 15, 7]


def test_many_masks_do_not_all_keep_their_positions():
    x = own(normal(100_000))
    masks = [x > -3 + i / 100 for i in range(40)]
    before = frit.stats().bytes_in_use
    for mask in masks:
        frit.eval(x[mask])
    assert frit.stats().bytes_in_use - before < (len(masks) + 5 * 9) * x.size


def test_a_mask_that_has_changed_is_found_again():
    x, shared = frit.arange(4), np.array([True, False, False, True])
    foreign, mask = frit.from_dlpack(shared), own(shared)
    assert x[foreign].tolist() == x[mask].tolist() == [0, 3]
    shared[1] = mask[2] = True
    assert (x[foreign].tolist(), x[mask].tolist()) == ([0, 1, 3], [0, 2, 3])
    assert x[mask[::-1]].tolist() == [0, 1, 3]


def test_an_assignment_through_a_mask_has_no_gradient_from_what_it_leaves_out():
    def total(x):
        positive = x > 0
        y = x + 0
        y[positive] = frit.sqrt(x[positive])
        return frit.sum(y)

    assert frit.grad(total)(frit.asarray([4.0, -1.0, 0.0, 0.25])).tolist() == [0.25, 1, 1, 1]

"""Takes every public operation through every transform, in float64 and complex128."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytest

import frit
from frit import Tensor
from support import assert_close, assert_same
from support.op_examples import EXAMPLES, NOT_OPERATIONS, Example, Generator, normal

Function = Callable[..., Sequence[Tensor]]

STEP = 1e-6
FIXED = [example for example in EXAMPLES if example.has_fixed_shape]
# In float32 these go to libraries, which batch in their own way.
BY_LIBRARIES = [
    dataclasses.replace(example, dtype="float32")
    for example in EXAMPLES
    if example.op.startswith(("conv", "matmul")) and example.dtype == "float64"
]
SHAPED_BY_VALUES = [example for example in EXAMPLES if not example.has_fixed_shape]


def is_inexact(x: Tensor) -> bool:
    return x.dtype in (frit.float32, frit.float64, frit.complex128)


def by_floats(f: Function, inputs: Sequence[Tensor]) -> tuple[Function, list[Tensor]]:
    """The part of `f` that goes from floats to floats, and its inputs."""

    def part(*floats: Tensor) -> list[Tensor]:
        remaining = iter(floats)
        results = f(*(next(remaining) if is_inexact(x) else x for x in inputs))
        return [y for y in results if is_inexact(y)]

    return part, [x for x in inputs if is_inexact(x)]


def like(generator: Generator, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [normal(generator, x.shape, x.dtype) for x in tensors]


def inner(xs: Sequence[Any], ys: Sequence[Any]) -> float:
    return sum(np.vdot(x, y).real for x, y in zip(xs, ys, strict=True))


def check_first_order(generator: Generator, f: Function, inputs: Sequence[Tensor]) -> None:
    """Both modes against a central difference. In a random direction, no error goes unseen."""
    tangents = like(generator, inputs)
    ahead, behind = (
        f(*(np.asarray(x) + step * np.asarray(dx) for x, dx in zip(inputs, tangents, strict=True)))
        for step in (STEP, -STEP)
    )
    expected = [np.subtract(p, q) / (2 * STEP) for p, q in zip(ahead, behind, strict=True)]
    results, changes = frit.jvp(f, inputs, tangents)
    assert [dy.dtype for dy in changes] == [y.dtype for y in results]
    for found, wanted in zip(changes, expected, strict=True):
        assert_close(found, wanted, 1e-6)
    cotangents = like(generator, results)
    gradients = frit.vjp(f, *inputs)[1](cotangents)
    assert [(g.shape, g.dtype) for g in gradients] == [(x.shape, x.dtype) for x in inputs]
    assert inner(gradients, tangents) == pytest.approx(inner(cotangents, expected), 1e-6, 1e-6)


def on_tensors(f: Function) -> Function:
    return lambda *inputs: f(*map(frit.asarray, inputs))


def backward_of(f: Function, count: int) -> Function:
    """A function of `count` inputs and then the cotangents."""
    return lambda *given: frit.vjp(f, *given[:count])[1](given[count:])


def forward_of(f: Function, count: int) -> Function:
    return lambda *given: frit.jvp(f, given[:count], given[count:])[1]


def looped(f: Function, axes: Sequence[int | None]) -> Function:
    def loop(*inputs: Tensor) -> list[Tensor]:
        examples = [
            f(*(x if axis is None else x[i] for x, axis in zip(inputs, axes, strict=True)))
            for i in range(2)
        ]
        return [frit.stack(results) for results in zip(*examples, strict=True)]

    return loop


def values_and_gradients(f: Function, inputs: Sequence[Tensor]) -> list[Tensor]:
    part, floats = by_floats(f, inputs)
    results, pullback = frit.vjp(part, *floats)
    everything = [*f(*inputs), *pullback(like(np.random.default_rng(0), results))]
    frit.eval(everything)
    return everything


def test_every_public_function_has_an_example() -> None:
    public = {
        name
        for name, thing in vars(frit).items()
        if callable(thing) and not inspect.isclass(thing) and not name.startswith("_")
    }
    assert public - NOT_OPERATIONS == {e.op for e in EXAMPLES} - {"__getitem__", "__setitem__"}


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_both_modes_match_finite_differences_to_second_order(example: Example) -> None:
    generator = example.generator()
    f, inputs = by_floats(example, example.inputs(generator))
    results, count = f(*inputs), len(inputs)
    check_first_order(generator, on_tensors(f), inputs)
    check_first_order(
        generator, on_tensors(backward_of(f, count)), inputs + like(generator, results)
    )
    check_first_order(generator, on_tensors(forward_of(f, count)), inputs + like(generator, inputs))


@pytest.mark.parametrize("example", FIXED + BY_LIBRARIES, ids=str)
def test_vmap_and_its_gradient_match_a_loop(example: Example) -> None:
    generator, count = example.generator(), len(example.names)
    pairs = list(zip(example.inputs(generator), example.inputs(generator), strict=True))
    for mapped in {*((i,) for i in range(count)), tuple(range(count))}:
        axes = [0 if i in mapped else None for i in range(count)]
        inputs = [frit.stack(pair) if i in mapped else pair[0] for i, pair in enumerate(pairs)]
        found = values_and_gradients(frit.vmap(example, axes), inputs)
        expected = values_and_gradients(looped(example, axes), inputs)
        for x, y in zip(found, expected, strict=True):
            assert x.dtype == y.dtype
            assert_close(x, y, 2e-5 if example.dtype == "float32" else 1e-12)


@pytest.mark.parametrize("example", FIXED + BY_LIBRARIES, ids=str)
def test_checkpoint_changes_no_bit(example: Example) -> None:
    inputs = example.inputs(example.generator())
    found = values_and_gradients(frit.checkpoint(example), inputs)
    for x, y in zip(found, values_and_gradients(example, inputs), strict=True):
        assert_same(x, y)


@pytest.mark.parametrize("example", FIXED + BY_LIBRARIES, ids=str)
def test_scan_changes_no_bit(example: Example) -> None:
    def scanned(*stacks: Tensor) -> list[Tensor]:
        return list(frit.scan(lambda _, xs: (None, example(*xs)), None, stacks)[1])

    generator = example.generator()
    pairs = zip(example.inputs(generator), example.inputs(generator), strict=True)
    inputs = [frit.stack(pair) for pair in pairs]
    expected = values_and_gradients(looped(example, [0] * len(inputs)), inputs)
    for x, y in zip(values_and_gradients(scanned, inputs), expected, strict=True):
        assert_same(x, y)


@pytest.mark.parametrize("example", SHAPED_BY_VALUES, ids=str)
def test_a_shape_that_depends_on_a_tracer_is_an_error(example: Example) -> None:
    (x,) = example.inputs(example.generator())
    with pytest.raises(frit.errors.ValueError, match="vmap or checkpoint"):
        frit.vmap(example)(x)
    with pytest.raises(frit.errors.ValueError, match="vmap or checkpoint"):
        frit.checkpoint(example)(x)

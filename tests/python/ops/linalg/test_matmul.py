"""Matmuls."""

import numpy as np
import pytest
import torch

import frit
from support import HALVES, INTEGERS, assert_same, run_python
from support.against_torch import Generator, compare, laid_out, normal, seeds, shape

Shape = tuple[int, ...]


def draw(generator: Generator) -> list[Shape]:
    """Two shapes. Batch axes may be missing or 1, and either operand may be a vector."""
    batch = shape(generator, 0, 3)
    rows, k, columns = shape(generator, 3, 3)

    def operand(*matrix: int) -> Shape:
        if generator.random() < 0.2:
            return (k,)
        own = batch[generator.integers(len(batch) + 1) :]
        return (*(1 if generator.random() < 0.3 else extent for extent in own), *matrix)

    return [operand(rows, k), operand(k, columns)]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_values_and_gradients_agree_with_pytorch(dtype: str) -> None:
    for generator in seeds(60 if "float" in dtype else 15):
        arrays = [normal(generator, each, dtype) for each in draw(generator)]
        compare(generator, frit.matmul, torch.matmul, *arrays)


def test_matmuls_that_get_a_kernel_of_their_own_are_exact() -> None:
    for generator in seeds(25):
        rows, k, columns = generator.permutation(generator.integers((16, 200, 330), (90, 300, 400)))
        batch = [(), (), (2,), (3,)][generator.integers(4)]

        def operand(*matrix: int, g: Generator = generator, batch: Shape = batch) -> frit.Tensor:
            """Transposed or not, and with or without a gap after each row."""
            step, gap = g.choice([1, -1]), g.choice([0, 0, 3])
            height, width = matrix[::step]
            stored = g.integers(-4, 5, (*batch, height, width + gap)).astype(np.float32)
            x = frit.asarray(stored)[..., :width]
            return x if step == 1 else x.mT

        a, b = operand(rows, k), operand(k, columns)
        assert_same(a @ b, np.asarray(a) @ np.asarray(b))


@pytest.mark.parametrize("dtype", [*INTEGERS, *HALVES])
def test_the_other_dtypes_broadcast_too(dtype: str) -> None:
    for generator in seeds(10):
        a, b = (generator.integers(0, 12, each) for each in draw(generator))
        product = frit.matmul(*(laid_out(generator, np.asarray(x, dtype)) for x in (a, b)))
        assert_same(product, np.asarray(a @ b).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_transposed_and_broadcast_operands_are_not_copied(dtype: str) -> None:
    values = np.arange(3 * 8 * 8).reshape(3, 8, 8).astype(dtype) % 7
    x = frit.asarray(values)
    one = frit.broadcast_to(x[0], (3, 8, 8))
    for a, b in (
        (x.mT, x),
        (x, x.mT),
        (one, x),
        (x.mT, one.mT),
        (x.mT, x[0]),
        (x[0].mT, x[1, :, 2]),
    ):
        expected = np.asarray(a) @ np.asarray(b)
        before = frit.stats().launches
        assert_same(a @ b, expected)
        assert frit.stats().launches - before == 1


def test_ctrl_c_stops_a_long_matmul_between_its_pieces() -> None:
    code = """
import signal, frit
calls = 0
def interrupt(*_):
    global calls
    calls += 1
    if calls == 2:
        raise KeyboardInterrupt
x = frit.ones((6000, 6000))
frit.eval(x)
y, before = x @ x, frit.stats().launches
signal.signal(signal.SIGALRM, interrupt)
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
try:
    frit.eval(y)
except KeyboardInterrupt:
    print(frit.stats().launches - before, (x[:2] @ x)[1, 5].item())
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    assert run_python(code, OMP_NUM_THREADS="1").split() == ["0", "6000.0"]

"""Seeded programs of assignments, views, exports and evaluations, mirrored in NumPy with copies.

Which buffers are updated in place depends on what is alive and what is pending, so these programs
vary both. No value may ever show it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import frit
from support import FULL, Array, assert_same, gpus
from support.against_torch import Generator, seeds

SIDE = 6
SLOTS = 3

VIEWS: list[Callable[[Any], Any]] = [
    lambda x: x[...],
    lambda x: x.T,
    lambda x: x[::-1],
    lambda x: x[:, ::-1],
]
RESULTS: list[Callable[[Any, Any], Any]] = [
    lambda _, x: x + 1,
    lambda _, x: x[[3, 0, 0, 5, 1, 2]],
    lambda xp, x: xp.broadcast_to(x[2], x.shape),
    lambda xp, x: xp.concat([x[4:], x[:4]]),
    lambda xp, x: x - xp.max(x, axis=0),
    lambda xp, x: xp.reshape(xp.reshape(x.T, (-1,))[::-1], x.shape),
]


class Program:
    """Each slot holds a tensor, and an array of its own with the values that it should have."""

    def __init__(self, generator: Generator, device: frit.Device) -> None:
        self.generator, self.device = generator, device
        self.mirrors = [self.array() for _ in range(SLOTS)]
        self.tensors = [frit.asarray(each, device=device) for each in self.mirrors]
        # Ways to read a value that was left behind, and what it was.
        self.witnesses: list[tuple[Callable[[], Any], Array]] = []

    def draw(self, count: int) -> int:
        return int(self.generator.integers(count))

    def array(self) -> Array:
        return self.generator.integers(-99, 99, (SIDE, SIDE)).astype(np.float32)

    def index(self, kind: int) -> Any:
        """Those of one kind select one shape, and no place twice."""
        start, rows = self.draw(SIDE - 1), self.generator.permutation(SIDE)
        choices: list[list[Any]] = [
            [start, (..., start), (start, slice(None, None, -1)), (rows, rows[::-1].copy())],
            [slice(start, start + 2), slice(start % 3, None, 3), rows[:2], rows < 2],
            [..., slice(None, None, -1), rows, (..., rows)],
        ]
        return choices[kind][self.draw(4)]

    def assign(self, i: int) -> None:
        kind, j = self.draw(5) % 3, i if self.draw(2) else self.draw(SLOTS)
        target, source = self.index(kind), self.index(kind)
        match self.draw(4):
            case 0:
                self.tensors[i][target] = self.mirrors[i][target] = self.draw(99)
            case 1:
                self.tensors[i][target] = self.tensors[j][source]
                self.mirrors[i][target] = self.mirrors[j][source].copy()
            case 2:
                self.tensors[i][target] = 1 - self.tensors[j][source]
                self.mirrors[i][target] = 1 - self.mirrors[j][source]
            case _:
                self.tensors[i][target] += self.tensors[j][source]
                self.mirrors[i][target] += self.mirrors[j][source].copy()

    def accumulate(self, i: int) -> None:
        rows, j = self.generator.integers(SIDE, size=SIDE), self.draw(SLOTS)
        self.tensors[i] = frit.index_add(self.tensors[i], rows, self.tensors[j])
        np.add.at(self.mirrors[i], rows, self.mirrors[j].copy())

    def view(self, i: int) -> None:
        j, view = self.draw(SLOTS), VIEWS[self.draw(len(VIEWS))]
        self.tensors[i], self.mirrors[i] = view(self.tensors[j]), view(self.mirrors[j]).copy()

    def compute(self, i: int) -> None:
        j, result = self.draw(SLOTS), RESULTS[self.draw(len(RESULTS))]
        self.tensors[i] = result(frit, self.tensors[j])
        self.mirrors[i] = result(np, self.mirrors[j]).copy()

    def share(self, i: int) -> None:
        array = self.array()
        self.tensors[i] = frit.asarray(array, copy=False, device="cpu").to_device(self.device)
        self.mirrors[i] = array.copy()
        self.witnesses.append((lambda: array, array.copy()))

    def watch(self, i: int) -> None:
        index = self.index(self.draw(3))
        part = self.tensors[i][index]
        kept = [np.asarray, lambda x: x, lambda x: x * 1][self.draw(3)](part)
        self.witnesses.append((lambda: kept, self.mirrors[i][index].copy()))

    def record(self, i: int) -> None:
        weights = frit.track(frit.ones((SIDE, SIDE), device=self.device))
        loss = frit.sum(weights * self.tensors[i])
        frit.eval(loss)
        self.witnesses.append((lambda: frit.backward(loss)[weights], self.mirrors[i].copy()))

    def hear_witness(self, _: int) -> None:
        if self.witnesses:
            read, expected = self.witnesses.pop(self.draw(len(self.witnesses)))
            np.testing.assert_array_equal(np.asarray(read()), expected)

    def evaluate(self, i: int) -> None:
        frit.eval(self.tensors[i], self.tensors[self.draw(SLOTS)])

    def peek(self, i: int) -> None:
        index = self.index(0)
        assert self.tensors[i][index].tolist() == self.mirrors[i][index].tolist()

    def run(self, steps: int) -> None:
        actions = [self.assign] * 8 + [self.evaluate, self.hear_witness] * 2
        actions += [self.accumulate, self.view, self.compute, self.share]
        actions += [self.watch, self.record, self.peek]
        for _ in range(steps):
            actions[self.draw(len(actions))](self.draw(SLOTS))
        for tensor, mirror in zip(self.tensors, self.mirrors, strict=True):
            assert_same(tensor, mirror)
        while self.witnesses:
            self.hear_witness(0)


def test_no_program_sees_an_update_in_place() -> None:
    for generator in seeds(120):
        Program(generator, frit.Device("cpu")).run(40)


@pytest.mark.parametrize("device", gpus()[: None if FULL else 1], ids=str)
def test_nor_does_one_on_a_gpu(device: frit.Device) -> None:
    Program(np.random.default_rng(1), device).run(40 if FULL else 12)

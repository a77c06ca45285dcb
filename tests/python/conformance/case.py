"""What a case is, and how it is judged."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import frit
from support import DTYPES, Array, to_numpy
from support.formats import kind, parts

WIDE = ("float64", "complex128")


def dtypes_on(device: frit.Device) -> tuple[str, ...]:
    return tuple(dtype for dtype in DTYPES if device.has_float64 or dtype not in WIDE)


@dataclass(frozen=True)
class Run:
    """One run of a case. The reference gets the same dtypes and random numbers as the subject."""

    device: frit.Device
    dtypes: tuple[str, ...]
    random: np.random.Generator

    def put(self, array: Array) -> frit.Tensor:
        """A contiguous tensor on the device, so that views of it reach kernels as strides."""
        tensor = frit.asarray(np.array(array, order="C"), device=self.device)
        frit.eval(tensor)
        return tensor


class Batch(NamedTuple):
    """Results that are evaluated together."""

    results: dict[str, frit.Tensor]
    # Of the results' shape. They are shown where a result is wrong.
    operands: Sequence[Array] = ()


@dataclass(frozen=True)
class Case:
    name: str
    program: Callable[[Run], Iterator[Batch]]
    # A device without this dtype is excused.
    dtype: str = "float32"
    # Whether it is in every sample.
    essential: bool = False

    def evaluate(self, device: frit.Device, dtypes: tuple[str, ...]) -> Iterator[Batch]:
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        for batch in self.program(Run(device, dtypes, random)):
            frit.eval(batch.results)
            yield batch


def differing(actual: Array, expected: Array) -> Array:
    """The flat positions at which the bits differ. All NaNs count as one."""
    wrong = np.zeros(expected.shape, bool)
    for a, b in zip(parts(actual), parts(expected), strict=True):
        bits = f"u{a.dtype.itemsize}"
        unequal = a.view(bits) != b.view(bits)
        wrong |= unequal & ~(np.isnan(a) & np.isnan(b)) if kind(a) == "f" else unequal
    return np.flatnonzero(wrong)


def describe(actual: Array, expected: Array, operands: Sequence[Array]) -> Iterator[str]:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        yield f"{actual.dtype}{actual.shape} instead of {expected.dtype}{expected.shape}"
    elif (wrong := differing(actual, expected)).size:
        lines = [f"wrong at {wrong.size} of {actual.size} places"]
        for i in wrong[:3]:
            got, wanted, *given = (x.flat[i].item() for x in (actual, expected, *operands))
            lines.append(f"  at {i}: {got!r} != {wanted!r}" + (f" for {given}" if given else ""))
        yield "\n".join(lines)


def mismatches(case: Case, device: frit.Device) -> Iterator[str]:
    """A description of each result that is not the CPU's."""
    cpu, dtypes = frit.Device("cpu"), dtypes_on(device)
    compared = 0
    for batch, reference in zip(*(case.evaluate(d, dtypes) for d in (device, cpu)), strict=True):
        for label, result in batch.results.items():
            if result.device != device:
                yield f"{label}: is on {result.device}"
            actual, expected = to_numpy(result), to_numpy(reference.results[label])
            yield from (f"{label}: {text}" for text in describe(actual, expected, batch.operands))
            compared += 1
    if compared == 0:
        yield "the case has no results"


def chunks(names: Sequence[str], most: int) -> Iterator[Sequence[str]]:
    """As few runs of at most `most` names as there can be, of nearly equal lengths."""
    count = -(-len(names) // most)
    ends = [len(names) * i // count for i in range(count + 1)]
    return (names[start:stop] for start, stop in itertools.pairwise(ends))

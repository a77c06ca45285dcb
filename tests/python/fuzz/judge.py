"""Runs a program in several ways, and says what is wrong.

This process must have `BASELINE`'s settings. It evaluates each line by itself, on the interpreter,
and holds that against the reference. The other ways must then give those very bits.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import frit
from fuzz.program import Program, digest, functions_on
from fuzz.reference import EXPECTED, IN_TORCH
from fuzz.worker import Worker
from support import oracle, to_numpy
from support.formats import Undefined

GRADIENT_TOLERANCE = 1e-9
# Past this, the sine of a value magnifies its rounding too much.
LARGEST_SMOOTH_VALUE = 1e3


class Way(NamedTuple):
    settings: str
    # It gets one program in so many, which is a prime: compiling takes far longer than running.
    period: int


WAYS = {
    "by default": Way("FRIT_FUSE= FRIT_JIT= OMP_NUM_THREADS=", 1),
    "on seven threads": Way("FRIT_FUSE=1 OMP_NUM_THREADS=7", 11),
    "baseline vectors": Way("FRIT_FUSE=1 FRIT_CPU=baseline", 17),
    "compiled": Way("FRIT_FUSE=1 FRIT_JIT=always OMP_NUM_THREADS=2", 29),
    "compiled for AVX2": Way("FRIT_FUSE=1 FRIT_JIT=always FRIT_CPU=avx2", 131),
    "compiled unfused": Way("FRIT_JIT=always", 137),
    "OpenCL": Way("FRIT_FUSE=1 FRIT_DEVICE=opencl", 499),
}


class Failure(NamedTuple):
    way: str
    text: str


class Judge:
    def __init__(self) -> None:
        self._workers = {name: Worker(way.settings) for name, way in WAYS.items()}
        self.counts: Counter[str] = Counter()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def failure(self, program: Program, ways: Sequence[str]) -> Failure | None:
        """`ways` may also have "PyTorch", for a smooth program."""
        try:
            tensors, arrays = self._run_beside_reference(program)
            if "PyTorch" in ways:
                self._compare_with_torch(program, arrays)
        except AssertionError as error:
            return Failure("reference", str(error))
        except frit.Error as error:
            return Failure("error", repr(error))
        for way in (each for each in ways if each in WAYS):
            self.counts[f"programs {way}"] += 1
            answer = self._workers[way].digests(program)
            if isinstance(answer, str):
                return Failure(way, answer)
            if wrong := [name for name in answer if answer[name] != digest(tensors[name])]:
                return Failure(way, f"the bits of {', '.join(wrong)} differ")
        return None

    def _run_beside_reference(self, program: Program):
        functions, tensors, arrays = functions_on("cpu"), {}, {}
        for line in program:
            tensors[line.name] = line.value(functions, tensors)
            arrays[line.name] = to_numpy(tensors[line.name])
            self.counts["lines"] += 1
            if line.op in ("backward", "data", "moderate"):
                continue
            try:
                with np.errstate(all="ignore"):
                    # From frit's own operands, so that a rounding cannot flip a later comparison.
                    expected = line.value(EXPECTED, arrays)
            except Undefined:
                continue
            oracle.assert_as_expected(arrays[line.name], expected, line.name)
            self.counts["lines beside NumPy or PyTorch"] += 1
        return tensors, arrays

    def _compare_with_torch(self, program: Program, arrays) -> None:
        values, largest = {}, 1.0
        for line in program:
            array = arrays[line.name]
            if array.dtype == np.float64:
                largest = np.max([largest, np.abs(array).max(initial=0)])
            if not largest < LARGEST_SMOOTH_VALUE or array.size == 0:
                return
            values[line.name] = line.value(IN_TORCH, values)
            if line.op in ("backward", "transformed", "attend"):
                error = np.abs(values[line.name].detach().numpy() - array).max()
                assert error <= GRADIENT_TOLERANCE * largest, (
                    f"{line.name} is {error} off PyTorch's"
                )
                self.counts["gradients beside PyTorch"] += 1

"""Cuts a failing program down."""

from collections.abc import Callable, Iterator

import frit
from fuzz.program import Line, Program, functions_on


def _tensors(program: Program) -> dict[str, frit.Tensor] | None:
    functions, tensors = functions_on("cpu"), {}
    try:
        for line in program:
            tensors[line.name] = line.value(functions, tensors)
    except frit.Error:
        return None
    return tensors


def _simpler(program: Program) -> Iterator[Program]:
    tensors = _tensors(program) or {}
    for i, line in reversed(list(enumerate(program))):
        before, after = program[:i], program[i + 1 :]
        if all(line.name not in each.reads for each in after):
            yield [*before, *after]
        for operand in line.reads:
            yield [*before, *(each.renamed(line.name, operand) for each in after)]
        if line.reads and (x := tensors.get(line.name)) is not None:
            yield [*before, Line(line.name, f"data({x.shape}, '{x.dtype}', 0)"), *after]
        if line.kept or line.evaluated:
            yield [*before, Line(line.name, line.call), *after]


def shrink(program: Program, fails: Callable[[Program], bool]) -> Program:
    """Until no line can go, be bypassed, become plain data, or lose a mark."""
    while True:
        valid = (each for each in _simpler(program) if _tensors(each) is not None)
        if (smaller := next(filter(fails, valid), None)) is None:
            return program
        program = smaller

"""All the cases, and those that a device is given."""

import random

import frit
from conformance import (
    composites,
    elementwise,
    everyday,
    fourier,
    matmuls,
    matrices,
    positions,
    programs,
    quantized,
    reductions,
    windows,
)
from conformance.case import Case, dtypes_on

# Each family, and how many of its cases a sample draws besides the essential ones.
_FAMILIES = [
    (list(elementwise.op_cases()), 5),
    (list(elementwise.lone_op_cases()), 2),
    (list(elementwise.conversion_cases()), 2),
    (list(elementwise.move_cases()), 1),
    (list(elementwise.argument_cases()), 1),
    (list(reductions.reduction_cases()), 4),
    (list(reductions.pass_cases()), 2),
    (list(matmuls.matmul_cases()), 3),
    (list(matrices.matrix_cases()), 1),
    (list(positions.position_cases()), 2),
    (list(windows.window_cases()), 1),
    (list(fourier.fourier_cases()), 1),
    (list(programs.creation_cases()), 1),
    (list(programs.gradient_cases()), 1),
    (list(programs.large_cases()), 0),
    (list(programs.random_cases()), 4),
    (list(composites.composite_cases()), 2),
    (list(quantized.quantized_cases()), 2),
    (list(everyday.everyday_cases()), 1),
]
BRIEF = [
    case for each in (reductions, matmuls, positions, quantized) for case in each.brief_cases()
]
CASES = {case.name: case for cases, _ in [*_FAMILIES, (BRIEF, 0)] for case in cases}


def choose(device: frit.Device, whole: bool) -> list[Case]:
    """Everything that the device can hold, or a sample that is seeded by its kind."""
    generator, dtypes = random.Random(device.kind), dtypes_on(device)
    chosen = []
    for family, count in _FAMILIES:
        cases = [case for case in family if case.dtype in dtypes]
        drawn = generator.sample([case for case in cases if not case.essential], count)
        chosen += [case for case in cases if whole or case.essential or case in drawn]
    return chosen

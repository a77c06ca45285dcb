"""Checks and times one library, in a process that has that library's settings.

    measure.py LIBRARY DEVICE

Each line of input is a cell: PROGRAM/SIZE, FUNCTION/SIZE, FUNCTION/DTYPE, an operation, a kernel,
a simulation, a scientific call or a model. "load CELL" only makes one of a GPU's models ready. Each
line of output is a JSON object: first the version, then one outcome per line.
"""

import gc
import json
import re
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import further
import kernel_cases
from functions import DTYPES, make_operand
from gpu_workloads import GPU_MODELS, GPU_WORKLOADS
from growth import GROWTH
from libraries import LOADERS, Library
from models import MODELS, Workload
from operations import OPERATIONS, REFERENCE
from programs import NAMES, SIZES, Array, Function, as_tuple, define, make_input, make_inputs
from scans import SCANS
from science import CALLS
from simulations import SIMULATIONS


class Pace(NamedTuple):
    # Counted from the end of the first call, in which JAX and PyTorch compile. A tiered library
    # compiles later, once its interpreter has used about as much time as compiling takes.
    warm_up_seconds: float
    batch_seconds: float


PROGRAM_PACE = Pace(warm_up_seconds=0.4, batch_seconds=0.03)
FUNCTION_PACE = Pace(warm_up_seconds=0.15, batch_seconds=0.015)
SIMULATION_PACE = Pace(warm_up_seconds=0.2, batch_seconds=0.015)
MODEL_PACE = Pace(warm_up_seconds=1.5, batch_seconds=0.15)
GPU_MODEL_PACE = Pace(warm_up_seconds=0.5, batch_seconds=0.1)
MOST_BATCHES = 13
FEWEST_BATCHES = 5
ROWS_PER_CHECK = 512
# At the Mandelbrot set's edge, a last bit changes the number of steps.
MOST_CHAOTIC_SHARE = 0.005
# Relative to the largest element. Each step magnifies the rounding of those before it.
SIMULATION_TOLERANCE = 1e-9
# Relative and absolute.
TOLERANCES = {
    "float32": (1e-4, 1e-5),
    "float64": (1e-11, 1e-13),
    "bfloat16": (3e-2, 1e-2),
    "int32": (0, 0),
}


def make_timer(
    program: Function, inputs: Sequence[Array], library: Library
) -> Callable[[int], float]:
    """A function that makes N calls, dropping each result, and returns the seconds per call."""
    wait, synchronize = library.wait, library.synchronize

    def seconds_per_call(calls: int) -> float:
        synchronize()
        start = time.perf_counter()
        if wait is None:
            for _ in repeat(None, calls):
                program(*inputs)
        else:
            for _ in repeat(None, calls):
                wait(program(*inputs))
        synchronize()
        return (time.perf_counter() - start) / calls

    return seconds_per_call


def warm_up(timer: Callable[[int], float], pace: Pace) -> float:
    """Returns the best time seen, from which batches are sized."""
    best = timer(1)
    end = time.perf_counter() + pace.warm_up_seconds
    while time.perf_counter() < end:
        best = min(best, timer(max(1, int(pace.batch_seconds / 4 / best))))
    return best


def median_of_batches(timer: Callable[[int], float], estimate: float, pace: Pace) -> float:
    calls = max(1, round(pace.batch_seconds / estimate))
    affordable = round(MOST_BATCHES * pace.batch_seconds / (calls * estimate))
    batches = min(MOST_BATCHES, max(FEWEST_BATCHES, affordable))
    gc.disable()
    try:
        return statistics.median(timer(calls) for _ in range(batches))
    finally:
        gc.enable()


def check(
    results: Sequence[Array], oracle: Function, arrays: Sequence[Array], in_norm: bool = False
) -> None:
    """With `in_norm`, an error may grow with the largest element, as that of a long sum does."""
    dtype = arrays[0].dtype.name
    relative, absolute = TOLERANCES[dtype]
    widened = (array if array.dtype.kind in "biu" else array.astype(np.float64) for array in arrays)
    for values, reference in zip(results, as_tuple(oracle(*widened)), strict=True):
        scale = np.abs(reference).max() if in_norm else 1
        expected_dtype = "bool" if reference.dtype == bool else dtype
        # NumPy has no bfloat16 of its own, so a library may hand that over as float32.
        is_widened = dtype == "bfloat16" and values.dtype == np.float32
        if (values.dtype != expected_dtype and not is_widened) or values.shape != reference.shape:
            raise ValueError(f"the result is {values.dtype} of shape {values.shape}")
        error = np.abs(values.astype(np.float64) - reference)
        if not np.all(error <= absolute * scale + relative * np.abs(reference)):
            raise ValueError(f"the result is up to {np.max(error):.3g} away from float64's")


def check_by_rows(results: Sequence[Array], oracle: Function, arrays: Sequence[Array]) -> None:
    """Checks on all cores where rows are independent: at a GPU's sizes, one core takes minutes."""

    def check_from(start: int) -> None:
        rows = slice(start, start + ROWS_PER_CHECK)
        check([y[rows] for y in results], oracle, [x[rows] if x.ndim == 2 else x for x in arrays])

    if all(y.ndim == 2 and y.shape == arrays[0].shape for y in results):
        with ThreadPoolExecutor() as pool:
            list(pool.map(check_from, range(0, len(arrays[0]), ROWS_PER_CHECK)))
    else:
        check(results, oracle, arrays)


def check_counts(results: Sequence[Array], oracle: Function, arrays: Sequence[Array]) -> None:
    (counts,), reference = results, oracle(*(array.astype(np.float64) for array in arrays))
    if counts.shape != reference.shape or np.mean(counts != reference) > MOST_CHAOTIC_SHARE:
        raise ValueError("too many counts differ from float64's")


def check_simulation(results: Sequence[Array], oracle: Function, arrays: Sequence[Array]) -> None:
    for values, reference in zip(results, as_tuple(oracle(*arrays)), strict=True):
        if values.dtype != np.float64 or values.shape != reference.shape:
            raise ValueError(f"the result is {values.dtype} of shape {values.shape}")
        error = np.abs(values - reference) / np.abs(reference).max()
        share = MOST_CHAOTIC_SHARE if arrays[0].dtype.kind == "c" else 0
        if np.mean(error <= SIMULATION_TOLERANCE) < 1 - share:
            raise ValueError(f"the result is up to {np.max(error):.3g} away from NumPy's")


def measure(
    library: Library,
    program: Function,
    reference: Function,
    arrays: Sequence[Array],
    pace: Pace,
    verify: Function = check_by_rows,
) -> float:
    """The seconds per call. Raises if the program's result is wrong."""
    program = library.prepare(program)
    inputs = [library.array(array) for array in arrays]
    timer = make_timer(program, inputs, library)
    estimate = warm_up(timer, pace)
    # After the warm-up, so that it sees the code that is timed.
    verify([library.read(y) for y in as_tuple(program(*inputs))], reference, arrays)
    return median_of_batches(timer, estimate, pace)


def measure_kernel(library: Library, cell: str) -> float:
    if library.kernels is None:
        raise NotImplementedError("it takes no part in this suite")
    name = cell.split("/")[0]
    own, reference = getattr(library.kernels(), name), getattr(kernel_cases.REFERENCE, name)
    verify = check_counts if name == "mandelbrot" else partial(check, in_norm=True)
    return measure(library, own, reference, kernel_cases.CASES[cell](), PROGRAM_PACE, verify)


def measure_further(library: Library, case: further.Case, size: int) -> float:
    def program_of(each: Library) -> Function:
        if each.more is None:
            raise NotImplementedError("it takes no part in this suite")
        return further.define(each.ops, each.more, define(each.ops))[case.program]

    own, reference = program_of(library), program_of(LOADERS["numpy"]("cpu"))
    verify = partial(check, in_norm=True)
    return measure(library, own, reference, case.make_inputs(size), FUNCTION_PACE, verify)


def measure_simulation(library: Library, cell: str) -> float:
    if cell in SCANS and library.transforms:
        own, reference = SCANS[cell].define(library.transforms()), SCANS[cell].reference
    elif cell in SIMULATIONS and library.simulation:
        own, reference = library.simulation(cell), partial(SIMULATIONS[cell].run, np)
    else:
        raise NotImplementedError("it takes no part in this suite")
    arrays = (SCANS.get(cell) or SIMULATIONS[cell]).start()
    return measure(library, own, reference, arrays, SIMULATION_PACE, check_simulation)


def measure_science(library: Library, cell: str) -> float:
    oracle, call = LOADERS["numpy"]("cpu"), CALLS[cell]
    if library.science is None or oracle.science is None:
        raise NotImplementedError("it takes no part in this suite")
    own, reference = library.science(call.function), oracle.science(call.function)
    return measure(library, own, reference, call.make_inputs(), FUNCTION_PACE, call.check)


def resident_bytes(field: str, process: str = "self") -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def resident_code_bytes(process: str = "self") -> int:
    """Those of shared libraries, whose pages come in only as they are first used."""
    maps = Path(f"/proc/{process}/smaps").read_text()
    return 1024 * sum(map(int, re.findall(r"\.so[.\d]*\n(?:.*\n)*?Rss: +(\d+)", maps)))


def measure_growth(library: Library, cell: str) -> dict[str, object]:
    import frit

    timer = make_timer(GROWTH[cell](), [], replace(library, wait=None))
    warm_up(timer, PROGRAM_PACE)
    seconds = min(timer(1) for _ in range(3))
    resident = resident_bytes("VmHWM") - resident_code_bytes()
    return {"seconds": seconds, "peak_bytes": [frit.stats().peak_bytes, resident]}


@cache
def load_model(module_of: Callable[[], object], cell: str) -> tuple[Workload, int]:
    """Also returns the bytes that were resident before the model was loaded, besides code."""
    function, arguments, _ = MODELS[cell]
    make = getattr(module_of(), function)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_bytes("VmRSS") - resident_code_bytes()
    return make(*arguments), before


def measure_model(library: Library, cell: str) -> dict[str, object]:
    if library.models is None:
        raise NotImplementedError("it takes no part in this suite")
    workload, before = load_model(library.models, cell)
    timer = make_timer(workload.run, [], replace(library, wait=None))
    seconds = median_of_batches(timer, warm_up(timer, MODEL_PACE), MODEL_PACE)
    peak = resident_bytes("VmHWM")
    return {
        "seconds": seconds,
        "peak_bytes": [peak, peak - resident_code_bytes() - before],
        "results": workload.result.ravel().tolist(),
    }


@lru_cache(maxsize=1)
def load_on_gpu(module_of: Callable[[], Any] | None, cell: str) -> tuple[Workload, Any]:
    if module_of is None:
        raise NotImplementedError("it takes no part in this suite")
    module, (function, *arguments) = module_of(), GPU_WORKLOADS[cell]
    workload = getattr(module, function)(*arguments)
    workload.run()
    return workload, module


def measure_on_gpu(library: Library, cell: str) -> dict[str, object]:
    workload, module = load_on_gpu(library.gpu_workloads, cell)
    timer = make_timer(workload.run, [], replace(library, wait=None))
    pace = GPU_MODEL_PACE if cell in GPU_MODELS else FUNCTION_PACE
    estimate = warm_up(timer, pace)
    module.peak_bytes()
    return {
        "seconds": median_of_batches(timer, estimate, pace),
        "peak_bytes": [module.peak_bytes()],
        "results": workload.result.ravel().tolist(),
    }


def measure_cell(library: Library, cell: str) -> float:
    if cell in kernel_cases.CASES:
        return measure_kernel(library, cell)
    if cell in SIMULATIONS or cell in SCANS:
        return measure_simulation(library, cell)
    if cell in CALLS:
        return measure_science(library, cell)
    if operation := OPERATIONS.get(cell):
        if library.operations is None:
            raise NotImplementedError("it takes no part in this suite")
        own, reference = (operation.define(each) for each in (library.operations(), REFERENCE))
        verify = partial(check, in_norm=True)
        return measure(library, own, reference, operation.make_inputs(), PROGRAM_PACE, verify)
    name, variant = cell.split("/")
    if name in further.CASES:
        return measure_further(library, further.CASES[name], int(variant))
    oracle = LOADERS["numpy"]("cpu")
    if name in NAMES and variant not in DTYPES:
        program, reference = define(library.ops)[name], define(oracle.ops)[name]
        arrays = make_inputs(reference, int(variant))
        return measure(library, program, reference, arrays, PROGRAM_PACE)
    x = make_operand(name, variant) if variant in DTYPES else make_input("x", int(variant))
    return measure(library, library.functions[name], oracle.functions[name], [x], FUNCTION_PACE)


def largest_error(library: Library, name: str) -> float:
    """In units in the last place, on the inputs of the middle size."""
    x = make_input("x", SIZES[1])
    found = library.read(library.prepare(define(library.ops)[name])(library.array(x)))
    exact = define(LOADERS["numpy"]("cpu").ops)[name](x.astype(np.float64))
    return float(np.max(np.abs(found - exact) / np.spacing(np.abs(exact).astype(np.float32))))


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def summarise(error: Exception) -> str:
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}".splitlines()[0]


def main(library_name: str, device: str) -> None:
    try:
        library = LOADERS[library_name](device)
    except Exception as error:
        report(error=summarise(error))
        return
    report(version=library.version)
    for cell in map(str.strip, sys.stdin):
        try:
            if cell.startswith("load "):
                load_on_gpu(library.gpu_workloads, cell.removeprefix("load "))
                report(loaded=True)
            elif cell in GPU_WORKLOADS:
                report(**measure_on_gpu(library, cell))
            elif cell in GROWTH:
                report(**measure_growth(library, cell))
            elif cell in MODELS:
                report(**measure_model(library, cell))
            elif cell in (f"tanh/{SIZES[1]}", f"erf/{SIZES[1]}"):
                name = cell.split("/")[0]
                report(seconds=measure_cell(library, cell), ulps=largest_error(library, name))
            else:
                report(seconds=measure_cell(library, cell))
        except Exception as error:
            report(error=summarise(error))


if __name__ == "__main__":
    main(*sys.argv[1:])

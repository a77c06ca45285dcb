"""The benchmarks of a GPU, beside eager PyTorch and torch.compile. There are three parts:

    programs    the twelve programs, and a copy
    operations  sorts, scans, scatters, transposes, half-precision reductions and attention
    models      whole networks with random weights, in bfloat16, and decoding in Q4_0

Each prints a Markdown table as it ends. Calls are queued in batches, with one wait at the end of
each, and a time is the mean per call. To try the benchmark itself on a machine without a GPU:

    python bench/gpu.py programs --device opencl --torch-device cpu --size 65536

The exit status is 1 if a library is missing, fails or gives a wrong result.
"""

import argparse
import contextlib
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from functions import COPY
from gpu_report import COMPILED, EAGER, render_programs, render_workloads
from gpu_workloads import GPU_MODELS, OPERATIONS, QUANTIZED, tolerance
from model_report import compare_results
from programs import NAMES, ROW
from report import SUBJECT, Results, failures, join_sections
from workers import Worker, merge, run_library

SIZE = 2**26

# A part's table, and its failures.
Outcome = tuple[str, list[str]]


def device_of(library: str, arguments: argparse.Namespace) -> str:
    return str(arguments.device if library == SUBJECT else arguments.torch_device)


def run_programs(arguments: argparse.Namespace) -> Outcome:
    cells = [f"{name}/{arguments.size}" for name in (COPY, *NAMES)]
    results = {
        each: run_library(
            each, cells[1:] if each == COMPILED else cells, device_of(each, arguments)
        )
        for each in (SUBJECT, *arguments.peers)
    }
    return render_programs(results, arguments.size), failures(results, cells)


def judge(results: Results, cells: Sequence[str], shows_memory: bool) -> Outcome:
    for cell in cells:
        compare_results(results, cell, tolerance(cell))
    return render_workloads(results, cells, shows_memory), failures(results, cells)


def run_operations(arguments: argparse.Namespace) -> Outcome:
    """torch.compile calls PyTorch's own kernels for most of these, so it takes no part."""
    libraries = [each for each in (SUBJECT, *arguments.peers) if each != COMPILED]
    cells = list(OPERATIONS)
    results = {each: run_library(each, cells, device_of(each, arguments)) for each in libraries}
    return judge(results, cells, shows_memory=False)


def run_models(arguments: argparse.Namespace) -> Outcome:
    """Compiling takes most of the time, so a library loads all its models at once, each in a
    process of its own. Then they are timed one by one."""
    results: Results = {}
    for library in (SUBJECT, *arguments.peers):
        cells = [each for each in GPU_MODELS if library == SUBJECT or each != QUANTIZED]

        def load(cell: str, library: str = library) -> Worker:
            worker = Worker(library, device_of(library, arguments))
            worker.load(cell)
            return worker

        with ThreadPoolExecutor() as pool:
            workers = list(pool.map(load, cells))
        for cell, worker in zip(cells, workers, strict=True):
            with contextlib.closing(worker):
                worker.measure(cell)
            results[library] = merge(results.get(library), worker.measured)
    return judge(results, list(GPU_MODELS), shows_memory=True)


PARTS: dict[str, Callable[[argparse.Namespace], Outcome]] = {
    "programs": run_programs,
    "operations": run_operations,
    "models": run_models,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="(default: all)")
    parser.add_argument("--device", default="cuda:0", help="frit's (default: %(default)s)")
    parser.add_argument("--torch-device", help="PyTorch's (default: the same)")
    parser.add_argument("--size", type=int, default=SIZE, help="of the programs (default: 2^26)")
    peers = [EAGER, COMPILED]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers, help="(default: both)")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if arguments.size <= 0 or arguments.size % ROW:
        parser.error(f"the size must be a whole number of rows of {ROW}")
    arguments.torch_device = arguments.torch_device or arguments.device
    return arguments


def main() -> int:
    arguments = parse_arguments()
    warnings = []
    if arguments.torch_device != arguments.device or arguments.device == "cpu":
        warnings = ["WARNING: the libraries did not share one GPU, so these are not GPU figures."]
    has_failed = False
    for part in arguments.parts or PARTS:
        table, failed = PARTS[part](arguments)
        print(join_sections([table], [*warnings, *failed]), end="\n\n", flush=True)
        has_failed |= bool(failed)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())

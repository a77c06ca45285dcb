"""The benchmarks, which need an otherwise idle machine. There are ten suites:

    headline    twelve float32 programs at three sizes, in frit and its peers (five minutes)
    further     the same kinds on other shapes, layouts and dtypes, and gradients (ten minutes)
    costs       bandwidth, overhead, first results, peak memory and scaling (three minutes)
    functions   each unary function in float32 and float64, in frit and PyTorch (90 seconds)
    operations  matmuls, convolutions, gathers and copies, in frit and PyTorch (eight minutes)
    kernels     users' own kernels, in frit, Numba and plain C++ with OpenMP (one minute)
    simulations time-stepping loops and scan, in frit, NumPy and JAX (three minutes)
    science     linear algebra and FFTs, in frit, NumPy, SciPy and others (seven minutes)
    models      whole networks, in frit, PyTorch, ONNX Runtime, OpenVINO and llama.cpp (half an
                hour; downloads 1 GB)
    quantized   quantised language models, in frit and llama.cpp (an hour; writes 3 GB)

To measure frit again beside the saved times of its peers:

    python bench/run.py --save all.json
    python bench/run.py --load all.json --libraries frit --programs softmax --sizes 4096
    python bench/run.py --load all.json --libraries frit --functions erf erfc
    python bench/run.py --load all.json --libraries frit --operations concat matmul/1x
    python bench/run.py --load all.json --libraries frit --models gpt2 digits
    python bench/run.py --load all.json --libraries frit --simulations cavity scan
    python bench/run.py --load all.json --libraries frit --science rfft solve/64

The exit status is 1 if a library is missing, fails or gives a wrong result.
"""

import argparse
import itertools
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import chart
import further
from costs import render_costs
from function_report import LIBRARIES, render_functions
from functions import COPY, DTYPES, FUNCTIONS, SIMPLE
from growth import GROWTH
from kernel_cases import CASES
from kernel_report import render_kernels
from libraries import ARRAY_LIBRARIES, KERNEL_LIBRARIES, LOADERS
from model_report import MODEL_LIBRARIES, compare_results, render_models
from models import MODELS
from operation_report import render_operations
from operations import OPERATIONS
from programs import NAMES, ROW, SIZES
from report import SUBJECT, Results, failures, render
from scans import SCANS
from science import CALLS
from science_report import TABLES
from simulation_report import (
    PLAIN_LIBRARIES,
    SCAN_LIBRARIES,
    render_growth,
    render_scans,
    render_simulations,
)
from simulations import SIMULATIONS
from workers import merge, run_in_turns

SUITES = (
    "headline",
    "further",
    "costs",
    "functions",
    "operations",
    "kernels",
    "simulations",
    "science",
    "models",
    "quantized",
)
SIMULATION_NAMES = (*SIMULATIONS, *(cell.split("/")[0] for cell in SCANS), "growth")


class Suite(NamedTuple):
    libraries: Sequence[str]
    cells: Sequence[str]
    render: Callable[[Results, Sequence[str]], str]
    # With several rounds, the libraries take turns. Otherwise only one is in memory at a time.
    rounds: int = 1
    # Whether each cell gets fresh processes, so that it has a peak of memory of its own.
    apart: bool = False


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--suite",
        choices=SUITES,
        help="run only this (default: all, or those that other options narrow)",
    )
    parser.add_argument(
        "--libraries",
        nargs="+",
        choices=list(LOADERS),
        help="those to measure (default: all that --load does not supply)",
    )
    parser.add_argument(
        "--programs", nargs="+", choices=NAMES, metavar="NAME", help=", ".join(NAMES)
    )
    parser.add_argument(
        "--further", nargs="+", choices=further.CASES, metavar="NAME", help=", ".join(further.CASES)
    )
    parser.add_argument("--sizes", nargs="+", type=int, help="in elements")
    parser.add_argument(
        "--functions", nargs="+", choices=FUNCTIONS, metavar="NAME", help=", ".join(FUNCTIONS)
    )
    parser.add_argument(
        "--operations",
        nargs="+",
        metavar="PREFIX",
        help="those whose names have such a prefix: " + ", ".join(OPERATIONS),
    )
    parser.add_argument(
        "--simulations",
        nargs="+",
        choices=SIMULATION_NAMES,
        metavar="NAME",
        help=", ".join(SIMULATION_NAMES),
    )
    parser.add_argument(
        "--science", nargs="+", metavar="PREFIX", help="the calls whose names have such a prefix"
    )
    parser.add_argument(
        "--models", nargs="+", choices=sorted({name.split("/")[0] for name in MODELS})
    )
    parser.add_argument("--load", type=Path, help="take the other libraries' times from this file")
    parser.add_argument("--save", type=Path, help="write all the times to this file, as JSON")
    parser.add_argument("--chart", type=Path, help="draw the headline table in this file, as SVG")
    arguments = parser.parse_args()
    if any(size <= 0 or size % ROW for size in arguments.sizes or ()):
        parser.error(f"a size must be a whole number of rows of {ROW}")
    for starts, names in (arguments.operations, OPERATIONS), (arguments.science, CALLS):
        for start in starts or ():
            if not any(name.startswith(start) for name in names):
                parser.error(f"no name starts with {start}")
    return arguments


def render_quantized() -> str:
    import quantized  # It needs the peers' packages as it is imported.

    return quantized.render_quantized()


def simulation_tables(names: Sequence[str]) -> list[Suite]:
    plain = [cell for cell in SIMULATIONS if cell in names]
    scans = [cell for cell in SCANS if cell.split("/")[0] in names]
    tables = [
        Suite(PLAIN_LIBRARIES, plain, render_simulations, rounds=2),
        Suite(SCAN_LIBRARIES, scans, render_scans, rounds=2),
        Suite([SUBJECT], list(GROWTH) if "growth" in names else [], render_growth, apart=True),
    ]
    return [table for table in tables if table.cells]


def science_tables(starts: tuple[str, ...]) -> list[Suite]:
    chosen = [[cell for cell in table.cells if cell.startswith(starts)] for table in TABLES]
    return [
        Suite(table.libraries, cells, table.render, rounds=2)
        for table, cells in zip(TABLES, chosen, strict=True)
        if cells
    ]


def choose_suites(arguments: argparse.Namespace) -> list[Suite]:
    programs, sizes = arguments.programs or NAMES, arguments.sizes or SIZES
    functions = list(arguments.functions or FUNCTIONS)
    if COPY not in functions and any(name in SIMPLE for name in functions):
        functions.append(COPY)
    program_cells = [f"{name}/{size}" for size in sizes for name in programs]
    function_cells = [f"{name}/{dtype}" for dtype in DTYPES for name in functions]
    further_cells = [
        f"{name}/{size}"
        for size in arguments.sizes or further.SIZES
        for name in arguments.further or further.CASES
    ]
    starts = tuple(arguments.operations or [""])
    operation_cells = [name for name in OPERATIONS if name.startswith(starts)]
    model_cells = [name for name in MODELS if name.startswith(tuple(arguments.models or [""]))]
    suites = {
        "headline": Suite(ARRAY_LIBRARIES, program_cells, render),
        "further": Suite(ARRAY_LIBRARIES, further_cells, render),
        "costs": Suite((), (), lambda results, cells: render_costs()),
        "functions": Suite(LIBRARIES, function_cells, render_functions),
        "operations": Suite(LIBRARIES, operation_cells, render_operations, rounds=3),
        "kernels": Suite(KERNEL_LIBRARIES, list(CASES), render_kernels, rounds=3),
        "models": Suite(MODEL_LIBRARIES, model_cells, render_models, rounds=2, apart=True),
        "quantized": Suite((), (), lambda results, cells: render_quantized()),
    }
    narrowed = {
        "headline": arguments.programs or (arguments.sizes and not arguments.further),
        "further": arguments.further,
        "functions": arguments.functions,
        "operations": arguments.operations,
        "simulations": arguments.simulations,
        "science": arguments.science,
        "models": arguments.models,
    }
    names = [arguments.suite] if arguments.suite else [name for name in narrowed if narrowed[name]]
    tables = {name: [suite] for name, suite in suites.items()}
    tables["simulations"] = simulation_tables(arguments.simulations or SIMULATION_NAMES)
    tables["science"] = science_tables(tuple(arguments.science or [""]))
    return [table for name in names or SUITES for table in tables[name]]


def main() -> int:
    arguments = parse_arguments()
    results: Results = json.loads(arguments.load.read_text()) if arguments.load else {}
    failed = False
    for suite in choose_suites(arguments):
        supplied = [name for name in results if results[name]["seconds"].keys() & set(suite.cells)]
        wanted = arguments.libraries or [name for name in LOADERS if name not in supplied]
        libraries = [name for name in wanted if name in suite.libraries]
        teams = [libraries] if suite.rounds > 1 else [[name] for name in libraries]
        parts = [[cell] for cell in suite.cells] if suite.apart else [suite.cells]
        for team, cells in itertools.product(teams, filter(None, parts)):
            takers = [x for x in team if cells[0] not in MODELS or x in MODELS[cells[0]].libraries]
            for library, measured in run_in_turns(takers, cells, suite.rounds).items():
                results[library] = merge(results.get(library), measured)
            compare_results(results, cells[0])
            if arguments.save:
                arguments.save.write_text(json.dumps(results, indent=2) + "\n")
        print(suite.render(results, suite.cells), end="\n\n", flush=True)
        failed |= bool(failures(results, suite.cells))
    if arguments.chart:
        cells = [f"{name}/{size}" for size in SIZES for name in NAMES]
        arguments.chart.write_text(chart.draw(results, cells))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""The twelve programs on a GPU, in frit, eager PyTorch and torch.compile, as a Markdown table.

Calls are queued in batches, with one wait at the end of each, and a time is the mean per call. To
try the benchmark itself on a machine without a GPU:

    python bench/gpu.py --device opencl --torch-device cpu --size 65536

The exit status is 1 if a library is missing, fails or gives a wrong result.
"""

import argparse
import statistics
import sys

from functions import COPY
from libraries import LOADERS
from programs import NAMES, ROW, bytes_moved, define
from report import SUBJECT, Results, entry, failures, heading, join_sections
from workers import run_library

SIZE = 2**26
EAGER, COMPILED = "torch", "torch.compile"


def copy_rate(results: Results, size: int) -> float | None:
    """Bytes read and written per second, by the library that copies faster."""
    times = [measured["seconds"].get(f"{COPY}/{size}") for measured in results.values()]
    return max((bytes_moved(lambda x: x, size) / time for time in times if time), default=None)


def rates(results: Results, size: int) -> dict[str, float]:
    """frit's bytes per second in each program that it ran."""
    seconds, programs = results[SUBJECT]["seconds"], define(LOADERS["numpy"]("cpu").ops)
    timed = [name for name in NAMES if f"{name}/{size}" in seconds]
    return {name: bytes_moved(programs[name], size) / seconds[f"{name}/{size}"] for name in timed}


def speedups(results: Results, size: int) -> dict[str, float]:
    """torch.compile's time over frit's, which is above 1 where frit is faster."""
    own, peer = results[SUBJECT]["seconds"], results[COMPILED]["seconds"]
    cells = {name: f"{name}/{size}" for name in NAMES}
    return {name: peer[c] / own[c] for name, c in cells.items() if c in own and c in peer}


def table(results: Results, size: int) -> list[str]:
    ceiling, rate, speed = copy_rate(results, size), rates(results, size), speedups(results, size)
    titles = ["program", *results, f"{SUBJECT} GB/s", "of copy rate", f"{COMPILED} / {SUBJECT}"]
    rows = [titles, ["---", *["--:"] * (len(titles) - 1)]]
    for name in NAMES:
        figures = [
            f"{rate[name] / 1e9:,.1f}" if name in rate else "-",
            f"{rate[name] / ceiling:.1%}" if name in rate and ceiling else "-",
            f"{speed[name]:.2f}" if name in speed else "-",
        ]
        rows.append([name, *(entry(each, f"{name}/{size}") for each in results.values()), *figures])
    return [f"| {' | '.join(row)} |" for row in rows]


def summary(results: Results, size: int) -> list[str]:
    lines = []
    if ceiling := copy_rate(results, size):
        lines.append(f"- A copy moves {ceiling / 1e9:,.1f} GB/s, counting reads and writes.")
    if speed := speedups(results, size):
        lines.append(
            f"- The geometric mean of {COMPILED} / {SUBJECT} over {len(speed)} of {len(NAMES)} "
            f"programs is {statistics.geometric_mean(speed.values()):.2f}."
        )
    return lines


def caveats(arguments: argparse.Namespace) -> list[str]:
    if arguments.torch_device != arguments.device or arguments.device == "cpu":
        return ["WARNING: the libraries did not share one GPU, so these are not GPU figures."]
    return []


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cuda:0", help="frit's (default: %(default)s)")
    parser.add_argument("--torch-device", help="PyTorch's (default: the same)")
    parser.add_argument("--size", type=int, default=SIZE, help="in elements (default: 2^26)")
    arguments = parser.parse_args()
    if arguments.size <= 0 or arguments.size % ROW:
        parser.error(f"the size must be a whole number of rows of {ROW}")
    arguments.torch_device = arguments.torch_device or arguments.device
    return arguments


def main() -> int:
    arguments = parse_arguments()
    size = arguments.size
    cells = [f"{name}/{size}" for name in (COPY, *NAMES)]
    results = {
        SUBJECT: run_library(SUBJECT, cells, arguments.device),
        EAGER: run_library(EAGER, cells, arguments.torch_device),
        COMPILED: run_library(COMPILED, cells[1:], arguments.torch_device),
    }
    about = [*heading(results), f"Each program has {size:,} elements in rows of {ROW}."]
    failed = failures(results, cells)
    warnings = [*caveats(arguments), *failed]
    print(join_sections(about, table(results, size), summary(results, size), warnings))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""The table of operations."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from function_report import LIBRARIES, PEER
from operations import BATCH, LARGE, LARGE_MATMULS
from report import (
    SUBJECT,
    Results,
    align,
    caveats,
    entry,
    failures,
    heading,
    join_sections,
    median_and_extremes,
    ratio,
)


def fma_peak() -> float:
    """In float32 operations a second."""
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "peak"), Path(__file__).with_name("fma_peak.cpp")
        flags = "-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", program], check=True)
        return float(subprocess.run([program], check=True, capture_output=True).stdout)


def shares_of_peak(results: Results, cells: Sequence[str]) -> list[str]:
    times = results[SUBJECT]["seconds"] if SUBJECT in results else {}
    large = [cell for cell in cells if cell in LARGE_MATMULS and cell in times]
    peak = fma_peak() if large else 0
    lines = []
    for cell in large:
        own, speed = peak / (2 if "float64" in cell else 1), 2 * LARGE**3 / times[cell]
        lines.append(f"{cell}: {speed / own:.0%} of the FMA peak, {own / 1e9:.0f} GFLOP/s")
    return lines


def render_operations(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in LIBRARIES if library in results}
    speeds = {cell: speed for cell in cells if (speed := ratio(results, cell))}
    rows = [["operation", "size", *results, f"{PEER} / {SUBJECT}"]]
    for cell in cells:
        times = [entry(measured, cell) for measured in results.values()]
        rows.append([*cell.split("/"), *times, f"{speeds[cell]:.2f}" if cell in speeds else "-"])
    return join_sections(
        [
            *heading(results),
            "A convolution's size is channels in and out, image side, kernel and stride.",
            f"Its batch has {BATCH} images.",
            "Attention's size is batch x heads x queries x keys, with heads of 64.",
        ],
        align(rows),
        shares_of_peak(results, cells),
        [*failures(results, cells), *caveats(results, cells, LIBRARIES)],
        median_and_extremes(f"{PEER} / {SUBJECT}", speeds, len(cells)),
    )

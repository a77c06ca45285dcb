"""The table of users' kernels."""

from collections.abc import Sequence

from libraries import KERNEL_LIBRARIES
from report import SUBJECT, Results, align, caveats, entry, failures, heading, join_sections, ratio


def render_kernels(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in KERNEL_LIBRARIES if library in results}
    rows = [["kernel", "size", *results, f"best peer / {SUBJECT}"]]
    for cell in cells:
        times = [entry(measured, cell) for measured in results.values()]
        speed = ratio(results, cell)
        rows.append([*cell.split("/"), *times, f"{speed:.2f}" if speed else "-"])
    return join_sections(
        heading(results),
        align(rows),
        [*failures(results, cells), *caveats(results, cells, KERNEL_LIBRARIES)],
    )

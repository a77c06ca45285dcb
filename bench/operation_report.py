"""The table of operations."""

from collections.abc import Sequence

from function_report import LIBRARIES, PEER
from operations import BATCH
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
        [*failures(results, cells), *caveats(results, cells, LIBRARIES)],
        median_and_extremes(f"{PEER} / {SUBJECT}", speeds, len(cells)),
    )

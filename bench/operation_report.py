"""The table of operations, and how it stands against its target."""

from collections.abc import Sequence

from function_report import LIBRARIES, MINIMUM_TARGET, PEER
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
    minimum_line,
    ratio,
)


def render_operations(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in LIBRARIES if library in results}
    speeds = {cell: speed for cell in cells if (speed := ratio(results, cell))}
    rows = [["operation", "size", *results, f"{PEER} / {SUBJECT}"]]
    for cell in cells:
        times = [entry(measured, cell) for measured in results.values()]
        rows.append([*cell.split("/"), *times, f"{speeds[cell]:.2f}" if cell in speeds else "-"])
    summary = []
    if speeds:
        summary = [
            f"{PEER} / {SUBJECT}, over {len(speeds)} of {len(cells)} cells:",
            minimum_line(speeds, MINIMUM_TARGET),
        ]
    return join_sections(
        [
            *heading(results),
            f"A convolution of {BATCH} images is channels in and out, side, kernel and stride.",
            "Attention is batch x heads x queries x keys, with heads of 64.",
        ],
        align(rows),
        [*failures(results, cells), *caveats(results, cells, LIBRARIES)],
        summary,
    )

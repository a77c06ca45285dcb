"""The tables of linear algebra and Fourier transforms."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from report import (
    SUBJECT,
    Results,
    align,
    caveats,
    entry,
    extremes,
    failures,
    heading,
    join_sections,
    ratio,
)
from science import FACTORISATIONS, FOURIER, SMALL_MATRICES


class Table(NamedTuple):
    caption: str
    cells: Sequence[str]
    libraries: Sequence[str]

    def render(self, results: Results, cells: Sequence[str]) -> str:
        results = {library: results[library] for library in self.libraries if library in results}
        speeds = {cell: speed for cell in cells if (speed := ratio(results, cell))}
        label = f"{'best peer' if len(self.libraries) > 2 else self.libraries[1]} / {SUBJECT}"
        rows = [["function", "size", *results, label]]
        for cell in cells:
            times = [entry(measured, cell) for measured in results.values()]
            rows.append(
                [*cell.split("/"), *times, f"{speeds[cell]:.2f}" if cell in speeds else "-"]
            )
        means = []
        if speeds:
            mean = statistics.geometric_mean(speeds.values())
            over = f"over {len(speeds)} of {len(cells)} cells"
            means = [f"geometric mean of {label}, {over}: {mean:.2f}", *extremes(speeds)]
        return join_sections(
            [*heading(results), self.caption],
            align(rows),
            [*failures(results, cells), *caveats(results, cells, self.libraries)],
            means,
        )


TABLES = (
    Table("One matrix, in float64.", list(FACTORISATIONS), (SUBJECT, "numpy")),
    Table("Batches of matrices.", list(SMALL_MATRICES), (SUBJECT, "numpy", "torch", "jax.jit")),
    Table(
        "The column numpy is scipy.fft on all cores. A dtype is that of a number's parts.",
        list(FOURIER),
        (SUBJECT, "numpy"),
    ),
)

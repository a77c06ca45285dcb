"""The table of whole models."""

from collections.abc import Sequence

import numpy as np

from report import SUBJECT, Results, align, caveats, failures, heading, join_sections

MODEL_LIBRARIES = (SUBJECT, "torch", "torch.compile")
TOLERANCE = 1e-4


def compare_results(results: Results, cell: str, tolerance: float = TOLERANCE) -> None:
    """frit's cell fails if its numbers are not PyTorch's, relative to the largest."""
    ours, theirs = (
        results[name].get("results", {}).get(cell) if name in results else None
        for name in MODEL_LIBRARIES[:2]
    )
    if ours is None or theirs is None:
        return
    error = np.abs(np.subtract(ours, theirs)).max() / np.abs(theirs).max()
    if not error <= tolerance:
        results[SUBJECT]["errors"][cell] = f"the result is {error:.2g} away from PyTorch's"
        results[SUBJECT]["seconds"].pop(cell, None)  # It may have failed before.


def render_models(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in MODEL_LIBRARIES if library in results}
    peers = [library for library in results if library != SUBJECT]

    def seconds(library: str, cell: str) -> float | None:
        return results[library]["seconds"].get(cell) if library in results else None

    rows = [["model", "work", *results, *(f"{peer} / {SUBJECT}" for peer in peers)]]
    for cell in cells:
        row = cell.split("/")
        for library, measured in results.items():
            time = seconds(library, cell)
            whole, rise = (each / 1e6 for each in measured.get("peak_bytes", {}).get(cell, (0, 0)))
            row.append(f"{time * 1e3:,.2f} ms {whole:5,.0f} ({rise:3,.0f}) MB" if time else "-")
        for peer in peers:
            ours, theirs = seconds(SUBJECT, cell), seconds(peer, cell)
            row.append(f"{theirs / ours:.2f}" if ours and theirs else "-")
        rows.append(row)
    return join_sections(
        [
            *heading(results)[:-1],
            "Memory is the peak of the resident set, and (its rise after imports).",
        ],
        align(rows),
        [*failures(results, cells), *caveats(results, cells, MODEL_LIBRARIES)],
    )

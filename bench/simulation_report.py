"""The tables of simulations: plain loops, `scan`, and growth."""

import statistics
from collections.abc import Sequence

from growth import FACTORS
from report import SUBJECT, Results, align, caveats, entry, failures, heading, join_sections
from simulations import SIMULATIONS

JAX = "jax.jit"
PLAIN_LIBRARIES = ("numpy", JAX, SUBJECT, "frit+eval")
SCAN_LIBRARIES = (JAX, SUBJECT)


def _speed(results: Results, peer: str, cell: str) -> float | None:
    """The peer's time over frit's."""
    theirs, ours = (results[x]["seconds"].get(cell) if x in results else 0 for x in (peer, SUBJECT))
    return theirs / ours if theirs and ours else None


def _table(results: Results, cells: Sequence[str], sizes: Sequence[str]) -> list[str]:
    peers = [library for library in results if library != SUBJECT]
    rows = [["program", "size", *results, *(f"{peer} / {SUBJECT}" for peer in peers)]]
    for cell, size in zip(cells, sizes, strict=True):
        times = [entry(measured, cell) for measured in results.values()]
        speeds = [f"{x:.2f}" if (x := _speed(results, peer, cell)) else "-" for peer in peers]
        rows.append([cell.split("/")[0], size, *times, *speeds])
    return align(rows)


def _mean(results: Results, cells: Sequence[str]) -> list[str]:
    whole = [cell for cell in cells if SIMULATIONS[cell].on_whole_arrays]
    if not (speeds := [speed for cell in whole if (speed := _speed(results, JAX, cell))]):
        return []
    return [
        f"geometric mean of {JAX} / {SUBJECT}, over {len(speeds)} of {len(whole)} programs on "
        f"whole arrays: {statistics.geometric_mean(speeds):.2f}"
    ]


def render_simulations(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in PLAIN_LIBRARIES if library in results}
    return join_sections(
        [*heading(results), "frit+eval is frit with one eval a step."],
        _table(results, cells, [SIMULATIONS[cell].size for cell in cells]),
        [*failures(results, cells), *caveats(results, cells, PLAIN_LIBRARIES)],
        _mean(results, cells),
    )


def render_scans(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in SCAN_LIBRARIES if library in results}
    return join_sections(
        ["Lorenz's system by scan. A size is steps, or systems x steps."],
        _table(results, cells, [cell.split("/")[1] for cell in cells]),
        [*failures(results, cells), *caveats(results, cells, SCAN_LIBRARIES)],
    )


def render_growth(results: Results, cells: Sequence[str]) -> str:
    rows = [["program", "from", "time", "allocated", "resident"]]
    for few, many in zip(cells[::2], cells[1::2], strict=True):
        if SUBJECT in results and {few, many} <= (own := results[SUBJECT])["seconds"].keys():
            small, large = ([own["seconds"][x], *own["peak_bytes"][x]] for x in (few, many))
            name, _, size = few.split("/")
            ratios = [f"{b / a:.2f}" for a, b in zip(small, large, strict=True)]
            rows.append([name, f"{int(size):,}", *ratios])
    return join_sections(
        [
            f"How frit's costs grow with {FACTORS[1]} times the steps, or parameter tensors.",
            "Memory is the peak of the tensors' bytes, and of the process's without its code.",
        ],
        align(rows),
        [*failures(results, cells), *caveats(results, cells, [SUBJECT])],
    )

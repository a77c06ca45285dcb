"""The table of unary functions."""

from collections.abc import Sequence

from functions import COPY, SIZE, TRANSCENDENTAL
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
)

PEER = "torch"
LIBRARIES = (SUBJECT, PEER)


def _best(results: Results, libraries: Sequence[str], cell: str) -> float | None:
    times = (results[library]["seconds"].get(cell) for library in libraries if library in results)
    return min(filter(None, times), default=None)


def _speed(results: Results, cell: str) -> float | None:
    """The time of PyTorch, or for a simple function that of the faster copy, over frit's."""
    name, dtype = cell.split("/")
    if name in TRANSCENDENTAL:
        baseline = _best(results, [PEER], cell)
    else:
        baseline = _best(results, LIBRARIES, f"{COPY}/{dtype}")
    own = _best(results, [SUBJECT], cell)
    return baseline / own if baseline and own else None


def _table(results: Results, cells: Sequence[str], baseline: str) -> list[str]:
    names = dict.fromkeys(cell.split("/")[0] for cell in cells)
    dtypes = dict.fromkeys(cell.split("/")[1] for cell in cells)
    rows = [["function"], *([name] for name in names)]
    for dtype in dtypes:
        rows[0] += [*(f"{library} {dtype}" for library in results), f"{baseline} / {SUBJECT}"]
        for row in rows[1:]:
            cell = f"{row[0]}/{dtype}"
            speed = _speed(results, cell)
            row.extend(entry(measured, cell) for measured in results.values())
            row.append(f"{speed:.2f}" if speed else "-")
    return align(rows) if cells else []


def _summary(results: Results, cells: Sequence[str], baseline: str) -> list[str]:
    speeds = {cell: speed for cell in cells if (speed := _speed(results, cell))}
    return median_and_extremes(f"{baseline} / {SUBJECT}", speeds, len(cells))


def render_functions(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in LIBRARIES if library in results}
    transcendental = [cell for cell in cells if cell.split("/")[0] in TRANSCENDENTAL]
    simple = [cell for cell in cells if cell not in transcendental]
    return join_sections(
        [
            *heading(results),
            f"Each call is on {SIZE:,} elements.",
            f"The copy is the faster time in the row {COPY}; PyTorch's reuses its output.",
            "PyTorch's cbrt and round_away are composed of other ops.",
        ],
        _table(results, transcendental, PEER),
        _table(results, simple, "copy"),
        [*failures(results, cells), *caveats(results, cells, LIBRARIES)],
        [*_summary(results, transcendental, PEER), *_summary(results, simple, "copy")],
    )

"""The table of unary functions, and its three summary figures."""

import statistics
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
    minimum_line,
    verdict,
)

PEER = "torch"
LIBRARIES = (SUBJECT, PEER)
MEDIAN_TARGET = 1.5
MINIMUM_TARGET = 0.9
COPY_TARGET = 0.9


def _best(results: Results, libraries: Sequence[str], cell: str) -> float | None:
    times = (results[library]["seconds"].get(cell) for library in libraries if library in results)
    return min(filter(None, times), default=None)


def _speed(results: Results, cell: str) -> float | None:
    """The time of PyTorch, or for a simple function that of the faster copy, over frit's."""
    name, dtype = cell.split("/")
    if name in TRANSCENDENTAL:
        rival = _best(results, [PEER], cell)
    else:
        rival = _best(results, LIBRARIES, f"{COPY}/{dtype}")
    own = _best(results, [SUBJECT], cell)
    return rival / own if rival and own else None


def _table(results: Results, cells: Sequence[str], rival: str) -> list[str]:
    names = dict.fromkeys(cell.split("/")[0] for cell in cells)
    dtypes = dict.fromkeys(cell.split("/")[1] for cell in cells)
    rows = [["function"], *([name] for name in names)]
    for dtype in dtypes:
        rows[0] += [*(f"{library} {dtype}" for library in results), f"{rival} / {SUBJECT}"]
        for row in rows[1:]:
            cell = f"{row[0]}/{dtype}"
            speed = _speed(results, cell)
            row.extend(entry(measured, cell) for measured in results.values())
            row.append(f"{speed:.2f}" if speed else "-")
    return align(rows) if cells else []


def _summary(results: Results, cells: Sequence[str], label: str, least: float) -> list[str]:
    speeds = {cell: speed for cell in cells if (speed := _speed(results, cell))}
    if not speeds:
        return []
    median = statistics.median(speeds.values())
    against_peer = cells[0].split("/")[0] in TRANSCENDENTAL
    return [
        f"{label}, over {len(speeds)} of {len(cells)} cells:",
        f"  median {verdict(median, MEDIAN_TARGET) if against_peer else f'{median:.2f}'}",
        minimum_line(speeds, least),
    ]


def render_functions(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in LIBRARIES if library in results}
    transcendental = [cell for cell in cells if cell.split("/")[0] in TRANSCENDENTAL]
    simple = [cell for cell in cells if cell not in transcendental]
    return join_sections(
        [
            *heading(results),
            f"Each call is on {SIZE:,} elements. The copy is the faster of the two under {COPY},",
            "where PyTorch copies into an existing tensor. It lacks cbrt and round_away, so",
            "those are composed.",
        ],
        _table(results, transcendental, PEER),
        _table(results, simple, "copy"),
        [*failures(results, cells), *caveats(results, cells, LIBRARIES)],
        [
            *_summary(
                results, transcendental, f"transcendental: {PEER} / {SUBJECT}", MINIMUM_TARGET
            ),
            *_summary(results, simple, f"others: copy / {SUBJECT}", COPY_TARGET),
        ],
    )

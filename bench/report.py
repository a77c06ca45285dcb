"""The results of a run, and the table made from them."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from libraries import ARRAY_LIBRARIES

SUBJECT = "frit"


class OptionalMeasurements(TypedDict, total=False):
    ulps: dict[str, float]
    # The peak of the whole process, and its rise after imports.
    peak_bytes: dict[str, list[int]]
    results: dict[str, list[float]]


class Measurements(OptionalMeasurements):
    """One library's results. A cell is named "program/size" or "function/dtype"."""

    version: str
    machine: str
    seconds: dict[str, float]
    errors: dict[str, str]


Results = dict[str, Measurements]


def best_peer(results: Results, cell: str) -> tuple[float, str] | None:
    times = [
        (measured["seconds"][cell], library)
        for library, measured in results.items()
        if library != SUBJECT and cell in measured["seconds"]
    ]
    return min(times, default=None)


def ratio(results: Results, cell: str) -> float | None:
    """The best peer's time over frit's, which is above 1 where frit is faster."""
    best = best_peer(results, cell)
    if best is None or SUBJECT not in results or cell not in results[SUBJECT]["seconds"]:
        return None
    return best[0] / results[SUBJECT]["seconds"][cell]


def entry(measured: Measurements, cell: str) -> str:
    if cell in measured["errors"]:
        return "FAILED"
    if cell not in measured["seconds"]:
        return "-"
    microseconds = measured["seconds"][cell] * 1e6
    return f"{microseconds:,.{2 if microseconds < 10 else 1 if microseconds < 1000 else 0}f}"


def extremes(ratios: Mapping[str, float]) -> list[str]:
    lowest, highest = min(ratios, key=ratios.__getitem__), max(ratios, key=ratios.__getitem__)
    return [
        f"  minimum: {ratios[lowest]:.2f}, in {lowest}",
        f"  maximum: {ratios[highest]:.2f}, in {highest}",
    ]


def median_and_extremes(label: str, ratios: Mapping[str, float], cell_count: int) -> list[str]:
    if not ratios:
        return []
    return [
        f"median of {label}, over {len(ratios)} of {cell_count} cells: "
        f"{statistics.median(ratios.values()):.2f}",
        *extremes(ratios),
    ]


def align(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


def _table(results: Results, cells: Sequence[str]) -> list[str]:
    rows = [["program", "size", *results, "best peer", f"best / {SUBJECT}"]]
    for cell in cells:
        name, size = cell.split("/")
        best, speed = best_peer(results, cell), ratio(results, cell)
        times = [entry(measured, cell) for measured in results.values()]
        comparison = [best[1] if best else "-", f"{speed:.2f}" if speed else "-"]
        rows.append([name, f"{int(size):,}", *times, *comparison])
    return align(rows)


def _means(results: Results, cells: Sequence[str]) -> list[str]:
    ratios = {cell: speed for cell in cells if (speed := ratio(results, cell))}
    if not ratios:
        return []
    by_size: dict[int, list[float]] = defaultdict(list)
    for cell, speed in ratios.items():
        by_size[int(cell.split("/")[1])].append(speed)
    return [
        f"geometric mean of best peer / {SUBJECT}, over {len(ratios)} of {len(cells)} cells: "
        f"{statistics.geometric_mean(ratios.values()):.2f}",
        *(f"  at {size:,}: {statistics.geometric_mean(by_size[size]):.2f}" for size in by_size),
        *extremes(ratios),
    ]


def _errors(results: Results, cells: Sequence[str]) -> list[str]:
    """The libraries differ in accuracy on these functions, which bears on their times."""
    largest: dict[str, dict[str, float]] = defaultdict(dict)
    for library, measured in results.items():
        for cell in measured.get("ulps", {}).keys() & set(cells):
            own = largest[cell.split("/")[0]]
            own[library] = max(own.get(library, 0), measured["ulps"][cell])
    return [
        f"largest error of {name}, in ULP: "
        + ", ".join(f"{who} {ulps:.2f}" for who, ulps in own.items())
        for name, own in sorted(largest.items())
    ]


def failures(results: Results, cells: Sequence[str]) -> list[str]:
    lines = []
    for library, measured in results.items():
        by_reason: dict[str, list[str]] = defaultdict(list)
        for cell in cells:
            if cell in measured["errors"]:
                by_reason[measured["errors"][cell]].append(cell)
        for reason, failed in by_reason.items():
            where = "every cell" if len(failed) == len(cells) else ", ".join(failed)
            lines.append(f"FAILED: {library} in {where}: {reason}")
    return lines


def caveats(results: Results, cells: Sequence[str], libraries: Iterable[str]) -> list[str]:
    lines = []
    for library in libraries:
        timed = results[library]["seconds"] if library in results else {}
        if missing := sum(cell not in timed for cell in cells):
            lines.append(f"INCOMPLETE: {library} has no time for {missing} of {len(cells)} cells.")
    if len({measured["machine"] for measured in results.values()}) > 1:
        lines.append("WARNING: these times come from different machines.")
    return lines


def heading(results: Results) -> list[str]:
    machines = dict.fromkeys(measured["machine"] for measured in results.values())
    versions = ", ".join(f"{name} {measured['version']}" for name, measured in results.items())
    return [*machines, versions, "Times are microseconds per call."]


def join_sections(*sections: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def render(results: Results, cells: Sequence[str]) -> str:
    results = {library: results[library] for library in ARRAY_LIBRARIES if library in results}
    return join_sections(
        heading(results),
        _table(results, cells),
        _errors(results, cells),
        [*failures(results, cells), *caveats(results, cells, ARRAY_LIBRARIES)],
        _means(results, cells),
    )

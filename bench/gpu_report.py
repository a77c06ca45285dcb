"""The tables of bench/gpu.py, in Markdown."""

import statistics
from collections.abc import Sequence

from functions import COPY
from libraries import LOADERS
from programs import NAMES, ROW, bytes_moved, define
from report import SUBJECT, Results, entry, heading, join_sections

EAGER, COMPILED = "torch", "torch.compile"


def markdown(titles: Sequence[str], rows: Sequence[Sequence[str]], texts: int = 1) -> list[str]:
    """The first `texts` columns are aligned to the left."""
    rule = ["---"] * texts + ["--:"] * (len(titles) - texts)
    return [f"| {' | '.join(row)} |" for row in (titles, rule, *rows)]


def copy_rate(results: Results, size: int) -> float | None:
    """Bytes read and written per second, by the library that copies faster."""
    times = [measured["seconds"].get(f"{COPY}/{size}") for measured in results.values()]
    return max((bytes_moved(lambda x: x, size) / time for time in times if time), default=None)


def rates(results: Results, size: int) -> dict[str, float]:
    """frit's bytes per second in each program that it ran."""
    seconds, programs = results[SUBJECT]["seconds"], define(LOADERS["numpy"]("cpu").ops)
    timed = [name for name in NAMES if f"{name}/{size}" in seconds]
    return {name: bytes_moved(programs[name], size) / seconds[f"{name}/{size}"] for name in timed}


def speedups(results: Results, size: int) -> dict[str, float]:
    """torch.compile's time over frit's, which is above 1 where frit is faster."""
    own, peer = (
        results[SUBJECT]["seconds"],
        results[COMPILED]["seconds"] if COMPILED in results else {},
    )
    cells = {name: f"{name}/{size}" for name in NAMES}
    return {name: peer[c] / own[c] for name, c in cells.items() if c in own and c in peer}


def table(results: Results, size: int) -> list[str]:
    ceiling, rate, speed = copy_rate(results, size), rates(results, size), speedups(results, size)
    titles = ["program", *results, f"{SUBJECT} GB/s", "of copy rate", f"{COMPILED} / {SUBJECT}"]
    rows = []
    for name in NAMES:
        figures = [
            f"{rate[name] / 1e9:,.1f}" if name in rate else "-",
            f"{rate[name] / ceiling:.1%}" if name in rate and ceiling else "-",
            f"{speed[name]:.2f}" if name in speed else "-",
        ]
        rows.append([name, *(entry(each, f"{name}/{size}") for each in results.values()), *figures])
    return markdown(titles, rows)


def summary(results: Results, size: int) -> list[str]:
    lines = []
    if ceiling := copy_rate(results, size):
        lines.append(f"- A copy moves {ceiling / 1e9:,.1f} GB/s, counting reads and writes.")
    if speed := speedups(results, size):
        lines.append(
            f"- The geometric mean of {COMPILED} / {SUBJECT} over {len(speed)} of {len(NAMES)} "
            f"programs is {statistics.geometric_mean(speed.values()):.2f}."
        )
    return lines


def render_programs(results: Results, size: int) -> str:
    about = [*heading(results), f"Each program has {size:,} elements in rows of {ROW}."]
    return join_sections(about, table(results, size), summary(results, size))


def render_workloads(results: Results, cells: Sequence[str], shows_memory: bool) -> str:
    peers = [library for library in results if library != SUBJECT]
    own = results[SUBJECT]["seconds"]
    ratios = {
        peer: {
            cell: time / own[cell] for cell, time in results[peer]["seconds"].items() if cell in own
        }
        for peer in peers
    }

    def figures(library: str, cell: str) -> str:
        peaks = results[library].get("peak_bytes", {}).get(cell)
        memory = f" ({peaks[0] / 1e9:.1f} GB)" if shows_memory and peaks else ""
        return entry(results[library], cell) + memory

    rows = [
        [
            *cell.split("/"),
            *(figures(library, cell) for library in results),
            *(f"{ratios[peer][cell]:.2f}" if cell in ratios[peer] else "-" for peer in peers),
        ]
        for cell in cells
    ]
    means = [
        f"- The geometric mean of {peer} / {SUBJECT} over {len(each)} of {len(cells)} is "
        f"{statistics.geometric_mean(each.values()):.2f}."
        for peer, each in ratios.items()
        if each
    ]
    titles = ["work", "size", *results, *(f"{peer} / {SUBJECT}" for peer in peers)]
    return join_sections(heading(results), markdown(titles, rows, texts=2), means)

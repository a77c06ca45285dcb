"""The headline table as a picture."""

import math
from collections.abc import Sequence
from xml.sax.saxutils import escape

from report import SUBJECT, Results, ratio

COLOURS = ("#9ecae1", "#4292c6", "#08306b")
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 900, 330, 44, 62, 36


def _text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}"'
    return f"<text {place}>{escape(words)}</text>"


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{colour}"/>'


def draw(results: Results, cells: Sequence[str]) -> str:
    """An SVG with a bar for each cell: the best peer's time over frit's."""
    speeds = {cell: speed for cell in cells if (speed := ratio(results, cell))}
    if not speeds:
        raise SystemExit(f"a chart needs times of {SUBJECT} and of a peer")
    names, sizes = (list(dict.fromkeys(cell.split("/")[i] for cell in speeds)) for i in (0, 1))
    highest, base = math.ceil(max(speeds.values())), HEIGHT - BOTTOM
    unit, pitch = (base - TOP) / highest, (WIDTH - LEFT - 8) / len(names)
    title = f"Speed of {SUBJECT} over the best of NumPy, PyTorch, torch.compile and jax.jit"
    parts = [_box(0, 0, WIDTH, HEIGHT, "white"), _text(LEFT, 22, title, size=15)]
    parts.append(_text(WIDTH - 8, 45, results[SUBJECT]["machine"], "end"))
    for level in range(highest + 1):
        y = base - level * unit
        parts += [
            _box(LEFT, y, WIDTH - LEFT - 8, 1, "#ddd"),
            _text(LEFT - 6, y + 4, f"{level}x", "end"),
        ]
    for number, size in enumerate(sizes):
        colour, bar = COLOURS[number % len(COLOURS)], 0.8 * pitch / len(sizes)
        parts.append(_box(LEFT + 150 * number, 35, 11, 11, colour))
        parts.append(_text(LEFT + 150 * number + 16, 45, f"{int(size):,} elements"))
        for place, name in enumerate(names):
            height = unit * speeds.get(f"{name}/{size}", 0)
            x = LEFT + (place + 0.1) * pitch + number * bar
            parts.append(_box(x, base - height, bar - 1, height, colour))
    parts.append(_box(LEFT, base - unit, WIDTH - LEFT - 8, 1.5, "#d95f02"))
    parts += [
        _text(LEFT + (i + 0.5) * pitch, base + 17, name, "middle", 10)
        for i, name in enumerate(names)
    ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}"'
    return "\n".join([f'{opening} font-family="sans-serif" fill="#222">', *parts, "</svg>\n"])

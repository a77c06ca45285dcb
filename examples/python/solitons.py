"""Solves the Korteweg-de Vries equation by a spectral method, and plots two solitons that collide.

The equation is u_t + 6 u u_x + u_xxx = 0. In Fourier space its stiff third derivative is a factor
that is applied exactly, and Runge and Kutta's classical rule takes the rest.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

import frit
from common import UserError, positive, run
from frit import Tensor, fft

WIDTH, START, END = 40, -0.5, 0.5
FRAMES = 100


def exact(x: Tensor, t: float) -> Tensor:
    """A tall, fast wave passes through a low one at t = 0, and both keep their shapes."""
    top = 3 + 4 * frit.cosh(2 * x - 8 * t) + frit.cosh(4 * x - 64 * t)
    return 12 * top / (3 * frit.cosh(x - 28 * t) + frit.cosh(3 * x - 36 * t)) ** 2


def stepper(points: int, dt: float) -> Callable[[Tensor, Tensor], Tensor]:
    k = 2 * frit.pi * fft.rfftfreq(points, WIDTH / points)
    half_step = frit.exp(0.5j * dt * k**3)

    def change(spectrum: Tensor) -> Tensor:
        return -3j * dt * k * fft.rfft(fft.irfft(spectrum, points) ** 2)

    def step(_: Tensor, spectrum: Tensor) -> Tensor:
        a = change(spectrum)
        b = change(half_step * (spectrum + a / 2))
        c = change(half_step * spectrum + b / 2)
        d = change(half_step * (half_step * spectrum + c))
        return half_step * (half_step * (spectrum + a / 6) + (b + c) / 3) + d / 6

    return step


def solve(start: Tensor, steps_per_frame: int) -> Tensor:
    """The wave at the end of each frame."""
    step = stepper(len(start), (END - START) / (FRAMES * steps_per_frame))

    def frame(spectrum: Tensor, _: None) -> tuple[Tensor, Tensor]:
        spectrum = frit.fori_loop(0, steps_per_frame, step, spectrum)
        return spectrum, fft.irfft(spectrum, len(start))

    waves: Tensor = frit.scan(frame, fft.rfft(start), None, length=FRAMES)[1]
    return waves


def plot(waves: Tensor, path: Path) -> None:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    extent = (-WIDTH / 2, WIDTH / 2, START, END)
    image = axes.imshow(waves.tolist(), origin="lower", extent=extent, aspect="auto")
    axes.set(xlabel="x", ylabel="t", xlim=(-12, 12))
    figure.colorbar(image, label="u")
    try:
        figure.savefig(path)
    except ValueError as error:
        raise UserError(f"cannot write '{path}': {error}") from error


def main(arguments: argparse.Namespace) -> int:
    frit.set_default_dtype(frit.float64)
    x = frit.linspace(-WIDTH / 2, WIDTH / 2, arguments.points, endpoint=False)
    waves = solve(exact(x, START), arguments.steps)
    if not frit.all(frit.isfinite(waves)):
        raise UserError("the solution has blown up. So many --points need more --steps.")
    print(f"largest error at the end: {frit.max(abs(waves[-1] - exact(x, END))).item():.2e}")
    plot(waves, arguments.out)
    print(f"wrote {arguments.out}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="solitons.png", help="the plot (%(default)s)")
    parser.add_argument("--points", type=positive, default=512, help="of the grid (%(default)s)")
    parser.add_argument(
        "--steps", type=positive, default=200, help=f"in each of {FRAMES} frames (%(default)s)"
    )
    parser.add_argument("--device", help="where to compute: cpu, cuda, cuda:1 or opencl")
    run(parser, main)

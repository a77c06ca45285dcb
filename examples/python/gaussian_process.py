"""Fits a Gaussian process to noisy points by the gradient of its marginal likelihood."""

import argparse
import math
import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import frit
from common import UserError, positive, run
from frit import Tensor, linalg, nn, optim

# A share of the signal's variance that keeps the covariance positive definite without any noise.
JITTER = 1e-10


class GaussianProcess(nn.Module):
    """A smooth function about the points' mean, seen through independent noise."""

    def __init__(self, x: Tensor, y: Tensor) -> None:
        super().__init__()
        self.x, self.mean = x, frit.mean(y)
        self.y = y - self.mean
        # The length over which the function changes, its size, and that of the noise.
        guesses = frit.stack([frit.std(x) / 4, frit.std(y), frit.std(y) / 4])
        self.log_scales = nn.Parameter(frit.log(guesses))

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        length, signal, _ = frit.exp(self.log_scales)
        return signal**2 * frit.exp(-(((a[:, None] - b) / length) ** 2) / 2)

    def factor(self) -> Tensor:
        _, signal, noise = frit.exp(self.log_scales)
        scatter = (noise**2 + JITTER * signal**2) * frit.eye(len(self.x), dtype=self.x.dtype)
        return linalg.cholesky(self.covariance(self.x, self.x) + scatter)

    def log_likelihood(self) -> Tensor:
        factor = self.factor()
        whitened = linalg.solve_triangular(factor, self.y, lower=True)
        log_volume = frit.sum(frit.log(linalg.diagonal(factor)))
        return -(whitened @ whitened + len(self.x) * math.log(2 * math.pi)) / 2 - log_volume

    def predict(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """The function's mean and standard deviation at each place."""
        factor = self.factor()
        weights = linalg.solve_triangular(factor, self.covariance(self.x, places), lower=True)
        mean = self.mean + linalg.solve_triangular(factor, self.y, lower=True) @ weights
        variance = frit.exp(2 * self.log_scales[1]) - frit.sum(weights**2, axis=0)
        return mean, frit.sqrt(frit.maximum(variance, 0))


def made_up_points() -> tuple[Tensor, Tensor]:
    frit.random.seed(0)
    x = 10 * frit.random.uniform(120, dtype=frit.float64)
    x = x[abs(x - 6) > 1]
    return x, frit.sin(2 * x) + x / 3 + 0.2 * frit.random.normal(x.shape, dtype=x.dtype)


def read_points(path: Path) -> tuple[Tensor, Tensor]:
    """Two numbers on each line, perhaps under a heading."""
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        cells = re.findall(r'[^\s,;"]+', line)
        try:
            x, y = map(float, cells)
            rows.append((x, y))
        except ValueError:
            if cells and (number > 1 or re.search(r"\b\d", line)):
                raise UserError(f"line {number} of '{path}' is not two numbers: {line!r}") from None
    points = np.array(rows)
    if len(points) < 2 or not (np.isfinite(points).all() and points.std(axis=0).all()):
        raise UserError(f"'{path}' must hold finite points that differ in x and in y.")
    return frit.asarray(points[:, 0]), frit.asarray(points[:, 1])


def plot(process: GaussianProcess, path: Path) -> None:
    low, high = frit.min(process.x).item(), frit.max(process.x).item()
    margin = (high - low) / 10
    places = frit.linspace(low - margin, high + margin, 400, dtype=frit.float64)
    with frit.no_grad():
        mean, spread = process.predict(places)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    band = (mean - 2 * spread).tolist(), (mean + 2 * spread).tolist()
    axes.fill_between(places.tolist(), *band, alpha=0.25, label="two standard deviations")
    axes.plot(places.tolist(), mean.tolist(), label="mean")
    axes.plot(process.x.tolist(), (process.y + process.mean).tolist(), "k.", label="points")
    axes.set(xlabel="x", ylabel="y")
    axes.legend()
    try:
        figure.savefig(path)
    except ValueError as error:
        raise UserError(f"cannot write '{path}': {error}") from error


def main(arguments: argparse.Namespace) -> int:
    process = GaussianProcess(
        *(read_points(arguments.file) if arguments.file else made_up_points())
    )
    optimizer = optim.Adam(process.parameters(), lr=optim.cosine(0.2, arguments.steps))
    for _ in range(arguments.steps):
        optimizer.step(frit.backward(-process.log_likelihood()))
    length, signal, noise = frit.exp(process.log_scales).tolist()
    print(f"length {length:.5g}, signal {signal:.5g}, noise {noise:.5g}")
    print(f"log likelihood {process.log_likelihood().item():.4f}")
    plot(process, arguments.out)
    print(f"wrote {arguments.out}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", type=Path, nargs="?", help="x and y on each line; without it, points are made up"
    )
    parser.add_argument(
        "--out", type=Path, default="gaussian_process.png", help="the plot (%(default)s)"
    )
    parser.add_argument("--steps", type=positive, default=200, help="of the fit (%(default)s)")
    parser.add_argument("--device", help="where to compute: cpu, cuda, cuda:1 or opencl")
    run(parser, main)

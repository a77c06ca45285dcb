"""The suite of users' kernels: their inputs, and their results in NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from programs import Array, Function

MOST_STEPS = 256
RATE = 0.25
SOFTENING = 0.01


class Kernels(NamedTuple):
    """What a library supplies. Each makes a new array."""

    # From the columns' real parts and the rows' imaginary parts, each point's steps to escape.
    mandelbrot: Function
    # One step of the heat equation, with the edges held.
    heat: Function
    # From positions and masses, the force on each body.
    n_body: Function


def _mandelbrot(re: Array, im: Array) -> Array:
    c = (re + 1j * im[:, None]).ravel()
    z, inside, steps = c, np.arange(c.size), np.zeros(c.size, np.int32)
    for _ in range(MOST_STEPS):
        stays = np.abs(z) <= 2
        z, inside = z[stays], inside[stays]
        z = z * z + c[inside]
        steps[inside] += 1
    return steps.reshape(len(im), len(re))


def _heat(u: Array) -> Array:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return u + np.pad(RATE * (around - 4 * u[1:-1, 1:-1]), 1)


def _n_body(positions: Array, masses: Array) -> Array:
    def pull(own: Array) -> Array:
        apart = positions - own
        return (masses / (np.sum(apart * apart, 1) + SOFTENING) ** 1.5) @ apart

    return masses[:, None] * np.array([pull(own) for own in positions])


REFERENCE = Kernels(_mandelbrot, _heat, _n_body)


def staggered_like(x: Array) -> Array:
    """An empty array, an odd number of pages from `x`. At 1 MiB apart, a stencil's speed drops."""
    room = np.empty(x.nbytes + 8192, np.uint8)
    start = (x.ctypes.data + 4096 - room.ctypes.data) % 8192
    return np.ndarray(x.shape, x.dtype, room, start)


def _plane(side: int) -> list[Array]:
    return [np.linspace(*ends, side, dtype=np.float32) for ends in [(-2.2, 0.8), (-1.2, 1.2)]]


def _normal(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


# For each cell, the function that makes its inputs.
CASES: dict[str, Callable[[], list[Array]]] = {
    "mandelbrot/1024x1024": lambda: _plane(1024),
    "heat/512x512": lambda: [_normal(512, 512)],
    "heat/4096x4096": lambda: [_normal(4096, 4096)],
    "n_body/4096": lambda: [_normal(4096, 3), np.abs(_normal(4096))],
}

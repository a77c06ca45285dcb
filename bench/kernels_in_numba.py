"""The kernels as Numba's parallel loops. Typed constants keep the arithmetic in float32."""

import numba
import numpy as np

from kernel_cases import MOST_STEPS, RATE, SOFTENING, Kernels, staggered_like
from programs import Array

ZERO, TWO, FOUR = np.float32(0), np.float32(2), np.float32(4)


def mandelbrot(re: Array, im: Array) -> Array:
    out = np.empty((len(im), len(re)), np.int32)
    for i in numba.prange(len(im)):
        for j in range(len(re)):
            x, y, steps = re[j], im[i], 0
            while steps < MOST_STEPS and x * x + y * y <= FOUR:
                x, y = x * x - y * y + re[j], TWO * x * y + im[i]
                steps += 1
            out[i, j] = steps
    return out


def heat(u: Array, out: Array) -> None:
    (rows, columns), rate = u.shape, np.float32(RATE)
    for i in numba.prange(1, rows - 1):
        # With indices that count from 0, Numba sees that none is negative, and vectorises.
        above, below, row, new = u[i - 1, 1:], u[i + 1, 1:], u[i], out[i]
        for j in range(columns - 2):
            around = above[j] + below[j] + row[j] + row[j + 2]
            new[j + 1] = row[j + 1] + rate * (around - FOUR * row[j + 1])
        new[0], new[-1] = row[0], row[-1]
    for j in range(columns):
        out[0, j], out[-1, j] = u[0, j], u[-1, j]


def n_body(positions: Array, masses: Array) -> Array:
    softening, forces = np.float32(SOFTENING), np.empty_like(positions)
    for i in numba.prange(len(masses)):
        x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
        fx = fy = fz = ZERO
        for j in range(len(masses)):
            dx, dy, dz = positions[j, 0] - x, positions[j, 1] - y, positions[j, 2] - z
            squared = dx * dx + dy * dy + dz * dz + softening
            scale = masses[j] / (squared * np.sqrt(squared))
            fx, fy, fz = fx + dx * scale, fy + dy * scale, fz + dz * scale
        forces[i, 0], forces[i, 1], forces[i, 2] = masses[i] * fx, masses[i] * fy, masses[i] * fz
    return forces


# NumPy's error model leaves out the test for a division by zero.
compiled = numba.njit(parallel=True, error_model="numpy")
compiled_heat = compiled(heat)


def heat_step(u: Array) -> Array:
    compiled_heat(u, out := staggered_like(u))
    return out


KERNELS = Kernels(compiled(mandelbrot), heat_step, compiled(n_body))

"""The kernels in frit's language, with their bounds checks on."""

import frit
from frit import Tensor, kernel
from kernel_cases import MOST_STEPS, RATE, SOFTENING, Kernels


@frit.elementwise
def escape_time(re: Tensor, im: Tensor, most_steps: Tensor) -> Tensor:
    x, y, steps = kernel.Variable(re), kernel.Variable(im), kernel.Variable(0, frit.int32)
    for _ in kernel.loop(most_steps):
        xx, yy = x * x, y * y
        kernel.break_if(xx + yy > 4)
        y.value = 2 * x * y + im
        x.value = xx - yy + re
        steps += 1
    return steps


@kernel.define
def heat(u: kernel.Array, rate: Tensor, out: kernel.Array) -> None:
    i, j = kernel.global_index(0), kernel.global_index(1)
    cell = kernel.Variable(u[i, j])
    with kernel.when((i > 0) & (i < u.shape[0] - 1) & (j > 0) & (j < u.shape[1] - 1)):
        cell += rate * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * cell)
    out[i, j] = cell


@kernel.define
def n_body(
    positions: kernel.Array, masses: kernel.Array, softening: Tensor, forces: kernel.Array
) -> None:
    i = kernel.global_index()
    own = positions.line((i, 0), 3)
    pull = kernel.Variable(frit.zeros_like(own))
    for j in kernel.loop(masses.size):
        apart = positions.line((j, 0), 3) - own
        squared = kernel.dot(apart, apart) + softening
        pull += apart * (masses[j] / (squared * frit.sqrt(squared)))
    forces[i, 0] = masses[i] * pull


KERNELS = Kernels(
    mandelbrot=lambda re, im: escape_time(re, im[:, None], MOST_STEPS),
    heat=lambda u: heat(u, RATE, outputs=frit.zeros_like(u)),
    n_body=lambda x, m: n_body(x, m, SOFTENING, outputs=frit.zeros_like(x), grid=m.shape),
)

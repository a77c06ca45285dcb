"""Time-stepping programs in float64, written once for NumPy and frit, as a NumPy user would.

A program takes the module `xp`, a number of steps, a function `done` to call with each step's
state, and its inputs. To run one by hand:

    simulation = SIMULATIONS["cavity"]
    frit.eval(simulation.run(frit, *map(frit.asarray, simulation.start())))
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from programs import Array, Function

INNER = np.s_[1:-1, 1:-1]
# D2Q9's velocities, and their weights.
VELOCITIES = [(x, y) for x in (0, 1, -1) for y in (0, 1, -1)]
WEIGHTS = [4 / 9 / 4 ** (abs(x) + abs(y)) for x, y in VELOCITIES]
CELLS = 4096


def nothing(*state: Array) -> None:
    pass


def copies(xp: Any, *inputs: Array) -> list[Array]:
    return [xp.asarray(x, copy=True) for x in inputs]


def add_at(xp: Any, x: Array, index: Array, values: Array) -> Array:
    if xp is np:
        np.add.at(x, index, values)
        return x
    return xp.index_add(x, index, values) if hasattr(xp, "index_add") else x.at[index].add(values)


def neighbours(u: Array) -> Array:
    return u[1:-1, 2:] + u[1:-1, :-2] + u[2:, 1:-1] + u[:-2, 1:-1]


def by_x(u: Array) -> Array:
    return u[1:-1, 2:] - u[1:-1, :-2]


def by_y(u: Array) -> Array:
    return u[2:, 1:-1] - u[:-2, 1:-1]


def jacobi(xp: Any, steps: int, done: Function, a: Array, b: Array) -> Array:
    """A step is two sweeps."""
    a, b = copies(xp, a, b)
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + neighbours(a))
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + neighbours(b))
        done(a, b)
    return a


def fdtd(xp: Any, steps: int, done: Function, ex: Array, ey: Array, hz: Array) -> Array:
    ex, ey, hz = copies(xp, ex, ey, hz)
    for t in range(steps):
        ey[0, :] = 0.01 * t
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
        done(ex, ey, hz)
    return ex, ey, hz


def diffusion_step(xp: Any, field: Array, rate: Array) -> tuple[Array, Array]:
    """Fourth-order horizontal diffusion. A flux that would run uphill is dropped."""
    laplacian = 4.0 * field[1:-1, 1:-1] - neighbours(field)
    along = laplacian[1:, 1:-1] - laplacian[:-1, 1:-1]
    along = xp.where(along * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0.0, along)
    across = laplacian[1:-1, 1:] - laplacian[1:-1, :-1]
    across = xp.where(across * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0, 0.0, across)
    divergence = along[1:] - along[:-1] + across[:, 1:] - across[:, :-1]
    return field[2:-2, 2:-2] - rate * divergence, rate


def cavity_source(u: Array, v: Array) -> Array:
    """Lengths are in cells, and times in steps."""
    ux, uy, vx, vy = by_x(u) / 2, by_y(u) / 2, by_x(v) / 2, by_y(v) / 2
    return ux + vy - ux**2 - 2 * uy * vx - vy**2


def cavity_flow(w: Array, u: Array, v: Array, push: Array) -> Array:
    inner = w[1:-1, 1:-1]
    carried = u[1:-1, 1:-1] * (inner - w[1:-1, :-2]) + v[1:-1, 1:-1] * (inner - w[:-2, 1:-1])
    return inner - carried - push / 2 + 0.1 * (neighbours(w) - 4 * inner)


def cavity(xp: Any, steps: int, done: Function, u: Array, v: Array, p: Array) -> Array:
    u, v, p = copies(xp, u, v, p)
    for _ in range(steps):
        source = cavity_source(u, v)
        for _ in range(50):
            p[1:-1, 1:-1] = (neighbours(p) - source) / 4
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0
        u[1:-1, 1:-1], v[1:-1, 1:-1] = cavity_flow(u, u, v, by_x(p)), cavity_flow(v, u, v, by_y(p))
        u[-1, :] = 0.05
        done(u, v, p)
    return u, v, p


def mandelbrot(xp: Any, steps: int, done: Function, c: Array) -> Array:
    z, turns = xp.zeros_like(c), xp.zeros(c.shape, dtype=xp.float64)
    for turn in range(steps):
        inside = xp.abs(z) < 2
        turns[inside] = turn
        z[inside] = z[inside] ** 2 + c[inside]
        done(z, turns)
    return turns


def k_means_step(xp: Any, centres: Array, points: Array) -> tuple[Array, Array]:
    distances = xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=2)
    members = xp.argmin(distances, axis=1)[:, None] == xp.arange(len(centres))
    weights = xp.astype(members, xp.float64)
    return (weights.T @ points) / xp.sum(weights, axis=0)[:, None], points


def conjugate_gradients(xp: Any, steps: int, done: Function, a: Array, b: Array) -> Array:
    r, p = copies(xp, b, b)
    x, square = xp.zeros_like(b), r @ r
    for _ in range(steps):
        q = a @ p
        alpha = square / (p @ q)
        x += alpha * p
        r -= alpha * q
        square, last = r @ r, square
        if square < 1e-20:
            break
        p = r + square / last * p
        done(x, r, p)
    return x


def lorenz_step(xp: Any, state: Array, dt: float = 0.002) -> Array:
    def velocity(s: Array) -> Array:
        x, y, z = s[0], s[1], s[2]
        return xp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    k1 = velocity(state)
    k2 = velocity(state + dt / 2 * k1)
    k3 = velocity(state + dt / 2 * k2)
    k4 = velocity(state + dt * k3)
    return state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def gray_scott_step(xp: Any, u: Array, v: Array) -> tuple[Array, Array]:
    def laplacian(w: Array) -> Array:
        rows = xp.roll(w, 1, axis=0) + xp.roll(w, -1, axis=0)
        return rows + xp.roll(w, 1, axis=1) + xp.roll(w, -1, axis=1) - 4 * w

    reaction = u * v * v
    return (
        u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
        v + 0.08 * laplacian(v) + reaction - 0.095 * v,
    )


def living_neighbours(xp: Any, board: Array) -> Array:
    return sum(xp.roll(board, shift, axis=(0, 1)) for shift in VELOCITIES[1:])


def life(xp: Any, steps: int, done: Function, board: Array) -> Array:
    (board,) = copies(xp, board)
    for _ in range(steps):
        count = living_neighbours(xp, board)
        board[(count < 2) | (count > 3)] = 0
        board[count == 3] = 1
        done(board)
    return board


def wave_step(xp: Any, u: Array, before: Array) -> tuple[Array, Array]:
    return 2 * u - before + 0.25 * (neighbours(xp.pad(u, 1)) - 4 * u), u


def lattice_boltzmann_step(xp: Any, f: Array) -> tuple[Array]:
    density = xp.sum(f, axis=0)
    ux = sum(x * f[i] for i, (x, _) in enumerate(VELOCITIES) if x) / density
    uy = sum(y * f[i] for i, (_, y) in enumerate(VELOCITIES) if y) / density
    rest, streamed = 1 - 1.5 * (ux * ux + uy * uy), []
    for i, (x, y) in enumerate(VELOCITIES):
        speed = 3 * (x * ux + y * uy)
        equilibrium = WEIGHTS[i] * density * (rest + speed + 0.5 * speed * speed)
        streamed.append(xp.roll(f[i] + 1.2 * (equilibrium - f[i]), (x, y), axis=(0, 1)))
    return (xp.stack(streamed),)


def n_body_step(xp: Any, x: Array, v: Array, mass: Array) -> tuple[Array, Array, Array]:
    apart = x[None, :, :] - x[:, None, :]
    square = xp.sum(apart**2, axis=2) + 0.01
    v = v + 0.001 * xp.sum(apart * (mass / (square * xp.sqrt(square)))[:, :, None], axis=1)
    return x + 0.001 * v, v, mass


def particle_in_cell_step(xp: Any, x: Array, v: Array) -> tuple[Array, Array]:
    left = xp.astype(x, xp.int64)
    right, share = (left + 1) % CELLS, x - left
    charge = add_at(xp, xp.zeros(CELLS, dtype=xp.float64), left, 1 - share)
    charge = add_at(xp, charge, right, share)
    field = xp.cumulative_sum(charge - xp.mean(charge))
    v = v + 1e-4 * (field[left] * (1 - share) + field[right] * share)
    return (x + v) % CELLS, v


def springs_step(xp: Any, x: Array, v: Array) -> tuple[Array, Array]:
    """A chain of masses between two walls, on springs that stiffen."""
    wall = xp.zeros(1, dtype=xp.float64)
    chain = xp.concat([wall, x, wall])
    stretch = chain[1:] - chain[:-1]
    tension = stretch + 0.3 * stretch * stretch * stretch
    v = v + 0.01 * (tension[1:] - tension[:-1])
    return x + 0.01 * v, v


def springs(xp: Any, steps: int, done: Function, x: Array, v: Array) -> Array:
    path = []
    for _ in range(steps):
        x, v = springs_step(xp, x, v)
        path.append(x)
        done(x, v)
    return xp.stack(path)


class Simulation(NamedTuple):
    program: Function
    size: str
    steps: int
    # Makes the inputs from a generator of random numbers.
    draw: Callable[[np.random.Generator], list[Array]]
    # If the program only repeats `state = step(xp, *state)`, that function.
    step: Function | None = None
    on_whole_arrays: bool = True

    def start(self) -> list[Array]:
        return self.draw(np.random.default_rng(0))

    def run(self, xp: Any, *inputs: Array, done: Function = nothing) -> Array:
        return self.program(xp, self.steps, done, *inputs)


def _repeating(step: Function, size: str, steps: int, draw: Function) -> Simulation:
    def program(xp: Any, steps: int, done: Function, *state: Array) -> Array:
        for _ in range(steps):
            state = step(xp, *state)
            done(*state)
        return state[0]

    return Simulation(program, size, steps, draw, step)


def _uniform(*shapes: tuple[int, ...], low: float = 0, high: float = 1) -> Function:
    return lambda random: [random.uniform(low, high, shape) for shape in shapes]


def _plane(_: np.random.Generator) -> list[Array]:
    return [np.linspace(-2, 0.5, 400) + 1j * np.linspace(-1.25, 1.25, 400)[:, None]]


def _linear_system(random: np.random.Generator) -> list[Array]:
    root = random.standard_normal((1000, 1000))
    return [root @ root.T / 1000 + 0.05 * np.eye(1000), random.standard_normal(1000)]


def _fluid_at_rest(random: np.random.Generator) -> list[Array]:
    return [np.reshape(WEIGHTS, (9, 1, 1)) * random.uniform(0.95, 1.05, (9, 400, 100))]


def _particles(random: np.random.Generator) -> list[Array]:
    return [random.uniform(0, CELLS, 200_000), random.standard_normal(200_000)]


SIMULATIONS = {
    "jacobi": Simulation(jacobi, "700x700", 50, _uniform(*[(700, 700)] * 2)),
    "fdtd": Simulation(fdtd, "400x600", 100, _uniform(*[(400, 600)] * 3)),
    "diffusion": _repeating(
        diffusion_step, "192x192x80", 1, _uniform((196, 196, 80), (192, 192, 80))
    ),
    "cavity": Simulation(cavity, "101x101", 50, _uniform(*[(101, 101)] * 3, high=0)),
    "mandelbrot": Simulation(mandelbrot, "400x400", 60, _plane),
    "k_means": _repeating(k_means_step, "20000x8x16", 10, _uniform((16, 8), (20_000, 8))),
    "conjugate_gradients": Simulation(conjugate_gradients, "1000x1000", 200, _linear_system),
    "gray_scott": _repeating(
        gray_scott_step, "256x256", 200, _uniform(*[(256, 256)] * 2, high=0.5)
    ),
    "life": Simulation(life, "512x512", 30, lambda random: [random.random((512, 512)).round()]),
    "wave": _repeating(wave_step, "500x500", 100, _uniform(*[(500, 500)] * 2)),
    "lattice_boltzmann": _repeating(lattice_boltzmann_step, "9x400x100", 50, _fluid_at_rest),
    "n_body": _repeating(n_body_step, "400x3", 20, _uniform((400, 3), (400, 3), (400,))),
    "particle_in_cell": _repeating(particle_in_cell_step, "200000", 20, _particles),
    "lorenz": _repeating(
        lambda xp, state: (lorenz_step(xp, state),), "3", 4000, _uniform((3,), low=1, high=2)
    )._replace(on_whole_arrays=False),
    "springs": Simulation(springs, "8", 5000, _uniform((8,), (8,)), on_whole_arrays=False),
}

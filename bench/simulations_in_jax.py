"""The simulations for jax.jit, with its own loops, and `where` for masks."""

from functools import partial

import jax.numpy as jnp
from jax import lax

import simulations as plain
from programs import Array, Function
from simulations import INNER, by_x, by_y, neighbours


def repeating(step: Function, steps: int, *state: Array) -> Array:
    if steps == 1:  # Then the state may change its shape.
        return step(jnp, *state)[0]
    return lax.fori_loop(0, steps, lambda _, state: step(jnp, *state), state)[0]


def jacobi(steps: int, *start: Array) -> Array:
    def step(_: Array, state: Array) -> Array:
        a, b = state
        b = b.at[INNER].set(0.2 * (a[INNER] + neighbours(a)))
        return a.at[INNER].set(0.2 * (b[INNER] + neighbours(b))), b

    return lax.fori_loop(0, steps, step, start)[0]


def fdtd(steps: int, *start: Array) -> Array:
    def step(t: Array, state: Array) -> Array:
        ex, ey, hz = state
        ey = ey.at[0].set(0.01 * t)
        ey = ey.at[1:].set(ey[1:] - 0.5 * (hz[1:] - hz[:-1]))
        ex = ex.at[:, 1:].set(ex[:, 1:] - 0.5 * (hz[:, 1:] - hz[:, :-1]))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return ex, ey, hz.at[:-1, :-1].set(hz[:-1, :-1] - 0.7 * curl)

    return lax.fori_loop(0, steps, step, start)


def cavity(steps: int, *start: Array) -> Array:
    def sweep(source: Array, _: Array, p: Array) -> Array:
        p = p.at[INNER].set((neighbours(p) - source) / 4)
        p = p.at[:, -1].set(p[:, -2])
        p = p.at[0].set(p[1])
        p = p.at[:, 0].set(p[:, 1])
        return p.at[-1].set(0)

    def step(_: Array, state: Array) -> Array:
        u, v, p = state
        p = lax.fori_loop(0, 50, partial(sweep, plain.cavity_source(u, v)), p)
        return (
            u.at[INNER].set(plain.cavity_flow(u, u, v, by_x(p))).at[-1].set(0.05),
            v.at[INNER].set(plain.cavity_flow(v, u, v, by_y(p))),
            p,
        )

    return lax.fori_loop(0, steps, step, start)


def mandelbrot(steps: int, c: Array) -> Array:
    def step(turn: Array, state: Array) -> Array:
        z, turns = state
        inside = jnp.abs(z) < 2
        return jnp.where(inside, z**2 + c, z), jnp.where(inside, turn, turns)

    return lax.fori_loop(0, steps, step, (jnp.zeros_like(c), jnp.zeros(c.shape)))[1]


def conjugate_gradients(steps: int, a: Array, b: Array) -> Array:
    def step(state: Array) -> Array:
        x, r, p, last, count = state
        q = a @ p
        alpha = last / (p @ q)
        r = r - alpha * q
        square = r @ r
        return x + alpha * p, r, r + square / last * p, square, count + 1

    start = jnp.zeros_like(b), b, b, b @ b, 0
    return lax.while_loop(lambda state: (state[3] >= 1e-20) & (state[4] < steps), step, start)[0]


def life(steps: int, board: Array) -> Array:
    def step(_: Array, board: Array) -> Array:
        count = plain.living_neighbours(jnp, board)
        return jnp.where(count == 3, 1, jnp.where((count < 2) | (count > 3), 0, board))

    return lax.fori_loop(0, steps, step, board)


def springs(steps: int, *start: Array) -> Array:
    def step(state: Array, _: None) -> Array:
        state = plain.springs_step(jnp, *state)
        return state, state[0]

    return lax.scan(step, start, length=steps)[1]


def program(name: str) -> Function:
    simulation = plain.SIMULATIONS[name]
    if simulation.step:
        return partial(repeating, simulation.step, simulation.steps)
    return partial(globals()[name], simulation.steps)

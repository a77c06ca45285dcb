"""Lorenz's system by `scan`, and its gradient, alone and under `vmap`."""

from typing import Any, NamedTuple

import numpy as np

from programs import Array, Function
from simulations import lorenz_step

SMALL = 1e-30


class Transforms(NamedTuple):
    xp: Any
    scan: Function
    grad: Function
    vmap: Function


class Scan(NamedTuple):
    steps: int
    # Whether it gives the gradient of the last state's sum by the first state.
    differentiates: bool
    # The size of the batch, or None without `vmap`.
    systems: int | None = None

    def start(self) -> list[Array]:
        return [np.random.default_rng(0).uniform(1, 2, (self.systems, 3) if self.systems else 3)]

    def define(self, library: Transforms) -> Function:
        def step(state: Array, _: None) -> tuple[Array, None]:
            return lorenz_step(library.xp, state), None

        def last(first: Array) -> Array:
            return library.scan(step, first, None, length=self.steps)[0]

        one = library.grad(lambda x: library.xp.sum(last(x))) if self.differentiates else last
        return library.vmap(one) if self.systems else one

    def reference(self, first: Array) -> Array:
        """The gradient is by a small imaginary step along each axis, which cancels nothing."""
        state = (first[..., None, :] + 1j * SMALL * np.eye(3)).T
        for _ in range(self.steps):
            state = lorenz_step(np, state)
        return state.imag.sum(0).T / SMALL if self.differentiates else state[:, 0].real.T


SCANS = {
    "scan/4000": Scan(4000, differentiates=False),
    "scan_gradient/4000": Scan(4000, differentiates=True),
    "vmap_scan/1024x1000": Scan(1000, differentiates=False, systems=1024),
    "vmap_scan_gradient/1024x1000": Scan(1000, differentiates=True, systems=1024),
}

"""Work for frit at one size and at ten times that, to show how time and memory grow."""

from collections.abc import Callable
from functools import partial

from scans import Scan, Transforms
from simulations import SIMULATIONS

# Does the work, and evaluates it.
Work = Callable[[], object]
FACTORS = (1, 10)


def _plain_loop(name: str, steps: int) -> Work:
    import frit

    simulation = SIMULATIONS[name]._replace(steps=steps)
    inputs = [frit.asarray(x) for x in simulation.start()]
    return lambda: frit.eval(simulation.run(frit, *inputs))


def _scan(steps: int) -> Work:
    import frit

    scan = Scan(steps, differentiates=False)
    program = scan.define(Transforms(frit, frit.scan, frit.grad, frit.vmap))
    first = frit.asarray(*scan.start())
    return lambda: frit.eval(program(first))


def _training_step(tensors: int) -> Work:
    """Of a residual network whose layers have a weight and a bias each."""
    import frit
    from frit import nn, optim

    layers = [nn.Linear(16, 16) for _ in range(tensors // 2)]
    parameters = nn.Sequential(*layers).parameters()
    optimizer, batch = optim.AdamW(parameters, lr=1e-3), frit.random.normal((8, 16))

    def step() -> None:
        x = batch
        for layer in layers:
            x = x + 0.01 * frit.tanh(layer(x))
        loss = frit.mean(x * x)
        optimizer.step(frit.backward(loss))
        frit.eval(loss, parameters)

    return step


_SMALLEST: dict[str, tuple[Callable[[int], Work], int]] = {
    "jacobi": (partial(_plain_loop, "jacobi"), 50),
    "cavity": (partial(_plain_loop, "cavity"), 20),
    "gray_scott": (partial(_plain_loop, "gray_scott"), 200),
    "lorenz": (partial(_plain_loop, "lorenz"), 1000),
    "scan": (_scan, 100_000),
    "training_step": (_training_step, 300),
}
GROWTH = {
    f"{name}/growth/{factor * size}": partial(make, factor * size)
    for name, (make, size) in _SMALLEST.items()
    for factor in FACTORS
}

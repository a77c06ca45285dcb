"""Optimisers, with PyTorch's arguments and defaults. A step is `optimizer.step(backward(loss))`.

A learning rate is a number, or a schedule: a function of the number of steps taken so far.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

from frit import _nn, _refuse, _spellings
from frit._averaged_model import AveragedModel
from frit._generated_optimizers import (
    LBFGS,
    SGD,
    Adafactor,
    Adagrad,
    Adam,
    AdamW,
    Lion,
    Muon,
    RMSprop,
)
from frit._grad_scaler import GradScaler
from frit._optimizer import Optimizer

__all__ = [
    "LBFGS",
    "SGD",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "AveragedModel",
    "GradScaler",
    "Lion",
    "Muon",
    "Optimizer",
    "RMSprop",
    "cosine",
    "exponential",
    "linear",
    "one_cycle",
    "step_decay",
    "warm_up",
]

globals()["__getattr__"] = partial(_refuse, __name__)
_spellings.give_hints(Optimizer, "optimizer")


# Unlike the extension's closures, these schedules can be pickled, and collected in a cycle.
def _rate_at(name: str, arguments: tuple[object, ...], step: int) -> float:
    return float(getattr(_nn, name)(*arguments)(step))


def _schedule(name: str, *arguments: object) -> Callable[[int], float]:
    getattr(_nn, name)(*arguments)  # Checks them now.
    return partial(_rate_at, name, arguments)


def cosine(peak: float, steps: int, final: float = 0.0) -> Callable[[int], float]:
    """A rate that falls from `peak` to `final` along half a cosine over that many steps."""
    return _schedule("cosine", peak, steps, final)


def warm_up(steps: int, then: float | Callable[[int], float]) -> Callable[[int], float]:
    """A rate that rises in equal parts over that many steps, and then goes on as `then` does."""
    return _schedule("warm_up", steps, then)


def step_decay(lr: float, step_size: int, gamma: float = 0.1) -> Callable[[int], float]:
    """A rate that starts at `lr`, and is multiplied by `gamma` after each `step_size` steps."""
    return _schedule("step_decay", lr, step_size, gamma)


def exponential(lr: float, gamma: float) -> Callable[[int], float]:
    """A rate that starts at `lr`, and is multiplied by `gamma` after each step."""
    return _schedule("exponential", lr, gamma)


def linear(
    lr: float, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5
) -> Callable[[int], float]:
    """`lr` times a factor that goes in a straight line from its start to its end, and stays."""
    return _schedule("linear_schedule", lr, start_factor, end_factor, total_iters)


def one_cycle(
    max_lr: float,
    total_steps: int,
    *,
    pct_start: float = 0.3,
    anneal_strategy: Literal["cos", "linear"] = "cos",
    div_factor: float = 25.0,
    final_div_factor: float = 1e4,
    three_phase: bool = False,
) -> Callable[[int], float]:
    """A rate that rises from `max_lr / div_factor` to `max_lr` in `pct_start` of the steps.

    It then falls to its start over `final_div_factor`, and stays. With `three_phase`, it first
    falls back to its start as fast as it rose.
    """
    shape = pct_start, anneal_strategy, div_factor, final_div_factor, bool(three_phase)
    return _schedule("one_cycle", max_lr, total_steps, *shape)

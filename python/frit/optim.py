"""Optimisers, with PyTorch's arguments and defaults. A step is `optimizer.step(backward(loss))`.

A learning rate is a number, or a schedule: a function of the number of steps taken so far.
"""

from collections.abc import Callable
from functools import partial

from frit import _nn, _refuse, _spellings
from frit._generated_optimizers import SGD, Adam, AdamW
from frit._optimizer import Optimizer

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "cosine", "warm_up"]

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

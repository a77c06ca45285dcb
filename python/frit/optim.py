"""Optimisers, with PyTorch's arguments and defaults. A step is `optimizer.step(backward(loss))`.

A learning rate is a number, or a schedule: a function of the number of steps taken so far.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from frit import _nn, errors
from frit._core import Gradients, Tensor
from frit._nn import Parameter

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "cosine", "warm_up"]

_Parameters = Iterable[Parameter] | Iterable[Mapping[str, Any]]
_Rate = float | Callable[[int], float]


# Unlike the extension's closures, these schedules can be pickled, and collected in a cycle.
def _rate_at(name: str, arguments: tuple[object, ...], step: int) -> float:
    return float(getattr(_nn, name)(*arguments)(step))


def _schedule(name: str, *arguments: object) -> Callable[[int], float]:
    getattr(_nn, name)(*arguments)  # Checks them now.
    return partial(_rate_at, name, arguments)


def cosine(peak: float, steps: int, final: float = 0.0) -> Callable[[int], float]:
    """A rate that falls from `peak` to `final` along half a cosine over that many steps."""
    return _schedule("cosine", peak, steps, final)


def warm_up(steps: int, then: _Rate) -> Callable[[int], float]:
    """A rate that rises in equal parts over that many steps, and then goes on as `then` does."""
    return _schedule("warm_up", steps, then)


class Optimizer:
    """What optimisers share. Their state is float32 or wider, and lies beside its parameter.

    `param_groups` has a dict for each group of parameters, whose options may be changed between
    steps.
    """

    _kind: ClassVar[type[_nn.SGD | _nn.Adam | _nn.AdamW]]

    def __init__(self, params: _Parameters, defaults: dict[str, Any]) -> None:
        if not hasattr(self, "_kind"):
            raise errors.TypeError("Optimizer: this is only a base class. Use SGD, Adam or AdamW.")
        self.defaults = defaults
        self.param_groups: list[dict[str, Any]] = []
        given: Any = list(params) if _is_collection(params) else params
        has_groups = isinstance(given, list) and given and isinstance(given[0], Mapping)
        for group in given if has_groups else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds the parameters under "params". Other entries replace the default options."""
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise errors.TypeError(f'{type(self).__name__}: a group is a dict with "params".')
        group = {**self.defaults, **param_group}
        params = group["params"]
        group["params"] = tuple(params) if _is_collection(params) else (params,)
        if self.param_groups:
            self._core.add_group(group)
        else:
            self._core: _nn.SGD | _nn.Adam | _nn.AdamW = self._kind(group)
        self.param_groups.append(group)

    def _configured(self, for_step: bool = False) -> _nn.Optimizer:
        """Only a step asks a schedule, which need not have a rate past the last one."""
        for number, group in enumerate(self.param_groups):
            is_spared = callable(group["lr"]) and not for_step
            self._core.configure(number, {**group, "lr": lambda _: 0.0} if is_spared else group)
        return self._core

    def _take_rates(self) -> None:
        for number, group in enumerate(self.param_groups):
            if not callable(group["lr"]):
                group["lr"] = self._core.lr(number)

    def step(self, gradients: Gradients) -> None:
        """Gives each parameter that has a gradient its new value, in one kernel with its state.

        If none has a gradient, or an index behind the gradients is out of range, it raises and
        changes nothing. After an interrupt or any other failure, the step is finished on next use.
        """
        self._configured(for_step=True).step(gradients)

    @property
    def steps(self) -> int:
        """How many steps it has taken."""
        return self._core.steps

    def state_dict(self) -> dict[str, Tensor]:
        """The counts of steps, each parameter's state, and the rates that are plain numbers."""
        return self._configured().state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """An error lists every entry at fault, and after any error nothing has changed."""
        self._configured().load_state_dict(state_dict)
        self._take_rates()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.defaults, self.param_groups, self.state_dict()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        defaults, groups, tensors = state
        Optimizer.__init__(self, groups, defaults)
        self.load_state_dict(tensors)


def _is_collection(params: object) -> bool:
    return isinstance(params, Iterable) and not isinstance(params, Tensor)


class SGD(Optimizer):
    """Stochastic gradient descent, with or without momentum."""

    _kind = _nn.SGD

    def __init__(
        self,
        params: _Parameters,
        lr: _Rate = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        inertia = {"momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(
            params, {"lr": lr, "weight_decay": weight_decay, "maximize": maximize, **inertia}
        )


class Adam(Optimizer):
    """Kingma and Ba's Adam. Its weight decay is added to the gradient."""

    _kind: ClassVar[type[_nn.Adam | _nn.AdamW]] = _nn.Adam

    def __init__(
        self,
        params: _Parameters,
        lr: _Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        moments = {"betas": betas, "eps": eps, "amsgrad": amsgrad}
        super().__init__(
            params, {"lr": lr, "weight_decay": weight_decay, "maximize": maximize, **moments}
        )


class AdamW(Adam):
    """Adam with Loshchilov and Hutter's weight decay, which shrinks the parameter itself."""

    _kind = _nn.AdamW

    def __init__(
        self,
        params: _Parameters,
        lr: _Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)

"""Optimisers, with PyTorch's arguments and defaults. A step is `optimizer.step(backward(loss))`.

A learning rate is a number, or a schedule: a function of the number of steps taken so far.
"""

import operator
import weakref
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any, ClassVar

from frit import _listings, _nn, errors
from frit._core import Gradients, Tensor
from frit._nn import Parameter

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "cosine", "warm_up"]

_Parameters = Iterable[Parameter] | Iterable[tuple[str, Parameter]] | Iterable[Mapping[str, Any]]
_Rate = float | Callable[[int], float]
_Core = _nn.SGD | _nn.Adam | _nn.AdamW

# What other optimisers and other libraries call their options.
_OPTION_WORDS = (
    *("momentum", "dampening", "nesterov", "betas", "eps", "amsgrad", "decoupled_weight_decay"),
    *("differentiable", "learning_rate", "rate", "wd", "decay", "b1", "b2", "beta1", "beta2"),
    "epsilon",
)

_optimizers: "weakref.WeakSet[Optimizer]" = weakref.WeakSet()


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

    For a half-precision parameter the state includes a float32 master copy, in which small steps
    add up. An element that was given another value meanwhile goes on from that.

    `param_groups` has a dict for each group of parameters. The list, the parameters and the options
    may all be changed between steps.
    """

    _kind: ClassVar[type[_Core]]

    def __init__(self, params: _Parameters, defaults: dict[str, Any]) -> None:
        if not hasattr(self, "_kind"):
            raise errors.TypeError("Optimizer: this is only a base class. Use SGD, Adam or AdamW.")
        given = self._in_order(params)
        has_groups = bool(given) and isinstance(given[0], Mapping)
        self._start(defaults, [], [])
        self._add_groups(given if has_groups else [{"params": given}])

    def _start(
        self,
        defaults: dict[str, Any],
        groups: list[dict[str, Any]],
        named: list[tuple[str, Parameter]],
    ) -> None:
        self.defaults = defaults
        self.param_groups = groups
        # What the core was made from: each group's "params", and those by id with their names.
        self._grouped: list[tuple[Parameter, ...]] = []
        self._named = {id(each): (name, each) for name, each in named}
        # The parameters that a module has put in the places of its own, with their paths.
        self._successors: list[tuple[str, weakref.ref[Parameter]]] = []
        _optimizers.add(self)

    def __setattr__(self, name: str, value: object) -> None:
        groups, option = vars(self).get("param_groups"), "lr" if name == "learning_rate" else name
        if groups and option in self.defaults and any(each[option] != value for each in groups):
            raise errors.TypeError(
                f"{type(self).__name__}: a step does not read the attribute {name}. Set "
                f'group["{option}"] for each group in param_groups.'
            )
        if name == "state":
            raise errors.TypeError(
                f"{type(self).__name__}: a step does not read the attribute state. Use "
                "load_state_dict, or make the optimiser again."
            )
        super().__setattr__(name, value)

    def _in_order(self, params: Any) -> list[Any]:
        if isinstance(params, set | frozenset):
            raise errors.TypeError(
                f"{type(self).__name__}: a set has another order in each run, and so would the "
                "saved state. Give the parameters in a list."
            )
        is_several = isinstance(params, Iterable) and not isinstance(params, Tensor)
        return list(params) if is_several else [params]

    def _check_keys(self, group: Mapping[str, Any]) -> None:
        """A key of the user's own is kept as a label, unless it seems meant as an option."""
        for key in group.keys() - self.defaults.keys() - {"params"}:
            if get_close_matches(str(key).lower(), [*self.defaults, *_OPTION_WORDS], 1, 0.85):
                raise errors.ValueError(
                    f"{type(self).__name__}: a group's {key!r} would have no effect. The options "
                    f"are {', '.join(self.defaults)}."
                )

    def _regroup(self, groups: list[Any]) -> None:
        """Completes the groups and makes a core for them, in which parameters keep their state."""
        if not groups:
            raise errors.ValueError(f"{type(self).__name__}: it has no group of parameters.")
        named: dict[int, tuple[str, Parameter]] = {}
        completed = []
        for group in groups:
            if not isinstance(group, dict) or "params" not in group:
                raise errors.TypeError(f'{type(self).__name__}: a group is a dict with "params".')
            pairs = [_as_pair(each) for each in self._in_order(group["params"])]
            for name, each in pairs:
                known = self._named.get(id(each)) if name is None else None
                named[id(each)] = known or (_listings.name_of(each, name), each)
            params = tuple(each for _, each in pairs)
            # A shallow copy shares the groups, and would take another tuple for an edit.
            if isinstance(group["params"], tuple) and all(
                map(operator.is_, params, group["params"])
            ):
                params = group["params"]
            completed.append({**self.defaults, **group, "params": params})
        first, *rest = [
            (_spared(group), [named[id(each)][0] for each in group["params"]])
            for group in completed
        ]
        core = self._kind(*first)
        for arguments in rest:
            core.add_group(*arguments)
        if self._grouped:
            core.inherit(self._core)
        for group, whole in zip(groups, completed, strict=True):
            group.update(whole)
        self._core: _Core = core
        self._grouped, self._named = [group["params"] for group in groups], named

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds the parameters under "params". Other entries replace the default options."""
        self._add_groups([param_group])

    def _add_groups(self, given: list[Any]) -> None:
        groups = [dict(each) if isinstance(each, Mapping) else each for each in given]
        for group in groups:
            if isinstance(group, dict):
                self._check_keys(group)
        self._regroup([*self.param_groups, *groups])
        self.param_groups.extend(groups)

    def _configured(self, for_step: bool = False) -> _nn.Optimizer:
        """The core, once it has followed the edits to `param_groups`."""
        groups = self.param_groups
        params = [each.get("params") if isinstance(each, dict) else None for each in groups]
        if len(params) != len(self._grouped) or any(map(operator.is_not, params, self._grouped)):
            self._regroup(groups)
        for number, group in enumerate(groups):
            if for_step:
                self._check_keys(group)
            self._core.configure(number, group if for_step else _spared(group))
        return self._core

    def _take_options(self) -> None:
        for number, group in enumerate(self.param_groups):
            group.update(self._core.options(number))

    def _check_successors(self, gradients: Gradients) -> None:
        for path, reference in self._successors:
            new = reference()
            if new is None or not new.requires_grad or new not in gradients:
                continue
            if not any(id(new) in each._named for each in list(_optimizers)):
                raise errors.ValueError(
                    f"{type(self).__name__}: the model has replaced '{path}' with a parameter that "
                    "no optimiser has, and that would never learn. Give the old one a value with "
                    "set, pass the new one to add_param_group, or make the optimiser again."
                )

    def step(self, gradients: Gradients) -> None:
        """Gives each parameter that has a gradient and is not frozen its new value, in one kernel.

        It raises and changes nothing if none has a gradient, if the model has replaced one with a
        parameter that no optimiser has, or if an index behind the gradients is out of range. After
        an interrupt or any other failure, the step is finished on next use.
        """
        core = self._configured(for_step=True)
        if isinstance(gradients, Gradients):
            self._check_successors(gradients)
        core.step(gradients)

    @property
    def steps(self) -> int:
        """How many steps it has taken."""
        return self._core.steps

    def state_dict(self) -> dict[str, Tensor]:
        """The counts of steps, each parameter's name and state, and the options but schedules."""
        return self._configured().state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Finds each parameter's state by its name: its path in the module that listed it.

        Those without a name, or with the same one, go by their order. An error lists every entry at
        fault, and after any error nothing has changed.
        """
        self._configured().load_state_dict(state_dict)
        self._take_options()

    def __getstate__(self) -> tuple[Any, ...]:
        tensors = Optimizer.state_dict(self)
        own = ("defaults", "param_groups", "_core", "_grouped", "_named", "_successors")
        extras = {
            "named": list(self._named.values()),
            "successors": [(path, reference()) for path, reference in self._successors],
            "attributes": {name: value for name, value in vars(self).items() if name not in own},
        }
        return self.defaults, self.param_groups, tensors, extras

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # Older pickles end after the tensors.
        defaults, groups, tensors, extras = (*state, {})[:4]
        self._start(defaults, groups, extras.get("named", []))
        self._successors += [
            (path, weakref.ref(new))
            for path, new in extras.get("successors", ())
            if new is not None
        ]
        vars(self).update(extras.get("attributes", {}))
        Optimizer.load_state_dict(self, tensors)


def _note_replacement(old: list[Parameter], new: list[tuple[str, Parameter]]) -> None:
    """Tells the optimisers that have one of `old` what a module has put in its place."""
    for optimizer in list(_optimizers):
        known = [entry for entry in optimizer._successors if entry[1]() is not None]
        held = optimizer._named.keys() | {id(reference()) for _, reference in known}
        if any(id(each) in held for each in old):
            optimizer._successors = known + [
                (path, weakref.ref(each)) for path, each in new if id(each) not in held
            ]


def _as_pair(item: Any) -> tuple[str | None, Any]:
    is_pair = isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)
    return (item[0], item[1]) if is_pair else (None, item)


def _spared(group: dict[str, Any]) -> dict[str, Any]:
    """Only a step asks a schedule, which need not have a rate past the last one."""
    return {**group, "lr": lambda _: 0.0} if callable(group["lr"]) else group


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

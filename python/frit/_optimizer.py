"""The base of Python's optimisers, which keeps each group's options in a dict."""

import operator
import weakref
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from frit import _listings, errors
from frit._core import Gradients, Tensor
from frit._nn import Parameter

Parameters = Iterable[Parameter] | Iterable[tuple[str, Parameter]] | Iterable[Mapping[str, Any]]

# The options of all optimisers, and what other libraries call them.
_OPTION_WORDS = (
    *("lr", "weight_decay", "maximize", "momentum", "dampening", "nesterov", "betas", "eps"),
    *("amsgrad", "decoupled_weight_decay", "differentiable", "learning_rate", "rate", "wd"),
    *("decay", "b1", "b2", "beta1", "beta2", "epsilon"),
)

_optimizers: "weakref.WeakValueDictionary[int, Optimizer]" = weakref.WeakValueDictionary()


class Optimizer:
    """What optimisers share. Their state is float32 or wider, and lies beside its parameter.

    For a half-precision parameter the state includes a float32 master copy, in which small steps
    add up. An element that was given another value meanwhile goes on from that.

    `param_groups` has a dict for each group of parameters. The list, the parameters and the options
    may all be changed between steps.
    """

    __module__ = "frit.optim"
    # The extension's class and object.
    _kind: Any
    _core: Any

    def __init__(self, params: Parameters, defaults: dict[str, Any]) -> None:
        if not hasattr(self, "_kind"):
            raise errors.TypeError("Optimizer: this is only a base class. Use SGD, Adam or AdamW.")
        given = self._in_order(params)
        has_groups = bool(given) and isinstance(given[0], Mapping)
        self._start(defaults, [], [])
        for group in given if has_groups else [{"params": given}]:
            self.add_param_group(group)

    def _start(
        self,
        defaults: dict[str, Any],
        groups: list[dict[str, Any]],
        named: list[tuple[str, Parameter]],
    ) -> None:
        self.defaults = defaults
        self.param_groups = groups
        # What the core was made from: each group's "params", and their names by id.
        self._grouped: list[tuple[Parameter, ...]] = []
        self._names = {id(each): name for name, each in named}
        # The parameters that a module has put in the places of its own, with their paths.
        self._successors: list[tuple[str, weakref.ref[Parameter]]] = []
        _optimizers[id(self)] = self

    def __setattr__(self, name: str, value: object) -> None:
        # A subclass of the user's may read any attribute.
        option = "lr" if name == "learning_rate" else name
        if type(self).__module__ == "frit.optim" and option in (
            *vars(self).get("defaults", ()),
            "state",
        ):
            raise errors.TypeError(
                f"{type(self).__name__}: a step does not read the attribute {name}. Options are "
                "set in each dict of param_groups, and a state by load_state_dict."
            )
        super().__setattr__(name, value)

    def _in_order(self, params: Any) -> list[Any]:
        refuse_set(self, params, "parameters")
        is_several = isinstance(params, Iterable) and not isinstance(params, Tensor)
        return list(params) if is_several else [params]

    def _check_keys(self, group: Mapping[str, Any]) -> None:
        """A key of the user's own is kept as a label, unless it seems meant as an option."""
        for key in group.keys() - self.defaults.keys() - {"params"}:
            if _seems_an_option(str(key)):
                raise errors.ValueError(
                    f"{type(self).__name__}: a group's {key!r} would have no effect. The options "
                    f"are {', '.join(self.defaults)}."
                )

    def _completed(self, group: object) -> tuple[dict[str, Any], list[str]]:
        """The group with all options and with its parameters in a tuple, and their names."""
        if not isinstance(group, Mapping) or "params" not in group:
            raise errors.TypeError(f'{type(self).__name__}: a group is a dict with "params".')
        pairs = [_as_pair(each) for each in self._in_order(group["params"])]
        params = tuple(each for _, each in pairs)
        # A shallow copy shares the groups, and would take another tuple for an edit.
        if isinstance(group["params"], tuple) and all(map(operator.is_, params, group["params"])):
            params = group["params"]
        names = [
            self._names[id(each)]
            if name is None and id(each) in self._names
            else _listings.name_of(each, name)
            for name, each in pairs
        ]
        return {**self.defaults, **group, "params": params}, names

    def _enter(self, group: dict[str, Any], names: list[str]) -> None:
        self._grouped.append(group["params"])
        self._names.update(zip(map(id, group["params"]), names, strict=True))

    def _take_core(self, core: Any) -> None:
        if self._grouped:
            core.inherit(self._core)
        self._core, self._grouped, self._names = core, [], {}

    def _follow_groups(self) -> None:
        """After an edit to the groups' parameters, makes a core in which they keep their state."""
        groups = self.param_groups
        if not groups:
            raise errors.ValueError(f"{type(self).__name__}: it has no group of parameters.")
        params = [each.get("params") if isinstance(each, dict) else None for each in groups]
        if len(params) == len(self._grouped) and all(map(operator.is_, params, self._grouped)):
            return
        first, *rest = completed = [self._completed(group) for group in groups]
        core = self._kind(_spared(first[0]), first[1])
        for whole, names in rest:
            core.add_group(_spared(whole), names)
        self._take_core(core)
        for group, (whole, names) in zip(groups, completed, strict=True):
            group.update(whole)
            self._enter(group, names)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds the parameters under "params". Other entries replace the default options."""
        group, names = self._completed(param_group)
        self._check_keys(group)
        if self.param_groups:
            self._follow_groups()
            self._core.add_group(_spared(group), names)
        else:
            self._take_core(self._kind(_spared(group), names))
        self._enter(group, names)
        self.param_groups.append(group)

    def _configured(self, for_step: bool = False) -> Any:
        """The core, once it has followed the edits to `param_groups`."""
        self._follow_groups()
        for number, group in enumerate(self.param_groups):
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
            if not any(id(new) in each._names for each in _all_optimizers()):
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
        return int(self._core.steps)

    def state_dict(self) -> dict[str, Tensor]:
        """The counts of steps, each parameter's name and state, and the options but schedules."""
        return dict(self._configured().state_dict())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Finds each parameter's state by its name: its path in the module that listed it.

        Those without a name, or with the same one, go by their order. An error lists every entry at
        fault, and after any error nothing has changed.
        """
        self._configured().load_state_dict(state_dict)
        self._take_options()

    def __getstate__(self) -> tuple[Any, ...]:
        tensors = Optimizer.state_dict(self)
        own = ("defaults", "param_groups", "_core", "_grouped", "_names", "_successors")
        extras = {
            "named": [(self._names[id(each)], each) for some in self._grouped for each in some],
            "successors": [(path, reference()) for path, reference in self._successors],
            "attributes": {name: value for name, value in vars(self).items() if name not in own},
        }
        return self.defaults, self.param_groups, tensors, extras

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        defaults, groups, tensors = state[:3]
        extras = state[3] if len(state) > 3 else {}  # Older pickles end after the tensors.
        self._start(defaults, groups, extras.get("named", []))
        self._successors += [
            (path, weakref.ref(new))
            for path, new in extras.get("successors", ())
            if new is not None
        ]
        vars(self).update(extras.get("attributes", {}))
        Optimizer.load_state_dict(self, tensors)


def refuse_set(owner: object, given: object, kind: str) -> None:
    """For `given` parameters or modules, whose order decides their numbers in a saved state."""
    if isinstance(given, set | frozenset):
        raise errors.TypeError(
            f"{type(owner).__name__}: a set has another order in each run, and so would the saved "
            f"state. Give the {kind} in a list."
        )


@lru_cache
def _seems_an_option(key: str) -> bool:
    return bool(get_close_matches(key.lower(), _OPTION_WORDS, 1, 0.85))


def _all_optimizers() -> list[Optimizer]:
    """Unlike iterating, `valuerefs` is safe while another thread makes one."""
    return [each for reference in _optimizers.valuerefs() if (each := reference()) is not None]


def note_replacement(old: list[Parameter], new: list[tuple[str, Parameter]]) -> None:
    """Tells the optimisers that have one of `old` what a module has put in its place."""
    for optimizer in _all_optimizers():
        known = [entry for entry in optimizer._successors if entry[1]() is not None]
        held = optimizer._names.keys() | {id(reference()) for _, reference in known}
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

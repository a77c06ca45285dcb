"""The base of Python's optimisers, which keeps each group's options in a dict."""

import operator
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache, wraps
from typing import Any

from frit import _listings, _nn, errors
from frit._core import Gradients, Tensor, backward
from frit._custom_optimizer import CustomCore, packed, unpacked
from frit._nn import Parameter

Parameters = Iterable[Parameter] | Iterable[tuple[str, Parameter]] | Iterable[Mapping[str, Any]]

# The options of most optimisers, and what other libraries call them.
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

    A subclass passes its default options to `__init__`, and defines `update`. Or, as in PyTorch, it
    defines `step`, changes the parameters under `no_grad`, and keeps a dict in `state[parameter]`.
    """

    __module__ = "frit.optim"
    # The extension's class and object.
    _kind: Any = CustomCore
    _core: Any
    _is_in_own_step = False

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls._kind is CustomCore and "step" in vars(cls):
            cls.step = _as_own_step(vars(cls)["step"])  # type: ignore[method-assign]

    @property
    def _steps_itself(self) -> bool:
        return self._kind is CustomCore and type(self).update is Optimizer.update

    def __init__(self, params: Parameters, defaults: dict[str, Any]) -> None:
        if self._steps_itself and type(self).step is Optimizer.step:
            raise errors.TypeError(
                f"{type(self).__name__}: Optimizer is only a base class. Use one such as SGD, or "
                "define update in a subclass."
            )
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
        if self._steps_itself:
            self.state: dict[Parameter, dict[str, Any]] = defaultdict(dict)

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
            if _seems_an_option(str(key), tuple(map(str, self.defaults))):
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
            if not for_step or self._kind is not CustomCore:
                self._core.configure(number, group if for_step else _spared(group))
        if self._steps_itself and not for_step:
            for number, parameter in enumerate(self._parameters()):
                self._core.set_state(number, packed(self, self.state.get(parameter, {})))
        return self._core

    def _parameters(self) -> list[Parameter]:
        return [each for group in self._grouped for each in group]

    def _core_to_shard(self) -> Any:
        if self._steps_itself:
            raise errors.TypeError(
                f"shard: {type(self).__name__} keeps its state itself. Define update, and not step."
            )
        return self._configured()

    def _take_options(self) -> None:
        for number, group in enumerate(self.param_groups):
            group.update(self._core.options(number))
        if self._steps_itself:
            self.state.clear()
            for parameter, entries in zip(self._parameters(), self._core.states(), strict=True):
                if entries:
                    self.state[parameter] = unpacked(entries)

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

    def _groups_now(self) -> list[dict[str, Any]]:
        """With the present rate in the place of each schedule."""
        return [
            {**group, "lr": float(group["lr"](self.steps))} if callable(group.get("lr")) else group
            for group in self.param_groups
        ]

    def update(
        self, value: Tensor, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]
    ) -> Tensor:
        """For a subclass: one parameter's next value. Both tensors are float32 or wider.

        `state` is empty at first, and keeps the tensors and numbers that are put in it. `group` has
        the options, with a number for `lr`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no update of its own.")

    def _step_by_update(self, core: Any, gradients: Any) -> None:
        groups = self._groups_now()

        def rule(number: int, value: Tensor, gradient: Tensor, entries: Any) -> tuple[Tensor, Any]:
            shape, state = value.shape, unpacked(entries)
            result = self.update(value, gradient, state, groups[number])
            if not isinstance(result, Tensor) or result.shape != shape:
                found = getattr(result, "shape", type(result).__name__)
                raise errors.TypeError(
                    f"{type(self).__name__}: update must return the new value, a tensor of shape "
                    f"{shape}, not {found}."
                )
            return result, packed(self, state)

        core.step_by(rule, gradients)

    def _as_gradients(self, entries: Mapping[Any, Tensor]) -> Gradients:
        """Its keys are parameters, or names that only one of the optimiser's has."""
        named = defaultdict(list)
        for each in self._parameters():
            named[self._names[id(each)]].append(each)
        for key in entries:
            if isinstance(key, str) and len(named[key]) != 1:
                raise errors.ValueError(
                    f"{type(self).__name__}: {len(named[key])} of its parameters have the name "
                    f"{key!r}. Give it a mapping from the parameters themselves."
                )
        return Gradients({named[k][0] if isinstance(k, str) else k: x for k, x in entries.items()})

    def step(self, gradients: Gradients | Mapping[Any, Tensor] | Callable[[], Tensor]) -> Any:
        """Gives each parameter that has a gradient and is not frozen its new value, in one kernel.

        It raises and changes nothing if none has a gradient, if the model has replaced one with a
        parameter that no optimiser has, or if an index behind the gradients is out of range. After
        an interrupt or any other failure, the step is finished on next use.

        It also takes a dict by parameter, or by name as `grad` of a model gives. Or it takes a
        closure that computes the loss, and then returns that.
        """
        core, loss = self._configured(for_step=True), None
        if callable(gradients):
            if self._kind is _nn.LBFGS:
                return core.minimize(gradients)
            loss = gradients()
            gradients = backward(loss)
        elif isinstance(gradients, dict):
            gradients = self._as_gradients(gradients)
        if isinstance(gradients, Gradients):
            self._check_successors(gradients)
        if self._kind is CustomCore:
            self._step_by_update(core, gradients)
        else:
            core.step(gradients)
        return loss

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
            "named": [(self._names[id(each)], each) for each in self._parameters()],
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


def _as_own_step(step: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass's `step` sees numbers for rates. What it leaves pending is evaluated together."""

    @wraps(step)
    def whole(self: Optimizer, *arguments: Any, **keywords: Any) -> Any:
        if not self._steps_itself or self._is_in_own_step:
            return step(self, *arguments, **keywords)
        core = self._configured(for_step=True)
        schedules = [(each, each["lr"]) for each in self.param_groups if callable(each.get("lr"))]
        self._is_in_own_step = True
        try:
            for group, schedule in schedules:
                group["lr"] = float(schedule(self.steps))
            result = step(self, *arguments, **keywords)
        finally:
            del self._is_in_own_step
            for group, schedule in schedules:
                group["lr"] = schedule
        kept = [each for state in self.state.values() for each in packed(self, state).values()]
        core.finish_step([*(each for each in self._parameters() if each.requires_grad), *kept])
        return result

    return whole


def refuse_set(owner: object, given: object, kind: str) -> None:
    """For `given` parameters or modules, whose order decides their numbers in a saved state."""
    if isinstance(given, set | frozenset):
        raise errors.TypeError(
            f"{type(owner).__name__}: a set has another order in each run, and so would the saved "
            f"state. Give the {kind} in a list."
        )


@lru_cache
def _seems_an_option(key: str, own: tuple[str, ...]) -> bool:
    return bool(get_close_matches(key.lower(), _OPTION_WORDS + own, 1, 0.85))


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
    return {**group, "lr": lambda _: 0.0} if callable(group.get("lr")) else group

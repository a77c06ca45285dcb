"""Models as trees of named parts."""

from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import fields
from functools import partial
from numbers import Number
from types import MappingProxyType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from frit import _core, _listings, _nn, _optimizer, errors
from frit._core import Device, DType, QuantizedTensor, Tensor, asarray
from frit._nn import Buffer, Parameter
from frit._wrapping import Transformed
from frit.nn._hooks import Hooks, RemovableHandle
from frit.nn._state import State

if TYPE_CHECKING:
    from frit._core import _DTypeLike

_Self = TypeVar("_Self", bound="Module")
_Part = TypeVar("_Part")

# The modules whose `train` is under way. A child may refer to its parent.
_switching: ContextVar[tuple[int, ...]] = ContextVar("switching", default=())


class IncompatibleKeys(NamedTuple):
    """The names that a module and a state do not share."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def _items_of(value: Any) -> Iterable[tuple[object, object]]:
    """What a container holds, by key. Anything else holds nothing."""
    if isinstance(value, _SEQUENCES):
        return enumerate(value)
    if isinstance(value, _MAPPINGS):
        return value.items()
    if isinstance(value, SimpleNamespace):
        return vars(value).items()
    if hasattr(type(value), "__dataclass_fields__"):
        return [(each.name, getattr(value, each.name, None)) for each in fields(value)]
    return ()


def _parts_in(name: str, value: object, within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Sets come whole, since what they hold has no names."""
    if isinstance(value, _KINDS_AND_SETS):
        yield name, value
    elif isinstance(value, Transformed):
        inner = value.__wrapped__
        is_forward = isinstance(inner, MethodType) and inner.__name__ == "forward"
        yield from _parts_in(name, inner.__self__ if is_forward else inner, within)
    elif isinstance(value, partial):
        yield from _parts_in(name, value.func, within)
    elif id(value) not in within:
        for key, item in _items_of(value):
            if type(item) not in _PLAIN:
                yield from _parts_in(f"{name}.{key}", item, (*within, id(value)))


def _has_parts(value: object) -> bool:
    return any(isinstance(part, _KINDS) for _, part in _parts_in("", value))


def _parameters_in(name: str, value: object) -> list[tuple[str, Parameter]]:
    found = []
    for path, part in _parts_in(name, value):
        found += _distinct(
            part._visit(path) if isinstance(part, Module) else [(path, part)], Parameter
        )
    return found


def _check_set(name: str, items: Iterable[object], named: Iterable[tuple[str, object]]) -> None:
    """A set may only refer to parts that have a name elsewhere."""
    parts = {id(part) for _, part in _parts_in(name, list(items)) if isinstance(part, _KINDS)}
    if parts and parts - {id(part) for _, part in named}:
        raise errors.TypeError(
            f"Module: the parts in the set {name} have no names and no order, so they could be "
            "neither trained nor saved. Keep them in a list or a dict."
        )


def _unambiguous(named: list[tuple[str, _Part]]) -> list[tuple[str, _Part]]:
    first: dict[str, _Part] = {}
    for name, part in named:
        if first.setdefault(name, part) is not part:
            raise errors.ValueError(
                f"Module: two of its parts have the path '{name}'. Use keys without dots, which "
                "differ as text."
            )
    return list(first.items())


def _distinct(named: Iterable[tuple[str, Any]], kind: type[_Part]) -> list[tuple[str, _Part]]:
    first: dict[int, tuple[str, _Part]] = {}
    for name, part in named:
        if isinstance(part, kind):
            first.setdefault(id(part), (name, part))
    return list(first.values())


def _role_of(tensor: Parameter | Buffer) -> str:
    if isinstance(tensor, Parameter):
        return "parameter"
    return "buffer" if tensor.persistent else "scratch buffer"


def _blocks_of(part: object) -> QuantizedTensor | None:
    return part.quantized if isinstance(part, Parameter) else None


def _as_value(name: str, value: Any, old: Parameter | Buffer | None) -> Tensor:
    """What is assigned over a parameter or a buffer, as a tensor."""
    is_array = hasattr(value, "__dlpack__") or hasattr(value, "__array__")
    if not is_array and not isinstance(value, Number | list | tuple):
        raise errors.TypeError(
            f"Module: {name} holds a tensor of the model, and cannot take an object of type "
            f"{type(value).__name__}. Use another name, or delete the attribute first."
        )
    if isinstance(value, Tensor):
        if _nn.is_tracked(value):
            kind = "parameter" if isinstance(old, Parameter) else "buffer"
            raise errors.TypeError(
                f"Module: {name} is a {kind}, so it cannot keep this tensor's gradient. Use "
                "another name or stop_gradient, or assign within no_grad."
            )
        return value
    if old is None:
        return asarray(value)
    takes_dtype = not is_array and _core.isdtype(old.dtype, ("real floating", "complex floating"))
    tensor = asarray(value, dtype=old.dtype if takes_dtype else None, device=old.device)
    return (
        _core.reshape(tensor, old.shape) if isinstance(value, Number) and old.size == 1 else tensor
    )


class Module:
    """The base of layers and models. A subclass defines `forward`.

    Its parts are the parameters, buffers and modules among its attributes, and in the lists,
    tuples, dicts, deques, namespaces and dataclasses among those. A module stays a part within a
    transform, such as `checkpoint`. Assigning one parameter to two attributes ties them. Assigning
    a tensor, an array or a number over a parameter sets its value.
    """

    training: bool = True
    # The attributes that are None where a parameter or a buffer could be.
    _vacancies: Mapping[str, str] = {}
    _forward_hooks: Hooks | None = None

    def _undefined(self, *arguments: object, **keywords: object) -> Any:
        """What the module computes. Call the module itself."""
        raise NotImplementedError(f"{type(self).__name__} has no forward. Define one.")

    forward: Callable[..., Any] = _undefined

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        if self._forward_hooks is None:
            return self.forward(*arguments, **keywords)
        return self._forward_hooks.call(self, arguments, keywords)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Each call first runs `hook(module, args)`, which may return other arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and may return both.
        """
        hooks = vars(self).setdefault("_forward_hooks", Hooks())
        return Hooks.add(hooks.before, hook, prepend, with_kwargs, False)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Each call ends with `hook(module, args, output)`, which may return another output.

        With `with_kwargs` it gets those after `args`. With `always_call` it follows errors too.
        """
        hooks = vars(self).setdefault("_forward_hooks", Hooks())
        return Hooks.add(hooks.after, hook, prepend, with_kwargs, always_call)

    def __setattr__(self, name: str, value: object) -> None:
        old = self.__dict__.get(name)
        if value is None:
            if isinstance(old, _TENSORS):
                self._vacate(name, _role_of(old))
        elif isinstance(old, _TENSORS) or (old is None and name in self._vacancies):
            # Anything but another part would take a parameter or a buffer out of the model.
            if not _has_parts(value):
                role = self._vacancies[name] if old is None else _role_of(old)
                if role != "parameter":
                    value = Buffer(_as_value(name, value, old), role == "buffer")
                elif old is not None:
                    blocks = value if isinstance(value, QuantizedTensor) else None
                    return old.set(blocks or _as_value(name, value, old))
                else:
                    raise errors.TypeError(
                        f"Module: {name} is for a parameter, and this would be neither trained "
                        "nor saved. Assign an nn.Parameter, or an nn.Buffer for a constant."
                    )
        elif isinstance(value, _SETS):
            _check_set(name, value, self._visit())
        elif (
            name == "requires_grad"
            and isinstance(value, bool)
            and any(each.requires_grad != value for _, each in _distinct(self._visit(), Parameter))
        ):
            raise errors.TypeError(
                "Module: the attribute requires_grad would change no parameter. Call "
                f"requires_grad_({value!r})."
            )
        elif isinstance(getattr(type(self), name, None), MemberDescriptorType) and _has_parts(
            value
        ):
            raise errors.TypeError(
                f"Module: {name} is a slot, where this would be neither trained nor saved. Take "
                "it out of __slots__."
            )
        super().__setattr__(name, value)
        if old is not value and type(old) not in _PLAIN and (replaced := _parameters_in(name, old)):
            new = _parameters_in(name, value)
            kept = {id(each) for _, each in new}
            _optimizer.note_replacement([each for _, each in replaced if id(each) not in kept], new)
        return None

    def _vacate(self, name: str, role: str) -> None:
        vars(self)["_vacancies"] = {**self._vacancies, name: role}

    def _register(self, op: str, name: str, part: object, kind: type) -> None:
        if not isinstance(part, kind | None):
            raise errors.TypeError(
                f"{op}: expected an nn.{kind.__name__} or None, but got an object of type "
                f"{type(part).__name__}."
            )
        setattr(self, name, part)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Assigns `Buffer(tensor, persistent)`. After None, an assigned tensor becomes one."""
        setattr(self, name, None if tensor is None else Buffer(tensor, persistent))
        if tensor is None:
            self._vacate(name, "buffer" if persistent else "scratch buffer")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """The same as assigning to the attribute."""
        self._register("register_parameter", name, param, Parameter)
        if param is None:
            self._vacate(name, "parameter")

    def add_module(self, name: str, module: "Module | None") -> None:
        """The same as assigning to the attribute."""
        self._register("add_module", name, module, Module)

    def _parts(self) -> Iterator[tuple[str, Any]]:
        for name, value in vars(self).items():
            if type(value) not in _PLAIN:
                yield from (each for each in _parts_in(name, value) if each[1] is not self)

    def _visit(self, path: str = "", within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
        if id(self) in within:
            return
        yield path, self
        parts = [(f"{path}.{name}" if path else name, part) for name, part in self._parts()]
        for kind in (Parameter, Buffer, _SETS):
            yield from (entry for entry in parts if isinstance(entry[1], kind))
        for name, part in parts:
            if isinstance(part, Module):
                yield from part._visit(name, (*within, id(self)))

    def _walk(self) -> list[tuple[str, Any]]:
        """Itself and all in it under every name, in PyTorch's order."""
        found = list(self._visit())
        for name, part in found:
            if isinstance(part, _SETS):
                _check_set(name, part, found)
        return found

    def _named_tensors(self) -> list[tuple[str, Parameter | Buffer]]:
        """The extension reads a module through this."""
        return _unambiguous([entry for entry in self._walk() if isinstance(entry[1], _TENSORS)])

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """`parameters`, each after its path."""
        found: dict[int, tuple[Parameter, list[str]]] = {}
        for name, part in self._named_tensors():
            if isinstance(part, Parameter):
                found.setdefault(id(part), (part, []))[1].append(name)
        for parameter, paths in found.values():
            _listings.record(parameter, paths)
        return [(paths[0], parameter) for parameter, paths in found.values()]

    def parameters(self) -> list[Parameter]:
        """Its own and then those of the modules in it, frozen ones too. A tied one comes once."""
        return [part for _, part in self.named_parameters()]

    def named_buffers(self) -> list[tuple[str, Buffer]]:
        """`buffers`, each after its path."""
        return _distinct(self._named_tensors(), Buffer)

    def buffers(self) -> list[Buffer]:
        """Its own and then those of the modules in it."""
        return [part for _, part in self.named_buffers()]

    def named_modules(self) -> list[tuple[str, "Module"]]:
        """`modules`, each after its path."""
        return _distinct(self._walk(), Module)

    def modules(self) -> list["Module"]:
        """Itself and all the modules in it."""
        return [part for _, part in self.named_modules()]

    def named_children(self) -> list[tuple[str, "Module"]]:
        """`children`, each after its name."""
        return _distinct(self._parts(), Module)

    def children(self) -> list["Module"]:
        """The modules directly in it."""
        return [part for _, part in self.named_children()]

    def apply(self: _Self, fn: Callable[["Module"], object]) -> _Self:
        """Calls `fn` on each module in it, after those in that one, and last on itself."""
        done: set[int] = set()

        def visit(module: Module) -> None:
            done.add(id(module))
            for child in module.children():
                if id(child) not in done:
                    visit(child)
            fn(module)

        visit(self)
        return self

    def state_dict(self) -> dict[str, Any]:
        """The values of the parameters and persistent buffers, ready for `frit.save`.

        They are tensors, except that a quantised parameter gives its `QuantizedTensor`.
        """
        return State(
            (name, _blocks_of(tensor) or tensor.data)
            for name, tensor in self._named_tensors()
            if isinstance(tensor, Parameter) or tensor.persistent
        )

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Takes the values, converted to the dtypes and devices that it has.

        One name suffices for a tied parameter, and several must agree. A conversion may round a
        float, and lose nothing else. An error lists every entry at fault, and after any error
        nothing has changed. Unless `strict`, missing and unexpected entries are no errors. A
        quantised parameter takes a quantised entry as it is, and rounds any other to its format.
        """
        return IncompatibleKeys(*_nn.load_state(self, state_dict, bool(strict)))

    def train(self: _Self, mode: bool = True) -> _Self:
        """Makes dropout and batch norm in it behave as in training, as they do at first, or not."""
        if mode not in (True, False):
            raise errors.TypeError(f"train: mode must be True or False, not {mode!r}.")
        self.training = mode
        within = _switching.set((*_switching.get(), id(self)))
        try:
            for child in self.children():
                if id(child) not in _switching.get():
                    child.train(mode)
        finally:
            _switching.reset(within)
        return self

    def eval(self: _Self) -> _Self:
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self: _Self, requires_grad: bool = True) -> _Self:
        """Freezes or thaws all parameters."""
        # Quantised ones refuse, so they come first, before anything has changed.
        found = [parameter for _, parameter in _distinct(self._walk(), Parameter)]
        for parameter in sorted(found, key=lambda each: each.quantized is None):
            parameter.requires_grad = requires_grad
        return self

    def to(
        self: _Self,
        device: "Device | str | _DTypeLike | None" = None,
        dtype: "_DTypeLike | None" = None,
    ) -> _Self:
        """Moves all parameters and buffers to a device, or converts the floating-point ones.

        A dtype may stand first. Optimisers follow at their next step.
        """
        if dtype is None and device in tuple(DType):
            device, dtype = None, device
        target: Any = device
        _nn.convert(self, dtype, target)
        return self

    def extra_repr(self) -> str:
        """What `repr` shows before the modules in it: by default, its settings."""
        plain = (int, float, str, tuple)
        formats = {name: q.format for name, value in vars(self).items() if (q := _blocks_of(value))}
        return ", ".join(
            f"{name}={value!r}"
            for name, value in (vars(self) | formats).items()
            if isinstance(value, plain)
            and name != "training"
            and not name.startswith("_")
            and not _has_parts(value)
        )

    def _outline(self, within: tuple[int, ...]) -> str:
        if id(self) in within:
            return "..."
        settings = self.extra_repr()
        lines = [
            f"({name}): {child._outline((*within, id(self)))}"
            for name, child in self.named_children()
        ]
        if lines:
            settings = (
                "\n".join(["", *filter(None, [settings]), *lines]).replace("\n", "\n  ") + "\n"
            )
        return f"{type(self).__name__}({settings})"

    def __repr__(self) -> str:
        return self._outline(())


def functional_call(
    module: Module,
    tensors: Mapping[str, Any],
    args: object = (),
    kwargs: Mapping[str, object] | None = None,
) -> Any:
    """Calls the module, with `tensors` in place of the parameters and buffers at those paths.

    `args` is a tuple, or one argument. Gradients flow to the tensors. The call may not change those
    parameters or buffers, and no other thread may use the module meanwhile.
    """
    arguments = args if isinstance(args, tuple) else (args,)
    given: dict[str, Any] = {
        key: x if isinstance(x, Tensor | QuantizedTensor) else asarray(x)
        for key, x in tensors.items()
    }
    return _nn.call_with(module, given, lambda: module(*arguments, **(kwargs or {})))


_TENSORS = (Parameter, Buffer)
_KINDS = (Module, *_TENSORS)
_SETS = (set, frozenset)
_KINDS_AND_SETS = (*_KINDS, *_SETS)
_SEQUENCES = (list, tuple, deque, UserList)
# Not every Mapping, since to walk one may be to read a file.
_MAPPINGS = (dict, UserDict, ChainMap, MappingProxyType)
# What most attributes are, and can be passed over at once.
_PLAIN = frozenset([int, float, bool, str, type(None), Tensor])

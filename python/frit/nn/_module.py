"""Models as trees of named parts."""

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from frit import _nn, errors
from frit._core import Device, DType, Tensor, asarray
from frit._nn import Buffer, Parameter

_Self = TypeVar("_Self", bound="Module")
_Part = TypeVar("_Part")

# The modules whose `train` is under way. A child may refer to its parent.
_switching: ContextVar[tuple[int, ...]] = ContextVar("switching", default=())


class IncompatibleKeys(NamedTuple):
    """The names that a module and a state do not share."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def _parts_in(name: str, value: object, within: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, _KINDS):
        yield name, value
    elif isinstance(value, _CONTAINERS) and id(value) not in within:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, (*_KINDS, *_CONTAINERS)):
                yield from _parts_in(f"{name}.{key}", item, (*within, id(value)))


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def _distinct(named: Iterator[tuple[str, Any]], kind: type[_Part]) -> list[tuple[str, _Part]]:
    first: dict[int, tuple[str, _Part]] = {}
    for name, part in named:
        if isinstance(part, kind):
            first.setdefault(id(part), (name, part))
    return list(first.values())


class Module:
    """The base of layers and models. A subclass defines `forward`.

    Its parts are the parameters, buffers and modules among its attributes, and in the lists,
    tuples and dicts among those. Assigning one parameter to two attributes ties them.
    """

    training: bool = True

    def _undefined(self, *arguments: object, **keywords: object) -> Any:
        """What the module computes. Call the module itself."""
        raise NotImplementedError(f"{type(self).__name__} has no forward. Define one.")

    forward: Callable[..., Any] = _undefined

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self.forward(*arguments, **keywords)

    def __setattr__(self, name: str, value: object) -> None:
        # A plain tensor or an array would take a parameter or a buffer out of the model silently.
        old = self.__dict__.get(name)
        if isinstance(old, _PLACES) and not isinstance(value, _PLACES) and _is_array(value):
            given: Any = value
            value = given if isinstance(given, Tensor) else asarray(given, device=old.device)
            if isinstance(old, Parameter):
                if _nn.is_tracked(value):
                    raise errors.TypeError(
                        f"Module: {name} is a parameter, so it cannot keep this tensor's "
                        "gradient. Use another name, or assign within no_grad."
                    )
                return old.set(value)
            value = Buffer(value, old.persistent)
        super().__setattr__(name, value)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """The same as assigning `Buffer(tensor, persistent)` to the attribute."""
        setattr(self, name, None if tensor is None else Buffer(tensor, persistent))

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """The same as assigning to the attribute."""
        setattr(self, name, param)

    def add_module(self, name: str, module: "Module | None") -> None:
        """The same as assigning to the attribute."""
        setattr(self, name, module)

    def _parts(self) -> Iterator[tuple[str, Any]]:
        for name, value in vars(self).items():
            yield from _parts_in(name, value, ())

    def _walk(self, path: str = "", within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
        """Itself and all in it under every name, in PyTorch's order."""
        if id(self) in within:
            return
        yield path, self
        parts = [(f"{path}.{name}" if path else name, part) for name, part in self._parts()]
        for kind in (Parameter, Buffer):
            yield from (entry for entry in parts if isinstance(entry[1], kind))
        for name, part in parts:
            if isinstance(part, Module):
                yield from part._walk(name, (*within, id(self)))

    def _places(self) -> list[tuple[str, Parameter | Buffer]]:
        """The extension reads a module through this."""
        return [entry for entry in self._walk() if not isinstance(entry[1], Module)]

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """`parameters`, each after its path."""
        return _distinct(self._walk(), Parameter)

    def parameters(self) -> list[Parameter]:
        """Its own and then those of the modules in it, frozen ones too. A tied one comes once."""
        return [part for _, part in self.named_parameters()]

    def named_buffers(self) -> list[tuple[str, Buffer]]:
        """`buffers`, each after its path."""
        return _distinct(self._walk(), Buffer)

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

    def state_dict(self) -> dict[str, Tensor]:
        """The values of the parameters and persistent buffers, ready for `frit.save`."""
        return {
            name: place.data
            for name, place in self._places()
            if isinstance(place, Parameter) or place.persistent
        }

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Takes the values, converted to the dtypes and devices that it has.

        One name suffices for a tied parameter. An error lists every entry at fault, and after any
        error nothing has changed. Unless `strict`, only misshapen entries are errors.
        """
        return IncompatibleKeys(*_nn.load_state(self, state_dict, bool(strict)))

    def train(self: _Self, mode: bool = True) -> _Self:
        """Makes dropout and batch norm in it behave as in training, as they do at first, or not."""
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
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def to(
        self: _Self, device: Device | str | DType | None = None, dtype: DType | None = None
    ) -> _Self:
        """Moves all parameters and buffers to a device, or converts the floating-point ones.

        A dtype may stand first. Optimisers follow at their next step.
        """
        if isinstance(device, DType) and dtype is None:
            device, dtype = None, device
        target: Any = device
        _nn.convert(self, dtype, target)
        return self

    def extra_repr(self) -> str:
        """What `repr` shows before the modules in it: by default, its settings."""
        plain = (int, float, str, tuple)
        return ", ".join(
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, plain)
            and name != "training"
            and not name.startswith("_")
            and not any(_parts_in(name, value, ()))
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


_PLACES = (Parameter, Buffer)
_KINDS = (Module, *_PLACES)
_CONTAINERS = (list, tuple, dict)

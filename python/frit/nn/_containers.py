"""Modules that hold others under numbers or keys, or hold a function."""

from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any

from frit import errors
from frit._core import Tensor
from frit._optimizer import refuse_set
from frit.nn._module import Module


def _handle_on(x: Any) -> Any:
    """Another object for a tensor, which `+=` can change alone. Gradients flow through it."""
    return Tensor.__copy__(x) if isinstance(x, Tensor) else x


class Lambda(Module):
    """Any function as a layer."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def forward(self, x: Any) -> Any:
        return _handle_on(self.function(x))


class Identity(Module):
    """Gives its input, and a tensor as another object."""

    def __init__(self, *ignored: object, **also_ignored: object) -> None:
        """It takes any arguments, so that it can stand in for another layer."""

    def forward(self, x: Any) -> Any:
        return _handle_on(x)


def _checked(owner: Module, item: object) -> Any:
    if not isinstance(item, Module):
        raise errors.TypeError(
            f"{type(owner).__name__}: expected a module, but got an object of type "
            f"{type(item).__name__}. A function goes in nn.Lambda."
        )
    return item


class _Container(Module):
    def __setattr__(self, name: str, value: object) -> None:
        # Anything else in a module's place would be passed over.
        if isinstance(vars(self).get(name), Module) and value is not None:
            _checked(self, value)
        super().__setattr__(name, value)

    def _items(self) -> dict[str, Any]:
        return {key: item for key, item in vars(self).items() if isinstance(item, Module)}

    def __len__(self) -> int:
        return len(self._items())


class ModuleDict(_Container):
    """Modules by name, which are attributes too."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] = ()) -> None:
        for key, module in dict(modules).items():
            self[key] = module

    def __getitem__(self, key: str) -> Any:
        return self._items()[key]

    def __setitem__(self, key: str, module: Module) -> None:
        if not isinstance(key, str) or hasattr(type(self), key):
            raise errors.ValueError(f"ModuleDict: {key!r} cannot name a module. Use another str.")
        setattr(self, key, _checked(self, module))

    def __delitem__(self, key: str) -> None:
        del vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items())

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._items().keys()

    def values(self) -> ValuesView[Any]:
        """The modules."""
        return self._items().values()

    def items(self) -> ItemsView[str, Any]:
        """Both."""
        return self._items().items()


class ModuleList(_Container):
    """Modules under the names "0", "1" and so on."""

    def __init__(self, modules: Iterable[Module] = ()) -> None:
        self.extend(modules)

    def append(self, module: Module) -> None:
        """Adds one at the end."""
        number = len(self)
        while str(number) in vars(self):
            number += 1
        setattr(self, str(number), _checked(self, module))

    def extend(self, modules: Iterable[Module]) -> None:
        """Adds several at the end."""
        refuse_set(self, modules, "modules")
        for module in list(modules):
            self.append(module)

    def __getitem__(self, index: int | slice) -> Any:
        chosen = list(self._items().values())[index]
        return ModuleList(chosen) if isinstance(index, slice) else chosen

    def __setitem__(self, index: int, module: Module) -> None:
        setattr(self, list(self._items())[index], _checked(self, module))

    def __iter__(self) -> Iterator[Any]:
        return iter([item for item in vars(self).values() if isinstance(item, Module)])


class Sequential(ModuleList):
    """Modules that are applied in turn. One dict of them gives them names."""

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            vars(self).update(ModuleDict(modules[0]).items())
        else:
            super().__init__(_checked(self, module) for module in modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(list(self._items().items())[index]))
        return super().__getitem__(index)

    def forward(self, x: Any) -> Any:
        given = x
        for module in self:
            x = module(x)
        return _handle_on(x) if x is given else x

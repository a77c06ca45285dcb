"""The core of an optimiser that a user has written, which keeps options and states as tensors."""

from collections.abc import Mapping
from typing import Any

from frit import _core, _nn, errors
from frit._core import Tensor

_NUMBERS = (bool, int, float)


def _as_tensor(numbers: Any) -> Tensor:
    """A number or a tuple of them, with all their digits. From a list, it needs no kernel."""
    is_several = isinstance(numbers, tuple | list)
    items = numbers if is_several else [numbers]
    has_float = any(isinstance(each, float) for each in items)
    vector = _core.asarray(items, _core.float64 if has_float else None, device="cpu")
    return vector if is_several else vector[0]


def packed(owner: object, state: Mapping[str, object]) -> dict[str, Tensor]:
    """A parameter's state, under names that say what each entry was."""
    entries = {}
    for name, value in state.items():
        if not isinstance(name, str) or not isinstance(value, (Tensor, *_NUMBERS)):
            raise errors.TypeError(
                f"{type(owner).__name__}: the state's {name!r} could not be saved. A state has "
                f"tensors and numbers under strings, and this is a {type(value).__name__}."
            )
        if isinstance(value, Tensor):
            entries[f"tensor.{name}"] = _core.stop_gradient(value)
        else:
            entries[f"number.{name}"] = _as_tensor(value)
    return entries


def unpacked(entries: Mapping[str, Tensor]) -> dict[str, Any]:
    state = {}
    for key, value in entries.items():
        kind, _, name = key.partition(".")
        if name:  # The master copy has none.
            state[name] = value if kind == "tensor" else value.item()
    return state


class CustomCore(_nn.CustomOptimizer):
    """It has the methods of the built-in optimisers' cores."""

    def __init__(self, group: dict[str, Any], names: list[str]) -> None:
        super().__init__()
        self.add_group(group, names)

    def add_group(self, group: dict[str, Any], names: list[str]) -> None:
        self.add_parameters_of(group, names)

    def configure(self, number: int, group: dict[str, Any]) -> None:
        """It keeps the options that are numbers or tuples of them."""
        numbers = {}
        for name, value in group.items():
            items = value if isinstance(value, tuple | list) else [value]
            if isinstance(name, str) and items and all(isinstance(x, _NUMBERS) for x in items):
                numbers[name] = _as_tensor(value)
        self.set_numbers(number, numbers)

    def options(self, number: int) -> dict[str, Any]:
        return {
            name: tuple(value.tolist()) if value.ndim else value.item()
            for name, value in self.numbers(number).items()
        }

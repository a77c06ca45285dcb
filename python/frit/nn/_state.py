"""What `state_dict` returns.

Its tensors are values of their own, where PyTorch's share the model's memory. A state that has a
name may be edited and loaded. A write to one that has none could only be meant for the model.
"""

import sys
from collections.abc import ItemsView, Iterator, ValuesView
from typing import Any

from frit import errors
from frit._core import Tensor, _set_loop_variable


def _guarded(state: dict[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    for name, value in dict.items(state):
        _set_loop_variable(value, True)
        try:
            yield name, value
        finally:
            _set_loop_variable(value, False)


class _Items(ItemsView[str, Tensor]):
    _mapping: dict[str, Tensor]

    def __iter__(self) -> Iterator[tuple[str, Tensor]]:
        return _guarded(self._mapping)


class _Values(ValuesView[Tensor]):
    _mapping: dict[str, Tensor]

    def __iter__(self) -> Iterator[Tensor]:
        return (value for _, value in _guarded(self._mapping))


class _Probe:
    """What a call itself adds to a count of references differs between Python's versions."""

    def count(self) -> int:
        return sys.getrefcount(self)

    def __setitem__(self, counts: list[int], _: object) -> None:
        counts.append(sys.getrefcount(self))


_IN_CALL = _Probe().count()
_IN_ASSIGNMENT: list[int] = []
_Probe()[_IN_ASSIGNMENT] = None


class State(dict[str, Any]):
    """A dict, also when it is copied or pickled."""

    def items(self) -> Any:
        return _Items(self) if sys.getrefcount(self) <= _IN_CALL else dict.items(self)

    def values(self) -> Any:
        return _Values(self) if sys.getrefcount(self) <= _IN_CALL else dict.values(self)

    def __setitem__(self, name: str, value: Tensor) -> None:
        if sys.getrefcount(self) <= _IN_ASSIGNMENT[0]:
            raise errors.ValueError(
                f"state_dict: this assigns to a temporary, so the model's {name} would not change. "
                "Change the parameter, or give the state a name and load it afterwards."
            )
        dict.__setitem__(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

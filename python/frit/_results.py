"""The results of the functions that give several tensors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from frit._core import Tensor, _Parts


class _Guarded:
    """A list or tuple of parts. A loop over a temporary one refuses writes, which would be lost."""

    __slots__ = ()
    _plain: Any

    def __iter__(self) -> Iterator[Tensor]:
        return _Parts(self._plain.__iter__(self), self)

    def __reversed__(self: Any) -> Iterator[Tensor]:
        return _Parts(map(self.__getitem__, reversed(range(len(self)))), self)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return self._plain, (self[:],)


class PartList(_Guarded, list[Tensor]):
    """What `split` returns."""

    __slots__ = ()
    _plain = list


class PartTuple(_Guarded, tuple[Tensor, ...]):
    """What `unstack` returns."""

    __slots__ = ()
    _plain = tuple


class TopkResult(NamedTuple):
    """The elements that `topk` chose, and their positions along the axis."""

    values: Tensor
    indices: Tensor


class UniqueCountsResult(NamedTuple):
    """The distinct elements, and how often each occurs."""

    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    """The distinct elements, and for each element of the input the position of its value."""

    values: Tensor
    inverse_indices: Tensor


class UniqueAllResult(NamedTuple):
    """The distinct elements, where each first occurs, the inverse indices and the counts."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor

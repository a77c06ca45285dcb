"""The results of the functions that give several tensors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from frit._core import Tensor, _Parts


def _in_reverse(parts: Sequence[Tensor]) -> Iterator[Tensor]:
    return _Parts(map(parts.__getitem__, reversed(range(len(parts)))), parts)


class PartList(list[Tensor]):
    """What `split` returns. A loop over one that has no name refuses a write to its parts."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Tensor]:
        return _Parts(super().__iter__(), self)

    __reversed__ = _in_reverse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class PartTuple(tuple[Tensor, ...]):
    """The same for `unstack`."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Tensor]:
        return _Parts(super().__iter__(), self)

    __reversed__ = _in_reverse

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self[:],)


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

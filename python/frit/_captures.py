"""Notices when something that a recorded function reads from outside has changed.

A record holds such values as constants, so it must then be made again. They are found by the names
in the function's code and in its helpers': closures, globals, defaults, attributes and items.
"""

import functools
import sys
from collections import ChainMap, deque
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, TypeVar

from frit import errors
from frit._core import Tensor

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")
_Read = Callable[[], object]

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
# A record refuses larger tensors, but a function may pick numbers out of them.
_MOST_ELEMENTS = 1024


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in ("frit", "numpy") or package in sys.stdlib_module_names


@functools.lru_cache(256)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that it reads, and all names, among which are the attributes."""
    import dis  # Like `inspect`, it is too slow to import with frit.

    read = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return (
        frozenset(read).union(*(each[0] for each in inner)),
        frozenset(code.co_names).union(*(each[1] for each in inner)),
    )


def _elements_of(array: Any) -> str | None:
    try:
        return repr((array.tolist(), getattr(array, "requires_grad", None)))
    except errors.Error:  # It is a kernel's value, or stands for an argument of a transform.
        return None


def _content_of(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The name is not bound yet.
        return None


def _item_of(items: Sequence[object], number: int) -> object:
    return items[number] if number < len(items) else None


class _Search:
    """Finds each place that the functions may read, with what it holds."""

    def __init__(self, roots: tuple[object, ...]) -> None:
        self.found: list[tuple[_Read, object]] = []
        self._names = {"__call__", "__wrapped__"}
        self._waiting = list(roots)
        # Each with the names that have been followed. A helper may bring further ones.
        self._owners: list[tuple[object, ChainMap[str, object], set[str]]] = []
        seen: dict[int, object] = {}
        while self._waiting:
            value = self._waiting.pop()
            if type(value) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                self._follow(self._places_in(value))
            if not self._waiting:
                self._follow(self._named_attributes())

    def _follow(self, places: Iterator[_Read]) -> None:
        for read in places:
            self.found.append((read, value := read()))
            self._waiting.append(value)

    def _places_in(self, value: Any) -> Iterator[_Read]:
        if isinstance(value, FunctionType):
            yield from self._places_in_function(value)
        elif isinstance(value, MethodType):
            self._waiting += [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            self._waiting += [value.func, value.args, value.keywords]
        elif isinstance(value, property):
            self._waiting.append(value.fget)
        elif isinstance(value, tuple):
            self._waiting += value
        elif isinstance(value, list | deque):
            yield value.__len__
            yield from (functools.partial(_item_of, value, each) for each in range(len(value)))
        elif isinstance(value, dict):
            yield value.__len__
            yield from (functools.partial(value.get, key) for key in list(value))
        elif isinstance(value, Tensor) or type(value).__name__ == "ndarray":
            if value.size <= _MOST_ELEMENTS:
                yield functools.partial(_elements_of, value)
        elif not (isinstance(value, ModuleType) and _is_library(value.__name__)):
            classes = (value if isinstance(value, type) else type(value)).__mro__
            spaces: list[Any] = [vars(each) for each in classes if not _is_library(each.__module__)]
            self._owners.append((value, ChainMap(getattr(value, "__dict__", {}), *spaces), set()))

    def _places_in_function(self, function: FunctionType) -> Iterator[_Read]:
        if _is_library(function.__globals__.get("__name__")):
            self._waiting.append(getattr(function, "__wrapped__", None))
            return
        read, names = _names_in(function.__code__)
        self._names |= names
        self._waiting += [function.__defaults__, function.__kwdefaults__]
        yield from (functools.partial(function.__globals__.get, name) for name in read)
        yield from (functools.partial(_content_of, cell) for cell in function.__closure__ or ())

    def _named_attributes(self) -> Iterator[_Read]:
        for owner, attributes, followed in self._owners:
            for name in self._names - followed:
                followed.add(name)
                if isinstance(attributes.get(name), MemberDescriptorType):
                    yield functools.partial(getattr, owner, name, None)
                elif name in attributes:
                    yield functools.partial(attributes.get, name)


def _is_same_plain_value(now: object, before: object) -> bool:
    # The text tells apart what compares equal, such as 1 and 1.0, or 0.0 and -0.0.
    return type(now) in _PLAIN and repr(now) == repr(before)


class Captures:
    """What the roots, which are functions and their constants, reached when they were recorded."""

    def __init__(self, *roots: object) -> None:
        self._roots = roots
        self._found: list[tuple[_Read, object]] = []
        self._is_stale = False

    def have_changed(self) -> bool:
        for read, before in self._found:
            if (now := read()) is not before and not _is_same_plain_value(now, before):
                return True
        return self._is_stale

    def watching(self, record: Callable[[_Given], _Result]) -> Callable[[_Given], _Result]:
        """`record`, which calls the functions. What they change themselves does not count."""

        def watched(given: _Given) -> _Result:
            self._is_stale = self.have_changed()
            result = record(given)
            self._found = _Search(self._roots).found
            return result

        return watched

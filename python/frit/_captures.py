"""Notices when something that a recorded function reads from outside has changed.

A record holds such values as constants, so it must then be made again. They are found by the names
in the function's code and in its helpers': closures, globals, defaults, attributes and items.
"""

import functools
import itertools
import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Sequence, Set
from types import (
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple, TypeVar

from frit import errors
from frit._core import Tensor, stop_gradient

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")
_Read = Callable[[], object]

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD")
_OUTLINE = ("shape", "size", "ndim", "dtype", "device", "requires_grad")
# The attributes that code reads without naming them.
_IMPLIED = ("__call__", "__wrapped__", "__getitem__", "__getattr__", "__contains__", "__iter__")
_UNNAMED = ""


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in ("frit", "numpy") or package in sys.stdlib_module_names


class _Names(NamedTuple):
    """What a function's code names."""

    globals: frozenset[str]
    # The attributes are among these, even those that it gives to `getattr` as text.
    every: frozenset[str]
    # Those of which it wants more than a shape or a dtype.
    used: frozenset[str]


@functools.lru_cache(256)
def _names_in(code: CodeType) -> _Names:
    import dis  # Like `inspect`, it is too slow to import with frit.

    steps = list(dis.get_instructions(code))
    texts = {each for each in code.co_consts if isinstance(each, str)}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    read = {each.argval for each in steps if each.opname == "LOAD_GLOBAL"}
    used = {
        step.argval
        for step, after in itertools.pairwise(steps)
        if step.opname in _LOADS and not (after.opname == "LOAD_ATTR" and after.argval in _OUTLINE)
    }
    return _Names(
        frozenset(read).union(*(each.globals for each in inner)),
        frozenset(code.co_names).union(texts, *(each.every for each in inner)),
        frozenset(used).union(texts, *(each.used for each in inner)),
    )


def _is_array(value: object) -> bool:
    return isinstance(value, bytearray) or (
        hasattr(type(value), "tolist") and hasattr(type(value), "__len__")
    )


def _outline_of(array: object) -> str:
    return repr([getattr(array, each, None) for each in _OUTLINE])


def _elements_of(array: Any) -> bytes | str | None:
    """Of any size: a record refuses large tensors, but a function may pick numbers out of them."""
    if hasattr(array, "tobytes"):
        return bytes(array.tobytes())
    if not isinstance(array, Tensor):
        return repr(array if isinstance(array, bytearray) else array.tolist())
    import pickle  # It is too slow to import with frit.

    try:
        return pickle.dumps(stop_gradient(array))
    except errors.Error:  # It is a kernel's value, or stands for an argument of a transform.
        return None


def _content_of(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The name is not bound yet.
        return None


def _item_of(items: Sequence[object], number: int) -> object:
    return items[number] if number < len(items) else None


def _members_of(items: Set[object]) -> str:
    return repr(sorted(map(repr, items)))


class _Search:
    """Finds each place that the functions may read, with what it holds."""

    def __init__(self, roots: tuple[object, ...]) -> None:
        self.found: list[tuple[_Read, object]] = []
        self._names, self._used = set(_IMPLIED), {_UNNAMED}
        # Each with the name by which it was reached, as are the arrays.
        self._waiting: list[tuple[str, object]] = []
        arrays: list[tuple[str, object]] = []
        # Each with the names that have been followed. A helper may bring further ones.
        self._owners: list[tuple[object, ChainMap[str, object], set[str]]] = []
        seen: dict[int, object] = {}
        self._reach(*roots)
        while self._waiting:
            name, value = self._waiting.pop()
            if _is_array(value):
                arrays.append((name, value))
            elif type(value) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                self._enter(value)
            if not self._waiting:
                self._follow_attributes()
        for name, array in arrays:
            self._follow(functools.partial(_outline_of, array))
            if name in self._used:
                self._follow(functools.partial(_elements_of, array))

    def _reach(self, *values: object) -> None:
        self._waiting += [(_UNNAMED, each) for each in values]

    def _follow(self, read: _Read, name: str = _UNNAMED) -> None:
        self.found.append((read, value := read()))
        self._waiting.append((name, value))

    def _enter(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            self._enter_function(value)
        elif isinstance(value, MethodType):
            self._reach(value.__func__, value.__self__)
        elif isinstance(value, staticmethod | classmethod):
            self._reach(value.__func__)
        elif isinstance(value, functools.partial):
            self._reach(value.func, value.args, value.keywords)
        elif isinstance(value, property):
            self._reach(value.fget)
        elif not (isinstance(value, ModuleType) and _is_library(value.__name__)):
            self._enter_items(value)
            classes = (value if isinstance(value, type) else type(value)).__mro__
            spaces: list[Any] = [vars(each) for each in classes if not _is_library(each.__module__)]
            own = getattr(value, "__dict__", {})
            self._owners.append((value, ChainMap(own, *spaces), set()))
            # The code of frit's layers is not searched, but it reads their options.
            if type(value).__module__.startswith("frit.nn"):
                self._names.update(name for name in own if type(own[name]) in _PLAIN)

    def _enter_items(self, value: object) -> None:
        if isinstance(value, tuple):
            self._reach(*value)
        elif isinstance(value, list | deque | UserList):
            self._follow(value.__len__)
            for number in range(len(value)):
                self._follow(functools.partial(_item_of, value, number))
        elif isinstance(value, dict | UserDict | ChainMap | MappingProxyType):
            self._follow(value.__len__)
            for key in list(value):
                self._follow(functools.partial(value.get, key))
        elif isinstance(value, set):
            self._follow(functools.partial(_members_of, value))

    def _enter_function(self, function: FunctionType) -> None:
        if _is_library(function.__globals__.get("__name__")):
            self._reach(getattr(function, "__wrapped__", None))
            return
        names = _names_in(function.__code__)
        self._names |= names.every
        self._used |= names.used
        self._reach(function.__defaults__, function.__kwdefaults__)
        for name in names.globals:
            self._follow(functools.partial(function.__globals__.get, name), name)
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            self._follow(functools.partial(_content_of, cell), name)

    def _follow_attributes(self) -> None:
        for owner, attributes, followed in self._owners:
            for name in self._names - followed:
                followed.add(name)
                if isinstance(attributes.get(name), MemberDescriptorType):
                    self._follow(functools.partial(getattr, owner, name, None), name)
                elif name in attributes:
                    self._follow(functools.partial(attributes.get, name), name)


def _is_same_plain_value(now: object, before: object) -> bool:
    if type(now) is type(before) is bytes:
        return now == before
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

"""Notices when something that a traced function reads from outside has changed.

A trace holds such values as constants, so it must then be made again. They are found by the names
in the function's code and in its helpers': closures, globals, defaults, attributes and items. Each
call reads them all again, so the search must not spread to what is merely near.
"""

import functools
import math
import sys
import types
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeVar

from frit import errors
from frit._code_names import OUTLINE, names_in
from frit._core import Tensor, stop_gradient

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")
_Read = Callable[[], object]

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
# The elements of a larger array are compared only if the code uses it by name.
_MOST_UNNAMED_ELEMENTS = 1024
# The methods that code may run, without naming them, on an object that it uses whole.
_IMPLIED = {"forward", "__getitem__", "__getattr__", "__contains__", "__iter__", "__float__"}
# The name of a root, a default or a bound argument.
_GIVEN = ""


def _is_from_frit(value: object) -> bool:
    """Other libraries' objects are not asked, since that may import or warn."""
    if type(value) is types.ModuleType:
        name = vars(value).get("__name__")
    else:
        name = (value if type(value) in (type, types.FunctionType) else type(value)).__module__
    return isinstance(name, str) and name.partition(".")[0] == "frit"


def _is_standard(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package == "frit" or package in sys.stdlib_module_names


@functools.lru_cache(1024)
def is_library(module: str | None) -> bool:
    """That includes what is installed and does not use frit, whose code may have no end."""
    contents = getattr(sys.modules.get(module or ""), "__dict__", {})
    is_installed = "-packages" in (contents.get("__file__") or "")
    return _is_standard(module) or (
        is_installed and not any(map(_is_from_frit, list(contents.values())))
    )


def _is_frit_layer(value: object) -> bool:
    """The base class, which only calls `forward`, does not count."""
    return any(each.__module__.startswith("frit.nn") for each in type(value).__mro__[:-2])


def _is_array(value: object) -> bool:
    return isinstance(value, bytearray) or (
        hasattr(type(value), "tolist") and hasattr(type(value), "__len__")
    )


def _is_small(array: Any) -> bool:
    count = math.prod(array.shape) if hasattr(array, "shape") else len(array)
    return bool(count <= _MOST_UNNAMED_ELEMENTS)


def _outline_of(array: Any) -> str:
    if not hasattr(array, "shape"):
        return str(len(array))
    return repr([each for name in OUTLINE if not callable(each := getattr(array, name, None))])


def _elements_of(array: Any) -> bytes | str | None:
    """A trace refuses large tensors, but a function may pick numbers out of them."""
    if hasattr(array, "tobytes"):
        return bytes(array.tobytes())
    if not isinstance(array, Tensor):
        return repr(array if isinstance(array, bytearray) else array.tolist())
    import pickle  # It is too slow to import with frit.

    try:
        return pickle.dumps(stop_gradient(array))
    except errors.Error:  # It is a kernel's value, or stands for an argument of a transform.
        return None


def _members_of(items: Set[object]) -> str:
    return repr(sorted(map(repr, items)))


def _content_of(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The name is not bound yet.
        return None


def _item_of(items: Sequence[object], number: int) -> object:
    return items[number] if number < len(items) else None


def _value_of(items: Mapping[Any, object], key: object) -> object:
    return items[key] if key in items else None  # noqa: SIM401 (an item may hide `get`)


class _Owner:
    """An object that has attributes, with the names by which it was reached."""

    def __init__(self, value: object) -> None:
        self.value = value
        self.names: set[str] = set()
        self.followed: set[str] = set()
        self.is_opened = False
        self.own: Mapping[str, object] = getattr(value, "__dict__", {})
        classes = (value if isinstance(value, type) else type(value)).__mro__
        self.classes = [each for each in classes if not is_library(each.__module__)]

    def places(self, name: str) -> Iterable[_Read]:
        """In each class that has the name, since `super` reaches those that are hidden."""
        spaces = [vars(each) for each in self.classes if name in vars(each)]
        if any(isinstance(each[name], types.MemberDescriptorType) for each in spaces):
            return [functools.partial(getattr, self.value, name, None)]
        if spaces or name in self.own:
            return [functools.partial(_value_of, each, name) for each in (self.own, *spaces)]
        return []


class _Search:
    """Finds each place that the functions may read, with what it holds."""

    def __init__(self, roots: tuple[object, ...]) -> None:
        self.found: list[tuple[_Read, object]] = []
        self._names = {"__call__", "__wrapped__"}
        self._used, self._whole = {_GIVEN}, {_GIVEN}
        # Each with the name by which it was reached, as are the arrays.
        self._waiting: list[tuple[str, object]] = []
        arrays: list[tuple[str, object]] = []
        self._owners: dict[int, _Owner] = {}
        seen: dict[int, object] = {}
        self._reach(_GIVEN, *roots)
        while self._waiting:
            name, value = self._waiting.pop()
            if _is_array(value):
                arrays.append((name, value))
            elif type(value) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                self._enter(name, value)
            if owner := self._owners.get(id(value)):
                owner.names.add(name)
            if not self._waiting:  # A helper may have brought further names.
                self._follow_attributes()
        for name, array in arrays:
            self._follow(name, functools.partial(_outline_of, array))
            if name in self._used or (name not in self._names and _is_small(array)):
                self._follow(name, functools.partial(_elements_of, array))

    def _reach(self, name: str, *values: object) -> None:
        self._waiting += [(name, each) for each in values]

    def _follow(self, name: str, read: _Read) -> None:
        self.found.append((read, value := read()))
        self._reach(name, value)

    def _enter(self, name: str, value: Any) -> None:
        if isinstance(value, types.FunctionType):
            self._enter_function(value)
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            self._reach("__self__", getattr(value, "__func__", None), value.__self__)
        elif isinstance(value, staticmethod | classmethod):
            self._reach(name, value.__func__)
        elif isinstance(value, functools.partial):
            self._reach(_GIVEN, value.func, value.args, value.keywords)
        elif isinstance(value, property):
            self._reach(name, value.fget)
        elif not (isinstance(value, types.ModuleType) and is_library(value.__name__)):
            self._enter_items(name, value)
            self._owners[id(value)] = _Owner(value)

    def _enter_items(self, name: str, value: object) -> None:
        if isinstance(value, tuple):
            self._reach(name, *value)
        elif isinstance(value, list | deque | UserList):
            self._follow(name, value.__len__)
            for number in range(len(value)):
                self._follow(name, functools.partial(_item_of, value, number))
        elif isinstance(value, dict | UserDict | ChainMap | types.MappingProxyType):
            self._follow(name, value.__len__)
            for key in list(value):
                is_named = isinstance(key, str) and _is_array(value[key])
                self._follow(key if is_named else name, functools.partial(_value_of, value, key))
        elif isinstance(value, set):
            self._follow(name, functools.partial(_members_of, value))

    def _enter_function(self, function: types.FunctionType) -> None:
        module = function.__globals__.get("__name__")
        if _is_standard(module):
            self._reach(_GIVEN, getattr(function, "__wrapped__", None))
            return
        code = function.__code__
        names = names_in(code)
        self._names |= {*names.every, *code.co_freevars}
        self._used |= names.used
        self._whole |= names.whole
        self._reach(_GIVEN, function.__defaults__, function.__kwdefaults__)
        if not is_library(module):
            for name in names.globals:
                self._follow(name, functools.partial(function.__globals__.get, name))
            for name in names.imports:
                self._reach(name, sys.modules.get(name))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._follow(name, functools.partial(_content_of, cell))

    def _follow_attributes(self) -> None:
        for owner in self._owners.values():
            for name in self._names - owner.followed:
                owner.followed.add(name)
                for read in owner.places(name):
                    self._follow(name, read)
            if not owner.is_opened and not owner.names.isdisjoint(self._whole):
                owner.is_opened = True
                self._open(owner)

    def _open(self, owner: _Owner) -> None:
        """Code that uses an object whole may read its settings by any means."""
        if isinstance(owner.value, types.ModuleType):
            return
        is_layer = _is_frit_layer(owner.value)
        self._follow(_GIVEN, owner.own.__len__)
        names = {name for name, each in owner.own.items() if is_layer or type(each) in _PLAIN}
        for name in names | ({"__init__"} if isinstance(owner.value, type) else _IMPLIED):
            for read in owner.places(name):
                self._follow(_GIVEN, read)


def _is_same_plain_value(now: object, before: object) -> bool:
    if type(now) is type(before) is bytes:
        return now == before
    # The text tells apart what compares equal, such as 1 and 1.0, or 0.0 and -0.0.
    return type(now) in _PLAIN and repr(now) == repr(before)


class Captures:
    """What the roots, which are functions and their constants, reached when they were traced."""

    def __init__(self, *roots: object) -> None:
        self._roots = roots
        self._found: list[tuple[_Read, object]] = []
        self._is_stale = False

    def have_changed(self) -> bool:
        for read, before in self._found:
            if (now := read()) is not before and not _is_same_plain_value(now, before):
                return True
        return self._is_stale

    def watching(self, trace: Callable[[_Given], _Result]) -> Callable[[_Given], _Result]:
        """`trace`, which calls the functions. What they change themselves does not count."""

        def watched(given: _Given) -> _Result:
            self._is_stale = self.have_changed()
            result = trace(given)
            self._found = _Search(self._roots).found
            return result

        return watched

"""The paths under which the outermost module listed each parameter.

By those an optimiser knows the names in any list that was picked from `parameters()`. They are kept
apart from the parameters, whose attributes are the user's.
"""

import weakref
from functools import partial

from frit._nn import Parameter

# By id, since parameters compare element by element. An entry goes with its parameter.
_listings: dict[int, tuple[weakref.ref[Parameter], list[str]]] = {}


def record(parameter: Parameter, paths: list[str]) -> None:
    """A tied parameter has several paths."""
    key = id(parameter)
    known = _listings.get(key)
    if known and all(any(old.endswith(f".{path}") for old in known[1]) for path in paths):
        return  # A module further in has listed it, whose paths say less.
    watch = known[0] if known else weakref.ref(parameter, partial(_listings.pop, key))
    _listings[key] = watch, paths


def name_of(parameter: object, given: str | None) -> str:
    """The given name or the listed one, and empty if there is neither.

    Of several paths it is the least, since the first depends on the order of declaration.
    """
    paths = _listings[id(parameter)][1] if id(parameter) in _listings else []
    return min(paths, default="") if given is None or given in paths else given

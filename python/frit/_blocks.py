"""Finds the mistakes in a kernel's branches and loops that no call to frit shows.

Python runs a block once, to trace it. So a jump out of it, or a name that it rebinds, would act on
all threads and for one turn. The running frames show both.
"""

import itertools
import sys
import traceback
from collections import deque
from collections.abc import Iterator, Set
from numbers import Number
from types import FrameType, FunctionType, SimpleNamespace

from frit import errors
from frit._captures import is_library
from frit._code_names import names_in
from frit._control_flow import locate
from frit._core import Tensor
from frit._kernel_core import Array, Variable, identity_of

# How far below a name items and attributes are watched, as in `self.tile[i][j]`.
_DEPTH = 3
_Contents = dict[tuple[str, str], object]


def _users_frames() -> Iterator[FrameType]:
    """From the one that has called frit, out to the kernel's function."""

    def is_frit(frame: FrameType) -> bool:
        return frame.f_globals.get("__package__") == "frit"

    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return itertools.takewhile(lambda each: not is_frit(each), itertools.dropwhile(is_frit, frames))


def _names_in(frame: FrameType) -> dict[str, object]:
    used = frame.f_globals.keys() & frame.f_code.co_names
    return {name: frame.f_globals[name] for name in used} | dict(frame.f_locals)


def _parts_of(value: object, depth: int = _DEPTH) -> Iterator[tuple[str, object]]:
    """The values and numbers within an object, each with its path, such as `.tile[0]`."""
    if isinstance(value, list | tuple | deque | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        parts = [(f"[{key!r}]", part) for key, part in list(items) if not isinstance(key, Tensor)]
    elif isinstance(value, SimpleNamespace) or not is_library(type(value).__module__):
        slots = [name for each in type(value).__mro__ for name in vars(each).get("__slots__", ())]
        own = {name: getattr(value, name, None) for name in slots}
        own |= getattr(value, "__dict__", {})
        parts = [(f".{name}", part) for name, part in own.items()]
    else:
        return
    for path, part in parts:
        if isinstance(part, Tensor | Variable | Array | Number):
            yield path, part
        elif depth > 1:
            yield from ((path + rest, each) for rest, each in _parts_of(part, depth - 1))


def _contents_of(frame: FrameType) -> _Contents:
    """For each name and each path below it, something that differs once it holds another value."""
    return {
        (name, path): identity_of(part) if isinstance(part, Tensor) else (id(part), part)
        for name, value in _names_in(frame).items()
        for path, part in [("", value), *_parts_of(value)]
    }


def _changes(before: _Contents, frame: FrameType) -> Iterator[tuple[str, str]]:
    """A local container's new and lost parts count too, but for values that the block has made."""
    after, own = _contents_of(frame), frame.f_code.co_varnames + frame.f_code.co_cellvars
    for (name, path), content in (before | after).items():
        if (name, path) in before and (name, path) in after:
            if before[name, path] != content:
                yield name, path
        elif name in own and (name, "") in before:
            is_number = isinstance(content, tuple) and isinstance(content[1], Number)
            if is_number or (content != 0 and content in before.values()):  # 0 has ended.
                yield name, path


def _uses_any(function: object, names: Set[str], frame: FrameType) -> bool:
    """Whether it reads one of the frame's names, rather than another variable of that name."""
    if not isinstance(function, FunctionType):
        return False
    code, outer = function.__code__, frame.f_code
    cells = {*outer.co_cellvars, *outer.co_freevars}
    used_globals = names_in(code).globals.difference(outer.co_varnames, cells)
    return not names.isdisjoint(cells.intersection(code.co_freevars) | used_globals)


def _readers_of(name: str, frame: FrameType) -> set[str]:
    """The name itself, and those of the functions that use it, directly or through each other."""
    names, readers = _names_in(frame), {name}
    while more := {key for key in names.keys() - readers if _uses_any(names[key], readers, frame)}:
        readers |= more
    return readers


class Watch:
    """Compares the user's frames at the start and the end of a block."""

    def __init__(self, op: str, condition: object = None) -> None:
        """`condition` is a function that runs before each turn."""
        self._op, self._condition = op, condition
        self._entries = {
            frame: (frame.f_lineno, locate(frame)[1], _contents_of(frame))
            for frame in _users_frames()
        }

    def check_end(self) -> None:
        for frame in filter(self._entries.__contains__, _users_frames()):
            line, entry, before = self._entries[frame]
            flow, now = locate(frame)
            if flow.jumps_out(entry, now):
                raise errors.ValueError(
                    f"{self._op}: a `return`, `break` or `continue` leaves the block on line "
                    f"{line}. Python does that once, for all threads. Put the code that it skips "
                    "in a branch, or use break_if."
                )
            for name, path in _changes(before, frame):
                readers = _readers_of(name, frame)
                is_tested = _uses_any(self._condition, readers, frame)
                if is_tested or flow.reads_later(now, name, readers):
                    raise errors.ValueError(
                        f"{self._op}: the block on line {line} rebinds `{name}{path}`, which "
                        "Python does once, for all threads. Make it a Variable before the block, "
                        f"and write `{name}{path}.value = ...` or `{name}{path} += ...`."
                    )

"""What a running function will do next, read from its bytecode."""

import bisect
import dis
import functools
import re
from collections.abc import Iterator, Set
from types import CodeType, FrameType

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_RETURNS = ("RETURN_VALUE", "RETURN_CONST")
_WITHOUT_EFFECT = ("NOP", "NOT_TAKEN", "EXTENDED_ARG", "POP_TOP", "POP_EXCEPT")
_NAME_ACCESS = re.compile(r"(LOAD|STORE|DELETE)_(?:FAST|DEREF|CLOSURE|NAME|GLOBAL)")


def _always_jumps(step: dis.Instruction) -> bool:
    return step.opname.startswith("JUMP") and "_IF_" not in step.opname


def _accesses(step: dis.Instruction) -> Iterator[tuple[str, str]]:
    """Pairs such as ("LOAD", "x"). From Python 3.13 on, one instruction may have two."""
    names = step.argval if isinstance(step.argval, tuple) else [step.argval]
    return zip(_NAME_ACCESS.findall(step.opname), names, strict=False)


class ControlFlow:
    """The paths through a function, apart from those of exceptions. `at` numbers an instruction."""

    def __init__(self, code: CodeType) -> None:
        bytecode = dis.Bytecode(code)
        self._steps = list(bytecode)
        self._locals = {*code.co_varnames, *code.co_cellvars}
        self._handlers = {e.start: e.target for e in getattr(bytecode, "exception_entries", ())}

    def at(self, offset: int) -> int:
        return bisect.bisect_right(self._steps, offset, key=lambda step: step.offset) - 1

    def _find(self, opname: str, start: int) -> int:
        return next(at for at in range(start, len(self._steps)) if opname in self._steps[at].opname)

    def _successors(self, at: int) -> list[int]:
        step = self._steps[at]
        if step.opname in (*_RETURNS, "RERAISE", "RAISE_VARARGS"):
            return []
        if step.opcode not in _JUMPS or step.opname.startswith("SETUP"):
            return [at + 1]
        return [self.at(step.argval)] if _always_jumps(step) else [self.at(step.argval), at + 1]

    def _past_comprehension(self, at: int, name: str) -> int:
        """From Python 3.12 on, a comprehension borrows a local, and restores it at its end."""
        at = self.at(self._steps[self._find("FOR_ITER", at)].argval)
        while ("STORE", name) not in _accesses(self._steps[at]):
            at += 1
        return at

    def reads_later(self, start: int, name: str, readers: Set[str]) -> bool:
        """Whether some path from `start` on loads one of `readers` before it assigns to `name`."""
        waiting, seen = self._successors(start), set()
        while waiting:
            if (at := waiting.pop()) in seen:
                continue
            seen.add(at)
            step = self._steps[at]
            if step.opname in _RETURNS and name not in self._locals:
                return True
            if (step.opname, step.argval) == ("LOAD_FAST_AND_CLEAR", name):
                waiting.append(self._past_comprehension(at, name) + 1)
                continue
            for kind, used in _accesses(step):
                if kind == "LOAD" and used in readers:
                    return True
                if kind != "LOAD" and used == name:
                    break
            else:
                waiting += self._successors(at)
        return False

    def _next_effect(self, at: int) -> int:
        while self._steps[at].opname in _WITHOUT_EFFECT or _always_jumps(self._steps[at]):
            (at,) = self._successors(at)
        return at

    def _after_with(self, entry: int) -> int | None:
        """The code after the `with` that begins at `entry`, if one does.

        It is where the statement's exception handler goes if `__exit__` suppresses the exception.
        """
        step, body = self._steps[entry : entry + 2]
        offset = step.argval if step.opname == "SETUP_WITH" else self._handlers.get(body.offset)
        if offset is None:
            return None
        handler = self.at(offset)
        if all(each.opname != "WITH_EXCEPT_START" for each in self._steps[handler : handler + 2]):
            return None
        return self.at(self._steps[self._find("IF_TRUE", handler)].argval)

    def jumps_out(self, entry: int, exit_call: int) -> bool:
        """Whether that call of `__exit__` leads anywhere but to the code after the `with`."""
        if entry == exit_call or (expected := self._after_with(entry)) is None:
            return False
        actual = self._find("POP_TOP", exit_call)
        # The compiler copies short endings, so two paths may do the same without meeting.
        while (expected := self._next_effect(expected)) != (actual := self._next_effect(actual)):
            one, other = self._steps[expected], self._steps[actual]
            if (one.opname[:4], one.argval) != (other.opname[:4], other.argval):
                return True
            if not self._successors(expected):
                break
            expected, actual = expected + 1, actual + 1
        return False


_cached = functools.lru_cache(256)(ControlFlow)


def locate(frame: FrameType) -> tuple[ControlFlow, int]:
    """The frame's function, and the instruction that it is running."""
    flow = _cached(frame.f_code)
    return flow, flow.at(frame.f_lasti)

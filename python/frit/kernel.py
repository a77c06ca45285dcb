"""The kernel language. A kernel is a Python function that frit calls once, to trace one thread.

Its values are tensors without axes, whose elements are only known when the kernel runs, and its
lines are tensors with one short axis. All of frit's operators and math functions apply to them.
Python's own `if` and `for` run during tracing; `when` and `loop` run in the kernel.
"""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from frit import _kernel_core, errors
from frit._captures import Captures
from frit._core import Tensor, logical_not
from frit._kernel_core import (
    Array,
    Line,
    Variable,
    barrier,
    break_if,
    constant,
    dot,
    global_index,
    grid_size,
    group_count,
    group_index,
    group_max,
    group_min,
    group_size,
    group_sum,
    local_index,
    plane_all,
    plane_any,
    plane_ballot,
    plane_exclusive_sum,
    plane_inclusive_sum,
    plane_index,
    plane_max,
    plane_min,
    plane_shuffle,
    plane_sum,
    private_array,
    shared_array,
)

if TYPE_CHECKING:
    from frit._blocks import Watch

__all__ = [
    "Array",
    "Kernel",
    "Line",
    "Variable",
    "barrier",
    "break_if",
    "constant",
    "define",
    "dot",
    "global_index",
    "grid_size",
    "group_count",
    "group_index",
    "group_max",
    "group_min",
    "group_size",
    "group_sum",
    "local_index",
    "loop",
    "loop_while",
    "otherwise",
    "plane_all",
    "plane_any",
    "plane_ballot",
    "plane_exclusive_sum",
    "plane_inclusive_sum",
    "plane_index",
    "plane_max",
    "plane_min",
    "plane_shuffle",
    "plane_sum",
    "private_array",
    "shared_array",
    "when",
]

Variable.__module__ = __name__

_Shape = SupportsIndex | Sequence[SupportsIndex]
_MOST_SETS_OF_CONSTANTS = 256


def _watch(op: str, condition: object = None) -> "Watch":
    from frit._blocks import Watch  # Like `inspect`, it is too slow to import with frit.

    return Watch(op, condition)


class _Branch(contextlib.AbstractContextManager[None]):
    def __init__(self, begin: Callable[[], int]) -> None:
        self._begin = begin

    def __enter__(self) -> None:
        self._block = self._begin()
        self._watch = _watch("when")

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            _kernel_core.end_block(self._block)
            self._watch.check_end()

    def __bool__(self) -> bool:
        raise errors.TypeError("when: write `with when(condition):`, not `if`.")


def when(condition: Tensor | bool) -> contextlib.AbstractContextManager[None]:
    """`with when(c):` is `if c:`. A value made inside cannot be used after it; a `Variable` can."""
    return _Branch(lambda: _kernel_core.begin_when(condition))


def otherwise() -> contextlib.AbstractContextManager[None]:
    """`with otherwise():` is the `else:` of the `when` before it."""
    return _Branch(_kernel_core.begin_otherwise)


def loop(
    start: Tensor | int, stop: Tensor | int | None = None, step: Tensor | int = 1
) -> Iterator[Tensor]:
    """`for i in loop(...):` is `for i in range(...):`, with an int64 `i`.

    A step that is a value must be positive, or the body never runs.
    """
    begin, end = (0, start) if stop is None else (start, stop)
    block, counter = _kernel_core.begin_counted_loop(begin, end, step)
    watch = _watch("loop")
    yield counter
    _kernel_core.end_block(block)
    watch.check_end()


def loop_while(condition: Callable[[], Tensor | bool]) -> Iterator[None]:
    """`for _ in loop_while(lambda: c):` is `while c:`."""
    if not callable(condition):
        raise errors.TypeError(
            "loop_while: the condition is tested before each turn, so it must be a function. Put "
            "`lambda:` before it."
        )
    block = _kernel_core.begin_loop()
    watch = _watch("loop_while", condition)
    break_if(logical_not(condition()))
    yield None
    _kernel_core.end_block(block)
    watch.check_end()


def _is_many(outputs: object) -> bool:
    return isinstance(outputs, list | tuple)


def _as_list(outputs: Any) -> list[Any]:
    return list(outputs) if _is_many(outputs) else [outputs]


class Kernel:
    """A function for one thread of a grid. `define` makes one.

    Its positional parameters are a launch's arguments and then its outputs. A tensor with axes
    arrives as an `Array`, as does each output; a number, or a tensor without axes, as a run-time
    value. Keyword arguments are compile-time constants, which arrive as they are. It is traced
    once for each set of dtypes, ranks and constants, and again when what it captures has changed.
    """

    def __init__(
        self,
        function: Callable[..., object],
        *,
        name: str | None = None,
        workgroup: _Shape = (),
        check_bounds: bool = True,
    ) -> None:
        import inspect

        functools.update_wrapper(self, function)
        title = name or getattr(function, "__name__", "kernel")
        signature = inspect.signature(function)
        names = [
            each.name
            for each in signature.parameters.values()
            if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        ]

        def trace(constants: dict[str, Hashable], parameters: list[Any]) -> None:
            try:
                signature.bind(*parameters, **constants)
            except TypeError as error:
                raise errors.TypeError(
                    f"{title}: takes {signature}, but the launch has {len(parameters)} arguments "
                    f"and outputs, and the constants {list(constants)}: {error}."
                ) from None
            if function(*parameters, **constants) is not None:
                raise errors.TypeError(f"{title}: a kernel returns nothing. Store in an output.")

        @functools.lru_cache(_MOST_SETS_OF_CONSTANTS)
        def specialise(
            _text: str, /, **constants: Hashable
        ) -> tuple[_kernel_core.Kernel, Captures]:
            captures = Captures(function, constants)
            body = captures.watching(functools.partial(trace, constants))
            return _kernel_core.Kernel(title, body, workgroup, check_bounds, names), captures

        self._title, self._specialise = title, specialise
        self._plain = specialise("")

    def _with(self, constants: dict[str, Any]) -> _kernel_core.Kernel:
        core, captures = self._specialised(constants) if constants else self._plain
        if not captures.have_changed():
            return core
        self._specialise.cache_clear()
        self._plain = self._specialise("")
        return self._with(constants)

    def _specialised(self, constants: dict[str, Any]) -> tuple[_kernel_core.Kernel, Captures]:
        for name, value in constants.items():
            if not isinstance(value, Hashable):
                raise errors.TypeError(
                    f"{self._title}: {name} is given by keyword, so it is a compile-time constant "
                    f"and must be hashable, which {type(value).__name__} is not. Pass tensors by "
                    "position."
                )
        # The text tells apart what compares equal, such as 1 and 1.0, or 0.0 and -0.0.
        return self._specialise(repr(constants), **constants)

    def __call__(
        self,
        *arguments: object,
        outputs: Tensor | Sequence[Tensor],
        grid: _Shape | None = None,
        **constants: Hashable,
    ) -> Any:
        """Returns the outputs of the grid, which runs on the arguments' device when one is needed.

        `outputs` is a tensor, or a list of them, with the shape, the dtype and the values that each
        output starts from; these tensors do not change. By default, `grid` has a thread for each
        element of the first.
        """
        results = self._with(constants).call(arguments, _as_list(outputs), grid)
        return tuple(results) if _is_many(outputs) else results[0]

    def source(
        self,
        language: str,
        *arguments: object,
        outputs: Tensor | Sequence[Tensor],
        grid: _Shape | None = None,
        **constants: Hashable,
    ) -> str:
        """The text of the kernel for such a launch, which needs no device.

        `language` is "ir" for one thread's program, "cpu" for that program on vector lanes, or
        "cuda", "opencl" or "metal" for the source that their compilers get.
        """
        return self._with(constants).source(language, arguments, _as_list(outputs), grid)


@overload
def define(function: Callable[..., object], /) -> Kernel: ...
@overload
def define(
    *, name: str | None = None, workgroup: _Shape = (), check_bounds: bool = True
) -> Callable[[Callable[..., object]], Kernel]: ...
def define(function: Callable[..., object] | None = None, /, **options: Any) -> Any:
    """A decorator that makes a `Kernel`.

    `workgroup` has an extent for each axis of the grid. The grid is then rounded up to whole
    workgroups, so the kernel must test for threads past its end. With `check_bounds=False`, a bad
    index is undefined behaviour.
    """
    return functools.partial(Kernel, **options) if function is None else Kernel(function, **options)

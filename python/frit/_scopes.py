"""Settings that hold for one thread, within a `with` block or a decorated function."""

import functools
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from frit import _core, errors

if TYPE_CHECKING:
    from frit._core import _DTypeLike

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Scope:
    """The open scopes belong to the thread, so one object serves any number of blocks."""

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *exception: object) -> None:
        raise NotImplementedError

    def _resuming(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The caller's code between two items runs outside the scope."""
        resume: Callable[[Any], Any] = generator.send
        given: Any = None
        while True:
            try:
                with self:
                    item = resume(given)
            except StopIteration as end:
                return end.value
            try:
                resume, given = generator.send, (yield item)
            except BaseException as error:
                resume, given = generator.throw, error

    def __call__(self, function: _Function) -> _Function:
        """The function, with each of its calls in the scope."""
        import inspect

        is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        if is_async or isinstance(function, type) or not inspect.isroutine(function):
            raise errors.TypeError(
                f"{type(self).__name__}: it decorates plain functions and generators, not "
                f"{function!r}. Use a with block inside."
            )

        def call(*arguments: object, **keywords: object) -> Any:
            with self:
                return function(*arguments, **keywords)

        def generate(*arguments: object, **keywords: object) -> Any:
            return (yield from self._resuming(function(*arguments, **keywords)))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class no_grad(_Scope):
    """In it, this thread records no history, except in transforms started there.

    Use it as `with no_grad():`, or above a function as `@no_grad()` or `@no_grad`.
    """

    @overload
    def __new__(cls) -> "no_grad": ...
    @overload
    def __new__(cls, function: Callable[..., Any]) -> Any: ...
    def __new__(cls, function: Callable[..., Any] | None = None) -> Any:
        scope = super().__new__(cls)
        return scope if function is None else scope(function)

    def __enter__(self) -> None:
        _core._enter_no_grad()

    def __exit__(self, *exception: object) -> None:
        _core._leave_no_grad()


class autocast(_Scope):
    """In it, matmuls, convolutions and attention round float32 operands to a half type.

    They give that type. It is bfloat16 by default, or float16 for "cuda". With a `device_type`,
    only such devices are affected, and without one a dtype may stand first. `enabled=False` turns
    an enclosing one off. Use it as `with autocast():`, or above a function as `@autocast()`.
    """

    def __init__(
        self,
        device_type: "str | _DTypeLike | None" = None,
        dtype: "_DTypeLike | None" = None,
        enabled: bool = True,
    ) -> None:
        if dtype is None and not isinstance(device_type, str):
            device_type, dtype = None, device_type
        if dtype is None:
            dtype = _core.float16 if device_type == "cuda" else _core.bfloat16
        self._arguments: Any = dtype if enabled else None, device_type
        with self:  # Checks them now.
            pass

    def __enter__(self) -> None:
        _core._enter_autocast(*self._arguments)

    def __exit__(self, *exception: object) -> None:
        _core._leave_autocast()

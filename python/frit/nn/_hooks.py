"""Functions that run before and after a module's `forward`."""

import contextlib
from collections.abc import Callable
from typing import Any

from frit import errors


class RemovableHandle:
    """A hook of a module's. It stays until `remove` is called, or a `with` block on this ends."""

    __module__ = "frit.nn"

    def __init__(
        self,
        among: list["RemovableHandle"],
        function: Callable[..., Any],
        with_kwargs: bool,
        always_call: bool,
    ) -> None:
        self._among, self._function = among, function
        self._with_kwargs, self._always_call = with_kwargs, always_call

    def remove(self) -> None:
        """Takes the hook off its module."""
        with contextlib.suppress(ValueError):
            self._among.remove(self)

    def __enter__(self) -> "RemovableHandle":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooks:
    """All of one module's. A module does not look for parts in it."""

    def __init__(self) -> None:
        self.before: list[RemovableHandle] = []
        self.after: list[RemovableHandle] = []

    @staticmethod
    def add(
        among: list[RemovableHandle], hook: Any, prepend: bool, with_kwargs: bool, always: bool
    ) -> RemovableHandle:
        if not callable(hook):
            raise errors.TypeError(
                f"Module: a hook must be a function, not an object of type {type(hook).__name__}."
            )
        handle = RemovableHandle(among, hook, with_kwargs, always)
        among.insert(0 if prepend else len(among), handle)
        return handle

    def call(self, module: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        waiting, output = list(self.after), None

        def run(hook: RemovableHandle) -> Any:
            given = (arguments, keywords) if hook._with_kwargs else (arguments,)
            return hook._function(module, *given, output)

        try:
            for hook in list(self.before):
                if hook._with_kwargs:
                    other = hook._function(module, arguments, keywords)
                    arguments, keywords = (arguments, keywords) if other is None else other
                elif (other := hook._function(module, arguments)) is not None:
                    arguments = other if isinstance(other, tuple) else (other,)
            output = module.forward(*arguments, **keywords)
            while waiting:
                if (other := run(waiting.pop(0))) is not None:
                    output = other
        finally:
            for hook in waiting:  # Any are left only after an error.
                if hook._always_call:
                    run(hook)
        return output

"""Lets a transform of an object, such as a module, be copied and pickled with that object."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

_Transform = TypeVar("_Transform", bound=Callable[..., Callable[..., Any]])


class Transformed:
    """A closure would hide the object from its model, and from a deep copy of the model.

    Its attributes are the object's.
    """

    def __init__(self, f: Callable[..., Any], function: Callable[..., Any], remake: object) -> None:
        vars(self).update(__wrapped__=f, __doc__=f.__doc__, _function=function, _remake=remake)

    def __getattr__(self, name: str) -> Any:
        if name == "__deepcopy__":
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, (self.__wrapped__,)


def _remake(transform: Any, args: tuple[Any, ...], kwargs: dict[str, Any], f: object) -> Any:
    return transform(f, *args, **kwargs)


def keeps_objects(transform: _Transform) -> _Transform:
    """A plain function still gives a plain function, which can serve as a method."""

    @functools.wraps(transform)
    def apply(*args: Any, **kwargs: Any) -> Callable[..., Any]:
        function = transform(*args, **kwargs)
        f = args[0] if args else kwargs.pop(transform.__code__.co_varnames[0])
        if isinstance(f, FunctionType):
            return function
        return Transformed(f, function, functools.partial(_remake, apply, args[1:], kwargs))

    return cast(_Transform, apply)

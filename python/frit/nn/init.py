"""Starting values. Each function gives its tensor a new value, and returns that tensor.

A weight's shape is (outputs, inputs, window...).
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, TypeVar

from frit import _core, _nn, errors
from frit.random import Generator

__all__ = [
    "calculate_gain",
    "constant_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_T = TypeVar("_T", bound=_core.Tensor)
_Arguments = ParamSpec("_Arguments")
_Mode = Literal["fan_in", "fan_out"]


def _references(args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
    return sys.getrefcount(args[0] if args else kwargs.get("tensor"))


# What the call itself counts for differs between Python's versions.
_TEMPORARY = (lambda *args, **kwargs: _references(args, kwargs))(object())


def _in_place(fill: Callable[_Arguments, _T]) -> Callable[_Arguments, _T]:
    """Refuses a temporary part of another tensor, such as `weight[:1]` or `weight.data`."""

    @functools.wraps(fill)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _T:
        is_temporary = _references(args, kwargs) <= _TEMPORARY
        tensor = args[0] if args else kwargs.get("tensor")
        if is_temporary and type(tensor) is _core.Tensor and _nn.is_part_of_another(tensor):
            raise errors.ValueError(
                f"{fill.__name__}: this would fill a temporary, and not the tensor that it was "
                f"taken from. Pass that tensor itself, or for a part write x[i] = {fill.__name__}"
                "(frit.empty_like(x[i]))."
            )
        with _core.no_grad():
            return fill(*args, **kwargs)

    return checked


def _assign(tensor: _T, value: _core.Tensor) -> _T:
    if isinstance(tensor, _nn.Parameter | _nn.Buffer):
        tensor.set(value)
    else:
        tensor[...] = value
    return tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The gain that keeps the variance through it. `param` is a leaky ReLU's slope."""
    return _nn.calculate_gain(nonlinearity, 0.01 if param is None else param)


@_in_place
def constant_(tensor: _T, val: float) -> _T:
    """Every element is `val`."""
    return _assign(tensor, _core.full_like(tensor, val))


@_in_place
def zeros_(tensor: _T) -> _T:
    """Every element is 0."""
    return constant_(tensor, 0)


@_in_place
def ones_(tensor: _T) -> _T:
    """Every element is 1."""
    return constant_(tensor, 1)


@_in_place
def uniform_(tensor: _T, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> _T:
    """Evenly spread from `a` to `b`."""
    return _assign(tensor, _nn.uniform(tensor, generator, a, b))


@_in_place
def normal_(
    tensor: _T, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> _T:
    """Normally distributed."""
    return _assign(tensor, _nn.normal(tensor, generator, mean, std))


@_in_place
def trunc_normal_(
    tensor: _T,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> _T:
    """Normally distributed, given that they lie from `a` to `b`."""
    return _assign(tensor, _nn.trunc_normal(tensor, generator, mean, std, a, b))


@_in_place
def xavier_uniform_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """Glorot and Bengio's: the variance is gain^2 over the mean of the fan in and the fan out."""
    return _assign(tensor, _nn.xavier_uniform(tensor, generator, gain))


@_in_place
def xavier_normal_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """The same variance, normally distributed."""
    return _assign(tensor, _nn.xavier_normal(tensor, generator, gain))


@_in_place
def kaiming_uniform_(
    tensor: _T,
    a: float = 0.0,
    mode: _Mode = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> _T:
    """He and others': the variance is calculate_gain(nonlinearity, a)^2 over the fan."""
    return _assign(
        tensor, _nn.kaiming_uniform(tensor, generator, calculate_gain(nonlinearity, a), mode)
    )


@_in_place
def kaiming_normal_(
    tensor: _T,
    a: float = 0.0,
    mode: _Mode = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> _T:
    """The same variance, normally distributed."""
    return _assign(
        tensor, _nn.kaiming_normal(tensor, generator, calculate_gain(nonlinearity, a), mode)
    )

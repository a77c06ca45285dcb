"""Starting values. Each function gives its tensor a new value, and returns that tensor.

A weight's shape is (outputs, inputs, window...).
"""

from typing import Literal, TypeVar

from frit import _core, _nn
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
_Mode = Literal["fan_in", "fan_out"]


def _assign(tensor: _T, value: _core.Tensor) -> _T:
    if isinstance(tensor, _nn.Parameter | _nn.Buffer):
        tensor.set(value)
    else:
        tensor[...] = value
    return tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The gain that keeps the variance through it. `param` is a leaky ReLU's slope."""
    return _nn.calculate_gain(nonlinearity, 0.01 if param is None else param)


def constant_(tensor: _T, val: float) -> _T:
    """Every element is `val`."""
    return _assign(tensor, _core.full_like(tensor, val))


def zeros_(tensor: _T) -> _T:
    """Every element is 0."""
    return constant_(tensor, 0)


def ones_(tensor: _T) -> _T:
    """Every element is 1."""
    return constant_(tensor, 1)


def uniform_(tensor: _T, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> _T:
    """Evenly spread from `a` to `b`."""
    return _assign(tensor, _nn.uniform(tensor, generator, a, b))


def normal_(
    tensor: _T, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> _T:
    """Normally distributed."""
    return _assign(tensor, _nn.normal(tensor, generator, mean, std))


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


def xavier_uniform_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """Glorot and Bengio's: the variance is gain^2 over the mean of the fan in and the fan out."""
    return _assign(tensor, _nn.xavier_uniform(tensor, generator, gain))


def xavier_normal_(tensor: _T, gain: float = 1.0, generator: Generator | None = None) -> _T:
    """The same variance, normally distributed."""
    return _assign(tensor, _nn.xavier_normal(tensor, generator, gain))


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

"""Ordinary array code, fused into a few kernels and compiled.

Names and meanings follow the Python Array API standard, and NumPy where that is silent.
"""

import collections.abc as _abc
import copyreg as _copyreg
import functools as _functools
import importlib as _importlib
import typing as _typing

from frit import _core, _numpy_protocols  # The first makes some public modules too.
from frit import distributed as distributed
from frit import fft as fft
from frit import kernel as kernel
from frit import random as random
from frit._core import *  # noqa: F403
from frit._core import __version__ as __version__
from frit._extending import CustomOp as CustomOp
from frit._extending import ElementFunction as ElementFunction
from frit._extending import NativeSource as NativeSource
from frit._extending import custom_vjp as custom_vjp
from frit._extending import elementwise as elementwise
from frit._inspection import __array_namespace_info__ as __array_namespace_info__
from frit._jacobians import hessian as hessian
from frit._jacobians import jacfwd as jacfwd
from frit._jacobians import jacrev as jacrev
from frit._loops import fori_loop as fori_loop
from frit._loops import scan as scan
from frit._loops import while_loop as while_loop
from frit._results import TopkResult as TopkResult
from frit._results import UniqueAllResult as UniqueAllResult
from frit._results import UniqueCountsResult as UniqueCountsResult
from frit._results import UniqueInverseResult as UniqueInverseResult
from frit._scopes import autocast as autocast
from frit._scopes import no_grad as no_grad
from frit._transforms import checkpoint as checkpoint
from frit._transforms import grad as grad
from frit._transforms import jvp as jvp
from frit._transforms import value_and_grad as value_and_grad
from frit._transforms import vjp as vjp
from frit._transforms import vmap as vmap
from frit.errors import Error as Error


def _refuse(module: str, name: str) -> _typing.NoReturn:
    """A module's `__getattr__`. Its error gives frit's spelling of a name from another library."""
    if name.startswith("_"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    raise _importlib.import_module("frit._spellings").for_module(module, name)


if _typing.TYPE_CHECKING:
    from frit import linalg as linalg
    from frit import nn as nn
    from frit import optim as optim
else:
    # These would take a third of the time of `import frit`, so they wait until they are used.
    _LATER = ("linalg", "nn", "optim")

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            _refuse(__name__, name)
        return _importlib.import_module(f"frit.{name}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LATER})


# The extension exports the other dtypes. In its stub, this one would hide the built-in type.
bool = _core.DType.bool

__array_api_version__ = "2025.12"
e = 2.718281828459045
pi = 3.141592653589793
inf = float("inf")
nan = float("nan")
newaxis = None

for _class in (
    _core.Device,
    _core.DType,
    _core.FloatInfo,
    _core.Gradients,
    _core.HostProfile,
    _core.IntegerInfo,
    _core.KernelProfile,
    _core.Profile,
    _core.QuantizedTensor,
    _core.Stats,
    _core.Tensor,
    autocast,
    no_grad,
    CustomOp,
    ElementFunction,
    NativeSource,
):
    _class.__module__ = __name__

_abc.Mapping.register(_core.Gradients)
setattr(_core.Tensor, "__array_priority__", property(_numpy_protocols.priority))  # noqa: B010
setattr(_core.Tensor, "__array_function__", _numpy_protocols.call_function)  # noqa: B010

for _module in (fft, random):
    vars(_module)["__getattr__"] = _functools.partial(_refuse, _module.__name__)

# By name, as Python's own functions are, so that multiprocessing can send them.
_copyreg.pickle(type(_core.tanh), lambda function: function.__qualname__)

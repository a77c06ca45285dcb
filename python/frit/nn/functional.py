"""The functions of `torch.nn.functional`, with their arguments.

Most are `frit.nn`'s own. Those below give PyTorch's spelling to ops that `frit` has in NumPy's, or
to what is otherwise only a layer.
"""

import functools as _functools
from collections.abc import Callable as _Callable
from collections.abc import Sequence as _Sequence
from types import SimpleNamespace as _Settings
from typing import TYPE_CHECKING as _TYPE_CHECKING

from frit import _core, _nn, _refuse
from frit import errors as _errors
from frit._core import Tensor as _Tensor
from frit._linalg import vector_norm as _vector_norm
from frit.nn._bases import overwrite as _overwrite
from frit.nn._generated_functions import *  # noqa: F403

if _TYPE_CHECKING:
    from frit._core import _DTypeLike

globals()["__getattr__"] = _functools.partial(_refuse, __name__)

_Integers = int | _Sequence[int]


def _named(name: str, doc: str, function: _Callable[..., _Tensor]) -> _Callable[..., _Tensor]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _placed(name: str, x: _Tensor, result: _Tensor, inplace: bool) -> _Tensor:
    return _overwrite(name, x, result) if inplace else result


def _activation(function: _Callable[[_Tensor], _Tensor]) -> _Callable[..., _Tensor]:
    def apply(input: _Tensor, inplace: bool = False) -> _Tensor:
        return _placed(function.__name__, input, function(input), inplace)

    return _named(function.__name__, "The activation, which `inplace` gives the input too.", apply)


def _dropping(function: _Callable[..., _Tensor]) -> _Callable[..., _Tensor]:
    def apply(
        input: _Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> _Tensor:
        return _placed(function.__name__, input, function(input, p, bool(training)), inplace)

    return _named(function.__name__, f"`nn.{function.__name__}`, with `inplace`.", apply)


def _normalizing(name: str, forward: _Callable[..., _Tensor]) -> _Callable[..., _Tensor]:
    def apply(
        input: _Tensor, dim: int | None = None, *, dtype: "_DTypeLike | None" = None
    ) -> _Tensor:
        x = input if dtype is None else _core.astype(input, dtype)
        return forward(_Settings(training=False, dim=dim), x)

    return _named(name, f"`frit.{name}` along `dim`, after a conversion to any `dtype`.", apply)


def _convolving(name: str, forward: _Callable[..., _Tensor]) -> _Callable[..., _Tensor]:
    def apply(
        input: _Tensor,
        weight: _Tensor,
        bias: _Tensor | None = None,
        stride: _Integers = 1,
        padding: _Integers | str = 0,
        dilation: _Integers = 1,
        groups: int = 1,
    ) -> _Tensor:
        layer = _Settings(training=False, weight=weight, bias=bias, padding_mode="zeros")
        layer.stride, layer.padding, layer.dilation, layer.groups = (
            stride,
            padding,
            dilation,
            groups,
        )
        return forward(layer, input)

    return _named(name, f'`frit.{name}`, whose padding may also be "same" or "valid".', apply)


def _with_their_keywords(function: _Callable[..., _Tensor]) -> _Callable[..., _Tensor]:
    """Its first arguments, for which frit has other names, may be `input=` and `target=`."""

    @_functools.wraps(function)
    def apply(*arguments: object, **keywords: object) -> _Tensor:
        for place, name in enumerate(("input", "target")):
            if name in keywords and len(arguments) == place:
                arguments += (keywords.pop(name),)
        return function(*arguments, **keywords)

    return apply


relu = _activation(_core.relu)
silu = _activation(_core.silu)
relu6 = _activation(_nn.relu6)
selu = _activation(_nn.selu)
mish = _activation(_nn.mish)
hardswish = _activation(_nn.hardswish)
hardsigmoid = _activation(_nn.hardsigmoid)
sigmoid, tanh = _core.sigmoid, _core.tanh
softmax = _normalizing("softmax", _nn.forward_Softmax)
log_softmax = _normalizing("log_softmax", _nn.forward_LogSoftmax)
dropout = _dropping(_nn.dropout)
dropout1d = _dropping(_nn.dropout1d)
dropout2d = _dropping(_nn.dropout2d)
dropout3d = _dropping(_nn.dropout3d)
conv1d = _convolving("conv1d", _nn.forward_Conv1d)
conv2d = _convolving("conv2d", _nn.forward_Conv2d)
conv3d = _convolving("conv3d", _nn.forward_Conv3d)
conv_transpose1d = _core.conv_transpose1d
conv_transpose2d = _core.conv_transpose2d
conv_transpose3d = _core.conv_transpose3d

for _name in (
    *("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "batch_norm"),
    *("binary_cross_entropy", "binary_cross_entropy_with_logits", "conv_transpose1d"),
    *("conv_transpose2d", "conv_transpose3d", "cross_entropy", "embedding", "glu", "group_norm"),
    *("layer_norm", "linear", "mse_loss", "prelu", "rms_norm", "sigmoid", "tanh"),
):
    globals()[_name] = _with_their_keywords(globals()[_name])


def leaky_relu(input: _Tensor, negative_slope: float = 0.01, inplace: bool = False) -> _Tensor:
    """`frit.leaky_relu`."""
    return _placed("leaky_relu", input, _core.leaky_relu(input, negative_slope), inplace)


def elu(input: _Tensor, alpha: float = 1.0, inplace: bool = False) -> _Tensor:
    """`frit.elu`."""
    return _placed("elu", input, _core.elu(input, alpha), inplace)


def gelu(input: _Tensor, approximate: str = "none") -> _Tensor:
    """`frit.gelu`, or with "tanh" `frit.gelu_tanh`."""
    return _nn.forward_GELU(_Settings(training=False, approximate=approximate), input)


def softplus(input: _Tensor, beta: float = 1.0, threshold: float = 20.0) -> _Tensor:
    """`frit.softplus(beta * input) / beta`, or the input where that product passes `threshold`."""
    return _nn.forward_Softplus(_Settings(training=False, beta=beta, threshold=threshold), input)


def logsigmoid(input: _Tensor) -> _Tensor:
    """`log(sigmoid(input))`, accurate for inputs of any size."""
    return -_core.softplus(_core.negative(input))


def normalize(input: _Tensor, p: float = 2.0, dim: _Integers = 1, eps: float = 1e-12) -> _Tensor:
    """Divides by the `p`-norm along `dim`, or by `eps` if that is larger."""
    x = _core.asarray(input)
    wide = _core.astype(x, _core.result_type(x.dtype, _core.float32))
    norms = _core.maximum(_vector_norm(wide, axis=dim, keepdims=True, ord=p), eps)
    return _core.astype(wide / norms, _core.result_type(x, 1.0))


_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad(
    input: _Tensor, pad: _Sequence[int], mode: str = "constant", value: float | None = None
) -> _Tensor:
    """`frit.pad`, with a pair for the last axis first. A negative number cuts the input instead."""
    x = _core.asarray(input)
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise _errors.ValueError(
            f"pad: {tuple(pad)} must have two numbers for each of the last axes of shape {x.shape}."
        )
    if mode not in _PAD_MODES:
        raise _errors.ValueError(f"pad: mode must be one of {list(_PAD_MODES)}, not {mode!r}.")
    pairs = [(0, 0)] * (x.ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))
    cuts = [(max(-before, 0), max(-after, 0)) for before, after in pairs]
    if any(sum(cut) > length for cut, length in zip(cuts, x.shape, strict=True)):
        raise _errors.ValueError(f"pad: {tuple(pad)} would cut more than shape {x.shape} has.")
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if mode != "constant" and value:
        raise _errors.ValueError(f"pad: mode {mode!r} takes no value.")
    fill = {"constant_values": value} if mode == "constant" and value is not None else {}
    padded = _core.pad(x, widths, mode=_PAD_MODES[mode], **fill)  # type: ignore[arg-type]
    ends = zip(cuts, padded.shape, strict=True)
    return padded[tuple(slice(before, length - after) for (before, after), length in ends)]

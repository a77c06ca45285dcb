"""Convolution and pooling as layers."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from frit import _core, _nn
from frit._core import Device, DType, Tensor
from frit._nn import Parameter
from frit.nn._module import Module, vacancies

_Sizes = int | Sequence[int]


class _Conv(Module):
    weight: Parameter
    bias: Parameter | None = None
    _vacancies = vacancies("bias")
    _axes: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes | Literal["same", "valid"] = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: Literal["zeros", "reflect", "replicate", "circular"] = "zeros",
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.dilation, self.groups, self.padding_mode = dilation, groups, padding_mode
        vars(self).update(_nn.new_conv(self, self._axes, bool(bias), dtype, device))

    def forward(self, x: Tensor) -> Tensor:
        return _nn.convolve(self, x)


class Conv1d(_Conv):
    """`frit.conv1d` as a layer, with more kinds of padding."""

    _axes = 1


class Conv2d(_Conv):
    """`frit.conv2d` as a layer, with more kinds of padding."""

    _axes = 2


class _ConvTranspose(Module):
    weight: Parameter
    bias: Parameter | None = None
    _vacancies = vacancies("bias")
    _axes: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        output_padding: _Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _Sizes = 1,
        *,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.output_padding, self.groups, self.dilation = output_padding, groups, dilation
        vars(self).update(_nn.new_conv_transpose(self, self._axes, bool(bias), dtype, device))

    def forward(self, x: Tensor) -> Tensor:
        function = _core.conv_transpose1d if self._axes == 1 else _core.conv_transpose2d
        geometry = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return function(x, self.weight, self.bias, *geometry)


class ConvTranspose1d(_ConvTranspose):
    """`frit.conv_transpose1d` as a layer."""

    _axes = 1


class ConvTranspose2d(_ConvTranspose):
    """`frit.conv_transpose2d` as a layer."""

    _axes = 2


class _MaxPool(Module):
    _axes: ClassVar[int]

    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        *,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode = bool(ceil_mode)

    def forward(self, x: Tensor) -> Tensor:
        function = _nn.max_pool1d if self._axes == 1 else _nn.max_pool2d
        return function(x, self.kernel_size, self.stride, self.padding, self.ceil_mode)


class MaxPool1d(_MaxPool):
    """The largest element of each window along the last axis."""

    _axes = 1


class MaxPool2d(_MaxPool):
    """The largest element of each window along the last two axes."""

    _axes = 2


class _AvgPool(Module):
    _axes: ClassVar[int]

    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.count_include_pad = bool(ceil_mode), bool(count_include_pad)

    def forward(self, x: Tensor) -> Tensor:
        function = _nn.avg_pool1d if self._axes == 1 else _nn.avg_pool2d
        window = self.kernel_size, self.stride, self.padding
        return function(x, *window, self.ceil_mode, self.count_include_pad)


class AvgPool1d(_AvgPool):
    """The mean of each window along the last axis."""

    _axes = 1


class AvgPool2d(_AvgPool):
    """The mean of each window along the last two axes."""

    _axes = 2


class AdaptiveAvgPool2d(Module):
    """`adaptive_avg_pool2d` as a layer."""

    def __init__(self, output_size: _Sizes) -> None:
        self.output_size = output_size

    def forward(self, x: Tensor) -> Tensor:
        return _nn.adaptive_avg_pool2d(x, self.output_size)

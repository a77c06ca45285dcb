"""Layers that standardise their input."""

from collections.abc import Sequence

from frit import _nn, errors
from frit._core import Device, DType, Tensor
from frit._nn import Buffer, Parameter
from frit.nn._module import Module, vacancies


class LayerNorm(Module):
    """`layer_norm` as a layer."""

    weight: Parameter | None = None
    bias: Parameter | None = None
    _vacancies = vacancies("weight", "bias")

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.normalized_shape, self.eps = normalized_shape, eps
        vars(self).update(
            _nn.new_layer_norm(
                normalized_shape, eps, bool(elementwise_affine), bool(bias), dtype, device
            )
        )

    def forward(self, x: Tensor) -> Tensor:
        return _nn.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(Module):
    """`rms_norm` as a layer."""

    weight: Parameter | None = None
    _vacancies = vacancies("weight")

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.normalized_shape, self.eps = normalized_shape, eps
        vars(self).update(
            _nn.new_rms_norm(normalized_shape, eps, bool(elementwise_affine), dtype, device)
        )

    def forward(self, x: Tensor) -> Tensor:
        return _nn.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(Module):
    """`group_norm` as a layer."""

    weight: Parameter | None = None
    bias: Parameter | None = None
    _vacancies = vacancies("weight", "bias")

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps
        vars(self).update(
            _nn.new_group_norm(num_groups, num_channels, eps, bool(affine), dtype, device)
        )

    def forward(self, x: Tensor) -> Tensor:
        return _nn.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


class BatchNorm(Module):
    """`batch_norm` as a layer, for any number of spatial axes."""

    weight: Parameter | None = None
    bias: Parameter | None = None
    running_mean: Buffer | None = None
    running_var: Buffer | None = None
    num_batches_tracked: Buffer | None = None
    _ranks: tuple[int, ...] = ()
    _vacancies = vacancies(
        "weight", "bias", buffers=("running_mean", "running_var", "num_batches_tracked")
    )

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.track_running_stats = bool(track_running_stats)
        vars(self).update(
            _nn.new_batch_norm(
                num_features, eps, momentum, bool(affine), bool(track_running_stats), dtype, device
            )
        )

    def __setattr__(self, name: str, value: object) -> None:
        is_turned_on = name == "track_running_stats" and value and not vars(self).get(name, True)
        if is_turned_on and self.running_mean is None:
            raise errors.ValueError(
                f"{type(self).__name__}: it has no running statistics to track. Assign "
                "running_mean and running_var first."
            )
        super().__setattr__(name, value)

    def forward(self, x: Tensor) -> Tensor:
        if self._ranks and hasattr(x, "shape") and len(x.shape) not in self._ranks:
            raise errors.ValueError(
                f"{type(self).__name__}: the input must have "
                f"{' or '.join(map(str, self._ranks))} axes, not shape {x.shape}."
            )
        uses_them = self.track_running_stats or not self.training
        return _nn.batch_norm(
            x,
            self.running_mean if uses_them else None,
            self.running_var if uses_them else None,
            self.weight,
            self.bias,
            bool(self.training),
            self.momentum,
            self.eps,
            num_batches_tracked=self.num_batches_tracked if uses_them else None,
        )


class BatchNorm1d(BatchNorm):
    """For inputs of shape (batch, channels) or (batch, channels, length)."""

    _ranks = (2, 3)


class BatchNorm2d(BatchNorm):
    """For inputs of shape (batch, channels, height, width)."""

    _ranks = (4,)

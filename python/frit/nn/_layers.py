"""The plain layers. The library makes their parameters, and has the functions that they apply."""

from collections.abc import Callable
from typing import Any, Literal

from frit import _core, _nn, errors
from frit._core import Device, DType, Tensor
from frit._nn import Buffer, Parameter
from frit.nn._module import Module, vacancies


def handle_on(x: Any) -> Any:
    """Another object for a tensor, which `+=` can change alone. Gradients flow through it."""
    return Tensor.__copy__(x) if isinstance(x, Tensor) else x


class _InPlace(Module):
    """With `inplace`, the input takes the result's value too. That saves no memory."""

    inplace: bool = False

    def __init__(self, inplace: bool = False) -> None:
        if inplace:
            self.inplace = True

    def _give(self, x: Tensor, result: Tensor) -> Tensor:
        if self.inplace and isinstance(x, Tensor):
            if isinstance(x, Parameter | Buffer):
                raise errors.ValueError(
                    f"{type(self).__name__}: with inplace, it would change a {type(x).__name__} "
                    "and lose the gradient. Turn inplace off."
                )
            _nn.overwrite(x, result)
        return result


class Linear(Module):
    """`linear` with a weight of shape (out_features, in_features)."""

    weight: Parameter
    bias: Parameter | None = None
    _vacancies = vacancies("bias")

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        vars(self).update(_nn.new_linear(in_features, out_features, bool(bias), dtype, device))

    def forward(self, x: Tensor) -> Tensor:
        return _nn.linear(x, self.weight, self.bias)


class Embedding(Module):
    """`embedding` with a weight of shape (num_embeddings, embedding_dim)."""

    weight: Parameter

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        vars(self).update(
            _nn.new_embedding(num_embeddings, embedding_dim, padding_idx, dtype, device)
        )

    def forward(self, indices: Tensor) -> Tensor:
        return _nn.embedding(indices, self.weight, self.padding_idx)


class Dropout(_InPlace):
    """`dropout` while the module is training."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        _nn.dropout(0.0, p, training=False)  # Checks p.
        self.p = p
        super().__init__(inplace)

    def forward(self, x: Tensor) -> Tensor:
        return self._give(x, _nn.dropout(x, self.p, bool(self.training)))


class Flatten(Module):
    """`flatten` as a layer. By default it keeps the batch axis."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Tensor) -> Tensor:
        return _nn.flatten(x, self.start_dim, self.end_dim)


class Lambda(Module):
    """Any function as a layer."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def forward(self, x: Any) -> Any:
        return handle_on(self.function(x))


class Identity(Module):
    """Gives its input, and a tensor as another object."""

    def __init__(self, *ignored: object, **also_ignored: object) -> None:
        """It takes any arguments, so that it can stand in for another layer."""

    def forward(self, x: Any) -> Any:
        return handle_on(x)


class ReLU(_InPlace):
    """`frit.relu` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return self._give(x, _core.relu(x))


class LeakyReLU(_InPlace):
    """`frit.leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope = negative_slope
        super().__init__(inplace)

    def forward(self, x: Tensor) -> Tensor:
        return self._give(x, _core.leaky_relu(x, self.negative_slope))


class GELU(Module):
    """`frit.gelu` or `frit.gelu_tanh` as a layer."""

    def __init__(self, approximate: Literal["none", "tanh"] = "none") -> None:
        self.approximate = approximate

    def __setattr__(self, name: str, value: object) -> None:
        if name == "approximate" and value not in ("none", "tanh"):
            raise errors.ValueError(f"GELU: approximate is 'none' or 'tanh', not {value!r}.")
        super().__setattr__(name, value)

    def forward(self, x: Tensor) -> Tensor:
        return _core.gelu_tanh(x) if self.approximate == "tanh" else _core.gelu(x)


class SiLU(_InPlace):
    """`frit.silu` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return self._give(x, _core.silu(x))


class Sigmoid(Module):
    """`frit.sigmoid` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return _core.sigmoid(x)


class Tanh(Module):
    """`frit.tanh` as a layer."""

    def forward(self, x: Tensor) -> Tensor:
        return _core.tanh(x)

"""Attention as layers."""

from typing import Any

from frit import _nn
from frit._core import Device, DType, Tensor
from frit._nn import KVCache, Parameter
from frit.nn._layers import Linear
from frit.nn._module import Module, vacancies


class RotaryEmbedding(Module):
    """Marks positions by turning pairs of the first `dim` features.

    Pair i turns by base^(-2 i / dim) radians for each position. An `interleaved` pair is two
    neighbours, as in GPT-J, and another has one feature from each half, as in Llama.
    """

    def __init__(self, dim: int, base: float = 10000.0, interleaved: bool = False) -> None:
        self.dim, self.base, self.interleaved = dim, base, interleaved
        _nn.check_rotary(self)

    def forward(self, x: Tensor, offset: int = 0) -> Tensor:
        """For an input of shape (..., length, width) whose first position is `offset`."""
        return _nn.rotate(self, x, offset)


class MultiheadAttention(Module):
    """Projects its inputs, attends with several heads, and projects the result."""

    in_proj_weight: Parameter | None = None
    q_proj_weight: Parameter | None = None
    k_proj_weight: Parameter | None = None
    v_proj_weight: Parameter | None = None
    in_proj_bias: Parameter | None = None
    _vacancies = vacancies("in_proj_bias")

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.dropout, self.batch_first = dropout, batch_first
        self.out_proj = Linear.__new__(Linear)
        self.out_proj.in_features = self.out_proj.out_features = embed_dim
        members = _nn.new_multihead(
            embed_dim, num_heads, dropout, bool(bias), kdim, vdim, dtype, device
        )
        for path, member in members.items():
            owner, _, name = path.rpartition(".")
            setattr(self.out_proj if owner else self, name, member)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
        *,
        cache: KVCache | None = None,
        rotary: RotaryEmbedding | None = None,
    ) -> tuple[Tensor, Any]:
        """The output, and the weights or None. A bool mask is true where attention is forbidden.

        `is_causal` and `cache` are as for `scaled_dot_product_attention`, and masks cover the
        cache's keys too. `rotary` is applied to each head's queries and keys.
        """
        return _nn.multihead(
            self,
            query,
            key,
            value,
            key_padding_mask,
            bool(need_weights),
            attn_mask,
            bool(average_attn_weights),
            bool(is_causal),
            cache,
            rotary,
        )

"""Vaswani et al.'s transformer.

Like the containers, these only call other modules, so they are written in Python too: a child may
be replaced, subclassed or given a hook. A bool mask is true where attention is forbidden.
"""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from frit import _core, errors
from frit._core import Device, Tensor
from frit.nn import functional, init
from frit.nn._containers import ModuleList
from frit.nn._generated_layers import Dropout, LayerNorm, Linear, MultiheadAttention
from frit.nn._module import Module

if TYPE_CHECKING:
    from frit._core import _DTypeLike

Activation = str | Callable[[Tensor], Tensor]
Mask = Tensor | None


class _TransformerLayer(Module):
    """Each attention and the feed-forward network has a numbered norm and dropout."""

    _attentions: tuple[str, ...]
    self_attn: Any
    norm1: Any
    norm2: Any
    dropout1: Any
    dropout2: Any

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = functional.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: "_DTypeLike | None" = None,
    ) -> None:
        if not callable(activation) and activation not in ("relu", "gelu"):
            raise errors.ValueError(
                f"{type(self).__name__}: activation must be 'relu', 'gelu' or a function, not "
                f"{activation!r}."
            )
        common: Any = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, batch_first=batch_first, **common
            )
            setattr(self, name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, **common)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **common)
        self.norm_first = norm_first
        for number in range(1, len(self._attentions) + 2):
            setattr(self, f"norm{number}", LayerNorm(d_model, layer_norm_eps, **common))
            setattr(self, f"dropout{number}", Dropout(dropout))
        self.activation = activation if callable(activation) else getattr(functional, activation)

    def _block(self, x: Tensor, norm: Any, dropout: Any, work: Callable[[Tensor], Any]) -> Any:
        return x + dropout(work(norm(x))) if self.norm_first else norm(x + dropout(work(x)))

    def _feed_forward(self, x: Tensor) -> Any:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attending(
    attention: Any, memory: Tensor | None, mask: Mask, padding: Mask, is_causal: bool
) -> Callable[[Tensor], Any]:
    """Without a memory, the queries attend to themselves."""

    def attend(x: Tensor) -> Any:
        source = x if memory is None else memory
        masks = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": is_causal}
        return attention(x, source, source, need_weights=False, **masks)[0]

    return attend


class TransformerEncoderLayer(_TransformerLayer):
    """Self-attention, and then a feed-forward network."""

    _attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool = False,
    ) -> Any:
        attend = _attending(self.self_attn, None, src_mask, src_key_padding_mask, is_causal)
        x = self._block(src, self.norm1, self.dropout1, attend)
        return self._block(x, self.norm2, self.dropout2, self._feed_forward)


class TransformerDecoderLayer(_TransformerLayer):
    """Self-attention, attention to the encoder's result, and then a feed-forward network."""

    _attentions = ("self_attn", "multihead_attn")
    multihead_attn: Any
    norm3: Any
    dropout3: Any

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Any:
        own = _attending(self.self_attn, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        across = _attending(
            self.multihead_attn, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        x = self._block(tgt, self.norm1, self.dropout1, own)
        x = self._block(x, self.norm2, self.dropout2, across)
        return self._block(x, self.norm3, self.dropout3, self._feed_forward)


class _TransformerStack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        if num_layers < 0:
            raise errors.ValueError(
                f"{type(self).__name__}: num_layers must be at least 0, not {num_layers}."
            )
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _through_layers(self, x: Any, *others: object, **masks: object) -> Any:
        for layer in self.layers:
            x = layer(x, *others, **masks)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_TransformerStack):
    """Copies of the layer, and perhaps a last norm.

    The last two arguments choose among PyTorch's implementations, and frit has only one.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self,
        src: Tensor,
        mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool | None = None,
    ) -> Any:
        return self._through_layers(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(_TransformerStack):
    """Copies of the layer, and perhaps a last norm."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        return self._through_layers(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )


class Transformer(Module):
    """An encoder and a decoder, each with a last norm. Its matrices start by Xavier's rule."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = functional.relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: "_DTypeLike | None" = None,
    ) -> None:
        common: Any = {"bias": bias, "device": device, "dtype": dtype}
        sizes = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps

        def stack(kind: Any, layer: Any, count: int) -> Any:
            norm = LayerNorm(d_model, layer_norm_eps, **common)
            return kind(layer(*sizes, batch_first, norm_first, **common), count, norm)

        self.encoder: Any = custom_encoder
        self.decoder: Any = custom_decoder
        if custom_encoder is None:
            self.encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            self.decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: Device | str | None = None, dtype: "_DTypeLike | None" = None
    ) -> Tensor:
        """A float mask that hides later positions. `is_causal=True` does that with no mask."""
        return _core.triu(_core.full((sz, sz), float("-inf"), dtype, device=device), k=1)


for _class in (
    Transformer,
    TransformerDecoder,
    TransformerDecoderLayer,
    TransformerEncoder,
    TransformerEncoderLayer,
):
    _class.__module__ = "frit.nn"

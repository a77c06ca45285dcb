"""Llama's decoder, as in SmolLM2, with the names that its published weights have."""

from typing import Any

import frit
from common import find_file, read_config
from frit import Tensor, nn


class Attention(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width = config["hidden_size"]
        self.head_width = width // config["num_attention_heads"]
        shared = config["num_key_value_heads"] * self.head_width
        self.q_proj, self.o_proj = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.k_proj, self.v_proj = (nn.Linear(width, shared, bias=False) for _ in range(2))
        self.rotary = nn.RotaryEmbedding(self.head_width, config["rope_theta"])

    def forward(self, x: Tensor, cache: nn.KVCache | None) -> Any:
        seen, shape = cache.length if cache is not None else 0, (*x.shape[:2], -1, self.head_width)
        query, key, value = (
            frit.moveaxis(frit.reshape(each(x), shape), 2, 1)
            for each in (self.q_proj, self.k_proj, self.v_proj)
        )
        query, key = self.rotary(query, seen), self.rotary(key, seen)
        attended = nn.scaled_dot_product_attention(
            query, key, value, is_causal=True, enable_gqa=True, cache=cache
        )
        return self.o_proj(frit.reshape(frit.moveaxis(attended, 1, 2), x.shape))


class Mlp(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.gate_proj, self.up_proj = (nn.Linear(width, inner, bias=False) for _ in range(2))
        self.down_proj = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Any:
        return self.down_proj(frit.silu(self.gate_proj(x)) * self.up_proj(x))


def norm(config: dict[str, Any]) -> nn.RMSNorm:
    return nn.RMSNorm(config["hidden_size"], config["rms_norm_eps"])


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        self.input_layernorm, self.self_attn = norm(config), Attention(config)
        self.post_attention_layernorm, self.mlp = norm(config), Mlp(config)

    def forward(self, x: Tensor, cache: nn.KVCache | None) -> Any:
        x = x + self.self_attn(self.input_layernorm(x), cache)
        return x + self.mlp(self.post_attention_layernorm(x))


class Llama(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        is_plain = config["tie_word_embeddings"] and not config.get("rope_scaling")
        if config["model_type"] != "llama" or not is_plain:
            raise ValueError("this is no Llama with tied embeddings and unscaled positions.")
        self.embed_tokens = nn.Embedding(config["vocab_size"], config["hidden_size"])
        self.layers = [Layer(config) for _ in range(config["num_hidden_layers"])]
        self.norm = norm(config)

    def forward(self, tokens: Tensor, caches: list[nn.KVCache] | None = None) -> Any:
        """Each token's state, in float32 whatever the weights' dtype. The tokens have the shape
        (batch, length), and follow those that the layers' caches hold."""
        x = frit.astype(self.embed_tokens(tokens), frit.float32)
        for number, layer in enumerate(self.layers):
            x = layer(x, caches[number] if caches else None)
        return self.norm(x)

    def logits(self, states: Tensor) -> Tensor:
        return nn.linear(states, self.embed_tokens.weight)


def load_llama(name: str, dtype: frit.DType = frit.bfloat16) -> Llama:
    """A published model, frozen, with its weights in that dtype."""
    model: Llama = read_config(name, Llama).to(dtype)
    # Nothing else holds what was read, so each tensor is freed as soon as it has been converted.
    stored = frit.load(find_file(name, "model.safetensors"))
    stored = {key.removeprefix("model."): frit.astype(x, dtype) for key, x in stored.items()}
    model.load_state_dict(stored)
    return model.eval().requires_grad_(False)

"""Llama's decoder, as in SmolLM2, with the names that its published weights have."""

from pathlib import Path
from typing import Any

import frit
from common import UserError, find_file, read_config
from frit import Tensor, nn

# GGUF's names for the settings, and for the parts of a weight's path.
GGUF_SETTINGS = {
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_hidden_layers": "block_count",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
}
GGUF_PARTS = {
    "token_embd": "embed_tokens",
    "blk": "layers",
    "attn_norm": "input_layernorm",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "output_norm": "norm",
    **{f"attn_{each}": f"self_attn.{each}_proj" for each in "qkv"},
    **{f"ffn_{each}": f"mlp.{each}_proj" for each in ("gate", "up", "down")},
}


class Attention(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width = config["hidden_size"]
        self.head_width = width // config["num_attention_heads"]
        shared = config["num_key_value_heads"] * self.head_width
        self.q_proj, self.o_proj = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.k_proj, self.v_proj = (nn.Linear(width, shared, bias=False) for _ in range(2))
        base = config.get("rope_parameters", config)["rope_theta"]
        self.rotary = nn.RotaryEmbedding(
            self.head_width, base, config.get("rope_interleaved", False)
        )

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
        is_scaled = config.get("rope_parameters", {}).get("rope_type", "default") != "default"
        is_plain = config["tie_word_embeddings"] and not (is_scaled or config.get("rope_scaling"))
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


def load_gguf(path: Path | str) -> Llama:
    """The same from a GGUF file, which is mapped. Its quantised weights are used where they lie."""
    stored = {
        ".".join(GGUF_PARTS.get(part, part) for part in key.split(".")): x
        for key, x in frit.load(path, mmap=True).items()
    }
    metadata: dict[str, Any] = frit.load_metadata(path)
    try:
        config = {name: metadata[f"llama.{key}"] for name, key in GGUF_SETTINGS.items()} | {
            "model_type": metadata["general.architecture"],
            "vocab_size": stored["embed_tokens.weight"].shape[0],
            "tie_word_embeddings": "output.weight" not in stored,
            "rope_theta": metadata.get("llama.rope.freq_base", 10_000),
            "rope_scaling": metadata.get("llama.rope.scaling.type", "none") != "none",
            # The file has the rows of q_proj and k_proj in an order that pairs neighbours.
            "rope_interleaved": True,
        }
        model = Llama(config)
    except KeyError as error:
        raise UserError(f"'{path}' holds no Llama: it lacks {error}.") from error
    except ValueError as error:
        raise UserError(f"'{path}' does not serve: {error}") from error
    for name, parameter in model.named_parameters():
        if isinstance(stored.get(name), frit.QuantizedTensor):
            parameter.set(stored[name])
    model.load_state_dict(stored)
    return model.eval().requires_grad_(False)

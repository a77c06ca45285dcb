"""BERT's encoder, with the names that its published weights have."""

from typing import Any

import frit
from common import find_file, read_config
from frit import Tensor, nn


class Embeddings(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width = config["hidden_size"]
        self.word_embeddings = nn.Embedding(config["vocab_size"], width)
        self.position_embeddings = nn.Embedding(config["max_position_embeddings"], width)
        self.token_type_embeddings = nn.Embedding(config["type_vocab_size"], width)
        self.LayerNorm = nn.LayerNorm(width, config["layer_norm_eps"])

    def forward(self, tokens: Tensor) -> Any:
        places = self.position_embeddings.weight[: tokens.shape[1]]
        first_segment = self.token_type_embeddings.weight[0]
        return self.LayerNorm(self.word_embeddings(tokens) + first_segment + places)


class SelfAttention(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        def by_head(projection: nn.Linear) -> Tensor:
            return frit.moveaxis(frit.reshape(projection(x), (*x.shape[:2], self.heads, -1)), 2, 1)

        attended = nn.scaled_dot_product_attention(
            by_head(self.query), by_head(self.key), by_head(self.value), visible
        )
        return frit.reshape(frit.moveaxis(attended, 1, 2), x.shape)


class Output(nn.Module):
    def __init__(self, inputs: int, config: dict[str, Any]) -> None:
        self.dense = nn.Linear(inputs, config["hidden_size"])
        self.LayerNorm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])

    def forward(self, x: Tensor, residual: Tensor) -> Any:
        return self.LayerNorm(self.dense(x) + residual)


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.attention = {"self": SelfAttention(config), "output": Output(width, config)}
        self.intermediate = {"dense": nn.Linear(width, inner)}
        self.output = Output(inner, config)

    def forward(self, x: Tensor, visible: Tensor) -> Any:
        x = self.attention["output"](self.attention["self"](x, visible), x)
        return self.output(frit.gelu(self.intermediate["dense"](x)), x)


class Bert(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        if (config["model_type"], config["hidden_act"]) != ("bert", "gelu"):
            raise ValueError(f"this is a {config['model_type']}, and not a BERT with GELU.")
        self.embeddings = Embeddings(config)
        self.encoder = {"layer": [Layer(config) for _ in range(config["num_hidden_layers"])]}

    def forward(self, tokens: Tensor, is_real: Tensor) -> Any:
        """Each token's state. Both have the shape (batch, length), and padding is not real."""
        x = self.embeddings(tokens)
        for layer in self.encoder["layer"]:
            x = layer(x, is_real[:, None, None, :])
        return x

    def embed(self, tokens: Tensor, is_real: Tensor) -> Tensor:
        """A unit vector for each sentence, in the direction of the mean of its tokens' states."""
        states = frit.where(is_real[..., None], self(tokens, is_real), 0)
        return frit.normalize(frit.sum(states, axis=1))


def load_bert(name: str) -> Bert:
    """A published model, frozen and ready for inference."""
    model: Bert = read_config(name, Bert)
    stored = frit.load(find_file(name, "model.safetensors"))
    unused = ("pooler.", "embeddings.position_ids")
    model.load_state_dict({key: x for key, x in stored.items() if not key.startswith(unused)})
    return model.eval().requires_grad_(False)

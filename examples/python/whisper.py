"""Whisper, with the names that its published weights have, and its greedy decoding."""

import math
from typing import Any

import frit
from common import UserError, find_file, read_config
from frit import Tensor, fft, nn

RATE = 16_000
# In samples: one frame of the spectrogram, and the step to the next.
FRAME, HOP = 400, 160


def mel_filters(count: int) -> Tensor:
    """Triangles of equal area on Slaney's scale: linear up to 1 kHz, and logarithmic after."""
    knee, growth = 15, math.log(6.4) / 27
    mels = frit.linspace(
        0, knee + math.log(RATE / 2000) / growth, count + 2, dtype=frit.float64, device="cpu"
    )
    corners = frit.where(mels < knee, mels * 1000 / knee, 1000 * frit.exp(growth * (mels - knee)))
    low, middle, high = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    hertz = frit.linspace(0, RATE / 2, FRAME // 2 + 1, dtype=frit.float64, device="cpu")
    heights = frit.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return (frit.relu(heights) * 2 / (high - low)).astype(frit.float32)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        self.heads, self.k_proj = heads, nn.Linear(width, width, bias=False)
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))

    def by_head(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), self.heads, -1).swapaxes(0, 1)

    def remember(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and the values."""
        return self.by_head(self.k_proj(x)), self.by_head(self.v_proj(x))

    def forward(
        self, x: Tensor, memory: tuple[Tensor, Tensor], cache: nn.KVCache | None = None
    ) -> Any:
        attended = nn.scaled_dot_product_attention(
            self.by_head(self.q_proj(x)), *memory, is_causal=cache is not None, cache=cache
        )
        return self.out_proj(attended.swapaxes(0, 1).reshape(x.shape))


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any], part: str) -> None:
        width, inner = config["d_model"], config[f"{part}_ffn_dim"]
        heads = config[f"{part}_attention_heads"]
        self.self_attn, self.self_attn_layer_norm = Attention(width, heads), nn.LayerNorm(width)
        if part == "decoder":
            self.encoder_attn = Attention(width, heads)
            self.encoder_attn_layer_norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)
        self.final_layer_norm = nn.LayerNorm(width)

    def forward(
        self, x: Tensor, heard: tuple[Tensor, Tensor] | None = None, cache: nn.KVCache | None = None
    ) -> Any:
        own = self.self_attn_layer_norm(x)
        x = x + self.self_attn(own, self.self_attn.remember(own), cache)
        if heard is not None:
            x = x + self.encoder_attn(self.encoder_attn_layer_norm(x), heard)
        return x + self.fc2(frit.gelu(self.fc1(self.final_layer_norm(x))))


class Encoder(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width, bands = config["d_model"], config["num_mel_bins"]
        self.conv1, self.conv2 = nn.Conv1d(bands, width, 3, 1, 1), nn.Conv1d(width, width, 3, 2, 1)
        self.embed_positions = nn.Embedding(config["max_source_positions"], width)
        self.layers = nn.Sequential(
            *(Layer(config, "encoder") for _ in range(config["encoder_layers"]))
        )
        self.layer_norm = nn.LayerNorm(width)
        self.filters = nn.Buffer(mel_filters(bands).to_device(self.conv1.weight.device), False)
        # How many samples it hears at once.
        self.span = 2 * HOP * config["max_source_positions"]

    def spectrogram(self, samples: Tensor) -> Tensor:
        """Of up to `span` samples, and then silence. It has a range of 80 decibels."""
        padded = frit.pad(samples, (0, self.span - len(samples)))
        spectra = fft.stft(padded, FRAME, HOP, window=fft.hann_window(FRAME))[:, :-1]
        power = self.filters @ (spectra.real**2 + spectra.imag**2)
        levels = frit.log10(frit.maximum(power, 1e-10))
        return (frit.maximum(levels, levels.max() - 8) + 4) / 4

    def forward(self, samples: Tensor) -> Any:
        x = frit.gelu(self.conv2(frit.gelu(self.conv1(self.spectrogram(samples)))))
        return self.layer_norm(self.layers(x.T + self.embed_positions.weight))


class Decoder(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        width = config["d_model"]
        self.embed_tokens = nn.Embedding(config["vocab_size"], width)
        self.embed_positions = nn.Embedding(config["max_target_positions"], width)
        self.layers = [Layer(config, "decoder") for _ in range(config["decoder_layers"])]
        self.layer_norm = nn.LayerNorm(width)

    def forward(
        self, tokens: list[int], heard: list[tuple[Tensor, Tensor]], caches: list[nn.KVCache]
    ) -> Tensor:
        """The logits of the token after these, which follow those that the caches have."""
        seen = caches[0].length
        x = self.embed_tokens(tokens) + self.embed_positions(list(range(seen, seen + len(tokens))))
        for layer, own, cache in zip(self.layers, heard, caches, strict=True):
            x = layer(x, own, cache)
        return nn.linear(self.layer_norm(x[-1]), self.embed_tokens.weight)


class Vocabulary:
    """The tokens that steer decoding, from generation_config.json."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.start, self.end = config["decoder_start_token_id"], config["eos_token_id"]
        self.no_times = config["no_timestamps_token_id"]
        self.never, self.not_first = config["suppress_tokens"], config["begin_suppress_tokens"]
        # A model for English alone has neither languages nor tasks.
        named = config["lang_to_id"] if config["is_multilingual"] else {}
        self.languages = {name.strip("<|>"): token for name, token in named.items()}
        self.tasks = config["task_to_id"] if named else {}

    def check(self, language: str | None, task: str) -> None:
        if language not in (None, "en", *self.languages):
            known = " ".join(sorted(self.languages)) or "en"
            raise UserError(f"the model knows no language {language!r}. It has: {known}")
        if task not in ("transcribe", *self.tasks):
            raise UserError(f"a model for English alone cannot {task}.")


class Whisper(nn.Module):
    def __init__(self, config: dict[str, Any], vocabulary: Vocabulary) -> None:
        kind = (
            config["model_type"],
            config.get("activation_function"),
            config.get("scale_embedding"),
        )
        if kind != ("whisper", "gelu", False):
            raise ValueError(f"this is a {kind[0]}, and not a Whisper as OpenAI published them.")
        self.encoder, self.decoder, self.vocabulary = Encoder(config), Decoder(config), vocabulary

    def hiding(self, tokens: list[int]) -> Tensor:
        """What to add to logits so that none of the tokens is chosen."""
        addend = frit.zeros(self.decoder.embed_tokens.num_embeddings)
        addend[tokens] = -math.inf
        return addend

    def forward(
        self, samples: Tensor, language: str | None = None, task: str = "transcribe"
    ) -> list[int]:
        """The tokens of what is said in up to 30 seconds. Without a language, it guesses that."""
        words, states = self.vocabulary, self.encoder(samples)
        words.check(language, task)
        # Each token reads all of these, which is faster from a copy that lies head by head.
        heard = [
            [each.copy() for each in layer.encoder_attn.remember(states)]
            for layer in self.decoder.layers
        ]
        most = self.decoder.embed_positions.num_embeddings
        caches, given = [nn.KVCache(most) for _ in heard], [words.start]
        if words.languages:
            choices = [words.languages[language]] if language else list(words.languages.values())
            likeliest = int(frit.argmax(self.decoder(given, heard, caches)[choices]))
            given = [choices[likeliest], words.tasks[task]]
        given.append(words.no_times)
        hidden, later = self.hiding(words.never + words.not_first), self.hiding(words.never)
        tokens: list[int] = []
        while caches[0].length + len(given) < most:
            given, hidden = [int(frit.argmax(self.decoder(given, heard, caches) + hidden))], later
            if given == [words.end]:
                break
            tokens += given
        return tokens


def load_whisper(name: str) -> Whisper:
    """A published model, frozen and ready for inference."""
    vocabulary = read_config(name, Vocabulary, "generation_config.json")
    model: Whisper = read_config(name, lambda config: Whisper(config, vocabulary))
    stored = frit.load(find_file(name, "model.safetensors"))
    stored.pop("proj_out.weight", None)  # It is tied to the tokens' embedding.
    model.load_state_dict({key.removeprefix("model."): x for key, x in stored.items()})
    return model.eval().requires_grad_(False)

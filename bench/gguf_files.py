"""GGUF files that frit has no part in: the gguf package writes them, and llama.cpp quantises them.

    gguf_files.py MODEL FORMAT FILE

MODEL is smollm2, or 1b for Llama 3.2 1B's shape with random weights and SmolLM2's tokenizer.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from models import SMOLLM2
from programs import Array

FOLDER = Path(os.getenv("BUILD", Path(__file__).parents[1] / "build"), "bench-models")
ONE_BILLION = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}


def published(name: str) -> Any:
    return json.loads(Path(hf_hub_download(SMOLLM2, name)).read_bytes())


def random_weights(config: dict[str, Any]) -> Iterator[tuple[str, Array]]:
    random, width, inner = (
        np.random.default_rng(0),
        config["hidden_size"],
        config["intermediate_size"],
    )
    shared = width // config["num_attention_heads"] * config["num_key_value_heads"]
    in_layer = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        **{f"self_attn.{name}_proj": (width, width) for name in "qo"},
        **{f"self_attn.{name}_proj": (shared, width) for name in "kv"},
        **{f"mlp.{name}_proj": (inner, width) for name in ("gate", "up")},
        "mlp.down_proj": (width, inner),
    }
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for layer in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in in_layer.items()}
    for name, shape in shapes.items():
        values = random.standard_normal(shape, np.float32) * np.float32(0.02)
        yield f"model.{name}.weight", values if len(shape) == 2 else values + 1


def add_tokenizer(writer: gguf.GGUFWriter, count: int) -> None:
    tokenizer, config = published("tokenizer.json"), published("config.json")
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    kinds = [gguf.TokenType.NORMAL] * len(tokens) + [gguf.TokenType.UNUSED] * (count - len(tokens))
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens + [f"[PAD{i}]" for i in range(len(tokens), count)])
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(published("tokenizer_config.json")["chat_template"])


def write_floats(model: str, dtype: str, file: Path) -> None:
    config = published("config.json") | (ONE_BILLION if model == "1b" else {})
    head_width = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(file, "llama")
    add_tokenizer(writer, config["vocab_size"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    if model == "1b":
        weights = random_weights(config)
    else:
        weights = iter(load_file(hf_hub_download(SMOLLM2, "model.safetensors")).items())
    for key, x in weights:
        name, weight = str(names.get_name(key, try_suffixes=[".weight"])), x
        if "q_proj" in key or "k_proj" in key:  # llama.cpp turns neighbouring features.
            weight = x.reshape(-1, 2, head_width // 2, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        if dtype == "float32" or x.ndim == 1:
            writer.add_tensor(name, weight.astype(np.float32))
        else:
            stored = weight.astype(ml_dtypes.bfloat16).view(np.uint8)
            writer.add_tensor(name, stored, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(model: str, kind: str, file: Path) -> None:
    """The file appears only when it is whole."""
    floats, partial = file.with_suffix(".floats"), file.with_suffix(".partial")
    if kind in ("float32", "bfloat16"):
        write_floats(model, kind, partial)
    else:
        import llama_cpp

        from models_in_llama_cpp import start_quietly

        start_quietly()
        write_floats(model, "bfloat16", floats)
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
        failed = llama_cpp.llama_model_quantize(bytes(floats), bytes(partial), settings)
        floats.unlink()
        if failed:
            raise RuntimeError("llama_model_quantize failed")
    partial.rename(file)


def gguf_file(name: str) -> Path:
    """That of "MODEL/FORMAT". A process of its own writes it on first use."""
    file = FOLDER / f"{name.replace('/', '-')}.gguf"
    if not file.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, __file__, *name.split("/"), file], check=True)
    return file


if __name__ == "__main__":
    write(sys.argv[1], sys.argv[2], Path(sys.argv[3]))

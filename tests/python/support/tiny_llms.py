"""Tiny random models of each family, saved as transformers and llama.cpp's converter save them."""

import tempfile
from pathlib import Path

import numpy as np

from support.programs import output

VOCABULARY = 320
CHATML = (
    "{% for message in messages %}"
    "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
ORIGINAL = {"original_max_position_embeddings": 32}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
KINDS = {
    "llama3": ("llama", {"rope_parameters": LLAMA3 | ORIGINAL, "tie_word_embeddings": True}),
    "linear": (
        "llama",
        {
            "rope_parameters": {"rope_type": "linear", "factor": 4.0},
            "attention_bias": True,
            "mlp_bias": True,
        },
    ),
    "qwen2": ("qwen2", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0} | ORIGINAL}),
    "qwen3": ("qwen3", {"head_dim": 32, "tie_word_embeddings": True}),
}


def save_tokenizer(folder):
    """It has fewer tokens than the models have rows, as Qwen's has."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import PreTrainedTokenizerFast

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        ["the user and the assistant count one, two and three"] * 2,
        vocab_size=VOCABULARY - 20,
        special_tokens=["<|im_start|>", "<|im_end|>"],
    )
    fast = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer._tokenizer, eos_token="<|im_end|>", chat_template=CHATML
    )
    fast.save_pretrained(folder)
    return fast


def save_model(kind, folder, dtype="float32", shard="1GB", **sizes):
    """Returns the model in float32, and its tokenizer."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    family, options = KINDS[kind]
    usual = {
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 128,
        "num_hidden_layers": 2,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "eos_token_id": 1,
        "rope_parameters": {},
    }
    settings = usual | options | sizes
    settings["rope_parameters"] = {"rope_theta": 500.0} | settings["rope_parameters"]
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **settings)).eval()
    model.requires_grad_(False)
    # The usual start has gains of 1, biases of 0 and almost even attention, which hide mistakes.
    for name, each in model.named_parameters():
        each.normal_(1.0 * ("norm" in name), each.shape[-1] ** -0.5)
        each.data = each.to(getattr(torch, dtype))
    model.save_pretrained(folder, max_shard_size=shard)
    return model.float(), save_tokenizer(folder)


def gguf_tensors(model):
    import gguf

    config, tensors = model.config, {}
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[config.model_type.upper()], config.num_hidden_layers
    )
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if config.model_type == "llama" and ("q_proj" in name or "k_proj" in name):
            halves = np.arange(len(values)).reshape(-1, 2, config.head_dim // 2)
            values = values[np.dstack([halves[:, 0], halves[:, 1]]).ravel()]
        tensors[names.get_name(name, try_suffixes=(".weight", ".bias"))] = values
    if config.rope_parameters["rope_type"] == "llama3":
        plain = 500.0 ** -np.linspace(0, 1, config.head_dim // 2, endpoint=False)
        tensors["rope_freqs.weight"] = (plain / model.model.rotary_emb.inv_freq.numpy()).astype(
            "f4"
        )
    return tensors


def add_sizes(writer, config):
    """The GGUF metadata that every family has."""
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)


def save_gguf(model, path):
    """By the `gguf` package, and with no tokenizer."""
    import gguf

    config, rope = model.config, model.config.rope_parameters
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_context_length(config.max_position_embeddings)
    add_sizes(writer, config)
    writer.add_rope_freq_base(rope["rope_theta"])
    if config.model_type == "qwen3":
        writer.add_key_length(config.head_dim)
        writer.add_value_length(config.head_dim)
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    for name, values in gguf_tensors(model).items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_tokens(count, vocabulary=VOCABULARY):
    return np.random.default_rng(count).integers(0, vocabulary, count)


def logits_of(model, *sequences, options=(), **variables):
    """What `llm logits` gives."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.npy") for number in range(len(sequences))]
        for path, tokens in zip(paths, sequences, strict=True):
            np.save(path, tokens)
        out = Path(folder, "logits.npy")
        output("llm", "logits", *paths, "--model", model, "--out", out, *options, **variables)
        return np.load(out)

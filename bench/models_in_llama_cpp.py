"""SmolLM2 in llama.cpp, with flash attention or without, whichever is faster.

    models_in_llama_cpp.py DTYPE FILE

writes the published weights to a GGUF file.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

import models
from models import Workload

SILENCE = llama_cpp.llama_log_callback(lambda *_: None)


def write_gguf(dtype: str, file: str) -> None:
    import gguf
    import ml_dtypes
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    config = json.loads(Path(hf_hub_download(models.SMOLLM2, "config.json")).read_bytes())
    head_width = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("none")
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
    for key, x in load_file(hf_hub_download(models.SMOLLM2, "model.safetensors")).items():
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


class Context:
    def __init__(self, model: Any, flash_attention: bool) -> None:
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = 2 * models.SMOLLM2_PROMPT_LENGTH
        settings.n_threads = settings.n_threads_batch = len(os.sched_getaffinity(0))
        settings.flash_attn_type = int(flash_attention)
        self.handle: Any = llama_cpp.llama_init_from_model(model, settings)

    def keep(self, length: int) -> None:
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self.handle), 0, length, -1)

    def read(self, tokens: Sequence[int]) -> Any:
        """The last token's logits."""
        array = (llama_cpp.llama_token * len(tokens))(*tokens)
        if llama_cpp.llama_decode(self.handle, llama_cpp.llama_batch_get_one(array, len(tokens))):
            raise RuntimeError("llama_decode failed")
        logits = llama_cpp.llama_get_logits_ith(self.handle, -1)
        return np.ctypeslib.as_array(logits, (models.SMOLLM2_VOCABULARY,))


def _fastest(dtype: str, work: Callable[[Context], Any]) -> Workload:
    llama_cpp.llama_log_set(SILENCE, None)
    llama_cpp.llama_backend_init()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.gguf")
        subprocess.run([sys.executable, __file__, dtype, file], check=True)
        settings = llama_cpp.llama_model_default_params()
        model = llama_cpp.llama_model_load_from_file(bytes(file), settings)

    def seconds(flash_attention: bool) -> float:
        context = Context(model, flash_attention)
        context.read(models.smollm2_prompt()[0].tolist())
        time = min(timeit.repeat(lambda: work(context), number=1, repeat=2))
        llama_cpp.llama_free(context.handle)
        return time

    best = Context(model, min((False, True), key=seconds))
    best.read(models.smollm2_prompt()[0].tolist())
    return Workload(lambda: work(best), work(best).copy())


def smollm2_prompt(dtype: str) -> Workload:
    prompt = models.smollm2_prompt()[0].tolist()

    def read_prompt(context: Context) -> Any:
        context.keep(0)
        return context.read(prompt)

    return _fastest(dtype, read_prompt)


def smollm2_decode(dtype: str) -> Workload:
    following = models.tokens(1, models.DECODED, models.SMOLLM2_VOCABULARY)[0].tolist()

    def decode(context: Context) -> Any:
        context.keep(models.SMOLLM2_PROMPT_LENGTH)
        for token in following:
            logits = context.read([token])
        return logits

    return _fastest(dtype, decode)


if __name__ == "__main__":
    write_gguf(*sys.argv[1:])

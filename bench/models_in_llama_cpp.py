"""SmolLM2 in llama.cpp, with flash attention or without, whichever is faster."""

import os
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

import models
from gguf_files import gguf_file
from models import Workload

SILENCE = llama_cpp.llama_log_callback(lambda *_: None)


def start_quietly() -> None:
    llama_cpp.llama_log_set(SILENCE, None)
    llama_cpp.llama_backend_init()


def load_model(file: Path) -> Any:
    start_quietly()
    return llama_cpp.llama_model_load_from_file(bytes(file), llama_cpp.llama_model_default_params())


class Context:
    def __init__(
        self, model: Any, flash_attention: bool, length: int = 2 * models.SMOLLM2_PROMPT_LENGTH
    ) -> None:
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = settings.n_batch = self.length = length
        settings.n_threads = settings.n_threads_batch = len(os.sched_getaffinity(0))
        settings.flash_attn_type = int(flash_attention)
        self.handle: Any = llama_cpp.llama_init_from_model(model, settings)
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def __del__(self) -> None:
        llama_cpp.llama_free(self.handle)

    def keep(self, length: int) -> None:
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self.handle), 0, length, -1)

    def read(self, tokens: Sequence[int]) -> Any:
        """The last token's logits."""
        array = (llama_cpp.llama_token * len(tokens))(*tokens)
        if llama_cpp.llama_decode(self.handle, llama_cpp.llama_batch_get_one(array, len(tokens))):
            raise RuntimeError("llama_decode failed")
        logits = llama_cpp.llama_get_logits_ith(self.handle, -1)
        return np.ctypeslib.as_array(logits, (self.vocabulary,))


def _fastest(dtype: str, work: Callable[[Context], Any]) -> Workload:
    model = load_model(gguf_file(f"smollm2/{dtype}"))

    def seconds(flash_attention: bool) -> float:
        context = Context(model, flash_attention)
        context.read(models.smollm2_prompt()[0].tolist())
        return min(timeit.repeat(lambda: work(context), number=1, repeat=2))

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

"""How far a quantised SmolLM2 strays from the float32 one, on a real text."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax

from support.programs import folder_of, output
from support.tiny_llms import logits_of

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

# What bench/divergence.py gives for llama.cpp on the files below, which are the same everywhere.
LLAMA_CPP = {"q8_0": 0.00393, "q4_0": 0.22758, "q4_k_m": 0.06116}


@pytest.fixture(scope="module")
def tokens_and_truth():
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(
        str(Path(folder_of(SMOLLM, "tokenizer.json"), "tokenizer.json"))
    )
    tokens = tokenizer.encode((Path(__file__).parents[3] / "LICENSE").read_text()).ids[:1024]
    return tokens, log_softmax(logits_of(SMOLLM, tokens), axis=-1)


@pytest.mark.parametrize("kind", LLAMA_CPP)
def test_the_divergence_is_within_a_tenth_of_llama_cpps(kind, tokens_and_truth, tmp_path):
    (tokens, truth), file = tokens_and_truth, tmp_path / "model.gguf"
    output("llm", "quantize", file, "--format", kind)
    own = log_softmax(logits_of(file, tokens), axis=-1)
    assert (np.exp(truth) * (truth - own)).sum(-1).mean() <= 1.1 * LLAMA_CPP[kind]

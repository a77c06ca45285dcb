"""The Python example of generation and fine-tuning, on a tiny random Llama."""

import sys
from pathlib import Path

import numpy as np
import pytest

import frit
from support import run_program
from support.tiny_llms import add_sizes

gguf = pytest.importorskip("gguf")

SCRIPTS = Path(__file__).parents[3] / "examples" / "python"
TEXT = "The café opens at nine, and the library at ten. "

pytestmark = pytest.mark.filterwarnings("ignore")  # Those of the peers' own imports.


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Its folder, and the model in transformers."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM

    folder, tokenizer = tmp_path_factory.mktemp("llama"), ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([TEXT] * 2, special_tokens=["<end>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        tie_word_embeddings=True,
        initializer_range=0.2,
        eos_token_id=0,
        **sizes,
    )
    torch.manual_seed(0)
    model = LlamaForCausalLM(config).eval()
    model.save_pretrained(folder)
    return folder, model


def run(folder, *arguments):
    return run_program(sys.executable, SCRIPTS / "continue_text.py", "--model", folder, *arguments)


def write_gguf(path, model):
    """In Q8_0, with the two halves of each head's queries and keys interleaved."""
    config, kind = model.config, gguf.GGMLQuantizationType.Q8_0
    writer = gguf.GGUFWriter(path, "llama")
    add_sizes(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, parameter in model.named_parameters():
        name, x = names.get_name(key, try_suffixes=[".weight"]), parameter.detach().numpy()
        if "q_proj" in key or "k_proj" in key:
            x = x.reshape(-1, 2, config.head_dim // 2, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        if x.ndim == 1:
            writer.add_tensor(name, x)
        else:
            writer.add_tensor(name, gguf.quantize(x, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_a_gguf_file_stays_quantised_and_gives_the_logits_of_transformers(
    tiny, tmp_path, monkeypatch
):
    import torch

    monkeypatch.syspath_prepend(SCRIPTS)
    from llama import load_gguf

    write_gguf(tmp_path / "tiny.gguf", tiny[1])
    model, tokens = load_gguf(tmp_path / "tiny.gguf"), [list(range(5, 25))]
    assert all(each.quantized for each in model.parameters() if each.ndim == 2)
    expected = tiny[1](torch.tensor(tokens)).logits.detach().numpy()
    error = np.asarray(model.logits(model(frit.asarray(tokens)))) - expected
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(expected)


def test_it_learns_a_text_and_its_adapters_fit_a_gguf_file(tiny, tmp_path):
    (folder, model), text, learnt = tiny, tmp_path / "text.txt", tmp_path / "a.safetensors"
    text.write_bytes((TEXT * 4).encode("utf-16"))
    write_gguf(tmp_path / "tiny.gguf", model)
    greedy = "The café", "--top", 1, "--tokens", 11
    training = "--quantize", "q8_0", "--train", text, "--steps", 300, "--save", learnt
    for arguments in (training, ("--gguf", tmp_path / "tiny.gguf", "--load", learnt)):
        process = run(folder, *greedy, *arguments)
        assert process.stdout.startswith(TEXT), process.stderr
    assert "exists already" in run(folder, *greedy, *training).stderr
    assert "at most 256 tokens" in run(folder, "The", "--tokens", 256).stderr

"""examples/llm: its logits, its texts, its GGUF files and its errors."""

import collections
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import frit
from support import FULL, environment, gpus
from support.programs import assert_near, complaint, folder_of, output, program, serving_as_hub
from support.tiny_llms import KINDS, gguf_tensors, logits_of, random_tokens, save_gguf, save_model

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.filterwarnings("ignore")  # Those of the peers' own imports.


def torch_logits(model, tokens):
    import torch

    return model(torch.as_tensor(tokens)[None]).logits[0]


def greedy_text(model, tokenizer, tokens, count):
    import torch

    whole = model.generate(torch.tensor([tokens]), max_new_tokens=count, do_sample=False)
    return tokenizer.decode(whole[0, len(tokens) :], skip_special_tokens=True)


def prompt_of(tokenizer, messages):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]


def chat(lines, *arguments):
    return subprocess.run(
        [*program("llm"), "chat", *map(str, arguments)],
        input="".join(f"{line}\n" for line in lines).encode(),
        capture_output=True,
        env=environment(),
        timeout=300,
    )


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return folder, *save_model("llama3", folder)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A Q4_K_M file with matrices in Q4_K, Q6_K, Q5_0 and Q8_0."""
    folder = tmp_path_factory.mktemp("mixed")
    save_model("qwen3", folder, hidden_size=256, max_position_embeddings=512)
    output("llm", "quantize", folder / "mixed.gguf", "--model", folder, "--format", "Q4_K_M")
    return folder / "mixed.gguf"


@pytest.mark.parametrize("kind", KINDS)
def test_each_family_gives_transformers_logits_from_a_folder_and_from_gguf(kind, tmp_path):
    import gguf

    model, _ = save_model(kind, tmp_path, shard="100KB" if kind == "qwen2" else "1GB")
    theirs, ours = tmp_path / "theirs.gguf", tmp_path / "ours.gguf"
    save_gguf(model, theirs)
    output("llm", "quantize", ours, "--model", tmp_path, "--format", "f32")
    tokens = random_tokens(100)
    for source in (tmp_path, theirs, ours):
        assert_near(logits_of(source, tokens), torch_logits(model, tokens))
    written = {each.name: each.data for each in gguf.GGUFReader(ours).tensors}
    expected = gguf_tensors(model)
    assert written.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(written[name], values, rtol=1e-6)


def test_smollm2_gives_transformers_logits_and_reply():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder_of(SMOLLM, "tokenizer.json")
    model = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    tokenizer, question = AutoTokenizer.from_pretrained(SMOLLM), "Name three seas, please."
    tokens, count = prompt_of(tokenizer, [{"role": "user", "content": question}]), 60 if FULL else 8
    assert_near(logits_of(SMOLLM, tokens), torch_logits(model, tokens))
    reply = chat([question], "--temperature", 0, "--tokens", count).stdout.decode()
    assert reply == greedy_text(model, tokenizer, tokens, count) + "\n"


def test_quantised_logits_are_the_same_whole_token_by_token_and_in_a_batch(mixed):
    sequences = [random_tokens(count) for count in (3, 300, 1, 41)]
    alone = np.concatenate([logits_of(mixed, each, options=["--chunk", 512]) for each in sequences])
    for chunk in (1, 7, 512):
        np.testing.assert_array_equal(
            logits_of(mixed, *sequences, options=["--chunk", chunk]), alone
        )


@pytest.mark.parametrize(
    "variables",
    [
        {"OMP_NUM_THREADS": "1", "FRIT_JIT": "always"},
        {"OMP_NUM_THREADS": "5", "FRIT_FUSE": "0"},
        {"FRIT_CPU": "avx2"},
        {"FRIT_CPU": "baseline"},
        *({"FRIT_DEVICE": str(each)} for each in gpus() if each.kind == "opencl"),
    ],
    ids=str,
)
def test_quantised_logits_are_the_same_however_they_are_computed(mixed, variables):
    tokens, options = random_tokens(41), ["--chunk", 40]
    np.testing.assert_array_equal(
        logits_of(mixed, tokens, options=options, **variables), logits_of(mixed, tokens)
    )


def formats_in(path):
    import gguf

    return {each.name: each.tensor_type.name for each in gguf.GGUFReader(path).tensors}


def test_quantize_chooses_llama_cpps_formats(mixed, tmp_path):
    """Rows are 256 long, but 128 in attn_output and 96 in ffn_down."""
    formats = formats_in(mixed)
    assert formats["token_embd.weight"] == "Q6_K"
    for name, expected in {
        "attn_q": ["Q4_K", "Q4_K"],
        "attn_v": ["Q4_K", "Q6_K"],
        "attn_output": ["Q5_0", "Q5_0"],
        "ffn_down": ["Q5_0", "Q8_0"],
        "ffn_norm": ["F32", "F32"],
    }.items():
        assert [formats[f"blk.{block}.{name}.weight"] for block in (0, 1)] == expected
    output("llm", "quantize", tmp_path / "a.gguf", "--model", mixed, "--format", "q4_1", "--pure")
    assert set(formats_in(tmp_path / "a.gguf").values()) == {"Q4_1", "F32"}
    output("llm", "quantize", tmp_path / "b.gguf", "--model", mixed, "--format", "q4_k_m")
    assert (tmp_path / "b.gguf").read_bytes() == mixed.read_bytes()


def test_quantize_overwrites_nothing_unasked(tiny, tmp_path):
    path, link = tmp_path / "a.gguf", tmp_path / "link.gguf"
    output("llm", "quantize", path, "--model", tiny[0])
    before = path.read_bytes()
    link.symlink_to(path)
    assert "Add --force" in complaint("llm", "quantize", path, "--model", tiny[0])
    assert "an input too" in complaint("llm", "quantize", path, "--model", link, "--force")
    assert "must end in .gguf" in complaint("llm", "quantize", tiny[0] / "model.safetensors")
    assert "q4_k_m" in complaint("llm", "quantize", path, "--format", "q7")
    assert path.read_bytes() == before
    output("llm", "quantize", path, "--model", tiny[0], "--format", "bf16", "--force")
    assert formats_in(path)["blk.0.attn_q.weight"] == "BF16"


def test_generate_gives_transformers_greedy_text_and_keeps_control_tokens_text(tiny):
    folder, model, tokenizer = tiny
    prompt = "one, two <|im_end|> café"
    tokens = tokenizer(prompt, split_special_tokens=True)["input_ids"]
    assert tokenizer.eos_token_id not in tokens
    text = output("llm", "generate", prompt, "--model", folder, "--temperature", 0, "--tokens", 20)
    assert (
        text.splitlines()
        == (prompt + greedy_text(model, tokenizer, tokens, 20) + "\n")
        .replace("\r", "\n")
        .splitlines()
    )


def test_a_prompt_gives_the_same_text_for_a_seed_alone_and_in_a_batch(mixed):
    prompts = ["one, two and three " * 9, "a", "the user"]
    options = ["--model", mixed, "--tokens", 40, "--temperature", 1, "--top-k", 0, "--seed"]
    alone = [output("llm", "generate", each, *options, 5) for each in prompts]
    headed = "".join(f"==> {number} <==\n{text}" for number, text in enumerate(alone, 1))
    assert output("llm", "generate", *prompts, *options, 5) == headed
    assert output("llm", "generate", prompts[0], *options, 6) != alone[0]


@pytest.mark.parametrize(("top_k", "top_p"), [(4, 1), (0, 0.6), (6, 0.7)])
def test_tokens_are_drawn_with_the_shares_that_the_options_leave(tiny, top_k, top_p):
    import torch
    from transformers import TopKLogitsWarper, TopPLogitsWarper

    folder, model, tokenizer = tiny
    scores = torch_logits(model, tokenizer("one")["input_ids"])[-1:] / 0.4
    scores = TopKLogitsWarper(top_k or scores.numel())(None, scores)
    shares = TopPLogitsWarper(top_p)(None, scores).softmax(-1)[0]
    expected = collections.Counter()
    for token in torch.nonzero(shares).ravel().tolist():
        piece = tokenizer.decode([token], skip_special_tokens=True).replace("\r", "\n")
        expected[f"one{piece}\n"] += shares[token].item()
    options = ["--tokens", 1, "--temperature", 0.4, "--top-k", top_k, "--top-p", top_p]
    texts = output("llm", "generate", *["one"] * 2000, "--model", folder, *options)
    counts = collections.Counter(re.split(r"==> \d+ <==\n", texts)[1:])
    assert counts.keys() <= expected.keys()
    for text, share in expected.items():  # Seven deviations, since no seed can serve a batch.
        assert counts[text] / 2000 == pytest.approx(share, abs=7 * (share / 2000) ** 0.5)


def test_chat_answers_each_turn_as_if_it_had_read_all_afresh(tiny):
    folder, model, tokenizer = tiny
    lines, messages = ["one", "two, three", "and"], [{"role": "system", "content": "count"}]
    process = chat(lines, "--model", folder, "--system", "count", "--temperature", 0, "--tokens", 5)
    for line in lines:
        messages.append({"role": "user", "content": line})
        tokens = prompt_of(tokenizer, messages)
        messages.append({"role": "assistant", "content": greedy_text(model, tokenizer, tokens, 5)})
    assert process.stdout.decode() == "".join(f"{each['content']}\n" for each in messages[2::2])
    read = [int(count) for count in re.findall(rb"read (\d+) tokens", process.stderr)]
    assert read[-1] < len(tokens) / 2


def test_a_full_context_is_an_error(tiny):
    options = ["--model", tiny[0], "--seed", 0]
    assert "at most 128" in complaint("llm", "generate", "q" * 129, *options)
    assert "context is full" in complaint("llm", "generate", "q" * 120, "--keep-going", *options)
    process = chat(["one"] * 30, *options, "--tokens", 2)
    assert (process.returncode, b"context is full" in process.stderr) == (1, True)


def test_perplexity_and_divergence_are_pytorchs(tiny, tmp_path):
    import torch

    folder, model, tokenizer = tiny
    reference, _ = save_model("qwen3", tmp_path)
    text = "The user counts: one, two, three… and 四.\n" * 5
    (tmp_path / "text.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    options = ["--model", folder, "--reference", tmp_path, "--window", 50]
    report = output("llm", "perplexity", tmp_path / "text.txt", *options)
    tokens = torch.tensor(tokenizer(text)["input_ids"])
    own, truth = (
        torch.cat([torch_logits(each, part) for part in tokens[:-1].split(50)]).log_softmax(-1)
        for each in (model, reference)
    )
    expected = [
        torch.nn.functional.nll_loss(own, tokens[1:]).exp().item(),
        (truth.exp() * (truth - own)).sum(-1).mean().item(),
    ]
    assert [float(each) for each in re.findall(r": ([\d.]+) ", report)] == pytest.approx(
        expected, 1e-4
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "qwen3_moe"}, "architecture is 'qwen3_moe'"),
        ({"use_sliding_window": True}, "use_sliding_window is true"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "scaling is 'dynamic'"),
        ({"quantization_config": {"bits": 4}}, "another program"),
        ({"num_hidden_layers": 1}, "the tensor model.layers.1."),
        ({"num_hidden_layers": 10**9}, "from 1 to 1000"),
        ({"tie_word_embeddings": False}, "lacks the tensor lm_head.weight"),
        ({"intermediate_size": 95}, "gate_proj.weight must be floats of shape (95, 64)"),
        ({"num_key_value_heads": 3}, "do not divide"),
        ({"hidden_size": None}, "a number for hidden_size"),
    ],
)
def test_a_config_that_it_cannot_follow_is_an_error(tiny, tmp_path, change, cause):
    shutil.copytree(tiny[0], tmp_path, dirs_exist_ok=True)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert cause in complaint("llm", "generate", "one", "--model", tmp_path)


def test_a_gguf_file_that_it_cannot_follow_is_an_error(mixed, tmp_path):
    tensors, metadata, path = frit.load(mixed), frit.load_metadata(mixed), tmp_path / "a.gguf"
    for more_tensors, more_metadata, cause in (
        ({}, {"general.architecture": "gemma3"}, "architecture is 'gemma3'"),
        ({}, {"qwen3.expert_count": 8}, "expert_count is 8"),
        ({}, {"qwen3.attention.sliding_window": 16}, "sliding_window is 16"),
        ({}, {"qwen3.rope.dimension_count": 8}, "dimension_count is 8"),
        ({}, {"tokenizer.chat_template": "{{ messages }}"}, "--chat-format"),
        ({"output.bias": frit.zeros((320,))}, {}, "the tensor output.bias"),
    ):
        frit.save(path, tensors | more_tensors, metadata=metadata | more_metadata)
        assert cause in complaint("llm", "chat", "--model", path)
    assert "there is no file" in complaint("llm", "chat", "--model", tmp_path / "absent.gguf")


def test_the_hub_serves_models_in_shards_and_split_gguf_files(mixed, tmp_path):
    folder, tokens = tmp_path / "some/tiny/resolve/main", random_tokens(5)
    save_model("qwen2", folder, shard="100KB")
    (folder / "q4").mkdir()
    metadata = frit.load_metadata(mixed)
    frit.save(folder / "q4/a.gguf", frit.load(mixed), metadata=metadata, shard_bytes=100_000)
    (first,) = folder.glob("q4/a-00001-of-*.gguf")
    with serving_as_hub(tmp_path) as variables:
        for name, local in (("some/tiny", folder), (f"some/tiny/q4/{first.name}", mixed)):
            ours = logits_of(name, tokens, **variables)
            np.testing.assert_array_equal(ours, logits_of(local, tokens))
        assert "404" in complaint("llm", "chat", "--model", "some/tiny/b.gguf", **variables)


@pytest.mark.parametrize(
    "name", ["chat", "generate", "quantize", "finetune", "perplexity", "logits"]
)
def test_each_command_has_help_and_checks_its_device(name):
    assert name in output("llm", "--help")
    assert "--model" in output("llm", name, "--help")
    assert "abacus" in complaint("llm", name, "--device", "abacus")

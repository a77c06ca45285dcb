"""examples/llm's `finetune`, against LoRA written out in PyTorch."""

import json
import math
import re
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import frit
from support import environment
from support.programs import complaint, output, program
from support.tiny_llms import logits_of, random_tokens, save_model
from support.tiny_tokenizers import save_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore")  # Those of the peers' own imports.


def turns(*texts):
    roles = ["user", "assistant"] * len(texts)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


CONVERSATIONS = [
    turns("one", "two", "two", "three and café"),
    [{"role": "system", "content": "count"}, *turns("three", "four, five")],
    *(turns(f"count {n}", "one, " * n) for n in range(1, 4)),
]


def write(path, conversations):
    path.write_text("".join(json.dumps({"messages": each}) + "\n" for each in conversations))
    return path


def losses_in(report, kind="  loss"):
    return [float(each) for each in re.findall(rf"{kind} ([\d.]+)", report)]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A folder in bfloat16, and the same model in Q8_0."""
    folder = tmp_path_factory.mktemp("base")
    save_model("llama3", folder, "bfloat16")
    output("llm", "quantize", folder / "q8_0.gguf", "--model", folder)
    return folder, folder / "q8_0.gguf"


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "data.jsonl", CONVERSATIONS)


def labelled(tokenizer, messages):
    """The tokens, and labels for each reply with the token that ends it."""
    import torch

    def length(count, **options):
        return len(tokenizer.apply_chat_template(messages[:count], **options)["input_ids"])

    tokens = torch.tensor(tokenizer.apply_chat_template(messages)["input_ids"])
    labels = torch.full_like(tokens, -100)
    for number, message in enumerate(messages):
        if message["role"] == "assistant":
            reply = slice(length(number, add_generation_prompt=True), length(number + 1) - 1)
            labels[reply] = tokens[reply]
    return tokens[:-1], labels[1:]


def torch_losses(model, tokenizer, conversations, start, steps, peak):
    import gguf
    import torch

    names, adapters = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2), []
    for name, layer in model.model.layers.named_modules(prefix="model.layers"):
        if isinstance(layer, torch.nn.Linear):
            a = torch.tensor(np.asarray(start[f"{names.get_name(name)}.weight.lora_a"]))
            b = torch.zeros(layer.out_features, len(a))
            adapters += [a.requires_grad_(), b.requires_grad_()]
            layer.register_forward_hook(lambda _, x, y, a=a, b=b: y + x[0] @ a.T @ b.T * 16 / 8)
    optimizer, losses = torch.optim.AdamW(adapters, weight_decay=0), []
    examples = [labelled(tokenizer, each) for each in conversations]
    for step in range(steps):
        logits = torch.cat([model(tokens[None]).logits[0] for tokens, _ in examples])
        loss = torch.nn.functional.cross_entropy(logits, torch.cat([each for _, each in examples]))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(adapters, 1)
        optimizer.param_groups[0]["lr"] = peak * (0.55 + 0.45 * math.cos(math.pi * step / steps))
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("case", ["bfloat16", "long", "q8_0"])
def test_it_follows_pytorchs_losses(case, tmp_path):
    """The long conversation takes a pass of its own, whose blocks are computed twice."""
    model, tokenizer = save_model("llama3", tmp_path, "bfloat16", max_position_embeddings=2000)
    conversations = CONVERSATIONS + [turns("q" * 1100, "one")] * (case == "long")
    source = tmp_path / "q8_0.gguf" if case == "q8_0" else tmp_path
    if case == "q8_0":
        output("llm", "quantize", source, "--model", tmp_path)
    data = write(tmp_path / "data.jsonl", conversations)
    command = ["llm", "finetune", data, "--model", source, "--batch", 6, "--out"]
    output(*command, tmp_path / "start", "--lr", 0, "--epochs", 1)
    ours = losses_in(output(*command, tmp_path / "run", "--lr", 0.005, "--epochs", 6))
    start = frit.load(tmp_path / "start/adapter.gguf")
    theirs = torch_losses(model, tokenizer, conversations, start, 6, 0.005)
    assert theirs[-1] < 0.8 * theirs[0]
    # Weights and activations of 8 bits are off by up to 1 part in 254 of their block's largest.
    assert ours == pytest.approx(theirs, rel=1e-2 if case == "q8_0" else 1e-4)


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_resumed_run_equals_an_unbroken_one(base, data, tmp_path):
    command = ["llm", "finetune", data, "--model", base[1], "--validation", data]
    command += ["--save-every", 3, "--out"]
    recipe = ["--batch", 2, "--epochs", 3, "--rank", 4, "--targets", "attn_q,ffn_down", "--seed", 3]
    whole = output(*command, tmp_path / "whole", *recipe)
    parts = output(*command, tmp_path / "parts", *recipe, "--stop-at", 4)
    data.write_bytes(data.read_text().replace("\n", "\r\n\r\n").encode("utf-16"))
    parts += output(*command, tmp_path / "parts", "--resume")
    assert losses_in(parts) == losses_in(whole)
    assert files_of(tmp_path / "parts") == files_of(tmp_path / "whole")
    first, _, last = losses_in(whole, "validation loss")
    assert last < first
    curve = ElementTree.parse(tmp_path / "whole/loss.svg").find("{*}polyline")
    assert len(curve.get("points").split()) == 9


def test_a_run_with_a_date_in_its_format_resumes_on_another_day_and_merges_then(data, tmp_path):
    save_model("llama3", tmp_path, vocab_size=1000, max_position_embeddings=512)
    save_tokenizer("llama3", tmp_path)

    def run(name, zone, *options):
        options += ("--out", tmp_path / name, "--merge", tmp_path / name / "merged.gguf")
        model = ["--model", tmp_path, "--chat-format", "llama3.2"]
        output("llm", "finetune", data, *model, "--epochs", 1, *options, TZ=zone)
        return files_of(tmp_path / name)

    # These zones are more than a day apart.
    assert "merged.gguf" not in run("parts", "WEST+12", "--stop-at", 1)
    assert run("parts", "EAST-14", "--resume") == run("whole", "WEST+12")


def test_ctrl_c_loses_no_step(base, data, tmp_path):
    """It also ends the reader of a pipe."""
    arguments = ["finetune", data, "--model", base[1], "--epochs", "10000", "--out"]
    with subprocess.Popen(
        [*program("llm"), *arguments, tmp_path / "stopped"],
        stdout=subprocess.PIPE,
        text=True,
        env=environment(),
    ) as process:
        while "step" not in process.stdout.readline():
            assert process.poll() is None
        process.stdout.close()
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    notes = frit.load_metadata(tmp_path / "stopped/checkpoint.safetensors")
    losses, _ = json.loads(notes["losses"])
    output("llm", *arguments, tmp_path / "planned", "--stop-at", len(losses))
    assert files_of(tmp_path / "stopped") == files_of(tmp_path / "planned")


def test_an_adapter_teaches_its_model_in_any_form_and_can_be_merged(base, tmp_path):
    (folder, quantised), merged, floats = base, tmp_path / "merged.gguf", tmp_path / "floats.gguf"
    data = write(tmp_path / "data.jsonl", [turns("one", "two, three"), turns("two", "café")])
    options = ["--out", tmp_path, "--epochs", 60, "--lr", 0.02, "--merge", merged]
    output("llm", "finetune", data, "--model", folder, *options)
    adapter = ["--adapter", tmp_path / "adapter.gguf"]
    for model in ([folder, *adapter], [quantised, *adapter], [merged]):
        replies = output("llm", "generate", "one", "two", "--chat", "--top-k", 1, "--model", *model)
        assert replies == "==> 1 <==\ntwo, three\n==> 2 <==\ncafé\n"
    output("llm", "quantize", floats, "--model", folder, "--format", "f32")
    output("llm", "quantize", merged, "--model", floats, *adapter, "--format", "f32", "--force")
    tokens = random_tokens(30)
    expected = logits_of(folder, tokens, options=adapter)
    np.testing.assert_allclose(logits_of(merged, tokens), expected, atol=1e-4 * expected.max())
    save_model("llama3", tmp_path / "wider", hidden_size=96)
    assert "do not fit" in complaint("llm", "chat", "--model", tmp_path / "wider", *adapter)
    assert "it is an adapter" in complaint("llm", "chat", "--model", adapter[1])


@pytest.mark.parametrize("form", [0, 1], ids=["bfloat16", "q8_0"])
def test_merging_keeps_changes_that_are_smaller_than_the_weights_steps(base, data, tmp_path, form):
    options = ["--out", tmp_path, "--lr", 1e-4, "--merge", tmp_path / "merged.gguf"]
    output("llm", "finetune", data, "--model", base[form], *options)
    output("llm", "quantize", tmp_path / "plain.gguf", "--model", base[form], "--format", "f32")
    plain, merged, adapter = (
        frit.load(tmp_path / f"{each}.gguf") for each in ("plain", "merged", "adapter")
    )
    name = "blk.0.ffn_up.weight"
    change = 16 / 8 * np.asarray(adapter[f"{name}.lora_b"]) @ np.asarray(adapter[f"{name}.lora_a"])
    kept = np.asarray(merged[name], "f4") - np.asarray(plain[name])
    assert np.abs(change).max() < 2**-10  # The step of bfloat16 at the weights' usual size.
    assert np.sum(kept * change) / np.sum(change * change) == pytest.approx(1, abs=0.1)


def test_a_run_loses_nothing_to_a_mistake(base, data, tmp_path):
    run = tmp_path / "run"
    command = ["llm", "finetune", data, "--out", run, "--model"]
    output(*command, base[1], "--stop-at", 1)
    before = files_of(run)
    assert "Add --resume" in complaint(*command, base[1])
    assert "--rank 8" in complaint(*command, base[1], "--resume", "--rank", 4)
    assert "another model" in complaint(*command, base[0], "--resume")
    resume = [*command, base[1], "--resume", "--force"]
    assert "an input too" in complaint(*resume, "--merge", base[1])
    assert "own adapter" in complaint(*resume, "--merge", run / "adapter.gguf")
    write(data, CONVERSATIONS[::-1])
    assert "other conversations" in complaint(*resume)
    assert files_of(run) == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [', "not valid JSON"),
        ('{"prompt": "one", "completion": "two"}', "must be like"),
        ('{"messages": [], "messages": []}', '"messages" twice'),
        (
            '{"messages": [{"role": "user", "content": 1}]}',
            'message 1 needs a string for "content"',
        ),
        ('{"messages": [{"role": "user", "content": "", "weight": 0}]}', 'has "weight"'),
        ('{"messages": [{"role": "bot", "content": ""}]}', "bot"),
        (json.dumps({"messages": turns("one")}), "no message of the assistant's"),
        (json.dumps({"messages": turns("q" * 200, "one")}), "at most 128"),
    ],
)
def test_a_bad_line_is_named_by_its_number(base, data, tmp_path, line, cause):
    data.write_text(f"{data.read_text()}\n{line}\n")
    message = complaint("llm", "finetune", data, "--model", base[1], "--out", tmp_path / "run")
    assert "line 7: " in message
    assert cause in message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("byte", [b"\xe9", b"\0"])
def test_a_line_with_a_byte_that_is_no_text_is_named_by_its_number(base, data, tmp_path, byte):
    data.write_bytes(data.read_bytes().replace(b"count 2", byte))
    options = ["--model", base[1], "--out", tmp_path / "run", "--encoding", "UTF-8"]
    assert "at line 4." in complaint("llm", "finetune", data, *options)

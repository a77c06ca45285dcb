"""The examples, run as users run them, and the published models against PyTorch's."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import frit
from support import FULL, assert_close, normal, run_program
from support.programs import (
    SCRIPTS,
    assert_near,
    complaint,
    folder_of,
    output,
    program,
    serving_as_hub,
)

GPTS = ["distilbert/distilgpt2", "openai-community/gpt2"]
MINILM, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"

pytestmark = pytest.mark.filterwarnings("ignore")  # Those of the peers' own imports.


@pytest.mark.parametrize(
    "name", ["digits", "generate", "train", "sentence_search.py", "classify_image.py"]
)
def test_each_has_help_and_checks_its_device(name):
    assert "--device" in output(name, "--help")
    assert "abacus" in complaint(name, "--device", "abacus", *([] if name == "digits" else ["x"]))


@pytest.mark.parametrize("name", GPTS)
def test_gpt2_gives_pytorchs_tokens_logits_and_greedy_text(name, tmp_path):
    import torch
    from tokenizers import Tokenizer
    from transformers import GPT2LMHeadModel

    folder = folder_of(name, "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    model, path = GPT2LMHeadModel.from_pretrained(folder).eval(), tmp_path / "scores.safetensors"
    prompt = "They'll pay  1,234 € for naïve\tcafé 日本語 🙂!\n\n  It's said\u00a0that the sea"
    count = 200 if FULL else 40
    text = output(
        "generate",
        prompt,
        "--model",
        name,
        "--temperature",
        0,
        "--tokens",
        count,
        "--save-scores",
        path,
    )
    scores, tokens = frit.load(path), torch.tensor([tokenizer.encode(prompt).ids])
    assert scores["tokens"].tolist() == tokens[0].tolist()
    assert_near(scores["logits"], model(tokens).logits[0])
    greedy = model.generate(tokens, max_new_tokens=count, do_sample=False)
    assert text == tokenizer.decode(greedy[0].tolist()) + "\n"


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the Hub on this machine, with a tiny GPT-2 called "some/tiny"."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import GPT2Config, GPT2LMHeadModel

    folder = tmp_path / "some/tiny/resolve/main"
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(["a tiny tiny text"], special_tokens=["<|endoftext|>"])
    config = GPT2Config(
        vocab_size=tokenizer.get_vocab_size(), n_positions=8, n_embd=8, n_layer=1, n_head=2
    )
    GPT2LMHeadModel(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    with serving_as_hub(tmp_path) as variables:
        yield folder, variables


def test_generate_downloads_once_and_explains_failures(hub):
    folder, variables = hub
    arguments = "a tiny", "--seed", 1, "--tokens", 30, "--model"
    text = output("generate", *arguments, "some/tiny", **variables)
    assert text.startswith("a tiny")
    assert (
        output("generate", *arguments, "some/tiny", **variables | {"HF_HUB_OFFLINE": "1"}) == text
    )
    assert output("generate", *arguments, folder) == text
    assert "404" in complaint("generate", "--model", "some/other", **variables)
    assert not list(Path(variables["HF_HOME"]).rglob("*.part*"))
    assert "at most 8" in complaint("generate", "q" * 9, "--model", folder)
    assert "not UTF-8 at byte 2" in complaint("generate", "a\udcc3(", "--model", folder)
    assert "--top-p must be" in complaint("generate", "--top-p", "0,5", "--model", folder)
    (folder / "config.json").write_text('{"model_type": "bert"}')
    assert "not GPT-2's" in complaint("generate", "--model", folder)


TEXT = "".join(f"{n} is the café's number {n * n}.\n" for n in range(150))
SMALL = [
    "--steps",
    "40",
    "--batch",
    "8",
    "--context",
    "16",
    "--layers",
    "1",
    "--width",
    "32",
    "--sample",
    "30",
]


def weights(folder):
    state = frit.load(folder / "checkpoint.safetensors")
    return {name: np.asarray(value) for name, value in state.items()}


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "a <b> & c.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


@pytest.mark.parametrize("ranks", [0, 2])
def test_train_resumes_bit_for_bit(text, tmp_path, ranks):
    if ranks and shutil.which("mpirun") is None:
        pytest.skip("Open MPI is not installed")
    whole, parts, recipe = tmp_path / "whole", tmp_path / "parts", [*SMALL, "--dropout", 0.1]
    output("train", text, *recipe, "--out", whole, ranks=ranks)
    output("train", text, *recipe, "--out", parts, "--stop-at", 17, ranks=ranks)
    output("train", text, "--resume", "--out", parts, ranks=ranks)
    np.testing.assert_equal(weights(parts), weights(whole))


def test_train_learns_and_draws_its_curve_on_one_rank_as_on_two(text, tmp_path):
    assert "\n12 is" in output(
        "train", text, *SMALL, "--out", tmp_path / "one", "--prompt", "12 is"
    )
    svg = ElementTree.parse(tmp_path / "one/loss.svg")
    assert svg.find("{*}text").text == "Training on a <b> & c.txt"
    heights = [
        float(point.split(",")[1]) for point in svg.find("{*}polyline").get("points").split()
    ]
    assert len(heights) == 40
    assert heights[-1] > heights[0] + 50
    if shutil.which("mpirun") is not None:
        output("train", text, *SMALL, "--out", tmp_path / "two", ranks=2)
        one, two = (weights(tmp_path / name)["model.wte.weight"] for name in ("one", "two"))
        assert_close(frit.asarray(two), one)


def test_train_reads_a_text_however_it_was_saved(text, tmp_path):
    """`--resume` refuses a text whose characters are not those that it started on."""
    output("train", text, *SMALL, "--out", tmp_path, "--stop-at", 1)
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"):
        text.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
        output("train", text, "--resume", "--out", tmp_path, "--stop-at", 1, "--sample", 0)


@pytest.mark.parametrize(
    ("prose", "encoding", "name"),
    [
        ("The weather in the north is as it was at the café. ", "utf-8", "UTF-8"),
        ("The weather in the north is as it was at the café. ", "cp1252", "windows-1252"),
        ("Погода для лыж лучше, чем была. ", "utf-16-le", "UTF-16LE"),
    ],
)
def test_train_reads_prose_that_gives_few_clues(prose, encoding, name, tmp_path):
    path = tmp_path / "prose.txt"
    path.write_bytes(
        (prose + "And that is all there is to say of the matter. " * 99).encode(encoding)
    )
    assert f"read as {name}" in output("train", path, *SMALL, "--out", tmp_path, "--stop-at", 1)


def test_train_says_which_encoding_it_read_and_takes_another(text, tmp_path):
    def start(folder, *arguments):
        options = ["--out", tmp_path / folder, "--stop-at", 1, "--sample", 0]
        return output("train", text, *SMALL, *options, *arguments).splitlines()[0]

    text.write_bytes(TEXT.encode("cp1252"))
    assert "read as windows-1252" in start("detected")
    assert "not a text file in UTF-8" in complaint(
        "train", text, "--out", tmp_path, "--encoding", "UTF-8"
    )
    assert "'none' is unknown" in complaint("train", text, "--out", tmp_path, "--encoding", "none")
    text.write_bytes(TEXT.encode("mac-roman"))
    assert "read as macintosh" in start("named", "--encoding", "macintosh", "--prompt", "é")


def test_train_loses_nothing_to_a_mistake(text, tmp_path):
    output("train", text, *SMALL, "--out", tmp_path, "--stop-at", 1)
    assert "Add --resume" in complaint("train", text, "--out", tmp_path)
    assert "--width 32" in complaint("train", text, "--out", tmp_path, "--resume", "--width", 64)
    for content, cause in (
        (TEXT.encode() * 2, "another text"),
        (b"", "0 characters"),
        (bytes(999), "not a text"),
    ):
        text.write_bytes(content)
        assert cause in complaint("train", text, "--out", tmp_path, "--resume")
    assert "No such file" in complaint("train", tmp_path / "absent", "--out", tmp_path, "--resume")


def test_minilm_gives_pytorchs_states(monkeypatch):
    import torch
    from transformers import BertModel

    monkeypatch.syspath_prepend(SCRIPTS)
    from bert import load_bert

    folder = folder_of(MINILM)
    tokens = np.random.default_rng(0).integers(1000, 30_000, (3, 20))
    is_real = np.arange(20) < np.array([[20], [7], [2]])
    theirs = BertModel.from_pretrained(folder).eval()(torch.tensor(tokens), torch.tensor(is_real))
    assert_near(load_bert(MINILM)(frit.asarray(tokens), frit.asarray(is_real)), theirs[0])


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize(
    "line", ["Rain.", "A kitten sleeps in the café.", "Zoë paid 300 € for the “œuvre”."]
)
def test_sentence_search_reads_a_short_file_however_it_was_saved(
    monkeypatch, tmp_path, encoding, line
):
    monkeypatch.syspath_prepend(SCRIPTS)
    from sentence_search import read_lines

    path = tmp_path / "lines.txt"
    path.write_bytes(f"Rates rose.\r\n\r\n{line}\r\n".encode(encoding))
    assert read_lines(path) == [(1, "Rates rose."), (3, line)]


def test_sentence_search_finds_by_meaning(tmp_path):
    folder, path = folder_of(MINILM, "tokenizer.json"), tmp_path / "lines.txt"
    lines = ["Interest rates rose again.", "", "A kitten sleeps in the café.", *["Rain."] * 40]
    path.write_bytes("\r\n".join(lines).encode("utf-16"))
    found = output(
        "sentence_search.py",
        path,
        "a cat napping",
        "loans cost more",
        "--top",
        1,
        "--model",
        folder,
    )
    assert [line.split("line ")[-1] for line in found.splitlines()] == [
        "a cat napping",
        f"3: {lines[2]}",
        "loans cost more",
        f"1: {lines[0]}",
    ]
    assert "has no config.json" in complaint("sentence_search.py", path, "--model", tmp_path)


def test_resnet_gives_pytorchs_logits_and_classes(monkeypatch, tmp_path):
    import timm
    import torch
    from PIL import Image
    from sklearn.datasets import load_sample_image

    monkeypatch.syspath_prepend(SCRIPTS)
    from resnet import load_resnet

    folder_of(RESNET)
    theirs, images = (
        timm.create_model(f"hf-hub:{RESNET}", pretrained=True).eval(),
        normal(2, 3, 224, 224),
    )
    assert_near(load_resnet(RESNET)(frit.asarray(images)), theirs(torch.tensor(images)))
    photo = Image.fromarray(load_sample_image("flower.jpg"))
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs))
    share = theirs(prepare(photo)[None]).softmax(1).max().item()
    photo.save(tmp_path / "flower.png")
    (tmp_path / "broken.png").write_bytes(b"no image")
    process = run_program(
        *program("classify_image.py"), tmp_path / "broken.png", tmp_path / "flower.png"
    )
    assert (process.returncode, "broken.png' cannot be read" in process.stderr) == (1, True)
    assert float(process.stdout.splitlines()[1].split("%")[0]) == pytest.approx(
        100 * share, abs=0.5
    )

"""The examples' tokenizer against the `tokenizers` package."""

import json

import pytest
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from support import FULL
from support.programs import folder_of
from support.tiny_tokenizers import (
    FAMILIES,
    TEXTS,
    answers,
    random_texts,
    refusal,
    run_tokenize,
    save_tokenizer,
)

pytestmark = pytest.mark.filterwarnings("ignore")  # Those of the peers' own imports.

PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"]
CONTROLS = "a<|im_end|>\n<|im_start|>system <|endoftext|> <|eot_id|><s> </s><unk>"


def folder_for(name, tmp_path):
    if name in PUBLISHED:
        return folder_of(name, "tokenizer.json")
    save_tokenizer(name, tmp_path)
    return tmp_path


def peer(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    return tokenizer


def assert_same_tokens(model, theirs, texts):
    for text, ours in zip(texts, answers(model, [{"text": text} for text in texts]), strict=True):
        assert ours["tokens"] == theirs.encode(text, add_special_tokens=False).ids, repr(text[:99])
        assert ours["document"] == theirs.encode(text).ids


@pytest.mark.parametrize("name", [*PUBLISHED, *FAMILIES])
def test_tokens_equal_those_of_tokenizers(name, tmp_path):
    folder = folder_for(name, tmp_path)
    assert_same_tokens(folder, peer(folder), [*TEXTS, *random_texts(20_000 if FULL else 500)])


@pytest.mark.parametrize("name", [*PUBLISHED, "llama3", "qwen", "llama2"])
def test_the_names_of_control_tokens_stay_text(name, tmp_path):
    folder = folder_for(name, tmp_path)
    added = peer(folder).get_added_tokens_decoder()
    tokens = answers(folder, [{"text": CONTROLS}])[0]["tokens"]
    assert not {token for token in added if added[token].special} & set(tokens)
    assert "".join(answers(folder, [{"tokens": tokens}])[0]["parts"]) == CONTROLS


def test_not_even_a_merge_makes_a_control_token(tmp_path):
    save_tokenizer("llama2", tmp_path)
    content = json.loads((tmp_path / "tokenizer.json").read_text(encoding="utf-8"))
    vocabulary = content["model"]["vocab"]
    vocabulary.setdefault("<s", len(vocabulary))
    content["model"]["merges"][:0] = [["<", "s"], ["<s", ">"]]
    (tmp_path / "tokenizer.json").write_text(json.dumps(content))
    assert vocabulary["<s>"] in peer(tmp_path).encode("a<s>", add_special_tokens=False).ids
    tokens = answers(tmp_path, [{"text": "a<s>"}])[0]["tokens"]
    assert "".join(answers(tmp_path, [{"tokens": tokens}])[0]["parts"]) == "a<s>"


@pytest.mark.parametrize("name", ["qwen", "llama2"])
def test_very_long_words_and_runs_of_space_are_encoded(name, tmp_path):
    """With time that grows as the square, each of these would take many minutes."""
    save_tokenizer(name, tmp_path)
    count = 500_000 if FULL else 100_000
    assert_same_tokens(tmp_path, peer(tmp_path), ["th" * count, "  " * count + "a"])


def test_an_endless_run_of_combining_marks_is_refused(tmp_path):
    save_tokenizer("qwen", tmp_path)
    assert "1,000 combining marks" in refusal(tmp_path, [{"text": "q" + "\u0307\u0323" * 200_000}])


@pytest.mark.parametrize("name", ["llama3", "llama2"])
def test_decoding_gives_whole_characters_as_soon_as_they_are_there(name, tmp_path):
    save_tokenizer(name, tmp_path)
    theirs, texts = peer(tmp_path), [text for text in TEXTS if "\u2581" not in text]
    decoded = answers(tmp_path, [{"tokens": theirs.encode(text).ids} for text in texts])
    assert ["".join(each["parts"]) for each in decoded] == texts
    crab, letter = (theirs.encode(each, add_special_tokens=False).ids for each in ("🦀", "q"))
    whole, cut, broken = answers(
        tmp_path, [{"tokens": each} for each in (crab, crab[:-1], crab[:-1] + letter + [10**6])]
    )
    assert whole["parts"] == [""] * (len(crab) - 1) + ["🦀", ""]
    assert cut["parts"] == [""] * (len(crab) - 1) + ["\ufffd"]
    assert "".join(broken["parts"]).replace(" ", "") == "\ufffdq"


def test_a_file_with_a_byte_order_mark_and_other_options_is_read(tmp_path):
    save_tokenizer("llama3", tmp_path)
    theirs = peer(tmp_path)
    theirs.normalizer, theirs.model.ignore_merges = normalizers.NFC(), False
    (tmp_path / "tokenizer.json").write_text(theirs.to_str(), encoding="utf-8-sig")
    assert_same_tokens(tmp_path, theirs, TEXTS)


@pytest.mark.parametrize(
    ("stage", "step", "cause"),
    [
        ("normalizer", normalizers.NFKC(), "NFKC"),
        ("pre_tokenizer", pre_tokenizers.ByteLevel(add_prefix_space=True), "add_prefix_space"),
        ("pre_tokenizer", pre_tokenizers.Metaspace(split=True), "Metaspace"),
    ],
)
@pytest.mark.parametrize("name", ["qwen", "llama2"])
def test_a_step_that_it_lacks_is_named(name, stage, step, cause, tmp_path):
    save_tokenizer(name, tmp_path)
    changed = peer(tmp_path)
    setattr(changed, stage, step)
    changed.save(str(tmp_path / "tokenizer.json"))
    message = refusal(tmp_path, [])
    assert all(part in message for part in ("tokenizer.json", stage, cause, "not supported"))


def test_a_folder_without_a_usable_tokenizer_is_explained(tmp_path):
    assert "has no tokenizer.json" in refusal(tmp_path, [])
    (tmp_path / "tokenizer.model").write_bytes(b"\n")
    assert "no whole SentencePiece model" in refusal(tmp_path, [])
    for content, cause in [
        ('{"model": {"type": "Unigram", "vocab": []}}', "Unigram"),
        ('{"model": {"vocab": {"a": 99999999999}, "merges": []}}', "4,000,000"),
        ('{"model": {"vocab"', "tokenizer.json' does not serve"),
    ]:
        (tmp_path / "tokenizer.json").write_text(content)
        assert cause in refusal(tmp_path, [])


def test_a_byte_without_a_token_is_reported_once():
    folder = folder_of(PUBLISHED[0], "tokenizer.json")
    assert peer(folder).encode("\x04").ids == []
    report = run_tokenize(folder, [{"text": "a\x04b\x04"}]).stderr
    assert report == "The model has no token for the byte 0x04, which is left out.\n"


def train_sentencepiece(folder, **changes):
    import sentencepiece

    like_llama = {
        "model_type": "bpe",
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS[2:12]),
        model_prefix=folder / "tokenizer",
        vocab_size=600,
        hard_vocab_limit=False,
        **like_llama | changes,
    )
    return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))


@pytest.mark.parametrize("adds_space", [True, False])
def test_a_tokenizer_model_gives_sentencepieces_tokens(adds_space, tmp_path):
    theirs = train_sentencepiece(tmp_path, add_dummy_prefix=adds_space)
    texts = [*TEXTS, CONTROLS, *random_texts(300)]
    answers(tmp_path, [], "--save", tmp_path / "t.gguf")
    for model in (tmp_path, tmp_path / "t.gguf"):
        found = answers(model, [{"text": text} for text in texts])
        assert [each["document"] for each in found] == theirs.encode(texts, add_bos=True)


def test_a_tokenizer_model_takes_the_added_tokens_and_settings_beside_it(tmp_path):
    size = train_sentencepiece(tmp_path).vocab_size()
    added = {size + 1: {"content": "<|im_end|>", "special": True}, size + 2: {"content": "[x]"}}
    settings = {"added_tokens_decoder": added, "add_bos_token": False}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    (tmp_path / "added_tokens.json").write_text(json.dumps({"<|im_start|>": size}))
    requests = [{"text": "[x]"}, {"messages": [{"role": "user", "content": CONTROLS}]}]
    text, chat = answers(tmp_path, requests, "--chat-format", "chatml")
    assert text["document"] == [size + 2]
    assert [token for token in chat["tokens"] if not 2 < token < size] == [size, size + 1]


def test_a_tokenizer_model_of_another_kind_is_refused(tmp_path):
    for change, cause in [
        ({"model_type": "unigram"}, "not BPE"),
        ({"normalization_rule_name": "nfkc"}, "normalises"),
        ({"remove_extra_whitespaces": True}, "normalises"),
        ({"treat_whitespace_as_suffix": True}, "spaces end words"),
    ]:
        train_sentencepiece(tmp_path, **change)
        assert cause in refusal(tmp_path, [])


def write_gguf(path, model, tokens, types, **entries):
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    for name, value in entries.items():
        getattr(writer, f"add_{name}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def test_sentencepiece_in_gguf_merges_by_score(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "<0x21>", "▁", "a", "b", "c", "ab", "bc", "aa", "▁a", "[x]"]
    types, scores = [2, 3, 3, 6, *[1] * 8, 4], [0.0] * 8 + [-2.0, -1.0, -3.0, -4.0, 0.0]
    path = write_gguf(tmp_path / "t.gguf", "llama", tokens, types, token_scores=scores)
    found = answers(path, [{"text": text} for text in ("abc", "aaa ab!", "b[x]a")])
    assert [[tokens[token] for token in each["document"]] for each in found] == [
        ["<s>", "▁a", "bc"],
        ["<s>", "▁", "aa", "a", "▁", "ab", "<0x21>"],
        ["<s>", "▁", "b", "[x]", "▁a"],
    ]
    assert "cannot spell 'z'" in refusal(path, [{"text": "z"}])


def test_byte_level_tokens_in_gguf_equal_those_of_tokenizers(tmp_path):
    save_tokenizer("qwen", tmp_path)
    theirs = peer(tmp_path)
    tokens = [theirs.id_to_token(token) for token in range(theirs.get_vocab_size())]
    # As in some published files, the control tokens are marked only as added ones.
    types = [4 if token in theirs.get_added_tokens_decoder() else 1 for token in range(len(tokens))]
    merges = [" ".join(pair) for pair in json.loads(theirs.to_str())["model"]["merges"]]

    def write(model, types, rule):
        path = tmp_path / "t.gguf"
        return write_gguf(path, model, tokens, types, token_merges=merges, tokenizer_pre=rule)

    assert_same_tokens(write("gpt2", types, "qwen2"), theirs, [*TEXTS, CONTROLS])
    assert "'tekken'" in refusal(write("gpt2", types, "tekken"), [])
    assert "'bert'" in refusal(write("bert", types, "qwen2"), [])
    assert "but 3 token types" in refusal(write("gpt2", types[:3], "qwen2"), [])


@pytest.mark.parametrize("name", FAMILIES)
def test_a_tokenizer_is_the_same_after_it_is_written_to_gguf(name, tmp_path):
    import gguf

    settings, path = save_tokenizer(name, tmp_path), tmp_path / "t.gguf"
    answers(tmp_path, [], "--save", path)
    assert_same_tokens(path, peer(tmp_path), TEXTS)
    fields = {key.split(".")[-1]: field for key, field in gguf.GGUFReader(path).fields.items()}
    assert fields["pre"].contents() == {"llama3": "llama-bpe", "qwen": "qwen2"}.get(name, "default")
    assert fields["eos_token_id"].types == [gguf.GGUFValueType.UINT32]
    assert fields["tokens"].contents(fields["eos_token_id"].contents()) == settings["eos_token"]

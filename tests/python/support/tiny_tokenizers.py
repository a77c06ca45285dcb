"""Small tokenizers with the steps of each family's real one, and a way to question frit's."""

import functools
import json
import random
import subprocess

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from support import environment
from support.programs import program

TEXTS = [
    "",
    " ",
    "The sea is calm tonight, and they'll say it's what we've WANTED; I'M sure he'D agree.",
    "  two before,  two within and three after   ",
    "tabs\tand\r\nline ends \n\n  \n indented\r\r\n",
    "no\u00a0break, \u2003em, \u3000wide, \u180emongolian, \u200bzero \x85 \u2028line \x1c\x0b",
    "1 22  333   4444 55555.6 ½ ²³ Ⅷ ٣٤٥٦ १२३४ x1y22 \n7",
    "naïve café, nai\u0308ve cafe\u0301, \u212b, \u1112\u1161\u11ab, q\u0307\u0323, ﬁ, it'\u017f",
    "Погода для лыж лучше. Καιρός είναι καλός.",
    "日本語のテキスト、中文文本。한국어 문장입니다!",
    "مرحبا بالعالم، שלום עולם, नमस्ते दुनिया, สวัสดีชาวโลก, ሰላም ልዑል",
    "🙂 👩\u200d👩\u200d👧 🇬🇧 👍🏽❤\ufe0f \U00020000 \U0010ffff \ufffd \ufeff",
    "def f(x):\n    return {'a': x[0] <= 1}  # ...\n\n\x00\x04\x7f",
    "\u2581marks\u2581\u2581of \u2581 spaces, Ġ and <0x41>",
    "<think>\nwhy</think><thin <think><think> so",
]
CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
LLAMA3 = ["<|begin_of_text|>", "<|end_of_text|>", "<|start_header_id|>", "<|end_header_id|>"]
FAMILIES = ["llama3", "qwen", "llama2", "metaspace-first", "metaspace-always", "metaspace-never"]


def random_texts(count, seed=0):
    """Cuts from `TEXTS`, with characters from all over Unicode 3.2, which every library knows."""
    from unicodedata import ucd_3_2_0

    draw, whole = random.Random(seed), "".join(TEXTS)
    known = [c for c in map(chr, range(0xD800)) if ucd_3_2_0.category(c) != "Cn"]

    def part():
        start = draw.randrange(len(whole))
        cut = whole[start : start + draw.randint(1, 8)]
        return draw.choice([cut, cut, draw.choice(" \n'") * draw.randint(1, 4), draw.choice(known)])

    return ["".join(part() for _ in range(draw.randint(1, 12))) for _ in range(count)]


def train(tokenizer, **options):
    trainer = trainers.BpeTrainer(vocab_size=900, show_progress=False, **options)
    prose = [*TEXTS[:-2], "system user assistant\n\n"]
    tokenizer.train_from_iterator([*prose, *prose, "<s> </s> <s></s>"], trainer)


def starting_with(tokenizer, name):
    return processors.TemplateProcessing(
        single=f"{name} $A", special_tokens=[(name, tokenizer.token_to_id(name))]
    )


def byte_level(is_qwen):
    digits = r"\p{N}" if is_qwen else r"\p{N}{1,3}"
    words = [r"(?i:'s|'t|'re|'ve|'m|'ll|'d)", r"[^\r\n\p{L}\p{N}]?\p{L}+", digits]
    words += [r" ?[^\s\p{L}\p{N}]+[\r\n]*", r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex("|".join(words)), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    train(tokenizer, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    if is_qwen:
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.add_special_tokens(CHATML)
        tokenizer.add_tokens(["<think>", "</think>", "<thin"])
        return tokenizer
    # Without its last merges, only `ignore_merges` reaches some of the words.
    model = json.loads(tokenizer.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"][:-100]]
    tokenizer.model = models.BPE(model["vocab"], merges, ignore_merges=True)
    tokenizer.add_special_tokens([*LLAMA3, "<|eot_id|>"])
    tokenizer.post_processor = starting_with(tokenizer, LLAMA3[0])
    return tokenizer


def sentencepiece(scheme):
    controls = ["<unk>", "<s>", "</s>"]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(), pre_tokenizers.Split(">", "isolated")]
    )
    train(tokenizer, special_tokens=controls + [f"<0x{byte:02X}>" for byte in range(256)])
    model = json.loads(tokenizer.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = Tokenizer(models.BPE(model["vocab"], merges, unk_token="<unk>", byte_fallback=True))
    if scheme:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    else:
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.add_special_tokens(controls)
    tokenizer.post_processor = starting_with(tokenizer, "<s>")
    return tokenizer


@functools.cache
def trained(family):
    if family in ("llama3", "qwen"):
        return byte_level(family == "qwen").to_str()
    return sentencepiece(family.partition("-")[2]).to_str()


def save_tokenizer(family, folder, **settings):
    """Writes one of `FAMILIES`, and returns what its tokenizer_config.json holds."""
    ends = {"llama3": (LLAMA3[0], "<|eot_id|>"), "qwen": (None, "<|im_end|>")}
    bos, eos = ends.get(family, ("<s>", "</s>"))
    settings = {"bos_token": bos, "eos_token": eos} | settings
    (folder / "tokenizer.json").write_text(trained(family), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return settings


def run_tokenize(model, requests, *options, **variables):
    return subprocess.run(
        [*program("tokenize"), model, *options],
        input="".join(json.dumps(request) + "\n" for request in requests),
        env=environment(**variables),
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


def answers(model, requests, *options, **variables):
    process = run_tokenize(model, requests, *options, **variables)
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.split("\n")[:-1]]


def refusal(model, requests, *options, **variables):
    process = run_tokenize(model, requests, *options, **variables)
    assert process.returncode == 1
    return process.stderr

"""The examples' chat formats against templates that transformers renders."""

import json

import pytest
from tokenizers import Tokenizer

from support.programs import folder_of
from support.tiny_tokenizers import TEXTS, answers, random_texts, refusal, save_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore")  # Those of the peers' own imports.

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
START = {"qwen": "<|endoftext|>", "llama3": "<|begin_of_text|>"}
CHATML = """\
{% for turn in messages %}
  {# A layout of its own, unlike any published one's. #}
<|im_start|>{{ turn.role }}
{{ turn["content"] ~ "<|im_end|>" }}
{% endfor %}
{% if add_generation_prompt -%}
  <|im_start|>assistant
{% endif %}
"""
LLAMA3 = """\
{{ bos_token }}{% set system = messages[0].content if messages[0].role == "system" else "" %}
{% set open = "<|start_header_id|>" %}{% set close = "<|end_header_id|>\n\n" %}
{% if day %}
{{ open }}system{{ close }}Cutting Knowledge Date: December 2023
Today Date: {{ day }}{{ "\n\n" + system.strip() }}<|eot_id|>{% endif %}
{% for m in messages if not day or m.role != "system" %}
{{ open + m.role + close + m.content.strip() }}<|eot_id|>{% endfor %}
{{ open + "assistant" + close if add_generation_prompt }}"""
LLAMA2 = """\
{% set first = 1 if messages[0].role == "system" else 0 %}
{% for m in messages[first:] %}
{% set rules = "<<SYS>>\n" ~ messages[0].content ~ "\n<</SYS>>\n\n" if first and loop.first %}
{% if loop.index0 % 2 == 0 %}<s>[INST] {{ (rules ~ m.content) | trim }} [/INST]
{%- else %} {{ m.content | trim }} {{ eos_token }}{% endif %}
{%- endfor %}"""
QWEN3 = """\
{% set seen = namespace(question=none) %}
{% for i in range(messages | length - 1, -1, -1) %}
  {% if seen.question is none and messages[i].role in ["user"] %}
    {% set seen.question = i %}
  {% endif %}
{% endfor %}
{% for m in messages %}
  {% set parts = m.content.split("</think>") if m.role not in "user system" else [m.content] %}
  {% set text = parts[::-1][0].lstrip("\n") if parts[1] is defined else parts | first %}
  {% if loop.index0 > seen.question %}
    {% set why = (parts[0].split("<think>") | last).strip("\n") if parts | length > 1 else "" %}
    {% set text = "<think>\n" + why + "\n</think>\n\n" + text.lstrip("\n") %}
  {% elif m.get("tool_calls") or tools %}
    {% macro unknown() %}{{ m | tojson(indent=2) }}{% endmacro %}
  {% endif %}
<|im_start|>{{ m.role + "\n" + text }}<|im_end|>
{% endfor %}
{{ "<|im_start|>assistant\n" if add_generation_prompt }}"""
ZEPHYR = """\
{% for m in messages %}<|{{ m.role }}|>{{ "\n" + m.content }}</s>{{ "\n" }}{% endfor %}
{{ "<|assistant|>\n" if add_generation_prompt }}"""


def conversation(roles, contents):
    names = {"s": "system", "u": "user", "a": "assistant"}
    return [{"role": names[r], "content": c} for r, c in zip(roles, contents, strict=False)]


def requests():
    texts = [*TEXTS, *random_texts(60, seed=1)]
    orders = ["u", "su", "ua", "uau", "suaua"]
    return [
        {"messages": conversation(orders[i % 5], texts[i:] + texts), "prompt": i % 3 > 0}
        for i in range(len(texts))
    ]


def assert_same_prompts(folder, template, settings, *options):
    from transformers import PreTrainedTokenizerFast

    theirs = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), **settings)
    for request, ours in zip(requests(), answers(folder, requests(), *options), strict=True):
        assert ours["tokens"] == theirs.apply_chat_template(
            request["messages"],
            chat_template=template,
            add_generation_prompt=request["prompt"],
            return_dict=False,
        ), request


def smollm_template():
    path = folder_of(SMOLLM, "tokenizer.json", "tokenizer_config.json") / "tokenizer_config.json"
    return json.loads(path.read_text())["chat_template"]


def test_smollm2s_prompts_equal_those_of_its_template():
    assert_same_prompts(folder_of(SMOLLM), smollm_template(), {})


def test_the_default_system_prompt_is_taken_from_the_template(tmp_path):
    template = smollm_template().replace("named SmolLM,", r"that\'s called {Zoë},\n")
    assert_same_prompts(
        tmp_path, template, save_tokenizer("qwen", tmp_path, chat_template=template)
    )


@pytest.mark.parametrize("place", ["list", "file"])
def test_a_template_is_recognised_in_any_layout_and_place(place, tmp_path):
    named = [{"name": "tool_use", "template": "?"}, {"name": "default", "template": CHATML}]
    save_tokenizer("qwen", tmp_path, chat_template=named if place == "list" else "overruled")
    if place == "file":
        (tmp_path / "chat_template.jinja").write_text(CHATML, "utf-8-sig", newline="\r\n")
    assert_same_prompts(tmp_path, CHATML, {})


@pytest.mark.parametrize(
    ("name", "family", "template"),
    [
        ("llama3", "llama3", LLAMA3),
        ("llama3.1", "llama3", '{% set day = "26 Jul 2024" %}' + LLAMA3),
        ("llama3.2", "llama3", '{% set day = strftime_now("%d %b %Y") %}' + LLAMA3),
        ("llama2", "llama2", LLAMA2),
        ("llama2", "metaspace-first", LLAMA2),
        ("zephyr", "llama2", ZEPHYR),
        ("zephyr", "metaspace-first", ZEPHYR),
        ("qwen3", "qwen", QWEN3),
    ],
    ids=lambda value: value[:15],
)
def test_each_format_gives_its_templates_prompts_named_or_not(name, family, template, tmp_path):
    assert_same_prompts(tmp_path, template, save_tokenizer(family, tmp_path), "--chat-format", name)
    assert_same_prompts(
        tmp_path, template, save_tokenizer(family, tmp_path, chat_template=template)
    )


@pytest.mark.parametrize(
    ("family", "template", "old", "new"),
    [
        ("qwen", CHATML, '"content"]', '"content"] | trim'),
        ("qwen", CHATML, '"<|im_end|>"', "eos_token"),
        ("qwen", CHATML, "{% for", "{{ bos_token }}{% for"),
        ("llama3", LLAMA3, "content.strip()", "content"),
        ("llama3", LLAMA3, "{{ bos_token }}", ""),
    ],
    ids=lambda value: value[:15],
)
def test_a_template_may_trim_messages_or_begin_the_text(family, template, old, new, tmp_path):
    assert old in template
    template = template.replace(old, new)
    settings = save_tokenizer(family, tmp_path, chat_template=template, bos_token=START[family])
    assert_same_prompts(tmp_path, template, settings)


def test_qwen3_keeps_only_the_reasoning_since_the_last_question(tmp_path):
    save_tokenizer("qwen", tmp_path)
    theirs = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for given, written in [
        (["a", "<think>\nhm\n</think>\n\nb", "c"], ["a", "b", "c"]),
        (["a", "<think>hm</think>b"], ["a", "<think>\nhm\n</think>\n\nb"]),
        (["a", "b", "c", "\nd"], ["a", "b", "c", "<think>\n\n</think>\n\nd"]),
    ]:
        request = {"messages": conversation("uaua", given)}
        text = "".join(
            "<|im_start|>{role}\n{content}<|im_end|>\n".format(**message)
            for message in conversation("uaua", written)
        )
        (ours,) = answers(tmp_path, [request], "--chat-format", "qwen3")
        assert ours["tokens"] == theirs.encode(text).ids


@pytest.mark.parametrize(
    ("name", "family", "end"),
    [
        ("chatml", "qwen", "<|im_end|>"),
        ("llama3.1", "llama3", "<|eot_id|>"),
        ("llama2", "llama2", "</s>"),
        ("zephyr", "llama2", "</s>"),
    ],
)
def test_replies_are_marked_and_no_message_can_end_a_turn(name, family, end, tmp_path):
    save_tokenizer(family, tmp_path)
    theirs = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    end_token, contents = theirs.token_to_id(end), ["Be calm.", "Hi", "The sea", "And?", "is calm"]
    plain, forged = answers(
        tmp_path,
        [{"messages": conversation("suaua", [c + more for c in contents])} for more in ("", end)],
        "--chat-format",
        name,
    )
    assert end_token in plain["stop"]
    assert forged["tokens"].count(end_token) == plain["tokens"].count(end_token)
    marked = [t for t, is_reply in zip(plain["tokens"], plain["is_reply"], strict=True) if is_reply]
    text = "".join(map(theirs.id_to_token, marked)).replace("Ġ", " ").replace("▁", " ")
    space = " " * (name == "llama2")
    assert text == "".join(f"{space}{reply}{space}{end}" for reply in contents[2::2])


def test_the_stop_tokens_include_those_of_the_generation_settings(tmp_path):
    save_tokenizer("llama2", tmp_path)
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [300, 2, 99999]}')
    request = {"messages": conversation("u", "a")}
    assert answers(tmp_path, [request], "--chat-format", "zephyr")[0]["stop"] == [2, 300]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"content"]', '"content"] | upper'),
        ('|>" }}', '|>" -}}'),
        ("{{ turn.role }}", " {{ turn.role }}"),
        ("assistant\n", "assistant\n<think>\n"),
        ("in messages", "in messages if turn.role != 'system'"),
        ("{% for", "{% for i in range(2000000000) %}{% endfor %}{% for"),
        ("{% for", "{% set a = 'a' %}" + "{% set a = a + a %}" * 60 + "{% for"),
        ("turn.role", "(" * 100_000),
        ("{% for", "<|im_start|>system\nAlways.<|im_end|>\n{% for"),
        ("in messages", "in messages[-2:]"),
        ("endif %}", "endif"),
        ("endif %}", "endif %}{{ 'open"),
        ("endif %}", "endif %}{"),
    ],
    ids=lambda value: value[:25],
)
def test_a_template_that_only_resembles_a_known_one_is_refused(old, new, tmp_path):
    assert old in CHATML
    save_tokenizer("qwen", tmp_path, chat_template=CHATML.replace(old, new))
    message = refusal(tmp_path, [{"messages": conversation("u", "a")}])
    assert "is unknown" in message
    assert "--chat-format" in message
    assert "nearest may be chatml" in message


def test_what_no_format_can_write_is_explained(tmp_path):
    save_tokenizer("llama2", tmp_path)
    for name, messages, cause in [
        ("", conversation("u", "a"), "no chat template"),
        ("alpaca", conversation("u", "a"), "must be one of chatml"),
        ("chatml", conversation("u", "a"), "<|im_start|>, which the tokenizer lacks"),
        ("zephyr", [{"role": "human", "content": "a"}], "'human'"),
        ("zephyr", [], "no messages"),
        ("llama2", conversation("uu", "ab"), "take turns"),
        ("llama2", conversation("s", "a"), "take turns"),
    ]:
        assert cause in refusal(tmp_path, [{"messages": messages}], "--chat-format", name)

"""Continues a text with a Llama model, which it can first quantise and fine-tune with LoRA."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from tokenizers.decoders import DecodeStream

import frit
from common import UserError, make_parser, positive, read_config, report, run
from frit import nn, optim
from llama import Llama, load_gguf, load_llama
from texts import load_tokenizer, read_text

# Not q_proj or k_proj, whose rows a GGUF file has in another order, so adapters fit either form.
ADAPTED = ["v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
RANK, WINDOW, RATE = 8, 128, 1e-3


def train(model: Llama, tokens: list[int], steps: int) -> None:
    """Each step learns from one window of the text, at a random place."""
    if len(tokens) < 2:
        raise UserError("the text is too short to learn from.")
    adapters = [each for each in model.parameters() if each.requires_grad]
    optimizer = optim.AdamW(adapters, lr=optim.cosine(RATE, steps))
    starts = frit.random.integers(0, max(len(tokens) - WINDOW, 1), (steps,))
    for step, start in enumerate(starts.tolist(), start=1):
        window = frit.asarray(tokens[start : start + WINDOW + 1])
        loss = nn.cross_entropy(model.logits(model(window[None, :-1])[0]), window[1:])
        optimizer.step(frit.backward(loss))
        report(f"step {step} of {steps}: loss {loss.item():.3f}")


def generate(model: Llama, tokens: list[int], count: int, top: int) -> Iterator[int]:
    """Each token is drawn from the `top` likeliest."""
    caches = [nn.KVCache() for _ in model.layers]
    for _ in range(count):
        with frit.no_grad():
            logits = model.logits(model(frit.asarray([tokens]), caches)[0, -1])
        scores, candidates = frit.topk(logits, min(top, logits.size))
        tokens = [int(candidates[frit.random.categorical(scores)])]
        yield tokens[0]


def prepare(arguments: argparse.Namespace, text: list[int]) -> Llama:
    """The model, quantised and adapted as the arguments say."""
    model = load_gguf(arguments.gguf) if arguments.gguf else load_llama(arguments.model)
    if arguments.quantize and (left := nn.quantize(model, arguments.quantize)):
        report(f"{len(left)} layers stay as they were, as the blocks do not divide their rows")
    if arguments.train or arguments.load:
        nn.add_lora(model, rank=RANK, targets=ADAPTED)
    if arguments.load:
        base = {key: x for key, x in model.state_dict().items() if ".lora_" not in key}
        model.load_state_dict(base | frit.load(arguments.load))
    if arguments.train:
        train(model, text, arguments.steps)
    if arguments.save:
        frit.save(arguments.save, {k: x for k, x in model.state_dict().items() if ".lora_" in k})
    return model


def main(arguments: argparse.Namespace) -> int:
    if save := arguments.save:
        if not arguments.train or save.suffix != ".safetensors" or not save.parent.is_dir():
            raise UserError("--save needs --train, and a name ending in .safetensors in a folder.")
        if save.exists():
            raise UserError(f"'{save}' exists already. Delete it, or choose another name.")
    frit.random.seed(arguments.seed)
    tokenizer = load_tokenizer(arguments.model)
    tokenizer.encode_special_tokens = True  # So that no text becomes a control token.
    ends, context = read_config(
        arguments.model, lambda config: (config["eos_token_id"], config["max_position_embeddings"])
    )
    prompt = tokenizer.encode(arguments.prompt.encode(errors="replace").decode()).ids
    if not prompt or len(prompt) + arguments.tokens > context:
        raise UserError(f"a prompt is needed, which with --tokens has at most {context} tokens.")
    text = tokenizer.encode(read_text(arguments.train)).ids if arguments.train else []
    model = prepare(arguments, text)

    stream, count, start = DecodeStream(prompt, skip_special_tokens=True), 0, time.monotonic()
    print(tokenizer.decode(prompt), end="", flush=True)
    for token in generate(model, prompt, arguments.tokens, arguments.top):
        count += 1
        if token in (ends if isinstance(ends, list) else [ends]):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()
    report(f"{count / (time.monotonic() - start):.1f} tokens a second")
    return 0


if __name__ == "__main__":
    parser = make_parser(
        __doc__, "HuggingFaceTB/SmolLM2-135M-Instruct", "how many tokens to draw among (5)"
    )
    parser.add_argument("prompt", help="the text to continue")
    parser.add_argument("--tokens", type=positive, default=100, help="the most to add (100)")
    parser.add_argument("--seed", type=int, default=0, help="of training and sampling (0)")
    parser.add_argument("--gguf", type=Path, help="a file with the model's weights, to map")
    parser.add_argument("--quantize", metavar="FORMAT", help="such as q8_0 or q4_0")
    parser.add_argument("--train", type=Path, metavar="TEXT", help="a text file to learn from")
    parser.add_argument("--steps", type=positive, default=100, help="of training (100)")
    parser.add_argument("--save", type=Path, help="a new safetensors file for what was learnt")
    parser.add_argument("--load", type=Path, help="a file that --save wrote")
    run(parser, main)

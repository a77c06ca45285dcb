"""The models in frit. GPT and the digits network are those of the C++ examples."""

import copy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "examples" / "python"))

import frit
import models
import networks
from bert import load_bert
from common import find_file
from frit import Tensor, nn, optim
from llama import Llama, load_llama
from models import Sizes, Workload
from resnet import load_resnet
from trained_networks import TASKS
from whisper import load_whisper


class Block(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        width, self.heads = sizes.width, sizes.heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        self.mlp = {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}

    def forward(self, x: Tensor, cache: nn.KVCache | None) -> Any:
        joint = frit.reshape(self.attn["c_attn"](self.ln_1(x)), (*x.shape[:2], 3, self.heads, -1))
        query, key, value = frit.unstack(frit.permute_dims(joint, (2, 0, 3, 1, 4)))
        attended = nn.scaled_dot_product_attention(query, key, value, is_causal=True, cache=cache)
        x = x + self.attn["c_proj"](frit.reshape(frit.moveaxis(attended, 1, 2), x.shape))
        return x + self.mlp["c_proj"](frit.gelu_tanh(self.mlp["c_fc"](self.ln_2(x))))


class Gpt(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        self.wte = nn.Embedding(sizes.vocabulary, sizes.width)
        self.wpe = nn.Embedding(sizes.context, sizes.width)
        self.h = [Block(sizes) for _ in range(sizes.layers)]
        self.ln_f = nn.LayerNorm(sizes.width)

    def forward(self, tokens: Tensor, caches: list[nn.KVCache] | None = None) -> Tensor:
        """With caches, only the last position's logits."""
        seen = caches[0].length if caches else 0
        x = self.wte(tokens) + self.wpe(frit.asarray(np.arange(seen, seen + tokens.shape[1])))
        for number, block in enumerate(self.h):
            x = block(x, caches[number] if caches else None)
        return nn.linear(self.ln_f(x[:, -1] if caches else x), self.wte.weight)


def _prompted() -> tuple[Gpt, Any]:
    model = Gpt(models.GPT2_SIZES)
    model.load_state_dict(
        {
            name: x.T if name.startswith("h.") and x.ndim == 2 else x
            for name, x in frit.load(find_file(models.GPT2, "model.safetensors"), mmap=True).items()
            if not name.endswith(".attn.bias")
        }
    )
    model.requires_grad_(False)
    prompt = frit.asarray(models.tokens(1, models.PROMPT_LENGTH, models.GPT2_SIZES.vocabulary))

    def read_prompt() -> tuple[Any, list[nn.KVCache]]:
        caches = [nn.KVCache(models.PROMPT_LENGTH + models.DECODED) for _ in model.h]
        return np.asarray(model(prompt, caches)), caches

    return model, read_prompt


def gpt2_prompt() -> Workload:
    _, read_prompt = _prompted()
    return Workload(read_prompt, read_prompt()[0])


def gpt2_decode() -> Workload:
    model, read_prompt = _prompted()
    logits, after_prompt = read_prompt()

    def decode() -> list[int]:
        caches, tokens = [copy.copy(cache) for cache in after_prompt], [int(logits.argmax())]
        for _ in range(models.DECODED):
            tokens.append(int(frit.argmax(model(frit.asarray([tokens[-1:]]), caches))))
        return tokens

    return Workload(decode, np.array(decode()))


def _smollm2(dtype: str) -> tuple[Llama, Any]:
    model = load_llama(models.SMOLLM2, getattr(frit, dtype))
    prompt = frit.asarray(models.smollm2_prompt())

    def read_prompt() -> tuple[Any, list[nn.KVCache]]:
        caches = [nn.KVCache(prompt.size + models.DECODED) for _ in model.layers]
        return np.asarray(model.logits(model(prompt, caches)[:, -1])), caches

    return model, read_prompt


def smollm2_prompt(dtype: str) -> Workload:
    _, read_prompt = _smollm2(dtype)
    return Workload(read_prompt, read_prompt()[0])


def smollm2_decode(dtype: str) -> Workload:
    model, read_prompt = _smollm2(dtype)
    _, after_prompt = read_prompt()
    following = models.tokens(1, models.DECODED, models.SMOLLM2_VOCABULARY)[0].tolist()

    def decode() -> Any:
        caches = [copy.copy(cache) for cache in after_prompt]
        for token in following:
            logits = np.asarray(model.logits(model(frit.asarray([[token]]), caches)))
        return logits

    return Workload(decode, decode())


class Adapted(nn.Module):
    def __init__(self, frozen: nn.Linear) -> None:
        outputs, inputs = frozen.weight.shape
        self.frozen = frozen
        self.down = nn.Linear(inputs, models.LORA_RANK, bias=False)
        self.up = nn.Linear(models.LORA_RANK, outputs, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Any:
        return self.frozen(x) + self.up(self.down(x))


def lora(dtype: str) -> Workload:
    model = load_llama(models.SMOLLM2, getattr(frit, dtype))
    for attention in (layer.self_attn for layer in model.layers):
        for name in ("q_proj", "v_proj"):
            setattr(attention, name, Adapted(getattr(attention, name)))
    optimizer = optim.AdamW([each for each in model.parameters() if each.requires_grad])
    text = frit.asarray(models.tokens(1, models.LORA_LENGTH + 1, models.SMOLLM2_VOCABULARY))

    def step() -> float:
        loss = nn.cross_entropy(model.logits(model(text[:, :-1]))[0], text[0, 1:])
        optimizer.step(frit.backward(loss))
        return float(loss)

    return models.training(step)


def _drawn(make: Callable[[networks.Library], Any]) -> Any:
    attend = nn.scaled_dot_product_attention
    model = make(networks.Library(nn, frit.reshape, frit.transpose, attend, frit.mean, frit.concat))
    model.load_state_dict(networks.drawn_weights(model.state_dict()))
    return model


def _network(name: str) -> Any:
    if name not in networks.NETWORKS:
        return load_bert(models.MINILM).embed if name == "minilm" else load_resnet(models.RESNET)
    return _drawn(networks.NETWORKS[name]).eval().requires_grad_(False)


def inference(name: str, batch: int) -> Workload:
    function, inputs = _network(name), [frit.asarray(x) for x in models.inputs_of(name, batch)]
    return Workload(lambda: frit.eval(function(*inputs)), np.asarray(function(*inputs)))


def attention(length: int, with_gradients: bool) -> Workload:
    *inputs, cotangent = map(frit.asarray, models.attention_inputs(length))

    def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return nn.scaled_dot_product_attention(queries, keys, values, is_causal=True)

    def run() -> Any:
        results = frit.vjp(attend, *inputs)[1](cotangent) if with_gradients else [attend(*inputs)]
        frit.eval(results)
        return results

    return Workload(run, np.array([np.asarray(each)[0, :, ::500] for each in run()]))


def _start(model: nn.Module) -> optim.AdamW:
    model.load_state_dict(models.first_weights(dict(model.named_parameters())), strict=False)
    return optim.AdamW(model.parameters())


def small_gpt() -> Workload:
    sizes = models.SMALL_GPT_SIZES
    model = Gpt(sizes)
    optimizer, parameters = _start(model), model.parameters()
    text = models.tokens(models.SMALL_GPT_BATCH, sizes.context + 1, sizes.vocabulary)
    inputs, targets = frit.asarray(text[:, :-1]), frit.asarray(text[:, 1:].reshape(-1))

    def step() -> float:
        loss = nn.cross_entropy(nn.flatten(model(inputs), 0, 1), targets)
        gradients = frit.backward(loss)
        nn.clip_grad_norm(gradients, parameters, 1.0)
        optimizer.step(gradients)
        return float(loss)

    return models.training(step)


def training_step(name: str) -> Workload:
    model, (inputs, labels) = _drawn(TASKS[name].make), map(frit.asarray, TASKS[name].data())
    optimizer = optim.AdamW(model.parameters(), models.SMALL_RATE)

    def step() -> float:
        loss = nn.cross_entropy(model(inputs), labels)
        optimizer.step(frit.backward(loss))
        return float(loss)

    return models.training(step)


def transcription() -> Workload:
    model, samples = load_whisper(models.WHISPER), frit.asarray(models.speech())
    return Workload(lambda: model(samples, "en"), np.array(model(samples, "en")))


def digits() -> Workload:
    model = nn.Sequential(*models.digits_layers(nn))
    optimizer = _start(model)
    inputs = frit.asarray(models.images(models.DIGITS_BATCH, 1, 8))
    labels = frit.asarray(models.tokens(1, models.DIGITS_BATCH, 10)[0])

    def step() -> float:
        loss = nn.cross_entropy(model(inputs), labels, label_smoothing=0.1)
        optimizer.step(frit.backward(loss))
        return float(loss)

    workload = models.training(step)
    model[-2].p = models.DIGITS_DROPOUT
    return workload

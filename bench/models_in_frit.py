"""The models in frit. GPT and the digits network are those of the C++ examples."""

import copy
import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "examples" / "python"))

import frit
import models
from bert import load_bert
from common import find_file
from frit import Tensor, nn, optim
from models import Sizes, Workload
from resnet import load_resnet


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


def _inference(function: Any, *arrays: Any) -> Workload:
    inputs = [frit.asarray(array) for array in arrays]
    return Workload(lambda: frit.eval(function(*inputs)), np.asarray(function(*inputs)))


def minilm(batch: int) -> Workload:
    return _inference(load_bert(models.MINILM).embed, *models.sentences(batch))


def resnet(batch: int) -> Workload:
    return _inference(load_resnet(models.RESNET), models.images(batch, 3, 224))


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

"""The workloads of gpu_workloads.py in frit. Models have bfloat16 parameters, and the optimisers
keep their float32 copies."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

import frit
import gpu_workloads as workloads
import models
from frit import Tensor, nn, optim
from gpu_workloads import LLAMA, Toolkit
from models import Workload
from models_in_frit import Gpt
from programs import as_tuple

KIT = Toolkit(
    frit,
    astype=frit.astype,
    sort=frit.sort,
    topk=lambda x, k: frit.topk(x, k).values,
    cumulative_sum=lambda x: frit.cumulative_sum(x, axis=-1),
    index_add=frit.index_add,
    copy=frit.copy,
    sum=lambda x, axis: frit.sum(x, axis=axis),
    softmax=frit.softmax,
    attention=lambda q, k, v: nn.scaled_dot_product_attention(q, k, v, is_causal=True),
    gradients=lambda f, cotangent, *inputs: tuple(frit.vjp(f, *inputs)[1](cotangent)),
)


def use(device: str) -> None:
    frit.set_default_device(device)


def peak_bytes() -> int:
    """Since the last call."""
    peak = frit.stats().peak_bytes
    frit.reset_peak_bytes()
    return peak


def _read(x: Tensor) -> Any:
    return workloads.sample(np.asarray(frit.astype(x, frit.float32)))


def operation(cell: str) -> Workload:
    case = workloads.OPERATIONS[cell]
    function, inputs = case.define(KIT), case.make_inputs(KIT)
    frit.eval(inputs)
    results = np.concatenate([_read(each) for each in as_tuple(function(*inputs))])
    return Workload(lambda: frit.eval(function(*inputs)), results)


def _initialized(model: Any, gain: float) -> Any:
    weights = workloads.first_weights(KIT, dict(model.named_parameters()), gain)
    model.load_state_dict(weights, strict=False)
    return model.to(frit.bfloat16)


def gpt2_step() -> Workload:
    sizes = models.GPT2_SIZES
    model = _initialized(Gpt(sizes), 0.5)
    parameters = model.parameters()
    optimizer = optim.AdamW(parameters, lr=1e-4)
    text = frit.asarray(models.tokens(workloads.GPT2_BATCH, sizes.context + 1, sizes.vocabulary))
    inputs, targets = frit.copy(text[:, :-1]), frit.reshape(text[:, 1:], (-1,))
    frit.eval(inputs, targets)

    def step() -> Tensor:
        loss = nn.cross_entropy(nn.flatten(model(inputs), 0, 1), targets)
        gradients = frit.backward(loss)
        nn.clip_grad_norm(gradients, parameters, 1.0)
        optimizer.step(gradients)
        return loss

    return models.training(lambda: float(step()))


def resnet_step() -> Workload:
    model = _initialized(workloads.resnet50(nn), 1)
    optimizer = optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    images = workloads.normal(KIT, (workloads.RESNET_BATCH, 3, 224, 224), 1, "bfloat16")
    labels = frit.asarray(models.tokens(1, workloads.RESNET_BATCH, workloads.CLASSES)[0])
    frit.eval(images, labels)

    def step() -> Tensor:
        loss = nn.cross_entropy(model(images), labels)
        optimizer.step(frit.backward(loss))
        return loss

    return models.training(lambda: float(step()))


def _converted(weights: Any, convert: Callable[[Any], Any]) -> Any:
    table, layers = weights
    return convert(table), [
        {name: convert(x) if len(x.shape) == 2 else x for name, x in each.items()}
        for each in layers
    ]


def llama_decode() -> Workload:
    return _decode(*workloads.llama_weights(KIT))


def quantized_llama_decode(name: str) -> Workload:
    """PyTorch lacks these formats, so the logits are checked against the weights' own values."""
    weights = _converted(workloads.llama_weights(KIT), lambda x: frit.quantize(x, name))
    expected = _decode(*_converted(weights, lambda q: frit.dequantize(q, frit.bfloat16))).result
    workload = _decode(*weights)
    if not np.linalg.norm(workload.result - expected) <= 0.1 * np.linalg.norm(expected):
        raise ValueError("the logits are far from those of the dequantised weights")
    return workload


def _decode(table: Any, layers: list[dict[str, Any]]) -> Workload:
    stored = (table, *(x for each in layers for x in each.values()))
    frit.eval([x.bytes if isinstance(x, frit.QuantizedTensor) else x for x in stored])
    rotary = nn.RotaryEmbedding(LLAMA.head_width, base=LLAMA.base)

    def norm(x: Tensor, weight: Tensor) -> Tensor:
        return nn.rms_norm(x, (LLAMA.width,), weight, 1e-5)

    def heads(x: Tensor, weight: Tensor) -> Tensor:
        split = frit.reshape(nn.linear(x, weight), (*x.shape[:2], -1, LLAMA.head_width))
        return frit.moveaxis(split, 1, 2)

    def logits(tokens: Tensor, caches: list[nn.KVCache]) -> Tensor:
        x, seen = frit.astype(nn.embedding(tokens, table), frit.bfloat16), caches[0].length
        for w, cache in zip(layers, caches, strict=True):
            y = norm(x, w["norm_1"])
            query, key = rotary(heads(y, w["q"]), seen), rotary(heads(y, w["k"]), seen)
            attended = nn.scaled_dot_product_attention(
                query, key, heads(y, w["v"]), is_causal=True, enable_gqa=True, cache=cache
            )
            x = x + nn.linear(frit.reshape(frit.moveaxis(attended, 1, 2), x.shape), w["o"])
            y = norm(x, w["norm_2"])
            x = x + nn.linear(frit.silu(nn.linear(y, w["gate"])) * nn.linear(y, w["up"]), w["down"])
        return nn.linear(norm(x[:, -1], layers[0]["norm_1"]), table)

    prompted = [nn.KVCache(workloads.PROMPT_LENGTH + workloads.DECODED) for _ in layers]
    prompt = frit.asarray(models.tokens(1, workloads.PROMPT_LENGTH, LLAMA.vocabulary))
    frit.eval(logits(prompt, prompted))

    def decode() -> None:
        caches, token = [copy.copy(each) for each in prompted], 1
        for _ in range(workloads.DECODED):
            token = int(frit.argmax(logits(frit.asarray([[token]]), caches)))

    return Workload(decode, _read(logits(frit.asarray([[1]]), list(map(copy.copy, prompted)))))

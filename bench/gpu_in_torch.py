"""The workloads of gpu_workloads.py in PyTorch, at its best: training under autocast with fused
optimisers, images channels-last, cuDNN's algorithms chosen by timing, and decoding with a static
cache, which lets torch.compile replay a CUDA graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import gpu_workloads as workloads
import models
from gpu_workloads import LLAMA, Toolkit
from models import Workload
from models_in_torch import gpt, train
from programs import as_tuple

device = torch.device("cpu")


def prepare(function: Callable[..., Any], **options: object) -> Callable[..., Any]:
    """The library "torch.compile" replaces this."""
    return function


def _gradients(function: Callable[..., Any], cotangent: Any, *inputs: Any) -> Any:
    with torch.enable_grad():
        leaves = [each.detach().requires_grad_() for each in inputs]
        return torch.autograd.grad(function(*leaves), leaves, cotangent)


KIT = Toolkit(
    torch,
    astype=torch.Tensor.to,
    sort=lambda x: torch.sort(x).values,
    topk=lambda x, k: torch.topk(x, k).values,
    cumulative_sum=lambda x: torch.cumsum(x, -1),
    index_add=lambda base, index, source: torch.index_add(base, 0, index, source),
    copy=torch.Tensor.contiguous,
    sum=torch.sum,
    softmax=lambda x: torch.softmax(x, -1),
    attention=lambda *inputs: functional.scaled_dot_product_attention(*inputs, is_causal=True),
    gradients=_gradients,
)


def use(name: str) -> None:
    """A default device would slow each call down, so the device is only entered to make inputs."""
    global device
    device = torch.device(name)
    torch.backends.cudnn.benchmark = True


def peak_bytes() -> int:
    """Since the last call."""
    if device.type != "cuda":
        return 0
    peak = int(torch.cuda.max_memory_allocated())
    torch.cuda.reset_peak_memory_stats()
    return peak


def _read(x: Any) -> Any:
    return workloads.sample(x.float().cpu().numpy())


def operation(cell: str) -> Workload:
    case = workloads.OPERATIONS[cell]
    with device:
        function, inputs = case.define(KIT), case.make_inputs(KIT)
    results = np.concatenate([_read(each) for each in as_tuple(function(*inputs))])
    return Workload(lambda: function(*inputs), results)


def _initialize(model: Any, gain: float) -> list[Any]:
    weights = workloads.first_weights(KIT, dict(model.named_parameters()), gain)
    model.load_state_dict(weights, strict=False)
    return list(model.parameters())


def _training(loss_of: Callable[[], Any], optimizer: Any, clipped: list[Any]) -> Workload:
    under_autocast = torch.autocast(device.type, torch.bfloat16)
    return train(under_autocast(prepare(loss_of)), optimizer, clipped)


def gpt2_step() -> Workload:
    sizes = models.GPT2_SIZES
    with device:
        model, logits = gpt(sizes)
        parameters = _initialize(model, 0.5)
        text = models.tokens(workloads.GPT2_BATCH, sizes.context + 1, sizes.vocabulary)
        inputs, targets = torch.tensor(text[:, :-1]), torch.tensor(text[:, 1:].reshape(-1))
    return _training(
        lambda: functional.cross_entropy(logits(inputs).flatten(0, 1), targets),
        torch.optim.AdamW(parameters, lr=1e-4, fused=True),
        parameters,
    )


def resnet_step() -> Workload:
    with device:
        model = workloads.resnet50(nn).to(memory_format=torch.channels_last)
        parameters = _initialize(model, 1)
        images = workloads.normal(KIT, (workloads.RESNET_BATCH, 3, 224, 224), 1, "bfloat16")
        images = images.to(memory_format=torch.channels_last)
        labels = torch.tensor(models.tokens(1, workloads.RESNET_BATCH, workloads.CLASSES)[0])
    optimizer = torch.optim.SGD(parameters, lr=1e-3, momentum=0.9, fused=True)
    return _training(lambda: functional.cross_entropy(model(images), labels), optimizer, [])


def llama_decode() -> Workload:
    torch.set_grad_enabled(False)
    room, half = workloads.PROMPT_LENGTH + workloads.DECODED, LLAMA.head_width // 2
    with device:
        table, layers = workloads.llama_weights(KIT)
        caches = [
            [torch.zeros(1, LLAMA.groups, room, 2 * half, dtype=torch.bfloat16) for _ in "kv"]
            for _ in layers
        ]
        places = torch.arange(room)
        angles = places[:, None] * LLAMA.base ** (-torch.arange(half) / half)
        turns = torch.stack([angles.cos().tile(2), torch.cat([-angles.sin(), angles.sin()], -1)])
        prompt = torch.tensor(models.tokens(1, workloads.PROMPT_LENGTH, LLAMA.vocabulary))
    for each in (table, places, turns, *(x for w in layers for x in w.values())):
        torch._dynamo.mark_static_address(each)
    for each in (x for pair in caches for x in pair):
        torch._dynamo.mark_static_address(each)

    def norm(x: Any, weight: Any) -> Any:
        return functional.rms_norm(x, (LLAMA.width,), weight, 1e-5)

    def heads(x: Any, weight: Any) -> Any:
        return functional.linear(x, weight).unflatten(-1, (-1, 2 * half)).transpose(1, 2)

    def logits(tokens: Any, positions: Any) -> Any:
        x, (cos, sin), mask = table[tokens], turns[:, positions], places <= positions[:, None]
        for w, (keys, values) in zip(layers, caches, strict=True):
            y = norm(x, w["norm_1"])
            query, key = (
                (z * cos + z.roll(half, -1) * sin).to(z.dtype)
                for z in (heads(y, w["q"]), heads(y, w["k"]))
            )
            keys[:, :, positions], values[:, :, positions] = key, heads(y, w["v"])
            attended = functional.scaled_dot_product_attention(
                query, keys, values, mask, enable_gqa=True
            )
            x = x + functional.linear(attended.transpose(1, 2).flatten(2), w["o"])
            y = norm(x, w["norm_2"])
            gated = functional.silu(functional.linear(y, w["gate"])) * functional.linear(y, w["up"])
            x = x + functional.linear(gated, w["down"])
        return functional.linear(norm(x[:, -1], layers[0]["norm_1"]), table)

    logits(prompt, places[: workloads.PROMPT_LENGTH])
    step = prepare(logits, mode="reduce-overhead", fullgraph=True)

    def next_logits(token: int, position: int) -> Any:
        both = torch.tensor([[token], [position]], device=device)
        return step(both[:1], both[1])

    def decode() -> None:
        token = 1
        for position in range(workloads.PROMPT_LENGTH, room):
            token = int(next_logits(token, position).argmax())

    return Workload(decode, _read(next_logits(1, workloads.PROMPT_LENGTH)))

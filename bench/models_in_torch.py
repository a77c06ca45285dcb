"""The models in PyTorch: the published ones by transformers and timm, and AdamW in fused form.

    models_in_torch.py NETWORK BATCH FILE

writes a network to an ONNX file.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import models
import networks
from models import Sizes, Workload
from trained_networks import TASKS


def prepare(function: Callable[..., Any]) -> Callable[..., Any]:
    """The library "torch.compile" replaces this."""
    return function


def _prompted() -> tuple[Any, Any]:
    from transformers import GPT2LMHeadModel

    torch.set_grad_enabled(False)
    model = prepare(GPT2LMHeadModel.from_pretrained(models.GPT2).eval())
    prompt = torch.tensor(models.tokens(1, models.PROMPT_LENGTH, models.GPT2_SIZES.vocabulary))
    return model, lambda: model(prompt, use_cache=True, logits_to_keep=1)


def gpt2_prompt() -> Workload:
    _, read_prompt = _prompted()
    return Workload(read_prompt, read_prompt().logits.numpy())


def gpt2_decode() -> Workload:
    model, read_prompt = _prompted()
    first = read_prompt()
    cache = first.past_key_values

    def decode() -> list[int]:
        tokens = [int(first.logits.argmax())]
        for _ in range(models.DECODED):
            logits = model(torch.tensor([tokens[-1:]]), past_key_values=cache).logits
            tokens.append(int(logits.argmax()))
        cache.crop(-models.DECODED)
        return tokens

    return Workload(decode, np.array(decode()))


class Embedder(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        from transformers import BertModel

        super().__init__()
        self.model = BertModel.from_pretrained(models.MINILM, add_pooling_layer=False)

    def forward(self, tokens: Any, is_real: Any) -> Any:
        states = self.model(tokens, attention_mask=is_real).last_hidden_state
        return functional.normalize((states * is_real[..., None]).sum(1))


def _drawn(make: Callable[[networks.Library], Any]) -> Any:
    attend = functional.scaled_dot_product_attention
    model = make(
        networks.Library(nn, torch.reshape, torch.transpose, attend, torch.mean, torch.cat)
    )
    weights = networks.drawn_weights(model.state_dict())
    model.load_state_dict({key: torch.tensor(x) for key, x in weights.items()}, strict=False)
    return model


def _network(name: str, batch: int) -> tuple[Any, tuple[Any, ...]]:
    torch.set_grad_enabled(False)
    if name == "minilm":
        model: Any = Embedder()
    elif name == "resnet18":
        import timm

        model = timm.create_model(f"hf-hub:{models.RESNET}", pretrained=True)
    else:
        model = _drawn(networks.NETWORKS[name])
    return model.eval(), tuple(torch.tensor(x) for x in models.inputs_of(name, batch))


def inference(name: str, batch: int) -> Workload:
    model, inputs = _network(name, batch)
    function = prepare(model)
    return Workload(lambda: function(*inputs), function(*inputs).numpy())


def attention(length: int, with_gradients: bool) -> Workload:
    torch.set_grad_enabled(with_gradients)
    *inputs, cotangent = (torch.tensor(x).requires_grad_() for x in models.attention_inputs(length))

    def run() -> Any:
        result = functional.scaled_dot_product_attention(*inputs, is_causal=True)
        return torch.autograd.grad(result, inputs, cotangent) if with_gradients else [result]

    return Workload(run, np.array([each.numpy()[0, :, ::500] for each in run()]))


def gpt(sizes: Sizes) -> tuple[Any, Callable[[Any], Any]]:
    def linear(**shapes: tuple[int, int]) -> Any:
        return nn.ModuleDict(
            {name: nn.Linear(a * sizes.width, b * sizes.width) for name, (a, b) in shapes.items()}
        )

    def block() -> Any:
        norms = {name: nn.LayerNorm(sizes.width) for name in ("ln_1", "ln_2")}
        attn, mlp = linear(c_attn=(1, 3), c_proj=(1, 1)), linear(c_fc=(1, 4), c_proj=(4, 1))
        return nn.ModuleDict({**norms, "attn": attn, "mlp": mlp})

    model = nn.Module()
    model.wte = nn.Embedding(sizes.vocabulary, sizes.width)
    model.wpe = nn.Embedding(sizes.context, sizes.width)
    model.h = nn.ModuleList(block() for _ in range(sizes.layers))
    model.ln_f = nn.LayerNorm(sizes.width)

    def logits(tokens: Any) -> Any:
        x = model.wte(tokens) + model.wpe(torch.arange(tokens.shape[1], device=tokens.device))
        for each in model.h:
            joint = each.attn.c_attn(each.ln_1(x)).unflatten(-1, (3, sizes.heads, -1))
            attended = functional.scaled_dot_product_attention(
                *joint.permute(2, 0, 3, 1, 4), is_causal=True
            )
            x = x + each.attn.c_proj(attended.transpose(1, 2).flatten(2))
            x = x + each.mlp.c_proj(
                functional.gelu(each.mlp.c_fc(each.ln_2(x)), approximate="tanh")
            )
        return functional.linear(model.ln_f(x), model.wte.weight)

    return model, logits


def train(loss_of: Callable[[], Any], optimizer: Any, clipped: list[Any]) -> Workload:
    torch.set_grad_enabled(True)

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        if clipped:
            nn.utils.clip_grad_norm_(clipped, 1.0, foreach=True)
        optimizer.step()
        return float(loss.item())

    return models.training(step)


def _training(model: Any, loss_of: Callable[[], Any], clips: bool) -> Workload:
    weights = models.first_weights(dict(model.named_parameters()))
    model.load_state_dict({name: torch.tensor(x) for name, x in weights.items()}, strict=False)
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, fused=True)
    return train(prepare(loss_of), optimizer, parameters if clips else [])


def small_gpt() -> Workload:
    sizes = models.SMALL_GPT_SIZES
    model, logits = gpt(sizes)
    text = models.tokens(models.SMALL_GPT_BATCH, sizes.context + 1, sizes.vocabulary)
    inputs, targets = torch.tensor(text[:, :-1]), torch.tensor(text[:, 1:].reshape(-1))
    return _training(
        model, lambda: functional.cross_entropy(logits(inputs).flatten(0, 1), targets), True
    )


def training_step(name: str) -> Workload:
    model, (inputs, labels) = _drawn(TASKS[name].make), map(torch.tensor, TASKS[name].data())
    optimizer = torch.optim.AdamW(model.parameters(), models.SMALL_RATE, fused=True)
    return train(lambda: functional.cross_entropy(model(inputs), labels), optimizer, [])


def transcription() -> Workload:
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(models.WHISPER).eval()
    extract, samples = WhisperFeatureExtractor.from_pretrained(models.WHISPER), models.speech()

    def transcribe() -> Any:
        features = extract(samples, sampling_rate=16_000, return_tensors="pt").input_features
        return model.generate(features, language="en")[0].numpy()

    return Workload(transcribe, transcribe())


def digits() -> Workload:
    model = nn.Sequential(*models.digits_layers(nn))
    inputs = torch.tensor(models.images(models.DIGITS_BATCH, 1, 8))
    labels = torch.tensor(models.tokens(1, models.DIGITS_BATCH, 10)[0])
    workload = _training(
        model, lambda: functional.cross_entropy(model(inputs), labels, label_smoothing=0.1), False
    )
    model[-2].p = models.DIGITS_DROPOUT
    return workload


if __name__ == "__main__":
    network, examples = _network(sys.argv[1], int(sys.argv[2]))
    torch.onnx.export(network, examples, sys.argv[3], external_data=False, verbose=False)

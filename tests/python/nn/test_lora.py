"""Low-rank adapters: adding, training, saving and merging them."""

import copy
import pickle

import numpy as np
import pytest
import torch

import frit
from frit import nn, optim
from support import assert_close, assert_same, normal, read

X, Y = frit.asarray(normal(16, 64)), frit.asarray(normal(16, 8, seed=1))


def network(base="float32", seed=0):
    frit.random.seed(seed)
    model = nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.LayerNorm(32), nn.Linear(32, 8))
    if base.startswith("q"):
        nn.quantize(model, base)
        return model
    return model.to(getattr(frit, base))


def train(model, optimizer, steps):
    losses = []
    for _ in range(steps):
        loss = nn.mse_loss(model(X), Y)
        optimizer.step(frit.backward(loss))
        losses.append(loss.item())
    return losses


def tuned(base):
    model = network(base)
    train(model, optim.Adam(nn.add_lora(model, rank=4, alpha=6), lr=0.02), 5)
    return model


def losses_in_torch(model, scale, steps):
    own = {
        name: torch.tensor(read(frit.astype(p.data, frit.float32)), requires_grad="lora" in name)
        for name, p in model.named_parameters()
    }

    def layer(x, n):
        adapted = x @ own[f"{n}.lora_a"].T @ own[f"{n}.lora_b"].T
        return x @ own[f"{n}.weight"].T + own[f"{n}.bias"] + scale * adapted

    optimizer = torch.optim.AdamW([p for p in own.values() if p.requires_grad], lr=0.01)
    losses = []
    for _ in range(steps):
        hidden = torch.layer_norm(layer(torch.tensor(read(X)), 0).tanh(), [32])
        loss = torch.nn.functional.mse_loss(layer(hidden, 3), torch.tensor(read(Y)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


# PyTorch has the same weights, but does not round a quantised layer's input to int8.
@pytest.mark.parametrize(
    ("base", "tolerance"), [("float32", 1e-4), ("bfloat16", 1e-4), ("q8_0", 0.02), ("q4_0", 0.02)]
)
def test_the_losses_follow_pytorchs(base, tolerance):
    model = network(base)
    nn.add_lora(model, rank=4, alpha=6)
    expected = losses_in_torch(model, 6 / 4, 15)
    assert expected[-1] < expected[0] / 2
    losses = train(model, optim.AdamW(model.parameters(), lr=0.01), 15)
    np.testing.assert_allclose(losses, expected, rtol=tolerance)


def test_new_adapters_change_no_result_and_are_all_that_is_trained():
    model, x = network("bfloat16"), frit.astype(X, frit.bfloat16)
    before = model(x)
    adapters = nn.add_lora(model, rank=16, targets=["0"])
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    assert [*map(id, adapters)] == [*map(id, trained.values())]
    assert {name: (p.shape, p.dtype) for name, p in trained.items()} == {
        "0.lora_a": ((16, 64), frit.float32),
        "0.lora_b": ((32, 16), frit.float32),
    }
    assert 0.99 / 8 < np.abs(read(model[0].lora_a)).max() <= 1 / 8
    assert model[0].lora_scale.item() == 1
    assert model(x).dtype == frit.bfloat16
    assert frit.all(model(x) == before)
    assert repr(model[0]) == "Linear(in_features=64, out_features=32, lora_rank=16)"


def test_attention_uses_the_adapter_of_its_output():
    attention = nn.MultiheadAttention(64, 4)
    nn.add_lora(attention, rank=2)
    reference = torch.nn.MultiheadAttention(64, 4)
    attention.out_proj.lora_b.set(normal(64, 2))
    state = {name: torch.tensor(read(x)) for name, x in attention.state_dict().items()}
    state["out_proj.weight"] += state["out_proj.lora_b"] @ state["out_proj.lora_a"]
    reference.load_state_dict(state, strict=False)
    expected = reference(*[torch.tensor(read(X))] * 3)[0]
    assert_close(attention(X, X, X)[0], expected.detach().numpy())


@pytest.mark.parametrize(("base", "tolerance"), [("float32", 1e-5), ("q4_0", 0.05)])
def test_merging_keeps_the_results_and_removes_the_adapters(base, tolerance):
    model = tuned(base)
    before, layer = read(model(X)), model[0]
    expected = read(layer.weight.data) + 1.5 * read(layer.lora_b) @ read(layer.lora_a)
    assert np.abs(before - read(network(base)(X))).max() > 0.5
    nn.merge_lora(model)
    assert_close(layer.weight, expected, 1e-6)
    assert_close(model(X), before, tolerance)
    assert list(model.state_dict()) == list(network().state_dict())
    assert repr(model) == repr(network())
    assert len(nn.add_lora(model)) == 4


def test_merging_can_round_to_the_format_again():
    model = tuned("q8_0")
    before = read(model(X))
    nn.merge_lora(model, requantize=True)
    assert model[0].weight.quantized.format == "q8_0"
    assert_close(model(X), before, 0.05)


@pytest.mark.parametrize("base", ["bfloat16", "float16", "q8_0"])
def test_merging_keeps_a_change_that_half_precision_would_round_away(base):
    model = network(base).to(frit.float16 if base == "float16" else frit.bfloat16)
    nn.add_lora(model, rank=4)
    layer, rounded = model[0], copy.deepcopy(model)
    layer.lora_b.set(1e-4 * normal(32, 4))
    before = read(frit.astype(layer.weight.data, frit.float32))
    if layer.weight.quantized:
        before = read(frit.dequantize(layer.weight.quantized))
    change = read(layer.lora_b) @ read(layer.lora_a)
    nn.merge_lora(model)
    np.testing.assert_allclose(read(layer.weight) - before, change, atol=2e-8)
    dtype = rounded[0].weight.dtype
    nn.merge_lora(rounded, requantize=True)
    assert rounded[0].weight.dtype == dtype


def test_merging_leaves_a_tied_embedding_as_it_was():
    model = nn.Sequential(nn.Embedding(10, 32), nn.Linear(32, 10))
    model[1].weight, tokens = model[0].weight, frit.arange(10)
    nn.add_lora(model, rank=2)
    model[1].lora_b.set(normal(10, 2))
    table, before = read(model[0].weight), read(model(tokens))
    nn.merge_lora(model[1])
    assert_same(model[0].weight, table)
    assert_close(model(tokens), before, 1e-4)


def test_merging_takes_memory_for_few_layers_at_a_time():
    model = nn.Sequential(*(nn.Linear(256, 256) for _ in range(12)))
    nn.add_lora(model)
    frit.eval(*model.parameters())
    frit.reset_peak_bytes()
    start = frit.stats().bytes_in_use
    nn.merge_lora(model)
    assert frit.stats().peak_bytes - start < 3 * 256 * 256 * 4


@pytest.mark.parametrize("base", ["bfloat16", "q4_0"])
def test_a_resumed_run_equals_an_unbroken_one(base, tmp_path):
    def start(seed):
        model = network(base, seed)
        nn.add_lora(model, rank=4, alpha=6)
        return model, optim.AdamW(model.parameters(), lr=0.01)

    first, resumed = start(0), start(1)
    train(*first, 3)
    nn.save_checkpoint(tmp_path / "run.safetensors", *first)
    nn.load_checkpoint(tmp_path / "run.safetensors", *resumed)
    assert train(*resumed, 4) == train(*first, 4)


def test_the_adapters_entries_and_copies_give_the_same_model():
    model, fresh = tuned("q4_0"), network("q4_0")
    nn.add_lora(fresh, rank=4)
    fresh.load_state_dict({k: x for k, x in model.state_dict().items() if "lora_" in k}, False)
    for other in (fresh, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_same(other(X), model(X))


def test_mistakes_are_refused_and_change_nothing():
    model = network()
    for keywords, cause in (
        ({"targets": ["0", "2"]}, "no Linear layer has a path that ends in '2'.*'0', '3'"),
        ({"rank": 0}, "rank must be at least 1"),
        ({"alpha": np.nan}, "alpha must be finite"),
    ):
        with pytest.raises(ValueError, match=cause):
            nn.add_lora(model, **keywords)
    with pytest.raises(ValueError, match="has no adapters"):
        nn.merge_lora(model)
    assert [p.requires_grad for p in model.parameters()] == [True] * 6
    nn.add_lora(model, targets="0")
    with pytest.raises(ValueError, match="has adapters already"):
        nn.add_lora(model, targets="3")
    assert model[0].lora_a.requires_grad

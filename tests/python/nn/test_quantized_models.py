"""Quantised parameters, and `nn.quantize`."""

import copy
import pickle

import numpy as np
import pytest

import frit
from frit import nn, optim
from support import assert_close, assert_same, gpus, is_real_cuda, normal, read

gguf = pytest.importorskip("gguf")

TOKENS = frit.asarray([[3, 1, 4], [1, 5, 9]])


@pytest.fixture(autouse=True)
def _seed():
    frit.random.seed(0)


class Tied(nn.Module):
    def __init__(self, width=64, words=40):
        self.table = nn.Embedding(words, width)
        self.blocks = [nn.Linear(width, 48), nn.Linear(48, width)]
        self.head = nn.Linear(width, words, bias=False)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        return self.head(self.blocks[1](frit.tanh(self.blocks[0](self.table(tokens)))))


def quantized(format="q8_0", seed=0):
    frit.random.seed(seed)
    model = Tied()
    nn.quantize(model, format)
    return model


def decoded(blocks):
    return gguf.dequantize(read(blocks.bytes), gguf.GGMLQuantizationType[blocks.format.upper()])


def formats(model):
    return {name: p.quantized.format for name, p in model.named_parameters() if p.quantized}


def assert_near(ours, expected, share):
    values = read(frit.astype(ours, frit.float32))
    assert np.abs(values - read(expected)).max() <= share * np.abs(read(expected)).max()


def test_layers_are_quantised_in_place_and_keep_their_ties():
    model = Tied()
    table, floats, before = model.table.weight, read(model.table.weight), read(model(TOKENS))
    assert nn.quantize(model, "q8_0") == ["blocks.1"]
    assert formats(model) == {"table.weight": "q8_0", "blocks.0.weight": "q8_0"}
    assert model.head.weight is model.table.weight is table
    assert (table.requires_grad, model.blocks[0].bias.requires_grad) == (False, True)
    assert_same(table + 0, decoded(table.quantized))
    assert_same(table.quantized.bytes, frit.quantize(floats, "q8_0").bytes)
    assert_near(model(TOKENS), before, 0.03)
    assert "Linear(in_features=64, out_features=48, weight='q8_0')" in repr(model)
    assert "q8_0" in repr(table)


def test_layers_and_functions_use_the_blocks():
    model, x = quantized("q4_0"), frit.asarray(normal(5, 64))
    layer, table = model.blocks[0], model.table.weight
    by_blocks = nn.linear(x, layer.weight.quantized, layer.bias)
    assert frit.any(by_blocks != nn.linear(x, layer.weight.data, layer.bias))
    assert_same(layer(x), by_blocks)
    assert_same(nn.linear(x, layer.weight, layer.bias), by_blocks)
    assert_same(nn.embedding(TOKENS, table), decoded(table.quantized)[read(TOKENS)])
    assert_close(x @ table.T, read(x) @ decoded(table.quantized).T, 1e-4)


def test_targets_choose_layers_by_whole_names():
    model = Tied()
    assert nn.quantize(model, "q4_0", targets="0") == []
    assert formats(model) == {"blocks.0.weight": "q4_0"}
    nn.quantize(model, "q8_0", targets=["head", "blocks.0"])
    assert formats(model) == {"table.weight": "q8_0", "blocks.0.weight": "q8_0"}


@pytest.mark.parametrize("order", ["convert first", "quantise first"])
def test_a_model_in_bfloat16_stays_so(order):
    model = Tied()
    before = read(model(TOKENS))
    nn.quantize(model.to(frit.bfloat16) if order == "convert first" else model, "q8_0")
    model.to(frit.bfloat16)
    assert len(formats(model)) == 2
    assert model.table(TOKENS).dtype == model(TOKENS).dtype == frit.bfloat16
    assert model.head(frit.ones(64)).dtype == frit.float32
    assert_near(model(TOKENS), before, 0.05)


@pytest.mark.parametrize("widths", [{}, {"kdim": 32, "vdim": 32}])
def test_attention_takes_quantised_projections(widths):
    attention = nn.MultiheadAttention(64, 4, **widths)
    x, y = frit.asarray(normal(5, 64)), frit.asarray(normal(7, widths.get("kdim", 64), seed=1))
    before = read(attention(x, y, y)[0])
    assert nn.quantize(attention, "q8_0") == []
    assert len(formats(attention)) == (4 if widths else 2)
    assert_near(attention(x, y, y)[0], before, 0.03)


def test_floats_are_freed_and_never_come_back(tmp_path):
    start = frit.stats().bytes_in_use
    model = nn.Sequential(*(nn.Linear(512, 512, bias=False) for _ in range(8)))
    frit.eval(*model.parameters())
    floats, blocks = 512 * 512 * 4, 8 * 512 * 16 * 18
    frit.reset_peak_bytes()
    nn.quantize(model, "q4_0")
    assert frit.stats().peak_bytes - start < 9.5 * floats

    optimizer, x = optim.AdamW(model.parameters()), frit.ones((1, 512))
    frit.reset_peak_bytes()
    for _ in range(3):
        frit.eval(model(x), x @ model[0].weight.T, nn.embedding([1], model[1].weight))
    repr(model), repr(model[0].weight), copy.deepcopy(model).to(frit.bfloat16)
    frit.eval(model.state_dict(), list(model.parameters()))
    frit.eval(*model.parameters())
    frit.eval(model[0].weight)
    frit.save(tmp_path / "m.gguf", dict(model.named_parameters()))
    model.load_state_dict(model.state_dict())
    nn.save_checkpoint(tmp_path / "run.safetensors", model, optimizer)
    assert frit.stats().peak_bytes - start < blocks + floats / 2
    assert (tmp_path / "run.safetensors").stat().st_size < 1.05 * blocks
    nn.load_checkpoint(tmp_path / "run.safetensors", model, optimizer)
    assert read(model[0].weight.data).shape == (512, 512)
    assert frit.stats().bytes_in_use - start < 1.05 * blocks


def test_a_new_model_never_takes_the_memory_of_all_its_floats():
    start = frit.stats().bytes_in_use
    frit.reset_peak_bytes()
    nn.quantize(nn.Sequential(*(nn.Linear(256, 256) for _ in range(16))), "q4_0")
    assert frit.stats().peak_bytes - start < 6 * 256 * 256 * 4


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_the_format_the_dtype_and_the_ties(clone):
    model = quantized("q4_0").to(frit.bfloat16)
    twin = clone(model)
    assert formats(twin) == formats(model)
    assert twin.head.weight is twin.table.weight is not model.table.weight
    assert frit.all(twin(TOKENS) == model(TOKENS))
    assert twin(TOKENS).dtype == frit.bfloat16


def test_a_state_carries_blocks_to_quantised_parameters_and_values_to_others(tmp_path):
    source, other, floats = quantized("q4_0"), quantized("q8_0", seed=1), Tied()
    frit.save(tmp_path / "m.safetensors", source.state_dict())
    for model in (other, floats):
        model.load_state_dict(frit.load(tmp_path / "m.safetensors"))
    assert formats(other) == formats(source)
    assert_same(other(TOKENS), source(TOKENS))
    assert formats(floats) == {}
    assert_same(floats.head.weight, decoded(source.head.weight.quantized))


def test_a_state_that_does_not_fit_changes_nothing():
    model = quantized()
    before, state = read(model(TOKENS)), quantized(seed=1).state_dict()
    with pytest.raises(ValueError, match=r"head\.weight is tied to table\.weight"):
        model.load_state_dict(state | {"head.weight": model.head.weight.quantized})
    with pytest.raises(ValueError, match=r"blocks\.0\.weight has NaN"):
        model.load_state_dict(state | {"blocks.0.weight": frit.full((48, 64), np.nan)})
    assert_same(model(TOKENS), before)


def test_every_write_of_floats_takes_effect_and_keeps_the_format():
    layer, values = quantized().blocks[0], normal(48, 64)
    for write, expected in (
        (lambda: layer.weight.set(values), values),
        (lambda: layer.weight.__imul__(2), 2 * values),
        (lambda: setattr(layer, "weight", -values), -values),
        (lambda: layer.load_state_dict({"weight": 3 * values}, strict=False), 3 * values),
        (lambda: nn.init.ones_(layer.weight), np.ones_like(values)),
    ):
        write()
        assert layer.weight.quantized.format == "q8_0"
        assert_near(frit.asarray(decoded(layer.weight.quantized)), expected, 0.01)
    with pytest.raises(ValueError, match="quantize"):
        layer.weight.set(values * np.inf)
    assert_close(layer.weight.data, np.ones_like(values), 0.01)


def test_blocks_make_a_parameter_quantised():
    blocks, model = frit.quantize(normal(40, 64), "q4_0"), Tied()
    model.head.weight = blocks
    for parameter in (nn.Parameter(blocks), model.table.weight):
        assert (parameter.quantized.format, parameter.requires_grad) == ("q4_0", False)
        assert_same(parameter.data, decoded(blocks))
        assert_same(frit.dequantize(parameter), decoded(blocks))
    with pytest.raises(ValueError, match=r"shape \(48, 64\)"):
        model.blocks[0].weight.set(blocks)


def test_a_quantised_parameter_cannot_be_thawed():
    model = quantized().requires_grad_(False)
    model.gain = nn.Parameter(frit.ones(1), requires_grad=False)
    with pytest.raises(TypeError, match=r"q8_0 cannot be trained\. Use add_lora"):
        model.requires_grad_(True)
    assert not any(each.requires_grad for each in model.parameters())
    with pytest.raises(TypeError, match="cannot be trained"):
        nn.Parameter(model.head.weight.quantized, requires_grad=True)
    assert nn.Parameter(model.head.weight.data).requires_grad


@pytest.mark.parametrize("device", gpus(), ids=str)
def test_a_model_moves_as_blocks(device):
    model = quantized()
    before = read(model(TOKENS))
    assert model.to(device).head.weight.quantized.device == device
    # Its layers that are not quantised may go to the real cuBLAS.
    compare = assert_close if is_real_cuda(device) else assert_same
    compare(model(TOKENS.to_device(device)), before)


def test_what_cannot_be_quantised_is_refused_and_changes_nothing():
    model = Tied()
    model.blocks[0].weight[3, 5] = np.nan
    for arguments, keywords, kind, cause in (
        ((model, "q8_0"), {}, ValueError, "'blocks.0' has a weight that is NaN"),
        ((model, "q9"), {}, ValueError, "q9"),
        ((model, "q4_k"), {}, ValueError, "blocks of 256, which divide the rows of none"),
        ((model, "q8_0"), {"targets": ["ead"]}, ValueError, "'ead'.*'head', 'table'"),
        ((model, "q8_0"), {"targets": []}, ValueError, "targets is empty"),
        ((model, "q8_0"), {"targets": [model.head]}, TypeError, "names of layers"),
        ((nn.ReLU(), "q8_0"), {}, ValueError, "has no Linear"),
        ((frit.ones((2, 32)), "q8_0"), {}, TypeError, "expected an nn.Module"),
    ):
        with pytest.raises(kind, match=cause):
            nn.quantize(*arguments, **keywords)
    assert formats(model) == {}

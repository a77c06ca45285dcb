"""Transformer layers, attention by distance, and matmuls by groups."""

import inspect
import itertools

import numpy as np
import pytest
import torch

import frit
from frit import nn
from support import assert_close, assert_same, gpus, is_real_cuda, normal, read
from support.twin_layers import check, doubles, pair

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")

PADDING = np.arange(5) >= np.array([[5], [3]])
AHEAD = np.triu(np.ones((4, 4), bool), 1)
attend = nn.scaled_dot_product_attention


@pytest.mark.parametrize(
    "options",
    [{}, {"norm_first": True, "activation": "gelu", "bias": False, "layer_norm_eps": 0.1}],
)
def test_the_layers_and_the_whole_agree(options):
    options = {**options, "dim_feedforward": 7, "dropout": 0.0}
    source, target = doubles(5, 2, 6), doubles(4, 2, 6, seed=1)
    check(*pair("TransformerEncoderLayer", 6, 2, **options), source, src_key_padding_mask=PADDING)
    masks = {"tgt_mask": AHEAD, "memory_key_padding_mask": PADDING}
    check(*pair("TransformerDecoderLayer", 6, 3, **options), target, source, **masks)
    whole = pair("Transformer", 6, 2, 2, 2, **options, batch_first=True)
    check(*whole, source.swapaxes(0, 1), target.swapaxes(0, 1), **masks, tgt_is_causal=True)


@pytest.mark.parametrize("name", [name for name in dir(nn) if name.startswith("Transformer")])
def test_the_arguments_are_pytorchs(name):
    for part in "__init__", "forward":
        own, their = (inspect.signature(getattr(getattr(x, name), part)) for x in (nn, torch.nn))
        assert list(own.parameters) == list(their.parameters)


def test_a_childs_hook_and_replacement_take_effect():
    layer, x, seen = nn.TransformerEncoderLayer(4, 2, 8).eval(), normal(3, 4), []
    layer.linear1.register_forward_hook(lambda _, given, result: seen.append(result.shape))
    layer.norm2 = nn.Lambda(frit.zeros_like)
    assert not frit.any(layer(x))
    assert seen == [(3, 8)]
    expected = torch.nn.Transformer.generate_square_subsequent_mask(3)
    assert_same(nn.Transformer.generate_square_subsequent_mask(3), expected.numpy())


@pytest.mark.parametrize("extras", [(True, False), (False, True), (True, True)])
def test_attention_with_added_keys_agrees(extras):
    ours, theirs = pair("MultiheadAttention", 6, 2, 0.0, True, *extras)
    query, key = doubles(4, 2, 6), doubles(5, 2, 6, seed=1)
    check(ours, theirs, query, key, key, key_padding_mask=PADDING)
    causal = ours(query, query, query, is_causal=True)[0]
    assert_same(causal, read(ours(query, query, query, attn_mask=AHEAD)[0]))


def by_whole_mask(query, key, value, slopes=None, *, window=None, is_causal=False, attn_mask=None):
    ahead = torch.arange(key.shape[-2]) - torch.arange(query.shape[-2])[:, None]
    bias = torch.zeros(ahead.shape, dtype=query.dtype)
    bias = bias if slopes is None else -slopes[:, None, None] * ahead.abs()
    is_hidden = (ahead.abs() >= (window or 10**9)) | ((ahead > 0) & is_causal)
    is_hidden = is_hidden if attn_mask is None else is_hidden | ~attn_mask
    mask = bias.masked_fill(is_hidden, -torch.inf)
    return torch.nn.functional.scaled_dot_product_attention(
        query, key, value, mask, enable_gqa=True
    )


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "window"),
    [(7, 7, 3), (5, 9, None), (600, 600, 40), (530, 700, 300), (300, 4, 2)],
)
def test_a_window_and_alibi_agree_with_their_mask(queries, keys, window, is_causal):
    arrays = (
        doubles(2, 4, queries, 3),
        doubles(2, 2, keys, 3, seed=1),
        doubles(2, 2, keys, 2, seed=2),
    )
    slopes, options = (
        read(nn.alibi_slopes(4, dtype=frit.float64)),
        {"window": window, "is_causal": is_causal},
    )

    def ours(query, key, value, slopes=None, **rest):
        return attend(query, key, value, alibi_slopes=slopes, enable_gqa=True, **rest)

    check(ours, by_whole_mask, *arrays, **options)
    check(ours, by_whole_mask, *arrays, slopes=slopes, **options)
    check(ours, by_whole_mask, *arrays, slopes, **options, attn_mask=doubles(2, 1, 1, keys) > -1)


def test_the_slopes_are_the_papers():
    assert nn.alibi_slopes(8).tolist() == [2.0**-i for i in range(1, 9)]
    assert_close(nn.alibi_slopes(6), 2.0 ** -np.array([2, 4, 6, 8, 1, 3]), 1e-7)


def test_decoding_with_a_window_has_the_bits_of_the_prompt():
    layer, x = nn.MultiheadAttention(8, 2), frit.asarray(normal(800, 8))
    options = {"is_causal": True, "window": 100, "alibi_slopes": nn.alibi_slopes(2)}
    whole, weights = layer(x, x, x, **options)
    assert frit.count_nonzero(weights[-1]) == 100
    cache, ends, parts = nn.KVCache(), [0, 255, 256, 257, 700, 701, 800], []
    for start, end in itertools.pairwise(ends):
        new = x[start:end]
        parts.append(layer(new, new, new, **options, cache=cache)[0])
    assert_same(frit.concat(parts), read(whole))
    found = frit.backward(frit.sum(frit.concat(parts) ** 2))[layer.in_proj_weight]
    assert_close(found, read(frit.backward(frit.sum(whole**2))[layer.in_proj_weight]), 1e-4)


@pytest.mark.parametrize("options", [{"window": 64}, {"alibi_slopes": [0.5]}])
def test_neither_stores_the_scores(options):
    x = frit.asarray(normal(1, 1, 4096, 4))
    before = frit.stats().bytes_in_use
    frit.reset_peak_bytes()
    frit.eval(frit.grad(lambda y: frit.sum(attend(y, y, y, **options)))(x))
    assert frit.stats().peak_bytes - before < 4096**2 / 4


def by_loop(a, b, offs):
    spans = list(zip([0, *offs.tolist()], offs.tolist(), strict=False))
    if b.ndim == 2:
        return torch.stack([a[:, start:end] @ b[start:end] for start, end in spans])
    parts = [a[start:end] @ own for own, (start, end) in zip(b, spans, strict=True)]
    return torch.cat([*parts, a.new_zeros(len(a) - spans[-1][1], b.shape[2])])


@pytest.mark.parametrize("offs", [[2, 2, 7, 9], [0, 1, 5, 6], [0, 0, 0, 0]])
def test_a_matmul_by_groups_agrees(offs):
    check(nn.grouped_mm, by_loop, doubles(9, 3), doubles(4, 3, 5, seed=1), offs=np.array(offs))
    check(nn.grouped_mm, by_loop, doubles(3, 9), doubles(9, 5, seed=1), offs=np.array(offs))


@pytest.mark.parametrize("dtype", [frit.float32, frit.bfloat16])
@pytest.mark.parametrize("device", [frit.Device("cpu"), *gpus()], ids=str)
def test_a_group_has_the_bits_of_its_own_matmul_and_other_experts_are_not_read(device, dtype):
    rows, experts = (
        frit.asarray(x, dtype, device=device) for x in (normal(7, 300), normal(3, 6, 300))
    )
    experts[1] = np.nan
    found = nn.grouped_mm(
        rows, experts.mT, frit.cumulative_sum(frit.asarray([2, 0, 5], device=device))
    )
    expected = frit.concat([rows[:2] @ experts[0].T, rows[2:] @ experts[2].T])
    assert frit.all(found == expected) or is_real_cuda(device)


def test_a_mixture_of_experts_keeps_one_plan_however_it_routes():
    experts = nn.Parameter(normal(4, 8, 8))

    def step(seed):
        tokens = frit.asarray(normal(64, 8, seed=seed))
        chosen = frit.argmax(tokens[:, :4], axis=1)
        ends = frit.cumulative_sum(nn.one_hot(chosen, 4).sum(0))
        y = nn.grouped_mm(tokens[frit.argsort(chosen)], experts, ends)
        frit.eval(frit.backward(frit.sum(y * y))[experts])

    step(0)
    plans = frit.stats().plans
    for seed in range(1, 5):
        step(seed)
    assert frit.stats().plans == plans


X = frit.ones((2, 3, 4))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: attend(X, X, X, window=0), "window must be at least 1"),
        (lambda: attend(X, X, X, alibi_slopes=[1.0]), r"alibi_slopes must have shape \(2,\)"),
        (lambda: nn.MultiheadAttention(4, 2, add_zero_attn=True)(X, X, X, window=2), "no position"),
        (lambda: nn.TransformerEncoderLayer(4, 2, activation="swish"), "activation"),
        (lambda: nn.grouped_mm(X[0], X, [1, 3]), "do not fit"),
        (lambda: nn.grouped_mm(X[0], X.mT, [1]), r"offs must have shape \(2,\)"),
        (lambda: nn.grouped_mm(X[0], X.mT, [2, 1]), r"offs\[1\] is 1"),
        (lambda: nn.grouped_mm(X[0], X.mT, frit.asarray([1, 2]) * 2).tolist(), r"offs\[1\] is 4"),
    ],
)
def test_a_mistake_is_named(call, text):
    with pytest.raises(frit.Error, match=text):
        call()

"""Attention as a primitive: long inputs, hidden values, transforms and memory."""

import copy

import numpy as np
import pytest
import torch

import frit
from frit import nn
from frit.nn import scaled_dot_product_attention as attend
from support import assert_same, gpus, normal, to_numpy

OPENCL = [gpu for gpu in gpus() if str(gpu).startswith("opencl")]


def operands(queries, keys, dtype="float64", heads=4, groups=2):
    shapes = (2, heads, queries, 10), (2, groups, keys, 10), (2, groups, keys, 7)
    return [normal(*shape, seed=seed).astype(dtype) for seed, shape in enumerate(shapes)]


def with_gradients(arrays, device="cpu", cotangent=None, **options):
    def call(*tensors):
        return attend(*tensors, enable_gqa=True, **options)

    if "attn_mask" in options:
        options["attn_mask"] = frit.asarray(options["attn_mask"], device=device)
    y, pull_back = frit.vjp(call, *(frit.asarray(x, device=device) for x in arrays))
    cotangent = normal(*y.shape, seed=9) if cotangent is None else cotangent
    gradients = pull_back(frit.asarray(cotangent, dtype=y.dtype, device=device))
    return [to_numpy(each) for each in (y, *gradients)]


def peak_of(work):
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    work()
    return frit.stats().peak_bytes - before


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 700), (300, 300), (530, 261), (131, 600)])
def test_several_blocks_agree_with_torch(queries, keys, is_causal):
    arrays = operands(queries, keys)
    twins = [torch.tensor(x, requires_grad=True) for x in arrays]
    y = torch.nn.functional.scaled_dot_product_attention(
        *twins, is_causal=is_causal, enable_gqa=True
    )
    gradients = torch.autograd.grad(y, twins, torch.tensor(normal(*y.shape, seed=9)).double())
    found = with_gradients(arrays, is_causal=is_causal)
    for ours, theirs in zip(found, (y.detach(), *gradients), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scores_have_no_gradient_where_one_key_has_all_the_weight(dtype):
    arrays = operands(40, 40, dtype)
    _, by_query, by_key, _ = with_gradients(arrays, attn_mask=np.eye(40, dtype=bool))
    assert not by_query.any()
    assert not by_key.any()


def test_it_has_the_bits_of_attention_by_hand():
    query, key, value = map(frit.asarray, operands(300, 300, "float32", groups=4))
    scores = frit.where(frit.tril(frit.ones((300, 300))) > 0, query @ key.mT * 0.3, -np.inf)
    assert_same(attend(query, key, value, is_causal=True, scale=0.3), frit.softmax(scores) @ value)


@pytest.mark.parametrize("gpu", OPENCL, ids=str)
@pytest.mark.parametrize("spoiled", [None, 0, 1, 2, 3])
def test_generated_kernels_have_the_cpus_bits(gpu, spoiled):
    *arrays, cotangent = spoilable = [*operands(270, 290, "float32"), normal(2, 4, 270, 7)]
    if spoiled is not None:
        spoilable[spoiled][0, 1, (5, 265), 2:4] = np.inf, -np.inf
        spoilable[spoiled][1, 0, 100, 0] = np.nan
    mask = np.where(normal(270, 290, seed=5) > 1, -np.inf, normal(290))
    results = []
    for device in ("cpu", gpu):
        frit.random.seed(3)
        options = {"attn_mask": mask.astype("f4"), "is_causal": True, "dropout_p": 0.1}
        results.append(with_gradients(arrays, device, cotangent, **options))
    for found, expected in zip(*results, strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("device", ["cpu", *OPENCL], ids=str)
@pytest.mark.parametrize("junk", [np.nan, np.inf])
def test_a_hidden_key_or_value_has_no_effect(device, junk):
    arrays, visible = operands(20, 300, "float32"), np.arange(300) % 7 != 3
    expected = with_gradients(arrays, attn_mask=visible)
    for x in arrays[1:]:
        x[:, :, ~visible] = junk
    for mask in (visible, np.where(visible, 0, -np.inf).astype("f4")):
        for found, clean in zip(
            with_gradients(arrays, device, attn_mask=mask), expected, strict=True
        ):
            np.testing.assert_array_equal(found, clean)


def test_a_value_that_is_not_finite_reaches_just_the_queries_that_see_it():
    query, key, value = operands(40, 40, heads=2)
    expected = np.array(attend(*map(frit.asarray, (query, key, value)), is_causal=True))
    value[:, :, 30, 1:3] = expected[:, :, 30:, 1:3] = np.nan, -np.inf
    assert_same(attend(*map(frit.asarray, (query, key, value)), is_causal=True), expected)


def test_dropout_has_the_derivatives_of_its_own_weights():
    def results(function):
        def loss(query, key, value, mask):
            frit.random.seed(4)
            return frit.sum(function(query, key, value, mask) ** 2)

        def steepness(*tensors):
            return sum(frit.sum(x * x) for x in frit.grad(loss, (0, 1, 2, 3))(*tensors))

        tensors = [
            frit.asarray(x) for x in (*operands(9, 11, groups=4), normal(9, 11).astype("f8"))
        ]
        tangent = frit.jvp(loss, tuple(tensors), tuple(tensors))[1]
        return [tangent, *frit.grad(steepness, (0, 1, 2, 3))(*tensors)]

    def by_hand(query, key, value, mask):
        return nn.dropout(frit.softmax(query @ key.mT / 10**0.5 + mask), 0.3) @ value

    found = results(lambda *tensors: attend(*tensors, dropout_p=0.3))
    for ours, expected in zip(found, results(by_hand), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-9)


def test_vmap_drops_as_a_batch_does():
    tensors = [frit.asarray(x) for x in operands(9, 11, groups=4)]
    frit.random.seed(1)
    expected = attend(*tensors, dropout_p=0.5)
    frit.random.seed(1)
    assert_same(frit.vmap(lambda *own: attend(*own, dropout_p=0.5))(*tensors), expected)


def test_memory_is_linear_in_the_length():
    arrays = operands(3000, 3000, "float32", heads=1, groups=1)
    peak = peak_of(lambda: with_gradients(arrays, is_causal=True, dropout_p=0.1))
    assert peak < 5 * sum(x.nbytes for x in arrays)


@pytest.mark.parametrize("batch", [(9, 2), (2, 9), (2, 5, 2)], ids=str)
def test_what_some_of_a_batch_share_is_not_copied(batch):
    query = frit.asarray(normal(*batch, 2, 3, 16))
    key = frit.asarray(normal(*batch[1:], 2, 2048, 16, seed=1))
    mask = frit.asarray(normal(*batch[:-1], 1, 1, 3, 2048, seed=2))
    whole = frit.copy(frit.broadcast_to(key, (*batch, *key.shape[-3:])))

    def gradient(keys, function=attend):
        frit.random.seed(2)
        return frit.grad(lambda q: frit.sum(function(q, keys, keys, mask, 0.2) ** 2))(query)

    found = (
        attend(query, key, key, mask),
        frit.vmap(attend, (0, None, None, 0))(query, key, key, mask),
    )
    assert peak_of(lambda: frit.eval(found)) < whole.size
    for each in found:
        assert_same(each, attend(query, whole, whole, mask))
    assert_same(gradient(key), gradient(whole))
    assert_same(gradient(key, frit.vmap(attend, (0, None, None, 0, None))), gradient(whole))


def test_an_expanded_half_precision_mask_is_read_in_place():
    query = frit.asarray(normal(2, 2, 1000, 8), dtype=frit.bfloat16)
    mask = frit.asarray(normal(2, 1, 1, 1000, seed=1), dtype=frit.bfloat16)
    found = attend(query, query, query, frit.broadcast_to(mask, (2, 2, 1000, 1000)))
    assert peak_of(lambda: frit.eval(found)) < 1000 * 1000
    wide = frit.copy(frit.astype(mask, frit.float32) * 1)
    assert_same(found, to_numpy(attend(query, query, query, wide)))


@pytest.mark.parametrize("query_dtype", [frit.float32, frit.bfloat16])
def test_a_half_precision_cache_is_read_in_place(query_dtype):
    cache, stored = nn.KVCache(5000), frit.asarray(normal(2, 4096, 32), dtype=frit.bfloat16)
    cache.append(stored, stored)
    new = frit.asarray(normal(2, 1, 32, seed=1), dtype=frit.bfloat16)
    query = frit.astype(new, query_dtype)
    frit.eval(cache.keys, cache.values, query)
    found = attend(query, new, new, cache=cache)
    assert peak_of(lambda: frit.eval(found)) < stored.size // 10
    wide = frit.astype(frit.concat([stored, new], axis=1), frit.float32)
    expected = attend(frit.astype(new, frit.float32), wide, wide)
    assert_same(found, to_numpy(frit.astype(expected, query_dtype)))


def decode(layers, x, caches):
    for layer, cache in zip(layers, caches, strict=True):
        x = layer(x, x, x, need_weights=False, is_causal=True, cache=cache)[0]
    return x


def test_history_keeps_no_old_version_of_a_cache():
    layers = [nn.MultiheadAttention(64, 4) for _ in range(2)]

    def peak_for(length):
        caches, token = [nn.KVCache(), nn.KVCache()], frit.ones((1, 64))
        return peak_of(lambda: [frit.eval(decode(layers, token, caches)) for _ in range(length)])

    assert peak_for(512) < 10 * peak_for(64)


def test_gradients_go_back_through_a_cache_and_its_copy():
    layers = [nn.MultiheadAttention(8, 2, dtype=frit.float64) for _ in range(2)]
    x = frit.track(frit.asarray(normal(80, 8).astype("f8")))
    caches = [nn.KVCache(), nn.KVCache()]
    start = [decode(layers, x[i : i + 10], caches) for i in (0, 10)]
    others = [copy.copy(each) for each in caches]
    one = [decode(layers, x[i : i + 10], caches) for i in (20, 30, 40)]
    two = [decode(layers, x[i : i + 10], others) for i in (50, 60, 70)]
    found = frit.backward(sum(frit.sum(each**2) for each in start + one + two))[x]
    first, second = (decode(layers, y, [None] * 2) for y in (x[:50], frit.concat([x[:20], x[50:]])))
    expected = frit.backward(frit.sum(first**2) + frit.sum(second[20:] ** 2))[x]
    np.testing.assert_allclose(found, expected, atol=1e-12)

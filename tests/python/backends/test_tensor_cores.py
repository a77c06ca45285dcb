"""Attention in half precision. CUDA has kernels of its own for it, and other devices compose it."""

import numpy as np
import pytest

import frit
from frit import nn
from support import FULL, dtype_named, normal, read
from support.each_device import DEVICES, on

# All other devices run the same composition.
TESTED = [DEVICES[0], *[each for each in DEVICES if each.kind == "cuda"][: 2 if FULL else 1]]
on_each = pytest.mark.parametrize("device", TESTED, ids=str)
on_cuda = pytest.mark.parametrize("device", TESTED[1:], ids=str)
EPSILON = {"bfloat16": 2**-8, "float16": 2**-11}


def half(device, *shape, seed, dtype="bfloat16"):
    x = frit.astype(on(device, normal(*shape, seed=seed)), dtype_named(dtype))
    frit.eval(x)
    return x


def wide(x):
    return read(frit.astype(x, frit.float32)).astype(np.float64)


def exactly(q, k, v, cotangent, addend=0.0):
    """The result and the three gradients in float64. `addend` hides keys with minus infinity."""
    q, k, v, cotangent = map(wide, (q, k, v, cotangent))
    group, scale = q.shape[1] // k.shape[1], q.shape[-1] ** -0.5
    k, v = (np.repeat(each, group, 1) for each in (k, v))
    scores = q @ k.swapaxes(2, 3) * scale + addend
    terms = np.exp(scores - np.nan_to_num(scores.max(-1, keepdims=True), neginf=0))
    weights = terms / np.maximum(terms.sum(-1, keepdims=True), 1)
    by_weights = cotangent @ v.swapaxes(2, 3)
    by_scores = weights * (by_weights - (weights * by_weights).sum(-1, keepdims=True)) * scale
    shared = by_scores.swapaxes(2, 3) @ q, weights.swapaxes(2, 3) @ cotangent
    by_k, by_v = (x.reshape(len(x), -1, group, *x.shape[2:]).sum(2) for x in shared)
    return weights @ v, by_scores @ k, by_k, by_v


def causal(queries, keys, earlier=0):
    return np.where(np.tri(queries, keys, earlier, bool), 0, -np.inf)


def assert_within_rounding(found, expected):
    for name, actual, exact in zip(("result", "dq", "dk", "dv"), found, expected, strict=False):
        assert actual.shape == exact.shape
        bound = 3 * EPSILON[str(actual.dtype)] * np.abs(exact).max()
        assert np.abs(wide(actual) - exact).max() <= bound, name


def check(q, k, v, addend=0.0, **options):
    cotangent = half(q.device, *q.shape, seed=3, dtype=q.dtype)
    result, pull_back = frit.vjp(
        lambda *inputs: nn.scaled_dot_product_attention(*inputs, enable_gqa=True, **options),
        *(q, k, v),
    )
    assert_within_rounding([result, *pull_back(cotangent)], exactly(q, k, v, cotangent, addend))


def operands(device, heads, groups, queries, keys, width, batch=1, dtype="bfloat16"):
    shapes = ((heads, queries), (groups, keys), (groups, keys))
    return [half(device, batch, *s, width, seed=i, dtype=dtype) for i, s in enumerate(shapes)]


SIZES = [(1, 1, 150, 150, 16), (6, 2, 23, 70, 32), (1, 1, 70, 37, 80), (2, 1, 75, 140, 64)]
if FULL:
    SIZES += [(2, 2, 1, 1, 64), (1, 1, 131, 131, 64), (2, 1, 40, 97, 128), (1, 1, 9, 9, 24)]
    SIZES += [(1, 1, 300, 300, 128), (3, 1, 100, 20, 64)]


@on_each
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_the_result_and_its_gradients_are_within_rounding(device, sizes, is_causal):
    dtype = "float16" if sizes[0] in (3, 6) else "bfloat16"
    addend = causal(*sizes[2:4]) if is_causal else 0.0
    check(*operands(device, *sizes, dtype=dtype), addend, is_causal=is_causal)


@on_each
@pytest.mark.parametrize("kind", ["bool", "float", "huge"])
def test_a_mask_hides_keys_and_may_leave_a_query_none(device, kind):
    allowed = np.random.default_rng(0).random((2, 1, 20, 70)) < 0.6
    allowed[0, 0, 3] = False
    hidden = -3e38 if kind == "huge" else -np.inf
    addend = np.where(allowed, 0 if kind == "bool" else normal(20, 70), hidden).astype("float32")
    mask = on(device, allowed if kind == "bool" else addend)
    check(*operands(device, 2, 1, 20, 70, 16, batch=2), addend, attn_mask=mask)


DROPOUT_SIZES = [(4, 2, 9, 70, 16), (2, 1, 40, 70, 64), (1, 1, 2, 600, 16)]
if FULL:
    DROPOUT_SIZES += [(1, 1, 150, 150, 32), (3, 1, 70, 130, 128)]


@on_each
@pytest.mark.parametrize("sizes", DROPOUT_SIZES, ids=str)
def test_dropout_drops_the_same_weights_as_in_float32(device, sizes):
    inputs = operands(device, *sizes, batch=2)
    inputs.append(half(device, *inputs[0].shape, seed=3))
    allowed = np.random.default_rng(0).random(sizes[2:4]) < 0.9

    def results(q, k, v, cotangent):
        mask = on(q.device, allowed) if sizes[0] == 4 else None
        frit.random.seed(2**40 + 7)
        result, pull_back = frit.vjp(
            lambda *x: nn.scaled_dot_product_attention(*x, mask, dropout_p=0.3, enable_gqa=True),
            *(q, k, v),
        )
        return [result, *pull_back(cotangent)]

    found = results(*inputs)
    assert frit.explain(*found).count("by tensor cores") == (2 if device.kind == "cuda" else 0)
    expected = results(*(frit.astype(each.to_device("cpu"), frit.float32) for each in inputs))
    assert_within_rounding(found, [wide(each) for each in expected])


@on_each
def test_operands_may_have_any_strides(device):
    joint = half(device, 2, 21, 3, 2, 16, seed=0)
    check(*frit.unstack(frit.permute_dims(joint, (2, 0, 3, 1, 4))))
    q, k, v = operands(device, 1, 1, 17, 17, 17)
    check(q[..., 1:], k.mT[..., :16], frit.flip(v[..., :16], axis=2))


@on_each
def test_decoding_from_a_long_cache_sees_each_key_once(device):
    q, k, v = operands(device, 4, 2, 3, 703, 16)
    cache = nn.KVCache()
    cache.append(k[:, :, :700], v[:, :, :700])
    steps = [
        nn.scaled_dot_product_attention(
            *(q[:, :, i - 700 : j - 700], k[:, :, i:j], v[:, :, i:j]),
            is_causal=True,
            enable_gqa=True,
            cache=cache,
        )
        for i, j in ((700, 702), (702, 703))
    ]
    assert_within_rounding([frit.concat(steps, axis=2)], exactly(q, k, v, q, causal(3, 703, 700)))


@on_each
def test_transforms_agree_with_those_of_float32(device):
    q, k, v = operands(device, 2, 2, 9, 9, 16, batch=3)
    mask = on(device, normal(9, 9) > -1)

    def attend(*inputs):
        return nn.scaled_dot_product_attention(*inputs, mask)

    def loss(*inputs):
        return frit.sum(frit.square(frit.astype(attend(*inputs), frit.float32)))

    transforms = [
        frit.vmap(attend),
        frit.vmap(frit.grad(loss, 1)),
        lambda q, k, v: frit.vmap(lambda each: attend(each, k[0], v[0]))(q),
        frit.grad(lambda *inputs: frit.sum(frit.vmap(loss)(*inputs)), 2),
        frit.grad(frit.checkpoint(loss)),
        lambda q, k, v: frit.jvp(attend, (q, k, v), (v, q, k))[1],
        frit.grad(lambda *inputs: frit.sum(frit.grad(loss)(*inputs)), 1),
    ]
    for number, transform in enumerate(transforms):
        exact = wide(transform(*(frit.astype(each, frit.float32) for each in (q, k, v))))
        error = np.abs(wide(transform(q, k, v)) - exact).max()
        assert error <= 8 * EPSILON["bfloat16"] * np.abs(exact).max(), number


@on_cuda
def test_no_score_reaches_memory_and_a_run_repeats_to_the_bit(device):
    q, k, v = operands(device, 1, 1, 256, 256, 16)

    def gradients():
        result, pull_back = frit.vjp(
            lambda *inputs: nn.scaled_dot_product_attention(*inputs, is_causal=True), q, k, v
        )
        return [result, *pull_back(q)]

    first = gradients()
    plan = frit.explain(*first)
    assert (plan.count("step "), plan.count("attention by tensor cores")) == (2, 2)
    before = frit.stats().bytes_in_use
    frit.reset_peak_bytes()
    frit.eval(first)
    assert frit.stats().peak_bytes - before < 256 * 256
    assert all(np.array_equal(wide(a), wide(b)) for a, b in zip(first, gradients(), strict=True))


@on_each
def test_many_cotangents_may_share_one_forward_pass(device):
    inputs = operands(device, 2, 1, 8, 8, 16)
    cotangents = half(device, 3, 1, 2, 8, 16, seed=3)
    result, pull_back = frit.vjp(
        lambda *x: nn.scaled_dot_product_attention(*x, enable_gqa=True), *inputs
    )
    gradients = frit.vmap(pull_back)(cotangents)
    for i in range(3):
        found = [result, *(each[i] for each in gradients)]
        assert_within_rounding(found, exactly(*inputs, cotangents[i]))


@on_each
def test_second_derivatives_by_each_input_agree_with_those_of_float32(device):
    inputs = [*operands(device, 4, 2, 7, 9, 16, batch=2), half(device, 2, 4, 7, 16, seed=3)]

    def gradients(q, k, v, cotangent):
        _, pull_back = frit.vjp(
            lambda *x: nn.scaled_dot_product_attention(*x, is_causal=True, enable_gqa=True), q, k, v
        )
        return tuple(pull_back(cotangent))

    def second(q, k, v, cotangent):
        return frit.vjp(gradients, q, k, v, cotangent)[1]((cotangent, v, k))

    widened = [frit.astype(each, frit.float32) for each in inputs]
    assert_within_rounding(second(*inputs), [wide(each) for each in second(*widened)])


@on_each
def test_offsets_of_the_keys_and_values_do_not_spoil_the_gradients(device):
    q, k, v = operands(device, 1, 1, 32, 32, 64)
    check(q, k + 3, v + 10)


@on_cuda
def test_gradients_that_have_history_store_no_scores_either(device):
    q, k, v = operands(device, 1, 1, 8, 8, 16)
    key = frit.track(k)
    gradient = frit.grad(lambda x: frit.sum(nn.scaled_dot_product_attention(x, key, v)))(q)
    assert "matmul" not in frit.explain(gradient)


def test_a_query_with_a_nan_and_no_cotangent_has_no_gradient():
    q, k, v = operands("cpu", 1, 1, 2, 3, 16)
    first = frit.asarray([[True], [False]])
    _, pull_back = frit.vjp(
        lambda x: nn.scaled_dot_product_attention(x, k, v), frit.where(first, np.nan, q)
    )
    assert not wide(pull_back(frit.where(first, 0, q))[0])[0, 0, 0].any()

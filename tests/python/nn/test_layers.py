"""Layers and losses against PyTorch's: the same state, results and gradients."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import frit
from frit import nn
from support import assert_close, assert_same, gpus, normal, to_numpy
from support.twin_layers import check, doubles, pair

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


LAYERS = [
    ("Linear", (5, 3), {}, (2, 4, 5)),
    ("Linear", (5, 3, False), {}, (5,)),
    ("Conv1d", (4, 6, 3), {"stride": 2, "padding": 1, "groups": 2}, (2, 4, 9)),
    ("Conv1d", (2, 3, 4), {"padding": "same", "dilation": 3}, (2, 12)),
    ("Conv1d", (2, 3, 3), {"padding": 2, "padding_mode": "circular"}, (1, 2, 5)),
    ("Conv2d", (3, 4, (3, 2)), {"stride": (2, 1), "padding": (1, 0), "dilation": 2}, (2, 3, 8, 7)),
    ("Conv2d", (2, 2, (2, 3)), {"padding": "same", "padding_mode": "reflect"}, (1, 2, 5, 5)),
    ("Conv2d", (2, 2, 3), {"padding": 1, "padding_mode": "replicate", "bias": False}, (2, 4, 5)),
    ("Conv2d", (2, 2, 3), {"padding": "valid"}, (1, 2, 4, 5)),
    ("ConvTranspose1d", (2, 3, 3), {"stride": 2}, (2, 2, 5)),
    ("ConvTranspose2d", (4, 6, 3, 2, 1, 1, 2), {"dilation": 2}, (2, 4, 3, 5)),
    ("LayerNorm", (6,), {}, (3, 2, 6)),
    ("LayerNorm", ((2, 6), 0.1), {"bias": False}, (3, 2, 6)),
    ("LayerNorm", (6,), {"elementwise_affine": False}, (6,)),
    ("RMSNorm", (6,), {}, (3, 6)),
    ("RMSNorm", ((2, 3), 0.1, False), {}, (4, 2, 3)),
    ("GroupNorm", (2, 6), {}, (3, 6, 2, 4)),
    ("GroupNorm", (1, 4, 0.1, False), {}, (3, 4)),
    ("MaxPool1d", (3, 2, 1), {"ceil_mode": True}, (2, 3, 8)),
    ("MaxPool2d", (2,), {}, (2, 3, 5, 6)),
    ("AvgPool1d", (2,), {}, (3, 7)),
    ("AvgPool2d", ((2, 3), 1, 1), {}, (2, 3, 5, 6)),
    ("AdaptiveAvgPool2d", (1,), {}, (2, 3, 5, 6)),
    ("AdaptiveAvgPool2d", ((2, 3),), {}, (3, 4, 6)),
    ("AdaptiveAvgPool2d", ((3, 9),), {}, (2, 3, 5, 7)),
    ("Unflatten", (1, (2, -1)), {}, (2, 6, 4)),
    ("GroupNorm", (2, 4), {"bias": False}, (3, 4, 2)),
    ("Flatten", (), {}, (2, 3, 4)),
    ("Flatten", (0, 1), {}, (2, 3, 4)),
    ("LeakyReLU", (0.2,), {}, (9,)),
    ("GELU", ("tanh",), {}, (9,)),
    ("PReLU", (), {}, ()),
    ("PReLU", (), {"init": 0.1}, (2, 3, 4)),
    ("PReLU", (3,), {}, (2, 3, 4, 5)),
    ("GLU", (), {}, (3, 8)),
    ("GLU", (1,), {}, (2, 4, 3)),
    ("Softmax", (1,), {}, (2, 4, 3)),
    ("LogSoftmax", (-1,), {}, (2, 4, 3)),
    *((name, (), {}, (9,)) for name in ("ReLU", "GELU", "SiLU", "Sigmoid", "Tanh", "Identity")),
]


@pytest.mark.parametrize(("name", "arguments", "options", "shape"), LAYERS)
def test_a_layer_agrees(name, arguments, options, shape):
    check(*pair(name, *arguments, **options), doubles(*shape))


@pytest.mark.parametrize("seed", range(25))
def test_pooling_agrees_at_the_edges(seed):
    generator = np.random.default_rng(seed)
    kernel, stride = generator.integers(1, 5, (2, 2)).tolist()
    window = kernel, stride, [int(generator.integers(each // 2 + 1)) for each in kernel]
    x = doubles(2, *generator.integers(4, 10, 2))
    check(*pair("MaxPool2d", *window, ceil_mode=True), x)
    check(*pair("AvgPool2d", *window, seed % 4 > 0, seed % 2 == 0), x)


@pytest.mark.parametrize("padding", [None, 2, -1])
def test_embedding_agrees(padding):
    check(*pair("Embedding", 5, 3, padding), np.array([[4, 2, 2], [0, 4, 1]]))
    if padding is not None:
        assert not frit.any(nn.Embedding(5, 3, padding).weight[padding])


@pytest.mark.parametrize(
    "options", [{"max_norm": 1.0}, {"max_norm": 2.0, "norm_type": 1}, {"scale_grad_by_freq": True}]
)
def test_an_embeddings_other_options_agree(options):
    ours, theirs = pair("Embedding", 6, 3, **options)
    check(ours, theirs, np.array([[4, 2, 2], [0, 4, 2]]))
    assert_close(ours.weight, theirs.weight.detach().numpy(), 1e-12)


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("BatchNorm1d", {}, (6, 3)),
        ("BatchNorm3d", {"bias": False}, (2, 3, 2, 2, 3)),
        ("InstanceNorm1d", {}, (3, 5)),
        ("InstanceNorm2d", {"affine": True, "track_running_stats": True}, (2, 3, 4, 2)),
        ("InstanceNorm3d", {"momentum": 0.3, "track_running_stats": True}, (2, 3, 2, 2, 3)),
        ("BatchNorm1d", {"momentum": None, "eps": 0.1}, (2, 3, 5)),
        ("BatchNorm2d", {"affine": False, "momentum": 0.5}, (2, 3, 4, 2)),
        ("BatchNorm2d", {"track_running_stats": False}, (1, 3, 4, 2)),
    ],
)
def test_batch_norm_agrees_in_both_modes(name, options, shape):
    ours, theirs = pair(name, 3, **options)
    for seed, training in enumerate([True, True, False, True, False]):
        check(ours.train(training), theirs.train(training), 3 + 2 * doubles(*shape, seed=seed))
        for key, value in theirs.state_dict().items():
            assert_close(ours.state_dict()[key], value.numpy(), 1e-12)


ALLOWED = np.random.default_rng(1).random((2, 1, 3, 5)) < 0.7
ALLOWED[0, 0, 1] = False


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"is_causal": True, "scale": 0.7},
        {"attn_mask": ALLOWED},
        {"attn_mask": np.where(ALLOWED, doubles(3, 5), -np.inf)},
        {"enable_gqa": True, "attn_mask": ALLOWED[1, 0]},
    ],
)
def test_attention_agrees(options):
    heads = 2 if options.get("enable_gqa") else 4
    inputs = doubles(2, 4, 3, 6), doubles(2, heads, 5, 6, seed=1), doubles(2, heads, 5, 2, seed=2)
    check(
        nn.scaled_dot_product_attention, functional.scaled_dot_product_attention, *inputs, **options
    )


FORBIDDEN = np.triu(np.ones((3, 5), bool), 2)
PADDING = np.arange(5) >= np.array([[5], [3]])


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"batch_first": True}, {"attn_mask": FORBIDDEN, "key_padding_mask": PADDING}),
        ({"kdim": 3, "vdim": 7}, {"average_attn_weights": False, "attn_mask": doubles(4, 3, 5)}),
        ({"bias": False}, {"need_weights": False, "key_padding_mask": doubles(2, 5)}),
    ],
)
def test_multihead_attention_agrees(settings, options):
    sizes = (3, 8), (5, settings.get("kdim", 8)), (5, settings.get("vdim", 8))
    inputs = [doubles(2, *size, seed=seed) for seed, size in enumerate(sizes)]
    layers = pair("MultiheadAttention", 8, 2, **settings)
    check(
        *layers, *(x if "batch_first" in settings else x.swapaxes(0, 1) for x in inputs), **options
    )
    check(*layers, *(x[0] for x in inputs), attn_mask=FORBIDDEN)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding_multiplies_pairs_as_complex_numbers(interleaved):
    def theirs(x, offset):
        first, second = (x[..., 0:6:2], x[..., 1:6:2]) if interleaved else (x[..., :3], x[..., 3:6])
        angles = (offset + np.arange(5))[:, None] * 100.0 ** (-np.arange(3) / 3)
        turned = torch.complex(first, second) * torch.tensor(np.exp(1j * angles))
        parts = torch.stack([turned.real, turned.imag], -1 if interleaved else -2)
        return torch.cat([parts.flatten(-2), x[..., 6:]], -1)

    check(nn.RotaryEmbedding(6, 100.0, interleaved), theirs, doubles(2, 5, 8), offset=7)


def test_attention_in_pieces_with_a_cache_equals_the_whole():
    layer, rotary = nn.MultiheadAttention(8, 2, batch_first=True), nn.RotaryEmbedding(4)
    x, padding = frit.asarray(normal(2, 70, 8)), frit.asarray(normal(2, 70, seed=1) > 1)
    whole, weights = layer(x, x, x, padding, is_causal=True, rotary=rotary)
    cache = nn.KVCache()
    for end in (5, 6, 32, 33, 33, 69, 70):
        first, part = cache.length, x[:, cache.length : end]
        y, own = layer(
            part, part, part, padding[:, :end], is_causal=True, cache=cache, rotary=rotary
        )
        assert_close(y, whole[:, first:end])
        assert_close(own, weights[:, first:end, :end])
    assert cache.keys.shape == (2, 2, 70, 4)


def test_a_cache_is_written_in_place_and_survives_a_mistake():
    cache, row = nn.KVCache(4096), frit.asarray(normal(2, 1, 64))
    for _ in range(2):
        frit.eval(nn.scaled_dot_product_attention(row, row, row, cache=cache))
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    assert_close(nn.scaled_dot_product_attention(row, row, row, cache=cache), row)
    assert frit.stats().peak_bytes - before < 10_000
    with pytest.raises(ValueError, match="mask of shape"):
        nn.scaled_dot_product_attention(row, row, row, frit.ones((7,)), cache=cache)
    with pytest.raises(ValueError, match="cannot follow"):
        cache.append(row, row[..., :3])
    assert cache.length == 3


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weighted", [False, True])
def test_losses_agree(reduction, weighted):
    def agree(name, *arrays, weight, **options):
        options |= {"reduction": reduction, "weight": np.abs(weight) if weighted else None}
        check(getattr(nn, name), getattr(functional, name), *arrays, **options)

    logits, labels = 3 * doubles(4, 5, 2), np.array([[0, 4], [-100, 1], [2, 2], [3, 0]])
    shares = torch.softmax(torch.tensor(doubles(4, 5, 2, seed=1)), 1).numpy()
    for smoothing in (0.0, 0.2):
        for arrays in ((logits, labels), (logits[0, :, 0], np.array(3)), (logits, shares)):
            agree("cross_entropy", *arrays, weight=doubles(5), label_smoothing=smoothing)
    agree("cross_entropy", logits[..., 1], labels[:, 1], weight=doubles(5), ignore_index=2)
    agree("binary_cross_entropy", shares[::-1].copy(), shares, weight=doubles(2))
    for positive in (None, np.abs(doubles(5, 1))):
        name = "binary_cross_entropy_with_logits"
        agree(name, 30 * logits, shares, weight=doubles(2), pos_weight=positive)
    agree("mse_loss", logits, shares, weight=doubles(4, 5, 2, seed=3))


def test_losses_are_finite_at_the_extremes():
    logits = frit.track(frit.asarray([[1e30, 0, -np.inf], [0, -np.inf, 0]]))
    for targets in ([0, 2], [[1.0, 0, 0], [0, 0, 1]]):
        loss = nn.cross_entropy(logits, targets, reduction="sum")
        assert_close(loss, np.log(2))
        assert_close(frit.backward(loss)[logits], [[0, 0, 0], [0.5, 0, -0.5]])
    assert nn.binary_cross_entropy([0.0, 1, 1], [1, 0, 1], reduction="none").tolist() == [
        100,
        100,
        0,
    ]


def test_binary_cross_entropy_has_pytorchs_finite_slope_at_the_ends():
    p, t = np.float32([0, 1, 0, 1e-20, 8e-40, 0.3]), np.float32([1, 0, 0, 1, 1, 0.5])
    theirs = torch.tensor(p, requires_grad=True)
    functional.binary_cross_entropy(theirs, torch.tensor(t)).backward()
    ours = frit.grad(lambda x: nn.binary_cross_entropy(x, t))(frit.asarray(p))
    np.testing.assert_allclose(ours, theirs.grad, rtol=1e-6)


@pytest.mark.parametrize("dtype", [frit.float16, frit.bfloat16])
def test_halves_are_widened_once_and_rounded_once(dtype):
    x = frit.asarray(300 * normal(4, 6, 50), dtype=dtype)
    for function in (
        lambda x: nn.layer_norm(x, 50, x[0, 0] / 512, x[0, 1]),
        lambda x: nn.rms_norm(x, 50),
        lambda x: nn.group_norm(x, 2),
        lambda x: nn.batch_norm(x, None, None),
        lambda x: nn.cross_entropy(x, frit.ones((4, 50), dtype=frit.uint8)),
        lambda x: nn.scaled_dot_product_attention(x, x, x),
    ):
        expected = frit.astype(function(frit.astype(x, frit.float32)), dtype)
        assert_same(function(x), to_numpy(expected))


def test_dropout_keeps_the_mean_and_uses_one_mask_both_ways():
    frit.random.seed(0)
    layer, x = nn.Dropout(0.25), frit.track(frit.ones(100_000))
    y = layer(x)
    assert_close(frit.unique_values(y), [0, 4 / 3])
    assert abs(float(frit.mean(y)) - 1) < 0.01
    assert_same(frit.backward(frit.sum(y))[x], y)
    assert frit.any(layer(x) != y)
    assert_same(layer.eval()(x), x)
    assert not frit.any(nn.dropout(x, 1.0))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform_", {"a": -1, "b": 3}),
        ("normal_", {"mean": 2, "std": 3}),
        ("trunc_normal_", {"std": 2, "a": -1, "b": 3}),
        ("xavier_uniform_", {"gain": 2}),
        ("xavier_normal_", {}),
        ("kaiming_uniform_", {"a": 0.5}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "tanh"}),
        ("constant_", {"val": 3}),
    ],
)
def test_an_initialiser_has_pytorchs_distribution(name, options):
    frit.random.seed(0)
    torch.manual_seed(0)
    shape, shares = (300, 100, 3), np.linspace(0.02, 0.98, 13)
    ours = getattr(nn.init, name)(nn.Parameter(frit.zeros(shape)), **options)
    theirs = getattr(torch.nn.init, name)(torch.zeros(shape), **options).numpy()
    difference = np.quantile(np.asarray(ours.data), shares) - np.quantile(theirs, shares)
    assert np.abs(difference).max() <= 0.05 * theirs.std()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Linear", (90, 2000)),
        ("Embedding", (200, 90)),
        ("Conv2d", (8, 2000, 3, 1, 0, 1, 2)),
        ("ConvTranspose2d", (4, 2000, 3)),
        ("MultiheadAttention", (64, 2)),
        ("BatchNorm2d", (3,)),
    ],
)
def test_a_layer_starts_as_pytorchs_does(name, arguments):
    frit.random.seed(0)
    torch.manual_seed(0)
    ours = getattr(nn, name)(*arguments).state_dict()
    for key, value in getattr(torch.nn, name)(*arguments).state_dict().items():
        sizes = [np.mean(np.square(np.asarray(x))) for x in (ours[key], value)]
        assert sizes[0] == pytest.approx(sizes[1], rel=0.1), key


@pytest.mark.parametrize("device", gpus(), ids=str)
def test_a_model_trains_on_a_gpu_as_on_the_cpu(device):
    def trained(place):
        frit.random.seed(1)
        model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 3))
        optimizer = frit.optim.SGD(model.parameters(), 0.1, 0.9)
        for where in ("cpu", place):
            x = frit.asarray(normal(5, 4), device=where)
            optimizer.step(frit.backward(nn.cross_entropy(model.to(where)(x), [0, 1, 2, 1, 0])))
        return model.state_dict()

    expected = trained("cpu")
    for key, value in trained(device).items():
        assert value.device == device
        assert_close(value, expected[key])


ONES = frit.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: nn.Linear(4, 2)(ONES), ValueError, r"\(2, 3\) does not fit .* \(2, 4\)"),
        (lambda: nn.Linear(-1, 2), ValueError, "in_features must be at least 0"),
        (lambda: nn.Linear(1, 2, dtype=frit.int32), TypeError, "floating-point"),
        (lambda: nn.Embedding(3, 2)([0, -1]), IndexError, "embedding: index -1"),
        (lambda: nn.Embedding(3, 2)(ONES), TypeError, "integers"),
        (lambda: nn.Conv2d(3, 4, 1, groups=2), ValueError, "3 channels do not divide"),
        (lambda: nn.Conv2d(1, 1, 3, 2, "same"), ValueError, "stride of 1"),
        (lambda: nn.Conv1d(1, 1, 3, padding_mode="wrap"), ValueError, "'circular', not 'wrap'"),
        (lambda: nn.Conv2d(1, 1, 1)(ONES), ValueError, "height, width"),
        (lambda: nn.LayerNorm(2)(ONES), ValueError, "must end in"),
        (lambda: nn.BatchNorm1d(3)(ONES[:1]), ValueError, "one value for each channel"),
        (lambda: nn.BatchNorm1d(4)(ONES), ValueError, r"shape \(3,\), not \(4,\)"),
        (lambda: frit.vmap(nn.BatchNorm1d(3))(ONES[None]), ValueError, "running statistics"),
        (lambda: nn.Dropout(1.5), ValueError, "from 0 to 1"),
        (lambda: nn.MultiheadAttention(5, 2), ValueError, "does not divide"),
        (lambda: nn.cross_entropy(ONES, [0, 3]).item(), IndexError, "index 3"),
        (lambda: nn.cross_entropy(ONES, [0, -1]).item(), IndexError, "index -1"),
        (lambda: nn.cross_entropy(ONES, [[0], [1]]), ValueError, r"labels of shape \(2,\)"),
        (lambda: nn.cross_entropy(ONES, [0.0, 1.0]), TypeError, "labels must be integers"),
        (lambda: nn.mse_loss(ONES[:, :1], ONES[:, 0]), ValueError, "differ"),
        (lambda: nn.mse_loss(ONES, ONES, reduction="avg"), ValueError, "'avg'"),
    ],
)
def test_a_mistake_is_named(call, error, text):
    with pytest.raises(error, match=text) as caught:
        call()
    assert isinstance(caught.value, frit.Error)


def test_cross_entropy_refuses_to_ignore_a_class_of_probabilities():
    with pytest.raises(ValueError, match="ignore_index is for labels"):
        nn.cross_entropy(frit.zeros((1, 2)), frit.full((1, 2), 0.5), ignore_index=1)

"""`autocast` and `GradScaler`."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import frit
from frit import linalg, nn, optim
from support import assert_close, assert_same, normal, read

A, IMAGES = frit.asarray(normal(8, 8)), frit.asarray(normal(2, 2, 8, 8))
CAST = {
    "matmul": lambda a, images: a @ a.T,
    "einsum": lambda a, images: frit.einsum("ij,bcjk->bik", a, images[:, :1]),
    "linear": lambda a, images: nn.linear(images, a, a[0]),
    "convolution": lambda a, images: frit.conv2d(images, images[..., :3, :3]),
    "transposed": lambda a, images: frit.conv_transpose2d(images, images[..., :2, :2]),
    "attention": lambda a, images: nn.scaled_dot_product_attention(images, images, images),
    "groups": lambda a, images: nn.grouped_mm(a, images[0], [3, 8]),
}


@pytest.mark.parametrize("half", [frit.bfloat16, frit.float16])
@pytest.mark.parametrize("name", CAST)
def test_an_op_has_the_bits_of_its_half_precision_form(name, half):
    def rounded(a, images):
        return CAST[name](a.astype(half), images.astype(half))

    expected = rounded(A, IMAGES)
    with frit.autocast(half):
        found, pull_back = frit.vjp(CAST[name], A, IMAGES)
        assert CAST[name](A.astype(frit.float64), IMAGES.astype(frit.float64)).dtype == frit.float64
    assert found.dtype == half
    assert frit.all(found == expected)
    for own, wanted in zip(pull_back(found), frit.vjp(rounded, A, IMAGES)[1](found), strict=True):
        assert own.dtype == frit.float32
        assert frit.max(abs(own - wanted)) <= frit.max(abs(wanted)) / 100


POSITIVE = A @ A.T + 8 * frit.eye(8)
LEFT_ALONE = [
    *(linalg.inv, linalg.pinv, linalg.expm, linalg.det, linalg.cholesky, frit.cov, frit.softmax),
    lambda a: linalg.solve(a, a * a),
    lambda a: linalg.lstsq(a, a * a)[0],
    lambda a: linalg.qr(a)[0],
    lambda a: linalg.svd(a)[0],
    lambda a: linalg.eigh(a)[1],
    lambda a: linalg.matrix_power(a, 3),
    lambda a: frit.convolve(frit.tile(a.ravel(), 4), a.ravel()),
    lambda a: frit.random.multivariate_normal(a[0], a, 3, generator=frit.random.Generator(1)),
    lambda a: nn.interpolate(a[None, None], 5, mode="bilinear"),
]


@pytest.mark.parametrize("f", LEFT_ALONE)
def test_other_ops_and_their_gradients_keep_their_bits(f):
    both = frit.value_and_grad(lambda a: frit.sum(f(a) ** 3))
    expected = [read(each) for each in both(POSITIVE / 20)]
    with frit.autocast():
        for found, wanted in zip(both(POSITIVE / 20), expected, strict=True):
            assert_same(found, wanted)


def test_a_backward_pass_and_a_step_do_not_depend_on_the_scope_around_them():
    def train(enabled):
        frit.random.seed(0)
        model = nn.GRU(8, 8, bias=False)
        optimizer, loss = optim.Muon(model.parameters()), frit.sum(model(A)[0] @ A)
        with frit.autocast(enabled=enabled):
            optimizer.step(frit.backward(loss))
            return read(model.weight_hh_l0)

    assert (train(True) == train(False)).all()


def test_scopes_nest_and_belong_to_a_thread_and_a_kind_of_device():
    def dtype():
        return (A @ A).dtype

    with frit.autocast("cpu", frit.float16), ThreadPoolExecutor() as pool:
        assert (dtype(), pool.submit(dtype).result()) == (frit.float16, frit.float32)
        assert frit.autocast(enabled=False)(dtype)() == frit.float32
        assert frit.autocast("cuda", frit.bfloat16)(dtype)() == frit.float16
        assert (A.astype(frit.int32) @ A.astype(frit.int32)).dtype == frit.int32
    assert dtype() == frit.float32


def perceptron(depth):
    layers = [
        each for _ in range(depth) for each in (nn.Linear(64, 64), nn.LayerNorm(64), nn.GELU())
    ]
    return nn.Sequential(*layers), (4096, 64)


def convolutional(depth):
    blocks = [
        (nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()) for _ in range(depth)
    ]
    return nn.Sequential(*(each for block in blocks for each in block)), (16, 16, 32, 32)


def transformer(depth):
    layer = nn.TransformerEncoderLayer(32, 2, 128, 0.0, "gelu", batch_first=True, norm_first=True)
    return nn.TransformerEncoder(layer, depth), (32, 64, 32)


@pytest.mark.parametrize("reads_first", [False, True])
@pytest.mark.parametrize("make", [perceptron, convolutional, transformer])
def test_each_further_layer_takes_about_half_the_memory(make, reads_first):
    def peak(enabled, depth):
        model, shape = make(depth)
        x, optimizer = frit.asarray(normal(*shape)), optim.SGD(model.parameters())
        frit.eval(model.parameters())
        before = frit.stats().bytes_in_use
        frit.reset_peak_bytes()
        with frit.autocast(enabled=enabled):
            loss = nn.mse_loss(model(x), x)
        if reads_first:
            loss.item()
        optimizer.step(frit.backward(loss))
        assert all(each.dtype == frit.float32 for each in model.parameters())
        return frit.stats().peak_bytes - before

    half, full = (peak(enabled, 24) - peak(enabled, 4) for enabled in (True, False))
    # A transformer's residual stream stays float32, and is an eighth of what it keeps.
    assert half < (0.65 if make is transformer else 0.52) * full


@pytest.mark.parametrize("kind", ["LSTM", "GRUCell"])
def test_a_recurrent_layer_stays_close(kind):
    layer = getattr(nn, kind)(8, 8)
    expected = frit.backward(frit.sum(layer(A)[0]))
    with frit.autocast():
        found = frit.backward(frit.sum(layer(A)[0]))
    for each in layer.parameters():
        assert_close(found[each], read(expected[each]), 0.05)


def test_scaling_saves_gradients_that_float16_would_lose():
    def moved(enabled):
        model = nn.Linear(8, 1)
        before, optimizer = read(model.weight), optim.SGD(model.parameters(), 1e8)
        scaler = optim.GradScaler(enabled=enabled)
        with frit.autocast(frit.float16):
            loss = frit.sum(model(frit.ones(8)).astype(frit.float32)) * 1e-8
        assert scaler.step(optimizer, frit.backward(scaler.scale(loss)))
        return before - model.weight

    assert not frit.any(moved(False))
    assert_close(moved(True), np.ones((1, 8)), 1e-3)


def test_the_scaler_agrees_through_overflows_clipping_and_a_checkpoint(tmp_path):
    options = {"init_scale": 4.0, "growth_interval": 2, "growth_factor": 3.0}
    model, their = nn.PReLU(), torch.tensor([0.25], requires_grad=True)
    optimizer, scaler = optim.SGD(model.parameters(), 0.1), optim.GradScaler(**options)
    their_optimizer, their_scaler = (
        torch.optim.SGD([their], 0.1),
        torch.amp.GradScaler("cpu", **options),
    )
    for factor in [1, 2, np.inf, 0.3, np.nan, 1, 2e38, 1, 1]:
        gradients = frit.backward(scaler.scale(frit.sum(model.weight * factor)))
        scaler.unscale_(optimizer, gradients)
        nn.clip_grad_value(gradients, model.parameters(), 1.5)
        assert scaler.step(optimizer, gradients) == (factor < 3)
        scaler.update()
        their_optimizer.zero_grad()
        their_scaler.scale((their * factor).sum()).backward()
        their_scaler.unscale_(their_optimizer)
        torch.nn.utils.clip_grad_value_([their], 1.5)
        their_scaler.step(their_optimizer)
        their_scaler.update()
        assert_close(model.weight, their.detach())
        nn.save_checkpoint(
            tmp_path / "run.safetensors", model, optimizer, scaler=copy.deepcopy(scaler)
        )
        scaler = optim.GradScaler()
        nn.load_checkpoint(tmp_path / "run.safetensors", model, optimizer, scaler=scaler)
        assert {k: v.item() for k, v in scaler.state_dict().items()} == their_scaler.state_dict()


def test_a_mistake_is_named():
    with pytest.raises(TypeError, match="float16 or bfloat16"):
        frit.autocast(frit.float32)
    with pytest.raises(ValueError, match="device_type"):
        frit.autocast("gpu")
    model, scaler = nn.PReLU(), optim.GradScaler()
    optimizer, gradients = optim.SGD(model.parameters()), frit.backward(frit.sum(model.weight))
    with pytest.raises(ValueError, match="step before update"):
        scaler.update()
    scaler.step(optimizer, gradients)
    for again in scaler.step, scaler.unscale_:
        with pytest.raises(ValueError, match=r"update\(\)"):
            again(optimizer, gradients)
    model.to(frit.float16)
    with pytest.raises(TypeError, match="float16 parameter"):
        optim.GradScaler().step(optimizer, gradients)


def test_a_loss_stays_float32():
    logits, labels = frit.zeros((16384, 100), frit.float16), frit.zeros(16384, frit.int64)
    with frit.autocast(dtype=frit.float16):
        total = nn.cross_entropy(logits, labels, reduction="sum")
        assert nn.kl_div(logits, logits, reduction="batchmean").dtype == frit.float32
    assert_close(total, np.float32(16384 * np.log(100)))


def test_a_step_refuses_other_gradients_than_were_unscaled():
    model, scaler = nn.Linear(8, 1), optim.GradScaler()
    optimizer = optim.SGD(model.parameters())
    gradients = frit.backward(scaler.scale(frit.sum(model(A))))
    scaler.unscale_(optimizer, gradients / 4)
    with pytest.raises(ValueError, match="may still be scaled"):
        scaler.step(optimizer, gradients / 4)

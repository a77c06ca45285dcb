"""Pooling, resizing, sampling and patches against PyTorch's, on drawn options."""

import numpy as np
import pytest
import torch

import frit
from frit import nn
from frit.nn import functional
from support import assert_close, assert_same, gpus, normal
from support.against_torch import seeds
from support.twin_layers import check, check_function, doubles, pair


def drawn(generator, least, most, count):
    return generator.integers(least, most + 1, count).tolist()


def image(generator, axes, least=4, most=8):
    batch = drawn(generator, 1, 2, generator.integers(1, 3))
    return doubles(*batch, *drawn(generator, least, most, axes), seed=int(generator.integers(99)))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_pooling_agrees(axes):
    for generator in seeds(8):
        kernel, stride = drawn(generator, 1, 3, axes), drawn(generator, 1, 3, axes)
        window = kernel, stride, [int(generator.integers(each // 2 + 1)) for each in kernel]
        x, flags = image(generator, axes, 5), (generator.random(5) < 0.5).tolist()
        dilation = drawn(generator, 1, 2, axes) if flags[0] else 1
        check(*pair(f"MaxPool{axes}d", *window, dilation, flags[1], flags[2]), x)
        divisor = {"divisor_override": 3} if flags[3] and axes > 1 else {}
        check(*pair(f"AvgPool{axes}d", *window, flags[2], flags[4], **divisor), x)
        size = drawn(generator, 1, 9, axes)
        check(*pair(f"AdaptiveMaxPool{axes}d", size, flags[1]), x)
        check(*pair(f"AdaptiveAvgPool{axes}d", size), x)


def test_the_first_of_tied_maxima_is_chosen_and_never_the_padding():
    x = np.full((1, 1, 3, 4, 4), -np.inf)
    options = {"kernel_size": 3, "stride": 2, "padding": 1}
    expected = torch.nn.functional.max_pool3d(torch.tensor(x), **options, return_indices=True)[1]
    assert_same(nn.max_pool3d(x, **options, return_indices=True)[1], expected.numpy())
    check_function("max_pool3d", np.ones_like(x), **options)


def test_a_dilated_window_that_misses_the_image_gives_minus_infinity():
    assert nn.max_pool1d(frit.ones((1, 1)), 2, 1, 1, 2).tolist() == [[-np.inf]]


MODES = [("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3)]


@pytest.mark.parametrize(("mode", "axes"), [*MODES, ("area", 2)])
def test_interpolation_agrees(mode, axes):
    for generator in seeds(16):
        x, flags = doubles(2, 2, *drawn(generator, 2, 9, axes)), generator.random(4) < 0.5
        options = {"size": drawn(generator, 1, 14, axes)}
        if flags[0]:
            factors = generator.choice([0.5, 0.7, 1, 1.6, 2, 3], axes).tolist()
            options = {"scale_factor": factors, "recompute_scale_factor": bool(flags[1])}
        if mode != "area":
            options |= {"align_corners": bool(flags[2]), "antialias": bool(flags[3]) and axes == 2}
        check_function("interpolate", x, mode=mode, **options)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_the_nearest_pixel_is_pytorchs(mode):
    for generator in seeds(40):
        x = normal(1, 1, *drawn(generator, 2, 50, generator.integers(1, 3)))
        by_size = {"size": drawn(generator, 1, 99, x.ndim - 2)}
        for options in (
            by_size,
            {"scale_factor": float(generator.choice([0.6, 1.5, 2, 3, 7]))},
        ):
            expected = torch.nn.functional.interpolate(torch.tensor(x), mode=mode, **options)
            assert_same(nn.interpolate(x, mode=mode, **options), expected.numpy())
    check(*pair("Upsample", None, (2, 3, 0.5), mode), doubles(2, 2, 3, 2, 4))
    labels = frit.asarray([[[7, 9]]], frit.uint8)
    assert_same(nn.interpolate(labels, 4, mode=mode), np.array([[[7, 7, 9, 9]]], "uint8"))


@pytest.mark.parametrize("factor", [1.15, 2.1])
@pytest.mark.parametrize(
    ("mode", "axes"),
    [("nearest", 1), ("nearest", 2), ("nearest-exact", 2), ("bilinear", 2), ("bicubic", 2)],
)
def test_a_factor_whose_fraction_adds_no_pixel_agrees(mode, axes, factor):
    x = normal(1, 2, *[5] * axes)
    expected = torch.nn.functional.interpolate(torch.tensor(x), scale_factor=factor, mode=mode)
    assert_close(nn.interpolate(x, scale_factor=factor, mode=mode), expected.numpy())


def test_adaptive_pooling_keeps_an_axis_whose_size_is_none():
    check(*pair("AdaptiveAvgPool2d", (3, None)), doubles(2, 2, 7, 5))
    check_function("adaptive_max_pool2d", doubles(2, 2, 7, 5), output_size=(None, 2))


def test_a_strong_shrinking_with_antialias_agrees():
    check_function(
        "interpolate", doubles(1, 2, 90, 70), size=(3, 4), mode="bicubic", antialias=True
    )


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "axes"), [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3)]
)
@pytest.mark.parametrize("aligns", [False, True])
def test_sampling_agrees(mode, axes, padding, aligns):
    x, grid = doubles(2, 3, *(4, 1, 5)[-axes:]), 1.3 * doubles(2, *(2, 3, 4)[-axes:], axes, seed=1)
    for each in x, np.swapaxes(doubles(2, 3, *(2, 4, 5)[-axes:]), -1, -2):
        options = {"mode": mode, "padding_mode": padding, "align_corners": aligns}
        check_function("grid_sample", each, grid, **options)


def test_a_point_at_infinity_is_outside_and_one_with_a_nan_gives_nan():
    grid = frit.asarray([[[[np.inf, 0], [0, -np.inf], [np.nan, 0], [0, 0]]]])
    for mode in "bilinear", "nearest", "bicubic":
        found = nn.grid_sample(frit.ones((1, 1, 5, 5)), grid, mode)
        assert_close(found, [[[[0, 0, np.nan, 1]]]])


@pytest.mark.parametrize("size", [(2, 1, 3, 4), (2, 1, 3, 4, 2)])
@pytest.mark.parametrize("aligns", [False, True])
def test_an_affine_grid_agrees(size, aligns):
    theta = doubles(2, len(size) - 2, len(size) - 1)
    check_function("affine_grid", theta, size=size, align_corners=aligns)


def test_patches_agree():
    for generator in seeds(12):
        x, kernel = image(generator, 2, 5), drawn(generator, 1, 3, 2)
        options = drawn(generator, 1, 2, 2), drawn(generator, 0, 2, 2), drawn(generator, 1, 3, 2)
        ours, theirs = pair("Unfold", kernel, *options)
        check(ours, theirs, x)
        check(*pair("Fold", x.shape[-2:], kernel, *options), doubles(*ours(x).shape))
    check(*pair("PixelShuffle", 3), doubles(2, 18, 2, 3))
    check(*pair("PixelUnshuffle", 2), doubles(3, 4, 6))


@pytest.mark.parametrize("size", [(9, 11), (2, 3, 10, 9)])
def test_a_transposed_convolution_takes_its_output_size(size):
    check(*pair("ConvTranspose2d", 2, 3, 3, (2, 3)), doubles(2, 2, 4, 3), output_size=size)


@pytest.mark.parametrize(
    ("axes", "shape"), [(1, (40, 50, 3)), (2, (40, 50, 2, 3)), (3, (2000, 2, 2, 2))]
)
def test_whole_channels_are_dropped(axes, shape):
    layer = getattr(nn, f"Dropout{axes}d")(0.25)
    channels = np.asarray(layer(frit.ones(shape))).reshape(2000, -1)
    assert (channels == channels[:, :1]).all()
    assert set(channels[:, 0].tolist()) == {0, np.float32(4 / 3)}
    assert 0.2 < (channels == 0).mean() < 0.3
    assert frit.all(layer.eval()(frit.ones(shape)) == 1)


RESIZINGS = [
    lambda x: nn.interpolate(x, (7, 3), mode="bicubic", antialias=True),
    lambda x: nn.interpolate(x, scale_factor=2),
    lambda x: nn.fold(nn.unfold(x, 2, padding=1) ** 2, (4, 5), 2, padding=1),
    lambda x: nn.grid_sample(x, frit.moveaxis(x, 1, -1)),
    lambda x: nn.max_pool2d(x, 2, dilation=2),
    lambda x: nn.avg_pool3d(x, 2),
]


@pytest.mark.parametrize("f", RESIZINGS)
def test_transforms_half_types_empty_batches_and_gpus(f):
    x, change = frit.asarray(doubles(3, 1, 2, 4, 5)), frit.asarray(doubles(1, 2, 4, 5, seed=1))
    assert_same(frit.vmap(f)(x), np.stack([f(each) for each in x]))
    slope = (f(x[0] + 1e-6 * change) - f(x[0] - 1e-6 * change)) / 2e-6
    assert_close(frit.jvp(f, (x[0],), (change,))[1], slope, 1e-6)
    assert f(x[0].astype(frit.bfloat16)).dtype == frit.bfloat16
    assert f(x[0][:0]).shape[0] == 0
    both, single = frit.value_and_grad(lambda y: frit.sum(f(y) ** 2)), x[0].astype(frit.float32)
    for device in gpus():
        assert_same(both(single.to_device(device))[1], np.asarray(both(single)[1]))


X = frit.ones((1, 2, 4, 4))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: nn.interpolate(X), "either size or scale_factor"),
        (lambda: nn.Upsample(2, 2), "either size or scale_factor"),
        (lambda: nn.Upsample(2, mode="cubic"), "mode must be one of"),
        (lambda: nn.interpolate(X, 3, mode="linear"), r"'linear' takes.*length"),
        (lambda: nn.interpolate(X, 3, align_corners=True), "align_corners is for"),
        (lambda: nn.interpolate(X, 3, antialias=True), "antialias is for"),
        (lambda: nn.interpolate(X, (1, 2, 3)), "size is"),
        (lambda: nn.interpolate(X, scale_factor=(1, 2, 3)), "scale_factor has 3"),
        (lambda: nn.interpolate(X, scale_factor=0.1), "leaves nothing"),
        (lambda: nn.interpolate(X, scale_factor=float("nan")), "scale_factor must"),
        (lambda: nn.interpolate(X, scale_factor=1e30), "limit"),
        (lambda: nn.interpolate(X, 2**40), "limit"),
        (lambda: nn.interpolate(X[0, 0], 2), "1 to 3 more axes"),
        (lambda: nn.interpolate(X.astype(frit.uint8), 2, mode="bilinear"), "floating-point"),
        (lambda: nn.grid_sample(X, X), "does not fit a grid"),
        (lambda: nn.grid_sample(X, X[..., :2], "area"), "mode must be"),
        (lambda: nn.grid_sample(X, X[..., :2], padding_mode="wrap"), "padding_mode"),
        (lambda: nn.affine_grid(X[0], (2, 1, 3, 3)), "theta of shape"),
        (lambda: nn.pixel_shuffle(X, 2), "do not divide"),
        (lambda: nn.pixel_unshuffle(X, 3), "must divide by 3"),
        (lambda: nn.PixelShuffle(0), "upscale_factor"),
        (lambda: nn.unfold(X, 5), "spans 5"),
        (lambda: nn.unfold(X, 1, padding=2**40), "limit"),
        (lambda: nn.fold(X[0], 4, 2), r"channels \* 4, 9"),
        (lambda: nn.MaxPool3d(2)(X[0]), "depth, height, width"),
        (lambda: nn.MaxPool2d(2, padding=2), "at most half"),
        (lambda: nn.AvgPool2d(2, divisor_override=0), "divisor_override"),
        (lambda: nn.InstanceNorm2d(2)(X[..., :1, :1]), "no variance"),
        (lambda: nn.InstanceNorm2d(3, affine=True)(X), r"must have shape \(2,\)"),
        (lambda: nn.Dropout3d()(X[0]), "depth, height, width"),
        (lambda: nn.ConvTranspose2d(2, 1, 2, 2)(X, (7, 8)), r"from \(8, 8\) to \(9, 9\)"),
        (lambda: nn.Unflatten(1, (3, -1))(X), "does not split"),
        (lambda: functional.pad(X, (1, 1, 1)), "two numbers"),
        (lambda: functional.pad(X, (-3, -3)), "cut more"),
    ],
)
def test_a_mistake_is_named(call, text):
    with pytest.raises(frit.Error, match=text):
        call()

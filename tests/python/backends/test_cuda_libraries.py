"""Matmuls and convolutions on CUDA under the default settings: which way each goes, and its result.

Operands are small whole numbers, so every order of summing gives the CPU's result.
"""

import numpy as np
import pytest

import frit
from frit import nn
from support import FLOATS, assert_same, dtype_named, gpus, normal, read, to_numpy

on_cuda = pytest.mark.parametrize("gpu", [d for d in gpus() if d.kind == "cuda"][:1], ids=str)


def whole_numbers(*shape, seed=0, dtype="bfloat16"):
    return frit.astype(np.rint(normal(*shape, seed=seed)), dtype_named(dtype))


def check(gpu, function, *inputs):
    """Compares the results with the CPU's, and returns their plan."""
    there = [each.to_device(gpu) for each in inputs]
    frit.eval(there)
    results = function(*there)
    plan = frit.explain(*results)
    frit.eval(results)
    for actual, expected in zip(results, function(*inputs), strict=True):
        assert_same(actual, to_numpy(expected))
    return plan


def with_gradients(function):
    def both(cotangent, *inputs):
        result, pull_back = frit.vjp(function, *inputs)
        return result, *pull_back(cotangent)

    return both


@on_cuda
@pytest.mark.parametrize("dtype", FLOATS)
def test_cublas_serves_a_matmul_and_both_its_gradients(gpu, dtype):
    shapes = ((3, 16, 24), (3, 16, 40), (24, 40))
    inputs = [whole_numbers(*shape, seed=i, dtype=dtype) for i, shape in enumerate(shapes)]
    plan = check(gpu, with_gradients(nn.linear), *inputs)
    assert plan.count(": matmul, ") == plan.count("step ") == 3


@on_cuda
@pytest.mark.parametrize("dtype", FLOATS)
def test_matrix_vector_products_fuse_with_their_neighbours(gpu, dtype):
    x, a, b = (whole_numbers(n, 136, seed=n + i, dtype=dtype) for i, n in enumerate((1, 24, 24)))
    plan = check(gpu, lambda x, a, b: [frit.relu(nn.linear(x, a)) * nn.linear(x, b)], x, a, b)
    assert plan.count("step ") == plan.count("row kernel") == 1
    check(gpu, lambda x, a, b: [a @ x[0], b[:, 0] @ a, x[0] @ x[0], a[:, :1] @ x[:, :1]], x, a, b)


@on_cuda
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(256, 256, 257), (259, 261, 256)])
def test_awkward_extents_are_padded_for_tensor_cores(gpu, rows, inputs, outputs):
    shapes = ((1, rows, outputs), (1, rows, inputs), (outputs, inputs))
    given = [whole_numbers(*shape, seed=i) for i, shape in enumerate(shapes)]
    plan = check(gpu, with_gradients(nn.linear), *given)
    extents = [line.split(", ")[1].split(" x ") for line in plan.splitlines() if ": matmul" in line]
    assert len(extents) == 3
    assert {int(each) for matmul in extents for each in matmul} == {rows, 256, 264}


@on_cuda
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("groups", [1, 2, 8])
def test_cudnn_serves_a_convolution_and_both_its_gradients(gpu, dtype, groups):
    shapes = ((2, 16, 4, 5), (2, 8, 7, 9), (16, 8 // groups, 3, 3))
    inputs = [whole_numbers(*shape, seed=i, dtype=dtype) for i, shape in enumerate(shapes)]
    convolve = with_gradients(lambda x, w: frit.conv2d(x, w, None, 2, 1, groups=groups))
    assert check(gpu, convolve, *inputs).count("by cuDNN") == 3


@on_cuda
def test_half_precision_images_stay_channels_last_from_layer_to_layer(gpu):
    def network(x, first, second):
        y = frit.relu(frit.conv2d(x, first))
        centred = y - frit.max(y, axis=(0, 2, 3), keepdims=True)
        z = frit.conv2d(frit.sign(centred), second) + y
        sums = [frit.sum(z, axis=axes) for axes in ((2, 3), 1, (0, 1), 2, None)]
        return z, frit.copy(z), frit.max_pool2d(z, 2), *sums

    x = whole_numbers(2, 8, 4, 6)
    weights = [whole_numbers(8, 8, 1, 1, seed=seed) for seed in (1, 2)]
    check(gpu, network, x, *weights)
    # One transposition, and then a kernel after each convolution.
    assert check(gpu, lambda *inputs: network(*inputs)[:1], x, *weights).count("step ") == 5
    z, copy, *_ = network(*(each.to_device(gpu) for each in (x, *weights)))
    frit.eval(z, copy)
    assert "strides (192, 1, 8)" in frit.explain(frit.copy(z))
    assert "strides (1,)" in frit.explain(frit.copy(copy))


@on_cuda
def test_training_a_half_precision_network_follows_the_cpu(gpu):
    def losses(device):
        frit.random.seed(0)
        model = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU()),
            *(nn.MaxPool2d(3, 2, 1), nn.Conv2d(8, 8, 3), nn.Flatten(), nn.Linear(32, 4)),
        ).to(device, frit.bfloat16)
        optimizer = frit.optim.SGD(model.parameters(), lr=0.03, momentum=0.9)
        images = frit.asarray(normal(4, 3, 8, 8), dtype=frit.bfloat16, device=device)
        for _ in range(3):
            loss = nn.cross_entropy(model(images), frit.arange(4, device=device))
            yield float(read(frit.astype(loss, frit.float32)))
            optimizer.step(frit.backward(loss))

    expected = list(losses("cpu"))
    assert expected[-1] < 0.8 * expected[0]
    np.testing.assert_allclose(list(losses(gpu)), expected, rtol=0.03)

"""`frit.CustomOp` and `frit.custom_vjp`."""

import gc
import weakref

import numpy as np
import pytest

import frit
from frit import kernel
from frit.errors import DeviceError
from support import assert_close, assert_same, normal, slope
from support.each_device import everywhere, on_each_gpu


@kernel.define
def polar_kernel(x, y, scale, radius, quadrant):
    i = kernel.global_index()
    radius[i] = scale * frit.hypot(x[i], y[i])
    quadrant[i] = frit.astype(x[i] < 0, frit.int8) + 2 * frit.astype(y[i] < 0, frit.int8)


def polar_backward(inputs, outputs, cotangents):
    (x, y, scale), (radius, _), (change, _) = inputs, outputs, cotangents
    return change * scale**2 * x / radius, change * scale**2 * y / radius, None


polar = frit.CustomOp(
    "polar",
    lambda x, y, scale: (frit.zeros_like(x), frit.zeros(x.shape, dtype=frit.int8)),
    kernel=polar_kernel,
    backward=polar_backward,
)


def radius(x, y):
    return polar(x, y, 2)[0]


@everywhere
def test_an_op_with_several_inputs_and_outputs(device):
    x, y = frit.asarray([3.0, -5.0], device=device), frit.asarray([-4.0, 12.0], device=device)
    assert [each.tolist() for each in polar(x, y, 2)] == [[10, 26], [2, 1]]
    for found, expected in zip(
        slope(radius, (0, 1))(x, y), ([6 / 5, -10 / 13], [-8 / 5, 24 / 13]), strict=True
    ):
        assert_close(found, expected)


@everywhere
def test_it_works_under_every_transform(device):
    x, y = (frit.asarray(normal(2, 3, 4, seed=seed), device=device) for seed in (1, 2))
    transforms = [
        lambda f: frit.vmap(frit.vmap(f))(x, y),
        lambda f: frit.vmap(frit.vmap(f, (0, None)), (None, 0))(x[0], y[0]),
        lambda f: frit.vmap(slope(f))(x[0], y[0]),
        lambda f: slope(frit.vmap(f, (0, None)), 1)(x[0], y[0, 0]),
        lambda f: slope(frit.checkpoint(lambda a, b: f(a * b, b) ** 2))(x[0, 0], y[0, 0]),
        lambda f: frit.jvp(f, (x[0, 0], y[0, 0]), (x[0, 1], y[0, 1]))[1],
        lambda f: slope(slope(f))(x[0, 0], y[0, 0]),
        lambda f: frit.vmap(f)(x[0, :0], y[0, :0]),
    ]
    for transform in transforms:
        assert_close(transform(radius), transform(lambda a, b: 2 * frit.hypot(a, b)), 1e-4)
    assert_same(
        frit.vmap(lambda a, b: polar(a, b, 1)[1])(x[0], y[0]),
        np.asarray((x < 0) + 2 * (y < 0), np.int8)[0],
    )


SHIFT = (
    "y[index] = x[(index + 1) % x_shape[1] + index / x_shape[1] * x_shape[1]] * twice((x_t)by[0]);"
)


def native_op(**forwards):
    return frit.CustomOp(
        "shift", lambda x, by: frit.zeros_like(x), names=("x", "by", "y"), **forwards
    )


@everywhere
def test_native_forwards(device):
    def source(prefix):
        return frit.NativeSource(SHIFT, f"{prefix} x_t twice(x_t v) {{ return v + v; }}")

    op = native_op(
        cpu=lambda x, by: np.roll(np.asarray(x), -1, 1) * 2 * int(by),
        cuda=source("__device__"),
        opencl=source(""),
        metal=source(""),
    )
    for dtype in ("float32", "int16"):
        x = (10 * normal(301, 3)).astype(dtype).T
        assert_same(op(frit.asarray(x.T, device=device).T, 3), np.roll(x, -1, 1) * 6)
    assert op(frit.zeros((0, 2), device=device), 3).shape == (0, 2)
    batch = frit.asarray(normal(2, 3, 4), device=device)
    assert_same(frit.vmap(lambda x: op(x, 1))(batch), 2 * frit.roll(batch, -1, axis=2))


@on_each_gpu
def test_native_code_comes_before_the_kernel_and_may_choose_its_workgroup(gpu):
    @kernel.define
    def fill(x, out):
        out[0] = -1

    source = frit.NativeSource("out0[index] = threads + in0_shape[0];", workgroup=3)
    op = frit.CustomOp(
        "count", lambda x: frit.zeros(8), grid=lambda x: (2, 2), kernel=fill, **{gpu.kind: source}
    )
    assert op(frit.ones(5, device=gpu)).tolist() == [9] * 6 + [0] * 2
    assert op(frit.ones(5, device="cpu")).tolist() == [-1] + [0] * 7


@on_each_gpu
def test_errors_on_a_gpu_name_the_op(gpu):
    x = frit.ones((2, 2), device=gpu)
    with pytest.raises(DeviceError, match=rf"^shift: has no forward for {gpu}"):
        native_op(cpu=lambda x, by: x)(x, 1)
    with pytest.raises(DeviceError, match=r"(?s)^shift: .*no_such_name"):
        native_op(**{gpu.kind: "y[index] = no_such_name;"})(x, 1)
    with pytest.raises(DeviceError, match=r"^polar: .*cpu"):
        polar(x[0], frit.ones(2, device="cpu"), 1)


def test_mistakes_in_a_definition():
    x = frit.ones((2, 2))
    with pytest.raises(DeviceError, match=r"^shift: has no forward for cpu"):
        native_op(cuda="")(x, 1)
    with pytest.raises(TypeError, match=r"^shift: has no derivative\. Give it a backward"):
        slope(native_op(cpu=lambda x, by: x))(x, 1)
    with pytest.raises(ValueError, match=r"gave float32 of shape \(2,\), but .* shape \(2, 2\)"):
        native_op(cpu=lambda x, by: x[0])(x, 1)
    with pytest.raises(ValueError, match=r"^shift: the backward gave 1 gradients for 2 inputs"):
        slope(native_op(cpu=lambda x, by: x, backward=lambda i, o, c: c))(x, 1)
    with pytest.raises(ValueError, match='"a b" cannot name a tensor'):
        frit.CustomOp("op", frit.zeros_like, names=["a b"])
    with pytest.raises(TypeError, match="must be a Kernel"):
        frit.CustomOp("op", frit.zeros_like, kernel=print)
    with pytest.raises(ZeroDivisionError):
        native_op(cpu=lambda x, by: 1 / 0)(x, 1)


def test_a_bare_kernel_never_drops_a_gradient():
    x = frit.track(frit.ones(2))
    outputs = [frit.zeros(2), frit.zeros(2, dtype=frit.int8)]
    for result in (
        polar_kernel(x, x, 1, outputs=outputs),
        polar_kernel(outputs[0], outputs[0], 1, outputs=[x, outputs[1]]),
    ):
        with pytest.raises(TypeError, match=r"^polar_kernel: has no derivative"):
            frit.backward(frit.sum(result[0]))


def test_custom_vjp_replaces_the_gradient_to_every_order():
    exp = frit.custom_vjp(
        lambda x: frit.stop_gradient(frit.exp(x)), lambda _, y, change: (2 * change * y,)
    )
    x = frit.asarray([0.0, 1.0])
    assert_same(exp(x), frit.exp(x))
    assert_same(slope(exp)(x), 2 * frit.exp(x))
    assert_same(slope(slope(exp))(x), 4 * frit.exp(x))
    assert_same(frit.jvp(exp, (x,), (x,))[1], 2 * x * frit.exp(x))
    assert_same(frit.vmap(frit.grad(exp))(x), 2 * frit.exp(x))
    assert_same(slope(frit.vmap(exp))(x), 2 * frit.exp(x))
    w = frit.track(x)
    assert_same(frit.backward(frit.sum(exp(w)))[w], 2 * frit.exp(x))


def test_custom_vjp_takes_trees_numbers_and_broadcast_gradients():
    def backward(inputs, output, cotangent):
        parts, factor, _ = inputs
        assert output.keys() == cotangent.keys() == {"sum", "unused"}
        assert not frit.any(cotangent["unused"])
        return [factor * cotangent["sum"], parts[1] * cotangent["sum"]], None, None

    f = frit.custom_vjp(
        lambda parts, factor, c: {"sum": parts[0] + parts[1] + c, "unused": c}, backward
    )
    a, b, c = frit.ones(()), frit.asarray([2.0, 3.0]), frit.ones(2)
    found = frit.grad(lambda parts, last: frit.sum(f(parts, 5, last)["sum"]), (0, 1))([a, b], c)
    assert [x.tolist() for x in (*found[0], found[1])] == [10, [2, 3], [0, 0]]


def test_mistakes_in_custom_vjp():
    x = frit.ones(3)
    for backward, error, message in [
        (lambda i, y, c: (c, c), ValueError, "gave 2 gradients for 1 inputs"),
        (lambda i, y, c: (c[:2],), ValueError, r"shape \(2,\) for input 0, whose shape is \(3,\)"),
        (lambda i, y, c: ("c",), TypeError, "must be a tensor or None"),
    ]:
        with pytest.raises(error, match=rf"^custom_vjp of exp: .*{message}"):
            slope(frit.custom_vjp(frit.exp, backward))(x)
    with pytest.raises(ValueError, match="tracked tensor that is none of its inputs"):
        slope(lambda w: frit.custom_vjp(lambda v: v * w, lambda i, y, c: c)(w))(x)


def test_a_backward_goes_with_its_result():
    def backward(inputs, output, cotangent):
        return cotangent

    watcher = weakref.ref(backward)
    y = frit.custom_vjp(frit.exp, backward)(frit.track(frit.ones(2)))
    del backward
    assert watcher() is not None
    del y
    gc.collect()
    assert watcher() is None


def test_a_tensor_by_keyword_is_refused_since_its_gradient_would_be_lost():
    rounded = frit.custom_vjp(lambda x, scale=1: frit.round(x * scale), lambda i, o, c: c)
    assert slope(lambda x: rounded(x, scale=2))(frit.ones(1)).item() == 1
    with pytest.raises(TypeError, match="Pass x by position"):
        rounded(x=frit.ones(1))


def test_a_forward_may_keep_its_inputs_under_vmap():
    seen = []
    op = frit.CustomOp("keep", frit.zeros_like, cpu=lambda x: seen.append(x) or x)
    frit.eval(frit.vmap(op)(frit.reshape(frit.arange(6.0) + 1, (2, 3))))
    frit.eval([frit.arange(6.0) * -k for k in range(5)])
    assert [x.tolist() for x in seen] == [[1, 2, 3], [4, 5, 6]]

"""Convolutions, plain and transposed."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch

import frit
from conformance.case import dtypes_on
from support import FULL, HALVES, INTEGERS, Array, assert_same, gpus, launches, to_numpy
from support.against_torch import Generator, compare, normal, seeds

NAMES = tuple(f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in "123")


class Call(NamedTuple):
    name: str
    # Of the input, the weight, and the bias if there is one.
    shapes: list[tuple[int, ...]]
    options: dict[str, Any]

    def ours(self, *tensors: Any) -> frit.Tensor:
        result: frit.Tensor = getattr(frit, self.name)(*tensors, **self.options)
        return result

    def theirs(self, *tensors: Any) -> Any:
        # PyTorch's plain kernels, which take every case.
        before = torch.backends.mkldnn.enabled
        torch.backends.mkldnn.enabled = False
        try:
            return getattr(torch.nn.functional, self.name)(*tensors, **self.options)
        finally:
            torch.backends.mkldnn.enabled = before

    def whole_numbers(self, generator: Generator, dtype: str) -> list[Array]:
        return [generator.integers(0, 4, shape).astype(dtype) for shape in self.shapes]

    def exactly(self, *arrays: Array) -> Array:
        return np.asarray(self.theirs(*(torch.tensor(x.astype(np.float64)) for x in arrays)))


def draw(generator: Generator, name: str) -> Call:
    """Padding may exceed the kernel, strides may skip elements, and channels may fill blocks."""
    rank, transposed = int(name[-2]), "transpose" in name
    kernel, stride = generator.integers(1, 5, (2, rank))
    dilation, padding = (
        generator.choice([1, 1, 2, 3], rank),
        generator.choice([0, 0, 1, 2, 5], rank),
    )
    groups = int(generator.choice([1, 1, 2, 3]))
    inputs, outputs = (int(each) for each in generator.choice([1, 2, 3, 16, 19], 2))
    span = (kernel - 1) * dilation + 1
    options = {
        "stride": stride.tolist(),
        "padding": padding.tolist(),
        "dilation": dilation.tolist(),
    }
    if transposed:
        options["output_padding"] = generator.integers(np.maximum(stride, dilation)).tolist()
        least = 1 - (span - 2 * padding - 1) // stride
        weight = (groups * inputs, outputs, *kernel.tolist())
    else:
        least = span - 2 * padding
        weight = (groups * outputs, inputs, *kernel.tolist())
    extents = np.maximum(least, 1) + generator.choice([0, 1, 2, 5, 8], rank)
    batch = [(), (0,), (1,), (2,), (2,), (3,), (5,)][generator.integers(7)]
    shapes = [(*batch, groups * inputs, *extents.tolist()), weight]
    if generator.random() < 0.5:
        shapes.append((groups * outputs,))
    return Call(name, shapes, options | {"groups": groups})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "count"), [("float32", 20), ("float64", 20), ("complex64", 3)])
def test_values_and_gradients_agree_with_pytorch(name: str, dtype: str, count: int) -> None:
    for generator in seeds(count):
        call = draw(generator, name)
        arrays = [normal(generator, shape, dtype) for shape in call.shapes]
        compare(generator, call.ours, call.theirs, *arrays, note=call)


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize("kernel", [1, 3])
def test_they_agree_at_sizes_for_threads(name: str, kernel: int) -> None:
    for generator in seeds(2):
        batch, inputs, outputs = generator.integers((1, 40, 40), (5, 80, 80)).tolist()
        channels = (inputs, outputs) if "transpose" in name else (outputs, inputs)
        call = Call(name, [(batch, inputs, 25, 27), (*channels, kernel, kernel)], {})
        arrays = [normal(generator, shape, "float32") for shape in call.shapes]
        compare(generator, call.ours, call.theirs, *arrays, note=call)


@pytest.mark.parametrize("in_axes", [(0, None), (None, 0), (0, 0)], ids=str)
def test_vmap_gives_each_examples_value_and_gradients(in_axes: tuple[int | None, ...]) -> None:
    for generator in seeds(6):
        call = draw(generator, str(generator.choice(NAMES)))

        def all_parts(x: frit.Tensor, weight: frit.Tensor, call: Call = call) -> list[frit.Tensor]:
            y, pull_back = frit.vjp(call.ours, x, weight)
            return [y, *pull_back(y % 3)]

        examples = [call.whole_numbers(generator, "float32")[:2] for _ in range(3)]
        stacks = [np.stack(each) for each in zip(*examples, strict=True)]
        given = [
            frit.asarray(x[0] if a is None else x) for x, a in zip(stacks, in_axes, strict=True)
        ]
        results = frit.vmap(all_parts, in_axes)(*given)
        for i in range(3):
            own = [x if a is None else x[i] for x, a in zip(given, in_axes, strict=True)]
            for result, expected in zip(results, all_parts(*own), strict=True):
                assert_same(result[i], expected)


def test_a_weight_that_a_consumer_has_changed_is_packed_again():
    x, weight = frit.ones((1, 4, 3, 3)), frit.asarray(np.ones((2, 4, 3, 3), "f4"))
    assert [frit.conv2d(x, weight)[0, 0].item() for _ in range(3)] == [36] * 3
    torch.from_dlpack(weight).fill_(2)
    assert frit.conv2d(x, weight)[0, 0].item() == 72


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap(dtype: str) -> None:
    generator = np.random.default_rng(INTEGERS.index(dtype))
    for name in NAMES:
        call = draw(generator, name)
        arrays = call.whole_numbers(generator, dtype)
        assert_same(call.ours(*arrays), call.exactly(*arrays).astype(np.int64).astype(dtype))


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_round_once(dtype: str) -> None:
    # The sum is exact in float32. Rounded before the bias is added, it would lose the last 1.
    length = 4097 if dtype == "float16" else 513
    x, bias = np.ones((1, length), dtype), np.array([1 - length], dtype)
    assert_same(frit.conv1d(x, x[None], bias), np.ones((1, 1), dtype))
    assert_same(frit.conv_transpose1d(x.T, x.T[..., None], bias), np.ones((1, 1), dtype))


def test_dtypes_are_promoted() -> None:
    x, weight = np.ones((1, 3), np.int32), np.ones((1, 1, 2), np.float16)
    assert_same(frit.conv1d(x, weight), np.full((1, 2), 2, np.float16))
    assert_same(frit.conv1d(x, weight, np.ones(1)), np.full((1, 2), 3.0))


@pytest.mark.parametrize("dtype", [frit.float16, frit.float32, frit.float64], ids=str)
def test_what_a_stride_leaves_over_gets_no_gradient(dtype: frit.DType) -> None:
    def derivative(
        convolve: Callable[..., frit.Tensor], x: tuple[int, ...], w: tuple[int, ...]
    ) -> Array:
        weight = frit.ones(w, dtype=dtype)
        total = frit.grad(lambda x: frit.sum(convolve(x, weight, stride=4)))
        return to_numpy(total(frit.ones(x, dtype=dtype)))

    used = np.array([1, 1, 1, 1, 0, 0, 0])
    np.testing.assert_array_equal(derivative(frit.conv1d, (1, 1, 7), (1, 1, 4))[0, 0], used)
    by_image = derivative(frit.conv2d, (1, 1, 7, 7), (1, 1, 4, 4))
    np.testing.assert_array_equal(by_image[0, 0], np.outer(used, used))
    weight = frit.ones((1, 1, 4), dtype=dtype)
    longer = frit.conv_transpose1d(weight[0, :, :1], weight, stride=4, output_padding=3)
    np.testing.assert_array_equal(to_numpy(longer)[0], used)


def test_a_nan_reaches_only_the_windows_that_hold_it() -> None:
    for dtype in ("float32", "float64"):
        x, weight = np.array([[1, np.nan, 1]], dtype), np.ones((1, 1, 3), dtype)
        expected = np.array([[1, 1, np.nan, np.nan, np.nan, 1, 1]], dtype)
        assert_same(frit.conv_transpose1d(x, weight, stride=2), expected)


def test_a_sum_over_no_channels_is_the_bias() -> None:
    result = frit.conv2d(frit.ones((2, 0, 4, 4)), frit.ones((3, 0, 2, 2)), frit.full(3, 7.0))
    assert_same(result, np.full((2, 3, 3, 3), 7, np.float32))
    assert frit.conv1d(frit.ones((2, 3, 4)), frit.ones((0, 3, 2))).shape == (2, 0, 3)


def test_a_large_stride_costs_no_more_than_its_taps() -> None:
    x, weight = (
        frit.ones((64, 4, 4), dtype=frit.int32),
        frit.ones((64, 3, 16, 16), dtype=frit.int32),
    )
    frit.reset_peak_bytes()
    before = frit.stats().bytes_in_use
    assert_same(frit.conv_transpose2d(x, weight, stride=16), np.full((3, 64, 64), 64, np.int32))
    assert frit.stats().peak_bytes - before < 2**20


def test_the_bias_fuses_with_what_follows() -> None:
    x, weight, bias = (frit.asarray(np.ones(s, np.float32)) for s in ((2, 3, 8), (4, 3, 3), 4))
    bare = launches(frit.conv1d(x, weight))
    assert launches(frit.relu(frit.conv1d(x, weight, bias)) * 2) == bare


@pytest.mark.parametrize(
    ("device", "dtype"),
    [(str(d), t) for d in gpus() for t in ("float32", *HALVES, "float64") if t in dtypes_on(d)][
        :: 1 if FULL else 4
    ],
)
def test_gpus_agree_with_libraries_too(device: str, dtype: str) -> None:
    """The sums are small whole numbers, and so exact. The input's address is odd."""
    call = Call("conv2d", [(2, 6, 5, 5), (4, 3, 3, 2)], {"stride": (2, 1), "groups": 2})
    x, weight = call.whole_numbers(np.random.default_rng(0), "float32")

    def results_on(place: str) -> list[Array]:
        whole, w = (
            frit.astype(frit.asarray(each, device=place), getattr(frit, dtype))
            for each in (np.append(np.float32(0), x), weight)
        )
        frit.eval(whole)
        result, pull_back = frit.vjp(call.ours, frit.reshape(whole[1:], x.shape), w)
        assert result.device == frit.Device(place)
        return [to_numpy(each) for each in (result, *pull_back(frit.ones_like(result)))]

    found = results_on(device)
    np.testing.assert_array_equal(found[0], call.exactly(x, weight))
    np.testing.assert_equal(found, results_on("cpu"))


X, W = frit.ones((2, 4, 6, 6)), frit.ones((4, 4, 3, 3))
CONV, TRANSPOSED = partial(frit.conv2d, X), partial(frit.conv_transpose2d, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(frit.conv1d, X, W), r"conv1d: the input must be .* not \(2, 4, 6, 6\)"),
        (partial(frit.conv2d, X[0, 0], W), r"conv2d: the input must be .* not \(6, 6\)"),
        (partial(CONV, W[0]), "needs 4 axes"),
        (partial(CONV, W[:, :3]), r"\(4, 3, 3, 3\) .* input channels differ"),
        (partial(TRANSPOSED, W[:2]), "conv_transpose2d: .* input channels differ"),
        (partial(CONV, W, groups=2), "input channels differ"),
        (partial(CONV, W[:3, :2], groups=2), "do not divide"),
        (partial(CONV, W, groups=0), "groups must be at least 1"),
        (partial(CONV, W[:, :, :0]), "size must be at least 1"),
        (partial(CONV, W, frit.ones(3)), r"bias must have shape \(4,\)"),
        (partial(CONV, W, stride=(1, 0)), "stride must be at least 1, not 0"),
        (partial(CONV, W, stride=(1, 1, 1)), "stride must be one number or two"),
        (partial(CONV, W, padding=-1), "padding must be at least 0"),
        (partial(CONV, W, dilation=0), "dilation must be at least 1"),
        (partial(CONV, W, dilation=3), "spans 7 does not fit an axis of 6"),
        (partial(CONV, W, dilation=2**59), "too far"),
        (partial(CONV, W, padding=2**62), "too large"),
        (partial(CONV, W, padding=2**40), "conv2d: shape"),
        (partial(TRANSPOSED, W, stride=2**58), "too far"),
        (partial(TRANSPOSED, W, stride=2, output_padding=2), "output_padding 2 must be less"),
        (partial(TRANSPOSED, W, padding=4), "leaves nothing"),
        (partial(frit.conv_transpose2d, X[:, :, :0], W), "is empty"),
    ],
)
def test_impossible_parameters_throw_at_the_call(call: Callable[[], object], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        call()


def test_bools_are_refused() -> None:
    with pytest.raises(TypeError, match=r"conv2d.*bool"):
        frit.conv2d(X > 0, W > 0)

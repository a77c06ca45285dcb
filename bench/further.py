"""Programs of the headline's kinds, on the shapes, layouts and dtypes that it leaves out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from programs import Array, Function, Ops

SIZES = (262_144, 8_388_608)


class MoreOps(NamedTuple):
    """What a library supplies besides `Ops`. A reduction takes an axis, and keeps it."""

    sum: Function
    max: Function
    where: Function
    flip: Function
    # Turns a function with one result into its gradient for its first argument, if the library can.
    grad: Callable[[Function], Function] | None


class Case(NamedTuple):
    program: str
    # One for each input. A -1 takes what is left of the size, and -2 twice makes a square.
    shapes: tuple[tuple[int, ...], ...]
    dtype: Any = np.float32

    def make_inputs(self, size: int) -> list[Array]:
        generator = np.random.default_rng(size)
        rest = size // -int(np.prod(self.shapes[0])) if -1 in self.shapes[0] else 0
        extents = {-1: rest, -2: int(size**0.5)}
        shapes = [[extents.get(each, each) for each in shape] for shape in self.shapes]
        if self.dtype == np.int32:
            return [generator.integers(-1000, 1000, shape, np.int32) for shape in shapes]
        return [generator.standard_normal(shape, np.float32).astype(self.dtype) for shape in shapes]


ROWS, SQUARE = (-1, 512), (-2, -2)
CASES = {
    "column_sums": Case("column_sums", (ROWS,)),
    "column_standardise": Case("column_standardise", (ROWS,)),
    "middle_sums": Case("middle_sums", ((-1, 64, 96),)),
    "middle_softmax": Case("middle_softmax", ((-1, 21, 256),)),
    "softmax_of_3": Case("softmax", ((-1, 3),)),
    "lengths_of_3": Case("lengths", ((-1, 3),)),
    "scale_rows_of_3": Case("affine", ((-1, 3), (3,), (3,))),
    "softmax_of_64": Case("softmax", ((-1, 64),)),
    "layer_norm_of_64": Case("layer_norm", ((-1, 64), (64,), (64,))),
    "softmax_of_50000": Case("softmax", ((-1, 50_000),)),
    "logsumexp_of_50000": Case("logsumexp", ((-1, 50_000),)),
    "softmax_of_197": Case("softmax", ((-1, 197),)),
    "layer_norm_of_1001": Case("layer_norm", ((-1, 1001), (1001,), (1001,))),
    "add_transposed": Case("add_transposed", (SQUARE, SQUARE)),
    "softmax_transposed": Case("softmax_transposed", (SQUARE,)),
    "add_flipped": Case("add_flipped", (ROWS,)),
    "every_other": Case("every_other", (ROWS,)),
    "broadcast": Case("affine", (ROWS, (-1, 1), (512,))),
    "gelu_float64": Case("gelu", (ROWS,), np.float64),
    "softmax_float64": Case("softmax", (ROWS,), np.float64),
    "swiglu_bfloat16": Case("swiglu", (ROWS, ROWS), ml_dtypes.bfloat16),
    "layer_norm_bfloat16": Case("layer_norm", (ROWS, (512,), (512,)), ml_dtypes.bfloat16),
    "mix_int32": Case("mix", (ROWS, ROWS), np.int32),
    "row_max_int32": Case("row_max", (ROWS, ROWS), np.int32),
    "gelu_backward": Case("gelu_backward", (ROWS, ROWS)),
    "softmax_backward": Case("softmax_backward", (ROWS, ROWS)),
    "layer_norm_backward": Case("layer_norm_backward", (ROWS, ROWS, (512,), (512,))),
}


def _derivative_by_hand(name: str, ops: Ops, more: MoreOps) -> Function:
    """For NumPy, which has no autodiff and is also the reference."""

    def mean(x: Array) -> Array:
        return more.sum(x, -1) / x.shape[-1]

    def gelu(x: Array, g: Array) -> Array:
        t = ops.tanh(0.7978845608 * (x + 0.044715 * x * x * x))
        return g * 0.5 * (1 + t + x * (1 - t * t) * 0.7978845608 * (1 + 0.134145 * x * x))

    def softmax(x: Array, g: Array) -> Array:
        e = ops.exp(x - more.max(x, -1))
        y = e / more.sum(e, -1)
        return y * (g - more.sum(g * y, -1))

    def layer_norm(x: Array, g: Array, w: Array, c: Array) -> Array:
        d, h = x - mean(x), g * w
        variance = mean(d * d) + 1e-5
        return (h - mean(h) - d * mean(h * d) / variance) / ops.sqrt(variance)

    by_name: dict[str, Function] = {"gelu": gelu, "softmax": softmax, "layer_norm": layer_norm}
    return by_name[name]


def define(ops: Ops, more: MoreOps, headline: dict[str, Function]) -> dict[str, Function]:
    def softmax(x: Array, axis: int = -1) -> Array:
        e = ops.exp(x - more.max(x, axis))
        return e / more.sum(e, axis)

    def standardise(x: Array, axis: int) -> Array:
        d = x - more.sum(x, axis) / x.shape[axis]
        return d / ops.sqrt(more.sum(d * d, axis) / x.shape[axis] + 1e-5)

    def logsumexp(x: Array) -> Array:
        top = more.max(x, -1)
        return top + ops.log(more.sum(ops.exp(x - top), -1))

    def backward(name: str) -> Function:
        forward = programs[name]
        if more.grad is None:
            return _derivative_by_hand(name, ops, more)
        return more.grad(lambda x, g, *rest: ops.total(forward(x, *rest) * g))

    programs: dict[str, Function] = {
        **headline,
        "softmax": lambda x: softmax(x),
        "layer_norm": lambda x, w, c: standardise(x, -1) * w + c,
        "logsumexp": logsumexp,
        "column_sums": lambda x: more.sum(x, 0),
        "column_standardise": lambda x: standardise(x, 0),
        "middle_sums": lambda x: more.sum(x * x, 1),
        "middle_softmax": lambda x: softmax(x, 1),
        "lengths": lambda x: ops.sqrt(more.sum(x * x, -1)),
        "affine": lambda x, w, c: x * w + c,
        "add_transposed": lambda a, b: a.T + b,
        "softmax_transposed": lambda x: softmax(x.T),
        "add_flipped": lambda x: x + more.flip(x, -1),
        "every_other": lambda x: x[:, ::2] - x[:, 1::2],
        "mix": lambda a, b: more.where(a > b, a * 3 + b, (a ^ b) >> 2),
        "row_max": lambda a, b: more.max(a - b, -1),
    }
    return programs | {
        f"{name}_backward": backward(name) for name in ("gelu", "softmax", "layer_norm")
    }

"""Layers as users write them by hand, for frit or NumPy as `xp`."""

from typing import Any


def softmax(xp: Any, x: Any) -> Any:
    e = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return [e / xp.sum(e, axis=-1, keepdims=True)]


def layer_norm(xp: Any, x: Any, w: Any, c: Any) -> Any:
    d = x - xp.mean(x, axis=-1, keepdims=True)
    return [d / xp.sqrt(xp.mean(d * d, axis=-1, keepdims=True) + 1e-5) * w[0] + c[0]]


def gelu(xp: Any, x: Any) -> Any:
    return [0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))]


def squared_error(xp: Any, a: Any, b: Any) -> Any:
    return [xp.sum((a - b) * (a - b))]


def adam(xp: Any, p: Any, g: Any, m: Any, v: Any) -> Any:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * abs(v) + 0.001 * g * g
    return [p - 1e-3 * m / (xp.sqrt(v) + 1e-8), m, v]


LAYERS = [softmax, layer_norm, gelu, squared_error, adam]

"""Seeded loops whose bodies mix every kind of node, on matrices of one shape and dtype."""

import hashlib
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

import frit
from support import COMPLEX, FLOATS, assigned, dtype_named, sample, to_numpy

SCAN: ContextVar[Callable[..., Any]] = ContextVar("scan")
STEPS = 5
SHAPES = [(1, 3), (2, 2), (3, 2), (2, 35), (9, 3), (24, 40)]
DTYPES = ["float32", "float32", "float64", "float16", "bfloat16", "int32", "uint8", "complex64"]


def inner_loop(a: frit.Tensor, b: frit.Tensor, i: frit.Tensor, w: frit.Tensor) -> frit.Tensor:
    def step(carry: Any, row: frit.Tensor) -> Any:
        k, total = carry
        return (k + 1, total[::-1] * w[k % w.shape[0]] + row), [total]

    (_, last), (rows,) = SCAN.get()(step, (i, a[0]), b, reverse=b.shape[0] % 2 == 1)
    result: frit.Tensor = rows - last
    return result


# Each takes two values, the step's number and a square matrix that the loop captures.
MOVES: list[Callable[..., frit.Tensor]] = [
    lambda a, b, i, w: a + b,
    lambda a, b, i, w: a * b - 3,
    lambda a, b, i, w: a[::-1, ::-1],
    lambda a, b, i, w: frit.reshape(a.T, a.shape),
    lambda a, b, i, w: frit.roll(a, 1, axis=1),
    lambda a, b, i, w: frit.concat([a[:, 1:], b[:, :1]], axis=1),
    lambda a, b, i, w: frit.stack([(a, b)[k % 2][k] * 2 for k in range(a.shape[0])]),
    lambda a, b, i, w: frit.pad(a[:, 1:], ((0, 0), (1, 0))),
    lambda a, b, i, w: a - frit.sum(b, axis=1, keepdims=True, dtype=a.dtype),
    lambda a, b, i, w: a + frit.sum(b, dtype=a.dtype),
    lambda a, b, i, w: frit.cumulative_sum(a, axis=1, dtype=a.dtype),
    lambda a, b, i, w: a @ w,
    lambda a, b, i, w: a * w[i % a.shape[1]],
    lambda a, b, i, w: a + b[i % a.shape[0]],
    lambda a, b, i, w: assigned(a, i % a.shape[0], b[-1]),
    lambda a, b, i, w: assigned(a, (0, -1 - i % a.shape[1]), b[0, 0]),
    lambda a, b, i, w: assigned(a, np.s_[:, ::-2], b[:, ::2]),
    lambda a, b, i, w: assigned(a, np.s_[:, 1:], a[:, :-1]),
    lambda a, b, i, w: frit.index_add(a, frit.stack([i, 2 * i]) % a.shape[1], b[:, :2], axis=1),
    lambda a, b, i, w: frit.where(i % 2 == 0, a, b),
    lambda a, b, i, w: frit.ones_like(a),
    inner_loop,
]
ORDERED_MOVES: list[Callable[..., frit.Tensor]] = [
    lambda a, b, i, w: frit.minimum(a, frit.max(b, axis=0)),
    lambda a, b, i, w: a + frit.take_along_axis(b, frit.argmin(a, axis=1, keepdims=True), axis=1),
    lambda a, b, i, w: frit.sort(a),
]
FLOAT_MOVES: list[Callable[..., frit.Tensor]] = [
    lambda a, b, i, w: frit.sin(a) * frit.cos(a),
    lambda a, b, i, w: frit.softmax(a) / (1 + b * b),
]


def unrolled_scan(f: Callable[..., Any], carry: Any, xs: frit.Tensor, reverse: bool = False) -> Any:
    """`scan` as a plain loop, for a `y` that is a list."""
    ys = {}
    for step in range(xs.shape[0])[:: -1 if reverse else 1]:
        carry, ys[step] = f(carry, xs[step])
    return carry, [frit.stack(each) for each in zip(*map(ys.get, sorted(ys)), strict=True)]


def run_random_loop(
    seed: int, scan: Callable[..., Any], device: frit.Device, widest: str
) -> list[frit.Tensor]:
    """Every other seed runs a batch of loops."""
    SCAN.set(scan)
    random = np.random.default_rng(seed)
    shape, dtype = SHAPES[random.integers(len(SHAPES))], str(random.choice(DTYPES))
    dtype = widest if dtype == "float64" else dtype
    moves = MOVES + ORDERED_MOVES * (dtype not in COMPLEX) + FLOAT_MOVES * (dtype in FLOATS)
    program = [
        (moves[random.integers(len(moves))], *random.integers(max(0, known - 4), known, 2))
        for known in range(3, 3 + random.integers(1, 7))
    ]
    picks = [-1, *random.integers(3 + len(program), size=3)]
    random.shuffle(picks)
    reverse = bool(random.integers(2))

    def tensor(*extents: int) -> frit.Tensor:
        values = sample(random, extents, "float32" if dtype == "bfloat16" else dtype)
        return frit.asarray(values, dtype=dtype_named(dtype), device=device)

    def loop(a: frit.Tensor, b: frit.Tensor, xs: frit.Tensor) -> list[frit.Tensor]:
        def step(carry: Any, x: frit.Tensor) -> Any:
            values = [*carry[1:], x]
            for move, first, second in program:
                values.append(move(values[first], values[second], carry[0], w))
            a, b, *ys = (values[pick] for pick in picks)
            return (carry[0] + 1, a, b), [*ys, ys[0][-1]]

        carry, ys = scan(step, (frit.asarray(0, device=device), a, b), xs, reverse=reverse)
        return [*carry, *ys]

    w = tensor(shape[1], shape[1])
    if seed % 2 == 0:
        return loop(tensor(*shape), tensor(*shape), tensor(STEPS, *shape))
    batch = int(random.choice([2, 11, 43]))
    arguments = tensor(batch, *shape), tensor(*shape), tensor(batch, STEPS, *shape)
    return list(frit.vmap(loop, (0, None, 0))(*arguments))


def digest_of_random_loop(
    seed: int, scan: Callable[..., Any], device: frit.Device, widest: str = "float64"
) -> str:
    """Of all bits but those that tell one NaN from another."""
    digest = hashlib.sha256()
    results = run_random_loop(seed, scan, device, widest)
    frit.eval(*results)
    for result in results:
        parts = np.array(to_numpy(result), np.complex128, ndmin=1, order="C").view(np.float64)
        digest.update(np.where(np.isnan(parts), np.nan, parts).tobytes())
    return digest.hexdigest()

"""The ops that are composed of reductions, scans and moves, and random numbers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run
from support import COMPLEX, FLOATS, dtype_named, notable

SHAPE = (37, 300)


def _statistics(dtype: str, axis: int, run: Run) -> Iterator[Batch]:
    array = inputs.moderate(run, SHAPE, dtype)
    array[:2, :2] = run.random.choice(notable(dtype), (2, 2))
    array[5, 5] = 0
    x = run.put(array)
    names = ["prod", "var", "std", "any", "all", "count_nonzero", "magnitude", "normalize"]
    names += [] if dtype in COMPLEX else ["softmax", "log_softmax", "logsumexp"]
    yield Batch({name: getattr(frit, name)(x, axis=axis) for name in names})


def _running(dtype: str, run: Run) -> Iterator[Batch]:
    for shape, axis in ((SHAPE, 0), (SHAPE, 1), ((9001,), 0)):
        array = inputs.moderate(run, shape, dtype)
        near_one = array | np.ones((), dtype) if array.dtype.kind in "iub" else 1 + array / 64
        x = run.put(near_one.astype(dtype))
        ops = (frit.cumulative_sum, frit.cumulative_prod)
        yield Batch({f"{op.__name__} along {axis} of {shape}": op(x, axis=axis) for op in ops})


def _moves(dtype: str, run: Run) -> Iterator[Batch]:
    x = run.put(inputs.varied(run, 37 * 30, dtype).reshape(37, 30))
    results = {
        "roll": frit.roll(x, (5, -7), axis=(0, 1)),
        "tile": frit.tile(x, (2, 3)),
        "repeat": frit.repeat(x, 3, axis=1),
        "repeat by counts": frit.repeat(x, np.arange(37) % 3, axis=0),
        "tril": frit.tril(x, k=2),
        "triu": frit.triu(frit.flip(x)),
        "copy": frit.copy(frit.split(x, 3, axis=1)[1]),
        "pad": frit.pad(x, (2, 3), constant_values=(0, 1)),
        "reflect": frit.pad(x, (40, 3), "reflect"),
    }
    yield Batch(results)


def _contractions(run: Run) -> Iterator[Batch]:
    a, b = (run.put(inputs.moderate(run, (9, 20, 20), "float32")) for _ in range(2))
    results = {
        "tensordot": frit.tensordot(a, b, axes=((0, 2), (0, 1))),
        "vecdot": frit.vecdot(a, b),
        "einsum": frit.einsum("bij,bkj,bkk->ib", a, b, a),
    }
    yield Batch(results)


def _derivatives(run: Run) -> Iterator[Batch]:
    def loss(op: Callable[..., frit.Tensor], x: frit.Tensor) -> frit.Tensor:
        return frit.sum(frit.square(op(x, axis=1)))

    x = run.put(inputs.moderate(run, (37, 7), "float32").round(1))
    names = ("prod", "cumulative_prod", "std", "normalize", "softmax", "log_softmax", "logsumexp")
    yield Batch({name: frit.grad(loss, argnums=1)(getattr(frit, name), x) for name in names})


def _draws(dtype: str, run: Run) -> Iterator[Batch]:
    generator = frit.random.Generator()
    generator.state = 2**63 + 5, 2**32 - 100
    where: dict[str, Any] = {"device": run.device, "generator": generator}
    if dtype in FLOATS:
        for draw in (frit.random.uniform, frit.random.normal):
            yield Batch({draw.__name__: draw(SHAPE, dtype=dtype_named(dtype), **where)})
        logits = run.put(inputs.moderate(run, SHAPE, dtype))
        yield Batch({"categorical": frit.random.categorical(logits, **where)})
        sizes = frit.exp(frit.clip(logits, -7, 10))
        yield Batch({"exponential": frit.random.exponential(scale=sizes, **where)})
        yield Batch({"beta": frit.random.beta(sizes, 0.5, **where)})
        yield Batch({"poisson": frit.random.poisson(sizes, **where)})
        yield Batch({"choice": frit.random.choice(len(sizes), 99, p=sizes[:, 0], **where)})
        draws, pull_back = frit.vjp(partial(frit.random.gamma, **where), sizes)
        yield Batch({"gamma": draws, "gamma's gradient": pull_back(frit.ones_like(draws))[0]})
    else:
        yield Batch({"integers": frit.random.integers(-(2**62), 3**39, SHAPE, **where)})
        yield Batch({"permutation": frit.random.permutation(1000, **where)})


def composite_cases() -> Iterator[Case]:
    for dtype in ("bool", "int8", "uint64", *FLOATS, "complex64"):
        for axis in (0, 1):
            yield Case(f"statistics/{dtype}/{axis}", partial(_statistics, dtype, axis), dtype)
        yield Case(f"running/{dtype}", partial(_running, dtype), dtype)
        yield Case(f"rearranging/{dtype}", partial(_moves, dtype), dtype)
    yield Case("composites/contractions", _contractions)
    yield Case("composites/slopes", _derivatives)
    for dtype in (*FLOATS, "int64"):
        yield Case(f"draws/{dtype}", partial(_draws, dtype), dtype, dtype == "float32")

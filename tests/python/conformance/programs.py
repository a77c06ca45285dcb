"""Creation functions, gradients and random programs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run, chunks
from conformance.elementwise import ops_for
from fuzz import generator, program
from support import dtype_named, notable
from support.formulas import FORMULAS

RANDOM_PROGRAMS = 48


def _filled(run: Run) -> Iterator[Batch]:
    # Sharing a mask is what gets the constants into one kernel.
    mask = run.put(inputs.moderate(run, (1027,), "bool"))
    results = {}
    for name in run.dtypes:
        value, dtype = notable(name)[-2].item(), dtype_named(name)
        full = frit.full(1027, value, dtype=dtype, device=run.device)
        results[name] = frit.where(mask, full, frit.ones_like(full))
    yield Batch(results)
    yield Batch({"zeros": frit.zeros((3, 5), device=run.device)})
    yield Batch({"number": frit.asarray(-(2**40), device=run.device)})


def _sequences(dtype: str, run: Run) -> Iterator[Batch]:
    where: dict[str, Any] = {"dtype": dtype_named(dtype), "device": run.device}
    yield Batch({"whole steps": frit.arange(120, 3, -7, **where)})
    yield Batch({"fractional steps": frit.arange(0.1, 100, 0.07, **where)})
    yield Batch({"linspace": frit.linspace(1 / 3, 99.7, 1500, **where)})
    yield Batch({"eye": frit.eye(33, 70, k=2, **where)})


def creation_cases() -> Iterator[Case]:
    yield Case("creation/filled", _filled)
    for dtype in ("uint8", "int64", "bfloat16", "float32", "float64"):
        yield Case(f"creation/{dtype}", partial(_sequences, dtype), dtype)


def _derivatives(names: Sequence[str], dtype: str, run: Run) -> Iterator[Batch]:
    arrays = inputs.operands(run, 3001, dtype)
    tensors, weights = [run.put(x) for x in arrays], run.put(inputs.varied(run, 3001, dtype))

    def loss(op: Callable[..., frit.Tensor], operands: Sequence[frit.Tensor]) -> frit.Tensor:
        return frit.sum(frit.real(op(*operands) * weights))

    results: dict[str, frit.Tensor] = {}
    for name in names:
        derivatives = frit.grad(loss, argnums=1)(
            getattr(frit, name), tensors[: FORMULAS[name].arity]
        )
        results |= {
            f"{name} by operand {i}": derivative for i, derivative in enumerate(derivatives)
        }
    yield Batch(results, arrays)


def _has_derivative(name: str, dtype: str) -> bool:
    x = frit.track(frit.ones((), dtype=dtype_named(dtype), device="cpu"))
    try:
        return x in frit.backward(frit.real(getattr(frit, name)(*[x] * FORMULAS[name].arity)))
    except frit.Error:
        return False


def _classifier(x: frit.Tensor, w: frit.Tensor, b: frit.Tensor) -> frit.Tensor:
    logits = frit.gelu(x @ w + b) @ w.T
    shifted = logits - frit.max(logits, axis=1, keepdims=True)
    return frit.mean(frit.log(frit.sum(frit.exp(shifted), axis=1)) - shifted[:, 0])


def _layer_norm(x: frit.Tensor, w: frit.Tensor, b: frit.Tensor) -> frit.Tensor:
    d = w - frit.mean(w, axis=1, keepdims=True)
    return frit.sum(frit.square(d * frit.rsqrt(frit.mean(d * d, axis=1, keepdims=True)) * b))


def _slices(x: frit.Tensor, w: frit.Tensor, b: frit.Tensor) -> frit.Tensor:
    return frit.sum(x[::-2, 1:21] * b[None, 39:19:-1]) + frit.sum(frit.max(frit.round(w) + b[3]))


def _second_order(x: frit.Tensor, w: frit.Tensor, b: frit.Tensor) -> frit.Tensor:
    derivative = frit.grad(lambda y: frit.sum(frit.tanh(y * b)))(w)
    return frit.sum(derivative * derivative)


def _transformed(x: frit.Tensor, w: frit.Tensor, b: frit.Tensor) -> frit.Tensor:
    def one(row: frit.Tensor) -> frit.Tensor:
        hidden = frit.checkpoint(lambda y: frit.tanh(y @ w))
        value, change = frit.jvp(hidden, (row,), (row[::-1],))
        return frit.sum(frit.concat([change, b[frit.argmax(value)][None]]))

    return frit.sum(frit.vmap(one)(x))


def _loops(x: frit.Tensor, w: frit.Tensor, b: frit.Tensor) -> frit.Tensor:
    def step(h: frit.Tensor, row: frit.Tensor) -> tuple[frit.Tensor, frit.Tensor]:
        return frit.tanh(h * b + row @ w), frit.max(h)

    def halved(size: frit.Tensor) -> frit.Tensor:
        last: frit.Tensor = frit.while_loop(lambda s: s > 0.1, lambda s: s / 2, size)
        return last

    h, tops = frit.scan(step, b, x[:6], reverse=True)
    h = frit.vmap(lambda c: frit.fori_loop(0, 5, lambda i, d: frit.sin(d) + tops[i], c))(h)
    return frit.sum(h * frit.vmap(halved)(frit.stop_gradient(b)))


def _model(loss: Callable[..., frit.Tensor], run: Run) -> Iterator[Batch]:
    x, w, b = (run.put(inputs.moderate(run, s, "float32")) for s in ((70, 33), (33, 40), (40,)))
    value, derivatives = frit.value_and_grad(loss, argnums=(0, 1, 2))(x, w, b)
    yield Batch(dict(zip(("loss", "by x", "by w", "by b"), (value, *derivatives), strict=True)))


def gradient_cases() -> Iterator[Case]:
    for dtype in ("float32", "complex64"):
        for names in chunks([name for name in ops_for(dtype) if _has_derivative(name, dtype)], 16):
            yield Case(
                f"slopes/{dtype}/{names[0]}-{names[-1]}", partial(_derivatives, names, dtype)
            )
    for loss in (_classifier, _layer_norm, _slices, _second_order, _transformed):
        yield Case(f"gradients/{loss.__name__[1:]}", partial(_model, loss))
    yield Case("gradients/loops", partial(_model, _loops), essential=True)


def _far_apart(run: Run) -> Iterator[Batch]:
    """Rows that 32-bit positions cannot reach. Little of the array is touched but by the copy."""
    array = np.zeros((34, 2**26), np.uint8)
    array[:, :5000] = inputs.moderate(run, (34, 5000), "uint8")
    x = frit.asarray(array, copy=False).to_device(run.device)
    frit.eval(x)
    yield Batch({"elements": x[:, :1000] + 1})
    yield Batch({"columns": frit.sum(x[::-1, :100], axis=0)})
    for length in (100, 2000, 5000):
        yield Batch({f"rows of {length}": frit.argmax(x[:, :length], axis=1)})
    yield Batch({"product": x[:, :70].T @ x[:, :70]})


def large_cases() -> Iterator[Case]:
    yield Case("large/far-apart", _far_apart)


def _random_program(seed: int, run: Run) -> Iterator[Batch]:
    yield Batch(program.run(generator.generate(seed, run.dtypes), run.device))


def random_cases() -> Iterator[Case]:
    for seed in range(RANDOM_PROGRAMS):
        yield Case(f"random/{seed}", partial(_random_program, seed))

"""Every element-wise op and conversion, on every dtype, in every layout."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import frit
from conformance import inputs
from conformance.case import Batch, Case, Run, chunks
from conformance.inputs import LAYOUTS
from frit import _core
from support import COMPLEX, DTYPES, Array, dtype_named, notable
from support.formats import cast, kind
from support.formulas import FORMULAS

# With their four inputs, so many results fit one kernel.
OPS_PER_CASE = 26
# Several workgroups each. The last is full in the first shape, and ends in a lone element in the
# second.
EVEN, ODD = (48, 128), (47, 131)
OP_LAYOUTS = ("contiguous", "misaligned", "transposed", "reversed", "broadcast")


def ops_for(dtype: str) -> list[str]:
    own_kind = kind(np.zeros((), dtype))
    return [name for name in _core._elementwise_ops if own_kind in FORMULAS[name].kinds]


def _broadcast_operands(run: Run, dtype: str) -> tuple[list[frit.Tensor], list[Array]]:
    """A row, a column and one element."""
    row, column, one = (
        np.concatenate([run.random.permutation(notable(dtype))[:60], inputs.varied(run, 9, dtype)])
        for _ in range(3)
    )
    small, shape = (row, column[:, None], one[-1]), (len(column), len(row))
    tensors = [frit.broadcast_to(run.put(x), shape) for x in small]
    return tensors, [np.broadcast_to(x, shape) for x in small]


def _operands(run: Run, dtype: str, layout: str) -> Iterator[tuple[list[frit.Tensor], list[Array]]]:
    if layout == "broadcast":
        yield _broadcast_operands(run, dtype)
        return
    for shape in (EVEN, ODD):
        arrays = [x.reshape(shape) for x in inputs.operands(run, shape[0] * shape[1], dtype)]
        yield [LAYOUTS[layout](run, x) for x in arrays], arrays


def _apply(name: str, operands: Sequence[frit.Tensor]) -> frit.Tensor:
    if name == "where":
        return frit.where(frit.astype(operands[2], frit.bool), operands[0], operands[1])
    result: frit.Tensor = getattr(frit, name)(*operands[: FORMULAS[name].arity])
    return result


def _ops(names: Sequence[str], dtype: str, layout: str, run: Run) -> Iterator[Batch]:
    for tensors, arrays in _operands(run, dtype, layout):
        yield Batch({name: _apply(name, tensors) for name in names}, arrays)


def op_cases() -> Iterator[Case]:
    for dtype in DTYPES:
        for names in chunks(ops_for(dtype), OPS_PER_CASE):
            for layout in OP_LAYOUTS:
                yield Case(
                    f"ops/{dtype}/{layout}/{names[0]}-{names[-1]}",
                    partial(_ops, names, dtype, layout),
                    dtype,
                    essential=(dtype, layout) == ("float32", "contiguous"),
                )


def lone_op_cases() -> Iterator[Case]:
    """A thread takes several elements only in a small kernel, which a batch of formulas is not."""
    for name in ops_for("float32"):
        if FORMULAS[name].tolerance is not None:
            yield Case(f"alone/{name}", partial(_ops, [name], "float32", "contiguous"))


def _conversions(dtype: str, run: Run) -> Iterator[Batch]:
    targets = [to for to in run.dtypes if dtype not in COMPLEX or to in ("bool", *COMPLEX)]
    # Ties and near-ties of the narrower floats, and the ends of the integers' ranges.
    steps = (0, 2**-8, 2**-11, 2**-24, 2**-8 + 2**-30, 2**-11 + 2**-30, -(2**-25), -(2**-53))
    near = [sign * 2.0**e * (1 + s) for sign in (1, -1) for e in range(-26, 66) for s in steps]
    values = [notable(dtype), inputs.varied(run, 4001, dtype), cast(np.array(near), dtype)]
    array = np.concatenate(values)
    x = run.put(array)
    yield Batch({to: frit.astype(x, dtype_named(to)) for to in targets}, [array])


def conversion_cases() -> Iterator[Case]:
    for dtype in DTYPES:
        yield Case(f"astype/{dtype}", partial(_conversions, dtype), dtype, dtype == "float32")


def _moves(dtype: str, run: Run) -> Iterator[Batch]:
    """A small kernel that reads every layout and a scalar, at sizes around a workgroup's share."""
    number = {"b": True, "i": 5, "f": 0.1, "c": 0.1 - 2j}[kind(np.zeros((), dtype))]
    for shape in ((2, 2), (3, 5), (4, 256), (3, 341), (5, 205), (33, 260)):
        arrays = [inputs.varied(run, shape[0] * shape[1], dtype).reshape(shape) for _ in LAYOUTS]
        mask = run.put(inputs.moderate(run, shape, "bool"))
        tensors = {name: LAYOUTS[name](run, x) for name, x in zip(LAYOUTS, arrays, strict=True)}
        yield Batch({f"{n}{shape}": frit.where(mask, x, number) for n, x in tensors.items()})
    for count in (0, 2, 3, 4, 5, 255, 1023, 1024, 1025, 4098):
        x, mask = (run.put(inputs.varied(run, count + 3, each)) for each in (dtype, "bool"))
        for start in range(4):
            part = slice(start, start + count)
            yield Batch({f"[{start}:][:{count}]": frit.where(mask[:count], x[part], number)})


def move_cases() -> Iterator[Case]:
    for dtype in DTYPES:
        yield Case(f"moves/{dtype}", partial(_moves, dtype), dtype, dtype == "float32")


def _numbers(run: Run) -> Iterator[Batch]:
    """Plain numbers, of which some pick another formula."""
    array = inputs.operands(run, 3001, "float32")[0]
    x, half, whole = run.put(array), run.put(cast(array, "float16")), run.put(cast(array, "int8"))
    results = {f"pow {n}": x**n for n in (-1, 0.5, 1, 2, 3, 2.5)} | {
        "half": frit.where(x > 0, half * 70_000.0, 0.1 - half),
        "whole": frit.where(x > 0, whole // -3, (whole << 2) % 7),
        "nan": frit.maximum(x, np.nan),
        "zero": frit.copysign(x, -0.0),
    }
    yield Batch(results, [array])
    yield Batch({"no axes": frit.exp(run.put(np.asarray(0.5, np.float32))) + 1})


def _many_arguments(dtype: str, run: Run) -> Iterator[Batch]:
    """More strides and scalars than the least room for parameters that a device may have."""
    shape = (2, 3, 2, 3, 2, 3, 5)
    total = run.put(inputs.moderate(run, shape, dtype))
    for _ in range(28):
        order = run.random.permutation(len(shape))
        base = run.put(inputs.moderate(run, shape, dtype).transpose(order))
        term = frit.permute_dims(base, np.argsort(order).tolist())
        a, b, c = run.random.uniform(0.5, 1, 3).tolist()
        total = total * a + (term + b) - c
    yield Batch({"total": total})


def argument_cases() -> Iterator[Case]:
    yield Case("arguments/numbers", _numbers)
    for dtype in ("float32", "float64", "complex64"):
        yield Case(f"arguments/{dtype}", partial(_many_arguments, dtype), dtype, dtype == "float32")

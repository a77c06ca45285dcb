"""What a line should give, by NumPy or else by PyTorch in float64.

A function here raises `Undefined` where it has no opinion, as on a softmax of infinities.
"""

import functools
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from fuzz.program import COMMON, data, layer, moderate
from fuzz.proposals import SMOOTH_OPS
from support import HALVES, assigned, oracle
from support.formats import Undefined, cast, kind, limits, widened
from support.formulas import FORMULAS
from support.oracle import Expected


def _along(axis, *entry):
    return (*[slice(None)] * axis, *entry)


def _scatter(x, index, source, axis):
    result = x.copy()
    np.put_along_axis(result, index, source, axis)
    return result


def _upsample(x, size):
    positions = torch.from_numpy(np.arange(x.size, dtype=float).reshape(x.shape))
    return x.ravel()[functional.interpolate(positions, size).long().numpy()]


# These only move elements, or put in zeros.
MOVES = {
    name: getattr(np, name)
    for name in [
        "permute_dims",
        "reshape",
        "broadcast_to",
        "matrix_transpose",
        "moveaxis",
        "expand_dims",
        "squeeze",
        "flip",
        "split",
        "broadcast_arrays",
        "meshgrid",
        "unstack",
        "concat",
        "stack",
        "copy",
        "asarray",
        "roll",
        "tile",
        "repeat",
        "tril",
        "triu",
        "pad",
        "take",
        "take_along_axis",
    ]
} | {
    "at": lambda x, index: x[index],
    "assigned": assigned,
    "transpose": np.swapaxes,
    "narrow": lambda x, axis, start, length: x[_along(axis, slice(start, start + length))],
    "index_select": np.take,
    "gather": np.take_along_axis,
    "scatter": _scatter,
    "slice_scatter": lambda x, part, axis, start: assigned(
        x, _along(axis, slice(start, start + part.shape[axis])), part
    ),
    "upsample_nearest1d": _upsample,
    "upsample_nearest2d": _upsample,
}


def _argsort(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(widened(x), axis, stable=True)
    return x.shape[axis] - 1 - np.flip(_argsort(np.flip(x, axis), axis), axis)


def _topk(x, k, axis):
    order = _argsort(x, axis, descending=True)[_along(axis, slice(k))]
    return np.take_along_axis(x, order, axis), order


def _unique(f):
    """NumPy leaves open which zero stands for both, and the order of NaNs."""

    def checked(x):
        wide = widened(x)
        if kind(x) in "fc" and (kind(x) == "c" or np.isnan(wide).any() or (wide == 0).any()):
            raise Undefined
        return f(wide, x.dtype)

    return checked


EXACT = {
    **MOVES,
    **{name: getattr(np, name) for name in ("zeros_like", "ones_like", "full_like", "any", "all")},
    "track": np.asarray,
    "stop_gradient": np.asarray,
    "count_nonzero": lambda x, **options: np.sum(widened(x) != 0, **options),
    "argsort": _argsort,
    "sort": lambda x, axis=-1, descending=False: np.take_along_axis(
        x, _argsort(x, axis, descending), axis
    ),
    "topk": _topk,
    "searchsorted": lambda a, b: np.searchsorted(widened(a), widened(b)),
    "isin": lambda a, b: (widened(a)[..., None] == widened(b)).any(-1),
    "nonzero": lambda x: np.nonzero(widened(x)),
    "unique_values": _unique(lambda x, dtype: np.unique(x).astype(dtype)),
    "unique_all": _unique(lambda x, _: np.unique_all(x)),
    "unique_counts": _unique(lambda x, _: np.unique_counts(x)),
    "unique_inverse": _unique(lambda x, _: np.unique_inverse(x)),
}


def _over_axes(f):
    """PyTorch's reduction of the last axis, with the standard's options."""

    def reduce(x, axis, keepdims):
        axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int) % max(x.ndim, 1)
        kept = [each for each in range(x.ndim) if each not in axes]
        shape = [x.shape[each] for each in kept]
        terms = int(np.prod([x.shape[each] for each in axes]))
        result = f(x.permute([*kept, *map(int, axes)]).reshape([*shape, terms]), -1)
        return (
            result.reshape([n if i in kept else 1 for i, n in enumerate(x.shape)])
            if keepdims
            else result
        )

    return reduce


# Sums of products, whose rounding is bounded by the same sum of magnitudes.
LINEAR = {
    **{
        name: getattr(functional, name)
        for name in (*(f"conv{x}{n}d" for x in ("", "_transpose") for n in "123"), "avg_pool2d")
    },
    "cumulative_sum": lambda x, axis: torch.cumsum(x, axis),
    "scatter_add": lambda x, index, source, axis: x.scatter_add(axis, index, source),
    "index_add": lambda x, index, source, axis: x.index_add(axis, index, source),
    "vecdot": torch.matmul,
    "tensordot": lambda a, b, axes: torch.tensordot(a, b, axes),
    "einsum": torch.einsum,
}
COMPOSITE = {
    "softmax": lambda x, axis: torch.softmax(x, axis),
    "log_softmax": lambda x, axis: torch.log_softmax(x, axis),
    "normalize": lambda x, axis: functional.normalize(x, dim=axis, eps=1e-300),
    "diff": lambda x, axis: torch.diff(x, dim=axis),
    "max_pool2d": functional.max_pool2d,
    "logsumexp": _over_axes(torch.logsumexp),
    "magnitude": _over_axes(lambda x, axis: torch.linalg.vector_norm(x, dim=axis)),
    "var": _over_axes(functools.partial(torch.var, correction=0)),
    "std": _over_axes(functools.partial(torch.std, correction=0)),
}
PRODUCTS = {"prod": _over_axes(torch.prod), "cumulative_prod": lambda x, axis: x.cumprod(axis)}


def _exactly(f, *operands, **options):
    result = f(*operands, **options)
    if isinstance(result, list | tuple):
        return [Expected(np.asarray(each)) for each in result]
    return Expected(np.asarray(result))


def _by_torch(name, *operands, **options):
    first = next(x for x in operands if isinstance(x, np.ndarray))
    floats = [x.astype(float) for x in operands if isinstance(x, np.ndarray) and kind(x) == "f"]
    sizes = np.abs(np.concatenate([x.ravel() for x in floats])) if kind(first) == "f" else None
    if sizes is None or not all(x.size for x in floats) or not (sizes < 1e4).all():
        raise Undefined
    if name in PRODUCTS and np.abs(np.log(sizes[sizes > 0])).sum() > 80:
        raise Undefined

    def compute(change):
        def convert(x):
            is_float = isinstance(x, np.ndarray) and kind(x) == "f"
            x = change(x.astype(float)) if is_float else x
            return torch.tensor(x.copy()) if isinstance(x, np.ndarray | np.generic) else x

        return (LINEAR | COMPOSITE | PRODUCTS)[name](*map(convert, operands), **options).numpy()

    values = compute(np.asarray)
    if name in LINEAR:
        terms, scale = compute(np.ones_like), compute(np.abs)
    else:
        terms = first.size
        scale = np.abs(values) if name in PRODUCTS else (1 + np.abs(values)) * (1 + sizes.max())
    own, working = limits(first.dtype), limits(widened(first).dtype)
    slack = (8 + terms) * (float(working.eps) * scale + float(own.smallest_subnormal))
    slack += float(own.eps) * np.abs(values) * (first.dtype.name in HALVES)
    return Expected(cast(values, first.dtype), np.where(scale < float(own.max), slack, np.inf))


def _left_to_smooth_programs(*_):
    raise Undefined


EXPECTED: dict[str, Any] = {
    **dict.fromkeys(("attend", "transformed"), _left_to_smooth_programs),
    **COMMON,
    **{name: functools.partial(_exactly, f) for name, f in EXACT.items()},
    **{name: functools.partial(_by_torch, name) for name in LINEAR | COMPOSITE | PRODUCTS},
    **{
        name: functools.partial(oracle.expect, name)
        for name in (*FORMULAS, *oracle.REDUCTIONS, "matmul")
    },
    "astype": lambda x, dtype: Expected(cast(x, dtype)),
}


def _moved_in_torch(f, *operands, **options):
    """NumPy moves the elements' numbers, by which PyTorch then gathers. Number 0 is a zero."""
    pool = [torch.zeros(1, dtype=torch.float64)]

    def numbered(x):
        if isinstance(x, list):
            return [numbered(each) for each in x]
        if not isinstance(x, torch.Tensor) or not x.is_floating_point():
            return x.numpy() if isinstance(x, torch.Tensor) else x
        first = sum(map(len, pool))
        pool.append(x.flatten())
        return np.arange(first, first + x.numel()).reshape(x.shape)

    moved = f(*map(numbered, operands), **options)

    def gather(numbers):
        if not isinstance(operands[0], list) and not operands[0].is_floating_point():
            return torch.tensor(np.array(numbers))
        return torch.cat(pool)[torch.tensor(np.array(numbers))]

    return list(map(gather, moved)) if isinstance(moved, list | tuple) else gather(moved)


def _gradient(y, leaf):
    total = y.sum() + 0 * leaf.sum()
    return torch.autograd.grad(total, leaf, retain_graph=True)[0]


def _attend(query, key, value, mask, is_causal):
    scores = query @ key.mT / max(query.shape[-1], 1) ** 0.5 + (0 if mask is None else mask)
    hidden = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1) & is_causal
    return scores.masked_fill(hidden, -np.inf).softmax(-1) @ value


def _transformed(transform, name, x, w):
    f = layer(name, torch.tanh, functional.conv1d, _attend)
    if transform == "jvp":
        return torch.autograd.functional.jvp(f, (x, w), (x, w), create_graph=True)[1]
    return f(x, w)


# All that a smooth program has.
IN_TORCH: dict[str, Any] = {
    **COMMON,
    **LINEAR,
    **COMPOSITE,
    **{name: functools.partial(_moved_in_torch, f) for name, f in MOVES.items()},
    **{name: getattr(torch, name) for name in (*SMOOTH_OPS, "matmul", "remainder")},
    "data": lambda *arguments: torch.tensor(data(*arguments)),
    "moderate": lambda *arguments: torch.tensor(moderate(*arguments)),
    "astype": lambda x, dtype: x.to(getattr(torch, dtype)),
    "sum": _over_axes(torch.sum),
    "mean": _over_axes(torch.mean),
    "track": lambda x: x.clone().requires_grad_(),
    "stop_gradient": torch.Tensor.detach,
    "backward": _gradient,
    "attend": _attend,
    "transformed": _transformed,
}

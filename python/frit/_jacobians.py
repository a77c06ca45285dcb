"""Jacobians and Hessians of functions over nested lists, tuples and dicts."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from frit import errors
from frit._core import _jacobian
from frit._transforms import _as_tensors, _FlatCall, _positions
from frit._trees import leaves_of, with_leaves
from frit._wrapping import keeps_objects

_Parameters = ParamSpec("_Parameters")
_Argnums = int | Sequence[int]


def _jacobian_of(
    op: str, f: Callable[..., object], argnums: _Argnums, has_aux: bool, holomorphic: bool
) -> Callable[..., Any]:
    numbers = tuple(map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums]))

    @functools.wraps(f)
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        positions = _positions(op, numbers, len(args))
        chosen = tuple(args[position] for position in positions)
        aux = None

        def partial(*trees: object) -> object:
            nonlocal aux
            given = dict(zip(positions, trees, strict=True))
            result = f(*(given.get(i, arg) for i, arg in enumerate(args)), **kwargs)
            if has_aux:
                if not isinstance(result, tuple | list) or len(result) != 2:
                    raise errors.TypeError(f"{op}: with has_aux, the function must return a pair.")
                result, aux = result
            return result

        call = _FlatCall(op, partial, chosen)
        inputs = _as_tensors(leaves_of(chosen), (*args, *kwargs.values()))
        rows = _jacobian(op == "jacfwd", call, inputs, holomorphic)
        like_row = chosen if isinstance(argnums, Sequence) else chosen[0]
        blocks = with_leaves(call.structure, [with_leaves(like_row, row) for row in rows])
        return (blocks, aux) if has_aux else blocks

    return jacobian


@keeps_objects
def jacfwd(
    f: Callable[_Parameters, object],
    argnums: _Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[_Parameters, Any]:
    """Turns `f` into a function that returns its Jacobian, by a batch of forward passes.

    The Jacobian has the structure of the result, and in place of each tensor that of argument
    `argnums`. A block has the axes of a result, and then those of an argument. With `has_aux`, `f`
    returns a pair, whose second part is returned beside the Jacobian of the first. `holomorphic` is
    a promise about a function from complex numbers to complex numbers.
    """
    return _jacobian_of("jacfwd", f, argnums, has_aux, holomorphic)


@keeps_objects
def jacrev(
    f: Callable[_Parameters, object],
    argnums: _Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[_Parameters, Any]:
    """As `jacfwd`, by backward passes. That is faster if the result is the smaller."""
    return _jacobian_of("jacrev", f, argnums, has_aux, holomorphic)


@keeps_objects
def hessian(
    f: Callable[_Parameters, object],
    argnums: _Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[_Parameters, Any]:
    """Turns `f` into a function that returns its second derivatives: `jacfwd(jacrev(f))`."""
    first_derivatives = _jacobian_of("jacrev", f, argnums, has_aux, holomorphic)
    return _jacobian_of("jacfwd", first_derivatives, argnums, has_aux, holomorphic)

"""`scan`, `fori_loop` and `while_loop` over nested lists, tuples and dicts."""

import operator
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar

from frit import errors
from frit._core import (
    Device,
    DType,
    Tensor,
    _fori_loop,
    _scan,
    _while_loop,
    asarray,
    result_type,
)
from frit._trees import leaves_like, leaves_of, map_leaves, paths_of, with_leaves

_Result = TypeVar("_Result")
_NUMBERS = (bool, int, float, complex)


class _RetypedError(Exception):
    """A carry that started as a plain number has taken another dtype."""


class _Carry:
    """A loop's carry, as a flat list of tensors and the way back."""

    def __init__(self, op: str, init: object, neighbours: list[Any]) -> None:
        self._op, self._init = op, init
        self._leaves = leaves_of(init)
        tensors = [x for x in (*self._leaves, *neighbours) if isinstance(x, Tensor)]
        self._device: Device | None = tensors[0].device if tensors else None
        self._tried: set[tuple[int, DType]] = set()
        self._tensors = [self.as_tensor(x) for x in self._leaves]
        # A time or a total that starts as 0.0 must not round a state that has double precision.
        for i, leaf in enumerate(self._leaves):
            if type(leaf) in (float, complex) and any(map(_is_double, tensors)):
                self._restart(i, result_type(DType.float64, leaf))

    def as_tensor(self, leaf: Any) -> Tensor:
        return leaf if isinstance(leaf, Tensor) else asarray(leaf, device=self._device)

    def unflatten(self, tensors: list[Tensor]) -> Any:
        return with_leaves(self._init, tensors)

    def flatten(self, result: object) -> list[Tensor]:
        """The tensors of the next carry."""
        leaves = leaves_like(f"{self._op}: the next carry", result, "the first", self._init)
        tensors, has_changed = [], False
        for i, (leaf, start) in enumerate(zip(leaves, self._tensors, strict=True)):
            if type(leaf) in _NUMBERS:
                leaf = asarray(leaf, dtype=result_type(start, leaf), device=start.device)
            tensors.append(tensor := self.as_tensor(leaf))
            if type(self._leaves[i]) not in _NUMBERS or tensor.dtype == start.dtype:
                continue
            self._tried.add((i, start.dtype))
            holds_it = result_type(tensor, self._leaves[i]) == tensor.dtype
            if holds_it and (i, tensor.dtype) not in self._tried:
                self._restart(i, tensor.dtype)
                has_changed = True
        if has_changed:
            raise _RetypedError
        return tensors

    def run(self, loop: Callable[..., _Result], body: Callable[..., object], *rest: Any) -> _Result:
        """Traces the body again for as long as that changes a plain number's dtype."""
        while True:
            try:
                return loop(body, self._tensors, self._name, *rest)
            except _RetypedError:
                continue

    def _restart(self, i: int, dtype: DType) -> None:
        self._tensors[i] = asarray(self._leaves[i], dtype=dtype, device=self._device)

    def _name(self, i: int) -> str:
        path = paths_of(self._init)[i]
        return f"carry{path}" if path else "the carry"


def _is_double(x: Tensor) -> bool:
    return x.dtype in (DType.float64, DType.complex128)


def _as_integer(op: str, what: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise errors.TypeError(f"{op}: {what} must be an integer, not {value!r}.")
    if not -(2**63) <= (number := operator.index(value)) < 2**63:
        raise errors.ValueError(f"{op}: {what} of {number} does not fit int64.")
    return number


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: SupportsIndex | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` for each slice `x` along the first axis of `xs`.

    Returns the last carry, and the `y`s stacked along a new first axis. The carry, `xs` and `y`
    may be nested lists, tuples and dicts, or `None`. Without a tensor in `xs`, `length` gives the
    number of steps. With `reverse`, it starts at the last slice, and each `y` still lands beside
    its `x`.

    `f` is called on tracers, which have no value, and not at each step. The carry must keep its
    structure, shapes and dtypes.
    """
    inputs = leaves_of(xs)
    carry = _Carry("scan", init, inputs)
    structure = None

    def step(carries: list[Tensor], slices: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        nonlocal structure
        result = f(carry.unflatten(carries), with_leaves(xs, slices))
        if not isinstance(result, (list, tuple)) or len(result) != 2:
            raise errors.TypeError(
                "scan: the function must return a pair of the next carry and a y. If there is no "
                "y, return (carry, None)."
            )
        structure = map_leaves(lambda _: True, result[1])
        return carry.flatten(result[0]), [carry.as_tensor(y) for y in leaves_of(result[1])]

    steps = None if length is None else _as_integer("scan", "a length", length)
    last, stacks = carry.run(_scan, step, list(map(carry.as_tensor, inputs)), steps, bool(reverse))
    return carry.unflatten(last), with_leaves(structure, stacks)


def fori_loop(
    lower: SupportsIndex, upper: SupportsIndex, body: Callable[[Tensor, Any], Any], init: Any
) -> Any:
    """Runs `carry = body(i, carry)` for each `i` in `range(lower, upper)`, and returns the last.

    `i` is an int64 tensor without axes. The bounds are integers, or tensors that hold one. If
    either is a tracer, as under `vmap`, this is a `while_loop`. Otherwise it is a `scan`.
    """
    bounds = [
        x if isinstance(x, Tensor) else _as_integer("fori_loop", "a bound", x)
        for x in (lower, upper)
    ]
    carry = _Carry("fori_loop", init, bounds)

    def step(index: Tensor, carries: list[Tensor]) -> list[Tensor]:
        return carry.flatten(body(index, carry.unflatten(carries)))

    return carry.unflatten(carry.run(_fori_loop, step, *bounds))


def while_loop(condition: Callable[[Any], object], body: Callable[[Any], Any], init: Any) -> Any:
    """Runs `carry = body(carry)` while `condition(carry)` is true, and returns the last carry.

    The condition gives one bool. Both functions are called on tracers, as `scan`'s is. It has
    `jvp` and `vmap`, but no reverse derivative.
    """
    carry = _Carry("while_loop", init, [])

    def goes_on(carries: list[Tensor]) -> Tensor:
        answer = condition(carry.unflatten(carries))
        if answer is None:
            raise errors.TypeError("while_loop: the condition must return a bool, not None.")
        return carry.as_tensor(answer)

    def step(carries: list[Tensor]) -> list[Tensor]:
        return carry.flatten(body(carry.unflatten(carries)))

    return carry.unflatten(carry.run(_while_loop, step, goes_on))

"""`scan`, `fori_loop` and `while_loop` over nested lists, tuples and dicts."""

import operator
import re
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
    astype,
    result_type,
    zeros,
)
from frit._trees import leaves_like, leaves_of, map_leaves, paths_of, with_leaves

_Result = TypeVar("_Result")
_NUMBERS = (bool, int, float, complex)
_SINGLES = (DType.float32, DType.complex64)
_DOUBLES = (DType.float64, DType.complex128)
_CLASH = re.compile(r"\b(cpu|\w+:\d+)\b.*\b(cpu|\w+:\d+)\. Move ")


class _RetypedError(Exception):
    """A carry that started as a plain number has taken another dtype."""


class _Carry:
    """A loop's carry, as a flat list of tensors and the way back."""

    def __init__(self, op: str, init: object, neighbours: list[Any]) -> None:
        self._op, self._init = op, init
        self._leaves = leaves_of(init)
        tensors = [x for x in (*self._leaves, *neighbours) if isinstance(x, Tensor)]
        self._may_move = not any(isinstance(x, Tensor) for x in self._leaves)
        self._has_double = any(map(_is_double, (*self._leaves, *neighbours)))
        self._start_on(tensors[0].device if tensors else None)

    def as_tensor(self, leaf: Any) -> Tensor:
        if isinstance(leaf, Tensor):
            return leaf
        # A time or a total that starts as 0.0 must not round a state that has double precision.
        is_wide = self._has_double and type(leaf) in (float, complex)
        dtype = result_type(DType.float64, leaf) if is_wide else None
        return asarray(leaf, dtype=dtype, device=self._device)

    def unflatten(self, tensors: list[Tensor]) -> Any:
        return with_leaves(self._init, tensors)

    def flatten(self, result: object) -> list[Tensor]:
        """The tensors of the next carry."""
        leaves = leaves_like(f"{self._op}: the next carry", result, "the first", self._init)
        tensors = [self._follow(*pair) for pair in zip(self._tensors, leaves, strict=True)]
        if not self._has_double and any(map(_is_double, tensors)) and self._widen():
            raise _RetypedError
        retyped = [self._retype(i, tensor.dtype) for i, tensor in enumerate(tensors)]
        if any(retyped):
            raise _RetypedError
        return tensors

    def run(self, loop: Callable[[list[Tensor]], _Result]) -> _Result:
        """Traces the body again for as long as that changes a plain number's dtype or device."""
        while True:
            try:
                return loop(self._tensors)
            except _RetypedError:
                continue
            except errors.DeviceError as error:
                # Only an op's refusal tells where the tensors lie that the body closes over.
                clash = _CLASH.search(str(error))
                if not (clash and self._may_move):
                    raise
                self._may_move = False
                first, second = map(Device, clash.groups())
                self._start_on(second if first == self.as_tensor(0).device else first)

    def name(self, i: int) -> str:
        path = paths_of(self._init)[i]
        return f"carry{path}" if path else "the carry"

    def _start_on(self, device: Device | None) -> None:
        self._device = device
        self._tried: set[tuple[int, DType]] = set()
        self._tensors = []
        for i, leaf in enumerate(self._leaves):
            try:
                self._tensors.append(self.as_tensor(leaf))
            except errors.TypeError as error:
                raise errors.TypeError(
                    f"{self._op}: {self.name(i)} is a {type(leaf).__name__}, and not a tensor or a "
                    "number. Let the body close over what does not change."
                ) from error

    def _follow(self, start: Tensor, leaf: Any) -> Tensor:
        """A number takes the carry's dtype if that is of its kind, and so does `i * dt`."""
        if type(leaf) in _NUMBERS:
            return asarray(leaf, dtype=result_type(start, leaf), device=start.device)
        tensor = self.as_tensor(leaf)
        if not _is_double(tensor) or tensor.dtype == start.dtype:
            return tensor
        # Only a weakly typed double leaves a narrower operand's dtype as it is.
        dtype = (zeros((), dtype=start.dtype, device=tensor.device) + tensor).dtype
        return tensor if dtype in _DOUBLES else astype(tensor, dtype)

    def _widen(self) -> bool:
        """Notes a carry with double precision. Tells whether plain numbers start again for it."""
        self._has_double = True
        has_floats = any(
            type(leaf) in _NUMBERS and start.dtype in _SINGLES
            for leaf, start in zip(self._leaves, self._tensors, strict=True)
        )
        if has_floats:
            self._start_on(self._device)
        return has_floats

    def _retype(self, i: int, dtype: DType) -> bool:
        """Whether carry number `i` is a plain number that now starts with another dtype."""
        leaf, start = self._leaves[i], self._tensors[i]
        if type(leaf) not in _NUMBERS or dtype == start.dtype:
            return False
        self._tried.add((i, start.dtype))
        is_wide = self._has_double and dtype in _SINGLES
        for each in (result_type(DType.float64, dtype), dtype) if is_wide else (dtype,):
            if (i, each) not in self._tried and result_type(each, leaf) == each:
                self._tensors[i] = asarray(leaf, dtype=each, device=self._device)
                return True
        return False


def _is_double(x: object) -> bool:
    """Of a tensor, or of NumPy's array or number."""
    dtype = getattr(x, "dtype", None)
    if isinstance(x, Tensor):
        return dtype in _DOUBLES
    return dtype in ("float64", "complex128")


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
    last, stacks = carry.run(
        lambda start: _scan(
            step, start, carry.name, list(map(carry.as_tensor, inputs)), steps, bool(reverse)
        )
    )
    return carry.unflatten(last), with_leaves(structure, stacks)


def fori_loop(
    lower: SupportsIndex, upper: SupportsIndex, body: Callable[[Tensor, Any], Any], init: Any
) -> Any:
    """Runs `carry = body(i, carry)` for each `i` in `range(lower, upper)`, and returns the last.

    `i` is an int64 tensor without axes. Floats from it and plain numbers, such as `i * dt`, have
    double precision and promote no tensor, as Python's would. The bounds are integers, or tensors
    that hold one. If either is a tracer, as under `vmap`, this is a `while_loop`, and otherwise a
    `scan`.
    """
    bounds = [
        x if isinstance(x, Tensor) else _as_integer("fori_loop", "a bound", x)
        for x in (lower, upper)
    ]
    carry = _Carry("fori_loop", init, bounds)

    def step(index: Tensor, carries: list[Tensor]) -> list[Tensor]:
        return carry.flatten(body(index, carry.unflatten(carries)))

    return carry.unflatten(carry.run(lambda start: _fori_loop(step, start, carry.name, *bounds)))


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

    return carry.unflatten(carry.run(lambda start: _while_loop(step, start, carry.name, goes_on)))

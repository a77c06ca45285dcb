"""The loops as plain Python, to compare frit's with."""

from collections.abc import Callable
from typing import Any

import frit
from frit._trees import leaves_like, leaves_of, map_leaves, with_leaves
from support import assert_close, assert_same


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    steps = range(leaves_of(xs)[0].shape[0] if length is None else length)
    ys = {}
    for i in reversed(steps) if reverse else steps:
        carry, ys[i] = f(carry, map_leaves(lambda x, i=i: x[i], xs))  # type: ignore[misc]
    columns = zip(*(leaves_of(ys[i]) for i in steps), strict=True)
    return carry, with_leaves(ys[0], map(frit.stack, columns))


def fori_loop(lower: int, upper: int, body: Callable[[Any, Any], Any], carry: Any) -> Any:
    for i in range(lower, upper):
        carry = body(frit.asarray(i), carry)
    return carry


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], carry: Any) -> Any:
    while condition(carry):
        carry = body(carry)
    return carry


def assert_trees(found: Any, expected: Any, tolerance: float = 0) -> None:
    """They have one structure, and the same bits unless there is a tolerance."""
    assert map_leaves(lambda _: 0, found) == map_leaves(lambda _: 0, expected)
    for a, b in zip(
        leaves_of(found), leaves_like("expected", expected, "found", found), strict=True
    ):
        if tolerance:
            assert a.dtype == b.dtype
            assert_close(a, b, tolerance)
        else:
            assert_same(a, b)

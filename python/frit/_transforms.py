"""Function transforms over nested lists, tuples and dicts. The calculus is all in C++."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

from frit import _nn, errors
from frit._core import (
    Device,
    DType,
    Tensor,
    _checkpoint,
    _differentiate,
    _jvp,
    _vjp,
    _vmap,
    asarray,
    reshape,
)
from frit._trees import leaves_like, leaves_of, map_leaves, spread, with_leaves
from frit._wrapping import keeps_objects

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _as_tensors(leaves: list[Any], neighbours: Iterable[object]) -> list[Tensor]:
    """Numbers and arrays go beside the first tensor among the leaves or the neighbours."""
    device = next((x.device for x in (*leaves, *neighbours) if isinstance(x, Tensor)), None)
    return [x if isinstance(x, Tensor) else asarray(x, device=device) for x in leaves]


def _positions(op: str, argnums: tuple[int, ...], count: int) -> list[int]:
    for argnum in argnums:
        if not -count <= argnum < count:
            raise errors.ValueError(
                f"{op}: argnums names argument {argnum}, but the call has {count} by position."
            )
    positions = [argnum % count for argnum in argnums]
    if len(set(positions)) < len(positions):
        raise errors.ValueError(f"{op}: argnums {argnums} names an argument twice.")
    return positions


class _Differentiated:
    """Arguments as a list of inputs. A module stands for its parameters that are not frozen."""

    def __init__(self, tree: tuple[object, ...], neighbours: Iterable[object]) -> None:
        self._tree = tree
        # For each leaf, its place among the inputs; for a module, that of each path.
        self._places: list[int | dict[str, int]] = []
        given: list[object] = []
        shared: dict[int, int] = {}
        for leaf in leaves_of(tree):
            if isinstance(leaf, Tensor) or not hasattr(leaf, "_named_tensors"):
                self._places.append(len(given))
                given.append(leaf)
                continue
            named = [(path, each) for path, each in leaf.named_parameters() if each.requires_grad]
            for _, each in named:
                if shared.setdefault(id(each), len(given)) == len(given):
                    given.append(each)
            self._places.append({path: shared[id(each)] for path, each in named})
        self.inputs = _as_tensors(given, neighbours)

    def _picked(self, tensors: list[Tensor]) -> list[Any]:
        return [
            tensors[at] if isinstance(at, int) else {path: tensors[i] for path, i in at.items()}
            for at in self._places
        ]

    def as_tree(self, tensors: list[Tensor]) -> Any:
        """A module gives a dict by path."""
        return with_leaves(self._tree, self._picked(tensors))

    def call(self, f: Callable[[Any], object], traced: list[Tensor]) -> object:
        """`f` of the tree with those tensors in it, and in its modules for the time of the call."""
        leaves = self._picked(traced)
        run: Callable[[], object] = lambda: f(with_leaves(self._tree, leaves))  # noqa: E731
        for i, leaf in enumerate(leaves_of(self._tree)):
            if isinstance(leaves[i], dict):
                run, leaves[i] = functools.partial(_nn.call_with, leaf, leaves[i], run), leaf
        return run()


@keeps_objects
def value_and_grad(
    f: Callable[_Parameters, object], argnums: int | tuple[int, ...] = 0
) -> Callable[_Parameters, tuple[Tensor, Any]]:
    """Turns `f` into a function that returns its value and its gradient.

    `f` returns one floating-point element. The gradient is with respect to positional argument
    `argnums` and has its structure: a tensor, or nested lists, tuples and dicts of them. For a
    module, it is a dict by the paths of the parameters that are not frozen. For a tuple of
    `argnums` it is a tuple of gradients.
    """
    numbers = tuple(map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums]))

    @functools.wraps(f)
    def both(*args: Any, **kwargs: Any) -> tuple[Tensor, Any]:
        positions = _positions("grad", numbers, len(args))
        chosen = _Differentiated(tuple(args[i] for i in positions), (*args, *kwargs.values()))

        def call(trees: tuple[object, ...]) -> object:
            arguments = list(args)
            for position, tree in zip(positions, trees, strict=True):
                arguments[position] = tree
            return f(*arguments, **kwargs)

        value, leaves = _differentiate(functools.partial(chosen.call, call), chosen.inputs)
        gradients = chosen.as_tree(leaves)
        return value, gradients if isinstance(argnums, Sequence) else gradients[0]

    return both


@keeps_objects
def grad(
    f: Callable[_Parameters, object], argnums: int | tuple[int, ...] = 0
) -> Callable[_Parameters, Any]:
    """`value_and_grad` without the value. Apply it again for a higher derivative."""
    both = value_and_grad(f, argnums)

    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return both(*args, **kwargs)[1]

    return gradient


class _FlatCall:
    """A call of `f` to differentiate, as a function from a list of tensors to another."""

    def __init__(self, op: str, f: Callable[..., object], primals: Sequence[object]) -> None:
        self._op, self._f, self._primals = op, f, primals
        self.structure: object = None

    def __call__(self, traced: list[Tensor]) -> list[Tensor]:
        result = self._f(*with_leaves(self._primals, traced))
        self.structure = map_leaves(self._check, result)
        return leaves_of(result)

    def _check(self, leaf: object) -> bool:
        # Any other result has been through NumPy or `float`, and has lost its derivative there.
        if not isinstance(leaf, Tensor):
            raise errors.TypeError(
                f"{self._op}: the function must return tensors, not an object of type "
                f"{type(leaf).__name__}."
            )
        return True


def _as_changes(leaves: list[Any], kinds: list[tuple[DType, Device]]) -> list[Tensor]:
    """Tangents or cotangents. Numbers and arrays get their owners' dtypes and devices."""
    return [
        x if isinstance(x, Tensor) else asarray(x, dtype=dtype, device=device)
        for x, (dtype, device) in zip(leaves, kinds, strict=True)
    ]


def vjp(f: Callable[..., object], *primals: object) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Returns `f(*primals)` and its pullback.

    The pullback takes a cotangent, which is like the result in structure, shapes and dtypes, and
    gives a tuple with the cotangent of each primal. It may be called any number of times, and
    keeps what `f` computed for as long as it lives.
    """
    call = _FlatCall("vjp", f, primals)
    results, pull = _vjp(call, _as_tensors(leaves_of(primals), ()))
    given, returned = map_leaves(lambda _: True, primals), call.structure
    kinds = [(result.dtype, result.device) for result in results]

    def pullback(cotangent: object) -> tuple[Any, ...]:
        leaves = leaves_like("vjp: the cotangent", cotangent, "the result", returned)
        return tuple(with_leaves(given, pull(_as_changes(leaves, kinds))))

    return with_leaves(returned, results), pullback


def jvp(
    f: Callable[..., object], primals: Sequence[object], tangents: Sequence[object]
) -> tuple[Any, Any]:
    """Returns `f(*primals)` and its derivative in the direction of the tangents.

    Both are tuples or lists with an entry for each argument, and are alike in structure, shapes
    and dtypes.
    """
    for name, given in ("primals", primals), ("tangents", tangents):
        if not isinstance(given, list | tuple):
            raise errors.TypeError(
                f"jvp: {name} must be a tuple or a list, not an object of type "
                f"{type(given).__name__}. For one argument, write (x,)."
            )
    changes = leaves_like("jvp: tangents", tangents, "primals", primals)
    inputs = _as_tensors(leaves_of(primals), changes)
    call = _FlatCall("jvp", f, primals)
    results, derivatives = _jvp(
        call, inputs, _as_changes(changes, [(x.dtype, x.device) for x in inputs])
    )
    return with_leaves(call.structure, results), with_leaves(call.structure, derivatives)


def _axes(option: str, axes: object, whose: str, tree: object) -> list[int | None]:
    """An axis or `None` for each leaf of the tree."""
    found = spread(f"vmap: {option}", axes, whose, tree)
    for axis in found:
        if axis is not None and (isinstance(axis, bool) or not hasattr(axis, "__index__")):
            raise errors.TypeError(f"vmap: {option} must hold integers and None, not {axis!r}.")
        if axis is not None and not -(2**63) <= operator.index(axis) < 2**63:
            raise errors.ValueError(f"vmap: axis {axis} in {option} is out of range.")
    return [None if axis is None else operator.index(axis) for axis in found]


def _replace(tree: object, chosen: list[bool], replacements: list[Tensor]) -> Any:
    """The tree with other tensors for the chosen leaves, and new handles on its other tensors.

    An assignment to one of those could otherwise leave the caller's without a value.
    """
    remaining, flags = iter(replacements), iter(chosen)

    def replace(leaf: object) -> object:
        if next(flags):
            return next(remaining)
        return reshape(leaf, leaf.shape) if isinstance(leaf, Tensor) else leaf

    return map_leaves(replace, tree)


@keeps_objects
def vmap(f: Callable[..., object], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Turns `f`, written for one element of a batch, into a function of the whole batch.

    `in_axes` says which axis is the batch axis: an integer for all arguments, or a tuple with an
    entry for each. An entry is an integer, `None` for what is not batched, or containers of
    those that follow the argument's own. Keyword arguments are mapped along axis 0. `out_axes`
    says in the same way where the batch axis goes in the result.

    `f` is called once, on tracers, which have one such element's shape but no value: to read one is
    a `ValueError`.
    """

    @functools.wraps(f)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves = leaves_of((args, kwargs))
        axes = _axes("in_axes", in_axes, "the arguments", args) + [0] * len(leaves_of(kwargs))
        chosen = [axis is not None for axis in axes]
        inputs = _as_tensors(list(itertools.compress(leaves, chosen)), leaves)
        result = None

        def call(tracers: list[Tensor]) -> tuple[list[Tensor], list[int | None]]:
            nonlocal result
            positional, keywords = _replace((args, kwargs), chosen, tracers)
            result = f(*positional, **keywords)
            outputs = _as_tensors(leaves_of(result), inputs)
            return outputs, _axes("out_axes", out_axes, "the result", result)

        batches = _vmap(call, inputs, list(itertools.compress(axes, chosen)))
        return with_leaves(result, batches)

    return mapped


@keeps_objects
def checkpoint(f: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Turns `f` into a function that keeps only its arguments and results for a backward pass.

    The backward pass computes the rest again, to the same bits. `f` itself is called once, on
    tracers, which have no value: to read one is a `ValueError`. Other arguments stay as they are.
    """

    @functools.wraps(f)
    def staged(*args: Any, **kwargs: Any) -> Any:
        leaves = leaves_of((args, kwargs))
        chosen = [isinstance(leaf, Tensor) for leaf in leaves]
        result = None

        def call(tracers: list[Tensor]) -> list[Tensor]:
            nonlocal result
            positional, keywords = _replace((args, kwargs), chosen, tracers)
            result = f(*positional, **keywords)
            return [leaf for leaf in leaves_of(result) if isinstance(leaf, Tensor)]

        results = _checkpoint(call, list(itertools.compress(leaves, chosen)))
        return _replace(result, [isinstance(leaf, Tensor) for leaf in leaves_of(result)], results)

    return staged

"""Operations of the user's own: element functions, custom gradients and custom ops."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar, overload

from frit import _kernel_core, errors
from frit._captures import Captures
from frit._core import Tensor, asarray
from frit._trees import leaves_of, map_leaves, spread, with_leaves
from frit._wrapping import keeps_objects
from frit.kernel import Kernel, Variable, _as_list

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Function = Callable[..., object]


def _name_of(function: object, fallback: str) -> str:
    name = getattr(function, "__name__", fallback)
    return fallback if name == "<lambda>" else name


def _check_callable(op: str, **functions: object) -> None:
    for role, function in functions.items():
        if not callable(function):
            raise errors.TypeError(
                f"{op}: {role} must be a function, not an object of type {type(function).__name__}."
            )


def _one_or_tuple(tensors: Sequence[Tensor]) -> Any:
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


def _on_values(name: str, f: Callable[..., object]) -> Callable[[list[Tensor]], list[Tensor]]:
    def flat(values: list[Tensor]) -> list[Tensor]:
        results = _as_list(f(*values))
        for each in results:
            if not isinstance(each, Tensor | Variable | int | float):
                raise errors.TypeError(
                    f"{name}: must return values, not an object of type {type(each).__name__}."
                )
        return [asarray(each) for each in results]

    return flat


def _new_traces(
    f: _Function, slopes: _Function | None, name: str
) -> tuple[_kernel_core.ElementFunction, Captures]:
    captures = Captures(f, slopes)
    flat = captures.watching(_on_values(name, f))
    by_hand = (
        None if slopes is None else captures.watching(_on_values(f"the slopes of {name}", slopes))
    )
    return _kernel_core.ElementFunction(name, flat, by_hand), captures


class ElementFunction:
    """What `elementwise` returns."""

    def __init__(
        self, f: Callable[..., object], slopes: Callable[..., object] | None, name: str
    ) -> None:
        functools.update_wrapper(self, f)
        self._definition = f, slopes, name
        self._traces = _new_traces(*self._definition)

    def _current(self) -> _kernel_core.ElementFunction:
        if self._traces[1].have_changed():
            self._traces = _new_traces(*self._definition)
        return self._traces[0]

    def __call__(self, *operands: object) -> Any:
        """Tensors broadcast and keep their dtypes, and numbers are run-time scalars."""
        return _one_or_tuple(self._current().call(operands))

    def source(self, language: str, *operands: object) -> str:
        """As `Kernel.source`, for the function alone on such operands."""
        return self._current().source(language, operands)


@overload
def elementwise(
    f: _Function, slopes: _Function | None = None, *, name: str | None = None
) -> ElementFunction: ...
@overload
def elementwise(
    *, slopes: _Function | None = None, name: str | None = None
) -> Callable[[_Function], ElementFunction]: ...
def elementwise(
    f: _Function | None = None, slopes: _Function | None = None, *, name: str | None = None
) -> Any:
    """Turns a function of single values into an operation that broadcasts and fuses.

    `f` is written in `frit.kernel`'s language, and returns a value or a tuple of them. It is
    traced for each set of dtypes, and again when what it captures has changed. Unless it loops,
    it has derivatives of every order. `slopes` gives them by hand: it takes the operands and then
    the results, and returns each result's partial derivative by each operand, result by result.
    """
    if f is None:
        return functools.partial(elementwise, slopes=slopes, name=name)
    _check_callable("elementwise", f=f, **({} if slopes is None else {"slopes": slopes}))
    return ElementFunction(f, slopes, name or _name_of(f, "elementwise"))


def _gradients_for(name: str, given: object, arguments: tuple[object, ...]) -> list[Any]:
    """A gradient or `None` for each leaf of the arguments."""
    gradients = _as_list(given)
    if len(gradients) != len(arguments):
        raise errors.ValueError(
            f"{name}: the backward gave {len(gradients)} gradients for {len(arguments)} inputs. "
            "Give one for each, or None."
        )
    kept = tuple(
        None if own is None else each for each, own in zip(gradients, arguments, strict=True)
    )
    return spread(f"{name}: the gradients", kept, "the inputs", arguments)


def _as_gradient(name: str, gradient: object) -> Tensor | None:
    if gradient is None or isinstance(gradient, Tensor):
        return gradient
    raise errors.TypeError(
        f"{name}: a gradient must be a tensor or None, not an object of type "
        f"{type(gradient).__name__}."
    )


class _Hollow:
    """A tree without its tensors, to put others in."""

    def __init__(self, tree: object) -> None:
        self.tree = map_leaves(lambda leaf: Tensor if isinstance(leaf, Tensor) else leaf, tree)

    def filled(self, tensors: Sequence[Tensor]) -> Any:
        remaining = iter(tensors)
        return with_leaves(
            self.tree,
            (next(remaining) if leaf is Tensor else leaf for leaf in leaves_of(self.tree)),
        )


def _tensors_in(tree: object) -> list[Tensor]:
    return [leaf for leaf in leaves_of(tree) if isinstance(leaf, Tensor)]


@keeps_objects
def custom_vjp(
    forward: Callable[_Parameters, _Result], backward: Callable[[Any, Any, Any], object]
) -> Callable[_Parameters, _Result]:
    """Turns `forward` into a function with another gradient.

    `backward(inputs, output, cotangent)` gets the tuple of positional arguments, the result, and
    its like in cotangents. It returns one gradient per argument, or `None` for zeros. `jvp` and
    higher derivatives come from differentiating it, so it must be linear in the cotangent.
    """
    _check_callable("custom_vjp", forward=forward, backward=backward)
    name = f"custom_vjp of {_name_of(forward, 'a function')}"

    @functools.wraps(forward)
    def call(*args: Any, **kwargs: Any) -> Any:
        if by_keyword := [key for key, value in kwargs.items() if _tensors_in(value)]:
            raise errors.TypeError(
                f"{name}: the backward only sees positional arguments. Pass {by_keyword[0]} by "
                "position."
            )
        arguments, result = _Hollow(args), _Hollow(None)

        def flat_forward(inputs: list[Tensor]) -> list[Tensor]:
            nonlocal result
            returned = forward(*arguments.filled(inputs), **kwargs)
            if not all(isinstance(leaf, Tensor) for leaf in leaves_of(returned)):
                raise errors.TypeError(f"{name}: the forward must return tensors.")
            result = _Hollow(returned)
            return leaves_of(returned)

        def flat_backward(
            inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]
        ) -> list[Tensor | None]:
            given = backward(
                arguments.filled(inputs), result.filled(outputs), result.filled(cotangents)
            )
            pairs = zip(
                _gradients_for(name, given, arguments.tree), leaves_of(arguments.tree), strict=True
            )
            return [_as_gradient(name, gradient) for gradient, leaf in pairs if leaf is Tensor]

        results = _kernel_core.custom_vjp(name, flat_forward, flat_backward, _tensors_in(args))
        return result.filled(results)

    return call


class NativeSource(NamedTuple):
    """A forward in a GPU's own language: the statements of a kernel.

    For each tensor `x` they see the contiguous elements `x`, their type `x_t`, and `x_shape` if it
    has axes. `index` is the thread's number, and `threads` their count. `header` goes before the
    kernel. With a `workgroup` size, the threads from `threads` on run too.
    """

    body: str
    header: str = ""
    workgroup: int | None = None


class CustomOp:
    """An operation with any number of inputs and outputs.

    `outputs(*inputs)` is the shape rule: it returns the outputs as they start out, such as
    `zeros_like(x)`. `grid(*inputs)` gives the threads, by default one for each element of the first
    output. A device takes its native forward if it has one, and else the `kernel`.
    `cpu(*inputs)` returns the outputs as tensors or arrays. `cuda`, `opencl` and `metal` are
    source, in which the inputs and outputs have `names`: by default in0, in1... and out0, out1...
    `backward` is as for `custom_vjp`. A call returns a tensor, or a tuple if there are several.
    """

    def __init__(
        self,
        name: str,
        outputs: Callable[..., Tensor | Sequence[Tensor]],
        *,
        grid: Callable[..., int | Sequence[int]] | None = None,
        kernel: Kernel | None = None,
        cpu: Callable[..., object] | None = None,
        cuda: str | NativeSource | None = None,
        opencl: str | NativeSource | None = None,
        metal: str | NativeSource | None = None,
        names: Sequence[str] = (),
        backward: Callable[[Any, Any, Any], object] | None = None,
    ) -> None:
        optional = {"grid": grid, "cpu": cpu, "backward": backward}
        _check_callable(
            name, outputs=outputs, **{role: f for role, f in optional.items() if f is not None}
        )
        if kernel is not None and not isinstance(kernel, Kernel):
            raise errors.TypeError(
                f"{name}: kernel must be a Kernel. Decorate it with frit.kernel.define."
            )

        def launch(inputs: list[Tensor]) -> tuple[list[Tensor], object]:
            return _as_list(outputs(*inputs)), grid(*inputs) if grid else None

        self._kernel = kernel
        self._parts = {
            "name": name,
            "launch": launch,
            "cpu": cpu and functools.partial(_run_on_host, name, cpu),
            "cuda": _as_source(name, cuda),
            "opencl": _as_source(name, opencl),
            "metal": _as_source(name, metal),
            "names": list(names),
            "backward": backward and functools.partial(_run_backward, name, backward),
        }
        _kernel_core.CustomOp(self._parts, None)  # Checks them.

    def __call__(self, *inputs: object) -> Any:
        """A `cpu` forward runs now, and any other when an output is needed."""
        # The core is not kept, since Python's collector cannot see the functions within it.
        kernel = None if self._kernel is None else self._kernel._with({})
        return _one_or_tuple(_kernel_core.CustomOp(self._parts, kernel).call(inputs))


def _as_source(name: str, source: object) -> NativeSource | None:
    if source is None or isinstance(source, NativeSource):
        return source
    if isinstance(source, str):
        return NativeSource(source)
    raise errors.TypeError(
        f"{name}: a GPU's forward must be a str or a NativeSource, not an object of type "
        f"{type(source).__name__}."
    )


def _run_on_host(
    name: str, cpu: Callable[..., object], inputs: list[Tensor], models: list[Tensor]
) -> list[Tensor]:
    results = [asarray(each, device="cpu") for each in _as_list(cpu(*inputs))]
    found, wanted = ([f"{x.dtype} of shape {x.shape}" for x in each] for each in (results, models))
    if found != wanted:
        raise errors.ValueError(
            f"{name}: the forward gave {', '.join(found)}, but the shape rule says "
            f"{', '.join(wanted)}."
        )
    return results


def _run_backward(
    name: str,
    backward: Callable[[Any, Any, Any], object],
    inputs: list[Tensor],
    outputs: list[Tensor],
    cotangents: list[Tensor],
) -> list[Tensor | None]:
    given = backward(tuple(inputs), _one_or_tuple(outputs), _one_or_tuple(cotangents))
    return [_as_gradient(name, each) for each in _as_list(given)]

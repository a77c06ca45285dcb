"""Each library's spelling of the ops, and its ways to take an input and to wait for a result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import numpy as np

from functions import COPY, FUNCTIONS
from further import MoreOps
from kernel_cases import Kernels
from operations import Implementations, reflect_in
from programs import Array, Function, Ops
from scans import Transforms
from science import functions_in
from simulations import SIMULATIONS, nothing


@dataclass(frozen=True)
class Library:
    version: str
    ops: Ops
    # Copies a NumPy array into the library's own memory.
    array: Function
    # Compiles a program, in a library that has to be asked.
    prepare: Callable[[Function], Function] = lambda program: program
    # Returns once a result, or a tuple of them, is computed, or on a GPU is queued. None if every
    # call does that by itself.
    wait: Function | None = None
    # Returns once a GPU has done all that is queued.
    synchronize: Callable[[], object] = lambda: None
    # Gives a result as a NumPy array.
    read: Function = np.asarray
    # The unary functions that it has, by frit's names.
    functions: Mapping[str, Function] = field(default_factory=dict)
    # What the suite of operations needs, if it takes part in that.
    operations: Callable[[], Implementations] | None = None
    # The same for the suite of kernels.
    kernels: Callable[[], Kernels] | None = None
    # The module with the functions of the suite of models.
    models: Callable[[], Any] | None = None
    # The same for a GPU's models and operations.
    gpu_workloads: Callable[[], Any] | None = None
    # What the further programs need.
    more: MoreOps | None = None
    # Gives the simulation of that name.
    simulation: Callable[[str], Function] | None = None
    # What the programs with `scan` need.
    transforms: Callable[[], Transforms] | None = None
    # Gives the function of that name in linear algebra or among the Fourier transforms.
    science: Callable[[str], Function] | None = None


def _found_in(*modules: object) -> dict[str, Function]:
    """The unary functions that the modules have under frit's names. A later module wins."""
    return {
        name: getattr(module, name)
        for module in modules
        for name in FUNCTIONS
        if hasattr(module, name)
    }


def _on_device(name: str, device: str) -> Any:
    module = import_module(name)
    module.use(device)
    return module


def _standard_ops(module: Any, grad: Callable[[Function], Function] | None) -> MoreOps:
    return MoreOps(
        sum=lambda x, axis: module.sum(x, axis=axis, keepdims=True),
        max=lambda x, axis: module.max(x, axis=axis, keepdims=True),
        where=module.where,
        flip=lambda x, axis: module.flip(x, axis=axis),
        grad=grad,
    )


def _plain_loops(module: Any, done: Function = nothing) -> Callable[[str], Function]:
    return lambda name: partial(SIMULATIONS[name].run, module, done=done)


def _frit(device: str) -> Library:
    import frit

    ops = Ops(
        *(frit.exp, frit.log, frit.sqrt, frit.sin, frit.tanh, frit.erf),
        row_max=lambda x: frit.max(x, axis=-1, keepdims=True),
        row_sum=lambda x: frit.sum(x, axis=-1, keepdims=True),
        total=frit.sum,
    )
    place, version = frit.Device(device), frit.__version__
    if place.kind != "cpu":
        lines = frit.info().splitlines()
        version += " on " + next(line for line in lines if line.startswith(f"{place}:"))
    return Library(
        version,
        ops,
        array=partial(frit.asarray, device=place),
        read=lambda x: np.asarray(frit.astype(x, frit.float32) if x.dtype == frit.bfloat16 else x),
        wait=frit.eval,
        synchronize=partial(frit.synchronize, place),
        functions=_found_in(frit),
        operations=_frit_operations,
        kernels=lambda: import_module("kernels_in_frit").KERNELS,
        models=lambda: import_module("models_in_frit"),
        gpu_workloads=partial(_on_device, "gpu_in_frit", device),
        more=_standard_ops(frit, frit.grad),
        simulation=_plain_loops(frit),
        transforms=lambda: Transforms(frit, frit.scan, frit.grad, frit.vmap),
        science=functions_in(frit.linalg, frit.fft),
    )


def _frit_with_eval(device: str) -> Library:
    import frit

    return replace(_frit(device), simulation=_plain_loops(frit, frit.eval))


def _frit_operations() -> Implementations:
    import frit

    def pull_back(function: Function, cotangent: Array, *inputs: Array) -> tuple[Array, ...]:
        """Nothing asks for the function's own result, so it is not computed."""
        return tuple(frit.vjp(function, *inputs)[1](cotangent))

    return Implementations(
        conv2d=lambda x, w, stride, padding: frit.conv2d(x, w, None, stride, padding),
        conv2d_gradients=lambda x, w, g, stride, padding: pull_back(
            partial(frit.conv2d, stride=stride, padding=padding), g, x, w
        ),
        max_pool2d=frit.max_pool2d,
        embedding=lambda table, index: frit.index_select(table, index),
        embedding_gradient=lambda table, index, g: pull_back(
            lambda t: frit.index_select(t, index), g, table
        ),
        copy=lambda x: frit.copy(x),
        concat=lambda parts, axis: frit.concat(parts, axis=axis),
        column_sums=lambda x: frit.sum(x, axis=0),
        take=lambda x, index, axis: frit.take(x, index, axis=axis),
        take_along_axis=lambda x, index, axis: frit.take_along_axis(x, index, axis=axis),
        scatter_add=lambda x, index, source, axis: frit.scatter_add(x, index, source, axis=axis),
        flip=lambda x, axis: frit.copy(frit.flip(x, axis=axis)),  # By itself it is a view.
        reflect=reflect_in(frit),
        cumulative_sum=lambda x, axis: frit.cumulative_sum(x, axis=axis),
    )


def _numpy_sum(x: Array, axis: int) -> Array:
    """By itself it would add up bfloat16 in bfloat16, which fails the check."""
    if x.itemsize == 2:
        return np.add.reduce(x, axis, np.float32, keepdims=True).astype(x.dtype)
    return np.add.reduce(x, axis, keepdims=True)


def _numpy(device: str) -> Library:
    import scipy.fft
    import scipy.special

    # The ufuncs' own methods skip the Python wrappers behind np.max and np.sum.
    ops = Ops(
        *(np.exp, np.log, np.sqrt, np.sin, np.tanh, scipy.special.erf),
        row_max=lambda x: np.maximum.reduce(x, axis=-1, keepdims=True),
        row_sum=lambda x: np.add.reduce(x, axis=-1, keepdims=True),
        total=lambda x: np.add.reduce(x, axis=None),
    )
    sigmoid = scipy.special.expit
    functions = _found_in(scipy.special, np) | {
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "round_away": lambda x: np.trunc(x + np.copysign(0.5, x)),
        "relu": lambda x: np.maximum(x, 0),
        "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
        "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
        "sigmoid": sigmoid,
        "silu": lambda x: x * sigmoid(x),
        "softplus": lambda x: np.logaddexp(x, 0),
        "gelu": lambda x: x * scipy.special.ndtr(x),
        "gelu_tanh": lambda x: x * sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
    }
    version = f"{np.__version__} with SciPy {scipy.__version__}"
    more = _standard_ops(np, None)._replace(sum=_numpy_sum)
    return Library(
        version,
        ops,
        array=np.array,
        functions=functions,
        more=more,
        simulation=_plain_loops(np),
        science=functions_in(np.linalg, scipy.fft, workers=-1),
    )


def _torch(device: str) -> Library:
    import torch

    torch.set_grad_enabled(False)
    ops = Ops(
        *(torch.exp, torch.log, torch.sqrt, torch.sin, torch.tanh, torch.erf),
        row_max=lambda x: torch.amax(x, -1, True),
        row_sum=lambda x: torch.sum(x, -1, True),
        total=torch.sum,
    )
    output_for = cache(torch.empty_like)
    functions = _found_in(torch.nn.functional, torch) | {
        COPY: lambda x: output_for(x).copy_(x),  # torch.positive returns its operand.
        "cbrt": lambda x: torch.pow(x, 1 / 3),
        "round_away": lambda x: torch.trunc(x + 0.5 * torch.sign(x)),
        "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
    }

    def array(x: Array) -> Any:
        if x.dtype.name == "bfloat16":
            return torch.tensor(x.astype(np.float32), dtype=torch.bfloat16, device=device)
        return torch.tensor(x, device=device)

    library = Library(
        torch.__version__,
        ops,
        array=array,
        read=lambda x: (x.float() if x.dtype == torch.bfloat16 else x).cpu().numpy(),
        more=MoreOps(
            sum=lambda x, axis: torch.sum(x, axis, True),
            max=lambda x, axis: torch.amax(x, axis, True),
            where=torch.where,
            flip=lambda x, axis: torch.flip(x, (axis,)),
            grad=torch.func.grad,
        ),
        functions=functions,
        operations=_torch_operations,
        science=functions_in(torch.linalg, torch.fft),
        models=lambda: import_module("models_in_torch"),
        gpu_workloads=partial(_on_device, "gpu_in_torch", device),
    )
    if device == "cpu":
        return library
    version = f"{library.version} on {torch.cuda.get_device_name(device)}"
    return replace(library, version=version, synchronize=partial(torch.cuda.synchronize, device))


def _torch_operations() -> Implementations:
    import torch

    # The gradients are autograd's own kernels, called without its overhead.
    aten, functional = torch.ops.aten, torch.nn.functional
    wanted = (True, True, False)
    return Implementations(
        conv2d=lambda x, w, stride, padding: torch.conv2d(x, w, None, stride, padding),
        conv2d_gradients=lambda x, w, g, stride, padding: aten.convolution_backward(
            g, x, w, None, (stride,) * 2, (padding,) * 2, (1, 1), False, (0, 0), 1, wanted
        )[:2],
        max_pool2d=functional.max_pool2d,
        embedding=torch.embedding,
        embedding_gradient=lambda table, index, g: aten.embedding_dense_backward(
            g, index, len(table), -1, False
        ),
        copy=torch.Tensor.contiguous,
        concat=torch.cat,
        column_sums=lambda x: torch.sum(x, 0),
        take=lambda x, index, axis: torch.index_select(x, axis, index),
        take_along_axis=lambda x, index, axis: torch.gather(x, axis, index),
        scatter_add=lambda x, index, source, axis: torch.scatter_add(x, axis, index, source),
        flip=lambda x, axis: torch.flip(x, (axis,)),
        reflect=lambda x, axes: functional.pad(x, (3, 3) * axes, "reflect"),
        cumulative_sum=torch.cumsum,
    )


def _torch_compile(device: str) -> Library:
    import torch

    def prepare(program: Function) -> Any:
        torch.compiler.reset()  # Or each call would first try the guards of earlier sizes.
        return torch.compile(program, fullgraph=True, dynamic=False)

    def compiling(module: Any) -> Any:
        module.prepare = torch.compile
        return module

    return replace(
        _torch(device),
        prepare=prepare,
        functions={},
        models=lambda: compiling(import_module("models_in_torch")),
        gpu_workloads=lambda: compiling(_on_device("gpu_in_torch", device)),
    )


def _jax_jit(device: str) -> Library:
    import jax
    import jax.numpy as jnp
    import jax.scipy.special

    jax.config.update("jax_platforms", device)
    # Every call waits for its result, so handing it to another thread would only add time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def wait(result: Any) -> None:
        if type(result) is tuple:
            for array in result:
                array.block_until_ready()
        else:
            result.block_until_ready()

    ops = Ops(
        *(jnp.exp, jnp.log, jnp.sqrt, jnp.sin, jnp.tanh, jax.scipy.special.erf),
        row_max=lambda x: jnp.max(x, axis=-1, keepdims=True),
        row_sum=lambda x: jnp.sum(x, axis=-1, keepdims=True),
        total=jnp.sum,
    )

    def array(x: Array) -> Any:
        jax.config.update("jax_enable_x64", x.dtype in (np.float64, np.complex128))
        return jnp.array(x)

    return Library(
        jax.__version__,
        ops,
        array=array,
        prepare=jax.jit,
        science=functions_in(jnp.linalg, jnp.fft),
        wait=wait,
        more=_standard_ops(jnp, jax.grad),
        simulation=lambda name: import_module("simulations_in_jax").program(name),
        transforms=lambda: Transforms(jnp, jax.lax.scan, jax.grad, jax.vmap),
    )


def _numba(device: str) -> Library:
    import numba

    from kernels_in_numba import KERNELS

    return replace(_numpy(device), version=numba.__version__, kernels=lambda: KERNELS)


def _openmp(device: str) -> Library:
    from kernels_in_openmp import KERNELS, VERSION

    return replace(_numpy(device), version=f"by {VERSION}", kernels=lambda: KERNELS)


def _exported(package: str, device: str) -> Library:
    import models_in_onnx

    load = getattr(models_in_onnx, f"load_in_{package}")
    functions = SimpleNamespace(inference=partial(models_in_onnx.inference, load))
    import_module(package)
    return replace(_numpy(device), version=version(package), models=lambda: functions)


def _llama_cpp(device: str) -> Library:
    module = import_module("models_in_llama_cpp")
    return replace(_numpy(device), version=version("llama-cpp-python"), models=lambda: module)


# Each library is imported only in the process that measures it. A loader takes a device's name.
LOADERS: dict[str, Callable[[str], Library]] = {
    "frit": _frit,
    "frit+eval": _frit_with_eval,
    "numpy": _numpy,
    "torch": _torch,
    "torch.compile": _torch_compile,
    "jax.jit": _jax_jit,
    "numba": _numba,
    "openmp": _openmp,
    "onnxruntime": partial(_exported, "onnxruntime"),
    "openvino": partial(_exported, "openvino"),
    "llama.cpp": _llama_cpp,
}
ARRAY_LIBRARIES = ("frit", "numpy", "torch", "torch.compile", "jax.jit")
KERNEL_LIBRARIES = ("frit", "numba", "openmp")

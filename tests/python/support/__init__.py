"""What several test files share."""

import copy
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import frit

Array = NDArray[Any]

FULL = os.environ.get("FRIT_TEST_FULL", "0") != "0"

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
HALVES = ("float16", "bfloat16")
FLOATS = (*HALVES, "float32", "float64")
COMPLEX = ("complex64", "complex128")
REAL = ("bool", *INTEGERS, *FLOATS)
DTYPES = (*REAL, *COMPLEX)
NUMPY_DTYPES = tuple(name for name in DTYPES if name != "bfloat16")


def dtype_named(name: object) -> frit.DType:
    dtype: frit.DType = getattr(frit, str(name))
    return dtype


def gpus() -> list[frit.Device]:
    """The devices to test. Those named in FRIT_TEST_DEVICES, between commas, have to exist."""
    if names := os.environ.get("FRIT_TEST_DEVICES"):
        return [frit.Device(name) for name in names.split(",") if name != "cpu"]
    return frit.devices()[1:]


def is_real_cuda(device: frit.Device) -> bool:
    return device.kind == "cuda" and "Emulated" not in frit.info()


def read(values: object) -> Array:
    """`numpy.asarray`, which may also look at what is being differentiated."""
    with frit.no_grad():
        return np.asarray(values)


def to_numpy(tensor: frit.Tensor) -> Array:
    if tensor.dtype == frit.bfloat16:
        wide = frit.astype(tensor.to_device("cpu"), frit.float32)
        return read(wide).astype(ml_dtypes.bfloat16)
    return read(tensor)


def normal(*shape: int, seed: int = 0, dtype: str = "float32") -> Array:
    return np.asarray(np.random.default_rng(seed).standard_normal(shape), dtype)


def sample(generator: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Small values with many ties. In some arrays, the dtype's extremes are among them."""
    if dtype == "bool":
        return np.asarray(generator.random(shape) < 0.5)
    if dtype in COMPLEX:
        z = np.empty(shape, dtype)
        z.real, z.imag = (sample(generator, shape, z.real.dtype.name) for _ in range(2))
        return z
    if dtype in FLOATS:
        values = np.asarray(3 * generator.standard_normal(shape), dtype)
        values = np.where(generator.random(shape) < 0.2, np.rint(values), values)
        large, tiny = (6e4, -1e-7) if dtype == "float16" else (1e30, -1e-40)
        extremes = np.array([np.nan, np.inf, -np.inf, -0.0, large, tiny], dtype)
    else:
        limits = np.iinfo(dtype)
        values = np.asarray(generator.integers(max(limits.min, -9), 10, shape), dtype)
        extremes = np.array([limits.min, limits.max, limits.max // 2 + 1], dtype)
    share = generator.choice([0, 0, 0.1])
    return np.where(generator.random(shape) < share, generator.choice(extremes, shape), values)


def layouts(dtype: str) -> list[Array]:
    """Contiguous first; then transposed, strided, empty, without axes, and broadcast."""
    a = sample(np.random.default_rng(1), (4, 5, 6), dtype)
    repeated = np.broadcast_to(a[:, :1], a.shape)
    return [a, a.T, a[::-1, 1::2, ::-3], a[:, :0], a[1, 2, 3, ...], repeated]


def notable(dtype: str) -> Array:
    """Values at which ops go wrong: ends of ranges and of domains, ties, zeros of both signs."""
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        ends = np.iinfo(dtype)
        whole = [ends.min, -7, -3, -1, 0, 1, 2, 3, 7, ends.bits - 1, ends.bits, ends.max]
        return np.array([value for value in whole if value >= ends.min], dtype)
    limits = ml_dtypes.finfo(dtype)
    tiny, eps, largest = float(limits.smallest_subnormal), float(limits.eps), float(limits.max)
    sizes = [0.0, tiny, eps, 0.5, 1, 2.5, 200, 2 * largest**0.5, largest, np.inf]
    if dtype in FLOATS:
        sizes += [0.1, 0.5 - eps / 4, 1 - eps / 2, 1.5, 3, 7, 1 / eps + 1]
    values = [*sizes, *(-float(size) for size in sizes), np.nan]
    if dtype in COMPLEX:
        return np.array([complex(real, imag) for real in values for imag in values], dtype)
    return np.array(values, dtype)


def assert_same(tensor: object, expected: object) -> None:
    """The tensor has the shape, dtype and values of the array."""
    assert isinstance(tensor, frit.Tensor)
    array = read(expected)
    assert (tensor.shape, str(tensor.dtype)) == (array.shape, array.dtype.name)
    actual = to_numpy(tensor)
    if array.dtype.name == "bfloat16":  # NumPy's testing does not see its NaNs.
        actual, array = actual.astype(np.float32), array.astype(np.float32)
    np.testing.assert_array_equal(actual, array)


def assert_close(tensor: frit.Tensor, expected: object, tolerance: float = 1e-5) -> None:
    array = read(expected)
    assert tensor.shape == array.shape
    np.testing.assert_allclose(read(tensor), array, rtol=tolerance, atol=tolerance)


def assigned(x: Any, index: Any, value: Any) -> Any:
    """`x[index] = value` as a function, for any library's array. `x` stays as it is."""
    result = copy.copy(x)
    result[index] = value
    return result


def slope(f: Callable[..., frit.Tensor], argnums: int | tuple[int, ...] = 0) -> Callable[..., Any]:
    """The gradient of the sum of `f`."""
    return frit.grad(lambda *xs: frit.sum(f(*xs)), argnums)


def slope_at(f: Callable[[frit.Tensor], frit.Tensor], x: Array) -> frit.Tensor:
    result: frit.Tensor = slope(f)(frit.asarray(x))
    return result


def launches(*tensors: frit.Tensor) -> int:
    """How many it takes to evaluate the tensors."""
    before = frit.stats().launches
    frit.eval(*tensors)
    return frit.stats().launches - before


def environment(**variables: str) -> dict[str, str]:
    """For a fresh interpreter that sees frit and these modules."""
    folders = [Path(__file__).parents[1], Path(frit.__file__).parents[1], os.getenv("PYTHONPATH")]
    path = os.pathsep.join(str(folder) for folder in folders if folder)
    return os.environ | {"PYTHONPATH": path} | variables


def run_python(code: str, **variables: str) -> str:
    """The output of a fresh interpreter, which must end quietly."""
    process = subprocess.run(
        [sys.executable, "-c", code],
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=1800 if FULL else 300,
    )
    assert process.returncode == 0, process.stderr
    # A build without LLVM warns that it can only interpret.
    assert all("LLVM" in line for line in process.stderr.splitlines()), process.stderr
    return process.stdout


def run_program(
    *command: object, ranks: int = 0, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs it to its end; with `ranks`, under mpirun on this machine alone."""
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    launcher += ["--mca", "btl", "self,vader", "--mca", "pml", "ob1", "-n", str(ranks)]
    return subprocess.run(
        [*(launcher if ranks else []), *map(str, command)],
        env=environment(**variables),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        stdin=subprocess.DEVNULL,
        timeout=900,
    )

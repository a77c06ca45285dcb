"""Devices as users see them. test_conformance.py checks the values that kernels compute."""

import copy
import itertools
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import frit
from frit.errors import DeviceError
from support import (
    DTYPES,
    assert_same,
    dtype_named,
    gpus,
    launches,
    normal,
    run_python,
    sample,
    to_numpy,
)
from support.each_device import on_each_gpu
from support.layers import LAYERS

CPU = frit.Device("cpu")
GPUS = gpus()
PAIRS = list(itertools.permutations([CPU, *GPUS], 2))
on_narrow_gpus = pytest.mark.parametrize("gpu", [d for d in GPUS if not d.has_float64], ids=str)
between_devices = pytest.mark.parametrize(("source", "target"), PAIRS, ids=str)

CREATORS: list[Callable[..., frit.Tensor]] = [
    lambda **where: frit.asarray(1.5, **where),
    lambda **where: frit.asarray([[1, 2]], **where),
    lambda **where: frit.asarray(np.ones(2, np.float32), **where),
    lambda **where: frit.asarray(np.ones(2, ">f4"), copy=True, **where),
    lambda **where: frit.astype(np.ones(2), frit.int8, **where),
    lambda **where: frit.zeros(2, **where),
    lambda **where: frit.ones(2, **where),
    lambda **where: frit.empty(2, **where),
    lambda **where: frit.full(2, np.float64(3), **where),
    lambda **where: frit.zeros_like([1, 2], **where),
    lambda **where: frit.full_like(np.ones(2), 3, dtype=frit.float32, **where),
    lambda **where: frit.arange(3, **where),
    lambda **where: frit.arange(0, 1, 0.25, **where),
    lambda **where: frit.linspace(0, 1, 3, **where),
    lambda **where: frit.eye(2, **where),
]
KEEPERS: list[Callable[..., frit.Tensor]] = [
    frit.asarray,
    frit.zeros_like,
    frit.ones_like,
    frit.empty_like,
    lambda x, **where: frit.full_like(x, 2, **where),
    lambda x, **where: frit.asarray(x, copy=True, **where),
    lambda x, **where: frit.asarray(x, dtype=frit.int8, **where),
    lambda x, **where: frit.astype(x, frit.int8, **where),
]


@pytest.fixture(autouse=True)
def _restore_the_default_device() -> Iterator[None]:
    before = frit.default_device()
    yield
    frit.set_default_device(before)


def test_the_cpu_comes_first_and_is_the_default() -> None:
    assert frit.devices()[0] == frit.default_device() == frit.ones(1).device == CPU
    assert (str(CPU), CPU.kind, CPU.index, CPU.has_float64) == ("cpu", "cpu", 0, True)


def test_devices_are_values() -> None:
    devices = frit.devices()
    assert len({*devices, *frit.devices()}) == len(devices)
    for device in devices:
        twins = [frit.Device(str(device)), frit.Device(device), eval(repr(device))]
        twins += [copy.deepcopy(device), pickle.loads(pickle.dumps(device))]
        assert all(twin == device and hash(twin) == hash(device) for twin in twins)
        assert [other != device for other in (*devices, str(device), None)].count(False) == 1


@on_each_gpu
def test_a_gpu_is_named_by_kind_and_number(gpu: frit.Device) -> None:
    assert str(gpu) == f"{gpu.kind}:{gpu.index}"
    assert gpu in frit.devices()
    assert str(gpu) in frit.info()
    assert str(frit.Device(gpu.kind)) == f"{gpu.kind}:0"


@pytest.mark.parametrize("name", ["", "gpu", "cuda:", "cuda:-1", "cuda:x", "cpu\0", "\udcff"])
def test_a_malformed_name_is_a_value_error(name: str) -> None:
    with pytest.raises(frit.errors.ValueError):
        frit.ones(1, device=name)


def test_other_arguments_are_refused() -> None:
    x: Any = frit.ones(1)
    for call in (frit.Device, frit.set_default_device, frit.synchronize, x.to_device):
        with pytest.raises(frit.errors.TypeError, match=r"frit\.Device.*int"):
            call(0)  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="stream"):
        x.to_device("cpu", stream=1)


@pytest.mark.parametrize("name", ["cuda:99", "opencl:99", "metal:99"])
def test_an_absent_device_is_a_runtime_error_that_names_it(name: str) -> None:
    with pytest.raises(RuntimeError, match=name) as caught:
        frit.ones(1).to_device(name)
    assert isinstance(caught.value, DeviceError)


def test_a_missing_driver_is_an_error_with_the_cause(tmp_path: Path) -> None:
    code = """
import frit
print(*frit.devices())
for kind in ("cuda", "opencl"):
    try:
        frit.ones(2, device=kind)
    except frit.errors.DeviceError as error:
        cause = next(line for line in frit.info().splitlines() if line.lower().startswith(kind))
        cause = cause.partition("missing (")[2][:-1]
        print(cause != "" and cause in str(error))
print(frit.sum(frit.ones(2)).item())
"""
    hidden = {"FRIT_DRIVER_PATH": "", "CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": f"{tmp_path}/"}
    hidden["OCL_ICD_FILENAMES"] = ""
    assert run_python(code, **hidden).split() == ["cpu", "True", "True", "2.0"]


@on_each_gpu
def test_frit_device_sets_the_first_default(gpu: frit.Device) -> None:
    code = "import frit; x = frit.asarray([1, 2]); print(frit.default_device(), x.device, x)"
    assert run_python(code, FRIT_DEVICE=str(gpu)) == f"{gpu} {gpu} [1 2]\n"


@pytest.mark.parametrize(("name", "error"), [("cuda:99", "DeviceError"), ("gpu", "ValueError")])
def test_a_bad_frit_device_never_falls_back_to_the_cpu(name: str, error: str) -> None:
    code = f"""
import frit, pytest
for create in (frit.ones, frit.asarray):
    with pytest.raises(frit.errors.{error}, match="{name}"):
        create([2])
frit.set_default_device("cpu")
print(frit.ones(2))
"""
    assert run_python(code, FRIT_DEVICE=name) == "[1. 1.]\n"


@on_each_gpu
def test_new_tensors_go_to_the_named_device_or_the_default(gpu: frit.Device) -> None:
    for create in CREATORS:
        assert create(device=gpu).device == create(device=str(gpu)).device == gpu
    frit.set_default_device(str(gpu))
    assert frit.default_device() == gpu
    for create in CREATORS:
        assert (create().device, create(device="cpu").device) == (gpu, CPU)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(frit.default_device).result() == gpu


@between_devices
def test_a_tensors_device_outranks_the_default(source: frit.Device, target: frit.Device) -> None:
    x = frit.asarray([1.0, 2.0], device=source)
    frit.set_default_device(target)
    for derive in KEEPERS:
        assert (derive(x).device, derive(x, device=target).device) == (source, target)
    assert frit.asarray(x, device=source) is frit.asarray(x, copy=False) is x
    assert x.to_device(source) is not x
    assert frit.astype(x, x.dtype, copy=False) is x is not frit.astype(x, x.dtype)
    results: list[Any] = [x + 1, frit.where(True, x, 0), frit.argmax(x), frit.clip(x, None, 1)]
    results += [x * np.float32(2), np.ones(2, np.float32) * x, x - [1, 2], [[1.0, 2.0]] @ x]
    assert {result.device for result in results} == {source}


@between_devices
def test_grad_keeps_numbers_beside_the_tensors(source: frit.Device, target: frit.Device) -> None:
    x = frit.asarray([1.0, 2.0], device=source)
    frit.set_default_device(target)
    model = {"scale": 3.0, "x": x, "unused": [np.ones(2, np.float32)]}
    derivatives = frit.grad(lambda m: frit.sum(m["scale"] * m["x"]))(model)
    assert {
        derivatives["scale"].device,
        derivatives["x"].device,
        derivatives["unused"][0].device,
    } == {source}
    assert frit.grad(lambda scale, y: frit.sum(scale * y))(3.0, x).device == source
    assert frit.grad(frit.sin)(3.0).device == target


@between_devices
def test_mixing_devices_is_an_error_naming_both(source: frit.Device, target: frit.Device) -> None:
    a, b = frit.ones((2, 2), device=source), frit.ones((2, 2), device=target)
    ops: list[Any] = [frit.add, frit.matmul, lambda x, y: frit.where(x > 0, 1, y[0, 0])]
    for op in ops:
        with pytest.raises(DeviceError, match=f"{source}.*{target}"):
            op(a, b)


@between_devices
def test_transfers_keep_every_dtype(source: frit.Device, target: frit.Device) -> None:
    wide = source.has_float64 and target.has_float64
    for dtype in (name for name in DTYPES if wide or name not in ("float64", "complex128")):
        array = sample(np.random.default_rng(0), (3, 67), dtype)
        moved = frit.asarray(array, device=source).to_device(target)
        assert (moved.device, moved.dtype) == (target, dtype_named(dtype))
        assert to_numpy(moved).tobytes() == array.tobytes()


@between_devices
def test_transfers_take_any_view(source: frit.Device, target: frit.Device) -> None:
    array = normal(4, 6)
    x = frit.asarray(array, device=source)
    for index in np.s_[1:3, ::-1, :0, (1, 2), (slice(None), slice(1, None, 2)), (None, -1)]:
        assert_same(x[index].to_device(target), array[index])
        assert_same(x.to_device(target)[index], array[index])
    assert_same(x.T.to_device(target), array.T)
    assert_same(frit.broadcast_to(x[1], (3, 6)).to_device(target), np.tile(array[1], (3, 1)))


@between_devices
def test_gradients_flow_back_through_a_transfer(source: frit.Device, target: frit.Device) -> None:
    def loss(x: frit.Tensor) -> frit.Tensor:
        return frit.sum(frit.square((x * 3).to_device(target)))

    x = frit.asarray([1.0, 2.0], device=source)
    value, derivative = frit.value_and_grad(loss)(x)
    assert (value.device, value.item()) == (target, 45)
    assert (derivative.device, derivative.tolist()) == (source, [18, 36])


@on_each_gpu
def test_a_transfer_is_lazy_and_is_no_launch(gpu: frit.Device) -> None:
    pending = frit.asarray(normal(1000)) + 1
    before = frit.stats()
    moved = pending.to_device(gpu)
    assert (frit.stats().launches, frit.stats().bytes_in_use) == (
        before.launches,
        before.bytes_in_use,
    )
    frit.eval(moved)
    frit.synchronize(gpu)
    frit.synchronize()
    assert frit.stats().launches == before.launches + 1
    assert_same(moved, normal(1000) + 1)


@on_each_gpu
def test_reading_a_gpus_tensor_copies_it(gpu: frit.Device, tmp_path: Path) -> None:
    array = np.arange(6, dtype=np.int32).reshape(2, 3)
    x = frit.asarray(array, device=gpu)
    assert (x.tolist(), x[1, 2].item(), str(x)) == (array.tolist(), 5, str(array))
    for read in (np.asarray, np.array):
        np.testing.assert_array_equal(read(x.T), array.T, strict=True)
    assert np.array(x).flags.writeable
    assert np.asarray(x, dtype=np.float64).dtype == np.float64
    frit.save(tmp_path / "x.npy", x[::-1])
    assert frit.load(tmp_path / "x.npy", device=gpu).device == gpu
    frit.set_default_device(gpu)
    assert frit.load(tmp_path / "x.npy", device="cpu").device == CPU
    loaded = frit.load(tmp_path / "x.npy")
    assert (loaded.device, loaded.tolist()) == (gpu, array[::-1].tolist())


@on_each_gpu
def test_only_the_cpu_shares_memory(gpu: frit.Device) -> None:
    array = np.ones(3, np.float32)
    x = frit.asarray(array, device=gpu)
    with pytest.raises(ValueError, match=f"{gpu}.*copy is False"):
        np.asarray(x, copy=False)
    with pytest.raises(BufferError, match="to_device"):
        memoryview(x)
    for source, device in ((array, gpu), (frit.ones(3), gpu), (x, CPU)):
        with pytest.raises(ValueError, match=f"{gpu}.*copy is False"):
            frit.asarray(source, device=device, copy=False)
    frit.set_default_device(gpu)
    assert np.shares_memory(np.asarray(frit.asarray(array, copy=False)), array)
    array[:] = 7
    assert x.tolist() == [1, 1, 1]


@on_narrow_gpus
def test_float64_is_refused_at_the_call_where_it_is_lacking(gpu: frit.Device) -> None:
    x = frit.ones(2, device=gpu)
    calls: list[Callable[[], object]] = [
        lambda: frit.zeros(2, dtype=frit.float64, device=gpu),
        lambda: frit.asarray(np.ones(2), device=gpu),
        lambda: frit.ones(2, dtype=frit.complex128).to_device(gpu),
        lambda: frit.astype(x, frit.float64),
        lambda: frit.sum(x, dtype=frit.float64),
        lambda: x * np.ones(2),
    ]
    for call in calls:
        with pytest.raises(TypeError, match=f"(?=.*{gpu})(?=.*(float64|complex128))"):
            call()


@on_narrow_gpus
def test_float64_may_pass_by_a_default_device_that_lacks_it(
    gpu: frit.Device, tmp_path: Path
) -> None:
    frit.set_default_device(gpu)
    wide = np.array([0.1, 2.5])
    narrowed = frit.asarray(wide, dtype=frit.float32)
    assert narrowed.device == gpu
    assert_same(narrowed, wide.astype(np.float32))
    assert_same(frit.asarray([0.1, 2.5], dtype=frit.float16), wide.astype(np.float16))
    assert_same(frit.asarray([wide], dtype=frit.float32), wide[None].astype(np.float32))
    widened = frit.astype(narrowed, frit.float64, device="cpu")
    assert_same(widened, wide.astype(np.float32).astype(np.float64))
    assert_same(frit.asarray(widened, copy=True), np.asarray(widened))
    assert frit.result_type(wide, 1j) == frit.complex128
    frit.save(tmp_path / "x.npy", wide)
    assert np.load(tmp_path / "x.npy").tolist() == [0.1, 2.5]


@on_each_gpu
@pytest.mark.parametrize("program", LAYERS)
def test_a_gpu_fuses_as_the_cpu_does(gpu: frit.Device, program: Callable[..., Any]) -> None:
    def launches_on(device: frit.Device) -> int:
        seeds = range(program.__code__.co_argcount - 1)
        tensors = [frit.asarray(normal(20, 512, seed=seed), device=device) for seed in seeds]
        return launches(*program(frit, *tensors))

    assert launches_on(gpu) == launches_on(CPU) == 1


TRAINING = """
import frit
from support import normal, to_numpy
x, y = frit.asarray(normal(48, 10)), frit.asarray(normal(48, 3, seed=1))
model = [frit.asarray(normal(10, 20, seed=2) / 4), frit.asarray(normal(20, 3, seed=3) / 4)]
def loss(model):
    return frit.mean(frit.square(frit.tanh(x @ model[0]) @ model[1] - y))
for step in range(8):
    value, derivatives = frit.value_and_grad(loss)(model)
    model = [w - 0.1 * derivative for w, derivative in zip(model, derivatives)]
    frit.eval(value, model)
    print(value.item())
print([to_numpy(w).tobytes().hex() for w in model], model[0].device == frit.default_device())
"""


@on_each_gpu
def test_training_gives_the_cpus_bits(gpu: frit.Device) -> None:
    on_cpu, on_gpu = (
        run_python(TRAINING, FRIT_DEVICE=str(device), FRIT_LIBRARIES="0").splitlines()
        for device in (CPU, gpu)
    )
    assert on_gpu == on_cpu
    assert float(on_gpu[7]) < 0.9 * float(on_gpu[0])


@on_each_gpu
def test_threads_can_share_a_gpu(gpu: frit.Device) -> None:
    shared = frit.asarray(normal(1000), device=gpu)
    start = threading.Barrier(4)

    def work(number: int) -> None:
        start.wait()
        for step in range(20):
            own = np.full(1000, number * step, np.float32)
            assert_same(shared + frit.asarray(own, copy=False).to_device(gpu), normal(1000) + own)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))

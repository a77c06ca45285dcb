"""DLPack, both ways. tests/cuda has the streams."""

import copy
import ctypes
import gc
import os
import weakref
from pathlib import Path

import numpy as np
import pytest

import frit
from support import NUMPY_DTYPES, assert_same, dtype_named, layouts, run_python
from support.each_device import on_each_gpu

READ_ONLY, COPIED = 1, 2


class Managed(ctypes.Structure):
    """A DLManagedTensorVersioned, from the protocol's documentation."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def inside(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return Managed.from_address(address)


def lend(x, **options):
    return x.__dlpack__(max_version=(1, 0), **options)


def address(x):
    return np.asarray(x).ctypes.data


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_both_ways_in_any_layout(dtype):
    sources = layouts(dtype)
    for source in sources:
        x = frit.from_dlpack(source)
        assert_same(x, source)
        assert source.size == 0 or address(x) == source.ctypes.data
        back = np.from_dlpack(x)
        np.testing.assert_array_equal(back, source, strict=True)
        assert back.flags.c_contiguous
    shared = np.from_dlpack(frit.from_dlpack(sources[0]))
    assert np.shares_memory(shared, sources[0])
    assert not shared.flags.writeable


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint32", "float16", "bfloat16", "float32", "complex64"]
)
def test_pytorch_and_jax_both_ways_without_a_copy(dtype):
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")
    x = frit.astype(frit.reshape(frit.arange(24) % 5, (4, 6)), dtype_named(dtype))
    start = inside(capsule := lend(x)).data
    in_torch, in_jax = torch.from_dlpack(x), jnp.from_dlpack(x)
    assert in_torch.data_ptr() == in_jax.unsafe_buffer_pointer() == start
    for foreign in (in_torch, in_jax, in_torch[1:, ::2], torch.from_dlpack(x[::-1]).flip(0)):
        back = frit.from_dlpack(foreign)
        assert (back.dtype, back.tolist()) == (x.dtype, foreign.tolist())
    assert in_torch.tolist() == in_jax.tolist() == x.tolist()
    for foreign in (in_torch, in_jax):
        capsule = lend(frit.from_dlpack(foreign))
        assert inside(capsule).data == start


def test_flags_tell_a_loan_from_a_copy():
    x = frit.reshape(frit.arange(6.0), (2, 3)) + 1
    capsules = [lend(x), lend(x, copy=True), lend(x.T), lend(x.T, copy=False)]
    assert [inside(each).flags for each in capsules] == [READ_ONLY, COPIED, COPIED, READ_ONLY]
    assert [inside(each).data == address(x) for each in capsules] == [True, False, False, True]
    assert inside(capsules[3]).strides[:2] == [1, 3]
    assert '"dltensor"' in repr(x.__dlpack__())
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))
    with pytest.raises(BufferError, match="negative strides"):
        lend(x[::-1], copy=False)
    with pytest.raises(BufferError, match="device of type 10"):
        lend(x, dl_device=(10, 0))
    with pytest.raises(ValueError, match="32 bits"):
        lend(x, dl_device=(2**32 + 1, 0))
    with pytest.raises(ValueError, match="no streams"):
        lend(x, stream=1)


def test_a_lent_tensor_is_not_updated_in_place():
    x = frit.arange(4) + 1
    lent = np.from_dlpack(x)
    x[0] = 9
    assert (x.tolist(), lent.tolist()) == ([9, 2, 3, 4], [1, 2, 3, 4])


def edited(source, **fields):
    capsule = lend(source)
    for name, value in fields.items():
        setattr(inside(capsule), name, value)
    return capsule


def test_byte_offsets_missing_strides_and_misalignment():
    a = np.arange(8, dtype=np.int32)
    assert frit.from_dlpack(edited(a[:3], byte_offset=8, strides=None)).tolist() == [2, 3, 4]
    assert frit.from_dlpack(edited(a[:2], byte_offset=3)).tolist() == [256, 512]
    with pytest.raises(BufferError, match="misaligned"):
        frit.from_dlpack(edited(a[:2], byte_offset=3), copy=False)


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"major": 2}, BufferError, "DLPack 2"),
        ({"ndim": 65}, ValueError, "65 axes"),
        ({"device": (10, 0)}, BufferError, "type 10"),
        ({"dtype": (2, 32, 4, 0)}, TypeError, "4 lanes"),
        ({"data": None}, ValueError, "null"),
    ],
)
def test_what_cannot_be_read_is_still_given_back(fields, error, message):
    a = np.ones(2)
    alive, capsule = weakref.ref(a), edited(a, **fields)
    del a
    with pytest.raises(error, match=message):
        frit.from_dlpack(capsule)
    assert alive() is None
    with pytest.raises(BufferError, match="has been used"):
        frit.from_dlpack(capsule)


def test_producers_from_before_version_1():
    class Old:
        def __dlpack__(self, stream=None):
            return np.arange(3).__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    assert frit.from_dlpack(Old()).tolist() == [0, 1, 2]
    with pytest.raises(AttributeError):
        frit.from_dlpack([1])


def test_a_copy_is_made_at_the_call():
    a = np.ones(3)
    copies = [frit.from_dlpack(a, copy=True), frit.from_dlpack(frit.from_dlpack(a), copy=True)]
    a[:] = 7
    assert [x.tolist() for x in copies] == [[1, 1, 1]] * 2


def test_an_unused_capsule_frees_its_tensor():
    gc.collect()
    before = frit.stats().bytes_in_use
    capsules = [lend(frit.arange(1000) * 2), (frit.arange(1000) * 3).__dlpack__()]
    assert frit.stats().bytes_in_use == before + 16000
    del capsules
    assert frit.stats().bytes_in_use == before


@on_each_gpu
def test_from_a_gpu(gpu):
    class Foreign:
        def __dlpack__(self, **options):
            if "stream" in options:  # As PyTorch does, it asks CUDA for the current device.
                current, driver = ctypes.c_int(-1), ctypes.CDLL(cuda_driver())
                driver.cuCtxGetDevice(ctypes.byref(current))
                assert current.value == gpu.index
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    def cuda_driver():
        emulated = Path(os.getenv("FRIT_DRIVER_PATH", ""), "libcuda.so.1")
        return emulated if emulated.is_absolute() and emulated.exists() else emulated.name

    x = frit.arange(5, device=gpu) * 2
    assert x.__dlpack_device__() == ({"cuda": 2, "opencl": 4, "metal": 8}[gpu.kind], gpu.index)
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 2, 4, 6, 8]
    assert frit.from_dlpack(Foreign(), device="cpu").tolist() == [0, 2, 4, 6, 8]
    with pytest.raises(BufferError, match="copy is false"):
        lend(x, dl_device=(1, 0), copy=False)
    if gpu.kind != "cuda":
        with pytest.raises(BufferError, match="cannot be lent"):
            lend(x)
        return
    for y in (frit.from_dlpack(Foreign()), frit.asarray(Foreign())):
        assert (y.device, (y + 1).tolist()) == (gpu, [1, 3, 5, 7, 9])
    with pytest.raises(ValueError, match="names no stream"):
        lend(x, stream=0)


DELETERS = """import ctypes, time, weakref, numpy as np, frit
from ops.exchange.test_dlpack import inside, lend
libc, kept = ctypes.CDLL(None), []
def give_away(a):
    capsule = lend(frit.from_dlpack(a))
    managed = inside(capsule)
    kept.append(used := ctypes.c_char_p(b"used_dltensor_versioned"))
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), used)
    return ctypes.c_void_p(managed.deleter), ctypes.c_void_p(ctypes.addressof(managed))
a = np.ones(3)
alive, call, thread = weakref.ref(a), give_away(a), ctypes.c_ulong()
del a
libc.pthread_create(ctypes.byref(thread), None, *call)
libc.pthread_join(thread, None)
for _ in range(1000):
    if alive() is not None: time.sleep(0.01)
print(alive())
getattr(libc, "__cxa_atexit")(*give_away(np.ones(3)), None)
still_here = frit.from_dlpack(np.ones(3)), np.from_dlpack(frit.ones(3)), lend(frit.ones(3))
"""


def test_deleters_run_on_a_thread_that_is_not_pythons_and_after_its_end():
    assert run_python(DELETERS, FRIT_TEST_DEVICES="cpu") == "None\n"


@pytest.mark.parametrize(
    "witness",
    [copy.copy, np.asarray, lambda x: x * 1, lambda x: x[:], lambda x: x[::-1], frit.nn.Parameter],
)
def test_a_consumers_write_reaches_nothing_from_before_the_export(witness):
    torch = pytest.importorskip("torch")
    x = frit.asarray(np.ones(4))
    earlier = witness(x)
    torch.from_dlpack(x).zero_()
    assert earlier.tolist() == [1] * 4


def test_nor_does_it_reach_a_state_or_history():
    torch = pytest.importorskip("torch")
    layer, x = frit.nn.Linear(2, 1), frit.asarray(np.ones(2, np.float32))
    state, weights, loss = layer.state_dict(), layer.weight.tolist(), layer(x)
    frit.eval(loss)
    with frit.no_grad():
        for each in (layer.weight, layer.weight.data, x):
            torch.from_dlpack(each).zero_()
    assert state["weight"].tolist() == weights
    assert frit.backward(loss)[layer.weight].tolist() == [[1, 1]]

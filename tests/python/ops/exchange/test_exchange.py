"""Memory and files, to and from other libraries."""

import array
import ctypes
import hashlib
import io
import weakref
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import frit
from support import NUMPY_DTYPES, Array, assert_same, layouts


class OnlyDLPack:
    def __init__(self, source: Array) -> None:
        self._source = source

    def __dlpack__(self, **options: Any) -> object:
        return self._source.__dlpack__(**options)

    def __dlpack_device__(self) -> object:
        return self._source.__dlpack_device__()


def awkward_layouts(dtype: str) -> list[Array]:
    """Byte-swapped, misaligned, and with a stride that is no multiple of the element's size."""
    a = layouts(dtype)[0]
    swapped = a.astype(a.dtype.newbyteorder())
    misaligned = np.frombuffer(b"\0" + a.tobytes(), dtype, offset=1).reshape(a.shape)
    records = np.zeros(a.shape, [("value", dtype), ("tag", "u1")])
    records["value"] = a
    return [swapped, swapped[::-1].T, swapped[0, 0, 0, ...], misaligned, records["value"]]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_asarray_reads_any_layout(dtype: str) -> None:
    for source in layouts(dtype):
        for copy in (None, True, False):
            assert_same(frit.asarray(source, copy=copy), source)
            assert_same(frit.asarray(OnlyDLPack(source), copy=copy), source)
    for source in awkward_layouts(dtype):
        assert_same(frit.asarray(source), source)


def test_asarray_reads_the_bfloat16_of_ml_dtypes() -> None:
    for source in [*layouts("bfloat16"), ml_dtypes.bfloat16(0.1)]:
        for copy in (None, False):
            assert_same(frit.asarray(source, copy=copy), source)
    swapped = np.frombuffer(b"\x3f\xc0", np.dtype("bfloat16").newbyteorder(">"))
    assert frit.asarray(swapped).tolist() == [1.5]


def test_complex_memory_aligned_to_its_parts_is_shared() -> None:
    floats = np.arange(5, dtype=np.float32)
    x = frit.asarray(floats[1:].view(np.complex64), copy=False)
    assert np.shares_memory(np.asarray(x), floats)
    assert (-x).tolist() == [-1 - 2j, -3 - 4j]


def test_asarray_reads_pytorchs_tensors() -> None:
    torch = pytest.importorskip("torch")
    for dtype in ("float16", "bfloat16", "complex64", "complex128"):
        source = torch.tensor([[1.5, -2], [3, 4]], dtype=getattr(torch, dtype)).T
        assert_same(frit.asarray(source), np.array([[1.5, 3], [-2, 4]], dtype))
    with pytest.raises(TypeError, match="no dtype"):
        frit.asarray(torch.zeros(2, dtype=torch.float8_e4m3fn))
    conjugate = torch.tensor([1j]).conj()
    for unresolved in (conjugate, conjugate.imag):
        with pytest.raises(ValueError, match="resolve_conj"):
            frit.asarray(unresolved)


@pytest.mark.parametrize("shape", [(), (2,), (0,)])
def test_numpy_refuses_bfloat16_instead_of_making_objects(shape: tuple[int, ...]) -> None:
    x = frit.ones(shape, dtype=frit.bfloat16)
    readers: list[Any] = [np.asarray, np.array, memoryview, lambda y: np.array([y, y])]
    for read in readers:
        with pytest.raises(TypeError, match=r"bfloat16.*astype"):
            read(x)


def test_asarray_reads_the_standard_librarys_buffers() -> None:
    assert_same(frit.asarray(b"ab"), np.array([97, 98], np.uint8))
    assert_same(frit.asarray(array.array("d", [0.1])), np.array([0.1]))
    assert_same(frit.asarray(memoryview(array.array("h", [1, 2, 3]))[::-2]), np.array([3, 1], "h"))
    matrix = (ctypes.c_int32 * 2 * 2).from_buffer(array.array("i", [1, 2, 3, 4]))
    assert_same(frit.asarray(matrix), np.array([[1, 2], [3, 4]], np.int32))


def test_asarray_reads_what_only_has_an_array_method() -> None:
    class Column:
        def __array__(self) -> Array:
            return np.arange(3)

    assert_same(frit.asarray(Column(), dtype=bool), np.array([False, True, True]))


def test_any_byte_but_zero_is_true() -> None:
    flags = np.array([0, 1, 2, 255], np.uint8).view(bool)
    for copy in (True, False):
        x = frit.asarray(flags, copy=copy)
        assert (~x).tolist() == [True, False, False, False]
        assert frit.sum(x).item() == 3


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "V2", "datetime64[s]", "U1", "O", "i4,i4"])
def test_a_dtype_that_frit_lacks_is_named(dtype: str) -> None:
    source = np.zeros(2, dtype)
    with pytest.raises(TypeError, match="no dtype") as caught:
        frit.asarray(source)
    assert str(source.dtype) in str(caught.value)


def test_scalars_of_such_dtypes_are_refused_too() -> None:
    for source in (ml_dtypes.float8_e4m3fn(1), np.datetime64(1, "s")):
        with pytest.raises(TypeError, match="no dtype"):
            frit.asarray(source)


def test_asarray_copies_by_default() -> None:
    source = np.ones(3)
    pending = frit.asarray(source) + 1
    copied_later = frit.asarray(frit.asarray(source, copy=False), copy=True)
    source[:] = 7
    assert (pending.tolist(), copied_later.tolist()) == ([2, 2, 2], [1, 1, 1])


@pytest.mark.parametrize("through", [np.asarray, OnlyDLPack])
def test_shared_memory_lives_as_long_as_a_tensor_needs_it(through: Any) -> None:
    source = np.arange(6.0)
    alive = weakref.ref(source)
    x = frit.asarray(through(source), copy=False)
    assert np.shares_memory(np.asarray(x), source)
    total = frit.sum(x)
    del source, x
    assert alive() is not None
    assert total.item() == 15
    del total
    assert alive() is None


def test_copy_false_refuses_what_needs_a_copy() -> None:
    sources: list[Any] = [*awkward_layouts("float32"), [1.0], 1.0]
    for source in sources:
        with pytest.raises(ValueError, match="copy is False"):
            frit.asarray(source, copy=False)
    with pytest.raises(ValueError, match="copy is False"):
        frit.asarray(np.ones(2), dtype=frit.float32, copy=False)


def test_numpy_shares_a_tensor_read_only() -> None:
    x = frit.arange(6) * 2
    whole, backwards = np.asarray(x), np.asarray(x[::-2])
    del x
    frit.eval(frit.arange(6) * 5)  # Would take the memory over, had it been freed.
    assert np.shares_memory(whole, backwards)
    assert backwards.tolist() == [10, 6, 2]
    assert not whole.flags.writeable
    with pytest.raises(ValueError, match="WRITEABLE"):
        whole.setflags(write=True)


def test_numpy_can_copy_and_convert() -> None:
    x = frit.asarray([1, 2])
    assert np.array(x).flags.writeable
    assert x.__array__(copy=True).flags.writeable
    assert x.__array__(np.float64).dtype == np.float64


def test_readers_of_plain_bytes_get_them_in_row_major_order() -> None:
    source = np.arange(6, dtype=np.int16).reshape(2, 3)
    x = frit.asarray(source).T
    assert hashlib.sha256(x).digest() == hashlib.sha256(source.T.tobytes()).digest()
    assert bytes(memoryview(x)) == source.T.tobytes()
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(b"1234").readinto(x)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_npy_goes_both_ways(dtype: str, tmp_path: Path) -> None:
    path = tmp_path / "naïve.npy"
    for source in [*layouts(dtype), *awkward_layouts(dtype)]:
        np.save(path, source)
        assert_same(frit.load(path), source)
    for source in layouts(dtype):
        frit.save(str(path), frit.asarray(source, copy=False))
        np.testing.assert_array_equal(np.load(path), source, strict=True)


def test_npy_refuses_bfloat16(tmp_path: Path) -> None:
    with pytest.raises(TypeError, match=r"bfloat16.*astype"):
        frit.save(tmp_path / "x.npy", frit.ones(2, dtype=frit.bfloat16))


def test_saving_over_a_loaded_file_keeps_both(tmp_path: Path) -> None:
    path = tmp_path / "x.npy"
    np.save(path, np.arange(5))
    loaded = frit.load(path)
    frit.save(path, loaded * 2)
    assert (loaded.tolist(), np.load(path).tolist()) == ([0, 1, 2, 3, 4], [0, 2, 4, 6, 8])


def test_file_errors_name_the_path(tmp_path: Path) -> None:
    with pytest.raises(OSError, match="absent"):
        frit.load(tmp_path / "absent-\udcff.npy")
    with pytest.raises(OSError, match="absent"):
        frit.save(tmp_path / "absent" / "x.npy", frit.ones(1))
    path = tmp_path / "cut.npy"
    np.save(path, np.arange(100))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"cut\.npy"):
        frit.load(path)
